# From the repository's root: docker compose -f deploy/compose.yaml up --build --detach
name: beamchat

services:
  bot:
    build: ..
    env_file: ../.env
    environment:
      # Empty means the image's own, on the volumes. A path in .env is the host's, and would miss them.
      BEAMCHAT_DATA_DIR: ""
      BEAMCHAT_KEY_FILE: ""
      BEAMCHAT_CACHE_DIR: ""
    volumes:
      - data:/data
      - key:/key
      - cache:/cache
    restart: unless-stopped
    stop_grace_period: 40s  # the bot takes up to 25 s to finish its replies
    init: true  # reaps the compiler of a worker that was killed
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local  # which rotates its files

volumes:
  data:
  key:
  cache:
