import numpy as np
import pytest

from farm.graph import Tensor, parse_dtype
from farm.numerics import generate, to_raw


def test_data_depends_on_the_seed_and_the_name():
    def weights(name, seed):
        return generate(name, Tensor((9, 40), "float32"), "weight", seed)

    assert np.array_equal(weights("a", 0), weights("a", 0))
    assert not np.array_equal(weights("a", 0), weights("a", 1))
    assert not np.array_equal(weights("a", 0), weights("b", 0))


def test_some_sums_lie_midway_between_two_steps_and_most_filters_stay_dense():
    q16 = parse_dtype("q16.16")
    data, _ = to_raw(generate("x", Tensor((16, 200), "float32"), "data", 0), q16)
    weights, _ = to_raw(generate("w", Tensor((32, 200), "float32"), "weight", 0), q16)
    sums = data.astype(np.int64) @ weights.T.astype(np.int64)
    ties = sums[sums % (1 << 16) == 1 << 15]
    assert ties.min() < 0 < ties.max()
    assert np.count_nonzero(np.count_nonzero(weights, axis=1) > 190) == 22


@pytest.mark.parametrize("shape", [(), (5,), (1, 1), (3, 1), (4, 1, 3, 3)])
def test_no_filter_of_any_shape_is_all_zero(shape):
    weights = generate("w", Tensor(shape, "float32"), "weight", 0)
    assert weights.shape == shape
    assert np.atleast_1d(weights).reshape(*shape[:1], -1).any(axis=-1).all()


def test_an_integer_variance_never_cuts_a_channel_off():
    assert set(generate("v", Tensor((500,), "int32"), "variance", 0).tolist()) == {1, 2, 3}
