"""A program to run under cassette: `agent.py WORK COUNT`. Its clients cost next to nothing."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

import cassette

_SYSTEM = "You are the support agent of a travel shop. Look a booking up before you speak of it."
_TOOL_SERVER = """
import json, sys
for line in sys.stdin:
    result = {"content": [{"type": "text", "text": "Moved"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}))
"""


def _ask(text, system=_SYSTEM):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urlopen(Request(url, body, {"content-type": "application/json"})) as response:
        assert b"Moved" in response.read()


def chat(count):
    for number in range(count):
        _ask(f"Move booking {number}")


def edited(count):
    for number in range(count):
        _ask(f"Move booking {number}", f"{_SYSTEM} Be brief.")


def secrets(count):
    for number in range(count):
        _ask(f"Move booking {number}\nDB_PASSWORD=Xk29vLq7Tz{number}\n")


def mcp(count):
    server = cassette.stdio_server(sys.executable, "-uc", _TOOL_SERVER, name="shop")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([server["command"], *server["args"]], **pipes) as process:
        for number in range(count):
            params = {"name": "move", "arguments": {"booking": number}}
            call = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
            print(json.dumps(call), file=process.stdin, flush=True)
            assert "Moved" in process.stdout.readline()


def websocket(count):
    from websockets.sync.client import connect

    with connect(f"{os.environ['OPENAI_BASE_URL'].replace('http', 'ws')}/responses") as line:
        for number in range(count):
            turn = {"type": "response.create", "model": "m", "input": f"Move booking {number}"}
            line.send(json.dumps(turn))
            while '"response.completed"' not in (event := line.recv()):
                pass
            assert "Moved" in event


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
