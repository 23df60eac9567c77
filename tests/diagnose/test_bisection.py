import json
import subprocess
from functools import partial

import pytest

from farm.diagnose import bisect_case
from farm.errors import InputError
from farm.toolchain import Repository
from tests.diagnose.planted import ADD_ONE, failing_case, wrapper, write_snapshot
from tests.support import farm

SOUND = 'exec "$calyx" "$@"'
FAULTY = """"$calyx" "$@" | sed 's/assign out = left + right;/assign out = left | right;/'"""
BUILD = "test ! -e broken && mkdir -p bin && cp calyx bin/calyx"


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


def make_history(compiler, folder, states):
    """One commit for each letter: g is good, b is bad, and x does not build."""
    folder.mkdir()
    git(folder, "init", "--quiet")
    commits = []
    for number, state in enumerate(states):
        wrapper(compiler, folder, FAULTY if state == "b" else SOUND)
        (folder / "broken").unlink(missing_ok=True)
        if state == "x":
            (folder / "broken").touch()
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", "--allow-empty", "--message", f"change {number}")
        commits.append(git(folder, "rev-parse", "HEAD"))
    return commits


@pytest.fixture
def bisect(context, workspace, compiler, tmp_path):
    faulty = wrapper(compiler, tmp_path / "faulty", FAULTY)
    case = failing_case(workspace, write_snapshot(tmp_path, ADD_ONE, 8), calyx=faulty)
    repository = Repository(str(tmp_path / "repo"), tmp_path / "home")
    build = partial(repository.build, command=BUILD)
    return lambda good, bad: bisect_case(case, context, repository, [good], bad, build)


def test_the_command_finds_a_planted_commit_and_leaves_the_checkout(workspace, compiler, tmp_path):
    repo = tmp_path / "repo"
    commits = make_history(compiler, repo, "gggxxxgbbbb")
    (repo / "calyx").write_text((repo / "calyx").read_text() + "# work in progress\n")
    program = write_snapshot(tmp_path, ADD_ONE, 8)
    options = ("--runtime", "native", "--calyx", repo / "calyx", "--json")
    run = json.loads(farm("submit", program, *options, home=workspace.home).stdout)["run"]
    files = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    ends = ("--good", commits[0], "--bad", "HEAD")
    done = farm("bisect", run, *ends, "--build", BUILD, "--json", home=workspace.home, cwd=repo)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["commit"] == commits[7]
    assert found["summary"] == f"the first bad commit is {commits[7][:12]}: change 7"
    assert "skipped" in [revision["outcome"] for revision in found["revisions"]]
    assert files == {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}


def test_commits_that_do_not_build_stay_suspects(bisect, compiler, tmp_path):
    commits = make_history(compiler, tmp_path / "repo", "ggxxbb")
    found = bisect(commits[0], "HEAD")
    assert (found.commit, found.candidates) == (None, tuple(commits[2:5]))


def test_a_commit_on_a_merged_branch_is_found(bisect, compiler, tmp_path):
    repo = tmp_path / "repo"
    commits = make_history(compiler, repo, "ggbb")
    git(repo, "checkout", "--quiet", "--detach", commits[0])
    git(repo, "commit", "--quiet", "--allow-empty", "--message", "meanwhile")
    meanwhile = git(repo, "rev-parse", "HEAD")
    git(repo, "merge", "--quiet", "--no-ff", "--message", "merge", commits[-1])
    assert bisect(meanwhile, "HEAD").commit == commits[2]


def test_ends_that_are_not_as_claimed_are_refused(bisect, compiler, tmp_path):
    make_history(compiler, tmp_path / "repo", "xggbb")
    for good, bad, message in [
        ("HEAD", "HEAD~2", "--bad HEAD~2 is not newer than --good HEAD; swap them"),
        ("HEAD~1", "HEAD", "case fails at --good HEAD~1 too; give an older revision as --good"),
        ("HEAD~3", "HEAD~2", "case passes at --bad HEAD~2; give a revision at which it fails"),
        ("HEAD~4", "HEAD", "--good HEAD~4 cannot be tested: the compiler did not build at"),
        ("nowhere", "HEAD", "has no revision 'nowhere'"),
    ]:
        with pytest.raises(InputError, match=message):
            bisect(good, bad)
