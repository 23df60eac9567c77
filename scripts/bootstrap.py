"""Creates .venv with the locked uv in it. Needs only Python, and runs before anything is there."""

import importlib.util
import platform
import re
import subprocess
import sys
import venv
from pathlib import Path

if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
    sys.exit(f"calyx-farm supports Linux on x86-64, and this is {platform.platform(terse=True)}")
if not (3, 11) <= sys.version_info < (3, 15):
    sys.exit("calyx-farm needs Python 3.11 to 3.14; name one with `make PYTHON=python3.11 ...`")

# Debian splits ensurepip off into python3-venv, but any pip can install into another environment.
has_ensurepip = importlib.util.find_spec("ensurepip") is not None
if not has_ensurepip and importlib.util.find_spec("pip") is None:
    sys.exit("this Python has neither pip nor ensurepip; install python3-venv or python3-pip")
venv.create(".venv", symlinks=True, with_pip=has_ensurepip)
python = ".venv/bin/python"
pip = [python, "-m", "pip"] if has_ensurepip else [sys.executable, "-m", "pip", "--python", python]

locked = re.search(r"^uv==.*\n(?: +--hash.*\n)+", Path("requirements.lock").read_text(), re.M)
requirements = Path(".venv/uv.txt")
requirements.write_text(locked[0])
install = ["install", "--quiet", "--disable-pip-version-check", "--require-hashes"]
sys.exit(subprocess.call([*pip, *install, "--requirement", str(requirements)]))
