# `make acceptance` needs Docker, Compose v2 and make. The other targets say what they need.

CHAPTERS := 01 02 03 04 05 06 07
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/caseops
VENV := $(CACHE)/interop-venv
TARGET_DIR = $(shell cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')

.PHONY: test test-postgres lint programs interop

test:
	cargo test --workspace

# Needs PostgreSQL's server programs, and no Docker.
test-postgres:
	.ci/with-postgres cargo test --workspace --test it

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

# --workspace selects the features that the tests do, so that both share one build.
programs:
	cargo build --workspace --bins

# The official Python clients of MCP and A2A against the real program. Needs Python 3.11.
interop: programs $(VENV)/requirements.txt
	$(VENV)/bin/ruff check tests/interop
	$(VENV)/bin/ruff format --check tests/interop
	CASEOPS_BIN=$(TARGET_DIR)/debug/caseops $(VENV)/bin/pytest tests/interop

# Compared by content, since every file of a fresh clone is new.
$(VENV)/requirements.txt: tests/interop/requirements.txt
	cmp -s $< $@ || { python3 -m venv --clear $(VENV) && $(VENV)/bin/pip install --quiet -r $<; }
	cp $< $@
