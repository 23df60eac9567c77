"""The cocotb test modules that users add, and the results file that says how they did."""

import ast
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from farm.errors import InputError

_LARGEST_MODULE = 1 << 20
_ASSERTIONS = ("AssertionError", "DesignError", "HangError")
_TAKEN = ("farm_bench", "farm_checks", "cocotb", "cocotb_tools", "numpy", "pygpi")


def read_test_modules(files: Iterable[str | Path]) -> dict[str, bytes]:
    """Each file's content by its module name. Nothing in it runs outside the simulator."""
    modules: dict[str, bytes] = {}
    for file in map(Path, files):
        name = file.stem
        if file.suffix.lower() != ".py" or not (name.isidentifier() and name.isascii()):
            raise InputError(f"{file} is not named as a Python module; name it like test_mine.py")
        if name in modules or name in _TAKEN or name in sys.stdlib_module_names:
            raise InputError(f"the module name {name} is taken; rename {file}")
        modules[name] = _read(file)
    return modules


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            source = stream.read(_LARGEST_MODULE + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the cocotb test {file}: {error.strerror}; check the path"
        ) from error
    if len(source) > _LARGEST_MODULE:
        raise InputError(f"the cocotb test {file} is larger than 1 MiB; make its data in code")
    try:
        ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        reason = getattr(error, "msg", "it is not Python")
        raise InputError(f"{file}:{line}: {reason}; correct the cocotb test") from error
    return source


@dataclass(frozen=True)
class CaseResult:
    """How one cocotb test ended."""

    module: str
    name: str
    failure: str | None
    skipped: bool


def read_results(folder: Path) -> list[CaseResult] | None:
    """The tests in cocotb's results file, or None if it left no whole file."""
    try:
        cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    except (OSError, ElementTree.ParseError):
        return None
    return [
        CaseResult(
            module=case.get("classname", ""),
            name=case.get("name", ""),
            failure=_failure(case),
            skipped=case.find("skipped") is not None,
        )
        for case in cases
    ]


def _failure(case: ElementTree.Element) -> str | None:
    failure = case.find("failure")
    if failure is None:
        return None
    kind, text = failure.get("error_type", ""), failure.get("error_msg", "").strip()
    if kind == "NoneType":
        # cocotb writes the exception even where `expect_error` or `expect_fail` got none.
        return "it ended without the error or the failure that it expected"
    if not kind:
        return "it could not be started; a test must be `async def` and take only `dut`"
    # An assertion's text is meant to be read alone. That of `KeyError('x')` is not.
    parts = [text or kind] if kind in _ASSERTIONS else [kind, text]
    return ": ".join(filter(None, parts)).partition("\n")[0]
