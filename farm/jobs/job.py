"""A job, with its matrix expanded. Job runs store it, so a new field needs a default."""

from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec import Struct, structs

from farm.jobs import clock
from farm.plan import Request
from farm.scheduler import BACKGROUND
from farm.toolchain import BUILD_SECONDS

IN_CHECKOUT = "checkout:"
"""Starts a `model` that is a path in the checkout of the cell's branch."""


class Branch(Struct, frozen=True, kw_only=True):
    """A compiler, or a front end, that is built from git."""

    repository: str
    branch: str
    build: str
    """A shell command. With none, a compiler gets a release build by the farm's own Rust."""
    binary: str | None = None
    time_limit: float = BUILD_SECONDS
    command: str = ""
    """For a front end, what runs it at the top of its checkout."""


class Cell(Struct, frozen=True, kw_only=True):
    """One combination of a matrix's values, which becomes one run."""

    label: str
    """Stays the same when seeds rotate, a branch moves or the job's folder does."""
    request: Request
    branch: str | None = None
    """A name among the job's compilers."""
    daily: int | None = None
    """Which of the day's seeds it takes, if its seed rotates."""
    front_end: str | None = None
    """A name among the job's front ends."""


class DiagnoseStep(Struct, frozen=True, kw_only=True):
    """A job file's `[diagnose]` table."""

    reduce: bool
    time_limit: float
    blame: bool = True
    bisect: bool = True


class PassesStep(Struct, frozen=True, kw_only=True):
    """A job file's `[passes]` table."""

    models: tuple[str, ...]
    time_limit: float
    calyx: str | None = None


class ExploreStep(Struct, frozen=True, kw_only=True):
    """A job file's `[explore]` table."""

    time_limit: float
    seed: int | None = None
    """None takes the day's."""
    calyx: str | None = None
    networks: bool = True
    programs: bool = False
    """Whether it generates Calyx programs. With networks too, each has half of the time."""
    front_end: str | None = None
    cases: int | None = None
    """The most of each kind. None goes on until the time is up."""


class Job(Struct, frozen=True, kw_only=True):
    """A job file, checked, with its matrix expanded into cells."""

    name: str
    file: str = ""
    description: str = ""
    priority: int = BACKGROUND
    cron: str | None = None
    timezone: str = "UTC"
    window: clock.TimeWindow | None = None
    head_start: float = 0
    """How long before the window it may start, to build compilers and bitstreams."""
    time_limit: float | None = None
    cell_time_limit: float | None = None
    parallel: int | None = None
    cells: tuple[Cell, ...] = ()
    compilers: dict[str, Branch] = {}
    front_ends: dict[str, Branch] = {}
    area: bool = False
    timing: bool = False
    """Whether the area step also places and routes."""
    diagnose: DiagnoseStep | None = None
    passes: PassesStep | None = None
    explore: ExploreStep | None = None

    @property
    def steps(self) -> tuple[str, ...]:
        """What follows the matrix, in order."""
        return tuple(n for n in ("diagnose", "area", "passes", "explore") if getattr(self, n))

    @property
    def span(self) -> clock.TimeWindow | None:
        """When it may be under way: its window and its head start."""
        return self.window and self.window.opened_earlier(self.head_start)

    @property
    def allowance(self) -> float:
        """The sum of its time limits, in seconds."""
        steps = (self.diagnose, self.passes, self.explore)
        matrix = self.time_limit or (self.span.seconds if self.span else 0)
        return matrix + sum(step.time_limit for step in steps if step)

    def next_time(self, after: float) -> float | None:
        return clock.next_time(self.cron, self.timezone, after) if self.cron else None

    def last_time(self, until: float) -> float | None:
        return clock.last_time(self.cron, self.timezone, until) if self.cron else None

    def daily_seed(self, moment: float, index: int = 0) -> int:
        """The date as YYYYMMDD, after `index` if that is not 0."""
        day = datetime.fromtimestamp(moment, ZoneInfo(self.timezone))
        return int(f"{index}{day:%Y%m%d}")

    def request(self, cell: Cell, moment: float) -> Request:
        """A cell's request, with the seed of the day of `moment` if its seed rotates."""
        if cell.daily is None:
            return cell.request
        return structs.replace(cell.request, seed=self.daily_seed(moment, cell.daily))
