"""The boards that a lab declares, in FARM_BOARDS or else in FARM_HOME/boards.toml."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, json, structs

from farm.errors import InputError
from farm.fpga import KINDS
from farm.resources import expand_home, path_variable
from farm.toml_files import read_toml, suggest, toml_error

EMULATED = "emulated"
MIB = 1 << 20

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_Seconds = Annotated[float, Meta(gt=0, le=1e7)]
_Mebibytes = Annotated[int, Meta(ge=1, le=1 << 30)]
_Text = Annotated[str, Meta(min_length=1)]
Words = str | tuple[str, ...]
"""A command. A string is split as a shell would split it, but no shell runs it."""


if TYPE_CHECKING:
    _KindName = str
else:
    _KindName = Literal[*KINDS, "command"]


class Timeouts(Struct, frozen=True, forbid_unknown_fields=True):
    """A board's `timeouts` table, in seconds."""

    silence: _Seconds = 20
    lease: _Seconds = 60
    stall: _Seconds = 30
    boot: _Seconds = 150
    queue: _Seconds = 4 * 3600
    job: _Seconds | None = None


class DeclaredCapacity(Struct, frozen=True, forbid_unknown_fields=True):
    memory_mib: _Mebibytes | None = None
    lanes: Annotated[int, Meta(ge=1, le=256)] | None = None
    uploads_mib: _Mebibytes = 2048


class BoardDeclaration(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of boards.toml."""

    host: _Text
    kind: _KindName
    user: _Text | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    ssh_config: _Text | None = None
    tags: tuple[str, ...] = ()
    capacity: DeclaredCapacity = DeclaredCapacity()
    power: Words = ()
    console: Words = ()
    bitstreams: tuple[_Text, ...] = ()
    command: Words = ()
    launcher: Words = ()
    folder: _Text | None = None
    lock_folder: _Text | None = None
    timeouts: Timeouts = Timeouts()


class _BoardsFile(Struct, frozen=True, forbid_unknown_fields=True):
    boards: dict[str, BoardDeclaration] = {}


class Board(BoardDeclaration, frozen=True, kw_only=True):
    """A declared board, with its name."""

    name: str
    origin: Path
    """The folder of the file that declares it, where its relative paths start."""

    def local_path(self, text: str) -> Path:
        return self.origin / expand_home(text)

    @property
    def memory_bytes(self) -> int:
        if self.capacity.memory_mib:
            return self.capacity.memory_mib * MIB
        return KINDS[self.kind].arena_bytes if self.kind in KINDS else 96 * MIB


def split(words: Words) -> list[str]:
    """A command as a list of words."""
    return shlex.split(words) if isinstance(words, str) else list(words)


def boards_file(home: Path) -> Path:
    return (path_variable("FARM_BOARDS") or home / "boards.toml").absolute()


def load_boards(home: Path) -> list[Board]:
    """The declared boards, checked. There are none if the default file is missing."""
    path = boards_file(home)
    if not path_variable("FARM_BOARDS") and not path.exists():
        return []
    declared = read_toml(path, _BoardsFile).boards
    boards = [
        Board(name=name, origin=path.parent, **structs.asdict(declaration))
        for name, declaration in declared.items()
    ]
    for board in boards:
        if problem := _problem(board, list(declared)):
            key, text = problem
            raise toml_error(path, ("boards", board.name, *filter(None, [key])), text)
    return boards


def select_boards(selector: str, home: Path) -> list[Board]:
    """The board of that name, or those with that tag."""
    boards = load_boards(home)
    if chosen := [board for board in boards if selector in (board.name, *board.tags)]:
        return chosen
    if not boards:
        raise InputError(
            f"there is no board {selector!r}, since {boards_file(home)} declares none; "
            f"declare it there, or use board:{EMULATED}"
        )
    known = sorted({word for board in boards for word in (board.name, *board.tags)} | {EMULATED})
    raise InputError(
        f"{boards_file(home)} has no board or tag {selector!r}; {suggest(selector, known)}"
    )


def declaration_of(board: Board) -> str:
    """A board as a table of boards.toml."""

    def line(key: str, value: object) -> str:
        return f"{key} = {json.encode(value).decode()}"

    lines = [f'[boards."{board.name}"]']
    for field in structs.fields(BoardDeclaration):
        value = getattr(board, field.name)
        if isinstance(value, Struct):
            changed = structs.asdict(value).items() - structs.asdict(field.default).items()
            lines += sorted(line(f"{field.name}.{key}", each) for key, each in changed)
        elif value != field.default:
            lines.append(line(field.name, value))
    return "\n".join(lines) + "\n"


def name_problem(word: str, taken: list[str]) -> str:
    """Why a word cannot name a board or a tag, or the empty string."""
    if not _NAME.fullmatch(word):
        return f"{word!r} is no name for a board or a tag; use letters, digits, . _ and -"
    if word in (EMULATED, *taken):
        return f"{word!r} already names a board; choose another name"
    return ""


def _problem(board: Board, names: list[str]) -> tuple[str, str] | None:
    for key, word in [("", board.name), *(("tags", tag) for tag in board.tags)]:
        if problem := name_problem(word, names if key else []):
            return key, problem
    for key, value in structs.asdict(board).items():
        if isinstance(value, str | tuple) and "\0" in "".join(value):
            return key, f"{key} holds a NUL character; remove it"
    for key in ("power", "console", "command", "launcher"):
        try:
            words = split(getattr(board, key))
        except ValueError:
            return key, f"{key} has an open quote; close it, or give a list of words"
        if isinstance(getattr(board, key), str) and {"&&", "||", "|", ";"} & set(words):
            return key, f'no shell runs {key}; write it as ["sh", "-c", "..."]'
    if not re.fullmatch(r"[\w.%@:-]+", board.host) or board.host.count(":") == 1:
        return "host", f"{board.host!r} is no host; give a name or an address, and `port` apart"
    if board.kind == "command" and not split(board.command):
        return "kind", "a board of kind 'command' has no script; add `command`"
    if board.kind != "command" and board.command:
        return "command", f"a {board.kind} runs no script; remove this, or set kind = 'command'"
    return None
