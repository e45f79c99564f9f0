// Package yamlfile walks YAML that people wrote, so that each mistake can name
// its file, line and field.
//
// A scalar keeps its spelling: 1.10, 007 and yes are those texts. Field names
// match in any letter case, as they do in Dapr. Accessors never fail. They
// return a zero value, and the document remembers its first mistake.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// maxFileBytes is well above the 1 MiB that Kubernetes allows a ConfigMap.
const maxFileBytes = 4 << 20

// ReadFile returns the content of a file of at most 4 MiB.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}

// Read returns the documents of a file that are not empty.
func Read(path string) ([]Node, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is Read for a file's content.
func Parse(path string, text []byte) ([]Node, error) {
	if isUTF16 := bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")); !isUTF16 {
		// The parser would name no line.
		if bad := slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) }); bad >= 0 {
			return nil, Position{File: path, Line: bad + 1}.Errorf("not valid YAML: save the file as UTF-8")
		}
		// Files that were joined keep their marks, which would become part of a key.
		text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	}
	var documents []Node
	var aliases expansion
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, syntaxError(path, text, err)
		}
		if alias := aliases.firstTooMany(&document); alias != nil {
			return nil, Position{File: path, Line: alias.Line}.Errorf("aliases repeat more than %d MiB by here, or form a loop", maxRepeatedBytes>>20)
		}
		root := Node{at: Position{File: path}, mistake: new(error)}
		if root = root.child(document.Content[0], document.Content[0].Line, ""); root.Exists() {
			root.refuseRepeats()
			documents = append(documents, root)
		}
	}
}

// syntaxMessage takes apart the parser's errors, which have no fields.
var syntaxMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxError(path string, text []byte, err error) error {
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := parts[2]
	if line == 0 && strings.Contains(message, "cannot start any token") {
		line = 1 // The parser does not number that one.
	}
	// Neither of these can be seen in an editor.
	lines := strings.Split(string(text), "\n")
	for i := max(line-2, 0); i < min(line+1, len(lines)); i++ {
		if strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t") {
			message += fmt.Sprintf(" (line %d is indented with a tab)", i+1)
			break
		} else if strings.Contains(lines[i], "\u00a0") {
			message += fmt.Sprintf(" (line %d has a no-break space)", i+1)
			break
		}
	}
	return Position{File: path, Line: line}.Errorf("not valid YAML: %s", message)
}
