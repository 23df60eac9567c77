"""How one attempt at a task ends."""

from msgspec import Struct

from farm.plan import TaskResult


class Finished(Struct, frozen=True, tag=True):
    result: TaskResult


class Faulted(Struct, frozen=True, tag=True):
    """The infrastructure failed, so another attempt may succeed."""

    message: str
    lost_artifact: bool = False


class Interrupted(Struct, frozen=True, tag=True):
    """Its worker is stopping, or it is no longer wanted."""


AttemptResult = Finished | Faulted | Interrupted
