# Laid over docker-compose.yml, this leaves out the demo's case and its well-known keys.
name: caseops-real

services:
  setup:
    command: setup database --logins
  api: &api
    command: serve --role api
  api-2: *api
