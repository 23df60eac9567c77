"""`farm export`."""

from contextlib import suppress
from pathlib import Path

import click

from farm.errors import InputError
from farm.models import load_model, save_graph


@click.command()
@click.argument("model")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Same as FILE."
)
@click.option("--input", "input_file", metavar="FILE", help="Inputs, which may set the batch.")
@click.option("--weights", metavar="FILE", help=".npz, .safetensors or hf:OWNER/NAME.")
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
        click.echo(one)
