GOLANGCI_LINT ?= golangci-lint
FUZZTIME ?= 1m
SEEDS ?= 10000
MODULES := . bench interop/dapr/go

.PHONY: build test race lint fuzz sim cross bench interop

build:
	CGO_ENABLED=0 go build -o tribus ./cmd/tribus

test:
	go test ./...
	go test -C bench ./...

race:
	go test -race -short ./...

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	set -e; for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet ./... && $(GOLANGCI_LINT) run ./...); \
	done
	cd bench/stream && go vet ./... && $(GOLANGCI_LINT) run ./...

# Go fuzzes one target at a time, so each gets FUZZTIME in turn.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		targets=$$(go test -list '^Fuzz' $$package); \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $$package; \
		done; \
	done

sim:
	go test ./internal/broker -run '^TestClusterSimulation$$' -timeout 0 -v -sim.seeds $(SEEDS)

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build ./...

bench:
	go run -C bench .

interop:
	$(MAKE) -C interop
	$(MAKE) -C interop/rocketmq
	$(MAKE) -C interop/dapr
	$(MAKE) -C interop/binders
