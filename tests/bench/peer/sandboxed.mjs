// Runs the command in the first argument with and without sandbox-runtime, in turns, and prints each pair of times.
import { spawnSync } from "node:child_process";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

const [command, runs] = process.argv.slice(-2);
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

const pairs = [];
for (let run = 0; run < Number(runs); run++) {
  pairs.push([await time(() => command), await time(() => SandboxManager.wrapWithSandbox(command))]);
  SandboxManager.cleanupAfterCommand();
}
await SandboxManager.reset();
console.log(JSON.stringify(pairs));
