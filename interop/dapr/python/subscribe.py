import base64
import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from dapr.clients.grpc._response import TopicEventResponse
from dapr.common.pubsub.subscription import SubscriptionMessage

PUBSUB = "pubsub"
DEAD = "dead-" + os.environ["APP_ID"]


class Subscription(NamedTuple):
    handler: str
    topic: str
    metadata: dict[str, str] = {}
    dead_letter_topic: str | None = None


SUBSCRIPTIONS = [
    Subscription("orders", "orders", dead_letter_topic=DEAD),
    Subscription("notes", "notes"),
    Subscription("raw", "raw", {"rawPayload": "true"}),
    Subscription("batches", "batches", dead_letter_topic=DEAD),
    Subscription("dead", DEAD),
]

seen: set[str] = set()
output = threading.Lock()


def handle(handler: str, data: str) -> str:
    """Reports an event, and returns the answer that it asks for."""
    answer = "success"
    if handler != "notes":
        order = json.loads(data)
        answer, data = order["answer"], "{from} {answer}".format_map(order)
    line = f"handled {handler} {data}"
    with output:
        print(line, flush=True)
        again = line in seen
        seen.add(line)
    return "success" if again or handler == "dead" else answer


def message_handler(name: str) -> Callable[[SubscriptionMessage], TopicEventResponse]:
    def on_message(message: SubscriptionMessage) -> TopicEventResponse:
        return TopicEventResponse(handle(name, message.raw_data().decode()))

    return on_message


def envelope_handler(name: str) -> Callable[[dict[str, Any]], dict[str, str]]:
    def on_envelope(envelope: dict[str, Any]) -> dict[str, str]:
        data = base64.b64decode(envelope["data_base64"]).decode() if name == "raw" else envelope["data"]
        return {"status": handle(name, data if isinstance(data, str) else json.dumps(data)).upper()}

    return on_envelope


def serve_http() -> None:
    import uvicorn
    from dapr.ext.fastapi import DaprApp
    from fastapi import FastAPI

    app = FastAPI()
    dapr = DaprApp(app)
    for s in SUBSCRIPTIONS:
        dapr.subscribe(PUBSUB, s.topic, s.metadata, dead_letter_topic=s.dead_letter_topic)(envelope_handler(s.handler))
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ["APP_PORT"]), log_level="warning")


def serve_grpc() -> None:
    from dapr.ext.grpc import App, Rule

    app = App()
    for s in SUBSCRIPTIONS:
        # Only with that option does the SDK declare the default route that a rule needs.
        subscribe = app.subscribe(PUBSUB, s.topic, s.metadata, s.dead_letter_topic, disable_topic_validation=s.topic == "orders")
        subscribe(message_handler(s.handler))
    app.subscribe(PUBSUB, "orders", rule=Rule('event.type == "urgent"', 1))(message_handler("urgent"))
    app.run(int(os.environ["APP_PORT"]), "127.0.0.1")


def stream() -> None:
    from dapr.clients import DaprClient

    with DaprClient() as client:
        for s in SUBSCRIPTIONS:
            # The SDK declares a tuple for the metadata, but needs a mapping.
            metadata: Any = s.metadata
            client.subscribe_with_handler(PUBSUB, s.topic, message_handler(s.handler), metadata, s.dead_letter_topic)
        threading.Event().wait()


{"http": serve_http, "grpc": serve_grpc, "stream": stream}[sys.argv[1]]()
