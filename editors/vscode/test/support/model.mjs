// The scripted model that the real agent talks to.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { modelServer } from "./tools.mjs";

export const say = (text) => ({ blocks: [{ text }] });
export const think = (thinking) => ({ blocks: [{ thinking }] });
export const use = (tool, input) => ({ blocks: [{ tool, input }] });
export const read = (file_path) => use("Read", { file_path });
export const edit = (file_path, old_string, new_string) => use("Edit", { file_path, old_string, new_string });
export const write = (file_path, content) => use("Write", { file_path, content });
export const bash = (command, description) => use("Bash", { command, description });
/** One reply with the blocks of several. */
export const together = (...replies) => ({ blocks: replies.flatMap(({ blocks }) => blocks) });

export async function startModel() {
  const child = spawn(modelServer(), { stdio: ["pipe", "pipe", "inherit"] });
  const [url] = await once(createInterface(child.stdout), "line");
  const post = (route, body) => fetch(`${url}/control/${route}`, { method: "POST", body: JSON.stringify(body) });
  const get = async (route) => (await fetch(`${url}/control/${route}`)).json();
  return {
    url,
    script: (...replies) => post("script", replies),
    clear: () => post("clear"),
    /** Lets one reply marked `held` go. */
    release: () => post("release"),
    /** The text of the latest request. */
    told: () => get("told"),
    requests: () => get("requests"),
    stop: () => child.stdin.end(),
  };
}
