package tribus.interop;

import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.IntStream.rangeClosed;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.nats.client.ConsumeOptions;
import io.nats.client.ConsumerContext;
import io.nats.client.FetchConsumeOptions;
import io.nats.client.FetchConsumer;
import io.nats.client.JetStream;
import io.nats.client.Message;
import io.nats.client.PublishOptions;
import io.nats.client.PushSubscribeOptions;
import io.nats.client.StreamContext;
import io.nats.client.api.AckPolicy;
import io.nats.client.api.ConsumerConfiguration;
import io.nats.client.api.ConsumerInfo;
import io.nats.client.api.DeliverPolicy;
import io.nats.client.api.OrderedConsumerConfiguration;
import io.nats.client.api.PublishAck;
import io.nats.client.api.StreamConfiguration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class JetStreamTest extends Connected {
  /** One delivery of the message with a stream sequence. */
  private record Attempt(long sequence, long count) {
    static List<Attempt> of(List<Message> messages) {
      return messages.stream().map(Message::metaData)
          .map(meta -> new Attempt(meta.streamSequence(), meta.deliveredCount())).toList();
    }
  }

  @Test
  void repeatedMessageIdIsStoredOnce() throws Exception {
    StreamContext stream = stream("dedup", 0);
    PublishOptions id = PublishOptions.builder().messageId("id").build();
    assertFalse(nc.jetStream().publish("dedup.a", bytes("first"), id).isDuplicate());
    PublishAck again = nc.jetStream().publish("dedup.a", bytes("again"), id);
    assertTrue(again.isDuplicate());
    assertEquals(1, again.getSeqno());
    assertEquals("first", text(stream.getLastMessage("dedup.a").getData()));
  }

  @Test
  void publishIsStoredOnlyIfItsExpectationsHold() throws Exception {
    stream("expect", 2);
    assertRefused(10060, () -> publishOdd(PublishOptions.builder().expectedStream("other")));
    assertRefused(10070, () -> publishOdd(PublishOptions.builder().expectedLastMsgId("other")));
    assertRefused(10071, () -> publishOdd(PublishOptions.builder().expectedLastSequence(1)));
    assertRefused(10071, () -> publishOdd(PublishOptions.builder().expectedLastSubjectSequence(2)));
    var met = PublishOptions.builder().expectedStream("expect").expectedLastSequence(2).expectedLastSubjectSequence(1);
    assertEquals(3, publishOdd(met).getSeqno());
  }

  @Test
  void whatDoesNotExistIsReported() throws Exception {
    StreamContext stream = stream("missing", 0);
    assertRefused(10059, () -> nc.getStreamContext("other"));
    assertRefused(10014, () -> stream.getConsumerContext("other"));
    assertRefused(10037, () -> stream.getMessage(1));
  }

  @Test
  void fetchRedeliversWhatWasNackedAndNothingElse() throws Exception {
    ConsumerContext consumer = stream("fetch", 4).createOrUpdateConsumer(worker().build());
    List<Message> batch = fetch(consumer, 3);
    assertEquals(List.of(3L, 2L, 1L), batch.stream().map(m -> m.metaData().pendingCount()).toList());
    batch.get(0).nak();
    batch.get(1).term();
    batch.get(2).ackSync(PATIENCE);

    List<Message> rest = fetch(consumer, 2);
    assertEquals(List.of(new Attempt(1, 2), new Attempt(4, 1)), Attempt.of(rest));
    for (Message message : rest) {
      message.ackSync(PATIENCE);
    }
    assertNull(consumer.next(1000));
    assertFinished(consumer.getConsumerInfo(), 4);
  }

  @Test
  void messageComesAgainWhenItsAckWaitRunsOut() throws Exception {
    ConsumerContext consumer = stream("ackwait", 1).createOrUpdateConsumer(worker().ackWait(200).build());
    assertEquals(List.of(new Attempt(1, 1), new Attempt(1, 2)), Attempt.of(take(2, () -> consumer.next(PATIENCE))));
  }

  @Test
  void consumeHandlesEachMessageOnce() throws Exception {
    ConsumerContext consumer = stream("consume", 200).createOrUpdateConsumer(worker().build());
    var delivered = new LinkedBlockingQueue<Message>();
    var consuming = consumer.consume(ConsumeOptions.builder().batchSize(16).build(), delivered::add);
    List<Message> handled = new ArrayList<>();
    for (int i = 0; i < 204; i++) {
      Message message = take(1, () -> delivered.poll(PATIENCE.toSeconds(), SECONDS)).get(0);
      if (message.metaData().streamSequence() % 50 == 0 && message.metaData().deliveredCount() == 1) {
        message.nak();
      } else {
        message.ackSync(PATIENCE);
        handled.add(message);
      }
    }
    consuming.close();
    assertEquals(
        rangeClosed(1, 200).mapToObj(n -> new Attempt(n, n % 50 == 0 ? 2 : 1)).toList(),
        Attempt.of(handled).stream().sorted(Comparator.comparing(Attempt::sequence)).toList());
    assertFinished(consumer.getConsumerInfo(), 200);
  }

  @Test
  void pushConsumerDeliversTheBacklogAndThenTheNews() throws Exception {
    stream("push", 4);
    var options = PushSubscribeOptions.builder().configuration(worker().build()).build();
    var subscription = nc.jetStream().subscribe("push.even", options);
    List<Message> backlog = take(2, () -> subscription.nextMessage(PATIENCE));
    assertEquals(List.of(new Attempt(2, 1), new Attempt(4, 1)), Attempt.of(backlog));
    backlog.get(1).nak();
    assertEquals(List.of(new Attempt(4, 2)), Attempt.of(take(1, () -> subscription.nextMessage(PATIENCE))));
    nc.jetStream().publish("push.even", null);
    assertEquals(List.of(new Attempt(5, 1)), Attempt.of(take(1, () -> subscription.nextMessage(PATIENCE))));
    assertTrue(subscription.getConsumerInfo().isPushBound());
  }

  @Test
  void orderedConsumerReadsFromASequenceInOrder() throws Exception {
    var config = new OrderedConsumerConfiguration()
        .filterSubject("ordered.even").deliverPolicy(DeliverPolicy.ByStartSequence).startSequence(101);
    var messages = stream("ordered", 300).createOrderedConsumer(config)
        .iterate(ConsumeOptions.builder().batchSize(32).build());
    assertEquals(
        rangeClosed(51, 150).mapToObj(n -> new Attempt(2 * n, 1)).toList(),
        Attempt.of(take(100, () -> messages.nextMessage(PATIENCE))));
    messages.close();
  }

  /** Makes a stream of count messages, on NAME.odd and NAME.even in turn. */
  private StreamContext stream(String name, int count) throws Exception {
    nc.jetStreamManagement().addStream(StreamConfiguration.builder().name(name).subjects(name + ".>").build());
    JetStream js = nc.jetStream();
    for (int n = 1; n <= count; n++) {
      js.publish(name + (n % 2 == 0 ? ".even" : ".odd"), bytes(n));
    }
    return js.getStreamContext(name);
  }

  private PublishAck publishOdd(PublishOptions.Builder options) throws Exception {
    return nc.jetStream().publish("expect.odd", bytes(""), options.build());
  }

  private static ConsumerConfiguration.Builder worker() {
    return ConsumerConfiguration.builder()
        .durable("worker").ackPolicy(AckPolicy.Explicit).ackWait(PATIENCE.multipliedBy(10));
  }

  private static List<Message> fetch(ConsumerContext consumer, int count) throws Exception {
    FetchConsumer batch =
        consumer.fetch(FetchConsumeOptions.builder().maxMessages(count).expiresIn(PATIENCE.toMillis()).build());
    return take(count, batch::nextMessage);
  }

  private static void assertFinished(ConsumerInfo info, long lastSequence) {
    assertEquals(
        List.of(lastSequence, 0L, 0L),
        List.of(info.getAckFloor().getStreamSequence(), info.getNumAckPending(), info.getNumPending()));
  }
}
