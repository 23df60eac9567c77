"""Reads what the farm must know of a user's Calyx program: its memories and its own imports.

Calyx itself judges the rest, when it compiles the program.
"""

import os
import re
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Literal

from msgspec import Struct

from farm.artifacts import Artifacts
from farm.calyx.fud import MAX_WIDTH
from farm.design import Design, Memory
from farm.errors import InputError, UnsupportedError
from farm.graph import MAX_ELEMENTS
from farm.text import read_text

MAX_SOURCE_BYTES = 64 << 20
MAX_FILES = 256

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_DEPENDENCY = re.compile(r'\b(import|extern)\s*"([^"\n]+)"')
_COMPONENT = re.compile(r"\bcomponent\s+([\w'-]+)\s*(<[^<>]{0,999}>)?")
# Attributes such as @pos{1} bring braces of their own.
_CELLS = re.compile(r"\bcells\s*\{((?:[^{}]++|\{[^{}]*+\})*+)")
_CELL = re.compile(r"\s([\w'-]+)\s*=\s*(\w+)\s*\(([^()]*)\)\s*\Z")
_MEMORY = re.compile(r"(seq|comb|std)_mem_d([1-4])")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Futil:
    path: Path
    memories: tuple[Memory, ...]
    files: dict[Path, str]
    """The program and the files beside it that it needs."""

    def store(self, artifacts: Artifacts, memories: tuple[Memory, ...]) -> "Program":
        """Puts its files in the store, and returns the program that names them."""
        root = Path(os.path.commonpath([path.parent for path in self.files]))
        stored = {
            f"./{p.relative_to(root)}": artifacts.put_bytes(t.encode())
            for p, t in self.files.items()
        }
        file = f"./{self.path.relative_to(root)}"
        source = stored.pop(file)
        return Program(source=source, memories=memories, ports=False, imports=stored, file=file)


def read_futil(path: Path) -> Futil:
    path = Path(os.path.normpath(path.absolute()))
    files = {path: read_text(path, MAX_SOURCE_BYTES)}
    waiting = [path]
    while waiting:
        importer = waiting.pop()
        for kind, name in _DEPENDENCY.findall(_without_comments(files[importer])):
            if name.startswith("/"):
                raise UnsupportedError(
                    f"{importer}: {kind} {name!r} is an absolute path, which a container or "
                    "another host cannot follow; make it relative to the file"
                )
            # What is not beside the importer is Calyx's to find in its library.
            needed = Path(os.path.normpath(importer.parent / name))
            if needed not in files and os.path.isfile(needed):  # noqa: PTH113 (takes any name)
                if len(files) == MAX_FILES:
                    raise UnsupportedError(f"{path} needs over {MAX_FILES} files; merge some")
                files[needed] = read_text(needed, MAX_SOURCE_BYTES)
                waiting += [needed] * (kind == "import")
    return Futil(path, _external_memories(path, _without_comments(files[path])), files)


def _without_comments(text: str) -> str:
    """Line numbers stay as they are."""
    return _COMMENT_OR_STRING.sub(
        lambda m: m[0] if m[0][0] == '"' else " " + "\n" * m[0].count("\n"), text
    )


def _external_memories(path: Path, text: str) -> tuple[Memory, ...]:
    components = list(_COMPONENT.finditer(text))
    tops = [found for found in components if "toplevel" in (found[2] or "")]
    top = next(iter(tops or [found for found in components if found[1] == "main"]), None)
    if top is None or top[1] != "main":
        raise InputError(
            f"{path} has no top component named `main` in its {text.count(chr(10)) + 1} lines; "
            "name it so, or check that the file is complete"
        )
    cells = _CELLS.search(text, top.end())
    memories, position = [], cells.start(1) if cells else 0
    for statement in cells[1].split(";") if cells else ():
        mark = statement.find("@external")
        # Only the cell's own end is searched, so that a very long statement costs nothing.
        cell = _CELL.search(" " + statement[-999:].replace(")", ") ")) if mark >= 0 else None
        if cell and "mem" in cell[2]:
            memories.append(_memory(cell, path, text, position + mark))
        position += len(statement) + 1
    return tuple(memories)


def _memory(cell: re.Match[str], path: Path, text: str, position: int) -> Memory:
    name, primitive, arguments = cell.groups()

    def refuse(problem: str) -> UnsupportedError:
        return UnsupportedError(f"{path}:{text.count(chr(10), 0, position) + 1}: {name} {problem}")

    known = _MEMORY.fullmatch(primitive)
    if not known:
        raise refuse(f"is a {primitive}; use seq_mem or comb_mem, with one to four dimensions")
    if not _NAME.fullmatch(name):
        raise refuse("is no name for Verilog; use letters, digits and underscores")
    rank, numbers = int(known[2]), re.findall(r"[0-9]+", arguments)
    if len(numbers) != 1 + 2 * rank:
        raise refuse(f"has {len(numbers)} parameters; a {primitive} takes {1 + 2 * rank}")
    width, *shape = map(int, numbers[: 1 + rank])
    if not 1 <= width <= MAX_WIDTH or not 1 <= prod(shape) * -(-width // 32) <= MAX_ELEMENTS:
        raise refuse(f"is empty or too large; the limits are {MAX_WIDTH} bits a word and 1 GiB")
    kind: Literal["seq", "comb"] = "seq" if known[1] == "seq" else "comb"
    return Memory(name, width, "free", tuple(shape), kind)


class Program(Struct, frozen=True, kw_only=True):
    """Calyx source, and the memories that its Verilog will have."""

    source: str
    """An artifact."""
    memories: tuple[Memory, ...]
    ports: bool
    imports: dict[str, str] = {}
    """Artifacts by their paths, relative to `file`: what the source needs beside the library."""
    file: str = "program.futil"
    brief: bool = False

    def design(self, verilog: str) -> Design:
        return Design(verilog, self.memories, self.ports, self.brief)
