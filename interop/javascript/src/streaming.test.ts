import assert from "node:assert/strict";
import { on, once } from "node:events";
import { test } from "node:test";
import { promisify } from "node:util";
import { connect, type Message, type Stan, type SubscriptionOptions } from "node-nats-streaming";
import { address, patience, range, take } from "./harness.js";

type Dial = (clientID: string) => Promise<Stan>;

/** Declares a test whose connections are closed when it ends. */
function streamingTest(name: string, body: (dial: Dial) => Promise<void>): void {
  test(name, { timeout: 2 * patience }, async (t) => {
    const open = new Set<Stan>();
    t.after(() => Promise.all([...open].map(close)));
    await body(async (clientID) => {
      const sc = connect("test-cluster", clientID, { url: address("NATS_URL"), connectTimeout: patience, reconnect: false });
      await once(sc, "connect");
      open.add(sc.on("close", () => open.delete(sc)));
      return sc;
    });
  });
}

async function close(sc: Stan): Promise<void> {
  sc.close();
  await once(sc, "close");
}

/** Publishes the numbers from first to last, and waits for every ack. */
function publish(sc: Stan, channel: string, first: number, last: number): Promise<string[]> {
  const acked = promisify<string, string, string>((to, body, done) => sc.publish(to, body, done));
  return Promise.all(range(first, last).map((n) => acked(channel, `${n}`)));
}

async function subscribe(sc: Stan, channel: string, options: SubscriptionOptions, group = "") {
  const subscription = sc.subscribe(channel, group, options);
  const events = on(subscription, "message") as AsyncIterator<[Message]>;
  await once(subscription, "ready");
  return {
    take: async (count: number) => (await take(events, count)).flat(),
    async leave(how: "close" | "unsubscribe") {
      subscription[how]();
      await once(subscription, how === "close" ? "closed" : "unsubscribed");
    },
  };
}

/** Returns options under which no timer redelivers during a test. */
function manual(sc: Stan): SubscriptionOptions {
  return sc.subscriptionOptions().setDeliverAllAvailable().setManualAckMode(true).setAckWait(10 * patience);
}

function summary(messages: Message[]): string[] {
  return messages.map((m) => `${m.getSequence()}${m.isRedelivered() ? " again" : ""}`);
}

streamingTest("acked publishes are stored in order", async (dial) => {
  const sc = await dial("publisher");
  assert.equal(new Set(await publish(sc, "acked", 1, 500)).size, 500);
  await assert.rejects(publish(sc, "wild.*", 1, 1), /invalid publish request/);

  const reader = await subscribe(sc, "acked", sc.subscriptionOptions().setDeliverAllAvailable().setMaxInFlight(16));
  const read = (await reader.take(500)).map((m) => [m.getSubject(), m.getSequence(), m.getData()]);
  assert.deepEqual(read, range(1, 500).map((n) => ["acked", n, `${n}`]));
});

streamingTest("a subscription starts where it asks to", async (dial) => {
  const sc = await dial("starter");
  await publish(sc, "start", 1, 3);
  const options = () => sc.subscriptionOptions();
  const starts: [string, SubscriptionOptions, number][] = [
    ["first", options().setDeliverAllAvailable(), 1],
    ["sequence", options().setStartAtSequence(2), 2],
    ["last received", options().setStartWithLastReceived(), 3],
    ["new only", options(), 4],
    ["an hour ago", options().setStartAtTimeDelta(3_600_000), 1],
    ["now", options().setStartAtTimeDelta(0), 4],
    ["past the end", options().setStartAtSequence(99), 4],
  ];
  const readers = await Promise.all(starts.map(async ([name, start, first]) => ({ name, first, ...await subscribe(sc, "start", start) })));
  await publish(sc, "start", 4, 4);
  for (const { name, first, take } of readers) {
    assert.deepEqual(summary(await take(5 - first)), range(first, 4).map(String), name);
  }
});

streamingTest("a durable resumes after a close, and starts afresh after an unsubscribe", async (dial) => {
  const durable = (sc: Stan) => subscribe(sc, "durable", manual(sc).setDurableName("d"));
  const before = await dial("resumer");
  await publish(before, "durable", 1, 3);
  const [first, , third] = await (await durable(before)).take(3);
  first?.ack();
  third?.ack();
  await close(before);

  const after = await dial("resumer");
  await publish(after, "durable", 4, 4);
  const resumed = await durable(after);
  assert.deepEqual(summary(await resumed.take(2)), ["2 again", "4"]);
  await resumed.leave("unsubscribe");
  assert.deepEqual(summary(await (await durable(after)).take(4)), ["1", "2", "3", "4"]);
});

streamingTest("a queue group shares messages, and inherits those of a member that leaves", async (dial) => {
  const [a, b] = [await dial("member-a"), await dial("member-b")];
  const leaver = await subscribe(a, "queue", manual(a).setMaxInFlight(2), "workers");
  const stayer = await subscribe(b, "queue", manual(b).setMaxInFlight(2), "workers");
  await publish(a, "queue", 1, 4);
  const [abandoned, handled] = [await leaver.take(2), await stayer.take(2)];
  assert.deepEqual(summary([...abandoned, ...handled]).sort(), ["1", "2", "3", "4"]);

  for (const m of handled) m.ack();
  await leaver.leave("close");
  assert.deepEqual(summary(await stayer.take(2)).sort(), summary(abandoned).map((n) => `${n} again`));
});

streamingTest("a durable queue group keeps its place with no members", async (dial) => {
  const join = (sc: Stan) => subscribe(sc, "shifts", manual(sc).setDurableName("d"), "workers");
  const day = await dial("day");
  await publish(day, "shifts", 1, 2);
  const member = await join(day);
  (await member.take(2))[0]?.ack();
  await member.leave("close");
  await publish(day, "shifts", 3, 3);
  assert.deepEqual(summary(await (await join(await dial("night"))).take(2)), ["2 again", "3"]);
});

streamingTest("an unacked message comes again, and holds back the next", async (dial) => {
  const sc = await dial("slow");
  await publish(sc, "redelivery", 1, 2);
  const reader = await subscribe(sc, "redelivery", manual(sc).setAckWait(1000).setMaxInFlight(1));
  let read = await reader.take(2);
  assert.deepEqual(summary(read), ["1", "1 again"]);
  read[1]?.ack();
  // On a slow machine, more copies may be on their way by now.
  while (read[0]?.getSequence() === 1) read = await reader.take(1);
  assert.deepEqual(summary(read), ["2"]);
});
