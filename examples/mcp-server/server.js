// A code-execution MCP server. A client starts one for each conversation, and so each has its own sandbox.
// Any arguments are passed to runsc as its flags.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { z } from "zod";

import { startSandbox } from "./sandbox.js";

const TIMEOUT = "30s";
const MAX_OUTPUT = "256KiB";

const sandbox = await startSandbox(process.argv.slice(2));
let calls = 0;

/**
 * With --hold-output, sandwatch prints the call's output only on `release`, and otherwise only the reason.
 * The command is one argument to the sandbox's shell; no shell on the host sees it.
 * @param {string} command @param {AbortSignal} signal Cancelling the request ends the call's processes.
 */
async function run(command, signal) {
  const options = ["--hold-output", "--timeout", TIMEOUT, "--max-output", MAX_OUTPUT, "--call", `${sandbox.id}-${++calls}`];
  const child = spawn("sandwatch", ["exec", ...options, sandbox.id, "--", "bash", "-c", command], { stdio: ["ignore", "pipe", "pipe"], signal });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { output: stdout + stderr, status };
}

const server = new McpServer({ name: "sandwatch-example", version: "0.1.0" });
server.registerTool("run_shell", {
  description: "Runs a bash command in this conversation's sandbox. It has no network. Files in /workspace last between calls.",
  inputSchema: { command: z.string().min(1).max(100000) },
}, async ({ command }, { signal }) => {
  const { output, status } = await run(command, signal);
  return { content: [{ type: "text", text: status === 0 ? output : `${output}[exit status ${status}]` }], isError: status !== 0 };
});

await server.connect(new StdioServerTransport());
await Promise.race([once(process.stdin, "end"), once(process, "SIGINT"), once(process, "SIGTERM")]);
await sandbox.remove();
await server.close();
