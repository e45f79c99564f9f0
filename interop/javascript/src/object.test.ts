import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { jetstream } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import { natsTest, patience } from "./harness.js";

natsTest("an object is stored, replaced and deleted", async (nc) => {
  const store = await new Objm(jetstream(nc, { timeout: patience })).create("files");
  const name = "reports/2024 ü.bin";
  const large = randomBytes(5 * 1024 * 1024 + 1); // past the first flow control window
  const info = await store.putBlob({ name, options: { max_chunk_size: 128 * 1024 } }, large);
  assert.deepEqual([info.size, info.chunks], [large.length, 41]);
  const read = await store.getBlob(name);
  assert.ok(read && large.equals(read), "the object came back changed");

  await store.putBlob({ name }, Buffer.from("small"));
  assert.deepEqual((await store.list()).map((o) => [o.name, o.size]), [[name, 5]]);
  assert.equal((await store.status()).streamInfo.state.messages, 2, "one chunk and one description");

  await store.delete(name);
  assert.equal(await store.getBlob(name), null);
  assert.deepEqual(await store.list(), []);
});
