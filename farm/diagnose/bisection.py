"""Finds the first commit of the compiler, or of a front end, under which a case fails."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from farm.diagnose.cases import Case, observe
from farm.diagnose.reduction.networks import asked_again
from farm.errors import BuildError, InputError, UnsupportedError
from farm.execute import Context
from farm.frontend import in_folder
from farm.toolchain import BUILD_SECONDS, Budget, Compiler, Repository
from farm.verdict import Bisection, Revision

_log = logging.getLogger(__name__)

_DIGITS = 12
_NAMED = 5
_CHECKOUT = "bisection"

Builder = Callable[[str], Compiler | str]
"""Makes a commit's compiler, or the command of its front end. Raises BuildError."""


@contextmanager
def front_end_builder(
    repository: Repository, command: str, build: str, seconds: float = BUILD_SECONDS
) -> Iterator[Builder]:
    """Builds a front end's commits in one checkout, in which `command` then runs."""
    with repository.reserved(_CHECKOUT):
        yield lambda at: in_folder(repository.checkout(at, _CHECKOUT, build, seconds), command)


def bisect_case(
    case: Case,
    context: Context,
    repository: Repository,
    good: Sequence[str],
    bad: str,
    build: Builder,
    seconds: float | None = None,
) -> Bisection:
    """Finds the first bad commit. After `seconds`, it gives the range that is left."""
    goods, worst = [repository.resolve(name) for name in good], repository.resolve(bad)
    if not repository.git("rev-list", "-1", worst, "--not", *goods).strip():
        raise InputError(f"--bad {bad} is not newer than --good {' '.join(good)}; swap them")
    trials = _CommitTester(case.rerunnable(), context, repository, build)
    confirmed = False
    with Budget(seconds) as budget:
        trials.require("bad", f"--bad {bad}", worst)
        for name, start in zip(good, goods, strict=True):
            trials.require("good", f"--good {name}", start)
        # A good commit on another branch says nothing of the fork, where the fault may already be.
        for fork in _forks(repository, worst, goods):
            trials.require("good", f"{fork[:_DIGITS]}, where --good and --bad part,", fork)
        confirmed = True

        while commit := _next_commit(repository, worst, goods, trials.revisions):
            outcome = trials.judge(commit).outcome
            if outcome == "bad":
                worst = commit
            elif outcome == "good":
                goods.append(commit)
    suspects = repository.git(
        "rev-list", "--topo-order", "--reverse", worst, "--not", *goods
    ).split()
    found, subject = confirmed and len(suspects) == 1, _subject(repository, worst)
    if found:
        summary = f"the first bad commit is {worst[:_DIGITS]}: {subject}"
    elif budget.expired:
        summary = (
            f"the time ran out with {len(suspects)} commit(s) left, "
            f"from {suspects[0][:_DIGITS]} to {worst[:_DIGITS]}"
        )
    else:
        named = ", ".join(commit[:_DIGITS] for commit in suspects[:_NAMED])
        summary = (
            f"the first bad commit is one of {len(suspects)}, of which only the last could be "
            f"tested: {named}{', ...' * (len(suspects) > _NAMED)}"
        )
    return Bisection(
        run=case.run,
        layer=case.layer,
        verdict=case.failure.symptom.verdict,
        summary=summary,
        commit=worst if found else None,
        subject=subject if found else "",
        candidates=tuple(suspects),
        revisions=tuple(trials.revisions.values()),
        complete=found or not budget.expired,
        seconds=round(budget.elapsed, 3),
    )


def _subject(repository: Repository, commit: str) -> str:
    return repository.git("log", "-1", "--format=%s", commit).strip()


def _forks(repository: Repository, bad: str, goods: Sequence[str]) -> list[str]:
    """The newest ancestors of `bad` that the good commits have too, if none of those is one."""
    lines = repository.git("rev-list", "--boundary", bad, "--not", *goods).split()
    boundary = [line[1:] for line in lines if line.startswith("-")]
    if not boundary:
        raise InputError("--good and --bad have no history in common; give an ancestor of --bad")
    return [
        c
        for c in repository.git("merge-base", "--independent", *boundary).split()
        if c not in goods
    ]


def _next_commit(
    repository: Repository, bad: str, goods: Sequence[str], tried: dict[str, Revision]
) -> str | None:
    """The commit to test next. Git lists them by how evenly each splits the rest."""
    listed = repository.git("rev-list", "--bisect-all", bad, "--not", *goods).splitlines()
    untried = [commit for line in listed if (commit := line.split()[0]) not in tried]
    skips = next(
        (n for n, r in enumerate(reversed(tried.values())) if r.outcome != "skipped"), len(tried)
    )
    # Commits that do not build come in stretches, so each skip in a row looks further away.
    return untried[min(2**skips - 1, len(untried) // 2)] if untried else None


class _CommitTester:
    """Builds commits, and reruns the case under each."""

    def __init__(
        self, case: Case, context: Context, repository: Repository, build: Builder
    ) -> None:
        self._case, self._context, self._repository, self._build = case, context, repository, build
        self.revisions: dict[str, Revision] = {}

    def require(self, wanted: Literal["good", "bad"], what: str, commit: str) -> None:
        """Checks that an end is as the user says, or the search would name an innocent commit."""
        found, layer = self.judge(commit), self._case.layer
        if found.outcome == "skipped":
            raise InputError(f"{what} cannot be tested: {found.message}")
        if found.outcome == "good" != wanted:
            raise InputError(f"{layer} passes at {what}; give a revision at which it fails")
        if found.outcome == "bad" != wanted:
            raise InputError(f"{layer} fails at {what} too; give an older revision as --good")

    def judge(self, commit: str) -> Revision:
        outcome: Literal["good", "bad", "skipped"] = "skipped"
        try:
            seen = observe(self._case_at(commit), self._context)
        except (BuildError, UnsupportedError) as error:
            message = str(error)
        else:
            message = seen.message
            if seen.passed:
                outcome = "good"
            elif seen.symptom.verdict is self._case.failure.symptom.verdict:
                outcome = "bad"
            else:
                message = f"it fails in another way: {message}; choose another revision"
        subject = _subject(self._repository, commit)
        _log.info("%s is %s", commit[:_DIGITS], outcome)
        self.revisions[commit] = Revision(
            commit=commit, subject=subject, outcome=outcome, message=message
        )
        return self.revisions[commit]

    def _case_at(self, commit: str) -> Case:
        if isinstance(built := self._build(commit), Compiler):
            return self._case.compiled_by(built)
        if not self._case.front_end:
            raise InputError(f"no front end wrote {self._case.layer}; bisect the compiler instead")
        return asked_again(self._case, self._context, built)
