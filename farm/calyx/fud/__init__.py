"""fud's JSON formats: the data that fills a design's memories, and the snapshot of a run."""

from farm.calyx.fud.contents import MAX_WIDTH, Contents, NumberFormat, Snapshot
from farm.calyx.fud.reader import read_data, read_snapshot
from farm.calyx.fud.writer import dump_data, dump_snapshot

__all__ = [
    "MAX_WIDTH",
    "Contents",
    "NumberFormat",
    "Snapshot",
    "dump_data",
    "dump_snapshot",
    "read_data",
    "read_snapshot",
]
