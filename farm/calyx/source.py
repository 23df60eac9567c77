"""The one reader of Calyx text: a tree of statements, which can be searched, cut and written out.

It knows braces, semicolons and comments, so it takes syntax that it has never seen. Calyx itself
judges whether a program is valid.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
# Attributes such as @pos{3} and <"pos"={3}> have braces too, and open no block.
_MARK = re.compile(
    r'"[^"\n]*"(?:\s*=\s*\{[^{}]*\})?|@\w+\s*\{[^{}]*\}|#\{.*?(?:\}#|\Z)|[{};]', re.DOTALL
)
_WORD = re.compile(r"[A-Za-z_][\w'-]*")
_DECLARED = re.compile(
    r"(?:comb\s+|static\s*<\s*\d+\s*>\s*)*(group|component|primitive)\s+([\w'-]+)\s*(<[^<>]*>)?"
)
_FILE = re.compile(r'(import|extern)\s*"([^"\n]+)"')
_CELL = re.compile(
    r"((?:@\s*\w++\s*(?:\([^()]*\)|\{[^{}]*\})?\s*)*+(?:ref\s+)?)"
    r"([\w'-]++)\s*=\s*([\w'-]++)\s*\(([^()]*)\)"
)
_MEMORY = re.compile(r"(seq|dyn|comb|std)_mem_d([1-4])")
_SECTIONS = ("cells", "wires", "control")
_DEEPEST = 200


class CellDeclaration(NamedTuple):
    """A line of a `cells` section, such as `@external x = seq_mem_d1(8, 2, 1);`."""

    marks: str
    """The attributes and the `ref` before its name."""
    name: str
    prototype: str
    arguments: list[str]

    def is_marked(self, word: str) -> bool:
        return word in _WORD.findall(self.marks)

    @property
    def memory(self) -> tuple[str, int] | None:
        """The family, such as `seq`, and the number of dimensions, if it is a standard memory."""
        known = _MEMORY.fullmatch(self.prototype)
        return (known[1], int(known[2])) if known else None

    def __str__(self) -> str:
        return f"{self.marks}{self.name} = {self.prototype}({', '.join(self.arguments)});"


@dataclass(eq=False, slots=True)
class Statement:
    """A statement or a block. A primitive or an `extern` is one statement, as it was written."""

    text: str
    """With the semicolon, or for a block, what stands before its brace."""
    children: "list[Statement] | None" = None
    section: str = ""
    """`cells`, `wires` or `control`, for what lies within one."""
    start: int = 0
    end: int = 0
    """Where `text` stands in the file."""

    @property
    def kind(self) -> str:
        """`import`, `extern`, `component`, `primitive`, `group`, or nothing."""
        found = _FILE.match(self.text) or _DECLARED.match(self.text)
        return found[1] if found else ""

    @property
    def name(self) -> str:
        """What it declares, or the file that it names, if either."""
        found = _FILE.match(self.text) or _DECLARED.match(self.text)
        return cell.name if (cell := self.cell) else found[2] if found else ""

    @property
    def cell(self) -> CellDeclaration | None:
        if not (found := self.section == "cells" and _CELL.match(self.text)):
            return None
        return CellDeclaration(
            found[1], found[2], found[3], [a.strip() for a in found[4].split(",")]
        )

    @property
    def is_toplevel(self) -> bool:
        found = _DECLARED.match(self.text)
        return bool(found and '"toplevel"' in (found[3] or ""))

    @property
    def body(self) -> str:
        """The Verilog of a primitive that has its own."""
        return self.text.rpartition("{")[2].removesuffix("}").strip()

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.text)

    def within(self, section: str) -> "list[Statement]":
        """What stands directly in that section of a component."""
        blocks = (block for block in self.children or () if block.text == section)
        return [statement for block in blocks for statement in block.children or ()]

    def walk(self) -> Iterator["Statement"]:
        waiting = list(reversed(self.children or ()))
        while waiting:
            yield (statement := waiting.pop())
            waiting += reversed(statement.children or ())


@dataclass
class Source:
    """One file of Calyx, without its comments and its metadata."""

    root: Statement
    is_whole: bool
    """Whether its braces match, and nest no deeper than can be written out again."""

    def definitions(self, *kinds: str) -> list[Statement]:
        """The outermost statements of those kinds."""
        return [statement for statement in self.root.children or () if statement.kind in kinds]

    def write(
        self,
        dropped: Collection[Statement] = (),
        edit: Callable[[Statement], str] = lambda statement: statement.text,
        prune: bool = True,
    ) -> str:
        """The text, less what is dropped.

        With `prune`, groups and cells that nothing names go too, as Calyx refuses an unused group.
        """
        gone = set(dropped)
        for component in self.root.children or ():
            while prune and (unused := _unused(component, gone, edit)):
                gone |= unused
        return "".join(_lines(self.root, gone, edit, 0))


def read_source(original: str, imports_only: bool = False) -> Source:
    """Reads any text, as far as it goes, or only up to its first block."""
    text = _COMMENT_OR_STRING.sub(lambda m: m[0] if m[0][0] == '"' else " " * len(m[0]), original)
    root = Statement("", [])
    stack, position, opaque, sound = [root], 0, 0, True
    for mark in _MARK.finditer(text):
        sign, parent = mark[0], stack[-1]
        assert parent.children is not None
        if sign not in "{};" or (opaque and (opaque := opaque + (sign == "{") - (sign == "}"))):
            continue
        if imports_only and sign == "{":
            break
        head = text[position : mark.start()].lstrip()
        start, end = mark.start() - len(head), mark.end()
        section = parent.text if len(stack) == 3 and parent.text in _SECTIONS else parent.section
        statement = Statement(" ".join(head.split()), None, section, start, mark.start())
        if parent is root and sign != ";" and statement.kind in ("primitive", "extern"):
            # A primitive's body is Verilog, and stays whole.
            if opaque := int(sign == "{"):
                continue
            parent.children.append(Statement(original[start:end], None, "", start, end))
        elif sign == "{":
            statement.children = []
            parent.children.append(statement)
            stack.append(statement)
            sound &= len(stack) < _DEEPEST
        else:
            if head:
                statement.text += ";" * (sign == ";")
                parent.children.append(statement)
            if sign == "}":
                sound &= parent is not root
                del stack[max(len(stack) - 1, 1) :]
        position = end
    return Source(root, sound and len(stack) == 1 and not opaque)


def parse_source(text: str) -> Source | None:
    """The tree of a text that can be cut and written out again, or else None."""
    source = read_source(text)
    return source if source.is_whole else None


def spliced(text: str, edits: Mapping[Statement, str]) -> str:
    """The text with some of its statements replaced. No other line moves or changes."""
    for statement in sorted(edits, key=lambda statement: -statement.start):
        breaks = "\n" * text.count("\n", statement.start, statement.end)
        new = edits[statement].removesuffix(";") + breaks
        text = text[: statement.start] + new + text[statement.end :]
    return text


def _living(parent: Statement, gone: Collection[Statement]) -> Iterator[Statement]:
    orphaned = False
    for child in parent.children or ():
        # An `else` goes with its `if`.
        orphaned = child in gone or (orphaned and child.text == "else")
        if not orphaned:
            yield child


def _descendants(parent: Statement, gone: Collection[Statement]) -> Iterator[Statement]:
    for child in _living(parent, gone):
        yield child
        yield from _descendants(child, gone)


def _unused(
    component: Statement, gone: Collection[Statement], edit: Callable[[Statement], str]
) -> set[Statement]:
    living = list(_descendants(component, gone))
    everywhere = Counter(word for s in living for word in _WORD.findall(edit(s)))
    enabled = {word for s in living if s.section == "control" for word in _WORD.findall(edit(s))}
    groups = {s for s in living if s.section == "wires" and s.name and s.name not in enabled}
    holes = {word for s in living for word in re.findall(r"([\w'-]+)\[go\]", edit(s))}
    cells = {s for s in living if s.section == "cells" and everywhere[s.name] == 1}
    return {s for s in groups if s.name not in holes} | {
        s for s in cells if not {"external", "ref"} & set(s.words)
    }


def _lines(
    parent: Statement, gone: Collection[Statement], edit: Callable[[Statement], str], depth: int
) -> Iterator[str]:
    indent = "  " * depth
    for child in _living(parent, gone):
        if child.children is None:
            yield f"{indent}{edit(child)}\n"
        elif inner := list(_lines(child, gone, edit, depth + 1)):
            yield from (f"{indent}{edit(child)} {{\n", *inner, f"{indent}}}\n")
        else:
            yield f"{indent}{edit(child)} {{}}\n"
