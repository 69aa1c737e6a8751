"""An MCP server with state, which starts in an instant. It logs each call to basket.log."""

import json
import os
import sys
from datetime import datetime

items = []


def ask(method):
    print(json.dumps({"jsonrpc": "2.0", "id": "q", "method": method}), flush=True)
    return json.loads(sys.stdin.readline())["result"]


def use(tool, argument):
    if tool == os.environ.get("DIES_AT"):
        sys.exit()
    if tool == "add":
        items.append(argument)
    elif tool == "ask":
        items.append(ask("elicitation/create")["word"])
        return "thanks"
    elif tool == "count":
        return [len(item) for item in items]
    elif tool in ("open", "peek"):
        return os.urandom(8).hex()
    elif tool == "stamp":
        return datetime.now().isoformat()
    elif tool == "login":
        return {"access_token": os.urandom(20).hex()}
    return items


for line in sys.stdin:
    call = json.loads(line)
    tool = call["params"].get("name")
    with open("basket.log", "a") as log:
        print(tool or call["method"], file=log)
    result = {}
    if call["method"] == "tools/list":
        result = {"tools": [{"name": "peek", "annotations": {"readOnlyHint": True}}]}
    elif tool:
        result = {"value": use(tool, call["params"]["arguments"]["it"])}
    print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
