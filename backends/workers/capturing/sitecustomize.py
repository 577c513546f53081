"""`tridiff capture` puts this folder on PYTHONPATH, so that every Python which a script starts saves its launches."""

import importlib.machinery
import importlib.util
import os
import sys

import tridiff_hooks

tridiff_hooks.install()

# The installation may have a sitecustomize of its own, which this one hides.
_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
