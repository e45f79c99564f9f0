package launch

import (
	"strings"
	"testing"
)

func TestEveryLineGetsItsPrefixAndNoTextIsLost(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes)
	var screen strings.Builder
	copyLines(lineWriter{console: new(console), screen: &screen, prefix: "> "}, strings.NewReader("a\r\n\n"+long+"rest\nlast"))
	if got, want := strings.ReplaceAll(screen.String(), long, "LONG"), "> a\r\n> \n> LONG\n> rest\n> last\n"; got != want {
		t.Errorf("got %.100q, want %q", got, want)
	}
}
