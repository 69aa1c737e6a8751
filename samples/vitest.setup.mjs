// Gives each Vitest test a tape of its own. Name this file in `setupFiles`, and then run
//
//   cassette record tapes/ -- npx vitest run    (once, with your keys)
//   cassette replay tapes/ -- npx vitest run
import { beforeEach } from "vitest";

const { fetch } = globalThis; // before a test can stub it

async function tell(action, fields) {
  if (!process.env.CASSETTE_URL) throw new Error("run under `cassette replay tapes/ -- ...`");
  const response = await fetch(`${process.env.CASSETTE_URL}/__cassette/${action}`, {
    method: "POST",
    body: JSON.stringify({ ...fields, pid: process.pid }),
  });
  if (!response.ok) throw new Error(`cassette: ${await response.text()}`);
  return response.json();
}

const nameOf = (task) => `${task.suite ? nameOf(task.suite) : task.file.name}/${task.name}`;

beforeEach(async ({ task, onTestFinished }) => {
  await tell("start", { name: nameOf(task) });
  onTestFinished(async () => {
    const expected = task.fails ? "fail" : "pass";
    const { misses } = await tell("stop", { passed: task.result.state === expected });
    if (misses.length) throw new Error(misses.join("\n"));
  }, 60_000); // a recording waits for the streams under way
});
