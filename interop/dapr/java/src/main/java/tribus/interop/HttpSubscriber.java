package tribus.interop;

import static tribus.interop.Handlers.PUBSUB;

import io.dapr.Rule;
import io.dapr.Topic;
import io.dapr.client.domain.BulkSubscribeAppResponse;
import io.dapr.client.domain.BulkSubscribeAppResponseEntry;
import io.dapr.client.domain.BulkSubscribeAppResponseStatus;
import io.dapr.client.domain.BulkSubscribeMessage;
import io.dapr.client.domain.CloudEvent;
import io.dapr.springboot.annotations.BulkSubscribe;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class HttpSubscriber {
  private static final String DEAD = "dead-${APP_ID}";

  public static void main(String[] args) {
    SpringApplication.run(HttpSubscriber.class, "--server.address=127.0.0.1", "--server.port=${APP_PORT}");
  }

  @Topic(pubsubName = PUBSUB, name = "orders", deadLetterTopic = DEAD)
  @PostMapping("/orders")
  public Map<String, String> orders(@RequestBody CloudEvent<Order> event) {
    return status(Handlers.order("orders", event.getData()));
  }

  @Topic(pubsubName = PUBSUB, name = "orders", deadLetterTopic = DEAD, rule = @Rule(match = Handlers.URGENT, priority = 1))
  @PostMapping("/urgent")
  public Map<String, String> urgent(@RequestBody CloudEvent<Order> event) {
    return status(Handlers.order("urgent", event.getData()));
  }

  @Topic(pubsubName = PUBSUB, name = "notes")
  @PostMapping("/notes")
  public Map<String, String> notes(@RequestBody CloudEvent<String> event) {
    return status(Handlers.note(event.getData()));
  }

  @Topic(pubsubName = PUBSUB, name = "raw", metadata = "{\"rawPayload\": \"true\"}")
  @PostMapping("/raw")
  public Map<String, String> raw(@RequestBody CloudEvent<Void> event) {
    return status(Handlers.order("raw", event.getBinaryData()));
  }

  @BulkSubscribe(maxMessagesCount = 4, maxAwaitDurationMs = 50)
  @Topic(pubsubName = PUBSUB, name = "batches", deadLetterTopic = DEAD)
  @PostMapping("/batches")
  public BulkSubscribeAppResponse batches(@RequestBody BulkSubscribeMessage<CloudEvent<Order>> batch) {
    return new BulkSubscribeAppResponse(batch.getEntries().stream().map(entry -> {
      String answer = Handlers.order("batches", entry.getEvent().getData());
      return new BulkSubscribeAppResponseEntry(entry.getEntryId(), BulkSubscribeAppResponseStatus.valueOf(answer));
    }).toList());
  }

  @Topic(pubsubName = PUBSUB, name = DEAD)
  @PostMapping("/dead")
  public Map<String, String> dead(@RequestBody CloudEvent<Order> event) {
    return status(Handlers.order("dead", event.getData()));
  }

  private static Map<String, String> status(String answer) {
    return Map.of("status", answer);
  }
}
