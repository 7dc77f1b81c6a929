# Alert rules for Refloat. docs/unattended/monitoring.md says how to load them and what to adjust.
groups:
  - name: refloat
    rules:
      - alert: RefloatWorkflowsNeedAPerson
        expr: max by (cluster, namespace, kind) (refloat_stuck_workflows{standing=~"manual|held"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workflows in {{ $labels.namespace }} are stuck ({{ $labels.kind }}), and the policy is not repairing them.
      - alert: RefloatWorkflowStuckForLong
        expr: max by (cluster) (refloat_oldest_stuck_age_seconds) > 6 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A workflow in {{ $labels.cluster }} has been stuck for over six hours.
      - alert: RefloatBreakerOpen
        expr: max by (cluster, kind) (refloat_breaker_open) == 1
        labels: {severity: critical}
        annotations:
          summary: The circuit breaker for {{ $labels.kind }} is open in {{ $labels.cluster }}.
      - alert: RefloatRepairsFailing
        expr: sum by (cluster) (max by (cluster, outcome) (refloat_repairs_last_hour{trigger="policy", outcome=~"failed|unverified"})) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} unattended repairs in {{ $labels.cluster }} did not work in the last hour."
      - alert: RefloatPausedForLong
        expr: max(refloat_paused) == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: Unattended repair has been paused for twelve hours.
      - alert: RefloatWatchLagging
        expr: max by (cluster, namespace) (refloat_watch_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Refloat's watcher is not keeping up with {{ $labels.cluster }}.
      - alert: RefloatNotLooking
        # Raise this above three of cron's intervals.
        expr: time() - max by (cluster) (refloat_last_good_pass_timestamp_seconds) > 30 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Refloat has not seen {{ $labels.cluster }} for over half an hour.
      - alert: RefloatPassFailing
        expr: refloat_pass_exit_status == 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "`refloat reconcile` cannot look, or is refused a repair. Its output says why."
      - alert: RefloatDatabaseDown
        expr: refloat_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Refloat's database does not answer.
      - alert: RefloatAlertsNotDelivered
        expr: max(refloat_alerts_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Refloat's own alerts are waiting for a receiver that does not take them.
      - alert: RefloatAbsent
        expr: absent(refloat_database_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no metrics from Refloat.
