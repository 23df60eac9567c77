"""Logs in to one host on a route, and verifies its key."""

import shlex
import socket
import subprocess
from contextlib import ExitStack
from typing import Any

import fabric
import paramiko

from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.ssh.openssh import AccessError, ChangedKeyError, Hop
from farm.toolchain.ssh.watchdog import Watchdog


def log_in(hop: Hop, gateway: Any, watchdog: Watchdog, cleanup: ExitStack) -> Any:
    """A Fabric connection through `gateway`, if that is one. `cleanup` closes it."""

    def make_transport(sock: Any, **options: Any) -> paramiko.Transport:
        if isinstance(sock, socket.socket) and sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = paramiko.Transport(sock, **options)
        known = {kind.replace("ssh-rsa", "rsa-sha2-512") for kind, _ in hop.trusted_keys}
        security = transport.get_security_options()
        security.key_types = sorted(security.key_types, key=lambda kind: kind not in known)
        watchdog.transports.append(transport)
        return transport

    waits = ("timeout", "banner_timeout", "auth_timeout", "channel_timeout")
    options: dict[str, Any] = dict.fromkeys(waits, watchdog.seconds)
    options |= {"key_filename": list(hop.identity_files), "look_for_keys": False}
    if hop.proxy_command:
        options["sock"] = _start_proxy(hop.proxy_command, cleanup)
    connection = fabric.Connection(
        hop.hostname,
        user=hop.user,
        port=hop.port,
        config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
        gateway=gateway,
        connect_kwargs=options | {"transport_factory": make_transport},
    )
    connection.client.set_missing_host_key_policy(KnownHosts(hop))
    cleanup.callback(connection.client.close)
    try:
        connection.open()
    except paramiko.SSHException as error:
        # Paramiko reports whatever the last key that it tried led to, so ask how far it got.
        transport = connection.client.get_transport()
        began = transport and (transport.auth_handler or transport.is_active())
        if began and transport.initial_kex_done and not watchdog.is_silent():
            raise_if_cancelled()
            raise AccessError(
                f"{hop.key_name} refuses the keys of user {hop.user}; name an IdentityFile "
                "without a passphrase in ssh_config, or add the key to ssh-agent"
            ) from error
        raise
    # Fabric would reconnect unasked, and leave its SFTP client dead.
    connection.open = lambda: None
    return connection


def _start_proxy(command: str, cleanup: ExitStack) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        stream = theirs.fileno()
        process = subprocess.Popen(
            f"exec {command}",
            shell=True,
            stdin=stream,
            stdout=stream,
            stderr=subprocess.DEVNULL,
        )
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    return cleanup.enter_context(ours)


class KnownHosts(paramiko.MissingHostKeyPolicy):
    """Checks each host key against known_hosts. The client has no keys of its own."""

    def __init__(self, hop: Hop) -> None:
        self._hop = hop

    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        if (key.get_name(), key.get_base64()) in self._hop.trusted_keys:
            return
        name = self._hop.key_name
        if self._hop.trusted_keys:
            raise ChangedKeyError(
                f"the host key of {name} has changed to {key.fingerprint}; if you know why, "
                f"run `ssh-keygen -R {shlex.quote(name)}` and connect once with ssh"
            )
        raise AccessError(
            f"the host key of {name}, {key.fingerprint}, is not in known_hosts; "
            "verify it, and connect once with ssh"
        )
