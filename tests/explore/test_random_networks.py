from itertools import chain, islice
from random import Random

import numpy as np
import pytest

from farm.explore.networks import STYLES, case_family, stress_values
from farm.explore.recipes import (
    MAX_ELEMENTS,
    MAX_STEPS,
    build_network,
    random_recipe,
    resize,
    restructure,
)
from farm.explore.sketch import USABLE_OPS
from farm.graph import FEATURES, GraphBuilder, detect_features, parse_dtype, rebuild
from farm.models import save_graph
from farm.models.graph_file import read_graph
from farm.numerics import quantize, to_raw
from farm.plan import Request

SETTINGS = ["-d a", "-d b", "-x c:d=1", "-x c:d=2"]


def first_cases(seed, count):
    families = (case_family(seed, n, Request(model="random"), SETTINGS) for n in range(count))
    return list(islice(chain.from_iterable(families), count))


def test_networks_and_their_mutants_are_valid_and_reach_every_op_and_feature():
    random, reached = Random(0), set()
    for _ in range(150):
        recipe = random_recipe(random)
        for mutate in (resize, restructure, restructure, restructure):
            recipe = mutate(recipe, random)
            graph = build_network(recipe)
            assert rebuild(graph) == graph
            assert quantize(graph, parse_dtype("q8.8")).graph.outputs == graph.outputs
            assert max(tensor.size for tensor in graph.tensors.values()) <= MAX_ELEMENTS
            assert 1 <= len(recipe.steps) <= MAX_STEPS
            reached |= detect_features(graph) | {node.op for node in graph.nodes}
    assert reached == {*USABLE_OPS, *FEATURES}


def test_the_seed_decides_the_cases():
    cases = first_cases(5, 40)
    assert cases == first_cases(5, 40)
    assert [case.model().graph for case in cases] == [c.model().graph for c in first_cases(5, 40)]
    assert not {case.recipe for case in cases} & {case.recipe for case in first_cases(6, 40)}


def test_cases_vary_every_option_and_never_give_one_option_two_values():
    cases = first_cases(0, 600)
    for field in ("schedule", "fuse", "whole"):
        assert len({getattr(case.request, field) for case in cases}) == 2
    for field in ("lanes", "format"):
        assert len({getattr(case.request, field) for case in cases}) > 5
    assert {case.data for case in cases} == {None, *STYLES}
    assert {setting for case in cases for setting in case.settings} == set(SETTINGS)
    assert not any({"-x c:d=1", "-x c:d=2"} <= set(case.settings) for case in cases)


def test_a_saved_case_reads_back_with_the_same_values(tmp_path):
    for case in first_cases(1, 40):
        model = case.model()
        save_graph(model, tmp_path / "case.json")
        read = read_graph(tmp_path / "case.json")
        assert read.graph == model.graph
        assert read.values.keys() == model.values.keys()
        assert all(np.array_equal(read.values[name], v) for name, v in model.values.items())


@pytest.mark.parametrize("number_format", ["q16.16", "q1.31", "q2.0", "q4.4"])
def test_stress_data_reaches_both_ends_of_its_format_and_stays_inside(number_format):
    builder, dtype = GraphBuilder(), parse_dtype(number_format)
    graph = builder.finish(builder.emit("abs", builder.input("x", (300,))))
    converted = [to_raw(stress_values(graph, dtype, style, 0)["x"], dtype) for style in STYLES]
    assert not any(saturated for _, saturated in converted)
    raws = np.concatenate([raw for raw, _ in converted])
    assert raws.min() == dtype.lowest
    assert raws.max() >= dtype.highest - (dtype.highest >> 23)
    assert 0 in raws
