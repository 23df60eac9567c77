"""Finds, identifies and runs a Calyx compiler."""

import mmap
import os
import re
import secrets
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import msgspec

from farm.errors import BuildError, InfrastructureError, InputError
from farm.hashing import hash_fields, hash_file, hash_stable_file
from farm.resources import expand_home
from farm.toolchain.command import Command, LimitError
from farm.toolchain.install import last_line, read_receipt
from farm.toolchain.processes import run_process
from farm.toolchain.releases import PINNED_VERSION, ensure_release, release_folder
from farm.toolchain.runtime import Runtime

BINARY_PLACES = ("target/release/calyx", "target/debug/calyx", "bin/calyx")
"""Where a build leaves the compiler in a checkout."""

_VERSION = re.compile(r"v?(\d+\.\d+\.\d+(?:-[\w.]+)?)", re.ASCII)
CONTENT_DIGITS = 24
"""The part of a digest that is a content hash even for a wrapper."""


class Compiler(msgspec.Struct, frozen=True):
    """A Calyx binary with its library. Plans store it, so a new field needs a default."""

    path: str
    library: str
    """The folder that holds `primitives`, as Calyx's `-l` takes it."""
    version: str
    """What it says of itself. Calyx's main branch says 0.7.1 too; see `is_release` and `name`."""
    digest: str
    """A hash of the binary and the library. A wrapper's is new each time that it is resolved."""
    bundle: str | None = None
    """The artifact that carries the binary and the library to other hosts."""
    commit: str = ""
    """That of its checkout or its branch, if it has one."""
    release: str = ""
    """The release whose content it had, on the host that resolved it."""

    def is_release(self, version: str = PINNED_VERSION) -> bool:
        """Whether its binary and library are that release's. A wrapper around one is not."""
        if self.release or self.version != version:
            return self.release == version
        return self.digest == _release_digest(version)

    @property
    def name(self) -> str:
        """What reports call it."""
        release = self.version if self.is_release(self.version) else ""
        return compiler_name(release, self.commit, self.digest)


def compiler_name(release: str, commit: str, digest: str) -> str:
    """`0.7.1` for a release, and else as `commit 5bba923d2, build 1f0c9a2e`.

    The digest is shown beside a commit, since a checkout may have been edited or not rebuilt.
    """
    parts = (commit and f"commit {commit[:9]}", digest and f"build {digest[:8]}")
    return release or ", ".join(filter(None, parts))


def resolve_compiler(spec: str | None = None) -> Compiler:
    """The pinned compiler, a release by its version, or a binary or a checkout by its path."""
    if asked := _VERSION.fullmatch(PINNED_VERSION if spec is None else spec):
        library = ensure_release(version := asked[1])
        binary, commit = library / "bin/calyx", ""
    else:
        binary = _find_binary(spec or "")
        library = _find_library(binary) or ensure_release(PINNED_VERSION)
        version, commit = _ask_version(binary), _checkout_commit(library)
    digest = _content_digest(binary, library)
    if not asked and _is_wrapper(binary):
        # No hash can cover all that a wrapper runs and reads, so its output is never reused.
        digest = digest[:CONTENT_DIGITS] + secrets.token_hex(8)
    release = version if digest == _release_digest(version) else ""
    return Compiler(str(binary), str(library), version, digest, commit=commit, release=release)


_patience: ContextVar[float | None] = ContextVar("compiler_patience", default=None)


@contextmanager
def runaways_refused(seconds: float) -> Iterator[None]:
    """Inside, a user's compiler that takes longer, or too much memory, raises BuildError."""
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


def run_calyx(
    runtime: Runtime,
    compiler: Compiler,
    arguments: Sequence[str],
    folder: Path,
    readable: Sequence[Path] = (),
) -> str:
    """Run the compiler in `folder` and return its standard output.

    A release runs in `runtime`. The user's own compiler runs on the host, with the user's
    environment, since only there are its C library, its interpreter and whatever it calls.
    """
    binary, library = Path(compiler.path), Path(compiler.library)
    output = folder / f".calyx-{secrets.token_hex(4)}.out"
    patience = None if _is_installed(compiler) else _patience.get()
    command = Command(
        [compiler.path, "-l", compiler.library, *arguments],
        folder,
        readable=[binary, library / "primitives", *readable],
        stdout=output.name,
        seconds=patience or Command.seconds,
    )
    _check_unchanged(compiler)
    try:
        outcome = runtime.run(command) if _is_installed(compiler) else run_process(command)
        text = output.read_text(errors="replace")
    except LimitError:
        if patience:
            raise BuildError("Calyx did not finish compiling the program") from None
        raise
    finally:
        output.unlink(missing_ok=True)
    _check_unchanged(compiler)
    if outcome.exit_code == -signal.SIGKILL:
        raise InfrastructureError("Calyx was killed from outside; check the machine's free memory")
    if "File not found: <stdout>" in outcome.log:
        raise InfrastructureError(
            f"Calyx cannot write its output in {folder}: No space left on device; "
            "free space there with `farm gc`"
        )
    if outcome.exit_code != 0:
        reason = first_error(outcome.log, outcome.exit_code)
        raise BuildError(f"Calyx refused the program: {reason}", outcome.log)
    return text


def is_machine_code(binary: Path) -> bool:
    with binary.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _release_digest(version: str) -> str | None:
    """The digest of a release, or None unless this host has it as it was built."""
    folder = release_folder(version)
    binary, receipt = folder / "bin/calyx", read_receipt(folder)
    intact = receipt and binary.is_file() and hash_stable_file(binary) == receipt.identity
    return _content_digest(binary, folder, hash_stable_file) if intact else None


def _checkout_commit(library: Path) -> str:
    """The commit of a checkout, or nothing unless `library` is the top of one."""
    if not (library / ".git").exists() or not shutil.which("git"):
        return ""
    argv = ["git", "--git-dir=.git", "rev-parse", "--verify", "--quiet", "HEAD"]
    outcome = run_process(Command(argv, library, seconds=60))
    return last_line(outcome.log) if outcome.exit_code == 0 else ""


def _is_installed(compiler: Compiler) -> bool:
    folder = release_folder(compiler.version)
    return Path(compiler.path) == folder / "bin/calyx" and read_receipt(folder) is not None


def _find_binary(spec: str) -> Path:
    path = Path(expand_home(spec)).absolute()
    if not spec or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long name)
        raise InputError(
            f"there is no Calyx compiler at {spec!r}; "
            f"give a version such as {PINNED_VERSION}, or the path of a binary or a checkout"
        )
    if path.is_dir():
        built = [path / place for place in BINARY_PLACES if (path / place).is_file()]
        if not built:
            raise InputError(f"{spec} holds no built compiler; run `cargo build` there")
        # The one built last has the developer's latest change.
        path = max(built, key=lambda binary: binary.stat().st_mtime_ns)
    if not path.is_file() or not os.access(path, os.R_OK | os.X_OK):
        raise InputError(f"{path} is not an executable file; give Calyx's binary, or `chmod +x` it")
    return path.parent.resolve() / path.name


def _find_library(binary: Path) -> Path | None:
    folders = (*binary.resolve().parents, *binary.parents)
    return next((f for f in folders if os.access(f / "primitives/core.futil", os.R_OK)), None)


def _is_wrapper(binary: Path) -> bool:
    """Whether this is anything but machine code that holds the name of Calyx's crate of passes."""
    if not is_machine_code(binary):
        return True
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"calyx_opt::") < 0


def primitive_files(library: Path) -> dict[str, Path]:
    """The files of a compiler's primitives, by their paths in its library."""
    walk = os.walk(library / "primitives", followlinks=True)
    files = (Path(folder, name) for folder, _, names in walk for name in names)
    return {str(file.relative_to(library)): file for file in files if file.is_file()}


def _content_digest(binary: Path, library: Path, hashed: Callable[[Path], str] = hash_file) -> str:
    try:
        primitives = {name: hashed(file) for name, file in primitive_files(library).items()}
        return hash_fields(hashed(binary), primitives)
    except OSError as error:
        raise InfrastructureError(
            f"cannot read the Calyx compiler {binary} or its library: {error}; "
            "put it back, or choose another with --calyx"
        ) from error


def _check_unchanged(compiler: Compiler) -> None:
    """Refuse a compiler that was rebuilt, whose Verilog would be filed under the old digest."""
    digest = _content_digest(Path(compiler.path), Path(compiler.library), hash_stable_file)
    if digest[:CONTENT_DIGITS] != compiler.digest[:CONTENT_DIGITS]:
        raise InfrastructureError(
            f"the Calyx compiler {compiler.path} or its library changed during the run; "
            "submit again"
        )


def _ask_version(binary: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        try:
            outcome = run_process(Command([str(binary), "--version"], Path(folder), seconds=60))
        except InfrastructureError as error:
            if not isinstance(error.__cause__, OSError):
                raise
            raise InputError(
                f"cannot run {binary}: {error.__cause__.strerror}; "
                "give a binary for this machine, or a script with a #! line"
            ) from error
    found = re.search(r"Calyx compiler version (\d[\w.+-]*)", outcome.log)
    return found[1] if found else "unknown"


def first_error(log: str, exit_code: int) -> str:
    """The place and reason of the first error in a log, without warnings or quoted source."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("[WARN")]
    for index, line in enumerate(lines):
        if "panicked at" in line:
            return " ".join(lines[index : index + 2])
        if line.startswith("Error:"):
            place = line.removeprefix("Error:").strip()
            quoted = "\n".join(lines[index + 1 : index + 8])
            reason = re.search(r"^(?:=|\| *\^+) +(\S.*)", quoted, re.MULTILINE)
            if row := re.match(r"(\d+) *\|", quoted):
                place += f":{row[1]}"
            return f"{place}: {reason[1]}" if reason else place
    if exit_code < 0:
        return f"it died on signal {-exit_code}"
    return lines[0] if lines else f"it exited with status {exit_code}"
