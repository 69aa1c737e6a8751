"""The manual's commands run as typed from samples/ and print what it shows, and its links work."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import pytest

from cassette.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs" / "walkthrough.md"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# The samples have faults on purpose.
FINDING = ("diagnose", "lint", "diff", "parity")


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text("utf-8")) if kind == language]


def steps(block):
    """Each command of a console block, with the output that is shown below it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def console_blocks():
    for page in PAGES:
        # Its blocks build on each other, so it has a test of its own.
        if page == WALKTHROUGH:
            continue
        for number, block in enumerate(blocks(page, "console"), 1):
            yield pytest.param(block, id=f"{page.stem}-{number}")


def follow(shell, block):
    """Runs a console block. Output is checked where it is shown, and `...` stands for any text."""
    assert steps(block)
    for line, shown in steps(block):
        status, output = shell(line)
        assert status == int(line.endswith("# exits 1")), f"{line}\n{output}"
        if shown:
            expected = re.sub(r" in [\d.]+s$", " in ...s", shown, flags=re.M)
            fits = doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS)
            assert fits, f"{line}\n{output}"


@contextmanager
def stand_in_provider():
    """Gives the port of the samples' provider, while that runs."""
    with run_path(str(ROOT / "samples" / "provider.py"))["provider"]() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield provider.server_port
        finally:
            provider.shutdown()


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture
def shell(tmp_path):
    """Runs a line in a copy of samples/, and gives its last command's status, and all output."""
    folder = shutil.copytree(ROOT / "samples", tmp_path / "samples")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    # A reader's pytest has none of our other plugins, which print lines of their own.
    one_plugin = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p cassette"}

    def run(line, **variables):
        done = subprocess.run(
            ["bash", "-c", f'{line}\necho "statuses ${{PIPESTATUS[*]}}" >&2'],
            cwd=folder,
            env={**os.environ, "PATH": path, **one_plugin, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        said, _, ending = done.stderr.rpartition("statuses ")
        statuses = list(map(int, ending.split()))
        assert set(statuses) <= {0, 1}, f"{line}\n{said}"
        assert not re.search(r"^(Traceback|error:)", said, re.M), f"{line}\n{said}"
        if "| jq" in line:
            assert done.stdout.strip() not in ("", "null", "[]"), line
        return statuses[-1], done.stdout + said

    return run


@pytest.mark.parametrize("block", list(console_blocks()))
def test_each_console_block_runs_as_shown(shell, block):
    if "| jq" in block and not shutil.which("jq"):
        pytest.skip("needs jq")
    follow(shell, block)


def test_the_walkthrough_runs_as_shown(shell):
    [shown_test] = blocks(WALKTHROUGH, "python")
    assert shown_test in (ROOT / "samples" / "test_agent.py").read_text("utf-8")
    recording, *offline = blocks(WALKTHROUGH, "console")
    with stand_in_provider() as port:
        follow(shell, recording.replace(":8765/", f":{port}/"))
    for block in offline:
        follow(shell, block)


# The example of `snapshot` needs a store, and runs with the parity tests.
@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "snapshot"])
def test_each_help_example_runs(shell, command):
    if command == "parity" and not find_spec("trpc_agent_sdk"):
        pytest.skip("needs the trpc extra")
    example = import_module(f"cassette.cli.{command}").EXAMPLE
    # Whatever `record` does not find on the tape goes to the stand-in provider.
    with stand_in_provider() as port:
        url = f"http://127.0.0.1:{port}/v1"
        status, _ = shell(example, OPENAI_BASE_URL=url, OPENAI_API_KEY="test")
    assert status == int(command in FINDING)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    readme = prose(PAGES[0])
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]
