# For `promtool test rules`.
rule_files: [../deploy/chart/files/alerts.yaml]
tests:
- name: a healthy replica raises nothing
  interval: 1m
  input_series:
  - {series: 'celgate_leader', values: '1x30'}
  - {series: 'celgate_stale{source="watches"}', values: '0 1 0x28'}
  - {series: 'celgate_requests_total{verdict="denied"}', values: '0+60x30'}
  - {series: 'celgate_requests_total{verdict="error"}', values: '0x30'}
  - {series: 'celgate_request_duration_seconds_bucket{le="0.1"}', values: '0+60x30'}
  - {series: 'celgate_request_duration_seconds_bucket{le="+Inf"}', values: '0+60x30'}
  - {series: 'celgate_decisions_total{policy="p", outcome="fail"}', values: '0+60x30'}
  - {series: 'celgate_certificate_expiry_timestamp_seconds', values: '2592000x30'}
  - {series: 'celgate_audit_complete', values: '1x30'}
  - {series: 'celgate_journal_lost_total', values: '0x30'}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 30m, exp_samples: []}
- name: each fault raises its alert
  interval: 1m
  input_series:
  - {series: 'celgate_stale{source="watches"}', values: '1x30'}
  - {series: 'celgate_requests_total{verdict="denied"}', values: '0+60x30'}
  - {series: 'celgate_requests_total{verdict="error"}', values: '0+6x30'}
  - {series: 'celgate_request_duration_seconds_bucket{le="1.0"}', values: '0+30x30'}
  - {series: 'celgate_request_duration_seconds_bucket{le="2.5"}', values: '0+60x30'}
  - {series: 'celgate_request_duration_seconds_bucket{le="+Inf"}', values: '0+60x30'}
  - {series: 'celgate_decisions_total{policy="p", outcome="error"}', values: '0+1x30'}
  - {series: 'celgate_certificate_expiry_timestamp_seconds', values: '86400x30'}
  - {series: 'celgate_audit_complete', values: '0x30'}
  - {series: 'celgate_journal_lost_total', values: '0+1x30'}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="CelgateDown"}', value: 1}
    - {labels: '{alertname="CelgateStale"}', value: 1}
    - {labels: '{alertname="CelgateRequestsFail"}', value: 1}
    - {labels: '{alertname="CelgateSlow"}', value: 1}
    - {labels: '{alertname="CelgatePolicyErrors"}', value: 1}
    - {labels: '{alertname="CelgateCertificateExpires"}', value: 1}
    - {labels: '{alertname="CelgateAuditIncomplete"}', value: 1}
    - {labels: '{alertname="CelgateJournalLosesRequests"}', value: 1}
