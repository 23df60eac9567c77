"""Where a host finds Vivado. Plans and workers read this without loading what drives it."""

import os
import shutil

from msgspec import Struct

VIVADO_POOL = "vivado"
"""The pool of the workers' slots that builds bitstreams."""


class VivadoSetup(Struct, frozen=True, kw_only=True):
    """Where a Vivado is. Each field is the `farm bitstream` option of the same meaning."""

    program: str = "vivado"
    host: str | None = None
    ssh_config: str | None = None
    board_files: str | None = None

    @classmethod
    def of_this_host(cls) -> "VivadoSetup":
        """The one that the FARM_VIVADO variables name, or else the one on PATH."""
        return cls(
            program=os.environ.get("FARM_VIVADO") or "vivado",
            host=os.environ.get("FARM_VIVADO_HOST") or None,
            ssh_config=os.environ.get("FARM_VIVADO_SSH_CONFIG") or None,
            board_files=os.environ.get("FARM_VIVADO_BOARD_FILES") or None,
        )

    @property
    def is_offered(self) -> bool:
        """Whether it was asked for or is on PATH, which does not say that it works."""
        return bool(self.host or self.program != "vivado" or shutil.which(self.program))
