package tribus.interop;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** What all three subscribers do with an event. Each method returns SUCCESS, RETRY or DROP. */
final class Handlers {
  static final String PUBSUB = "pubsub";
  static final String URGENT = "event.type == \"urgent\"";

  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Set<String> SEEN = ConcurrentHashMap.newKeySet();

  private Handlers() {}

  static String note(String text) {
    System.out.println("handled notes " + text);
    return "SUCCESS";
  }

  static String order(String handler, Order order) {
    String line = String.join(" ", "handled", handler, order.from(), order.answer());
    System.out.println(line);
    boolean first = SEEN.add(line);
    if (order.answer().equals("retry") && first) {
      return "RETRY";
    }
    return order.answer().equals("drop") && !handler.equals("dead") ? "DROP" : "SUCCESS";
  }

  static String order(String handler, byte[] json) {
    try {
      return order(handler, JSON.readValue(json, Order.class));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
