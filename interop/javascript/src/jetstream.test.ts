import assert from "node:assert/strict";
import { AckPolicy, DeliverPolicy, jetstreamManager, type JsMsg, RetentionPolicy, type StreamConfig } from "@nats-io/jetstream";
import { createInbox, nanos, type NatsConnection } from "@nats-io/transport-node";
import { all, iterate, natsTest, patience, range, take } from "./harness.js";

const explicit = { durable_name: "worker", ack_policy: AckPolicy.Explicit, ack_wait: nanos(10 * patience) };
const confirmed = { timeout: patience };

/** Makes a stream of count messages, whose subjects are NAME.odd and NAME.even in turn. */
async function stream(nc: NatsConnection, name: string, count: number, config: Partial<StreamConfig> = {}) {
  const jsm = await jetstreamManager(nc, { timeout: patience });
  const js = jsm.jetstream();
  await jsm.streams.add({ ...config, name, subjects: [`${name}.>`] });
  await Promise.all(range(1, count).map((n) => js.publish(`${name}.${n % 2 ? "odd" : "even"}`, `${n}`)));
  return { js, jsm };
}

/** Returns the body and the delivery count of each message. */
function attempts(messages: JsMsg[]): [string, number][] {
  return messages.map((m) => [m.string(), m.info.deliveryCount]);
}

natsTest("a repeated message id is stored once", async (nc) => {
  const { js, jsm } = await stream(nc, "dedup", 0);
  const first = await js.publish("dedup.a", "first", { msgID: "id" });
  const again = await js.publish("dedup.a", "again", { msgID: "id" });
  assert.deepEqual([first.stream, first.seq, first.duplicate], ["dedup", 1, false]);
  assert.deepEqual([again.seq, again.duplicate], [1, true]);

  const stored = await jsm.streams.getMessage("dedup", { last_by_subj: "dedup.a" });
  assert.deepEqual([stored?.seq, stored?.string(), stored?.header.get("Nats-Msg-Id")], [1, "first", "id"]);
});

natsTest("a publish is stored only if its expectations hold", async (nc) => {
  const { js } = await stream(nc, "expect", 2);
  await assert.rejects(js.publish("expect.odd", "", { expect: { streamName: "other" } }), { code: 10060 });
  await assert.rejects(js.publish("expect.odd", "", { expect: { lastMsgID: "other" } }), { code: 10070 });
  await assert.rejects(js.publish("expect.odd", "", { expect: { lastSequence: 1 } }), { code: 10071 });
  await assert.rejects(js.publish("expect.odd", "", { expect: { lastSubjectSequence: 2 } }), { code: 10071 });
  const expect = { streamName: "expect", lastSequence: 2, lastSubjectSequence: 1 };
  assert.equal((await js.publish("expect.odd", "", { expect })).seq, 3);
});

natsTest("what does not exist is reported by name", async (nc) => {
  const { js, jsm } = await stream(nc, "missing", 0);
  await assert.rejects(jsm.streams.info("other"), { name: "StreamNotFoundError" });
  await assert.rejects(js.consumers.get("missing", "other"), { name: "ConsumerNotFoundError" });
  assert.equal(await jsm.streams.getMessage("missing", { seq: 1 }), null);
});

natsTest("a fetch redelivers what was nacked, and nothing else", async (nc) => {
  const { js, jsm } = await stream(nc, "fetch", 4);
  await jsm.consumers.add("fetch", explicit);
  const consumer = await js.consumers.get("fetch", "worker");
  const batch = await all(await consumer.fetch({ max_messages: 3, expires: patience }));
  assert.deepEqual(batch.map((m) => [m.seq, m.info.pending]), [[1, 3], [2, 2], [3, 1]]);
  batch[0]?.nak();
  batch[1]?.term();
  assert.ok(await batch[2]?.ackAck(confirmed));

  const rest = await all(await consumer.fetch({ max_messages: 2, expires: patience }));
  assert.deepEqual(attempts(rest), [["1", 2], ["4", 1]]);
  for (const m of rest) assert.ok(await m.ackAck(confirmed));
  assert.equal(await consumer.next({ expires: 1000 }), null);
  const info = await consumer.info();
  assert.deepEqual([info.ack_floor.stream_seq, info.num_ack_pending, info.num_pending], [4, 0, 0]);
});

natsTest("a message comes again when its ack wait runs out", async (nc) => {
  const { js, jsm } = await stream(nc, "ackwait", 1);
  await jsm.consumers.add("ackwait", { ...explicit, ack_wait: nanos(200) });
  const consumer = await js.consumers.get("ackwait", "worker");
  for (const attempt of range(1, 2)) {
    assert.deepEqual(attempts(await all(await consumer.fetch({ max_messages: 1, expires: patience }))), [["1", attempt]]);
  }
});

// A limit on bytes makes the client keep its books from the server's 409 statuses.
for (const [name, window] of Object.entries({ bycount: { max_messages: 16 }, bybytes: { max_bytes: 2000 } })) {
  natsTest(`consume works through a queue with ${Object.keys(window)}`, async (nc) => {
    const { js, jsm } = await stream(nc, name, 200, { retention: RetentionPolicy.Workqueue });
    await jsm.consumers.add(name, explicit);
    const consumer = await js.consumers.get(name, "worker");
    const done = new Map<number, number>();
    for await (const m of await consumer.consume(window)) {
      if (m.seq % 50 === 0 && !m.redelivered) {
        m.nak();
        continue;
      }
      assert.ok(await m.ackAck(confirmed));
      assert.ok(!done.has(m.seq), `${m.seq} came after its ack`);
      if (done.set(m.seq, m.info.deliveryCount).size === 200) break;
    }
    assert.deepEqual(done, new Map(range(1, 200).map((n) => [n, n % 50 ? 1 : 2])));
    assert.equal((await consumer.info()).num_ack_pending, 0);
  });
}

natsTest("a push consumer delivers the backlog and then the news", async (nc) => {
  const { js, jsm } = await stream(nc, "push", 4);
  await jsm.consumers.add("push", { ...explicit, deliver_subject: createInbox(), filter_subject: "push.even" });
  const consumer = await js.consumers.getPushConsumer("push", "worker");
  const messages = await consumer.consume();
  const source = iterate(messages);
  const backlog = await take(source, 2);
  assert.deepEqual(attempts(backlog), [["2", 1], ["4", 1]]);
  backlog[1]?.nak();
  assert.deepEqual(attempts(await take(source, 1)), [["4", 2]]);
  await js.publish("push.even", "live");
  assert.deepEqual(attempts(await take(source, 1)), [["live", 1]]);
  assert.equal((await consumer.info()).push_bound, true);
  messages.stop();
});

natsTest("an ordered consumer reads from a sequence, in order", async (nc) => {
  const { js } = await stream(nc, "ordered", 300);
  const consumer = await js.consumers.get("ordered", {
    filter_subjects: ["ordered.even"],
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: 101,
  });
  const messages = await consumer.consume({ max_messages: 32 });
  const read = await take(iterate(messages), 100);
  messages.stop();
  assert.deepEqual(read.map((m) => [m.seq, m.info.pending]), range(1, 100).map((n) => [100 + 2 * n, 100 - n]));
});
