import os
import shlex
import subprocess
from pathlib import Path

import pytest

from farm.errors import BuildError, InfrastructureError, InputError
from farm.toolchain import Repository, installation_lock
from tests.jobs.helpers import GitRepository, document

SCRIPT = '#!/bin/sh\necho "Calyx compiler version $(cat "$(dirname "$0")/../version")"\n'
INSTALL = "mkdir -p bin && cp script bin/calyx && chmod +x bin/calyx"


@pytest.fixture
def source(tmp_path, compiler):
    source = GitRepository(tmp_path / "my calyx")
    source.commit({"script": SCRIPT, "version": "1.0", ".gitignore": "bin\ntarget\n"})
    return source


@pytest.fixture
def repository(source, tmp_path):
    return Repository(str(source.path), tmp_path / "a home")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_commit_is_built_once_and_the_users_checkout_is_untouched(
    source, repository, tmp_path, monkeypatch
):
    source.commit({"version": "2.0"})
    (source.path / "version").write_text("uncommitted")
    before = snapshot(source.path)
    monkeypatch.setenv("GIT_DIR", str(source.path / ".git"))
    build = f"echo built >> {shlex.quote(str(tmp_path / 'builds'))} && {INSTALL}"
    built = [repository.build(repository.resolve(name), build) for name in ("main~1", "main") * 2]
    assert [compiler.version for compiler in built] == ["1.0", "2.0", "1.0", "2.0"]
    assert (tmp_path / "builds").read_text() == "built\nbuilt\n"
    assert subprocess.check_output([built[0].path], text=True).split()[-1] == "1.0"
    assert snapshot(source.path) == before


def test_gc_removes_idle_builds_and_then_their_repository(source, repository, home):
    source.commit({"version": "2.0"})
    old, new = (repository.build(repository.resolve(name), INSTALL) for name in ("main~1", "main"))
    (folder,) = (home.home / "compilers").iterdir()
    os.utime(Path(old.path).parents[1], (0, 0))
    planned = document("gc", "--dry-run")["removed_bytes"]
    with installation_lock(folder / "compiler"):
        assert document("gc")["removed_bytes"] == 0
    assert document("gc")["removed_bytes"] == planned > 0
    assert [Path(compiler.path).exists() for compiler in (old, new)] == [False, True]

    os.utime(Path(new.path).parents[1], (0, 0))
    document("gc")
    assert (Path(new.path).exists(), (folder / "copy.git").exists()) == (False, True)
    os.utime(folder / "copy.git/FETCH_HEAD", (0, 0))
    document("gc")
    assert not any(path.is_dir() for path in folder.iterdir())
    assert repository.build(repository.resolve("main"), INSTALL).version == "2.0"


def test_a_url_is_fetched_anew_even_after_a_forced_push(source, tmp_path):
    repository = Repository(source.path.as_uri(), tmp_path)
    first = repository.resolve("main")
    second = source.commit({"version": "2.0"})
    assert repository.resolve("main") == repository.resolve("HEAD") == second
    assert repository.git("rev-list", f"{first}..{second}") == f"{second}\n"
    source.git("reset", "--hard", first)
    assert repository.resolve("main") == first


def test_a_real_binary_keeps_its_commits_primitives_and_the_next_build_its_objects(
    source, repository, compiler
):
    link = f"ln -s {shlex.quote(compiler.path)} target/release/calyx"
    build = f"mkdir -p target/release && echo x >> target/objects && {link}"
    commits = [source.commit({"primitives/core.futil": text}) for text in ("// one", "// two")]
    built = [repository.build(repository.resolve(commit), build) for commit in commits]
    libraries = [Path(one.library, "primitives/core.futil").read_text() for one in built]
    assert libraries == ["// one", "// two"]
    assert built[0].digest != built[1].digest
    assert repository.build(commits[0], build) == built[0]
    # Neither a failure nor a command that builds nothing may pass off the last binary.
    with pytest.raises(BuildError, match="left no executable at target/release/calyx or") as raised:
        repository.build(commits[1], "cat target/objects")
    assert raised.value.log == "x\nx\n"


def test_a_failed_build_gives_its_first_error_and_is_tried_again(repository, tmp_path):
    commit, flag = repository.resolve("main"), shlex.quote(str(tmp_path / "mended"))
    build = f"test -e {flag} || {{ echo 'error[E1]: no'; echo advice; exit 1; }}; {INSTALL}"
    with pytest.raises(BuildError) as raised:
        repository.build(commit, build)
    assert str(raised.value) == (
        f"the compiler did not build at {commit[:12]}: error[E1]: no; "
        "fix that commit or the build command"
    )
    (tmp_path / "mended").touch()
    assert repository.build(commit, build).version == "1.0"


def test_a_wrong_repository_revision_or_binary_is_named(repository, tmp_path):
    for revision in ("mian", "--all"):
        with pytest.raises(InputError, match=f"has no revision '{revision}'; give a branch"):
            repository.resolve(revision)
    with pytest.raises(InputError, match="is not a git repository; give its top folder or a URL"):
        Repository(str(tmp_path / "nowhere"), tmp_path).resolve("main")
    with pytest.raises(InfrastructureError, match=r"cannot fetch file://.*; check the address"):
        Repository((tmp_path / "nowhere").as_uri(), tmp_path).resolve("main")
    with pytest.raises(InputError, match="is outside the checkout; give a path within it"):
        repository.build(repository.resolve("main"), "true", "../calyx")
