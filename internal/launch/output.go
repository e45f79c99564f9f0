package launch

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// maxLineBytes is where a longer line of an app's output is broken.
const maxLineBytes = 64 << 10

// A destination is where a log goes, as a run file spells it.
type destination string

const (
	toConsole destination = "console"
	toFile    destination = "file"
	toBoth    destination = "fileAndConsole"
)

// A console keeps the lines of several writers whole.
type console struct {
	mu sync.Mutex
	// lost is called when no one reads any more, as after "tribus run | head".
	lost func()
}

// A lineWriter takes one whole line in each Write, and never fails: an app must
// not block on its output.
type lineWriter struct {
	console *console
	screen  io.Writer // nil if the lines go only to file
	prefix  string
	file    *os.File // or nil
}

func (w lineWriter) Write(line []byte) (int, error) {
	w.console.mu.Lock()
	defer w.console.mu.Unlock()
	if w.file != nil {
		_, _ = w.file.Write(line)
	}
	if w.screen != nil {
		if _, err := w.screen.Write(append([]byte(w.prefix), line...)); err != nil {
			w.console.lost()
		}
	}
	return len(line), nil
}

// routed returns w with its lines sent to d, the file being under the app's
// .dapr/logs. The caller closes the file.
func (w lineWriter) routed(d destination, app *App, kind string) (lineWriter, error) {
	if d == toConsole {
		return w, nil
	}
	if d == toFile {
		w.screen = nil
	}
	dir := filepath.Join(app.Dir, ".dapr", "logs")
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		name := fmt.Sprintf("%s_%s_%s.log", app.id(), kind, time.Now().Format("20060102150405"))
		w.file, err = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	return w, err
}

// copyLines gives w each line of r, with its end of line, until r ends or fails.
func copyLines(w io.Writer, r io.Reader) {
	for lines := bufio.NewReaderSize(r, maxLineBytes); ; {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			_, _ = fmt.Fprintf(w, "%s\n", bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it bare.
			return
		}
	}
}
