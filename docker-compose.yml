name: modelpick

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 320s # a request may take 300 s

services:
  modelpick:
    <<: *confined
    build: .
    init: true # or a SIGTERM during the first second would be ignored
    deploy:
      replicas: ${REPLICAS:-2}
      resources:
        limits:
          memory: ${MEMORY:-4g} # MODELPICK_MAX_MEMORY_BYTES follows it
    tmpfs: ["/tmp:size=256m,mode=1777"]
    environment: # empty means the default
      MODELPICK_API_KEYS: ${MODELPICK_API_KEYS:-}
      MODELPICK_CORES: ${MODELPICK_CORES:-}
      MODELPICK_CORS_ORIGINS: ${MODELPICK_CORS_ORIGINS:-}
      MODELPICK_LOG_LEVEL: ${MODELPICK_LOG_LEVEL:-}
      MODELPICK_ROOT_PATH: ${MODELPICK_ROOT_PATH:-}
      MODELPICK_WORKERS: ${MODELPICK_WORKERS:-}

  proxy:
    <<: *confined
    image: nginx:1.28-alpine
    user: "101:101"
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: ["/tmp:size=2g,mode=1777"] # request bodies wait here, so that they can be sent again
    deploy:
      resources:
        limits:
          memory: 2304m # the tmpfs counts
    ports: ["127.0.0.1:${PORT:-8000}:8080"]
    depends_on:
      modelpick:
        condition: service_healthy
        restart: true # nginx looks up the replicas only when it starts
