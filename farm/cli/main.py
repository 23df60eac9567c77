"""The entry point: finds subcommands, and turns every ending into a message and an exit code."""

import gc
import importlib
import io
import logging
import os
import sys
import tempfile
import traceback
from typing import Any, TextIO

import click
from click.shell_completion import CompletionItem

from farm.cli.console import note, print_error_document
from farm.cli.parameters import empty_reports, guard_values
from farm.errors import CancelledError, FarmError, InfrastructureError, InputError, printable
from farm.toolchain import check_platform
from farm.verdict import verdict_of

_OBJECTS_PER_COLLECTION = 50_000
# Each command's module, and its summary. `farm --help` imports none of them. A module imports at
# its top only what all its commands need, so that each starts quickly.
COMMANDS = {
    "submit": ("submission", "Check a model in hardware against TVM."),
    "runs": ("runs", "List stored runs."),
    "show": ("runs", "Show one run."),
    "status": ("queue", "Show the queue and the workers."),
    "watch": ("submission", "Follow a run until it ends."),
    "logs": ("runs", "Print the logs of a run's failures."),
    "cancel": ("submission", "Stop a run."),
    "retry": ("submission", "Run again what a fault kept from finishing."),
    "run": ("jobs", "Run a job now."),
    "history": ("history", "Show a model's cycles over time."),
    "compare": ("history", "Show what changed between two runs."),
    "baseline": ("baseline", "List or accept cycle baselines."),
    "report": ("reports", "Write a run as HTML, JUnit XML or Markdown."),
    "blame": ("diagnosis", "Name the compiler pass behind a failure."),
    "reduce": ("diagnosis", "Shrink a failure to a small Calyx test."),
    "bisect": ("diagnosis", "Find the compiler commit behind a failure."),
    "passes": ("exploration", "Test Calyx's and TVM's passes one by one."),
    "explore": ("exploration", "Hunt for failures with random networks or programs."),
    "gate": ("gate", "Find what a change to the compiler broke."),
    "inspect": ("models", "List a model's layers and predict its run time."),
    "export": ("models", "Write a model as Graph JSON or ONNX."),
    "emit": ("hardware", "Write a model's Calyx, Verilog and fud data."),
    "area": ("hardware", "Synthesize a model's kernels and record their size."),
    "bitstream": ("hardware", "Build a model's bitstreams for a board."),
    "board": ("board", "List, check or drain FPGA boards."),
    "serve": ("reports", "Run scheduled jobs, and serve pages and metrics."),
    "metrics": ("reports", "Print the Prometheus metrics, or write them to a file."),
    "worker": ("queue", "Take tasks from the queue."),
    "gc": ("queue", "Shrink the artifact store."),
    "setup": ("tools", "Install the toolchain."),
    "doctor": ("tools", "Say what is installed, and how to get the rest."),
}


class _Commands(click.Group):
    """Loads a subcommand when it is called, and gives all of them the same checks and errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        check_platform()  # The commands' modules need Linux even to be imported.
        module = importlib.import_module(f"farm.cli.{COMMANDS[cmd_name][0]}")
        return guard_values(getattr(module, cmd_name))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            empty_reports(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            failure = _as_failure(error)
            if as_json:
                print_error_document(ctx, failure)
            if isinstance(error, FarmError | click.ClickException):
                raise
            raise failure from error

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in COMMANDS if name.startswith(incomplete))
        return [CompletionItem(name, help=COMMANDS[name][1]) for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


class _LogLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "farm: " + printable(super().format(record), keep="\n\t")


class _Outlet(io.FileIO):
    """Standard output or error, whose reader may leave without changing the exit code."""

    _failed = False

    def write(self, data: Any) -> int:
        try:
            if not self._failed:
                return super().write(data)
        except OSError as error:
            # Python flushes again as it exits, and a second error would set the exit code.
            self._failed = True
            if not isinstance(error, BrokenPipeError) and self.fileno() == 1:
                raise
        return len(data)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="calyx-farm")
def farm() -> None:
    """Check neural networks, lowered through Calyx, against TVM."""
    # The command's modules have been imported, and hold no garbage.
    gc.freeze()
    gc.enable()
    handler = logging.StreamHandler()
    handler.setFormatter(_LogLines())
    logger = logging.getLogger("farm")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main() -> None:
    # At the default of 700, collecting garbage is a quarter of the time that imports take.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    gc.disable()
    # The threads that NumPy's BLAS starts would otherwise spin for a tenth of a second each.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    sys.stdout, sys.stderr = (s and _reopened(s) for s in (sys.stdout, sys.stderr))
    try:
        sys.exit(farm(prog_name="farm", standalone_mode=False))
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(printable(shown.getvalue(), keep="\n\t"), err=True, nl=False)
        sys.exit(error.exit_code)
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (Python's 1 means wrong hardware)
        failure = _as_failure(error)
        note(str(failure))
        sys.exit(verdict_of(failure).exit_code)
    finally:
        # Spares the interpreter a last search through every module.
        gc.freeze()


def _reopened(stream: TextIO) -> TextIO:
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(outlet, stream.encoding, "backslashreplace", line_buffering=True)


def _as_failure(error: BaseException) -> FarmError:
    """The farm's own error for any exception. An unexpected one leaves its traceback in a file."""
    match error:
        case FarmError():
            return error
        case click.ClickException():
            return InputError(error.format_message())
        case KeyboardInterrupt() | click.Abort():
            return CancelledError("interrupted")
    what = printable(f"{type(error).__name__}: {error}".partition("\n")[0][:300])
    try:
        with tempfile.NamedTemporaryFile(prefix="farm-crash-", suffix=".txt", delete=False) as file:
            file.write("".join(traceback.format_exception(error)).encode(errors="backslashreplace"))
        place = f"the traceback is in {file.name}"
    except OSError as reason:
        place = f"the traceback could not be kept ({reason.strerror})"
    return InfrastructureError(f"the farm itself failed ({what}); {place}")
