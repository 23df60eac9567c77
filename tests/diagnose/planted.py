"""Failures with known causes: programs that Calyx gets wrong, and compilers with a fault put in."""

import json
import shutil
from pathlib import Path

from farm.diagnose.cases import case_of
from farm.execute.runner import load_reference
from farm.graph import GraphBuilder
from farm.models import Model
from farm.plan import Request
from tests.checks import check

IMPORTS = """import "primitives/core.futil";
import "primitives/memories/comb.futil";
"""

# Calyx 0.7.1's comb-prop drops the driver of a wire that three continuous assignments read.
# It should write 21, which it does not whether the wire then starts at 0 or at 1.
THREE_READERS = (
    IMPORTS
    + """component main() -> () {
  cells {
    @external given = comb_mem_d1(32, 4, 2);
    @external out = comb_mem_d1(32, 1, 1);
    run = std_wire(1);
    a = std_reg(32); b = std_reg(32); c = std_reg(32);
    spare = std_reg(32);
    add = std_add(32);
  }
  wires {
    static<1> group step { run.in = 1'd1; }
    group wait { spare.in = c.out; spare.write_en = 1'd1; wait[done] = spare.done; }
    group keep { spare.in = 32'd9; spare.write_en = 1'd1; keep[done] = spare.done; }
    group store {
      out.addr0 = 1'd0; out.write_data = c.out; out.write_en = 1'd1; store[done] = out.done;
    }
    given.addr0 = 2'd0;
    a.in = given.read_data; a.write_en = run.out;
    b.in = a.out; b.write_en = run.out;
    add.left = c.out; add.right = b.out;
    c.in = add.out; c.write_en = run.out;
  }
  control { seq { keep; static repeat 5 { step; } wait; store; } }
}
"""
)

ADD_ONE = (
    IMPORTS
    + """component main() -> () {
  cells {
    @external given = comb_mem_d1(32, 4, 2);
    @external out = comb_mem_d1(32, 1, 1);
    a = std_reg(32);
    add = std_add(32);
  }
  wires {
    group load {
      given.addr0 = 2'd0; a.in = given.read_data; a.write_en = 1'd1; load[done] = a.done;
    }
    group store {
      add.left = a.out; add.right = 32'd1;
      out.addr0 = 1'd0; out.write_data = add.out; out.write_en = 1'd1; store[done] = out.done;
    }
  }
  control { seq { load; store; } }
}
"""
)


# Calyx 0.7.1's cell-share takes `maybe` for a write, and so gives `kept` and `other` one register.
# It should write x + x.
SHARED_TOO_EARLY = (
    IMPORTS
    + """component main() -> () {
  cells {
    @external x = comb_mem_d1(32, 1, 1);
    @external y = comb_mem_d1(32, 1, 1);
    kept = std_reg(32); other = std_reg(32); flag = std_reg(1);
    add = std_add(32);
  }
  wires {
    comb group twice { x.addr0 = 1'd0; add.left = x.read_data; add.right = x.read_data; }
    group maybe {
      kept.in = 32'd1; kept.write_en = flag.out;
      flag.in = 1'd0; flag.write_en = 1'd1; maybe[done] = flag.done;
    }
  }
  control { seq {
    invoke kept(in = add.out)() with twice;
    invoke other(in = 32'd9)();
    invoke y(addr0 = 1'd0, write_data = other.out)();
    maybe;
    invoke y(addr0 = 1'd0, write_data = kept.out)();
  } }
}
"""
)

# The loop never ends unless the count stopped at 21.
NEVER_TWENTY_ONE = (
    THREE_READERS.replace("spare = std_reg(32);", "spare = std_reg(32); neq = std_neq(32);")
    .replace("given.addr0 = 2'd0;", "given.addr0 = 2'd0; neq.left = spare.out; neq.right = 32'd21;")
    .replace("wait; store;", "wait; wait; while neq.out { keep; } store;")
)

# The invoke lasts while `a` is not done, and `a.done` reaches `copy` only while it lasts.
LOOPING = ADD_ONE.replace(
    "component main() -> () {\n  cells {",
    """component copy(word: 32) -> () {
  cells { ref into = std_reg(32); }
  wires { group put { into.in = word; into.write_en = 1'd1; put[done] = into.done; } }
  control { put; }
}
component main() -> () {
  cells { copier = copy();""",
).replace("load; store;", "load; invoke copier[into = a](word = 32'd7)(); store;")


def doubling(elements=1):
    builder = GraphBuilder()
    x = builder.input("x", (elements,), "int32")
    return Model("doubling", builder.finish(builder.emit("add", x, x, name="y")))


def write_snapshot(folder, source, out, cycles=None):
    """A test that is given 7, 5, 3 and 2, and should write `out`. Returns the program's path."""
    number = {"numeric_type": "bitnum", "is_signed": False, "width": 32}
    data = {
        "given": {"data": [7, 5, 3, 2], "format": number},
        "out": {"data": [0], "format": number},
    }
    memories = {"out": [out]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.futil").write_text(source)
    (folder / "case.futil.data").write_text(json.dumps(data))
    expected = memories if cycles is None else {"cycles": cycles, "memories": memories}
    (folder / "case.expect").write_text(json.dumps(expected))
    return folder / "case.futil"


def failing_case(workspace, model, in_memory=None, **options):
    checked = check(
        Request(model=str(model), **{"runtime": "native", **options}), workspace, in_memory
    )
    reference = load_reference(checked.results, workspace.artifacts)
    return case_of(checked, reference)


def with_faulty_primitive(compiler, folder, module, right, wrong):
    """A copy of the compiler in whose library one line of `module` is wrong."""
    shutil.copytree(Path(compiler.library, "primitives"), folder / "primitives")
    for path in (folder / "primitives").rglob("*.sv"):
        head, found, rest = path.read_text().partition(f"module {module} ")
        if found:
            assert right in rest.partition("endmodule")[0]
            path.write_text(head + found + rest.replace(right, wrong, 1))
    return shutil.copy(compiler.path, folder / "calyx")


def wrapper(compiler, folder, script):
    """A compiler that is a shell script, in which `$calyx` is the real one."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "calyx"
    path.write_text(f'#!/bin/sh\ncalyx="{compiler.path}"\n{script}\n')
    path.chmod(0o755)
    return str(path)


def faulty_unless_off(compiler, folder, name, edit):
    """A compiler whose Verilog goes through the sed command `edit` unless that pass is off."""
    script = f"""case " $* " in
  *" -d {name} "*) exec "$calyx" "$@" ;;
  *) "$calyx" "$@" | sed "{edit}" ;;
esac"""
    return wrapper(compiler, folder, script)
