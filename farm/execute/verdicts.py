"""Decides each layer's verdict, and the run's, from whatever results there are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version

from msgspec import structs

from farm.artifacts import Artifacts
from farm.errors import InfrastructureError, listing
from farm.execute.comparison import merge_maps
from farm.execute.observations import NOT_RUN, describe_mismatch, judge_simulation, result_of
from farm.execute.outputs import rank_classes
from farm.execute.precision import explain_imprecision
from farm.execute.runner import Needs, load_reference
from farm.frontend import describe_front_end
from farm.plan import (
    REFERENCE_TASK,
    BuildResult,
    Comparison,
    Plan,
    PlannedLayer,
    ReferenceResult,
    Simulate,
    SimulationResult,
)
from farm.reference import Reference, TensorFacts
from farm.verdict import Failure, LayerResult, RunResult, Verdict, worst

# A layer with one value in more of its elements than this is almost constant.
_DEAD_SHARE = 0.95


@dataclass
class _Evidence:
    """What the tasks say about one layer."""

    findings: list[Failure] = field(default_factory=list)
    own: list[SimulationResult] = field(default_factory=list)
    """The simulations whose cycles are this layer's."""
    seen: list[SimulationResult] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    tiles: int = 0
    failed_as_expected: bool = False

    @property
    def faulted(self) -> bool:
        return any(result.status == "fault" for result in self.own)


def judge_run(plan: Plan, results: Needs, artifacts: Artifacts) -> RunResult:
    """The verdicts of a run and of its layers, from the results that there are so far."""
    try:
        reference = load_reference(results, artifacts)
        rankings, agreements = rank_classes(plan, results, reference, artifacts)
    except InfrastructureError as error:
        reference, rankings, agreements = Reference({}), (), ()
        results = {**results, REFERENCE_TASK: Failure(Verdict.INFRASTRUCTURE, str(error))}
    evidence = _gather(plan, results, stress=False)
    stress_evidence = _gather(plan, results, stress=True)
    notices = list(plan.notices)
    layers = []
    for layer in plan.layers:
        found = evidence[layer.name]
        if layer.refusal:
            found.findings.append(Failure(Verdict.UNSUPPORTED, layer.refusal))
        if plan.reference and not reference.tensors:
            failure = results.get(REFERENCE_TASK)
            found.findings.append(failure if isinstance(failure, Failure) else NOT_RUN)
        for finding in _weigh_numbers(plan, layer, reference):
            if finding.verdict == Verdict.VACUOUS and plan.own_data:
                found.notices.append(finding.message)
            else:
                found.findings.append(finding)
        result = _layer_result(plan, layer, found, reference)
        if stressed := stress_evidence.get(layer.name):
            result = _with_stress(result, _layer_result(plan, layer, stressed, reference))
        layers.append(result)
        notices += (f"{layer.name}: {notice}" for notice in found.notices)

    verdict = worst(layer.verdict for layer in layers)
    # A fault stops a program, which explains whatever it then left wrong in other rows.
    suspects = sorted(layers, key=lambda layer: not evidence[layer.name].faulted)
    culprit = next(
        (layer for layer in suspects if layer.verdict == verdict and layer.message), None
    )
    errors = (_facts(reference, name).error for layer in plan.layers for name in layer.judged)
    builds = [result for result in results.values() if isinstance(result, BuildResult)]
    return RunResult(
        model=plan.model,
        verdict=verdict,
        message=f"{culprit.name}: {culprit.message}" if culprit else "",
        cycles=sum(layer.cycles for layer in layers),
        macs=sum(layer.macs for layer in layers),
        layers=tuple(layers),
        error=max((error for error in errors if error is not None), default=None),
        tolerance=plan.tolerance,
        format=plan.format,
        target=plan.target,
        command=plan.request.command(),
        compiler=plan.compiler.digest,
        versions=_versions(plan, builds),
        reference_seconds=_seconds(results, ReferenceResult),
        build_seconds=_seconds(results, BuildResult),
        simulation_seconds=_seconds(results, SimulationResult),
        notices=tuple(notices),
        rankings=rankings,
        agreements=agreements,
        not_run=plan.not_run,
    )


def _versions(plan: Plan, builds: list[BuildResult]) -> dict[str, str]:
    tvm = {"tvm": version("apache-tvm")} if plan.reference else {}
    tools = builds[0].versions if builds else {}
    if command := plan.request.front_end:
        tools = {"front end": describe_front_end(command), **tools}
    return {"calyx": plan.compiler.name, **tools, **tvm, "farm": version("calyx-farm")}


def _seconds(results: Needs, kind: type[ReferenceResult | BuildResult | SimulationResult]) -> float:
    return sum(r.seconds for r in results.values() if isinstance(r, kind) and not r.reused)


def _facts(reference: Reference, tensor: str) -> TensorFacts:
    return reference.tensors.get(tensor, TensorFacts())


def _gather(plan: Plan, results: Needs, *, stress: bool) -> dict[str, _Evidence]:
    """Judges the simulations on one kind of data, and files what they show under the layers."""
    evidence: dict[str, _Evidence] = defaultdict(_Evidence)
    for name, work in plan.simulations.items():
        if work.stress != stress:
            continue
        seen, owner = judge_simulation(name, work, result_of(name, work, results)), work.tile.layer
        evidence[owner].tiles += 1
        evidence[owner].failed_as_expected = bool(work.tile.expected_error) and seen.passed
        for found in seen.defects:
            # A layer's wrong values are described together, over all of its tiles.
            if not found.symptom.is_about_values:
                evidence[found.layer].findings.append(found.failure)
        if seen.simulated:
            evidence[owner].own.append(seen.simulated)
            _weigh_coverage(work, seen.simulated, evidence[owner])
            for layer, comparison in seen.compared:
                evidence[layer].comparisons.append(comparison)
                evidence[layer].seen.append(seen.simulated)
    return evidence


def _weigh_coverage(work: Simulate, simulated: SimulationResult, found: _Evidence) -> None:
    """Names the memories that were written and not compared. If no result was, it is no pass."""
    results = [
        (m, b) for m, b in work.bindings if m.role == "output" or m.name in simulated.written
    ]
    if left_out := [m.name for m, b in results if m.role == "free" and not b.expect]:
        names = listing(left_out, len(left_out))
        found.notices.append(f"written, but not compared: {names}")
        if not any(binding.expect for _, binding in results):
            message = f"the snapshot has no memory that the design wrote; add {names} to it"
            found.findings.append(Failure(Verdict.VACUOUS, message))


def _weigh_numbers(plan: Plan, layer: PlannedLayer, reference: Reference) -> Iterator[Failure]:
    for name in layer.tensors:
        if _facts(reference, name).may_overflow:
            yield Failure(
                Verdict.IMPRECISE,
                f"a sum in {name} may pass 64 bits; use a format with fewer fraction bits",
            )
    for name in layer.judged:
        error = _facts(reference, name).error
        if plan.tolerance is not None and error is not None and error > plan.tolerance:
            yield Failure(
                Verdict.IMPRECISE,
                f"in {plan.format}, {name} is off from TVM's float result by a relative error of "
                f"{error:.3g}, over the tolerance of {plan.tolerance:g}; "
                + explain_imprecision(plan, reference, name),
            )
    share = _facts(reference, layer.output).commonest_share
    if layer.must_vary and share > _DEAD_SHARE:
        yield Failure(
            Verdict.VACUOUS,
            f"{share:.0%} of {layer.output} is one value, so checking it proves little; "
            "try other data",
        )


def _with_stress(ordinary: LayerResult, stressed: LayerResult) -> LayerResult:
    """Merges a layer's two results. Where both are as bad, the model's own data says more."""
    shown = ordinary
    if worst([ordinary.verdict, stressed.verdict]) is not ordinary.verdict:
        shown = structs.replace(
            stressed, cycles=ordinary.cycles, message=f"on stress data, {stressed.message}"
        )
    return structs.replace(
        shown,
        stressed=bool(stressed.compared),
        reused=ordinary.reused and stressed.reused,
        seconds=ordinary.seconds + stressed.seconds,
    )


def _layer_result(
    plan: Plan, layer: PlannedLayer, found: _Evidence, reference: Reference
) -> LayerResult:
    mismatches = sum(comparison.mismatches for comparison in found.comparisons)
    compared = sum(comparison.elements for comparison in found.comparisons)
    differences = [c.difference for c in found.comparisons if c.difference]
    maps = [c.difference_map for c in found.comparisons if c.difference_map]
    first = min(
        (d for d in differences if d.tensor == differences[0].tensor),
        key=lambda difference: difference.index,
        default=None,
    )
    if mismatches:
        message = describe_mismatch(first, mismatches, compared)
        found.findings.append(Failure(Verdict.MISMATCH, message, found.seen[0].log))
    if tolerated := sum(comparison.tolerated for comparison in found.comparisons):
        more = "more " * bool(mismatches)
        found.notices.append(
            f"{tolerated:,} {more}of {compared:,} elements differ, within the tolerance"
        )
    if not (layer.view or found.own or compared or found.failed_as_expected):
        found.findings.append(NOT_RUN)
    verdict = worst([Verdict.PASS, *(finding.verdict for finding in found.findings)])
    cause = next((finding for finding in found.findings if finding.verdict == verdict), None)
    alone = (
        plan.request
        if plan.request.whole or layer.view
        else structs.replace(plan.request, layer=layer.name)
    )
    simulations = found.own or found.seen
    return LayerResult(
        name=layer.name,
        verdict=verdict,
        cycles=sum(result.cycles for result in found.own),
        mismatches=mismatches + tolerated,
        reused=bool(simulations) and all(result.reused for result in simulations),
        ops=layer.ops,
        output=layer.output,
        shape=layer.shape,
        format=layer.format,
        factors=layer.factors,
        view=layer.view,
        macs=layer.macs,
        tiles=found.tiles,
        compared=compared,
        error=_facts(reference, layer.output).error,
        saturations=sum(_facts(reference, name).saturations for name in layer.tensors),
        seconds=sum(result.seconds for result in found.own),
        message=cause.message if cause else "",
        difference=first,
        difference_map=merge_maps(maps) if maps else None,
        log=cause.log if cause else None,
        waves=tuple(result.waves for result in found.own if result.waves),
        reproduce=(layer.request or alone).command() if cause else "",
        baseline_key=layer.baseline_key,
    )
