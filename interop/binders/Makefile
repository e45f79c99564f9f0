# Installs the pinned servers into .tools, which git ignores, and runs each binder
# against its own. README.md says what it needs.

# For go test, as in: make TESTFLAGS='-v -run TestRedis'
TESTFLAGS ?=

# Most of an installation is waiting for downloads.
MAKEFLAGS += --jobs=4
.DEFAULT_GOAL := test

# Each broker's file adds its targets to SERVERS, or its packages to CONDA_PACKAGES.
SERVERS := conda
include $(wildcard *.mk)

.PHONY: test servers daprd conda

# The test cache cannot see what another program reads, hence -count. The tests
# mostly wait, hence -parallel.
GO_TEST := go test -tags interop -count 1 -parallel 64 -timeout 10m .

test: servers
	$(GO_TEST) -skip TestDaprd $(TESTFLAGS)

# As in: make daprd DAPRD=$HOME/.dapr/bin/daprd
daprd: servers
	$(if $(DAPRD),,$(error set DAPRD to the path of a daprd))
	$(GO_TEST) -run TestDaprd -daprd "$(DAPRD)" $(TESTFLAGS)

servers: $(SERVERS)

# One environment, because two installations at once would fight over the cache.
conda:
	@mkdir -p .tools
	@test "$$(cat .tools/conda.list 2>/dev/null)" = "$(CONDA_PACKAGES)" || { \
		micromamba $$(test -d .tools/conda && echo install || echo create) --yes --quiet \
			--prefix "$(CURDIR)/.tools/conda" --channel conda-forge $(CONDA_PACKAGES) && \
		echo "$(CONDA_PACKAGES)" > .tools/conda.list; }
