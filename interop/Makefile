# Installs the pinned clients into folders that git ignores, checks the programs'
# types, and runs them. Needs Go, Node.js 20.14, Python 3.11, JDK 17 and Maven, or later.

NATS_CLI_VERSION := 0.5.0
NATS_SERVER_VERSION := 2.15.3
PYTHON ?= python3
# For go test, as in: make interop TESTFLAGS='-v -run TestCLI/kv'
TESTFLAGS ?=

.PHONY: test differential javascript python java

# The test cache cannot see what another program reads, hence -count.
test: differential javascript python java .tools/nats-$(NATS_CLI_VERSION)
	go test -tags interop -count 1 -timeout 5m . $(TESTFLAGS)

# As in: make -C interop differential DIFFERENTIAL='-seed 1000 -seeds 300'
differential: .tools/server-$(NATS_SERVER_VERSION)
	go test -tags interop -count 1 -timeout 30m ./differential $(DIFFERENTIAL)

.tools/server-$(NATS_SERVER_VERSION):
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/nats-io/nats-server/v2@v$(NATS_SERVER_VERSION)
	rm -f .tools/server-*
	touch $@

javascript: javascript/node_modules/.package-lock.json
	cd javascript && rm -rf dist && node_modules/.bin/tsc

python: .tools/venv/installed
	cd python && ../.tools/venv/bin/mypy

java:
	cd java && mvn --batch-mode --quiet test-compile

javascript/node_modules/.package-lock.json: javascript/package.json javascript/package-lock.json
	cd javascript && npm ci

.tools/venv/installed: python/requirements.txt
	$(PYTHON) -m venv --clear .tools/venv
	.tools/venv/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

.tools/nats-$(NATS_CLI_VERSION):
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/nats-io/natscli/nats@v$(NATS_CLI_VERSION)
	rm -f .tools/nats-*
	touch $@
