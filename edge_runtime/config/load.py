"""Reading a config file. Whatever is wrong with it raises one InputError."""

import difflib
import hashlib
import ipaddress
import json
import os
import re
import tomllib
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.load_model import load_model
from edge_runtime.config.load_sensor import load_topic
from edge_runtime.config.settings import (
    MAX_MODELS,
    BrokerConfig,
    Config,
    LearnerConfig,
    ModelConfig,
    PageConfig,
)
from edge_runtime.config.table import TomlTable, given
from edge_runtime.config.topics import has_wildcard

TLS_PORT = 8883
SHORTEST_TOKEN = 12
_NAME = re.compile(r"\w[\w .-]{0,63}")  # safe as a topic level and as a folder


def load_config(path: Path | str, *, secrets: bool = True) -> Config:
    """Commands that only open the state folder pass `secrets=False`, and need none set up."""
    table = TomlTable.read(Path(path))
    table.allow(["state_dir", "name", "broker", "models", "learner", "page", "home_assistant"])
    name = table.text("name")
    if name is not None:
        _check_name(table, "name", name)
    settings = json.dumps(table.values, default=str)
    return Config(
        digest=hashlib.sha256(settings.encode()).hexdigest(),
        state_dir=_state_dir(table),
        name=name,
        broker=_broker(table.table("broker"), secrets),
        models=_models(table),
        learner=_learner(table.table("learner")),
        page=_page(table.table("page"), secrets),
        home_assistant=_home_assistant(table.table("home_assistant")),
    )


def find_state_dir(path: Path) -> Path | None:
    """Where a config with a mistake in it keeps its state. None if the mistake may be there."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError):
        return None
    for line in takewhile(lambda line: not line.lstrip().startswith("["), lines):
        key = re.match(r"\W*(\w*)", line.partition("#")[0])
        if key and difflib.get_close_matches(key[1].lower(), ["state_dir"]):
            try:
                return TomlTable(tomllib.loads(line), path).path("state_dir")
            except ValueError:
                return None
    return _state_dir(TomlTable({}, path))


def pick_model(config: Config, name: str | None) -> ModelConfig:
    by_name = {model.name: model for model in config.models}
    return by_name[pick_name(list(by_name), name)]


def pick_name(models: Sequence[str], name: str | None) -> str:
    if name is None and len(models) > 1:
        raise InputError(f"the config has several models. Add --model {' or '.join(models)}.")
    if name is not None and name not in models:
        raise InputError(f"the config has no model {name!r}. {suggest(name, models)}")
    return name or models[0]


def _state_dir(table: TomlTable) -> Path:
    return table.path("state_dir") or table.file.absolute().parent / "state"


def _models(root: TomlTable) -> tuple[ModelConfig, ...]:
    table = root.table("models")
    if not 1 <= len(table.values) <= MAX_MODELS:
        root.fail("models", f"there must be 1 to {MAX_MODELS}, each a table like [models.office].")
    for name in table.values:
        _check_name(table, name, name)
    models = tuple(load_model(name, table.table(name)) for name in table.values)
    leaves = ("prediction", "state", "event", "status", "alarm", "accept")
    outputs = {model.topic(leaf) for model in models for leaf in leaves}
    for model in models:
        place = table.table(model.name)
        if model.label_topic in outputs:
            place.fail(
                "label_topic",
                "is a topic that this gateway publishes, or has another use for. Choose another.",
            )
        for sensor in model.sensors:
            if sensor.topic == model.label_topic or sensor.topic.startswith(model.topic("")):
                problem = "is this model's own label or output, which it would learn to copy."
                place.fail(f"sensors.{sensor.name}.topic", problem)
    return models


def _check_name(table: TomlTable, key: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        allowed = "up to 64 letters, digits, spaces, dots, dashes and underscores"
        table.fail(key, f"a name becomes part of a topic and a folder: use {allowed}.")


def _broker(table: TomlTable, secrets: bool) -> BrokerConfig:
    files = ("ca_file", "cert_file", "key_file")
    table.allow(["host", "port", "tls", *files, *_spellings("username"), *_spellings("password")])
    host, tls = table.text("host"), table.flag("tls")
    if host and (re.search(r"[/@\s]", host) or host.count(":") == 1):
        table.fail("host", 'must be a name or address alone, like "broker.lan". Use port and tls.')
    paths = {key: table.path(key) for key in files}
    if any(paths.values()) and tls is False:
        table.fail("tls", "is false, but certificate files are given. Remove one or the other.")
    if paths["key_file"] and not paths["cert_file"]:
        table.fail("key_file", "needs cert_file too.")
    port = table.whole("port", 1, 65535)
    if tls is None:
        tls = any(paths.values()) or port == TLS_PORT
    username, password = _secret(table, "username", secrets), _secret(table, "password", secrets)
    if password and not username:
        table.fail("username", "is missing, and MQTT sends no password without one.")
    return BrokerConfig(
        tls=tls,
        username=username,
        password=password,
        **given(host=host, port=port or (TLS_PORT if tls else None), **paths),
    )


def _learner(table: TomlTable) -> LearnerConfig:
    table.allow(["enabled", "idle_exit", "timeout"])
    return LearnerConfig(
        **given(
            enabled=table.flag("enabled"),
            idle_exit=table.duration("idle_exit"),
            timeout=table.duration("timeout", 1),
        )
    )


def _page(table: TomlTable, secrets: bool) -> PageConfig | None:
    table.allow(["enabled", "host", "port", *_spellings("token")])
    if not _switched_on(table):
        return None
    page = PageConfig(
        token=_secret(table, "token", secrets),
        **given(host=table.text("host"), port=table.whole("port", 1, 65535)),
    )
    if secrets and page.token is None and not is_loopback(page.host):
        table.fail("token", f"is needed, as other machines can reach {page.host}. Add token_file.")
    if page.token is not None and len(page.token) < SHORTEST_TOKEN:
        table.fail("token", f"is easy to guess. Use at least {SHORTEST_TOKEN} characters.")
    return page


def _home_assistant(table: TomlTable) -> str | None:
    table.allow(["enabled", "discovery_prefix"])
    prefix = load_topic(table, "discovery_prefix") or "homeassistant"
    if has_wildcard(prefix):
        table.fail("discovery_prefix", "cannot hold + or #.")
    return prefix if _switched_on(table) else None


def _switched_on(table: TomlTable) -> bool:
    return bool(table.values) and table.flag("enabled") is not False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _spellings(key: str) -> tuple[str, str, str]:
    return key, f"{key}_file", f"{key}_env"


def _secret(table: TomlTable, key: str, wanted: bool) -> str | None:
    """A secret given in place, in a file or in an environment variable."""
    _, file_key, env_key = _spellings(key)
    spelled = [name for name in _spellings(key) if name in table.values]
    if len(spelled) > 1:
        table.fail(spelled[1], f"cannot be used together with {spelled[0]}.")
    if not wanted:
        return None
    if file := table.path(file_key):
        try:
            return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            table.fail(file_key, f"cannot read {file}: {error.strerror}.")
        except UnicodeDecodeError:
            table.fail(file_key, f"{file} is not UTF-8 text.")
    if variable := table.text(env_key):
        if not os.environ.get(variable):
            table.fail(env_key, "names an environment variable that is not set.")
        return os.environ[variable]
    return table.text(key)
