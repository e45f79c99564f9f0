package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class SendingTest extends RemotingScenario {
    @Test
    void firstSendCreatesTheTopic() throws Exception {
        DefaultMQProducer producer = producer();
        assertEquals(SendStatus.SEND_OK, producer.send(message("first")).getSendStatus());
        assertEquals(List.of("first"), bodies(read(topic, 1)));
        assertEquals(4, queues(topic).size());
    }

    @Test
    void everyFieldArrives() throws Exception {
        Message sent = message("订单已支付 🧾");
        sent.setTags("支付");
        sent.setKeys(List.of("订单-1", "order-1"));
        sent.setFlag(42);
        sent.putUserProperty("收货 地址", "杭州市\r\n西湖区");
        sent.putUserProperty("case", "lower");
        sent.putUserProperty("Case", "\"upper\" \\ 100%");
        SendResult result = fill(4, List.of()).send(sent);

        DefaultMQPushConsumer consumer = pushConsumer();
        consumer.subscribe(topic, "支付");
        MessageExt got = listen(consumer).take();
        assertArrayEquals(sent.getBody(), got.getBody());
        for (String name : List.of("TAGS", "KEYS", "收货 地址", "case", "Case")) {
            assertEquals(sent.getProperty(name), got.getProperty(name), name);
        }
        assertEquals(42, got.getFlag());
        assertEquals(result.getMsgId(), got.getMsgId());
        assertEquals(result.getMessageQueue().getQueueId(), got.getQueueId());
        assertEquals(0, got.getQueueOffset());
        assertEquals(0, got.getReconsumeTimes());
        assertEquals("/" + BROKER, got.getStoreHost().toString());
    }

    @Test
    void asynchronousAndOneWay() throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        CompletableFuture<SendResult> answer = new CompletableFuture<>();
        producer.send(message("async"), new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                answer.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                answer.completeExceptionally(failure);
            }
        });
        assertEquals(SendStatus.SEND_OK, answer.get(PATIENCE_MILLIS, TimeUnit.MILLISECONDS).getSendStatus());
        producer.sendOneway(message("one way"));
        assertEquals(List.of("async", "one way"), bodies(read(topic, 2)));
    }

    @Test
    void batchTakesConsecutiveOffsets() throws Exception {
        DefaultMQProducer producer = fill(1, List.of("before"));
        SendResult result = producer.send(numbers(50).stream().map(this::message).toList());
        assertEquals(1, result.getQueueOffset());
        List<MessageExt> batch = read(topic, 51).subList(1, 51);
        assertEquals(numbers(50), bodies(batch));
        assertEquals(50, batch.get(49).getQueueOffset());
    }

    @Test
    void selectorPicksTheQueue() throws Exception {
        fill(8, numbers(24));
        for (MessageExt got : read(topic, 24)) {
            assertEquals(Integer.parseInt(body(got)), got.getQueueOffset() * 8 + got.getQueueId());
        }
    }

    @Test
    void largeBodiesAreCompressedAndRestored() throws Exception {
        byte[] noise = new byte[3 << 20];
        new Random(1).nextBytes(noise);
        String text = "重复".repeat(100_000);
        fill(1, List.of(text)).send(new Message(topic, noise));
        List<MessageExt> got = read(topic, 2);
        assertEquals(text, body(got.get(0)));
        assertTrue(got.get(0).getStoreSize() < text.length(), "stored compressed");
        assertArrayEquals(noise, got.get(1).getBody());
    }

    @Test
    void oversizeBodyIsRefused() throws Exception {
        DefaultMQProducer producer = fill(1, List.of());
        producer.setMaxMessageSize(8 << 20);
        producer.setCompressMsgBodyOverHowmuch(8 << 20);
        MessageQueue queue = onlyQueue();
        Message oversize = new Message(topic, new byte[5 << 20]);
        assertEquals(13, assertThrows(MQBrokerException.class, () -> producer.send(oversize, queue)).getResponseCode());
        assertEquals(0, producer.send(message("next")).getQueueOffset());
    }

    @Test
    @SuppressWarnings("deprecation") // 5.x prefers namespaces that the client does not put in names.
    void namespacesAreApart() throws Exception {
        for (String namespace : List.of("east", "west")) {
            createTopic(namespace + "%" + topic, 1);
            start(new DefaultMQProducer(namespace, unique("producers"))).send(message(namespace));
        }
        for (String namespace : List.of("east", "west")) {
            DefaultMQPushConsumer consumer = separate(new DefaultMQPushConsumer(namespace, group));
            atEnd(consumer::shutdown);
            consumer.subscribe(topic, "*");
            MessageExt got = listen(consumer).take();
            assertEquals(List.of(namespace, topic), List.of(body(got), got.getTopic()));
        }
    }

    @Test
    void requestGetsItsReply() throws Exception {
        createTopic(topic, 1);
        DefaultMQProducer requester = producer();
        DefaultMQProducer replier = producer();
        Inbox<MessageExt> requests = listen(pushConsumer());
        CompletableFuture<SendResult> replied = new CompletableFuture<>();
        new Thread(() -> {
            try {
                MessageExt request = requests.take();
                replied.complete(replier.send(MessageUtil.createReplyMessage(request, message("re: " + body(request)).getBody())));
            } catch (Exception e) {
                replied.completeExceptionally(e);
            }
        }).start();
        assertEquals("re: 你好", body(Version.request(requester, message("你好"))));
        assertEquals(SendStatus.SEND_OK, replied.get().getSendStatus());
    }

    @Test
    void traceRecordsBothEnds() throws Exception {
        createTopic(topic, 1);
        DefaultMQProducer producer = start(new DefaultMQProducer(unique("producers"), true, null));
        DefaultMQPushConsumer consumer = separate(new DefaultMQPushConsumer(group, true, null));
        atEnd(consumer::shutdown);
        consumer.subscribe(topic, "*");
        listen(consumer);

        DefaultMQPushConsumer traces = separate(new DefaultMQPushConsumer(unique("tracers")));
        atEnd(traces::shutdown);
        traces.subscribe("RMQ_SYS_TRACE_TOPIC", "*");
        Set<String> ids = ConcurrentHashMap.newKeySet();
        Set<String> kinds = ConcurrentHashMap.newKeySet();
        listen(traces, batch -> {
            for (String record : body(batch).split("\2")) {
                if (ids.stream().anyMatch(record::contains)) {
                    kinds.add(record.split("\1")[0]);
                }
            }
        });
        // A client drops a trace that it cannot send in time.
        eventually("a send and a delivery are traced", () -> {
            ids.add(producer.send(message("traced")).getMsgId());
            return kinds.equals(Set.of("Pub", "SubBefore", "SubAfter"));
        });
    }
}
