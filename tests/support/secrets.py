"""Made-up secrets and look-alikes, in the forms in which agents meet them.

The forms are model-labelled. They stand one a line, with `⏎` for a line break, in the two text
files beside this one. `{k}` in a form is a generated key, `{p}` a password, `{w}` a password of
letters and digits, `{q}` one with awkward signs, `{s}` a passphrase and `{n}` a number. `{h}` is a
key in hex, `{b}` one in base64, and `{u}` a UUID. Each secret's form has one of them.
"""

import json
import random
import re
from base64 import b64encode, urlsafe_b64encode
from pathlib import Path
from string import ascii_letters, ascii_uppercase, digits
from uuid import UUID

ALNUM = ascii_letters + digits
CONTROLS = str.maketrans("⏎⇥␍␛", "\n\t\r\x1b")
WORDS = ["Green", "Elephant", "Skates", "Orchard", "Lantern", "Maple", "Rocket", "Velvet", "Otter"]

SECRET_FORMS = Path(__file__).with_name("secret_forms.txt").read_text(encoding="utf-8")
LOOK_ALIKES = Path(__file__).with_name("look_alikes.txt").read_text(encoding="utf-8")


def text_of(rng, length, alphabet=ALNUM):
    return "".join(rng.choices(alphabet, k=length))


def jwt(claims, signature):
    parts = [json.dumps(part).encode() for part in ({"alg": "RS256", "kid": "k1"}, claims)]
    return ".".join([*(urlsafe_b64encode(p).decode().rstrip("=") for p in parts), signature])


def shaped_keys(rng):
    """Keys that are known by their shape alone, as (key, the part that must go)."""
    signature = text_of(rng, 43)
    yield jwt({"sub": "ann"}, signature), signature
    prefixes = {"sk-proj-": 64, "sk-ant-api03-": 90, "AIzaSy": 33, "AQ.Ab8": 47, "ghp_": 36}
    prefixes |= {"gsk_": 52, "hf_": 34, "xoxb-1234-": 24, "sk_live_": 24, "7391548206:AA": 33}
    prefixes |= {"dckr_pat_": 27, "apify_api_": 36, "wandb_v1_": 77, "vck_": 56, "napi_": 64}
    prefixes |= {"AKCp": 69, "hvb.": 140, "xoxd-": 120, "xoxe.xoxp-1-": 160, "FlyV1 fm2_": 200}
    prefixes |= {"$aact_prod_": 60, "glrt-": 20, "pscale_pw_": 43, "sha256~": 43, "x7B8Q~": 34}
    for prefix, length in prefixes.items():
        rest = text_of(rng, length)
        yield prefix + rest, rest
    rest = text_of(rng, 50)
    yield f"{rest}eyJQQJ99BC{text_of(rng, 24)}", rest
    yield f"glpat-{rest}.01.1a0k3zq9x", rest
    rest = text_of(rng, 16, ascii_uppercase + "234567")
    yield "AKIA" + rest, rest
    rest = b64encode(f"BedrockAPIKey-{text_of(rng, 80)}".encode()).decode()
    yield "ABSK" + rest, rest
    yield "bedrock-api-key-" + rest, rest


def _value(rng, kind):
    words = rng.sample(WORDS, 3)
    plain = ["".join(words), f"{words[0].lower()}{rng.randrange(10, 9999)}", text_of(rng, 14)]
    if kind == "k":
        return text_of(rng, rng.choice([24, 32, 40]))
    if kind == "h":
        return text_of(rng, 32, "0123456789abcdef")
    if kind == "b":
        return b64encode(rng.randbytes(rng.choice([30, 33, 48]))).decode()
    if kind == "u":
        return str(UUID(bytes=rng.randbytes(16)))
    if kind == "s":
        return " ".join(words).lower()
    if kind == "n":
        return str(rng.randrange(10**5, 10**9))
    if kind == "q":
        return rng.choice(["{}!{}", "p@ss{}.{}", "${}7{}", "{}({})9"]).format(*words)
    if kind == "w":
        return rng.choice(plain)
    signs = rng.sample("!#$%&*+@^", 2)
    punctuated = f"{words[0]}{signs[0]}{rng.randrange(99)}{signs[1]}{words[1]}"
    return rng.choice([*plain, "-".join(words).lower(), punctuated, punctuated])


def filled(forms, rng):
    """Each form as (form, text, the value put in)."""
    for form in forms.strip("\n").split("\n"):
        slot = re.search(r"\{([kpwhbusnq])\}", form)
        value = _value(rng, slot[1]) if slot else ""
        text = form.replace(slot[0], value) if slot else form
        yield form, text.translate(CONTROLS), value


def wrappings(text):
    """A text bare, as a tool's result, and as JSON within that."""
    yield text
    yield json.dumps({"role": "tool", "content": f"Here it is:\n{text}\n"})
    yield json.dumps({"content": json.dumps({"stdout": text, "code": 0})})


def secrets(forms, rounds, seed=0):
    """(form, text, secret) for every form, value and wrapping."""
    rng = random.Random(seed)
    for _ in range(rounds):
        for form, text, value in filled(forms, rng):
            for wrapped in wrappings(text):
                yield form, wrapped, value
