// Bundles the extension and packages it with a server: `node build.mjs SERVER OUTPUT.vsix [NOTICES]`.

import fs from "node:fs/promises";
import path from "node:path";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";

const here = import.meta.dirname;
const dist = path.join(here, "dist");

export async function packageExtension(server, vsix, notices) {
  await fs.rm(dist, { recursive: true, force: true });
  const common = { absWorkingDir: here, bundle: true, minify: true, metafile: true, target: "es2023" };
  const bundles = await Promise.all([
    build({ ...common, entryPoints: ["src/extension.ts"], outdir: dist, platform: "node", external: ["vscode"] }),
    build({ ...common, entryPoints: ["webview/main.tsx"], outdir: `${dist}/webview`, loader: { ".ttf": "file" } }),
  ]);
  await fs.writeFile(`${dist}/LICENSES.txt`, await licences(bundles, notices));
  await fs.copyFile(server, `${dist}/countersign`);
  await fs.mkdir(path.dirname(vsix), { recursive: true });
  await createVSIX({
    cwd: here,
    packagePath: vsix,
    target: `${process.platform}-${process.arch}`,
    dependencies: false,
    allowMissingRepository: true,
    skipLicense: true,
  });
}

/** Our licence, then that of every package in the bundles, then the server's notices. */
async function licences(bundles, notices) {
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const sections = [`Countersign\n\n${await fs.readFile(path.join(here, "../../LICENSE"), "utf8")}`];
  for (const folder of [...packages].sort()) {
    const files = (await fs.readdir(path.join(here, folder))).filter((name) => /^licen[cs]e/i.test(name));
    for (const file of files) {
      sections.push(
        `${folder.replace(/^.*node_modules\//, "")}\n\n${await fs.readFile(path.join(here, folder, file), "utf8")}`,
      );
    }
  }
  if (notices) sections.push(await fs.readFile(notices, "utf8"));
  return sections.join(`\n${"-".repeat(80)}\n\n`);
}

if (process.argv[1] === import.meta.filename) {
  const [server, vsix, notices] = process.argv.slice(2);
  if (!server || !vsix) throw new Error("usage: node build.mjs SERVER OUTPUT.vsix [NOTICES]");
  await packageExtension(path.resolve(server), path.resolve(vsix), notices);
}
