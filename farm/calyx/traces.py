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
_COMPONENT = re.compile(r"^(?:\S+ )?component ([^\s(<]+).*?^\}", re.MULTILINE | re.DOTALL)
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
    """Calyx's output varies in order, and in which of two equal cells it keeps."""

    exact: str
    """The same for programs that differ only in order."""
    rough: str
    """Also the same for those that differ in the numbers in their names."""


def trace(stepper: Stepper) -> list[PassStep]:
    """Raises BuildError if Calyx refuses the program."""
    pipeline = stepper.pipeline
    texts = _split(stepper.run([_HARMLESS, *pipeline], "none", "--dump-ir"))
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
    """Of the program after the last pass."""
    text = _split(stepper.run(stepper.pipeline, "calyx"))[-1]
    parts = [
        [sorted(_WORD.findall(line)) for line in _ATTRIBUTE.sub("", found[0]).splitlines()]
        for found in _COMPONENT.finditer(text)
    ]
    words = (word for part in parts for line in part for word in line)
    stems = Counter(word if word[0].isdigit() else re.sub(r"\d", "", word) for word in words)
    exact = sorted(sorted(part) for part in parts)
    return Fingerprint(hash_fields(exact), hash_fields(sorted(stems.items())))


def _split(dump: str) -> list[str]:
    """A new copy of the program starts where a component comes a second time."""
    copies: list[dict[str, str]] = [{}]
    for found in _COMPONENT.finditer(dump):
        if found[1] in copies[-1]:
            copies.append({})
        copies[-1][found[1]] = found[0]
    return [_in_use(components) for components in copies]


def _in_use(components: dict[str, str]) -> str:
    """Passes also work on the library's components, which proves nothing if they are unused."""
    marked = [name for name, text in components.items() if '"toplevel"' in text.partition("(")[0]]
    waiting, used = marked or ["main"], set()
    while waiting:
        if (name := waiting.pop()) in components and name not in used:
            used.add(name)
            waiting += re.findall(r"= (\w+)\(\);", components[name])
    return "\n".join(components[name] for name in sorted(used))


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
    bare = _LINE_START.sub("", text)
    found = {name for name, rule in _PATTERNS.items() if re.search(rule, bare, re.MULTILINE)}
    found |= {name for name, word in _ATTRIBUTES.items() if re.search(rf"@{word}\b", text)}
    if len(_COMPONENT.findall(bare)) > 1:
        found.add("subcomponents")
    return frozenset(found)
