import math
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec import structs

from farm.errors import BuildError, InfrastructureError, InputError
from farm.toolchain import resolve_compiler, run_calyx
from tests.toolchain.helpers import COUNTER, script


@pytest.fixture
def checkout(compiler, tmp_path):
    root = tmp_path / "my calyx"
    (root / "target/release").mkdir(parents=True)
    shutil.copy(compiler.path, root / "target/release/calyx")
    shutil.copytree(Path(compiler.library, "primitives"), root / "primitives")
    return root


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def verilog(runtime, compiler, tmp_path, source=COUNTER):
    folder = tmp_path / "work"
    folder.mkdir(exist_ok=True)
    (folder / "main.futil").write_text(source)
    text = run_calyx(runtime, compiler, ["main.futil", "-b", "verilog"], folder)
    assert [path.name for path in folder.iterdir()] == ["main.futil"]
    return text


def test_the_pinned_release_has_one_identity(compiler):
    assert compiler.version == "0.7.1"
    assert compiler == resolve_compiler("0.7.1") == resolve_compiler(compiler.path)


def test_a_release_is_known_by_its_content_and_not_by_what_it_says(compiler, checkout, tmp_path):
    assert (compiler.name, resolve_compiler(str(checkout)).name) == ("0.7.1", "0.7.1")
    assert not compiler.is_release("0.7.0")
    append(checkout / "target/release/calyx", "\n")
    wrapper = script(tmp_path / "wrapper", f'exec {shlex.quote(compiler.path)} "$@"')
    for other in map(resolve_compiler, (str(checkout), str(wrapper))):
        assert (other.version, other.is_release()) == ("0.7.1", False)
        assert other.name == f"build {other.digest[:8]}"


def test_a_stored_release_is_known_on_a_host_without_it(compiler, tmp_path, monkeypatch):
    stored_by_an_old_farm = structs.replace(compiler, release="")
    assert stored_by_an_old_farm.is_release()
    monkeypatch.setenv("FARM_TOOLS", str(tmp_path))
    assert structs.replace(compiler, path=str(tmp_path / "unpacked")).is_release()


def test_a_checkout_is_named_by_its_commit(checkout):
    append(checkout / "primitives/core.sv", "\n")
    git = ["git", "-C", checkout, "-c", "user.name=farm", "-c", "user.email=farm@localhost"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    assert resolve_compiler(str(checkout)).commit == ""
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    own = resolve_compiler(str(checkout))
    assert (own.commit, own.name) == (commit, f"commit {commit[:9]}, build {own.digest[:8]}")


def test_a_checkout_brings_its_own_library(runtime, checkout, tmp_path):
    append(checkout / "primitives/memories/seq.sv", "// from the checkout\n")
    own = resolve_compiler(str(checkout))
    assert own == resolve_compiler(str(checkout / "target/release/calyx"))
    assert "// from the checkout" in verilog(runtime, own, tmp_path)


def test_a_lone_binary_takes_the_pinned_library(compiler, tmp_path):
    lone = resolve_compiler(str(shutil.copy(compiler.path, tmp_path)))
    assert (lone.library, lone.digest) == (compiler.library, compiler.digest)


@pytest.mark.parametrize(
    "changed", ["target/release/calyx", "primitives/memories/seq.sv", "primitives/new.futil"]
)
def test_any_change_gives_a_new_digest_and_stops_the_old(native, checkout, tmp_path, changed):
    before = resolve_compiler(str(checkout))
    append(checkout / changed, "\n")
    assert resolve_compiler(str(checkout)).digest != before.digest
    with pytest.raises(InfrastructureError, match="or its library changed during the run; submit"):
        verilog(native, before, tmp_path)


def test_a_change_is_seen_in_a_compiler_whose_hashes_are_remembered(
    native, checkout, tmp_path, monkeypatch
):
    monkeypatch.setattr("farm.hashing._CLOCK_TICK_SECONDS", -math.inf)
    before, file = resolve_compiler(str(checkout)), checkout / "primitives/core.sv"
    assert "module main" in verilog(native, before, tmp_path)
    status = file.stat()
    file.write_text(file.read_text().replace("left + right", "left - right").replace("<=", ">="))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file.stat().st_size == status.st_size
    with pytest.raises(InfrastructureError, match="changed during the run"):
        verilog(native, before, tmp_path)


def test_a_wrapper_works_and_hides_no_change(runtime, compiler, tmp_path):
    edits = tmp_path / "edits.sed"
    edits.write_text("")
    call = f'{shlex.quote(compiler.path)} "$@" | sed -f {shlex.quote(str(edits))}'
    wrapper = str(script(tmp_path / "bin/wrapper", call))
    before = resolve_compiler(wrapper)
    assert (before.version, before.library) == (compiler.version, compiler.library)
    assert "left + right" in verilog(runtime, before, tmp_path)
    edits.write_text("s/left + right/left - right/")
    after = resolve_compiler(wrapper)
    assert after.digest != before.digest
    assert "left + right" not in verilog(runtime, after, tmp_path)


def test_a_compiled_program_that_is_not_calyx_counts_as_a_wrapper():
    other = shutil.which("true")
    assert resolve_compiler(other).digest != resolve_compiler(other).digest


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            COUNTER.replace("std_add", "std_sum"),
            "main.futil:5: Undefined primitive or component name: std_sum",
        ),
        ("component ma in(", "main.futil:1:14: expected signature or attributes"),
    ],
    ids=["name", "syntax"],
)
def test_a_refusal_quotes_calyx(native, compiler, tmp_path, source, reason):
    with pytest.raises(BuildError) as raised:
        verilog(native, compiler, tmp_path, source)
    assert str(raised.value).startswith("Calyx refused the program: ")
    assert str(raised.value).endswith(reason)
    assert "^" in raised.value.log


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            "printf 'thread main panicked at a.rs:1:\\noverflow\\nnote: more\\n' >&2; exit 101",
            "thread main panicked at a.rs:1: overflow",
        ),
        ("kill -TERM $$", "it died on signal 15"),
        ("exit 9", "it exited with status 9"),
    ],
    ids=["panic", "signal", "silent"],
)
def test_a_crash_is_a_build_error(native, tmp_path, text, reason):
    crashing = resolve_compiler(str(script(tmp_path / "calyx", text)))
    with pytest.raises(BuildError) as raised:
        verilog(native, crashing, tmp_path)
    assert str(raised.value) == f"Calyx refused the program: {reason}"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "there is no Calyx compiler at ''; give a version such as 0.7.1"),
        ("0.7", "there is no Calyx compiler at '0.7'; give a version such as 0.7.1"),
        ("~no-such-user/calyx", "there is no Calyx compiler at '~no-such-user/calyx'"),
        (".", "holds no built compiler; run `cargo build` there"),
        ("plain", "plain is not an executable file"),
        ("headless", "Exec format error; give a binary for this machine"),
    ],
)
def test_a_bad_compiler_is_refused(tmp_path, monkeypatch, spec, message):
    monkeypatch.chdir(tmp_path)
    for name, mode in (("plain", 0o644), ("headless", 0o755)):
        (tmp_path / name).write_text("calyx\n")
        (tmp_path / name).chmod(mode)
    with pytest.raises(InputError, match=message):
        resolve_compiler(spec)
