"""Gathers the unsupported parts of a model, so that all are listed at once."""

import re
from collections.abc import Sequence

from farm.errors import InputError, UnsupportedError
from farm.graph import Graph, stray_integers

_MOST_LINES = 100
_MOST_PLACES = 3
_PLACES_WIDTH = 70
# What sets apart the nodes of one op that are refused for one reason: a tensor's name or shape.
_DETAIL = re.compile(r"(?<=: )(tensor )?'.*'(?= (is|has) )|\[[\d, -]*\]")


class PartlyUnsupportedError(UnsupportedError):
    """A model has unsupported nodes, and a part before them that could be checked."""


class Refusals:
    """The unsupported parts that a reader has met, and its first error of any other kind."""

    def __init__(self) -> None:
        self._groups: dict[str, tuple[str, list[str]]] = {}
        self.error: InputError | None = None

    def __bool__(self) -> bool:
        return bool(self._groups or self.error)

    def add(self, reason: str, place: str) -> None:
        self._groups.setdefault(_DETAIL.sub("", reason), (reason, []))[1].append(place)

    def defer(self, error: InputError) -> None:
        """Holds an error back, since correcting it is no use if some node is unsupported.

        One that comes after a refusal or another error may only follow from it, and is dropped.
        """
        if not self:
            self.error = error

    def reasons(self) -> list[str]:
        return [reason for reason, _ in self._groups.values()]

    def raise_if_any(self, kind: type[UnsupportedError] = UnsupportedError) -> None:
        if not self._groups:
            if self.error:
                raise self.error
            return
        by_op: dict[str, list[str]] = {}
        for reason, places in self._groups.values():
            line = f"  {_shortened(reason, 160)} ({_where(places)})"
            by_op.setdefault(reason.partition(": ")[0], []).append(line)
        lines = [line for group in by_op.values() for line in group]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"  and {len(lines) - _MOST_LINES} other reasons"]
        if self.error:
            lines.append(f"after that: {self.error}")
        head = "these parts are unsupported; cut them off, or use the ops in docs/ops.md:"
        raise kind("\n".join([head, *lines]))


def _where(places: Sequence[str]) -> str:
    """The first few places, and their count unless all are shown."""
    shown = [_shortened(place, 120) for place in dict.fromkeys(places)][:_MOST_PLACES]
    while len(text := ", ".join(shown)) > _PLACES_WIDTH and len(shown) > 1:
        shown.pop()
    return text if len(shown) == len(places) else f"{len(places):,} times, first at {text}"


def _shortened(text: str, width: int) -> str:
    half = (width - 3) // 2
    return text if len(text) <= width else f"{text[:half]}...{text[-half:]}"


def require_one_kind(graph: Graph) -> None:
    """Refuses a graph that has both floats and integers, unless those are indices."""
    if integers := stray_integers(graph):
        raise UnsupportedError(
            f"{integers[0]!r} is {graph.tensors[integers[0]].dtype} in a float model; "
            "make every tensor float32, or every tensor an integer"
        )
