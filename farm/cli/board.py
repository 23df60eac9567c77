"""`farm board`: list, check, drain, set up and emulate FPGA boards."""

import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from farm.artifacts import Workspace
from farm.cli.console import interruptible, note, print_columns, print_json, say
from farm.cli.parameters import json_option
from farm.errors import FarmError, InfrastructureError, InputError
from farm.resources import resource_folder
from farm.store import BoardHealthStore, board_health, open_database
from farm.targets import (
    EMULATED,
    LAUNCHER,
    PYNQ_RELEASES,
    Agent,
    Board,
    BoardTarget,
    EmulatedBoard,
    boards_file,
    console_logs,
    declaration_of,
    load_boards,
    name_problem,
    pause,
    select_boards,
)
from farm.toolchain import Runtime, open_runtime
from farm.verdict import Verdict, verdict_of


@click.group()
def board() -> None:
    """List, check or drain the FPGA boards in FARM_BOARDS, or else FARM_HOME/boards.toml."""


@board.command("list")
@click.option("--offline", is_flag=True, help="Do not ask the boards who is using them.")
@json_option
def list_boards(offline: bool, as_json: bool) -> None:
    """Show each board's health, and who is using it."""
    home = Workspace().home
    boards = load_boards(home)
    with closing(open_database(home)) as database, database.read() as connection:
        recorded = {health.name: health for health in board_health.select_board_health(connection)}
    with ThreadPoolExecutor(16) as pool:
        uses = [None] * len(boards) if offline else list(pool.map(_use, boards))
    entries = [
        msgspec.structs.asdict(
            recorded.get(each.name) or board_health.BoardHealth(name=each.name, kind="")
        )
        | {"kind": each.kind, "host": each.host, "tags": each.tags, "use": use}
        | {"console": next(map(str, reversed(console_logs(each, home))), None)}
        for each, use in zip(boards, uses, strict=True)
    ]
    if as_json:
        print_json({"boards": entries})
    elif entries:
        _print_table(entries)
    else:
        say(f"{boards_file(home)} declares no board; --target board:{EMULATED} needs none")


@board.command()
@click.argument("selectors", nargs=-1, metavar="[NAME|TAG]...")
@json_option
def check(selectors: Sequence[str], as_json: bool) -> None:
    """Run the known-answer design, by default on every board that is not drained.

    A board that passes leaves quarantine. One that fails has its power cycled once, and is
    quarantined if it fails again.
    """
    home = Workspace().home
    names = [name for selector in selectors for name in _names(selector, home)]
    entries, exit_code = [], 0
    with closing(open_database(home)) as database:
        store = BoardHealthStore(database)
        names = names or [b.name for b in load_boards(home) if not store.get(b.name).drained]
        if not names:
            raise InputError(
                f"{boards_file(home)} declares no board that is not drained; "
                f"name one, or try `farm board check {EMULATED}`"
            )
        runtime = open_runtime("native")
        for name in dict.fromkeys(names):
            state, reason, verdict = _check_one(name, home, runtime, store)
            exit_code = max(exit_code, verdict.exit_code)
            entries.append({"name": name, "state": state, "reason": reason})
            if not as_json:
                say(": ".join(filter(None, (name, state, reason))))
    if as_json:
        print_json({"boards": entries})
    sys.exit(exit_code)


@board.command()
@click.argument("selector", metavar="NAME|TAG")
@click.option("--reason", default="", help="A note for the others, shown by `farm board list`.")
@click.option("--wait", is_flag=True, help="Return only once the running job has ended.")
@click.option("--undo", is_flag=True, help="Put the board back in service.")
def drain(selector: str, reason: str, wait: bool, undo: bool) -> None:
    """Give a board no more work. A job that is running finishes."""
    if undo and (wait or reason):
        raise click.UsageError("--undo takes neither --wait nor --reason")
    if selector == EMULATED:
        raise InputError("each process has an emulated board of its own; name a declared board")
    home = Workspace().home
    boards = select_boards(selector, home)
    with closing(open_database(home)) as database:
        store = BoardHealthStore(database)
        for each in boards:
            store.register(each.name, each.kind)
            store.set_drained(each.name, not undo, reason)
    for each in boards:
        with closing(Agent(each)) as agent:
            while wait and any(agent.ask("status").values()):
                pause(0.5)
        say(f"{each.name}: {'no longer drained' if undo else 'drained'}")


@board.command()
@click.argument("name")
def forget(name: str) -> None:
    """Delete a retired board's health, so that it leaves the metrics and the alerts."""
    with closing(open_database(Workspace().home)) as database:
        if not BoardHealthStore(database).forget(name):
            raise InputError(f"no health is recorded for a board {name!r}; check the name")


@board.command()
@click.option("--user", default="xilinx", show_default=True, help="The farm's account there.")
def setup(user: str) -> None:
    """Print the script that prepares a PYNQ board. Run it there once, as root.

    It installs the agent's launcher and lets the account run it through sudo without a password,
    which makes that account root in effect.

    \b
        farm board setup | ssh xilinx@BOARD 'cat > farm-setup.sh'
        ssh -t xilinx@BOARD sudo sh farm-setup.sh
    """
    if not (user.isascii() and user.replace("-", "_").replace(".", "_").isidentifier()):
        raise InputError(f"{user!r} is not the name of an account; use letters, digits, . _ and -")
    launcher = (resource_folder("boards") / "agent/farm-launcher").read_text()
    rule = shlex.quote(f'"{user}" ALL=(root) NOPASSWD: {LAUNCHER}')
    click.echo(
        "set -eu\n"
        "file=$(mktemp)\ntrap 'rm -f \"$file\"' EXIT\n"
        f"cat > \"$file\" <<'LAUNCHER'\n{launcher}LAUNCHER\n"
        f'install -D -m 755 "$file" {LAUNCHER}\n'
        f'echo {rule} > "$file"\n'
        'visudo -cqf "$file"\n'
        'install -m 440 "$file" /etc/sudoers.d/calyx-farm'
    )


@board.command()
@click.option("--name", default="emulated-1", show_default=True, help="The board's name.")
@click.option(
    "--tag", "tags", multiple=True, default=["overnight"], show_default=True, help="A tag."
)
@click.option(
    "--pynq",
    type=click.Choice(PYNQ_RELEASES),
    default=PYNQ_RELEASES[0],
    show_default=True,
    help="The release that it runs.",
)
def emulate(name: str, tags: tuple[str, ...], pynq: str) -> None:
    """Run an emulated board until Ctrl-C, and print its declaration for boards.toml.

    \b
        farm board emulate > lab.toml &
        FARM_BOARDS=lab.toml farm submit lenet --target board:emulated-1
    """
    for word in (name, *tags):
        if problem := name_problem(word, [name] if word in tags else []):
            raise InputError(problem)
    with interruptible(), suppress(KeyboardInterrupt):
        machine = EmulatedBoard(Workspace().home / "boards", pynq)
        try:
            click.echo(declaration_of(msgspec.structs.replace(machine.board, name=name, tags=tags)))
            note(f"board {name} is no FPGA; it runs until you stop this command")
            while machine.running:
                pause(1)
            raise InfrastructureError("the emulated board has died; start it again")
        finally:
            machine.stop()


def _names(selector: str, home: Path) -> list[str]:
    return [EMULATED] if selector == EMULATED else [b.name for b in select_boards(selector, home)]


def _check_one(
    name: str, home: Path, runtime: Runtime, store: BoardHealthStore
) -> tuple[str, str, Verdict]:
    """The board's state, the reason for it, and the verdict that gives the exit code."""
    try:
        health = BoardTarget(name, home, runtime, store, Workspace().bitstreams).check()[name]
    except FarmError as error:
        return "unchecked", str(error).removeprefix(f"board {name}: "), verdict_of(error)
    verdict = Verdict.PASS if health.state == "healthy" else Verdict.INFRASTRUCTURE
    return health.state, health.reason, verdict


def _use(each: Board) -> dict[str, Any]:
    with closing(Agent(each)) as agent:
        try:
            return {"error": None, **agent.ask("status")}
        except FarmError as error:
            return {"error": str(error), "holder": None, "waiting": 0, "locked": False}


def _use_in_words(use: dict[str, Any] | None) -> str:
    if use is None:
        return ""
    if use["error"]:
        return "unreachable"
    words = use["holder"] or ("locked" if use["locked"] else "idle")
    return f"{words}, {use['waiting']} waiting" if use["waiting"] else words


def _print_table(entries: Sequence[dict[str, Any]]) -> None:
    rows = [["board", "kind", "host", "tags", "health", "jobs", "faults", "use"]]
    notes = []
    for entry in entries:
        health = entry["state"] + (", drained" if entry["drained"] else "")
        rows.append([entry["name"], entry["kind"], entry["host"], ",".join(entry["tags"]), health])
        rows[-1] += [str(entry["jobs"]), str(entry["faults"]), _use_in_words(entry["use"])]
        texts = (entry["reason"], entry["drain_reason"], entry["use"] and entry["use"]["error"])
        notes += [f"{entry['name']}: {text}" for text in dict.fromkeys(texts) if text]
        if entry["console"] and entry["state"] == "quarantined":
            notes.append(f"{entry['name']}: its console is in {entry['console']}")
    print_columns(rows, right=set())
    for line in ["", *notes] if notes else []:
        say(line)
