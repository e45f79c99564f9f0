import assert from "node:assert/strict";
import { headers, RequestError } from "@nats-io/transport-node";
import { all, iterate, natsTest, patience, range, take } from "./harness.js";

natsTest("a wildcard subscription gets bodies and headers as sent", async (nc) => {
  const subscription = nc.subscribe("news.*.today");
  const sent = headers();
  sent.append("Trace-Id", "a");
  sent.append("Trace-Id", "b");
  sent.set("lower-case", "kept");
  nc.publish("news.eu.yesterday", "no match");
  nc.publish("news.eu.today", "grüße\r\nPING\r\n", { headers: sent });
  nc.publish("news.us.today");

  const [first, second] = await take(iterate(subscription), 2);
  assert.equal(first?.subject, "news.eu.today");
  assert.equal(first.string(), "grüße\r\nPING\r\n");
  assert.deepEqual([...first.headers ?? []], [["Trace-Id", ["a", "b"]], ["lower-case", ["kept"]]]);
  assert.equal(second?.data.length, 0);
  assert.equal(second.headers, undefined);
});

natsTest("each request gets its own reply", async (nc) => {
  nc.subscribe("double", { callback: (_, m) => void m.respond(`${2 * Number(m.string())}`) });
  const replies = await Promise.all(range(1, 50).map((n) => nc.request("double", `${n}`, { timeout: patience })));
  assert.deepEqual(replies.map((m) => Number(m.string())), range(1, 50).map((n) => 2 * n));
});

natsTest("a request that nobody hears fails with no responders", async (nc) => {
  await assert.rejects(
    nc.request("nobody", "", { timeout: patience }),
    (error) => error instanceof RequestError && error.isNoResponders(),
  );
});

natsTest("a queue group shares one copy of each message", async (nc) => {
  const members = [nc.subscribe("jobs", { queue: "workers" }), nc.subscribe("jobs", { queue: "workers" })];
  const received = Promise.all([...members, nc.subscribe("jobs")].map(all));
  for (const n of range(1, 200)) nc.publish("jobs", `${n}`);
  await nc.drain();

  const [a, b, plain] = (await received).map((messages) => messages.map((m) => Number(m.string())));
  assert.ok(a?.length && b?.length, "a member got nothing");
  assert.deepEqual([...a, ...b].sort((x, y) => x - y), range(1, 200));
  assert.deepEqual(plain, range(1, 200));
});
