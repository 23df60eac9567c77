"""Resolves and builds the branches that a job follows, once for each job run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from farm.artifacts import Workspace
from farm.errors import BuildError, CancelledError, FarmError, InfrastructureError
from farm.frontend import in_folder
from farm.jobs.claims import Claim
from farm.jobs.job import Branch
from farm.store import DatabaseError, StepResult
from farm.toolchain import Compiler, Repository
from farm.verdict import Verdict, verdict_of

_FETCH_PAUSES = (2, 10)
_LOG_LINES = 20
_Built = TypeVar("_Built")


@dataclass(frozen=True)
class BranchBuild(Generic[_Built]):
    """The commit that a branch was at, and what building it gave, or the error."""

    commit: str
    outcome: _Built | FarmError

    def built(self) -> _Built:
        if isinstance(self.outcome, FarmError):
            raise self.outcome
        return self.outcome


def build_compiler(
    name: str, claim: Claim, workspace: Workspace, seconds: float
) -> BranchBuild[Compiler]:
    """Builds one of a job's compilers."""
    branch = claim.job.compilers[name]

    def build(repository: Repository, commit: str) -> Compiler:
        return repository.build(
            commit, branch.build, branch.binary, min(seconds, branch.time_limit)
        )

    return _build_branch(branch, name, f"compiler {name}", build, claim, workspace)


def build_front_end(
    name: str, claim: Claim, workspace: Workspace, seconds: float
) -> BranchBuild[str]:
    """Builds one of a job's front ends. Its command is the same each night, as is its series."""
    branch, key = claim.job.front_ends[name], front_end_step(name)

    def build(repository: Repository, commit: str) -> str:
        user, limit = f"{claim.job.name} {name}", min(seconds, branch.time_limit)
        return in_folder(repository.checkout(commit, user, branch.build, limit), branch.command)

    return _build_branch(branch, key, key, build, claim, workspace)


def front_end_step(name: str) -> str:
    """The name under which a job run records the build and the commit of a front end."""
    return f"front end {name}"


def _build_branch(
    branch: Branch,
    key: str,
    step: str,
    build: Callable[[Repository, str], _Built],
    claim: Claim,
    workspace: Workspace,
) -> BranchBuild[_Built]:
    """Builds a branch, and records that as a step. A resumed job run keeps to its commit."""
    start, repository = time.monotonic(), Repository(branch.repository, workspace.home)
    commit = claim.progress.commits.get(key, "")
    outcome: _Built | FarmError
    details: tuple[str, ...] = ()
    log = None
    try:
        commit = _resolve(repository, commit or branch.branch)
        claim.update(commits=claim.progress.commits | {key: commit})
        outcome = build(repository, commit)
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
            name=step,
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
