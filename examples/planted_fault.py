"""Makes the tutorial's repository: Calyx's release, and four commits of which one breaks a pass.

    python examples/planted_fault.py FOLDER

It prints the shell commands that put the farm's own Rust on the PATH.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.toolchain import PINNED_VERSION
from farm.toolchain.releases import crate_sources, ensure_release, rust_environment

# Each is a subject, a file of `calyx-opt/src/passes`, and a text with what replaces it.
COMMITS = (
    (
        "Shorten the description of compile-repeat",
        "compile_repeat.rs",
        ("Rewrites repeat statements into while loops", "Turns repeat into while"),
    ),
    (
        "Flatten a nested seq with extend",
        "collapse_control.rs",
        (
            "ir::Control::Seq(mut data) => {\n"
            "                        seqs.append(&mut data.stmts);",
            "ir::Control::Seq(data) => {\n"
            "                        seqs.extend(data.stmts.into_iter().skip(1));",
        ),
    ),
    (
        "Say that collapse-control also collapses static control",
        "collapse_control.rs",
        ("Collapse nested seq and par.", "Collapse nested seq and par, static or not."),
    ),
    (
        "Rename a repeat's first group",
        "compile_repeat.rs",
        ('"init_repeat"', '"start_repeat"'),
    ),
)
MANIFEST = """
[workspace]

[patch.crates-io]
calyx-opt = { path = "calyx-opt" }

[profile.dev]
debug = false
"""


def copy_release(folder: Path) -> None:
    """The compiler's own crate and that of its passes. Cargo fetches the others."""
    with TemporaryDirectory() as work:
        sources = crate_sources("calyx", f"={PINNED_VERSION}", Path(work))
        for name in ("src", "benches"):
            shutil.copytree(sources / "calyx" / name, folder / name)
        for name in ("Cargo.toml", "Cargo.lock", "LICENSE"):
            shutil.copy(sources / "calyx" / name, folder)
        shutil.copytree(sources / "calyx-opt", folder / "calyx-opt")
    shutil.copytree(ensure_release(PINNED_VERSION) / "primitives", folder / "primitives")
    with (folder / "Cargo.toml").open("a") as manifest:
        manifest.write(MANIFEST)
    (folder / ".gitignore").write_text("/target\n")


def make_repository(folder: Path) -> None:
    def git(*arguments: str) -> None:
        identity = "-c", "user.name=Tutorial", "-c", "user.email=", "-c", "commit.gpgsign=false"
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, stdout=sys.stderr)

    copy_release(folder)
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message", f"Calyx {PINNED_VERSION}")
    git("update-ref", f"refs/tags/v{PINNED_VERSION}", "HEAD")
    for subject, name, (old, new) in COMMITS:
        path = folder / "calyx-opt/src/passes" / name
        path.write_text(path.read_text().replace(old, new))
        git("commit", "--quiet", "--all", "--message", subject)


def main() -> None:
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("give the path of a folder that does not exist yet")
    folder = Path(sys.argv[1]).absolute()
    make_repository(folder)
    # Without this, Calyx's build replaces whatever is in ~/.calyx.
    variables = rust_environment() | {"CALYX_PRIMITIVES_DIR": str(folder / "target/installed")}
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
