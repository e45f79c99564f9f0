import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { jetstream } from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { connect, headers, wsconnect } from "@nats-io/transport-node";
import { address, all, natsTest, options, patience } from "./harness.js";

// This is the transport that browsers use, over Node's own WebSocket.
const overWebSocket = () => wsconnect({ ...options, servers: address("NATS_WEBSOCKET_URL") });

natsTest("a WebSocket client talks to a TCP client", async (ws) => {
  const tcp = await connect({ ...options, servers: address("NATS_URL") });
  try {
    tcp.subscribe("echo", { callback: (_, m) => void m.respond(m.data, { headers: m.headers }) });
    await tcp.flush();
    // The sizes fall on both sides of each of WebSocket's length encodings.
    for (const size of [0, 1, 126, 65_536, 1_000_000]) {
      const [body, sent] = [randomBytes(size), headers()];
      sent.set("Size", `${size}`);
      const reply = await ws.request("echo", body, { headers: sent, timeout: patience });
      assert.ok(body.equals(reply.data), `${size} bytes came back changed`);
      assert.equal(reply.headers?.get("Size"), `${size}`);
    }
  } finally {
    await tcp.close();
  }
}, overWebSocket);

natsTest("JetStream works over WebSocket", async (ws) => {
  const kv = await new Kvm(jetstream(ws, { timeout: patience })).create("browser", { history: 2 });
  for (const value of "abc") await kv.put("k", value);
  assert.deepEqual((await all(await kv.history())).map((e) => e.string()), ["b", "c"]);
}, overWebSocket);
