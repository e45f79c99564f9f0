package dapr

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door/dapr/envelope"
)

// An apiError is a refusal in Dapr's shape. Without a Code it is plain text.
type apiError struct {
	status  int
	Code    string `json:"errorCode"`
	Message string `json:"message"`
	Details []any  `json:"details,omitempty"`
}

// resourceInfo and errorInfo are the google.rpc messages of those names.
type resourceInfo struct {
	Type         string `json:"@type"`
	ResourceType string `json:"resource_type"`
	ResourceName string `json:"resource_name"`
	Owner        string `json:"owner"`
	Description  string `json:"description"`
}

type errorInfo struct {
	Type     string            `json:"@type"`
	Domain   string            `json:"domain"`
	Reason   string            `json:"reason"`
	Metadata map[string]string `json:"metadata"`
}

func (e *apiError) write(ctx *fasthttp.RequestCtx) {
	if e.Code == "" {
		ctx.Error(e.Message+"\n", e.status)
		return
	}
	writeJSON(ctx, e.status, e)
}

func writeJSON(ctx *fasthttp.RequestCtx, status int, body any) {
	ctx.SetStatusCode(status)
	ctx.SetContentType(envelope.JSON)
	_ = json.NewEncoder(ctx).Encode(body) // plain structs, written to memory
}

// A pubsubFault is one row of Dapr's table of pub/sub errors.
type pubsubFault struct {
	status       int
	code, reason string
}

var (
	faultPubsubNotFound = pubsubFault{http.StatusNotFound, "ERR_PUBSUB_NOT_FOUND", "NOT_FOUND"}
	faultPubsubEmpty    = pubsubFault{http.StatusNotFound, "ERR_PUBSUB_EMPTY", "NAME_EMPTY"}
	faultTopicEmpty     = pubsubFault{http.StatusNotFound, "ERR_TOPIC_NAME_EMPTY", "TOPIC_NAME_EMPTY"}
	faultMetadata       = pubsubFault{http.StatusBadRequest, "ERR_PUBSUB_REQUEST_METADATA", "METADATA_DESERIALIZATION"}
	faultCloudEvent     = pubsubFault{http.StatusInternalServerError, "ERR_PUBSUB_CLOUD_EVENTS_SER", "CLOUD_EVENT_CREATION"}
	faultPublish        = pubsubFault{http.StatusInternalServerError, "ERR_PUBSUB_PUBLISH_MESSAGE", "PUBLISH_MESSAGE"}
)

func (f pubsubFault) in(pubsub, message string, metadata map[string]string) *apiError {
	const typePrefix = "type.googleapis.com/google.rpc."
	e := &apiError{status: f.status, Code: f.code, Message: message}
	if f != faultPubsubNotFound {
		e.Details = append(e.Details, resourceInfo{Type: typePrefix + "ResourceInfo", ResourceType: "pubsub", ResourceName: pubsub, Description: message})
	}
	e.Details = append(e.Details, errorInfo{Type: typePrefix + "ErrorInfo", Domain: "dapr.io", Reason: "DAPR_PUBSUB_" + f.reason, Metadata: metadata})
	return e
}

func errPublish(pubsub, topic string, err error) *apiError {
	message := fmt.Sprintf("error when publishing to topic %s in pubsub %s: %s", topic, pubsub, err)
	return faultPublish.in(pubsub, message, map[string]string{"topic": topic, "error": err.Error()})
}

func errNotImplemented(what string) *apiError {
	message := what + " is not implemented: Tribus serves only Dapr's publish and subscribe, one message at a time"
	return &apiError{status: http.StatusNotImplemented, Code: "ERR_API_UNIMPLEMENTED", Message: message}
}

func errNoEndpoint(ctx *fasthttp.RequestCtx) *apiError {
	message := fmt.Sprintf("no endpoint for %s %s", ctx.Method(), ctx.URI().PathOriginal())
	return &apiError{status: http.StatusNotFound, Code: "ERR_BAD_REQUEST", Message: message}
}

func errMalformed(err error) *apiError {
	return &apiError{status: http.StatusBadRequest, Code: "ERR_MALFORMED_REQUEST", Message: err.Error()}
}

func errUnhealthy(code, message string) *apiError {
	return &apiError{status: http.StatusInternalServerError, Code: code, Message: message}
}
