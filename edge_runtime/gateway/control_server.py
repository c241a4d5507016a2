"""The gateway's end of control_socket.py."""

import asyncio
import secrets
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

import orjson

from edge_runtime.gateway.control_socket import TIMEOUT, password
from edge_runtime.store.folder import StateFolder

RETRY = 30.0


async def answer_commands(state: StateFolder, status: Callable[[], Awaitable[Any]]) -> None:
    token = secrets.token_hex(16)
    # Linux's abstract sockets leave no file behind, and ignore how long the folder's path is.
    address = f"{chr(0) if sys.platform == 'linux' else '/tmp/'}edge-runtime-{secrets.token_hex(8)}"

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, asyncio.CancelledError):
            offered = await asyncio.wait_for(reader.readline(), TIMEOUT)
            if secrets.compare_digest(offered, password(state, token)):
                writer.write(orjson.dumps(await status()))
                await asyncio.wait_for(writer.drain(), TIMEOUT)

    with closing(await asyncio.start_unix_server(answer, address)):
        while True:
            try:
                state.write_control_socket({"address": address, "token": token})
                break
            except OSError:  # the disk's trouble is reported by those who store frames
                await asyncio.sleep(RETRY)
        await asyncio.Future()
