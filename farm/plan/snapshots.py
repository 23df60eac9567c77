"""Plans Calyx snapshot tests: a program, fud data, and the memories and cycles to expect."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path

from msgspec import structs

from farm.calyx import fud, read_futil
from farm.design import Memory
from farm.errors import InputError, listing
from farm.folders import walk
from farm.plan.draft import BuildOptions, Draft
from farm.plan.keys import snapshot_key
from farm.plan.records import Binding, Bits, PlannedLayer, Tile
from farm.plan.request import Request
from farm.targets import traits_of
from farm.text import as_unicode

_MODEL_OPTIONS = (
    "design",
    "bind",
    "weights",
    "format",
    "calibration",
    "tolerance",
    "lanes",
    "whole",
    "front_end",
)
# Endings may be in either case, but a stem in another case is another test's.
_TEST_FILE = re.compile(r"(.+?)(\.futil|\.futil\.data|\.data|\.expect)", re.IGNORECASE | re.DOTALL)

_Files = dict[str, str]
"""The paths of one test's files, by their endings in lower case."""


def is_snapshot(request: Request) -> bool:
    """Whether the request names a snapshot test or a folder of them, and not a model."""
    path = Path(request.model)
    return path.suffix.lower() == ".futil" or os.path.isdir(path)  # noqa: PTH112 (takes any name)


def plan_snapshots(request: Request, target: str, draft: Draft) -> None:
    """Add one test to the draft, or each test of a folder, with a layer for each."""
    path = Path(request.model).absolute()
    check_test_options(request, alone=not path.is_dir())
    if path.is_dir():
        _plan_suite(path, request, target, draft)
        return
    if request.layer not in (None, path.stem):
        raise InputError(f"{path} is one test, with no layer {request.layer!r}; drop --layer")
    files: _Files = {}
    with suppress(OSError):
        files = _by_stem(sorted(path.parent.iterdir()), {}).get(path.stem, {})
    _plan_snapshot(path.stem, _with_files(request, files | {".futil": str(path)}), target, draft)


def check_test_options(request: Request, *, alone: bool) -> None:
    """Refuses the options that do not apply to one snapshot test, or to a suite of them."""
    for option in _MODEL_OPTIONS:
        if getattr(request, option):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} is for models, not for snapshot tests; drop it")
    if not alone and (request.input or request.expect):
        raise InputError("in a suite, each test has its own data; drop --input and --expect")


def _plan_suite(root: Path, request: Request, target: str, draft: Draft) -> None:
    skipped: dict[Path, str] = {}
    tests = {}
    for folder, entries in walk(root, skipped):
        for stem, files in _by_stem(entries, skipped).items():
            test = _with_files(request, files)
            needed = {".futil": test.model, ".futil.data": test.input, ".expect": test.expect}
            if not (lacking := [ending for ending, file in needed.items() if not file]):
                tests[str(folder.relative_to(root) / stem)] = test
            elif files.keys() != {".data"}:
                skipped[folder / stem] = f"for lack of {' and '.join(lacking)}"
    not_run = {as_unicode(str(path.relative_to(root))): skipped[path] for path in sorted(skipped)}
    if request.layer:
        tests = {name: test for name, test in tests.items() if name == request.layer}
        not_run = {name: why for name, why in not_run.items() if name == request.layer}
    if not tests:
        which = f"test {request.layer!r}" if request.layer else "test"
        near = f" (not run: {listing(not_run)})" if not_run else ""
        raise InputError(
            f"{root} holds no {which}{near}; one is X.futil, X.futil.data and X.expect"
        )
    draft.not_run = not_run
    draft.explain_not_run()
    for name, test in sorted(tests.items(), key=lambda item: Path(item[1].model)):
        if name != as_unicode(name):
            refusal = "its name is not valid UTF-8; rename it"
            draft.layers.append(PlannedLayer(name=as_unicode(name), refusal=refusal))
            continue
        try:
            _plan_snapshot(name, test, target, draft)
        except InputError as error:
            # One bad test should not hide how the others do.
            draft.layers.append(PlannedLayer(name=name, refusal=str(error), request=test))


def _by_stem(entries: list[Path], skipped: dict[Path, str]) -> dict[str, _Files]:
    """The files of a folder that belong to tests. macOS's `._` files are no tests."""
    tests: dict[str, _Files] = defaultdict(dict)
    for entry in entries:
        if (found := _TEST_FILE.fullmatch(entry.name)) and not entry.name.startswith("._"):
            files, ending = tests[found[1]], found[2].lower()
            if ending in files:
                skipped[Path(files[ending])] = "since another file differs only in its case"
            files[ending] = str(entry)
    return tests


def _with_files(request: Request, files: _Files) -> Request:
    """The request for one test. Its data and snapshot default to those that Calyx would take."""
    return structs.replace(
        request,
        model=files.get(".futil", ""),
        input=request.input or files.get(".futil.data") or files.get(".data"),
        expect=request.expect or files.get(".expect"),
        layer=None,
    )


def _plan_snapshot(name: str, request: Request, target: str, draft: Draft) -> None:
    """Adds a test with its layer, whose cycles have a baseline unless the snapshot has them."""
    if not (request.input and request.expect):
        read_futil(Path(request.model))  # A file that is no program is the better thing to report.
        raise InputError(
            f"{request.model} needs data to run on and a snapshot to compare with; "
            "give --input and --expect, or check it against a model with --design"
        )
    tile = plan_test(name, request, draft)
    key = snapshot_key(draft.programs[tile.program], tile.bindings, target)
    tracked = key if tile.expected_cycles is None else None
    draft.layers.append(PlannedLayer(name=name, baseline_key=tracked, request=request))


def plan_test(
    name: str, request: Request, draft: Draft, options: BuildOptions | None = None, error: str = ""
) -> Tile:
    """Adds the tile of the request's `model`, `input` and `expect`, or of one that must fail."""
    program = read_futil(Path(request.model))
    memories = {memory.name: memory for memory in program.memories}
    data = fud.read_data(Path(request.input), wrap=True) if request.input else {}
    formats = {m.name: fud.NumberFormat(m.width, signed=False) for m in program.memories}
    formats |= {key: contents.format for key, contents in data.items()}
    expect = Path(request.expect or "")
    snapshot = fud.Snapshot({}, None) if error else fud.read_snapshot(expect, formats)
    if not (error or snapshot.memories) and snapshot.cycles is None:
        raise InputError(f"{request.expect} expects nothing; give it a memory or `cycles`")
    for file, given in ((request.input, data), (request.expect, snapshot.memories)):
        for key, contents in given.items():
            _check_fit(str(file), key, contents, memories)
    if missing := [key for key in memories if key not in data]:
        lacking = f"{request.input or name} lacks {listing(missing)}"
        draft.notices.append(f"{lacking}, so they start as poison")

    def bits(contents: fud.Contents | None, memory: Memory) -> Bits | None:
        if contents is None:
            return None
        number = replace(contents.format, width=memory.width)
        image = draft.artifacts.put_array(fud.Contents(number, contents.raw).image())
        return Bits(
            image=image,
            shape=memory.shape,
            signed=number.signed,
            fraction=number.fraction or 0,
            floating=number.floating,
        )

    bindings = tuple(
        Binding(
            words=prod(memory.shape),
            load=bits(data.get(memory.name), memory),
            expect=bits(snapshot.memories.get(memory.name), memory),
        )
        for memory in program.memories
    )
    stored = program.store(draft.artifacts, program.memories)
    tile = Tile(
        layer=name,
        program=draft.add_program(stored, options),
        bindings=bindings,
        cycle_limit=request.cycle_limit
        or max(traits_of(request.target).cycle_limit, 4 * (snapshot.cycles or 0)),
        seconds=(snapshot.cycles or 0) * 100e-9,
        estimated_cycles=snapshot.cycles or 0,
        expected_cycles=snapshot.cycles,
        expected_error=error,
    )
    draft.add_tile(tile)
    return tile


def _check_fit(file: str, name: str, contents: fud.Contents, memories: dict[str, Memory]) -> None:
    """Refuse contents that the program has no memory of that name, size and width for."""
    if name not in memories:
        raise InputError(
            f"{file}: the program has no @external memory {name!r}; it has {listing(memories)}"
        )
    memory = memories[name]
    # fud never sees a memory's width, so it takes any format whose values happen to fit.
    narrowest = min(contents.format.width, memory.width)
    fits = (
        not contents.format.floating
        and contents.raw.min() >= 0
        and not int(contents.raw.max()) >> narrowest - contents.format.signed
    )
    if contents.raw.size != prod(memory.shape) or not (
        fits or contents.format.width == memory.width
    ):
        raise InputError(
            f"{file}: {name!r} has {contents.raw.size} words of {contents.format.width} bits; "
            f"the memory has {prod(memory.shape)} words of {memory.width} bits"
        )
