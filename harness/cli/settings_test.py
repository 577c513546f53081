"""tridiff.toml."""

import json

import pytest


def test_the_command_line_outranks_a_commands_table_which_outranks_the_top(cli, tmp_path):
    want = {seed: cli("gen", "--seed", seed, "--input-sets", 2).stdout for seed in (1, 2, 3)}
    assert len(set(want.values())) == 3
    settings = tmp_path / "tridiff.toml"
    settings.write_text('seed = 1\ninput-sets = 2\ntime = "8h"\n[fuzz]\nseed = 9\n')
    result = cli("gen")
    assert (result.stdout, result.stderr) == (want[1], "From tridiff.toml: --input-sets, --seed.\n")
    settings.write_text("seed = 1\n[gen]\nseed = 2\ninput_sets = 2\n")
    assert cli("gen").stdout == want[2]
    assert cli("gen", "--seed", 3).stdout == want[3]
    assert "--seed is required" in cli("gen", "--config", "none").stderr


def test_lists_flags_and_a_file_from_windows(cli, cast_file, tmp_path):
    text = "\ufeff# ours\r\njson = true\r\nbackend = [\r\n  'interpreter',  # quick\r\n]\r\nknown = 'none'\r\n"
    (tmp_path / "ours.toml").write_bytes(text.encode())
    result = cli("run", cast_file("3f80c000"), "--config", "ours.toml")
    assert result.returncode == 1, result.stderr
    assert json.loads(result.stdout)["backends"] == ["interpreter"]


def test_a_path_may_start_at_home(cli, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "tridiff.toml").write_text("[gen]\nout = '~/one.json'\n")
    assert cli("gen", "--seed", 1).returncode == 0
    assert (tmp_path / "home" / "one.json").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nsede = 1", "line 2: no command has the option --sede"),
        ("[fuz]\nseed = 1", "line 2: there is no command 'fuz'"),
        ("[doctor]\nseed = 1", "line 2: doctor has no option --seed"),
        ("time = 8h", "line 1: "),
        ("index = -1", "line 1: --index takes a whole number"),
        ("index = [1, 2]", "line 1: --index"),
        ("index = 2026-01-01", "line 1: index takes"),
        ("backend = []", "line 1: the list backend is empty"),
        ("config = 'other.toml'", "line 1: --config must be given on the command line"),
        ("trust-source = true", "line 1: --trust-source must be given on the command line"),
    ],
)
def test_mistakes_are_refused_with_their_line(cli, tmp_path, text, cause):
    (tmp_path / "tridiff.toml").write_text(text)
    result = cli("gen", "--seed", 1)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"tridiff: tridiff.toml, {cause}" in result.stderr
    assert cli("gen", "--help").returncode == 0


def test_a_named_file_must_exist(cli):
    result = cli("gen", "--seed", 1, "--config", "absent.toml")
    assert result.returncode == 2
    assert "cannot read absent.toml" in result.stderr
