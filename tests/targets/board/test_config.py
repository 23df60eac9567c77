import re

import pytest

from farm.artifacts import Workspace
from farm.errors import InputError, UnsupportedError
from farm.plan import Request, make_plan
from farm.targets import BoardTarget, load_boards
from farm.targets.board.selection import Selection
from tests.support import ROOT
from tests.targets.board.bench import failure_of

Z2 = '[boards.z2]\nhost = "z2.invalid"\nkind = "pynq-z2"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (Z2 + 'powr = "x"', "4: unknown key 'powr' in boards.z2; did you mean 'power'?"),
        (Z2.replace("boards", "board"), "1: unknown key 'board'; did you mean 'boards'?"),
        (
            Z2.replace("q-z", "q_z"),
            "3: boards.z2.kind cannot be 'pynq_z2'; did you mean 'pynq-z2'?",
        ),
        ('[boards.z2]\nkind = "kv260"', "1: boards.z2 has no 'host'; add it"),
        (Z2 + "port = 0", "4: boards.z2.port: expected `int` >= 1; correct the value"),
        (Z2 + 'tags = ["z2"]', "4: 'z2' already names a board; choose another name"),
        (
            Z2.replace("s.z2", "s.emulated"),
            "1: 'emulated' already names a board; choose another name",
        ),
        (
            Z2.replace("s.z2", 's."../x"'),
            "1: '../x' is no name for a board or a tag; use letters, digits, . _ and -",
        ),
        (Z2 + 'power = "a \'b"', "4: power has an open quote; close it, or give a list of words"),
        (Z2 + 'user = "a\\u0000"', "4: user holds a NUL character; remove it"),
        (Z2 + 'power = "off && on"', '4: no shell runs power; write it as ["sh", "-c", "..."]'),
        (
            Z2.replace("invalid", "invalid:22"),
            "2: 'z2.invalid:22' is no host; give a name or an address, and `port` apart",
        ),
        (
            Z2.replace("pynq-z2", "command"),
            "3: a board of kind 'command' has no script; add `command`",
        ),
        (Z2 + 'command = "x"', "4: a pynq-z2 runs no script; remove this, or set kind = 'command'"),
    ],
)
def test_a_wrong_declaration_is_refused_at_its_line(tmp_path, text, message):
    (tmp_path / "boards.toml").write_text(text)
    assert failure_of(load_boards, tmp_path, kind=InputError) == f"{tmp_path}/boards.toml:{message}"


def test_the_manuals_declarations_are_valid(tmp_path, monkeypatch):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/boards.md").read_text(), re.DOTALL)
    (tmp_path / "lab.toml").write_text("\n".join(blocks))
    monkeypatch.setenv("FARM_BOARDS", str(tmp_path / "lab.toml"))
    assert [board.kind for board in load_boards(tmp_path / "home")] == [
        "pynq-z2",
        "kv260",
        "command",
    ]


def test_a_selector_that_names_nothing_usable_says_what_would(tmp_path):
    path = tmp_path / "boards.toml"
    assert failure_of(Selection, "z2", tmp_path, kind=InputError) == (
        f"there is no board 'z2', since {path} declares none; "
        "declare it there, or use board:emulated"
    )
    path.write_text(f'{Z2}tags = ["all"]\n[boards.k]\nhost = "k"\nkind = "kv260"\ntags = ["all"]')
    assert failure_of(Selection, "Z2", tmp_path, kind=InputError) == (
        f"{path} has no board or tag 'Z2'; did you mean 'z2'?"
    )
    assert failure_of(Selection, "all", tmp_path, kind=InputError) == (
        "the boards tagged 'all' are of different kinds (kv260, pynq-z2), which share no "
        "bitstream; give each kind a tag of its own"
    )


def test_a_plan_keeps_within_the_smallest_board(tmp_path):
    (tmp_path / "boards.toml").write_text(
        f'{Z2}tags = ["all"]\n{Z2.replace("s.z2", "s.small")}tags = ["all"]\n'
        "capacity = {memory_mib = 24, lanes = 8}"
    )
    boards = Selection("all", tmp_path).capacity
    assert (boards.kind, boards.lanes, boards.tile_bytes) == ("board:pynq-z2", 8, 8 << 20)
    request = Request(model="vgg16", layer="fc7", target="board:all")
    assert len(make_plan(request, Workspace(tmp_path)).tiles) > 8


def test_what_a_board_cannot_do_is_refused_before_any_work(tmp_path):
    (tmp_path / "boards.toml").write_text(Z2)

    def refusal(kind, **options):
        request = Request(target="board:z2", **options)
        return failure_of(make_plan, request, Workspace(tmp_path), kind=kind)

    assert re.fullmatch(
        r"whole network: the design's memories take \d{3}\.\d MiB, and the board has 96\.0 MiB; "
        r"run it layer by layer, or on a larger board",
        refusal(UnsupportedError, model="vgg16", whole=True),
    )
    assert refusal(InputError, model="lenet", wave_cycles="0:9") == (
        "board:z2 records no waves; use --target verilator or icarus or cocotb"
    )


def test_a_real_board_needs_a_bitstream_of_the_known_answer(tmp_path, native):
    (tmp_path / "boards.toml").write_text(Z2)
    assert failure_of(BoardTarget("z2", tmp_path, native).check, kind=UnsupportedError) == (
        "there is no pynq-z2 bitstream of the known-answer design; "
        "build it with `farm bitstream known-answer --kind pynq-z2`"
    )
