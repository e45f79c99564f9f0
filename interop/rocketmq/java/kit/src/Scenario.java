package tribus.interop;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;

/** A test that shares a server with others, under names of its own. */
abstract class Scenario {
    static final String NAMESERVER = System.getenv("NAMESRV_ADDR");
    static final String CLUSTER = "DefaultCluster";
    /** How long to wait for something that must happen. */
    static final int PATIENCE_MILLIS = 90_000;
    /** The server under test makes every delay level this long. */
    static final int DELAY_LEVEL_MILLIS = 1000;

    private final Deque<AutoCloseable> cleanups = new ArrayDeque<>();

    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 13);
    }

    /** Returns "0", "1" and so on. */
    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }

    /** Polls for a change that sends no event. */
    static void eventually(String what, Callable<Boolean> happened) throws Exception {
        long deadline = System.currentTimeMillis() + PATIENCE_MILLIS;
        while (!happened.call()) {
            assertTrue(System.currentTimeMillis() < deadline, "gave up waiting until " + what);
            Thread.sleep(100);
        }
    }

    /** Returns a time that RocketMQ, which rounds timers down to a second, leaves as it is. */
    static long wholeSecondsAhead(int seconds) {
        return (System.currentTimeMillis() / 1000 + seconds + 1) * 1000;
    }

    static void assertNotBefore(long dueMillis) {
        long early = dueMillis - System.currentTimeMillis();
        assertTrue(early <= 0, "arrived " + early + " ms early");
    }

    void atEnd(AutoCloseable cleanup) {
        cleanups.push(cleanup);
    }

    @AfterEach
    void cleanUp() throws Exception {
        while (!cleanups.isEmpty()) {
            cleanups.pop().close();
        }
    }
}
