import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from farm.errors import CancelledError, InputError
from farm.execute import WorkerLimits, cores, parse_duration, parse_size
from farm.scheduler.admission import Admission
from farm.toolchain import cancel_scope
from tests.toolchain.helpers import wait_until


def admission(home, memory_bytes=100):
    return Admission(home, WorkerLimits(slots=1, memory_bytes=memory_bytes))


def is_admitted_at_once(gate, memory_bytes):
    cancelled = threading.Event()
    cancelled.set()
    try:
        with cancel_scope(cancelled, "test"), gate.admit(10, memory_bytes):
            return True
    except CancelledError:
        return False


def test_workers_of_one_host_share_its_cores(tmp_path):
    with ExitStack() as stack:
        for _ in range(cores()):
            assert is_admitted_at_once(admission(tmp_path), 0)
            stack.enter_context(admission(tmp_path).admit(10, 0))
        assert not is_admitted_at_once(admission(tmp_path), 0)


def test_memory_is_budgeted_and_a_task_over_the_budget_runs_alone(tmp_path):
    gate = Admission(tmp_path, WorkerLimits(slots=4, memory_bytes=100))
    with gate.admit(10, 60):
        assert is_admitted_at_once(gate, 40)
        assert not is_admitted_at_once(gate, 41)
    with gate.admit(10, 500):
        assert not is_admitted_at_once(gate, 1)


def test_priority_and_then_arrival_decide_who_is_next(tmp_path):
    order, threads = [], []

    def work(name, priority):
        with admission(tmp_path).admit(priority, 100):
            order.append(name)

    with admission(tmp_path).admit(50, 100):
        for task in (("nightly", 50), ("first", 10), ("second", 10), ("urgent", 0)):
            threads.append(threading.Thread(target=work, args=task))
            threads[-1].start()
            wait_until(lambda: len(list(tmp_path.glob("*/*/waiting-*"))) == len(threads))
    for thread in threads:
        thread.join()
    assert order == ["urgent", "first", "second", "nightly"]


def test_a_killed_worker_holds_nothing(tmp_path):
    program = (
        "import sys, pathlib\n"
        "from farm.scheduler.admission import Admission, WorkerLimits\n"
        "settings = WorkerLimits(slots=1, memory_bytes=1)\n"
        "with Admission(pathlib.Path(sys.argv[1]), settings).admit(0, 100):\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        assert not is_admitted_at_once(admission(tmp_path), 1)
        holder.kill()
    assert is_admitted_at_once(admission(tmp_path), 1)


def test_sizes_and_times_read_as_people_write_them():
    sizes = [parse_size(text, "x") for text in ("0", "512", "2k", "1.5 GiB", "20GB")]
    assert sizes == [0, 512, 2048, 3 << 29, 20 << 30]
    assert [parse_duration(text, "x") for text in ("90", "1.5m", "2h")] == [90, 90, 7200]
    with pytest.raises(InputError, match=r"^--memory is '-1G'; give a size such as 500M or 20G$"):
        parse_size("-1G", "--memory")
    with pytest.raises(InputError, match=r"^--time-limit is '0'; give a time such as 90s, 30m"):
        parse_duration("0", "--time-limit")
