"""The options that make a request, for every command that takes a model."""

import functools
from collections.abc import Callable
from typing import Any

import click
from click.shell_completion import CompletionItem

from farm.cli.parameters import PATH_OR_NAME
from farm.plan import DEFAULT_FORMAT, DEFAULT_TOLERANCE, FRONT_END_SECONDS, Request
from farm.targets import DEFAULT_LANES, TARGET_NAMES
from farm.toolchain import RUNTIME_CHOICES


def _complete_model(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    from farm.models import ZOO

    # A shell that is told to complete a file drops all other suggestions.
    names = [CompletionItem(name) for name in ZOO if name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


def _remember_model(context: click.Context, _: click.Parameter, model: str) -> str:
    """Keep the model's name for the JSON document of an error."""
    context.meta["farm.model"] = model
    return model


runtime_option = click.option(
    "--runtime",
    type=click.Choice(RUNTIME_CHOICES),
    default="auto",
    help="Where the tools run. auto takes Docker when an engine answers.",
)
calyx_option = click.option(
    "--calyx", metavar="VERSION|PATH", help="A release, or your own compiler."
)
front_end_option = click.option(
    "--front-end",
    metavar="COMMAND|circt",
    help="Have your own generator, or CIRCT, write each layer's Calyx.",
)
queue_option = click.option(
    "--queue", is_flag=True, help="Give the work to the farm's workers, and wait for it."
)
_OPTIONS = (
    click.argument(
        "model",
        type=PATH_OR_NAME,
        shell_complete=_complete_model,
        callback=_remember_model,
        is_eager=True,
    ),
    click.option(
        "--target", default="verilator", help=f"One of {', '.join(TARGET_NAMES)} [verilator]."
    ),
    runtime_option,
    click.option(
        "--format",
        metavar="qI.F|fixed:N",
        help=f"One fixed point format, or N bits with a point for each tensor [{DEFAULT_FORMAT}].",
    ),
    click.option(
        "--calibration", type=PATH_OR_NAME, help="Samples that choose the binary points of fixed:N."
    ),
    click.option(
        "--tolerance",
        type=float,
        help=f"Relative error allowed against float [{DEFAULT_TOLERANCE}].",
    ),
    click.option("--seed", type=int, default=0, help="Seed of the generated data."),
    click.option("--layer", metavar="NAME", help="Check only this layer."),
    click.option(
        "--schedule",
        type=click.Choice(["pipelined", "sequential"]),
        default="pipelined",
        help="Fast static pipelines (default), or ordinary Calyx control.",
    ),
    click.option(
        "--lanes",
        type=int,
        help=f"Multipliers side by side [{DEFAULT_LANES}, or more for a large model in Verilator].",
    ),
    click.option(
        "--fuse/--no-fuse", default=True, help="--no-fuse compares every intermediate tensor."
    ),
    click.option("--whole", is_flag=True, help="Build the network as one Calyx program."),
    click.option(
        "--input", type=PATH_OR_NAME, help=".npz or fud JSON by tensor name; .npy, .pb or an image."
    ),
    click.option("--weights", type=PATH_OR_NAME, help=".npz, .safetensors or hf:OWNER/NAME."),
    click.option(
        "--supported-part", is_flag=True, help="Check a model as far as its unsupported nodes."
    ),
    click.option("--design", type=PATH_OR_NAME, help="Check your own .futil against the model."),
    click.option(
        "--bind",
        multiple=True,
        metavar="MEMORY=TENSOR",
        help="Pair a memory of --design with a tensor, or with a slice such as a[0, :].",
    ),
    front_end_option,
    click.option(
        "--fill-in", is_flag=True, help="Have the farm lower the layers that --front-end declines."
    ),
    click.option(
        "--front-end-timeout",
        type=int,
        default=FRONT_END_SECONDS,
        metavar="SECONDS",
        help=f"What --front-end may take for one layer [{FRONT_END_SECONDS}].",
    ),
    click.option(
        "--expect",
        type=PATH_OR_NAME,
        help="The snapshot that a .futil test should give, or a model's outputs as .npz.",
    ),
    click.option(
        "--calyx",
        type=PATH_OR_NAME,
        metavar="VERSION|PATH",
        help="A release, or your own build of the compiler.",
    ),
    click.option(
        "--calyx-flags", default="", help="More flags for Calyx, such as '-d cell-share'."
    ),
    click.option(
        "--cache/--no-cache", default=True, help="--no-cache builds and simulates afresh."
    ),
    click.option("--cycle-limit", type=int, help="The cycles after which a design counts as hung."),
    click.option(
        "--simulator",
        type=click.Choice(["icarus", "verilator"]),
        default="icarus",
        help="What cocotb runs on.",
    ),
    click.option(
        "--cocotb-tests", type=PATH_OR_NAME, multiple=True, help="A cocotb test module of your own."
    ),
    click.option("--wave-cycles", metavar="FIRST:LAST", help="The cycles that --waves records."),
)


def request_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add MODEL and the options of a request to a command, which gets them as `request`."""

    @functools.wraps(command)
    def with_request(*arguments: Any, **options: Any) -> Any:
        fields = {name: options.pop(name) for name in Request.__struct_fields__}
        return command(*arguments, request=Request(**fields), **options)

    decorated: Callable[..., Any] = with_request
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
