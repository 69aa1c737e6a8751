"""Puts a recorder under load until it is killed or its disk is full, and checks its tape."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from random import Random

from support.command import serving
from support.tapes import read_tape

PATH = "/v1/chat/completions"
END = b"data: [DONE]\n\n"


def echo(call):
    asked = call.seen.json()
    text = asked["id"] + " word" * asked["words"]
    if asked["stream"]:
        event = b"data: %b\n\n" % json.dumps({"choices": [{"delta": {"content": text}}]}).encode()
        call.stream([event, event, END])
    else:
        call.reply({"text": text})


def call_until_failure(server, name, received, under_way):
    """A call counts as received once the client has its body, or a stream's end marker."""
    random, connection = Random(name), server.connect()
    with suppress(OSError, HTTPException):
        for number in range(10_000):
            stream, words = random.random() < 0.5, random.choice((1, 50, 2000, 20_000))
            asked = {"id": f"{name}-{number}", "stream": stream, "words": words}
            connection.request("POST", PATH, json.dumps(asked))
            response, body = connection.getresponse(), b""
            while stream and not body.endswith(END) and (piece := response.read1()):
                body += piece
            body = body if stream else response.read()
            if response.status != 200 or (stream and not body.endswith(END)):
                break
            received[asked["id"]] = body
            under_way.set()
            response.read()
    connection.close()
    under_way.set()


def load(server, name, meanwhile=lambda: None, clients=4):
    """What the clients received, by id. `meanwhile` starts with the first answer."""
    received, under_way = {}, threading.Event()
    with ThreadPoolExecutor(clients) as pool:
        calls = [
            pool.submit(call_until_failure, server, f"{name}-{n}", received, under_way)
            for n in range(clients)
        ]
        under_way.wait(30)
        meanwhile()
    for call in calls:
        call.result()
    return received


def killed_under_load(tape, api, seed):
    with serving("record", tape, "--upstream", api.url) as server:

        def kill():
            time.sleep(Random(seed).uniform(0, 0.1))
            server.kill()

        return load(server, seed, kill)


def lost_from(tape, received):
    kept = {
        json.loads(record.request.body)["id"]: record.response.body
        for record in read_tape(tape)
        if not record.response.cut_off
    }
    return [name for name, body in received.items() if kept.get(name) != body]
