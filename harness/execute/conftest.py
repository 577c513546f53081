"""For the tests that list every failure of a short campaign."""

import collections

import pytest


@pytest.fixture
def tally():
    """Counts a summary's failures by backend and symptom.

    The symptom of a crash or a fault is the one of `expected` that its title contains, else that whole title.
    """

    def count(summary, expected):
        counts = collections.Counter()
        for finding in summary["findings"]:
            symptom = finding["kind"]
            if symptom in ("compile-crash", "fault"):
                symptom = next((words for _, words in expected if words in finding["title"]), finding["title"])
            counts[finding["backend"], symptom] += finding["count"]
        return dict(counts)

    return count
