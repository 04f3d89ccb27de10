"""The embedded database on a small disk of its own, which fills up and is then freed."""

import os
import subprocess

from conftest import EXAMPLES, PATIENCE, environment

SCRIPT = """
set -eu
caseops() { "$CASEOPS" --data-dir /mnt/data "$@"; }
caseops import rulebook "$EXAMPLES/home.toml"
caseops import cases "$EXAMPLES/claims.csv" --rulebook home
caseops cases list --format csv >"$OUT/before"
caseops investigate --all --format csv | cut -d, -f1,3 >"$OUT/verdicts-before"

for spare in 0 200k; do
    head -c $spare /dev/zero >/mnt/spare
    cat /dev/zero >/mnt/filler || true
    rm /mnt/spare
    ! caseops import cases "$OUT/large.csv" --rulebook home 2>>"$OUT/errors" || exit 9
    rm /mnt/filler
done

caseops cases list --format csv >"$OUT/after"
caseops investigate --all --format csv | cut -d, -f1,3 >"$OUT/verdicts-after"
caseops audit verify
caseops import cases "$OUT/large.csv" --rulebook home
"""


def test_a_full_disk_gives_a_clear_error_and_no_damage(tmp_path):
    rows = (f"L-{number},{number},400\n" for number in range(2000))
    (tmp_path / "large.csv").write_text("case_id,amount,tenure_days\n" + "".join(rows))
    disk = ["--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", "/mnt"]
    names = {
        "CASEOPS": os.environ["CASEOPS_BIN"],
        "EXAMPLES": EXAMPLES,
        "OUT": tmp_path,
    }
    done = subprocess.run(
        ["bwrap", *disk, "bash", "-o", "pipefail", "-c", SCRIPT],
        env=environment() | names,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stderr

    def read(name):
        return (tmp_path / name).read_text()

    errors = [line for line in read("errors").splitlines() if line.startswith("error")]
    assert ["disk is full" in line for line in errors] == [True, True], errors
    assert read("after") == read("before")
    assert read("verdicts-after") == read("verdicts-before")
