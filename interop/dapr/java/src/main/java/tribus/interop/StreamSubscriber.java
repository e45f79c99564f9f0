package tribus.interop;

import io.dapr.client.DaprClientBuilder;
import io.dapr.client.DaprPreviewClient;
import io.dapr.client.SubscriptionListener;
import io.dapr.client.domain.CloudEvent;
import io.dapr.utils.TypeRef;
import java.nio.charset.StandardCharsets;
import java.util.function.Function;
import reactor.core.publisher.Mono;

public final class StreamSubscriber {
  private StreamSubscriber() {}

  public static void main(String[] args) throws InterruptedException {
    DaprPreviewClient client = new DaprClientBuilder().buildPreviewClient();
    // For a String the SDK would want JSON.
    subscribe(client, "notes", byte[].class, text -> Handlers.note(new String(text, StandardCharsets.UTF_8)));
    subscribe(client, "orders", Order.class, order -> Handlers.order("orders", order));
    subscribe(client, "batches", Order.class, order -> Handlers.order("batches", order));
    Thread.currentThread().join();
  }

  // Only the deprecated form lets a handler answer.
  @SuppressWarnings("deprecation")
  private static <T> void subscribe(DaprPreviewClient client, String topic, Class<T> type, Function<T, String> handler) {
    client.subscribeToEvents(Handlers.PUBSUB, topic, new SubscriptionListener<T>() {
      @Override
      public Mono<Status> onEvent(CloudEvent<T> event) {
        return Mono.just(Status.valueOf(handler.apply(event.getData())));
      }

      @Override
      public void onError(RuntimeException e) {
        e.printStackTrace();
        System.exit(1);
      }
    }, TypeRef.get(type));
  }
}
