"""A stand-in for Home Assistant's MQTT integration."""

import json

from jinja2 import Environment, StrictUndefined

from tests.support.processes import Client, wait_for


class Home(Client):
    """Reads discovery messages and renders their templates, as Home Assistant does."""

    def __init__(self, port, prefix="homeassistant"):
        super().__init__(port, f"{prefix}/#", "edge/#")

    def configs(self):
        topics = [topic for topic in list(self.messages) if topic.endswith("/config")]
        return {topic: json.loads(last) for topic in topics if (last := self.last(topic))}

    def last(self, topic):
        return [b"", *self.messages[topic]][-1].decode()

    def entities(self, count):
        wait_for(lambda: len(self.configs()) == count, what=self.configs)
        return {(each["device"]["name"], each["name"]): each for each in self.configs().values()}

    def render(self, template, value):
        parsed = {"value_json": json.loads(value)} if value.startswith('{"') else {}
        jinja = Environment(undefined=StrictUndefined)
        return jinja.from_string(template).render(value=value, **parsed)

    def state(self, entity):
        value = wait_for(lambda: self.last(entity["state_topic"]))
        return self.render(entity.get("value_template", "{{ value }}"), value)

    def is_available(self, entity):
        listed = entity.get("availability") or [{"topic": entity["availability_topic"]}]
        assert len(listed) == 1 or entity["availability_mode"] == "all"
        return all(self.last(each["topic"]) == "online" for each in listed)

    def press(self, button):
        self.publish(*(button[key] for key in ("command_topic", "payload_press", "qos", "retain")))
