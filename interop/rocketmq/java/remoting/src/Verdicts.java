package tribus.interop;

import java.util.function.Function;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** What a producer says after its half message, and when the broker asks. */
record Verdicts(Function<Message, LocalTransactionState> execute, Function<Message, LocalTransactionState> check)
        implements TransactionListener {
    TransactionMQProducer producer(String group) {
        TransactionMQProducer producer = new TransactionMQProducer(group);
        producer.setTransactionListener(this);
        return producer;
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return execute.apply(message);
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return check.apply(message);
    }
}
