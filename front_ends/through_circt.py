"""`--front-end circt`: layer.mlir to loops by MLIR's passes, and those to Calyx by CIRCT's.

It runs in the Python that has the pinned circt wheel. docs/upstream-faults.md has the faults that
it works around.
"""

import argparse
import ctypes
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import circt
from circt import ir, passmanager

DECLINED = 2
PASSES = "builtin.module(flatten-memref,cse,lower-scf-to-calyx)"


def decline(reason: str) -> None:
    print(reason, file=sys.stderr)
    sys.exit(DECLINED)


def export(module: ir.Module) -> str:
    """A module's Calyx text. The wheel has the exporter, but no binding for it."""
    library = ctypes.CDLL(str(Path(circt.__path__[0], "_mlir_libs/libCIRCTBindingsPythonCAPI.so")))
    unwrap = ctypes.pythonapi.PyCapsule_GetPointer
    unwrap.argtypes, unwrap.restype = (ctypes.py_object, ctypes.c_char_p), ctypes.c_void_p
    operation = ctypes.c_void_p(unwrap(module.operation._CAPIPtr, b"circt.ir.Operation._CAPIPtr"))
    # Room for an `llvm::raw_fd_ostream(fd, shouldClose, unbuffered, kind)`.
    stream = ctypes.create_string_buffer(1024)
    export_calyx = library._ZN5circt5calyx11exportCalyxEN4mlir8ModuleOpERN4llvm11raw_ostreamE
    export_calyx.restype = ctypes.c_bool
    with tempfile.TemporaryFile("w+") as file:
        library._ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE(
            stream, file.fileno(), False, True, 0
        )
        if not export_calyx(operation, stream):
            sys.exit("CIRCT could not export its Calyx")
        file.seek(0)
        return file.read()


def to_calyx(loops: str) -> str:
    with ir.Context() as context:
        circt.register_dialects(context)
        passes = passmanager.PassManager.parse(PASSES)
        # Only running the passes loads the dialects that they use.
        passes.run(ir.Module.parse("func.func @main(%a: i1) -> i1 { return %a : i1 }").operation)
        if unknown := re.search(r"\bmath\.\w+", loops):
            decline(f"CIRCT does not lower {unknown[0]} to Calyx")
        module = ir.Module.parse(loops)
        passes.run(module.operation)
        return export(module)


def with_write_data(calyx: str) -> str:
    """Calyx's `papercut` wants `write_data` wherever `write_en` is assigned, even to 0."""
    widths = dict(re.findall(r"(\w+) = seq_mem_d1\((\d+),", calyx))
    return re.sub(
        r"(\w+)\.write_en = 1'd0;",
        lambda read: f"{read[0]} {read[1]}.write_data = {widths[read[1]]}'d0;",
        calyx,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="circt", description=__doc__)
    parser.add_argument("python", help="a Python that has torch-mlir")
    parser.add_argument("--unaided", action="store_true", help="work around no fault")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    job, layer = (
        json.loads((options.folder / "job.json").read_text()),
        options.folder / "layer.mlir",
    )
    if reason := job["left_out"].get(layer.name):
        decline(reason)
    script = Path(__file__).with_name("linalg_loops.py")
    command = [options.python, "-I", script, layer, *["--flatten"] * (not options.unaided)]
    if (lowered := subprocess.run(command, stdout=subprocess.PIPE, text=True)).returncode:
        sys.exit(1)
    calyx = to_calyx(lowered.stdout)
    (options.folder / "layer.futil").write_text(
        calyx if options.unaided else with_write_data(calyx)
    )
    # CIRCT numbers its memories in the order of the function's arguments.
    binds = (f"mem_{number}={memory['name']}\n" for number, memory in enumerate(job["memories"]))
    (options.folder / "layer.bind").write_text("".join(binds))


if __name__ == "__main__":
    main()
