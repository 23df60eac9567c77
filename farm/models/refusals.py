"""Gathers the unsupported parts of a model, so that all are listed at once."""

from farm.errors import UnsupportedError
from farm.graph import FLOAT, Graph

_MOST_LISTED = 100


class Refusals:
    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, reason: str, place: str) -> None:
        self._places.setdefault(reason, []).append(place)

    def raise_if_any(self) -> None:
        if not self:
            return
        lines = ["these parts are unsupported; cut them off, or use the ops in docs/ops.md:"]
        for reason, places in list(self._places.items())[:_MOST_LISTED]:
            places = list(dict.fromkeys(places))
            rest = f" and {len(places) - _MOST_LISTED} more" if len(places) > _MOST_LISTED else ""
            lines.append(f"  {reason} ({', '.join(places[:_MOST_LISTED])}{rest})")
        if len(self._places) > _MOST_LISTED:
            lines.append(f"  and {len(self._places) - _MOST_LISTED} other reasons")
        raise UnsupportedError("\n".join(lines))


def require_one_kind(graph: Graph) -> None:
    integers = [name for name, tensor in graph.tensors.items() if tensor.dtype != FLOAT]
    if graph.is_float and integers:
        raise UnsupportedError(
            f"{integers[0]!r} is {graph.tensors[integers[0]].dtype} in a float model; "
            "make every tensor float32, or every tensor an integer"
        )
