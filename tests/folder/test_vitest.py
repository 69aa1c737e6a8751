"""The set-up file in samples/, with parallel workers and Vercel's AI SDK at its real URL."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support.command import run
from support.upstream import upstream

SET_UP = Path(__file__).parents[2] / "samples/vitest.setup.mjs"
CONFIG = """export default { test: {
  setupFiles: ["vitest.setup.mjs"], minWorkers: 2, maxWorkers: 2, testTimeout: 60_000,
} };"""
# Both files ask the same, while both have a tape in, and must hear what they heard when recording.
TESTS = """
import fs from "node:fs";
import { openai } from "@ai-sdk/openai";
import { generateText } from "ai";
import { describe, expect, test, vi } from "vitest";

const { RUN, PROMPT } = process.env;
const ask = async (prompt) => (await generateText({ model: openai.chat("m"), prompt })).text;

describe("agent", () => {
  test("greets", async () => {
    fs.writeFileSync(`${RUN}.ME`, "");
    await vi.waitUntil(() => fs.existsSync(`${RUN}.OTHER`), 50_000);
    const text = await ask("hello");
    if (RUN === "record") fs.writeFileSync("heard.ME", text);
    expect(text).toBe(fs.readFileSync("heard.ME", "utf8"));
  });
  test.fails("errs", async () => expect(await ask("hello")).toBe("goodbye"));
  test("swallows", () => ask(PROMPT).catch(() => {}));
});
"""


def numbered(call):
    message = {"role": "assistant", "content": f"reply {id(call.seen)}"}
    call.reply({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


@pytest.mark.parametrize("seal", ["--seal", "--no-seal"])
def test_each_test_of_parallel_workers_has_its_tape(tmp_path, seal):
    folder = os.environ.get("NODE_PACKAGES")
    if not folder:
        pytest.skip("needs node, and NODE_PACKAGES set to a folder with the packages in .ci/run")
    if seal == "--seal" and sys.platform != "linux":
        pytest.skip("the seal needs Linux")
    (tmp_path / "node_modules").symlink_to(Path(folder, "node_modules"))
    shutil.copy(SET_UP, tmp_path)
    (tmp_path / "vitest.config.mjs").write_text(CONFIG)
    for me, other in ("ab", "ba"):
        (tmp_path / f"{me}.test.mjs").write_text(TESTS.replace("OTHER", other).replace("ME", me))

    def vitest(command, *flags, **env):
        wrapped = ["node_modules/.bin/vitest", "run", "--no-cache"]
        env |= {"RUN": command, "NO_COLOR": "1"}
        return run(command, "tapes/", seal, *flags, "--", *wrapped, cwd=tmp_path, env=env)

    with upstream(numbered) as real:
        flags = ["--upstream", f"openai={real.url}"]
        done = vitest("record", *flags, PROMPT="old words", OPENAI_API_KEY="made-up")
    assert done.returncode == 0, done.stdout + done.stderr
    tapes = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("tapes/*/*/*"))
    names = ("errs", "greets", "swallows")
    assert tapes == [f"tapes/{me}.test.mjs/agent/{name}.yaml" for me in "ab" for name in names]
    assert (tmp_path / "heard.a").read_text() != (tmp_path / "heard.b").read_text()

    done = vitest("replay", "--quiet", PROMPT="new words")
    assert done.returncode == 1
    assert "2 failed | 4 passed" in done.stdout, done.stdout + done.stderr
    assert "body.messages[0].content" in done.stderr
    assert "greets" not in done.stderr
