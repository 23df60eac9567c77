from __future__ import annotations

import sys
from pathlib import Path

from farm_agent.site import Site


def main() -> None:
    role, lock_folder, *rest = sys.argv[1:]
    site = Site(Path(sys.argv[0]).absolute(), Path(lock_folder).absolute())
    if role == "session":
        from farm_agent.session import converse

        converse(site)
    else:
        from farm_agent.resident import reside

        reside(site, lock=int(rest[0]))
