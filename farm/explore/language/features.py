"""The features of Calyx that a generated program can have, and which of them one does have."""

from collections.abc import Iterator

from farm.explore.language.primitives import GUARD_OPERATORS, SIGNED_OPERATORS
from farm.explore.language.rules import Surroundings, inputs_of
from farm.explore.language.tree import (
    ComponentTree,
    During,
    Either,
    Enable,
    If,
    Invoke,
    Number,
    Operation,
    Par,
    Part,
    ProgramTree,
    Rendezvous,
    Repeat,
    Seq,
    Stopwatch,
    Syntax,
    Timed,
    While,
    Wired,
    WordRead,
    Write,
    find,
    is_plain,
    walk,
)

PROGRAM_FEATURES = {
    **dict.fromkeys(("par", "if", "while", "repeat", "with", "invoke", "guards"), 0.6),
    **dict.fromkeys(("static-groups", "static-seq", "static-par", "static-if"), 0.6),
    **dict.fromkeys(("static-repeat", "static-invoke", "timing-guards", "components"), 0.6),
    **dict.fromkeys(("static-components", "ref-cells", "state", "bound", "inline"), 0.5),
    **dict.fromkeys(("output-bindings", "lockstep", "computed-addresses", "nets"), 0.4),
    **dict.fromkeys(("chained-groups", "joint-writes", "conditional-writes", "wires"), 0.4),
    **dict.fromkeys(("seq-memories", "multipliers", "zero-trips", "repeated-groups"), 0.4),
    **dict.fromkeys(("logic", "signed", "bits", "constant-cells", "comb-components"), 0.25),
    **dict.fromkeys(("continuous-readers", "fed-registers", "dead-code", "new-fsm"), 0.25),
    **dict.fromkeys(("promotable", "reused-cells", "empty-control", "stopwatches"), 0.25),
    **dict.fromkeys(("dividers", "local-memories", "many-dimensions", "reset-values"), 0.15),
    "static-main": 0.12,
    "barriers": 0.1,
}
"""Each with the share of programs that may use it."""


def features_of(specimen: ProgramTree) -> set[str]:
    found = {name for node in walk(specimen) for name, has in _features(node).items() if has}
    return found | set(_features_in_context(specimen))


def _features(node: Syntax) -> dict[str, object]:
    static = "static-" * getattr(node, "static", False)
    found: dict[str, object] = {"new-fsm": getattr(node, "new_fsm", False)}
    match node:
        case Number():
            found["constant-cells"] = node.cell
        case Operation(op=op):
            found["guards"], found["signed"] = op in GUARD_OPERATORS, op in SIGNED_OPERATORS
            found["logic"] = op in ("std_and", "std_or", "std_not", "std_mux")
            found["bits"] = op.endswith(("sh", "cat", "bit_slice"))
        case Wired():
            found["continuous-readers" if node.continuous else "wires"] = True
        case WordRead() | Write():
            found["computed-addresses"] = not all(isinstance(i, Number) for i in node.address)
            found["conditional-writes"] = isinstance(node, Write) and node.when
        case Enable():
            found |= {"chained-groups": node.then, "joint-writes": node.also}
            found |= {"dead-code": node.unused, "promotable": node.hinted}
        case Invoke():
            found |= {
                f"{static}invoke": True,
                "with": not all(map(is_plain, inputs_of(node.action))),
            }
        case Seq():
            found |= {
                "static-seq": node.static and node.steps,
                "empty-control": Seq() in node.steps,
            }
        case Par():
            found[f"{static}par"] = True
        case If():
            found |= {f"{static}if": True, "with": not is_plain(node.condition)}
        case While():
            found |= {"while": True, "with": not is_plain(node.condition)}
            found |= {"bound": node.bound is not None, "zero-trips": node.bound == 0}
        case Repeat():
            found |= {f"{static}repeat": True, "zero-trips": not node.count}
        case Part():
            found |= {"ref-cells": node.ref, "inline": node.inline, "fed-registers": node.fed}
            found |= {"nets": node.kind == "net", "output-bindings": node.kind == "outlet"}
            found |= {"seq-memories": node.kind == "seq_mem", "many-dimensions": node.shape[1:]}
            found["local-memories"] = node.shape and not (node.contents or node.ref)
            found["multipliers" if "mult" in node.prototype else "dividers"] = node.kind == "unit"
        case ComponentTree():
            found["components" if node.timing == "dynamic" else f"{node.timing}-components"] = (
                node.name != "main"
            )
            found["reset-values" if node.name == "main" else "state"] = any(
                p.reset for p in node.parts
            )
            found["reused-cells"] = node.thrifty
        case _ if type(node) in _BY_TYPE:
            found[_BY_TYPE[type(node)]] = True
    return found


_BY_TYPE = {
    Either: "guards",
    During: "timing-guards",
    Timed: "static-groups",
    Rendezvous: "barriers",
    Stopwatch: "stopwatches",
}


def _features_in_context(specimen: ProgramTree) -> Iterator[str]:
    if Surroundings(specimen.main.cells, specimen.named).latency(specimen.main.control) is not None:
        yield "static-main"
    for component in specimen.components:
        around = Surroundings(component.cells, specimen.named)
        groups = find(component.control, Enable)
        if len(set(groups)) < len(groups):
            yield "repeated-groups"
        if any(around.exchanged(par.arms) for par in find(component.control, Par) if par.static):
            yield "lockstep"
