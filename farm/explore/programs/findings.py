"""A finding among generated programs, and its folder: the reduced test, and a report of it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from farm.execute import Context
from farm.explore.language.features import features_of
from farm.explore.programs.batches import FailedProgram
from farm.explore.programs.faults import ProgramFault
from farm.explore.programs.reduction import ReducedProgram, request_for
from farm.explore.programs.rig import ProgramCase, write_case
from farm.explore.records import Finding
from farm.toolchain import Compiler
from farm.verdict import Verdict


@dataclass(frozen=True)
class Archive:
    """Writes the findings of one exploration, each in a folder of its own under `root`."""

    root: Path
    compiler: Compiler
    runtime: str
    context: Context

    def known(self, failure: FailedProgram, fault: ProgramFault) -> Finding:
        """The fault's recorded test stands in for a reduction."""
        found = ReducedProgram(
            case=fault.example or failure.case, message=failure.message, complete=True
        )
        signature = f"{failure.verdict} in {fault.culprit}: {fault.name}"
        notes = [
            f"This is the known fault `{fault.name}`, in `{fault.culprit}`, with its recorded test."
        ]
        finding = self._written(failure, found, signature, notes)
        return msgspec.structs.replace(finding, known=fault.name, passes=(fault.culprit,))

    def reduced(self, failure: FailedProgram, found: ReducedProgram) -> Finding:
        notes = [f"Under Icarus Verilog, {found.message}."]
        if failure.verdict is Verdict.BUILD_ERROR:
            notes = [f"{found.message}."]
        elif found.second_opinion:
            notes.append(f"Verilator's verdict is {found.second_opinion}.")
        else:
            notes.append("Verilator was not asked.")
        notes += [f"{found.blame.summary}."] if found.blame else []
        notes += [f"It looks like the fault `{failure.fault}`."] if failure.fault else []
        return self._written(failure, found, signature_of(failure, found), notes)

    def _written(
        self, failure: FailedProgram, found: ReducedProgram, signature: str, notes: list[str]
    ) -> Finding:
        folder, case = self.root / f"case-{failure.number}", found.case
        folder.mkdir(parents=True, exist_ok=True)
        write_case(failure.case, self.compiler, self.context, folder / "found")
        write_case(case, self.compiler, self.context, folder / "reduced")
        (folder / "reduced.json").write_bytes(msgspec.json.encode(case) + b"\n")
        (folder / "report.md").write_text(report_on(signature, self.compiler.name, case, notes))
        calyx = self.compiler.release or self.compiler.path
        request = request_for(case, folder, self.runtime, calyx)
        return Finding(
            signature=signature,
            verdict=failure.verdict,
            message=found.message,
            cases=(failure.number,),
            settings=case.settings,
            folder=str(folder),
            command=request.command(),
            reduced=found.complete or case != failure.case,
            passes=found.blame.passes if found.blame else (),
            request=request,
        )


def signature_of(failure: FailedProgram, found: ReducedProgram) -> str:
    """What failures with one cause share: the pass, and what the reduced program still has."""
    passes = found.blame.passes if found.blame else ()
    signature = failure.symptom + (f" in {' and '.join(passes)}" if passes else "")
    if failure.fault:
        return f"{signature}, like {failure.fault}"
    if not found.complete:
        return f"{signature}, not fully reduced"
    needs = [*sorted(features_of(found.case.specimen)), *found.case.settings]
    return f"{signature}, with {', '.join(needs)}" if needs else signature


def report_on(
    title: str, compiler: str, case: ProgramCase, notes: list[str], stem: str = "reduced"
) -> str:
    """A report in Markdown for Calyx's maintainers, on the test whose files are named `stem`."""
    rows = [
        f"| `{part.name}` | {list(part.contents)} | {list(case.answer.memories[part.name])} |"
        for part in case.specimen.memories
    ]
    command = " ".join([f"calyx {stem}.futil -b verilog", *case.settings])
    cycles = f" It should take {case.answer.latency} cycles." if case.answer.latency else ""
    paragraphs = [
        f"# {title}",
        f"Calyx {compiler}, run as `{command}`.",
        *notes,
        f"```\n{case.source}```",
        "\n".join(["| Memory | Before | Should be |", "|---|---|---|", *rows]),
        "The program has no race or conflict, and reads nothing that is undefined. The data are in "
        f"`{stem}.futil.data` and `{stem}.expect`, as fud has them.{cycles}",
    ]
    return "\n\n".join(paragraphs) + "\n"
