"""Asks OpenSSH's own programs what ssh_config and known_hosts say.

Paramiko's readers skip `Include`, wildcards and `@revoked`, and Fabric takes the hops of a
`ProxyJump` in reverse.
"""

import getpass
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.errors import InfrastructureError, InputError
from farm.resources import expand_home
from farm.toolchain.command import Command
from farm.toolchain.install import last_line, optional_environment
from farm.toolchain.processes import run_process

OPENSSH = "openssh=10.5p1"

_MAX_HOPS = 8


@dataclass(frozen=True)
class Host:
    """An SSH destination, as a user names it."""

    name: str
    """As `ssh` takes it: a host name, an address or an alias from ssh_config."""
    user: str | None = None
    port: int | None = None
    ssh_config: Path | None = None
    """Read in place of the user's and the system's, like `ssh -F`."""


@dataclass(frozen=True)
class Hop:
    """One host on a route, with what ssh_config says about it."""

    hostname: str
    user: str
    port: int
    identity_files: tuple[str, ...]
    proxy_command: str | None
    key_name: str
    """What known_hosts calls it."""
    trusted_keys: frozenset[tuple[str, str]]
    """Pairs of a type and a key in base64."""


def pinned_openssh() -> Path:
    """The pinned OpenSSH, which is installed at its first use."""
    return optional_environment("openssh", [OPENSSH])


def route_to(host: Host) -> list[Hop]:
    """The jump hosts in order, then the host itself."""
    hops: list[Hop] = []
    arguments = ["-l", host.user] if host.user else []
    arguments += ["-p", str(host.port)] if host.port else []
    destination = host.name
    while len(hops) < _MAX_HOPS:
        options = _options(host, arguments, destination)
        hops.insert(0, _hop(destination, options))
        if "proxyjump" not in options:
            return hops
        earlier, _, last = options["proxyjump"][0].rpartition(",")
        arguments = ["-J", earlier] if earlier else []
        destination = f"ssh://{last.removeprefix('ssh://')}"
    raise InputError(
        f"the way to {host.name} has more than {_MAX_HOPS} hops; look for a loop of ProxyJump"
    )


def _options(host: Host, arguments: Sequence[str], destination: str) -> dict[str, list[str]]:
    config = ["-F", str(host.ssh_config.absolute())] if host.ssh_config else []
    exit_code, output, log = _ask("ssh", "-G", "-T", *config, *arguments, "--", destination)
    if exit_code != 0:
        reason = log.strip().partition("\n")[0].strip() or last_line(output)
        raise InputError(f"ssh refuses the settings for {host.name!r}: {reason}; correct them")
    options: dict[str, list[str]] = {}
    for line in output.splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return options


def _hop(destination: str, options: dict[str, list[str]]) -> Hop:
    hostname, user, port = (options[name][0] for name in ("hostname", "user", "port"))
    tokens = {"%": "%", "h": hostname, "r": user, "p": port, "d": str(Path.home())}
    tokens |= {"n": options.get("host", [destination])[0], "u": getpass.getuser()}

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)

    def existing(names: Sequence[str]) -> tuple[str, ...]:
        paths = (Path(expand_home(name)).absolute() for name in names)
        return tuple(str(path) for path in paths if path.is_file())

    key_name = options.get("hostkeyalias", [hostname if port == "22" else f"[{hostname}]:{port}"])
    lists = [*options.get("userknownhostsfile", []), *options.get("globalknownhostsfile", [])]
    # `ssh -G` joins paths with spaces, and does not quote those within a path.
    known_hosts = existing([name for names in lists for name in re.split(" (?=[/~])", names)])
    return Hop(
        hostname=hostname,
        user=user,
        port=int(port),
        identity_files=existing([expand(name) for name in options.get("identityfile", [])]),
        proxy_command=expand(options["proxycommand"][0]) if "proxycommand" in options else None,
        key_name=key_name[0],
        trusted_keys=_trusted_keys(key_name[0], known_hosts),
    )


def _trusted_keys(key_name: str, files: Sequence[str]) -> frozenset[tuple[str, str]]:
    trusted, revoked = set(), set()
    for file in files:
        for line in _ask("ssh-keygen", "-F", key_name, "-f", file)[1].splitlines():
            match line.split():
                case ["@revoked", _, kind, key, *_]:
                    revoked.add((kind, key))
                case [names, kind, key, *_] if not names.startswith(("#", "@")):
                    trusted.add((kind, key))
    return frozenset(trusted - revoked)


def _ask(program: str, *arguments: str) -> tuple[int, str, str]:
    path = shutil.which(program) or str(pinned_openssh() / "bin" / program)
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_process(Command([path, *arguments], Path(folder), stdout="out", seconds=60))
        return outcome.exit_code, Path(folder, "out").read_text(errors="replace"), outcome.log


class LinkError(InfrastructureError):
    """The host cannot be reached, or no longer. A new connection may work."""


class JumpHostError(LinkError):
    """A host on the way cannot be reached, which says nothing about the one behind it."""


class AccessError(InfrastructureError):
    """The host answers, but one side does not trust the other. Only a person can fix that."""


class ChangedKeyError(AccessError):
    """The host's key is not the one on record."""
