# The objectives, over 30 days and the routes under /v1: 99.5% without a 5xx, and 95% within 2 s.
groups:
  - name: caseops-recording
    rules:
      - record: caseops:http_error_ratio:rate5m
        expr: >-
          (sum(rate(caseops_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m])) or vector(0))
          / sum(rate(caseops_http_requests_total{route=~"/v1/.*"}[5m]))
      - record: caseops:http_error_ratio:rate30m
        expr: >-
          (sum(rate(caseops_http_requests_total{route=~"/v1/.*", status=~"5.."}[30m])) or vector(0))
          / sum(rate(caseops_http_requests_total{route=~"/v1/.*"}[30m]))
      - record: caseops:http_error_ratio:rate1h
        expr: >-
          (sum(rate(caseops_http_requests_total{route=~"/v1/.*", status=~"5.."}[1h])) or vector(0))
          / sum(rate(caseops_http_requests_total{route=~"/v1/.*"}[1h]))
      - record: caseops:http_error_ratio:rate6h
        expr: >-
          (sum(rate(caseops_http_requests_total{route=~"/v1/.*", status=~"5.."}[6h])) or vector(0))
          / sum(rate(caseops_http_requests_total{route=~"/v1/.*"}[6h]))
      - record: caseops:http_slow_ratio:rate5m
        expr: >-
          1 - sum(rate(caseops_http_request_duration_seconds_bucket{route=~"/v1/.*", le="2.0"}[5m]))
          / sum(rate(caseops_http_request_duration_seconds_count{route=~"/v1/.*"}[5m]))
      # Every kind is served from zero, so its first event counts as an increase.
      - record: caseops:security_events:increase5m
        expr: sum by (kind) (increase(caseops_security_events_total[5m]))

  - name: caseops-service
    rules:
      - alert: CaseOpsAvailabilityFastBurn
        expr: >-
          caseops:http_error_ratio:rate1h > 14.4 * 0.005
          and caseops:http_error_ratio:rate5m > 14.4 * 0.005
        for: 2m
        labels: { severity: page, owner: operator }
        annotations:
          summary: Errors are using up 2% of the 30-day budget in an hour.
          action: >-
            Read /health/ready and the API's log. Roll back if a release came just before.
      - alert: CaseOpsAvailabilitySlowBurn
        expr: >-
          caseops:http_error_ratio:rate6h > 6 * 0.005
          and caseops:http_error_ratio:rate30m > 6 * 0.005
        for: 15m
        labels: { severity: ticket, owner: operator }
        annotations:
          summary: Errors are using up 5% of the 30-day budget in six hours.
          action: >-
            Find the failing route in caseops_http_requests_total, and follow a trace id from the
            API's log.
      - alert: CaseOpsSlowRequests
        expr: caseops:http_slow_ratio:rate5m > 0.05
        for: 10m
        labels: { severity: ticket, owner: operator }
        annotations:
          summary: More than 5% of requests take over 2 seconds.
          action: >-
            Open a slow trace, and see which service or query holds the time.
      - alert: CaseOpsCriticalDependencyUnavailable
        expr: caseops_dependency_ready{dependency="database"} == 0
        for: 1m
        labels: { severity: page, owner: operator }
        annotations:
          summary: The database does not answer, so no request is served and no tool runs.
          action: >-
            Bring PostgreSQL back. The services reconnect by themselves.
      - alert: CaseOpsDegraded
        expr: caseops_dependency_ready{critical="false"} == 0
        for: 5m
        labels: { severity: ticket, owner: operator }
        annotations:
          summary: >-
            The tool server, an investigator or NATS does not answer, so queued runs wait or cases
            go to people.
          action: >-
            Start the service that /health/ready names, and investigate those cases again.
      - alert: CaseOpsServiceDown
        expr: up{job=~"caseops-.+"} == 0
        for: 1m
        labels: { severity: page, owner: operator }
        annotations:
          summary: A service gives no metrics, so its other alerts cannot fire.
          action: >-
            Read its log, and start it again.
      # Every replica of the API reports the whole deployment's count.
      - alert: CaseOpsWorkSetAside
        expr: max by (work) (caseops_backlog{state="set_aside"}) > 0
        for: 5m
        labels: { severity: ticket, owner: operator }
        annotations:
          summary: "Set-aside {{ $labels.work }} wait for a person: {{ $value }}."
          action: >-
            In each tenant, read `caseops backlog show` and `caseops runs list --status set_aside`.
            For events, check the limits of the stream CASEOPS_EVENTS. Mend the cause and run
            `caseops backlog retry`, or cancel the runs.

  # The log line "security event" has the run and trace ids of each.
  - name: caseops-security
    rules:
      - alert: CaseOpsDenials
        expr: caseops:security_events:increase5m{kind="denial"} > 10
        labels: { severity: ticket, owner: admin }
        annotations:
          summary: More than 10 requests or tool calls were denied in 5 minutes.
          action: >-
            Find the user or agent in `caseops audit list --security`. Correct its rights, or stop
            it with `caseops kill on --user` or `--agent`.
      - alert: CaseOpsReplay
        expr: caseops:security_events:increase5m{kind="replay"} > 0
        labels: { severity: page, owner: operator }
        annotations:
          summary: A single-use call was sent a second time.
          action: >-
            Find the signer in `caseops audit list --security`. Stop it with `caseops kill on
            --agent`, and rotate its key.
      - alert: CaseOpsWrongAudience
        expr: caseops:security_events:increase5m{kind="wrong_audience"} > 0
        labels: { severity: page, owner: operator }
        annotations:
          summary: An envelope reached a service that it was not addressed to.
          action: >-
            Read `caseops audit list --security --deployment`. Unless a peer URL is wrong, treat the
            envelope as stolen and rotate its holder's key.
      - alert: CaseOpsDefinitionDrift
        expr: caseops:security_events:increase5m{kind="definition_drift"} > 0
        labels: { severity: page, owner: operator }
        annotations:
          summary: A tool differs from its reviewed manifest, so its calls are denied.
          action: >-
            Find it in `caseops tools list`. Roll the release back, or review and pin the change.
      - alert: CaseOpsRejectedInstruction
        expr: caseops:security_events:increase5m{kind="rejected_instruction"} > 0
        labels: { severity: ticket, owner: handler }
        annotations:
          summary: The screen held back a text that gives orders to the system.
          action: >-
            Read it with `caseops documents show`. Release it if it is harmless, and report its
            sender if it is not.
      - alert: CaseOpsOutsideContract
        expr: caseops:security_events:increase5m{kind="outside_contract"} > 0
        labels: { severity: page, owner: operator }
        annotations:
          summary: An agent made a call or a report that its task does not allow.
          action: >-
            Read `caseops runs decisions` for the run. Stop the agent with `caseops kill on --agent`
            until the cause is known.
      - alert: CaseOpsBlockedRelease
        expr: caseops:security_events:increase5m{kind="blocked_release"} > 0
        labels: { severity: page, owner: admin }
        annotations:
          summary: OutputGuard blocked a secret or restricted data on its way out.
          action: >-
            Find the record in `caseops audit list --security`. Quarantine the document that held
            it, and replace any real secret.
      - alert: CaseOpsBrokenAuditChain
        expr: caseops:security_events:increase5m{kind="broken_audit_chain"} > 0
        labels: { severity: page, owner: auditor }
        annotations:
          summary: The audit failed verification.
          action: >-
            Have an operator run `caseops kill on --global`. Dump the database as evidence, and run
            `caseops audit verify --checkpoint` with the last checkpoint.
      - alert: CaseOpsHastyApproval
        expr: caseops:security_events:increase5m{kind="hasty_approval"} > 0
        labels: { severity: ticket, owner: auditor }
        annotations:
          summary: An approval came too fast to have been read, or as one of many.
          action: >-
            Find the approver in `caseops audit list --security`, and have someone else review what
            they approved.
