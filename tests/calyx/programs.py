"""Small snapshot tests that store one word, for the tests of how programs are read."""

import json

from tests.checks import check
from tests.execute.helpers import request

IMPORTS = 'import "primitives/core.futil";\nimport "primitives/memories/comb.futil";\n'
EXTERN = 'extern "seven.sv" { comb primitive seven() -> (out: 32); }\n'
STORE = """component main() -> () {
  cells { @external out = comb_mem_d1(32, 1, 1); source = seven(); }
  wires {}
  control { invoke out(addr0 = 1'd0, write_data = source.out)(); }
}
"""
WORD = {"numeric_type": "bitnum", "is_signed": False, "width": 32}


def module(body):
    return f"module seven(output logic [31:0] out);\n{body}\nendmodule\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def snapshot(folder, program, expected=(7,), given=(0,), number=WORD):
    data = {"out": {"data": given, "format": number}}
    files = {"t.futil.data": json.dumps(data), "t.expect": json.dumps({"out": expected})}
    write(folder, {"t.futil": program, **files})
    return folder / "t.futil"


def run(workspace, program, **options):
    """In Icarus unless told otherwise, since it builds soonest."""
    return check(request(program, **{"target": "cocotb", **options}), workspace).result
