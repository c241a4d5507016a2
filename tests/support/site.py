"""A gateway with its page on, beside the office a second model whose names are all awkward."""

import http.client
import json
from contextlib import contextmanager

from edge_runtime.config.load import load_config
from edge_runtime.harness.broker import free_port
from tests.support.office import NO_LEARNER, Office, write_config
from tests.support.processes import Gateway

TOKEN = "zwölf Boxkämpfer jagen"
ODD_MODEL = "Küche 1.a"
ODD_CLASSES = ["<b>on</b>", "{{ 1 + 1 }}", "None", "a/b #+"]
ODD_SENSOR = "<i>'t\" }} \\ #</i>"
ODD_TOPIC = "odd/<img src=x>"
ODD_CONFIG = f"""
[models."{ODD_MODEL}"]
classes = {json.dumps(ODD_CLASSES)}
trigger = [{json.dumps(ODD_SENSOR)}]
sensors.{json.dumps(ODD_SENSOR)} = {{ topic = "{ODD_TOPIC}", max_age = "1h" }}
"""


class Site:
    def __init__(self, port, gateway, office):
        self.port, self.gateway, self.office = port, gateway, office
        self.url = f"http://127.0.0.1:{port}/"

    def request(self, path, body=None, **headers):
        """The response, with its body as `text`. In a header's name, _ stands for -."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path, **headers):
        response = self.request(path, **headers)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def label(self, label, model="office", **headers):
        headers = {"Content_Type": "application/json", **headers}
        response = self.request(f"/api/label?model={model}", json.dumps(label), **headers)
        return response.status, json.loads(response.text)


@contextmanager
def running_site(
    folder, broker_port, page="", top=NO_LEARNER, models="", prepare=lambda config: None
):
    port = free_port()
    top = f"{top}\n[page]\nenabled = true\nport = {port}\n{page}"
    config = write_config(folder, broker_port, top=top, sensors=ODD_CONFIG + models)
    prepare(load_config(config))
    with Gateway(config) as gateway, Office(broker_port, gateway) as office:
        yield Site(port, gateway, office)
