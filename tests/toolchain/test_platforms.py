import subprocess
import sys

import pytest

COMMAND = "from farm.cli.main import main; main()"


def elsewhere(system, machine, program, *arguments):
    """Runs Python as if on another platform, without the calls that such a system lacks."""
    lines = [
        "import os, platform, sys",
        f"platform.system, platform.machine = lambda: {system!r}, lambda: {machine!r}",
        "del os.sched_getaffinity" if system != "Linux" else "",
        "sys.modules['fcntl'] = None; del os.getuid" if system == "Windows" else "",
    ]
    argv = [sys.executable, "-c", "\n".join([*lines, program]), *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("system", "machine", "named"),
    [("Darwin", "arm64", "macOS"), ("Windows", "AMD64", "Windows"), ("Linux", "aarch64", "Linux")],
)
def test_another_platform_is_told_what_is_supported(system, machine, named, tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(tmp_path))
    message = f"calyx-farm supports Linux on x86-64, and this is {named} on {machine}; "
    assert "Commands:" in elsewhere(system, machine, COMMAND, "--help").stdout
    for arguments in (["doctor"], ["submit", "mlp"]):
        done = elsewhere(system, machine, COMMAND, *arguments)
        assert (done.returncode, done.stderr.partition("use ")[0]) == (2, f"farm: {message}")
    assert message in elsewhere(system, machine, "from farm import api; api.submit('mlp')").stderr
