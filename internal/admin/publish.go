package admin

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/message"
)

func (s *Server) publish(w http.ResponseWriter, r *http.Request) {
	name, headers, err := parseTopicQuery(r, "header")
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	header, err := encodeHeaders(headers)
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("a body is at most %d bytes", MaxBodyBytes))
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}

	stored, err := s.store(name, &message.Message{Subject: []byte(name), Dialect: message.Pairs, Header: header, Body: body})
	if err != nil {
		refuse(w, statusOf(err), err)
		return
	}
	answer(w, http.StatusOK, stored)
}

func encodeHeaders(lines []string) ([]byte, error) {
	var pairs []byte
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			return nil, fmt.Errorf(`header %q is not written as "Name: value"`, line)
		}
		// Storing Nats-Msg-Id, say, would pass for the deduplication it asks for.
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "nats-") || lower == "tribus-delay" || lower == "tribus-deliver-at" {
			return nil, fmt.Errorf("header %q is an instruction to JetStream, which only a NATS client can give", name)
		}
		pairs = message.AppendPair(pairs, name, strings.TrimSpace(value))
	}
	return pairs, nil
}

func (s *Server) store(name string, m *message.Message) (Position, error) {
	topic, err := s.opts.Broker.TopicFor(name)
	if err != nil {
		return Position{}, err
	}
	batch := s.opts.Broker.NewBatch()
	batch.Append(topic, broker.AnyQueue, m)
	if err := batch.Commit(); err != nil {
		return Position{}, err
	}
	result := batch.Results()[0]
	return position(topic, result.Seq, result.Queue, result.Offset), nil
}

func position(topic *broker.Topic, seq broker.Seq, queue broker.Queue, offset broker.Offset) Position {
	return Position{Topic: topic.Name(), Sequence: uint64(seq), Queue: int(queue), Offset: uint64(offset)}
}

// statusOf maps the broker's errors. Only after a 500 may the message be stored.
func statusOf(err error) int {
	switch {
	case errors.Is(err, broker.ErrOutcomeUnknown):
		return http.StatusInternalServerError
	case errors.Is(err, broker.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, broker.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, broker.ErrDiskFull):
		return http.StatusInsufficientStorage
	case errors.Is(err, broker.ErrClosed), errors.Is(err, broker.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, cluster.ErrNoSuchNode):
		return http.StatusNotFound
	default:
		return http.StatusConflict // The topic's limits, or the state of the topic or cluster.
	}
}
