// Finds the built programs and the pinned tools. A missing one fails the run and says how to get it.

import fs from "node:fs";
import path from "node:path";

export const repository = path.resolve(import.meta.dirname, "../../../..");
const target = path.join(repository, "target");

/** Holds the package under test, and the folder that it is installed in. */
export const installation = path.join(target, "vscode-tests");

function require(candidates, remedy) {
  const found = candidates.find((file) => fs.existsSync(file));
  if (!found) throw new Error(`${candidates[0]} is missing. Run \`${remedy}\`.`);
  return found;
}

const built = (name, remedy) => require([path.join(target, "debug", name)], remedy);
const pinned = (name) => fs.realpathSync(require([path.join(target, "tools", name)], "cargo xtask test tools"));

export const countersign = () => built("countersign", "cargo build");
export const modelServer = () => built("model-server", "cargo build -p countersign-tests --bin model-server");
export const agent = (name) => pinned(`npm/node_modules/.bin/${name}`);
/** It has code-server and the Node.js that it needs. On an older one the extension host dies without a word. */
export const codeServerBin = () => pinned("code-server/bin");

export function chromium() {
  const folders = process.env.PATH.split(path.delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  return process.env.CHROMIUM ?? require(onPath, "cargo xtask test tools");
}
