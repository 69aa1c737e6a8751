"""Parallel tool results, put in the order of their calls.

Tools that run at once finish in any order, and the provider pairs each result with its call by
id. The calls' order is used, not the ids' own, since some clients make up new ids on every run.
"""

from collections.abc import Iterator

from cassette.values.json import Json

_BLOCKS = ("content", "parts")
_WRAPPED_RESULTS = ("toolResult", "functionResponse", "function_response")
_WRAPPED_CALLS = ("toolUse", "functionCall", "function_call", "function")
# Gemini and Ollama may name only the tool.
_CALL_NAMES = ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "id", "name", "tool_name")


def pair_results(body: Json) -> None:
    """Sort each run of tool results in a freshly parsed request body, in place."""
    entries = _entries(body)
    calls_start = 0
    for start, end in _runs(entries):
        if start + 1 < end or len(_blocks(entries[start])) > 1:
            entries[start:end] = _in_call_order(entries[start:end], entries[calls_start:start])
        calls_start = end


def parallel_results(body: Json) -> Iterator[list[dict[str, Json]]]:
    """Each run of two or more tool results in a request body."""
    entries = _entries(body)
    for start, end in _runs(entries):
        items = []
        for entry in entries[start:end]:
            items += [entry] if _result_in(entry) else _blocks(entry)
        results = list(filter(None, map(_result_in, items)))
        if len(results) > 1:
            yield results


def call_name(result: Json) -> str:
    """The id of the call that a result answers, or else its tool's name. It may have neither."""
    return next(iter(_names(result)), "")


def _entries(body: Json) -> list[Json]:
    if type(body) is not dict:
        return []
    entries = body.get("messages") or body.get("contents") or body.get("input")
    return entries if type(entries) is list else []


def _runs(entries: list[Json]) -> list[list[int]]:
    """The start and end of each run of entries that hold results. It answers the calls before."""
    runs: list[list[int]] = []
    for at, entry in enumerate(entries):
        if type(entry) is not dict:
            return []
        if type(entry.get("content")) is str:
            if entry.get("role") != "tool":
                continue
        elif not _holds_result(entry):
            continue
        if runs and runs[-1][1] == at:
            runs[-1][1] += 1
        else:
            runs.append([at, at + 1])
    return runs


def _in_call_order(entries: list[Json], before: list[Json]) -> list[Json]:
    """Entries that hold results, which answer the calls `before` them."""
    order: dict[str, int] = {}
    for name in _call_names(before):
        order.setdefault(name, len(order))

    def rank(result: Json) -> tuple[int, str]:
        for name in _names(_result_in(result)):
            if name in order:
                return order[name], ""
        # The calls may be with the provider, as under `previous_response_id`.
        return len(order), call_name(_result_in(result))

    for entry in entries:
        blocks = _blocks(entry)
        places = [at for at, block in enumerate(blocks) if _result_in(block)]
        results = sorted([blocks[at] for at in places], key=rank)
        for at, result in zip(places, results, strict=True):
            blocks[at] = result
    if all(_result_in(entry) for entry in entries):
        return sorted(entries, key=rank)
    if all(len(_blocks(entry)) == 1 and not _result_in(entry) for entry in entries):
        return sorted(entries, key=lambda entry: rank(_blocks(entry)[0]))
    return entries


def _holds_result(entry: Json) -> bool:
    return bool(_result_in(entry)) or any(map(_result_in, _blocks(entry)))


def _result_in(item: Json) -> dict[str, Json] | None:
    """The result that a message or a block is, in any dialect."""
    if type(item) is not dict:
        return None
    if item.get("role") == "tool" and "parts" not in item:
        return item
    kind = item.get("type")
    if type(kind) is str:
        return item if kind == "tool_result" or kind.endswith("_call_output") else None
    for key in _WRAPPED_RESULTS:
        wrapped = item.get(key)
        if type(wrapped) is dict:
            return wrapped
    return None


def _blocks(entry: Json) -> list[Json]:
    if type(entry) is dict:
        for key in _BLOCKS:
            blocks = entry.get(key)
            if type(blocks) is list:
                return blocks
    return []


def _call_names(items: list[Json]) -> Iterator[str]:
    """The ids and tool names in entries or blocks, in order."""
    for item in items:
        if type(item) is not dict:
            continue
        yield from _names(item)
        for key in _WRAPPED_CALLS:
            yield from _names(item.get(key))
        yield from _call_names(_blocks(item))
        if type(item.get("tool_calls")) is list:
            yield from _call_names(item["tool_calls"])


def _names(item: Json) -> list[str]:
    if type(item) is not dict:
        return []
    return [item[key] for key in _CALL_NAMES if type(item.get(key)) is str]
