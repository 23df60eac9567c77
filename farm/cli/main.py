"""The entry point: finds subcommands, and turns errors into messages and exit codes."""

import gc
import importlib
import logging
import sys

import click
from click.shell_completion import CompletionItem

from farm.errors import FarmError
from farm.verdict import verdict_of

_OBJECTS_PER_COLLECTION = 50_000
# Summaries live here so that `farm --help` imports none of the commands.
COMMANDS = {
    "submit": "Check a model in hardware against TVM.",
    "runs": "List stored runs.",
    "show": "Show one run.",
    "status": "Show the queue and the workers.",
    "watch": "Follow a run until it ends.",
    "logs": "Print the logs of a run's failures.",
    "cancel": "Stop a run.",
    "retry": "Run again what a fault kept from finishing.",
    "run": "Run a job now.",
    "history": "Show a model's cycles over time.",
    "compare": "Show what changed between two runs.",
    "baseline": "List or accept cycle baselines.",
    "report": "Write a run as HTML, JUnit XML or Markdown.",
    "blame": "Name the compiler pass behind a failure.",
    "reduce": "Shrink a failure to a small Calyx test.",
    "bisect": "Find the compiler commit behind a failure.",
    "passes": "Test Calyx's and TVM's passes one by one.",
    "explore": "Hunt for failures with random networks.",
    "inspect": "List a model's layers and predict its run time.",
    "export": "Write a model as Graph JSON or ONNX.",
    "emit": "Write a model's Calyx, Verilog and fud data.",
    "area": "Synthesize a model's kernels and record their size.",
    "bitstream": "Build a model's bitstreams for a board.",
    "board": "List, check or drain FPGA boards.",
    "serve": "Run scheduled jobs, and serve pages and metrics.",
    "metrics": "Print the Prometheus metrics, or write them to a file.",
    "worker": "Take tasks from the queue.",
    "gc": "Shrink the artifact store.",
    "setup": "Install the toolchain.",
    "doctor": "Say what is installed, and how to get the rest.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"farm.cli.{cmd_name}"), cmd_name)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in COMMANDS if name.startswith(incomplete))
        return [CompletionItem(name, help=COMMANDS[name]) for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="calyx-farm")
def farm() -> None:
    """Check neural networks, lowered through Calyx, against TVM."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("farm: %(message)s"))
    logger = logging.getLogger("farm")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main() -> None:
    # At the default of 700, collecting garbage is a quarter of the time that imports take.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        farm(prog_name="farm")
    except FarmError as error:
        click.echo(f"farm: {error}", err=True)
        sys.exit(verdict_of(error).exit_code)
    finally:
        # Spares the interpreter a last search through every module.
        gc.freeze()
