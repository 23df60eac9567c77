"""Reads a file of Relay text: the program, and the table of constants after it."""

import re
from pathlib import Path

from farm.errors import UnsupportedError, located
from farm.models.feeds import Feed
from farm.models.model import Model
from farm.models.relay.evaluation import Evaluator
from farm.models.relay.metadata import read_constants
from farm.models.relay.parser import parse_relay
from farm.text import read_text

MAX_FILE_BYTES = 1 << 30
MAX_PROGRAM_BYTES = 4 << 20
_METADATA = re.compile(r"#\[metadata\]|METADATA:")


def read_relay(path: Path, feed: Feed) -> Model:
    text = read_text(path, MAX_FILE_BYTES)
    with located(path):
        return translate_relay(text, path.name, feed)


def translate_relay(text: str, name: str, feed: Feed) -> Model:
    marker = _METADATA.search(text, 0, MAX_PROGRAM_BYTES + 20)
    code = text[: marker.start()] if marker else text
    if len(code) > MAX_PROGRAM_BYTES:
        raise UnsupportedError(
            f"the program is over the limit of {MAX_PROGRAM_BYTES >> 20} MiB, not counting "
            "its metadata; submit it in parts"
        )
    program = parse_relay(code)
    # Blank lines in place of the program keep the line numbers of messages true.
    constants = read_constants("\n" * code.count("\n") + text[marker.end() :]) if marker else None
    return Evaluator(program, constants, feed).read(name)
