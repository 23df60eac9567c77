"""What the farm's hosts share about each board. `farm.store.board_health` keeps it in SQL."""

import threading
from dataclasses import dataclass, replace
from typing import Literal, Protocol

State = Literal["unknown", "healthy", "checking", "quarantined"]
Event = Literal["jobs", "faults", "power_cycles"]


class Health(Protocol):
    """What a lab needs to know of a board's health."""

    @property
    def state(self) -> State: ...

    @property
    def reason(self) -> str: ...

    @property
    def drained(self) -> bool: ...

    @property
    def jobs(self) -> int: ...


class HealthRecord(Protocol):
    """A place that keeps the health of boards."""

    def register(self, board: str, kind: str) -> None:
        """Record a board. This comes before any other call for it."""

    def get(self, board: str) -> Health: ...

    def claim(self, board: str, token: str, seconds: float, *, lift: bool) -> bool:
        """Begin or prolong a check, unless another is under way. Only `lift` ends a quarantine."""

    def conclude(self, board: str, token: str, verdict: tuple[State, str] | None) -> None:
        """End the check, if it is still `token`'s, with a state and a reason or with no change."""

    def count(self, board: str, event: Event) -> None: ...


@dataclass(frozen=True)
class _Entry:
    state: State = "unknown"
    reason: str = ""
    drained: bool = False
    jobs: int = 0
    token: str = ""


class PrivateHealth:
    """A record that only this process sees, as suits a board that only it can reach."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def register(self, board: str, kind: str) -> None:
        self._entries.setdefault(board, _Entry())

    def get(self, board: str) -> Health:
        entry = self._entries[board]
        return replace(entry, state="checking") if entry.token else entry

    def claim(self, board: str, token: str, seconds: float, *, lift: bool) -> bool:
        with self._lock:
            entry = self._entries[board]
            if entry.token or (entry.state == "quarantined" and not lift):
                return entry.token == token
            self._entries[board] = replace(entry, token=token)
            return True

    def conclude(self, board: str, token: str, verdict: tuple[State, str] | None) -> None:
        with self._lock:
            if (entry := self._entries[board]).token == token:
                state, reason = verdict or (entry.state, entry.reason)
                self._entries[board] = replace(entry, state=state, reason=reason, token="")

    def count(self, board: str, event: Event) -> None:
        with self._lock:
            entry = self._entries[board]
            self._entries[board] = replace(entry, jobs=entry.jobs + (event == "jobs"))
