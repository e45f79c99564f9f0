package dapr_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"example.com/tribus/binder"
	"example.com/tribus/binder/memory"
	"example.com/tribus/internal/door/dapr"
	"example.com/tribus/internal/door/dapr/resource"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
	"example.com/tribus/internal/yamlfile"
)

func declare(topic, path string) resource.Subscription {
	return resource.Subscription{PubSub: "pubsub", Topic: topic, Rules: []resource.Rule{{Path: path}}}
}

func (s *sidecar) wantRoute(a *app, topic, want string) {
	s.t.Helper()
	s.publish(topic, "")
	if got := receive(s.t, a.got).target; got != want {
		s.t.Errorf("%s went to %s, want %s", topic, got, want)
	}
}

func TestRoutingRules(t *testing.T) {
	a := startApp(t, `[{"pubsubname":"pubsub","topic":"orders","deadLetterTopic":"dead","routes":{"rules":[
		{"match":"event.data.total > 100","path":"/large"},
		{"match":" event.data.total > 10 && event.source == \"shop\" ","path":"/medium"}]}}]`, nil)
	s := startWithPolicy(t, a, retries(-1))
	for data, want := range map[string]string{`{"total":101}`: "/large", `{"total":10.5}`: "/medium"} {
		s.publish("orders", data, "Content-Type", "application/json")
		if got := receive(t, a.got).target; got != want {
			t.Errorf("%s went to %s", data, got)
		}
	}
	dead := s.watch("dead", "test")
	for _, unroutable := range []string{`{"total":1}`, `{"other":1}`, `{"total":1e999}`} {
		s.publish("orders", unroutable, "Content-Type", "application/json")
		wantText(t, string(receive(t, dead).Body), unroutable)
	}
}

func TestBadExpressionsAreBlamedOnTheirLines(t *testing.T) {
	c := noApp()
	c.binder = newBinder(t)
	s := startSidecar(t, c)
	c.subscriptions = []resource.Subscription{{Rules: []resource.Rule{{Match: "a ==", At: resource.Position{File: "sub.yaml", Line: 7}}}}}
	c.policies.Inbound.Breaker = &resource.Breaker{Trip: "failures > 1", At: resource.Position{File: "policy.yaml", Line: 9}}
	err := s.Load(t.Context(), c.resources())
	if _, ok := errors.AsType[*yamlfile.Error](err); !ok {
		t.Errorf("got %v", err)
	}
	wantText(t, fmt.Sprint(err), "sub.yaml:7", "policy.yaml:9")
	s.publish("orders", "still served")
}

func TestReload(t *testing.T) {
	a := startApp(t, ordersList, nil)
	c := a.setup()
	c.binder, c.subscriptions = newBinder(t), []resource.Subscription{declare("orders", "/overruled"), declare("a", "/old"), declare("b", "/b")}
	s := startSidecar(t, c)
	stream := s.subscribe("streamed", "")
	s.wantRoute(a, "orders", "/orders")
	s.wantRoute(a, "a", "/old")

	c.subscriptions = []resource.Subscription{declare("a", "/new"), declare("c", "/c")}
	must(t, s.Load(t.Context(), c.resources()))
	s.publish("b", "no longer wanted")
	s.wantRoute(a, "a", "/new")
	s.wantRoute(a, "c", "/c")
	s.publish("streamed", "undisturbed")
	stream.answer(stream.next(), pb.Status_SUCCESS)

	old := c.binder
	c.binder = newBinder(t)
	must(t, s.Load(t.Context(), c.resources()))
	must(t, old.Close(t.Context()))
	s.wantRoute(a, "orders", "/orders")
	wantCode(t, stream.RecvMsg(new(pb.SubscribeResponse)), codes.Unavailable, "reloaded")

	must(t, s.Load(t.Context(), dapr.Resources{}))
	s.awaitMetadata("pubsub pubsub is not found")
}

func TestGroups(t *testing.T) {
	shared := newBinder(t)
	join := func(namespace string, component resource.Component) (*sidecar, *app) {
		a := startApp(t, ordersList, nil)
		c := a.setup()
		c.binder, c.Namespace, c.component = shared, namespace, component
		return startSidecar(t, c), a
	}
	s, first := join("", resource.Component{})
	s.publish("orders", "1")
	receive(t, first.got)
	s.stop()

	_, otherNamespace := join("test", resource.Component{ConsumerID: "shop"})
	_, otherID := join("", resource.Component{ConsumerID: "audit"})
	for _, a := range []*app{otherNamespace, otherID} {
		wantFields(t, receive(t, a.got).event, map[string]any{"data": "1"})
	}
	s, sameGroup := join("default", resource.Component{})
	s.publish("orders", "2")
	wantFields(t, receive(t, sameGroup.got).event, map[string]any{"data": "2"})

	s, prefixed := join("eu", resource.Component{TopicPrefix: "eu"})
	s.publish("orders", "3")
	wantFields(t, receive(t, prefixed.got).event, map[string]any{"data": "3", "topic": "orders"})
	receive(t, s.watch("euorders", "test"))
}

func TestScopes(t *testing.T) {
	for name, c := range map[string]struct {
		access resource.Access
		want   string // whether a and b may be used
	}{
		"none":               {resource.Access{}, "true true"},
		"scoped":             {resource.Access{Publish: []string{"a"}, Subscribe: []string{"a"}}, "true false"},
		"empty scope":        {resource.Access{Publish: []string{}, Subscribe: []string{}}, "false false"},
		"allowed":            {resource.Access{Allowed: []string{"b"}}, "false true"},
		"allowed goes first": {resource.Access{Allowed: []string{"b"}, Publish: []string{"a"}, Subscribe: []string{"a"}}, "false false"},
		"protected":          {resource.Access{Protected: []string{"a"}}, "false true"},
		"protected, scoped":  {resource.Access{Protected: []string{"a"}, Publish: []string{"a"}, Subscribe: []string{"a"}}, "true false"},
	} {
		s := startSidecar(t, setup{Options: noApp().Options, component: resource.Component{Access: c.access}})
		may := func(topic string) bool {
			status, _ := s.do("POST", "/v1.0/publish/pubsub/"+topic, nil)
			bulkStatus, _ := s.tryBulk(topic, "[]")
			_, err := s.trySubscribe(&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: topic})
			if status != bulkStatus || (err == nil) != (status == 204) || status != 204 && status != 403 {
				t.Errorf("%s, %s: %d, %d, %v", name, topic, status, bulkStatus, err)
			}
			return err == nil
		}
		if got := fmt.Sprint(may("a"), may("b")); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestWildcardsDoNotReachProtectedTopics(t *testing.T) {
	c := noApp()
	c.binder = memory.New(nil)
	c.component.Access = resource.Access{Protected: []string{"payments"}, Publish: []string{"payments", "parcels"}, Subscribe: []string{"p*"}}
	s := startSidecar(t, c)
	stream := s.subscribe("p*", "")
	s.publish("payments", "")
	s.publish("parcels", "")
	if got := stream.next().Topic; got != "parcels" {
		t.Fatalf("got a message of %s", got)
	}
	_, answer := s.do("POST", "/v1.0/publish/pubsub/parcels?metadata.deliverAfter=1s", nil)
	wantText(t, answer, "ERR_PUBSUB_REQUEST_METADATA", "lacks delay")
}

func TestConfiguration(t *testing.T) {
	c := noApp()
	c.configuration = resource.Configuration{
		SamplingRate: 1,
		AllowedAPIs:  []resource.APIRule{{Name: "publish", Version: "v1", Protocol: "http"}},
		DeniedAPIs:   []resource.APIRule{{Name: "publish", Version: "v1", Protocol: "grpc"}},
	}
	s := startSidecar(t, c)
	for request, want := range map[string]int{
		"POST /v1.0/publish/pubsub/orders": 204, "GET /v1.0/healthz": 204,
		"GET /v1.0/metadata": 404, "POST /v1.0/shutdown": 404, "POST /v1.0-alpha1/publish/bulk/pubsub/orders": 404,
	} {
		method, path, _ := strings.Cut(request, " ")
		if status, _ := s.do(method, path, nil); status != want {
			t.Errorf("%s: %d", request, status)
		}
	}
	wantCode(t, s.call("PublishEvent", order("", "")), codes.Unimplemented, "not available")
	must(t, s.call("BulkPublishEventAlpha1", bulkOf()))
	if parent := decode(t, receive(t, s.watch("orders", "test")).Body)["traceparent"].(string); len(parent) != len(traceParent) {
		t.Errorf("the trace is %q", parent)
	}
}

func TestSubscriptionsFollowTheAppsHealth(t *testing.T) {
	var well atomic.Bool
	a := startAppOn(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		if !well.Load() {
			w.WriteHeader(503)
		} else if r.URL.Path == "/dapr/subscribe" {
			_, _ = w.Write([]byte(ordersList))
		}
	}, nil)
	c := a.setup()
	c.AppHealth = &dapr.HealthCheck{Interval: time.Millisecond, Timeout: patience}
	s := startSidecar(t, c)
	for _, data := range []string{"before the first success", "after a relapse"} {
		well.Store(false)
		s.awaitMetadata("the app is unhealthy")
		s.publish("orders", data)
		if s.publish("other", "a round trip, in which a delivery could start"); len(a.got) > 0 {
			t.Fatal("an unhealthy app was called")
		}
		well.Store(true)
		wantFields(t, receive(t, a.got).event, map[string]any{"data": data})
	}

	well.Store(false)
	s.BlockShutdown(t.Context(), time.Hour)
	s.publish("orders", "still served")
}

func TestFailedBindKeepsTrying(t *testing.T) {
	a := startApp(t, ordersList, nil)
	c := a.setup()
	flaky := &unreachableBroker{Binder: newBinder(t)}
	c.binder = flaky
	s := startSidecar(t, c)
	s.awaitMetadata(`"tribus.problem: subscription to pubsub/orders":"no route to the broker"`)
	flaky.mended.Store(true)
	s.wantRoute(a, "orders", "/orders")
}

type unreachableBroker struct {
	binder.Binder
	mended atomic.Bool
}

func (b *unreachableBroker) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if !b.mended.Load() {
		return nil, errors.New("no route to the broker")
	}
	return b.Binder.BindConsumer(ctx, config, handler)
}
