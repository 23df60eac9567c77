"""The cases of an exploration, which depend only on the seed and on the compiler's passes."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from farm.explore.recipes import Recipe, build_network, random_recipe, resize, restructure
from farm.explore.settings import random_settings
from farm.explore.sketch import USABLE_OPS
from farm.frontend import resolve_front_end
from farm.graph import FLOAT, DType, Graph, index_limits, parse_dtype
from farm.hashing import hash_fields
from farm.models import Model
from farm.plan import DEFAULT_FORMAT, Request

_FORMATS = ("q16.16", "q16.16", "q8.8", "q4.4", "q8.24", "q24.8", "q32.0", "q1.31", "q2.0")
_LANES = (1, 2, 3, 4, 5, 8, 16)


class RandomNetwork(Struct, frozen=True):
    """One case: a network, how it is lowered and compiled, and its kind of data."""

    recipe: Recipe
    request: Request
    settings: tuple[str, ...] = ()
    """Flags for Calyx, one setting at a time."""
    data: str | None = None
    """A style of stress data. None takes the farm's generated data."""

    def model(self) -> Model:
        graph = build_network(self.recipe)
        if self.data is None:
            return Model("random", graph)
        number_format = parse_dtype(self.request.format or DEFAULT_FORMAT)
        values = stress_values(graph, number_format, self.data, self.request.seed)
        return Model("random", graph, values)


def case_family(
    seed: int, family: int, base: Request, settings: Sequence[str], ops: Sequence[str] = USABLE_OPS
) -> Iterator[RandomNetwork]:
    """A random network and its mutations. Most keep the hardware, since a build costs the most."""
    random = Random(f"{seed}/{family}")
    if base.front_end:
        yield from _front_end_family(random, base, ops)
        return
    case = _random_case(random, base, settings, ops)
    for generation in range(2):
        if generation:
            case = _mutate(case, random, settings, ops)
        yield case
        for style in random.sample(STYLES, 2):
            yield _with_data(case, style, random)
        if case.request.schedule == "pipelined" and not case.request.whole:
            for _ in range(3):
                resized = structs.replace(case, recipe=resize(case.recipe, random))
                yield _with_data(resized, random.choice([None, *STYLES]), random)


def _front_end_family(random: Random, base: Request, ops: Sequence[str]) -> Iterator[RandomNetwork]:
    """A network at three sizes, under Calyx's default passes, since the front end is the quarry."""
    assert base.front_end
    recipe, exact = random_recipe(random, ops), resolve_front_end(base.front_end).exact
    if recipe.dtype != FLOAT:
        base = structs.replace(base, format=None)
    elif exact and not base.format:
        base = structs.replace(base, format=_random_format(random))
    for _ in range(3):
        # Others need not saturate as the farm does, and integers get stress data in any run.
        style = random.choice([None, *STYLES]) if exact and not base.holds_floats else None
        yield _with_data(RandomNetwork(recipe, base), style, random)
        recipe = resize(recipe, random)


def _random_case(
    random: Random, base: Request, settings: Sequence[str], ops: Sequence[str]
) -> RandomNetwork:
    recipe, pipelined = random_recipe(random, ops), random.random() < 0.5
    request = structs.replace(
        base,
        schedule="pipelined" if pipelined else "sequential",
        lanes=random.choice(_LANES) if pipelined else None,
        format=_random_format(random) if recipe.dtype == FLOAT else None,
        fuse=random.random() < 0.75,
        whole=random.random() < (0.25 if pipelined else 0.75),
        seed=random.getrandbits(16),
    )
    return RandomNetwork(recipe, request, random_settings(random, settings))


def _random_format(random: Random) -> str:
    if random.random() < 0.7:
        return random.choice(_FORMATS)
    width = random.randint(2, 32)
    fraction = random.randrange(width)
    return f"q{width - fraction}.{fraction}"


def _mutate(
    case: RandomNetwork, random: Random, settings: Sequence[str], ops: Sequence[str]
) -> RandomNetwork:
    if random.random() < 0.3:
        return structs.replace(case, settings=random_settings(random, settings))
    return structs.replace(case, recipe=restructure(case.recipe, random, ops))


def _with_data(case: RandomNetwork, style: str | None, random: Random) -> RandomNetwork:
    request = structs.replace(case.request, seed=random.getrandbits(16))
    return structs.replace(case, request=request, data=style)


STYLES = ("scales", "edges", "small", "halves", "uniform")


def stress_values(
    graph: Graph, number_format: DType, style: str, seed: int
) -> dict[str, NDArray[Any]]:
    """Real values for every source, which its type, or else `number_format`, can hold."""
    values, limits = {}, index_limits(graph)
    for name in graph.sources:
        tensor = graph.tensors[name]
        dtype = tensor.number if tensor.number.wraps else number_format
        random = np.random.default_rng(int(hash_fields(seed, name, style), 16))
        raw = stress_integers(dtype, tensor.size, style, random).reshape(tensor.shape)
        if name in limits:
            # Most are inside their table, and a few just outside it.
            raw = np.asarray(raw % (limits[name] + 2) - 1)
        if dtype.wraps:
            values[name] = raw.astype(tensor.dtype)
        else:
            # The nearest float32 to a wide format's greatest value lies outside of it.
            most = np.nextafter(np.float32(dtype.highest + 1), np.float32(0))
            real = np.minimum(raw.astype(np.float32), most) * np.float32(dtype.step)
            values[name] = np.asarray(real)
    return values


def stress_integers(
    dtype: DType, count: int, style: str, random: np.random.Generator
) -> NDArray[np.int64]:
    uniform = random.integers(dtype.lowest, dtype.highest, count, endpoint=True)
    raw: NDArray[np.int64]
    if style == "uniform":
        raw = uniform
    elif style == "scales":
        raw = uniform >> random.integers(random.integers(dtype.width), dtype.width, count)
    elif style == "small":
        raw = random.integers(-3, 4, count) << random.choice([0, dtype.fraction], count)
    elif style == "halves":
        # Their products with other values often lie midway between two steps.
        raw = random.integers(-3, 4, count) << max(dtype.fraction - 1, 0)
    else:
        one = 1 << dtype.fraction
        edges = [0, 0, 1, -1, one, -one, one >> 1, -one >> 1, dtype.lowest, dtype.highest]
        raw = random.choice([*edges, dtype.lowest + 1, dtype.highest >> 1], count)
    return raw.clip(dtype.lowest, dtype.highest)
