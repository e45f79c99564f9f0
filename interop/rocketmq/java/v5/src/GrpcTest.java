package tribus.interop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.subscription.CustomizedRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The gRPC client. Topics and groups are made over remoting, as mqadmin makes them. */
class GrpcTest extends RemotingScenario {
    private static final ClientServiceProvider PROVIDER = ClientServiceProvider.loadService();
    private static final Duration LONG_LEASE = Duration.ofMinutes(10);

    private boolean tls = true;

    private ClientConfiguration configuration() {
        return ClientConfiguration.newBuilder().setEndpoints(System.getenv("GRPC_ADDR")).enableSsl(tls)
            .setRequestTimeout(Duration.ofSeconds(20)).build();
    }

    /** Creates the topic, and a group that tries a message three times. */
    private void create(String messageType) throws Exception {
        TopicConfig config = new TopicConfig(topic, 1, 1, 6);
        config.setAttributes(new HashMap<>(Map.of("+message.type", messageType)));
        createTopic(config);
        CustomizedRetryPolicy backoff = new CustomizedRetryPolicy();
        backoff.setNext(new long[] {1000, 1000, 1000, 1000, 1000});
        SubscriptionGroupConfig settings = new SubscriptionGroupConfig();
        settings.setGroupName(group);
        settings.setConsumeMessageOrderly(messageType.equals("FIFO"));
        settings.setRetryMaxTimes(2);
        settings.getGroupRetryPolicy().setCustomizedRetryPolicy(backoff);
        ADMIN.createAndUpdateSubscriptionGroupConfig(BROKER, settings);
    }

    /** Its answer to the broker's question about a half message is that message's body. */
    private Producer grpcProducer() throws Exception {
        Producer producer = PROVIDER.newProducerBuilder().setClientConfiguration(configuration()).setTopics(topic)
            .setTransactionChecker(half -> TransactionResolution.valueOf(text(half))).build();
        atEnd(producer);
        return producer;
    }

    private MessageBuilder draft(String body) {
        return PROVIDER.newMessageBuilder().setTopic(topic).setBody(body.getBytes(UTF_8));
    }

    private SimpleConsumer simpleConsumer(FilterExpression filter) throws Exception {
        SimpleConsumer consumer = PROVIDER.newSimpleConsumerBuilder().setClientConfiguration(configuration()).setConsumerGroup(group)
            .setAwaitDuration(Duration.ofSeconds(5)).setSubscriptionExpressions(Map.of(topic, filter)).build();
        atEnd(consumer);
        return consumer;
    }

    private void push(MessageListener listener) throws Exception {
        // Closing waits for the long poll in flight, which tests nothing.
        PROVIDER.newPushConsumerBuilder().setClientConfiguration(configuration()).setConsumerGroup(group)
            .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL)).setMessageListener(listener).build();
    }

    private static List<MessageView> receive(SimpleConsumer consumer, int count) throws Exception {
        List<MessageView> received = new ArrayList<>();
        eventually(count + " messages are received", () -> {
            received.addAll(consumer.receive(32, LONG_LEASE));
            return received.size() >= count;
        });
        return received;
    }

    private static String text(MessageView message) {
        return UTF_8.decode(message.getBody()).toString();
    }

    private static List<String> texts(List<MessageView> messages) {
        return messages.stream().map(GrpcTest::text).toList();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void everyFieldArrives(boolean tls) throws Exception {
        this.tls = tls;
        create("NORMAL");
        SendReceipt receipt = grpcProducer().send(draft("订单").setTag("支付").setKeys("键", "key").addProperty("城市", "杭州").build());
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        MessageView got = receive(consumer, 1).get(0);
        assertEquals(List.of(receipt.getMessageId(), "订单", Optional.of("支付"), Set.of("键", "key"), "杭州", 1),
            List.of(got.getMessageId(), text(got), got.getTag(), Set.copyOf(got.getKeys()), got.getProperties().get("城市"), got.getDeliveryAttempt()));
        consumer.ack(got);
    }

    @Test
    void messageReturnsWhenItsLeaseEnds() throws Exception {
        create("NORMAL");
        grpcProducer().send(draft("again").build());
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        MessageView first = receive(consumer, 1).get(0);
        consumer.changeInvisibleDuration(first, Duration.ofSeconds(1));
        MessageView second = receive(consumer, 1).get(0);
        assertEquals(List.of(first.getMessageId(), 2), List.of(second.getMessageId(), second.getDeliveryAttempt()));
        consumer.changeInvisibleDuration(second, LONG_LEASE);
        consumer.ack(second);
    }

    @ParameterizedTest
    @ValueSource(strings = {"TAG:odd", "SQL92:n = 1 OR n > 2"})
    void filters(String filter) throws Exception {
        create("NORMAL");
        Producer producer = grpcProducer();
        for (int n = 0; n < 4; n++) {
            producer.send(draft("" + n).setTag(n % 2 == 0 ? "even" : "odd").addProperty("n", "" + n).build());
        }
        String[] parts = filter.split(":");
        assertEquals(List.of("1", "3"), texts(receive(simpleConsumer(new FilterExpression(parts[1], FilterExpressionType.valueOf(parts[0]))), 2)));
    }

    @Test
    void pushConsumerRetriesThenDeadLetters() throws Exception {
        create("NORMAL");
        grpcProducer().send(draft("poison").build());
        Inbox<Integer> attempts = new Inbox<>();
        push(got -> {
            attempts.add(got.getDeliveryAttempt());
            return ConsumeResult.FAILURE;
        });
        assertEquals(List.of(1, 2, 3), attempts.take(3));
        assertEquals(List.of("poison"), bodies(read("%DLQ%" + group, 1)));
    }

    @Test
    void fifoKeepsOrderPastAFailure() throws Exception {
        create("FIFO");
        Producer producer = grpcProducer();
        for (String body : numbers(4)) {
            producer.send(draft(body).setMessageGroup("order-1").build());
        }
        Inbox<MessageView> inbox = new Inbox<>();
        push(got -> {
            inbox.add(got);
            return text(got).equals("1") ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
        });
        List<MessageView> got = inbox.take(6);
        assertEquals(List.of("0", "1", "1", "1", "2", "3"), texts(got));
        assertEquals(Optional.of("order-1"), got.get(0).getMessageGroup());
        assertEquals(List.of("1"), bodies(read("%DLQ%" + group, 1)));
    }

    @Test
    void delayedMessageWaitsAndCanBeRecalled() throws Exception {
        create("DELAY");
        Producer producer = grpcProducer();
        SendReceipt distant = producer.send(draft("distant").setDeliveryTimestamp(System.currentTimeMillis() + 3_600_000).build());
        assertEquals(distant.getMessageId(), producer.recallMessage(topic, distant.getRecallHandle()).getMessageId());

        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        long due = wholeSecondsAhead(2);
        producer.send(draft("soon").setDeliveryTimestamp(due).build());
        MessageView got = receive(consumer, 1).get(0);
        assertNotBefore(due);
        assertEquals(List.of("soon", Optional.of(due)), List.of(text(got), got.getDeliveryTimestamp()));
    }

    @Test
    void transactionsEndByVerdictOrByCheck() throws Exception {
        create("TRANSACTION");
        Producer producer = grpcProducer();
        Transaction rolledBack = producer.beginTransaction();
        producer.send(draft("ROLLBACK").build(), rolledBack);
        rolledBack.rollback();
        Transaction committed = producer.beginTransaction();
        producer.send(draft("UNKNOWN").build(), committed);
        committed.commit();
        SimpleConsumer consumer = simpleConsumer(FilterExpression.SUB_ALL);
        assertEquals(List.of("UNKNOWN"), texts(receive(consumer, 1)));

        producer.send(draft("COMMIT").build(), producer.beginTransaction());
        assertEquals(List.of("COMMIT"), texts(receive(consumer, 1)));
    }

    @Test
    void protocolsShareATopic() throws Exception {
        create("NORMAL");
        String large = "压缩".repeat(10_000);
        Message compressed = message(large);
        compressed.setTags("remoting");
        producer().send(compressed);
        SendReceipt receipt = grpcProducer().send(draft("small").setTag("grpc").addProperty("城市", "杭州").build());

        assertEquals(List.of(large, "small"), texts(receive(simpleConsumer(FilterExpression.SUB_ALL), 2)));
        MessageExt got = read(topic, 2).get(1);
        assertEquals(List.of(receipt.getMessageId().toString(), "grpc", "杭州"), List.of(got.getMsgId(), got.getTags(), got.getProperty("城市")));
    }
}
