"""Replays a folder of cases as pytest tests."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from tridiff._native import CannotTest, Runner, find_cases, load
from tridiff._process import StrPath

__all__ = ["replay"]


def replay(
    folder: StrPath,
    *,
    backends: Sequence[str] | None = None,
    toolchain: StrPath | None = None,
    arch: str | None = None,
    known: Sequence[StrPath] = (),
) -> Callable[..., None]:
    """A test function with a parameter for each case that `tridiff run` finds in the folder.

    Give it a name that pytest collects: `test_cases = replay(Path(__file__).parent / "cases")`.
    A case whose failures the `known` issues account for is an expected failure.
    """
    root = Path(folder).absolute()
    files = find_cases(root)
    # The workers start with the first test, and so does a toolchain fail only once.
    started: list[Runner | CannotTest] = []

    def runner_for(config: pytest.Config) -> Runner:
        if not started:
            config.add_cleanup(started.clear)
            try:
                started.append(Runner(backends, toolchain, arch, known))
            except CannotTest as error:
                started.append(error)
        if isinstance(started[0], CannotTest):
            pytest.fail(f"could not test: {started[0]}", pytrace=False)
        return started[0]

    def name_of(file: Path) -> str:
        named = file.parent if file.name == "case.json" else file.with_suffix("")
        return str(named.relative_to(root)) if root in named.parents else named.name

    @pytest.mark.parametrize("case_file", files, ids=name_of)
    def test(case_file: Path, pytestconfig: pytest.Config) -> None:
        case = load(case_file)
        result = runner_for(pytestconfig).run(case)
        new = [failure for failure in result.failures if failure.known is None]
        if new:
            text = "\n".join(f"{failure.kind} on {failure.backend}: {failure.explanation}" for failure in new)
            pytest.fail(f"{case_file}\n{text}", pytrace=False)
        if result.failures:
            pytest.xfail(", ".join(f"the known issue {each.known} on {each.backend}" for each in result.failures))
        if not result.passed:
            pytest.skip(", ".join(f"{skip.backend}: {skip.reason}" for skip in result.skips))

    return test
