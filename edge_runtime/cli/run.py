import argparse
import asyncio
import resource
import sys
from functools import partial
from pathlib import Path

from edge_runtime.config.load import load_config
from edge_runtime.config.settings import Config
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.home_assistant import attach_home_assistant
from edge_runtime.gateway.service import serve
from edge_runtime.store.folder import StateFolder

SWITCH_INTERVAL = 0.0001  # the longest that a busy helper thread may hold up a prediction
OPEN_FILES = 4096  # each place keeps one open


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    state = StateFolder(config.state_dir)
    state.path.mkdir(parents=True, exist_ok=True)
    sys.setswitchinterval(SWITCH_INTERVAL)
    _allow_open_files()
    with state.as_gateway():
        try:
            asyncio.run(serve(args.config, config, partial(_build, state=state)))
        except OSError as error:  # not status 2, after which a service manager would not restart
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


def _allow_open_files() -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < OPEN_FILES:
        wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _build(config: Config, state: StateFolder) -> Gateway:
    gateway = Gateway(config, state)
    if config.page:
        from edge_runtime.web.server import attach_page  # its libraries take 5 MB

        attach_page(gateway, config.page)
    if config.home_assistant:
        attach_home_assistant(gateway, config.home_assistant)
    return gateway
