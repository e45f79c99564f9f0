import asyncio
import os
import unittest
from collections.abc import AsyncIterator
from typing import TypeVar

import nats

# How long to wait for something that must happen, in seconds.
PATIENCE = 30

T = TypeVar("T")


class NatsTest(unittest.IsolatedAsyncioTestCase):
    """Gives each test a connection, and fails it on any background error."""

    async def asyncSetUp(self) -> None:
        errors: list[Exception] = []

        async def record(error: Exception) -> None:
            errors.append(error)

        self.nc = await nats.connect(
            os.environ["NATS_URL"], connect_timeout=PATIENCE, allow_reconnect=False, error_cb=record
        )
        self.js = self.nc.jetstream(timeout=PATIENCE)
        self.addCleanup(self.assertEqual, errors, [])
        self.addAsyncCleanup(self.nc.close)


async def take(source: AsyncIterator[T], count: int) -> list[T]:
    """Returns the next items of source, and leaves it open."""
    return [await asyncio.wait_for(anext(source), PATIENCE) for _ in range(count)]
