"""Seeded damage to good input: to its bytes, or to one value of the JSON or YAML in it."""

import json
import re

ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 1e300, 2**64, "", " ", "[", "{}", "é\n", "\ud800", "\0"),
    *([], [None], [[]], [{}], ["a"], [1], {}, {"a": None}, {"type": []}, {"text": 1}),
]
ODD_BYTES = [
    *(b"\0", b"\xff", b"\r", b"\n", b"\r\n", b"\n\n", b"\t", b" ", b'"', b"'", b"\\", b": ", b"- "),
    *(b"&a ", b"*a", b"<<: ", b"!!binary ", b"!!set ", b"? ", b"|", b"#", b"---\n", b"\xc2\x85"),
    *(b"\xe2\x80\xa8", b"\xef\xbb\xbf", b"9" * 30, b"1e999", b".nan", b"2024-02-30", b"2024-01-02"),
]
_JSON_START = re.compile(r'[\[{"]|(?<=:)[-\dtfn]|(?<=: )[-\dtfn]')
_YAML_VALUE = re.compile(r"(?m)(?:(?<=: )|(?<=- )).+$")


def damaged(data, random):
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        data = random.choice((_odd_bytes, _odd_json, _odd_json, _odd_yaml))(data, random)
    return data


def _odd_bytes(data, random):
    start = random.randint(0, len(data))
    end = start + random.choice((0, 0, 1, 8, 200, len(data)))
    return data[:start] + random.choice([b"", data[start:end] * 2, *ODD_BYTES]) + data[end:]


def _odd_json(data, random):
    text = data.decode("latin-1")
    if found := _JSON_START.search(text, random.randint(0, len(text))):
        try:
            end = json.JSONDecoder().raw_decode(text, found.start())[1]
        except (ValueError, RecursionError):
            return _odd_yaml(data, random)
        if not text.startswith(":", end):
            return _put(data, found.start(), end, random)
    return _odd_yaml(data, random)


def _odd_yaml(data, random):
    found = _YAML_VALUE.search(data.decode("latin-1"), random.randint(0, len(data)))
    return _put(data, *found.span(), random) if found else _odd_bytes(data, random)


def _put(data, start, end, random):
    odd = json.dumps(random.choice(ODD_VALUES)).encode()
    return data[:start] + (odd if random.random() < 0.8 else random.choice(ODD_BYTES)) + data[end:]
