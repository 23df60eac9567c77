"""The files through which a lab's own script gets a design, and hands back what it computed."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from farm.design import Execution, Image, Memory
from farm.errors import InfrastructureError
from farm.targets.board.config import Board, split
from farm.targets.board.jobs import BoardJob, Work

VERILOG = "design.sv"

_RESULT = "result.json"
_SYNTHESIS_SECONDS = 3600
_SLOWEST_HERTZ = 1e5


class _Result(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    status: Literal["done", "hang", "fault"]
    cycles: Annotated[int, msgspec.Meta(ge=0)]
    fault: str = ""


def command_job(board: Board, work: Work) -> BoardJob:
    """The job for a `command` board: the folder of files that its script gets."""
    images, memories = work.stimulus.images, work.design.memories
    description = {
        "format": 1,
        "design": work.design.key,
        "cycle_limit": work.stimulus.cycle_limit,
        "memories": [
            msgspec.to_builtins(memory)
            | {"words": len(images[memory.name]), "word_bytes": 4 * memory.chunks}
            for memory in memories
        ],
    }
    files = {VERILOG: work.design.verilog.encode(), "job.json": msgspec.json.encode(description)}
    files |= {
        f"{memory.name}.in": images[memory.name].astype("<u4").tobytes() for memory in memories
    }
    written = [memory for memory in memories if memory.role != "input"]

    def read(result: Mapping[str, Any], returned: Mapping[str, bytes]) -> Execution:
        if _RESULT not in returned:
            raise _script_error(f"wrote no {_RESULT}")
        try:
            said = msgspec.json.decode(returned[_RESULT], type=_Result)
        except (ValueError, RecursionError) as error:
            raise _script_error(f"wrote a wrong {_RESULT} ({error})") from error
        if said.fault and said.status != "fault":
            raise _script_error(f"gave a fault with the status {said.status!r}")
        if said.cycles > work.stimulus.cycle_limit:
            # A script that polls sees the limit late, and may let the design finish meanwhile.
            said = _Result("hang", work.stimulus.cycle_limit)
        contents = {
            memory.name: _image(memory, len(images[memory.name]), returned)
            for memory in (written if said.status == "done" else ())
        }
        fault = said.fault or ("the board's script saw a fault" if said.status == "fault" else "")
        return Execution(said.status, said.cycles, result["seconds"], contents, fault)

    outputs = (_RESULT, *(f"{memory.name}.out" for memory in written))
    seconds = _SYNTHESIS_SECONDS + work.stimulus.cycle_limit / _SLOWEST_HERTZ
    return BoardJob(
        files, outputs, seconds, {"driver": "command", "command": split(board.command)}, read
    )


def _image(memory: Memory, words: int, returned: Mapping[str, bytes]) -> Image:
    content, size = returned.get(f"{memory.name}.out", b""), 4 * memory.chunks * words
    if len(content) != size:
        raise _script_error(f"wrote {len(content)} of the {size} bytes of {memory.name}.out")
    image = np.frombuffer(content, "<u4").reshape(words, memory.chunks).copy()
    image[:, -1] &= np.uint32(0xFFFFFFFF >> (-memory.width % 32))
    return image


def _script_error(what: str) -> InfrastructureError:
    return InfrastructureError(f"the board's script {what}; correct the script")
