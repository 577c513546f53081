"""`pytest --tridiff` fails each test that makes a launch which is wrong."""

import collections
import contextlib
from collections.abc import Generator
from typing import Any

import pytest

from tridiff._checking import Launch, collecting, describe, start
from tridiff._native import BadInput, CannotTest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tridiff")
    group.addoption("--tridiff", action="store_true", help="Judge each launch of a Triton kernel")
    group.addoption("--tridiff-arch", metavar="ARCH", help="Simulate this architecture, such as sm_100")
    group.addoption("--tridiff-budget", metavar="SECONDS", type=float, help="About how long to judge a launch")


class Plugin:
    def __init__(self, judge: Any) -> None:
        # It stays on, since fixtures and imports launch kernels too.
        self._stack = contextlib.ExitStack()
        self._launches: list[Launch] = self._stack.enter_context(collecting(judge))
        self._counts = collections.Counter[str]()
        self._unjudged: set[str] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        launches, self._launches[:] = self._launches[:], []
        if failed := [each for each in launches if each.fails]:
            if report.failed:
                report.sections.append(("tridiff", describe(failed)))
            elif not hasattr(report, "wasxfail") or report.passed:
                report.outcome, report.longrepr = "failed", describe(failed)
                vars(report).pop("wasxfail", None)
        # Through the report they reach the main process of pytest-xdist.
        vars(report)["tridiff"] = [
            (each.verdict, str(each) if each.verdict == "not-judged" else "") for each in launches
        ]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for verdict, text in getattr(report, "tridiff", ()):
            self._counts[verdict] += 1
            if text:
                self._unjudged.add(text)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        if (
            session.exitstatus == 0
            and not is_worker
            and not session.config.option.collectonly
            and (self._unjudged or not self._counts)
        ):
            session.exitstatus = 3

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("tridiff")
        # Sorted, since the workers of pytest-xdist report in any order.
        for text in sorted(self._unjudged):
            terminalreporter.line(text)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(self._counts.items()))
        terminalreporter.line(f"Launches: {counts}." if counts else "No Triton kernel was launched.")

    def pytest_unconfigure(self) -> None:
        self._stack.close()


# Before conftest.py, which may ask for the GPU.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.tridiff:
        try:
            judge = start(options.tridiff_arch, options.tridiff_budget)
        except (BadInput, CannotTest) as error:
            raise pytest.UsageError(f"--tridiff: {error}") from error
        early_config.pluginmanager.register(Plugin(judge))
