"""The faults of Calyx that generated programs are known to meet, and how each is recognized.

Each has a detour, which rewrites only the construct that provokes it. A failure is that fault only
if the program has the construct, and is exact once it takes the detour.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files

import msgspec

from farm.execute import Observation
from farm.explore.language.tree import ProgramTree
from farm.explore.programs import detours
from farm.explore.programs.rig import ProgramCase
from farm.toolchain import Compiler
from farm.verdict import Verdict

RELEASE = "0.7.1"
MAIN = "5bba923d2cc3920fae0ce72085907759821d0050"
"""The commit of Calyx's main branch on which the faults were last tried."""


@dataclass(frozen=True)
class ProgramFault:
    """An entry of docs/upstream-faults.md."""

    name: str
    culprit: str
    """The pass."""
    detour: Callable[[ProgramTree], ProgramTree] | None
    """None if the only way around it is to leave out its `setting`."""
    crash: str = ""
    """A pattern for Calyx's error. With none, the fault is in the hardware."""
    complaint: str = ""
    """A pattern for the simulator's message, if that is telling."""
    setting: str = ""
    """What must be set to provoke it."""
    compilers: tuple[str, ...] = (RELEASE, MAIN)
    share: float | None = None
    """Its exposure, where it is unusually cheap or dear to meet."""

    def is_known_in(self, compiler: Compiler) -> bool:
        return (RELEASE if compiler.is_release(RELEASE) else compiler.commit) in self.compilers

    def exposure(self, pinned: bool) -> float:
        """The share of programs that keep the construct. The rest take the detour.

        A program that meets a known fault tests nothing else, but the construct must be tried too.
        """
        if (RELEASE if pinned else MAIN) not in self.compilers:
            # Any compiler but the pinned one may yet be a build of that release.
            return 1 if pinned else 0.4
        return self.share or (0.04 if self.crash else 0.2)

    def could_cause(self, seen: Observation) -> bool:
        if seen.symptom.verdict is Verdict.BUILD_ERROR:
            return bool(self.crash and re.search(self.crash, seen.message))
        return bool((self.complaint or not self.crash) and re.search(self.complaint, seen.message))

    def avoided(self, case: ProgramCase) -> ProgramCase:
        if self.setting and self.setting not in case.settings:
            return case
        if self.detour is None:
            return ProgramCase(case.specimen, tuple(s for s in case.settings if s != self.setting))
        specimen = self.detour(case.specimen)
        return case if specimen is case.specimen else ProgramCase(specimen, case.settings)

    @property
    def example(self) -> ProgramCase | None:
        """Its reduced test, if one is recorded."""
        path = files(__package__) / "examples" / f"{self.name}.json"
        return msgspec.json.decode(path.read_bytes(), type=ProgramCase) if path.is_file() else None


_EMPTY = "get_id|empty stmt|get_guaranteed_attribute|`empty` control"
_LOST_CELL = "dropped value|not already visited|not found on cell"

PROGRAM_FAULTS = (
    ProgramFault("static-invoke-with", "well-formed", detours.no_static_with, "Unused comb"),
    ProgramFault(
        "largest-constant",
        "the parser",
        detours.no_largest_constant,
        "cannot fit in 64 bits",
        compilers=(RELEASE,),
    ),
    ProgramFault(
        "skipped-with",
        "collapse-control",
        detours.no_with_in_skipped_loop,
        "never used|dropped value",
    ),
    ProgramFault("empty-then", "static-inline", detours.no_empty_then, _EMPTY),
    ProgramFault("empty-statement", "collapse-control", detours.no_empty_statement, _EMPTY),
    ProgramFault("zero-bound", "static-promotion", detours.no_zero_bound, "empty stmt"),
    ProgramFault("inline-with", "inline", detours.no_inlined_with, "never used"),
    ProgramFault("inline-static", "inline", detours.no_inlined_static, _LOST_CELL),
    ProgramFault("inline-nested-refs", "inline", detours.no_inlined_refs, _LOST_CELL, "."),
    ProgramFault(
        "inline-always-unsupported",
        "inline",
        None,
        f"{_LOST_CELL}|never used|multiple parameters",
        "Multiple assignment",
        setting="-x inline:always",
    ),
    ProgramFault(
        "comb-mem-d4-reset", "the primitives", detours.no_comb_mem_d4, compilers=(RELEASE,)
    ),
    ProgramFault("ref-port-undriven", "compile-invoke", detours.driven_refs, compilers=(RELEASE,)),
    ProgramFault(
        "static-loop-twice",
        "compile-static",
        detours.no_body_in_two_loops,
        "an 'or' in the guard",
        compilers=(MAIN,),
    ),
    ProgramFault(
        "static-loop-both-branches",
        "compile-static",
        detours.no_static_loop_in_if,
        "are_ranges_non_overlapping",
        compilers=(MAIN,),
    ),
    ProgramFault(
        "static-loop-not-taken", "compile-static", detours.no_static_loop_in_if, compilers=(MAIN,)
    ),
    ProgramFault("ref-done-loop", "compile-invoke", detours.no_lone_ref_group, share=0.04),
    ProgramFault(
        "comb-prop-no-eliminate",
        "comb-prop",
        None,
        complaint="Multiple assignment",
        setting="-x comb-prop:no-eliminate",
    ),
    ProgramFault(
        "inference-zero-latency",
        "static-inference",
        detours.no_fed_register,
        setting="-d comb-prop",
    ),
    ProgramFault(
        "inline-output-binding", "inline", detours.no_inlined_output_binding, setting="-d comb-prop"
    ),
    ProgramFault("comb-prop-wire-to-wire", "comb-prop", detours.no_wire_to_wire),
    ProgramFault("comb-prop-group-reader", "comb-prop", detours.no_guarded_wire_in_chain),
    ProgramFault(
        "static-repeat-zero",
        "static-inline",
        detours.no_static_skipped_loop,
        crash="only part of an iteration",
        complaint=".",
        setting="-d collapse-control",
    ),
    ProgramFault("comb-prop-odd-readers", "comb-prop", detours.no_odd_readers),
    ProgramFault("dead-assign-mixed-drivers", "dead-assign-removal", detours.no_mixed_drivers),
    ProgramFault("group2seq-shared-address", "group2seq", detours.no_read_of_second_cell),
    ProgramFault("promotion-multiplier-done", "static-promotion", detours.no_sum_after_multiplier),
    ProgramFault("promotion-stale-done", "static-promotion", detours.no_stale_done),
    ProgramFault(
        "cell-share-dead-write", "cell-share", detours.pinned_dead_guarded_writes, share=0.8
    ),
    ProgramFault("cell-share-loop-result", "cell-share", detours.pinned_loop_results, share=0.8),
    ProgramFault("cell-share-conditional-write", "cell-share", detours.pinned_loose_writes),
    ProgramFault("cell-share-ref-cells", "cell-share", detours.pinned_refs),
    ProgramFault("cell-share-output-binding", "cell-share", detours.pinned_outputs),
    ProgramFault("cell-share-state", "cell-share", detours.pinned_state, compilers=(RELEASE,)),
    ProgramFault("infer-share-outputs", "infer-share", detours.pinned_stateful_instances),
)


def avoiding(faults: Iterable[ProgramFault], case: ProgramCase) -> ProgramCase:
    for fault in faults:
        case = fault.avoided(case)
    return case
