module example.com/tribus/bench/stream

go 1.26.8
