#!/bin/sh
# Starts three nodes on this machine, and stops them on Ctrl-C.
set -eu

tribus=${TRIBUS:-tribus}
data=${1:-./cluster-data}
peers=a=127.0.0.1:6222,b=127.0.0.1:6322,c=127.0.0.1:6422

command -v "$tribus" >/dev/null || {
	echo "$tribus is not on the PATH: run \"go install ./cmd/tribus\", or set TRIBUS" >&2
	exit 1
}
mkdir -p "$data"

pids=
# On Ctrl-C the terminal has signalled the nodes too. They then skip waiting for clients.
trap 'kill $pids 2>/dev/null || true; wait' EXIT
trap 'exit 0' INT TERM

offset=0
for node in a b c; do
	"$tribus" serve --node $node --peers $peers --port-offset $offset --data "$data/$node" >"$data/$node.log" 2>&1 &
	pids="$pids $!"
	echo "Node $node: process $!, NATS on $((4222 + offset)), NameServer on $((9876 + offset)), log in $data/$node.log"
	offset=$((offset + 100))
done

"$tribus" cluster status --server 127.0.0.1:8222 --wait --timeout 1m || {
	tail -n 3 "$data"/*.log >&2
	exit 1
}
echo "Press Ctrl-C to stop."
wait
