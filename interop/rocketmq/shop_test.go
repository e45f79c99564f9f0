//go:build interop

package rocketmq

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

// A shop is examples/spring-cloud-stream, running.
type shop struct {
	*binarytest.Process
	url string
}

var listening = regexp.MustCompile(`Tomcat started on port (\d+)`)

func openShop(t *testing.T, s server) shop {
	p := binarytest.Spawn(t, s.java(context.Background(), t, "../../examples/spring-cloud-stream", "com.example.shop.Shop", "--server.port=0"))
	eventually(t, "the shop has started", func() bool {
		p.ExpectRunning()
		return strings.Contains(p.Stdout.String(), "Started Shop")
	})
	return shop{p, "http://127.0.0.1:" + listening.FindStringSubmatch(p.Stdout.String())[1]}
}

// post succeeds if the broker acknowledged the message.
func (s shop) post(format string, args ...any) error {
	path := fmt.Sprintf(format, args...)
	response, err := (&http.Client{Timeout: patience}).Post(s.url+path, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("POST %s: %s", path, response.Status)
	}
	return nil
}

// logged returns what the shop's consumers have logged after this verb, in order.
func (s shop) logged(verb string) (texts []string) {
	for line := range strings.Lines(s.Stdout.String()) {
		if _, text, ok := strings.Cut(line, " : "+verb+": "); ok && strings.HasSuffix(text, "\n") {
			texts = append(texts, strings.TrimSpace(text))
		}
	}
	return texts
}

// await waits until the shop has logged each of these texts after the verb.
func (s shop) await(t *testing.T, verb string, texts ...string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the shop has %s all %d", verb, len(texts)), func() bool {
		s.ExpectRunning()
		logged := s.logged(verb)
		return !slices.ContainsFunc(texts, func(text string) bool { return !slices.Contains(logged, text) })
	})
}

func (s shop) expectInOrder(t *testing.T) {
	t.Helper()
	expectStepsInOrder(t, s.logged("tracked"))
}

// expectStepsInOrder checks that each parcel's steps, which count from 0, first came in that order.
func expectStepsInOrder(t *testing.T, steps []string) {
	t.Helper()
	next := map[string]int{}
	for _, text := range steps {
		var parcel string
		var step int
		_, err := fmt.Sscan(text, &parcel, &step)
		must(t, err)
		if step > next[parcel] {
			t.Fatalf("parcel %s: step %d came before step %d", parcel, step, next[parcel])
		}
		next[parcel] = max(next[parcel], step+1)
	}
}

func TestShop(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	if *upstream { // The binder needs a partitioned topic's route when it starts.
		s.mqadmin(t, "updateTopic -c DefaultCluster -t parcels -r 4 -w 4")
	}
	shop := openShop(t, s)

	due := time.Now().Add(time.Second)
	must(t, shop.post("/reminders?text=tea&level=1"))
	shop.await(t, "reminded", "tea")
	if early := time.Until(due); early > 0 {
		t.Errorf("the reminder came %v early", early)
	}

	must(t, shop.post("/emails?to=buyer@example.com"))
	must(t, shop.post("/emails?to=nobody"))
	must(t, shop.post("/payments?id=refused&cents=0"))
	must(t, shop.post("/payments?id=small&cents=500"))
	must(t, shop.post("/payments?id=large&cents=500000"))
	var steps []string
	for i := range 80 {
		must(t, shop.post("/parcels?id=p%d&step=%d", i%8, i/8))
		steps = append(steps, fmt.Sprintf("p%d %d", i%8, i/8))
	}

	shop.await(t, "tracked", steps...)
	shop.expectInOrder(t)
	shop.await(t, "mailed", "buyer@example.com")
	shop.await(t, "paid", "small", "large")
	shop.await(t, "undeliverable", "nobody")
	if attempts := len(shop.logged("bounced")); attempts != 3 {
		t.Errorf("the bad address was tried %d times, want 3", attempts)
	}
	if slices.Contains(shop.logged("paid"), "refused") {
		t.Error("a payment that was rolled back was delivered")
	}
}
