import assert from "node:assert/strict";
import { jetstream } from "@nats-io/jetstream";
import { type KvEntry, Kvm } from "@nats-io/kv";
import type { NatsConnection } from "@nats-io/transport-node";
import { all, iterate, natsTest, patience, take } from "./harness.js";

function bucket(nc: NatsConnection, name: string) {
  return new Kvm(jetstream(nc, { timeout: patience })).create(name, { history: 3 });
}

function summary(entries: KvEntry[]): string[] {
  return entries.map((e) => `${e.revision} ${e.operation} ${e.key}=${e.string()}`);
}

natsTest("create and update compare revisions", async (nc) => {
  const kv = await bucket(nc, "cas");
  assert.equal(await kv.get("k"), null);
  assert.equal(await kv.create("k", "a"), 1);
  await assert.rejects(kv.create("k", "b"), { code: 10071 });

  const race = await Promise.allSettled(["b", "c"].map((value) => kv.update("k", value, 1)));
  assert.deepEqual(race.map((r) => r.status), ["fulfilled", "rejected"]);
  assert.equal((await kv.get("k"))?.string(), "b");
  assert.equal((await kv.get("k", { revision: 1 }))?.string(), "a");
  await kv.delete("k");
  assert.equal(await kv.create("k", "d"), 4);
});

natsTest("history keeps the newest revisions until a purge", async (nc) => {
  const kv = await bucket(nc, "history");
  for (const value of "abcd") await kv.put("k", value);
  await kv.delete("k");
  assert.deepEqual(summary(await all(await kv.history({ key: "k" }))), ["3 PUT k=c", "4 PUT k=d", "5 DEL k="]);
  await kv.purge("k");
  assert.deepEqual(summary(await all(await kv.history({ key: "k" }))), ["6 PURGE k="]);
});

natsTest("keys lists what is not deleted", async (nc) => {
  const kv = await bucket(nc, "keys");
  assert.deepEqual(await all(await kv.keys()), []);
  for (const key of ["eu.a", "eu.b", "us.a", "eu.a"]) await kv.put(key, "");
  await kv.delete("eu.b");
  assert.deepEqual(await all(await kv.keys()), ["us.a", "eu.a"]);
  assert.deepEqual(await all(await kv.keys("eu.*")), ["eu.a"]);
});

natsTest("a watch gets the latest values and then each change", async (nc) => {
  const kv = await bucket(nc, "watch");
  await kv.put("eu.a", "old");
  await kv.put("eu.a", "new");
  const watch = await kv.watch({ key: "eu.>" });
  const changes = iterate(watch);
  assert.deepEqual(summary(await take(changes, 1)), ["2 PUT eu.a=new"]);
  await kv.put("us.a", "unwatched");
  await kv.put("eu.b", "live");
  await kv.delete("eu.a");
  assert.deepEqual(summary(await take(changes, 2)), ["4 PUT eu.b=live", "5 DEL eu.a="]);
  watch.stop();
});
