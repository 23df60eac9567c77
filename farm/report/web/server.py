"""The server's socket and threads, and who may read its pages and metrics."""

import hmac
import ipaddress
import logging
import os
import re
import socket
from pathlib import Path

from flask import Flask, Request, Response
from waitress.server import create_server

from farm.errors import InfrastructureError, InputError
from farm.text import decode

_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,512}")
_MOST_FILE_BYTES = 4096
_LOCAL_NAME = re.compile(r"(?:[\w-]+\.)*localhost\.?", re.IGNORECASE)


_log = logging.getLogger(__name__)


def listen(host: str, port: int, *, guarded: bool) -> socket.socket:
    """Open the listening socket. Unless a token has it `guarded`, only loopback is allowed."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"cannot find the address {host!r}; give --host an IP address") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if not guarded and not is_loopback(str(address[0])):
        raise InputError(
            f"{host} can be reached from other machines, so it needs a token; "
            "set FARM_TOKEN or give --token-file"
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise InfrastructureError(
            f"cannot listen on {host} port {port}: {reason}; choose another --port or --host"
        ) from None


def serve_forever(app: Flask, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C."""
    # It warns whenever a request waits for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app,
        sockets=[listener],
        ident="calyx-farm",
        max_request_body_size=4096,
        asyncore_use_poll=True,
    )
    host, port = listener.getsockname()[:2]
    _log.info("serving on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
    server.run()


def read_token(file: Path | None) -> str | None:
    """The token in a file, or else in FARM_TOKEN, or None if there is neither."""
    if file is None:
        source, text = "FARM_TOKEN", os.environ.get("FARM_TOKEN", "")
        if not text:
            return None
    else:
        source = str(file)
        try:
            with file.open("rb") as stream:
                text = decode(stream.read(_MOST_FILE_BYTES))
        except OSError as error:
            raise InputError(
                f"cannot read the token file {file}: {error.strerror}; check --token-file"
            ) from None
    if not _TOKEN.fullmatch(token := text.strip()):
        raise InputError(
            f"{source} does not hold a token of 16 to 512 letters, digits or ._~+/=-; "
            "make one with `openssl rand -hex 24`"
        )
    return token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))


def refusal(request: Request, token: str | None) -> Response | None:
    """The response that turns a request away, or None if it may be answered."""
    if token is None:
        # A site that points its own name at 127.0.0.1 could otherwise read these pages.
        if is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
            return None
        advice = "without a token only localhost is served; set FARM_TOKEN to use another name\n"
        return Response(advice, 403, mimetype="text/plain")
    given = request.authorization
    offered = (given.password if given.type == "basic" else given.token) if given else None
    if hmac.compare_digest((offered or "").encode(), token.encode()):
        return None
    return Response(
        "the token is missing or wrong; send it as a bearer token, or as any user's password\n",
        401,
        {"WWW-Authenticate": 'Basic realm="calyx-farm"'},
        mimetype="text/plain",
    )
