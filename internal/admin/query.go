package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"unicode/utf8"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/subject"
)

// parseTopicQuery reads a query of one topic and any values of one option. The
// topic is not part of the path, where a name such as ".." would not survive.
func parseTopicQuery(r *http.Request, option string) (topic string, values []string, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return "", nil, err
	}
	for name := range query {
		if name != "topic" && name != option {
			return "", nil, fmt.Errorf("unknown parameter %q", name)
		}
	}
	if len(query["topic"]) != 1 {
		return "", nil, errors.New(`name one topic, in the parameter "topic"`)
	}
	switch topic = query.Get("topic"); {
	case topic == "" || len(topic) > broker.MaxNameBytes || !utf8.ValidString(topic):
		return "", nil, fmt.Errorf("a topic name is 1 to %d bytes of UTF-8", broker.MaxNameBytes)
	case subject.ValidPattern(topic) && !subject.IsLiteral(topic):
		return "", nil, fmt.Errorf("%q has a wildcard: name one topic, stream or subject", topic)
	}
	return topic, query[option], nil
}
