"""The cache of compiled kernels."""

import sys

from tests.support.programs import run

HELPER = """
from modelpick.arrays import inlined

SCALE = {scale}


@inlined
def helper(x):
    return x + {shift}
"""
PROGRAM = """
from helpers import SCALE, helper
from modelpick.arrays import compile_kernels, kernel


@kernel
def shifted(x: float) -> float:
    return helper(x)


@kernel
def scaled(x: float) -> float:
    return SCALE * x


compile_kernels()
print(shifted(1.0), scaled(1.0), len(shifted.stats.cache_hits))
"""


def test_a_kernel_is_compiled_anew_when_only_another_file_changes(tmp_path):
    def after(**constants):
        (tmp_path / "helpers.py").write_text(HELPER.format(**constants))
        return run(sys.executable, "-B", "program.py", cwd=tmp_path).split()

    (tmp_path / "program.py").write_text(PROGRAM)
    assert after(shift=1, scale=2) == ["2.0", "2.0", "0"]
    assert after(shift=1, scale=2) == ["2.0", "2.0", "1"]
    assert after(shift=5, scale=3) == ["6.0", "3.0", "0"]
