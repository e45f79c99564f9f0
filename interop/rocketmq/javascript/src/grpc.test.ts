import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  ConsumeResult,
  type MessageView,
  Producer,
  PushConsumer,
  SimpleConsumer,
} from "rocketmq-client-nodejs";
import definition from "rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js";

const connection = { endpoints: process.env["GRPC_ADDR"] ?? "", namespace: "", requestTimeout: 20_000 };
const longLease = 600_000;

/** Each test has a topic and a group of one name, which clients_test.go knows. */
function named(suffix: string): string {
  return `${process.env["NAME_PREFIX"]}-${suffix}`;
}

/** Its answer to the broker's question about a half message is to commit. */
async function producer(topic: string): Promise<Producer> {
  const checker = { check: async () => definition.TransactionResolution.COMMIT };
  const client = new Producer({ ...connection, topic, checker });
  await client.startup();
  return client;
}

async function simpleConsumer(topic: string, tags = "*"): Promise<SimpleConsumer> {
  const subscriptions = new Map([[topic, tags]]);
  const client = new SimpleConsumer({ ...connection, consumerGroup: topic, subscriptions, awaitDuration: 5000 });
  await client.startup();
  return client;
}

async function receive(consumer: SimpleConsumer): Promise<MessageView> {
  for (;;) {
    const [message] = await consumer.receive(1, longLease);
    if (message) return message;
  }
}

/** Resolves to the bodies of the first deliveries. The first attempt at "1" fails. */
function push(topic: string, count: number): Promise<string[]> {
  return new Promise((resolve, reject) => {
    const bodies: string[] = [];
    const consume = (message: MessageView): ConsumeResult => {
      const body = message.body.toString();
      const fails = body === "1" && !bodies.includes(body);
      if (bodies.push(body) === count) resolve([...bodies]);
      return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
    };
    const subscriptions = new Map([[topic, "*"]]);
    new PushConsumer({ ...connection, consumerGroup: topic, subscriptions, messageListener: { consume } }).startup().catch(reject);
  });
}

describe("gRPC", { concurrency: true, timeout: 120_000 }, () => {
  test("every field arrives, by tag", async () => {
    const topic = named("fields");
    const sender = await producer(topic);
    await sender.send({ topic, body: Buffer.from("other"), tag: "other" });
    const properties = new Map([["城市", "杭州"]]);
    const receipt = await sender.send({ topic, body: Buffer.from("订单"), tag: "支付", keys: ["键"], properties });
    const consumer = await simpleConsumer(topic, "支付");
    const got = await receive(consumer);
    assert.deepEqual(
      [got.messageId, got.body.toString(), got.tag, got.keys, got.properties.get("城市"), got.deliveryAttempt],
      [receipt.messageId, "订单", "支付", ["键"], "杭州", 1],
    );
    assert.ok(!got.corrupted);
    await consumer.ack(got);
  });

  test("a message returns when its lease ends", async () => {
    const topic = named("lease");
    await (await producer(topic)).send({ topic, body: Buffer.from("again") });
    const consumer = await simpleConsumer(topic);
    const first = await receive(consumer);
    await consumer.changeInvisibleDuration(first, 1000);
    const second = await receive(consumer);
    assert.deepEqual([second.messageId, second.deliveryAttempt], [first.messageId, 2]);
    await consumer.ack(second);
  });

  test("a push consumer gets a failure again", async () => {
    const topic = named("push");
    const sender = await producer(topic);
    for (const body of ["0", "1", "2"]) await sender.send({ topic, body: Buffer.from(body) });
    assert.deepEqual((await push(topic, 4)).sort(), ["0", "1", "1", "2"]);
  });

  // RocketMQ's proxy sends this client a retry policy that it ignores.
  test("FIFO keeps order past a failure", { skip: process.env["UPSTREAM"] === "true" }, async () => {
    const topic = named("fifo");
    const sender = await producer(topic);
    for (const body of ["0", "1", "2"]) await sender.send({ topic, body: Buffer.from(body), messageGroup: "order-1" });
    assert.deepEqual(await push(topic, 4), ["0", "1", "1", "2"]);
  });

  test("a delayed message is never early", async () => {
    const topic = named("delay");
    const sender = await producer(topic);
    const consumer = await simpleConsumer(topic);
    const due = new Date(Math.ceil(Date.now() / 1000) * 1000 + 2000);
    await sender.send({ topic, body: Buffer.from("later"), deliveryTimestamp: due });
    assert.equal((await receive(consumer)).body.toString(), "later");
    assert.ok(Date.now() >= due.getTime());
  });

  test("transactions end by verdict or by check", async () => {
    const topic = named("transaction");
    const sender = await producer(topic);
    const consumer = await simpleConsumer(topic);
    const committed = sender.beginTransaction();
    await sender.send({ topic, body: Buffer.from("paid") }, committed);
    await committed.commit();
    assert.equal((await receive(consumer)).body.toString(), "paid");
    await sender.send({ topic, body: Buffer.from("checked") }, sender.beginTransaction());
    assert.equal((await receive(consumer)).body.toString(), "checked");
  });
});
