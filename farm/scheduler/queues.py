"""DBOS's queues, from the side of whoever fills them. Each attempt at a task is one workflow."""

import logging
from typing import NamedTuple

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from msgspec import Struct

from farm.fpga import VIVADO_POOL
from farm.plan import TaskResult
from farm.store import Database, Run
from farm.targets import BOARD_POOL

APPLICATION = "calyx-farm"
WORKFLOW = "task"
VERSION = "2"
"""A worker takes only tasks of its own version. Raise it when steps or stored plans change."""
_EARLIER_VERSIONS = ["1"]
POOLS = ("", BOARD_POOL, VIVADO_POOL)
"""Each pool of a worker's slots has a queue of its own."""

_RUNS_ORDERED = 20_000
_URGENCY_STEPS = 1000
_BATCH = 500


class Attempt(NamedTuple):
    """One try at a task. Its number rises each time that the task is queued."""

    run: str
    task: str
    number: int


def queue_name(queue: str, pool: str) -> str:
    return f"{queue}-{pool}" if pool else queue


class Queues:
    """Puts attempts on the queues, and finds or removes their workflows."""

    def __init__(self, database: Database) -> None:
        # DBOS logs every failed poll. The farm reports an outage once, in its own words.
        logging.getLogger("dbos").setLevel(logging.CRITICAL)
        self._database = database
        with database.explained():
            DBOS.migrate(database.engine.url.render_as_string(hide_password=False))
            self._client = DBOSClient(
                system_database_engine=database.engine,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                retry_connection_errors=False,
            )

    def enqueue(
        self,
        connection: sa.Connection,
        run: Run,
        attempt: Attempt,
        *,
        urgency: float,
        pool: str,
        delay: float = 0,
    ) -> None:
        """Queues an attempt, in the order of its run's priority, its run's age and its urgency."""
        place = run.priority * _RUNS_ORDERED + run.number % _RUNS_ORDERED
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": _workflow_id(attempt),
            "queue_name": queue_name(run.queue, pool),
            "app_version": VERSION,
            "priority": 1 + int((place + urgency) * _URGENCY_STEPS),
        }
        if delay:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(connection, options, *attempt)

    def broken(self, queue: str) -> list[Attempt]:
        """The attempts whose workflow raised, and so never settled its task."""
        return list(map(_attempt, self._list(status="ERROR", queue=queue)))

    def outdated(self, queue: str) -> list[Attempt]:
        """The attempts that an earlier release queued, which no worker of this one would take."""
        return list(map(_attempt, self._list(queue=queue, versions=_EARLIER_VERSIONS)))

    def claimed_by(self, worker_id: str) -> set[Attempt]:
        return set(map(_attempt, self._list(status="PENDING", worker_id=worker_id)))

    def forget(self, attempt: Attempt) -> None:
        self._delete([_workflow_id(attempt)])

    def forget_finished(self) -> None:
        """Deletes the workflows that are over, whose results are in the farm's own tables."""
        self._delete(self._list(status="SUCCESS"))

    def discard_queued(self, run_id: str) -> None:
        while names := self._list(status="ENQUEUED", prefix=f"{run_id}/"):
            self._delete(names)

    def discard_queue(self, queue: str) -> None:
        while names := self._list(queue=queue):
            self._delete(names)

    def close(self) -> None:
        self._client.destroy()

    def _list(
        self,
        *,
        status: str | None = None,
        prefix: str | None = None,
        queue: str | None = None,
        worker_id: str | None = None,
        versions: list[str] | None = None,
    ) -> list[str]:
        with self._database.explained():
            found = self._client.list_workflows(
                status=status,
                workflow_id_prefix=prefix,
                queue_name=[queue_name(queue, pool) for pool in POOLS] if queue else None,
                executor_id=worker_id,
                app_version=versions,
                limit=_BATCH,
                load_input=False,
                load_output=False,
            )
        return [workflow.workflow_id for workflow in found]

    def _delete(self, names: list[str]) -> None:
        if names:
            with self._database.explained():
                self._client.delete_workflows(names)


def _workflow_id(attempt: Attempt) -> str:
    return "/".join(map(str, attempt))


def _attempt(workflow_id: str) -> Attempt:
    run, *task, number = workflow_id.split("/")
    return Attempt(run, "/".join(task), int(number))


class Finished(Struct, frozen=True, tag="Finished"):
    """The attempt gave its task a result."""

    result: TaskResult


class Faulted(Struct, frozen=True, tag="Faulted"):
    """The attempt met a fault of the infrastructure, so another may succeed."""

    message: str
    lost_artifact: bool = False


class Interrupted(Struct, frozen=True, tag="Interrupted"):
    """The attempt was stopped, since its worker is closing or it is no longer wanted."""


AttemptResult = Finished | Faulted | Interrupted
"""How an attempt ended. DBOS stores it, so its tags must stay."""
