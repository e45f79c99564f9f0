# Kills and partitions three nodes under real clients of every door. Needs Go, Linux,
# iproute2 and root. All traffic stays inside network namespaces that the test makes.

DURATION ?= 10m
# Chooses the faults. Zero takes a new one, which the test prints.
SEED ?= 0

.PHONY: test

test:
	go test -tags interop -count 1 -timeout 0 -v . -duration $(DURATION) -seed $(SEED)
