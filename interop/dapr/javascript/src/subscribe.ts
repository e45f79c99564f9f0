import { createServer } from "node:http";
import { DaprPubSubStatusEnum, DaprServer } from "@dapr/dapr";
import express from "express";
import { clientOptions, type Order, pubsub, variable } from "./common.js";

const seen = new Set<string>();

/** Returns a handler that reports each order, and gives the answer that it asks for. */
function handler(name: string): (order: Order) => Promise<DaprPubSubStatusEnum> {
  return async ({ from, answer }) => {
    const line = `handled ${name} ${from} ${answer}`;
    console.log(line);
    const again = seen.has(line);
    seen.add(line);
    if (answer === "retry" && !again) return DaprPubSubStatusEnum.RETRY;
    if (answer === "drop" && name !== "dead") return DaprPubSubStatusEnum.DROP;
    return DaprPubSubStatusEnum.SUCCESS;
  };
}

// Left to itself, the SDK's HTTP server listens on every interface.
const serverHost = "127.0.0.1";
const serverHttp = express();
Object.assign(serverHttp, { listen: (port: number) => createServer(serverHttp).listen(port, serverHost) });

const { communicationProtocol, logger } = clientOptions;
const server = new DaprServer({ serverHost, serverPort: variable("APP_PORT"), serverHttp, communicationProtocol, logger, clientOptions });
const deadLetterTopic = `dead-${variable("APP_ID")}`;

await server.pubsub.subscribeWithOptions(pubsub, "orders", {
  deadLetterTopic,
  route: { default: "orders", rules: [{ match: 'event.type == "urgent"', path: "urgent" }] },
});
for (const route of ["orders", "urgent"]) server.pubsub.subscribeToRoute(pubsub, "orders", route, handler(route));
await server.pubsub.subscribe(pubsub, "notes", async (text: string) => console.log(`handled notes ${text}`));
// The SDK would put quotes round a string here.
await server.pubsub.subscribeWithOptions(pubsub, "raw", { callback: handler("raw"), metadata: { rawPayload: true } });
await server.pubsub.subscribeWithOptions(pubsub, "batches", {
  callback: handler("batches"),
  deadLetterTopic,
  bulkSubscribe: { enabled: true, maxMessagesCount: 4, maxAwaitDurationMs: 50 },
});
await server.pubsub.subscribe(pubsub, deadLetterTopic, handler("dead"));
await server.start();
