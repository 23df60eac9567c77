"""Each test holds while the pinned CIRCT has the fault. When one fails, drop its workaround."""

import pytest

from tests.checks import check
from tests.frontend.helpers import one_op, request

pytestmark = pytest.mark.full


def unaided(workspace, shape, flags=""):
    given = request("circt --unaided", calyx_flags=flags)
    return check(given, workspace, one_op("negative", shape)).result


def test_read_without_write_data(workspace):
    refused = unaided(workspace, (2,))
    assert refused.verdict == "build-error"
    assert "[arg_mem_0.write_data] must also be written" in refused.message
    assert unaided(workspace, (2,), "-d papercut").verdict == "pass"


def test_flatten_memref_addresses(workspace):
    assert unaided(workspace, (2, 2, 2), "-d papercut").verdict == "mismatch"
    assert (
        check(request("circt"), workspace, one_op("negative", (2, 2, 2))).result.verdict == "pass"
    )
