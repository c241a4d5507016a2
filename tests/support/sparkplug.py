"""One Sparkplug node with a pump, in bytes that tests/data/sparkplug/make.js encoded."""

import json

from tests.support import DATA

PAYLOADS = {
    name: bytes.fromhex(text)
    for name, text in json.loads((DATA / "sparkplug/payloads.json").read_text()).items()
}
NODE, PUMP = "spBv1.0/plant/NDATA/hall", "spBv1.0/plant/DDATA/hall/pump"
COMMANDS = NODE.replace("DATA", "CMD")


def sent(name, seq=None, payload=None):
    """A topic and a payload. The name's words say which topic."""
    topic = NODE if name.startswith(("node", "voltage")) else PUMP
    kind = "BIRTH" if "birth" in name else "DEATH" if "death" in name else "DATA"
    payload = PAYLOADS[name] if payload is None else payload
    if seq is not None:  # in protobuf, a field that comes again replaces the first
        payload += bytes([0x18, seq] if seq < 128 else [0x18, seq, 1])
    return topic.replace("DATA", kind), payload
