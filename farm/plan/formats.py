"""Decides a model's number formats: one for all, one for each tensor, or the file's own codes."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from farm.artifacts import Artifacts
from farm.errors import InputError
from farm.graph import FLOAT, DType, Graph, find_op, is_quantized, parse_dtype, parse_format
from farm.models import Model, read_samples
from farm.numerics import fold_scales, has_scales, place_binary_points
from farm.plan.records import PlannedLayer
from farm.plan.request import DEFAULT_FORMAT, Request
from farm.reference import ReferenceSpec, TvmProcess


def check_format(request: Request) -> None:
    has_width = isinstance(_chosen(request), int)
    if request.calibration and not has_width:
        raise InputError(
            "--calibration chooses the binary points of --format fixed:N; give that, or drop it"
        )
    if request.design and has_width:
        raise InputError("a --design has its own binary points; give its format, such as q16.16")


def _chosen(request: Request) -> DType | int:
    if request.holds_floats and request.is_foreign:
        return parse_dtype(FLOAT)
    return parse_format(request.format or DEFAULT_FORMAT)


def common_format(request: Request) -> DType:
    """The format of the real values that have none of their own."""
    chosen = _chosen(request)
    return chosen if isinstance(chosen, DType) else parse_dtype(DEFAULT_FORMAT)


def with_own_formats(model: Model, request: Request, artifacts: Artifacts) -> Model:
    """The model with a type for each tensor, if it is quantized or the format is fixed:N."""
    graph, values, chosen = model.graph, model.values, _chosen(request)
    if request.holds_floats and (is_quantized(graph) or graph.has_reals != graph.is_float):
        raise InputError("the model has formats of its own; drop --format float32")
    if has_scales(graph):
        graph, values = fold_scales(graph, values, request.seed)
    elif isinstance(chosen, int) and graph.is_float and not is_quantized(graph):
        return _calibrated(model, request, chosen, artifacts)
    notices = model.notices
    if request.format and is_quantized(graph) and (isinstance(chosen, int) or not graph.is_float):
        notices += (f"--format {request.format} has no effect: the model has its own scales",)
    elif request.format and not graph.is_float:
        notices += (f"--format {request.format} has no effect: the model has no floats",)
    return replace(model, graph=graph, values=values, notices=notices)


def _calibrated(model: Model, request: Request, width: int, artifacts: Artifacts) -> Model:
    """Runs the model in floats, and gives each tensor a format that holds what it held there."""
    graph = model.graph
    samples = read_samples(model, Path(request.calibration)) if request.calibration else []
    missing = tuple(name for name in graph.parameters if name not in model.values)
    whole_nodes = tuple(structs.replace(node, part_of=None) for node in graph.nodes)
    spec = ReferenceSpec(
        graph=structs.replace(graph, nodes=whole_nodes),
        values={name: artifacts.put_array(array) for name, array in model.values.items()},
        format=FLOAT,
        seed=request.seed,
        keep=missing,
    )
    tvm = TvmProcess(artifacts)
    try:
        # Generated weights are scaled to the run's own data, as in any other format.
        runs = [tvm.reference(spec).tensors] if missing or not samples else []
        generated = {name: runs[0][name].raw or "" for name in missing}
        runs = [] if samples else runs
        for sample in samples:
            given = {name: artifacts.put_array(array) for name, array in sample.items()}
            other = structs.replace(spec, values=spec.values | generated | given, keep=())
            runs.append(tvm.reference(other).tensors)
    finally:
        tvm.close()
    peaks = {name: max(run[name].peak or 0 for run in runs) for name in runs[0]}
    values = model.values | {name: artifacts.array(one) for name, one in generated.items()}
    graph, values = place_binary_points(graph, values, peaks, width)
    return replace(model, graph=graph, values=values)


def with_formats(layers: list[PlannedLayer], integers: Graph) -> list[PlannedLayer]:
    """The layers with the element types of their results and of their products' operands."""
    types = {name: tensor.dtype for name, tensor in integers.tensors.items()}
    products = {n.output: n.inputs for n in integers.nodes if find_op(n.op).kind == "product"}

    def described(layer: PlannedLayer) -> PlannedLayer:
        operands = next(filter(None, map(products.get, layer.tensors)), ())
        factors = tuple(types[name] for name in operands)
        return structs.replace(layer, format=types.get(layer.output, ""), factors=factors)

    return list(map(described, layers))


def name_format(model: Graph, integers: Graph, request: Request) -> str:
    """What a report calls the format of the whole run. For a quantized model, its usual codes."""
    if is_quantized(model):
        codes = [node.output for node in model.nodes if find_op(node.op).codes == "makes"]
        types = Counter(model.tensors[name].dtype for name in codes or model.inputs)
        return types.most_common(1)[0][0]
    if isinstance(width := _chosen(request), int) and model.has_reals:
        return f"fixed:{width}"
    return integers.tensors[integers.outputs[0]].dtype
