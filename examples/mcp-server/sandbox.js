// One gVisor sandbox with no network. It sees the host's /usr, read-only, and nothing else of the host.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, open, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const FILES = {
  passwd: "root:x:0:0:root:/workspace:/bin/bash\n",
  group: "root:x:0:\n",
  hosts: "127.0.0.1 localhost\n",
  shadow: "root:$6$salt$made-up-hash:19000::::::\n",
};

// A shell reaps the orphans that calls leave.
const FIRST_PROCESS = ["bash", "-c", "sleep infinity & wait"];

const SPEC = {
  ociVersion: "1.0.0",
  root: { path: "rootfs" },
  process: { user: { uid: 0, gid: 0 }, args: FIRST_PROCESS, cwd: "/workspace", env: ["PATH=/usr/local/bin:/usr/bin", "HOME=/workspace"] },
  mounts: [
    { destination: "/proc", type: "proc", source: "proc" },
    ...["/tmp", "/workspace"].map((destination) => ({ destination, type: "tmpfs", source: "tmpfs" })),
    ...["/usr", "/etc/alternatives"].map((source) => ({ destination: source, type: "bind", source, options: ["rbind", "ro"] })),
  ],
  linux: { namespaces: ["pid", "network", "ipc", "uts", "mount"].map((type) => ({ type })) },
};

/** @param {string} bundle */
async function fillBundle(bundle) {
  const root = join(bundle, "rootfs");
  for (const folder of ["usr", "proc", "dev", "tmp", "workspace", "etc/alternatives"]) await mkdir(join(root, folder), { recursive: true });
  for (const link of ["bin", "sbin", "lib", "lib64"]) await symlink(`usr/${link}`, join(root, link));
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(root, "etc", name), text);
  await writeFile(join(bundle, "config.json"), JSON.stringify(SPEC));
}

/**
 * The sandbox inherits this output, so it goes to a file: a pipe would never close.
 * @param {string[]} args @param {string} logPath
 */
async function runsc(args, logPath) {
  const log = await open(logPath, "w");
  const child = spawn("sandwatch-runsc", args, { stdio: ["ignore", log.fd, log.fd] });
  const [status] = await once(child, "exit").finally(() => log.close());
  if (status !== 0) throw new Error(`runsc failed: ${await readFile(logPath, "utf8")}`);
}

/**
 * @param {string[]} flags runsc's own.
 * @returns {Promise<{id: string, remove: () => Promise<void>}>}
 */
export async function startSandbox(flags) {
  const id = `mcp-${randomBytes(8).toString("hex")}`;
  const bundle = await mkdtemp(join(tmpdir(), `${id}-`));
  const log = join(bundle, "log");
  const remove = () => runsc([...flags, "delete", "--force", id], log).finally(() => rm(bundle, { recursive: true, force: true }));
  try {
    await fillBundle(bundle);
    await runsc([...flags, "--network=none", "run", "--detach", "--bundle", bundle, id], log);
  } catch (error) {
    await rm(bundle, { recursive: true, force: true });
    throw error;
  }
  return { id, remove };
}
