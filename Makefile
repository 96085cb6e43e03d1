# Needs Rust and make. Targets that need more get it, or say what is missing.

ifeq ($(OS),Windows_NT)
  SUFFIX := dll
  BUILT := tidy0.dll
else
  SUFFIX := $(if $(filter Darwin,$(shell uname -s)),dylib,so)
  BUILT := libtidy0.$(SUFFIX)
endif
LIBRARY := dist/tidy0.$(SUFFIX)
CARGO_TARGET_DIR ?= target
PREFIX ?= /usr/local
VENV := .venv/bin
NODE_BIN := tests/node_modules/.bin
PYTEST := $(VENV)/python -m pytest

# The first Python 3.10+ whose sqlite3 can load extensions. Those of pyenv and of macOS often cannot.
PYTHON ?= $(shell for python in python3 /usr/bin/python3 /opt/homebrew/bin/python3 /usr/local/bin/python3; do \
	$$python -c 'import sqlite3, sys; sqlite3.Connection.load_extension; sys.exit(sys.version_info < (3, 10))' \
	2>/dev/null && echo $$python && break; done)

need = @command -v $(1) >/dev/null || { echo "This needs $(1): $(2)"; exit 1; }

.PHONY: library demo hosts test lint stress fuzz bench dist install clean

library:
	$(call need,cargo,install Rust from https://rustup.rs)
	cargo build --release --locked
	@mkdir -p dist
	@cmp -s $(CARGO_TARGET_DIR)/release/$(BUILT) $(LIBRARY) || \
		{ rm -f $(LIBRARY); cp $(CARGO_TARGET_DIR)/release/$(BUILT) $(LIBRARY); }

demo: library
	$(call need,sqlite3,apt install sqlite3 or brew install sqlite)
	@rm -f dist/demo.db dist/demo.db.bak-*
	@sqlite3 -bail dist/demo.db < examples/data/flood.sql
	@sqlite3 -bail dist/demo.db < examples/demo.sql

.venv/ready: tests/requirements.txt
	@test -n "$(PYTHON)" || { echo "This needs Python 3.10+ that can load SQLite extensions: apt install python3-venv or brew install python"; exit 1; }
	$(PYTHON) -m venv .venv
	$(VENV)/pip install --quiet -r tests/requirements.txt
	@touch $@

tests/node_modules/ready: tests/package.json tests/package-lock.json
	$(call need,npm,install Node.js 20 or later)
	cd tests && npm ci --include=dev
	@touch $@

# The tests run the shell, and the packages as they are installed.
hosts: dist
	$(call need,sqlite3,apt install sqlite3 or brew install sqlite)
	$(VENV)/pip install --quiet --force-reinstall --no-deps dist/sqlite_tidy-*.whl

test: hosts tests/node_modules/ready
	cargo test --locked
	$(PYTEST) -n auto

lint: .venv/ready tests/node_modules/ready
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/targets/*.rs
	cargo clippy --locked --all-targets -- -D warnings
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy
	$(NODE_BIN)/eslint --config tests/eslint.config.mjs .
	$(NODE_BIN)/tsc --project tests

stress: hosts
	$(VENV)/pip install --quiet -r tests/applications/requirements.txt
	TIDY_STRESS=1 $(PYTEST) -n auto -rP tests/applications tests/hosts tests/reliability tests/upkeep \
		tests/review/test_page.py tests/bindings/test_triage_command.py

FUZZ_SECONDS ?= 30
fuzz:
	$(call need,cargo-fuzz,cargo install cargo-fuzz)
	for target in $$(cargo fuzz list); do \
		cargo fuzz run --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) -dict=fuzz/words.dict || exit 1; done

bench: library .venv/ready
	$(VENV)/pip install --quiet -r benches/requirements.txt
	$(VENV)/python -m benches $(ONLY)

dist: library .venv/ready
	$(call need,npm,install Node.js 20 or later)
	rm -f dist/sqlite_tidy-* dist/sqlite-tidy-*
	$(VENV)/python -m build --no-isolation --sdist --wheel --outdir dist
	npm pack --silent --pack-destination dist

# Builds only if it must, since cargo is seldom on the path that sudo gives.
install: $(if $(shell command -v cargo),library,$(if $(wildcard $(LIBRARY)),,library))
	install -d $(DESTDIR)$(PREFIX)/lib
	install -m 755 $(LIBRARY) $(DESTDIR)$(PREFIX)/lib/

clean:
	rm -rf dist build $(CARGO_TARGET_DIR) .venv tests/node_modules bindings/node/lib bindings/python/sqlite_tidy/tidy0.*
