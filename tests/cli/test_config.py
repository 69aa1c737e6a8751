import json

import pytest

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
        ("top = ", "cassette.toml: invalid TOML"),
    ],
)
def test_a_bad_setting_is_an_error(tmp_path, text, message):
    (tmp_path / "cassette.toml").write_text(text)
    done = diagnose(tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
