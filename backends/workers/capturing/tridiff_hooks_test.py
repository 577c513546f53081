"""The options of a captured launch."""

import json
import os
import subprocess
import sys
from pathlib import Path

# As a later release would, it changes two defaults without any environment variable.
SCRIPT = """
import triton, triton.language as tl
from triton.backends.nvidia.compiler import CUDABackend

parse = CUDABackend.parse_options
CUDABackend.parse_options = lambda self, given: parse(self, {"enable_fp_fusion": False, "num_stages": 2} | given)

@triton.jit
def empty(n):
    pass

empty[(1,)](2, num_warps=8)
"""


def test_options_that_a_launch_leaves_out_are_the_toolchains_defaults(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [Path(sys.executable).with_name("tridiff"), "capture", "script.py", "--out", "cases"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True)
    assert result.returncode == 0, result.stderr
    (case,) = (tmp_path / "cases").glob("*.json")
    options = json.loads(case.read_text())["options"]
    assert (options["fp_fusion"], options["num_stages"], options["num_warps"]) == (False, 2, 8)
