# CaseOps with the book's demo data, on PostgreSQL: `docker compose up --build --wait`.
# docs/deployment.md explains the networks, the replicated profile, and how to run it on real data.
name: caseops

x-caseops: &caseops
  image: caseops:1.0.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *caseops
  restart: unless-stopped
  # So that the line of addresses is JSON, like the log.
  entrypoint: [caseops, --format, jsonl]
  # Longer than a service takes to drain.
  stop_grace_period: 40s

x-environment: &environment
  CASEOPS_HOST: 0.0.0.0
  CASEOPS_PLAIN_HTTP: private-network
  CASEOPS_PEER_URL: api=http://api-listener:8080,tools=http://tools:8081,coverage=http://coverage:8082,document=http://document:8083,risk=http://risk:8084
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-public-url: &public-url api=http://localhost:${CASEOPS_API_PORT:-8080},tools=http://localhost:${CASEOPS_TOOLS_PORT:-8081}

x-investigator: &investigator
  <<: *service
  environment: *environment
  # Docker answers for service names itself. Any other name would be a way to send data out.
  dns: 127.0.0.1
  pids_limit: 256
  mem_limit: 512m
  depends_on:
    keys: { condition: service_completed_successfully }

x-probe: &probe
  interval: 5s
  timeout: 5s
  start_period: 30s

# No route out, and no address on it for the host.
x-closed: &closed
  internal: true
  driver_opts:
    com.docker.network.bridge.inhibit_ipv4: "true"

services:
  # Makes the keys and passwords at first start. It alone sees them all, and has no network.
  keys:
    <<: *caseops
    build:
      context: .
      target: runtime
      args: [RUST_IMAGE, BASE_IMAGE, PROGRAMS]
    command: setup keys
    network_mode: none
    tmpfs: ["/var/lib/caseops:uid=10001,mode=700"]
    volumes:
      - keys-public:/var/lib/caseops/keys/public
      - keys-owner:/var/lib/caseops/keys/owner
      - keys-api:/var/lib/caseops/keys/api
      - keys-tools:/var/lib/caseops/keys/tools
      - keys-coverage:/var/lib/caseops/keys/coverage
      - keys-document:/var/lib/caseops/keys/document
      - keys-risk:/var/lib/caseops/keys/risk

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    restart: unless-stopped
    # On SIGTERM it would wait for its clients to leave.
    stop_signal: SIGINT
    read_only: true
    cap_drop: [ALL]
    # Its entry point reads the password and prepares the folders as root, and then gives root up.
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, SETGID, SETUID]
    security_opt: ["no-new-privileges:true"]
    environment:
      POSTGRES_USER: caseops_owner
      POSTGRES_PASSWORD_FILE: /run/owner/database.password
      POSTGRES_DB: caseops
    tmpfs: [/tmp, /run/postgresql]
    volumes:
      - database:/var/lib/postgresql/data
      - keys-owner:/run/owner:ro
    networks: [data]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host=127.0.0.1, --username=caseops_owner, --dbname=caseops]
      interval: 2s
    depends_on:
      keys: { condition: service_completed_successfully }

  # Migrates and grants, as the database's owner. No service that stays up has that login.
  setup:
    <<: *caseops
    command: setup database --logins --demo
    environment:
      CASEOPS_DATABASE_URL: postgres://caseops_owner@postgres/caseops
    tmpfs: [/tmp]
    volumes:
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-owner:/var/lib/caseops/keys/owner:ro
      - keys-api:/var/lib/caseops/keys/api:ro
      - keys-tools:/var/lib/caseops/keys/tools:ro
    networks: [data]
    depends_on:
      postgres: { condition: service_healthy }

  api: &api
    <<: *service
    command: serve --role api --demo --expose-demo
    environment: &api-environment
      <<: *environment
      # It joins the investigators' networks to call them, and listens on none of those.
      CASEOPS_HOST: api-listener
      CASEOPS_PUBLIC_URL: *public-url
      CASEOPS_DATABASE_URL: postgres://caseops_api@postgres/caseops
      CASEOPS_NATS_URL: ${CASEOPS_NATS_URL:-}
      CASEOPS_ALLOW_HOST: api,api-listener-2
    volumes:
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-api:/var/lib/caseops/keys/api:ro
    # Otherwise Linux answers for the listener's address on every one of these networks.
    sysctls: { net.ipv4.conf.all.arp_ignore: 1 }
    networks: &api-networks
      edge: { aliases: [api-listener] }
      data:
      broker:
      coverage:
      document:
      risk:
    ports: ["127.0.0.1:${CASEOPS_API_PORT-8080}:8080"]
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://api-listener:8080/health/ready"]
    depends_on:
      setup: { condition: service_completed_successfully }

  tools: &tools
    <<: *service
    command: serve --role tools
    environment:
      <<: *environment
      CASEOPS_PUBLIC_URL: *public-url
      CASEOPS_DATABASE_URL: postgres://caseops_tools@postgres/caseops
      CASEOPS_SMTP_URL: ${CASEOPS_SMTP_URL:-}
      CASEOPS_MAIL_FROM: ${CASEOPS_MAIL_FROM:-claims@localhost}
      CASEOPS_ALLOW_HOST: tools-1,tools-2
    volumes:
      - tools-data:/var/lib/caseops
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-tools:/var/lib/caseops/keys/tools:ro
    networks:
      egress: { aliases: [tools-1] }
      data:
      coverage:
      document:
      risk:
    ports: ["127.0.0.1:${CASEOPS_TOOLS_PORT-8081}:8081"]
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://127.0.0.1:8081/health/live"]
    depends_on:
      setup: { condition: service_completed_successfully }

  coverage: &coverage
    <<: *investigator
    command: serve --role agent --agent coverage
    volumes:
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-coverage:/var/lib/caseops/keys/coverage:ro
    networks: [coverage]
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://127.0.0.1:8082/health/live"]

  document: &document
    <<: *investigator
    command: serve --role agent --agent document
    volumes:
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-document:/var/lib/caseops/keys/document:ro
    networks: [document]
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://127.0.0.1:8083/health/live"]

  risk: &risk
    <<: *investigator
    command: serve --role agent --agent risk
    volumes:
      - keys-public:/var/lib/caseops/keys/public:ro
      - keys-risk:/var/lib/caseops/keys/risk:ro
    networks: [risk]
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://127.0.0.1:8084/health/live"]

  # It asks for no login, so only the API joins its network.
  nats:
    profiles: [replicated]
    image: ${NATS_IMAGE:-nats:2.10-alpine}
    entrypoint: [nats-server, --config, /etc/nats.conf]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./deploy/nats.conf:/etc/nats.conf:ro
      - queue:/data
    networks: [broker]
    healthcheck:
      <<: *probe
      test: [CMD, busybox, wget, -qO, /dev/null, "http://127.0.0.1:8222/healthz"]

  # Each second replica also answers to the name of the first.
  api-2:
    <<: *api
    profiles: [replicated]
    environment:
      <<: *api-environment
      CASEOPS_HOST: api-listener-2
    networks:
      <<: *api-networks
      edge: { aliases: [api, api-listener-2] }
    ports: []
    healthcheck:
      <<: *probe
      test: [CMD, caseops, health, "http://api-listener-2:8080/health/ready"]

  tools-2:
    <<: *tools
    profiles: [replicated]
    networks:
      egress: &as-tools { aliases: [tools] }
      data: *as-tools
      coverage: *as-tools
      document: *as-tools
      risk: *as-tools
    ports: []
    # Docker fills a new volume from the image, and two containers cannot do that at once.
    depends_on: [tools]

  coverage-2:
    <<: *coverage
    profiles: [replicated]
    networks: { coverage: { aliases: [coverage] } }

  document-2:
    <<: *document
    profiles: [replicated]
    networks: { document: { aliases: [document] } }

  risk-2:
    <<: *risk
    profiles: [replicated]
    networks: { risk: { aliases: [risk] } }

  # Investigators reach this, which only takes spans in, and not the viewer, which shows them all.
  collector:
    profiles: [observability]
    image: otel/opentelemetry-collector:0.111.0
    volumes: ["./deploy/observability/collector.yml:/etc/otelcol/config.yaml:ro"]
    networks: [data, coverage, document, risk, dashboards]

  jaeger:
    profiles: [observability]
    image: jaegertracing/all-in-one:1.62.0
    networks: [dashboards]
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    profiles: [observability]
    image: prom/prometheus:v2.55.1
    volumes: ["./deploy/observability:/etc/prometheus:ro"]
    networks: [edge, egress, dashboards]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    profiles: [observability]
    image: grafana/grafana:11.3.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    volumes: ["./deploy/observability/grafana:/etc/grafana/provisioning:ro"]
    networks: [dashboards]
    ports: ["127.0.0.1:3000:3000"]

networks:
  edge:
  egress:
  dashboards:
  data: *closed
  broker: *closed
  coverage: *closed
  document: *closed
  risk: *closed

volumes:
  database:
  queue:
  tools-data:
  keys-public:
  keys-owner:
  keys-api:
  keys-tools:
  keys-coverage:
  keys-document:
  keys-risk:
