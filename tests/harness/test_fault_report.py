import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from edge_runtime.cli.main import main
from edge_runtime.harness.report.page import verdict_in_words

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def table(tmp_path):
    """One column gives the class away; the other is noise."""
    random = np.random.default_rng(0)
    file = tmp_path / "rows.csv"
    with file.open("w", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["key", HOSTILE, "label"])
        for on in random.random(300) < 0.5:
            writer.writerow([random.normal(8 * on), random.normal(), "on" if on else "off"])
    return str(file)


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), []
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text.append(data)


def run(capsys, *words):
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_report_finds_the_sensor_that_matters_and_its_outage(table, tmp_path, capsys):
    evaluate = ("evaluate", table, "--label", "label", "--label-delay", 3)
    status, report = run(
        capsys,
        *evaluate,
        *("--fault", "offline sensors=key start=100 end=200", "--fault", "noise sensors=<*"),
        *("--report", tmp_path / "report.html", "--min-accuracy", 0.95),
    )
    assert (status, report["passed"]) == (1, False)
    assert report["available"] == pytest.approx(1 - 100 / 600)

    _, plain = run(capsys, *evaluate)
    assert report["without_faults"]["accuracy"] == plain["sensors_alone"]
    assert report["without_faults"]["baselines"] == plain["baselines"]

    key, noise = report["what_if"]["sensors"]
    assert (key["sensor"], noise["sensor"]) == ("key", HOSTILE)
    assert key["cost"] > 0.3 > 0.05 > noise["cost"]
    whole, half = report["what_if"]["availability"]
    assert (whole["available"], half["available"]) == (1, 0.5)
    assert half["accuracy"] == pytest.approx(whole["accuracy"] - key["cost"] / 2, abs=0.06)

    during = [part for part in report["timeline"] if "key" in part["faults"]]
    assert [part["first_row"] for part in during] == list(range(100, 200, 25))
    assert np.mean([part["accuracy"] for part in during]) < 0.7
    assert np.mean([part["accuracy"] for part in report["timeline"][-4:]]) > 0.9

    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.text
    assert f"{report['accuracy']:.1%}" in page.text
    assert "labels came 3 rows late" in "".join(page.text)
    assert report["scenario"]["never_struck"] == []
    assert "svg" in page.tags
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_a_report_needs_no_file_and_no_broker(tmp_path, capsys):
    file = tmp_path / "report.json"
    options = ("--rows", 150, "--loss", 0.3, "--report", file, "--min-accuracy", 0.6)
    status, report = run(capsys, "simulate", *options)
    assert status == 0
    assert json.loads(file.read_text()) == report
    assert report["accuracy"] > report["baselines"]["majority"]["accuracy"] + 0.15


def test_labels_that_never_arrive_teach_nobody(tmp_path, capsys):
    late = ("--fault", "late_labels by=1h", "--report", tmp_path / "report.html")
    _, report = run(capsys, "simulate", "--rows", 25, *late)
    assert report["unanswered"] == 25
    assert report["baselines"]["last_label"]["accuracy"] == 0


def test_a_fault_that_never_struck_was_not_survived(tmp_path, capsys):
    idle = ["offline start=500 rate=1", "wrong_labels start=500 rate=0.1"]
    faults = [f"--fault={fault}" for fault in (*idle, "late_labels by=2", "noise")]
    file = tmp_path / "report.html"
    options = ("--rows", 25, "--min-accuracy", 0, "--report", file)
    status, report = run(capsys, "simulate", *faults, *options)
    assert (status, report["scenario"]["never_struck"]) == (1, idle)
    assert Page(file).text.count("Never struck:") == 2


@pytest.mark.parametrize(
    ("found", "needed", "shown"),
    [(0.95496, 0.955, "95.496%"), (0.9553, 0.9552, "95.53%"), (0.955, 0.955, "95.5%")],
)
def test_a_verdict_has_the_digits_that_decide_it(found, needed, shown):
    words = verdict_in_words({"accuracy": found, "min_accuracy": needed})
    assert words == f"the accuracy is {shown}, and at least {100 * needed:g}% is required"


def test_a_report_never_overwrites_the_data(table, capsys):
    assert main(["evaluate", table, "--label", "label", "--report", table]) == 2
    assert ".html or .json" in capsys.readouterr().err
    misnamed = str(Path(table).rename(f"{table}.json"))
    assert main(["evaluate", misnamed, "--label", "label", "--report", misnamed]) == 2
    assert "a file being read" in capsys.readouterr().err
