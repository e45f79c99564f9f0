package tribus.interop;

import static java.util.stream.IntStream.range;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.nats.client.JetStreamStatusException;
import io.nats.client.Message;
import io.nats.client.Subscription;
import io.nats.client.impl.Headers;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CoreTest extends Connected {
  @Test
  void wildcardSubscriptionGetsBodiesAndHeadersAsSent() throws Exception {
    Subscription subscription = nc.subscribe("news.*.today");
    Headers headers = new Headers().add("Trace-Id", "a", "b").add("lower-case", "kept");
    nc.publish("news.eu.yesterday", bytes("no match"));
    nc.publish("news.eu.today", headers, bytes("grüße\r\nPING\r\n"));
    nc.publish("news.us.today", null);

    List<Message> got = take(2, () -> subscription.nextMessage(PATIENCE));
    assertEquals(List.of("news.eu.today", "news.us.today"), got.stream().map(Message::getSubject).toList());
    assertEquals(List.of("grüße\r\nPING\r\n", ""), got.stream().map(m -> text(m.getData())).toList());
    assertEquals(headers, got.get(0).getHeaders());
    assertFalse(got.get(1).hasHeaders());
  }

  @Test
  void eachRequestGetsItsOwnReply() {
    nc.createDispatcher(m -> nc.publish(m.getReplyTo(), bytes(2 * number(m)))).subscribe("double");
    var replies = range(0, 50).mapToObj(n -> nc.requestWithTimeout("double", bytes(n), PATIENCE)).toList();
    assertEquals(
        range(0, 50).mapToObj(n -> 2 * n).toList(), replies.stream().map(reply -> number(reply.join())).toList());
  }

  @Test
  void requestThatNobodyHearsFailsWithNoResponders() {
    var failure = assertThrows(ExecutionException.class, nc.requestWithTimeout("nobody", null, PATIENCE)::get);
    assertEquals(503, assertInstanceOf(JetStreamStatusException.class, failure.getCause()).getStatus().getCode());
  }

  @Test
  void queueGroupSharesOneCopyOfEachMessage() throws Exception {
    Subscription a = nc.subscribe("jobs", "workers");
    Subscription b = nc.subscribe("jobs", "workers");
    Subscription plain = nc.subscribe("jobs");
    Subscription end = nc.subscribe("end");
    List<Integer> jobs = range(0, 200).boxed().toList();
    jobs.forEach(n -> nc.publish("jobs", bytes(n)));
    nc.publish("end", null);
    take(1, () -> end.nextMessage(PATIENCE));

    List<Integer> ofA = pending(a);
    List<Integer> ofB = pending(b);
    assertFalse(ofA.isEmpty() || ofB.isEmpty(), "a member got nothing");
    assertEquals(jobs, Stream.concat(ofA.stream(), ofB.stream()).sorted().toList());
    assertEquals(jobs, pending(plain));
  }

  private static List<Integer> pending(Subscription subscription) throws Exception {
    return take((int) subscription.getPendingMessageCount(), () -> number(subscription.nextMessage(PATIENCE)));
  }

  private static int number(Message message) {
    return Integer.parseInt(text(message.getData()));
  }
}
