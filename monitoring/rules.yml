# Made from alerts.py by `python -m monitoring`. Edit that, not this.
groups:
- name: calyx-farm
  rules:
  - alert: FarmMismatch
    expr: max without (instance, job) (last_over_time(farm_check_wrong[15m])) == 1
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} does not compute what
        TVM computes'
      runbook: Open the run's page, or name the pass with `farm blame RUN`.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmCommitBlamed
    expr: max without (instance, job) (last_over_time(farm_finding_info{bisection!=""}[15m]))
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }}: {{ .Labels.bisection
        }}'
      runbook: Revert or mend that commit. If a range is left, `farm bisect RUN` goes on.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmCycleRegression
    expr: max without (instance, job) (last_over_time(farm_check_slower_layers[15m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} takes more cycles than
        its baseline'
      runbook: '`farm show RUN` names the layers. If the loss is intended, run `farm baseline accept RUN`.'
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmAreaRegression
    expr: max without (instance, job) (last_over_time(farm_check_larger_kernels[15m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} takes more {{ .Labels.resource
        }} than was accepted'
      runbook: The measured run's page names the kernels. If the loss is intended, run `farm baseline
        accept RUN`.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmFmaxRegression
    expr: max without (instance, job) (last_over_time(farm_check_slower_kernels[15m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} reaches a lower clock
        than was accepted'
      runbook: The measured run's page names the kernels. If the loss is intended, run `farm baseline
        accept RUN`.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmPrecisionLoss
    expr: max without (instance, job) (last_over_time(farm_check_verdict{verdict="imprecise"}[15m])) ==
      1
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} is exact, but too far
        from the float result'
      runbook: See in `farm show RUN` where the error or the saturations rise, and widen the format.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmCheckBroken
    expr: max without (instance, job) (last_over_time(farm_check_verdict{farm_job!="(submit)",verdict=~"build-error|reference-error|unsupported|vacuous"}[15m]))
      == 1
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} proves nothing ({{
        .Labels.verdict }})'
      runbook: Read `farm logs RUN`. For a build error, `farm blame RUN` names the pass.
      page: '{{ with query "last_over_time(farm_server_info[15m])" }}{{ (first .).Labels.url }}{{ end
        }}/check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}'
      description: '{{ with printf "farm_finding_info{farm_job=%q,cell=%q}" .Labels.farm_job .Labels.cell
        | query }}{{ with (first .).Labels.layer }}layer {{ . }}{{ end }}{{ with (first .).Labels.bisection
        }}; {{ . }}{{ end }}{{ end }}'
  - alert: FarmJobMissed
    expr: time() - max without (instance, job) (last_over_time(farm_job_due_timestamp_seconds[15m])) >
      3600
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.farm_job }} was due over an hour ago, and has not started'
      runbook: Read the log of `farm serve` or of cron, then start it with `farm run {{ .Labels.farm_job
        }}`.
  - alert: FarmJobUnfinished
    expr: max without (instance, job) (last_over_time(farm_job_overrun_seconds[15m])) > 3600
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }} should have finished over an hour ago'
      runbook: 'If `farm status` lists none of its runs, it was cut off: `farm run {{ .Labels.farm_job
        }}`.'
  - alert: FarmJobInconclusive
    expr: max without (instance, job) (last_over_time(farm_job_unchecked_cells[15m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }} left cells unchecked'
      runbook: '`farm logs RUN` names the fault or the limit. Mend it, then `farm retry RUN`.'
  - alert: FarmJobStepFailed
    expr: max without (instance, job) (last_over_time(farm_job_failed_steps[15m])) > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.farm_job }} failed in a step, such as building its compiler'
      runbook: '`farm report {{ .Labels.farm_job }} --markdown -` says what the step found.'
  - alert: FarmJobFileBroken
    expr: max without (instance, job) (last_over_time(farm_job_files_broken[15m])) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A job file cannot be read, so its schedule does not fire
      runbook: The server's front page and its log give the file and the line.
  - alert: FarmQueueStuck
    expr: max without (instance, job) (last_over_time(farm_queue_stalled_seconds[15m])) > 3600
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: Tasks have waited for an hour in which no task ended
      runbook: See in `farm status` what holds the slots, and free them with `farm cancel RUN`.
  - alert: FarmNoWorkers
    expr: max without (instance, job) (last_over_time(farm_runs_without_worker[15m])) > 0 or on () (max(farm_workers{kind="shared"})
      == 0 and max(max_over_time(farm_workers{kind="shared"}[1d])) > 0)
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Runs have no worker, or the last `farm worker` is gone
      runbook: Start `farm worker`. It takes over the stalled runs that `farm status` lists.
  - alert: FarmBoardQuarantined
    expr: max without (instance, job, state) (max_over_time(farm_board_state{state="quarantined"}[15m]))
      == 1 unless on (board) (farm_board_state{state="healthy"} == 1 or farm_board_drained == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Board {{ .Labels.board }} is quarantined, and takes no work
      runbook: '`farm board list` gives the reason. Mend it, then `farm board check {{ .Labels.board }}`.'
  - alert: FarmDown
    expr: up{job="calyx-farm"} == 0 or on () absent(farm_export_timestamp_seconds > time() - 900)
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: The farm gives no current metrics
      runbook: Check `farm serve` (or cron's `farm metrics`), its database, and the token that Prometheus
        sends.
