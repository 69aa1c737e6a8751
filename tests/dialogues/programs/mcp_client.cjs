// The Node SDK's twin of mcp_client.py, with the same arguments. `auto` takes the SDK's version 2.
const [transport, mode, numbers, ...command] = process.argv.slice(2);
const base = `${process.env.CASSETTE_URL}/~shop`;
const isLegacy = mode === "legacy";
const sdk = isLegacy ? version1() : version2();

function version1() {
  const paths = ["types", "client/index", "client/streamableHttp", "client/sse", "client/stdio"];
  const all = Object.assign({}, ...paths.map((path) => require(`@modelcontextprotocol/sdk/${path}.js`)));
  return { ...all, elicit: all.ElicitRequestSchema, sample: all.CreateMessageRequestSchema, changed: all.ToolListChangedNotificationSchema };
}

function version2() {
  const all = { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") };
  return { ...all, elicit: "elicitation/create", sample: "sampling/createMessage", changed: "notifications/tools/list_changed" };
}

function server() {
  if (transport === "http")
    return new sdk.StreamableHTTPClientTransport(new URL(`${base}/mcp`));
  if (transport === "sse") return new sdk.SSEClientTransport(new URL(`${base}/sse`));
  if (transport === "joined")
    command.unshift(command[0], "-m", "cassette", "stdio", "--url", process.env.CASSETTE_URL, "--");
  return new sdk.StdioClientTransport({ command: command[0], args: command.slice(1) });
}

async function main() {
  const capabilities = { elicitation: { form: {} }, sampling: {} };
  const client = new sdk.Client({ name: "c", version: `${Date.now()}` }, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler(sdk.elicit, async ({ params }) => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    console.log("asked:", params.message);
    return { action: "accept", content: { name: "Ada" } };
  });
  client.setRequestHandler(sdk.sample, async ({ params }) => {
    console.log("sampled:", params.messages[0].content.text);
    return { role: "assistant", model: "m", content: { type: "text", text: "yes" } };
  });
  let hasChanged = false;
  const changed = new Promise((resolve) =>
    client.setNotificationHandler(sdk.changed, () => resolve((hasChanged = true))),
  );
  async function call(name, args = {}) {
    const seen = [];
    const onprogress = ({ message }) => seen.push(message);
    try {
      const options = isLegacy ? [undefined, { onprogress }] : [{ onprogress }];
      const result = await client.callTool({ name, arguments: args }, ...options);
      return `${name}: ${seen} ${result.content[0].text}`;
    } catch (error) {
      return `${name} failed: ${error.message}`;
    }
  }
  await client.connect(server());
  console.log((await client.listTools()).tools.length);
  if (!isLegacy) {
    console.log(client.getNegotiatedProtocolVersion());
    await client.listen({ toolsListChanged: true });
  }
  const sums = await Promise.all(numbers.split(",").map((a) => call("add", { a: Number(a), b: 1 })));
  console.log(sums.sort().join("\n"));
  console.log(await call("greet"));
  console.log(await call("quote"));
  console.log("changed too soon:", hasChanged);
  console.log(await call("restock"));
  await changed;
  console.log("changed");
  for (const a of process.env.THEN_ADD?.split(" ") ?? []) console.log(await call("add", { a: Number(a), b: 1 }));
  await client.close();
}

async function fill(baskets) {
  const clients = baskets.map(() => new sdk.Client({ name: "c", version: "1" }));
  for (const client of clients) await client.connect(server());
  for (const [at, basket] of baskets.entries())
    for (const item of basket.split(",")) await clients[at].callTool({ name: "put", arguments: { item } });
  for (const client of clients) console.log((await client.callTool({ name: "look", arguments: {} })).content[0].text);
  for (const client of clients) await client.close();
}

if (process.env.BASKETS) fill(process.env.BASKETS.split(" "));
else main();
