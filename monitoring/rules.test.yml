# promtool test rules rules.test.yml
# Each rule stays quiet, fires, and clears. The series have one sample a minute.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: wrong hardware fires at once, and through a night that proves nothing
    interval: 1m
    input_series:
      - series: 'farm_check_wrong{farm_job="nightly",cell="lenet",target="verilator"}'
        values: 0 1 1 0
      - series: 'farm_check_verdict{farm_job="nightly",cell="lenet",target="verilator",verdict="mismatch"}'
        values: 0 1 0 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmMismatch",alertstate="firing",severity="critical",farm_job="nightly",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmMismatch",alertstate="firing",severity="critical",farm_job="nightly",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 3m
        exp_samples: []

  - name: two servers give one alert, which outlasts their restart but not the cell
    interval: 1m
    input_series:
      - series: 'farm_check_wrong{farm_job="nightly",cell="lenet",target="verilator",instance="a"}'
        values: 1 stale
      - series: 'farm_check_wrong{farm_job="nightly",cell="lenet",target="verilator",instance="b"}'
        values: 1 stale
    promql_expr_test:
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 0m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmMismatch",alertstate="firing",severity="critical",farm_job="nightly",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmMismatch",alertstate="firing",severity="critical",farm_job="nightly",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmMismatch",alertstate="firing"}
        eval_time: 16m
        exp_samples: []

  - name: a bisection is news of its own
    interval: 1m
    input_series:
      - series: 'farm_finding_info{farm_job="nightly",cell="lenet",target="verilator",layer="fc"}'
        values: 1 stale
      - series: 'farm_finding_info{farm_job="nightly",cell="lenet",target="verilator",layer="fc",bisection="the first bad commit is 1a2b: Hurry"}'
        values: _ 1 stale
    promql_expr_test:
      - expr: ALERTS{alertname="FarmCommitBlamed",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmCommitBlamed",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmCommitBlamed",alertstate="firing",severity="warning",farm_job="nightly",cell="lenet",target="verilator",layer="fc",bisection="the first bad commit is 1a2b: Hurry"}'
            value: 1
      - expr: ALERTS{alertname="FarmCommitBlamed",alertstate="firing"}
        eval_time: 17m
        exp_samples: []

  - name: a slower layer fires until it is accepted
    interval: 1m
    input_series:
      - series: 'farm_check_slower_layers{farm_job="nightly",cell="lenet",target="verilator"}'
        values: 0 1 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmCycleRegression",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmCycleRegression",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmCycleRegression",alertstate="firing",severity="warning",farm_job="nightly",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmCycleRegression",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a larger kernel fires until it is accepted
    interval: 1m
    input_series:
      - series: 'farm_check_larger_kernels{farm_job="timing",cell="lenet",target="verilator",resource="luts"}'
        values: 0 1 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmAreaRegression",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmAreaRegression",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmAreaRegression",alertstate="firing",severity="warning",farm_job="timing",cell="lenet",target="verilator",resource="luts"}'
            value: 1
      - expr: ALERTS{alertname="FarmAreaRegression",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a lower clock fires until it is accepted
    interval: 1m
    input_series:
      - series: 'farm_check_slower_kernels{farm_job="timing",cell="lenet",target="verilator"}'
        values: 0 1 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmFmaxRegression",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmFmaxRegression",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmFmaxRegression",alertstate="firing",severity="warning",farm_job="timing",cell="lenet",target="verilator"}'
            value: 1
      - expr: ALERTS{alertname="FarmFmaxRegression",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a loss of precision fires
    interval: 1m
    input_series:
      - series: 'farm_check_verdict{farm_job="nightly",cell="lenet",target="verilator",verdict="imprecise"}'
        values: 0 1 0
      - series: 'farm_check_verdict{farm_job="nightly",cell="lenet",target="verilator",verdict="mismatch"}'
        values: 1 0 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmPrecisionLoss",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmPrecisionLoss",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmPrecisionLoss",alertstate="firing",severity="warning",farm_job="nightly",cell="lenet",target="verilator",verdict="imprecise"}'
            value: 1
      - expr: ALERTS{alertname="FarmPrecisionLoss",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a job's cell that proves nothing fires, and a submitted one does not
    interval: 1m
    input_series:
      - series: 'farm_check_verdict{farm_job="nightly",cell="lenet",target="verilator",verdict="build-error"}'
        values: 0 1 0 0
      - series: 'farm_check_verdict{farm_job="nightly",cell="lenet",target="verilator",verdict="vacuous"}'
        values: 0 0 1 0
      - series: 'farm_check_verdict{farm_job="(submit)",cell="lenet",target="verilator",verdict="build-error"}'
        values: 1x3
    promql_expr_test:
      - expr: ALERTS{alertname="FarmCheckBroken",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmCheckBroken",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmCheckBroken",alertstate="firing",severity="warning",farm_job="nightly",cell="lenet",target="verilator",verdict="build-error"}'
            value: 1
      - expr: ALERTS{alertname="FarmCheckBroken",alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmCheckBroken",alertstate="firing",severity="warning",farm_job="nightly",cell="lenet",target="verilator",verdict="vacuous"}'
            value: 1
      - expr: ALERTS{alertname="FarmCheckBroken",alertstate="firing"}
        eval_time: 3m
        exp_samples: []

  - name: a nightly that is an hour late fires until it starts
    interval: 1m
    input_series:
      - series: 'farm_job_due_timestamp_seconds{farm_job="nightly"}'
        values: 600x79 87000x5
    promql_expr_test:
      - expr: ALERTS{alertname="FarmJobMissed",alertstate="firing"}
        eval_time: 69m
        exp_samples: []
      - expr: ALERTS{alertname="FarmJobMissed",alertstate="firing"}
        eval_time: 71m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmJobMissed",alertstate="firing",severity="critical",farm_job="nightly"}'
            value: 1
      - expr: ALERTS{alertname="FarmJobMissed",alertstate="firing"}
        eval_time: 80m
        exp_samples: []

  - name: a job that is an hour over its time fires
    interval: 1m
    input_series:
      - series: 'farm_job_overrun_seconds{farm_job="nightly"}'
        values: 3500 3700 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmJobUnfinished",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmJobUnfinished",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmJobUnfinished",alertstate="firing",severity="warning",farm_job="nightly"}'
            value: 1
      - expr: ALERTS{alertname="FarmJobUnfinished",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: unchecked cells fire
    interval: 1m
    input_series:
      - series: 'farm_job_unchecked_cells{farm_job="nightly"}'
        values: 0 2 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmJobInconclusive",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmJobInconclusive",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmJobInconclusive",alertstate="firing",severity="warning",farm_job="nightly"}'
            value: 1
      - expr: ALERTS{alertname="FarmJobInconclusive",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a failed step fires
    interval: 1m
    input_series:
      - series: 'farm_job_failed_steps{farm_job="nightly"}'
        values: 0 1 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmJobStepFailed",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmJobStepFailed",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmJobStepFailed",alertstate="firing",severity="warning",farm_job="nightly"}'
            value: 1
      - expr: ALERTS{alertname="FarmJobStepFailed",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: a job file may be broken for the ten minutes of an edit
    interval: 1m
    input_series:
      - series: 'farm_job_files_broken'
        values: 1x11 0
    promql_expr_test:
      - expr: ALERTS{alertname="FarmJobFileBroken",alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertname="FarmJobFileBroken",alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmJobFileBroken",alertstate="firing",severity="warning"}'
            value: 1
      - expr: ALERTS{alertname="FarmJobFileBroken",alertstate="firing"}
        eval_time: 12m
        exp_samples: []

  - name: a long queue is stuck only if nothing ends
    interval: 1m
    input_series:
      - series: 'farm_queue_oldest_seconds'
        values: 20000x2
      - series: 'farm_queue_stalled_seconds'
        values: 30 3700 5
    promql_expr_test:
      - expr: ALERTS{alertname="FarmQueueStuck",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmQueueStuck",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmQueueStuck",alertstate="firing",severity="critical"}'
            value: 1
      - expr: ALERTS{alertname="FarmQueueStuck",alertstate="firing"}
        eval_time: 2m
        exp_samples: []

  - name: runs without a worker fire, and an idle farm without one does not
    interval: 1m
    input_series:
      - series: 'farm_workers{kind="shared"}'
        values: 0x20
      - series: 'farm_runs_without_worker'
        values: 0x9 2x6 0x3
    promql_expr_test:
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmNoWorkers",alertstate="firing",severity="critical"}'
            value: 1
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 17m
        exp_samples: []

  - name: the loss of the last shared worker fires, even with nothing queued
    interval: 1m
    input_series:
      - series: 'farm_workers{kind="shared"}'
        values: 2 1x8 0x6 1x3
      - series: 'farm_runs_without_worker'
        values: 0x20
    promql_expr_test:
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmNoWorkers",alertstate="firing",severity="critical"}'
            value: 1
      - expr: ALERTS{alertname="FarmNoWorkers",alertstate="firing"}
        eval_time: 17m
        exp_samples: []

  - name: a quarantine fires through a new check, unless the board is drained
    interval: 1m
    input_series:
      - series: 'farm_board_state{board="z1",state="healthy"}'
        values: 1 0 0 1
      - series: 'farm_board_state{board="z1",state="quarantined"}'
        values: 0 1 0 0
      - series: 'farm_board_state{board="z1",state="checking"}'
        values: 0 0 1 0
      - series: 'farm_board_state{board="z2",state="quarantined"}'
        values: 1x3
      - series: 'farm_board_drained{board="z2"}'
        values: 1x3
    promql_expr_test:
      - expr: ALERTS{alertname="FarmBoardQuarantined",alertstate="firing"}
        eval_time: 0m
        exp_samples: []
      - expr: ALERTS{alertname="FarmBoardQuarantined",alertstate="firing"}
        eval_time: 1m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmBoardQuarantined",alertstate="firing",severity="warning",board="z1"}'
            value: 1
      - expr: ALERTS{alertname="FarmBoardQuarantined",alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmBoardQuarantined",alertstate="firing",severity="warning",board="z1"}'
            value: 1
      - expr: ALERTS{alertname="FarmBoardQuarantined",alertstate="firing"}
        eval_time: 3m
        exp_samples: []

  - name: a server that does not answer fires once
    interval: 1m
    input_series:
      - series: 'up{job="calyx-farm"}'
        values: 1x9 0x6 1x3
      - series: 'up{job="other"}'
        values: 0x20
      - series: 'farm_export_timestamp_seconds'
        values: 0+60x9 stale _x6 1020+60x3
    promql_expr_test:
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmDown",alertstate="firing",severity="critical",job="calyx-farm"}'
            value: 1
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 17m
        exp_samples: []

  - name: a text file that is no longer written fires
    interval: 1m
    input_series:
      - series: 'farm_export_timestamp_seconds'
        values: 0x29 1800
    promql_expr_test:
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 19m
        exp_samples: []
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 21m
        exp_samples:
          - labels: 'ALERTS{alertname="FarmDown",alertstate="firing",severity="critical"}'
            value: 1
      - expr: ALERTS{alertname="FarmDown",alertstate="firing"}
        eval_time: 30m
        exp_samples: []
