"""Reads what the release gave, and compares later versions with it."""

import hashlib
import json
from pathlib import Path

FOLDER = Path(__file__).parent
INPUTS = FOLDER / "inputs"


def released(name):
    return json.loads((FOLDER / "expected" / f"{name}.json").read_text())


def digest(value):
    """A short hash of JSON-like data, which does not depend on the farm's own hashing."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def within(old, new):
    """Return `new` without the keys that `old` lacks, at any depth: later versions may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(value, new[key]) for key, value in old.items() if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new
