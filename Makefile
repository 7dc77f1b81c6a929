PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
PYTEST_ARGS ?=
NODE_TESTS ?= tests/node
SUITE = pytest --ignore tests/node -n 4 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)
AS_ROOT ?= $(shell [ "$$(id -u)" = 0 ] || echo sudo)
BIN := .venv/bin
RELEASED := d45c6b5
VERSION := $(shell sed -n 's/^appVersion: //p' deploy/helm/refloat/Chart.yaml)
TOOLS := $(CURDIR)/.tools
PROGRAMS := etcd kube-apiserver kubelet kubectl argo helm nginx redis-server
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)

export PATH := $(PATH):$(TOOLS)/bin
NODE := $(TOOLS)/node
# The tests start `refloat` hundreds of times, and each would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: image test-images demo test test-slow test-node chaos node-tools test-all test-postgresql test-versions bench lint tools browser databases

demo: .venv/.installed
	$(BIN)/refloat serve --demo

test: .venv/.installed-dev tools browser
	$(BIN)/$(SUITE)

test-slow: .venv/.installed-dev tools browser
	$(BIN)/$(SUITE) -m slow
	REFLOAT_TEST_DATABASE=postgresql $(BIN)/pytest -m '' tests/archive/test_searching.py tests/archive/test_retention.py
	$(MAKE) --no-print-directory test-node

# The node's own programs come first: another containerd or busybox on PATH would not suit it.
test-node: .venv/.installed-dev tools node-tools browser test-images
	PATH=$(NODE)/bin:$$PATH $(BIN)/python -m tests.support.namespaces $(BIN)/pytest -m '' $(NODE_TESTS)

chaos: .venv/.installed-dev tools node-tools
	PATH=$(NODE)/bin:$$PATH $(BIN)/python -m benchmarks.chaos $(CHAOS_ARGS)

test-all: test test-slow

test-postgresql: .venv/.installed-dev tools browser
	REFLOAT_TEST_DATABASE=postgresql $(BIN)/$(SUITE)

# The constraints pin the oldest Django. Without them, pip takes the newest of everything.
test-versions: test
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
	.venv-newest/bin/$(SUITE)

bench: .venv/.installed-dev tools browser
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

image:
	deploy/build-image . refloat:$(VERSION) dist/refloat-image.tar

# The chart's tests skip, by name, without these two.
test-images:
	@$(MAKE) --no-print-directory image dist/refloat-$(RELEASED).tar || echo "The images could not be built."

dist/refloat-$(RELEASED).tar:
	@set -e; source=$$(mktemp -d); trap 'rm -rf "$$source"' EXIT; git archive $(RELEASED) | tar -x -C "$$source"; \
		deploy/build-image "$$source" refloat:$(RELEASED) $@

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djhtml --check --tabwidth 2 templates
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

# An old pip, and compiling modules that nothing imports, would each add most of a minute.
.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

# Tests skip, by name, whatever these two cannot provide.
tools:
	@missing=$$(for name in $(PROGRAMS); do command -v $$name >/dev/null || echo $$name; done); \
	if [ -z "$$missing" ]; then :; \
	elif [ -n "$(CONDA)" ]; then \
		"$(CONDA)" create --yes --quiet --prefix "$(TOOLS)" --override-channels --channel conda-forge \
			etcd kubernetes-server kubernetes-client argo-cli kubernetes-helm nginx redis-server; \
	else echo "Not on PATH, and there is no conda to install them:" $$missing; fi
	@command -v promtool >/dev/null || $(MAKE) --no-print-directory "$(TOOLS)/bin/promtool" \
		|| echo "promtool is not on PATH, and apt could not fetch it."
	@command -v pgbouncer >/dev/null || $(MAKE) --no-print-directory "$(TOOLS)/bin/pgbouncer" \
		|| echo "pgbouncer is not on PATH, and apt could not fetch it."
	@test -d "$(TOOLS)/node_modules/oidc-provider" \
		|| npm install --silent --no-save --no-package-lock --prefix "$(TOOLS)" oidc-provider@8.8.1 \
		|| echo "npm could not install oidc-provider."

# conda-forge's prometheus lacks it. Debian's is only unpacked, since installing it would start a server.
$(TOOLS)/bin/promtool:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; cd "$$work"; \
		if [ "$$CI" = true ] && ! apt-cache show prometheus >/dev/null 2>&1; then $(AS_ROOT) apt-get update -qq; fi; \
		apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; \
		dpkg-deb --extract *.deb .; install -D usr/bin/promtool "$@"

# Likewise, with the two libraries that it needs.
$(TOOLS)/bin/pgbouncer:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; cd "$$work"; \
		apt-get download -qq pgbouncer libc-ares2 libevent-2.1-7 2>/dev/null; \
		for package in *.deb; do dpkg-deb --extract "$$package" .; done; \
		mkdir -p "$(TOOLS)/pgbouncer"; cp -a usr/lib/*-linux-*/lib*.so.* "$(TOOLS)/pgbouncer"; install -D usr/sbin/pgbouncer "$@"

node-tools:
	@$(MAKE) --no-print-directory "$(NODE)/bin/containerd" || echo "apt could not fetch the programs of a node."

# Unpacked and not installed, for the same reason.
$(NODE)/bin/containerd:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; cd "$$work"; \
		if [ "$$CI" = true ] && ! apt-cache show containerd >/dev/null 2>&1; then $(AS_ROOT) apt-get update -qq; fi; \
		apt-get download -qq containerd runc busybox-static containernetworking-plugins 2>/dev/null; \
		for package in *.deb; do dpkg-deb --extract "$$package" .; done; \
		mkdir -p "$(NODE)/bin" "$(NODE)/cni"; cp usr/lib/cni/bridge usr/lib/cni/loopback usr/lib/cni/host-local "$(NODE)/cni"; \
		ln -sf ../cni/host-local "$(NODE)/bin"; \
		cp $$(find . -name busybox -type f -path '*bin/*') usr/sbin/runc usr/bin/ctr usr/bin/containerd* "$(NODE)/bin"

browser: .venv/.installed-dev
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
		|| $(BIN)/playwright install chromium || echo "Chromium is not on PATH, and Playwright could not fetch it."

# Debian's packages, for the tests to start by themselves. It needs root, so `make test` does not call it.
# Without `create_main_cluster = false`, PostgreSQL's package would create a server and start it.
APT_INSTALL = $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends
databases:
	@if ! command -v initdb >/dev/null && ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then \
		$(AS_ROOT) apt-get update -qq && $(AS_ROOT) mkdir -p /etc/postgresql-common/createcluster.d \
		&& echo 'create_main_cluster = false' | $(AS_ROOT) tee /etc/postgresql-common/createcluster.d/no-server.conf \
		&& $(APT_INSTALL) postgresql >/dev/null; fi
	@if ! command -v mariadb-install-db >/dev/null; then \
		$(AS_ROOT) apt-get update -qq && $(APT_INSTALL) mariadb-server-core mariadb-client-core >/dev/null; fi
