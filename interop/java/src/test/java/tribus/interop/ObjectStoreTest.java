package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import io.nats.client.ObjectStore;
import io.nats.client.api.ObjectInfo;
import io.nats.client.api.ObjectStoreConfiguration;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ObjectStoreTest extends Connected {
  @Test
  void objectIsStoredReplacedAndDeleted() throws Exception {
    nc.objectStoreManagement().create(ObjectStoreConfiguration.builder("files").build());
    ObjectStore store = nc.objectStore("files");
    String name = "reports/2024 ü.bin";
    byte[] large = new byte[5 * 1024 * 1024 + 1]; // past the first flow control window
    new Random(1).nextBytes(large);
    assertEquals(41, store.put(name, large).getChunks());
    var read = new ByteArrayOutputStream();
    store.get(name, read);
    assertArrayEquals(large, read.toByteArray());

    store.put(name, bytes("small"));
    assertEquals(List.of(5L), store.getList().stream().map(ObjectInfo::getSize).toList());
    assertEquals(
        2, store.getStatus().getBackingStreamInfo().getStreamState().getMsgCount(), "one chunk and one description");

    store.delete(name);
    assertNull(store.getInfo(name));
    assertEquals(List.of(), store.getList());
  }
}
