package metadata

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestReaderReads(t *testing.T) {
	r := NewReader(map[string]string{"HOST": "a, b", "old": "x", "empty": "", "on": " Yes", "off": "maybe", "n": "7", "mode": "FAST", "wait": "250"})
	got := fmt.Sprintln(r.List("host"), r.Text("empty", "missing", "old"), r.Bool("on", false), r.Bool("off", true), r.Bool("empty", true),
		r.IntBetween("n", 1, 0, 7), r.Int("empty", 3), r.Choice("mode", "slow", "fast"), r.Choice("missing", "slow", "fast"), r.Duration("wait", 0, time.Millisecond))
	if want := "[a b] x true false true 7 3 fast slow 250ms\n"; got != want || r.Err() != nil {
		t.Errorf("got %q and %v, want %q", got, r.Err(), want)
	}
}

func TestReaderNamesEveryMistakeAndNoSecret(t *testing.T) {
	r := NewReader(map[string]string{"n": "8", "mode": "odd", "password": "hunter2", "token": "hunter2", "ca": "hunter2", "cert": "hunter2", "key": "hunter2"})
	r.Required("host")
	r.IntBetween("n", 1, 0, 7)
	r.Choice("mode", "slow", "fast")
	r.Pair("user", "password")
	r.Refuse("is for another cloud", "token", "unset")
	r.TLS("ca", "cert", "key")
	want := []string{
		"host is missing", `n is "8", which is not a whole number from 0 to 7`, `mode is "odd", which is not one of slow, fast`,
		"user and password must be given together", "unsupported operation: token is for another cloud", "ca holds no certificate in PEM form", "cert and key: ",
	}
	err := r.Err()
	if !slices.EqualFunc(strings.Split(err.Error(), "\n"), want, strings.HasPrefix) || !errors.Is(err, errors.ErrUnsupported) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestParseDuration(t *testing.T) {
	const bad = -1
	for text, want := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "1m30s": 90 * time.Second, "-1": bad, "-1s": bad, "1.5": bad, "soon": bad, "9223372037": bad, "18446744074": bad,
	} {
		if got, err := ParseDuration(text, time.Second); (err != nil) != (want == bad) || err == nil && got != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
