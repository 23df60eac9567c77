"""The boards that `--target board:NAME` means, and what a plan for them must keep within."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from farm.design import Memory
from farm.errors import InputError
from farm.fpga import KINDS, BoardKind, arena_bytes, check_ports, check_room
from farm.targets.board.config import EMULATED, select_boards
from farm.targets.target import Capacity

_COMMAND_DEFAULTS = KINDS["pynq-z2"]
"""A board of unknown make is planned for as the smallest known one."""


def board_capacity(kind: BoardKind, lanes: int | None = None, room: int | None = None) -> Capacity:
    """The capacity of a kind of board. A board may have other `lanes`, or less `room` in bytes."""
    lanes = lanes or kind.lanes
    steps = min(Capacity.tile_steps, kind.tile_macs // lanes)
    size = min(Capacity.tile_bytes, kind.tile_bytes, kind.tile_bytes if room is None else room)
    return Capacity(f"board:{kind.name}", lanes, steps, size, needs_ports=True)


class Selection:
    """The boards of one kind that a name or a tag selects."""

    def __init__(self, selector: str, home: Path) -> None:
        """`selector` is a board's name, a tag, or `emulated`, which needs no declared board."""
        self.boards = [] if selector == EMULATED else select_boards(selector, home)
        kinds = sorted({str(board.kind) for board in self.boards}) or [EMULATED]
        if len(kinds) > 1:
            raise InputError(
                f"the boards tagged {selector!r} are of different kinds ({', '.join(kinds)}), "
                "which share no bitstream; give each kind a tag of its own"
            )
        self.kind = f"board:{kinds[0]}"
        self.shell = KINDS.get(kinds[0])
        defaults = self.shell or _COMMAND_DEFAULTS
        # What suits the smallest board suits all, so that work can move.
        lanes = [board.capacity.lanes or defaults.lanes for board in self.boards]
        self.memory_bytes = min((b.memory_bytes for b in self.boards), default=defaults.arena_bytes)
        # An output's words take twice their size in DDR, and each memory is rounded up.
        room = self.memory_bytes // 3
        capacity = board_capacity(defaults, min(lanes, default=defaults.lanes), room)
        self.capacity = replace(capacity, kind=self.kind)

    def check_memories(
        self, memories: Sequence[Memory], words: Mapping[str, int], ports: bool
    ) -> None:
        """Raises UnsupportedError unless the boards can serve them. It needs no Verilog."""
        check_ports(ports)
        if self.shell:
            size = sum(arena_bytes(memory, words[memory.name]) for memory in memories)
        else:
            size = sum(words[memory.name] * 4 * memory.chunks for memory in memories)
        check_room(size, self.memory_bytes)
