# shellcheck shell=sh
# What deploy/acceptance/run and deploy/chaos/run share. Each names its project and files first.

# Any free ports, so that this can run beside `docker compose up`.
export CASEOPS_API_PORT='' CASEOPS_TOOLS_PORT=''
export CASEOPS_SMTP_URL='smtp://mailbox:2525?tls=none'

INVESTIGATORS='coverage document risk'
# The services whose logs are printed if the present step fails.
suspects=

# finish TITLE STATUS
finish() {
    status=$2
    if [ "$status" -ne 0 ] && [ -n "$suspects" ]; then
        printf '\nThe last log lines of %s:\n' "$suspects"
        for service in $suspects; do docker compose logs --no-color --tail 15 "$service" || true; done
    fi
    [ -n "${KEEP:-}" ] || compose --profile '*' down --volumes --remove-orphans || status=1
    [ "$status" -eq 0 ] && printf '\n%s passed.\n' "$1" || printf '\n%s FAILED.\n' "$1"
    exit "$status"
}

compose() { docker compose --progress quiet "$@"; }
passed() { printf '  ok  %s\n' "$1"; }
failed() { printf '  FAILED  %s\n' "$1" && return 1; }

chapter() {
    printf '\n%s\n' "$1"
    suspects=$2
}

build() {
    echo 'Building the images'
    docker compose --progress "$([ -t 1 ] && echo auto || echo quiet)" build
}

# Gives the checks an operator's key, in the name of the user $1.
make_operator() {
    OPERATOR_KEY=$(compose run --rm --no-deps -T setup setup database --demo --operator "$1" </dev/null 2>/dev/null) ||
        failed 'no operator key could be made'
    export OPERATOR_KEY
}
