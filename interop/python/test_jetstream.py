import asyncio

from nats.aio.msg import Msg
from nats.js import api, errors

from harness import PATIENCE, NatsTest, take


def attempts(messages: list[Msg]) -> list[tuple[int, int]]:
    """Returns the sequence and the delivery count of each message."""
    return [(m.metadata.sequence.stream, m.metadata.num_delivered) for m in messages]


def acked_within(seconds: float = 10 * PATIENCE) -> api.ConsumerConfig:
    return api.ConsumerConfig(ack_policy=api.AckPolicy.EXPLICIT, ack_wait=seconds)


class JetStreamTest(NatsTest):
    async def stream(self, name: str, count: int, body: bytes = b"") -> None:
        """Makes a stream of count messages, on NAME.odd and NAME.even in turn."""
        await self.js.add_stream(name=name, subjects=[f"{name}.>"])
        for n in range(1, count + 1):
            await self.js.publish(f"{name}.{'odd' if n % 2 else 'even'}", body)

    async def test_repeated_message_id_is_stored_once(self) -> None:
        await self.stream("dedup", 0)
        acks = [await self.js.publish("dedup.a", body, headers={"Nats-Msg-Id": "id"}) for body in (b"first", b"again")]
        self.assertEqual([(a.stream, a.seq, bool(a.duplicate)) for a in acks], [("dedup", 1, False), ("dedup", 1, True)])
        stored = await self.js.get_last_msg("dedup", "dedup.a")
        self.assertEqual((stored.seq, stored.data, stored.headers), (1, b"first", {"Nats-Msg-Id": "id"}))

    async def test_publish_is_stored_only_if_its_expectations_hold(self) -> None:
        await self.stream("expect", 2)
        for name, value, code in [
            ("Stream", "other", 10060),
            ("Last-Msg-Id", "other", 10070),
            ("Last-Sequence", "1", 10071),
            ("Last-Subject-Sequence", "2", 10071),
        ]:
            with self.assertRaises(errors.BadRequestError) as refusal:
                await self.js.publish("expect.odd", headers={f"Nats-Expected-{name}": value})
            self.assertEqual(refusal.exception.err_code, code, name)
        met = {"Nats-Expected-Last-Sequence": "2", "Nats-Expected-Last-Subject-Sequence": "1"}
        self.assertEqual((await self.js.publish("expect.odd", stream="expect", headers=met)).seq, 3)

    async def test_what_does_not_exist_is_reported(self) -> None:
        with self.assertRaises(errors.NoStreamResponseError):
            await self.js.publish("missing.a")
        with self.assertRaises(errors.NotFoundError):
            await self.js.stream_info("missing")

    async def test_fetch_redelivers_what_was_nacked_and_nothing_else(self) -> None:
        await self.stream("fetch", 4)
        consumer = await self.js.pull_subscribe("fetch.>", "worker", config=acked_within())
        batch = await consumer.fetch(3, PATIENCE)
        self.assertEqual([m.metadata.num_pending for m in batch], [3, 2, 1])
        await batch[0].nak()
        await batch[1].term()
        await batch[2].ack_sync(PATIENCE)

        rest = await consumer.fetch(2, PATIENCE)
        self.assertEqual(attempts(rest), [(1, 2), (4, 1)])
        for message in rest:
            await message.ack_sync(PATIENCE)
        with self.assertRaises(asyncio.TimeoutError):
            await consumer.fetch(2, 0.5)
        info = await consumer.consumer_info()
        assert info.ack_floor
        self.assertEqual((info.ack_floor.stream_seq, info.num_ack_pending, info.num_pending), (4, 0, 0))

    async def test_message_comes_again_when_its_ack_wait_runs_out(self) -> None:
        await self.stream("ackwait", 1)
        consumer = await self.js.pull_subscribe("ackwait.>", "worker", config=acked_within(0.2))
        for attempt in (1, 2):
            self.assertEqual(attempts(await consumer.fetch(1, PATIENCE)), [(1, attempt)])

    # This client has no continuous pull. Its long-running workers are push subscriptions.
    async def test_queue_of_push_workers_handles_each_message_once(self) -> None:
        await self.stream("workers", 100)
        done: asyncio.Queue[Msg] = asyncio.Queue()

        async def work(message: Msg) -> None:
            if message.metadata.sequence.stream % 25 == 0 and message.metadata.num_delivered == 1:
                await message.nak()
            else:
                await message.ack_sync(PATIENCE)
                done.put_nowait(message)

        for _ in range(2):
            await self.js.subscribe("workers.>", queue="crew", cb=work, manual_ack=True, config=acked_within())
        handled = [await asyncio.wait_for(done.get(), PATIENCE) for _ in range(100)]
        self.assertEqual(sorted(attempts(handled)), [(n, 1 if n % 25 else 2) for n in range(1, 101)])
        info = await self.js.consumer_info("workers", "crew")
        self.assertEqual((info.num_ack_pending, info.num_pending, info.push_bound), (0, 0, True))

    async def test_ordered_consumer_reads_through_flow_control(self) -> None:
        await self.stream("ordered", 120, bytes(64 * 1024))
        subscription = await self.js.subscribe("ordered.even", ordered_consumer=True)
        read = [await subscription.next_msg(PATIENCE) for _ in range(60)]
        self.assertEqual(
            [(m.metadata.sequence.stream, m.metadata.num_pending) for m in read],
            [(2 * n, 60 - n) for n in range(1, 61)],
        )
