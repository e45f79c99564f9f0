package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// ApplyFile sets flags, which came from Config.Flags, from the YAML file at
// path. A flag that the command line has set keeps its value. Errors name the
// file and the line.
func ApplyFile(flags *pflag.FlagSet, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()

	root, err := onlyDocument(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if root == nil {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf(`%s: line %d: expected settings written as "name: value"`, path, root.Line)
	}

	// Overridden settings are checked too, or a mistake would lie hidden until
	// the day the flag is left off.
	overridden := Default().Flags()
	lines := make(map[string]int)
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		flag := flags.Lookup(key.Value)
		if flag == nil {
			return fmt.Errorf("%s: line %d: unknown setting %q%s", path, key.Line, key.Value, suggestion(flags, key.Value))
		}
		if first, ok := lines[flag.Name]; ok {
			return fmt.Errorf("%s: line %d: %s is already set on line %d", path, key.Line, flag.Name, first)
		}
		lines[flag.Name] = key.Line
		if flag.Changed {
			flag = overridden.Lookup(flag.Name)
		}
		if err := set(flag, value, filepath.Dir(path)); err != nil {
			return fmt.Errorf("%s: line %d: %s: %w", path, key.Line, flag.Name, err)
		}
	}
	return nil
}

// onlyDocument returns the root of the one document in r that is not empty, or
// nil if all are.
func onlyDocument(r io.Reader) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(r); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here: keep all settings in one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func set(flag *pflag.Flag, value *yaml.Node, dir string) error {
	text, err := flagText(flag, value)
	if err != nil {
		return err
	}
	if paths, ok := flag.Value.(*pathsValue); ok {
		for _, path := range splitList(text) {
			if path, err = Locate(path, dir); err != nil {
				return err
			}
			*paths = append(*paths, path)
		}
		return nil
	}
	if flag.Value.Type() == pathType && text != "" {
		if text, err = Locate(text, dir); err != nil {
			return err
		}
	}
	if err := flag.Value.Set(text); err != nil {
		return fmt.Errorf("invalid value %q: %w", text, err)
	}
	return nil
}

// flagText returns value as it would be typed on the command line.
func flagText(flag *pflag.Flag, value *yaml.Node) (string, error) {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	isList := flag.Value.Type() == "list"
	switch {
	case isNull(value):
		return "", errors.New("the value is missing")
	case isList && value.Kind == yaml.SequenceNode:
		var items []string
		if value.Decode(&items) != nil {
			return "", errors.New("expected a list of names")
		}
		return strings.Join(items, ","), nil
	case value.Kind != yaml.ScalarNode:
		return "", errors.New("expected a single value")
	case flag.NoOptDefVal != "":
		// A switch. YAML has more spellings for one than pflag: yes, no, on, off.
		var on bool
		if value.Decode(&on) == nil {
			return strconv.FormatBool(on), nil
		}
		if _, err := strconv.ParseBool(value.Value); err != nil {
			return "", fmt.Errorf("invalid value %q: expected true or false", value.Value)
		}
	}
	return value.Value, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// Locate makes a path independent of the working directory. Otherwise starting
// from another folder would come up, without complaint, with no messages.
func Locate(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), nil
}

// suggestion names the setting that key spells another way, as nats_port and
// natsPort do.
func suggestion(flags *pflag.FlagSet, key string) string {
	letters := strings.NewReplacer("-", "", "_", "", ".", "", " ", "")
	hint := ": the settings are the flags that \"tribus serve --help\" lists"
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.EqualFold(letters.Replace(flag.Name), letters.Replace(key)) {
			hint = fmt.Sprintf(": did you mean %q?", flag.Name)
		}
	})
	return hint
}
