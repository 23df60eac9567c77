"""Finds the files that Calyx and a simulator read for a program, so that they can go with it.

Calyx looks for an import beside the importing file and then in its library, and for an `extern`
only beside the file. It pastes all Verilog into one text, which so loses the folders that its
includes and data files were in.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farm.calyx.source import Source, read_source
from farm.errors import InputError, UnsupportedError
from farm.hashing import hash_bytes
from farm.text import decode, read_text
from farm.verilog import with_files_resolved

MAX_SOURCE_BYTES = 64 << 20
MAX_FILES = 256
_MOST_INCLUDES = 4096
_HEADER_SUFFIXES = (".sv", ".svh", ".v", ".vh", ".vi", ".h", ".inc")


@dataclass
class FileTree:
    """Calyx files and all that they name, by their places: absolute paths without `..`.

    A file is opened by its path as written, since after a symbolic link `..` leads elsewhere.
    """

    home: Path
    """The last folder in which a file that Verilog names is looked for."""
    is_library: bool = False
    texts: dict[Path, str] = field(default_factory=dict)
    sources: dict[Path, Source] = field(default_factory=dict)
    """Those of `texts` that are Calyx."""
    origins: dict[Path, Path] = field(default_factory=dict)
    """The real path of each of `texts`."""
    passed: set[Path] = field(default_factory=set)
    """Folders that a path leaves by `..`, which must exist for it to be followed."""
    resolved: dict[str, str] = field(default_factory=dict)
    """Pieces of Verilog, and each with its includes pasted in and its `data` renamed."""
    data: dict[str, bytes] = field(default_factory=dict)
    """What the Verilog opens, by a name that holds its hash."""
    _includes: int = 0

    def add(self, path: Path) -> None:
        """Reads a Calyx file, and what it needs from beside it."""
        waiting = [path]
        while waiting:
            importer = waiting.pop()
            if (place := self._read(importer)) in self.sources:
                continue
            source = self.sources[place] = read_source(self.texts[place])
            for primitive in source.definitions("primitive"):
                self._link(primitive.body, importer)
            for statement in source.definitions("import", "extern"):
                if statement.name.startswith("/"):
                    self._make_relative(place, statement.kind, statement.name)
                needed = importer.parent / statement.name
                if statement.kind == "import" and self.is_library and not is_file(needed):
                    needed = self.home / statement.name
                if not is_file(needed):
                    continue
                if statement.kind == "import":
                    waiting.append(needed)
                else:
                    self._link(self.texts[self._read(needed)], needed)

    def root(self) -> Path:
        """The deepest folder that holds everything."""
        folders = [place.parent for place in (*self.texts, *self.passed)]
        return Path(os.path.commonpath(folders + [self.home] * self.is_library))

    def empty_folders(self) -> Iterator[Path]:
        return (f for f in self.passed if not any(p.is_relative_to(f) for p in self.texts))

    def _read(self, path: Path) -> Path:
        place = _place(path)
        if place not in self.texts:
            if len(self.texts) == MAX_FILES:
                raise UnsupportedError(f"{path} is one of over {MAX_FILES} files; merge some")
            self.texts[place], self.origins[place] = (
                read_text(path, MAX_SOURCE_BYTES),
                path.resolve(),
            )
        elif self.origins[place] != path.resolve():
            raise UnsupportedError(
                f"{path} is not {place}, because of a symbolic link, and the program needs both; "
                "name one of them without `..`"
            )
        self.passed |= {_place(step.parent) for step in path.parents if step.name == ".."}
        return place

    def _make_relative(self, place: Path, kind: str, name: str) -> None:
        if not self.is_library:
            raise UnsupportedError(
                f"{place}: {kind} {name!r} is an absolute path, which a container or "
                "another host cannot follow; make it relative to the file"
            )
        relative = os.path.relpath(name, place.parent)
        self.texts[place] = self.texts[place].replace(f'"{name}"', f'"{relative}"')

    def _link(self, verilog: str, path: Path) -> None:
        resolved = self._resolve(verilog, [path])
        if self.resolved.setdefault(verilog, resolved) != resolved:
            raise UnsupportedError(
                f"{path} has the same Verilog as a file in another folder, but means other files "
                "by it; make the two differ, by a comment for example"
            )

    def _resolve(self, verilog: str, chain: Sequence[Path]) -> str:
        """`chain` is the file that holds the Verilog, and then those that included it."""

        def find(name: str) -> Path | None:
            folders = *(path.parent for path in chain), self.home
            found = next(filter(is_file, (folder / name for folder in folders)), None)
            # Headers may include each other, and by the third time their guards must have acted.
            return found if found and sum(map(found.samefile, chain)) < 2 else None

        def header(name: str) -> str | None:
            if not (path := find(name)):
                return None
            self._includes += 1
            if self._includes <= _MOST_INCLUDES and len(chain) < 64:
                text = self._resolve(decode(_contents(path)), [path, *chain])
                if len(text) <= MAX_SOURCE_BYTES:
                    return text
            raise UnsupportedError(f"{chain[-1]} includes too much, or too deeply; merge some")

        def data_file(name: str) -> str | None:
            if not (path := find(name)):
                return None
            is_header = path.suffix.lower() in _HEADER_SUFFIXES
            content = (header(name) or "").encode() if is_header else _contents(path)
            renamed = f"farm-{hash_bytes(content)[:24]}.{'svh' if is_header else 'dat'}"
            self.data[renamed] = content
            return renamed

        return with_files_resolved(verilog, header, data_file)


def _place(path: Path) -> Path:
    return Path(os.path.normpath(path))


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (takes any name)


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise UnsupportedError(f"{path} is over {MAX_SOURCE_BYTES >> 20} MiB; split it")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check its permissions") from None
