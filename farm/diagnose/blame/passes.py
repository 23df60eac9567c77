"""Blames passes by switching them off, and the user's own flags by withdrawing them."""

from collections.abc import Sequence
from contextlib import closing

from msgspec import structs

from farm.calyx import FlagChange, Flags, parse_flags
from farm.diagnose.blame.control import ControlProgram, required_passes
from farm.diagnose.blame.stages import Stages
from farm.diagnose.blame.state import BlameState
from farm.diagnose.cases import Case, Remedy
from farm.diagnose.minimization import minimize
from farm.errors import BuildError
from farm.execute import compile_design, defect, in_parallel
from farm.verdict import Failure, Verdict


class PassSearch:
    """The steps of blame that change Calyx's flags. Each returns whether it found the cause."""

    def __init__(self, state: BlameState, stages: Stages) -> None:
        self._state, self._stages, self._catalog = state, stages, stages.calyx.catalog
        self._flags = Flags(parse_flags(state.case.build.flags), self._catalog)
        self._required = required_passes(self._catalog)
        self._control = ControlProgram(state.case, state.context)

    def blame_options(self) -> bool:
        """Withdraws the run's `-x` options, which are more suspect than the passes before them."""
        return self._blame_withdrawals([c for c in self._flags.withdrawals() if c.is_option])

    def blame_flags(self) -> bool:
        """Withdraws all of the run's flags."""
        return self._blame_withdrawals(self._flags.withdrawals())

    def blame_optional(self) -> bool:
        """Switches off one optional pass at a time or, failing that, as few as will do."""
        together = None
        if self._state.case.failure.symptom.verdict is Verdict.HANG:
            # A cure shows how long the work is, which sets the limit of the other reruns.
            together = self._all_off()
        if self._blame_one([name for name in self._suspects() if name not in self._required]):
            return True
        if not (together := self._all_off() if together is None else together):
            return False
        changes = minimize(together, self._cures, least=1)
        if not self._may_offer(changes):
            return False
        self._name(changes, self._stages.active(change.name for change in changes))
        return True

    def blame_required(self) -> bool:
        """Switches off the required passes that come after any that is already to blame.

        A cure counts only if the control program passes too: else it is one fault hiding another.
        Even then the pass is only named, since some other program may need it.
        """
        state, stages, known = self._state, self._stages, self._state.record
        after = max((effect.position for effect in known.effects), default=0)
        checks = self._catalog.aliases.get("validate", ())
        for name in self._suspects():
            last = max(stages.active([name]))
            if name not in self._required or name in checks or last < after:
                continue
            if self._control.passes_without(name) and self._cures([FlagChange(name)]):
                remedy = Remedy(state.case.build.compiler, self._flags.changed([FlagChange(name)]))
                state.conclude(
                    "pass",
                    f"{name} is to blame: {state.case.layer} passes without it, "
                    "but keep it, since other programs may need it",
                    state.remedy or remedy,
                    passes=(name,),
                    alternatives=(*known.passes, *known.alternatives) * (len(known.passes) == 1),
                    workaround=known.workaround,
                    effects=(stages.effect(last),),
                )
                return True
        return False

    def offer_workaround(self) -> None:
        """Adds to the answer that the blamed pass can be switched off, if that is so."""
        state, changes = self._state, [FlagChange(name) for name in self._state.record.passes]
        optional = self._required.isdisjoint(state.record.passes)
        if optional and self._cures(changes) and self._may_offer(changes):
            state.record = structs.replace(state.record, workaround=self._flags.changed(changes))

    def workaround_without(self, check: str) -> str | None:
        """The flags that switch off a pass that refuses the design, if it then passes."""
        changes = [FlagChange(check)]
        safe = self._control.passes_without(check)
        return self._flags.changed(changes) if safe and self._cures(changes) else None

    def _blame_withdrawals(self, withdrawals: Sequence[FlagChange]) -> bool:
        state = self._state
        if not withdrawals or not self._cures(withdrawals, patient=True):
            return False
        changes = minimize(withdrawals, self._cures, least=1)
        names = tuple(dict.fromkeys(change.name for change in changes if change.name))
        # A pass that was switched off shows its work only in the cured pipeline.
        stages = Stages(self._changed(changes), self._stages.calyx)
        workaround = self._flags.changed(changes)
        state.conclude(
            "flags",
            f"the run's own flags are to blame: {' and '.join(map(str, changes))}, "
            f"{state.case.layer} passes",
            Remedy(state.case.build.compiler, workaround),
            passes=names,
            workaround=workaround,
            effects=tuple(map(stages.effect, stages.active(names))),
        )
        return True

    def _changed(self, changes: Sequence[FlagChange]) -> Case:
        return self._state.case.with_flags(self._flags.changed(changes))

    def _cures(self, changes: Sequence[FlagChange], patient: bool = False) -> bool:
        change = " ".join(map(str, changes))
        return self._state.cures(change, self._changed(changes), patient=patient)

    def _may_offer(self, changes: Sequence[FlagChange]) -> bool:
        """False if switching those passes off breaks the control program."""
        if needed := self._control.needs(*(change.name for change in changes)):
            flags = " ".join(map(str, changes))
            self._state.skip(f"with {flags} as a cure, since a correct program then fails")
        return not needed

    def _suspects(self) -> list[str]:
        """The passes that change the program, latest first."""
        stages = self._stages
        return list(dict.fromkeys(stages.pipeline[at] for at in reversed(stages.active())))

    def _all_off(self) -> list[FlagChange]:
        """As many optional passes as the program compiles without, if that cures it."""
        state = self._state
        changes: list[FlagChange] = []
        for name in dict.fromkeys(self._stages.pipeline):
            if name in self._required:
                continue
            try:
                compile_design(self._changed([*changes, FlagChange(name)]).build, state.context)
            except BuildError as error:
                seen = defect("", Failure(Verdict.BUILD_ERROR, str(error)))
                if seen.symptom != state.case.failure.symptom:
                    continue
            changes.append(FlagChange(name))
        return changes if changes and self._cures(changes, patient=True) else []

    def _blame_one(self, names: Sequence[str]) -> bool:
        """Names the last pass whose removal cures the case, since earlier ones only lead up to it.

        One that the run added to the default pipeline comes before them all.
        """
        places: dict[str, int] = {}

        def suspicion(name: str) -> tuple[bool, int]:
            return name not in self._catalog.default, places[name]

        with closing(
            in_parallel(lambda name: self._cures([FlagChange(name)]), names, self._state.context)
        ) as outcomes:
            for name, cured in zip(names, outcomes, strict=True):
                if not cured or not self._may_offer([FlagChange(name)]):
                    continue
                places[name] = self._harmful_run(name)
                last, *others = sorted(places, key=suspicion, reverse=True)
                self._name([FlagChange(last)], [places[last]], others)
        return bool(places)

    def _harmful_run(self, name: str) -> int:
        """The last position from which on a pass that runs several times can be cut."""
        state, stages = self._state, self._stages
        first, *later = stages.active([name])
        for start in reversed(later):
            kept = [each for at, each in enumerate(stages.pipeline) if each != name or at < start]
            case = state.case.with_flags(stages.stepper.flags_for(kept))
            if state.cures(f"no {name} from position {start + 1} on", case):
                return start
        return first

    def _name(
        self,
        changes: Sequence[FlagChange],
        positions: Sequence[int],
        alternatives: Sequence[str] = (),
    ) -> None:
        case, names = self._state.case, [change.name for change in changes]
        workaround = self._flags.changed(changes)
        subject = f"{names[0]} is" if len(names) == 1 else f"{' and '.join(names)} together are"
        self._state.conclude(
            "pass",
            f"{subject} to blame: with {' '.join(map(str, changes))}, {case.layer} passes",
            Remedy(case.build.compiler, workaround),
            passes=tuple(names),
            alternatives=tuple(alternatives),
            workaround=workaround,
            effects=tuple(map(self._stages.effect, positions)),
        )
