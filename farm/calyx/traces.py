"""Follows a Calyx program through the passes, and tells which of them change it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from farm.calyx.stepper import Stepper
from farm.errors import UnsupportedError
from farm.hashing import hash_fields

# It only checks, so the dump that follows it is the program as it was read.
_HARMLESS = "well-formed"
# A dump holds the program once for each pass, and so is too long to be read as a tree.
_DEFINITION = re.compile(r"^(?:\S+ )?(?:component|primitive) ([^\s(\[<]+)", re.MULTILINE)
_ATTRIBUTE = re.compile(r'@(?!data\b)\w+(?:\(\d+\))?|<"[^>]*>')
_WORD = re.compile(r"[\w.']+|[^\s\w,]")


@dataclass(frozen=True)
class PassStep:
    """One run of one pass."""

    name: str
    changed: bool
    before: frozenset[str]
    after: frozenset[str]
    """The program's features."""


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of a program that ignore how Calyx's output varies from one run to the next."""

    exact: str
    """The same for programs that differ only in order."""
    rough: str
    """Also the same for those that differ in the numbers in their names."""


def trace(stepper: Stepper) -> list[PassStep]:
    """What each pass does to the program. Raises BuildError if Calyx refuses it."""
    pipeline = stepper.pipeline
    dump = stepper.run([_HARMLESS, *pipeline], "none", "--dump-ir")
    texts = ["\n".join(_in_use(copy)) for copy in split_dump(dump)]
    if len(texts) != len(pipeline) + 1:
        raise UnsupportedError(
            f"{stepper.calyx.compiler.path} runs other passes than it is asked to; "
            "give the compiler itself, not a wrapper that adds flags"
        )
    features = {text: detect_calyx_features(text) for text in set(texts)}
    return [
        PassStep(name, before != after, features[before], features[after])
        for name, (before, after) in zip(pipeline, pairwise(texts), strict=True)
    ]


def fingerprint(stepper: Stepper) -> Fingerprint:
    """The fingerprint of the program after the last pass."""
    *_, last = {}, *split_dump(stepper.run(stepper.pipeline, "calyx"))
    parts = [
        [sorted(_WORD.findall(line)) for line in _ATTRIBUTE.sub("", text).splitlines()]
        for text in _in_use(last)
    ]
    words = (word for part in parts for line in part for word in line)
    stems = Counter(word if word[0].isdigit() else re.sub(r"\d", "", word) for word in words)
    exact = sorted(sorted(part) for part in parts)
    return Fingerprint(hash_fields(exact), hash_fields(sorted(stems.items())))


def split_dump(dump: str) -> list[dict[str, str]]:
    """The copies of a program that Calyx printed, each as its definitions' texts by name.

    A new copy starts where a definition comes a second time.
    """
    copies: list[dict[str, str]] = []
    for found, after in pairwise([*_DEFINITION.finditer(dump), None]):
        assert found
        if not copies or found[1] in copies[-1]:
            copies.append({})
        copies[-1][found[1]] = dump[found.start() : after.start() if after else None]
    return copies


def _in_use(definitions: dict[str, str]) -> list[str]:
    """The components that the top one uses. That a pass changes any other proves nothing."""
    heads = {name: text.partition("(")[0] for name, text in definitions.items()}
    waiting, used = [name for name in heads if '"toplevel"' in heads[name]] or ["main"], set()
    while waiting:
        if (name := waiting.pop()) not in used and "component " in heads.get(name, ""):
            used.add(name)
            waiting += re.findall(r"= (\w+)\(\);", definitions[name])
    return [definitions[name].partition("\n}")[0] + "\n}" for name in sorted(used)]


_PATTERNS = {
    "seq": r"^seq\b",
    "par": r"^par\b",
    "if": r"^if ",
    "while": r"^while ",
    "repeat": r"^repeat ",
    "invoke": r"^invoke ",
    "with": r"^(?:if |while |\)|(?:static\S* +)?invoke ).*\bwith \w+",
    "static-control": r"^static\S* +(?:seq|par|if|repeat|invoke)\b",
    "static-groups": r"^static<\d+> +group ",
    "static-components": r"^static<\d+> +component ",
    "timing-guards": r"%[\[\d]",
    "groups": r"^group ",
    "comb-groups": r"^comb group ",
    "ref-cells": r"^ref ",
    "wires": r"= std_wire\(",
}
_ATTRIBUTES = {
    "external-memories": "external",
    "barriers": "sync",
    "bounded-loops": "bound",
    "inline-requests": "inline",
}
CALYX_FEATURES = (*_PATTERNS, *_ATTRIBUTES, "subcomponents")

_LINE_START = re.compile(r"^[ \t]*(?:@\S+ +)*", re.MULTILINE)


def detect_calyx_features(text: str) -> frozenset[str]:
    """Which of `CALYX_FEATURES` a program has, as Calyx prints it."""
    bare = _LINE_START.sub("", text)
    found = {name for name, rule in _PATTERNS.items() if re.search(rule, bare, re.MULTILINE)}
    found |= {name for name, word in _ATTRIBUTES.items() if re.search(rf"@{word}\b", text)}
    if len(_DEFINITION.findall(bare)) > 1:
        found.add("subcomponents")
    return frozenset(found)
