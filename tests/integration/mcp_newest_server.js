// The reference server stops at the revision of 2025-11-25. This has some of its tools, on the SDK for 2026-07-28.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";

const saying = (text) => ({ content: [{ type: "text", text }] });

serveStdio(() => {
  const server = new McpServer({ name: "newest", version: "0" });
  server.registerTool("echo", { inputSchema: z.object({ message: z.string() }) }, ({ message }) => saying(message));
  server.registerTool("get-env", {}, () => saying(JSON.stringify(process.env)));
  server.registerTool("trigger-long-running-operation", { inputSchema: z.object({ duration: z.number(), steps: z.number() }) },
    async ({ duration, steps }, { mcpReq }) => {
      const progressToken = mcpReq._meta?.progressToken;
      for (let progress = 1; progress <= steps; progress++) {
        await sleep(1000 * duration / steps, null, { signal: mcpReq.signal });
        if (progressToken !== undefined) await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress } });
      }
      return saying("done");
    });
  server.registerResource("note", "demo://note", {}, ({ href }) => ({ contents: [{ uri: href, text: "a note" }] }));
  server.registerPrompt("greeting", {}, () => ({ messages: [{ role: "user", content: { type: "text", text: "hello" } }] }));
  return server;
});
