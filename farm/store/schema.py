"""The tables. A change here needs a migration, and a new `REVISION`.

Times are seconds since the epoch, by the database's clock. JSON is kept as text.
"""

from typing import Any

import sqlalchemy as sa

from farm.text import as_unicode

REVISION = "0004"

metadata = sa.MetaData()


class Text(sa.TypeDecorator[str]):
    """Text from tools and users, less the NUL that PostgreSQL refuses."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        return as_unicode(value.replace("\0", "\ufffd"))


def _required(name: str, kind: Any, default: object = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default)


def _added(name: str, default: str) -> sa.Column[str]:
    """A text column that a migration added, whose default the older rows took."""
    return sa.Column(name, Text, nullable=False, server_default=default)


def _run_key() -> sa.Column[str]:
    return sa.Column("run", Text, sa.ForeignKey("runs.id"), primary_key=True)


job_runs = sa.Table(
    "job_runs",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("job", Text),
    _required("created", sa.Double),
    # The cron time that started it, if one did. Being unique, it fires once among many servers.
    sa.Column("scheduled", sa.Double),
    # The number of runs that it will have once all are submitted.
    _required("cells", sa.Integer, 0),
    _required("definition", Text, "{}"),
    _required("message", Text, ""),
    sa.Column("finished", sa.Double),
    # The process that drives it, and when its claim lapses unless renewed.
    sa.Column("driver", Text),
    sa.Column("expires", sa.Double),
    _required("progress", Text, "{}"),
    sa.UniqueConstraint("job", "scheduled", name="job_runs_once"),
    sa.Index("job_runs_by_job", "job", "created"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    _required("id", Text),
    _added("kind", "check"),
    _required("state", Text),
    _required("created", sa.Double),
    sa.Column("started", sa.Double),
    sa.Column("finished", sa.Double),
    # What was asked. Runs of one `series` differ only in compiler, seed and the like.
    _required("request", Text),
    _required("command", Text),
    _required("directory", Text, ""),
    _required("model", Text),
    _required("target", Text),
    _required("schedule", Text),
    _required("seed", Text),
    _required("series", Text),
    _required("compiler", Text, ""),
    _required("compiler_version", Text, ""),
    _required("compiler_flags", Text, ""),
    _required("compiler_commit", Text, ""),
    # The release that the compiler is by its content, whatever version it reports.
    _added("compiler_release", ""),
    sa.Column("job", Text),
    sa.Column("job_run", Text, sa.ForeignKey("job_runs.id")),
    sa.Column("cell", Text),
    # How it is scheduled. `plan` and `compiler_bundle` are artifacts.
    sa.Column("plan", Text),
    sa.Column("compiler_bundle", Text),
    _required("queue", Text, ""),
    _required("priority", sa.Integer, 0),
    sa.Column("time_limit", sa.Double),
    # What was found, copied from the result so that queries need not parse it.
    sa.Column("verdict", Text),
    _required("message", Text, ""),
    sa.Column("signature", Text),
    _required("format", Text, ""),
    _required("cycles", sa.BigInteger, 0),
    _required("macs", sa.BigInteger, 0),
    sa.Column("error", sa.Double),
    sa.Column("tolerance", sa.Double),
    _required("reference_seconds", sa.Double, 0),
    _required("build_seconds", sa.Double, 0),
    _required("simulation_seconds", sa.Double, 0),
    sa.UniqueConstraint("id", name="runs_id"),
    sa.Index("runs_by_state", "state"),
    sa.Index("runs_by_verdict", "verdict", "number"),
    sa.Index("runs_by_model", "model", "number"),
    sa.Index("runs_by_series", "series", "number"),
    sa.Index("runs_by_cell", "job", "cell", "number"),
    sa.Index("runs_by_job_run", "job_run"),
    sa.Index("runs_by_signature", "signature", "number"),
)

# Apart from `runs`, whose scans it would slow.
results = sa.Table("results", metadata, _run_key(), _required("document", Text))

layers = sa.Table(
    "layers",
    metadata,
    _run_key(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("verdict", Text),
    _required("cycles", sa.BigInteger),
    _required("mismatches", sa.BigInteger),
    sa.Column("error", sa.Double),
    sa.Column("baseline_key", Text),
    _added("baseline_owner", ""),
    # The baseline that the run was judged by. The present one is in `baselines`.
    sa.Column("baseline_cycles", sa.BigInteger),
)

baselines = sa.Table(
    "baselines",
    metadata,
    sa.Column("key", Text, primary_key=True),
    _required("cycles", sa.BigInteger),
    sa.Column("run", Text, sa.ForeignKey("runs.id"), nullable=False),
    _required("layer", Text),
    _required("accepted", sa.Double),
)

BASELINE_OF_LAYER = baselines.c.key == layers.c.baseline_key + layers.c.baseline_owner
"""Joins a layer to its present baseline, whose key is the layer's own followed by the owner."""

# Area and Fmax. Figures of another tool cannot be compared, so the tool is part of the key.
accepted_figures = sa.Table(
    "accepted_figures",
    metadata,
    *(
        sa.Column(name, Text, primary_key=True)
        for name in ("series", "owner", "kernel", "resource", "tool")
    ),
    _required("value", sa.Double),
    sa.Column("run", Text, sa.ForeignKey("runs.id"), nullable=False),
    _required("accepted", sa.Double),
)

tasks = sa.Table(
    "tasks",
    metadata,
    _run_key(),
    sa.Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("label", Text),
    _required("estimate", sa.Double),
    _required("state", Text),
    # Rises each time that the task is queued. A result from an earlier attempt is dropped.
    _required("attempt", sa.Integer, 0),
    _required("faults", sa.Integer, 0),
    sa.Column("worker", Text),
    sa.Column("queued", sa.Double),
    sa.Column("started", sa.Double),
    sa.Column("finished", sa.Double),
    _required("failed", sa.Boolean, False),
    _required("reused", sa.Boolean, False),
    sa.Column("result", Text),
    sa.Index("tasks_by_state", "state", "run"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("queue", Text),
    _required("host", Text),
    # Two workers with the same `process_table` can see each other's `pid`.
    _required("process_table", Text),
    _required("pid", sa.Integer),
    _required("slots", sa.Integer),
    _required("memory_bytes", sa.BigInteger),
    _required("started", sa.Double),
    _required("heartbeat", sa.Double),
    # It counts as dead from then on, unless another heartbeat comes.
    _required("expires", sa.Double),
    _required("reaped", sa.Boolean, False),
    # The pools that it offers beside its cores, with spaces between.
    _added("pools", ""),
)

attachments = sa.Table(
    "attachments",
    metadata,
    _run_key(),
    sa.Column("kind", Text, primary_key=True),
    _required("created", sa.Double),
    _required("document", Text),
    sa.Index("attachments_by_kind", "kind", "created"),
)

board_health = sa.Table(
    "board_health",
    metadata,
    sa.Column("name", Text, primary_key=True),
    _required("kind", Text),
    _required("state", Text),
    _required("reason", Text),
    _required("drained", sa.Boolean),
    _required("drain_reason", Text),
    sa.Column("checked_at", sa.Double),
    sa.Column("claim", Text),
    sa.Column("claim_expires_at", sa.Double),
    _required("jobs", sa.BigInteger),
    _required("faults", sa.BigInteger),
    _required("power_cycles", sa.BigInteger),
)
