"""Shrinks the text and the data of a Calyx program, for as long as it still fails."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import prod
from os.path import normpath
from pathlib import Path

import numpy as np
from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import parse_source, read_futil, read_source, write_sources
from farm.design import Image, Memory
from farm.diagnose.cases import Case
from farm.diagnose.minimization import flatten_rows
from farm.diagnose.reduction import edits
from farm.diagnose.reduction.circuits import Circuit, read_signatures
from farm.diagnose.reduction.edits import Edit, edited
from farm.diagnose.reduction.variants import Variants, with_memories
from farm.errors import InputError
from farm.plan import Bits
from farm.text import decode
from farm.toolchain import raise_if_cancelled

_log = logging.getLogger(__name__)

_Edits = Callable[[Circuit], list[Edit]]
_MEMORY_SIZES = (1, 4, 64, 4096)


class DesignReducer:
    """Edits a program's text and data, and keeps each edit that `variants` accepts."""

    def __init__(self, variants: Variants, artifacts: Artifacts) -> None:
        self._variants, self._artifacts = variants, artifacts
        build = variants.latest.build
        files = Path(build.compiler.library, "primitives").rglob("*.futil")
        texts = [decode(file.read_bytes()) for file in files]
        self._library = read_signatures(
            [*texts, *map(artifacts.text, build.program.files.values())]
        )
        self._tidy = self._flatten = False
        """Whether each variant is tidied, and flattened too. Some failures need what would go."""
        self._refused: set[str] = set()
        """The texts and the single edits that were tried in vain."""

    def shrink(self) -> None:
        """Shrinks until no edit helps. `variants` keeps the progress, in case time runs out."""
        self._variants.start()
        while source := parse_source(self._artifacts.text(self._case.program.source)):
            self._circuit = Circuit(source.write(prune=False), self._library)
            self._shrink_fully()
            if self._variants.settle():
                return

    def _shrink_fully(self) -> None:
        self._paste_imports()
        self._isolate()
        while True:
            before = self._circuit
            self._refused = {text for text in self._refused if "\n" in text}
            self._sweep([partial(_of_kind, kind) for kind in edits.CUTS], coarse=True)
            self._sweep([partial(_of_kind, kind) for kind in edits.TRIMS])
            if self._circuit is before:
                break
        self._sweep(
            [_definitions, *(partial(edits.smaller_memories, most=n) for n in _MEMORY_SIZES)]
        )
        for memory in self._case.program.memories:
            image = self._artifacts.array(self._loads[memory.name].image)
            flatten_rows(image, 0, partial(self._offer_image, memory.name))

    def _sweep(self, kinds: list[_Edits], coarse: bool = False) -> None:
        """Tries all edits of each kind at once, then in halves, and so on down to single ones.

        The kinds take turns, since one often removes at a stroke what another would pick through.
        """
        pieces, finest = 1, False
        while not finest:
            self._flatten = self._flatten or self._takes_tidying(flatten=True)
            self._tidy = self._tidy or self._flatten or self._takes_tidying(flatten=False)
            finest = True
            for kind in kinds:
                finest &= self._try_pieces(kind, pieces)
            if coarse:
                self._try_whole_changes(pieces)
            pieces *= 2

    def _takes_tidying(self, flatten: bool) -> bool:
        tidier = self._circuit.tidied(flatten)
        return tidier.text == self._circuit.text or self._accept(tidier)

    def _try_pieces(self, kind: _Edits, pieces: int) -> bool:
        """Tries a kind's edits in so many pieces. Returns whether each was then a single edit."""

        def untried() -> list[Edit]:
            return [edit for edit in kind(self._circuit) if edit.key not in self._refused]

        left, start = untried(), 0
        size = max(-(-len(left) // pieces), 1)
        while piece := left[start : start + size]:
            if self._accept(edited(self._circuit, piece)):
                left = untried()
            elif len(piece) == 1:
                self._refused.add(left.pop(start).key)
            else:
                start += size
        return size == 1

    def _try_whole_changes(self, pieces: int) -> None:
        """Inlines components and taps values. No two such changes can be made together."""
        while any(map(self._accept, edits.inlinings(self._circuit))):
            pass
        while any(map(self._accept, self._tapped(4 * pieces))):
            pass

    def _tapped(self, count: int) -> Iterator[Circuit]:
        """A sample of the taps, in which the simple ones stand closest."""
        if taps := [tap for tap in edits.taps(self._circuit) if tap.key not in self._refused]:
            for place in np.unique(np.geomspace(1, len(taps), count).round().astype(int)):
                self._refused.add(taps[place - 1].key)
                yield edited(self._circuit, [taps[place - 1]])

    def _isolate(self) -> None:
        """Tries each component that `main` invokes alone, on the memories that the original left.

        A trial costs as much as its program is long, so the shortest goes first.
        """
        main = next((part for part in self._circuit.components if part.name == "main"), None)
        if main and len(self._circuit.components) > 2:
            actions = [statement for statement in main.control if statement.children is None]
            alone = (
                self._circuit.changed({s: None for s in actions if s is not call}).tidied()
                for call in main.invokes
            )
            shortest = sorted(alone, key=lambda circuit: circuit.size)
            any(self._accept(circuit, self._variants.results) for circuit in shortest)

    def _paste_imports(self) -> None:
        """Takes the user's other files into this one, where they can be cut too."""
        program = self._case.program
        files = {normpath(name): digest for name, digest in program.imports.items()}
        seen: set[str] = set()

        def pasted(text: str, name: str) -> tuple[list[str], str]:
            source, imports, bodies = read_source(text), [], []
            for statement in (lines := source.definitions("import")):
                if (path := normpath(f"{name}/../{statement.name}")) not in files:
                    imports.append(statement.text)
                elif path not in seen:
                    seen.add(path)
                    more, body = pasted(self._artifacts.text(files[path]), path)
                    imports += more
                    bodies.append(body)
            return imports, "".join([*bodies, source.write(lines, prune=False)])

        imports, body = pasted(self._circuit.text, program.file)
        if seen and self._offer(text := "\n".join([*dict.fromkeys(imports), body])):
            self._circuit = Circuit(text, self._library)

    @property
    def _case(self) -> Case:
        return self._variants.latest

    @property
    def _loads(self) -> dict[str, Bits]:
        pairs = self._case.simulation.bindings
        return {memory.name: b.load for memory, b in pairs if isinstance(b.load, Bits)}

    def _accept(self, circuit: Circuit, data: Mapping[str, Bits] | None = None) -> bool:
        """Keeps a variant that is smaller, reads nothing undriven that is new, and still fails."""
        raise_if_cancelled()
        circuit, known = circuit.tidied(self._flatten) if self._tidy else circuit, self._circuit
        if circuit.size >= known.size or circuit.text in self._refused:
            return False
        if not circuit.undriven_reads <= known.undriven_reads or not self._offer(
            circuit.text, data
        ):
            self._refused.add(circuit.text)
            return False
        if circuit.size[0] < known.size[0]:
            _log.info("still fails with %d lines", circuit.size[0])
        self._circuit = circuit
        return True

    def _offer(self, text: str, data: Mapping[str, Bits] | None = None) -> bool:
        case = self._case.with_source(text, self._artifacts)
        with self._artifacts.scratch() as folder:
            write_sources(case.program, self._artifacts, folder)
            try:
                futil = read_futil(folder / case.program.file)
            except InputError:
                return False
        memories, imports = futil.memories, case.program.imports
        if len(futil.tree.texts) == 1 and imports:
            alone = structs.replace(case.program, imports={})
            case = case.with_builds(lambda build: structs.replace(build, program=alone))
        if not memories or not all(memory.name in self._loads for memory in memories):
            return False
        loads = [self._fitted(memory, (data or self._loads)[memory.name]) for memory in memories]
        return self._variants.offer(with_memories(case, memories, loads, loads))

    def _offer_image(self, name: str, image: Image) -> bool:
        changed = structs.replace(self._loads[name], image=self._artifacts.put_array(image))
        loads, case = list((self._loads | {name: changed}).values()), self._case
        return self._variants.offer(with_memories(case, case.program.memories, loads, loads))

    def _fitted(self, memory: Memory, bits: Bits) -> Bits:
        """A memory's contents, cropped to its new shape. With a new width, they are zeros."""
        words = prod(memory.shape)
        was = next(old for old in self._case.program.memories if old.name == memory.name)
        if was.width != memory.width:
            zeros = np.zeros((words, memory.chunks), np.uint32)
            return Bits(image=self._artifacts.put_array(zeros), shape=memory.shape)
        if bits.shape == memory.shape:
            return bits
        image = self._artifacts.array(bits.image).reshape(*bits.shape, -1)
        part = image[tuple(map(slice, memory.shape))].reshape(words, -1)
        return structs.replace(bits, image=self._artifacts.put_array(part), shape=memory.shape)


def _of_kind(kind: edits.EditKind, circuit: Circuit) -> list[Edit]:
    return [edit for part in circuit.components for edit in kind(part)]


def _definitions(circuit: Circuit) -> list[Edit]:
    """Drops what stands beside `main`: imports, externs, primitives and components."""
    others = (s for s in circuit.source.root.children or () if s.name != "main")
    return [Edit(circuit.components[0], {statement: None}) for statement in others]
