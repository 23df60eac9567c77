"""Resolves and builds the branches that a job follows, once for each job run."""

import time
from dataclasses import dataclass

from farm.artifacts import Workspace
from farm.errors import BuildError, CancelledError, FarmError, InfrastructureError
from farm.jobs.claims import Claim
from farm.store import DatabaseError, StepResult
from farm.toolchain import Compiler, Repository
from farm.verdict import Verdict, verdict_of

_FETCH_PAUSES = (2, 10)
_LOG_LINES = 20


@dataclass(frozen=True)
class BranchBuild:
    """The commit that a branch was at, and the compiler or the error that building it gave."""

    commit: str
    outcome: Compiler | FarmError


def build_branch(name: str, claim: Claim, workspace: Workspace, seconds: float) -> BranchBuild:
    """Build a job's compiler, and record that as a step. A resumed job run keeps to its commit."""
    branch, start = claim.job.compilers[name], time.monotonic()
    repository = Repository(branch.repository, workspace.home)
    commit = claim.progress.commits.get(name, "")
    outcome: Compiler | FarmError
    details: tuple[str, ...] = ()
    log = None
    try:
        commit = _resolve(repository, commit or branch.branch)
        claim.update(commits=claim.progress.commits | {name: commit})
        seconds = min(seconds, branch.time_limit)
        outcome = repository.build(commit, branch.build, branch.binary, seconds)
        subject = repository.git("log", "-1", "--format=%s", commit).strip()
        verdict, message = Verdict.PASS, f"{branch.branch} at {commit[:12]}: {subject}"
    except (CancelledError, DatabaseError):
        raise
    except FarmError as error:
        outcome, verdict, message = error, verdict_of(error), str(error)
        if isinstance(error, BuildError) and error.log:
            log = workspace.artifacts.put_bytes(error.log.encode())
            place = f"the whole log is in {workspace.artifacts.path(log)}"
            details = (*error.log.splitlines()[-_LOG_LINES:], place)
    claim.add_step(
        StepResult(
            name=f"compiler {name}",
            verdict=verdict,
            message=message,
            details=details,
            seconds=time.monotonic() - start,
            log=log,
        )
    )
    return BranchBuild(commit, outcome)


def _resolve(repository: Repository, revision: str) -> str:
    for pause in _FETCH_PAUSES:
        try:
            return repository.resolve(revision)
        except InfrastructureError:
            time.sleep(pause)
    return repository.resolve(revision)
