receivers:
  otlp:
    protocols:
      http:
        endpoint: 0.0.0.0:4318

processors:
  # Investigators can send here, and one that has been taken over may send without end.
  memory_limiter:
    check_interval: 1s
    limit_mib: 256
  batch:

exporters:
  otlphttp:
    endpoint: http://jaeger:4318

service:
  telemetry:
    metrics:
      level: none
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlphttp]
