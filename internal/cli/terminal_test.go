package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "b\c"}`:            `{"a": "b\c"}`,
		"订单 café 👩\u200d💻 \ufffd": "订单 café 👩\u200d💻 \ufffd",
		"a\r\n#2 forged\t":        `a\r\n#2 forged\t`,
		"\x1b]0;title\a\x7f":      `\x1b]0;title\a\x7f`,
		"\u009b2J\x9b\xff":        `\u009b2J\x9b\xff`,
		"pay \u202e001\u2028":     `pay \u202e001\u2028`,
	} {
		if got := printable(text); got != want {
			t.Errorf("printable(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestPrintJSONIsHarmlessAndExact(t *testing.T) {
	const text = "<é>\n\x1b\x7f\u009b\u202e"
	var out strings.Builder
	if err := printJSON(&out, text); err != nil {
		t.Fatal(err)
	}
	if want := `"<é>\n\u001b\u007f\u009b\u202e"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var decoded string
	if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || decoded != text {
		t.Errorf("decoded %q, %v; want %q", decoded, err, text)
	}
}
