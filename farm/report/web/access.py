"""Who may read the pages and the metrics."""

import hmac
import ipaddress
import os
import re
from pathlib import Path

from flask import Request, Response

from farm.errors import InputError
from farm.text import decode

_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,512}")
_MOST_FILE_BYTES = 4096
_LOCAL_NAME = re.compile(r"(?:[\w-]+\.)*localhost\.?", re.IGNORECASE)


def read_token(file: Path | None) -> str | None:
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
