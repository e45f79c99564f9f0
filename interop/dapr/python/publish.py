import json
import os

from dapr.clients import DaprClient
from dapr.clients.exceptions import DaprGrpcError

PUBSUB = "pubsub"
JSON = "application/json"

name = os.environ["APP_ID"]
orders = [json.dumps({"from": name, "answer": answer}) for answer in ("success", "retry", "drop")]

with DaprClient() as client:
    try:
        client.publish_event("missing", "orders", "lost")
    except DaprGrpcError as error:
        assert error.error_code() == "DAPR_PUBSUB_NOT_FOUND", error.json()
    else:
        raise AssertionError("an unknown component took a message")

    for order in orders:
        client.publish_event(PUBSUB, "orders", order, data_content_type=JSON)
    client.publish_event(PUBSUB, "orders", orders[0], {"cloudevent.type": "urgent"}, data_content_type=JSON)
    client.publish_event(PUBSUB, "notes", f"{name} grüßt <&>")
    client.publish_event(PUBSUB, "raw", orders[0], {"rawPayload": "true"}, data_content_type=JSON)
    failed = client.publish_events(PUBSUB, "batches", orders, data_content_type=JSON).failed_entries
    assert not failed, failed
