package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/yamlfile"
)

// secretFromEnv reads a variable, unless it is one of the sidecar's own.
func (l *loader) secretFromEnv(name string, at yamlfile.Node) string {
	upper := strings.ToUpper(name)
	switch listed := strings.Fields(l.app.env("DAPR_ENV_KEYS")); {
	case upper == "APP_API_TOKEN", strings.HasPrefix(upper, "DAPR_"):
		at.Fail("components may not read %s", name)
	case len(listed) > 0 && !slices.Contains(listed, upper):
		at.Fail("%s is not listed in DAPR_ENV_KEYS", name)
	default:
		return l.app.env(name)
	}
	return ""
}

// secret resolves a secretKeyRef of component d. No error quotes a secret.
func (l *loader) secret(d document, ref yamlfile.Node) string {
	storeName := d.Field("auth").Field("secretStore")
	store, ok := l.stores[storeName.Text()]
	switch {
	case storeName.Text() == "":
		ref.Fail("needs auth.secretStore, beside spec, to name a secret store")
		return ""
	case !ok:
		storeName.Fail("there is no secret store %q for app %q", storeName.Text(), l.app.ID)
		return ""
	}
	var settings Metadata
	for _, item := range store.Field("spec").Field("metadata").Items() {
		entry := l.readEntry(item)
		entry.Value = l.expand(entry.Value, store.name+" "+entry.Name, item)
		settings = append(settings, entry)
	}
	if err := store.Err(); err != nil {
		storeName.Fail("%w", err)
		return ""
	}

	name := ref.Field("name").Required()
	key := cmp.Or(ref.Field("key").Text(), name)
	switch kind := store.componentType(); strings.ToLower(kind) {
	case "secretstores.local.env":
		if key != name {
			ref.Field("key").Fail("an environment variable has one value: leave out the key, or make it %q", name)
		}
		prefix, _ := settings.Get("prefix")
		return l.secretFromEnv(prefix+name, ref.Field("name"))
	case "secretstores.local.file":
		value, err := l.secretFromFile(settings, name, key)
		if err != nil {
			ref.Fail("secret store %q: %w", store.name, err)
		}
		return value
	default:
		storeName.Fail("%s is not supported: use secretstores.local.file, secretstores.local.env or envRef", kind)
		return ""
	}
}

func (l *loader) secretFromFile(settings Metadata, name, key string) (string, error) {
	path, _ := settings.Get("secretsFile")
	if path == "" {
		return "", errors.New("its metadata has no secretsFile")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.app.Dir, path)
	}
	secrets, err := readSecretsFile(path)
	if err != nil {
		return "", err
	}
	separator, _ := settings.Get("nestedSeparator")
	separator = cmp.Or(separator, ":")

	// With multiValued, an object at the top is one secret with several keys.
	multiValued, _ := settings.Get("multiValued")
	if keys, ok := secrets[name].(map[string]any); ok && isTrue(multiValued) {
		if value, ok := findSecret(keys, key, separator); ok {
			return value, nil
		}
	} else if value, ok := findSecret(secrets, name, separator); !ok {
		return "", fmt.Errorf("%s has no secret %q", path, name)
	} else if key == name {
		return value, nil
	}
	return "", fmt.Errorf("secret %q in %s has no key %q", name, path, key)
}

// isTrue knows the spellings that Dapr's components take for true.
func isTrue(text string) bool {
	return slices.Contains([]string{"true", "t", "yes", "y", "on", "1"}, strings.ToLower(strings.TrimSpace(text)))
}

func readSecretsFile(path string) (map[string]any, error) {
	text, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var secrets map[string]any
	if err := decoder.Decode(&secrets); err != nil {
		// The decoder's own message may show a piece of a secret.
		at := Position{File: path}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			at.Line = 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
		}
		return nil, at.Errorf("not a valid JSON object")
	}
	return secrets, nil
}

// findSecret follows a path whose keys may themselves hold the separator.
func findSecret(value any, path, separator string) (string, bool) {
	for end := len(path); end > 0; end = strings.LastIndex(path[:end], separator) {
		switch inner := member(value, path[:end]).(type) {
		case nil:
		case map[string]any, []any:
			if secret, ok := findSecret(inner, strings.TrimPrefix(path[end:], separator), separator); ok {
				return secret, true
			}
		default:
			if end == len(path) {
				return fmt.Sprint(inner), true
			}
		}
	}
	return "", false
}

func member(value any, key string) any {
	switch value := value.(type) {
	case map[string]any:
		return value[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(value) {
			return value[i]
		}
	}
	return nil
}
