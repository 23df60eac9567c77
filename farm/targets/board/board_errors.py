"""A failure of one board, as against one of the design or of the farm."""

from collections.abc import Iterator
from contextlib import contextmanager

from farm.errors import InfrastructureError
from farm.targets.board.config import Board
from farm.toolchain import AccessError, JumpHostError


class BoardError(InfrastructureError):
    """One board failed, which another might not."""

    def __init__(self, board: Board, reason: str, cause: Exception | None = None) -> None:
        super().__init__(f"board {board.name}: {reason}")
        self.board, self.reason, self.cause = board, reason, cause

    @property
    def blameless(self) -> bool:
        """One user's missing key, or a jump host that is down, is no reason to stop a board."""
        return type(self.cause) in (AccessError, JumpHostError, NoBoardError)


class NoBoardError(InfrastructureError):
    """None of the boards is in service."""


@contextmanager
def blaming(board: Board) -> Iterator[None]:
    try:
        yield
    except InfrastructureError as error:
        raise BoardError(board, str(error), error) from error
