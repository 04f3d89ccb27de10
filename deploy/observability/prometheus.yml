global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

# Investigators are left out: they count nothing, and their networks stay closed.
scrape_configs:
  - job_name: caseops-api
    static_configs:
      - targets: ["api-listener:8080"]
  - job_name: caseops-tools
    static_configs:
      # Not `tools`, which names both replicas: their counters would be read as one series.
      - targets: ["tools-1:8081"]
