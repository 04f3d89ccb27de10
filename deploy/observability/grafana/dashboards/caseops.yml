apiVersion: 1
providers:
  - name: CaseOps
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
