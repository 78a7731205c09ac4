"""The calls in the README and the worked examples run, and print what the pages say."""

import doctest
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import program

ROOT = Path(__file__).parents[2]


def page(name, server):
    return (ROOT / name).read_text().replace("http://127.0.0.1:8000", server.url)


@pytest.mark.parametrize("name", ["docs/hald.md", "docs/vuong-examples.md"])
def test_worked_examples(server, name):
    examples = doctest.DocTestParser().get_doctest(page(name, server), {}, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 15) == (0, True)


def test_the_python_clients_example(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    examples = doctest.DocTestParser().get_doctest(page("docs/clients.md", server), {}, "clients", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 8)


def test_the_readmes_call(server):
    program("curl")
    command, shown = re.search(r"```sh\n(curl.*?)```.*?```json\n(.*?)```", page("README.md", server), re.S).groups()
    answer = json.loads(subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, check=True).stdout)
    excerpt = json.loads(shown)
    for model, expected in zip(answer["models"], excerpt["models"], strict=True):
        assert model["terms"] == expected["terms"]
        assert round(model["weight"], 2) == expected["weight"]
        assert {name: round(model["criteria"][name], 2) for name in expected["criteria"]} == expected["criteria"]
    assert excerpt["winners"].items() <= answer["winners"].items()


def test_links_lead_somewhere():
    links = [
        path.parent / target
        for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    ]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []
