"""Other programs that some tests need."""

import os
import shutil
import subprocess

import pytest


def unavailable(what):
    """Skip on a developer's machine, but never in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or unavailable(name)


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
