"""Random networks. A mutation edits the recipe, so its network is valid like any other."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random

from msgspec import Struct, structs

from farm.errors import InputError
from farm.explore.sketch import INTEGER_TYPES, USABLE_OPS, Sketch
from farm.graph import FLOAT, OPS, Graph, GraphBuilder

MAX_ELEMENTS = 1500
MAX_STEPS = 6
_DRAWS = 12
# They have the most hardware and the most attributes.
_FAVOURITES = ("nn.conv2d", "nn.conv2d", "nn.conv2d", "linear", "matmul", "nn.avg_pool2d", "add")


class Step(Struct, frozen=True):
    """One op of a recipe, with the seed that decides its operands and form."""

    op: str
    seed: int


class Recipe(Struct, frozen=True):
    """The steps from which a random network is built."""

    dtype: str
    steps: tuple[Step, ...]
    sizes: int
    """The seed of extents and attributes. Pipelined kernels are mostly the same under any."""


def random_recipe(random: Random, ops: Sequence[str] = USABLE_OPS) -> Recipe:
    dtype = random.choice(INTEGER_TYPES) if random.random() < 0.35 else FLOAT
    steps = tuple(_random_step(random, dtype, ops) for _ in range(random.randint(1, 4)))
    return Recipe(dtype, steps, random.getrandbits(32))


def resize(recipe: Recipe, random: Random) -> Recipe:
    return structs.replace(recipe, sizes=random.getrandbits(32))


def restructure(recipe: Recipe, random: Random, ops: Sequence[str] = USABLE_OPS) -> Recipe:
    """Insert, replace, drop or move one step."""
    steps, at = list(recipe.steps), random.randrange(len(recipe.steps))
    kinds = ["replace"] + ["insert"] * 2 * (len(steps) < MAX_STEPS)
    match random.choice(kinds + ["drop", "move"] * (len(steps) > 1)):
        case "insert":
            steps.insert(at + random.randint(0, 1), _random_step(random, recipe.dtype, ops))
        case "replace":
            steps[at] = _random_step(random, recipe.dtype, ops)
        case "drop":
            del steps[at]
        case "move":
            steps.insert(at, steps.pop(at - 1))
    return structs.replace(recipe, steps=tuple(steps))


def build_network(recipe: Recipe) -> Graph:
    builder, size = GraphBuilder(), Random(recipe.sizes)
    shape = [size.choice([1, 1, 2]), size.randint(1, 6), size.randint(1, 8), size.randint(1, 8)]
    rank = size.choice([4, 4, 4, 4, 3, 2, 1])
    activations = [builder.input("input", tuple(shape[-rank:]), recipe.dtype)]
    outputs: list[str] = []
    for step in recipe.steps:
        form = Random(step.seed)
        operand = activations[-1] if form.random() < 0.8 else form.choice(activations)
        also_output = form.random() < 0.15
        if result := _apply(step, recipe.sizes, builder, activations, operand):
            if operand in outputs and not also_output:
                outputs.remove(operand)
            activations.append(result)
            outputs.append(result)
    return builder.finish(*(outputs or [builder.emit("negative", "input")]))


def _apply(
    step: Step, sizes: int, builder: GraphBuilder, activations: list[str], operand: str
) -> str | None:
    """Adds a step to the network, drawing again until it fits. `finish` drops rejected draws."""
    size = Random(f"{sizes}/{step.seed}")
    for _ in range(_DRAWS):
        known = len(builder.tensors)
        with suppress(InputError):
            result = Sketch(builder, activations, Random(~step.seed), size).add(step.op, operand)
            if all(t.size <= MAX_ELEMENTS for t in list(builder.tensors.values())[known:]):
                return result
    return None


def _random_step(random: Random, dtype: str, ops: Sequence[str]) -> Step:
    fitting = [op for op in (*ops, *_FAVOURITES) if dtype == FLOAT or OPS[op].integers]
    return Step(random.choice(fitting), random.getrandbits(32))
