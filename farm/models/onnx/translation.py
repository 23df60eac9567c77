"""What ONNX's converters know of the file and of the node that they translate."""

from farm.models import idioms
from farm.models.translation import Translation
from farm.models.values import Value


class OnnxTranslation(Translation):
    """A translation that also knows what some of ONNX's converters depend on."""

    def __init__(self, opset: int, looks_up: bool, is_quantized: bool) -> None:
        super().__init__()
        self.opset, self.is_quantized = opset, is_quantized
        self.outputs = 1
        """How many outputs the current node has."""
        self._looks_up = looks_up
        """Whether indices that --input gives stay an input, and are not built into the graph."""

    def is_lookup(self, table: Value, indices: Value) -> bool:
        """Whether hardware is to read these indices. It cannot count them from the end."""
        if indices.origin.kind != "argument":
            return False
        if indices.array is None:
            return True
        is_table = table.dtype == "float32" or (self.is_quantized and table.dtype.endswith("int8"))
        return self._looks_up and is_table and bool((indices.array >= 0).all())


def gather(t: OnnxTranslation, data: Value, indices: Value, *, axis: int = 0) -> Value:
    if t.is_lookup(data, indices):
        return idioms.look_up(t, data, axis, indices)
    return idioms.take(t, data, axis, t.static(indices, "the index"))
