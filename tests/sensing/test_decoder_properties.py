"""Whatever arrives, the decoder does not raise and gives nothing that a float32 cannot hold."""

import json
import tomllib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.config.records import Gap, Rejected, Stamped
from edge_runtime.config.settings import FORMATS, SensorConfig
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.discovery.config_text import config_text
from edge_runtime.discovery.proposal import propose
from edge_runtime.discovery.survey import Survey
from edge_runtime.sensing.decoder import decoder_for, read_availability

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
SENSORS = [
    SensorConfig(name="x", format=format, field=field, **options)
    for format in FORMATS
    for field in (None, "v", "a.0", "a.v")
    for options in (
        {},
        {"map": {"on": "a", "1": "b"}, "missing_values": (2.0,)},
        {"max_length": 3, "range": (-1e300, 1e300)},
        {"time_field": "t", "match": {"n": "v"}},
        {"time_field": "t"},
    )
]
DECODE = decoder_for(SENSORS)

keys = st.sampled_from(["a", "v", "t", "n", "bn", "bv", "bt", "0", "a.v", "id", "model"])
scalars = st.none() | st.booleans() | st.floats() | st.integers() | keys | st.text(max_size=6)
documents = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(keys | st.text(max_size=4), inner, max_size=4)
    ),
    max_leaves=8,
)
pieces = st.sampled_from([*'a v=,."\\\n-19ei{}[]:%', "nan", "a v=", "1e38", " °C"])
payloads = (
    st.binary(max_size=20)
    | documents.map(lambda document: json.dumps(document).encode())
    | st.lists(pieces, max_size=10).map(lambda parts: "".join(parts).encode())
)


def assert_safe(payload):
    assert read_availability(payload) in (True, False, None)
    for reading in DECODE(payload):
        if isinstance(reading, Rejected):
            assert reading.reason.isprintable()
        elif not isinstance(reading, Gap):
            value = reading.value if isinstance(reading, Stamped) else reading
            assert type(value) in (float, tuple)
            assert np.isfinite(np.array(value, np.float32)).all()


def assert_discoverable(payload):
    """The config is valid TOML, and each sensor in it gets a value from that payload."""
    survey = Survey()
    survey.add(RecordedMessage(0.0, "some/topic", payload))
    proposal = propose(survey)
    written = tomllib.loads(config_text(proposal, "m", {}))["models"]["m"]["sensors"]
    assert len(written) == len(proposal.chosen)
    for name, options in written.items():
        options["map"] = {word: word for word in options.get("map", [])}
        (reading,) = decoder_for([SensorConfig(name=name, **options)])(payload)
        assert isinstance(reading, float) or "missing_values" in options


@seeded
@given(payloads)
def test_any_payload_is_safe(payload):
    assert_safe(payload)


@seeded
@given(payloads)
def test_what_discover_proposes_decodes(payload):
    assert_discoverable(payload)


@seeded
@given(st.floats(-1e38, 1e38), st.sampled_from(["{}", " {}\0", '"{}"', "{} kWh"]))
def test_a_number_survives_its_wrapping(number, wrapping):
    decode = decoder_for([SensorConfig(name="x")])
    assert decode(wrapping.format(number).encode())[0] == number
