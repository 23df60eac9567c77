"""A design whose result is known, so that any other result is the board's fault."""

import hashlib
from itertools import accumulate
from pathlib import Path

import numpy as np

from farm.design import Design, Execution, Image, Memory, Stimulus, poison

_WORDS = 4096
_STRIDE = 1237
_MULTIPLIER = 16777619
_CYCLES = 2 * _WORDS
_QUESTION = Memory("question", 32, "input", (_WORDS,))
_ANSWER = Memory("answer", 32, "output", (_WORDS,))


def known_answer_design() -> Design:
    verilog = Path(__file__).with_suffix(".sv").read_text()
    return Design(verilog, (_QUESTION, _ANSWER), ports=True)


def known_answer_stimulus() -> Stimulus:
    images = {_QUESTION.name: _question(), _ANSWER.name: poison(_ANSWER, _WORDS)}
    return Stimulus(images, cycle_limit=2 * _CYCLES, seconds=1)


def wrong_answer(execution: Execution) -> str:
    """What is wrong with a run of the design, or the empty string."""
    question = _question()[np.arange(_WORDS) * _STRIDE % _WORDS, 0].tolist()
    expected = list(accumulate(question, lambda total, word: (total * _MULTIPLIER + word) % 2**32))
    if execution.status != "done":
        what = f"met a fault ({execution.fault})" if execution.fault else "hung"
    elif wrong := np.count_nonzero(execution.images[_ANSWER.name][:, 0] != expected):
        what = f"got {wrong} of its {_WORDS} words wrong"
    elif execution.cycles != _CYCLES:
        what = f"took {execution.cycles} cycles, not {_CYCLES}"
    else:
        return ""
    return f"the known-answer design {what}; check the board"


def _question() -> Image:
    noise = hashlib.shake_128(b"known answer").digest(4 * _WORDS)
    return np.frombuffer(noise, "<u4").reshape(-1, 1)
