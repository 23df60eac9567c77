"""A Calyx program as the farm stores it, and how a user's files become one.

The farm reads only the top component's memories and the files that are needed. Calyx itself
judges the rest, when it compiles the program.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from os.path import normpath
from pathlib import Path

from msgspec import Struct, field, structs

from farm.artifacts import Artifacts
from farm.calyx.files import FileTree, is_file
from farm.calyx.fud import MAX_WIDTH
from farm.calyx.source import CellDeclaration, Source, Statement, read_source, spliced
from farm.design import Design, Memory
from farm.errors import InputError, UnsupportedError, located
from farm.graph import MAX_ELEMENTS

_LIBRARY = ".library"


class Program(Struct, frozen=True, kw_only=True):
    """Calyx source with the files that it needs, and the memories that its Verilog will have."""

    source: str
    """An artifact."""
    memories: tuple[Memory, ...]
    ports: bool
    imports: dict[str, str] = {}
    """The user's other Calyx files and externs: artifacts by their paths, relative as `file` is."""
    file: str = "program.futil"
    quick_build: bool = field(default=False, name="brief")
    library: str = ""
    """The folder that stands in for the compiler's library, if more than `primitives` is used."""
    library_files: dict[str, str] = {}
    """Like `imports`, for what is used from outside `primitives`."""
    resolved: dict[str, str] = {}
    """Verilog that names files, and the same with those resolved. Both are artifacts."""
    data: dict[str, str] = {}
    """The files that the resolved Verilog opens: artifacts by name."""

    @property
    def files(self) -> dict[str, str]:
        """All that Calyx reads beside the compiler's primitives: artifacts by path."""
        return {self.file: self.source, **self.imports, **self.library_files}

    def artifacts(self) -> list[str]:
        return [*self.files.values(), *self.resolved, *self.resolved.values(), *self.data.values()]

    def design(self, verilog: str) -> Design:
        return Design(verilog, self.memories, self.ports, self.quick_build, self.data)

    def resolve(self, text: str, artifacts: Artifacts) -> str:
        """The text, with the program's Verilog in it no longer tied to the user's folders."""
        pairs = [tuple(map(artifacts.text, pair)) for pair in self.resolved.items()]
        for before, after in sorted(pairs, key=lambda pair: -len(pair[0])):
            text = text.replace(before, after)
        return text

    def portable(self, digest: str, artifacts: Artifacts) -> str:
        """The text of one of its files, as it runs among those of `exported`."""
        text = artifacts.text(digest)
        # Calyx ends a primitive's own Verilog at the first `}`, which a header may hold.
        for name, (before, _) in self._headers(artifacts).items():
            text = text.replace(before, f'`include "{name}"\n') if text != before else text
        return self.resolve(text, artifacts)

    def exported(self, artifacts: Artifacts) -> dict[str, str]:
        """What a copy of the source needs around it to run elsewhere: artifacts by path."""
        texts = {name: self.portable(digest, artifacts) for name, digest in self.imports.items()}
        files = {name: artifacts.put_bytes(text.encode()) for name, text in texts.items()}
        users = [self.portable(self.source, artifacts), *texts.values()]
        headers = self._headers(artifacts).items()
        included = {name: at for name, (_, at) in headers if any(name in text for text in users)}
        beside = {str(Path(self.file).with_name(n)): at for n, at in (self.data | included).items()}
        return {str(Path(name)): digest for name, digest in (files | beside).items()}

    def _headers(self, artifacts: Artifacts) -> dict[str, tuple[str, str]]:
        """Verilog that holds a `}` once it is resolved: its text, and the result's artifact."""
        return {
            f"farm-{after[:24]}.svh": (artifacts.text(before), after)
            for before, after in self.resolved.items()
            if "}" in artifacts.text(after)
        }


@dataclass(frozen=True)
class Futil:
    """A user's program, as it was read from disk."""

    path: Path
    memories: tuple[Memory, ...]
    tree: FileTree

    def store(self, artifacts: Artifacts, memories: tuple[Memory, ...]) -> Program:
        """Puts its files in the store, and returns the program that names them."""
        stored = _store(self.tree, self.tree.texts, ".", artifacts)
        file = f"./{self.path.relative_to(self.tree.root())}"
        source = stored.pop(file)
        program = Program(source=source, memories=memories, ports=False, imports=stored, file=file)
        return _with_verilog(program, self.tree, artifacts)


def read_futil(path: Path) -> Futil:
    """Reads a program, and gives it the shape that the targets drive.

    Its top component is renamed `main`, and that component's `ref` memories become `@external`.
    """
    path = path.absolute()
    if ".." in path.parts:
        path = path.parent.resolve() / path.name
    tree = FileTree(path.parent)
    tree.add(path)
    components = {
        c: p for p, source in tree.sources.items() for c in source.definitions("component")
    }
    tops = [c for c in components if c.is_toplevel] or [c for c in components if c.name == "main"]
    if not tops:
        raise InputError(
            f"{path} has no top component named `main` in its {_line(tree.texts[path], None)} "
            'lines; name one so, mark one <"toplevel"=1>, or check that the file is complete'
        )
    top, memories = tops[0], []
    for statement in top.within("cells"):
        if (cell := statement.cell) and _is_external(cell):
            with located(
                f"{components[top]}:{_line(tree.texts[components[top]], statement.start)}"
            ):
                memories.append(_memory(cell))
    for place, source in tree.sources.items():
        tree.texts[place] = spliced(tree.texts[place], dict(_adaptations(source, top)))
    return Futil(path, tuple(memories), tree)


def with_library(
    programs: Mapping[str, Program], library: Path, artifacts: Artifacts
) -> dict[str, Program]:
    """Each program, with what it needs from the library that the compiler's digest leaves out."""
    library = library.resolve()

    @cache
    def read(imports: tuple[str, ...]) -> FileTree:
        tree = FileTree(library, is_library=True)
        for name in imports:
            if is_file(library / name):
                tree.add(library / name)
        return tree

    return {
        name: _with_tree(program, read(tuple(_outside_imports(program, artifacts))), artifacts)
        for name, program in programs.items()
    }


def _outside_imports(program: Program, artifacts: Artifacts) -> Iterator[str]:
    own = set(map(normpath, program.files))
    for name, digest in program.files.items():
        source = read_source(artifacts.text(digest), imports_only=True)
        for statement in source.definitions("import"):
            if normpath(f"{name}/../{statement.name}") not in own:
                yield statement.name


def _with_tree(program: Program, tree: FileTree, artifacts: Artifacts) -> Program:
    library = tree.home
    program = _with_verilog(program, tree, artifacts)
    beyond = {
        place: text
        for place, text in tree.texts.items()
        if not place.is_relative_to(library / "primitives")
        or tree.origins[place] != place.resolve()
    }
    if not beyond:
        return program
    folder = Path(_LIBRARY, library.relative_to(tree.root()))
    files = _store(tree, beyond, _LIBRARY, artifacts)
    return structs.replace(program, library=str(folder), library_files=files)


def _store(
    tree: FileTree, texts: Mapping[Path, str], folder: str, artifacts: Artifacts
) -> dict[str, str]:
    root, markers = tree.root(), {empty / ".keep": "" for empty in tree.empty_folders()}
    return {
        f"{folder}/{place.relative_to(root)}": artifacts.put_bytes(text.encode())
        for place, text in {**texts, **markers}.items()
    }


def _with_verilog(program: Program, tree: FileTree, artifacts: Artifacts) -> Program:
    put = artifacts.put_bytes
    resolved = {put(a.encode()): put(b.encode()) for a, b in tree.resolved.items() if a != b}
    data = {name: put(content) for name, content in tree.data.items()}
    return structs.replace(program, resolved=program.resolved | resolved, data=program.data | data)


def _adaptations(source: Source, top: Statement) -> Iterator[tuple[Statement, str]]:
    """The statements of one file that change, with their new texts."""
    names = {} if top.name == "main" else {top.name: "main", "main": f"main_in_{top.name}"}
    for component in source.definitions("component"):
        if (name := component.name) in names:
            yield component, component.text.replace(f"component {name}", f"component {names[name]}")
        for statement in component.within("cells"):
            if not (cell := statement.cell):
                continue
            if cell.prototype in names:
                yield statement, str(cell._replace(prototype=names[cell.prototype]))
            elif component is top and cell.is_marked("ref") and cell.memory:
                marks = cell.marks.rpartition("ref")[0] + "@external " * (
                    not cell.is_marked("external")
                )
                yield statement, str(cell._replace(marks=marks))


def _is_external(cell: CellDeclaration) -> bool:
    # Calyx, too, takes any primitive with `mem` in its name for a memory.
    return "mem" in cell.prototype and (cell.is_marked("external") or cell.is_marked("ref"))


def _memory(cell: CellDeclaration) -> Memory:
    name, primitive = cell.name, cell.prototype
    if not cell.memory:
        raise UnsupportedError(
            f"{name} is a {primitive}; use seq_mem, comb_mem or dyn_mem, of one to four dimensions"
        )
    if not (name.isascii() and name.isidentifier()):
        raise UnsupportedError(
            f"{name} is no name for Verilog; use letters, digits and underscores"
        )
    family, rank = cell.memory
    numbers = [int(word[:99]) for word in cell.arguments if word.isdecimal()]
    if len(numbers) != 1 + 2 * rank:
        raise UnsupportedError(
            f"{name} has {len(numbers)} parameters; a {primitive} takes {1 + 2 * rank}"
        )
    width, *shape = numbers[: 1 + rank]
    if not 1 <= width <= MAX_WIDTH or not 1 <= prod(shape) * -(-width // 32) <= MAX_ELEMENTS:
        raise UnsupportedError(
            f"{name} is empty or too large; the limits are {MAX_WIDTH} bits a word and 1 GiB"
        )
    return Memory(name, width, "free", tuple(shape), "seq" if family in ("seq", "dyn") else "comb")


def _line(text: str, position: int | None) -> int:
    return text.count("\n", 0, position) + 1
