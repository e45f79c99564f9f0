package tribus.interop;

import com.google.protobuf.Empty;
import io.dapr.v1.AppCallbackAlphaGrpc.AppCallbackAlphaImplBase;
import io.dapr.v1.AppCallbackGrpc.AppCallbackImplBase;
import io.dapr.v1.DaprAppCallbackProtos.BulkSubscribeConfig;
import io.dapr.v1.DaprAppCallbackProtos.ListTopicSubscriptionsResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventBulkRequest;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventBulkResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventRequest;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventResponse;
import io.dapr.v1.DaprAppCallbackProtos.TopicEventResponse.TopicEventResponseStatus;
import io.dapr.v1.DaprAppCallbackProtos.TopicRoutes;
import io.dapr.v1.DaprAppCallbackProtos.TopicRule;
import io.dapr.v1.DaprAppCallbackProtos.TopicSubscription;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Each route is named for its handler. */
public final class GrpcSubscriber {
  private static final String DEAD = "dead-" + System.getenv("APP_ID");

  private GrpcSubscriber() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("APP_PORT")));
    NettyServerBuilder.forAddress(address).addService(new Single()).addService(new Bulk()).build().start().awaitTermination();
  }

  private static final class Single extends AppCallbackImplBase {
    @Override
    public void listTopicSubscriptions(Empty request, StreamObserver<ListTopicSubscriptionsResponse> out) {
      var orders = subscription("orders", "orders").setDeadLetterTopic(DEAD);
      orders.getRoutesBuilder().addRules(TopicRule.newBuilder().setMatch(Handlers.URGENT).setPath("urgent"));
      var bulk = BulkSubscribeConfig.newBuilder().setEnabled(true).setMaxMessagesCount(4).setMaxAwaitDurationMs(50);
      reply(out, ListTopicSubscriptionsResponse.newBuilder()
          .addSubscriptions(orders)
          .addSubscriptions(subscription("notes", "notes"))
          .addSubscriptions(subscription("raw", "raw").putMetadata("rawPayload", "true"))
          .addSubscriptions(subscription("batches", "batches").setDeadLetterTopic(DEAD).setBulkSubscribe(bulk))
          .addSubscriptions(subscription(DEAD, "dead"))
          .build());
    }

    @Override
    public void onTopicEvent(TopicEventRequest event, StreamObserver<TopicEventResponse> out) {
      String answer = switch (event.getPath()) {
        case "batches" -> throw new AssertionError("a bulk subscription got a single event");
        case "notes" -> Handlers.note(event.getData().toStringUtf8());
        default -> Handlers.order(event.getPath(), event.getData().toByteArray());
      };
      reply(out, TopicEventResponse.newBuilder().setStatus(TopicEventResponseStatus.valueOf(answer)).build());
    }
  }

  private static final class Bulk extends AppCallbackAlphaImplBase {
    @Override
    public void onBulkTopicEventAlpha1(TopicEventBulkRequest batch, StreamObserver<TopicEventBulkResponse> out) {
      var response = TopicEventBulkResponse.newBuilder();
      for (var entry : batch.getEntriesList()) {
        String answer = Handlers.order(batch.getPath(), entry.getCloudEvent().getData().toByteArray());
        response.addStatusesBuilder().setEntryId(entry.getEntryId()).setStatus(TopicEventResponseStatus.valueOf(answer));
      }
      reply(out, response.build());
    }
  }

  private static TopicSubscription.Builder subscription(String topic, String route) {
    return TopicSubscription.newBuilder().setPubsubName(Handlers.PUBSUB).setTopic(topic)
        .setRoutes(TopicRoutes.newBuilder().setDefault(route));
  }

  private static <T> void reply(StreamObserver<T> out, T response) {
    out.onNext(response);
    out.onCompleted();
  }
}
