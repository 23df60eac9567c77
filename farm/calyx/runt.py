"""Reads a Calyx checkout's `runt.toml`, and works out what each suite's command would simulate.

A command is shell text, which is only ever read. It is understood if it calls fud or fud2 to
simulate a program, perhaps after a Python script that prints the program.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath
from typing import Literal

from msgspec import Struct

from farm.errors import UnsupportedError, listing
from farm.text import read_text
from farm.toml_files import read_toml
from farm.toolchain import first_error

RUNT_FILE = "runt.toml"

_MOST_ERROR_BYTES = 1 << 20
_VARIABLE = re.compile(r"\s*(\w+)=\$\((basename|dirname) \{\}(?: ([\w.]+))?\)\s*(?:&&|;|\n)")
_DOWNLOAD = re.compile(r'\s*if \[ ! -d "?([^" ]+)"? \]; then\b.*?\bfi\s*(?:&&|;|\n)', re.DOTALL)
_PLACEHOLDER = re.compile(r"\{\}|\$\{(\w+)\}|\$(\w+)")
_OPERATOR = re.compile(r"[();<>|&\n]+")
_SIMULATORS: dict[str, Literal["icarus", "verilator"]] = {
    "verilog": "verilator",
    "verilator": "verilator",
    "icarus": "icarus",
    "icarus-verilog": "icarus",
}
_SCRIPTS = {
    "systolic": "frontends/systolic-lang/gen-systolic.py",
    "ntt": "frontends/ntt-pipeline/gen-ntt-pipeline.py",
}
"""The script that fud runs for each language that needs only Python."""
_LANGUAGES = {".futil": "calyx", ".fuse": "dahlia"}
_DATA = ("sim.data", "verilog.data", "icarus-verilog.data")
_FLAGS = ("calyx.flags", "calyx.args")
# Each tool ignores the other's setting, which Calyx's file has kept in many suites.
_CYCLE_LIMITS = {"fud": "verilog.cycle_limit", "fud2": "sim.cycle_limit"}
_SETTINGS = {*_DATA, *_FLAGS, *_CYCLE_LIMITS.values(), "calyx.exec", "calyx.exe", "jq.expr"}


class RuntSuite(Struct, frozen=True):
    """One `[[tests]]` table: a command, and the inputs that take the place of its `{}`."""

    name: str
    paths: list[str]
    cmd: str
    expect_dir: str | None = None

    def inputs(self, checkout: Path) -> list[PurePath]:
        """The files that its patterns match, relative to the checkout."""
        try:
            found = [path for pattern in self.paths for path in sorted(checkout.glob(pattern))]
        except (ValueError, NotImplementedError, IndexError):
            raise UnsupportedError("since its paths are not patterns within the checkout") from None
        # macOS leaves a `._` file beside each one that it copies.
        own = (path.relative_to(checkout) for path in found if not path.name.startswith("._"))
        return list(dict.fromkeys(own))

    def beside_snapshot(self, path: PurePath, suffix: str) -> PurePath:
        """Where runt looks for an input's `.expect` or `.skip` file."""
        return (PurePath(self.expect_dir, path.name) if self.expect_dir else path).with_suffix(
            suffix
        )

    @property
    def needs_front_end(self) -> bool:
        """Whether it simulates programs that are generated from its inputs."""
        return self.simulates and not all(pattern.endswith(".futil") for pattern in self.paths)

    @property
    def simulates(self) -> bool:
        """Whether its command asks fud for the results of a simulation."""
        return bool(re.search(r"\bfud2?\s.*--to[\s=]+(dat|jq|vcd)", self.cmd, re.DOTALL))


class _RuntFile(Struct, frozen=True):
    tests: list[RuntSuite]


@dataclass(frozen=True)
class RuntCommand:
    """What a suite's command does for one input. Its paths are relative to the checkout."""

    program: str
    """The Calyx file, unless a script prints the program."""
    script: tuple[str, ...]
    """A Python script and its arguments."""
    data: str | None
    flags: str
    simulator: Literal["icarus", "verilator"]
    cycle_limit: int | None


def read_suites(path: Path) -> list[RuntSuite]:
    return read_toml(path, _RuntFile).tests


def read_command(suite: RuntSuite, path: PurePath, checkout: Path) -> RuntCommand:
    """The suite's command for one input. Raises UnsupportedError, with a reason not to run it."""
    stages, script = _pipeline(suite.cmd, path, checkout), []
    if stages[0][0] in ("python", "python3") and stages[1:]:
        script = stages.pop(0)[1:]
    (tool, *words), *filters = stages
    # Calyx's suite of runtime errors picks them out of the simulator's log.
    if filters and filters[0] != ["grep", "%Error"]:
        raise UnsupportedError(f"since its output goes through {filters[0][0]}")
    if tool not in _CYCLE_LIMITS or any(stage[0] != "sed" for stage in filters[1:]):
        raise UnsupportedError("since its command does more than call fud")
    options, settings, files = _arguments(tool, words)
    if len(files) + bool(script) != 1:
        raise UnsupportedError("since its command does not name one program")
    program, route = "".join(files), [*options["--through"], *options["--to"]]
    suffix = PurePath(program).suffix
    language = "".join(options["--from"]) or _LANGUAGES.get(suffix, suffix[1:])
    if language in _SCRIPTS and program:
        program, script = "", [_SCRIPTS[language], program]
    elif language != "calyx":
        raise UnsupportedError(f"since the farm has no {language} front end")
    if others := [step for step in route if step not in (*_SIMULATORS, "dat", "jq")]:
        raise UnsupportedError(f"since it goes through {others[0]}")
    if unknown := sorted(settings.keys() - _SETTINGS):
        raise UnsupportedError(f"since it sets {listing(unknown)}")
    if settings.get("jq.expr", ".") not in (".", ".memories"):
        raise UnsupportedError(f"since it compares only {settings['jq.expr']}")
    if not re.fullmatch(r"[1-9][0-9]{0,17}|", limit := settings.get(_CYCLE_LIMITS[tool], "")):
        raise UnsupportedError(f"since its cycle limit is {limit!r}")
    return RuntCommand(
        program=program,
        script=tuple(script),
        data=next((settings[key] for key in _DATA if key in settings), None),
        flags=" ".join(settings[key].strip() for key in _FLAGS if key in settings),
        simulator=next((_SIMULATORS[step] for step in route if step in _SIMULATORS), "verilator"),
        cycle_limit=int(limit) if limit else None,
    )


def expected_error(snapshot: Path) -> str:
    """The message of the error that a snapshot records, without its place, or else nothing."""
    if snapshot.stat().st_size > _MOST_ERROR_BYTES:
        return ""
    text = read_text(snapshot, _MOST_ERROR_BYTES)
    if assertion := re.search(r"%Error:.*?Assertion failed in \S+: (\S.*)", text):
        return assertion[1].strip()
    if "---CODE---" not in text:
        return ""
    # The rest of a log is about the author's folders, and about fud.
    log = text.partition("---STDERR---")[2]
    if not re.search(r"^\s*Error: (?!ninja)|panicked at", log, re.MULTILINE):
        return ""
    return re.sub(r"^\S+\.futil(:\d+)?: |^.*panicked at \S+ ", "", first_error(log, 1))


def _pipeline(command: str, path: PurePath, checkout: Path) -> list[list[str]]:
    """The words of each stage of a command, with the input and the variables filled in."""
    text, values = command.replace("\\\n", " ").replace("2>&1", ""), {"": str(path)}
    while found := _VARIABLE.match(text) or _DOWNLOAD.match(text):
        if found.re is _VARIABLE:
            stem = path.name.removesuffix(found[3] or "")
            values[found[1]] = stem if found[2] == "basename" else str(path.parent)
        elif not (checkout / found[1]).is_dir():
            raise UnsupportedError(f"for lack of {found[1]}")
        text = text[found.end() :]
    lexer = shlex.shlex(re.sub(r"\|\s+", "| ", text.strip()), None, True, "();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        raise UnsupportedError("since a quote in its command is not closed") from None
    names = {braced or bare for braced, bare in _PLACEHOLDER.findall(text)}
    operators = {word for word in words if _OPERATOR.fullmatch(word)}
    if not words or operators - {"|"} or names - values.keys() or re.search(r"`|\$\(", text):
        raise UnsupportedError("since its command needs a shell")

    def filled(stage: Iterator[str]) -> list[str]:
        words = [_PLACEHOLDER.sub(lambda f: values[f[1] or f[2] or ""], word) for word in stage]
        # Rust's backtraces are all that such a variable changes.
        return [word for word in words if not re.fullmatch(r"RUST_\w+=\w*", word)] or [""]

    return [filled(stage) for is_pipe, stage in groupby(words, "|".__eq__) if not is_pipe] or [[""]]


def _arguments(
    tool: str, words: list[str]
) -> tuple[dict[str, list[str]], dict[str, str], list[str]]:
    """The options, the settings and the files in the arguments of fud or fud2."""
    options: dict[str, list[str]] = {"--from": [], "--to": [], "--through": []}
    settings, files = {}, []
    rest = iter(words[1:] if tool == "fud" and words[:1] in (["e"], ["exec"]) else words)
    for word in rest:
        if word in options:
            options[word].append(next(rest, ""))
        elif word in ("-s", "--set"):
            # fud takes a key and its value as two words, and fud2 as one.
            key, _, value = next(rest, "").partition("=")
            settings[key] = next(rest, "") if tool == "fud" else value
        elif not word.startswith("-"):
            files.append(word)
        elif word not in ("-q", "--quiet"):
            raise UnsupportedError(f"since it gives {tool} the option {word}")
    return options, settings, files
