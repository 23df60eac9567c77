import subprocess
import threading

import pytest

from farm.errors import CancelledError, InputError
from farm.toolchain import AccessError, ChangedKeyError, Host, LinkError, cancel_scope, connect
from farm.toolchain.ssh.openssh import route_to
from tests.targets.board.bench import failure_of

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(120)]


def public_key(board):
    return " ".join((board.folder / "host_key.pub").read_text().split()[:2])


@pytest.fixture
def host(first, second, tmp_path):
    """`near` and `far` are two machines. The configuration comes through an Include."""
    (tmp_path / "my keys").write_text(f"near {public_key(first)}\nfar {public_key(second)}\n")
    for board in (first, second):
        (tmp_path / board.name).symlink_to(board.folder / "user_key")
    common = "".join(
        f"Host {name}*\nHostKeyAlias {name}\nPort {board.cable.port}\n"
        f"IdentityFile {tmp_path / board.name}\n"
        for name, board in (("near", first), ("far", second))
    )
    (tmp_path / "common").write_text(
        f"{common}Host *\nHostName 127.0.0.1\nUser xilinx\n"
        f'UserKnownHostsFile "{tmp_path}/my keys"\n'
    )

    def host(name, settings=""):
        (tmp_path / "config").write_text(f"{settings}\nHost *\nInclude {tmp_path}/common\n")
        return Host(name, ssh_config=tmp_path / "config")

    return host


def test_commands_and_files_arrive_as_they_are(host, first, tmp_path):
    awkward = "a b; $(echo c) 'd\" *"
    with connect(host("near")) as link:
        outcome = link.run(["sh", "-c", 'printf %s "$0" >&2; exit 3', awkward])
        assert (outcome.exit_code, outcome.log) == (3, awkward)
        link.make_folder(f"one/{awkward}")
        link.put(b"\0data", f"one/{awkward}/file")
        link.get(f"one/{awkward}/file", tmp_path / "back")
        assert failure_of(link.read, "absent") == (
            "near: cannot download absent: No such file; check its disk and permissions"
        )
        assert failure_of(link.run, ["sleep", "2"], 0.1) == (
            "sleep on near passed its time limit of 0.1 s; check that host"
        )
    assert (tmp_path / "back").read_bytes() == b"\0data"
    assert [path.name for path in (first.folder / "home/one" / awkward).iterdir()] == ["file"]


def test_jump_hosts_are_taken_in_order(host, first, second):
    end = host("near-end", "Host near-end\nProxyJump near,xilinx@far")
    assert [hop.key_name for hop in route_to(end)] == ["near", "far", "near"]
    with connect(end) as link:
        assert link.run(["pwd"]).log.strip() == str(first.folder / "home")
    assert (first.cable.connections, second.cable.connections) == (2, 1)


def test_a_proxy_command_carries_the_link(host, first, second, tmp_path):
    settings = f"Host far\nProxyCommand ssh -F {tmp_path}/config -W %h:%p near"
    with connect(host("far", settings)) as link:
        assert link.run(["pwd"]).log.strip() == str(second.folder / "home")
    assert (first.cable.connections, second.cable.connections) == (1, 1)


@pytest.mark.parametrize(("wrong", "kind"), [("near", AccessError), ("far", ChangedKeyError)])
def test_the_key_of_every_hop_is_verified(host, first, second, tmp_path, wrong, kind):
    key = public_key(second if wrong == "near" else first)
    (tmp_path / "my keys").write_text(f"near,far {key}\n")
    settings = "StrictHostKeyChecking no\nHost far\nProxyJump near"
    message = failure_of(connect, host("far", settings), kind=kind)
    assert message.startswith(f"the host key of {wrong} has changed to SHA256:")


@pytest.mark.parametrize("lines", ["", "other {key}", "near {key}\n@revoked * {key}"])
def test_an_unknown_or_revoked_key_is_refused(host, first, tmp_path, lines):
    (tmp_path / "my keys").write_text(lines.format(key=public_key(first)) + "\n")
    message = failure_of(connect, host("near"), kind=AccessError)
    assert message.endswith("is not in known_hosts; verify it, and connect once with ssh")


def test_hashed_names_and_patterns_are_understood(host, second, tmp_path):
    subprocess.run(["ssh-keygen", "-Hf", tmp_path / "my keys"], check=True, capture_output=True)
    connect(host("near")).close()
    (tmp_path / "my keys").write_text(f"f?r {public_key(second)}\n")
    connect(host("far")).close()


def test_a_quiet_command_lives_and_a_silent_link_does_not(host, first):
    with connect(host("near"), silence_seconds=2) as link:
        assert link.run(["sleep", "2.5"]).exit_code == 0
        first.cable.silence()
        assert failure_of(link.run, ["true"], kind=LinkError) == (
            "near: cannot run true: no answer for 2 s; check its power and the network"
        )
        failure_of(link.exists, "anything", kind=LinkError)
    assert first.cable.connections == 1


def test_a_cancellation_ends_the_wait(host, first):
    event = threading.Event()
    with cancel_scope(event, "test"), connect(host("near"), silence_seconds=600) as link:
        first.cable.silence()
        threading.Timer(0.2, event.set).start()
        with pytest.raises(CancelledError):
            link.exists("anything")


def test_wrong_settings_are_bad_input(host, tmp_path):
    assert failure_of(connect, host("near", "Prot 22"), kind=InputError) == (
        f"ssh refuses the settings for 'near': {tmp_path}/config: line 1: "
        "Bad configuration option: prot; correct them"
    )
    loop = "Host near\nProxyJump far\nHost far\nProxyJump near"
    assert failure_of(connect, host("near", loop), kind=InputError) == (
        "the way to near has more than 8 hops; look for a loop of ProxyJump"
    )
