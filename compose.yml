# PostgreSQL and two workers. Put these in .env, then run `docker compose up --build`:
#   the model settings, REFEREE_PUBLIC_URL, REFEREE_APP_ID and REFEREE_WEBHOOK_SECRET
#   REFEREE_PRIVATE_KEY_PATH  the App's key on this host, readable by uid 10001
#   POSTGRES_PASSWORD         letters and digits, as it goes into a URL
# Point a TLS proxy at ports 8000 and 8001. Any worker takes any webhook and serves any report.

x-worker: &worker
  build: .
  env_file: .env
  environment:
    REFEREE_DATABASE_URL: postgresql://referee:${POSTGRES_PASSWORD:?set it in .env}@database/referee
    REFEREE_DATA_DIR: /data
    REFEREE_PRIVATE_KEY_PATH: /run/secrets/private_key
  secrets: [private_key]
  depends_on:
    database:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"] # docs/sandbox.md has what to add for bubblewrap
  stop_grace_period: 30s
  restart: unless-stopped

services:
  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["worker-1:/data"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["worker-2:/data"]

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: referee
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=referee]
      interval: 5s
      retries: 12
    restart: unless-stopped

secrets:
  private_key:
    file: ${REFEREE_PRIVATE_KEY_PATH:?set it in .env}

volumes:
  database:
  worker-1:
  worker-2:
