package rawnats

import (
	"fmt"
	"strings"
	"testing"
)

func describe(m *Msg) string {
	return fmt.Sprintf("%s|%s|%s|%s", m.Subject, m.Reply, m.Header, m.Body)
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		frame string
		verb  verb
		msg   string
	}{
		{"PING\r\n", verbPing, "|||"},
		{"PONG\r\n", verbPong, "|||"},
		{"INFO {} \r\n", verbInfo, "|||"},
		{"MSG a.b 1 2\r\nhi\r\n", verbMsg, "a.b|||hi"},
		{"MSG a 10000 0\r\n\r\n", verbMsg, "a|||"},
		{"MSG a 12 r.7 12\r\n\r\nPING\r\nabcd\r\n", verbMsg, "a|r.7||\r\nPING\r\nabcd"},
		{"HMSG a 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n", verbMsg, "a||NATS/1.0 503\r\n\r\n|"},
		{"HMSG a 1 r 12 13\r\nNATS/1.0\r\n\r\nx\r\n", verbMsg, "a|r|NATS/1.0\r\n\r\n|x"},
	} {
		var m Msg
		for cut := range len(c.frame) {
			if _, n, err := parse([]byte(c.frame[:cut]), &m); n != 0 || err != nil {
				t.Errorf("%q: length %d, error %v; want to wait for more", c.frame[:cut], n, err)
			}
		}
		verb, n, err := parse([]byte(c.frame+"MSG next"), &m)
		if err != nil || verb != c.verb || n != len(c.frame) || describe(&m) != c.msg {
			t.Errorf("%q: verb %d, length %d, message %q, error %v", c.frame, verb, n, describe(&m), err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, frame := range []string{
		"\n",
		"\r\n",
		"PING\n",
		"HELLO\r\n",
		"-ERR 'Stale Connection'\r\n",
		"MSG 2\r\nhi\r\n",
		"MSG a 2\r\nhi\r\n",
		"MSG a 1 \r\n\r\n",
		"MSG a 1 -2\r\nhi\r\n",
		"MSG a 1 1\r\nhi\r\n",
		"MSG a 1 999999\r\n",
		"MSG a 1 18446744073709551618\r\nhi\r\n",
		"HMSG a 1 2\r\nhi\r\n",
		"HMSG a 1 3 2\r\nhi\r\n",
		strings.Repeat("x", maxLineBytes+1),
	} {
		if _, n, err := parse([]byte(frame), new(Msg)); n != 0 || err == nil {
			t.Errorf("%.40q: length %d, error %v; want an error", frame, n, err)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	frame := []byte("MSG orders 1 $JS.ACK.ORDERS.billing.1.123456.123456.1799033419000000000.876543 128\r\n" + strings.Repeat("x", 128) + "\r\n")
	var m Msg
	for b.Loop() {
		if _, n, _ := parse(frame, &m); n != len(frame) {
			b.Fatal("frame refused")
		}
	}
}
