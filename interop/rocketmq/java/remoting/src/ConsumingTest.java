package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.consumer.RebalanceImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ConsumingTest extends RemotingScenario {
    @SuppressWarnings("deprecation") // Nothing else shows a consumer's queues, or locks one on request.
    private static RebalanceImpl insides(DefaultMQPushConsumer consumer) {
        return consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl();
    }

    private long queuesOf(DefaultMQPushConsumer consumer) {
        return insides(consumer).getProcessQueueTable().keySet().stream().filter(queue -> queue.getTopic().equals(topic)).count();
    }

    @Test
    void groupResumesWhereItStopped() throws Exception {
        DefaultMQProducer producer = fill(1, numbers(100));
        DefaultMQPushConsumer first = pushConsumer();
        assertEquals(numbers(100), bodies(listen(first).take(100)));
        first.shutdown();
        awaitProgress(100);
        producer.send(message("later"));
        assertEquals("later", body(listen(pushConsumer()).take()));
    }

    @Test
    void membersShareQueuesAndTakeOver() throws Exception {
        DefaultMQProducer producer = fill(4, List.of());
        List<DefaultMQPushConsumer> members = List.of(pushConsumer(), pushConsumer());
        List<Inbox<MessageExt>> inboxes = List.of(listen(members.get(0)), listen(members.get(1)));
        for (DefaultMQPushConsumer member : members) {
            eventually("each member has two queues", () -> queuesOf(member) == 2);
        }
        Set<MessageQueue> queues = queues(topic);
        for (MessageQueue queue : queues) {
            producer.send(message("shared " + queue.getQueueId()), queue);
        }
        Set<String> shared = new HashSet<>(bodies(inboxes.get(0).take(2)));
        shared.addAll(bodies(inboxes.get(1).take(2)));
        assertEquals(4, shared.size());

        members.get(0).shutdown();
        for (MessageQueue queue : queues) {
            producer.send(message("alone"), queue);
        }
        // A queue that changes hands may repeat what was in flight.
        for (Set<Integer> seen = new HashSet<>(); seen.size() < 4; ) {
            MessageExt got = inboxes.get(1).take();
            if (body(got).equals("alone")) {
                seen.add(got.getQueueId());
            }
        }
    }

    @Test
    void broadcastReachesEveryMember() throws Exception {
        fill(4, numbers(8));
        for (DefaultMQPushConsumer member : List.of(pushConsumer(), pushConsumer())) {
            Version.broadcast(member);
            member.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            assertEquals(Set.copyOf(numbers(8)), bodySet(listen(member).take(8)));
        }
    }

    @Test
    void broadcastStartsAtTheEndOrAtATime() throws Exception {
        DefaultMQProducer producer = fill(1, List.of("old"));
        DefaultMQPushConsumer fromLast = pushConsumer();
        Version.broadcast(fromLast);
        Inbox<MessageExt> latest = listen(fromLast);
        eventually("the consumer has its queue", () -> queuesOf(fromLast) == 1);
        producer.send(message("new"));
        assertEquals("new", body(latest.take()));

        DefaultMQPushConsumer fromTime = pushConsumer();
        Version.broadcast(fromTime);
        fromTime.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_TIMESTAMP);
        fromTime.setConsumeTimestamp("20200101000000");
        assertEquals(List.of("old", "new"), bodies(listen(fromTime).take(2)));
    }

    @Test
    void orderlyConsumerRetriesInPlace() throws Exception {
        fill(1, numbers(4));
        Inbox<MessageExt> inbox = new Inbox<>();
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.setSuspendCurrentQueueTimeMillis(10);
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            MessageExt got = messages.get(0);
            inbox.add(got);
            boolean fails = body(got).equals("1") && got.getReconsumeTimes() < 2;
            return fails ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT : ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
        assertEquals(List.of("0", "1", "1", "1", "2", "3"), bodies(inbox.take(6)));
    }

    @Test
    void queueLockHasOneOwner() throws Exception {
        createTopic(topic, 1);
        List<DefaultMQPushConsumer> members = List.of(pushConsumer(), pushConsumer());
        for (DefaultMQPushConsumer member : members) {
            listen(member);
        }
        RebalanceImpl first = insides(members.get(0));
        RebalanceImpl second = insides(members.get(1));
        MessageQueue queue = onlyQueue();
        assertEquals(List.of(true, false, true), List.of(first.lock(queue), second.lock(queue), first.lock(queue)));
        first.unlock(queue, false);
        assertEquals(List.of(true, false), List.of(second.lock(queue), first.lock(queue)));
    }

    @Test
    @SuppressWarnings("deprecation") // Old programs still use this consumer.
    void pullConsumerSeesEachStatus() throws Exception {
        fill(1, numbers(3));
        var consumer = separate(new org.apache.rocketmq.client.consumer.DefaultMQPullConsumer(group));
        consumer.start();
        atEnd(consumer::shutdown);
        MessageQueue queue = onlyQueue();
        PullResult found = consumer.pullBlockIfNotFound(queue, "*", 2, 32);
        assertEquals(List.of("2"), bodies(found.getMsgFoundList()));
        assertEquals(List.of(0L, 3L, 3L), List.of(found.getMinOffset(), found.getMaxOffset(), found.getNextBeginOffset()));
        assertEquals(List.of("0", "1"), bodies(consumer.pull(queue, "*", 0, 2).getMsgFoundList()));
        assertEquals(PullStatus.NO_NEW_MSG, consumer.pull(queue, "*", 3, 32).getPullStatus());
        assertEquals(PullStatus.NO_MATCHED_MSG, consumer.pull(queue, "absent", 0, 32).getPullStatus());
        assertEquals(PullStatus.OFFSET_ILLEGAL, consumer.pull(queue, "*", 9, 32).getPullStatus());
        assertEquals(List.of(0L, 3L, 0L), List.of(consumer.minOffset(queue), consumer.maxOffset(queue), consumer.searchOffset(queue, 1)));
    }

    @Test
    @SuppressWarnings("deprecation") // 5.x renames commitSync.
    void litePullSubscribesAndCommits() throws Exception {
        fill(4, numbers(20));
        DefaultLitePullConsumer consumer = litePullConsumer(group);
        consumer.subscribe(topic, "*");
        consumer.start();
        assertEquals(Set.copyOf(numbers(20)), bodySet(poll(consumer, 20)));
        consumer.commitSync();
        consumer.shutdown();
        awaitProgress(20);
    }

    @Test
    void litePullSeeks() throws Exception {
        fill(1, numbers(5));
        DefaultLitePullConsumer consumer = litePullConsumer(group);
        consumer.start();
        consumer.assign(queues(topic));
        assertEquals(numbers(5), bodies(poll(consumer, 5)));
        consumer.seek(onlyQueue(), 3);
        assertEquals(List.of("3", "4"), bodies(poll(consumer, 2)));
    }

    // The last message matches every filter, so nothing can still be on its way.
    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '"', textBlock = """
        tag; red || 蓝;                                0 2 3
        sql; price BETWEEN 15 AND 40;                  1 3
        sql; TAGS IN ('蓝', 'green') AND NOT (price = 20); 3
        sql; price IS NULL OR city = '杭州';            0 2 3
        sql; price > 19.5 AND city <> 'it''s';         3
        """)
    void filters(String kind, String expression, String want) throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        String[][] rows = {{"red", "10", "杭州"}, {"green", "20", "it's"}, {"蓝", null, "Oslo"}, {"蓝", "40", "杭州"}};
        for (int i = 0; i < rows.length; i++) {
            Message message = message(Integer.toString(i));
            message.setTags(rows[i][0]);
            if (rows[i][1] != null) {
                message.putUserProperty("price", rows[i][1]);
            }
            message.putUserProperty("city", rows[i][2]);
            producer.send(message);
        }
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.subscribe(topic, kind.equals("tag") ? MessageSelector.byTag(expression) : MessageSelector.bySql(expression));
        List<String> bodies = List.of(want.split(" "));
        assertEquals(bodies, bodies(listen(consumer).take(bodies.size())));
    }

    @Test
    void badFilterStopsTheStart() throws Exception {
        createTopic(topic, 1);
        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.subscribe(topic, MessageSelector.bySql("price >"));
        assertEquals(23, assertThrows(MQClientException.class, () -> listen(consumer)).getResponseCode());
    }
}
