"""Asks a Calyx compiler which passes it has, so that a new one is tested with no edit here."""

import re
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from farm.errors import BuildError, UnsupportedError
from farm.toolchain import Compiler, Runtime, run_calyx

_ENTRY = re.compile(r"- ([\w-]+):(.*)")
_OPTION_ENTRY = re.compile(r"\s+\* ([\w-]+):(.*)\(default: (.*)\)\s*")


class PassOption(Struct, frozen=True):
    name: str
    summary: str
    default: str
    """As Calyx prints it: `false`, `1`, `[]`, or `<null>` for a file to print to."""


class CalyxPass(Struct, frozen=True):
    name: str
    summary: str
    options: tuple[PassOption, ...] = ()


class PassCatalog(Struct, frozen=True):
    passes: dict[str, CalyxPass]
    aliases: dict[str, tuple[str, ...]]
    """Each with its passes in the order in which they run; some run more than once."""

    @property
    def default(self) -> tuple[str, ...]:
        """What runs when no `-p` is given."""
        return self.aliases["all"]

    @property
    def optional(self) -> tuple[str, ...]:
        """The default passes that the `no-opt` pipeline does without, in order of first use."""
        required = set(self.aliases["no-opt"])
        return tuple(name for name in dict.fromkeys(self.default) if name not in required)

    @property
    def unused(self) -> tuple[str, ...]:
        """The passes that run only on request."""
        return tuple(name for name in self.passes if name not in self.default)


def discover_passes(compiler: Compiler, runtime: Runtime) -> PassCatalog:
    with tempfile.TemporaryDirectory() as folder:
        try:
            text = run_calyx(runtime, compiler, ["pass-help"], Path(folder))
        except BuildError as error:
            raise UnsupportedError(
                f"{compiler.path} does not answer `pass-help`; use Calyx 0.7 or later"
            ) from error
    return parse_pass_help(text)


def parse_pass_help(text: str) -> PassCatalog:
    listed, _, aliased = text.partition("\nAliases:")
    passes: dict[str, CalyxPass] = {}
    for line in listed.splitlines():
        if entry := _ENTRY.fullmatch(line):
            passes[entry[1]] = CalyxPass(entry[1], entry[2].strip())
        elif passes and (found := _OPTION_ENTRY.fullmatch(line)):
            last = next(reversed(passes.values()))
            option = PassOption(found[1], found[2].strip(), found[3])
            passes[last.name] = CalyxPass(last.name, last.summary, (*last.options, option))
    entries = filter(None, map(_ENTRY.fullmatch, aliased.splitlines()))
    aliases = {entry[1]: tuple(re.findall(r"[\w-]+", entry[2])) for entry in entries}
    if not passes or not {"all", "no-opt"} <= aliases.keys():
        raise UnsupportedError(
            "`calyx pass-help` lists no passes, or lacks the aliases `all` and `no-opt`; "
            "use a compiler that has them"
        )
    return PassCatalog(passes, aliases)


_RUN = ("-p", "--pass")
_DISABLE = ("-d", "--disable-pass")
_OPTION = ("-x", "--extra-opt")
_WITH_VALUE = (*_RUN, *_DISABLE, *_OPTION, "-b", "-m", "--compile-mode", "--log")

Flag = tuple[str, ...]
"""A flag, with its value if it has one."""


@dataclass(frozen=True)
class FlagChange:
    """Switches a pass off, or withdraws one of the user's own flags."""

    name: str
    """The pass concerned, if there is one."""
    dropped: Flag = ()

    @property
    def is_option(self) -> bool:
        return bool(self.dropped) and self.dropped[0] in _OPTION

    def __str__(self) -> str:
        return f"without {shlex.join(self.dropped)}" if self.dropped else f"-d {self.name}"


class Flags:
    def __init__(self, words: Sequence[str], catalog: PassCatalog) -> None:
        self._catalog = catalog
        self._flags: list[Flag] = []
        rest = iter(words)
        for word in rest:
            if word in _DISABLE:
                self._flags += [("-d", name) for name in self._expand(next(rest, ""))]
            else:
                self._flags.append((word, next(rest, "")) if word in _WITH_VALUE else (word,))

    @property
    def pipeline(self) -> list[str]:
        """The passes that run, in order."""
        asked = [flag[1] for flag in self._flags if flag[0] in _RUN] or ["all"]
        names = (name for alias in asked for name in self._expand(alias))
        return [name for name in names if ("-d", name) not in self._flags]

    def withdrawals(self) -> list[FlagChange]:
        """One for each flag, apart from those that spell out the pipeline."""
        return [
            FlagChange(flag[1].partition(":")[0] if flag[0] in (*_DISABLE, *_OPTION) else "", flag)
            for flag in dict.fromkeys(self._flags)
            if flag[0] not in _RUN
        ]

    def changed(self, changes: Iterable[FlagChange]) -> str:
        flags = list(self._flags)
        for change in changes:
            if change.dropped:
                flags = [flag for flag in flags if flag != change.dropped]
            else:
                flags.append(("-d", change.name))
        return shlex.join(word for flag in flags for word in flag)

    def running(self, passes: Sequence[str]) -> list[str]:
        """The same flags, with `passes` for their pipeline."""
        kept = [flag for flag in self._flags if flag[0] not in (*_RUN, "-b")]
        kept = [flag for flag in kept if flag[0] != "-d" or flag[1] not in passes]
        asked = [("-p", name) for name in passes or ["none"]]
        return [word for flag in kept + asked for word in flag]

    def _expand(self, name: str) -> Sequence[str]:
        return self._catalog.aliases.get(name, (name,))
