"""A small checkout of Calyx's shape, whose `runt.toml` is spelled for fud and for fud2."""

import json
import shutil
from pathlib import Path

from tests.jobs.helpers import ADDER, write_adder

TWO_DRIVERS = """import "primitives/core.futil";
component main() -> () {
  cells { kept = std_reg(8); }
  wires {
    group three { kept.in = 8'd3; kept.write_en = 1'd1; three[done] = kept.done; }
    group five { kept.in = 8'd5; kept.write_en = 1'd1; five[done] = kept.done; }
    group again { kept.in = kept.out; kept.write_en = 1'd1; again[done] = kept.done; }
  }
  control { seq { par { three; five; } again; } }
}
"""
REFUSAL = """---CODE---
1
---STDERR---
FAILED: verilog_1.sv
Error: ../tests/refused/typo.futil
3 |  control { decrement; }
  |            ^^^^^^^^^ Undefined group name: decrement
Error: ninja exited with exit status: 1
"""
ICARUS = "fud2 --from calyx --to jq --through icarus -s jq.expr=.memories -q"


def suite(name, paths, command, extra=""):
    return f"[[tests]]\nname = '{name}'\npaths = {paths}\ncmd = '''\n{command}\n'''\n{extra}\n"


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_checkout(folder, *suites):
    """Has `tests/sums/adder.futil`, a script that prints it, and two programs that must fail."""
    (folder / "tests/sums").mkdir(parents=True)
    write_adder(folder / "tests/sums")
    write_files(
        folder,
        {
            "runt.toml": 'ver = "0.4.1"\n' + "".join(suites),
            "calyx-py/calyx/__init__.py": f"ADDER = {ADDER!r}\n",
            "calyx-py/test/step.py": (
                "import sys\nfrom calyx import ADDER\n"
                'print(ADDER.replace("32\'d1", "32\'d" + sys.argv[1]))\n'
            ),
            "calyx-py/test/step.data": (folder / "tests/sums/adder.futil.data").read_text(),
            "calyx-py/test/step.expect": json.dumps({"y": [48]}),
            "tests/refused/typo.futil": ADDER.replace("{ increment; }", "{ decrement; }"),
            "tests/refused/typo.expect": REFUSAL,
            "tests/stopped/drivers.futil": TWO_DRIVERS,
            "tests/stopped/drivers.expect": (
                "[50] %Error: Assertion failed in TOP.main: "
                "Multiple assignment to port `kept.in'.\n%Error: Verilog $stop\n"
            ),
        },
    )
    return folder / "runt.toml"


def with_compiler(folder, compiler):
    """Makes the checkout look built."""
    shutil.copytree(Path(compiler.library, "primitives"), folder / "primitives")
    (folder / "target/release").mkdir(parents=True)
    shutil.copy(compiler.path, folder / "target/release/calyx")
    return folder


SUMS = suite("sums", ["tests/sums/*.futil"], f"{ICARUS} -s sim.data={{}}.data {{}}")
GENERATED = suite(
    "generated",
    ["calyx-py/test/*.py"],
    "name=$(basename {} .py) &&\ndir=$(dirname {}) &&\n"
    f'python3 {{}} 7 |\\\n {ICARUS} -s sim.data="$dir/$name.data"',
)
