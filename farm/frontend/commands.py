"""The value of `--front-end`: a user's command, or the name of a front end that the farm ships."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from farm.errors import InputError
from farm.hashing import hash_fields, hash_file
from farm.resources import expand_home, resource_folder
from farm.toolchain import optional_python

_IN_FOLDER = ["env", "-C"]
_NAME_LENGTH = 80


@dataclass(frozen=True)
class FrontEnd:
    """A command that writes Calyx for a layer."""

    name: str
    """What messages call it."""
    argv: tuple[str, ...]
    identity: str | None = None
    """A hash of all that decides its output. Of a user's command, that cannot be known."""
    exact: bool = False
    """Whether it computes fixed point as layer.mlir spells it out, and so as the farm does."""


def _circt(options: list[str]) -> FrontEnd:
    scripts = [resource_folder("front_ends") / n for n in ("through_circt.py", "linalg_loops.py")]
    circt, mlir = optional_python("circt"), optional_python("mlir")
    argv = (str(circt), "-I", str(scripts[0]), str(mlir), *options)
    identity = hash_fields(argv, list(map(hash_file, scripts)))
    return FrontEnd(shlex.join(["circt", *options]), argv, identity, exact=True)


def _example(options: list[str]) -> FrontEnd:
    script = resource_folder("front_ends") / "example.py"
    return FrontEnd("example", (sys.executable, str(script), *options))


SHIPPED: dict[str, Callable[[list[str]], FrontEnd]] = {"circt": _circt, "example": _example}
"""Each takes the words that follow its name."""


def split_command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read --front-end {text!r}: {error}; fix the quotes") from None
    if not (words and words[0]) or "\0" in text:
        raise InputError(f"--front-end {text!r} is no command; give one, or {' or '.join(SHIPPED)}")
    return words


def resolve_front_end(text: str) -> FrontEnd:
    """The front end that a command means. One that the farm ships is installed, if it must be."""
    program, *options = split_command(text)
    if program in SHIPPED:
        return SHIPPED[program](options)
    if not shutil.which(program):
        problem = "is not executable" if os.path.lexists(program) else "was not found"
        raise InputError(
            f"the front end {program} {problem}; give a command such as 'python3 gen.py', "
            f"or {' or '.join(SHIPPED)}"
        )
    return FrontEnd(describe_front_end(text), (program, *options))


def describe_front_end(text: str) -> str:
    """A command as messages show it, without its folders."""
    words = split_command(text)
    words = words[3:] if words[:2] == _IN_FOLDER else words
    name = shlex.join(Path(word).name if word.startswith("/") else word for word in words)
    return name if len(name) <= _NAME_LENGTH else f"{name[:_NAME_LENGTH]}..."


def with_paths_from(folder: Path, text: str) -> str:
    """The command with absolute paths for the files in `folder` that it names."""

    def absolute(word: str) -> str:
        path = folder.absolute() / expand_home(word)
        # A bare word such as `build` is more often a subcommand than the folder of that name.
        is_path = os.path.isfile(path) or ("/" in word and os.path.exists(path))  # noqa: PTH110, PTH113
        return str(path) if is_path else word

    program, *options = words = split_command(text)
    if words[:2] == _IN_FOLDER:
        return text
    is_name = program in SHIPPED or ("/" not in program and shutil.which(program))
    return shlex.join([program if is_name else absolute(program), *map(absolute, options)])


def in_folder(folder: Path, text: str) -> str:
    """A command that runs `text` with `folder` as its working directory."""
    return shlex.join([*_IN_FOLDER, str(folder), *split_command(text)])
