from typing import Literal

import pytest
from msgspec import Struct

from farm.errors import InputError
from farm.toml_files import MAX_BYTES, read_toml, toml_error


class Step(Struct, forbid_unknown_fields=True):
    model: str
    schedule: Literal["pipelined", "sequential"] | None = None
    seeds: tuple[int, ...] = ()
    note: str = ""

    def __post_init__(self):
        if self.model == "none":
            raise ValueError("there is no such model; name another")


class File(Struct, forbid_unknown_fields=True):
    named: dict[str, Step] = {}
    steps: list[Step] = []


GOOD = '''[named.a]
model = "lenet"
note = """
modle = 1
"""

[[steps]]
model = "é"
seeds = [
  1,
]

[[steps]]
'''


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ('modle = "x"', "14: unknown key 'modle' in steps[1]; did you mean 'model'?"),
        ("x = 1", "14: unknown key 'x' in steps[1]; use one of model, schedule, seeds, note"),
        ("", "13: steps[1] has no 'model'; add it"),
        ('model =\u00a0""', "14: invalid value; retype the no-break space in plain ASCII"),
        ("model = 3", "14: steps[1].model: expected `str`, got `int`; correct the value"),
        ('model = "none"', "13: steps[1]: there is no such model; name another"),
        ("model = lenet\n", "14: invalid value; correct the TOML syntax"),
        (
            'model = ""\nseeds = [\n1,\n"2"]',
            "15: steps[1].seeds[1]: expected `int`, got `str`; correct the value",
        ),
        (
            'model = ""\n[named."b c"]\nmodel = ""\n\nschedule = "Pipelined"',
            "18: named.b c.schedule cannot be 'Pipelined'; did you mean 'pipelined'?",
        ),
    ],
)
def test_an_error_names_its_line_and_remedy(tmp_path, ending, message):
    path = tmp_path / "job.toml"
    path.write_text(GOOD + ending)
    with pytest.raises(InputError) as caught:
        read_toml(path, File)
    assert str(caught.value) == f"{path}:{message}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_read_alike_however_they_were_saved(tmp_path, encoding, newline):
    path = tmp_path / "JOB.TOML"
    path.write_text(GOOD + 'model = "b"', encoding=encoding, newline=newline)
    named = {"a": Step("lenet", note="modle = 1\n")}
    assert read_toml(path, File) == File(named, [Step("é", seeds=(1,)), Step("b")])
    assert str(toml_error(path, ("steps", 0, "seeds"), "no")) == f"{path}:9: no"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * (MAX_BYTES + 1), " is larger than 256 KiB; check the path"),
        (b"a = " + b"[" * 50_000, ": values are nested too deeply; flatten them"),
    ],
    ids=["large", "deep"],
)
def test_unreadable_files_are_refused(tmp_path, content, message):
    path = tmp_path / "job.toml"
    path.write_bytes(content)
    with pytest.raises(InputError) as caught:
        read_toml(path, File)
    assert str(caught.value) == f"{path}{message}"
