package tribus.interop;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import io.nats.client.KeyValue;
import io.nats.client.api.KeyValueConfiguration;
import io.nats.client.api.KeyValueEntry;
import io.nats.client.api.KeyValueWatcher;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class KeyValueTest extends Connected {
  @Test
  void createAndUpdateCompareRevisions() throws Exception {
    KeyValue kv = bucket("cas");
    assertNull(kv.get("k"));
    assertEquals(1, kv.create("k", bytes("a")));
    assertRefused(10071, () -> kv.create("k", bytes("b")));
    assertEquals(2, kv.update("k", "b", 1));
    assertRefused(10071, () -> kv.update("k", "c", 1));
    assertEquals("2 PUT k=b", summary(kv.get("k")));
    assertEquals("1 PUT k=a", summary(kv.get("k", 1)));
    kv.delete("k");
    assertEquals(4, kv.create("k", bytes("d")));
  }

  @Test
  void historyKeepsTheNewestRevisionsUntilAPurge() throws Exception {
    KeyValue kv = bucket("history");
    for (String value : List.of("a", "b", "c", "d")) {
      kv.put("k", value);
    }
    kv.delete("k");
    assertEquals(List.of("3 PUT k=c", "4 PUT k=d", "5 DELETE k="), history(kv));
    kv.purge("k");
    assertEquals(List.of("6 PURGE k="), history(kv));
  }

  @Test
  void keysListsWhatIsNotDeleted() throws Exception {
    KeyValue kv = bucket("keys");
    assertEquals(List.of(), kv.keys());
    for (String key : List.of("eu.a", "eu.b", "us.a", "eu.a")) {
      kv.put(key, "");
    }
    kv.delete("eu.b");
    assertEquals(List.of("us.a", "eu.a"), kv.keys());
    assertEquals(List.of("eu.a"), kv.keys("eu.*"));
  }

  @Test
  void watchGetsTheLatestValuesAndThenEachChange() throws Exception {
    KeyValue kv = bucket("watch");
    kv.put("eu.a", "old");
    kv.put("eu.a", "new");
    var events = new LinkedBlockingQueue<String>();
    Callable<String> next = () -> events.poll(PATIENCE.toSeconds(), SECONDS);
    var watch = kv.watch("eu.>", new KeyValueWatcher() {
      @Override
      public void watch(KeyValueEntry entry) {
        events.add(summary(entry));
      }

      @Override
      public void endOfData() {
        events.add("caught up");
      }
    });
    assertEquals(List.of("2 PUT eu.a=new", "caught up"), take(2, next));
    kv.put("us.a", "unwatched");
    kv.put("eu.b", "live");
    kv.delete("eu.a");
    assertEquals(List.of("4 PUT eu.b=live", "5 DELETE eu.a="), take(2, next));
    watch.close();
  }

  private KeyValue bucket(String name) throws Exception {
    nc.keyValueManagement().create(KeyValueConfiguration.builder().name(name).maxHistoryPerKey(3).build());
    return nc.keyValue(name);
  }

  private static List<String> history(KeyValue kv) throws Exception {
    return kv.history("k").stream().map(KeyValueTest::summary).toList();
  }

  private static String summary(KeyValueEntry e) {
    return e.getRevision() + " " + e.getOperation().name() + " " + e.getKey() + "=" + text(e.getValue());
  }
}
