"""Expands the `matrix` tables of a job file into cells."""

import glob
import os
import re
import typing
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import structs

from farm.errors import InputError
from farm.folders import files_below, matching_files
from farm.frontend import split_command
from farm.graph import parse_dtype, parse_format
from farm.jobs.job import IN_CHECKOUT, Cell, Job
from farm.models import READERS, ZOO
from farm.plan import Request
from farm.resources import expand_home
from farm.targets import traits_of
from farm.toml_files import Keys, suggest, toml_error

MAX_CELLS = 2000

_TYPES = {field.name: field.type for field in structs.fields(Request)}
# Each cell takes the whole list.
_LISTS = tuple(name for name, kind in _TYPES.items() if typing.get_origin(kind) is tuple)
_FILES = ("model", "input", "weights", "calibration", "design", "expect", "cocotb_tests")
_SYNONYMS = {"compiler": "calyx", "compilers": "calyx", "flags": "calyx_flags"}
_DAILY = re.compile(r"daily(?:\+([1-9][0-9]{0,3}))?")
_RELEASE = re.compile(r"v?\d+\.\d+\.\d+(?:-[\w.]+)?")


def expand_matrix(
    path: Path, matrix: dict[str, Any] | list[dict[str, Any]], compilers: Collection[str]
) -> tuple[Cell, ...]:
    """The cells of a job: the product of the lists in each table, without repeats."""
    tables: list[tuple[Keys, dict[str, Any]]] = (
        [(("matrix",), matrix)]
        if isinstance(matrix, dict)
        else [(("matrix", index), table) for index, table in enumerate(matrix)]
    )
    cells: dict[str, Cell] = {}
    for keys, table in tables:
        axes = {}
        for name, value in table.items():
            try:
                axes[name] = list(_axis(name, value, compilers))
                if name == "model":
                    axes[name] = expand_models(path.parent, axes[name])
            except InputError as error:
                raise toml_error(path, (*keys, name), str(error)) from error
        if "model" not in axes:
            raise toml_error(path, keys, 'the matrix has no model; add one, as in model = "lenet"')
        if len(cells) + prod(map(len, axes.values())) > MAX_CELLS:
            problem = f"the job has more than {MAX_CELLS:,} cells; split it into several"
            raise toml_error(path, keys, problem)
        for values in product(*axes.values()):
            cell = _cell(dict(zip(axes, values, strict=True)), path.parent, compilers)
            if cell.request.model.startswith(IN_CHECKOUT) and not cell.branch:
                problem = f"{IN_CHECKOUT} needs a branch; set calyx to the NAME of [compilers.NAME]"
                raise toml_error(path, (*keys, "model"), problem)
            cells.setdefault(cell.label, cell)
    return tuple(cells.values())


def beside(folder: Path, text: str) -> str:
    """An absolute path for one that is relative to the job file's folder."""
    return str(folder.absolute() / expand_home(text))


def locate_model(folder: Path, model: str) -> str:
    """A zoo name as it is, or else the absolute path of the model's file."""
    return model if model in ZOO else beside(folder, model)


def expand_models(folder: Path, models: Iterable[str]) -> list[str]:
    """The models, with the files that each pattern or folder of models stands for."""
    return [found for model in models for found in _files_of(folder, model) or [model]]


def _files_of(folder: Path, model: str) -> list[str]:
    """Nothing for a single model, or for a folder of snapshot tests, which is one suite."""
    _check_model(folder, model)
    place = Path(locate_model(folder, model))
    if model in ZOO or model.startswith(IN_CHECKOUT):
        return []
    if os.path.isdir(place):  # noqa: PTH112 (takes any name)
        below = files_below(place)
        if any(name.lower().endswith(".futil") for name in below):
            return []
        # A .json file beside models is more often data than a graph.
        endings = tuple(READERS.keys() - {".json"})
        return [str(Path(model, name)) for name in below if name.lower().endswith(endings)]
    if glob.escape(model) == model or os.path.lexists(place):
        return []
    if not (found := matching_files(folder, expand_home(model))):
        raise InputError(f"no file matches {model!r}; correct the pattern, or add a case")
    return found


def _check_model(folder: Path, model: str) -> None:
    """Refuse a model that is no zoo name and does not look like a path."""
    like_a_path = re.search(rf"[/*]|\.\w|^{IN_CHECKOUT}", model) or os.path.lexists(
        beside(folder, model)
    )
    if model not in ZOO and not like_a_path:
        raise InputError(f"unknown model {model!r}; {suggest(model, list(ZOO))}")


def _axis(name: str, value: Any, compilers: Collection[str]) -> Iterator[Any]:
    if name in Job.__struct_fields__ and name not in _SYNONYMS:
        raise InputError(
            f"{name} is a key of the job, not of its matrix; move it above the first table"
        )
    if name not in _TYPES:
        remedy = suggest(_SYNONYMS.get(name, name), list(_TYPES))
        raise InputError(f"unknown key {name!r} in the matrix; {remedy}")
    values = value if isinstance(value, list) else [value]
    if name in _LISTS:
        values = [values]
    if not values:
        raise InputError(f"{name} is empty, which leaves no cells; give a value, or remove it")
    for item in values:
        if name == "seed" and isinstance(item, str):
            if not _DAILY.fullmatch(item):
                raise InputError(f'seed cannot be {item!r}; give a number, "daily" or "daily+1"')
            yield item
        else:
            _check(name, converted := _converted(name, item), compilers)
            yield converted


def _converted(name: str, value: Any) -> Any:
    kind = _TYPES[name]
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if typing.get_origin(kind) is Literal:
            remedy = suggest(str(value), typing.get_args(kind))
        else:
            expected = re.search(r"Expected `(\w+)", str(error))
            words = {"bool": "true or false", "int": "a whole number", "float": "a number"}
            remedy = f"give {words.get(expected[1] if expected else '', 'text in quotes')}"
        raise InputError(f"{name} cannot be {value!r:.80}; {remedy}") from error


def _check(name: str, value: Any, compilers: Collection[str]) -> None:
    """Refuse a misspelt value as the file is read. Files are opened when a cell is planned."""
    if "\0" in "".join(value if isinstance(value, tuple) else [str(value)]):
        raise InputError(f"{name} holds a NUL character; remove it")
    if name == "format":
        # Any type loads, since stored job files may name one. Its cell refuses a wrong one.
        (parse_format if value.lower().startswith("fixed:") else parse_dtype)(value.lower())
    elif name == "target":
        traits_of(value)
    elif name == "front_end":
        split_command(value)
    elif name == "calyx":
        check_compiler(compilers, value)


def check_compiler(compilers: Collection[str], value: str) -> None:
    """Refuse a `calyx` that is no release, no path and none of the job's compilers."""
    if not (value in compilers or _RELEASE.fullmatch(value) or "/" in value):
        remedy = "give a release, a path with a slash, or the name of a [compilers.NAME] table"
        remedy = suggest(value, list(compilers)) if compilers else remedy
        raise InputError(f"unknown compiler {value!r}; {remedy}")


def _cell(options: dict[str, Any], folder: Path, compilers: Collection[str]) -> Cell:
    rotating = options.pop("seed") if isinstance(options.get("seed"), str) else None
    label = Request(**options).command().removeprefix("farm submit ")
    for name in _FILES:
        if value := options.get(name):
            if name == "model":
                is_later = value.startswith(IN_CHECKOUT)
                options[name] = value if is_later else locate_model(folder, value)
            elif name in _LISTS:
                options[name] = tuple(beside(folder, item) for item in value)
            elif not (name == "weights" and value.startswith("hf:")):
                options[name] = beside(folder, value)
    calyx = options.get("calyx", "")
    if "/" in calyx:
        options["calyx"] = beside(folder, calyx)
    return Cell(
        label=f"{label} --seed {rotating}" if rotating else label,
        request=Request(**options),
        branch=calyx if calyx in compilers else None,
        daily=int(rotating.partition("+")[2] or 0) if rotating else None,
    )
