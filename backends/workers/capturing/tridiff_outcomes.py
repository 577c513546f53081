"""A pytest plugin that tells a gate which tests fail, so that an old failure does not hide a new one."""

import os
from typing import Any


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed and "TRIDIFF_FAILED_TESTS" in os.environ:
        with open(os.environ["TRIDIFF_FAILED_TESTS"], "a", encoding="utf-8", errors="replace") as file:
            file.write(report.nodeid + "\n")


pytest_collectreport = pytest_runtest_logreport
