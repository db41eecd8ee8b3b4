// Usage: node mcp_client.js COMMANDS_AS_JSON SERVER [ARGUMENT...]. Prints the results as JSON.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [commands, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
const results = [];
for (const command of JSON.parse(commands)) results.push(await client.callTool({ name: "run_shell", arguments: { command } }));
await client.close();
console.log(JSON.stringify(results));
