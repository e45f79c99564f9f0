package websocket

import "testing"

func TestParseOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"*":                            "*",
		"HTTPS://App.Example.com:443/": "https://app.example.com",
		"http://localhost:80":          "http://localhost",
		"http://localhost:8080":        "http://localhost:8080",
		"http://[::1]:443":             "http://[::1]:443",
		"capacitor://localhost":        "capacitor://localhost",
		"":                             "",
		"null":                         "",
		"example.com":                  "",
		"localhost:3000":               "",
		"https://*.example.com":        "",
		"https://example.com/app":      "",
		"https://joe@example.com":      "",
	} {
		if got, err := ParseOrigin(text); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseOrigin(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}
