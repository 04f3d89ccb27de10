# Laid over deploy/acceptance/compose.yml by deploy/chaos/run.
services:
  # No traces are exported. Its image is still built, for the mailbox and the checks.
  receiver:
    scale: 0

  checks:
    volumes: ["${ROUNDS:-/nonexistent}:/rounds:ro"]
    networks: [broker]
