"""Blames the user's compiler by mixing it with the pinned one, where that one passes."""

from msgspec import structs

from farm.diagnose.blame.inquiry import Inquiry, Remedy
from farm.diagnose.blame.stages import Stages
from farm.diagnose.minimization import minimize
from farm.errors import BuildError
from farm.execute import Observation, compile_design
from farm.plan import Build
from farm.toolchain import Compiler
from farm.verilog import changed_primitives, with_primitives

_BISECT = "`farm bisect` finds the commit"


class CompilerSearch:
    """Each `blame` method returns whether it found the cause."""

    def __init__(self, inquiry: Inquiry, pinned: Compiler) -> None:
        self._inquiry, self._pinned, self._name = inquiry, pinned, f"Calyx {pinned.version}"
        self._remedy = Remedy(pinned, inquiry.case.build.flags)

    def blame_primitives(self) -> bool:
        inquiry, context = self._inquiry, self._inquiry.context
        try:
            ours = compile_design(inquiry.case.build, context).verilog
            trusted = compile_design(self._remedy.applied(inquiry.case).build, context).verilog
        except BuildError:
            return False

        def cures(names: list[str]) -> bool:
            def swapped(build: Build) -> Build:
                verilog = with_primitives(compile_design(build, context).verilog, trusted, names)
                return structs.replace(build, verilog=context.artifacts.put_bytes(verilog.encode()))

            change = f"{', '.join(names)} from {self._name}"
            return inquiry.attempt(change, inquiry.case.with_builds(swapped)).passed

        if not (changed := changed_primitives(ours, trusted)) or not cures(changed):
            return False
        names = minimize(changed, cures, least=1)
        subject = f"the primitive {names[0]} is"
        if len(names) > 1:
            subject = f"the primitives {' and '.join(names)} are"
        inquiry.conclude(
            "primitive",
            f"{subject} to blame: with the Verilog from {self._name}, {inquiry.case.layer} passes",
            self._remedy,
            primitives=tuple(names),
        )
        return True

    def blame_compiler(self) -> bool:
        inquiry = self._inquiry
        trusted = self._remedy.applied(inquiry.case)
        if not inquiry.attempt(self._name, trusted).passed:
            return False
        inquiry.conclude(
            "compiler",
            f"the compiler is to blame: under {self._name}, {trusted.layer} passes; {_BISECT}",
            self._remedy,
        )
        if not (ours := inquiry.stages) or not (theirs := inquiry.stages_of(trusted)):
            return True
        if ours.pipeline != theirs.pipeline and self._hand_over(theirs, 0).passed:
            inquiry.conclude(
                "compiler",
                f"the compiler's pipeline is to blame: with the passes in the order of "
                f"{self._name}, {trusted.layer} passes; {_BISECT}",
                self._remedy,
                passes=tuple(sorted(set(ours.pipeline) ^ set(theirs.pipeline))),
            )
        elif (position := self._find_divergence(theirs)) is not None:
            name = theirs.pipeline[position]
            shown = ours.pipeline == theirs.pipeline and ours.reaches(position)
            inquiry.conclude(
                "compiler",
                f"this compiler's {name} is to blame: {self._explain_seam()}; {_BISECT}",
                self._remedy,
                passes=(name,),
                effects=(ours.effect(position),) if shown else (),
            )
        return True

    def check_blamed_pass(self) -> None:
        """Switching a sound pass off may merely keep the program away from a faulty one."""
        inquiry, found = self._inquiry, self._inquiry.record
        trusted = self._remedy.applied(inquiry.case)
        theirs = inquiry.attempt(self._name, trusted).passed and inquiry.stages_of(trusted)
        if not theirs or (position := self._find_divergence(theirs)) is None:
            return
        if (name := theirs.pipeline[position]) not in found.passes:
            summary = f"{found.summary}; but look at {name} first: {self._explain_seam()}"
            inquiry.record = structs.replace(found, summary=summary, divergence=name)

    def _explain_seam(self) -> str:
        return (
            f"{self._inquiry.case.layer} passes if {self._name} runs the pipeline up to and "
            "including it, and fails otherwise"
        )

    def _find_divergence(self, theirs: Stages) -> int | None:
        """The pinned compiler runs the first passes and the user's the rest, at a moving seam.

        That reaches passes that cannot be switched off, and ones that have stopped doing their job.
        """
        failing, passing = 0, len(theirs.pipeline)
        if not self._hand_over(theirs, passing).passed:
            return None
        seams = list(range(1, passing))
        while seams := [seam for seam in seams if failing < seam < passing]:
            seen = self._hand_over(theirs, seam := seams.pop(len(seams) // 2))
            if seen.passed:
                passing = seam
            # Any other outcome means that the program did not survive being printed and parsed.
            elif seen.symptom == self._inquiry.case.failure.symptom:
                failing = seam
        return failing if passing - failing == 1 else None

    def _hand_over(self, theirs: Stages, seam: int) -> Observation:
        case = self._inquiry.case.with_flags(theirs.stepper.flags_for(theirs.pipeline[seam:]))
        if seam:
            case = case.with_source(
                theirs.stepper.source_after(seam), self._inquiry.context.artifacts
            )
        return self._inquiry.attempt(f"{self._name} for the first {seam} passes", case)
