package dapr_test

import (
	"net"

	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/tribus/internal/door/dapr/resource"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

func TestForwardHTTP(t *testing.T) {
	daprd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Etag"] = []string{"7"}
		w.WriteHeader(409)
		_, _ = fmt.Fprintln(w, r.Method, r.RequestURI, r.Header["Dapr-Api-Token"], r.Header["Content-Type"], r.Header["X"], string(body))
		if r.URL.Path == "/endless" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	defer daprd.Close()
	c := noApp()
	c.ForwardHTTP, c.APIToken = daprd.Listener.Addr().String(), "secret"
	s := startSidecar(t, c)

	const target = "/v1.0/state/store/a%2Fb//c?x=1+2"
	code, answer := s.do("PUT", target, strings.NewReader("hi"), "dapr-api-token", "secret", "Content-Type", "a/b", "X", "1", "X", "2")
	if want := "PUT " + target + " [secret] [a/b] [1 2] hi\n"; code != 409 || answer != want {
		t.Errorf("got %d %s", code, answer)
	}
	if code, _ := s.do("GET", target, nil); code != 401 {
		t.Errorf("without the token: %d", code)
	}
	s.publish("orders", "ours", "dapr-api-token", "secret")

	request, _ := http.NewRequest("GET", "http://"+s.address+"/endless", nil)
	request.Header.Set("dapr-api-token", "secret")
	response, err := s.client.Do(request)
	must(t, err)
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); err != nil || line != "GET /endless [secret] [] [] \n" || response.Header.Get("Etag") != "7" {
		t.Errorf("got %q, %v, %v", line, err, response.Header)
	}
	s.stop()
}

func TestForwardToAStoppedDaprd(t *testing.T) {
	gone := listen(t, "127.0.0.1:0")
	c := noApp()
	c.ForwardHTTP, c.ForwardGRPC = gone.Addr().String(), gone.Addr().String()
	s := startSidecar(t, c)
	must(t, gone.Close())
	if code, answer := s.do("GET", "/v1.0/state/store/key", nil); code != 502 || !strings.Contains(answer, c.ForwardHTTP) {
		t.Errorf("got %d %s", code, answer)
	}
	wantCode(t, s.call("GetState", new(pb.Empty)), codes.Unavailable, c.ForwardGRPC)
}

func TestForwardGRPC(t *testing.T) {
	daprd := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		_ = stream.SetHeader(metadata.MD{"echo": metadata.ValueFromIncomingContext(stream.Context(), "dapr-app-id")})
		stream.SetTrailer(metadata.Pairs("method", method))
		for {
			var m pb.SetMetadataRequest
			if errors.Is(stream.RecvMsg(&m), io.EOF) {
				return status.Error(codes.Aborted, "that was all")
			}
			if err := stream.SendMsg(&m); err != nil {
				return err
			}
		}
	}))
	ln := listen(t, "127.0.0.1:0")
	go func() { _ = daprd.Serve(ln) }()
	defer daprd.Stop()
	c := noApp()
	c.ForwardGRPC = ln.Addr().String()
	s := startSidecar(t, c)

	for _, method := range []string{"/" + pb.Service + "/SaveState", "/bank.Accounts/Watch"} {
		stream, err := s.grpc.NewStream(s.context("dapr-app-id", "bank"), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method)
		must(t, err)
		var echo pb.SetMetadataRequest
		for _, key := range []string{"a", "b"} {
			must(t, errors.Join(stream.SendMsg(&pb.SetMetadataRequest{Key: key}), stream.RecvMsg(&echo)))
			wantText(t, echo.Key, key)
		}
		must(t, stream.CloseSend())
		wantCode(t, stream.RecvMsg(&echo), codes.Aborted, "that was all")
		header, _ := stream.Header()
		wantText(t, fmt.Sprint(header.Get("echo"), stream.Trailer().Get("method")), "[bank] ["+method+"]")
	}
}

func TestForwardingIsNoWayRoundTheAPILists(t *testing.T) {
	daprd := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer daprd.Close()
	rule := func(name string) resource.APIRule {
		return resource.APIRule{Name: name, Version: "v1", Protocol: "http"}
	}
	for _, lists := range []resource.Configuration{
		{AllowedAPIs: []resource.APIRule{rule("state"), rule("publish")}},
		{DeniedAPIs: []resource.APIRule{rule("secrets"), rule("invoke")}},
	} {
		c := noApp()
		c.ForwardHTTP, c.configuration = daprd.Listener.Addr().String(), lists
		s := startSidecar(t, c)
		for _, test := range []struct {
			path, header string
			want         int
		}{
			{`/v1.0/state/store/a||b`, "X: 1", 200},
			{`/v1.0/state/store/key`, "Authorization: Basic dXNlcjpwYXNz", 200},
			{`/v1.0/secrets/store/key`, "X: 1", 404},
			// A byte that needs escaping makes Go write the whole path anew.
			{`/v1.0/%73ecrets/store/key/"/..`, "X: 1", 404},
			{`/v1.0/state/%2e%2e/secrets/store/key/"/..`, "X: 1", 404},
			{`/v1.0/state/x#/../../secrets/store/key`, "X: 1", 404},
			{`/v1.0/state/%2e%2e/publish/pubsub/orders/"/..`, "X: 1", 404},
			{`/pay`, "dapr-app-id: bank", 404},
			{`/v1.0/state/a/b/c/d`, "dapr-app-id: bank", 404},
			{`/v1.0/state/a/b/c/d`, "Authorization: Basic ZGFwci1hcHAtaWQ6YmFuaw==", 404},
		} {
			conn, err := net.Dial("tcp", s.address)
			must(t, err)
			_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", test.path, test.header)
			must(t, err)
			line, err := bufio.NewReader(conn).ReadString('\n')
			if must(t, errors.Join(err, conn.Close())); !strings.HasPrefix(line, fmt.Sprint("HTTP/1.1 ", test.want)) {
				t.Errorf("%s with %s: %s", test.path, test.header, line)
			}
		}
	}
}

func TestForwardedCallEndsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	ended := make(chan struct{})
	daprd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		close(ended)
	}))
	t.Cleanup(daprd.Close)
	c := noApp()
	c.ForwardHTTP = daprd.Listener.Addr().String()
	s := startSidecar(t, c)
	request, _ := http.NewRequestWithContext(ctx, "GET", "http://"+s.address+"/v1.0/invoke/bank/method/slow", nil)
	if _, err := s.client.Do(request); err == nil { //nolint:bodyclose // there is none
		t.Fatal("the call was answered")
	}
	receive(t, ended)
}
