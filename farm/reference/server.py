"""The oracle's TVM process. It answers questions until it is stopped."""

import sys
import traceback
from pathlib import Path

import msgspec

from farm.artifacts import Artifacts
from farm.errors import FarmError
from farm.reference.computation import compute_reference
from farm.reference.records import Answer, Compute, ListPasses, PassList, Question, ReferenceSpec
from farm.reference.relax_passes import PassBench, discover_relax_passes
from farm.reference.whole_graph import WholeGraph
from farm.verdict import Failure, Verdict, verdict_of


class _Answerer:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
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
        if isinstance(question, ListPasses):
            return PassList(discover_relax_passes())
        if isinstance(question, Compute):
            return compute_reference(question.spec, self._artifacts)
        if self._last is None or self._last[0] != question.spec:
            self._last = question.spec, PassBench(WholeGraph(question.spec, self._artifacts))
        _, bench = self._last
        return bench.run(question.name) if question.name else bench.run_default()


def main(store: str) -> None:
    artifacts = Artifacts(Path(store))
    answerer = _Answerer(artifacts)
    with Path("questions").open() as questions, Path("answers").open("wb", buffering=0) as answers:
        for line in questions:
            question = msgspec.json.decode(artifacts.text(line.strip()), type=Question)
            answers.write(artifacts.put_record(answerer.answer(question)).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
