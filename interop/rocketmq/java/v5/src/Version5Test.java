package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What the 5.x remoting client adds to 4.9. */
class Version5Test extends RemotingScenario {
    private Message timer(String body, long due) {
        Message message = message(body);
        message.setDeliverTimeMs(due);
        return message;
    }

    @Test
    void timersFireByTimeAndNeverEarly() throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        Inbox<MessageExt> inbox = listen(pushConsumer());
        producer.send(timer("tomorrow", wholeSecondsAhead(86_400)));
        producer.send(timer("past", 1000));
        long due = wholeSecondsAhead(2);
        producer.send(timer("soon", due));
        assertEquals(List.of("past", "soon"), bodies(inbox.take(2)));
        assertNotBefore(due);

        Message relative = message("relative");
        relative.setDelayTimeSec(2);
        due = wholeSecondsAhead(0);
        producer.send(relative);
        assertEquals("relative", body(inbox.take()));
        assertNotBefore(due);
    }

    @Test
    void recalledTimerNeverFires() throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        // A recall that came too late is refused, and is tried again with more room.
        for (int seconds = 3; ; seconds *= 2) {
            long due = wholeSecondsAhead(seconds);
            String body = "recalled " + seconds;
            SendResult sent = producer.send(timer(body, due));
            try {
                assertEquals(sent.getMsgId(), producer.recallMessage(topic, sent.getRecallHandle()));
            } catch (MQBrokerException e) {
                assertTrue(System.currentTimeMillis() >= due - 1000, e.toString());
                continue;
            }
            producer.send(timer("kept", due + 1000));
            Inbox<MessageExt> inbox = listen(pushConsumer());
            for (String got = body(inbox.take()); !got.equals("kept"); got = body(inbox.take())) {
                assertNotEquals(body, got);
            }
            return;
        }
    }

    @ParameterizedTest
    @EnumSource
    void everyCodec(CompressionType codec) throws Exception {
        String text = "压缩".repeat(10_000);
        DefaultMQProducer producer = fill(1, List.of());
        producer.setCompressType(codec);
        producer.send(message(text));
        assertEquals(List.of(text), bodies(read(topic, 1)));
    }

    private DefaultMQPushConsumer popConsumer() throws Exception {
        ADMIN.setMessageRequestMode(BROKER, topic, group, MessageRequestMode.POP, 0, PATIENCE_MILLIS);
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.setClientRebalance(false);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        return consumer;
    }

    @Test
    void popDeliversAndAcknowledges() throws Exception {
        fill(4, numbers(40));
        List<MessageExt> got = listen(popConsumer()).take(40);
        assertEquals(Set.copyOf(numbers(40)), bodySet(got));
        assertNotNull(got.get(0).getProperty("POP_CK"), "the receipt of a popped message");
        awaitProgress(40);
    }

    @Test
    void popRetriesAFailure() throws Exception {
        fill(1, List.of("flaky"));
        Inbox<List<Object>> attempts = new Inbox<>();
        listen(popConsumer(), got -> {
            attempts.add(List.of(got.getTopic(), body(got), got.getReconsumeTimes()));
            if (got.getReconsumeTimes() == 0) {
                throw new IllegalStateException("not yet");
            }
        });
        assertEquals(List.of(List.of(topic, "flaky", 0), List.of(topic, "flaky", 1)), attempts.take(2));
    }
}
