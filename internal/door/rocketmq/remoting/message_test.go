package remoting

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func TestStoredMessageGolden(t *testing.T) {
	m := StoredMessage{
		Topic: "T", QueueID: 1, QueueOffset: 2, Handle: 3, Flag: 4, SysFlag: FlagCompressed | flagStoreHostV6,
		BornMillis: 5, BornHost: netip.MustParseAddrPort("[::1]:6"),
		StoreMillis: 7, StoreHost: netip.MustParseAddrPort("[::ffff:10.0.0.5]:10911"),
		ReconsumeTimes: 8, Properties: AppendProperty(nil, "a", []byte("b")), Body: []byte("123456789"),
	}
	want := strings.Join([]string{
		"00000075", "daa320a7", "4bf43926", "00000001", "00000004", "0000000000000002", "0000000000000003", "00000011",
		"0000000000000005", "00000000000000000000000000000001", "00000006",
		"0000000000000007", "0a000005", "00002a9f", "00000008", "0000000000000000",
		"00000009313233343536373839", "0154", "000461016202",
	}, "")
	if got := hex.EncodeToString(m.Append([]byte{0xFF})); got != "ff"+want {
		t.Errorf("got  %s\nwant ff%s", got, want)
	}
	if got := len(new(StoredMessage).Append(nil)); got != 91 {
		t.Errorf("an empty message takes %d bytes, want 91", got)
	}
}

func TestOffsetID(t *testing.T) {
	for host, want := range map[string]string{
		"10.0.0.5:10911": "0A00000500002A9F00000000000000FF",
		"[::1]:10911":    "0000000000000000000000000000000100002A9F00000000000000FF",
	} {
		if got := AppendOffsetID(nil, netip.MustParseAddrPort(host), 255); string(got) != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}

const goldenBatchItem = "\x00\x00\x00\x1b\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x02hi\x00\x03a\x01b"

func TestCutBatchItem(t *testing.T) {
	item, rest, err := CutBatchItem([]byte(goldenBatchItem + "next"))
	if err != nil || item.Flag != 7 || string(item.Body) != "hi" || string(item.Properties) != "a\x01b" || string(rest) != "next" {
		t.Errorf("got %+v, %q, %v", item, rest, err)
	}
	for cut := range len(goldenBatchItem) {
		if _, _, err := CutBatchItem([]byte(goldenBatchItem[:cut])); !errors.Is(err, ErrMalformed) {
			t.Errorf("first %d bytes: got %v", cut, err)
		}
	}
}

func FuzzCutBatchItem(f *testing.F) {
	f.Add([]byte(goldenBatchItem + goldenBatchItem))
	f.Fuzz(func(t *testing.T, batch []byte) {
		item, rest, err := CutBatchItem(batch)
		if err != nil {
			return
		}
		again := appendInt32(bytes.Clone(batch[:12]), item.Flag)
		again = append(appendShortBytes(appendLongBytes(again, item.Body), item.Properties), rest...)
		if !bytes.Equal(again, batch) {
			t.Fatalf("%q was cut into %+v and %q", batch, item, rest)
		}
	})
}
