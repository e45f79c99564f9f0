import os

from nats.js import errors

from harness import NatsTest


class ObjectStoreTest(NatsTest):
    async def test_object_is_stored_replaced_and_deleted(self) -> None:
        store = await self.js.create_object_store("files")
        name = "reports/2024.bin"
        large = os.urandom(5 * 1024 * 1024 + 1)  # past the first flow control window
        info = await store.put(name, large)
        self.assertEqual((info.size, info.chunks), (len(large), 41))
        self.assertTrue((await store.get(name)).data == large, "the object came back changed")

        await store.put(name, b"small")
        self.assertEqual([(o.name, o.size) for o in await store.list()], [(name, 5)])
        self.assertEqual((await self.js.stream_info("OBJ_files")).state.messages, 2, "one chunk and one description")

        await store.delete(name)
        with self.assertRaises(errors.ObjectNotFoundError):
            await store.get(name)
