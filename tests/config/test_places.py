import json

import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import MAX_PLACES
from edge_runtime.config.topics import is_own_output
from tests.support.building import write_building

SHARE = 'share = { role = "%s", key_file = "key" }'


def load(tmp_path, places=("hall", "attic"), **parts):
    return load_config(write_building(tmp_path, 1, list(places), **parts)).models[0]


def test_a_place_has_the_models_settings_but_for_its_own(tmp_path):
    rest = """
        sun = { topic = "roof", match = { side = "{place}" }, availability = "up/{place}" }
        [models.room.place.attic]
        without = ["co2"]
        sensors.light.topic = "loft/lux"
        label_from = { topic = "{place}/radar" }
    """
    hall, attic = load(tmp_path, rest=rest).places
    assert [each.topic for each in hall.present_sensors] == ["building/hall"] * 2 + ["roof"]
    assert (hall.sensors[2].match, hall.sensors[2].availability) == ({"side": "hall"}, ("up/hall",))
    light, _ = attic.present_sensors
    assert (light.topic, light.field, light.max_age) == ("loft/lux", "light", 3600)
    assert (hall.label_from, attic.label_from.sensor.topic) == (None, "attic/radar")
    assert (attic.label_topic, attic.spec) == ("edge/room/attic/label", hall.spec)
    assert is_own_output(attic.topic("state")) and is_own_output("edge/room/shared/version")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"places": ["a", "A"]}, "twice"),
        ({"places": ["a/../b"]}, "part of a topic"),
        ({"rest": 'pir.topic = "{Place}/pir"'}, "spelt just so"),
        ({"places": [".."]}, "part of a topic"),
        ({"places": ["shared"]}, "is taken"),
        ({"places": []}, "is empty"),
        ({"places": [f"r{at}" for at in range(MAX_PLACES + 1)]}, "limit of 1,000"),
        ({"rest": "[models.room.place.atic]"}, "Did you mean 'attic'"),
        ({"rest": "[models.room.places.attic]"}, "without the s"),
        ({"rest": '[models.room.place.hall]\nwithout = ["c02"]'}, "Did you mean 'co2'"),
        ({"rest": '[models.room.place.hall]\nwithout = ["light"]'}, "no trigger"),
        ({"rest": '[models.room.place.hall]\nsensors.pir.topic = "x"'}, "unknown key"),
        ({"rest": '[models.room.place.hall]\nsensors.co2.map = ["a"]'}, "the model's inputs"),
        ({"model": 'label_topic = "labels"'}, "have the very same"),
        ({"model": 'label_from = { topic = "radar" }'}, "have the very same"),
        ({"rest": '[models.b]\ntask = "watch"\nsensors.x.topic = "{place}"'}, "none is listed"),
        (
            {"rest": '[models.b]\ntask = "watch"\nplaces = ["a", "b"]\nsensors.x.topic = "x"'},
            "same",
        ),
        ({"model": SHARE % "leader"}, "Did you mean 'learner'"),
        ({"model": SHARE % "follower", "places": []}, "is empty"),
        ({"model": SHARE.replace('"key"', '"short"') % "learner"}, "openssl rand"),
        ({"model": SHARE.replace('"key"', '"absent"') % "learner"}, "cannot read"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, words):
    (tmp_path / "key").write_text("k" * 32)
    (tmp_path / "short").write_text("secret")
    with pytest.raises(InputError, match=words):
        load(tmp_path, **settings)


def test_the_limit_counts_all_models_places(tmp_path):
    names = [f"r{at}" for at in range(MAX_PLACES)]
    assert len(load(tmp_path, names).places) == MAX_PLACES
    rest = f'[models.b]\ntask = "watch"\nplaces = {json.dumps(["a"])}\nsensors.x.topic = "x"'
    with pytest.raises(InputError, match="1,001 places"):
        load(tmp_path, names, rest=rest)


def test_a_key_is_the_same_however_its_file_was_saved_and_is_never_shown(tmp_path):
    (tmp_path / "key").write_text("\ufeff" + "k" * 32 + " \r\n")
    model = load(tmp_path, [], model=SHARE % "learner")
    assert model.share.key == b"k" * 32
    assert "kkkk" not in repr(model)
