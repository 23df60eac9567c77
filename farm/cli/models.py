"""The commands that read a model and run nothing: `inspect` and `export`."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from farm.artifacts import Workspace
from farm.cli.console import print_columns, print_json, say
from farm.cli.options import request_options
from farm.cli.parameters import PATH_OR_NAME, json_option
from farm.errors import InputError
from farm.execute import capacity
from farm.graph import detect_features, is_quantized
from farm.models import Model, load_model, save_graph
from farm.plan import Plan, Request, make_plan
from farm.report import duration


@click.command()
@request_options
@json_option
def inspect(request: Request, as_json: bool) -> None:
    """List MODEL's layers, shapes, MACs and features, and predict how long `farm submit` takes.

    It takes the options of `farm submit`, and builds and runs nothing.
    """
    model = load_model(
        request.model, request.input, request.weights, request.supported_part, request.expect
    )
    # A plan stores the model's values, which here matter only to a design or to the formats.
    values = model.values if request.design or request.format or is_quantized(model.graph) else {}
    bare = replace(model, values=values, original=None)
    plan = make_plan(request, Workspace(), model=bare, ask_front_end=False)
    summary = _summarize(model, plan)
    if as_json:
        print_json(summary)
    else:
        _print(summary)


def _summarize(model: Model, plan: Plan) -> dict[str, Any]:
    graph = model.graph
    tiles = Counter(tile.layer for tile in plan.tiles.values())
    by_kind = dict.fromkeys(("reference", "build", "simulate"), 0.0)
    by_layer = dict.fromkeys(tiles, 0.0)
    for task in plan.tasks:
        if task.kind in by_kind:
            by_kind[task.kind] += task.seconds
        if task.id in plan.tiles:
            by_layer[plan.tiles[task.id].layer] += task.seconds
    cores = capacity.cores()

    def tensors(names: tuple[str, ...]) -> list[dict[str, Any]]:
        return [
            {"name": name, "shape": graph.tensors[name].shape, "dtype": graph.tensors[name].dtype}
            for name in names
        ]

    return {
        "model": model.name,
        "format": plan.format,
        "inputs": tensors(graph.inputs),
        "outputs": tensors(graph.outputs),
        "parameters": tensors(graph.parameters),
        "parameter_count": sum(graph.tensors[name].size for name in graph.parameters),
        "macs": sum(layer.macs for layer in plan.layers),
        "features": sorted(detect_features(graph)),
        "layers": [
            {
                "name": layer.name,
                "ops": layer.ops,
                "output": layer.output,
                "shape": layer.shape,
                "format": layer.format,
                "view": layer.view,
                "macs": layer.macs,
                "tiles": tiles[layer.name],
                "predicted_seconds": round(by_layer.get(layer.name, 0.0), 2),
            }
            for layer in plan.layers
        ],
        "builds": len(plan.programs),
        "cores": cores,
        "predicted_seconds": round(_wall_seconds(plan, by_kind, cores), 1),
        "predicted_work_seconds": {kind: round(seconds, 1) for kind, seconds in by_kind.items()},
        "notices": plan.notices,
    }


def _wall_seconds(plan: Plan, by_kind: dict[str, float], cores: int) -> float:
    """The predicted time of a run, in which simulations follow the reference and the builds."""
    first = max(task.seconds for task in plan.tasks if task.kind != "simulate")
    longest = max((task.seconds for task in plan.tasks if task.kind == "simulate"), default=0)
    return max(sum(by_kind.values()) / cores, first + max(by_kind["simulate"] / cores, longest))


def _print(summary: dict[str, Any]) -> None:
    def shape(extents: tuple[int, ...]) -> str:
        return "x".join(map(str, extents)) or "scalar"

    rows = [
        (
            layer["name"],
            ", ".join(op.removeprefix("nn.") for op in layer["ops"]),
            shape(layer["shape"]) if layer["ops"] else "",
            f"{layer['macs']:,}" if layer["macs"] else "",
            "view" if layer["view"] else str(layer["tiles"] or ""),
            f"{layer['predicted_seconds']:.1f}" if layer["tiles"] else "",
        )
        for layer in summary["layers"]
    ]
    print_columns([("layer", "ops", "shape", "MACs", "tiles", "seconds"), *rows], right={3, 4, 5})
    work = {kind: duration(seconds) for kind, seconds in summary["predicted_work_seconds"].items()}
    facts = [
        ("model", f"{summary['model']}, in {summary['format']}"),
        *(
            (kind, f"{tensor['name']}, {shape(tensor['shape'])} {tensor['dtype']}")
            for kind in ("input", "output")
            for tensor in summary[f"{kind}s"]
        ),
        ("parameters", f"{summary['parameter_count']:,}"),
        ("MACs", f"{summary['macs']:,}"),
        ("features", ", ".join(summary["features"]) or "none"),
        (
            "predicted time",
            f"{duration(summary['predicted_seconds'])} on {summary['cores']} cores with empty "
            f"caches (TVM {work['reference']}, {summary['builds']} builds {work['build']}, "
            f"simulation {work['simulate']})",
        ),
        *(("notice", notice) for notice in summary["notices"]),
    ]
    say()
    print_columns(facts, right=set())


@click.command()
@click.argument("model", type=PATH_OR_NAME)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Same as FILE."
)
@click.option(
    "--input",
    "input_file",
    type=PATH_OR_NAME,
    metavar="FILE",
    help="Inputs, which may set the batch.",
)
@click.option(
    "--weights", type=PATH_OR_NAME, metavar="FILE", help=".npz, .safetensors or hf:OWNER/NAME."
)
def export(
    model: str, file: Path | None, output: Path | None, input_file: str | None, weights: str | None
) -> None:
    """Write MODEL to FILE, as Graph JSON (.json) or ONNX (.onnx).

    Graph JSON keeps its values beside it, in NAME.values.npz.
    """
    path = file or output
    if path is None or (file and output) or path.suffix.lower() not in (".json", ".onnx"):
        raise InputError("the export needs one destination; give a .json or .onnx file")
    for given in filter(None, (model, input_file, weights)):
        with suppress(OSError):
            if path.samefile(given):
                raise InputError(f"the export would overwrite {given}; give another destination")
    loaded = load_model(model, input_file, weights)
    try:
        if path.suffix.lower() == ".json":
            written = save_graph(loaded, path)
        else:
            from farm.models import to_onnx

            path.write_bytes(to_onnx(loaded).SerializeToString())
            written = [path]
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    for one in written:
        say(str(one))
