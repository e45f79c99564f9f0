import asyncio

from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from harness import PATIENCE, NatsTest, take


class CoreTest(NatsTest):
    async def test_wildcard_subscription_gets_bodies_and_headers_as_sent(self) -> None:
        subscription = await self.nc.subscribe("news.*.today")
        headers = {"Trace-Id": "a: b", "lower-case": "kept"}
        await self.nc.publish("news.eu.yesterday", b"no match")
        await self.nc.publish("news.eu.today", b"\xff\r\nPING\r\n", headers=headers)
        await self.nc.publish("news.us.today")
        self.assertEqual(
            [(m.subject, m.data, m.headers) for m in await take(subscription.messages, 2)],
            [("news.eu.today", b"\xff\r\nPING\r\n", headers), ("news.us.today", b"", None)],
        )

    async def test_each_request_gets_its_own_reply(self) -> None:
        async def double(request: Msg) -> None:
            await request.respond(b"%d" % (2 * int(request.data)))

        await self.nc.subscribe("double", cb=double)
        replies = await asyncio.gather(*(self.nc.request("double", b"%d" % n, PATIENCE) for n in range(50)))
        self.assertEqual([int(m.data) for m in replies], list(range(0, 100, 2)))

    async def test_request_that_nobody_hears_fails_with_no_responders(self) -> None:
        with self.assertRaises(NoRespondersError):
            await self.nc.request("nobody", timeout=PATIENCE)

    async def test_queue_group_shares_one_copy_of_each_message(self) -> None:
        subscriptions = [await self.nc.subscribe("jobs", queue) for queue in ("workers", "workers", "")]
        end = await self.nc.subscribe("end")
        for n in range(200):
            await self.nc.publish("jobs", b"%d" % n)
        await self.nc.publish("end")
        await end.next_msg(PATIENCE)

        a, b, plain = [[int(m.data) for m in await take(s.messages, s.pending_msgs)] for s in subscriptions]
        self.assertTrue(a and b, "a member got nothing")
        self.assertEqual(sorted(a + b), list(range(200)))
        self.assertEqual(plain, list(range(200)))
