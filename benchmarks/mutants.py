"""Chooses faults in the source of Calyx's passes by a seeded rule, and builds them into one binary.

Each fault waits behind a number that is part of the binary, so a faulty compiler is a patched copy.
The source comes from cargo's registry, and stays in the folder of the build.
"""

import json
import random
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from farm.toolchain import PINNED_VERSION
from farm.toolchain.releases import crate_sources, run_cargo

SOUND, TRACING = 0, 9999
"""Numbers of no fault. Under the second, the compiler prints the faults whose places it passes."""

# These only accept or refuse a program.
_CHECKS = {"well-formed", "papercut"}
# The analyses that serve one pass, or two that work as one.
_ANALYSES = {
    "compaction_analysis.rs": ("static-promotion",),
    "compute_static.rs": ("static-inference", "static-promotion"),
    "dataflow_order.rs": ("canonicalize",),
    "dominator_map.rs": ("infer-share",),
    "inference_analysis.rs": ("static-inference", "static-promotion"),
    "live_range_analysis.rs": ("cell-share",),
    "node_analysis.rs": ("infer-share",),
    "promotion_analysis.rs": ("static-promotion",),
    "schedule_conflicts.rs": ("cell-share",),
    "static_par_domination.rs": ("infer-share",),
    "static_par_timing.rs": ("cell-share",),
    "variable_detection.rs": ("cell-share",),
}
_IDLE_FUNCTIONS = re.compile(r"name|description|opts|fmt|display|print_\w+")
_OPERATORS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "+": "-", "-": "+", "*": "+", "&&": "||", "||": "&&", "&": "|", "|": "&",
}  # fmt: skip
_METHODS = {"min": "max", "max": "min", "any": "all", "all": "any", "and": "or", "or": "and"}
_MARK = b"planted fault "
_SWITCH = f"""
static PLANTED: [u8; {len(_MARK) + 4}] = *b"{_MARK.decode()}0000";
pub(crate) fn planted(number: u32) -> bool {{
    use std::sync::atomic::{{AtomicBool, Ordering}};
    const UNSEEN: AtomicBool = AtomicBool::new(false);
    static SEEN: [AtomicBool; {TRACING}] = [UNSEEN; {TRACING}];
    let mut chosen = 0;
    for digit in &PLANTED[{len(_MARK)}..] {{
        chosen = 10 * chosen + u32::from(unsafe {{ std::ptr::read_volatile(digit) }} - b'0');
    }}
    if chosen == {TRACING} && !SEEN[number as usize].swap(true, Ordering::Relaxed) {{
        eprintln!("reached {{number}}");
    }}
    chosen == number
}}
"""


class Mutant(msgspec.Struct, frozen=True):
    """One fault: other text for a span of bytes in a file of calyx-opt."""

    file: str
    line: int
    start: int
    end: int
    kind: str
    wrong: str
    passes: tuple[str, ...]
    """Blame is right if it names one of these."""
    number: int = 0

    @property
    def half(self) -> str:
        return "seen" if self.number % 2 else "unseen"

    def __str__(self) -> str:
        return f"{self.number:3} {Path(self.file).name}:{self.line} {self.kind}"


def fetch_sources(folder: Path) -> Path:
    """The folder of the pinned release's own crate, with calyx-opt beside it."""
    if not (folder / "sources").is_dir():
        crate_sources("calyx", f"={PINNED_VERSION}", folder)
    return folder / "sources/calyx"


def choose(crate: Path, pipeline: Sequence[str], seed: int, count: int) -> list[Mutant]:
    """A sample of all possible faults in those passes, of which no two overlap."""
    possible = [
        each for file in sorted(crate.glob("src/*/**/*.rs")) for each in _in_file(crate, file)
    ]
    possible = [each for each in possible if set(each.passes) & set(pipeline) - _CHECKS]
    random.Random(seed).shuffle(possible)
    chosen: list[Mutant] = []
    for new in possible:
        if not any(m.file == new.file and m.start < new.end and new.start < m.end for m in chosen):
            chosen.append(msgspec.structs.replace(new, number=len(chosen) + 1))
    return chosen[:count]


def build(folder: Path, mutants: Sequence[Mutant]) -> list[Mutant]:
    """Builds the compiler that holds them, and returns those that Rust accepts."""
    main, crate = fetch_sources(folder), folder / "calyx-opt"
    shutil.copytree(main.with_name("calyx-opt"), crate, dirs_exist_ok=True)
    arguments = ["build", "--release", "--message-format=json", "--target-dir", "../../objects"]
    for setting in (
        f"patch.crates-io.calyx-opt.path={json.dumps(str(crate))}",
        "profile.release.opt-level=1",
        "profile.release.lto='off'",
    ):
        arguments += ["--config", setting]
    while True:
        spans = _plant(main.with_name("calyx-opt"), crate, mutants)
        # The build writes an older release's primitives, which must not be found from the binaries.
        log = run_cargo(arguments, main, library=folder / "unused").log
        messages = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
        if messages and messages[-1].get("success"):
            return list(mutants)
        errors = [m["message"] for m in messages if m.get("message", {}).get("level") == "error"]
        refused = {number for error in errors for number in _culprits(error, spans)}
        if not refused:
            raise RuntimeError(log + "".join(error["rendered"] for error in errors))
        mutants = [each for each in mutants if each.number not in refused]


def compiler_with(folder: Path, number: int) -> Path:
    """A copy of the built compiler in which that fault acts."""
    binary = folder / f"compilers/calyx-{number}"
    if not binary.exists():
        built = (folder / "objects/release/calyx").read_bytes()
        assert built.count(_MARK + b"0000") == 1
        binary.parent.mkdir(exist_ok=True)
        binary.write_bytes(built.replace(_MARK + b"0000", _MARK + b"%04d" % number))
        binary.chmod(0o755)
    return binary


def _in_file(crate: Path, file: Path) -> Iterator[Mutant]:
    source = file.read_bytes()
    named = re.search(rb'fn name\(\)[^"]*"([\w-]+)"', source)
    passes = (named[1].decode(),) if named else _ANALYSES.get(file.name, ())
    name = str(file.relative_to(crate))
    for node in _code(Parser(Language(tree_sitter_rust.language())).parse(source).root_node):
        line = source.count(b"\n", 0, node.start_byte) + 1
        for kind, wrong in _changes(node):
            yield Mutant(name, line, node.start_byte, node.end_byte, kind, wrong, passes)


def _code(node: Node) -> Iterator[Node]:
    """Every node that runs as part of a pass: no test, pattern, constant or text for people."""
    for child in node.named_children:
        if child.type in ("mod_item", "const_item", "attribute_item") or "pattern" in child.type:
            continue
        if child.type == "function_item" and _IDLE_FUNCTIONS.fullmatch(_field(child, "name")):
            continue
        yield child
        if child.type != "macro_invocation":
            yield from _code(child)


def _changes(node: Node) -> Iterator[tuple[str, str]]:
    """The faults that fit a node, each as its kind and its text."""
    text, parent = _text(node), node.parent
    if node == parent.child_by_field_name("condition") and not node.type.startswith("let_"):
        yield "negated condition", f"!({text})"
    if node.type == "binary_expression":
        left, operator, right = (_field(node, name) for name in ("left", "operator", "right"))
        if operator in _OPERATORS:
            yield "other operator", f"({left}) {_OPERATORS[operator]} ({right})"
        if operator in ("-", "<", "<=", ">", ">="):
            yield "swapped operands", f"({right}) {operator} ({left})"
        if operator in ("&&", "||", "&", "|", "+", "-"):
            yield "dropped operand", left
        if operator in ("&&", "||", "&", "|"):
            yield "dropped operand", right
    elif node.type == "integer_literal" and parent.type != "field_expression":
        yield "off by one", f"{text} + 1"
    elif node.type == "boolean_literal":
        yield "negated condition", f"!{text}"
    elif node.type == "unary_expression" and text.startswith("!"):
        yield "negated condition", text[1:]
    elif node.type == "call_expression":
        function = _field(node, "function")
        method = re.search(r"\w*$", function)[0]
        if method in _METHODS:
            other = function.removesuffix(method) + _METHODS[method]
            yield "other operator", other + _field(node, "arguments")
    elif node.type == "macro_invocation" and _field(node, "macro").endswith("guard"):
        if found := re.search(r" ([<>]=?|[=!]=) ", text):
            yield "other operator", text.replace(found[0], f" {_OPERATORS[found[1]]} ")
    elif node.type == "expression_statement" and text.endswith(";"):
        action = node.named_children[0].type
        if action.startswith(("call", "assignment", "compound_assignment", "continue")):
            yield "dropped statement", ""


def _text(node: Node) -> str:
    return node.text.decode()


def _field(node: Node, name: str) -> str:
    return _text(node.child_by_field_name(name))


def _plant(clean: Path, crate: Path, mutants: Sequence[Mutant]) -> dict[int, tuple[str, range]]:
    """Writes the crate with the faults in it, and returns where each then stands."""
    spans = {}
    for file in clean.glob("src/**/*.rs"):
        name, source = str(file.relative_to(clean)), file.read_bytes()
        text, done = b"", 0
        for each in sorted((m for m in mutants if m.file == name), key=lambda m: m.start):
            text += source[done : each.start]
            right = source[each.start : each.end].decode()
            both = f"(if crate::planted({each.number}) {{ {each.wrong} }} else {{ {right} }})"
            written = (both + ";" * right.endswith(";")).encode()
            spans[each.number] = str(crate / name), range(len(text), len(text) + len(written))
            text, done = text + written, each.end
        switch = _SWITCH.encode() if name == "src/lib.rs" else b""
        (crate / name).write_bytes(text + source[done:] + switch)
    return spans


def _culprits(error: dict, spans: dict[int, tuple[str, range]]) -> list[int]:
    """The fault that lies nearest to where Rust reports an error."""
    distances = []
    for place in error["spans"]:
        while place["expansion"]:
            place = place["expansion"]["span"]
        for number, (file, span) in spans.items():
            if file.endswith(place["file_name"]):
                gap = max(span.start - place["byte_end"], place["byte_start"] - span.stop, 0)
                distances.append((gap, number))
    return [min(distances)[1]] if distances else []
