"""Measures cassette beside its peers, and prints a Markdown table. Run it with `make bench`.

It needs Linux, wrk and Node.
SEED chooses the inputs, ROUNDS how many runs each median is taken over, ONLY some sections (as
name,name), and FIXTURES a folder to lint in place of the generated one.
"""

import json
import os
import platform
import re
import shutil
import sys
import time
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import (
    commands,
    dialogues,
    features,
    matching,
    memory,
    recording,
    scaling,
    serving,
    suite,
)
from bench.harness import PEERS, PEERS_PYTHON, ROUNDS, SEED, WrongResult, output

from cassette import __version__

SECTIONS = {
    "fixtures": serving.fixtures,
    "streams": serving.streams,
    "tapes": serving.tapes,
    "mcp": dialogues.mcp,
    "websocket": dialogues.websocket,
    "lookup": matching.lookup,
    "loading": matching.loading,
    "recording": recording.recording,
    "misses": matching.misses,
    "diff": commands.diff,
    "lint": commands.lint,
    "start": commands.start,
    "pytest": suite.suite,
    "folders": scaling.folders,
    "policies": scaling.policies,
    "requests": scaling.requests,
    "proxy": scaling.proxy,
    "plugin": scaling.plugin,
    "tables": scaling.tables,
    "growth": scaling.growth,
    "features": features.features,
    "loaded": memory.loaded,
    "million": memory.million,
}
_VERSIONS = "import importlib.metadata as m, sys; print(*map(m.version, sys.argv[1:]))"


def setting():
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    names = Path(__file__).with_name("peers.txt").read_text().split()
    versions = dict(zip(names, output(PEERS_PYTHON, "-c", _VERSIONS, *names).split(), strict=True))
    versions["pytest-recording"] = version("pytest-recording")
    aimock = json.loads((PEERS / "node_modules/@copilotkit/aimock/package.json").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {ram:.0f} GiB, "
        f"{platform.system()}; Python {platform.python_version()}, "
        f"Node {output('node', '--version').strip()}; cassette {__version__}, "
        f"aimock {aimock['version']}, {', '.join(map(' '.join, versions.items()))}. "
        f"Seed {SEED}, medians of {ROUNDS} rounds or more."
    )


def main():
    chosen = os.environ["ONLY"].split(",") if os.environ.get("ONLY") else SECTIONS
    if unknown := [name for name in chosen if name not in SECTIONS]:
        sys.exit(f"bench: no section {unknown[0]}; there are {', '.join(SECTIONS)}")
    if not shutil.which("wrk"):
        sys.exit("bench: wrk makes the HTTP load, and is not on PATH; install the package `wrk`")
    print(setting(), end="\n\n")
    print("| Work | cassette | Beside | Ratio | Target | Result |\n|---|--:|---|--:|---|---|")
    failed, began = [], time.monotonic()
    for name in chosen:
        # Outside the project, so that none of its settings apply.
        with TemporaryDirectory(prefix="bench-") as folder:
            os.chdir(folder)
            try:
                for row in SECTIONS[name]():
                    print(f"| {' | '.join(row)} |", flush=True)
            except WrongResult as error:
                print(f"bench: {name} FAILED: {error}", file=sys.stderr)
                failed.append(name)
            os.chdir(PEERS)
    print(f"\nThe run took {time.monotonic() - began:.0f} s.")
    if failed:
        sys.exit(f"bench: wrong results in {', '.join(failed)}")


main()
