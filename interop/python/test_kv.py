from nats.js import errors
from nats.js.kv import KeyValue

from harness import PATIENCE, NatsTest


def summary(entry: KeyValue.Entry | None) -> str | None:
    if entry is None:
        return None
    return f"{entry.revision} {entry.operation or 'PUT'} {entry.key}={(entry.value or b'').decode()}"


class KeyValueTest(NatsTest):
    async def test_create_and_update_compare_revisions(self) -> None:
        kv = await self.js.create_key_value(bucket="cas", history=3, direct=True)
        with self.assertRaises(errors.KeyNotFoundError):
            await kv.get("k")
        self.assertEqual(await kv.create("k", b"a"), 1)
        with self.assertRaises(errors.KeyWrongLastSequenceError):
            await kv.create("k", b"b")
        self.assertEqual(await kv.update("k", b"b", last=1), 2)
        with self.assertRaises(errors.KeyWrongLastSequenceError):
            await kv.update("k", b"c", last=1)
        self.assertEqual(summary(await kv.get("k")), "2 PUT k=b")
        self.assertEqual(summary(await kv.get("k", revision=1)), "1 PUT k=a")
        await kv.delete("k")
        self.assertEqual(await kv.create("k", b"d"), 4)

    async def test_history_keeps_the_newest_revisions_until_a_purge(self) -> None:
        kv = await self.js.create_key_value(bucket="history", history=3)
        for value in (b"a", b"b", b"c", b"d"):
            await kv.put("k", value)
        await kv.delete("k")
        self.assertEqual([summary(e) for e in await kv.history("k")], ["3 PUT k=c", "4 PUT k=d", "5 DEL k="])
        await kv.purge("k")
        self.assertEqual([summary(e) for e in await kv.history("k")], ["6 PURGE k="])

    async def test_keys_lists_what_is_not_deleted(self) -> None:
        kv = await self.js.create_key_value(bucket="keys")
        with self.assertRaises(errors.NoKeysError):
            await kv.keys()
        for key in ("eu.a", "eu.b", "us.a", "eu.a"):
            await kv.put(key, b"")
        await kv.delete("eu.b")
        self.assertEqual(await kv.keys(), ["us.a", "eu.a"])

    async def test_watch_gets_the_latest_values_and_then_each_change(self) -> None:
        kv = await self.js.create_key_value(bucket="watch", history=3)
        await kv.put("eu.a", b"old")
        await kv.put("eu.a", b"new")
        watch = await kv.watch("eu.>")
        # None marks the end of the values that were there at the start.
        self.assertEqual([summary(await watch.updates(PATIENCE)) for _ in range(2)], ["2 PUT eu.a=new", None])
        await kv.put("us.a", b"unwatched")
        await kv.put("eu.b", b"live")
        await kv.delete("eu.a")
        self.assertEqual([summary(await watch.updates(PATIENCE)) for _ in range(2)], ["4 PUT eu.b=live", "5 DEL eu.a="])
        await watch.stop()
