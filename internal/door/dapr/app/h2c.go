package app

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
)

// h2c is the transport for HTTP/2 without TLS.
type h2c struct {
	address string
	client  *http.Transport
}

func newH2C(address string) *h2c {
	client := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
	}
	client.Protocols.SetUnencryptedHTTP2(true)
	return &h2c{address: address, client: client}
}

func (t *h2c) do(ctx context.Context, c *call) error {
	// The transport may still be reading the body after it has returned.
	request, err := http.NewRequestWithContext(ctx, c.method, "http://"+t.address+c.target, bytes.NewReader(bytes.Clone(c.body)))
	if err != nil {
		return err
	}
	for _, h := range c.headers {
		request.Header.Add(h.Name, h.Value)
	}
	response, err := t.client.RoundTrip(request)
	if errors.Is(err, ErrUnreachable) {
		return err
	} else if err != nil {
		return noAnswer(ctx, err)
	}
	defer response.Body.Close()
	c.response.SetStatusCode(response.StatusCode)
	if _, err := io.Copy(c.response.BodyWriter(), http.MaxBytesReader(nil, response.Body, maxAnswerBytes)); err != nil {
		return noAnswer(ctx, err)
	}
	return nil
}

func (t *h2c) Connect(ctx context.Context) error {
	t.Close()
	return checkPort(ctx, t.address)
}

func (t *h2c) Close() { t.client.CloseIdleConnections() }
