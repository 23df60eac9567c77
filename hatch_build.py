"""Puts into the wheel the top-level folders that `farm.resources` serves."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RESOURCE_FOLDERS = ("boards", "cocotb_tests", "front_ends", "images", "jobs", "monitoring")


class ResourceHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, dict[str, str]]) -> None:
        # An editable install reads the checkout, where a copy would go stale.
        if version == "editable":
            return
        for name in RESOURCE_FOLDERS:
            folder = Path(self.root, name)
            if folder.is_dir():
                build_data["force_include"][str(folder)] = f"farm/_resources/{name}"
