"""The verdicts, their exit codes, and which of several takes precedence."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from farm import errors


class Verdict(StrEnum):
    """How a run or a layer ended. An earlier one takes precedence."""

    UNSUPPORTED = "unsupported"
    MISMATCH = "mismatch"
    HANG = "hang"
    BUILD_ERROR = "build-error"
    REFERENCE_ERROR = "reference-error"
    INFRASTRUCTURE = "infrastructure"
    CANCELLED = "cancelled"
    INCOMPLETE = "incomplete"
    IMPRECISE = "imprecise"
    VACUOUS = "vacuous"
    SLOWER = "slower"
    PASS = "pass"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self, 1)


_EXIT_CODES = {
    Verdict.PASS: 0,
    Verdict.UNSUPPORTED: 2,
    Verdict.REFERENCE_ERROR: 3,
    Verdict.INFRASTRUCTURE: 3,
    Verdict.CANCELLED: 3,
    Verdict.INCOMPLETE: 3,
}


WRONG_HARDWARE = (Verdict.MISMATCH, Verdict.HANG, Verdict.BUILD_ERROR)
# One test or cell that is refused must not hide that another found a fault.
_PRECEDENCE = (*WRONG_HARDWARE, *Verdict)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict that takes precedence. Nothing checked is never a pass."""
    return min(verdicts, key=_PRECEDENCE.index, default=Verdict.INCOMPLETE)


def verdict_of(error: errors.FarmError) -> Verdict:
    """The verdict of work that ended in this error."""
    match error:
        case errors.InputError():
            return Verdict.UNSUPPORTED
        case errors.BuildError():
            return Verdict.BUILD_ERROR
        case errors.ReferenceRunError():
            return Verdict.REFERENCE_ERROR
        case errors.CancelledError():
            return Verdict.CANCELLED
    return Verdict.INFRASTRUCTURE


class Failure(Struct, frozen=True, tag="failure"):
    """The result of a task that could not do its work."""

    verdict: Verdict
    message: str
    log: str | None = None
    """An artifact."""
