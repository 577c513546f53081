"""The cache of the known issues' probes."""

import json
from pathlib import Path

import pytest

ISSUE = Path(__file__).parents[2] / "corpus" / "known" / "interpreter-fma"


@pytest.fixture
def is_active(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))

    def probe(*arguments):
        result = cli("run", ISSUE / "case.json", "--backend", "interpreter", "--known", ISSUE, "--json", *arguments)
        return json.loads(result.stdout)["findings"][0]["status"] == "known"

    return probe


def test_a_probe_is_reused_on_its_day_and_its_toolchain_only(is_active, tmp_path, monkeypatch):
    assert is_active()
    cache = tmp_path / "caches" / "tridiff" / "probes"
    forged = cache.read_text().replace("shows", "passes")
    cache.write_text(forged)
    assert not is_active()
    with monkeypatch.context() as other:
        other.setenv("DISABLE_LLVM_OPT", "1")
        assert is_active()
    cache.write_text("2001-01-01" + forged[10:])
    assert is_active()


def test_a_cache_that_cannot_be_used_changes_nothing(is_active, tmp_path):
    (tmp_path / "caches").write_text("in the way")
    assert is_active()


def test_replaying_one_case_probes_only_the_issues_that_bear_on_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = cli("run", ISSUE / "case.json", "--backend", "interpreter", "--json")
    assert [each["id"] for each in json.loads(result.stdout)["findings"]] == [ISSUE.name]
    probed = (tmp_path / "tridiff" / "probes").read_text().splitlines()[1:]
    assert 0 < len(probed) < len(list(ISSUE.parent.glob("interpreter-*"))) / 2
