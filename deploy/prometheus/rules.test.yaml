# promtool test rules rules.test.yaml. Each rule is quiet at the first time, and fires at the second.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'refloat_stuck_workflows{cluster="prod", namespace="ml", kind="node-lost", standing="held"}'
        values: 2x30
      - series: 'refloat_stuck_workflows{cluster="prod", namespace="web", kind="node-lost", standing="due"}'
        values: 1x30
      - series: 'refloat_stuck_workflows{cluster="prod", namespace="ci", kind="node-lost", standing="acknowledged"}'
        values: 1x30
    alert_rule_test:
      - {alertname: RefloatWorkflowsNeedAPerson, eval_time: 9m}
      - alertname: RefloatWorkflowsNeedAPerson
        eval_time: 11m
        exp_alerts:
          - exp_labels: {cluster: prod, namespace: ml, kind: node-lost, severity: warning}
            exp_annotations: {summary: "Workflows in ml are stuck (node-lost), and the policy is not repairing them."}
  - interval: 1m
    input_series:
      - series: 'refloat_oldest_stuck_age_seconds{cluster="prod"}'
        values: 21000+60x30
    alert_rule_test:
      - {alertname: RefloatWorkflowStuckForLong, eval_time: 15m}
      - alertname: RefloatWorkflowStuckForLong
        eval_time: 25m
        exp_alerts:
          - exp_labels: {cluster: prod, severity: warning}
            exp_annotations: {summary: "A workflow in prod has been stuck for over six hours."}
  - interval: 1m
    input_series:
      - series: 'refloat_breaker_open{cluster="prod", kind="node-lost"}'
        values: 0 0 1 1
    alert_rule_test:
      - {alertname: RefloatBreakerOpen, eval_time: 1m}
      - alertname: RefloatBreakerOpen
        eval_time: 2m
        exp_alerts:
          - exp_labels: {cluster: prod, kind: node-lost, severity: critical}
            exp_annotations: {summary: "The circuit breaker for node-lost is open in prod."}
  - interval: 1m
    input_series:
      - series: 'refloat_repairs_last_hour{cluster="prod", trigger="policy", outcome="failed", instance="cron"}'
        values: 2 2
      - series: 'refloat_repairs_last_hour{cluster="prod", trigger="policy", outcome="failed", instance="serve"}'
        values: 2 2
      - series: 'refloat_repairs_last_hour{cluster="prod", trigger="policy", outcome="unverified", instance="cron"}'
        values: 0 1
      - series: 'refloat_repairs_last_hour{cluster="prod", trigger="person", outcome="failed", instance="cron"}'
        values: 9 9
    alert_rule_test:
      - {alertname: RefloatRepairsFailing, eval_time: 0m}
      - alertname: RefloatRepairsFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {cluster: prod, severity: warning}
            exp_annotations: {summary: "3 unattended repairs in prod did not work in the last hour."}
  - interval: 1m
    input_series:
      - series: 'refloat_paused'
        values: 1x800
    alert_rule_test:
      - {alertname: RefloatPausedForLong, eval_time: 11h}
      - alertname: RefloatPausedForLong
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Unattended repair has been paused for twelve hours."}
  - interval: 1m
    input_series:
      - series: 'refloat_watch_lag_seconds{cluster="prod"}'
        values: 3x10 63+60x10
    alert_rule_test:
      - {alertname: RefloatWatchLagging, eval_time: 12m}
      - alertname: RefloatWatchLagging
        eval_time: 17m
        exp_alerts:
          - exp_labels: {cluster: prod, severity: warning}
            exp_annotations: {summary: "Refloat's watcher is not keeping up with prod."}
  - interval: 1m
    input_series:
      - series: 'refloat_last_good_pass_timestamp_seconds{cluster="prod"}'
        values: 0+60x20 1200x60
      - series: 'refloat_last_good_pass_timestamp_seconds{cluster="prod", namespace="old"}'
        values: 0x80
    alert_rule_test:
      - {alertname: RefloatNotLooking, eval_time: 45m}
      - alertname: RefloatNotLooking
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: prod, severity: critical}
            exp_annotations: {summary: "Refloat has not seen prod for over half an hour."}
  - interval: 1m
    input_series:
      - series: 'refloat_pass_exit_status'
        values: 1x20 2x20
    alert_rule_test:
      - {alertname: RefloatPassFailing, eval_time: 20m}
      - alertname: RefloatPassFailing
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "`refloat reconcile` cannot look, or is refused a repair. Its output says why."}
  - interval: 1m
    input_series:
      - series: 'refloat_database_up'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: RefloatDatabaseDown, eval_time: 12m}
      - alertname: RefloatDatabaseDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Refloat's database does not answer."}
  - interval: 1m
    input_series:
      - series: 'refloat_alerts_waiting'
        values: 1x10 0 4x20
    alert_rule_test:
      - {alertname: RefloatAlertsNotDelivered, eval_time: 20m}
      - alertname: RefloatAlertsNotDelivered
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Refloat's own alerts are waiting for a receiver that does not take them."}
  - interval: 1m
    input_series:
      - series: 'refloat_database_up'
        values: 1x20 stale
    alert_rule_test:
      - {alertname: RefloatAbsent, eval_time: 20m}
      - alertname: RefloatAbsent
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Prometheus has no metrics from Refloat."}
