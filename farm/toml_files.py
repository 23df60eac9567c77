"""Reads a TOML file into a record, and says on which line it is wrong."""

import difflib
import re
import tomllib
import types
import typing
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from farm.errors import InputError
from farm.text import decode

MAX_BYTES = 256 << 10
_MAX_SEARCHED_BYTES = 4 << 20
"""Bounds the parsing that is spent on finding a line."""

_PASTED = re.compile(r"[\u00a0\u200b\u2018\u2019\u201c\u201d]")
"""Characters from web pages and word processors that look like spaces and quotes."""

_T = TypeVar("_T")
Keys = tuple[str | int, ...]


def read_toml(path: Path, struct_type: type[_T]) -> _T:
    """The file's contents as a `struct_type`.

    A struct refuses unknown keys if it has `forbid_unknown_fields`. A ValueError from its
    `__post_init__` is reported at the line of its table.
    """
    text = _read_text(path)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error))
        place, reason = (f"{path}:{found[2]}", found[1]) if found else (str(path), str(error))
        remedy = "correct the TOML syntax"
        if found and (odd := _PASTED.search(text.split("\n")[int(found[2]) - 1])):
            remedy = f"retype the {unicodedata.name(odd[0]).lower()} in plain ASCII"
        raise InputError(f"{place}: {_lowercase(reason)}; {remedy}") from error
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply; flatten them") from None
    try:
        return msgspec.convert(document, struct_type)
    except msgspec.ValidationError as error:
        keys, problem = _diagnose(document, struct_type, (), str(error))
        raise toml_error(path, keys, problem) from error


def toml_error(path: Path, keys: Keys, problem: str) -> InputError:
    """An error at the line that sets `keys`, for the checks that follow `read_toml`."""
    line = _line_of(_read_text(path), keys)
    return InputError(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")


def suggest(word: str, choices: Sequence[str]) -> str:
    """The remedy for a word that is not among the choices."""
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(choices)}"


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 10} KiB; check the path")
    return decode(data)


def _diagnose(value: Any, kind: Any, keys: Keys, reason: str) -> tuple[Keys, str]:
    """The innermost wrong value's keys and problem. msgspec's own paths leave out table names."""
    kind = _bare(kind)
    name = _dotted(keys)
    if _is_struct(kind) and isinstance(value, dict):
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        for key in value:
            if key not in fields and kind.__struct_config__.forbid_unknown_fields:
                inside = f" in {name}" if keys else ""
                return (*keys, key), f"unknown key {key!r}{inside}; {suggest(key, list(fields))}"
        for key, field in fields.items():
            if field.required and key not in value:
                return keys, f"{name} has no {key!r}; add it"
    for key, child, child_kind in _children(value, kind):
        try:
            msgspec.convert(child, child_kind)
        except msgspec.ValidationError as error:
            return _diagnose(child, child_kind, (*keys, key), str(error))
    if typing.get_origin(kind) is Literal:
        choices = [str(choice) for choice in typing.get_args(kind)]
        return keys, f"{name} cannot be {value!r}; {suggest(str(value), choices)}"
    reason = _lowercase(reason).replace("`object`", "`table`").replace(" | null", "")
    return keys, f"{name}: {reason}" + ("" if "; " in reason else "; correct the value")


def _children(value: Any, kind: Any) -> Iterator[tuple[str | int, Any, Any]]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if _is_struct(kind) and isinstance(value, dict):
        for field in msgspec.structs.fields(kind):
            if field.encode_name in value:
                yield field.encode_name, value[field.encode_name], field.type
    elif origin in (dict, Mapping) and isinstance(value, dict):
        yield from ((key, child, arguments[1]) for key, child in value.items())
    elif isinstance(value, list) and (origin in (list, Sequence) or arguments[1:] == (...,)):
        yield from ((index, child, arguments[0]) for index, child in enumerate(value))


def _bare(kind: Any) -> Any:
    """The type without constraints, and without None, which TOML cannot spell."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return _bare(arguments[0])
    if origin in (typing.Union, types.UnionType):
        others = [argument for argument in arguments if argument is not types.NoneType]
        if len(others) == 1:
            return _bare(others[0])
    return kind


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _dotted(keys: Keys) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else f".{repr(key)[1:-1]}" for key in keys)
    return "".join(parts).removeprefix(".") or "the file"


def _lowercase(text: str) -> str:
    return text[:1].lower() + text[1:]


def _line_of(text: str, keys: Keys) -> int | None:
    """The line that sets `keys`, found by bisection since tomllib keeps no positions."""
    lines = text.split("\n")
    if not keys or not _holds(tomllib.loads(text), keys):
        return None
    budget = _MAX_SEARCHED_BYTES
    without, within = 0, len(lines)
    while True:
        middle = (without + within) // 2
        # A cut inside a value of several lines does not parse.
        for count in sorted(range(without + 1, within), key=lambda count: abs(count - middle)):
            start = "\n".join(lines[:count])
            if (budget := budget - len(start)) < 0:
                return None
            try:
                document = tomllib.loads(start)
            except tomllib.TOMLDecodeError:
                continue
            without, within = (without, count) if _holds(document, keys) else (count, within)
            break
        else:
            return without + 1


def _holds(value: Any, keys: Keys) -> bool:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True
