"""The page's addresses and guards, over HTTP, on a real gateway."""

import json
import select
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge_runtime.cli.main import main
from edge_runtime.web.server import MAX_BODY, MAX_CONNECTIONS
from edge_runtime.web.views import QUERIES
from tests.support.office import write_config
from tests.support.processes import wait_for
from tests.support.site import ODD_MODEL, ODD_SENSOR, ODD_TOPIC, TOKEN, running_site

PRIVATE = ["/metrics", *(f"/api/{name}" for name in ("status", "places", "hints", *QUERIES))]


@pytest.fixture
def site(tmp_path, broker):
    with running_site(tmp_path, broker.port) as running:
        yield running


def test_labels_get_their_real_outcome(site):
    status, answer = site.label({"label": "empty"})
    assert status == 422 and "no frame" in answer["error"]
    first, second, third = (site.office.frame("empty") for _ in range(3))
    stored = {"stored": True, "changed": 1, "id": third["id"], "label": "empty"}
    stored |= {"from": third["time"], "to": third["time"]}
    assert site.label({"label": "empty"}) == (200, {**stored, "seqs": [1, 1]})
    assert site.label({"label": "empty"}) == (200, {**stored, "changed": 0})
    span = {"from": first["time"], "to": third["time"], "label": "occupied"}
    assert site.label(span)[1]["changed"] == 3
    assert site.label({"id": second["id"], "label": "empty"})[1]["changed"] == 1
    seqs = json.dumps({"seqs": site.label({**span, "label": "empty"})[1]["seqs"]})
    for body, status in ((seqs, 200), ('{"seqs": [2, 1]}', 422), ('{"seqs": "all"}', 422)):
        undone = site.request("/api/undo?model=office", body, Content_Type="application/json")
        assert undone.status == status
    pressed = site.json("/api/status")["clock"] - 5
    assert site.label({"label": "empty"}, f"office&sent={pressed}")[1]["reason"] == "unknown_age"
    status, answer = site.label({"label": "ocupied"})
    assert status == 422 and "'occupied'" in answer["error"]
    assert site.label({"label": "empty"}, model="attic")[0] == 404
    assert site.request("/api/label", "empty", Content_Type="application/json").status == 404
    assert site.request("/api/timeline?span=soon").status == 400
    assert site.request("/../routes.py").status == 404
    expected = {first["id"]: "occupied", second["id"]: "empty", third["id"]: "occupied"}
    assert site.gateway.labels("office") == expected
    assert site.json("/api/status")["labels_stored"] == 3

    def withdraw(body):
        return site.request("/api/withdraw?model=office", body, Content_Type="application/json")

    for bad in ("", "[]", '{"from": 1}', '{"from": 2, "to": 1}', '{"from": null, "to": "noon"}'):
        assert withdraw(bad).status == 400
    assert site.request("/api/timeline?from=5").status == 400
    assert withdraw(json.dumps({**span, "to": second["time"]})).text == '{"withdrawn":2}'
    assert site.gateway.labels("office") == {third["id"]: "occupied"}


def test_other_sites_can_neither_label_nor_read(site):
    site.office.frame("empty")
    label, rebound = {"label": "empty"}, f"elsewhere.example:{site.port}"
    for origin in ("http://elsewhere.example", "null", f"http://127.0.0.1:{site.port + 1}"):
        assert site.label(label, Origin=origin)[0] == 403
    for media_type in ("text/plain", "application/x-www-form-urlencoded"):
        assert site.label(label, Content_Type=media_type)[0] == 415
    assert site.label(label, Host=rebound, Origin=f"http://{rebound}")[0] == 403
    assert site.request("/api/label?model=office&label=empty").status == 405
    assert {site.request(path, Host=rebound).status for path in PRIVATE} == {403}
    assert site.gateway.labels("office") == {}
    for host in ("localhost", "[::1]"):
        own = f"{host}:{site.port}"
        assert site.label(label, Host=own, Origin=f"http://{own}")[0] == 200
    assert "frame-ancestors 'none'" in site.request("/").headers["Content-Security-Policy"]
    with socket.socket() as other_address:
        other_address.bind(("127.0.0.2", site.port))  # free, so the page is not on every address


def test_a_token_guards_all_data_and_is_never_shown(tmp_path, broker):
    with running_site(tmp_path, broker.port, f'token = "{TOKEN}"') as site:
        site.office.frame("empty")
        right = {"Authorization": f"Bearer {TOKEN}".encode(), "Host": "gateway.lan"}
        for wrong in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            header = {"Authorization": wrong.encode()}
            assert {site.request(path, **header).status for path in PRIVATE} == {401}
            assert site.label({"label": "empty"}, **header)[0] == 401
        for change in ("withdraw", "accept", "unaccept"):
            assert site.request(f"/api/{change}?model=office", "{}").status == 401
        assert site.gateway.labels("office") == {}
        assert site.label({"label": "empty"}, **right)[0] == 200
        assert site.json("/health") == {"status": "ok"}
        answers = [site.request(path, **right) for path in ["/", *PRIVATE]]
        assert {answer.status for answer in answers} == {200}
        assert site.request("/", Authorization=f"Bearer {TOKEN}\x01".encode()).status == 400
    assert "jagen" not in site.gateway.log + "".join(answer.text for answer in answers)


def test_metrics_and_health_follow_the_gateway(tmp_path, mosquitto):
    def metrics():
        families = text_string_to_metric_families(site.request("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {(each.name, *sorted(each.labels.values())): each.value for each in samples}

    with running_site(tmp_path, mosquitto.port) as site:
        site.office.publish(ODD_TOPIC, "garbage")
        site.office.next_prediction(lambda: site.office.publish("office/light", "12.5"))
        site.label({"label": "empty"})
        found = wait_for(lambda: (now := metrics())["edge_labels_stored", "office"] and now)
        assert found["edge_predictions_total", "office"] == 1
        assert found["edge_sensor_value", "light", "office"] == 12.5
        assert found["edge_sensor_up", "light", "office"] == 1
        assert found["edge_sensor_up", "co2", "office"] == 0
        assert ("edge_sensor_value", "co2", "office") not in found
        assert found["edge_sensor_rejected_total", ODD_SENSOR, ODD_MODEL] == 1
        assert found["edge_broker_connected",] == 1
        assert found["process_resident_memory_bytes",] < 100e6
        assert site.json("/health") == {"status": "ok"}
        mosquitto.stop()
        wait_for(lambda: site.request("/health").status == 503)
        wait_for(lambda: metrics()["edge_broker_connected",] == 0)
        assert site.json("/api/status")["labels_stored"] == 1
        everything = json.dumps({"from": 0, "to": 2e9})
        site.request("/api/withdraw?model=office", everything, Content_Type="application/json")
        wait_for(lambda: site.json("/api/status")["labels_stored"] == 0)


def test_stalled_and_oversized_clients_stop_nothing(site):
    stalls = [
        b"",
        b"GET / HTTP/1.1\r\nHo",
        b"POST /api/label HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
        b"GET /page.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500,  # and never reads
    ]
    with ExitStack() as stack:
        clients = []
        for stall in stalls * (MAX_CONNECTIONS // 2):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", site.port))))
            clients[-1].sendall(stall)
        assert site.office.frame("empty")["missing"] == []
        assert site.json("/api/status")["predictions"] == 1
        silent = clients[: MAX_CONNECTIONS : len(stalls)]
        assert select.select(silent, [], [], 0)[0] == silent  # the oldest were hung up on
        clients[-1].settimeout(60)
        with clients[-1].makefile("rb") as answers:
            assert answers.readline() == b"HTTP/1.1 200 OK\r\n"
            assert answers.read().count(b"HTTP/1.1") == 0  # the other 499 were dropped
    too_long = {"Content_Type": "application/json", "Content_Length": MAX_BODY + 1}
    assert site.request("/api/label?model=office", "", **too_long).status == 400
    with socket.create_connection(("127.0.0.1", site.port)):
        assert site.gateway.stop() == 0
    assert "Traceback" not in site.gateway.log


def test_a_port_in_use_is_named_with_its_fix(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        config = write_config(tmp_path, port, top=f"[page]\nport = {port}")
        interval = sys.getswitchinterval()
        assert main(["run", str(config)]) == 2
        sys.setswitchinterval(interval)
    message = capsys.readouterr().err
    assert f"127.0.0.1:{port}: the port is in use" in message and "page.port" in message


def test_predictions_do_not_wait_for_an_address_that_is_not_there_yet(tmp_path, broker):
    absent = f'host = "192.0.2.77"\ntoken = "{TOKEN}"'  # only bound, never contacted
    with running_site(tmp_path, broker.port, absent) as site:
        site.office.frame("empty")
        (problem,) = site.office.wait_for_status(lambda status: status["problems"])["problems"]
        assert "cannot listen on 192.0.2.77" in problem and "page.host" in problem


def test_a_gateway_without_the_page_loads_none_of_it():
    code = "import sys, edge_runtime.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "edge_runtime.gateway.app" in loaded
    assert not {"tornado", "prometheus_client", "edge_runtime.web"} & set(loaded)
