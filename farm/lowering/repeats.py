"""Lowers once the tiles that differ only in where their data lies, as a deep network's do."""

import pickle
from collections.abc import Sequence

from msgspec.structs import replace

from farm.graph import Access, Expression, Lookup, Nest, Read, TileOrigin, rewrite
from farm.lowering.placement import Content, TensorSlice
from farm.lowering.program import LoweredTile, Schedule, lower


class LoweredTiles:
    """The tiles that have been lowered so far."""

    def __init__(self) -> None:
        self._known: dict[bytes, LoweredTile] = {}

    def lower(self, nests: Sequence[Nest], schedule: Schedule) -> LoweredTile:
        """What `lower` gives."""
        places = _Places()
        nests = list(map(places.hide, nests))
        # Equality would overlook the order of axes, and which subexpressions are shared.
        if (key := pickle.dumps((nests, schedule))) not in self._known:
            self._known[key] = lower(nests, schedule)
        tile = self._known[key]
        return replace(tile, contents=tuple(map(places.restore, tile.contents)))


class _Places:
    """Numbers in place of a tile's tensors and of its boxes in them."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, TileOrigin | None], str] = {}

    def hide(self, nest: Nest) -> Nest:
        def hidden(access: Access) -> Access:
            number = self._number(access.tensor, access.part)
            return Access(number, access.shape, access.dtype, access.index)

        def rule(node: Expression) -> Expression:
            if isinstance(node, Read):
                return replace(node, access=hidden(node.access))
            if isinstance(node, Lookup):
                return replace(node, tensor=self._number(node.tensor, None))
            return node

        return replace(nest, value=rewrite(nest.value, rule), store=hidden(nest.store))

    def restore(self, content: Content) -> Content:
        if not isinstance(content, TensorSlice):
            return content
        tensor, part = list(self._numbers)[int(content.tensor)]
        box = {"start": part.start, "whole": part.whole} if part else {}
        return replace(content, tensor=tensor, **box)

    def _number(self, tensor: str, part: TileOrigin | None) -> str:
        return self._numbers.setdefault((tensor, part), str(len(self._numbers)))
