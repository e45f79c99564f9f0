package tribus.interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.apache.rocketmq.tools.command.CommandUtil;

/** Makes remoting clients that have a connection each, and stops them when the test ends. */
abstract class RemotingScenario extends Scenario {
    static final DefaultMQAdminExt ADMIN = new DefaultMQAdminExt(PATIENCE_MILLIS);
    static final String BROKER;

    static {
        try {
            separate(ADMIN).start();
            BROKER = CommandUtil.fetchMasterAddrByClusterName(ADMIN, CLUSTER).iterator().next();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    String topic = unique("topic");
    final String group = unique("group");

    static <C extends ClientConfig> C separate(C client) {
        client.setNamesrvAddr(NAMESERVER);
        client.setInstanceName(unique("client"));
        client.setMqClientApiTimeout(PATIENCE_MILLIS);
        return client;
    }

    static void createTopic(String name, int queues) throws Exception {
        createTopic(new TopicConfig(name, queues, queues, 6));
    }

    static void createTopic(TopicConfig config) throws Exception {
        ADMIN.createAndUpdateTopicConfig(BROKER, config);
        awaitRoute(config.getTopicName());
    }

    static void awaitRoute(String name) throws Exception {
        eventually(name + " has a route", () -> ADMIN.fetchAllTopicList().getTopicList().contains(name));
    }

    static String body(Message message) {
        return new String(message.getBody(), UTF_8);
    }

    static List<String> bodies(Collection<? extends Message> messages) {
        return messages.stream().map(RemotingScenario::body).toList();
    }

    static Set<String> bodySet(Collection<? extends Message> messages) {
        return messages.stream().map(RemotingScenario::body).collect(Collectors.toSet());
    }

    Message message(String body) {
        return new Message(topic, body.getBytes(UTF_8));
    }

    DefaultMQProducer producer() throws MQClientException {
        return start(new DefaultMQProducer(unique("producers")));
    }

    <P extends DefaultMQProducer> P start(P producer) throws MQClientException {
        producer.setSendMsgTimeout(PATIENCE_MILLIS);
        // A broker can call only a producer whose heartbeat it has had.
        producer.setHeartbeatBrokerInterval(500);
        separate(producer).start();
        atEnd(producer::shutdown);
        return producer;
    }

    /** Creates the topic and sends the bodies, in turn to each of its queues. */
    DefaultMQProducer fill(int queues, List<String> bodies) throws Exception {
        createTopic(topic, queues);
        DefaultMQProducer producer = producer();
        for (int i = 0; i < bodies.size(); i++) {
            producer.send(message(bodies.get(i)), (all, message, n) -> all.get((int) n % queues), i);
        }
        return producer;
    }

    /** Returns a member of the group that subscribes to the topic, and has yet to start. */
    DefaultMQPushConsumer pushConsumer() throws MQClientException {
        DefaultMQPushConsumer consumer = separate(new DefaultMQPushConsumer(group));
        consumer.subscribe(topic, "*");
        consumer.setAwaitTerminationMillisWhenShutdown(PATIENCE_MILLIS);
        atEnd(consumer::shutdown);
        return consumer;
    }

    /** Starts the consumer with one thread, so that a queue's messages come in order. */
    static Inbox<MessageExt> listen(DefaultMQPushConsumer consumer) throws MQClientException {
        Inbox<MessageExt> inbox = new Inbox<>();
        listen(consumer, inbox::add);
        return inbox;
    }

    /** A handler that throws asks for a retry. */
    static void listen(DefaultMQPushConsumer consumer, Consumer<MessageExt> handler) throws MQClientException {
        consumer.setConsumeThreadMin(1);
        consumer.setConsumeThreadMax(1);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(handler);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
    }

    DefaultLitePullConsumer litePullConsumer(String groupName) {
        DefaultLitePullConsumer consumer = separate(new DefaultLitePullConsumer(groupName));
        consumer.setAutoCommit(false);
        atEnd(consumer::shutdown);
        return consumer;
    }

    static List<MessageExt> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
        List<MessageExt> polled = new ArrayList<>();
        eventually(count + " messages are polled", () -> {
            polled.addAll(consumer.poll(100));
            return polled.size() >= count;
        });
        return polled;
    }

    /** Reads a topic from its start, outside the group. */
    List<MessageExt> read(String name, int count) throws Exception {
        awaitRoute(name);
        DefaultLitePullConsumer reader = litePullConsumer(unique("readers"));
        reader.start();
        reader.assign(queues(name));
        return poll(reader, count);
    }

    /** The consumers' own way to list queues gives up after a fixed 3 s, which a busy machine can take. */
    static Set<MessageQueue> queues(String name) throws Exception {
        return ADMIN.examineTopicStats(name).getOffsetTable().keySet();
    }

    MessageQueue onlyQueue() throws Exception {
        return queues(topic).iterator().next();
    }

    /** Waits until the broker has this many of the topic's messages as consumed by the group. */
    void awaitProgress(long count) throws Exception {
        awaitRoute("%RETRY%" + group);
        eventually("the group has consumed " + count, () -> count == ADMIN.examineConsumeStats(group, topic)
            .getOffsetTable().values().stream().mapToLong(queue -> queue.getConsumerOffset()).sum());
    }
}
