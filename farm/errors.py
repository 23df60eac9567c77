"""The ways in which work can fail, and helpers for messages: "what failed; what to do"."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class FarmError(Exception):
    """A failure that is shown to the user as a message, without a traceback."""


class InputError(FarmError):
    """A file, name or option is wrong."""


class UnsupportedError(InputError):
    """The input is valid, but asks for something that the farm cannot do."""


class BuildError(FarmError):
    """Calyx, a simulator or synthesis refused a design."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class ReferenceRunError(FarmError):
    """TVM crashed, or disagrees with the model's own runtime."""


class InfrastructureError(FarmError):
    """Docker, a disk, a worker or a board failed. This is the only kind worth a retry."""


class CancelledError(FarmError):
    """The work was stopped on request."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the place in front of the message of any refusal."""
    try:
        yield
    except InputError as error:
        # A message may quote the file, whose control characters must not reach a terminal.
        raise type(error)(printable(f"{place}: {error}", keep="\n")) from None


def first_index(mask: "NDArray[np.bool_]") -> tuple[int, ...]:
    """The position of the first true element, which a message names as the faulty one."""
    import numpy as np

    return tuple(int(position) for position in np.unravel_index(mask.argmax(), mask.shape))


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest or "none"


def printable(text: str, keep: str = "") -> str:
    """`text` with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)
