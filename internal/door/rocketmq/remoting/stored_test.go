package remoting

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

var storedSamples = []StoredMessage{
	{
		Topic: "orders", QueueID: 3, QueueOffset: 1 << 40, Handle: 1<<62 + 1<<31, Flag: -1, SysFlag: FlagCompressed, BornMillis: 1, StoreMillis: 2, ReconsumeTimes: 4,
		BornHost: netip.MustParseAddrPort("[2001:db8::1]:65535"), StoreHost: netip.MustParseAddrPort("10.0.0.1:10911"), Properties: []byte("a\x01b\x02"), Body: []byte("body"),
	},
	{
		Topic: strings.Repeat("t", 200), BornHost: netip.MustParseAddrPort("10.0.0.2:1"), StoreHost: netip.MustParseAddrPort("[::1]:2"), Properties: []byte{}, Body: []byte{},
	},
}

func TestStoredMessagesAreReadAsWritten(t *testing.T) {
	first := storedSamples[0].Append(nil)
	both := storedSamples[1].Append(first)
	if got, err := CutStoredMessages(both); err != nil || !reflect.DeepEqual(got, storedSamples) {
		t.Errorf("got %+v, %v", got, err)
	}
	for size := 1; size < len(first); size++ {
		if _, err := CutStoredMessages(first[:size]); err == nil {
			t.Errorf("read a message cut to %d bytes", size)
		}
	}
}

func TestBatchItemIsReadAsWritten(t *testing.T) {
	item := BatchItem{Flag: 7, Properties: []byte("a\x01b"), Body: []byte("body")}
	if got, rest, err := CutBatchItem(item.Append(nil)); err != nil || len(rest) > 0 || !reflect.DeepEqual(got, item) {
		t.Errorf("got %+v, %q, %v", got, rest, err)
	}
}

func FuzzCutStoredMessages(f *testing.F) {
	for _, m := range storedSamples {
		f.Add(m.Append(nil))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		messages, _ := CutStoredMessages(b)
		for _, m := range messages {
			if again, err := CutStoredMessages(m.Append(nil)); err != nil || again[0].Handle != m.Handle || string(again[0].Body) != string(m.Body) {
				t.Errorf("%+v came back as %+v, %v", m, again, err)
			}
		}
	})
}
