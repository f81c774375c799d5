# A server and three workers on one machine, for the `cards` demo, which needs no model. See docs/deployment.md.
x-searoom: &searoom
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s # More than --grace, so that runs reach a stop first.
  environment:
    SEAROOM_STORE: postgresql://searoom@postgres/searoom
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, such as in .env}
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  server:
    <<: *searoom
    command: [serve, "${AGENT:-cards}", --temporal, "temporal:7233", --host, 0.0.0.0, --allow-host, localhost, --no-link]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/health')"]
      interval: 10s

  worker:
    <<: *searoom
    command: [worker, "${AGENT:-cards}", --temporal, "temporal:7233"]
    deploy: {replicas: 3}

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: searoom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, such as in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, searoom]
      interval: 2s
      retries: 30

  # The development server. It needs no volume, as workers rebuild all that it holds from the store.
  temporal:
    image: temporalio/temporal:latest
    restart: unless-stopped
    command: [server, start-dev, --ip, 0.0.0.0, --headless]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, -n, default]
      interval: 2s
      retries: 30

volumes:
  postgres:
