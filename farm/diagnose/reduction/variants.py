"""Decides whether a variant of a user's program still fails, by comparing it with its cure."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from msgspec import structs

from farm.artifacts import Artifacts
from farm.design import Memory
from farm.diagnose.cases import SCREENED_CYCLES, Case, Remedy, observe
from farm.errors import BuildError
from farm.execute import Context, Observation, TileData, compile_design, in_parallel
from farm.graph import parse_dtype
from farm.lowering import TensorSlice
from farm.plan import Binding, Bits, Simulate
from farm.targets import UNKNOWN_BITS
from farm.verdict import Verdict

_SLOWDOWN = 4
_SPARE_CYCLES = 1000


class Variants:
    """The variants of a program that still fail. Short ones are screened in Icarus at first."""

    def __init__(self, case: Case, context: Context, remedy: Remedy | None) -> None:
        self._context, self._remedy = context, remedy
        self.proven = as_snapshot(case, context.artifacts)
        """The smallest variant that has failed on the run's own target."""
        # A snapshot promises nothing of a memory's use, so a misuse shows there as wrong values.
        seen = observe(self.proven, context).symptom
        same = seen.verdict is case.failure.symptom.verdict
        self._symptom = seen if same else case.failure.symptom
        self.trials = 0
        self._screened: list[Case] = []
        self._may_screen, self._misled = True, False
        self._screen_limit: int | None = None
        self._cycles = 0

    @property
    def latest(self) -> Case:
        return self._screened[-1] if self._screened else self.proven

    def offer(self, case: Case) -> bool:
        """Whether the variant still fails, in which case it becomes the latest."""
        self.trials += 1
        if self._screen_limit is not None:
            judged = self._screen(case, self._screen_limit)
            if judged is None or (self._misled and not self._fails(judged)):
                return False
            self._screened.append(judged)
        elif not self._prove(case):
            return False
        elif self._may_screen and self._remedy and self._cycles <= SCREENED_CYCLES:
            limit = _SLOWDOWN * self._cycles + _SPARE_CYCLES
            self._screen_limit = limit if self._screen(case, limit) else None
        return True

    def settle(self) -> bool:
        """Reruns on the real target what only Icarus accepted. False if some had to be dropped.

        The simulators differ on undriven signals. After one disagreement, Icarus only rejects.
        """
        screened, self._screened = self._screened, []
        if not screened:
            return True
        good = len(screened)
        if not self._fails(screened[-1]):
            good = bisect(screened[:-1], False, key=lambda case: not self._fails(case))
            self._misled = True
        if good and not self._prove(screened[good - 1]):
            self._may_screen, self._screen_limit = False, None
            return False
        return good == len(screened)

    def _fails(self, judged: Case) -> bool:
        return observe(judged, self._context).symptom == self._symptom

    def _prove(self, case: Case) -> bool:
        judged = self._judged(case, partial(observe, context=self._context))
        if judged is None or (seen := observe(judged, self._context)).symptom != self._symptom:
            return False
        self.proven = replace(judged, failure=seen)
        return True

    def _screen(self, case: Case, limit: int) -> Case | None:
        """The case with what it should give, if it fails in Icarus."""

        def screen(case: Case) -> Observation:
            return observe(case.screened(limit), self._context)

        judged = self._judged(case, screen)
        if judged is None or self._symptom.verdict is Verdict.BUILD_ERROR:
            return judged
        seen = screen(judged)
        unknown = UNKNOWN_BITS in seen.message
        return judged if unknown or seen.symptom.kind == self._symptom.kind else None

    def _judged(self, case: Case, run: Callable[[Case], Observation]) -> Case | None:
        """The case, expecting what it gives under the remedy. None if that is nothing sound."""
        if self._remedy is None:
            return case
        case = replace(case, cycles=None)
        cured = self._remedy.applied(case)
        if not self._is_promising(case, cured):
            return None
        # A hang is left until the cure has shown how long to wait.
        hangs = self._symptom.verdict is Verdict.HANG
        runs = list(in_parallel(run, [cured] if hangs else [cured, case], self._context))
        sound = runs[0]
        if sound.simulated is None or sound.simulated.status != "done":
            return None
        self._cycles = max(seen.cycles for seen in runs)
        loads = [binding.load for binding in case.tile.bindings if isinstance(binding.load, Bits)]
        pairs = zip(loads, sound.simulated.comparisons, strict=True)
        expected = [structs.replace(load, image=written.image) for load, written in pairs]
        case = with_memories(case, case.program.memories, loads, expected)
        if self._symptom.is_about_cycles:
            case = replace(case, cycles=sound.cycles, exact_cycles=True)
        # Later variants inherit the limit, so that one whose loop lost its end is soon given up.
        return case.limited_to(_SLOWDOWN * self._cycles + _SPARE_CYCLES)

    def _is_promising(self, case: Case, cured: Case) -> bool:
        """Whether the remedy changes the Verilog. That rules out most variants in milliseconds."""
        refused = self._symptom.verdict is Verdict.BUILD_ERROR
        try:
            sound = compile_design(cured.build, self._context)
        except BuildError:
            return False
        try:
            differs = compile_design(case.build, self._context) != sound
        except BuildError:
            differs = refused
        return differs and (not refused or observe(case, self._context).symptom == self._symptom)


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
