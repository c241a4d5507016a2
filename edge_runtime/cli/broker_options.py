"""The options of commands that reach a broker without a whole config."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import TLS_PORT
from edge_runtime.config.settings import BrokerConfig
from edge_runtime.config.table import given

PASSWORD_VARIABLE = "MQTT_PASSWORD"


def add_broker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("broker")
    group.add_argument("--host", help="default: 127.0.0.1")
    group.add_argument("--port", type=int, help=f"default: 1883, or {TLS_PORT} with TLS")
    group.add_argument("--username", help=f"the password is read from ${PASSWORD_VARIABLE}")
    group.add_argument("--password-file", type=Path, help="or from this file")
    group.add_argument("--tls", action="store_true", help="encrypt, and verify the broker")
    group.add_argument("--ca-file", type=Path, help="the broker's certificate authority")
    group.add_argument("--cert-file", type=Path, help="a client certificate")
    group.add_argument("--key-file", type=Path, help="its key")


def broker_from(args: argparse.Namespace, base: BrokerConfig | None = None) -> BrokerConfig:
    """The options given, over `base`, which is usually a config's broker."""
    if args.port is not None and not 1 <= args.port <= 65535:
        raise InputError("--port must be between 1 and 65535.")
    password = os.environ.get(PASSWORD_VARIABLE) if args.username else None
    if args.password_file:
        password = args.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    tls = args.tls or args.ca_file or args.cert_file or args.port == TLS_PORT
    settings = given(
        host=args.host or None,
        port=args.port,
        username=args.username,
        password=password,
        tls=True if tls else None,
        ca_file=args.ca_file,
        cert_file=args.cert_file,
        key_file=args.key_file,
    )
    return replace(base or BrokerConfig(port=TLS_PORT if tls else 1883), **settings)
