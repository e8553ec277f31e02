// For each line of input, runs the command in the argument with and without sandbox-runtime, and prints the time added.
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

const command = process.argv.at(-1);
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});

async function time(prepare) {
  const began = performance.now();
  const { status, stderr } = spawnSync("bash", ["-c", await prepare()]);
  if (status !== 0) throw new Error(`${command} failed: ${stderr}`);
  return performance.now() - began;
}

console.log(JSON.stringify("started"));
const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
while (!(await lines.next()).done) {
  const plain = await time(() => command);
  const sandboxed = await time(() => SandboxManager.wrapWithSandbox(command));
  SandboxManager.cleanupAfterCommand();
  console.log(sandboxed - plain);
}
