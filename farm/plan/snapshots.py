"""Plans Calyx snapshot tests: a program, fud data, and the memories and cycles to expect."""

import glob
import os
from dataclasses import replace
from math import prod
from pathlib import Path

from msgspec import structs

from farm.calyx import fud, read_futil
from farm.design import Memory
from farm.errors import InputError, listing
from farm.plan.draft import Draft
from farm.plan.keys import snapshot_key
from farm.plan.records import Binding, Bits, PlannedLayer, Tile
from farm.plan.request import DEFAULT_CYCLE_LIMIT, Request

_MODEL_OPTIONS = ("design", "bind", "weights", "format", "tolerance", "lanes", "whole")


def is_snapshot(request: Request) -> bool:
    path = Path(request.model)
    return path.suffix.lower() == ".futil" or os.path.isdir(path)  # noqa: PTH112 (takes any name)


def plan_snapshots(request: Request, target: str, draft: Draft) -> None:
    for option in _MODEL_OPTIONS:
        if getattr(request, option):
            raise InputError(f"--{option} is for models, not for snapshot tests; drop it")
    path = Path(request.model)
    if not path.is_dir():
        if request.layer not in (None, path.stem):
            raise InputError(f"{path} is one test, with no layer {request.layer!r}; drop --layer")
        _plan_test(path.stem, _with_files(request, path), target, draft)
        return
    if request.input or request.expect:
        raise InputError("in a folder, each test has its own data; drop --input and --expect")
    found = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".futil")
    tests = {str(f.relative_to(path).with_suffix("")): _with_files(request, f) for f in found}
    if unpaired := [name for name, test in tests.items() if not (test.input and test.expect)]:
        draft.notices.append(
            f"not run, for lack of a .futil.data or an .expect: {listing(unpaired)}"
        )
    chosen = [name for name in tests if name not in unpaired and request.layer in (None, name)]
    if not chosen:
        which = f"test {request.layer!r}" if request.layer else "test"
        raise InputError(f"{path} holds no {which}; one is X.futil, X.futil.data and X.expect")
    for name in chosen:
        try:
            _plan_test(name, tests[name], target, draft)
        except InputError as error:
            # One bad test should not hide how the others do.
            draft.layers.append(PlannedLayer(name=name, refusal=str(error), request=tests[name]))


def _with_files(request: Request, program: Path) -> Request:
    """Data and snapshot default to the files that Calyx's test runner would take."""
    # Extensions may be in either case, but a stem in another case is another test's.
    files = program.absolute().parent.glob(f"{glob.escape(program.stem)}.*")
    by_ending = {file.name.removeprefix(program.stem).lower(): str(file) for file in sorted(files)}
    return structs.replace(
        request,
        model=str(program.absolute()),
        input=request.input or by_ending.get(".futil.data") or by_ending.get(".data"),
        expect=request.expect or by_ending.get(".expect"),
        layer=None,
    )


def _plan_test(name: str, request: Request, target: str, draft: Draft) -> None:
    program = read_futil(Path(request.model))
    if not (request.input and request.expect):
        raise InputError(
            f"{request.model} needs data to run on and a snapshot to compare with; "
            "give --input and --expect, or check it against a model with --design"
        )
    memories = {memory.name: memory for memory in program.memories}
    data = fud.read_data(Path(request.input), wrap=True)
    formats = {m.name: fud.NumberFormat(m.width, signed=False) for m in program.memories}
    formats |= {key: contents.format for key, contents in data.items()}
    snapshot = fud.read_snapshot(Path(request.expect), formats)
    if not snapshot.memories and snapshot.cycles is None:
        raise InputError(f"{request.expect} expects nothing; give it a memory or `cycles`")
    for file, given in ((request.input, data), (request.expect, snapshot.memories)):
        for key, contents in given.items():
            _check_fit(file, key, contents, memories)
    if missing := [key for key in memories if key not in data]:
        draft.notices.append(f"{request.input} lacks {listing(missing)}, so they start as poison")

    def bits(contents: fud.Contents | None, memory: Memory) -> Bits | None:
        if contents is None:
            return None
        number = replace(contents.format, width=memory.width)
        image = draft.artifacts.put_array(fud.Contents(number, contents.raw).image())
        return Bits(
            image=image, shape=memory.shape, signed=number.signed, fraction=number.fraction or 0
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
        program=draft.add_program(stored),
        bindings=bindings,
        cycle_limit=request.cycle_limit or max(DEFAULT_CYCLE_LIMIT, 4 * (snapshot.cycles or 0)),
        seconds=(snapshot.cycles or 0) * 100e-9,
        estimated_cycles=snapshot.cycles or 0,
        expected_cycles=snapshot.cycles,
    )
    draft.add_tile(tile)
    # A snapshot with cycles is its own baseline.
    tracked = snapshot_key(stored, bindings, target) if snapshot.cycles is None else None
    draft.layers.append(PlannedLayer(name=name, baseline_key=tracked, request=request))


def _check_fit(file: str, name: str, contents: fud.Contents, memories: dict[str, Memory]) -> None:
    if name not in memories:
        raise InputError(
            f"{file}: the program has no @external memory {name!r}; it has {listing(memories)}"
        )
    memory = memories[name]
    # fud never sees a memory's width, so it takes any format whose values happen to fit.
    narrowest = min(contents.format.width, memory.width)
    fits = (
        contents.raw.min() >= 0
        and not int(contents.raw.max()) >> narrowest - contents.format.signed
    )
    if contents.raw.size != prod(memory.shape) or not (
        fits or contents.format.width == memory.width
    ):
        raise InputError(
            f"{file}: {name!r} has {contents.raw.size} words of {contents.format.width} bits; "
            f"the memory has {prod(memory.shape)} words of {memory.width} bits"
        )
