# See docs/deploying.md. The passwords come from .env; deploy/compose/example.env lists what it can hold.
#
#   docker compose up                   your clusters, through Kafka
#   docker compose --profile demo up    a simulated fleet
name: whypending

x-whypending: &whypending
  build: .
  pull_policy: build
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings ./deploy/compose/whypending.toml:/etc/whypending/whypending.toml:ro

x-sql-password: &sql-password
  WHYPENDING_SQL_PASSWORD: ${WHYPENDING_SQL_PASSWORD:?choose one and put it in .env}

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9090/readyz', timeout=4)"]
  interval: 10s
  timeout: 5s
  start_period: 5m

# The analyzer and the demo both have the host name `store`, so Grafana can reach whichever is running.
x-store: &store
  <<: *whypending
  networks:
    default:
      aliases: [store]
  ports: ["127.0.0.1:${SQL_PORT:-25432}:25432", "127.0.0.1:${METRICS_PORT:-29090}:9090"]
  healthcheck: *ready
  # Time to finish a batch.
  stop_grace_period: 1m

# With the empty profile in this list, these services start when no --profile is given.
x-live: &live ["", live]

services:
  kafka:
    image: apache/kafka:4.3.2
    profiles: *live
    user: appuser
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      CLUSTER_ID: d2h5cGVuZGluZy1sb2NhbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_LISTENERS: CONTROLLER://:29093,NETWORK://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: NETWORK://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,NETWORK:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  watcher:
    <<: *whypending
    profiles: *live
    # A kubeconfig is readable by its owner alone.
    user: ${KUBECONFIG_UID:-1000}:10001
    command: [watch, --kafka, "kafka:19092", --kubeconfig, /etc/whypending/kubeconfig, --metrics-listen, "0.0.0.0:9090"]
    ports: ["127.0.0.1:${WATCHER_METRICS_PORT:-29091}:9090"]
    environment:
      WHYPENDING_CONFIG: /etc/whypending/whypending.toml
    volumes:
      - *settings
      - type: bind
        source: ${KUBECONFIG_FILE:-./deploy/compose/kubeconfig}
        target: /etc/whypending/kubeconfig
        read_only: true
        bind: {create_host_path: false}
    healthcheck: *ready
    stop_grace_period: 1m
    depends_on:
      kafka: {condition: service_healthy}

  analyzer:
    <<: *store
    profiles: *live
    command: [analyze, --kafka, "kafka:19092", --listen, "0.0.0.0:25432", --metrics-listen, "0.0.0.0:9090"]
    environment:
      <<: *sql-password
      WHYPENDING_CONFIG: /etc/whypending/whypending.toml
      WHYPENDING_DB: /data/whypending.duckdb
    volumes: [*settings, "store:/data"]
    depends_on:
      kafka: {condition: service_healthy}

  report:
    <<: *whypending
    profiles: *live
    command: report --weekly /reports --endpoint postgresql://store:25432 ${WHYPENDING_REPORT_WEBHOOK:+--post}
    environment:
      <<: *sql-password
      WHYPENDING_CONFIG: /etc/whypending/whypending.toml
      WHYPENDING_REPORT_WEBHOOK: ${WHYPENDING_REPORT_WEBHOOK:-}
    volumes: [*settings, "reports:/reports"]
    healthcheck:
      # The file is touched every five minutes, unless a report is overdue.
      test: [CMD, python, -c, "import os, time; assert time.time() - os.path.getmtime('/reports/.last-week') < 1800"]
      interval: 1m
      start_period: 1m
    # Time to finish a post.
    stop_grace_period: 1m

  # It has a volume of its own, so that simulated data never mixes with real data.
  demo:
    <<: *store
    profiles: [demo]
    entrypoint: [sh, -c]
    command: ["whypending demo && exec whypending serve --listen 0.0.0.0:25432 --metrics-listen 0.0.0.0:9090"]
    environment:
      <<: *sql-password
      WHYPENDING_DB: /data/demo.duckdb
    volumes: ["demo:/data"]

  provision:
    <<: *whypending
    restart: "no"
    command: [dashboards, export, /provisioning, --mounted-at, /etc/grafana/provisioning, --sql-address, "store:25432"]
    environment:
      WHYPENDING_CONFIG: /etc/whypending/whypending.toml
    volumes: [*settings, "provisioning:/provisioning"]

  grafana:
    image: grafana/grafana:13.3.1
    user: "472"
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      <<: *sql-password
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one and put it in .env}
      GF_SERVER_ROOT_URL: http://127.0.0.1:${GRAFANA_PORT:-3000}/
      # Else the PostgreSQL plugin replaces itself at each start, whatever the image's tag.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/whypending/whypending-fleet.json
    volumes:
      - grafana:/var/lib/grafana
      # Without nocopy, the image's own folders would fill the new volume, and belong to root.
      - type: volume
        source: provisioning
        target: /etc/grafana/provisioning
        read_only: true
        volume: {nocopy: true}
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 2m
    depends_on:
      provision: {condition: service_completed_successfully}

volumes:
  kafka:
  store:
  reports:
  demo:
  provisioning:
  grafana:
