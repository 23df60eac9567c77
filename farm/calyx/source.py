"""Calyx source as a tree of statements, for cutting. Calyx itself judges what is left."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
# Attributes such as @pos{3} have braces too, and open no block.
_MARK = re.compile(r'"[^"\n]*"|@\w+\{[^{}]*\}|#\{.*?\}#|[{};]', re.DOTALL)
_WORD = re.compile(r"[A-Za-z_][\w'-]*")
_OPAQUE = re.compile(r"\b(?:primitive|extern)\b")
_CELL = re.compile(r"([A-Za-z_][\w'-]*)\s*=\s*[\w'-]+\s*\([^()]*\)\s*;\Z")
_DECLARED = re.compile(r"\b(?:group|component|primitive)\s+([\w'-]+)")
_CONDITION = re.compile(r"\b(?:while|if|repeat)\s.*", re.DOTALL)
_SECTIONS = ("cells", "wires", "control")
_DEEPEST = 200


@dataclass(eq=False)
class Statement:
    text: str
    """With the semicolon, or for a block, what stands before its brace."""
    children: "list[Statement] | None" = None
    section: str = ""
    """`cells`, `wires` or `control`, for what lies within one."""

    @property
    def name(self) -> str:
        """What it declares, if anything."""
        found = (_CELL if self.section == "cells" else _DECLARED).search(self.text)
        return found[1] if found else ""

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.text)

    def walk(self) -> Iterator["Statement"]:
        for child in self.children or ():
            yield child
            yield from child.walk()


@dataclass
class Source:
    root: Statement = field(default_factory=lambda: Statement("", []))

    def statements(self, section: str) -> list[Statement]:
        return [statement for statement in self.root.walk() if statement.section == section]

    def uses(self, cell: Statement) -> list[Statement]:
        """The cell, and the assignments and invocations of its component that name it."""
        owner = next(top for top in self.root.children or () if cell in top.walk())
        port = re.compile(rf"(?<![\w'.-]){re.escape(cell.name)}\s*[.\[(]")
        leaves = (s for s in owner.walk() if s.children is None and s.section != "cells")
        return [cell, *(statement for statement in leaves if port.search(statement.text))]

    def write(
        self,
        dropped: Collection[Statement] = (),
        edit: Callable[[Statement], str] = lambda statement: statement.text,
    ) -> str:
        """Groups and cells that nothing names go too, since Calyx refuses an unused group."""
        gone = set(dropped)
        for component in self.root.children or ():
            while unused := _unused(component, gone, edit):
                gone |= unused
        return "".join(_lines(self.root, gone, edit, 0))


def parse_source(text: str) -> Source | None:
    """None if its braces do not match, or nest too deeply."""
    text = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", text)
    source = Source()
    stack, start, opaque = [source.root], 0, 0
    for mark in _MARK.finditer(text):
        sign, parent = mark[0], stack[-1]
        assert parent.children is not None
        if sign not in "{};":
            continue
        if opaque or (sign == "{" and len(stack) == 1 and _OPAQUE.search(text, start, mark.end())):
            # A primitive's body is Verilog, and stays whole.
            opaque += {"{": 1, "}": -1, ";": 0}[sign]
            if not opaque:
                parent.children.append(Statement(text[start : mark.end()].strip()))
                start = mark.end()
            continue
        head, start = " ".join(text[start : mark.start()].split()), mark.end()
        section = parent.text if len(stack) == 3 and parent.text in _SECTIONS else parent.section
        if sign == "{":
            stack.append(Statement(head, [], section))
            parent.children.append(stack[-1])
        elif head:
            parent.children.append(Statement(f"{head};", None, section))
        if sign == "}":
            stack.pop()
        if not 0 < len(stack) < _DEEPEST:
            return None
    return source if len(stack) == 1 and not opaque else None


def without_condition(statement: Statement) -> str | None:
    """The head that runs a loop's or a branch's body once."""
    plain = _CONDITION.sub("seq", statement.text)
    return plain if statement.children and plain != statement.text else None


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
