"""Shrinks a user's own program. The remedy that blame found says what each variant should give."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import (
    Source,
    Statement,
    parse_source,
    read_futil,
    with_fewer_repeats,
    with_smaller_literals,
    with_smaller_memory,
    without_condition,
    write_sources,
)
from farm.design import Image, Memory
from farm.diagnose.cases import Case
from farm.diagnose.minimization import flatten_rows, minimize
from farm.diagnose.reduction.variants import Variants, with_memories
from farm.errors import InputError
from farm.plan import Bits

_log = logging.getLogger(__name__)


class DesignReducer:
    """Edits a program's text and data, and keeps each edit that `variants` accepts."""

    def __init__(self, variants: Variants, artifacts: Artifacts) -> None:
        self._variants, self._artifacts = variants, artifacts

    def shrink(self) -> None:
        """Shrinks until no edit helps. `variants` keeps the progress, in case time runs out."""
        if parse_source(self._text) and self._accept_text(self._source().write(), force=True):
            self._shrink_fully()
            while not self._variants.settle():
                self._shrink_fully()

    def _shrink_fully(self) -> None:
        while True:
            before = self._text
            self._cap(with_fewer_repeats, (2, 64, 8192))
            self._drop(lambda source: [[s] for s in source.statements("control")])
            self._drop(lambda source: [source.uses(s) for s in source.statements("cells")])
            self._cap(with_smaller_literals, (1,))
            self._unwrap()
            self._cap(with_smaller_memory, (1, 4, 64, 4096))
            self._drop(lambda source: [[s] for s in source.statements("wires")])
            self._drop(lambda source: [[s] for s in source.root.children or ()])
            if self._text == before:
                break
        for memory in self._case.program.memories:
            image = self._artifacts.array(self._bits(memory.name).image)
            flatten_rows(image, 0, partial(self._accept_image, memory.name))

    @property
    def _case(self) -> Case:
        return self._variants.latest

    @property
    def _text(self) -> str:
        return self._artifacts.text(self._case.program.source)

    def _source(self) -> Source:
        source = parse_source(self._text)
        assert source
        return source

    def _drop(self, units_of: Callable[[Source], list[list[Statement]]]) -> None:
        source = self._source()
        units = units_of(source)

        def suffices(kept: list[int]) -> bool:
            gone = set(range(len(units))) - set(kept)
            return self._accept_text(source.write({s for at in gone for s in units[at]}))

        minimize(range(len(units)), suffices)

    def _edit(self, source: Source, edits: dict[Statement, str]) -> None:
        """Makes as many of the edits as the failure survives."""

        def suffices(spared: list[Statement]) -> bool:
            made = {statement: text for statement, text in edits.items() if statement not in spared}
            return self._accept_text(source.write(edit=lambda s: made.get(s, s.text)))

        minimize(list(edits), suffices)

    def _unwrap(self) -> None:
        source = self._source()
        heads = {s: without_condition(s) for s in source.statements("control")}
        self._edit(source, {statement: head for statement, head in heads.items() if head})

    def _cap(self, rewrite: Callable[[Statement, int], str], caps: Sequence[int]) -> None:
        for most in caps:
            source = self._source()
            texts = {s: rewrite(s, most) for s in source.root.walk()}
            self._edit(source, {s: text for s, text in texts.items() if text != s.text})

    def _bits(self, name: str) -> Bits:
        memories = self._case.program.memories
        bindings = zip(memories, self._case.tile.bindings, strict=True)
        load = next(binding.load for memory, binding in bindings if memory.name == name)
        assert isinstance(load, Bits)
        return load

    def _accept_text(self, text: str, force: bool = False) -> bool:
        if text == self._text and not force:
            return True
        case, lines = self._case.with_source(text, self._artifacts), self._text.count("\n")
        program = case.program
        with self._artifacts.scratch() as folder:
            write_sources(program, self._artifacts, folder)
            try:
                memories = read_futil(folder / program.file).memories
            except InputError:
                return False
        loads = [self._cropped(self._bits(memory.name), memory) for memory in memories]
        accepted = bool(memories) and self._variants.offer(
            with_memories(case, memories, loads, loads)
        )
        if accepted and text.count("\n") < lines:
            _log.info("still fails with %d lines", text.count("\n"))
        return accepted

    def _accept_image(self, name: str, image: Image) -> bool:
        memories = self._case.program.memories
        changed = structs.replace(self._bits(name), image=self._artifacts.put_array(image))
        loads = [changed if m.name == name else self._bits(m.name) for m in memories]
        return self._variants.offer(with_memories(self._case, memories, loads, loads))

    def _cropped(self, bits: Bits, memory: Memory) -> Bits:
        if bits.shape == memory.shape:
            return bits
        image = self._artifacts.array(bits.image).reshape(*bits.shape, -1)
        part = image[tuple(map(slice, memory.shape))].reshape(prod(memory.shape), -1)
        return structs.replace(bits, image=self._artifacts.put_array(part), shape=memory.shape)
