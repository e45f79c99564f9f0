package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** An application on rocketmq-spring-boot-starter. Nobody creates its topics. */
class StarterTest extends Scenario {
    private static final String RUN = unique("starter");
    private static ApplicationContext context;
    private static RocketMQTemplate template;

    record Order(String customer, int cents) {}

    @EnableAutoConfiguration
    @Import({Tagged.class, Selected.class, Ordered.class, Delayed.class, Committed.class, Ledger.class})
    static class Application {}

    abstract static class Collector implements RocketMQListener<String> {
        final Inbox<String> inbox = new Inbox<>();

        @Override
        public void onMessage(String body) {
            inbox.add(body);
        }
    }

    @RocketMQMessageListener(topic = "${run}-tagged", consumerGroup = "${run}-tagged", selectorExpression = "paid")
    static class Tagged implements RocketMQListener<Order> {
        final Inbox<Order> inbox = new Inbox<>();

        @Override
        public void onMessage(Order order) {
            inbox.add(order);
        }
    }

    @RocketMQMessageListener(topic = "${run}-selected", consumerGroup = "${run}-selected", consumeMode = ConsumeMode.ORDERLY,
        selectorType = SelectorType.SQL92, selectorExpression = "cents > 100")
    static class Selected extends Collector {}

    @RocketMQMessageListener(topic = "${run}-ordered", consumerGroup = "${run}-ordered", consumeMode = ConsumeMode.ORDERLY)
    static class Ordered extends Collector {}

    @RocketMQMessageListener(topic = "${run}-delayed", consumerGroup = "${run}-delayed")
    static class Delayed extends Collector {}

    @RocketMQMessageListener(topic = "${run}-committed", consumerGroup = "${run}-committed")
    static class Committed extends Collector {}

    @RocketMQTransactionListener
    static class Ledger implements RocketMQLocalTransactionListener {
        @Override
        public RocketMQLocalTransactionState executeLocalTransaction(@SuppressWarnings("rawtypes") Message message, Object verdict) {
            return (RocketMQLocalTransactionState) verdict;
        }

        @Override
        public RocketMQLocalTransactionState checkLocalTransaction(@SuppressWarnings("rawtypes") Message message) {
            return RocketMQLocalTransactionState.valueOf((String) message.getHeaders().get("whenAsked"));
        }
    }

    @BeforeAll
    static void start() {
        context = new SpringApplicationBuilder(Application.class).registerShutdownHook(false).properties(
            "run=" + RUN,
            "rocketmq.name-server=" + NAMESERVER,
            "rocketmq.producer.group=" + RUN,
            "rocketmq.producer.send-message-timeout=" + PATIENCE_MILLIS).run();
        template = context.getBean(RocketMQTemplate.class);
    }

    @Test
    void objectsArriveByTag() throws Exception {
        template.syncSendOrderly(RUN + "-tagged:placed", new Order("王", 1), "key");
        template.syncSendOrderly(RUN + "-tagged:paid", new Order("李", 2), "key");
        assertEquals(new Order("李", 2), context.getBean(Tagged.class).inbox.take());
    }

    @Test
    void headersAreFiltered() throws Exception {
        for (String cents : List.of("99", "101", "7", "500")) {
            template.syncSendOrderly(RUN + "-selected", MessageBuilder.withPayload(cents).setHeader("cents", cents).build(), "key");
        }
        assertEquals(List.of("101", "500"), context.getBean(Selected.class).inbox.take(2));
    }

    @Test
    void keyKeepsItsOrder() throws Exception {
        for (String body : numbers(50)) {
            template.syncSendOrderly(RUN + "-ordered", body, "key");
        }
        assertEquals(numbers(50), context.getBean(Ordered.class).inbox.take(50));
    }

    @Test
    void timerHoldsTheMessage() throws Exception {
        long due = wholeSecondsAhead(2);
        template.syncSendDeliverTimeMills(RUN + "-delayed", "later", due);
        assertEquals("later", context.getBean(Delayed.class).inbox.take());
        assertNotBefore(due);
    }

    @Test
    void transactionsEndByVerdictOrByCheck() throws Exception {
        Inbox<String> inbox = context.getBean(Committed.class).inbox;
        transact("refused", RocketMQLocalTransactionState.ROLLBACK, "ROLLBACK");
        transact("paid", RocketMQLocalTransactionState.COMMIT, "COMMIT");
        assertEquals("paid", inbox.take());
        transact("checked", RocketMQLocalTransactionState.UNKNOWN, "COMMIT");
        assertEquals("checked", inbox.take());
    }

    private static void transact(String body, RocketMQLocalTransactionState verdict, String whenAsked) {
        template.sendMessageInTransaction(RUN + "-committed", MessageBuilder.withPayload(body).setHeader("whenAsked", whenAsked).build(), verdict);
    }
}
