"""Decides whether a variant of a program still fails, by comparing it with its cure."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property, partial
from math import prod

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import FlagChange, Flags, parse_flags, read_source
from farm.design import Memory
from farm.diagnose.blame.control import required_passes
from farm.diagnose.blame.state import BlameState
from farm.diagnose.cases import SCREENED_CYCLES, Case, Remedy, observe
from farm.errors import BuildError
from farm.execute import Context, Observation, TileData, compile_design, in_parallel
from farm.graph import parse_dtype
from farm.lowering import TensorSlice
from farm.plan import Binding, Bits, Simulate
from farm.targets import UNKNOWN_BITS
from farm.verdict import Verdict
from farm.verilog import changed_primitives, generated_modules

_SLOWDOWN = 4
_SPARE_CYCLES = 300
_UNOPTIMIZED_SLOWDOWN = 20

_REGISTER = re.compile(r"(?<==)\s*std_reg(?=\s*\()")
_UNSET_REGISTER = """
primitive farm_unset_reg[WIDTH](
  @write_together(1) in: WIDTH, @write_together(1) @interval(1) @go write_en: 1,
  @clk clk: 1, @reset reset: 1
) -> (@stable out: WIDTH, @done done: 1) {
  always_ff @(posedge clk) begin
    out <= reset ? 'x : write_en ? in : out;
    done <= !reset && write_en;
  end
}
"""


class Defined(IntEnum):
    """How far a program's result is known not to depend on what Calyx leaves open."""

    CURED = 0
    """It has one under the cure."""
    UNOPTIMIZED = 1
    """It has the same with every optional pass off."""
    FULLY = 2
    """It has the same in four states too, with registers that start unknown."""


class Variants:
    """The variants of a program that still fail, each at least as well defined as the last.

    Short ones are screened in Icarus, and the last of them is then proven on the run's own target.
    """

    def __init__(self, case: Case, context: Context, remedy: Remedy | None) -> None:
        self._context, self._remedy = context, remedy
        self.proven = as_snapshot(case, context.artifacts)
        """The smallest variant that has failed on the run's own target."""
        self.defined: Defined | None = None
        """That of `proven`, once it has been asked."""
        self.trials = 0
        self.results: dict[str, Bits] = {}
        """What the original leaves in its memories, if Icarus has run it."""
        self._symptom = symptom = case.failure.symptom
        if symptom.verdict is Verdict.MISMATCH and symptom.kind[1:] == (False, False):
            # A snapshot promises nothing of a memory's use, so a misuse shows as wrong values.
            seen = observe(self.proven, context).symptom
            self._symptom = seen if seen.verdict is symptom.verdict else symptom
        self._screened: list[tuple[Case, Defined]] = []
        self._screening = self._misled = False
        self._shows_unknown = False
        """Whether the failure is an X in Icarus. If not, a variant with one has another."""
        self._cycle_limit = self.proven.tile.cycle_limit

    @property
    def latest(self) -> Case:
        return self._screened[-1][0] if self._screened else self.proven

    def start(self) -> None:
        """Sees whether Icarus shows the original's failure, and how long its work is."""
        case, failure = self.proven, self.proven.failure
        hangs = self._symptom.verdict is Verdict.HANG
        if not self._remedy or (failure.cycles > SCREENED_CYCLES and not hangs):
            return
        watched = _watched(case)
        ends = failure.simulated and failure.simulated.status == "done"
        seen = self._run(watched if ends else self._remedy.applied(watched), screened=True)
        if seen.simulated and seen.simulated.status == "done":
            self.results = dict(
                zip((m.name for m in case.program.memories), _results(case, seen), strict=True)
            )
            self._cycle_limit = _SLOWDOWN * seen.cycles + _SPARE_CYCLES
            judged = case if ends else case.limited_to(self._cycle_limit)
            self._screen_if_alike(self._run(judged, screened=True))
        elif ends and UNKNOWN_BITS in seen.message:
            self._cycle_limit = _SLOWDOWN * failure.cycles + _SPARE_CYCLES
            self._screen_if_alike(seen)

    def offer(self, case: Case) -> bool:
        """Whether the variant still fails, in which case it becomes the latest."""
        self.trials += 1
        case = case.limited_to(self._cycle_limit)
        if not self._is_promising(case) or not (found := self._failing(case, self._screening)):
            return False
        if self._screening and self._misled and not self._holds(found[0]):
            return False
        self._cycle_limit = found[0].tile.cycle_limit
        if self._screening:
            self._screened.append(found)
            return True
        self.proven, self.defined = found
        if self._remedy and self._cycle_limit <= _SLOWDOWN * SCREENED_CYCLES:
            self._screen_if_alike(self._run(self.proven, screened=True))
        return True

    def settle(self) -> bool:
        """Reruns on the real target what only Icarus accepted. False if some had to be dropped.

        The simulators differ on undriven signals. After one disagreement, Icarus only rejects.
        """
        screened = self._screened
        good = len(screened)
        if screened and not self._holds(screened[-1][0]):
            good = bisect(screened[:-1], False, key=lambda found: not self._holds(found[0]))
            self._misled = True
        if good:
            case, defined = screened[good - 1]
            self.proven = replace(case, failure=observe(case, self._context))
            self.defined = defined
        # Only now, since the time may run out at any rerun.
        self._screened = []
        if good < len(screened):
            self._cycle_limit = self.proven.tile.cycle_limit
        return good == len(screened)

    def _holds(self, judged: Case) -> bool:
        """Whether, on the run's own target, a variant fails and the remedy cures it."""
        assert self._remedy
        return self._fails(judged) and observe(self._remedy.applied(judged), self._context).passed

    def _fails(self, judged: Case) -> bool:
        return observe(judged, self._context).symptom == self._symptom

    def _run(self, case: Case, screened: bool) -> Observation:
        limit = _SLOWDOWN * SCREENED_CYCLES
        return observe(case.screened(limit) if screened else case, self._context)

    def _failing(self, case: Case, screened: bool) -> tuple[Case, Defined] | None:
        """The variant, expecting its result under the remedy, if it fails and is well defined."""
        if self._remedy is None:
            return replace(case, failure=observe(case, self._context)), Defined.CURED
        case = _watched(case)
        cured = self._remedy.applied(case)
        # A hang is left until the cure has shown how long to wait.
        both = [cured] if self._symptom.verdict is Verdict.HANG else [cured, case]
        runs = list(in_parallel(partial(self._run, screened=screened), both, self._context))
        sound = runs[0]
        if sound.simulated is None or sound.simulated.status != "done":
            return None
        case = with_memories(case, case.program.memories, _loads(case), _results(case, sound))
        timed = self._symptom.is_about_cycles
        judged = replace(case, cycles=sound.cycles, exact_cycles=True) if timed else case
        # Later variants inherit the limit, so that one whose loop lost its end is soon given up.
        longest = max(seen.cycles for seen in runs if seen.symptom.verdict is not Verdict.HANG)
        limited = judged.limited_to(_SLOWDOWN * longest + _SPARE_CYCLES)
        seen = self._run(judged if len(both) == 2 else limited, screened)
        if not (self._is_alike(seen) if screened else seen.symptom == self._symptom):
            return None
        defined = self._definition(case, sound.cycles, screened)
        if defined < Defined.FULLY and defined < self._least_definition(screened):
            return None
        return replace(limited, failure=seen), defined

    def _screen_if_alike(self, seen: Observation) -> None:
        self._shows_unknown = UNKNOWN_BITS in seen.message
        self._screening = self._is_alike(seen)

    def _is_alike(self, seen: Observation) -> bool:
        """Whether what Icarus saw stands for the failure on the run's own target."""
        if self.proven.build.target.name == "icarus" or not seen.simulated:
            return seen.symptom == self._symptom
        if UNKNOWN_BITS in seen.message:
            return self._shows_unknown
        return seen.symptom.kind == self._symptom.kind

    def _definition(self, case: Case, cycles: int, screened: bool) -> Defined:
        """How well defined a variant is, which expects what it gives under the remedy."""
        if self._unoptimized is None:
            return Defined.CURED
        limit = _UNOPTIMIZED_SLOWDOWN * cycles + _SPARE_CYCLES
        plain = self._unoptimized.applied(case).with_limits(lambda tile: limit)
        if screened:
            artifacts = self._context.artifacts
            text = _with_unset_registers(artifacts.text(case.program.source))
            if self._run(plain.with_source(text, artifacts), screened).passed:
                return Defined.FULLY
        return Defined.UNOPTIMIZED if self._run(plain, screened).passed else Defined.CURED

    def _least_definition(self, screened: bool) -> Defined:
        """That of the latest variant. The original is large, so it is asked only if need be."""
        if self._screened:
            return self._screened[-1][1]
        if self.defined is None:
            original = replace(self.proven, cycles=None)
            self.defined = self._definition(original, self._cycle_limit // _SLOWDOWN, screened)
        return self.defined if screened else min(self.defined, Defined.UNOPTIMIZED)

    @cached_property
    def _unoptimized(self) -> Remedy | None:
        """The remedy with every optional pass off, if the compiler's passes are known."""
        assert self._remedy
        if not (stages := BlameState(self._remedy.applied(self.proven), self._context).stages):
            return None
        catalog = stages.calyx.catalog
        optional = sorted(set(stages.pipeline) - required_passes(catalog))
        flags = Flags(parse_flags(self._remedy.flags), catalog).changed(map(FlagChange, optional))
        return Remedy(self._remedy.compiler, flags)

    def _is_promising(self, case: Case) -> bool:
        """Whether the remedy changes the Verilog. That rules out most variants in milliseconds."""
        refused = self._symptom.verdict is Verdict.BUILD_ERROR
        if self._remedy is None:
            return self._fails(case)
        try:
            sound = compile_design(self._remedy.applied(case).build, self._context)
        except BuildError:
            return False
        try:
            ours = compile_design(case.build, self._context).verilog
        except BuildError:
            return refused and self._fails(case)
        return generated_modules(ours) != generated_modules(sound.verilog) or bool(
            changed_primitives(ours, sound.verilog)
        )


def _loads(case: Case) -> list[Bits]:
    return [binding.load for binding in case.tile.bindings if isinstance(binding.load, Bits)]


def _watched(case: Case) -> Case:
    """The case with every memory compared, so that a run returns them all, and no cycles judged."""
    loads = _loads(case)
    return with_memories(replace(case, cycles=None), case.program.memories, loads, loads)


def _results(case: Case, seen: Observation) -> list[Bits]:
    """What a run that compared every memory left in each."""
    assert seen.simulated
    pairs = zip(_loads(case), seen.simulated.comparisons, strict=True)
    return [structs.replace(load, image=written.image) for load, written in pairs]


def _with_unset_registers(text: str) -> str:
    """The program with registers that a reset leaves unknown, but for those that Calyx adds."""
    imports = read_source(text, imports_only=True).definitions("import")
    end = imports[-1].end + 1 if imports else 0
    return text[:end] + _UNSET_REGISTER + _REGISTER.sub(" farm_unset_reg", text[end:])


def as_snapshot(case: Case, artifacts: Artifacts) -> Case:
    """The case with its data spelled out, so that it needs no model."""
    program = case.program
    data = TileData(case.simulation, case.reference, artifacts)
    images, loads, expected = data.stimulus().images, [], []
    for memory, binding in data.bindings:
        content, image = binding.load or binding.expect, artifacts.put_array(images[memory.name])
        load = Bits(image=image, shape=memory.shape)
        if isinstance(content, TensorSlice):
            dtype = parse_dtype(content.dtype)
            load = structs.replace(load, signed=dtype.signed, fraction=dtype.fraction)
        elif isinstance(content, Bits):
            load = structs.replace(content, image=image)
        loads.append(load)
        wanted = binding.expect and artifacts.put_array(data.image(binding.expect))
        expected.append(structs.replace(loads[-1], image=wanted) if wanted else None)
    memories = tuple(structs.replace(memory, role="free") for memory in program.memories)
    target = structs.replace(case.build.target, needs_reset=True)
    case = case.with_builds(lambda build: structs.replace(build, target=target))
    return with_memories(case, memories, loads, expected)


def with_memories(
    case: Case, memories: tuple[Memory, ...], loads: Sequence[Bits], expected: Sequence[Bits | None]
) -> Case:
    """The case with other memories, which hold `loads` and should end as `expected`."""
    ((name, work),) = case.simulations.items()
    bindings = tuple(
        Binding(words=prod(load.shape), load=load, expect=expect)
        for load, expect in zip(loads, expected, strict=True)
    )
    build = structs.replace(work.build, program=structs.replace(case.program, memories=memories))
    tile = structs.replace(work.tile, bindings=bindings)
    return replace(case, simulations={name: Simulate(build=build, tile=tile)})
