package jetstream_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	js "github.com/nats-io/nats.go/jetstream"
)

// archiveOf is a backup of a stream "s" with one message.
func archiveOf(config, header string) backup {
	data := []byte("NATSARC1")
	add := func(name string, seq int, header, body string) {
		for _, n := range []int{len(name), 0, seq, len(header), len(body)} {
			data = binary.AppendUvarint(data, uint64(n))
		}
		data = append(data, name+header+body...)
	}
	add("state.json", 0, "", `{"last_seq":1}`)
	add("s.a", 1, header, "")
	add("", 0, "", "")
	var packed bytes.Buffer
	w := s2.NewWriter(&packed)
	must(w.Write(data))
	_ = w.Close() // A buffer does not fail.
	return backup{Config: []byte(`{"name":"s","subjects":["s.*"]` + config + `}`), State: []byte(`{}`), chunks: [][]byte{packed.Bytes()}}
}

func TestEmptyIncrementBeforeARealOne(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "c", AllowMsgCounter: true})
	must(f.send("c", "", "Nats-Incr", "", "Nats-Incr", "2"))
	equal(t, string(f.get("c", 1).Data), `{"val":"2"}`)
}

func TestStartTimeThatCannotBeWrittenBack(t *testing.T) {
	f := start(t)
	const origin = `{"name":"o","opt_start_time":"2030-01-01T00:00:00+24:00"}`
	for _, setting := range []string{`"mirror":` + origin, `"sources":[` + origin + `]`} {
		var response struct{ Error *js.APIError }
		f.request("$JS.API.STREAM.CREATE.s", []byte(`{"name":"s",`+setting+`}`), &response)
		expectCode(t, response.Error, 10052, "opt_start_time")
	}
}

func TestRestoredMessageNeverLooksLikeAStatus(t *testing.T) {
	f := start(t)
	check(t, f.restore("s", archiveOf("", "NATS/1.0 404 No Messages\r\nKept: yes\r\n\r\n")))
	equal(t, fmt.Sprint(f.get("s", 1).Header), "map[Kept:[yes]]")
}

func TestRestoredScheduleNeedsAValidTarget(t *testing.T) {
	t.Parallel()
	f := start(t)
	const due = "@at 2001-01-01T00:00:00Z"
	check(t, f.restore("s", archiveOf(`,"allow_msg_schedules":true`, "NATS/1.0\r\nNats-Schedule: "+due+"\r\nNats-Schedule-Target: s.b 1 2\r\n\r\n")))
	// This one is due after the first, even if that was put off during the restore.
	must(f.send("s.plan", "", "Nats-Schedule", "@every 2s", "Nats-Schedule-Target", "s.out"))
	f.awaitSeq("s", 3)
	equal(t, f.get("s", 2).Subject+" "+f.get("s", 3).Subject, "s.plan s.out")
}

func TestTransformCannotMultiplyASubjectWithoutBound(t *testing.T) {
	f := start(t)
	transform := &js.SubjectTransformConfig{Source: "s.*", Destination: strings.Repeat("$1.", 100_000) + "end"}
	_, err := f.CreateStream(f.ctx, js.StreamConfig{Name: "s", Subjects: []string{"s.*"}, SubjectTransform: transform})
	expectCode(t, err, 10156, "tokens")
}

func TestBatchOfSmallMessagesWaitsForASlowReader(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowDirect: true, Storage: js.MemoryStorage})
	f.fill("s", 1, 30_000)
	f.awaitSeq("s", 30_000)
	done := f.subscribe("done")
	slow := must(net.Dial("tcp", f.nc.ConnectedAddr()))
	defer slow.Close()
	check(t, slow.SetDeadline(time.Now().Add(patience)))
	inbox, request := strings.Repeat("i", 3000), `{"seq":1,"batch":30000}`
	// The second request is answered once the first is.
	must(fmt.Fprintf(slow, "CONNECT {\"headers\":true}\r\nSUB %s 1\r\nPUB $JS.API.DIRECT.GET.s %s %d\r\n%s\r\nPUB $JS.API.INFO done 0\r\n\r\n",
		inbox, inbox, len(request), request))
	must(done.NextMsgWithContext(f.ctx))
	for lines := bufio.NewScanner(slow); lines.Text() != "NATS/1.0 204 EOB"; {
		if !lines.Scan() {
			t.Fatal("the reader was disconnected:", lines.Err())
		}
	}
}
