import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, type NatsConnection } from "@nats-io/transport-node";

/** How long to wait for something that must happen, in milliseconds. */
export const patience = 30_000;

/** There is no default address, so that a test never meets a server by chance. */
export function address(variable: "NATS_URL" | "NATS_WEBSOCKET_URL"): string {
  const url = process.env[variable];
  assert.ok(url, `${variable} is not set: run "make interop"`);
  return url;
}

export const options = { timeout: patience, reconnect: false };

/** Declares a test that has a connection of its own. */
export function natsTest(
  name: string,
  body: (nc: NatsConnection) => Promise<void>,
  dial = () => connect({ ...options, servers: address("NATS_URL") }),
): void {
  test(name, { timeout: 2 * patience }, async (t) => {
    const nc = await dial();
    t.after(() => nc.close());
    await body(nc);
  });
}

/** Returns the next items of source, and leaves it open. */
export async function take<T>(source: AsyncIterator<T>, count: number): Promise<T[]> {
  const items: T[] = [];
  while (items.length < count) {
    const next = await source.next();
    assert.ok(!next.done, `ended after ${items.length} of ${count}`);
    items.push(next.value);
  }
  return items;
}

export function iterate<T>(source: AsyncIterable<T>): AsyncIterator<T> {
  return source[Symbol.asyncIterator]();
}

export async function all<T>(source: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of source) items.push(item);
  return items;
}

/** Returns the numbers from first to last. */
export function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}
