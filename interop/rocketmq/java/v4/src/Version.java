package tribus.interop;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.protocol.heartbeat.MessageModel;

/** What the shared tests must do differently in 4.9 and 5.3. */
final class Version {
    private Version() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    static Message request(DefaultMQProducer producer, Message request) throws Exception {
        return producer.request(request, Scenario.PATIENCE_MILLIS);
    }
}
