"""One connection, in this process."""

import asyncio
import select

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.core.engine import Engine
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink


def test_a_frame_that_is_due_while_connecting_does_not_swallow_the_brokers_greeting(broker):
    class Interrupted(SensorLink):
        def connect(self):
            super().connect()
            select.select([self.client.socket()], [], [], 30)
            asyncio.run_coroutine_threadsafe(self.make_a_frame(), self._loop).result()

        async def make_a_frame(self):
            self.catch_up()
            await asyncio.sleep(0)

    async def connect():
        link = Interrupted(BrokerConfig(port=broker.port), "test", Problems(), Engine(), list)
        link.listen("any", print)
        running = asyncio.create_task(link.run())
        await asyncio.wait_for(link.subscribed.wait(), 15)
        running.cancel()
        link.disconnect()

    asyncio.run(connect())
