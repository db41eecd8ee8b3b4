// Usage: node mcp_tour.js REVISION COMMAND... Asks a server for all that it has, and prints the answers as JSON.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const ARGUMENTS = {
  echo: { message: "é \"quoted\"" },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-structured-content": { location: "Chicago" },
  "get-sum": { a: 1, b: 2 },
  "gzip-file-as-resource": { data: "data:text/plain,hello" },
  "simulate-research-query": { topic: "tides" },
  "trigger-long-running-operation": { duration: 0.2, steps: 2 },
  "trigger-sampling-request": { prompt: "hello" },
};
const PROMPT_ARGUMENTS = { city: "Oslo", department: "Sales", name: "David", resourceType: "Text", resourceId: "1" };

const [revision, command, ...args] = process.argv.slice(2);
const negotiation = revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : { supportedProtocolVersions: [revision] };
const client = new Client({ name: "test", version: "0" }, { capabilities: { sampling: {} }, ...negotiation });
client.setRequestHandler("sampling/createMessage", () => ({ model: "none", role: "assistant", content: { type: "text", text: "hi" } }));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const answers = { revision: client.getNegotiatedProtocolVersion() };
const note = async (name, asking) => { answers[name] = await asking.catch((error) => error.message); };
const { tools } = await client.listTools();
for (const { uri } of (await client.listResources()).resources) await note(uri, client.readResource({ uri }));
for (const { name } of (await client.listPrompts()).prompts) await note(name, client.getPrompt({ name, arguments: PROMPT_ARGUMENTS }));
for (const { name } of tools) await note(name, client.callTool({ name, arguments: ARGUMENTS[name] ?? {} }));

const slow = (duration, options) => client.callTool({ name: "trigger-long-running-operation", arguments: { duration, steps: 4 } }, options);
const cancelling = new AbortController();
await Promise.all([
  note("cancelled", slow(8, { signal: cancelling.signal, onprogress: () => cancelling.abort("enough") })),
  note("overlapping", slow(1, { onprogress: () => { answers.progress = true; } })),
  note("denied", client.callTool({ name: "echo", arguments: { message: "pip install x" } })),
]);
await client.close();
console.log(JSON.stringify(answers));
