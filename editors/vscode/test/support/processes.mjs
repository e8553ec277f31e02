// Finds the server under test, for the tests that kill or pause it.

import { execFileSync } from "node:child_process";

/** The `countersign serve` processes under the code-server that this run started. */
export function servers(codeServer) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n");
  const processes = rows
    .map((row) => /(\d+)\s+(\d+)\s+(.*)/.exec(row))
    .map(([, pid, parent, args]) => ({ pid: +pid, parent: +parent, args }));
  const under = (pid) =>
    processes.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...under(child.pid)]);
  return under(codeServer.pid)
    .filter(({ args }) => args.endsWith("countersign serve"))
    .map(({ pid }) => pid);
}
