"""The program as it stands between the passes of a pipeline."""

import bisect
import difflib
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from farm.calyx import Calyx, Stepper, split_dump
from farm.diagnose.cases import Case
from farm.errors import BuildError
from farm.verdict import PassEffect

_DIFF_LINES = 400
# difflib takes quadratic time.
_LONGEST_DIFFED = 20_000


class Stages:
    """A case's program before and after each pass of its compiler."""

    def __init__(self, case: Case, calyx: Calyx) -> None:
        self.calyx = calyx
        self.stepper = Stepper(calyx, case.program, case.build.flags)
        self.pipeline = self.stepper.pipeline

    @cached_property
    def _texts(self) -> list[str]:
        """The IR before each pass and after the last, as far as Calyx gets."""
        count = len(self.pipeline)
        if (dump := self._run(count, "--dump-ir")) is None:
            count = bisect.bisect(range(count), False, key=lambda n: self._run(n) is None) - 1
            if count < 0:
                return []
            dump = self._run(count, "--dump-ir") or ""
        # One process gives them all, since another would put `ref` cells in another order.
        texts = ["".join(copy.values()) for copy in split_dump(dump)]
        if len(texts) != count:
            # A wrapper may add passes, or leave some out.
            texts = [self._after(passes) for passes in range(1, count + 1)]
        return [self._after(0), *texts]

    def reaches(self, position: int) -> bool:
        """Whether Calyx gets as far as to start the pass at that position."""
        return position < len(self._texts)

    @property
    def crashing(self) -> int | None:
        """The position of the pass in which Calyx stops."""
        done = len(self._texts) - 1
        return done if 0 <= done < len(self.pipeline) else None

    def first_difference(self, other: "Stages") -> int | None:
        """The position of the first pass that crashes here, or gives other IR than it does there.

        Lines are compared in any order, since Calyx prints some in another at each run.
        """
        for at, (ours, theirs) in enumerate(zip(self._texts, other._texts, strict=False)):
            if self.pipeline[:at] != other.pipeline[:at]:
                return None
            if sorted(ours.splitlines()) != sorted(theirs.splitlines()):
                return at - 1 if at else None
        return self.crashing

    def active(self, names: Iterable[str] | None = None) -> list[int]:
        """The positions at which passes, or the named ones, change the program or crash."""
        texts, wanted = self._texts, set(self.pipeline if names is None else names)
        changing = [at for at in range(len(texts) - 1) if texts[at] != texts[at + 1]]
        changing += [] if self.crashing is None else [self.crashing]
        return [at for at in changing if self.pipeline[at] in wanted]

    def effect(self, position: int) -> PassEffect:
        """What the pass at that position does to the program."""
        name, store = self.pipeline[position], self.calyx.artifacts.put_bytes
        before, *after = self._texts[position : position + 2]
        return PassEffect(
            name=name,
            position=position + 1,
            before=store(before.encode()),
            after=store(after[0].encode()) if after else None,
            diff=_diff(name, before, after[0]) if after else "",
        )

    def _after(self, passes: int) -> str:
        text = self._run(passes, "-m", "file", backend="calyx") or ""
        return "".join(part for copy in split_dump(text) for part in copy.values())

    def _run(self, passes: int, *more: str, backend: str = "none") -> str | None:
        try:
            return self.stepper.run(self.pipeline[:passes], backend, *more)
        except BuildError:
            return None


def _diff(name: str, before: str, after: str) -> str:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if len(old) + len(new) > _LONGEST_DIFFED:
        return ""
    lines = difflib.unified_diff(old, new, f"before {name}", f"after {name}", n=2)
    return "".join(islice(lines, _DIFF_LINES))
