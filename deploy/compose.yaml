# A whole farm on one machine. docs/many-hosts.md says how to start it and how to add hosts.
x-farm: &farm
  image: calyx-farm
  init: true
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  environment: &farm-environment
    FARM_DATABASE: postgresql://farm:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/farm
    FARM_STORE_MAX_SIZE: ${FARM_STORE_MAX_SIZE:-50G}
    FARM_BOARDS: /etc/calyx-farm/boards.toml
    FARM_JOBS: ${FARM_JOBS:-}
    FARM_VIVADO: ${FARM_VIVADO:-}
    FARM_VIVADO_HOST: ${FARM_VIVADO_HOST:-}
    FARM_VIVADO_BOARD_FILES: ${FARM_VIVADO_BOARD_FILES:-}
  volumes:
    - ${FARM_STORE_FOLDER:-store}:/srv/store
    - home:/var/lib/calyx-farm
    - ./lab:/etc/calyx-farm:ro
    - ./secrets/ssh:/home/farm/.ssh:ro

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: farm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    ports:
      - ${POSTGRES_ADDRESS:-127.0.0.1}:5432:5432
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, farm]
      interval: 5s
      retries: 30

  server:
    <<: *farm
    # The other services use the image that this one builds.
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --port, "8321"]
    environment:
      <<: *farm-environment
      FARM_TOKEN_FILE: /run/secrets/farm_token
      FARM_URL: ${FARM_URL:-http://127.0.0.1:8321}
    secrets: [farm_token]
    ports:
      - ${SERVER_ADDRESS:-127.0.0.1}:8321:8321

  worker:
    <<: *farm
    command: [worker]
    stop_grace_period: 30s

  gc:
    <<: *farm
    entrypoint: [sh, -c, "while :; do farm gc; sleep 3600; done"]

  # These three ask for no token, so they are published on loopback only.
  prometheus:
    image: prom/prometheus:v2.53.5
    restart: unless-stopped
    secrets: [farm_token]
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ../monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/rules.yml:/etc/prometheus/rules.yml:ro
      - metrics:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ../monitoring/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alerts:/alertmanager

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ../monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
      - dashboards:/var/lib/grafana

secrets:
  farm_token:
    file: secrets/farm_token

volumes:
  database:
  store:
  home:
  metrics:
  alerts:
  dashboards:
