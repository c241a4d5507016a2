from edge_runtime.config.load import load_config
from edge_runtime.core.engine import Engine
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.steady_state import PATIENCE
from tests.support.building import write_building
from tests.support.rules import Rule

WEATHER = 'outdoors = { topic = "weather" }'


def hall(tmp_path, model=""):
    path = write_building(tmp_path, 1, ["floor1/hall", "attic"], model, rest=WEATHER)
    path.write_text(path.read_text().replace('trigger = ["light"]', ""))
    place = ModelEngine(load_config(path).models[0].places[0])
    return place, Engine([place])


def test_the_weather_alone_is_no_evidence_about_a_room(tmp_path):
    place, engine = hall(tmp_path)
    place.serve(Rule(lambda readings: 0.9))
    engine.receive("weather", b"12", 0, 0)
    assert place.tick(1, 1)[0].prediction.answer is None
    engine.receive("building/floor1/hall", b'{"co2": 900}', 1, 1)
    assert place.tick(2, 2)[0].prediction.answer == "occupied"


def test_the_state_stays_known_while_a_device_labels_every_frame(tmp_path):
    place, engine = hall(tmp_path, 'label_from = { topic = "radar/{place}" }')
    for second in range(0, int(4 * PATIENCE), 10):
        engine.receive("building/floor1/hall", b'{"co2": 900}', second, second)
        engine.receive("radar/floor1/hall", b"occupied", second, second)
        place.tick(second, second)
        place.serve(Rule(lambda readings: 0.9))  # the first frame had no answer
        place.advance(second + 5)
    assert place.state.value == "occupied"
