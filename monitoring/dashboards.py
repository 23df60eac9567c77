"""Grafana's dashboards and alert rules."""

from grafana_foundation_sdk.builders import (
    alerting,
    dashboard,
    expr,
    prometheus,
    stat,
    table,
    timeseries,
)
from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from monitoring.alerts import Alert

_SOURCE = model.DataSourceRef(type_val="prometheus", uid="farm-prometheus")
_EXPRESSIONS = model.DataSourceRef(type_val="__expr__", uid="__expr__")
_CHOSEN = 'farm_job=~"$farm_job",model=~"$model"'
_CHECK = "{{farm_job}}: {{cell}} on {{target}}"
_FAILED = 'verdict!~"pass|slower"'


def dashboards() -> list[dashboard.Dashboard]:
    return [_operations(), _results()]


def alert_rule(alert: Alert) -> alerting.Rule:
    """As in Prometheus, a series fires by being there, so no data means that all is well."""
    query = prometheus.Dataquery().ref_id("A").expr(alert.expression).instant()
    present = expr.TypeMath().ref_id("B").datasource(_EXPRESSIONS).expression("is_number($A)")
    return (
        alerting.Rule(alert.name)
        .uid(alert.name)
        .with_query(
            alerting.Query("A")
            .datasource_uid(_SOURCE.uid)
            .relative_time_range(RelativeTimeRange(from_val=600, to=0))
            .model(query)
        )
        .with_query(alerting.Query("B").datasource_uid(_EXPRESSIONS.uid).model(present))
        .condition("B")
        .for_val(alert.pending)
        .no_data_state("OK")
        .exec_err_state("Error")
        .labels({"severity": alert.severity})
        .annotations(alert.annotations(can_query=False))
    )


def _operations() -> dashboard.Dashboard:
    return _dashboard(
        "farm-operations",
        "Farm operations",
        "now-2d",
        _count("Failing checks", f"sum({_one(f'farm_check_verdict{{{_FAILED}}}')})", bad=True),
        _count("Slower checks", f"sum({_one('farm_check_slower_layers')} > bool 0)", bad=True),
        _count("Runs without a worker", "max(farm_runs_without_worker)", bad=True),
        _count(
            "Quarantined boards",
            "sum(" + _one('farm_board_state{state="quarantined"}') + ")",
            bad=True,
        ),
        _count("Queued tasks", 'max(farm_tasks{state="queued"})'),
        _count("Workers", f"sum({_one('farm_workers')})"),
        _table("Firing alerts", 'ALERTS{alertname=~"Farm.+",alertstate="firing"}'),
        _table(
            "Time since each job last passed",
            f"time() - {_one('farm_job_last_success_timestamp_seconds')}",
            unit="s",
        ),
        _graph("Tasks", _one("farm_tasks"), "{{state}}"),
        _graph("Wait of the oldest queued task", "max(farm_queue_oldest_seconds)", "wait", "s"),
        _graph("Slots of living workers", _one("farm_worker_slots"), "{{kind}}"),
        _graph("Work in the last hour", _one("delta(farm_work_seconds[1h])"), "{{stage}}", "s"),
        _graph("Runs in the last day", _one("delta(farm_runs[1d])"), "{{verdict}}"),
        _graph("Cells of each job", f"{_one('farm_job_cells')} > 0", "{{farm_job}} {{verdict}}"),
        _table("Boards", f"{_one('farm_board_state')} == 1"),
        _graph("Board faults in a day", _one("increase(farm_board_faults_total[1d])"), "{{board}}"),
    )


def _results() -> dashboard.Dashboard:
    def chosen(metric: str, more: str = "") -> str:
        return _one(f"farm_check_{metric}{{{_CHOSEN}{more and ','}{more}}}")

    board = _dashboard(
        "farm-results",
        "Farm results",
        "now-14d",
        _table("Verdicts", f"{chosen('verdict')} == 1"),
        _table("Layers over their baseline", f"{chosen('slower_layers')} > 0"),
        _graph("Cycles", chosen("cycles"), _CHECK),
        _graph(
            "Cycles against the baseline",
            f"{chosen('cycles')} / {chosen('baseline_cycles')} - 1",
            _CHECK,
            "percentunit",
        ),
        _graph(
            "Error as a share of the tolerance",
            f"{chosen('error_ratio')} / {chosen('tolerance_ratio')}",
            _CHECK,
            "percentunit",
        ),
        _graph("Area", chosen("area"), _CHECK + " {{resource}}"),
        _graph("Fmax", chosen("fmax_hertz"), _CHECK, "hertz"),
        _graph(
            "Fmax against the accepted one",
            f"{chosen('fmax_hertz')} / {chosen('baseline_fmax_hertz')} - 1",
            _CHECK,
            "percentunit",
        ),
        _table("Kernels over their accepted area", f"{chosen('larger_kernels')} > 0"),
        _graph("Compile time", chosen("duration_seconds", 'stage="build"'), _CHECK, "s"),
        _graph("Simulation time", chosen("duration_seconds", 'stage="simulation"'), _CHECK, "s"),
    )
    for label in ("farm_job", "model"):
        board.with_variable(
            dashboard.QueryVariable(label)
            .datasource(_SOURCE)
            .query(f"label_values(farm_check_verdict, {label})")
            .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
            .current(model.VariableOption(selected=True, text="All", value="$__all"))
            .multi(True)
            .include_all(True)
            .all_value(".*")
        )
    return board


def _one(series: str) -> str:
    """Several servers on one database all export the same figures."""
    return f"max without (instance, job) ({series})"


def _dashboard(
    uid: str, title: str, since: str, *panels: stat.Panel | table.Panel | timeseries.Panel
) -> dashboard.Dashboard:
    board = dashboard.Dashboard(title).uid(uid).tags(["calyx-farm"]).time(since, "now")
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(_SOURCE))
    return board.refresh("1m").timezone("browser")


def _query(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expression)


def _count(title: str, expression: str, *, bad: bool = False) -> stat.Panel:
    steps = [model.Threshold(color="green"), model.Threshold(value=1, color="red")]
    return (
        stat.Panel()
        .title(title)
        .span(4)
        .height(4)
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(_query(expression).instant())
        .thresholds(
            dashboard.ThresholdsConfig()
            .mode(model.ThresholdsMode.ABSOLUTE)
            .steps(steps if bad else [model.Threshold(color="text")])
        )
    )


def _table(title: str, expression: str, unit: str = "none") -> table.Panel:
    hidden = {"excludeByName": {"Time": True, "__name__": True}}
    return (
        table.Panel()
        .title(title)
        .span(12)
        .height(8)
        .unit(unit)
        .show_header(True)
        .with_target(_query(expression).instant().format("table"))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=hidden))
    )


def _graph(title: str, expression: str, legend: str, unit: str = "short") -> timeseries.Panel:
    return (
        timeseries.Panel()
        .title(title)
        .span(12)
        .height(8)
        .unit(unit)
        .legend(options.VizLegendOptions().show_legend(True))
        .line_interpolation(common.LineInterpolation.STEP_AFTER)
        .with_target(_query(expression).range().legend_format(legend))
    )
