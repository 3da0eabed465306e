"""The tutorial's notebook holds the text of its page, and does what that text says."""

import json
import re
from pathlib import Path

import pytest

import adv_algos

DOCS = Path(__file__).parents[1] / "docs"


def cells_of(notebook):
    return [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]


@pytest.fixture
def cells():
    return cells_of(json.loads((DOCS / "tutorial.ipynb").read_bytes()))


def test_the_notebook_is_made_from_the_page(cells):
    jupytext = pytest.importorskip("jupytext", reason="needs the docs extra")
    assert cells == cells_of(jupytext.read(DOCS / "tutorial.md")), "Run `make notebook`."


def test_the_notebook_finds_the_flaw_and_fixes_it(cells, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, shown = {"__name__": "__main__"}, []
    for kind, source in cells:
        if kind == "code":
            exec(source, names)
        else:
            shown += re.findall(r"^```text\n(.*?)^```", source, re.M | re.S)
    assert capsys.readouterr().out == "".join(shown)

    faults = [crash for crash in names["report"]["crashes"] if crash["at_fault"]]
    assert {crash["situation"] for crash in faults} == {"pedestrian"}
    ids = [crash["id"] for crash in faults]
    assert names["result"]["fixed"] == ids
    assert adv_algos.retest(names["Commuter"], "found", budget=24)["still_failing"] == ids
