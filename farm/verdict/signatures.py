"""What failures with one cause have in common."""

import re
from collections import Counter
from pathlib import PurePath

from farm.hashing import hash_fields
from farm.verdict.records import LayerResult, RunResult
from farm.verdict.verdicts import Verdict

_LENGTH = 200
_PARTICULARS = re.compile(
    r"(?<![\w.])/[^\s:;,']+"  # paths
    r"|\b[0-9a-f]{12,}\b|\b0x[0-9a-f]+\b"  # hashes, ids and addresses
    r"|-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
)
# These belong to the layers that earn them. The others have a reason that says more.
_OF_LAYERS = (Verdict.MISMATCH, Verdict.HANG, Verdict.IMPRECISE, Verdict.VACUOUS, Verdict.SLOWER)
# These say what befell a run, and nothing about its tests.
_OF_THE_RUN = (Verdict.INFRASTRUCTURE, Verdict.CANCELLED, Verdict.INCOMPLETE)


def signature_of(result: RunResult) -> str | None:
    """The verdict with the kinds of layer that earned it, or else with its reason.

    Numbers, paths and hashes are left out, since they vary between runs. Every failing kind of
    layer is named, so that a known failure in an early one cannot hide a new one further on.
    """
    if result.verdict is Verdict.PASS:
        return None
    # A suite's tests fail apart, so a known failure in one must not stand for the others.
    earned = {test.verdict for test in result.failed_tests} - {result.verdict, *_OF_THE_RUN}
    verdicts = [result.verdict, *(verdict for verdict in Verdict if verdict in earned)]
    return " + ".join(f"{verdict}: {_causes(result, verdict)}" for verdict in verdicts)


def _causes(result: RunResult, verdict: Verdict) -> str:
    failed = [layer for layer in result.layers if layer.verdict is verdict]
    if failed and verdict in _OF_LAYERS:
        # Tests of one name in two folders are told apart by their paths.
        stems = Counter(PurePath(layer.name).stem for layer in result.layers if not layer.ops)
        kinds = sorted({_kind(layer, result, stems) for layer in failed})
        text = ", ".join(kinds)
        return f"{text[:_LENGTH]}... {hash_fields(kinds)[:8]}" if len(text) > _LENGTH else text
    reasons = sorted({_reason(layer.message) for layer in failed if layer.message})
    rest = f"... {hash_fields(reasons)[:8]}" if reasons[3:] and result.failed_tests else ""
    return " | ".join(reasons[:3]) + rest or _reason(result.message)


def _kind(layer: LayerResult, result: RunResult, stems: Counter[str]) -> str:
    """The kind of a layer: its first op, or the name of a user's program, which has none."""
    stem = PurePath(layer.name).stem
    names = dict.fromkeys([PurePath(result.model).stem, layer.name if stems[stem] > 1 else stem])
    kind = layer.ops[0] if layer.ops else "/".join(names)
    if layer.verdict is Verdict.MISMATCH and layer.message and not layer.mismatches:
        return f"{kind} ({_reason(layer.message)})"
    return kind


def _reason(message: str) -> str:
    """What failed, without the remedy."""
    return _PARTICULARS.sub("#", re.split(r"\n|; ", message, maxsplit=1)[0])[:_LENGTH]
