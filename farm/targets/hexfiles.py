"""The files from which a design that holds its memories loads them, and to which it dumps them."""

import re
from pathlib import Path

import numpy as np

from farm.design import Image, Memory
from farm.errors import InfrastructureError


def write_hex(path: Path, image: Image, memory: Memory) -> None:
    text = image[:, ::-1].astype(">u4").tobytes().hex().encode()
    digits = np.frombuffer(text, np.uint8).reshape(len(image), -1)[:, memory.width // -4 :]
    np.pad(digits, ((0, 0), (0, 1)), constant_values=ord("\n")).tofile(path)


def read_hex(path: Path, memory: Memory, words: int) -> Image:
    try:
        lines = re.sub(r"//.*", "", path.read_text()).split()
        data = bytes.fromhex("".join(line.zfill(8 * memory.chunks) for line in lines))
        chunks = np.frombuffer(data, ">u4").reshape(words, memory.chunks)
    except (OSError, ValueError) as error:
        raise InfrastructureError(
            f"the simulator left no whole dump of {memory.name}: {error}; check the free disk space"
        ) from error
    return chunks[:, ::-1].astype(np.uint32)


def read_written(folder: Path) -> tuple[str, ...]:
    """The free memories that a harness saw the design write, if it got as far as to list them."""
    path = folder / "written.txt"
    return tuple(path.read_text().split()) if path.exists() else ()
