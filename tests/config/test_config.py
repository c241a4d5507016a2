import pytest

from edge_runtime.cli.main import main
from edge_runtime.config.durations import parse_duration
from edge_runtime.config.load import load_config
from edge_runtime.config.topics import covers

GOOD = """
state_dir = "state"

[broker]
host = "127.0.0.1"
port = 1883

[models.office]
classes = ["empty", "occupied"]
every = "10s"

[models.office.sensors]
co2 = { topic = "tele/office/SENSOR", field = "SCD30.CarbonDioxide", max_age = "10m" }
light = { topic = "office/lux", base = true }
mode = { topic = "hvac", map = ["off", "Heat"], match = { device.id = 7 } }
probe = { topic = "cellar/temperature", missing_values = [-127], range = [-40, 80] }
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "gateway.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "gateway.toml")


def test_a_config_is_read_with_its_defaults(tmp_path):
    config = load(tmp_path, GOOD)
    (office,) = config.models
    assert config.state_dir == tmp_path / "state"
    assert (config.page, config.home_assistant, config.broker.tls) == (None, None, False)
    assert (office.every, office.label_window) == (10, 24 * 3600)
    assert office.label_topic == "edge/office/label"
    assert office.spec.sensors == ("co2", "light", "mode=off", "mode=Heat", "probe")
    assert (office.spec.base, office.spec.preset) == (("light",), "edge")
    assert office.sensors[0].max_age == 600
    assert office.sensors[2].match == {"device.id": 7}


def test_a_config_saved_on_windows_is_the_same(tmp_path):
    assert load(tmp_path, GOOD.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("max_age", "maxage", "sensors.co2.maxage: unknown key. Did you mean 'max_age'?"),
        ("[broker]", "[brokre]", "Did you mean 'broker'?"),
        ('"10s"', '"ten"', "models.office.every: 'ten' is not a duration"),
        ('"10s"', "10", "'10' is not a duration"),
        ('"10s"', '"-5s"', "is not a duration"),
        ('"10s"', '"0s"', "at least 10ms"),
        ('"10s"', "10s", "not valid TOML"),
        ("every = ", "every =\N{NO-BREAK SPACE}", "Line 10 holds a no-break space"),
        ('"office/lux"', '"office/#/lux"', "sensors.light.topic: 'office/#/lux' is not a valid"),
        ('"office/lux"', '"office/l+"', "must each fill a whole level"),
        ('"office/lux"', '""', "is empty"),
        ('"office/lux"', '"edge/office/state"', "own label or output"),
        ('topic = "office/lux", ', "", "sensors.light.topic: is missing"),
        ('every = "10s"', 'trigger = ["c02"]', "Did you mean 'co2'?"),
        ('every = "10s"', 'every = "1s"\ntrigger = "co2"', "Remove one"),
        ('every = "10s"', 'label_topic = "labels/+"', "without + or #"),
        ('every = "10s"', 'model = "hapnetpu"', "Did you mean 'hapnet-pu'?"),
        ('every = "10s"', "blocks = 3", 'preset = "paper"'),
        ('"occupied"', '"Empty"', "twice"),
        (', "occupied"', "", "name 2 to 100 classes"),
        ("1883", '"1883"', "broker.port: must be a whole number"),
        ("1883", "70000", "between 1 and 65535"),
        ('"127.0.0.1"', '"mqtt://pi:1883"', "a name or address alone"),
        ("[-40, 80]", "[80, -40]", "least and then the greatest"),
        ("base = true", "list = true", 'needs model = "hapnet-pu"'),
        ("models.office", 'models."../office"', "part of a topic and a folder"),
        ("[broker]", '[page]\nhost = "0.0.0.0"\n[broker]', "page.token: is needed"),
        ("port = 1883", 'username = "a"\npassword_env = "NOT_SET_ANYWHERE"', "is not set"),
        ("port = 1883", 'ca_file = "absent.pem"', "cannot load ca_file"),
    ],
)
def test_a_mistake_stops_the_start_with_one_message(tmp_path, capsys, old, new, expected):
    path = tmp_path / "gateway.toml"
    path.write_text(GOOD.replace(old, new))
    assert main(["run", str(path)]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert expected in message


def test_too_many_sensors_are_refused(tmp_path):
    with pytest.raises(ValueError, match="over the limit of 1000"):
        load(tmp_path, GOOD + "".join(f's{n} = {{ topic = "t" }}\n' for n in range(1000)))


@pytest.mark.parametrize(
    ("text", "seconds"), [("250ms", 0.25), ("1.5 H", 5400), ("1h30m", 5400), ("5 minutes", 300)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("wide", "narrow", "expected"),
    [
        ("a/#", "a", True),
        ("a/+", "a/b", True),
        ("a/+", "a/b/c", False),
        ("a/+", "a/#", False),
        ("#", "a/+", True),
        ("#", "$SYS/x", False),
        ("a/b", "a/+", False),
    ],
)
def test_which_filters_cover_which(wide, narrow, expected):
    assert covers(wide, narrow) is expected
