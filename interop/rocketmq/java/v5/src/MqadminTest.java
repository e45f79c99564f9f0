package tribus.interop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.tools.command.MQAdminStartup;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Runs mqadmin's main method, many times in one JVM, and reads what it prints. */
@Isolated
class MqadminTest extends RemotingScenario {
    private static final class Tool extends MQAdminStartup {
        static void run(String[] args) {
            SUB_COMMANDS.clear(); // Some can run only once.
            main(args);
        }
    }

    private String mqadmin(String command) {
        PrintStream out = System.out;
        PrintStream err = System.err;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        try (PrintStream capture = new PrintStream(printed, true, UTF_8)) {
            System.setOut(capture);
            System.setErr(capture);
            Tool.run(expand(command).split(" "));
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        return printed.toString(UTF_8);
    }

    private String expand(String text) {
        return text.replace("TOPIC", topic).replace("GROUP", group).replace("BROKER", BROKER).replaceAll("CLUSTER\\b", CLUSTER);
    }

    private boolean matches(String pattern, String printed) {
        return Pattern.compile(expand(pattern).replace(" ", "\\s+")).matcher(printed).find();
    }

    /** In a pattern, a space stands for any white space. The tool reports failure only by a stack trace. */
    private void expect(String command, String... patterns) {
        String printed = mqadmin(command);
        assertFalse(printed.contains("\tat "), command + " printed:\n" + printed);
        for (String pattern : patterns) {
            assertTrue(matches(pattern, printed), command + " did not print " + pattern + ":\n" + printed);
        }
    }

    @Test
    void cluster() {
        expect("clusterList", "CLUSTER \\S+ 0 BROKER V5_");
        expect("clusterList -m", "CLUSTER \\S+ \\d+ \\d+ \\d+ \\d+");
        expect("brokerStatus -b BROKER", "brokerVersionDesc : V5_", "putTps : ");
        expect("getBrokerConfig -b BROKER", "brokerClusterName = CLUSTER");
    }

    @Test
    void topicIsCreatedResizedAndDeleted() throws Exception {
        expect("updateTopic -c CLUSTER -t TOPIC -r 2 -w 2", "create topic to BROKER success");
        awaitRoute(topic);
        expect("topicList", "TOPIC");
        expect("topicClusterList -t TOPIC", "CLUSTER");
        expect("sendMessage -t TOPIC -p hello", "SEND_OK");

        expect("updateTopic -b BROKER -t TOPIC -r 6 -w 5", "success");
        eventually("the route changes", () -> matches("\"readQueueNums\":6", mqadmin("topicRoute -t TOPIC")));
        expect("topicRoute -t TOPIC", "\"writeQueueNums\":5", "\"perm\":6", "BROKER");
        expect("printMsg -t TOPIC", "BODY: hello");
        expect("updateTopicPerm -c CLUSTER -t TOPIC -p 4", "from 6 to 4");
        eventually("the route changes", () -> matches("\"perm\":4", mqadmin("topicRoute -t TOPIC")));

        expect("deleteTopic -c CLUSTER -t TOPIC", "from cluster \\[CLUSTER] success", "from NameServer success");
        assertFalse(matches("TOPIC", mqadmin("topicList")));
        createTopic(topic, 1);
        assertEquals(0, producer().send(message("anew")).getQueueOffset());
    }

    @Test
    void messagesAreFound() throws Exception {
        Message paid = message("已支付");
        paid.setKeys(List.of("order-17", "客户"));
        paid.setTags("paid");
        SendResult sent = fill(1, List.of("before")).send(paid);
        String broker = sent.getMessageQueue().getBrokerName();
        eventually("the key is indexed", () -> matches(sent.getMsgId(), mqadmin("queryMsgByKey -t TOPIC -k order-17")));

        expect("topicStatus -t TOPIC", broker + " 0 0 2 \\d{4}-");
        expect("queryMsgByKey -t TOPIC -k 客户", sent.getMsgId() + " 0 1");
        expect("queryMsgById -t TOPIC -i " + sent.getOffsetMsgId(), "Tags: \\[paid]", "Queue Offset: 1");
        expect("queryMsgByUniqueKey -t TOPIC -i " + sent.getMsgId(), "Keys: \\[order-17 客户]");
        expect("queryMsgByOffset -t TOPIC -i 0 -o 1 -b " + broker, "Tags: \\[paid]");
        expect("printMsg -t TOPIC -s paid -b 1000", "BODY: 已支付");
        expect("consumeMessage -t TOPIC -c 2", "BODY: before", "BODY: 已支付");
    }

    @Test
    void groupIsCreatedAndDeleted() {
        expect("updateSubGroup -c CLUSTER -g GROUP -r 5 -o true", "success");
        expect("getConsumerConfig -g GROUP", "retryMaxTimes = 5", "consumeMessageOrderly = true");
        expect("deleteSubGroup -c CLUSTER -g GROUP -r true", "delete subscription group \\[GROUP]");
        assertFalse(matches("retryMaxTimes = 5", mqadmin("getConsumerConfig -g GROUP")));
    }

    @Test
    void liveClientsAreShownAndRewound() throws Exception {
        DefaultMQProducer producer = fill(1, numbers(3));
        DefaultMQPushConsumer consumer = pushConsumer();
        Inbox<MessageExt> inbox = listen(consumer);
        inbox.take(3);
        awaitProgress(3);
        String client = consumer.buildMQClientId();

        expect("consumerProgress -g GROUP", "TOPIC \\S+ 0 3 3 0 ", "Diff Total: 0");
        expect("consumerConnection -g GROUP", client + " \\S+ JAVA V5_3_3", "TOPIC \\*", "CONSUME_PASSIVELY", "CLUSTERING");
        expect("producerConnection -t TOPIC -g " + producer.getProducerGroup(), producer.buildMQClientId());
        expect("consumerStatus -g GROUP -i " + client, "#Consumer Offset#", "TOPIC \\S+ 0 3");
        expect("statsAll -t TOPIC", "TOPIC GROUP 0 ");

        String id = producer.send(message("direct")).getMsgId();
        inbox.take();
        expect("queryMsgByUniqueKey -t TOPIC -g GROUP -d " + client + " -i " + id, "CR_SUCCESS");
        assertEquals("direct", body(inbox.take()));

        expect("resetOffsetByTime -g GROUP -t TOPIC -s 1000");
        producer.send(message("wakes the pull that waits"));
        eventually("the first message comes again", () -> body(inbox.take()).equals("0"));
    }

    @Test
    void stoppedGroupSkipsItsBacklog() throws Exception {
        DefaultMQProducer producer = fill(1, numbers(1));
        DefaultMQPushConsumer consumer = pushConsumer();
        listen(consumer).take();
        consumer.shutdown();
        awaitProgress(1);
        producer.send(numbers(5).stream().map(this::message).toList());
        eventually("the backlog shows", () -> matches("Diff Total: 5", mqadmin("consumerProgress -g GROUP")));

        expect("skipAccumulatedMessage -g GROUP -t TOPIC");
        producer.send(message("fresh"));
        assertEquals("fresh", body(listen(pushConsumer()).take()));
    }

    @Test
    void nameServerKeepsKeysAndValues() throws Exception {
        expect("updateKvConfig -s GROUP -k key -v 值", "success");
        assertEquals("值", ADMIN.getKVConfig(group, "key"));
        expect("deleteKvConfig -s GROUP -k key", "success");
        assertThrows(MQClientException.class, () -> ADMIN.getKVConfig(group, "key"));
    }
}
