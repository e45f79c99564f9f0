package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	dialTimeout    = 5 * time.Second
	answerTimeout  = 30 * time.Second
	maxAnswerBytes = 64 << 20 // for the list of topics
)

// ErrUnreachable means that no connection was made, so nothing was sent.
var ErrUnreachable = errors.New("no server answers")

// ErrNoAnswer means that a request may have been sent, and nothing came back.
var ErrNoAnswer = errors.New("no HTTP answer")

// A Client calls one server's admin API.
type Client struct {
	base *url.URL
	http *http.Client
}

// NewClient returns a client of the server at address, which is HOST:PORT or an
// HTTP URL.
func NewClient(address string) (*Client, error) {
	text := address
	if !strings.Contains(text, "://") {
		text = "http://" + text
		if _, _, err := net.SplitHostPort(address); err != nil {
			text = ""
		}
	}
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not the address of an admin port: write HOST:PORT or http://HOST:PORT", address)
	}
	return &Client{base: base, http: &http.Client{Transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		ResponseHeaderTimeout: answerTimeout,
		DisableKeepAlives:     true,
	}}}, nil
}

// Publish stores a message, and returns once it is synced. Each header is
// written as "Name: value".
func (c *Client) Publish(ctx context.Context, topic string, headers []string, body []byte) (Position, error) {
	answer, err := c.call(ctx, http.MethodPost, messagesPath, url.Values{"topic": {topic}, "header": headers}, body)
	if err != nil {
		return Position{}, err
	}
	defer answer.Body.Close()
	var stored Position
	if err := decodeAnswer(answer, &stored); err != nil || stored.Sequence == 0 {
		return Position{}, c.foreign(answer.Status)
	}
	return stored, nil
}

// A Feed is the messages of a topic, as they are stored.
type Feed struct {
	// TopicExists is false if the feed began by waiting for its topic.
	TopicExists bool

	body    io.Closer
	decoder *json.Decoder
}

// Follow opens a feed from the topic's first message or, if onlyNew, from the
// first one stored after Follow returns. The feed ends with ctx.
func (c *Client) Follow(ctx context.Context, topic string, onlyNew bool) (*Feed, error) {
	answer, err := c.call(ctx, http.MethodGet, messagesPath, url.Values{"topic": {topic}, "new": {strconv.FormatBool(onlyNew)}}, nil)
	if err != nil {
		return nil, err
	}
	exists, err := strconv.ParseBool(answer.Header.Get(topicExistsHeader))
	if err != nil {
		answer.Body.Close()
		return nil, c.foreign(answer.Status)
	}
	return &Feed{TopicExists: exists, body: answer.Body, decoder: json.NewDecoder(answer.Body)}, nil
}

// Next waits for the next message.
func (f *Feed) Next() (*Message, error) {
	var line struct {
		Message
		failure
	}
	if err := f.decoder.Decode(&line); err != nil {
		return nil, fmt.Errorf("lost the connection to the server: %w", err)
	}
	if line.Error != "" {
		return nil, errors.New(line.Error)
	}
	return &line.Message, nil
}

// Close ends the feed.
func (f *Feed) Close() error { return f.body.Close() }

// ask makes a request without a body, and decodes the answer.
func (c *Client) ask(ctx context.Context, method, path string, query url.Values, into any) error {
	answer, err := c.call(ctx, method, path, query, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if decodeAnswer(answer, into) != nil {
		return c.foreign(answer.Status)
	}
	return nil
}

// call returns an answer of 200, or else an error.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	target := c.base.JoinPath(path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	answer, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(method, errors.Unwrap(err))
	}
	if answer.StatusCode == http.StatusOK {
		return answer, nil
	}
	defer answer.Body.Close()
	var refusal failure
	if err := decodeAnswer(answer, &refusal); err != nil || refusal.Error == "" {
		return nil, c.foreign(answer.Status)
	}
	return nil, errors.New(refusal.Error)
}

// explain describes a request that got no answer.
func (c *Client) explain(method string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("%w at %s (%w)", ErrUnreachable, c.base.Host, op.Err)
	}
	outcome := ""
	switch method {
	case http.MethodPost:
		outcome = " If so, the message may or may not have been stored."
	case http.MethodPut, http.MethodDelete:
		outcome = " If so, the change may or may not have been made."
	}
	return fmt.Errorf("%w from %s. Is that Tribus's admin port?%s (%w)", ErrNoAnswer, c.base.Host, outcome, err)
}

func (c *Client) foreign(status string) error {
	return fmt.Errorf("%s answered %q, which is not what Tribus's admin port would say", c.base.Host, status)
}

func decodeAnswer(answer *http.Response, into any) error {
	return json.NewDecoder(io.LimitReader(answer.Body, maxAnswerBytes)).Decode(into)
}
