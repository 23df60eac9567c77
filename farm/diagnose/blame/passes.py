"""Blames passes by switching them off, and the user's own flags by withdrawing them."""

from collections.abc import Sequence
from contextlib import closing

from farm.calyx import FlagChange, Flags, parse_flags
from farm.diagnose.blame.inquiry import Inquiry, Remedy
from farm.diagnose.blame.stages import Stages
from farm.diagnose.cases import Case
from farm.diagnose.minimization import minimize
from farm.errors import BuildError
from farm.execute import compile_design, defect, in_parallel
from farm.verdict import Failure, Verdict

_CRASHES = ("panicked at", "died on signal")
_HANG_DISCOUNT = 400


class PassSearch:
    """Each `blame` method returns whether it found the cause."""

    def __init__(self, inquiry: Inquiry, stages: Stages) -> None:
        self._inquiry, self._stages, self._catalog = inquiry, stages, stages.calyx.catalog
        self._flags = Flags(parse_flags(inquiry.case.build.flags), self._catalog)
        aliases = self._catalog.aliases
        for_ports = set(aliases.get("external", ())) - set(self._catalog.default)
        self._required = {*aliases["no-opt"], *for_ports}

    def blame_optional(self) -> bool:
        """One pass at a time. Failing that, all at once, and then as few as will do."""
        together = None
        if self._inquiry.case.failure.symptom.verdict is Verdict.HANG:
            # A cure shows how long the work is, which spares the other reruns the full limit.
            together = self._all_off()
        if self._blame_one([name for name in self._suspects() if name not in self._required]):
            return True
        if together := self._all_off() if together is None else together:
            changes = minimize(together, self._cures, least=1)
            self._name(changes, self._stages.active(change.name for change in changes))
        return bool(together)

    def blame_required(self) -> bool:
        """Some of the passes that `no-opt` keeps can be spared too, in some programs."""
        inquiry, stages = self._inquiry, self._stages
        failure, suspects = inquiry.case.failure, self._suspects()
        crashed = any(words in failure.message for words in _CRASHES)
        stop = stages.crashing if failure.symptom.verdict is Verdict.BUILD_ERROR else None
        if stop is not None and not crashed:
            return self._blame_design(stages.pipeline[stop])
        if failure.cycles and inquiry.case.is_users_design:
            # Most of these reruns are broken designs, and one that hangs runs to the limit.
            hung = failure.symptom.verdict is Verdict.HANG
            inquiry.expect_about(failure.cycles // _HANG_DISCOUNT if hung else failure.cycles)
        if self._blame_one([name for name in suspects if name in self._required]):
            return True
        if stop is None:
            return False
        name = stages.pipeline[stop]
        inquiry.conclude(
            "pass",
            f"{name} is to blame: Calyx crashes in it, and cannot do without it",
            passes=(name,),
            effects=(stages.effect(stop),),
        )
        return True

    def blame_options(self) -> bool:
        """An option is under more suspicion than the passes that prepare the ground for it."""
        return self._blame_withdrawals([c for c in self._flags.withdrawals() if c.is_option])

    def blame_flags(self) -> bool:
        return self._blame_withdrawals(self._flags.withdrawals())

    def _blame_withdrawals(self, withdrawals: Sequence[FlagChange]) -> bool:
        inquiry = self._inquiry
        if not withdrawals or not self._cures(withdrawals):
            return False
        changes = minimize(withdrawals, self._cures, least=1)
        names = tuple(dict.fromkeys(change.name for change in changes if change.name))
        # A pass that was switched off shows its work only in the cured pipeline.
        stages = Stages(self._changed(changes), self._stages.calyx)
        workaround = self._flags.changed(changes)
        inquiry.conclude(
            "flags",
            f"the run's own flags are to blame: {' and '.join(map(str, changes))}, "
            f"{inquiry.case.layer} passes",
            Remedy(inquiry.case.build.compiler, workaround),
            passes=names,
            workaround=workaround,
            effects=tuple(map(stages.effect, stages.active(names))),
        )
        return True

    def _blame_design(self, name: str) -> bool:
        """A pass that refuses a program in good order is doing its job."""
        summary = f"no pass is to blame: {name} refuses the design"
        workaround = None
        if self._cures([FlagChange(name)]):
            summary += ", although it runs correctly without that check"
            workaround = self._flags.changed([FlagChange(name)])
        self._inquiry.conclude("design", summary, workaround=workaround)
        return True

    def _changed(self, changes: Sequence[FlagChange]) -> Case:
        return self._inquiry.case.with_flags(self._flags.changed(changes))

    def _cures(self, changes: Sequence[FlagChange]) -> bool:
        doubtful = any(not change.dropped and change.name in self._required for change in changes)
        return self._inquiry.cures(" ".join(map(str, changes)), self._changed(changes), doubtful)

    def _suspects(self) -> list[str]:
        """The passes that change the program, latest first."""
        stages = self._stages
        return list(dict.fromkeys(stages.pipeline[at] for at in reversed(stages.active())))

    def _all_off(self) -> list[FlagChange]:
        """As many optional passes as the program compiles without, if that cures it."""
        inquiry = self._inquiry
        changes: list[FlagChange] = []
        for name in dict.fromkeys(self._stages.pipeline):
            if name in self._required:
                continue
            try:
                compile_design(self._changed([*changes, FlagChange(name)]).build, inquiry.context)
            except BuildError as error:
                seen = defect("", Failure(Verdict.BUILD_ERROR, str(error)))
                if seen.symptom != inquiry.case.failure.symptom:
                    continue
            changes.append(FlagChange(name))
        return changes if changes and self._cures(changes) else []

    def _blame_one(self, names: Sequence[str]) -> bool:
        """Where several passes each cure a failure, the earlier ones only prepare the ground.

        One that the run added to the default pipeline comes before them all.
        """
        places: dict[str, int] = {}

        def suspicion(name: str) -> tuple[bool, int]:
            return name not in self._catalog.default, places[name]

        with closing(
            in_parallel(lambda name: self._cures([FlagChange(name)]), names, self._inquiry.context)
        ) as outcomes:
            for name, cured in zip(names, outcomes, strict=True):
                if not cured:
                    continue
                if not places:
                    self._name([FlagChange(name)], self._stages.active([name]))
                places[name] = self._harmful_run(name)
                last, *others = sorted(places, key=suspicion, reverse=True)
                self._name([FlagChange(last)], [places[last]], others)
        return bool(places)

    def _harmful_run(self, name: str) -> int:
        """A pass may run several times. This is the last position from which on it can be cut."""
        inquiry, stages = self._inquiry, self._stages
        first, *later = stages.active([name])
        for start in reversed(later):
            kept = [each for at, each in enumerate(stages.pipeline) if each != name or at < start]
            case = inquiry.case.with_flags(stages.stepper.flags_for(kept))
            if inquiry.cures(f"no {name} from position {start + 1} on", case):
                return start
        return first

    def _name(
        self,
        changes: Sequence[FlagChange],
        positions: Sequence[int],
        alternatives: Sequence[str] = (),
    ) -> None:
        case, names = self._inquiry.case, [change.name for change in changes]
        workaround = self._flags.changed(changes)
        subject = f"{names[0]} is" if len(names) == 1 else f"{' and '.join(names)} together are"
        self._inquiry.conclude(
            "pass",
            f"{subject} to blame: with {' '.join(map(str, changes))}, {case.layer} passes",
            Remedy(case.build.compiler, workaround),
            passes=tuple(names),
            alternatives=tuple(alternatives),
            workaround=workaround,
            effects=tuple(map(self._stages.effect, positions)),
        )
