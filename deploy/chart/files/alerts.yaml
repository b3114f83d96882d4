groups:
- name: celgate
  rules:
  - alert: CelgateDown
    expr: absent(celgate_leader)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica of celgate reports metrics. If none runs, requests that Fail policies match are refused.
  - alert: CelgateStale
    expr: max by (source) (celgate_stale) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: celgate is out of date ({{ $labels.source }}), so a change may not be in force. Its log has the cause.
  - alert: CelgateRequestsFail
    expr: sum(rate(celgate_requests_total{verdict=~"error|refused"}[5m])) / sum(rate(celgate_requests_total[5m])) > 0.01
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Over 1% of reviews get no verdict, so the API server applies their failurePolicy.
  - alert: CelgateSlow
    expr: histogram_quantile(0.99, sum by (le) (rate(celgate_request_duration_seconds_bucket[5m]))) > 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over 1% of reviews take more than a second.
  - alert: CelgatePolicyErrors
    expr: sum by (policy) (rate(celgate_decisions_total{outcome="error"}[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The policy {{ $labels.policy }} keeps ending in errors.
  - alert: CelgateCertificateExpires
    expr: min(celgate_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: A replica's certificate is missing, or expires within three days.
  - alert: CelgateAuditIncomplete
    expr: min(celgate_audit_complete) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The last audit did not see all that it should. The leader's log has the cause.
  - alert: CelgateJournalLosesRequests
    expr: sum(rate(celgate_journal_lost_total[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The journal keeps losing requests, so a replay will have gaps.
