package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.exception.RemotingException;

/**
 * The application of cluster_test.go. It prints "running", and keeps sending and consuming until the
 * end of its input says that a node has been killed. It then checks what was delivered, prints
 * "passed", and waits to be stopped.
 */
final class Failover extends RemotingScenario {
    private static final int QUEUES = 4;
    private static final int KEYS = 7;
    private static final int ROUTE_POLL_MILLIS = 1000;
    /** How many of each kind are sent before the kill, and after it. */
    private static final int ROUND = 28;

    private final String ordered = unique("ordered");
    private final String transactional = unique("transactional");
    private final List<Sender> senders = new ArrayList<>();
    private final AtomicReference<String> fault = new AtomicReference<>();

    private final Set<String> received = ConcurrentHashMap.newKeySet();
    /** The highest number that each key has been consumed up to. */
    private final Map<Integer, Integer> reached = new ConcurrentHashMap<>();
    private final Set<String> committed = ConcurrentHashMap.newKeySet();
    private final Set<String> executed = ConcurrentHashMap.newKeySet();
    private final Set<String> delivered = ConcurrentHashMap.newKeySet();

    private interface Send {
        void send(int number) throws Exception;
    }

    /** Sends 0, 1 and so on, and repeats each until it has succeeded. */
    private final class Sender extends Thread {
        final AtomicInteger sent = new AtomicInteger();
        private final Send send;
        private volatile int limit = Integer.MAX_VALUE;
        private int failures;
        private long longestMillis;

        Sender(String name, Send send) {
            super(name);
            this.send = send;
        }

        @Override
        public void run() {
            for (long last = System.currentTimeMillis(); sent.get() < limit; ) {
                try {
                    Thread.sleep(50);
                    send.send(sent.get());
                    sent.incrementAndGet();
                    longestMillis = Math.max(longestMillis, System.currentTimeMillis() - last);
                    last = System.currentTimeMillis();
                } catch (Exception e) {
                    failures++;
                }
            }
            System.out.printf("%s: %d sent, %d failed, longest pause %d ms%n", getName(), sent.get(), failures, longestMillis);
        }
    }

    public static void main(String[] args) {
        try {
            new Failover().run();
            System.out.println("passed");
            Thread.currentThread().join();
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void run() throws Exception {
        for (String name : List.of(topic, ordered, transactional)) {
            createTopic(name, QUEUES);
        }
        DefaultMQProducer stale = new DefaultMQProducer(unique("producers"));
        stale.setPollNameServerInterval(Integer.MAX_VALUE);
        start(stale);
        expectToolsToCountOnce(stale);
        // The client's own default, within which it makes its three attempts.
        stale.setSendMsgTimeout(3000);
        Sender plain = keepSending("synchronous", n -> stale.send(message(Integer.toString(n))));
        Sender inOrder = sendInOrder();
        sendTransactions();
        listen(consumer(unique("group"), topic), m -> received.add(body(m)));
        listen(consumer(unique("group"), transactional), m -> delivered.add(body(m)));
        consumeInOrder();
        consumeInOrder();
        eventually("all are under way", () -> received.size() >= ROUND && reached.size() == KEYS && delivered.size() >= ROUND / 2);

        System.out.println("running");
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).readLine();
        senders.forEach(sender -> sender.limit = sender.sent.get() + ROUND);
        for (Sender sender : senders) {
            eventually(sender.getName() + " sends go on", () -> !sender.isAlive());
        }

        // This producer's route still names the dead node, and no send may fail for that.
        stale.setSendMsgTimeout(PATIENCE_MILLIS);
        for (int i = 0; i < ROUND; i++) {
            stale.send(message("stale"));
        }
        eventually("every message has arrived", () -> received.containsAll(numbers(plain.sent.get())));
        eventually("every key is consumed", () -> fault.get() != null || reached.containsValue(inOrder.sent.get() - 1)
            && reached.values().stream().allMatch(n -> n >= inOrder.sent.get() - KEYS));
        assertNull(fault.get());
        eventually("every transaction has a verdict", () -> delivered.containsAll(committed) && stored(transactional) >= committed.size());
        assertEquals(committed, delivered);
        assertEquals(committed.size(), stored(transactional));
    }

    private static long stored(String name) throws Exception {
        try {
            return ADMIN.examineTopicStats(name).getOffsetTable().values().stream().mapToLong(queue -> queue.getMaxOffset()).sum();
        } catch (RemotingException e) {
            return -1; // A NameServer may name the dead node a moment longer.
        }
    }

    private void expectToolsToCountOnce(DefaultMQProducer producer) throws Exception {
        List<String> names = new ArrayList<>();
        for (int i = 0; i < 3 * QUEUES; i++) {
            Message message = message("counted");
            message.setKeys("key" + i);
            names.add(producer.send(message).getMessageQueue().getBrokerName());
        }
        assertEquals(Set.of("broker-a", "broker-a-write1", "broker-a-write2"), Set.copyOf(names));
        assertEquals(3 * QUEUES, stored(topic));
        assertEquals(3 * QUEUES, ADMIN.examineConsumeStats(group, topic).computeTotalDiff());
        assertEquals(QUEUES, ADMIN.queryConsumeTimeSpan(topic, group).size());
        assertEquals(1, ADMIN.queryMessage(topic, "key1", 32, 0, Long.MAX_VALUE).getMessageList().size());
        assertEquals(Map.of("broker-a", 3), ADMIN.examineBrokerClusterInfo().getBrokerAddrTable().values().stream()
            .collect(Collectors.toMap(broker -> broker.getBrokerName(), broker -> broker.getBrokerAddrs().size())));
    }

    private Sender keepSending(String name, Send send) {
        Sender sender = new Sender(name, send);
        senders.add(sender);
        sender.start();
        return sender;
    }

    private Sender sendInOrder() throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(unique("producers"));
        producer.setPollNameServerInterval(ROUTE_POLL_MILLIS);
        start(producer);
        // The keys 0, 5, 10 and so on fall under all three broker names.
        return keepSending("ordered", n -> producer.send(numbered(ordered, Integer.toString(n)), new SelectMessageQueueByHash(), 5 * (n % KEYS)));
    }

    /** A message may come again, but never before an earlier one of its key. */
    private void consumeInOrder() throws Exception {
        DefaultMQPushConsumer consumer = consumer(group, ordered);
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            for (MessageExt message : messages) {
                int number = Integer.parseInt(body(message));
                int key = number % KEYS;
                int before = reached.getOrDefault(key, key - KEYS);
                if (number > before + KEYS || message.getQueueId() != 5 * key % QUEUES) {
                    fault.compareAndSet(null, number + " came after " + before + ", from queue " + message.getQueueId());
                }
                reached.merge(key, number, Math::max);
            }
            return ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
    }

    /** Half are committed. Half of each kind get their verdict only when the broker asks. */
    private void sendTransactions() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        TransactionMQProducer producer = new Verdicts(half -> {
            int attempt = Integer.parseInt(body(half));
            if (attempt % 2 == 0) {
                committed.add(body(half));
            }
            executed.add(body(half));
            return attempt % 4 < 2 ? verdict(half) : LocalTransactionState.UNKNOW;
        }, half -> {
            boolean isUnderWay = Integer.parseInt(body(half)) == attempts.get() && !executed.contains(body(half));
            return isUnderWay ? LocalTransactionState.UNKNOW : verdict(half);
        }).producer(unique("producers"));
        producer.setPollNameServerInterval(ROUTE_POLL_MILLIS);
        // A repeat by the client would be a second half message for the one local transaction.
        producer.setRetryTimesWhenSendFailed(0);
        start(producer);
        keepSending("transactional", n -> producer.sendMessageInTransaction(numbered(transactional, Integer.toString(attempts.incrementAndGet())), null));
    }

    private LocalTransactionState verdict(Message half) {
        return committed.contains(body(half)) ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.ROLLBACK_MESSAGE;
    }

    private static Message numbered(String name, String number) {
        return new Message(name, number.getBytes(StandardCharsets.UTF_8));
    }

    private static DefaultMQPushConsumer consumer(String groupName, String name) throws Exception {
        DefaultMQPushConsumer consumer = separate(new DefaultMQPushConsumer(groupName));
        consumer.setPollNameServerInterval(ROUTE_POLL_MILLIS);
        consumer.setHeartbeatBrokerInterval(ROUTE_POLL_MILLIS);
        consumer.subscribe(name, "*");
        return consumer;
    }
}
