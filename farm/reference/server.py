"""The TVM process. It answers the questions of a `TvmProcess` until it gets an empty one."""

import gc
import os
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from farm.artifacts import Artifacts
from farm.errors import FarmError
from farm.reference.records import Answer, Compute, ListPasses, PassList, Question, ReferenceSpec
from farm.verdict import Failure, Verdict, verdict_of

if TYPE_CHECKING:
    from farm.reference.relax_passes import PassBench


class _Server:
    def __init__(self, artifacts: Artifacts) -> None:
        # Every tile waits for this, and a third of TVM's import would be garbage collection.
        gc.disable()
        # Another third would be a stack trace, made to find that this optional part is missing.
        sys.modules["tvm.runtime.disco"] = None  # type: ignore[assignment]
        from farm.reference.computation import compute_reference

        gc.freeze()
        gc.enable()
        self._artifacts, self._compute = artifacts, compute_reference
        self._last: tuple[ReferenceSpec, PassBench] | None = None

    def answer(self, question: Question) -> Answer:
        try:
            return self._answer(question)
        except FarmError as error:
            return Failure(verdict_of(error), str(error))
        except (OSError, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001 (TVM raises every kind)
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            log = self._artifacts.put_bytes(traceback.format_exc().encode())
            return Failure(Verdict.REFERENCE_ERROR, f"TVM failed: {reason}", log)

    def _answer(self, question: Question) -> Answer:
        if isinstance(question, Compute):
            return self._compute(question.spec, self._artifacts)
        # Only the pass matrix pays for importing TVM's pipelines.
        from farm.reference.relax_passes import PassBench, discover_relax_passes
        from farm.reference.whole_graph import WholeGraph

        if isinstance(question, ListPasses):
            return PassList(discover_relax_passes())
        if self._last is None or self._last[0] != question.spec:
            self._last = question.spec, PassBench(WholeGraph(question.spec, self._artifacts))
        _, bench = self._last
        return bench.run(question.name) if question.name else bench.run_default()


def main(store: str) -> None:
    artifacts = Artifacts(Path(store))
    server = _Server(artifacts)
    with Path("questions").open() as questions, Path("answers").open("wb", buffering=0) as answers:
        while digest := questions.readline().strip():
            question = msgspec.json.decode(artifacts.text(digest), type=Question)
            answers.write(artifacts.put_record(server.answer(question)).encode())
    # Tearing TVM down takes longer than a small network.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
