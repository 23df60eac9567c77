import pytest

from farm.errors import InputError, UnsupportedError
from farm.targets import read_test_modules
from farm.targets.cocotb.simulators import check_size


def test_a_model_that_is_too_big_is_told_how_long_it_would_take():
    check_size("icarus", 50_763, 416_520)
    check_size("verilator", 7_325_761, 462_422_016)
    with pytest.raises(UnsupportedError) as refusal:
        check_size("icarus", 7_325_761, 462_422_016)
    assert str(refusal.value) == (
        "7,325,761 cycles would take about 3.8 hours under cocotb on icarus, and the limit is "
        "1 hour; add --simulator verilator, choose a --layer, or use --target verilator"
    )


def test_a_module_saved_on_windows_is_read(tmp_path):
    source = b"\xef\xbb\xbfimport cocotb\r\n"
    (tmp_path / "Mine.PY").write_bytes(source)
    assert read_test_modules([tmp_path / "Mine.PY"]) == {"Mine": source}


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("my-test.py", b"", "is not named as a Python module; name it like test_mine.py"),
        ("farm_checks.py", b"", "the module name farm_checks is taken; rename"),
        ("json.py", b"", "the module name json is taken; rename"),
        ("mine.py", None, "cannot read the cocotb test .*: No such file or directory; check"),
        ("mine.py", b"\ndef (", "mine.py:2: invalid syntax; correct the cocotb test"),
        ("mine.py", b"#" * (1 << 21), "is larger than 1 MiB"),
    ],
    ids=["name", "ours", "standard", "absent", "syntax", "huge"],
)
def test_a_bad_module_is_refused_before_any_work(tmp_path, name, source, message):
    if source is not None:
        (tmp_path / name).write_bytes(source)
    with pytest.raises(InputError, match=message):
        read_test_modules([tmp_path / name])
