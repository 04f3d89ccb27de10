# `make acceptance` needs Docker, Compose v2 and make, and for chapter 10 what `release` needs.
# The other targets say what they need.

CHAPTERS := 01 02 03 04 05 06 07 08 09 10
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/caseops
VENV := $(CACHE)/interop-venv
PYTHON_CODE := examples/python-investigator tests/interop tests/real-model deploy/kubernetes/check
CONTAINERS := --features caseops-acceptance/containers --bin with-postgres-container
INVESTIGATIONS ?= 10000
LETTERS ?= 200
STAND_INS := PROGRAMS=caseops-programs BASE_IMAGE=caseops-debian-base \
	POSTGRES_IMAGE=caseops-debian-postgres NATS_IMAGE=caseops-debian-nats
TARGET_DIR = $(shell cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')

.PHONY: acceptance acceptance-no-registry chaos chaos-no-registry stand-ins release restore-drill real-model
.PHONY: test test-postgres test-containers test-alerts test-kubernetes test-install lint licences programs interop

acceptance:
	@deploy/acceptance/run $(CHAPTERS)

$(CHAPTERS:%=acceptance-chapter-%): acceptance-chapter-%:
	@deploy/acceptance/run $*

# A load on the replicated stack, while its containers are killed and cut off.
chaos:
	@deploy/chaos/run $(INVESTIGATIONS) $(LETTERS)

# For a Debian machine that can pull no image. Needs root, Rust and mmdebstrap.
acceptance-no-registry chaos-no-registry: %-no-registry: stand-ins
	$(MAKE) --no-print-directory $* $(STAND_INS)

# PROGRAMS_DIR=FOLDER takes caseops and caseops-acceptance from there, and builds neither.
stand-ins: $(if $(PROGRAMS_DIR),,programs)
	deploy/no-registry/images
	deploy/no-registry/programs $(or $(PROGRAMS_DIR),$(TARGET_DIR)/debug)

# After `make acceptance` on a committed tree. Also needs git, jq, curl and Syft.
release:
	@deploy/release
	@deploy/acceptance/release-check

# Against the stack of `docker compose up`. DUMP=FILE keeps the backup.
restore-drill:
	@deploy/restore-drill $(DUMP)

test:
	cargo test --workspace

# Needs PostgreSQL's server programs, and no Docker.
test-postgres:
	.ci/with-postgres cargo test --workspace --test it

# The same tests, with PostgreSQL started by testcontainers from POSTGRES_IMAGE.
test-containers:
	cargo build --workspace $(CONTAINERS)
	$(TARGET_DIR)/debug/with-postgres-container cargo test --workspace --test it

test-alerts:
	promtool check config deploy/observability/prometheus.yml
	promtool test rules deploy/observability/rules.test.yml

# Needs kubectl, kube-apiserver, etcd, nats-server, OpenSSL, Python and Compose v2, and no cluster.
test-kubernetes:
	@deploy/kubernetes/check/run

# Builds the program twice more, so CI leaves it out. Needs a committed tree, and jq.
test-install:
	@deploy/acceptance/install-check --debug

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings

# The dependencies' licences and sources, by deny.toml. Needs cargo-deny.
licences:
	cargo deny --locked check licenses sources

# --workspace selects the features that the tests do, so that both share one build.
programs:
	cargo build --workspace --bins

# The official Python clients of MCP and A2A against the real program. Needs Python 3.11,
# Chromium for the console, bubblewrap and git 2.52, which .ci/install puts in $(CACHE)/git.
interop: programs $(VENV)/requirements.txt
	$(VENV)/bin/ruff check $(PYTHON_CODE)
	$(VENV)/bin/ruff format --check $(PYTHON_CODE)
	$(VENV)/bin/mypy --strict --cache-dir $(CACHE)/mypy examples/python-investigator deploy/kubernetes/check
	PATH="$(CACHE)/git/bin:$$PATH" CASEOPS_BIN=$(TARGET_DIR)/debug/caseops $(VENV)/bin/pytest tests/interop

# A real model drives five runs. Needs Python and micromamba, and downloads about 1 GB once.
real-model: programs $(CACHE)/llama/bin/llama-server $(CACHE)/smollm2-360m.gguf
	python3 tests/real-model/run.py $(TARGET_DIR)/debug/caseops $(filter $(CACHE)/%,$^)

$(CACHE)/llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(CACHE)/llama -c conda-forge 'llama.cpp=9222=cpu*'

$(CACHE)/smollm2-360m.gguf:
	python3 -m venv --clear $(CACHE)/convert-venv
	$(CACHE)/convert-venv/bin/pip install --quiet -r tests/real-model/requirements.txt
	$(CACHE)/convert-venv/bin/python tests/real-model/convert.py HuggingFaceTB/SmolLM2-360M-Instruct $@

# Compared by content, since every file of a fresh clone is new.
$(VENV)/requirements.txt: tests/interop/requirements.txt
	cmp -s $< $@ || { python3 -m venv --clear $(VENV) && $(VENV)/bin/pip install --quiet -r $<; }
	cp $< $@
