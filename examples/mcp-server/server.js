// A code-execution MCP server. One process may serve many conversations, so each asks for a sandbox, and names it in its calls.
// Any arguments are passed to runsc as its flags.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { z } from "zod";

import { startSandbox } from "./sandbox.js";

const TIMEOUT = "30s";
const MOST_OUTPUT = "64KiB";
const MOST_SANDBOXES = 16;
const IDLE_MILLISECONDS = 60 * 60 * 1000;

/** @type {Map<string, {remove: () => Promise<unknown>, idle: NodeJS.Timeout}>} By id, which nobody can guess. */
const sandboxes = new Map();
let starting = 0;

/** @param {string} text @param {boolean} isError */
const result = (text, isError) => ({ content: [{ type: /** @type {const} */ ("text"), text }], isError });

/** @param {string} id */
async function remove(id) {
  const sandbox = sandboxes.get(id);
  sandboxes.delete(id);
  clearTimeout(sandbox?.idle);
  await sandbox?.remove();
}

/**
 * The command is one argument to the sandbox's shell; no shell on the host sees it.
 * @param {string} id @param {string} command @param {AbortSignal} signal Cancelling the request ends the call's processes.
 * @returns {Promise<{stdout: string, exit_status: number, reason: string | null, replace_sandbox: boolean}>}
 */
async function run(id, command, signal) {
  const options = ["--json", "--merge-output", "--timeout", TIMEOUT, "--truncate", MOST_OUTPUT];
  const child = spawn("sandwatch", ["exec", ...options, id, "--", "bash", "-c", command], { stdio: ["ignore", "pipe", "inherit"], signal });
  const [answer] = await Promise.all([text(child.stdout), once(child, "exit")]);
  return JSON.parse(answer);
}

const server = new McpServer({ name: "sandwatch-example", version: "0.1.0" });
server.registerTool("new_sandbox", {
  description: "Starts a sandbox for this conversation, and returns its id. It has no network, and ends after an hour unused.",
}, async () => {
  if (sandboxes.size + starting >= MOST_SANDBOXES) return result("Too many sandboxes are in use. Try again later.", true);
  starting++;
  const sandbox = await startSandbox(process.argv.slice(2)).finally(() => starting--);
  sandboxes.set(sandbox.id, { remove: sandbox.remove, idle: setTimeout(() => remove(sandbox.id), IDLE_MILLISECONDS) });
  return result(sandbox.id, false);
});
server.registerTool("run_shell", {
  description: "Runs a bash command in a sandbox from new_sandbox. Files in /workspace last between calls.",
  inputSchema: { sandbox: z.string(), command: z.string().min(1).max(100000) },
}, async ({ sandbox, command }, { signal }) => {
  if (!sandboxes.get(sandbox)?.idle.refresh()) return result("There is no such sandbox. Call new_sandbox.", true);
  const call = await run(sandbox, command, signal);
  if (call.replace_sandbox) await remove(sandbox);
  const note = call.reason ?? (call.exit_status ? `[exit status ${call.exit_status}]` : "");
  return result(call.stdout + note, call.exit_status !== 0);
});

await server.connect(new StdioServerTransport());
await Promise.race([once(process.stdin, "end"), once(process, "SIGINT"), once(process, "SIGTERM")]);
await Promise.all([...sandboxes.keys()].map(remove));
await server.close();
