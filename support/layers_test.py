"""Folders, and the rooms inside each, include one another in one direction only."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Each folder may use the folders before it, and each room the rooms before it. ANY_OTHER stands for every room that is
# not named. Those cannot use one another, so a new backend needs no change here.
ANY_OTHER = "*"
ORDER = {
    "support": [],
    "kernel": ["numbers", "program", "model", "printing", "ops", "edits", "targets", "case_file", "ttir"],
    "backends": ["core", ANY_OTHER],
    "oracles": [],
    "fuzzers": ["generator", "sweep", "guidance"],
    "reports": ["formats", "store", "finding", "summary", "site"],
    "harness": [
        "execute",
        "reduce",
        "triage",
        "pipeline",
        "capture",
        "campaign",
        "run",
        "check",
        "scripts",
        "bisect",
        "sweep",
        "gate",
        "cli",
        "python",
    ],
    "bench": [],
}
TEST_HELPERS = {"testing.h", "fuzzing.h", "properties.h", "claims.h"}


def is_for_tests(path: Path) -> bool:
    return path.name.endswith(("_test.cc", "_fuzz.cc")) or path.name in TEST_HELPERS


def room_of(path: Path) -> str:
    """Empty for a file that lies directly in its folder."""
    return path.parts[1] if len(path.parts) > 2 else ""


def rank_of(path: Path) -> tuple[int, int]:
    folder, room = path.parts[0], room_of(path)
    rooms = ORDER[folder]
    if not room and not rooms:
        return list(ORDER).index(folder), 0
    assert room in rooms or ANY_OTHER in rooms, f"{path} is in no room that {Path(__file__).name} lists"
    return list(ORDER).index(folder), rooms.index(room if room in rooms else ANY_OTHER)


def may_include(source: Path, header: Path) -> bool:
    if is_for_tests(header):
        return False
    same_room = (source.parts[0], room_of(source)) == (header.parts[0], room_of(header))
    return rank_of(header) < rank_of(source) or same_room


@pytest.mark.parametrize("folder", ORDER)
def test_includes_point_one_way(folder: str) -> None:
    files = [path.relative_to(ROOT) for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".h")]
    includes = [
        (source, Path(header))
        for source in sorted(files)
        if not is_for_tests(source)
        for header in re.findall(r'^\s*#\s*include "([^"]+\.h)"', (ROOT / source).read_text(), re.MULTILINE)
    ]
    assert includes
    assert [f"{source} includes {header}" for source, header in includes if not may_include(source, header)] == []


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("kernel/ops/a.cc", "kernel/printing/b.h", True),
        ("kernel/printing/a.cc", "kernel/ops/b.h", False),
        ("oracles/a.cc", "fuzzers/generator/b.h", False),
        ("backends/new/a.cc", "backends/core/b.h", True),
        ("backends/new/a.cc", "backends/new/b.h", True),
        ("backends/new/a.cc", "backends/cuda/b.h", False),
        ("harness/cli/a.cc", "kernel/testing.h", False),
    ],
)
def test_the_rule(source: str, header: str, allowed: bool) -> None:
    assert may_include(Path(source), Path(header)) == allowed
