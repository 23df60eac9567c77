"""Blames and reduces a job's new failures within one time budget."""

import logging
from collections import Counter
from collections.abc import Sequence

from farm.artifacts import Workspace
from farm.diagnose import DIAGNOSABLE, Prober, blame_case, reduce_case
from farm.errors import CancelledError, FarmError
from farm.scheduler import stored_case
from farm.store import Database, Run, attach, diagnosis_line, get_run
from farm.toolchain import Budget
from farm.verdict import BLAME, REDUCTION

_log = logging.getLogger(__name__)

# Reduction overruns its own limit while it checks the test that it wrote.
_REDUCTION_SHARE = 0.8


def diagnose_runs(
    database: Database,
    workspace: Workspace,
    run_ids: Sequence[str],
    seconds: float,
    reduce: bool = True,
) -> dict[str, str]:
    """Attaches what it finds to the runs, and returns one line for each that has findings.

    One run of each signature goes first, and those share the time. The others get what is left.
    """
    with database.read() as connection:
        failed = [get_run(connection, run_id) for run_id in dict.fromkeys(run_ids)]
    failed = [run for run in failed if run.verdict in DIAGNOSABLE]
    seen: Counter[str | None] = Counter()
    firsts, repeats = list[Run](), list[Run]()
    for run in failed:
        (repeats if seen[run.signature] else firsts).append(run)
        seen[run.signature] += 1

    with Budget(seconds) as budget:
        for position, run in enumerate(firsts + repeats):
            if (left := seconds - budget.elapsed) <= 0:
                break
            share = left / max(len(firsts) - position, 1)
            try:
                _diagnose(database, workspace, run.id, share, reduce)
            except CancelledError:
                raise
            except FarmError as error:
                _log.warning("cannot diagnose run %s: %s", run.id, error)
    with database.read() as connection:
        lines = {run.id: diagnosis_line(connection, run.id) for run in failed}
    return {run_id: line for run_id, line in lines.items() if line}


def _diagnose(
    database: Database, workspace: Workspace, run_id: str, seconds: float, reduce: bool
) -> None:
    prober = Prober(workspace)
    with Budget(seconds) as budget, stored_case(database, workspace, run_id) as case:
        # Blame stops just short of the limit, so that what it has found is kept.
        blamed = blame_case(case, prober, _REDUCTION_SHARE * (seconds - budget.elapsed))
        with database.write() as connection:
            attach(connection, run_id, BLAME, blamed.record)
        if reduce:
            left = _REDUCTION_SHARE * (seconds - budget.elapsed)
            reduced = reduce_case(case, prober, left, blamed)
            with database.write() as connection:
                attach(connection, run_id, REDUCTION, reduced.record)
