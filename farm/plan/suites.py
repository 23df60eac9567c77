"""Plans the suites of a Calyx checkout's `runt.toml`, with a layer for each test."""

import os
import re
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from msgspec import structs

from farm.calyx import RUNT_FILE, RuntCommand, RuntSuite, expected_error, read_command, read_suites
from farm.errors import InputError, UnsupportedError, listing
from farm.plan.draft import BuildOptions, Draft
from farm.plan.records import PlannedLayer
from farm.plan.request import Request
from farm.plan.snapshots import check_test_options, plan_test
from farm.targets import TargetSpec
from farm.text import as_unicode
from farm.toolchain import Command, ProcessResult, run_process

_SCRIPT_SECONDS = 300


def is_runt_file(request: Request) -> bool:
    return Path(request.model).name.lower() == RUNT_FILE


def plan_runt_file(request: Request, draft: Draft) -> None:
    """Adds each test that simulates to the draft, and names all that is left out."""
    check_test_options(request, alone=False)
    path = Path(request.model).absolute()
    with draft.artifacts.scratch() as scratch:
        planner = _SuitePlanner(path.parent, request, draft, scratch)
        for name, suite in named_suites(path).items():
            planner.add_suite(name, suite)
    if not draft.layers and not draft.not_run:
        which = f"suite or test {request.layer!r}" if request.layer else "suite"
        raise InputError(f"{path} has no {which}; name a test as SUITE:PATH, as runt does")
    if not draft.layers:
        reasons = (f"{name}, {reason}" for name, reason in draft.not_run.items())
        raise NothingToRunError(f"{path} has no test to run; not run: {listing(reasons)}", draft)
    draft.explain_not_run()
    if count := sum(bool(draft.options[tile.program].target) for tile in draft.tiles.values()):
        draft.notices.append(f"{count} of the tests run in Icarus, as their suites ask")


class NothingToRunError(UnsupportedError):
    """Every test that was asked for is left out, each for the reason in `not_run`."""

    def __init__(self, message: str, draft: Draft) -> None:
        super().__init__(message)
        self.not_run = draft.not_run


def named_suites(path: Path) -> dict[str, RuntSuite]:
    """The suites by the names that `--layer` takes. runt allows a name to repeat."""
    named, seen = {}, Counter[str]()
    for suite in read_suites(path):
        seen[suite.name] += 1
        named[suite.name + f" ({seen[suite.name]})" * (seen[suite.name] > 1)] = suite
    return named


@dataclass
class _SuitePlanner:
    checkout: Path
    request: Request
    draft: Draft
    scratch: Path
    _printed: dict[tuple[str, ...], tuple[Path, ProcessResult]] = field(default_factory=dict)
    """What each script printed, since several suites may share one."""

    def add_suite(self, name: str, suite: RuntSuite) -> None:
        wanted = self.request.layer or name
        if wanted != name and not wanted.startswith(f"{name}:"):
            return
        try:
            if not suite.simulates:
                raise UnsupportedError("since it does not compare the results of a simulation")
            if not (inputs := suite.inputs(self.checkout)):
                raise UnsupportedError("since its paths match no file")
        except UnsupportedError as reason:
            self.draft.not_run[name] = str(reason)
            return
        for path in inputs:
            if wanted in (name, test := as_unicode(f"{name}:{path}")):
                self._add_test(test, suite, path)

    def _add_test(self, name: str, suite: RuntSuite, path: PurePath) -> None:
        snapshot = self.checkout / suite.beside_snapshot(path, ".expect")
        try:
            if (self.checkout / suite.beside_snapshot(path, ".skip")).exists():
                raise UnsupportedError("since a .skip file says so")
            command = read_command(suite, path, self.checkout)
            data = self.checkout / command.data if command.data else None
            needed = {"its data": data, "its snapshot": snapshot}
            if lacking := [what for what, file in needed.items() if file and not file.is_file()]:
                raise UnsupportedError(f"for lack of {' and '.join(lacking)}")
            program, failure = self._program(command)
            self._check_hardfloat(program)
        except UnsupportedError as reason:
            self.draft.not_run[name] = as_unicode(str(reason))
            return
        asked = self.request
        # Only the default target gives way to the suite's choice.
        own_target = asked.target == TargetSpec().name and command.simulator != asked.target
        flags = f"{command.flags} {asked.calyx_flags}".strip()
        options = BuildOptions(flags, command.simulator if own_target else "")
        test = structs.replace(
            asked,
            model=str(program),
            input=data and str(data),
            expect=str(snapshot),
            target=options.target or asked.target,
            cycle_limit=asked.cycle_limit or command.cycle_limit,
        )
        try:
            if failure:
                raise InputError(failure)
            if not str(path).isprintable():
                raise InputError("its name is not printable UTF-8; rename it")
            plan_test(name, test, self.draft, options, expected_error(snapshot))
        except InputError as error:
            # One bad test should not hide how the others do.
            self.draft.layers.append(PlannedLayer(name=name, refusal=as_unicode(str(error))))
        else:
            # As in runt, only the snapshot judges cycles, so there is no baseline.
            self.draft.layers.append(PlannedLayer(name=name))

    def _check_hardfloat(self, program: Path) -> None:
        """Calyx's float primitives need a library that a checkout must download for itself."""
        folder = self.checkout / "primitives/float"
        if (folder / "get_hardfloat.sh").exists() and not (folder / "HardFloat-1").is_dir():
            with suppress(OSError):
                if b'"primitives/float/' in program.read_bytes():
                    raise UnsupportedError("for lack of primitives/float/HardFloat-1")

    def _program(self, command: RuntCommand) -> tuple[Path, str]:
        """A test's Calyx file, and how its script failed, if it did."""
        if not command.script:
            return self.checkout / command.program, ""
        script = Path(os.path.normpath(self.checkout / command.script[0]))
        if not (script.is_relative_to(os.path.normpath(self.checkout)) and script.is_file()):
            raise UnsupportedError(f"since {command.script[0]} is no script of the checkout")
        if command.script not in self._printed:
            file = self.scratch / f"generated-{len(self._printed)}" / "generated.futil"
            file.parent.mkdir()
            self._printed[command.script] = file, self._run(script, command.script[1:], file)
        file, outcome = self._printed[command.script]
        if outcome.exit_code == 0:
            return file, ""
        reason = outcome.log.strip().rpartition("\n")[2] or f"exit status {outcome.exit_code}"
        missing = re.fullmatch(r"ModuleNotFoundError: No module named '(\w+)'", reason)
        if missing:
            raise UnsupportedError(f"for lack of {missing[1]} in the farm's Python environment")
        return file, f"{command.script[0]} printed no program: {reason}; fix the script"

    def _run(self, script: Path, arguments: tuple[str, ...], output: Path) -> ProcessResult:
        """Runs a script with the checkout's own packages, which so need no installation."""
        projects = self.checkout.glob("frontends/*/pyproject.toml")
        packages = [self.checkout / "calyx-py", *sorted(file.parent for file in projects)]
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, packages)),
            "PYTHONDONTWRITEBYTECODE": "1",
            # The same program each time, where a script walks over a set.
            "PYTHONHASHSEED": "0",
        }
        argv = [sys.executable, str(script), *arguments]
        return run_process(
            Command(argv, self.checkout, (), str(output), environment, _SCRIPT_SECONDS)
        )
