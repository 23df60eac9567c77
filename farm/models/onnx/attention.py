"""ONNX's Attention and RotaryEmbedding, written with products, softmax and slices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms
from farm.models.onnx.translation import OnnxTranslation, gather
from farm.models.translation import Converter, Translation
from farm.models.values import Value, unusable

_SWAP_HEADS = (0, 2, 1, 3)


def _by_head(t: Translation, data: Value, heads: int) -> Value:
    """The data as [batch, heads, tokens, features]."""
    if len(data.shape) == 4:
        return data
    if len(data.shape) != 3 or heads < 1:
        raise InputError("the operands need four dimensions, or three and a number of heads")
    return idioms.permute(t, idioms.reshape(t, data, (*data.shape[:2], heads, -1)), _SWAP_HEADS)


def _joined(t: Translation, data: Value) -> Value:
    """The heads side by side, as [batch, tokens, features]."""
    tokens = idioms.permute(t, data, _SWAP_HEADS)
    return idioms.reshape(t, tokens, (*tokens.shape[:2], -1))


def _shared(t: Translation, data: Value, heads: int) -> Value:
    """Keys or values, with each head repeated for the queries that share it."""
    own = data.shape[1]
    if heads % own:
        raise InputError(f"{heads} heads of queries cannot share {own} of keys and values")
    if own in (1, heads):
        return data
    return t.emit("take", data, t.literal(np.arange(own).repeat(heads // own), "int32"), axis=1)


def _attention(
    t: Translation,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    lengths: Value | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 1,
) -> tuple[Value, ...]:
    flat, query = len(query.shape) == 3, _by_head(t, query, q_num_heads)
    key, value = (_by_head(t, one, kv_num_heads) for one in (key, value))
    _, heads, count, features = query.shape
    start: Any = 0
    if past_key and past_value:
        start = past_key.shape[2]
        key = t.emit("concat", past_key, key, axis=2)
        value = t.emit("concat", past_value, value, axis=2)
    scores = t.emit("matmul", query, idioms.swap_last(t, _shared(t, key, heads)))
    scores = idioms.scaled(t, scores, features**-0.5 if scale is None else scale)
    if softcap > 0:
        scores = idioms.scaled(t, t.emit("tanh", idioms.scaled(t, scores, 1 / softcap)), softcap)

    keys, seen = np.arange(key.shape[2]), np.array(True)
    if lengths:
        ends = np.reshape(t.static(lengths, "nonpad_kv_seqlen"), (-1, 1, 1, 1))
        start, seen = ends - count, keys < ends
    ahead = keys - (np.arange(count)[:, None] + start)
    if is_causal or right_window_size >= 0:
        seen = seen & (ahead <= (0 if is_causal else right_window_size))
    if left_window_size >= 0:
        seen = seen & (-ahead <= left_window_size)
    result = t.emit("matmul", _weights(t, scores, seen, mask), _shared(t, value, heads))
    scores_output = unusable("Attention's qk_matmul_output is not computed")
    return _joined(t, result) if flat else result, key, value, scores_output


def _weights(t: Translation, scores: Value, seen: NDArray[np.bool_], mask: Value | None) -> Value:
    """The softmax of the scores that are `seen`, under a mask. A row with none left is zeros."""
    bias = np.where(seen, 0, -np.inf)
    if mask and mask.shape[-1:] != scores.shape[-1:]:
        raise UnsupportedError("the mask must have an element for each key")
    if mask and (mask.array is not None or mask.dtype == "bool"):
        given = np.asarray(t.static(mask, "the mask"))
        bias, mask = bias + (np.where(given, 0, -np.inf) if mask.dtype == "bool" else given), None
    live = np.isfinite(np.atleast_1d(bias)).any(axis=-1, keepdims=True)
    if bias.any():
        scores = t.emit("add", scores, t.literal(np.where(live, bias, 0), FLOAT))
    if mask and mask.is_condition:
        scores = t.emit("where", mask, scores, t.literal(-np.inf, FLOAT))
    elif mask:
        scores = t.emit("add", scores, mask)
    weights = t.emit("nn.softmax", scores)
    if mask:
        weights = t.emit("where", t.emit("isnan", weights), t.literal(0, FLOAT), weights)
    return weights if live.all() else t.emit("multiply", weights, t.literal(live, FLOAT))


def _rotary_embedding(
    t: OnnxTranslation,
    data: Value,
    cos: Value,
    sin: Value,
    positions: Value | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    heads = _by_head(t, data, num_heads)
    features = heads.shape[3]
    turned = rotary_embedding_dim or features
    if positions:
        cos, sin = (gather(t, cache, positions) for cache in (cos, sin))
    cos, sin = (idioms.unsqueeze(t, cache, [1]) for cache in (cos, sin))
    half = turned // 2
    bounds = [(0, turned, 2), (1, turned, 2)] if interleaved else [(0, half, 1), (half, turned, 1)]
    x, y = (idioms.cut(t, heads, [3], [begin], [end], [step]) for begin, end, step in bounds)
    parts = [
        t.emit("subtract", t.emit("multiply", x, cos), t.emit("multiply", y, sin)),
        t.emit("add", t.emit("multiply", x, sin), t.emit("multiply", y, cos)),
    ]
    if interleaved:
        pairs = t.emit("concat", *(idioms.unsqueeze(t, part, [4]) for part in parts), axis=4)
        parts = [idioms.reshape(t, pairs, (*heads.shape[:3], turned))]
    if turned < features:
        parts.append(idioms.cut(t, heads, [3], [turned], [features]))
    result = t.emit("concat", *parts, axis=3) if len(parts) > 1 else parts[0]
    return _joined(t, result) if len(data.shape) == 3 else result


OPERATORS: dict[str, Converter] = {"Attention": _attention, "RotaryEmbedding": _rotary_embedding}
