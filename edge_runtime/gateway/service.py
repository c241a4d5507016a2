"""Running a gateway until it is told to stop, and reloading its config when it is told to.

A change of models is made in the running gateway. Any other change needs new connections or a new
port, so the gateway is closed and another is made, in the same process.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import Config
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.client import new_client
from edge_runtime.gateway.systemd import notify

log = logging.getLogger(__name__)


async def serve(path: Path, config: Config, build: Callable[[Config], Gateway]) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    gateway = build(config)
    while (config_after := await _run(gateway, path, signals)) is not None:
        before = gateway.config
        try:
            gateway = build(config_after)
        except InputError as error:
            gateway = build(before)
            _refuse(gateway, error)
        else:
            log.info("%s was reloaded.", path)


async def _run(gateway: Gateway, path: Path, signals: asyncio.Queue[int]) -> Config | None:
    """Returns the config for the next gateway, or None to stop."""
    running = asyncio.create_task(gateway.run())
    obeying = asyncio.create_task(_obey(gateway, path, signals))
    await asyncio.wait([running, obeying], return_when=asyncio.FIRST_COMPLETED)
    for task in (running, obeying):
        task.cancel()
    await asyncio.wait([running, obeying])
    if not running.cancelled():
        running.result()
    return obeying.result()


async def _obey(gateway: Gateway, path: Path, signals: asyncio.Queue[int]) -> Config | None:
    while await signals.get() == signal.SIGHUP:
        old = gateway.config
        try:
            new = load_config(path)
            if new.state_dir != old.state_dir:
                raise InputError(f"{path}: state_dir can only change with a restart.")
            if replace(new, models=old.models, digest=old.digest) != old:
                new_client(new.broker)  # its certificate files must load
                return new
            await gateway.change_models(new)
        except (InputError, OSError) as error:
            _refuse(gateway, error)
        else:
            gateway.problems.clear("reload")
            log.info("%s was reloaded.", path)
    notify("STOPPING=1")
    return None


def _refuse(gateway: Gateway, error: Exception) -> None:
    fault = f"the config was not reloaded, and the one before still runs: {error}"
    gateway.problems.report("reload", fault, logged=False)
    log.error("%s", fault)  # each time, since someone is waiting to hear
