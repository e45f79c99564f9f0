package tribus.interop;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestFutureHolder;
import org.apache.rocketmq.client.producer.RequestResponseFuture;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;

/** What the shared tests must do differently in 4.9 and 5.3. */
final class Version {
    private Version() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    /**
     * In 5.3, request() stops waiting as soon as the send succeeds, whatever the broker. This sends
     * the request as it does, and waits where the client puts the reply.
     */
    static Message request(DefaultMQProducer producer, Message request) throws Exception {
        String id = Scenario.unique("request");
        RequestResponseFuture reply = new RequestResponseFuture(id, Scenario.PATIENCE_MILLIS, null);
        RequestFutureHolder.getInstance().getRequestFutureTable().put(id, reply);
        MessageAccessor.putProperty(request, "CORRELATION_ID", id);
        MessageAccessor.putProperty(request, "REPLY_TO_CLIENT", producer.buildMQClientId());
        MessageAccessor.putProperty(request, "TTL", Integer.toString(Scenario.PATIENCE_MILLIS));
        var client = MQClientManager.getInstance().getOrCreateMQClientInstance(producer);
        client.updateTopicRouteInfoFromNameServer(request.getTopic());
        Scenario.eventually("the broker knows the producer", client::sendHeartbeatToAllBrokerWithLock);
        producer.send(request);
        return reply.waitResponseMessage(Scenario.PATIENCE_MILLIS);
    }
}
