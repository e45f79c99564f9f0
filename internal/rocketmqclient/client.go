// Package rocketmqclient makes single requests of RocketMQ's NameServers and
// brokers. It serves those who must decide for themselves when to pull, lock and
// commit, which RocketMQ's own Go client does not let them.
package rocketmqclient

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// callTimeout bounds connecting, and a request that does not ask to wait.
const callTimeout = 10 * time.Second

// A Refusal is an answer whose code the request did not hope for.
type Refusal struct {
	Address       string
	Request, Code remoting.Code
	Remark        string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s answered request %d with code %d: %.300q", r.Address, r.Request, r.Code, r.Remark)
}

// Refused reports whether err is a [*Refusal] with one of the codes.
func Refused(err error, codes ...remoting.Code) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// A Client keeps one connection to each server that it has called, and dials again
// when that has ended. It is safe for concurrent use.
type Client struct {
	config    Config
	onRequest func(address string, request *remoting.Command)

	mu          sync.Mutex
	connections map[string]*connection // nil once closed
	// nameServer is the index of the one that answered last.
	nameServer int
}

// New connects to nothing yet. onRequest, if not nil, gets the one-way requests that
// brokers send. It must not block, nor keep the command.
func New(config Config, onRequest func(address string, request *remoting.Command)) *Client {
	return &Client{config: config, onRequest: onRequest, connections: make(map[string]*connection)}
}

// Close ends every connection, and with them any membership of a group.
func (c *Client) Close() {
	c.mu.Lock()
	open := c.connections
	c.connections = nil
	c.mu.Unlock()
	for _, conn := range open {
		conn.close()
	}
}

// fields are those of a request. Each is sent as fmt prints it.
type fields map[string]any

type request struct {
	code   remoting.Code
	fields fields
	body   []byte
	// wait is how long the server may hold the request.
	wait time.Duration
	// also are the codes, besides success, that are no refusal.
	also []remoting.Code
}

func (c *Client) call(ctx context.Context, address string, r request) (*remoting.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+r.wait)
	defer cancel()
	conn, err := c.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	answer, err := conn.call(ctx, c.packet(r))
	if err != nil {
		return nil, fmt.Errorf("%s did not answer request %d: %w", address, r.code, err)
	}
	if answer.Code != remoting.Success && !slices.Contains(r.also, answer.Code) {
		return nil, &Refusal{Address: address, Request: r.code, Code: answer.Code, Remark: string(answer.Remark)}
	}
	return answer, nil
}

// tell is call for a request whose answer holds nothing.
func (c *Client) tell(ctx context.Context, address string, r request) error {
	_, err := c.call(ctx, address, r)
	return err
}

// packet signs a request as RocketMQ's ACL wants: over its values in order of name, and then its body.
func (c *Client) packet(r request) remoting.Packet {
	p := remoting.Packet{Code: r.code, Fields: make(map[string]string, len(r.fields)), Body: r.body}
	for name, value := range r.fields {
		// A broker would sign an empty one as "null".
		if text := fmt.Sprint(value); text != "" {
			p.Fields[name] = text
		}
	}
	if c.config.AccessKey == "" {
		return p
	}
	if p.Fields["AccessKey"] = c.config.AccessKey; c.config.SecurityToken != "" {
		p.Fields["SecurityToken"] = c.config.SecurityToken
	}
	mac := hmac.New(sha1.New, []byte(c.config.SecretKey))
	for _, name := range slices.Sorted(maps.Keys(p.Fields)) {
		_, _ = io.WriteString(mac, p.Fields[name])
	}
	mac.Write(p.Body)
	p.Fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return p
}

func (c *Client) connect(ctx context.Context, address string) (*connection, error) {
	c.mu.Lock()
	if c.connections == nil {
		c.mu.Unlock()
		return nil, net.ErrClosed
	}
	conn := c.connections[address]
	if conn == nil || conn.ended() {
		maps.DeleteFunc(c.connections, func(_ string, old *connection) bool { return old.ended() })
		conn = dial(address, c.config.TLS, c.onRequest)
		c.connections[address] = conn
	}
	c.mu.Unlock()
	return conn, conn.await(ctx)
}
