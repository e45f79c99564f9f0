package resource

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecrets(t *testing.T) {
	app := shop(map[string]string{"PASSWORD": "hunter2", "MY_PASSWORD": "prefixed", "DAPR_API_TOKEN": "hunter2"})
	app.Dir = t.TempDir()
	write(t, app.Dir, "s.json", "\uFEFF"+`{"plain": "one", "db": {"password": "hunter2", "ids": [12345678901234567890]}, "a:b": true}`)
	write(t, app.Dir, "broken.json", "{\n\"password\": hunter2}")
	store := func(name, kind, entries string) string {
		return component(name, "{type: secretstores."+kind+", metadata: ["+entries+"]}", "")
	}
	const file = "{name: secretsFile, value: s.json}"
	stores := store("file", "local.file", file) + store("multi", "local.file", file+", {name: multiValued, value: true}") +
		store("dotted", "local.file", file+", {name: nestedSeparator, value: .}") + store("broken", "local.file", "{name: secretsFile, value: broken.json}") +
		store("env", "local.env", "") + store("prefixed", "local.env", "{name: prefix, value: MY_}") + store("vault", "hashicorp.vault", "")

	for _, c := range []struct{ store, entry, value, mistake string }{
		{"", "envRef: PASSWORD", "hunter2", ""},
		{"file", "secretKeyRef: {name: plain}", "one", ""},
		{"file", "secretKeyRef: {name: 'db:password', key: 'db:password'}", "hunter2", ""},
		{"file", "secretKeyRef: {name: 'db:ids:0'}", "12345678901234567890", ""},
		{"file", "secretKeyRef: {name: 'a:b'}", "true", ""},
		{"dotted", "secretKeyRef: {name: db.password}", "hunter2", ""},
		{"multi", "secretKeyRef: {name: db, key: password}", "hunter2", ""},
		{"env", "secretKeyRef: {name: PASSWORD}", "hunter2", ""},
		{"prefixed", "secretKeyRef: {name: PASSWORD}", "prefixed", ""},

		{"", "envRef: dapr_api_token", "", "r.yaml:4: spec.metadata[0].envRef: components may not read"},
		{"env", "secretKeyRef: {name: DAPR_API_TOKEN}", "", "components may not read"},
		{"", "secretKeyRef: {name: plain}", "", "r.yaml:4: spec.metadata[0].secretKeyRef: needs auth.secretStore"},
		{"typo", "secretKeyRef: {name: plain}", "", `r.yaml:5: auth.secretStore: there is no secret store "typo"`},
		{"vault", "secretKeyRef: {name: plain}", "", "secretstores.hashicorp.vault is not supported"},
		{"file", "secretKeyRef: {key: plain}", "", "spec.metadata[0].secretKeyRef.name: is missing"},
		{"file", "secretKeyRef: {name: db}", "", `has no secret "db"`},
		{"multi", "secretKeyRef: {name: db, key: user}", "", `has no key "user"`},
		{"broken", "secretKeyRef: {name: password}", "", "broken.json:2: not a valid JSON object"},
	} {
		set, err := load(t, app, withEntries("{name: password, "+c.entry+"}", "auth: {secretStore: '"+c.store+"'}")+stores)
		switch message := fmt.Sprint(err); {
		case c.mistake == "" && (err != nil || set.Components[0].Metadata[0].Value != c.value):
			t.Errorf("%+v: got %+v, %v", c, set, err)
		case !strings.Contains(message, c.mistake), strings.Contains(message, "hunter2"):
			t.Errorf("%+v: got error %v", c, err)
		}
	}
}

func TestMalformedScopesDoNotQuoteASecret(t *testing.T) {
	_, err := load(t, shop(map[string]string{"PASSWORD": "hunter2"}), withEntries("{name: publishingScopes, envRef: PASSWORD}", ""))
	if message := fmt.Sprint(err); !strings.Contains(message, "app=topic,topic") || strings.Contains(message, "hunter2") {
		t.Errorf("got error %v", err)
	}
}
