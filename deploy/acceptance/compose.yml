# Laid over docker-compose.yml. It adds containers beside the stack, and changes none of the stack's.
name: caseops-acceptance

x-acceptance: &acceptance
  image: caseops-acceptance:1.0.0
  pull_policy: never
  read_only: true
  init: true
  cap_drop: [ALL]

services:
  receiver:
    <<: *acceptance
    build:
      context: .
      target: acceptance
      args: [RUST_IMAGE, BASE_IMAGE, PROGRAMS]
    command: receiver
    networks: [data, coverage, document, risk]

  mailbox:
    <<: *acceptance
    command: mailbox
    networks: [egress]

  # Holds keys of every role and joins their networks, so that it can play any part that has been taken over.
  checks:
    <<: *acceptance
    profiles: [checks]
    environment: [OPERATOR_KEY]
    volumes:
      - keys-owner:/var/lib/caseops/keys/owner:ro
      - keys-api:/var/lib/caseops/keys/api:ro
      - keys-tools:/var/lib/caseops/keys/tools:ro
      - keys-coverage:/var/lib/caseops/keys/coverage:ro
      - keys-risk:/var/lib/caseops/keys/risk:ro
    networks: [edge, egress, data, coverage, document, risk]
