# Installs the pinned SDKs into folders that git ignores, checks the programs'
# types, and runs them. README.md says what it needs.

DOTNET_VERSION := 10.0.100
PYTHON ?= python3
# For go test, as in: make TESTFLAGS='-v -run TestSDKs'
TESTFLAGS ?=

# Most of an installation is waiting for downloads.
MAKEFLAGS += --jobs=4

ifeq ($(shell command -v dotnet),)
export DOTNET_ROOT := $(CURDIR)/.tools/dotnet/lib/dotnet
export PATH := $(DOTNET_ROOT):$(PATH)
DOTNET := .tools/dotnet-$(DOTNET_VERSION)
endif
export DOTNET_CLI_TELEMETRY_OPTOUT := 1
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE := 1
export DOTNET_NOLOGO := 1
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT := 1

.PHONY: test differential programs go javascript python java aspnet

# The test cache cannot see what another program reads, hence -count.
test: programs
	go test -tags interop -count 1 -timeout 10m . -skip TestDaprd $(TESTFLAGS)

# As in: make differential DAPRD=$HOME/.dapr/bin/daprd
differential: go
	$(if $(DAPRD),,$(error set DAPRD to the path of a daprd))
	go test -tags interop -count 1 -timeout 10m . -run TestDaprd -daprd "$(DAPRD)" $(TESTFLAGS)

programs: go javascript python java aspnet

go:
	go build -C go -buildvcs=false -o ../.tools/bin/go-sdk .

javascript: javascript/node_modules/.package-lock.json
	cd javascript && rm -rf dist && node_modules/.bin/tsc

python: .tools/venv/installed
	cd python && ../.tools/venv/bin/mypy

java:
	cd java && mvn --batch-mode --quiet compile dependency:build-classpath

aspnet: $(DOTNET)
	dotnet build ../../examples/dapr-aspnet --artifacts-path "$(CURDIR)/.tools/aspnet" --disable-build-servers --verbosity quiet

javascript/node_modules/.package-lock.json: javascript/package.json javascript/package-lock.json
	cd javascript && npm ci

.tools/venv/installed: python/requirements.txt
	$(PYTHON) -m venv --clear .tools/venv
	.tools/venv/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

.tools/dotnet-$(DOTNET_VERSION):
	rm -rf .tools/dotnet .tools/dotnet-*
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/dotnet" --channel conda-forge dotnet-sdk=$(DOTNET_VERSION) dotnet-aspnetcore
	touch $@
