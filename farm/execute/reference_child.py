"""The process in which TVM computes one reference."""

import gc
import os
import sys
from pathlib import Path

import msgspec

from farm.artifacts import Artifacts
from farm.errors import FarmError
from farm.reference import Reference, ReferenceSpec
from farm.verdict import Failure, verdict_of


def main(store: str, spec: str, answer: str) -> None:
    # Every tile waits for this, and TVM's import and teardown would be a third garbage collection.
    gc.disable()
    from farm.reference import compute_reference

    gc.freeze()
    gc.enable()
    artifacts = Artifacts(Path(store))
    outcome: Reference | Failure
    try:
        outcome = compute_reference(artifacts.record(spec, ReferenceSpec), artifacts)
    except FarmError as error:
        outcome = Failure(verdict_of(error), str(error))
    Path(answer).write_bytes(msgspec.json.encode(outcome))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
