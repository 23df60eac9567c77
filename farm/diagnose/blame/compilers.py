"""Blames the user's compiler by mixing it with a base, such as the pinned release, that passes."""

from difflib import SequenceMatcher

from msgspec import structs

from farm.diagnose.blame.stages import Stages
from farm.diagnose.blame.state import BlameState
from farm.diagnose.cases import Remedy, describe_compiler
from farm.diagnose.minimization import minimize
from farm.errors import BuildError
from farm.execute import Observation, compile_design
from farm.plan import Build
from farm.toolchain import Compiler
from farm.verilog import changed_primitives, with_primitives

_BISECT = "`farm bisect` finds the commit"

_HandOver = tuple[int, int]
"""How many passes the base runs, and how many of its own the user's then leaves out."""


class CompilerSearch:
    """The steps of blame that use the base compiler. Each returns whether it found the cause."""

    def __init__(self, state: BlameState, base: Compiler) -> None:
        self._state, self._name = state, describe_compiler(base)
        self._remedy = Remedy(base, state.case.build.flags)
        self._trusted = self._remedy.applied(state.case)
        self._verb = "passes"

    def blame_primitives(self) -> bool:
        """Swaps in the base's Verilog for the primitives that differ."""
        state, context = self._state, self._state.context
        try:
            ours = compile_design(state.case.build, context).verilog
            trusted = compile_design(self._trusted.build, context).verilog
        except BuildError:
            return False

        def cures(names: list[str], patient: bool = False) -> bool:
            def swapped(build: Build) -> Build:
                verilog = with_primitives(compile_design(build, context).verilog, trusted, names)
                return structs.replace(build, verilog=context.artifacts.put_bytes(verilog.encode()))

            change = f"{', '.join(names)} from {self._name}"
            return state.attempt(change, state.case.with_builds(swapped), patient=patient).passed

        if not (changed := changed_primitives(ours, trusted)) or not cures(changed, patient=True):
            return False
        names = minimize(changed, cures, least=1)
        subject = f"the primitive {names[0]} is"
        if len(names) > 1:
            subject = f"the primitives {' and '.join(names)} are"
        state.conclude(
            "primitive",
            f"{subject} to blame: with the Verilog from {self._name}, {state.case.layer} passes",
            self._remedy,
            primitives=tuple(names),
        )
        return True

    def blame_compiler(self) -> bool:
        """Compiles with the base, and then looks for the pass in which the two part."""
        state, layer = self._state, self._trusted.layer
        if not self._trusted_passes():
            return False
        evidence = f"under {self._name}, {layer} {self._verb}"
        state.conclude("compiler", f"the compiler is to blame: {evidence}; {_BISECT}", self._remedy)
        if not (ours := state.stages) or not (theirs := state.stages_of(self._trusted)):
            return True
        known = all(name in ours.calyx.catalog.passes for name in theirs.pipeline)
        if known and ours.pipeline != theirs.pipeline:
            reordered = state.case.with_flags(ours.stepper.flags_for(theirs.pipeline))
            if state.attempt(f"the pipeline of {self._name}", reordered).passed:
                state.conclude(
                    "compiler",
                    f"the compiler's pipeline is to blame: with the passes in the order of "
                    f"{self._name}, {layer} passes; {_BISECT}",
                    self._remedy,
                    passes=tuple(sorted(set(ours.pipeline) ^ set(theirs.pipeline))),
                )
                return True
        if suspects := self._find_divergence(ours, theirs):
            self._name_divergence(ours, theirs, suspects)
        return True

    def check_blamed_pass(self) -> None:
        """Corrects the blame of a pass whose removal only avoids a faulty one."""
        state, found = self._state, self._state.record
        ours, theirs = state.stages, self._trusted_passes() and state.stages_of(self._trusted)
        if not ours or not theirs or not (suspects := self._find_divergence(ours, theirs)):
            return
        names = [ours.pipeline[at] for at in suspects]
        if not set(names).isdisjoint(found.passes):
            return
        self._name_divergence(ours, theirs, suspects)
        cures, workaround = (*found.passes, *found.alternatives), found.workaround
        if workaround and names[0] in found.alternatives:
            workaround = workaround.removesuffix(found.passes[0]) + names[0]
        state.record = structs.replace(
            state.record,
            alternatives=tuple(c for c in cures if c not in names and len(found.passes) == 1),
            divergence=names[0] if len(names) == 1 else None,
            workaround=workaround,
        )

    def _trusted_passes(self) -> bool:
        seen = self._state.attempt(self._name, self._trusted, patient=True)
        # A crash is the change's fault even where the base makes wrong hardware.
        if seen.simulated and not seen.passed and not self._state.case.failure.simulated:
            self._verb = "builds"
        return self._is_cured(seen)

    def _is_cured(self, seen: Observation) -> bool:
        return seen.passed or (self._verb == "builds" and seen.simulated is not None)

    def _name_divergence(self, ours: Stages, theirs: Stages, suspects: range) -> None:
        if len(suspects) > 1 and (first := ours.first_difference(theirs)) in suspects:
            assert first is not None
            name = ours.pipeline[first]
            self._state.conclude(
                "compiler",
                f"this compiler's {name} is the likely cause: it is the first pass to give other "
                f"IR than {self._name}, though no hand-over parts it from those up to "
                f"{ours.pipeline[suspects[-1]]}; {_BISECT}",
                self._remedy,
                passes=(name,),
                effects=(ours.effect(first),),
            )
            return
        names = tuple(dict.fromkeys(ours.pipeline[at] for at in suspects))
        subject, them = f"this compiler's {names[0]}", "it"
        if len(names) > 1:
            subject, them = f"one of this compiler's {', '.join(names)}", "them"
        self._state.conclude(
            "compiler",
            f"{subject} is to blame: {self._trusted.layer} {self._verb} if {self._name} runs "
            f"the pipeline up to and including {them}, and fails otherwise; {_BISECT}",
            self._remedy,
            passes=names,
            effects=tuple(ours.effect(at) for at in suspects if ours.reaches(at)),
        )

    def _find_divergence(self, ours: Stages, theirs: Stages) -> range:
        """The positions in the user's pipeline of the passes that may go wrong, by bisection.

        The base runs its first passes and hands over to the user's, at places where the
        two lists agree. That reaches passes that cannot be switched off, and ones that do nothing.
        """
        matcher = SequenceMatcher(None, theirs.pipeline, ours.pipeline, autojunk=False)
        blocks = matcher.get_matching_blocks()
        untried = sorted({(a + n, b + n) for a, b, size in blocks for n in range(size + 1)})
        failing, passing = (0, 0), untried[-1]
        # Most often it is the first pass that differs, and two reruns show that.
        if (first := ours.first_difference(theirs)) is not None:
            before, after = (first, first), (first + 1, first + 1)
            if self._hand_over(ours, theirs, after):
                if not first or self._hand_over(ours, theirs, before) is not True:
                    return range(first, first + 1)
                passing = before
        if passing == untried[-1] and not (last := self._hand_over(ours, theirs, passing)):
            if last is None and first is not None:
                return range(first, len(ours.pipeline))
            self._state.skip(f"the search for a pass: it fails even on what {self._name} lowered")
            return range(0)
        while untried := [place for place in untried if failing < place < passing]:
            passed = self._hand_over(ours, theirs, place := untried.pop(len(untried) // 2))
            if passed is not None:
                failing, passing = (failing, place) if passed else (place, passing)
        return range(failing[1], passing[1])

    def _hand_over(self, ours: Stages, theirs: Stages, place: _HandOver) -> bool | None:
        """Whether the mixed case passes. None if it fails in another way, which proves nothing."""
        state, change = self._state, f"{self._name} for the first {place[0]} passes"
        case = state.case.with_flags(ours.stepper.flags_for(ours.pipeline[place[1] :]))
        case = case.with_source(theirs.stepper.source_after(place[0]), state.context.artifacts)
        seen = state.attempt(change, case)
        if (cured := self._is_cured(seen)) or seen.symptom == state.case.failure.symptom:
            return cured
        if seen.simulated or not state.case.failure.simulated:
            state.skip("some hand-overs between the compilers, which broke the program otherwise")
        return None
