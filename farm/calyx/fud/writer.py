"""Writes data and snapshots for Calyx's own tools."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from farm.calyx.fud.contents import Contents, Snapshot


def dump_data(memories: Mapping[str, Contents]) -> str:
    """A `.futil.data` file."""

    def entry(contents: Contents) -> dict[str, Any]:
        number = contents.format
        kind = "bitnum" if number.fraction is None else "fixed_point"
        kind = "ieee754_float" if number.floating else kind
        signed = number.signed or number.floating
        described = {"numeric_type": kind, "is_signed": signed, "width": number.width}
        if number.fraction is not None:
            described["frac_width"] = number.fraction
        return {"data": _spelled(contents), "format": described}

    return json.dumps({name: entry(contents) for name, contents in memories.items()}) + "\n"


def dump_snapshot(snapshot: Snapshot) -> str:
    """An `.expect` file, laid out as fud and jq do it, since Calyx's test runner compares text."""
    document: Any = {name: _spelled(contents) for name, contents in snapshot.memories.items()}
    if snapshot.cycles is not None:
        document = {"cycles": snapshot.cycles, "memories": document}
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _spelled(contents: Contents) -> Any:
    if contents.format.fraction is None and not contents.format.floating:
        return contents.raw.tolist()
    distinct, positions = np.unique(contents.raw, return_inverse=True)
    words = np.array([contents.format.spell(int(raw)) for raw in distinct], dtype=object)
    return words[positions.reshape(-1)].reshape(contents.raw.shape).tolist()
