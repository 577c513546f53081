"""`tridiff report` as its readers meet it: in a browser, a Markdown renderer, an XML parser and a shell."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

HOSTILE = (
    b"</pre><img id=evil src=x><script>document.title=1</script> ' onclick='x' \"q\" ]]> &amp; {} ``` **b** "
    b"[a](b) $(touch pwned) \\ \xff\xc3 \x01\xef\xbf\xbe\n\n# end"
)
# What must arrive as it is.
VISIBLE = HOSTILE[: HOSTILE.index(b" \xff")].decode()
HOSTILE_NAME = os.fsdecode(HOSTILE.replace(b"/", b""))

SCHEMA = """
PRAGMA application_id = 0x54524446;
PRAGMA user_version = 2;
CREATE TABLE campaigns (id INTEGER PRIMARY KEY, started, setup, seconds, cases, executions, invalid, exact_share,
  updated, finished, details, features, state);
CREATE TABLE findings (campaign, id, title, kind, backend, status, count, dir, blame, evidence, statements,
  failure_rate, reduce_seconds, limitation, upstream, found_after, found_at, last_at, PRIMARY KEY (campaign, id));
CREATE TABLE failures (campaign, key, state, body, PRIMARY KEY (campaign, key));
CREATE TABLE loose_folders (dir TEXT PRIMARY KEY, campaign);
"""
DETAILS = {"identity": "", "shards": [1], "shard_count": 1, "renewed": "", "replays": {}, "device": "H100"}
DETAILS |= {"skips": {}, "fixed": [], "samples": [[14400, 1, 1, 1], [28800, 5, 5, 2]]}
DETAILS |= dict.fromkeys(["trapped", "unconfirmed", "compiled", "written", "tight"], 0)
EXPLANATION = """
Element 0 of the buffer of out0 (bf16), in input set 0; 1 element wrong:
  model        0x3f81 (1.008)
  cuda         0x3f83 (1.023)  wrong
  interpreter  0x3f81 (1.008)
"""
MAP = {"shape": [2, 128], "wrong": 64, "cell_height": 1, "cell_width": 1, "rows": [".x" * 64, "." * 127 + " "]}


@pytest.fixture
def results(tmp_path, cast_file):
    """Writes a results folder with a campaign for each list of ids. `text` is in all that a compiler can reach."""

    def write(*nights, name="out", text=b"plain", cases=1_000_000):
        folder = tmp_path / name
        folder.mkdir()
        case = cast_file("3f80c000").read_bytes()
        evidence = {"format": "tridiff-evidence", "version": 1, "case": "", "map": MAP}
        evidence["explanation"] = text.decode(errors="replace") + EXPLANATION
        with closing(sqlite3.connect(folder / "results.db")) as database, database:
            database.executescript(SCHEMA)
            for night, ids in enumerate(nights, 1):
                setup = {"seed": night, "triton": f"3.{night}.0", "backends": ["cuda", "interpreter"], "device": "H100"}
                setup |= {"profile": "default", "fingerprint": f"f{night}", "target": {"name": "sm_90"}}
                row = (night, f"2026-01-{night:02}T22:00:00Z", json.dumps(setup), cases, json.dumps(DETAILS))
                database.execute("INSERT INTO campaigns VALUES (?, ?, ?, 28800, ?, 5, 0, 1, ?2, 1, ?, '{}', '')", row)
                for each in map(os.fsencode, ids):
                    place = b"findings/%s.%d" % (each, night)
                    files = folder / os.fsdecode(place)
                    files.mkdir(parents=True)
                    (files / "case.json").write_bytes(case)
                    (files / "evidence.json").write_text(json.dumps(evidence))
                    (files / "repro.py").write_text("pass")
                    status = "known" if each.startswith(b"known") else "new"
                    database.execute(
                        "INSERT INTO findings VALUES (?1, CAST(?2 AS TEXT), CAST(?3 AS TEXT), 'wrong-result', 'cuda',"
                        "?4, 2, CAST(?5 AS TEXT), CAST(?3 AS TEXT), CAST(?3 AS TEXT), 3, 1, 0, 0, '', 0, ?6, ?6)",
                        (night, each, text, status, place, row[1]),
                    )
        return folder

    return write


def junit_in(report):
    """Each JUnit test's class and name, with the element that gives its outcome."""
    cases = ElementTree.parse(report / "junit.xml").iter("testcase")
    return {(case.get("classname"), case.get("name")): case[0] for case in cases}


def markdown_in(report):
    """The summary's tokens as (type, content), those inside a line included."""
    tokens = MarkdownIt("commonmark").parse((report / "summary.md").read_text(encoding="utf-8"))
    return [(each.type, each.content) for token in tokens for each in token.children or [token]]


def test_new_findings_come_first_and_fail(cli, results):
    folder = results(["gone", "old", "known-a"], ["old", "known-a", "fresh", "cuda-raw-1"])
    before = (folder / "results.db").read_bytes()
    done = cli("report", "out", "--json")
    assert done.returncode == 0, done.stderr
    data = json.loads(done.stdout)
    assert data["headline"] == "1 new finding, 1 failure not triaged, 1 seen again"
    old = next(finding for finding in data["findings"] if finding["id"] == "old")
    assert (old["standing"], old["total"]) == ("recurring", 4)
    assert (old["first"]["triton"], old["last"]["triton"]) == ("3.1.0", "3.2.0")
    assert [(*key, outcome.tag) for key, outcome in junit_in(folder / "report").items()][:5] == [
        ("report.new", "fresh on cuda", "failure"),
        ("report.untriaged", "cuda-raw-1 on cuda", "failure"),
        ("report.recurring", "old on cuda", "failure"),
        ("report.unseen", "gone on cuda", "skipped"),
        ("report.known", "known-a on cuda", "skipped"),
    ]
    assert cli("report", "out", "--check").returncode == 1
    assert (folder / "results.db").read_bytes() == before


def test_the_interpreters_findings_come_last(cli, results):
    folder = results(["a", "b"])
    with closing(sqlite3.connect(folder / "results.db")) as database, database:
        database.execute("UPDATE findings SET backend = 'interpreter', count = 99 WHERE id = 'a'")
    cli("report", "out")
    assert [name for _, name in junit_in(folder / "report")][:2] == ["b on cuda", "a on interpreter"]


@pytest.mark.parametrize(
    ("cases", "status", "headline", "outcome"),
    [(5, 0, "Nothing new", "system-out"), (0, 3, "The run is incomplete", "error")],
)
def test_a_run_that_tested_nothing_is_no_pass(cli, results, cases, status, headline, outcome):
    folder = results(["known-a"], cases=cases)
    done = cli("report", "out", "--check")
    assert (done.returncode, done.stdout.splitlines()[0]) == (status, headline + ".")
    assert outcome in [each.tag for each in junit_in(folder / "report").values()]


def test_a_damaged_finding_costs_only_its_own_page(cli, results, tmp_path):
    folder = results(["a", "b", "c"])
    (folder / "findings/a.1/case.json").write_text("{")
    (folder / "findings/a.1/evidence.json").write_text('{"format": "tridiff-evidence", "version": 9}')
    shutil.rmtree(folder / "findings/b.1")
    assert cli("report", "out").returncode == 0
    a, b, c = ((folder / "report/pages" / name / "index.html").read_text() for name in "abc")
    assert "not complete and valid UTF-8 JSON" in a
    assert "upgrade tridiff" in a
    assert "cannot read out/findings/b.1/case.json" in b
    assert "def kernel" in c


def everything_in(report):
    return "".join(path.read_text() for path in report.rglob("*") if path.is_file())


@pytest.mark.parametrize("link", ["findings", "findings/a.1", "findings/a.1/repro.py", "findings/a.1/evidence.json"])
def test_no_link_leads_a_report_out_of_the_results(cli, results, tmp_path, link):
    folder = results(["a"])
    (folder / "findings/a.1/candidate.log").write_text("SECRET")
    outside = (folder / link).rename(tmp_path / "outside")
    (folder / link).symlink_to(outside)
    for path in filter(Path.is_file, [outside, *outside.rglob("*")]):
        path.write_text(path.read_text().replace("plain", "SECRET").replace("pass", "SECRET"))
    cli("report", "out")
    assert "SECRET" not in everything_in(folder / "report")


@pytest.mark.parametrize(("link", "status"), [("report", 2), ("report/pages", 0)])
def test_a_report_is_not_written_through_a_link(cli, results, tmp_path, link, status):
    folder = results(["a"])
    assert cli("report", "out").returncode == 0
    outside = (folder / link).rename(tmp_path / "outside")
    (folder / link).symlink_to(outside)
    page = next(outside.rglob("a/index.html"))
    page.write_text("the user's")
    assert cli("report", "out").returncode == status
    assert page.read_text() == "the user's"


@pytest.mark.parametrize("name", ["case.json", "original.json"])
@pytest.mark.parametrize("mark", [{"source": {"text": ["# SECRET"]}}, {"note": "a variation of SECRET.json"}])
def test_a_captured_kernel_is_withheld(cli, results, name, mark):
    folder = results(["a"], text=b"SECRET")
    case = json.loads((folder / "findings/a.1/case.json").read_text())
    (folder / "findings/a.1" / name).write_text(json.dumps(case | mark))
    with closing(sqlite3.connect(folder / "results.db")) as database, database:
        database.execute("UPDATE findings SET blame = 'ptxas'")
    assert cli("report", "out", "--check").returncode == 1
    report = folder / "report"
    assert "SECRET" not in everything_in(report)
    assert os.listdir(report / "pages/a") == ["index.html"]
    for page in ["index.html", "pages/a/index.html", "summary.md", "junit.xml"]:
        assert "withheld; --share-captured includes" in (report / page).read_text()


def test_gitlab_shows_every_test_and_its_message(cli, results):
    # Neither byte is UTF-8, so the two ids are shown alike.
    folder = results([os.fsdecode(b"\xfe"), os.fsdecode(b"\xff")], text=b"the title")
    cli("report", "out")
    tests = {name: outcome for (_, name), outcome in junit_in(folder / "report").items()}
    for name in ["\ufffd on cuda", "\ufffd on cuda (2)"]:
        assert tests[name].text.startswith("the title\n")


def test_a_report_replaces_only_a_report(cli, results):
    folder = results(["a"])
    assert cli("report", "out").returncode == 0
    (folder / "report/pages/a").rename(folder / "report/pages/stale")
    assert cli("report", "out").returncode == 0
    assert os.listdir(folder / "report/pages") == ["a"]
    # `tridiff run` would take such a file for one more case.
    assert list((folder / "report").rglob("*.json")) == []
    (folder / "report/tridiff.css").unlink()
    refused = cli("report", "out")
    assert (refused.returncode, "is not a report of tridiff's" in refused.stderr) == (2, True)
    assert (folder / "report/pages/a").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "cannot read the folder out"),
        ({}, "results"),
        ({"results.db": "not a database"}, "results.db"),
        ({"verdict.json": '{"format": "tridiff-gate", "version": 1}'}, "verdict.json: there is no verdict"),
    ],
)
def test_what_is_not_a_results_folder_is_refused(cli, tmp_path, files, cause):
    if files is not None:
        (tmp_path / "out").mkdir()
        for name, text in files.items():
            (tmp_path / "out" / name).write_text(text)
    done = cli("report", "out")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out/report").exists()


def test_hostile_text_stays_text(cli, results, browser, tmp_path):
    folder = results([HOSTILE_NAME], name="-" + HOSTILE_NAME, text=HOSTILE)
    assert cli("report", "--", folder.name).returncode == 0
    report = folder / "report"

    for page in [report / "index.html", *report.glob("pages/*/index.html")]:
        page.read_text(encoding="utf-8")
        browser.open(page)
        assert browser.ask("document.querySelectorAll('img, script, [onclick]').length") == 0
        assert browser.ask("document.body.innerText").count(VISIBLE) >= 4
    assert browser.ask("document.title").startswith(VISIBLE)

    outcome = next(iter(junit_in(report).values()))
    assert outcome.get("message").startswith(VISIBLE)
    tokens = markdown_in(report)
    assert {kind for kind, text in tokens if "evil" in text} == {"code_inline"}

    commands = [
        browser.texts(".command")[0],
        next(line for line in outcome.text.splitlines() if line.startswith("tridiff run")),
        next(text for _, text in tokens if text.startswith("tridiff run")),
    ]
    for command in commands:
        script = 'tridiff() { printf %s "$2"; }; ' + command
        path = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
        assert os.fsdecode(path) == f"./{folder.name}/findings/{HOSTILE_NAME}.1"
    assert not (tmp_path / "pwned").exists()


def test_a_real_compilers_output_stays_text(cli, cast_file, browser, tmp_path):
    real = Path(find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"
    (tmp_path / "noise").write_bytes(b"error: " + HOSTILE + b"\n")
    ptxas = tmp_path / "ptxas"
    crash = f'for file; do [[ $file == *.ptx ]] && grep -q bf16 "$file" && cat "{tmp_path}/noise" && exit 1; done'
    ptxas.write_text(f'#!/bin/bash\n{crash}\nexec "{real}" "$@"\n')
    ptxas.chmod(0o755)
    case = cast_file().rename(tmp_path / f"{HOSTILE_NAME}.json")
    sides = ["--baseline", sys.executable, "--candidate", sys.executable, f"--candidate-env=TRITON_PTXAS_PATH={ptxas}"]
    quick = ["--suite=none", "--known=none", "--backend=cuda-compile", "--jobs=1", "--reduce-time=0.01"]
    assert cli("gate", case, *sides, *quick).returncode == 1
    (tmp_path / "tridiff-out").rename(tmp_path / "moved")
    done = cli("report", "moved", "--check")
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "The gate failed.")

    report = tmp_path / "moved/report"
    browser.open(*report.glob("pages/*/index.html"))
    assert browser.ask("document.querySelectorAll('img, script, [onclick]').length") == 0
    assert VISIBLE in browser.texts(".log")[0]
    assert f"--arch sm_90 --toolchain {sys.executable}" in browser.texts(".command")[0]
    assert f"TRITON_PTXAS_PATH={ptxas}" in browser.texts(".details")[0]
    assert "bfloat16" in browser.texts(".kernel")[0]
    assert VISIBLE.replace("/", "") in browser.texts("dl")[0]
    assert junit_in(report)["report.gate", "verdict"].tag == "failure"
    assert [text for kind, text in markdown_in(report) if kind.startswith("html")] == []


def test_a_real_campaign_and_sweep(cli, results, cast_file, browser, tmp_path):
    # An earlier night's finding, whose case passes now.
    shutil.copy(cast_file(), results(["cured"]) / "findings/cured.1/case.json")
    with closing(sqlite3.connect(tmp_path / "out/results.db")) as database, database:
        database.execute("UPDATE findings SET backend = 'interpreter'")
    quick = ["--backend=interpreter", "--known=none", "--jobs=1", "--out=out"]
    assert cli("sweep", "--op=fma", "--type=fp32", *quick).returncode == 1
    assert cli("fuzz", "--seed=1", "--cases=3", "--profile=fp8", "--triage-share=0", *quick).returncode == 1
    assert cli("report", "out").returncode == 0
    # As an artifact, it is alone.
    report = (tmp_path / "out/report").rename(tmp_path / "artifact")
    browser.open(report / "index.html")
    assert "nothing ran on a device" in browser.ask("document.body.innerText")
    assert "passes on Triton" in browser.texts("#fixed")[0]
    assert junit_in(report)["report.fixed", "cured on interpreter"].tag == "system-out"
    links = browser.ask("[...document.querySelectorAll('[href]')].map(a => a.getAttribute('href'))")
    assert [link for link in links if not (report / link.partition("#")[0]).exists()] == []

    browser.open(report / browser.ask("document.querySelector('.sweep td a').getAttribute('href')"))
    assert browser.texts("tr.wrong th") == ["interpreter"]
    assert browser.texts("mark") != []
    shell = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    replay = subprocess.run(browser.texts(".command")[0], shell=True, cwd=tmp_path, env=shell, capture_output=True)
    assert (replay.returncode, b"wrong-result" in replay.stdout) == (1, True)


@pytest.mark.parametrize("count", [3, 1000])
def test_the_pages_fit_their_window(cli, results, browser, count):
    folder = results([f"cuda-{n}" for n in range(count)], text=b"long" * 100)
    assert cli("report", "out").returncode == 0
    report = folder / "report"
    assert len((report / "summary.md").read_text()) < 65_536
    assert sum(outcome.tag == "failure" for outcome in junit_in(report).values()) == count

    backgrounds = set()
    for width, scheme in [(1280, "light"), (360, "dark")]:
        for page in ["pages/cuda-2/index.html", "index.html"]:
            browser.open(report / page, width, scheme)
            assert browser.ask("document.documentElement.scrollWidth") <= width
        backgrounds.add(browser.ask("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert browser.texts("h1") == [f"{count:,} new findings"]
    shown = browser.ask("[...document.querySelectorAll('.findings > li')].map(item => item.checkVisibility())")
    assert (len(shown), sum(shown)) == (count, min(count, 10))

    browser.open(report / "pages/cuda-2/index.html")
    assert "# in0 holds 0x3f80c000 (1.00585" in browser.texts(".kernel")[0]
    bits = browser.ask("[...document.querySelectorAll('.bits')].map(cell => cell.innerHTML)")
    right = "<span>0</span><span>01111111</span><span>0000001</span>"
    assert bits == [right, right.replace("0000001", "00000<mark>1</mark>1"), right]
    painted = browser.ask(
        """{
        const map = document.querySelector('.map'), box = map.viewBox.baseVal;
        const middle = (x, y) => new DOMPoint((x + 0.5) * box.width / 128, (y + 0.5) * box.height / 2);
        const kind = at => [...map.children].find(path => path.isPointInFill(at)).getAttribute('class');
        [middle(0, 0), middle(1, 0), middle(1, 1), middle(127, 1)].map(kind)
        }"""
    )
    assert painted == ["right", "wrong", "right", "unstored"]
