"""docs/language.md says what the generator does today."""

import runpy
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("language.py")
PAGE = SCRIPT.parents[2] / "docs" / "language.md"


def test_the_page_is_current_and_accounts_for_every_public_name():
    result = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert result.stdout == PAGE.read_text(), "regenerate it as its first section says"


def test_methods_and_operators_count_but_other_modules_and_text_do_not():
    names_in = runpy.run_path(str(SCRIPT))["names_in"]
    source = "d = tl.make_tensor_descriptor(p)\ny = libdevice.exp(d.load([0]).to(tl.int8)[:, None] * x)  # tl.dot"
    assert set(names_in(source)) == {
        "make_tensor_descriptor",
        "extra",
        "load_tensor_descriptor",
        "cast",
        "int8",
        "expand_dims",
        "mul",
    }
