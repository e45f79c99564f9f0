package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.function.Function;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

/** Delays, retries, dead letters and transactions. */
class HeldMessagesTest extends RemotingScenario {
    @Test
    void delayLevelHoldsTheMessage() throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        Inbox<MessageExt> inbox = listen(pushConsumer());
        Message delayed = message("delayed");
        delayed.setDelayTimeLevel(2);
        delayed.setTags("later");
        long due = System.currentTimeMillis() + DELAY_LEVEL_MILLIS;
        String id = producer.send(delayed).getMsgId();
        MessageExt got = inbox.take();
        assertNotBefore(due);
        assertEquals(List.of(id, topic, "later", "delayed"), List.of(got.getMsgId(), got.getTopic(), got.getTags(), body(got)));
    }

    @Test
    void failureIsRetriedThenDeadLettered() throws Exception {
        Message poison = message("poison");
        poison.putUserProperty("原因", "测试");
        String id = fill(1, List.of()).send(poison).getMsgId();
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.setMaxReconsumeTimes(2);
        Inbox<List<Object>> attempts = new Inbox<>();
        listen(consumer, got -> {
            attempts.add(List.of(got.getReconsumeTimes(), got.getMsgId(), got.getTopic()));
            throw new IllegalStateException("refused");
        });
        assertEquals(List.of(List.of(0, id, topic), List.of(1, id, topic), List.of(2, id, topic)), attempts.take(3));

        MessageExt dead = deadLetter();
        assertEquals(List.of(id, "poison", "测试", topic, 3),
            List.of(dead.getMsgId(), body(dead), dead.getProperty("原因"), dead.getProperty("RETRY_TOPIC"), dead.getReconsumeTimes()));
    }

    @Test
    void negativeLevelDeadLettersAtOnce() throws Exception {
        fill(1, List.of("hopeless"));
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            context.setDelayLevelWhenNextConsume(-1);
            return ConsumeConcurrentlyStatus.RECONSUME_LATER;
        });
        consumer.start();
        MessageExt dead = deadLetter();
        assertEquals(List.of("hopeless", 1), List.of(body(dead), dead.getReconsumeTimes()));
    }

    @Test
    void orderlyConsumerGivesUpAndMovesOn() throws Exception {
        fill(1, List.of("poison", "next"));
        Inbox<String> attempts = new Inbox<>();
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.setMaxReconsumeTimes(1);
        consumer.setSuspendCurrentQueueTimeMillis(10);
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            String got = body(messages.get(0));
            attempts.add(got);
            return got.equals("poison") ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT : ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
        assertEquals(List.of("poison", "poison", "next"), attempts.take(3));
        assertEquals("poison", body(deadLetter()));
    }

    @Test
    void onlyCommittedMessagesAreDelivered() throws Exception {
        createTopic(topic, 1);
        TransactionMQProducer producer = transactional(HeldMessagesTest::verdictInBody, HeldMessagesTest::verdictInBody);
        producer.sendMessageInTransaction(message("ROLLBACK_MESSAGE"), null);
        producer.sendMessageInTransaction(message("UNKNOW"), null);
        String id = producer.sendMessageInTransaction(message("COMMIT_MESSAGE"), null).getMsgId();
        Inbox<MessageExt> inbox = listen(pushConsumer());
        assertEquals(id, inbox.take().getMsgId());
        producer.send(message("last"));
        assertEquals("last", body(inbox.take()));
    }

    @Test
    void brokerAsksUntilItHasAVerdict() throws Exception {
        createTopic(topic, 1);
        Inbox<Message> checks = new Inbox<>();
        TransactionMQProducer producer = transactional(message -> LocalTransactionState.UNKNOW, message -> {
            checks.add(message);
            boolean first = message.getProperty("TRANSACTION_CHECK_TIMES").equals("1");
            return first ? LocalTransactionState.UNKNOW : LocalTransactionState.COMMIT_MESSAGE;
        });
        Message payment = message("payment");
        payment.putUserProperty("订单", "17");
        String id = producer.sendMessageInTransaction(payment, null).getMsgId();
        assertEquals(id, listen(pushConsumer()).take().getMsgId());
        Message check = checks.take();
        assertEquals(List.of(topic, "payment", "17", id), List.of(check.getTopic(), body(check), check.getProperty("订单"), check.getTransactionId()));
    }

    private static LocalTransactionState verdictInBody(Message message) {
        return LocalTransactionState.valueOf(body(message));
    }

    private TransactionMQProducer transactional(Function<Message, LocalTransactionState> execute, Function<Message, LocalTransactionState> check) throws Exception {
        return start(new Verdicts(execute, check).producer(unique("producers")));
    }

    private MessageExt deadLetter() throws Exception {
        return read("%DLQ%" + group, 1).get(0);
    }
}
