package dapr

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"google.golang.org/grpc"
	grpcmetadata "google.golang.org/grpc/metadata"

	"example.com/tribus/internal/door/dapr/app"
)

const (
	// forwardGrace is how long shutdown waits for forwarded calls. Some, such as a
	// watch on configuration, never end.
	forwardGrace        = time.Second
	maxIdleForwardConns = 256
)

// hopHeaders concern one connection, or are set by whatever sends the message.
var hopHeaders = []string{"Host", "Content-Length", "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Expect"}

// A forwarder passes calls to a daprd as they come, without reading them.
type forwarder struct {
	address string
	http    *http.Transport
	grpc    *grpc.ClientConn // nil if gRPC is not forwarded
	calls   phase
}

func newForwarder(opts *Options) (*forwarder, error) {
	for _, address := range []string{opts.ForwardHTTP, opts.ForwardGRPC} {
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			return nil, fmt.Errorf("cannot forward: %w", err)
		}
	}
	f := &forwarder{
		address: opts.ForwardHTTP,
		http:    &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: maxIdleForwardConns, IdleConnTimeout: time.Minute},
		calls:   newPhase(context.Background()),
	}
	if opts.ForwardGRPC == "" {
		return f, nil
	}
	var err error
	f.grpc, err = app.DialGRPC(opts.ForwardGRPC, nil, math.MaxInt32) // daprd has its own limit
	return f, err
}

func (f *forwarder) close() {
	f.calls.end()
	f.http.CloseIdleConnections()
	if f.grpc != nil {
		_ = f.grpc.Close()
	}
}

func (f *forwarder) forwardHTTP(ctx *fasthttp.RequestCtx, target *url.URL, maxBodyBytes int) *apiError {
	// The transport could still be reading a streamed body after ctx is reused.
	var body bytes.Buffer
	if err := readBody(ctx, &body, maxBodyBytes); err != nil {
		return faultMalformed.because("%v", err)
	}
	request, err := http.NewRequest(string(ctx.Method()), "http://"+f.address, &body)
	if err != nil {
		return faultMalformed.because("%v", err)
	}
	request.URL.Path, request.URL.RawPath, request.URL.RawQuery = target.Path, target.RawPath, target.RawQuery
	request.Header["User-Agent"] = nil // or Go would add its own
	for name, value := range ctx.Request.Header.All() {
		if !slices.Contains(hopHeaders, string(name)) {
			request.Header.Add(string(name), string(value))
		}
	}

	response, err := f.roundTrip(request, ctx.Conn().(*conn)) //nolint:bodyclose // fasthttp closes it
	if err != nil {
		return faultForward.because("cannot forward the call to daprd at %s: %v", f.address, err)
	}
	ctx.SetStatusCode(response.StatusCode)
	for name, values := range response.Header {
		for _, value := range values {
			if !slices.Contains(hopHeaders, name) {
				ctx.Response.Header.Add(name, value)
			}
		}
	}
	ctx.Response.ImmediateHeaderFlush = response.ContentLength < 0
	ctx.SetBodyStream(response.Body, int(response.ContentLength))
	return nil
}

// roundTrip gives up if the caller hangs up before daprd answers.
func (f *forwarder) roundTrip(request *http.Request, caller *conn) (*http.Response, error) {
	call := newPhase(f.calls)
	present, stopWatching := caller.watch(call)
	defer stopWatching()
	defer context.AfterFunc(present, call.end)()
	response, err := f.http.RoundTrip(request.WithContext(call))
	if err != nil {
		call.end()
		return nil, err
	}
	response.Body = &patientBody{response.Body, caller, call}
	return response, nil
}

// A patientBody is an answer that may go on for as long as the caller reads it.
type patientBody struct {
	io.ReadCloser
	caller net.Conn
	call   phase
}

func (b *patientBody) Close() error {
	defer b.call.end()
	return b.ReadCloser.Close()
}

func (b *patientBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_ = b.caller.SetWriteDeadline(time.Now().Add(transferTimeout))
	return n, err
}

func (f *forwarder) forwardGRPC(method string, caller grpc.ServerStream) error {
	ctx, cancel := context.WithCancel(caller.Context())
	defer cancel()
	defer context.AfterFunc(f.calls, cancel)()

	md, _ := grpcmetadata.FromIncomingContext(ctx)
	_, subtype, _ := strings.Cut(incoming(ctx, "content-type"), "+")
	md.Delete("grpc-accept-encoding") // it is we who would have to inflate the answer
	options := []grpc.CallOption{grpc.ForceCodecV2(newCodec(0)), grpc.CallContentSubtype(subtype)}
	daprd, err := f.grpc.NewStream(grpcmetadata.NewOutgoingContext(ctx, md), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method, options...)
	if err != nil {
		return err
	}

	go func() {
		// If daprd fails, reading from it says why. If the caller does, ctx ends.
		if errors.Is(copyFrames(daprd, caller), io.EOF) {
			_ = daprd.CloseSend()
		}
	}()
	if header, err := daprd.Header(); err == nil && header != nil {
		if err := caller.SendHeader(header); err != nil {
			return err
		}
	}
	err = copyFrames(caller, daprd)
	caller.SetTrailer(daprd.Trailer())
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type frameStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyFrames(to, from frameStream) error {
	for {
		var f frame
		if err := from.RecvMsg(&f); err != nil {
			return err
		}
		if err := to.SendMsg(&f); err != nil {
			return err
		}
	}
}
