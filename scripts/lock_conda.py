"""Writes images/conda.lock: the exact builds of all that the package lists in images/ bring."""

from farm.errors import InfrastructureError
from farm.resources import resource_folder
from farm.toolchain import conda, tools_folder
from farm.toolchain.install import read_specs

specs = [spec for name in ("toolchain.txt", "base.txt", "rust.txt") for spec in read_specs(name)]
try:
    records = conda.solve(specs, read_specs("conda.lock"), tools_folder() / "downloads")
except InfrastructureError:
    print("the locked builds no longer fit, so all are chosen anew")
    records = conda.solve(specs, [], tools_folder() / "downloads")
pins = sorted(f"{record.name.normalized} =={record.version} {record.build}\n" for record in records)
header = "# Exact conda-forge builds for linux-64, written by `make lock`.\n"
(resource_folder("images") / "conda.lock").write_text(header + "".join(pins))
