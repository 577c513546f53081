"""`capture` and `check` put this folder on PYTHONPATH, so that each Python that a script starts shows its launches."""

import importlib.machinery
import importlib.util
import os
import sys

if "TRIDIFF_CAPTURE" in os.environ:
    import tridiff_hooks

    tridiff_hooks.install()
elif "TRIDIFF_CHECK" in os.environ:
    import tridiff_check

    tridiff_check.install(os.environ["TRIDIFF_CHECK"])

if "TRIDIFF_COMPARES" in os.environ:
    import random

    import tridiff_imports

    # Sizes that depend on random data are then the same on both sides of a gate.
    random.seed(0)
    tridiff_imports.on_import({"numpy.random": lambda own: own.seed(0), "torch": lambda own: own.manual_seed(0)})

# The installation may have a sitecustomize of its own, which this one hides.
_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
