"""Judges cycles against accepted baselines, so that a slow drift shows as well as a jump."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from farm.verdict.records import LayerResult, RunResult
from farm.verdict.verdicts import Verdict, worst

EXACT = (Verdict.PASS, Verdict.SLOWER, Verdict.IMPRECISE, Verdict.VACUOUS)
"""Every tile ran and was right, so the cycles mean something."""

_NAMED_LAYERS = 3


def measured_layers(result: RunResult) -> list[LayerResult]:
    """The layers whose cycles can be compared with a baseline, or become one."""
    return [layer for layer in result.layers if layer.baseline_key and layer.verdict in EXACT]


def apply_baselines(
    result: RunResult, accepted: Mapping[str, int], former: Mapping[str, int]
) -> RunResult:
    """Judge a result's cycles, and add the notices.

    `accepted` has cycles by baseline key, and `former` by layer name for an earlier lowering.
    """
    result = replace(result, layers=tuple(_judge_layer(layer, accepted) for layer in result.layers))
    slower, faster, changed = [], [], []
    for layer in measured_layers(result):
        if layer.baseline_cycles is None:
            if layer.name in former:
                changed.append(_change(layer, former[layer.name]))
        elif layer.cycles > layer.baseline_cycles:
            slower.append(_change(layer, layer.baseline_cycles))
        elif layer.cycles < layer.baseline_cycles:
            faster.append(_change(layer, layer.baseline_cycles))

    accept = f"`farm baseline accept {result.run}`"
    verdict, message, notices = result.verdict, result.message, list(result.notices)
    if slower:
        finding = f"more cycles than the baseline: {_listed(slower)}"
        if verdict is Verdict.PASS:
            verdict, message = Verdict.SLOWER, f"{finding}; if that is intended, run {accept}"
        else:
            notices.append(finding)
    if faster:
        notices.append(
            f"fewer cycles than the baseline: {_listed(faster)}; "
            f"run {accept}, so that a later loss cannot hide in the gain"
        )
    if changed:
        notices.append(
            "the cycles were not judged: no baseline, since the lowering or its data changed, "
            "as in an upgrade of the farm; run the compiler that set the old one again, and accept "
            f"that run with `farm baseline accept`; beside the old figure: {_listed(changed)}"
        )
    return replace(result, verdict=verdict, message=message, notices=tuple(notices))


def _judge_layer(layer: LayerResult, accepted: Mapping[str, int]) -> LayerResult:
    if layer.baseline_key is None or layer.verdict not in EXACT:
        return layer
    baseline = accepted.get(layer.baseline_key)
    layer = replace(layer, baseline_cycles=baseline)
    if baseline is None or layer.cycles <= baseline:
        return layer
    return replace(
        layer,
        verdict=worst([layer.verdict, Verdict.SLOWER]),
        message=layer.message or f"{layer.cycles:,} cycles, and the baseline is {baseline:,}",
    )


def _change(layer: LayerResult, before: int) -> str:
    return f"{layer.name} {before:,} -> {layer.cycles:,}"


def _listed(changes: Sequence[str]) -> str:
    rest = len(changes) - _NAMED_LAYERS
    return ", ".join(changes[:_NAMED_LAYERS]) + (f" and {rest} more" if rest > 0 else "")
