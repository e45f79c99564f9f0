package tribus.interop;

import static tribus.interop.Handlers.PUBSUB;

import io.dapr.client.DaprClient;
import io.dapr.client.DaprClientBuilder;
import io.dapr.client.DaprPreviewClient;
import io.dapr.exceptions.DaprException;
import java.util.List;
import java.util.Map;

public final class Publisher {
  private Publisher() {}

  public static void main(String[] args) {
    String from = System.getenv("APP_ID");
    Order success = new Order(from, "success");
    List<Order> orders = List.of(success, new Order(from, "retry"), new Order(from, "drop"));

    DaprClient client = new DaprClientBuilder().build();
    client.waitForSidecar(60_000).block();
    expectRefusal(client);
    for (Order order : orders) {
      client.publishEvent(PUBSUB, "orders", order).block();
    }
    client.publishEvent(PUBSUB, "orders", success, Map.of("cloudevent.type", "urgent")).block();
    client.publishEvent(PUBSUB, "raw", success, Map.of("rawPayload", "true")).block();

    DaprPreviewClient preview = new DaprClientBuilder().buildPreviewClient();
    publishAll(preview, "batches", "application/json", orders);
    // A single publish would put quotes round the text.
    publishAll(preview, "notes", "text/plain", List.of(from + " grüßt <&>"));
    // Closing the clients would leave their HTTP threads running.
    System.exit(0);
  }

  private static <T> void publishAll(DaprPreviewClient client, String topic, String contentType, List<T> events) {
    var failed = client.publishEvents(PUBSUB, topic, contentType, events).block().getFailedEntries();
    if (!failed.isEmpty()) {
      throw new AssertionError(failed.get(0).getErrorMessage());
    }
  }

  private static void expectRefusal(DaprClient client) {
    try {
      client.publishEvent("missing", "orders", "lost").block();
    } catch (DaprException e) {
      if (e.getErrorCode().equals("INVALID_ARGUMENT")) {
        return;
      }
      throw e;
    }
    throw new AssertionError("an unknown component took a message");
  }
}
