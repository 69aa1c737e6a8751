"""Records agent.py against the stand-in provider, replays it offline, and diagnoses a change."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from provider import provider

AGENT = ["--", "python", "agent.py"]


def step(title, arguments, expected=0):
    print(f"\n# {title}\n$ cassette {shlex.join(arguments)}", flush=True)
    arguments = [sys.executable if word == "python" else word for word in arguments]
    status = subprocess.call([sys.executable, "-m", "cassette", *arguments])
    if status != expected:
        sys.exit(f"the demo expected exit status {expected}, and got {status}")


def main():
    shutil.copy(Path(__file__).with_name("agent.py"), ".")
    os.environ["OPENAI_API_KEY"] = "sk-demo-0000-not-a-real-key-0000"
    with provider() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        upstream = f"openai=http://127.0.0.1:{server.server_port}"
        step("Record the agent", ["record", "tape.yaml", "--upstream", upstream, *AGENT])
        server.shutdown()
    del os.environ["OPENAI_API_KEY"]
    step("Replay it, with no provider and no key", ["replay", "tape.yaml", *AGENT])
    changed = ["replay", "tape.yaml", "--quiet", "--misses", "req.json", *AGENT, "playful"]
    step("Change one word of its system prompt", changed, expected=1)
    step("Ask why that missed", ["diagnose", "req.json", "tape.yaml", "--top", "1"], expected=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
