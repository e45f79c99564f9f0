package dapr

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"example.com/tribus/internal/door/dapr/envelope"
)

// A fault is one row of Dapr's table of errors. Only those of pub/sub have a
// reason, and with it details.
type fault struct {
	status       int
	grpc         codes.Code
	code, reason string
}

var (
	faultPubsubNotFound = fault{http.StatusNotFound, codes.InvalidArgument, "ERR_PUBSUB_NOT_FOUND", "NOT_FOUND"}
	faultPubsubEmpty    = fault{http.StatusNotFound, codes.InvalidArgument, "ERR_PUBSUB_EMPTY", "NAME_EMPTY"}
	faultTopicEmpty     = fault{http.StatusNotFound, codes.InvalidArgument, "ERR_TOPIC_NAME_EMPTY", "TOPIC_NAME_EMPTY"}
	faultMetadata       = fault{http.StatusBadRequest, codes.InvalidArgument, "ERR_PUBSUB_REQUEST_METADATA", "METADATA_DESERIALIZATION"}
	faultCloudEvent     = fault{http.StatusInternalServerError, codes.InvalidArgument, "ERR_PUBSUB_CLOUD_EVENTS_SER", "CLOUD_EVENT_CREATION"}
	faultBulkSyntax     = fault{http.StatusBadRequest, codes.InvalidArgument, "ERR_PUBSUB_EVENTS_SER", "UNMARSHAL_EVENTS"}
	faultBulkEvent      = fault{http.StatusBadRequest, codes.InvalidArgument, "ERR_PUBSUB_EVENTS_SER", "MARSHAL_ENVELOPE"}
	faultBulkEntries    = fault{http.StatusBadRequest, codes.InvalidArgument, "ERR_PUBSUB_EVENTS_SER", "MARSHAL_EVENTS"}
	faultForbidden      = fault{http.StatusForbidden, codes.PermissionDenied, "ERR_PUBSUB_FORBIDDEN", "FORBIDDEN"}
	faultPublish        = fault{http.StatusInternalServerError, codes.Internal, "ERR_PUBSUB_PUBLISH_MESSAGE", "PUBLISH_MESSAGE"}

	faultMalformed     = fault{http.StatusBadRequest, codes.InvalidArgument, "ERR_MALFORMED_REQUEST", ""}
	faultUnimplemented = fault{http.StatusNotImplemented, codes.Unimplemented, "ERR_API_UNIMPLEMENTED", ""}
	faultNoEndpoint    = fault{status: http.StatusNotFound, code: "ERR_BAD_REQUEST"}
	faultBrowser       = fault{status: http.StatusForbidden, code: "ERR_FORBIDDEN"}
	faultNotReady      = fault{status: http.StatusInternalServerError, code: "ERR_HEALTH_NOT_READY"}
	faultOtherApp      = fault{status: http.StatusInternalServerError, code: "ERR_HEALTH_APPID_NOT_MATCH"}
	faultForward       = fault{status: http.StatusBadGateway, code: "ERR_FORWARD"}
	faultNoSubscriber  = fault{status: http.StatusNotFound, code: "ERR_SUBSCRIPTION_NOT_FOUND"}
	faultReplay        = fault{status: http.StatusInternalServerError, code: "ERR_REPLAY"}
	faultToken         = fault{status: http.StatusUnauthorized} // plain text
)

// An apiError is a refusal in Dapr's shape, for either protocol.
type apiError struct {
	fault
	message  string
	pubsub   string
	metadata map[string]string
}

func (f fault) because(format string, args ...any) *apiError {
	return &apiError{fault: f, message: fmt.Sprintf(format, args...)}
}

// about sets the details.
func (e *apiError) about(pubsub string, metadata map[string]string) *apiError {
	e.pubsub, e.metadata = pubsub, metadata
	return e
}

func errNotImplemented(what string) *apiError {
	return faultUnimplemented.because("%s is not implemented: Tribus serves only Dapr's publish and subscribe, and --forward-to passes the rest to a daprd", what)
}

const (
	errorDomain  = "dapr.io"
	reasonPrefix = "DAPR_PUBSUB_"
	resourceType = "pubsub"
)

func (e *apiError) hasResource() bool { return e.reason != "" && e.fault != faultPubsubNotFound }

func (e *apiError) write(ctx *fasthttp.RequestCtx) {
	if e.code == "" {
		ctx.Error(e.message+"\n", e.status)
		return
	}
	const typePrefix = "type.googleapis.com/google.rpc."
	body := struct {
		Code    string           `json:"errorCode"`
		Message string           `json:"message"`
		Details []map[string]any `json:"details,omitempty"`
	}{Code: e.code, Message: e.message}
	if e.hasResource() {
		body.Details = append(body.Details, map[string]any{
			"@type": typePrefix + "ResourceInfo", "resource_type": resourceType, "resource_name": e.pubsub, "owner": "", "description": e.message,
		})
	}
	if e.reason != "" {
		body.Details = append(body.Details, map[string]any{
			"@type": typePrefix + "ErrorInfo", "domain": errorDomain, "reason": reasonPrefix + e.reason, "metadata": e.metadata,
		})
	}
	writeJSON(ctx, e.status, body)
}

func writeJSON(ctx *fasthttp.RequestCtx, status int, body any) {
	text, _ := json.Marshal(body) // plain structs and maps
	ctx.SetStatusCode(status)
	ctx.SetContentType(envelope.JSON)
	ctx.SetBody(text)
}

// asGRPC returns the error of a gRPC call, which is nil if e is.
func (e *apiError) asGRPC() error {
	if e == nil {
		return nil
	}
	plain := status.New(e.grpc, e.message)
	if e.reason == "" {
		return plain.Err()
	}
	info := &errdetails.ErrorInfo{Domain: errorDomain, Reason: reasonPrefix + e.reason}
	details := []protoadapt.MessageV1{info}
	if e.hasResource() {
		info.Metadata = e.metadata
		details = []protoadapt.MessageV1{&errdetails.ResourceInfo{ResourceType: resourceType, ResourceName: e.pubsub, Description: e.message}, info}
	}
	detailed, err := plain.WithDetails(details...)
	if err != nil {
		return plain.Err() // a broker's error was not UTF-8
	}
	return detailed.Err()
}
