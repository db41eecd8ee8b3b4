// Usage: node mcp_client.js COMMANDS_AS_JSON SERVER [ARGUMENT...]. Prints the results as JSON.
// The last command is run again in another conversation's sandbox.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [commands, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
const results = [];
const newSandbox = async () => (await client.callTool({ name: "new_sandbox" })).content[0].text;
const run = (sandbox, command) => client.callTool({ name: "run_shell", arguments: { sandbox, command } });
const sandbox = await newSandbox();
for (const command of JSON.parse(commands)) results.push(await run(sandbox, command));
results.push(await run(await newSandbox(), JSON.parse(commands).at(-1)));
await client.close();
console.log(JSON.stringify(results));
