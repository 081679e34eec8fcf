# Needs a file `tokens` beside this one, which user 10001 can read; docs/security.md has its form.
services:
  lakepipe:
    build:
      context: ../../dist
      dockerfile: ../deploy/docker/Dockerfile
    environment:
      LAKEPIPE_TOKEN_FILE: /run/secrets/tokens
    secrets: [tokens]
    ports: ["127.0.0.1:8640:8640", "127.0.0.1:15002:15002"]
    volumes: ["data:/data"]
    stop_grace_period: 90s
    restart: unless-stopped
secrets:
  tokens:
    file: ./tokens
volumes:
  data:
