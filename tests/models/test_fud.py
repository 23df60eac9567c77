import json

import numpy as np
import pytest

from farm.calyx.fud import (
    Contents,
    NumberFormat,
    Snapshot,
    dump_data,
    dump_snapshot,
    read_data,
    read_snapshot,
)
from farm.errors import InputError

INT8 = {"numeric_type": "bitnum", "is_signed": True, "width": 8}
FIXED = {"numeric_type": "fixed_point", "is_signed": True}


@pytest.fixture
def memory(tmp_path):
    def read(data, number_format, **options):
        path = tmp_path / "test.data"
        path.write_text(json.dumps({"m": {"data": data, "format": number_format}}))
        return read_data(path, **options)["m"]

    return read


@pytest.mark.parametrize(
    "widths",
    [
        {"width": 8, "int_width": 5},
        {"width": 8, "frac_width": 3},
        {"int_width": 5, "frac_width": 3},
    ],
)
def test_any_two_widths_give_the_format_and_values_are_rounded(memory, widths):
    contents = memory([[1.5, "-0.125"], ["0xff", 0.3]], FIXED | widths)
    assert contents.raw.tolist() == [[12, -1], [-1, 2]]
    assert contents.real().tolist() == [[1.5, -0.125], [-0.125, 0.25]]
    assert contents.image().tolist() == [[12], [255], [255], [2]]


def test_wide_values_keep_every_bit(memory):
    contents = memory([2**64 - 1, 2**53 + 1], INT8 | {"width": 64, "is_signed": False})
    assert contents.image().tolist() == [[2**32 - 1, 2**32 - 1], [1, 2**21]]
    fine = memory(
        ["1073741824.00000000023283064365386962890625"], FIXED | {"width": 64, "int_width": 32}
    )
    assert fine.raw.tolist() == [2**62 + 1]


def test_a_signed_memory_takes_unsigned_bits_only_on_request(memory):
    assert memory([200], INT8, wrap=True).raw.tolist() == [-56]
    with pytest.raises(InputError, match="signed 8-bit integers go from -128 to 127"):
        memory([200], INT8)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2], [3]], "'m' is ragged at [1]; give each row 2 entries"),
        ([[1, float("nan")]], "'m' at [0, 1] is nan, not a finite number; correct it"),
        ([1, "x"], "'m' at [1] is 'x', not a finite number; correct it"),
        ([1, [2]], "'m' at [1] is [2], not a finite number; correct it"),
        (["1e999999999"], "'m' at [0] is '1e999999999', not a finite number; correct it"),
        ([1.5], "'m' at [0] is 1.5, which signed 8-bit integers cannot hold; correct it"),
        ([], "'m' has no data; give a value for each word"),
    ],
)
def test_bad_values_are_named_with_their_place(memory, tmp_path, data, message):
    with pytest.raises(InputError) as caught:
        memory(data, INT8)
    assert str(caught.value) == f"{tmp_path}/test.data: {message}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"m": {"data": [1,\n2', "line 2, column 2: the file ends early"),
        ("[" * 100_000, "nested too deeply"),
        ('{"m": 1, "m": 2}', "'m' is given twice"),
        ('{"m": [1]}', 'give it "data" and "format"'),
    ],
    ids=["truncated", "deep", "repeated", "bare"],
)
def test_bad_documents_are_refused(tmp_path, text, message):
    (tmp_path / "test.data").write_text(text)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / "test.data")


@pytest.mark.parametrize("cycles", [None, 12])
@pytest.mark.parametrize(
    "number",
    [
        NumberFormat(1, False),
        NumberFormat(32, True, 16),
        NumberFormat(62, True, 40),
        NumberFormat(100, True),
    ],
    ids=str,
)
def test_what_is_written_reads_back(tmp_path, number, cycles):
    raw = np.array([[number.lowest, number.highest], [0, 1]], number.storage)
    contents = Contents.from_image(Contents(number, raw).image(), number, raw.shape)
    (tmp_path / "data").write_text(dump_data({"m": contents}), encoding="utf-16")
    (tmp_path / "expect").write_text(dump_snapshot(Snapshot({"m": contents}, cycles)))
    snapshot = read_snapshot(tmp_path / "expect", {"m": number})
    assert snapshot.cycles == cycles
    for read in (read_data(tmp_path / "data")["m"], snapshot.memories["m"]):
        assert (read.format, read.raw.tolist()) == (number, raw.tolist())


def test_a_snapshot_is_never_rounded(tmp_path):
    (tmp_path / "expect").write_text('{"m": ["0.3"]}')
    with pytest.raises(InputError, match="cannot hold"):
        read_snapshot(tmp_path / "expect", {"m": NumberFormat(8, True, 3)})


def test_a_snapshot_wraps_only_the_value_that_fud_misprints(tmp_path):
    def read(value):
        (tmp_path / "expect").write_text(json.dumps({"m": [value]}))
        return read_snapshot(tmp_path / "expect", {"m": NumberFormat(8, True)}).memories["m"]

    assert read(128).raw.tolist() == [-128]
    for overflowing in (129, -129):
        with pytest.raises(InputError, match="outside its format"):
            read(overflowing)


@pytest.mark.parametrize("cycles", [True, -1, "12", 1.5, 10**30])
def test_a_snapshots_cycles_are_a_count(tmp_path, cycles):
    (tmp_path / "expect").write_text(json.dumps({"cycles": cycles, "memories": {}}))
    with pytest.raises(InputError, match="give a count"):
        read_snapshot(tmp_path / "expect", {})
