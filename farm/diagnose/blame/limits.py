"""Blames a hang on the run's own `--cycle-limit`."""

from farm.diagnose.blame.inquiry import Inquiry
from farm.verdict import Verdict

_PATIENCE = 4
_LEAST_CYCLES = 1_000_000


def blame_limit(inquiry: Inquiry) -> bool:
    """Returns whether the case passes if it is given longer."""
    case, limit = inquiry.case, inquiry.case.request.cycle_limit
    if limit is None or case.failure.symptom.verdict is not Verdict.HANG:
        return False
    patient = case.with_limits(
        lambda tile: max(_PATIENCE * limit, _PATIENCE * tile.estimated_cycles, _LEAST_CYCLES)
    )
    seen = inquiry.attempt("a higher --cycle-limit", patient)
    if seen.passed:
        inquiry.conclude(
            "limit",
            f"no pass is to blame: --cycle-limit {limit} is too low, "
            f"and {case.layer} passes in {seen.cycles:,} cycles",
        )
    return seen.passed
