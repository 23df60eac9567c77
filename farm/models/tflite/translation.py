"""A translation that keeps images channels first from one window op to the next."""

from farm.errors import InputError
from farm.models import idioms
from farm.models.translation import Translation
from farm.models.values import Value

# For each axis of an NHWC image, its position in NCHW.
_MOVED = (0, 2, 3, 1)


class TfliteTranslation(Translation):
    """Knows which values are NCHW where the file has NHWC, and transposes only where it must."""

    def __init__(self) -> None:
        super().__init__()
        self.transposed: set[Value] = set()
        self._twins: dict[Value, Value] = {}

    def plain(self, value: Value) -> Value:
        """The value with its axes in the file's order."""
        if value in self.transposed and value not in self._twins:
            self._twins[value] = _reordered(self, value, _MOVED)
        return self._twins[value] if value in self.transposed else value

    def image(self, value: Value) -> Value:
        """The value as NCHW. One of fewer axes first gets leading ones, as in broadcasting."""
        if value in self.transposed or not value.shape:
            return value
        if len(value.shape) > 4:
            raise InputError(f"shape {list(value.shape)} has too many dimensions for an image")
        if value not in self._twins:
            missing = range(4 - len(value.shape))
            whole = idioms.unsqueeze(self, value, missing) if missing else value
            self._twins[value] = self.as_image(_reordered(self, whole, (0, 3, 1, 2)))
        return self._twins[value]

    def as_image(self, result: Value) -> Value:
        self.transposed.add(result)
        return result

    def like(self, operand: Value, result: Value) -> Value:
        """Notes that a result has the layout of an operand."""
        return self.as_image(result) if operand in self.transposed else result

    def alike(self, *values: Value) -> list[Value]:
        """The operands of an elementwise op, in one layout."""
        images = self.transposed.intersection(values) and max(len(v.shape) for v in values) == 4
        return list(map(self.image if images else self.plain, values))

    def axis(self, value: Value, axis: int) -> int:
        """Where the value has one of the file's axes."""
        axis = idioms.position(axis, len(value.shape))
        return _MOVED[axis] if value in self.transposed else axis


def _reordered(t: Translation, value: Value, axes: tuple[int, ...]) -> Value:
    """A transposition, which is only a view if it moves axes of extent 1 alone."""
    longer = [axis for axis in axes if value.shape[axis] > 1]
    if longer == sorted(longer):
        return idioms.reshape(t, value, [value.shape[axis] for axis in axes])
    return idioms.permute(t, value, axes)
