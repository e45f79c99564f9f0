package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Carries what a client's threads receive to the test that waits for it. */
final class Inbox<T> {
    private final BlockingQueue<T> items = new LinkedBlockingQueue<>();

    void add(T item) {
        items.add(item);
    }

    T take() throws InterruptedException {
        return take(1).get(0);
    }

    List<T> take(int count) throws InterruptedException {
        List<T> taken = new ArrayList<>();
        while (taken.size() < count) {
            T item = items.poll(Scenario.PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
            assertNotNull(item, () -> "wanted " + count + ", and got only " + taken);
            taken.add(item);
        }
        return taken;
    }
}
