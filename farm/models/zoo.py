"""The built-in networks. Parameters have torchvision's names where it has the network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import prod, sqrt
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.graph import Graph, GraphBuilder, Tensor

_VGG_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
# Expansion factor, channels, blocks, and the first block's stride.
MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


@dataclass(frozen=True)
class Layers:
    """Adds the usual layers to a graph. `module` is the stem of a layer's parameter names."""

    builder: GraphBuilder

    def conv(
        self,
        name: str,
        x: str,
        channels: int,
        size: int,
        module: str | None = None,
        bias: bool = True,
        **attributes: Any,
    ) -> str:
        depth = self.builder.shape(x)[1] // attributes.get("groups", 1)
        weight = self.builder.parameter(f"{module or name}.weight", (channels, depth, size, size))
        x = self.builder.emit("nn.conv2d", x, weight, name=name, **attributes)
        return self._biased(x, module or name) if bias else x

    def dense(self, name: str, x: str, units: int, module: str | None = None) -> str:
        weight = self.builder.parameter(
            f"{module or name}.weight", (units, self.builder.shape(x)[-1])
        )
        x = self.builder.emit("linear", x, weight, name=name)
        bias = self.builder.parameter(f"{module or name}.bias", (units,))
        return self.builder.emit("add", x, bias, name=f"{x}.biased")

    def batch_norm(self, name: str, x: str, module: str | None = None) -> str:
        statistics = (
            self.builder.parameter(f"{module or name}.{key}", self.builder.shape(x)[1:2])
            for key in ("weight", "bias", "running_mean", "running_var")
        )
        return self.builder.emit("nn.batch_norm", x, *statistics, name=name)

    def relu(self, x: str) -> str:
        return self.builder.emit("nn.relu", x, name=f"{x.removesuffix('.biased')}.relu")

    def max_pool(self, name: str, x: str, size: int = 2, stride: int = 2, **attributes: Any) -> str:
        return self.builder.emit(
            "nn.max_pool2d", x, name=name, pool_size=size, strides=stride, **attributes
        )

    def global_pool(self, name: str, x: str) -> str:
        return self.builder.emit("nn.adaptive_avg_pool2d", x, name=name)

    def flatten(self, x: str) -> str:
        return self.builder.emit("reshape", x, name="flatten", shape=(self.builder.shape(x)[0], -1))

    def classify(self, logits: str) -> Graph:
        return self.builder.finish(self.builder.emit("nn.softmax", logits, name="softmax"))

    def _biased(self, x: str, module: str) -> str:
        channels = self.builder.shape(x)[1]
        bias = self.builder.parameter(f"{module}.bias", (channels,))
        bias = self.builder.emit("reshape", bias, name=f"{x}.offset", shape=(channels, 1, 1))
        return self.builder.emit("add", x, bias, name=f"{x}.biased")


def _mlp(batch: int = 4) -> Graph:
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (batch, 784))
    x = net.relu(net.dense("fc1", x, 100))
    x = net.relu(net.dense("fc2", x, 50))
    return net.classify(net.dense("fc3", x, 10))


def _lenet(batch: int = 1) -> Graph:
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (batch, 1, 28, 28))
    x = net.max_pool("pool1", net.relu(net.conv("conv1", x, 6, 5, padding=2)))
    x = net.max_pool("pool2", net.relu(net.conv("conv2", x, 16, 5)))
    x = net.relu(net.dense("fc1", net.flatten(x), 120))
    x = net.relu(net.dense("fc2", x, 84))
    return net.classify(net.dense("fc3", x, 10))


def _integer_lenet(batch: int = 1) -> Graph:
    """LeNet in int32, as far as its logits, for front ends that have only integers."""
    graph = _lenet(batch).slice(["fc3.biased"])
    tensors = {name: Tensor(tensor.shape, "int32") for name, tensor in graph.tensors.items()}
    return structs.replace(graph, tensors=tensors)


def _vgg(
    depth: int,
    batch_norm: bool = False,
    side: int = 224,
    widths: tuple[int, ...] = (64, 128, 256, 512, 512),
    units: tuple[int, int, int] = (4096, 4096, 1000),
    batch: int = 1,
) -> Graph:
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (batch, 3, side, side))
    module = 0  # torchvision numbers every module, ReLUs and pools included.
    for block, (repeats, width) in enumerate(zip(_VGG_DEPTHS[depth], widths, strict=True), 1):
        for repeat in range(1, repeats + 1):
            name = f"conv{block}_{repeat}"
            x = net.conv(name, x, width, 3, padding=1, module=f"features.{module}")
            if batch_norm:
                x = net.batch_norm(f"{name}.bn", x, module=f"features.{module + 1}")
            x = net.relu(x)
            module += 2 + batch_norm
        x = net.max_pool(f"pool{block}", x)
        module += 1
    x = net.relu(net.dense("fc6", net.flatten(x), units[0], module="classifier.0"))
    x = net.relu(net.dense("fc7", x, units[1], module="classifier.3"))
    return net.classify(net.dense("fc8", x, units[2], module="classifier.6"))


def _resnet18(batch: int = 1) -> Graph:
    net = Layers(GraphBuilder())

    def normalized(conv: str, norm: str, x: str, channels: int, size: int, stride: int) -> str:
        x = net.conv(conv, x, channels, size, bias=False, strides=stride, padding=size // 2)
        return net.batch_norm(norm, x)

    x = net.builder.input("input", (batch, 3, 224, 224))
    x = net.max_pool("maxpool", net.relu(normalized("conv1", "bn1", x, 64, 7, 2)), 3, padding=1)
    for stage, channels in enumerate((64, 128, 256, 512), 1):
        for index in range(2):
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = net.relu(normalized(f"{block}.conv1", f"{block}.bn1", x, channels, 3, stride))
            y = normalized(f"{block}.conv2", f"{block}.bn2", y, channels, 3, 1)
            if stride > 1:
                x = normalized(f"{block}.downsample.0", f"{block}.downsample.1", x, channels, 1, 2)
            x = net.relu(net.builder.emit("add", y, x, name=block))
    return net.classify(net.dense("fc", net.flatten(net.global_pool("avgpool", x)), 1000))


def _squeezenet(batch: int = 1) -> Graph:
    """SqueezeNet 1.1."""
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (batch, 3, 224, 224))
    x = net.relu(net.conv("features.0", x, 64, 3, strides=2))
    for index, squeezed in enumerate((0, 16, 16, 0, 32, 32, 0, 48, 48, 64, 64), 2):
        module = f"features.{index}"
        if not squeezed:
            x = net.max_pool(module, x, 3, ceil_mode=True)
            continue
        x = net.relu(net.conv(f"{module}.squeeze", x, squeezed, 1))
        narrow = net.relu(net.conv(f"{module}.expand1x1", x, 4 * squeezed, 1))
        wide = net.relu(net.conv(f"{module}.expand3x3", x, 4 * squeezed, 3, padding=1))
        x = net.builder.emit("concat", narrow, wide, name=module, axis=1)
    x = net.relu(net.conv("classifier.1", x, 1000, 1))
    return net.classify(net.flatten(net.global_pool("classifier.3", x)))


def _mobilenet_v2(batch: int = 1) -> Graph:
    net = Layers(GraphBuilder())

    def activated(module: str, x: str, channels: int, size: int, **attributes: int) -> str:
        x = net.conv(f"{module}.0", x, channels, size, None, False, padding=size // 2, **attributes)
        x = net.batch_norm(f"{module}.1", x)
        return net.builder.emit("clip", x, name=f"{module}.2", min=0, max=6)

    def inverted_residual(block: str, x: str, factor: int, channels: int, stride: int) -> str:
        hidden, first = net.builder.shape(x)[1] * factor, int(factor > 1)
        y = activated(f"{block}.conv.0", x, hidden, 1) if first else x
        y = activated(f"{block}.conv.{first}", y, hidden, 3, strides=stride, groups=hidden)
        y = net.conv(f"{block}.conv.{first + 1}", y, channels, 1, bias=False)
        y = net.batch_norm(f"{block}.conv.{first + 2}", y)
        same = net.builder.shape(y) == net.builder.shape(x)
        return net.builder.emit("add", y, x, name=block) if same else y

    x = activated("features.0", net.builder.input("input", (batch, 3, 224, 224)), 32, 3, strides=2)
    blocks = (f"features.{index}" for index in count(1))
    for factor, channels, repeats, stride in MOBILENET_STAGES:
        for repeat in range(repeats):
            x = inverted_residual(next(blocks), x, factor, channels, 1 if repeat else stride)
    x = net.global_pool("avgpool", activated(next(blocks), x, 1280, 1))
    return net.classify(net.dense("classifier.1", net.flatten(x), 1000))


def _transformer(batch: int = 1) -> Graph:
    """One encoder block, from 8 tokens out of 50 to scores for each of them."""
    builder = GraphBuilder()
    net, emit = Layers(builder), builder.emit
    tokens, width, heads, words = 8, 24, 2, 50

    def layer_norm(name: str, x: str) -> str:
        over: dict[str, Any] = {"axis": -1, "keepdims": True}
        x = emit(
            "subtract", x, emit("mean", x, name=f"{name}.mean", **over), name=f"{name}.centred"
        )
        deviation = emit("root_mean_square", x, name=f"{name}.deviation", epsilon=1e-5, **over)
        x = emit("divide", x, deviation, name=name)
        x = emit(
            "multiply", x, builder.parameter(f"{name}.weight", (width,)), name=f"{name}.scaled"
        )
        return emit("add", x, builder.parameter(f"{name}.bias", (width,)), name=f"{name}.biased")

    def by_head(name: str, x: str, axes: tuple[int, ...]) -> str:
        x = net.dense(name, x, width)
        x = emit("reshape", x, name=f"{name}.split", shape=(batch, tokens, heads, -1))
        return emit("permute_dims", x, name=f"{name}.heads", axes=axes)

    table = builder.parameter("embedding.weight", (words, width))
    x = emit("take", table, builder.input("input", (batch, tokens), "int32"), name="embedding")
    x = emit("add", x, builder.parameter("position.weight", (tokens, width)), name="position")
    y = layer_norm("norm1", x)
    query, key = by_head("query", y, (0, 2, 1, 3)), by_head("key", y, (0, 2, 3, 1))
    attention = emit("nn.softmax", emit("matmul", query, key, name="scores"), name="attention")
    y = emit("matmul", attention, by_head("value", y, (0, 2, 1, 3)), name="context")
    y = emit("permute_dims", y, name="context.tokens", axes=(0, 2, 1, 3))
    y = emit("reshape", y, name="context.joined", shape=(batch, tokens, width))
    x = emit("add", net.dense("projection", y, width), x, name="residual1")
    y = emit("nn.gelu", net.dense("fc1", layer_norm("norm2", x), 2 * width), name="gelu")
    x = emit("add", net.dense("fc2", y, width), x, name="residual2")
    return net.classify(net.dense("head", x, words))


def _int8_network(batch: int = 1) -> Graph:
    """A residual network as an int8 export has it: quantized and dequantized around each op."""
    builder = GraphBuilder()
    net, emit = Layers(builder), builder.emit

    def int8(x: str) -> str:
        shape = builder.shape(x)
        by_filter = (shape[0],) + (1,) * (len(shape) - 1) if x.endswith(".weight") else ()
        scale = builder.parameter(f"{x}.scale", by_filter)
        zero_point = builder.parameter(f"{x}.zero_point", (), "int8")
        codes = emit("quantize", x, scale, zero_point, name=f"{x}.int8", dtype="int8")
        return emit("dequantize", codes, scale, zero_point, name=f"{x}.real", dtype="float32")

    def product(op: str, name: str, x: str, shape: tuple[int, ...], **attributes: Any) -> str:
        x = emit(op, x, int8(builder.parameter(f"{name}.weight", shape)), name=name, **attributes)
        bias = builder.parameter(f"{name}.bias", shape[:1] + (1,) * (len(shape) - 2))
        return emit("add", x, bias, name=f"{name}.biased")

    conv = partial(product, "nn.conv2d")
    x = int8(builder.input("input", (batch, 3, 16, 16)))
    x = int8(net.relu(conv("conv1", x, (12, 3, 3, 3), padding=1)))
    y = int8(net.relu(conv("depthwise", x, (12, 1, 3, 3), padding=1, groups=12)))
    y = int8(conv("pointwise", y, (12, 12, 1, 1)))
    x = net.max_pool("pool", int8(net.relu(emit("add", y, x, name="residual"))))
    x = int8(net.relu(conv("conv2", x, (20, 12, 3, 3), padding=1, strides=2)))
    x = net.flatten(int8(net.global_pool("average", x)))
    return net.classify(int8(product("linear", "fc", x, (10, 20))))


def int8_scales(graph: Graph) -> dict[str, NDArray[Any]]:
    """The scales and zero points of a network of the zoo, which suit its generated data."""
    values: dict[str, NDArray[Any]] = {}
    for data, scale, zero_point in (n.inputs for n in graph.nodes if n.op == "quantize"):
        reach, zero = np.array(4.0), -128 if data.endswith(".relu") else 7
        if data in graph.parameters:
            filters, fan_in = graph.tensors[data].shape[0], prod(graph.tensors[data].shape[1:])
            reach, zero = np.linspace(1, 1.5, filters) * sqrt(6 / fan_in), 0
        values[scale] = (reach / 127).astype(np.float32).reshape(graph.tensors[scale].shape)
        values[zero_point] = np.array(zero, np.int8)
    return values


# Each takes `batch` as a keyword.
ZOO: dict[str, Callable[..., Graph]] = {
    "mlp": _mlp,
    "lenet": _lenet,
    "lenet-int32": _integer_lenet,
    "vgg-tiny": partial(_vgg, 16, side=32, widths=(5, 7, 11, 19, 37), units=(67, 43, 10)),
    **{f"vgg{depth}": partial(_vgg, depth) for depth in _VGG_DEPTHS},
    **{f"vgg{depth}-bn": partial(_vgg, depth, batch_norm=True) for depth in _VGG_DEPTHS},
    "resnet18": _resnet18,
    "squeezenet": _squeezenet,
    "mobilenet-v2": _mobilenet_v2,
    "transformer-tiny": _transformer,
    "resnet-tiny-int8": _int8_network,
}
