# Each check lists every alert that fires at that time, so one that fires wrongly fails it too.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [caseops-recording, caseops-service, caseops-security]

tests:
  - name: refusals and failing probes are not errors
    interval: 1m
    input_series:
      - series: caseops_http_requests_total{route="/v1/cases", status="200"}
        values: 0+100x30
      - series: caseops_http_requests_total{route="/v1/cases", status="403"}
        values: 0+100x30
      - series: caseops_http_requests_total{route="/health/ready", status="503"}
        values: 0+100x30
    promql_expr_test:
      - eval_time: 30m
        expr: caseops:http_error_ratio:rate5m
        exp_samples:
          - { labels: 'caseops:http_error_ratio:rate5m', value: 0 }
      - eval_time: 30m
        expr: &firing count by (alertname, owner) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: an outage pages, and the page ends soon after it
    interval: 1m
    input_series:
      - series: caseops_http_requests_total{route="/v1/cases", status="200"}
        values: 0+60x30
      - series: caseops_http_requests_total{route="/v1/cases", status="503"}
        values: 0+60x10 600x19
    promql_expr_test:
      - eval_time: 10m
        expr: caseops:http_error_ratio:rate5m
        exp_samples:
          - { labels: 'caseops:http_error_ratio:rate5m', value: 0.5 }
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsAvailabilityFastBurn", owner="operator"}', value: 1 }
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsAvailabilitySlowBurn", owner="operator"}', value: 1 }

  - name: 4% of errors is a ticket and no page
    interval: 1m
    input_series:
      - series: caseops_http_requests_total{route="/v1/cases", status="200"}
        values: 0+96x30
      - series: caseops_http_requests_total{route="/v1/cases", status="500"}
        values: 0+4x30
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsAvailabilitySlowBurn", owner="operator"}', value: 1 }

  - name: 2% of errors is neither
    interval: 1m
    input_series:
      - series: caseops_http_requests_total{route="/v1/cases", status="200"}
        values: 0+98x30
      - series: caseops_http_requests_total{route="/v1/cases", status="500"}
        values: 0+2x30
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []

  - name: 4% of slow requests passes, and 10% does not
    interval: 1m
    input_series:
      - series: caseops_http_request_duration_seconds_bucket{route="/v1/cases", le="2.0"}
        values: 0+96x20 2010+90x19
      - series: caseops_http_request_duration_seconds_count{route="/v1/cases"}
        values: 0+100x40
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples: []
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsSlowRequests", owner="operator"}', value: 1 }

  - name: a lost database pages at once, and a lost investigator waits
    interval: 1m
    input_series:
      - series: caseops_dependency_ready{dependency="database", critical="true"}
        values: 1 0 0 1x7
      - series: caseops_dependency_ready{dependency="a2a", critical="false"}
        values: 1 0x9
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples: []
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsCriticalDependencyUnavailable", owner="operator"}', value: 1 }
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsDegraded", owner="operator"}', value: 1 }

  - name: only a CaseOps target counts as a service
    interval: 1m
    input_series:
      - series: up{job="caseops-tools"}
        values: 1 1 1 0 0
      - series: up{job="other"}
        values: 0x4
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsServiceDown", owner="operator"}', value: 1 }

  - name: set-aside work alerts once for all replicas until it is retried, and waiting work does not
    interval: 1m
    input_series:
      - series: caseops_backlog{instance="first", work="runs", state="waiting"}
        values: 5000x30
      - series: caseops_backlog{instance="first", work="runs", state="set_aside"}
        values: 0x9 3x9 0x10
      - series: caseops_backlog{instance="second", work="runs", state="set_aside"}
        values: 0x9 3x9 0x10
      - series: caseops_backlog{instance="first", work="events", state="set_aside"}
        values: 0x21 1x8
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsWorkSetAside", owner="operator"}', value: 1 }
      - eval_time: 20m
        expr: *firing
        exp_samples: []
      - eval_time: 27m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsWorkSetAside", owner="operator"}', value: 1 }

  - name: a few denials, and a restart after old events, raise nothing
    interval: 1m
    input_series:
      - series: caseops_security_events_total{kind="denial"}
        values: 0+1x10
      - series: caseops_security_events_total{kind="replay"}
        values: 3x7 0x2
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []

  - name: each kind of security event alerts its owner, alone and from the first event
    interval: 1m
    input_series:
      - series: caseops_security_events_total{kind="denial"}
        values: 0x4 20x90
      - series: caseops_security_events_total{kind="replay"}
        values: 0x14 1x80
      - series: caseops_security_events_total{kind="wrong_audience"}
        values: 0x24 1x70
      - series: caseops_security_events_total{kind="definition_drift"}
        values: 0x34 1x60
      - series: caseops_security_events_total{kind="rejected_instruction"}
        values: 0x44 1x50
      - series: caseops_security_events_total{kind="outside_contract"}
        values: 0x54 1x40
      - series: caseops_security_events_total{kind="blocked_release"}
        values: 0x64 1x30
      - series: caseops_security_events_total{kind="broken_audit_chain"}
        values: 0x74 1x20
      - series: caseops_security_events_total{kind="hasty_approval"}
        values: 0x84 1x10
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsDenials", owner="admin"}', value: 1 }
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsReplay", owner="operator"}', value: 1 }
      - eval_time: 26m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsWrongAudience", owner="operator"}', value: 1 }
      - eval_time: 36m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsDefinitionDrift", owner="operator"}', value: 1 }
      - eval_time: 46m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsRejectedInstruction", owner="handler"}', value: 1 }
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsOutsideContract", owner="operator"}', value: 1 }
      - eval_time: 66m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsBlockedRelease", owner="admin"}', value: 1 }
      - eval_time: 76m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsBrokenAuditChain", owner="auditor"}', value: 1 }
      - eval_time: 86m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CaseOpsHastyApproval", owner="auditor"}', value: 1 }
      - eval_time: 95m
        expr: *firing
        exp_samples: []
