"""The ways in which one Calyx pass can be set differently from the default."""

import re
from collections.abc import Sequence
from random import Random
from typing import Literal

from msgspec import Struct

from farm.calyx import PassCatalog, PassOption

# `pass-help` does not say how long a list is.
_VALUES = {"cell-share:bounds": ("1,1,1", "2,2,2")}


class PassSetting(Struct, frozen=True):
    """One pass switched off, added, or given an option."""

    name: str
    """The pass."""
    kind: Literal["off", "option", "added"]
    flags: str
    """Empty for an added pass, whose place in the pipeline depends on the program."""

    def __str__(self) -> str:
        return self.flags or f"-p {self.name}"


def default_settings(catalog: PassCatalog) -> list[PassSetting]:
    """Each optional pass off, and each option of a default pass changed."""
    settings = [PassSetting(name, "off", f"-d {name}") for name in catalog.optional]
    for name in dict.fromkeys(catalog.default):
        settings += [PassSetting(name, "option", flags) for flags in option_flags(catalog, name)]
    return settings


def random_settings(random: Random, settings: Sequence[str]) -> tuple[str, ...]:
    """Up to five of the flags, and often none."""
    chosen = random.sample(settings, min(random.choice([0, 0, 1, 2, 3, 5]), len(settings)))
    # Two values of one option would contradict each other.
    return tuple(sorted({setting.partition("=")[0]: setting for setting in chosen}.values()))


def all_settings(catalog: PassCatalog) -> list[PassSetting]:
    """The default settings, and each pass that runs only on request, but for the farm's own."""
    added = (name for name in catalog.unused if name not in catalog.aliases.get("external", ()))
    return default_settings(catalog) + [PassSetting(name, "added", "") for name in added]


def skipped_settings(catalog: PassCatalog) -> dict[str, str]:
    return {
        f"{name}:{option.name}": "only prints" if only_prints(option) else "has no known values"
        for name, entry in catalog.passes.items()
        for option in entry.options
        if not _suffixes(name, option)
    }


def pipeline_flags(catalog: PassCatalog, passes: Sequence[str]) -> str:
    """Flags that run these passes, shortened with aliases."""
    words, rest = [], tuple(passes)
    while rest:
        fitting = [a for a, run in catalog.aliases.items() if run and rest[: len(run)] == run]
        alias = max(fitting, key=lambda name: len(catalog.aliases[name]), default=None)
        words.append(f"-p {alias or rest[0]}")
        rest = rest[len(catalog.aliases[alias]) if alias else 1 :]
    return " ".join(words)


def option_flags(catalog: PassCatalog, name: str) -> list[str]:
    return [
        f"-x {name}:{option.name}{suffix}"
        for option in catalog.passes[name].options
        for suffix in _suffixes(name, option)
    ]


def only_prints(option: PassOption) -> bool:
    """Whether an option only prints, and so may write into the Verilog on standard output."""
    return option.default == "<null>" or option.name.startswith(("print-", "dump-"))


def _suffixes(name: str, option: PassOption) -> list[str]:
    if only_prints(option):
        return []
    if option.default in ("true", "false"):
        return ["=false" if option.default == "true" else ""]
    if re.fullmatch(r"\d+", option.default):
        # One value on each side of what small programs reach.
        return [f"={value}" for value in (2, 64) if value != int(option.default)]
    return [f"={value}" for value in _VALUES.get(f"{name}:{option.name}", ())]
