"""The usual layers, for writing networks by hand. `module` is the stem of parameter names."""

from dataclasses import dataclass
from typing import Any

from farm.graph import Graph, GraphBuilder


@dataclass(frozen=True)
class Layers:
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
        return self._biased(self.builder.emit("linear", x, weight, name=name), module or name)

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
        _, channels, *image = self.builder.shape(x)
        bias = self.builder.parameter(f"{module}.bias", (channels,))
        if image:
            bias = self.builder.emit("reshape", bias, name=f"{x}.offset", shape=(channels, 1, 1))
        return self.builder.emit("add", x, bias, name=f"{x}.biased")
