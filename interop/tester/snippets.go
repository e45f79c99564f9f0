package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// flagFor maps a key of nats-server's configuration to the flag that means the same.
var flagFor = map[string]string{
	"max_connections":                  "nats-max-connections",
	"max_control_line":                 "nats-max-control-line",
	"max_payload":                      "nats-max-payload",
	"max_pending":                      "nats-max-pending",
	"max_subscriptions":                "nats-max-subscriptions",
	"no_header_support":                "nats-no-header-support",
	"ping_interval":                    "nats-ping-interval",
	"ping_max":                         "nats-ping-max",
	"write_deadline":                   "nats-write-deadline",
	"jetstream.domain":                 "jetstream-domain",
	"jetstream.limits.max_ack_pending": "jetstream-max-ack-pending",
	"websocket.compression":            "nats-websocket-compression",
	"websocket.port":                   "nats-websocket-port",
}

// lacking maps a key to the feature that it belongs to, and that Tribus does not have.
var lacking = map[string]string{
	"accounts":       "accounts",
	"no_auth_user":   "accounts",
	"system_account": "accounts",
	"operator":       "accounts",
	"trusted_keys":   "accounts",
	"authorization":  "credentials",
	"gateway":        "gateways",
	"leafnodes":      "leaf nodes",
	"tls":            "TLS",
}

// holdsAnyway is the settings that say what Tribus does without being told. A free port is written as 0.
var holdsAnyway = map[string]bool{"websocket.no_tls=true": true, "websocket.advertise=127.0.0.1:0": true}

func needs(feature string) error {
	return fmt.Errorf("this needs %s, which Tribus does not have", feature)
}

var (
	freePort = regexp.MustCompile(`{{ *\.Ports\.\w+ *}}`)
	comments = regexp.MustCompile(`(?m)(^|\s)(#|//).*$`)
	tokens   = regexp.MustCompile(`"[^"]*"|[{}]|[^\s{}:=,"]+`)
)

// translate turns fragments of nats-server's configuration into settings of
// Tribus. It refuses any key that has no counterpart, so that no case passes
// against a server other than the one it asked for.
func translate(snippets map[string]string) (map[string]string, error) {
	settings := make(map[string]string)
	for _, slot := range slices.Sorted(maps.Keys(snippets)) {
		text := freePort.ReplaceAllString(snippets[slot], "0")
		if slot == "jetstream" { // The others bring their own block.
			text = "jetstream {\n" + text + "\n}"
		}
		words := tokens.FindAllString(comments.ReplaceAllString(text, ""), -1)
		if err := translateWords(words, settings); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

func translateWords(words []string, settings map[string]string) error {
	var path []string // the open blocks, and then the key that awaits a value
	isValue := false
	for _, word := range words {
		switch {
		case word == "{" && isValue:
			isValue = false
		case word == "}" && !isValue && len(path) > 0:
			path = path[:len(path)-1]
		case word == "{" || word == "}":
			return fmt.Errorf("a snippet has a stray %q", word)
		case !isValue:
			path, isValue = append(path, word), true
		default:
			if err := set(settings, path, strings.Trim(word, `"`)); err != nil {
				return err
			}
			path, isValue = path[:len(path)-1], false
		}
	}
	if len(path) > 0 {
		return fmt.Errorf("a snippet ends inside %q", strings.Join(path, "."))
	}
	return nil
}

func set(settings map[string]string, path []string, value string) error {
	for _, key := range path {
		if feature, ok := lacking[key]; ok {
			return needs(feature)
		}
	}
	key := strings.Join(path, ".")
	if flag, ok := flagFor[key]; ok {
		settings[flag] = value
	} else if !holdsAnyway[key+"="+value] {
		return fmt.Errorf("no setting of Tribus stands for %q", key)
	}
	return nil
}
