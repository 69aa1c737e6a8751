"""`diff --since`, in a real repository."""

import json
import subprocess

import pytest

from support.command import run, run_json
from support.tapes import records, write_tape

CAUSE = "6 calls in 3 tapes: the system prompt, [-short-]{+playful+}"


def write(folder, name, tone, question="Hello"):
    system = {"role": "system", "content": f"You are {name}. Give {tone} answers."}
    turns = [[system, {"role": "user", "content": text}] for text in (question, "Bye")]
    write_tape(folder / f"{name}.yaml", records(*({"model": "m", "messages": m} for m in turns)))


def commit_all(root):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Record"]):
        subprocess.run([*git, *command], cwd=root, check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    tapes = root / "my tapes"
    tapes.mkdir()
    for name in ("a", "b", "c", "gone", "same"):
        write(tapes, name, "short")
    (tapes / "package.json").write_text('{"version": 1}')
    commit_all(root)
    write(tapes, "a", "playful")
    write(tapes, "b", "playful")
    write(tapes, "c", "playful", "Hello there")
    write(tapes, "new", "playful")
    (tapes / "gone.yaml").unlink()
    (tapes / "package.json").write_text('{"version": 2}')
    return root


@pytest.mark.parametrize("output_format", ["table", "markdown"])
def test_a_shared_cause_is_told_once(repository, output_format):
    done = run("diff", "--since", "HEAD", ".", "--format", output_format, cwd=repository)
    assert done.returncode == 1 and CAUSE in done.stdout
    assert done.stdout.count("playful") == 1 and "Hello there" in done.stdout


def test_the_json_report_keeps_every_difference(repository):
    _, (report,) = run_json("diff", "--since", "HEAD", ".", cwd=repository / "my tapes")
    (cause,) = report["causes"]
    assert (cause["calls"], cause["files"]) == (6, ["a.yaml", "b.yaml", "c.yaml"])
    own = [(d["file"], d["kind"]) for d in report["diffs"] if "cause" not in d]
    assert own == [("c.yaml", "changed"), ("gone.yaml", "removed"), ("new.yaml", "added")]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["HEAD", "my tapes/same.yaml"], 0, "Match"),
        (["HEAD", "my tapes/gone.yaml"], 1, "removed"),
        (["HEAD", "tapse"], 2, "no such file or folder"),
        (["nowhere", "."], 2, "git knows no revision nowhere"),
        (["HEAD", ".", "."], 2, "one path"),
    ],
)
def test_single_files_and_mistakes(repository, arguments, status, said):
    done = run("diff", "--since", *arguments, cwd=repository)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_a_renamed_tape_is_compared_with_its_old_self(tmp_path):
    def git(*words):
        user = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        subprocess.run(["git", *user, *words], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "tapes" / "old").mkdir(parents=True)
    write(tmp_path / "tapes" / "old", "a", "short")
    git("init")
    git("add", ".")
    git("commit", "--no-gpg-sign", "-m", "Record")
    git("mv", "tapes/old", "tapes/new")
    done = run("diff", "--since", "HEAD", "tapes", cwd=tmp_path)
    assert done.returncode == 0
    assert "tapes/new/a.yaml: renamed from tapes/old/a.yaml" in done.stdout

    write(tmp_path / "tapes" / "new", "a", "playful")
    _, (report,) = run_json("diff", "--since", "HEAD", ".", cwd=tmp_path / "tapes")
    assert {(d["file"], d["kind"]) for d in report["diffs"]} == {("new/a.yaml", "changed")}


def test_unreadable_files_are_named_after_the_others_differences(tmp_path):
    for name in "abcd":
        write(tmp_path, name, "short")
    (tmp_path / "b.yaml").write_text("cassette: [")
    commit_all(tmp_path)
    (tmp_path / "a.yaml").write_bytes(b"cassette: \xff")
    write(tmp_path, "b", "short")
    done = run("diff", "--since", "HEAD", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")

    write(tmp_path, "c", "playful")
    done = run("diff", "--since", "HEAD", ".", cwd=tmp_path)
    assert done.returncode == 2 and "c.yaml" in done.stdout and "playful" in done.stdout
    first, second = done.stderr.splitlines()
    assert first.startswith("error: a.yaml") and second.startswith("error: HEAD:b.yaml")


def test_only_changed_files_have_to_be_readable(tmp_path):
    (tmp_path / "tsconfig.json").write_text('{"a": // a comment\n 1}')
    (tmp_path / "a.toml").write_text("[[interactions]]\n")
    commit_all(tmp_path)
    (tmp_path / "cassette.toml").write_text("port = 0\n")
    assert run("diff", "--since", "HEAD", ".", cwd=tmp_path).returncode == 0

    (tmp_path / "a.toml").write_text("[[interactions]]\n" * 2)
    for path in (".", "a.toml"):
        done = run("diff", "--since", "HEAD", path, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "")
        assert "a.toml: cassette does not read this kind of file" in done.stderr
    (tmp_path / "a.toml").unlink()
    assert "HEAD:a.toml" in run("diff", "--since", "HEAD", ".", cwd=tmp_path).stderr


def test_an_archive_is_compared_if_only_its_body_file_has_changed(tmp_path):
    response = {"status": 200, "content": {"_file": "body.txt"}}
    entry = {"request": {"method": "GET", "url": "http://a.test/"}, "response": response}
    (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    (tmp_path / "body.txt").write_text("fog")
    commit_all(tmp_path)
    (tmp_path / "body.txt").write_text("sun")
    done = run("diff", "--since", "HEAD", ".", cwd=tmp_path)
    assert done.returncode == 1 and "sun" in done.stdout
