PYTHON ?= python3
PYTEST_ARGS ?=
BIN := .venv/bin
TOOLS := $(CURDIR)/.tools
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)

export PATH := $(PATH):$(TOOLS)/bin

.PHONY: demo test lint tools browser

demo: .venv/.installed
	$(BIN)/refloat serve --demo

test: .venv/.installed-dev tools browser
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	home=$$(mktemp -d) && REFLOAT_HOME=$$home $(BIN)/python manage.py makemigrations --check --dry-run; \
		status=$$?; rm -rf "$$home"; exit $$status

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Refloat needs Python 3.11 or later; set PYTHON." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

# Tests skip, by name, whatever these two cannot provide.
tools:
	@if command -v etcd >/dev/null && command -v kube-apiserver >/dev/null && command -v argo >/dev/null; then :; \
	elif [ -n "$(CONDA)" ]; then \
		"$(CONDA)" create --yes --quiet --prefix "$(TOOLS)" --override-channels --channel conda-forge \
			etcd kubernetes-server argo-cli; \
	else echo "etcd, kube-apiserver or argo is not on PATH, and there is no conda to install them."; fi

browser: .venv/.installed-dev
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
		|| $(BIN)/playwright install chromium || echo "Chromium is not on PATH, and Playwright could not fetch it."
