SERVERS += .tools/any-broker

# Go knows best whether it is up to date.
.PHONY: .tools/any-broker
.tools/any-broker:
	go build -o $@ ../../examples/any-broker

# As in: make cost TESTFLAGS='-run TestCost/Redis -cost-flags=-rounds=5'
.PHONY: cost
cost: servers
	go build -C ../../bench/stream -o "$(CURDIR)/.tools/bench-stream" .
	go test -tags interop -count 1 -timeout 20m -run TestCost -cost $(TESTFLAGS)
