"""Every alert, once, for both Prometheus and Grafana."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    severity: Literal["critical", "warning"]
    expression: str
    """PromQL. Each series that it returns is an alert, whatever its value."""
    pending: str = "0s"
    summary: str
    runbook: str
    about_a_check: bool = False

    def annotations(self, *, can_query: bool) -> dict[str, str]:
        """Its texts. Prometheus can run a query inside one, and Grafana cannot."""
        texts = {"summary": self.summary, "runbook": self.runbook}
        if self.about_a_check and can_query:
            return texts | {"page": _SERVER + _PAGE, "description": _FINDING}
        return texts | {"page": _PAGE} if self.about_a_check else texts


def held(selector: str) -> str:
    """Outlasts a restart of the server, which would otherwise resolve and repeat every alert."""
    return f"max without (instance, job) (last_over_time({selector}[15m]))"


# `.Labels` means the same in both, and has no `$` for Grafana's provisioning to expand.
_JOB = "{{ .Labels.farm_job }}"
_CHECK = _JOB + ": {{ .Labels.cell }} on {{ .Labels.target }}"
_VERDICT = "{{ .Labels.verdict }}"
_BOARD = "{{ .Labels.board }}"
_SHARED_WORKERS = 'farm_workers{kind="shared"}'
_ACCEPT_FIGURES = (
    "The measured run's page names the kernels. If the loss is intended, "
    "run `farm baseline accept RUN`."
)

_PAGE = "/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}"
_SERVER = (
    '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end }}'
)
# As labels of the alert, these would resolve it and raise another whenever more became known.
_FINDING = (
    '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell'
    " | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}"
    "{{ with (first .).Labels.bisection }}; {{ . }}{{ end }}{{ end }}"
)

ALERTS = (
    Alert(
        name="FarmMismatch",
        severity="critical",
        expression=held("farm_check_wrong") + " == 1",
        summary=f"{_CHECK} does not compute what TVM computes",
        runbook="Open the run's page, or name the pass with `farm blame RUN`.",
        about_a_check=True,
    ),
    Alert(
        name="FarmCommitBlamed",
        severity="warning",
        # A receiver is not told when an annotation changes, and a bisection ends after the alert.
        expression=held('farm_finding_info{bisection!=""}'),
        summary=f"{_CHECK}: {{{{ .Labels.bisection }}}}",
        runbook="Revert or mend that commit. If a range is left, `farm bisect RUN` goes on.",
        about_a_check=True,
    ),
    Alert(
        name="FarmCycleRegression",
        severity="warning",
        expression=held("farm_check_slower_layers") + " > 0",
        summary=f"{_CHECK} takes more cycles than its baseline",
        runbook="`farm show RUN` names the layers. If the loss is intended, "
        "run `farm baseline accept RUN`.",
        about_a_check=True,
    ),
    Alert(
        name="FarmAreaRegression",
        severity="warning",
        expression=held("farm_check_larger_kernels") + " > 0",
        summary=f"{_CHECK} takes more {{{{ .Labels.resource }}}} than was accepted",
        runbook=_ACCEPT_FIGURES,
        about_a_check=True,
    ),
    Alert(
        name="FarmFmaxRegression",
        severity="warning",
        expression=held("farm_check_slower_kernels") + " > 0",
        summary=f"{_CHECK} reaches a lower clock than was accepted",
        runbook=_ACCEPT_FIGURES,
        about_a_check=True,
    ),
    Alert(
        name="FarmPrecisionLoss",
        severity="warning",
        expression=held('farm_check_verdict{verdict="imprecise"}') + " == 1",
        summary=f"{_CHECK} is exact, but too far from the float result",
        runbook="See in `farm show RUN` where the error or the saturations rise, "
        "and widen the format.",
        about_a_check=True,
    ),
    Alert(
        name="FarmCheckBroken",
        severity="warning",
        expression=held(
            'farm_check_verdict{farm_job!="(submit)",'
            'verdict=~"build-error|reference-error|unsupported|vacuous"}'
        )
        + " == 1",
        summary=f"{_CHECK} proves nothing ({_VERDICT})",
        runbook="Read `farm logs RUN`. For a build error, `farm blame RUN` names the pass.",
        about_a_check=True,
    ),
    Alert(
        name="FarmJobMissed",
        severity="critical",
        expression=f"time() - {held('farm_job_due_timestamp_seconds')} > 3600",
        summary=f"{_JOB} was due over an hour ago, and has not started",
        runbook=f"Read the log of `farm serve` or of cron, then start it with `farm run {_JOB}`.",
    ),
    Alert(
        name="FarmJobUnfinished",
        severity="warning",
        expression=held("farm_job_overrun_seconds") + " > 3600",
        summary=f"{_JOB} should have finished over an hour ago",
        runbook=f"If `farm status` lists none of its runs, it was cut off: `farm run {_JOB}`.",
    ),
    Alert(
        name="FarmJobInconclusive",
        severity="warning",
        expression=held("farm_job_unchecked_cells") + " > 0",
        summary=f"{_JOB} left cells unchecked",
        runbook="`farm logs RUN` names the fault or the limit. Mend it, then `farm retry RUN`.",
    ),
    Alert(
        name="FarmJobStepFailed",
        severity="warning",
        expression=held("farm_job_failed_steps") + " > 0",
        summary=f"{_JOB} failed in a step, such as building its compiler",
        runbook=f"`farm report {_JOB} --markdown -` says what the step found.",
    ),
    Alert(
        name="FarmJobFileBroken",
        severity="warning",
        expression=held("farm_job_files_broken") + " > 0",
        pending="10m",
        summary="A job file cannot be read, so its schedule does not fire",
        runbook="The server's front page and its log give the file and the line.",
    ),
    Alert(
        name="FarmQueueStuck",
        severity="critical",
        expression=held("farm_queue_stalled_seconds") + " > 3600",
        summary="Tasks have waited for an hour in which no task ended",
        runbook="See in `farm status` what holds the slots, and free them with `farm cancel RUN`.",
    ),
    Alert(
        name="FarmNoWorkers",
        severity="critical",
        # A farm that never had a `farm worker` needs none, since `farm serve` works for itself.
        expression=f"{held('farm_runs_without_worker')} > 0 or on () "
        f"(max({_SHARED_WORKERS}) == 0 and max(max_over_time({_SHARED_WORKERS}[1d])) > 0)",
        pending="5m",
        summary="Runs have no worker, or the last `farm worker` is gone",
        runbook="Start `farm worker`. It takes over the stalled runs that `farm status` lists.",
    ),
    Alert(
        name="FarmBoardQuarantined",
        severity="warning",
        # A board is `checking` during a check that may well fail again, and that is no recovery.
        expression="max without (instance, job, state) "
        '(max_over_time(farm_board_state{state="quarantined"}[15m])) == 1 '
        "unless on (board) "
        '(farm_board_state{state="healthy"} == 1 or farm_board_drained == 1)',
        summary=f"Board {_BOARD} is quarantined, and takes no work",
        runbook=f"`farm board list` gives the reason. Mend it, then `farm board check {_BOARD}`.",
    ),
    Alert(
        name="FarmDown",
        severity="critical",
        # The second half is for a text file that cron no longer writes.
        expression='up{job="calyx-farm"} == 0 or on () '
        "absent(farm_export_timestamp_seconds > time() - 900)",
        pending="5m",
        summary="The farm gives no current metrics",
        runbook="Check `farm serve` (or cron's `farm metrics`), its database, "
        "and the token that Prometheus sends.",
    ),
)
