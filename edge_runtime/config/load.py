"""Reading a config file. Whatever is wrong with it raises one InputError."""

import difflib
import hashlib
import ipaddress
import json
import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.load_places import check_size, load_with_places
from edge_runtime.config.load_sensor import load_topic
from edge_runtime.config.names import check_name, composed
from edge_runtime.config.settings import (
    MAX_MODELS,
    BrokerConfig,
    Config,
    LearnerConfig,
    ModelConfig,
    PageConfig,
    ShareConfig,
)
from edge_runtime.config.table import TomlTable, given
from edge_runtime.config.topics import has_wildcard

TLS_PORT = 8883
SHORTEST_TOKEN = 12
SHORTEST_KEY = 32  # anyone who can read the broker can try keys against a message, at leisure


def load_config(path: Path | str, *, secrets: bool = True) -> Config:
    """Commands that only open the state folder pass `secrets=False`, and need none set up."""
    table = TomlTable.read(Path(path))
    table.allow(["state_dir", "name", "broker", "models", "learner", "page", "home_assistant"])
    name = table.text("name")
    if name is not None:
        check_name(table, "name", name := composed(name))
    settings = json.dumps(table.values, default=str)
    return Config(
        digest=hashlib.sha256(settings.encode()).hexdigest(),
        state_dir=_state_dir(table),
        name=name,
        broker=_broker(table.table("broker"), secrets),
        models=_models(table, secrets),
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


def pick_place(model: ModelConfig, name: str | None) -> ModelConfig:
    by_name = {each.place: each for each in model.places}
    if not model.listed_places:
        if name is not None:
            raise InputError(f"--place: {model.name} lists no places.")
        return model
    if name is None and len(by_name) > 1:
        raise InputError(f"{model.name} has several places. Add --place. {suggest('', by_name)}")
    if name is not None and name not in by_name:
        raise InputError(f"{model.name} has no place {name!r}. {suggest(name, by_name)}")
    return by_name[name] if name else model.places[0]


def pick_name(models: Sequence[str], name: str | None) -> str:
    name = name and composed(name)
    if name is None and len(models) > 1:
        raise InputError(f"the config has several models. Add --model {' or '.join(models)}.")
    if name is not None and name not in models:
        raise InputError(f"the config has no model {name!r}. {suggest(name, models)}")
    return name or models[0]


def _state_dir(table: TomlTable) -> Path:
    return table.path("state_dir") or table.file.absolute().parent / "state"


def _models(root: TomlTable, secrets: bool) -> tuple[ModelConfig, ...]:
    table = root.table("models")
    for name in table.values:
        if name != composed(name) and composed(name) in table.values:
            table.fail(name, "is there twice, with its accents encoded in two ways.")
    table.values = {composed(name): model for name, model in table.values.items()}
    if not 1 <= len(table.values) <= MAX_MODELS:
        root.fail("models", f"there must be 1 to {MAX_MODELS}, each a table like [models.office].")
    models: list[ModelConfig] = []
    for name in table.values:
        check_name(table, name, name)
        own = table.table(name)
        models.append(_shared(load_with_places(name, own), own, secrets))
        listed = [place for model in models for place in model.listed_places or ()]
        check_size(own, "places", len(listed), sum(len(each.spec.sensors) for each in listed))
    places = [place for model in models for place in model.places]
    leaves = ("prediction", "state", "event", "status", "alarm", "accept")
    outputs = {each.topic(leaf) for each in [*models, *places] for leaf in leaves}
    for place in places:
        own = table.table(place.name)
        if place.label_topic in outputs:
            own.fail(
                "label_topic",
                "is a topic that this gateway publishes, or has another use for. Choose another.",
            )
        for sensor in place.sensors:
            if sensor.topic == place.label_topic or sensor.topic.startswith(f"edge/{place.name}/"):
                problem = "is this model's own label or output, which it would learn to copy."
                own.fail(f"sensors.{sensor.name}.topic", problem)
    return tuple(models)


def _shared(model: ModelConfig, own: TomlTable, secrets: bool) -> ModelConfig:
    if "share" in own.values:
        if model.spec.task == "watch":
            own.fail(
                "share", "a watch model learns each place by itself, and has nothing to share."
            )
        table = own.table("share")
        table.allow(["role", "key_file"])
        table.require("role", '"follower"')
        table.require("key_file", '"share.key"')
        key = (_secret(table, "key", secrets) or "").strip()
        if secrets and len(key) < SHORTEST_KEY:
            how = "Make one with `openssl rand -hex 32`, and copy it to each gateway."
            table.fail("key_file", f"the key has under {SHORTEST_KEY} characters. {how}")
        role = table.choice("role", ("learner", "follower")) or ""
        model = replace(model, share=ShareConfig(role=role, key=key.encode()))
    if not model.places and (model.share is None or model.is_follower):
        own.fail("places", 'is empty. Only a gateway with share.role = "learner" may serve none.')
    return model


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
