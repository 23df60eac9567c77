"""Each op against NumPy, mostly with the attributes left at Relay's defaults."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from farm.errors import UnsupportedError
from tests.models.helpers import evaluate, noise, relay

X, W, V, M = noise(2, 4, 6, 5), noise(4, 2, 3, 2), noise(4), noise(2, 3, 4)
OPERANDS = {"x": X, "w": W, "v": V, "m": M, "a": noise(3, 4), "n": noise(2, 5, 4)}
OPERANDS["i"] = np.arange(-6, 6, dtype=np.int32)
A, N, INTEGERS = OPERANDS["a"], OPERANDS["n"], OPERANDS["i"]
CHANNEL = V[:, None, None]


def windows(x, size, padding=(0, 0, 0, 0), fill=0.0):
    widths = [(0, 0), (0, 0), padding[0::2], padding[1::2]]
    return sliding_window_view(np.pad(x, widths, constant_values=fill), size, axis=(2, 3))


def conv(x, w, padding=(0, 0, 0, 0)):
    groups = x.shape[1] // w.shape[1]
    parts = zip(
        np.split(windows(x, w.shape[2:], padding), groups, 1), np.split(w, groups), strict=True
    )
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", *pair) for pair in parts], 1)


def lrn(x):
    squares = np.pad(x * x, [(0, 0), (2, 2), (0, 0), (0, 0)])
    return x / (2 + 1e-4 / 5 * sliding_window_view(squares, 5, axis=1).sum(-1)) ** 0.75


def standardized(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def stretched(x, axis, positions):
    old = np.arange(x.shape[axis])
    return np.apply_along_axis(lambda row: np.interp(positions, old, row), axis, x)


def transposed_conv(x, w, stride):
    sides = (np.array(x.shape[2:]) - 1) * stride + w.shape[2:]
    result = np.zeros((len(x), w.shape[1], *sides))
    for i, j in np.ndindex(w.shape[2:]):
        spots = result[:, :, i::stride, j::stride][:, :, : x.shape[2], : x.shape[3]]
        spots += np.einsum("ncyx,co->noyx", x, w[:, :, i, j])
    return result


CASES = {
    "erf(%a)": np.vectorize(math.erf)(A),
    "nn.log_softmax(%a, axis=0)": A - np.log(np.exp(A).sum(0)),
    "log(abs(%a)) + sin(%a) * cos(%a)": np.log(abs(A)) + np.sin(A) * np.cos(A),
    "power(abs(%a), -0.5f)": abs(A) ** -0.5,
    "nn.layer_norm(%m, %v, %v)": standardized(M, -1) * V + V,
    "nn.layer_norm(%x, %v, %v, axis=1, epsilon=0.5f, center=False)": standardized(X, 1, 0.5)
    * CHANNEL,
    "nn.instance_norm(%x, %v, %v)": standardized(X, (2, 3)) * CHANNEL + CHANNEL,
    "nn.group_norm(%x, %v, %v, num_groups=2, scale=False)": standardized(
        X.reshape(2, 2, -1), 2
    ).reshape(X.shape)
    + CHANNEL,
    "nn.l2_normalize(%a, eps=1e-9f, axis=[1])": A / np.linalg.norm(A, axis=1, keepdims=True),
    "variance(%a, mean(%a, axis=[1], keepdims=True), axis=[1], unbiased=True)": A.var(1, ddof=1),
    "where(logical_xor(greater(%a, 0f), less_equal(%a, %v)), %a, %v)": np.where(
        (A > 0) ^ (A <= V), A, V
    ),
    'cast(not_equal(%i, 2), dtype="int32")': INTEGERS != 2,
    "tile(repeat(%a, repeats=2, axis=0), reps=[2, 1, 3])": np.tile(A.repeat(2, 0), (2, 1, 3)),
    "nn.upsampling(%x, scale_h=2f, scale_w=3f)": X.repeat(2, 2).repeat(3, 3),
    'nn.upsampling(%x, scale_h=2f, layout="NHWC", method="bilinear")': stretched(
        X, 1, np.arange(8) / 2
    ),
    "image.resize2d(%x, size=[6, 10])": stretched(X, 3, np.arange(10) / 2 - 0.25),
    'image.resize2d(%x, size=[9, 5], coordinate_transformation_mode="align_corners")': stretched(
        X, 2, np.linspace(0, 5, 9)
    ),
    "nn.conv2d_transpose(%x, %w, strides=2, padding=1, output_padding=[1, 0])": transposed_conv(
        X, W, 2
    )[:, :, 1:, 1:-1],
    "nn.conv2d(%x, %w, groups=2, padding=[1, 2])": conv(X, W, (1, 2, 1, 2)),
    "nn.conv2d(%x, %w, groups=2, padding=[0, 1, 2, 3], strides=[2, 1])": conv(X, W, (0, 1, 2, 3))[
        :, :, ::2
    ],
    "nn.conv2d(%x, %w, groups=4, channels=8)": conv(X, W.reshape(8, 1, 3, 2)),
    "nn.conv2d(transpose(%x, axes=[0, 2, 3, 1]), transpose(%w, axes=[2, 3, 1, 0]), groups=2, "
    'data_layout="NHWC", kernel_layout="HWIO", out_dtype="")': conv(X, W).transpose(0, 2, 3, 1),
    "nn.conv1d(%m, %m, padding=[1, 0])": conv(M[:, :, None], M[:, :, None], (0, 1, 0, 0))[:, :, 0],
    "nn.max_pool2d(%x, pool_size=[3, 2])": windows(X, (3, 2)).max((4, 5)),
    "nn.max_pool2d(%x, pool_size=[2, 2], strides=[2, 2], ceil_mode=True)": windows(
        X, (2, 2), (0, 0, 0, 1), -9
    ).max((4, 5))[:, :, ::2, ::2],
    "nn.avg_pool2d(%x, pool_size=[2, 2], padding=[1])": np.nanmean(
        windows(X, (2, 2), (1, 1, 1, 1), np.nan), (4, 5)
    ),
    'nn.global_avg_pool2d(%x, layout="NHWC")': X.mean((1, 2), keepdims=True),
    "nn.adaptive_max_pool2d(%x, output_size=[2, 1])": X.reshape(2, 4, 2, 1, 15).max(4),
    "nn.lrn(%x)": lrn(X),
    "nn.leaky_relu(%x)": np.where(X > 0, X, X / 4),
    "nn.prelu(%x, %v)": np.where(X > 0, X, X * CHANNEL),
    "nn.bias_add(%x, %v)": X + CHANNEL,
    "nn.batch_norm(%x, %v, %v, %v, abs(%v), scale=False).0": (X - CHANNEL)
    / np.sqrt(abs(CHANNEL) + 1e-5)
    + CHANNEL,
    "nn.softmax(%m)": np.exp(M) / np.exp(M).sum(-1, keepdims=True),
    "nn.dense(%m, %a, units=None)": M @ A.T,
    "nn.matmul(%a, %a, transpose_a=True)": A.T @ A,
    "nn.batch_matmul(%m, %n)": M @ N.transpose(0, 2, 1),
    "nn.batch_matmul(%m, transpose(%n, axes=[0, 2, 1]))": M @ N.transpose(0, 2, 1),
    "nn.batch_matmul(%m, %m, transpose_a=True)": M.transpose(0, 2, 1) @ M,
    "nn.pad(%a, 2f, pad_width=[[1, 0], [-1, 2]])": np.pad(
        A[:, 1:], [(1, 0), (0, 2)], constant_values=2
    ),
    "nn.pad(%a, pad_value=2f, pad_width=[[1, 0], [0, 0]])": np.pad(
        A, [(1, 0), (0, 0)], constant_values=2
    ),
    'nn.pad(%a, 0, pad_width=[[2, 1], [0, 3]], pad_mode="reflect")': np.pad(
        A, [(2, 1), (0, 3)], "reflect"
    ),
    "reshape(%m, newshape=[4, 0, -1])": M.reshape(4, 3, 2),
    "reshape(%m, newshape=[-3, -2])": M.reshape(6, 4),
    "reshape(%m, newshape=[2, -4, -1, 3, -2])": M.reshape(2, 1, 3, 4),
    "contrib_reverse_reshape(%m, newshape=[-1, 0])": M.reshape(6, 4),
    "expand_dims(%a, axis=-1, num_newaxis=2)": A[..., None, None],
    "squeeze(expand_dims(%a, axis=1))": A,
    "transpose(%m, axes=None)": M.T,
    "concatenate((%a, %a))": np.concatenate([A, A]),
    "stack((%a, negative(%a)), axis=-1)": np.stack([A, -A], -1),
    "split(%x, indices_or_sections=[1, 4], axis=2).1": X[:, :, 1:4],
    "split(%x, indices_or_sections=2i64).1": X[1:],
    "strided_slice(%x, begin=[1, 1], end=[2, 9223372036854775807i64], strides=[1], axes=None)": X[
        1:, 1:
    ],
    "strided_slice(%x, begin=[-1], end=[-99], strides=[-2], axes=[2])": X[:, :, ::-2],
    'strided_slice(%m, begin=[0, 1, 1], end=[-1, 2, 2], strides=[1], slice_mode="size")': M[
        :, 1:3, 1:3
    ],
    "take(%m, 7, axis=1)": M[:, 2],
    "mean(%x, axis=[1], exclude=True)": X.mean((0, 2, 3)),
    "sum(%m)": M.sum(),
    "min(%m, axis=[-1], keepdims=True)": M.min(-1, keepdims=True),
    "clip(%a, a_min=-inff, a_max=0.5f)": A.clip(None, 0.5),
    "rsqrt(power(%a, 2f))": 1 / abs(A),
    "broadcast_to(%v, shape=[3, 4])": np.broadcast_to(V, (3, 4)),
    'add(%v, full(2f, shape=[3, 1], dtype="float32"))': np.broadcast_to(V + 2, (3, 4)),
    "right_shift(%i, 2)": INTEGERS >> 2,
    "left_shift(%i, 2)": INTEGERS << 2,
    "clip(%i, a_min=-2.7f, a_max=3.7f)": INTEGERS.clip(-2, 3),
    "min(%i)": INTEGERS.min(),
    'add(cast(multiply(%i, 50), dtype="int8"), 1 /* ty=int8 */)': (INTEGERS * 50).astype("int8")
    + 1,
}
SIGNATURE = ", ".join(f"%{n}: Tensor[{a.shape}, {a.dtype}]" for n, a in OPERANDS.items())


@pytest.mark.parametrize("call", CASES)
def test_an_op_computes_what_relay_defines(call):
    (result,) = evaluate(relay(f"fn ({SIGNATURE}) {{ {call} }}"), **OPERANDS)
    assert result.shape == CASES[call].shape
    np.testing.assert_allclose(result, CASES[call], rtol=1e-4, atol=1e-5)


def test_a_square_batch_matmul_follows_the_age_of_its_printer():
    square, x = "Tensor[(1, 3, 3), float32]", noise(1, 3, 3)
    old = relay(f"fn (%x: {square}) {{ nn.batch_matmul(%x, %x) }}")
    new = relay(f"fn (%x: {square} /* ty={square} */) {{ nn.batch_matmul(%x, %x) }}")
    np.testing.assert_allclose(evaluate(old, x=x)[0], x @ x.transpose(0, 2, 1), atol=1e-5)
    np.testing.assert_allclose(evaluate(new, x=x)[0], x @ x, atol=1e-5)
    assert "transpose_b=False" in old.notices[0]


def test_out_dtype_widens_the_result():
    graph = relay('fn (%x: Tensor[(2, 2), int8]) { nn.dense(%x, %x, out_dtype="int32") }').graph
    assert graph.tensors["output"].dtype == "int32"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (
            "nn.max_pool2d(%x, pool_size=[2, 2], strides=[2, 2], padding=[1], ceil_mode=True)",
            "only padding",
        ),
        ('nn.conv2d(%x, %w, data_layout="NCHW4c")', "layout 'NCHW4c'"),
        ("nn.adaptive_avg_pool2d(%x, output_size=[4, 4])", "must divide"),
        ("nn.dropout(%x).1", "only in training"),
        ("take(%a, abs(%i))", r"the index must be a constant \("),
        ("nn.pad(%i, 2.7f, pad_width=[[1, 1]])", "cannot be held in int32"),
        ("sigmoid(%i)", "no meaning for integers"),
        ('cast(%i, dtype="float32")', "cannot be mixed"),
        ("(abs(%i), abs(%a))", "int32 in a float model"),
    ],
)
def test_what_would_differ_from_relay_is_refused(call, reason):
    with pytest.raises(UnsupportedError, match=reason):
        relay(f"fn ({SIGNATURE}) {{ {call} }}")
