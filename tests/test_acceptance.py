"""Plays the shared acceptance suites, where a copy lies beside the checkout."""

import sys
from pathlib import Path

import pytest

from tests.programs import run

RUNNER = Path(__file__).resolve().parents[2] / "shared" / "acceptance" / "run.py"


@pytest.mark.skipif(not RUNNER.exists(), reason="the acceptance suites are not here")
def test_every_suite_passes(server):
    run(sys.executable, RUNNER, server.url)
