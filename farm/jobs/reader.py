"""Reads a job file, and names the line of whatever is wrong in it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, structs, to_builtins

from farm.errors import InputError
from farm.execute import parse_duration
from farm.frontend import split_command, with_paths_from
from farm.jobs import clock
from farm.jobs.job import Branch, Cell, DiagnoseStep, ExploreStep, Job, PassesStep
from farm.jobs.matrix import beside, check_compiler, expand_matrix, expand_models, locate_model
from farm.scheduler import BACKGROUND, LAST_PRIORITY
from farm.text import as_unicode
from farm.toml_files import Keys, read_toml, toml_error
from farm.toolchain import is_remote

_T = TypeVar("_T")
_Time = str | int
_EMPTY_BY_DEFAULT = ("description", "calyx_flags")
_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class _Compiler(_Table, frozen=True):
    repository: str
    build: str | None = None
    branch: str = "HEAD"
    binary: str | None = None
    time_limit: _Time = "1h"


class _FrontEnd(_Table, frozen=True):
    repository: str
    command: str
    build: str | None = None
    branch: str = "HEAD"
    time_limit: _Time = "1h"


class _Diagnose(_Table, frozen=True):
    blame: bool = True
    reduce: bool = True
    bisect: bool = True
    time_limit: _Time = "30m"


class _Passes(_Table, frozen=True):
    model: str | Annotated[list[str], Meta(min_length=1)]
    time_limit: _Time = "1h"
    calyx: str | None = None


class _Explore(_Table, frozen=True):
    time_limit: _Time = "10m"
    seed: Annotated[int, Meta(ge=0)] | None = None
    calyx: str | None = None
    networks: bool = True
    programs: bool = False
    front_end: str | None = None
    cases: Annotated[int, Meta(ge=1)] | None = None


class _JobFile(_Table, frozen=True):
    description: str = ""
    priority: Annotated[int, Meta(ge=0, le=LAST_PRIORITY)] = BACKGROUND
    cron: str | None = None
    timezone: str = "UTC"
    window: str | None = None
    head_start: _Time | None = None
    time_limit: _Time | None = None
    cell_time_limit: _Time | None = None
    parallel: Annotated[int, Meta(ge=1)] | None = None
    area: bool = False
    timing: bool = False
    matrix: dict[str, Any] | list[dict[str, Any]] = []
    compilers: dict[str, _Compiler] = {}
    front_ends: dict[str, _FrontEnd] = {}
    diagnose: _Diagnose | None = None
    passes: _Passes | None = None
    explore: _Explore | None = None


def read_job(path: Path) -> Job:
    """Read and check a job file. The job is named after it."""
    if (shown := as_unicode(str(path.absolute()))) != str(path.absolute()):
        raise InputError(f"the path {shown} is not valid UTF-8; rename it")
    return _JobReader(path).job()


class _JobReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = read_toml(path, _JobFile)

    def job(self) -> Job:
        file = self._file
        for keys in _blanks(to_builtins(file)):
            name = [key for key in keys if isinstance(key, str)][-1]
            if name not in _EMPTY_BY_DEFAULT:
                raise self._error(keys, f"{name} is empty; give it a value, or leave it out")
        cells = expand_matrix(self._path, file.matrix, file.compilers)
        cells = tuple(map(self._with_front_end, cells))
        job = Job(
            name=self._path.stem,
            file=str(self._path.absolute()),
            description=file.description,
            priority=file.priority,
            cron=self._optional("cron", clock.parse_cron),
            timezone=self._parsed(("timezone",), clock.parse_zone, file.timezone),
            window=self._optional("window", clock.parse_window),
            head_start=self._optional("head_start", partial(_seconds, "head_start")) or 0,
            time_limit=self._optional("time_limit", partial(_seconds, "time_limit")),
            cell_time_limit=self._optional("cell_time_limit", partial(_seconds, "cell_time_limit")),
            parallel=file.parallel,
            compilers={name: self._branch(name, table) for name, table in file.compilers.items()},
            front_ends={name: self._branch(name, table) for name, table in file.front_ends.items()},
            cells=cells,
            area=file.area or file.timing,
            timing=file.timing,
            diagnose=self._diagnosis(any(cell.branch or cell.front_end for cell in cells)),
            passes=self._pass_matrix(),
            explore=self._exploration(),
        )
        self._check(job)
        return job

    def _check(self, job: Job) -> None:
        if not (job.cells or job.passes or job.explore):
            raise self._error((), "the job has nothing to run; add a [[matrix]] table with a model")
        used = {cell.branch for cell in job.cells}
        used |= {step.calyx for step in (job.passes, job.explore) if step}
        for name in job.compilers:
            if name not in used:
                problem = f'no cell uses the compiler {name}; add calyx = "{name}" to the matrix'
                raise self._error(("compilers", name), problem)
        used = {cell.front_end for cell in job.cells} | {
            job.explore.front_end if job.explore else None
        }
        for name in job.front_ends.keys() - used:
            problem = f'no cell uses the front end {name}; add front_end = "{name}" to the matrix'
            raise self._error(("front_ends", name), problem)
        if job.head_start and not (job.window and job.window.seconds + job.head_start < 86400):
            problem = "head_start needs a window, and the two must take less than a day; change one"
            raise self._error(("head_start",), problem)
        if job.span and job.cron and not job.span.admits(job.cron):
            problem = f"cron starts the job outside its window, {job.span}; change one of them"
            raise self._error(("cron",), problem)

    def _branch(self, name: str, table: _Compiler | _FrontEnd) -> Branch:
        keys, kind, command = ("compilers", name), "compiler", ""
        if isinstance(table, _FrontEnd):
            keys, kind, command = ("front_ends", name), "front end", table.command
            self._parsed((*keys, "command"), split_command, command)
        if not _NAME.fullmatch(name):
            problem = f"{name!r} is no name for a {kind}; use a letter, then letters, digits, . _ -"
            raise self._error(keys, problem)
        for key in ("repository", "branch", "build", "binary"):
            if "\0" in (getattr(table, key, None) or ""):
                raise self._error((*keys, key), f"{key} holds a NUL character; remove it")
        if re.match(r"https?://[^/]*@", table.repository):
            problem = "the address has a login, which would be stored; use git's credential helper"
            raise self._error((*keys, "repository"), problem)
        remote = is_remote(table.repository)
        return Branch(
            repository=table.repository if remote else beside(self._path.parent, table.repository),
            branch=table.branch,
            build=table.build or "",
            binary=table.binary if isinstance(table, _Compiler) else None,
            command=command,
            time_limit=self._limit(keys, table.time_limit),
        )

    def _with_front_end(self, cell: Cell) -> Cell:
        if (given := cell.request.front_end) in self._file.front_ends:
            return structs.replace(cell, front_end=given)
        request = structs.replace(cell.request, front_end=self._front_end(given))
        return structs.replace(cell, request=request)

    def _front_end(self, given: str | None) -> str | None:
        """The name of a table as it is, or a command with the paths of its files."""
        if given is None or given in self._file.front_ends:
            return given
        return with_paths_from(self._path.parent, given)

    def _diagnosis(self, follows_a_branch: bool) -> DiagnoseStep | None:
        # A job that follows a branch bisects it unasked.
        table = self._file.diagnose or _Diagnose(blame=False, reduce=False)
        if not (table.blame or table.reduce or (table.bisect and follows_a_branch)):
            return None
        if table.reduce and not table.blame:
            problem = "a reduction starts from blame; keep blame, or set reduce = false too"
            raise self._error(("diagnose", "blame"), problem)
        seconds = self._limit(("diagnose",), table.time_limit)
        return DiagnoseStep(
            blame=table.blame, reduce=table.reduce, bisect=table.bisect, time_limit=seconds
        )

    def _pass_matrix(self) -> PassesStep | None:
        if (table := self._file.passes) is None:
            return None
        models = [table.model] if isinstance(table.model, str) else table.model
        models = self._parsed(
            ("passes", "model"), partial(expand_models, self._path.parent), models
        )
        return PassesStep(
            models=tuple(locate_model(self._path.parent, model) for model in models),
            time_limit=self._limit(("passes",), table.time_limit),
            calyx=self._compiler("passes", table.calyx),
        )

    def _exploration(self) -> ExploreStep | None:
        if (table := self._file.explore) is None:
            return None
        if not (table.networks or table.programs):
            problem = "nothing is left to explore; set programs = true, or drop this line"
            raise self._error(("explore", "networks"), problem)
        return ExploreStep(
            time_limit=self._limit(("explore",), table.time_limit),
            seed=table.seed,
            calyx=self._compiler("explore", table.calyx),
            networks=table.networks,
            programs=table.programs,
            front_end=self._parsed(("explore", "front_end"), self._front_end, table.front_end),
            cases=table.cases,
        )

    def _compiler(self, table: str, calyx: str | None) -> str | None:
        if calyx is None:
            return None
        self._parsed((table, "calyx"), partial(check_compiler, self._file.compilers), calyx)
        return beside(self._path.parent, calyx) if "/" in calyx else calyx

    def _limit(self, keys: Keys, value: _Time) -> float:
        return self._parsed((*keys, "time_limit"), partial(_seconds, "time_limit"), value)

    def _optional(self, key: str, parse: Callable[[Any], _T]) -> _T | None:
        value = getattr(self._file, key)
        return None if value is None else self._parsed((key,), parse, value)

    def _parsed(self, keys: Keys, parse: Callable[[Any], _T], value: object) -> _T:
        try:
            return parse(value)
        except InputError as error:
            raise self._error(keys, str(error)) from error

    def _error(self, keys: Keys, problem: str) -> InputError:
        return toml_error(self._path, keys, problem)


def _seconds(name: str, value: _Time) -> float:
    return parse_duration(str(value), name)


def _blanks(value: object, keys: Keys = ()) -> Iterator[Keys]:
    """Where a document has blank text, as a template's unset variable leaves it."""
    if isinstance(value, str) and not value.strip():
        yield keys
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _blanks(child, (*keys, key))
