import json

import pytest

from cassette.store.settings import find_settings
from support.chat import chat
from support.command import run
from support.tapes import records, write_tape


def diagnose(folder, *flags):
    write_tape(folder / "tape.yaml", records(chat("a", seed=1)))
    return run("diagnose", "-", "tape.yaml", *flags, stdin=json.dumps(chat("a")), cwd=folder)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cassette.toml", 'ignore = ["body.seed"]\nport = 0\n'),
        ("cassette.toml", '\ufeff[diagnose]\r\nignore = "body.seed"\r\n'),
        ("pyproject.toml", '[tool.cassette]\nignore = ["body.seed"]\nno_repeat = true\n'),
        ("pyproject.toml", '[tool]\ncassette = {ignore = ["body.seed"], no_repeat = true}\n'),
    ],
)
def test_settings_apply_in_subfolders_and_a_flag_wins(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "below").mkdir()
    assert diagnose(tmp_path / "below").returncode == 0
    assert diagnose(tmp_path / "below", "--ignore", "body.other").returncode == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '\nignor = ["body.seed"]',
            "cassette.toml:2: unknown setting `ignor`; did you mean ignore?",
        ),
        ('policy = "exakt"', "cassette.toml:1: `policy`"),
        ("[diagnose]\nport = 1", "cassette.toml:2: unknown setting `port`"),
        ("[replay]\nsped = 1", "cassette.toml:2: unknown setting `sped`; did you mean speed?"),
        ("[replay]\nport = 1\n[record]\nport = -1", "cassette.toml:4: `port` must be at least 0"),
        ("[replay]\nno_repeat = 1", "cassette.toml:2: `no_repeat` must be true or false"),
        ('ignore-rule = "a"\nignore = [1]', "cassette.toml:2: `ignore` must be text"),
        ('format = "sarif"', "cassette.toml:1: `format` must be one of json, table"),
        ("\nreplay.sped = 1", "cassette.toml:2: unknown setting `sped`"),
        ("replay = 1", "cassette.toml:1: `replay` must be a table"),
        ("top = ", "cassette.toml: invalid TOML"),
    ],
)
def test_a_bad_setting_is_an_error(tmp_path, text, message):
    (tmp_path / "cassette.toml").write_text(text)
    done = diagnose(tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_setting_that_its_option_refuses_is_placed(tmp_path):
    (tmp_path / "cassette.toml").write_text("[replay]\nchaos_latency = 1\nlatency = inf")
    done = run("replay", "tape.yaml", cwd=tmp_path)
    assert "cassette.toml:3: `latency`: it must be a finite number" in done.stderr
    done = run("replay", "tape.yaml", "--latency", "inf", cwd=tmp_path)
    assert "--latency" in done.stderr
    assert "cassette.toml" not in done.stderr


def test_a_command_gets_its_own_settings_by_flag(tmp_path):
    (tmp_path / "cassette.toml").write_text(
        'no_repeat = true\npass = "a.test"\ntop = 2\n[replay]\nno-repeat = false'
    )
    settings = find_settings(str(tmp_path))
    assert settings.for_command("replay") == {"no-repeat": False, "pass": ["a.test"]}
    assert settings.for_command("lint") == {}


def test_a_tilde_in_a_setting_is_the_home_folder(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "cassette.toml").write_text('ca-dir = "~/ca"\nmisses = "~/misses.jsonl"\n')
    write_tape(project / "tape.yaml", records(chat("a")))
    done = run("replay", "tape.yaml", "--", "true", cwd=project, env={"HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "ca" / "cassette-ca.pem").exists()
    assert not (project / "~").exists()


def test_a_url_is_refused_as_a_host_to_pass(tmp_path):
    write_tape(tmp_path / "tape.yaml", records(chat("a")))
    done = run("replay", "tape.yaml", "--pass", "http://db.test", "--", "true", cwd=tmp_path)
    assert (done.returncode, "with no slash" in done.stderr) == (2, True)
