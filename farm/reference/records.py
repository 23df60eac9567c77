"""What TVM is asked to compute, and what it answers."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field
from numpy.typing import NDArray

from farm.artifacts import Artifacts
from farm.graph import Graph, index_limits, parse_dtype
from farm.numerics import generate, quantize, source_roles, to_real
from farm.verdict import Failure


class ReferenceSpec(Struct, frozen=True, kw_only=True):
    """All that TVM's two runs depend on."""

    graph: Graph
    values: dict[str, str]
    """Artifacts with the real values of the sources that are not generated."""
    format: str
    seed: int
    keep: tuple[str, ...]
    """The integer tensors to store, since hardware reads or writes them."""
    original: str | None = field(default=None, name="onnx")
    """The artifact with the model in its file's own terms, for `runtime` to run."""
    runtime: str = "onnxruntime"
    expected: dict[str, str] = {}
    """Artifacts with the outputs that the model's own framework gave."""
    fold: bool = True
    stressed: dict[str, tuple[str, ...]] = {}
    """The layers to run on stress data too, each with its integer nodes in order."""

    def artifacts(self) -> list[str]:
        return [*self.values.values(), *self.expected.values(), *filter(None, [self.original])]


class TensorFacts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the integer run shows of one tensor."""

    raw: str | None = None
    """The artifact with its integer values."""
    error: float | None = None
    saturations: int = 0
    commonest_share: float = 0.0
    may_overflow: bool = False
    peak: float | None = None
    """The greatest magnitude of its float values, masks apart."""


class Reference(Struct, frozen=True, tag="reference"):
    """A model's tensors as TVM computed them."""

    tensors: dict[str, TensorFacts]
    stressed: dict[str, dict[str, str]] = {}
    """By layer, the artifacts that stand in for its activations and results on stress data."""
    scores: dict[str, str] = {}
    """Artifacts with the class scores of the float run, or of a quantized file's own runtime."""

    def under_stress(self, layer: str) -> "Reference":
        stand_ins = {name: TensorFacts(raw=raw) for name, raw in self.stressed[layer].items()}
        return Reference(self.tensors | stand_ins)

    def artifacts(self) -> list[str]:
        ordinary = [facts.raw for facts in self.tensors.values() if facts.raw]
        ordinary += self.scores.values()
        return ordinary + [raw for layer in self.stressed.values() for raw in layer.values()]


class Compute(Struct, frozen=True, tag=True):
    """Compute a model's reference."""

    spec: ReferenceSpec


class ListPasses(Struct, frozen=True, tag=True):
    """List TVM's Relax passes."""


class ApplyPass(Struct, frozen=True, tag=True):
    """Run the model as one Relax function, with this pass added, or with none."""

    spec: ReferenceSpec
    name: str = ""


class PassList(Struct, frozen=True, tag=True):
    """The answer to `ListPasses`."""

    passes: dict[str, bool]
    """Every Relax pass, and whether it can be made without arguments."""


class PassResult(Struct, frozen=True, kw_only=True, tag=True):
    """The answer to `ApplyPass`."""

    changed: bool
    """If not, there was nothing to run."""
    difference: str | None = None
    """From the run node by node."""
    before: frozenset[str] = frozenset()
    after: frozenset[str] = frozenset()
    """The features of the module that the pass was given, and of the one that it made."""


Question = Compute | ListPasses | ApplyPass
Answer = Reference | PassList | PassResult | Failure


def value_reader(
    spec: ReferenceSpec, reference: Reference, artifacts: Artifacts
) -> Callable[[str], NDArray[Any]]:
    """A function that gives the real values of a source or a kept tensor."""
    integers = quantize(spec.graph, parse_dtype(spec.format), spec.fold).graph
    roles, limits = source_roles(spec.graph), index_limits(spec.graph)

    def read(name: str) -> NDArray[Any]:
        if (facts := reference.tensors.get(name)) and facts.raw:
            return to_real(artifacts.array(facts.raw), integers.tensors[name].number)
        if name in spec.values:
            return artifacts.array(spec.values[name])
        return generate(name, spec.graph.tensors[name], roles[name], spec.seed, limits.get(name, 0))

    return read
