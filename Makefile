# Each target sets up what it needs in .venv. It takes Python 3.15 or later, git and make.

IS_RECENT := import sys; sys.exit(sys.version_info < (3, 15))
PYTHON ?= $(shell for p in python3.15 python3 python; do \
	$$p -c '$(IS_RECENT)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
OCTOKIT := .octokit_cache

.PHONY: demo serve test lint octokit constraints

demo: .venv/.runtime
	@$(BIN)/python -m demo $(ARGS)

serve: .venv/.runtime
	@$(BIN)/referee serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# GitHub's OpenAPI description and example payloads, for tests/contract. This needs npm.
octokit: $(OCTOKIT)/openapi.json $(OCTOKIT)/webhooks-examples.json

$(OCTOKIT)/openapi.json: PACKAGE := @octokit/openapi@24.0.0
$(OCTOKIT)/openapi.json: MEMBER := package/generated/api.github.com.json
$(OCTOKIT)/webhooks-examples.json: PACKAGE := @octokit/webhooks-examples@7.6.1
$(OCTOKIT)/webhooks-examples.json: MEMBER := package/api.github.com/index.json
$(OCTOKIT)/%.json: Makefile
	mkdir -p $(OCTOKIT)
	archive=$(OCTOKIT)/$$(npm pack --silent --pack-destination $(OCTOKIT) $(PACKAGE)) \
		&& tar -xzOf $$archive $(MEMBER) > $@.part && mv $@.part $@ && rm $$archive

# Pins the newest versions that pyproject.toml allows.
constraints:
	directory=$$(mktemp -d) && trap 'rm -rf "$$directory"' EXIT \
		&& $(PYTHON) -m venv $$directory && $$directory/bin/pip install --quiet --no-compile '.[dev]' \
		&& $$directory/bin/pip freeze --exclude skill-referee > $$directory/pins \
		&& { echo '# Written by `make constraints`.'; cat $$directory/pins; } > constraints.txt

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch .venv/.runtime $@

$(BIN)/pip:
	$(if $(PYTHON),,$(error Python 3.15 or later was not found. Install it, or name it: make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv
