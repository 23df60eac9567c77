"""Whatever dies, fills up or rots, a run ends as an undisturbed one does, or with a clear error."""

import json
import os
import sys
from contextlib import closing

from farm.artifacts import Artifacts
from farm.plan import BuildResult
from farm.store import list_workers
from farm.toolchain import tools_folder
from farm.toolchain.engine import connect
from farm.toolchain.image import image_tag
from tests.postgres import Postgres
from tests.scheduler.processes import Lab, findings
from tests.store.test_artifacts import damage
from tests.support import FARM, ROOT
from tests.toolchain.helpers import wait_until

MLP = ("submit", "mlp", "--runtime", "native")
# The farm's own installation, which a container borrows since there is no image of it here.
INSTALLATION = ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix, sys.prefix, ROOT)

DESIGN = """
import "primitives/core.futil";
import "primitives/binary_operators.futil";
import "primitives/memories/comb.futil";
component main() -> () {
  cells { @external m = comb_mem_d1(32, 1, 1); }
  wires {
    group store { m.addr0 = 1'd0; m.write_data = 32'd1; m.write_en = 1'd1; store[done] = m.done; }
  }
  control { store; }
}
"""


class Host:
    """A container with no network, and with a FARM_HOME and a process table of its own."""

    def __init__(self, lab, arguments, shared, environment, small="1m"):
        self._client = lab.enter_context(closing(connect()))
        borrowed = {str(path) for path in (*INSTALLATION, tools_folder())}
        binds = [f"{path}:{path}:ro" for path in borrowed] + [f"{p}:{p}" for p in shared]
        self._id = self._client.create_container(
            image_tag(),
            [FARM, *arguments],
            user=f"{os.getuid()}:{os.getgid()}",
            environment={"FARM_HOME": "/home", "FARM_TOOLS": str(tools_folder()), **environment},
            host_config=self._client.create_host_config(
                binds=binds,
                network_mode="none",
                tmpfs={"/home": "mode=777", "/small": f"size={small},mode=777"},
            ),
        )["Id"]
        lab.callback(self._client.remove_container, self._id, force=True)
        self._client.start(self._id)
        self.name = self._id[:12]

    def kill(self):
        self._client.kill(self._id, "SIGKILL")

    def finish(self):
        """Its exit code, standard output and standard error."""
        code = self._client.wait(self._id, timeout=300)["StatusCode"]
        logs = [self._client.logs(self._id, stdout=out, stderr=not out) for out in (True, False)]
        return code, *(log.decode() for log in logs)


def living_workers(lab):
    with lab.database.read() as connection:
        return {worker.id: worker for worker in list_workers(connection) if worker.alive}


def assert_undisturbed(lab, undisturbed):
    assert findings(lab.result()) == findings(undisturbed.result)
    assert not any(layer.reused for layer in lab.result().layers)
    stored = sorted((task.id, task.state) for task in lab.tasks())
    assert stored == sorted((task.id, "done") for task in undisturbed.plan.tasks)


def test_two_hosts_finish_while_a_worker_the_submitter_and_postgresql_are_killed(
    tmp_path, docker_runtime, store_with_builds, held_compiler, undisturbed
):
    with closing(Postgres()) as server:
        url = server.new_database()
        with Lab(tmp_path, store_with_builds, url) as lab:
            by_socket = url.replace("127.0.0.1", "") + f"?host={server.folder}"
            environment = {**lab.environment, "FARM_DATABASE": by_socket}
            environment["FARM_WORKER_TIMEOUT"] = "5s"
            shared = (store_with_builds, server.folder, held_compiler.folder)
            hosts = [Host(lab, ["worker", "--slots", "1"], shared, environment) for _ in range(2)]
            wait_until(lambda: len(living_workers(lab)) == 2, seconds=300)
            submitter = lab.start(*MLP, "--calyx", held_compiler.path)
            held_compiler.wait_for_calls(2)

            (victim,) = (w.id for w in living_workers(lab).values() if w.host == hosts[0].name)
            (orphan,) = lab.tasks(worker=victim, state="running")
            hosts[0].kill()
            submitter.kill()
            server.kill()
            # The survivor finishes its task with nowhere to put the result.
            memos = len(list(store_with_builds.glob("memos/*/*")))
            held_compiler.release()
            wait_until(lambda: len(list(store_with_builds.glob("memos/*/*"))) > memos, seconds=300)
            server.start()

            assert lab.json("watch", "last")["verdict"] == "pass"
            assert_undisturbed(lab, undisturbed)
            (moved,) = lab.tasks(id=orphan.id)
            assert (moved.faults, living_workers(lab)[moved.worker].host) == (1, hosts[1].name)


def test_sqlite_finishes_while_the_submitter_and_then_a_worker_are_killed(
    tmp_path, store_with_builds, held_compiler, undisturbed
):
    with Lab(tmp_path, store_with_builds) as lab:
        for calls, command in enumerate([(*MLP, "--calyx", held_compiler.path), ("worker",)], 1):
            process = lab.start(*command, FARM_SLOTS="1")
            held_compiler.wait_for_calls(calls)
            process.kill()
            process.wait()
        held_compiler.release()
        done = lab.run("watch", "last")
        assert (done.returncode, "finishing it here" in done.stderr) == (0, True), done.stderr
        assert_undisturbed(lab, undisturbed)


def test_corrupt_artifacts_are_made_again(tmp_path, store_with_builds, undisturbed):
    with Lab(tmp_path, store_with_builds) as lab:
        assert lab.json(*MLP)["verdict"] == "pass"
        # All but the binaries, to spare their builds.
        spared = {r.binary for r in undisturbed.results.values() if isinstance(r, BuildResult)}
        spared |= {Artifacts(store_with_builds).put_record(binary) for binary in spared}
        for path in store_with_builds.glob("objects/*/*"):
            if path.name not in spared and path.stat().st_size:
                damage(path)
        assert not any(layer["reused"] for layer in lab.json(*MLP)["layers"])
        assert findings(lab.result()) == findings(undisturbed.result)


def assert_clear_error(host, complaint):
    code, output, errors = host.finish()
    document = json.loads(output)
    assert (code, document["verdict"]) == (3, "infrastructure"), errors
    assert complaint in document["message"]
    assert "Traceback" not in errors


def test_a_full_disk_under_the_database_is_a_clear_error(lab, docker_runtime):
    store = lab.environment["FARM_STORE"]
    places = {"FARM_HOME": "/small", "FARM_STORE": store}
    # There is room for the tables and a few tasks. A run of seven can fit, but not one of 26.
    # The caches could answer for the whole run, which would then queue nothing.
    arguments = ["submit", "vgg-tiny", "--no-cache", "--runtime", "native", "--json"]
    host = Host(lab, arguments, [store], places, small="1200k")
    assert_clear_error(host, "farm.sqlite: database or disk is full; check that its disk has room")


def test_a_disk_that_fills_up_under_calyx_is_not_blamed_on_the_design(tmp_path, docker_runtime):
    """The store has room for the plan, but not for the Verilog."""
    designs = tmp_path / "designs"
    with Lab(tmp_path, tmp_path / "store") as lab:
        designs.mkdir()
        (designs / "store.futil").write_text(DESIGN)
        number = {"numeric_type": "bitnum", "is_signed": False, "width": 32}
        (designs / "data.json").write_text(json.dumps({"m": {"data": [1], "format": number}}))
        (designs / "expect.json").write_text('{"m": [1]}')
        arguments = ["submit", f"{designs}/store.futil", "--runtime", "native", "--json"]
        arguments += ["--input", f"{designs}/data.json", "--expect", f"{designs}/expect.json"]
        host = Host(lab, arguments, [designs], {"FARM_STORE": "/small"}, small="20k")
        assert_clear_error(host, "No space left on device; free space there with `farm gc`")
