package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/policy"
	"example.com/tribus/internal/door/dapr/resource"
	"example.com/tribus/internal/door/dapr/runtimepb"
)

// WindowBytes is the flow-control window of gRPC connections. A fixed one spares
// the pings with which gRPC would measure the link.
const WindowBytes = 4 << 20

// DialGRPC returns a connection to a neighbouring process, which is made when it
// is first used and made again soon after it breaks. Without config it has no TLS.
func DialGRPC(address string, config *tls.Config, maxAnswerBytes int) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(WindowBytes),
		grpc.WithStaticConnWindowSize(WindowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}))
}

// A grpcClient is the Client of a gRPC app.
type grpcClient struct {
	address, token string
	conn           *grpc.ClientConn
}

func newGRPCClient(address, token string, config *tls.Config) (Client, error) {
	conn, err := DialGRPC(address, config, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	return &grpcClient{address: address, token: token, conn: conn}, nil
}

// invoke makes a call with the token and the given pairs of metadata. A method
// that the app lacks is ErrUnwanted.
func (g *grpcClient) invoke(ctx context.Context, method string, request, response any, pairs ...string) error {
	if g.token != "" && method != runtimepb.HealthCheck {
		pairs = append(pairs, TokenHeader, g.token)
	}
	// An app may answer Unavailable too. Only a call that was sent has a peer.
	var reached peer.Peer
	err := g.conn.Invoke(metadata.AppendToOutgoingContext(ctx, pairs...), method, request, response, grpc.Peer(&reached))
	switch code := status.Code(err); {
	case code == codes.OK:
		return nil
	case code == codes.Unavailable && reached.Addr == nil:
		return unreachable(err)
	case code == codes.Unimplemented:
		return fmt.Errorf("%w: %w", ErrUnwanted, err)
	case ctx.Err() != nil:
		return noAnswer(ctx, err)
	default:
		return &policy.CodeError{GRPC: true, Code: int(code), Err: err}
	}
}

func (g *grpcClient) Deliver(ctx context.Context, e *Event) error {
	request, err := topicEventRequest(e)
	if err != nil {
		return err
	}
	var headers [8]binder.Header
	pairs := make([]string, 0, 2*len(headers))
	for _, h := range appendHeaders(headers[:0], e, spellGRPC) {
		pairs = append(pairs, h.Name, h.Value)
	}
	if parent := e.Trace.Checked().Parent; parent != "" {
		pairs = append(pairs, envelope.BinaryParent, envelope.ParentToBinary(parent))
	}
	var response runtimepb.TopicEventResponse
	if err := g.invoke(ctx, runtimepb.OnTopicEvent, request, &response, pairs...); err != nil {
		return err
	}
	return grpcVerdict(response.GetStatus())
}

func grpcVerdict(s runtimepb.Status) error {
	if s == runtimepb.Status_SUCCESS {
		return nil
	}
	return verdict(s.String())
}

func (g *grpcClient) DeliverBulk(ctx context.Context, events []*Event, outcomes []error) {
	first := events[0]
	request := &runtimepb.TopicEventBulkRequest{
		Id: uuid.NewString(), Type: envelope.BulkType, Metadata: map[string]string{"pubsubName": first.Pubsub},
		PubsubName: first.Pubsub, Topic: asUTF8(first.Topic), Path: first.Path,
	}
	malformed := make(map[int]error)
	for i, e := range events {
		if entry, err := bulkEntry(e); err != nil {
			malformed[i] = err
		} else {
			request.Entries = append(request.Entries, entry)
		}
	}
	if len(request.Entries) > 0 {
		g.sendBulk(ctx, request, events, outcomes)
	}
	for i, err := range malformed {
		outcomes[i] = err
	}
}

func (g *grpcClient) sendBulk(ctx context.Context, request *runtimepb.TopicEventBulkRequest, events []*Event, outcomes []error) {
	var response runtimepb.TopicEventBulkResponse
	name, value := spellGRPC(pubsubHeader, request.GetPubsubName())
	err := g.invoke(ctx, runtimepb.OnBulkTopicEvent, request, &response, name, value)
	if errors.Is(err, ErrUnwanted) {
		err = g.invoke(ctx, runtimepb.OnBulkTopicEventAlpha1, request, &response, name, value)
	}
	switch {
	case errors.Is(err, ErrUnwanted):
		// That is the Go SDK's answer, and daprd would discard every message for it.
		for i, e := range events {
			if i > 0 && ctx.Err() != nil {
				outcomes[i] = binder.ErrHandedBack // The earlier ones used up the call's time.
			} else {
				outcomes[i] = g.Deliver(ctx, e)
			}
		}
	case err != nil:
		SetAll(outcomes, err)
	default:
		statuses := make([]entryStatus, len(response.GetStatuses()))
		for i, s := range response.GetStatuses() {
			statuses[i] = entryStatus{s.GetEntryId(), s.GetStatus().String()}
		}
		setVerdicts(events, statuses, outcomes)
	}
}

func bulkEntry(e *Event) (*runtimepb.TopicEventBulkRequest_Entry, error) {
	entry := &runtimepb.TopicEventBulkRequest_Entry{EntryId: e.ID, Metadata: maps.Collect(entryMetadata(e))}
	if e.Raw {
		// Not nil, or an empty message would be sent as none.
		entry.ContentType, entry.Raw = envelope.Binary, append([]byte{}, e.Body...)
		return entry, nil
	}
	r, err := topicEventRequest(e)
	if err != nil {
		return nil, err
	}
	entry.ContentType, entry.CloudEvent = envelope.CloudEvent, &runtimepb.TopicEventBulkRequest_CloudEvent{
		Id: r.Id, Source: r.Source, Type: r.Type, SpecVersion: r.SpecVersion,
		DataContentType: r.DataContentType, Data: r.Data, Extensions: r.Extensions,
	}
	return entry, nil
}

func (g *grpcClient) Subscriptions(ctx context.Context) ([]resource.Subscription, error) {
	var response runtimepb.ListTopicSubscriptionsResponse
	err := g.invoke(ctx, runtimepb.ListTopicSubscriptions, new(runtimepb.Empty), &response)
	if err != nil && !errors.Is(err, ErrUnwanted) {
		return nil, fmt.Errorf("ListTopicSubscriptions: %w", err)
	}
	subs := make([]resource.Subscription, len(response.GetSubscriptions()))
	for i, l := range response.GetSubscriptions() {
		bulk := l.GetBulkSubscribe()
		s := resource.Subscription{
			PubSub: l.GetPubsubName(), Topic: l.GetTopic(), Metadata: l.GetMetadata(), DeadLetterTopic: l.GetDeadLetterTopic(),
			Bulk: resource.Bulk{Enabled: bulk.GetEnabled(), MaxMessagesCount: int(bulk.GetMaxMessagesCount()), MaxAwaitDurationMs: int(bulk.GetMaxAwaitDurationMs())},
		}
		for _, rule := range l.GetRoutes().GetRules() {
			s.Rules = append(s.Rules, resource.Rule{Match: strings.TrimSpace(rule.GetMatch()), Path: rule.GetPath()})
		}
		// A gRPC app can tell messages apart by topic, so it needs no route.
		if fallback := l.GetRoutes().GetDefault(); fallback != "" || len(s.Rules) == 0 {
			s.Rules = append(s.Rules, resource.Rule{Path: fallback})
		}
		subs[i] = s
	}
	return subs, nil
}

func (g *grpcClient) CheckHealth(ctx context.Context, _ string) error {
	return g.invoke(ctx, runtimepb.HealthCheck, new(runtimepb.Empty), new(runtimepb.Empty))
}

func (g *grpcClient) Connect(ctx context.Context) error {
	if err := checkPort(ctx, g.address); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for state := g.conn.GetState(); state != connectivity.Ready; state = g.conn.GetState() {
		g.conn.Connect()
		if !g.conn.WaitForStateChange(ctx, state) {
			return unreachable(fmt.Errorf("%s is open, but does not speak gRPC", g.address))
		}
	}
	return nil
}

func (g *grpcClient) Close() { _ = g.conn.Close() }
