package tribus.interop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.nats.client.Connection;
import io.nats.client.JetStreamApiException;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** Gives each test a connection. */
@Timeout(60)
abstract class Connected {
  /** How long to wait for something that must happen. */
  static final Duration PATIENCE = Duration.ofSeconds(30);

  Connection nc;

  @BeforeEach
  void connect() throws Exception {
    String url = System.getenv("NATS_URL");
    assertNotNull(url, "NATS_URL is not set: run \"make interop\"");
    // JetStream requests take their timeout from the connection's.
    nc = Nats.connect(
        Options.builder().server(url).connectionTimeout(PATIENCE).noReconnect().reportNoResponders().build());
  }

  @AfterEach
  void close() throws InterruptedException {
    nc.close();
  }

  /** Calls next count times. A null from it means that it gave up waiting. */
  static <T> List<T> take(int count, Callable<T> next) throws Exception {
    List<T> items = new ArrayList<>();
    while (items.size() < count) {
      T item = next.call();
      assertNotNull(item, "got " + items.size() + " of " + count);
      items.add(item);
    }
    return items;
  }

  static void assertRefused(int errorCode, Executable request) {
    assertEquals(errorCode, assertThrows(JetStreamApiException.class, request).getApiErrorCode());
  }

  static byte[] bytes(Object text) {
    return text.toString().getBytes(UTF_8);
  }

  static String text(byte[] bytes) {
    return bytes == null ? "" : new String(bytes, UTF_8);
  }
}
