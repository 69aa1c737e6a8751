"""The peers' side of the library measurements, run by the peers' Python: `peer.py TASK ARGS...`.

A peer is `vcrpy`, `cassetter.yaml`, `cassetter.toml` or `mitmproxy`, which is also how its file's
name ends. Timing tasks print what `probe.py` prints.
"""

import json
import sys
import time
from pathlib import Path

JSON = {"content-type": ["application/json"]}


def _vcrpy(file):
    from vcr import matchers
    from vcr.cassette import Cassette

    on = (matchers.method, matchers.uri, matchers.body)
    return Cassette.load(path=file, match_on=on, allow_playback_repeats=True)


def _cassetter(file, mode="NONE"):
    from cassetter import Cassette, MatchConfig, RecordMode

    on = MatchConfig(match_on=["method", "uri", "json_body"])
    tape = Cassette(file, record_mode=getattr(RecordMode, mode), match_config=on)
    tape.load()
    return tape


def _vcrpy_request(url, headers, body):
    from vcr.request import Request

    return Request("POST", url, body.encode(), headers)


def write(peer, file, calls):
    calls = json.loads(Path(calls).read_text())
    if peer == "mitmproxy":
        from mitmproxy import http, io
        from mitmproxy.test.tflow import tflow

        with open(file, "wb") as out:
            for url, headers, body, answer in calls:
                request = http.Request.make("POST", url.replace("https", "http"), body, headers)
                response = http.Response.make(200, answer, {"content-type": "application/json"})
                io.FlowWriter(out).add(tflow(req=request, resp=response))
    elif peer == "vcrpy":
        tape = _vcrpy(file)
        for *asked, answer in calls:
            response = {"status": {"code": 200, "message": "OK"}, "headers": JSON}
            tape.append(_vcrpy_request(*asked), response | {"body": {"string": answer.encode()}})
        tape._save()
    else:
        tape = _cassetter(file, "ALL")
        for url, headers, body, answer in calls:
            listed = {name: [value] for name, value in headers.items()}
            tape.record("POST", url, listed, body.encode(), 200, JSON, answer.encode())
        tape.save()


def flows(file):
    from mitmproxy import io

    with open(file, "rb") as saved:
        return sum(flow.response.status_code == 200 for flow in io.FlowReader(saved).stream())


def load(warm_up, file):
    read = _vcrpy if file.endswith("vcrpy") else _cassetter
    read(warm_up)
    began = time.perf_counter()
    tape = read(file)
    return time.perf_counter() - began, len(tape)


def answer(file, requests):
    from vcr.errors import CannotOverwriteExistingCassetteException as Miss
    from vcr.errors import UnhandledHTTPRequestError

    tape, results = _vcrpy(file), []
    for asked in json.loads(Path(requests).read_text()):
        request = _vcrpy_request(*asked)
        began = time.perf_counter()
        try:
            said = tape.play_response(request)["body"]["string"].decode()
        except UnhandledHTTPRequestError:
            said = str(Miss(cassette=tape, failed_request=request))
        results.append((time.perf_counter() - began, said))
    return results


if __name__ == "__main__":
    task = {"write": write, "flows": flows, "load": load, "answer": answer}[sys.argv[1]]
    print(json.dumps(task(*sys.argv[2:])))
