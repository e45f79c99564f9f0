import assert from "node:assert/strict";
import { DaprClient } from "@dapr/dapr";
import { clientOptions, type Order, pubsub, variable } from "./common.js";

const client = new DaprClient(clientOptions);
await client.start();

/** The SDK returns an error over HTTP, and throws it over gRPC. */
async function publish(...args: Parameters<typeof client.pubsub.publish>): Promise<void> {
  const { error } = await client.pubsub.publish(...args).catch((thrown: { error: Error }) => thrown);
  if (error) throw error;
}

await assert.rejects(publish("missing", "orders", "lost"), /pubsub missing is not found/);

const from = variable("APP_ID");
const success: Order = { from, answer: "success" };
const orders: Order[] = [success, { from, answer: "retry" }, { from, answer: "drop" }];
for (const order of orders) await publish(pubsub, "orders", order);
await publish(pubsub, "orders", success, { metadata: { "cloudevent.type": "urgent" } });
await publish(pubsub, "notes", `${from} grüßt <&>`);
await publish(pubsub, "raw", success, { metadata: { rawPayload: "true" } });
assert.deepEqual(await client.pubsub.publishBulk(pubsub, "batches", orders), { failedMessages: [] });
await client.stop();
