"""Ops that slide a window over NCHW images. Padding is top, left, bottom, right."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from farm.graph.graph import Attributes, Node, Shape
from farm.graph.nests import Affine, Inside, Nest, Reduce, apply, axis, divide, shift
from farm.graph.ops.op import Expansion, Op, Site

# Keeps every padded coordinate inside 32 bits.
_MAX_SIDE = 1 << 15
_SLIDING = {"strides": (1, 1), "padding": (0, 0, 0, 0), "dilation": (1, 1)}
_POOLING = {"pool_size": (1, 1), **_SLIDING, "ceil_mode": False}


def _require_image(shape: Shape, what: str = "input") -> None:
    if len(shape) != 4:
        raise ValueError(f"the {what} has shape {list(shape)}; it needs four dimensions")


def _positions(image: Shape, window: Shape, attributes: Attributes) -> Shape:
    """How often the window fits, down and across."""
    padding = attributes["padding"]
    if min(*window, *attributes["strides"], *attributes["dilation"]) < 1 or min(padding) < 0:
        raise ValueError("window, strides and dilation must be positive, and padding not negative")
    if max(*window, *attributes["strides"], *attributes["dilation"], *padding) > _MAX_SIDE:
        raise ValueError(f"window, strides, dilation and padding are limited to {_MAX_SIDE}")
    counts = []
    for side, (size, stride) in enumerate(zip(image[2:], attributes["strides"], strict=True)):
        reach = (window[side] - 1) * attributes["dilation"][side] + 1
        room = padding[side] + size + padding[side + 2] - reach
        if room < 0:
            raise ValueError(f"a window of {list(window)} does not fit in {list(image[2:])}")
        count = room // stride + 1
        if attributes.get("ceil_mode"):
            count = -(-room // stride) + 1
            # The last window counts only if it starts before the trailing padding.
            count -= (count - 1) * stride >= padding[side] + size
        counts.append(count)
    return tuple(counts)


def _window_index(site: Site, row: Affine, column: Affine) -> tuple[Affine, ...]:
    return tuple(
        position * site["strides"][side]
        + axis(tap) * site["dilation"][side]
        + -site["padding"][side]
        for side, (position, tap) in enumerate([(row, "down"), (column, "across")])
    )


def _conv_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    image, weight = shapes
    _require_image(image)
    _require_image(weight, "weight")
    groups = attributes["groups"]
    if groups < 1 or image[1] != weight[1] * groups or weight[0] % groups:
        raise ValueError(
            f"weight {list(weight)} does not fit {image[1]} input channels in {groups} group(s)"
        )
    return image[0], weight[0], *_positions(image, weight[2:], attributes)


def _conv_nest(site: Site) -> Nest:
    batch, channels, rows, columns = site.result.shape
    _, depth, height, width = site.operands[1].shape
    filters = channels // site["groups"]
    outer = {"n": batch, "group": site["groups"], "filter": filters, "y": rows, "x": columns}
    inner = {"depth": depth, "down": height, "across": width}
    n, group, y, x = map(axis, ("n", "group", "y", "x"))
    channel = group * filters + axis("filter")
    fill = site.operands[0].number.nearest(site.node.attributes.get("pad_value", 0))
    pixel = site.read(0, (n, group * depth + axis("depth"), *_window_index(site, y, x)), fill)
    weight = site.read(1, (channel, *map(axis, inner)))
    total = Reduce("add", apply("multiply", pixel, weight))
    return site.nest(total, site.fraction(0) + site.fraction(1), inner, outer, (n, channel, y, x))


def _transposed_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    image, weight = shapes
    _require_image(image)
    _require_image(weight, "weight")
    groups, strides, padding = (attributes[key] for key in ("groups", "strides", "padding"))
    if groups < 1 or image[1] != weight[0] or weight[0] % groups:
        raise ValueError(
            f"weight {list(weight)} does not fit {image[1]} input channels in {groups} group(s)"
        )
    if not 1 <= min(strides) <= max(strides) <= _MAX_SIDE or min(padding) < 0:
        raise ValueError(f"strides must be from 1 to {_MAX_SIDE}, and padding not negative")
    sides = [
        (image[2 + side] - 1) * strides[side] + weight[2 + side] - sum(padding[side::2])
        for side in range(2)
    ]
    if min(sides) < 1:
        raise ValueError(f"padding of {list(padding)} does not fit in the result")
    return image[0], weight[1] * groups, *sides


def _expand_transposed(expansion: Expansion, node: Node) -> str:
    """A convolution with a filter for each position within a stride, whose results interleave."""
    (image, weight), emit = node.inputs, expansion.emit
    groups, (down, across) = node.attributes["groups"], node.attributes["strides"]
    channels, filters, height, width = expansion.shape(weight)
    result = _transposed_shape([expansion.shape(name) for name in node.inputs], node.attributes)
    rows, columns = -(-height // down), -(-width // across)
    weight = emit("nn.pad", weight, pad_width=(0,) * 5 + (-height % down, 0, -width % across))
    weight = emit("reshape", weight, shape=(groups, -1, filters, rows, down, columns, across))
    ends = -rows - 1, -columns - 1
    weight = emit("strided_slice", weight, axes=(3, 5), begin=(-1, -1), end=ends, strides=(-1, -1))
    weight = emit("permute_dims", weight, axes=(0, 2, 4, 6, 1, 3, 5))
    weight = emit("reshape", weight, shape=(-1, channels // groups, rows, columns))
    phases = emit("nn.conv2d", image, weight, padding=(rows - 1, columns - 1) * 2, groups=groups)
    rows, columns = expansion.shape(phases)[2:]
    phases = emit("reshape", phases, shape=(-1, down, across, rows, columns))
    woven = emit("permute_dims", phases, axes=(0, 3, 1, 4, 2))
    woven = emit("reshape", woven, shape=(*result[:2], rows * down, columns * across))
    top, left, _, _ = node.attributes["padding"]
    ends = top + result[2], left + result[3]
    return emit("strided_slice", woven, axes=(2, 3), begin=(top, left), end=ends)


def _pool_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    image = shapes[0]
    _require_image(image)
    return *image[:2], *_positions(image, attributes["pool_size"], attributes)


def _pool_window(site: Site) -> tuple[dict[str, int], tuple[Affine, ...]]:
    n, channel, y, x = site.index
    height, width = site["pool_size"]
    return {"down": height, "across": width}, (n, channel, *_window_index(site, y, x))


def _max_pool_nest(site: Site) -> Nest:
    inner, index = _pool_window(site)
    pixel = site.read(0, index, fill=site.operands[0].number.lowest)
    return site.nest(Reduce("maximum", pixel), site.fraction(), inner)


def _avg_pool_nest(site: Site) -> Nest:
    inner, index = _pool_window(site)
    top, left, bottom, right = site["padding"] if site["count_include_pad"] else (0, 0, 0, 0)
    height, width = site.operands[0].shape[2:]
    counted = Inside(
        (index[2] + top, index[3] + left), (top + height + bottom, left + width + right)
    )
    dtype = site.result.number
    total = shift(Reduce("add", site.read(0, index)), dtype.fraction - site.fraction())
    return site.nest(divide(total, Reduce("add", counted), dtype), dtype.fraction, inner)


def _adaptive_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    image, wanted = shapes[0], attributes["output_size"]
    _require_image(image)
    if min(wanted) < 1 or image[2] % wanted[0] or image[3] % wanted[1]:
        raise ValueError(f"output_size {list(wanted)} must divide the image's {list(image[2:])}")
    return *image[:2], *wanted


def _expand_adaptive(expansion: Expansion, node: Node) -> str:
    sizes = zip(expansion.shape(node.inputs[0])[2:], node.attributes["output_size"], strict=True)
    window = tuple(size // wanted for size, wanted in sizes)
    return expansion.emit("nn.avg_pool2d", *node.inputs, pool_size=window, strides=window)


_CONVOLUTION = Op(
    "nn.conv2d",
    "product",
    "convolution with OIHW weights",
    feature="convolution",
    window=True,
    terms=lambda shapes: prod(shapes[1][1:]),
    roles=("data", "weight"),
    defaults={**_SLIDING, "groups": 1},
    shape=_conv_shape,
    nest=_conv_nest,
    multiplies=True,
)

OPS = (
    _CONVOLUTION,
    replace(
        _CONVOLUTION,
        name="padded_conv2d",
        summary="convolution whose padding has a value, such as a zero point",
        defaults={**_CONVOLUTION.defaults, "pad_value": 0.0},
    ),
    Op(
        "nn.conv2d_transpose",
        "product",
        "transposed convolution with IOHW weights; padding is cut from the result",
        feature="transposed-convolution",
        terms=lambda shapes: shapes[1][0] * prod(shapes[1][2:]),
        roles=("data", "weight"),
        defaults={"strides": (1, 1), "padding": (0, 0, 0, 0), "groups": 1},
        shape=_transposed_shape,
        expand=_expand_transposed,
        multiplies=True,
    ),
    Op(
        "nn.max_pool2d",
        "pooling",
        "maximum pooling",
        feature="max-pooling",
        window=True,
        defaults=_POOLING,
        shape=_pool_shape,
        nest=_max_pool_nest,
    ),
    Op(
        "nn.avg_pool2d",
        "pooling",
        "average pooling",
        feature="average-pooling",
        window=True,
        defaults={**_POOLING, "count_include_pad": False},
        shape=_pool_shape,
        nest=_avg_pool_nest,
    ),
    Op(
        "nn.adaptive_avg_pool2d",
        "pooling",
        "average pooling to a size that divides the image; global by default",
        feature="average-pooling",
        defaults={"output_size": (1, 1)},
        shape=_adaptive_shape,
        expand=_expand_adaptive,
    ),
)
