package tribus.interop;

import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * The two producers of transaction_test.go. Each takes a role and a name for the topic and the
 * producer group.
 */
final class Orphans extends RemotingScenario {
    private Orphans(String name) {
        topic = name;
    }

    public static void main(String[] args) {
        try {
            Orphans orphans = new Orphans(args[1]);
            if (args[0].equals("abandon")) {
                orphans.abandon();
            } else {
                orphans.resolve();
                System.exit(0);
            }
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    /** Sends two half messages, and stays inside their local transactions until it is killed. */
    private void abandon() throws Exception {
        createTopic(topic, 1);
        TransactionMQProducer producer = start(new Verdicts(half -> {
            System.out.println("half " + body(half));
            return new CompletableFuture<LocalTransactionState>().join();
        }, half -> LocalTransactionState.UNKNOW).producer(topic));
        CompletableFuture.runAsync(() -> send(producer, "refused"));
        send(producer, "paid");
    }

    /** Gives both verdicts, and prints what is then delivered. */
    private void resolve() throws Exception {
        CompletableFuture<Void> rolledBack = new CompletableFuture<>();
        TransactionMQProducer producer = start(new Verdicts(half -> LocalTransactionState.COMMIT_MESSAGE, half -> {
            if (body(half).equals("refused")) {
                rolledBack.complete(null);
                return LocalTransactionState.ROLLBACK_MESSAGE;
            }
            // The commit comes second, so that its delivery shows that both were decided.
            return rolledBack.isDone() && body(half).equals("paid") ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.UNKNOW;
        }).producer(topic));
        Inbox<MessageExt> inbox = listen(pushConsumer());

        // A producer connects only to the brokers of topics that it has sent to.
        producer.send(message("first"));
        inbox.take(2).stream().map(RemotingScenario::body).sorted().forEach(System.out::println);
        producer.send(message("last"));
        System.out.println(body(inbox.take()));
    }

    private void send(TransactionMQProducer producer, String body) {
        try {
            producer.sendMessageInTransaction(message(body), null);
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
    }
}
