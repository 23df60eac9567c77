"""Revisions of a compiler or a front end in git: building them, and removing idle ones."""

import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from farm.errors import BuildError, InfrastructureError, InputError
from farm.hashing import hash_fields
from farm.resources import expand_home
from farm.toolchain.calyx import BINARY_PLACES, Compiler, is_machine_code, resolve_compiler
from farm.toolchain.command import Command, ProcessResult
from farm.toolchain.install import installation_lock, last_line
from farm.toolchain.processes import run_process
from farm.toolchain.releases import rust_environment

BUILD_SECONDS = 3600

_OWN_BUILD = "cargo build --release"
_KEPT_SECONDS = 14 * 86400
_REMOTE = re.compile(r"[^/]+:")
# Under a git hook, these would point every command at the user's own repository.
_GIT_PLACES = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)")

logger = logging.getLogger(__name__)


def is_remote(location: str) -> bool:
    """Whether git takes `location` for a URL: it has a colon before the first slash."""
    return bool(_REMOTE.match(location))


def _is_idle(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _KEPT_SECONDS


class Repository:
    """A git repository at a path or URL. It is only read; a copy and its builds go under `home`."""

    def __init__(self, location: str, home: Path) -> None:
        self.location = location if is_remote(location) else os.path.realpath(expand_home(location))
        self._folder = home / "compilers" / hash_fields(self.location)[:12]
        self._copy = self._folder / "copy.git"

    def resolve(self, revision: str) -> str:
        """The commit that a branch, tag or hash names now. It is fetched with its history."""
        with self._locked():
            if not (self._copy / "objects").is_dir():
                self._git(self._folder, "init", "--quiet", "--bare", str(self._copy))
            if is_remote(self.location):
                self._fetch("--prune", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                if revision == "HEAD":
                    self._fetch(revision)
                    revision = "FETCH_HEAD"
                return self._commit(self._copy, revision)
            source = Path(self.location)
            if not source.is_dir() or _run(source, "git", "rev-parse", "--git-dir").exit_code:
                raise InputError(f"{source} is not a git repository; give its top folder or a URL")
            commit = self._commit(source, revision)
            self._fetch(f"+{commit}:refs/kept/{commit}")
            return commit

    def git(self, *arguments: str) -> str:
        """The output of a git command, such as `rev-list`, in the private bare copy."""
        return self._git(self._copy, *arguments)

    def build(
        self, commit: str, command: str, binary: str | None = None, seconds: float = BUILD_SECONDS
    ) -> Compiler:
        """Run the shell `command` at the top of a checkout of `commit`, unless that was done.

        With no command, the farm's own Rust makes a release build. `binary` is where the command
        leaves the compiler. Raises BuildError, which is never cached.
        """
        if binary and (Path(binary).is_absolute() or ".." in Path(binary).parts):
            raise InputError(f"the binary {binary} is outside the checkout; give a path within it")
        folder = self._folder / "builds" / f"{commit[:12]}-{hash_fields(command, binary)[:8]}"
        receipt = folder / ".farm-binary"
        with self._locked():
            if not receipt.is_file() or not (folder / receipt.read_text()).is_file():
                logger.info("building the compiler at %s", commit[:12])
                self._forget_old_builds()
                receipt.write_text(self._build(folder, commit, command, binary, seconds))
            os.utime(folder)
            return replace(resolve_compiler(str(folder / receipt.read_text())), commit=commit)

    def sources(self, commit: str, user: str) -> Path:
        """A checkout of `commit`, in a folder that is the same each time for the same `user`."""
        folder = self._folder / "sources" / hash_fields(user)[:12]
        with self._locked():
            shutil.rmtree(folder, ignore_errors=True)
            self._clone(folder)
            self._git(folder, "checkout", "--quiet", "--detach", commit)
        return folder

    def checkout(self, commit: str, user: str, command: str, seconds: float) -> Path:
        """Like `sources`, and then runs the shell `command` there, if there is one.

        Ignored files stay from one commit to the next, so a build is incremental.
        """
        folder = self._folder / "checkouts" / hash_fields(user)[:12]
        with self._locked():
            if not folder.is_dir():
                self._clone(folder)
            self._git(folder, "checkout", "--quiet", "--force", "--detach", commit)
            self._git(folder, "clean", "--quiet", "-ffd")
            # Python tells stale bytecode by a time in whole seconds.
            self._git(folder, "clean", "--quiet", "-fx", "--", "*.pyc")
            outcome = _run_shell(folder, command, _environment(), seconds)
        if outcome.exit_code != 0:
            raise _unbuilt("front end", commit, outcome)
        return folder

    @contextmanager
    def reserved(self, user: str) -> Iterator[None]:
        """Keeps others from reserving the same `checkout` meanwhile."""
        with installation_lock(self._folder / f"checkout-{hash_fields(user)[:12]}"):
            yield

    def _clone(self, folder: Path) -> None:
        clone = ("clone", "--quiet", "--shared", "--no-checkout", str(self._copy), str(folder))
        self._git(self._folder, *clone)
        # Submodules may be named relative to it.
        self._git(folder, "remote", "set-url", "--", "origin", self.location)

    def _build(
        self, folder: Path, commit: str, command: str, binary: str | None, seconds: float
    ) -> str:
        """One checkout is moved from build to build, so that cargo can work incrementally."""
        spare = self._folder / "checkout"
        places = (binary,) if binary else BINARY_PLACES
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        if spare.is_dir():
            spare.rename(folder)
        else:
            self._clone(folder)
        # Or a command that builds nothing would pass off another commit's compiler.
        for place in (*places, *BINARY_PLACES):
            if not (folder / place).is_dir():
                (folder / place).unlink(missing_ok=True)
        self._git(folder, "checkout", "--quiet", "--force", "--detach", commit)
        self._git(folder, "clean", "--quiet", "-ffd")
        try:
            place = self._run_build(folder, commit, command, places, seconds)
        except BuildError:
            folder.rename(spare)
            raise
        if not is_machine_code(folder / place):
            return place  # A script may use anything in the checkout, so it keeps all of it.
        folder.rename(spare)
        (folder / "bin").mkdir(parents=True)
        shutil.copy(spare / place, folder / "bin/calyx")
        if (spare / "primitives").is_dir():
            shutil.copytree(spare / "primitives", folder / "primitives")
        return "bin/calyx"

    def _run_build(
        self, folder: Path, commit: str, command: str, places: tuple[str, ...], seconds: float
    ) -> str:
        environment = _environment() | {
            # Without it, Calyx's build replaces whatever the user has in ~/.calyx.
            "CALYX_PRIMITIVES_DIR": str(self._folder / "installed"),
        }
        environment.pop("CARGO_TARGET_DIR", None)
        if not command:
            command, environment = _OWN_BUILD, environment | rust_environment()
        outcome = _run_shell(folder, command, environment, seconds)
        if outcome.exit_code != 0:
            raise _unbuilt("compiler", commit, outcome)
        for place in places:
            if (folder / place).is_file() and os.access(folder / place, os.X_OK):
                return place
        raise BuildError(
            f"the build of {commit[:12]} left no executable at {' or '.join(places)}; "
            "say where the command puts the compiler",
            outcome.log,
        )

    def _forget_old_builds(self) -> None:
        for folder in filter(_is_idle, self._folder.glob("builds/*")):
            shutil.rmtree(folder, ignore_errors=True)

    def _fetch(self, *arguments: str) -> None:
        options = [word for word in arguments if word.startswith("--")]
        references = [word for word in arguments if word not in options]
        options += ["--quiet", "--no-tags", "--no-auto-gc", "--update-shallow"]
        outcome = _run(self._copy, "git", "fetch", *options, "--", self.location, *references)
        if outcome.exit_code != 0:
            raise InfrastructureError(
                f"cannot fetch {self._shown}: {_reason(outcome)}; "
                "check the address, and that git can read it without a prompt"
            )

    def _commit(self, folder: Path, revision: str) -> str:
        words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        commit = last_line(_run(folder, "git", *words).log)
        if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
            raise InputError(
                f"{self._shown} has no revision {revision!r}; give a branch, a tag or a commit"
            )
        return commit

    def _git(self, folder: Path, *arguments: str) -> str:
        # A file takes the output, since a log is cut short and holds warnings too.
        with tempfile.NamedTemporaryFile() as output:
            outcome = _run(folder, "git", *arguments, stdout=output.name)
            if outcome.exit_code != 0:
                raise InfrastructureError(
                    f"git {arguments[0]} failed: {_reason(outcome)}; "
                    f"if that persists, delete {self._folder}"
                )
            return output.read().decode(errors="replace")

    @property
    def _shown(self) -> str:
        return re.sub(r"(?<=://)[^/]*@", "", self.location)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._disk_faults():
            self._folder.mkdir(parents=True, exist_ok=True)
        with installation_lock(self._folder / "compiler"), self._disk_faults():
            yield

    @contextmanager
    def _disk_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InfrastructureError(
                f"cannot work in {self._folder}: {error}; free space there, or set FARM_HOME"
            ) from error


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _GIT_PLACES.fullmatch(name)}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


def _run_shell(
    folder: Path, text: str, environment: dict[str, str], seconds: float
) -> ProcessResult:
    argv = ["/bin/sh", "-c", text]
    command = Command(argv, folder, environment=environment, seconds=seconds, memory_bytes=64 << 30)
    return run_process(command, inherit_environment=False)


def _unbuilt(what: str, commit: str, outcome: ProcessResult) -> BuildError:
    return BuildError(
        f"the {what} did not build at {commit[:12]}: {_reason(outcome)}; "
        "fix that commit or the build command",
        outcome.log,
    )


def _run(folder: Path, *argv: str, stdout: str | None = None) -> ProcessResult:
    command = Command(argv, folder, stdout=stdout, environment=_environment())
    return run_process(command, inherit_environment=False)


def _reason(outcome: ProcessResult) -> str:
    """Cargo and git end with advice, so their first error says more than their last line."""
    first = re.search(r"^(?:error|fatal)\b.*", outcome.log, re.MULTILINE)
    line = first[0] if first else last_line(outcome.log)
    return line.strip()[:300] or f"exit status {outcome.exit_code}"


def remove_idle_compilers(home: Path, *, dry_run: bool = False) -> list[int]:
    """Remove the builds and clones that have long been unused, and return each file's size.

    A repository that is being fetched or built is left alone.
    """
    from filelock import FileLock, Timeout

    sizes: list[int] = []
    try:
        for repository in filter(Path.is_dir, (home / "compilers").glob("*")):
            with suppress(Timeout), FileLock(repository / "compiler.lock", blocking=False):
                for folder in _idle_folders(repository):
                    files = (path for path in folder.rglob("*") if not path.is_dir())
                    sizes += (path.lstat().st_size for path in files)
                    if not dry_run:
                        shutil.rmtree(folder)
    except OSError as error:
        raise InfrastructureError(
            f"cannot shrink {home / 'compilers'}: {error}; run `farm gc` as that folder's owner"
        ) from error
    return sizes


def _idle_folders(repository: Path) -> list[Path]:
    """Its idle builds or, once it is not even fetched, its clone and its checkout as well."""
    builds = list(repository.glob("builds/*"))
    uses = [*builds, *repository.glob("copy.git/FETCH_HEAD")]
    if all(map(_is_idle, uses)):
        return list(filter(Path.is_dir, repository.iterdir()))
    return list(filter(_is_idle, builds))
