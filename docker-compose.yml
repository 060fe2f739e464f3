# Two replicas behind nginx, with PostgreSQL, Redis and Prometheus. There are no default secrets:
# put the five that are named below in a file .env, as docs/deployment.md shows.
x-replica: &replica
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  environment:
    DATABASE_URL: postgresql://spillway:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/spillway
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
    SPILLWAY_ADMIN_TOKEN: ${SPILLWAY_ADMIN_TOKEN:?set it in .env}
    SPILLWAY_VIEWER_TOKEN: ${SPILLWAY_VIEWER_TOKEN:?set it in .env}
    SPILLWAY_SECRET_KEY: ${SPILLWAY_SECRET_KEY:?set it in .env}
    SPILLWAY_PREVIOUS_SECRET_KEY: ${SPILLWAY_PREVIOUS_SECRET_KEY:-}
    SPILLWAY_DELETE_LOCKED_CHANNELS: ${SPILLWAY_DELETE_LOCKED_CHANNELS:-}
    SPILLWAY_PUBLIC_URL: ${SPILLWAY_PUBLIC_URL:-http://localhost:4700}
    # The replicas publish no port, so only nginx reaches them from these ranges.
    SPILLWAY_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api-1: *replica
  api-2: *replica

  nginx:
    image: nginx:1.28-alpine
    restart: unless-stopped
    ports: ['${SPILLWAY_LISTEN:-127.0.0.1:4700}:8080']
    volumes: ['./deploy/nginx:/etc/nginx/spillway:ro']
    command: [nginx, -c, /etc/nginx/spillway/nginx.conf, -g, 'daemon off;']
    depends_on:
      api-1: { condition: service_healthy }
      api-2: { condition: service_healthy }

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: spillway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, which the temporary server of the first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=spillway]
      interval: 2s
      retries: 30

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    # So that a restart refills no bucket. Quotas are in PostgreSQL.
    command: >-
      redis-server --appendonly yes --maxmemory-policy noeviction
      --requirepass ${REDIS_PASSWORD:?set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ['redis:/data']
    healthcheck:
      test: [CMD-SHELL, 'redis-cli ping | grep -q PONG']
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ['127.0.0.1:9090:9090']
    environment:
      SPILLWAY_VIEWER_TOKEN: ${SPILLWAY_VIEWER_TOKEN:?set it in .env}
    # Prometheus reads a token from a file, but not from the environment.
    entrypoint: [sh, -c]
    command:
      - >-
        printf %s "$$SPILLWAY_VIEWER_TOKEN" > /tmp/spillway-token &&
        exec prometheus --config.file=/etc/spillway/compose/prometheus.yml --storage.tsdb.path=/prometheus
    volumes: ['./deploy:/etc/spillway:ro', 'prometheus:/prometheus']

volumes:
  postgres:
  redis:
  prometheus:
