import os

import numpy as np
import pytest

from farm.artifacts import Artifacts, LostArtifactError
from farm.errors import InfrastructureError


def damage(path):
    """Changes one byte, and keeps the size and the modification time."""
    status, data = path.stat(), path.read_bytes()
    path.chmod(0o644)
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_corrupt_artifact_is_never_handed_out_and_its_memo_is_a_miss(tmp_path):
    writer = Artifacts(tmp_path)
    digest = writer.put_bytes(b"binary")
    writer.remember("key", ["built"], [digest])
    assert writer.recall("key", list[str]) == ["built"]
    damage(writer.path(digest))
    with pytest.raises(LostArtifactError, match="was corrupt; run again to rebuild it"):
        Artifacts(tmp_path).path(digest)
    assert writer.recall("key", list[str]) is None
    assert writer.text(writer.put_bytes(b"binary")) == "binary"


def test_a_memo_under_another_key_is_a_miss(tmp_path):
    artifacts = Artifacts(tmp_path)
    artifacts.remember("aa1", "first")
    (tmp_path / "memos/aa/aa1").rename(tmp_path / "memos/aa/aa2")
    assert artifacts.recall("aa2", str) is None


def test_a_failed_write_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="Object arrays"):
        Artifacts(tmp_path).put_array(np.empty(1 << 18, object))
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_store_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "store").write_text("a file")
    artifacts = Artifacts(tmp_path / "store")
    with pytest.raises(InfrastructureError, match=r"cannot work in .*store: .*set FARM_HOME"):
        artifacts.put_bytes(b"")
    with pytest.raises(InfrastructureError, match="cannot work in"), artifacts.in_use():
        pass
