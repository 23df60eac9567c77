# Made from alerts.py by `python -m monitoring`. Edit that, not this.
apiVersion: 1
groups:
- orgId: 1
  name: calyx-farm
  folder: calyx-farm
  interval: 1m
  rules:
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: Open the run's page, or name the pass with `farm blame RUN`.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} does not compute what
        TVM computes'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_wrong[15m])) == 1
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: critical
    noDataState: OK
    title: FarmMismatch
    uid: FarmMismatch
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: Revert or mend that commit. If a range is left, `farm bisect RUN` goes on.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }}: {{ .Labels.bisection
        }}'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_finding_info{bisection!=""}[15m]))
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmCommitBlamed
    uid: FarmCommitBlamed
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: '`farm show RUN` names the layers. If the loss is intended, run `farm baseline accept RUN`.'
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} takes more cycles than
        its baseline'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_slower_layers[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmCycleRegression
    uid: FarmCycleRegression
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: The measured run's page names the kernels. If the loss is intended, run `farm baseline
        accept RUN`.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} takes more {{ .Labels.resource
        }} than was accepted'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_larger_kernels[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmAreaRegression
    uid: FarmAreaRegression
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: The measured run's page names the kernels. If the loss is intended, run `farm baseline
        accept RUN`.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} reaches a lower clock
        than was accepted'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_slower_kernels[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmFmaxRegression
    uid: FarmFmaxRegression
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: See in `farm show RUN` where the error or the saturations rise, and widen the format.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} is exact, but too far
        from the float result'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_verdict{verdict="imprecise"}[15m]))
          == 1
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmPrecisionLoss
    uid: FarmPrecisionLoss
  - annotations:
      page: /check?farm_job={{ .Labels.farm_job | urlquery }}&cell={{ .Labels.cell | urlquery }}
      runbook: Read `farm logs RUN`. For a build error, `farm blame RUN` names the pass.
      summary: '{{ .Labels.farm_job }}: {{ .Labels.cell }} on {{ .Labels.target }} proves nothing ({{
        .Labels.verdict }})'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_check_verdict{farm_job!="(submit)",verdict=~"build-error|reference-error|unsupported|vacuous"}[15m]))
          == 1
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmCheckBroken
    uid: FarmCheckBroken
  - annotations:
      runbook: Read the log of `farm serve` or of cron, then start it with `farm run {{ .Labels.farm_job
        }}`.
      summary: '{{ .Labels.farm_job }} was due over an hour ago, and has not started'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: time() - max without (instance, job) (last_over_time(farm_job_due_timestamp_seconds[15m]))
          > 3600
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: critical
    noDataState: OK
    title: FarmJobMissed
    uid: FarmJobMissed
  - annotations:
      runbook: 'If `farm status` lists none of its runs, it was cut off: `farm run {{ .Labels.farm_job
        }}`.'
      summary: '{{ .Labels.farm_job }} should have finished over an hour ago'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_job_overrun_seconds[15m])) > 3600
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmJobUnfinished
    uid: FarmJobUnfinished
  - annotations:
      runbook: '`farm logs RUN` names the fault or the limit. Mend it, then `farm retry RUN`.'
      summary: '{{ .Labels.farm_job }} left cells unchecked'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_job_unchecked_cells[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmJobInconclusive
    uid: FarmJobInconclusive
  - annotations:
      runbook: '`farm report {{ .Labels.farm_job }} --markdown -` says what the step found.'
      summary: '{{ .Labels.farm_job }} failed in a step, such as building its compiler'
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_job_failed_steps[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmJobStepFailed
    uid: FarmJobStepFailed
  - annotations:
      runbook: The server's front page and its log give the file and the line.
      summary: A job file cannot be read, so its schedule does not fire
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_job_files_broken[15m])) > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 10m
    labels:
      severity: warning
    noDataState: OK
    title: FarmJobFileBroken
    uid: FarmJobFileBroken
  - annotations:
      runbook: See in `farm status` what holds the slots, and free them with `farm cancel RUN`.
      summary: Tasks have waited for an hour in which no task ended
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_queue_stalled_seconds[15m])) > 3600
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: critical
    noDataState: OK
    title: FarmQueueStuck
    uid: FarmQueueStuck
  - annotations:
      runbook: Start `farm worker`. It takes over the stalled runs that `farm status` lists.
      summary: Runs have no worker, or the last `farm worker` is gone
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job) (last_over_time(farm_runs_without_worker[15m])) > 0 or on ()
          (max(farm_workers{kind="shared"}) == 0 and max(max_over_time(farm_workers{kind="shared"}[1d]))
          > 0)
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 5m
    labels:
      severity: critical
    noDataState: OK
    title: FarmNoWorkers
    uid: FarmNoWorkers
  - annotations:
      runbook: '`farm board list` gives the reason. Mend it, then `farm board check {{ .Labels.board }}`.'
      summary: Board {{ .Labels.board }} is quarantined, and takes no work
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: max without (instance, job, state) (max_over_time(farm_board_state{state="quarantined"}[15m]))
          == 1 unless on (board) (farm_board_state{state="healthy"} == 1 or farm_board_drained == 1)
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 0s
    labels:
      severity: warning
    noDataState: OK
    title: FarmBoardQuarantined
    uid: FarmBoardQuarantined
  - annotations:
      runbook: Check `farm serve` (or cron's `farm metrics`), its database, and the token that Prometheus
        sends.
      summary: The farm gives no current metrics
    condition: B
    data:
    - datasourceUid: farm-prometheus
      model:
        expr: up{job="calyx-farm"} == 0 or on () absent(farm_export_timestamp_seconds > time() - 900)
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        datasource:
          type: __expr__
          uid: __expr__
        expression: is_number($A)
        refId: B
        type: math
      refId: B
    execErrState: Error
    for: 5m
    labels:
      severity: critical
    noDataState: OK
    title: FarmDown
    uid: FarmDown
