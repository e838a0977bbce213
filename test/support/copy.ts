import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PROJECT_ROOT, type Sandbox } from "./sandbox.ts";

/** Another copy of the extension, in the folder `root`. */
export function copyExtension(root: string, { dependencies = true } = {}): string {
  for (const path of ["package.json", "skills", "src/extension", "src/link"])
    cpSync(join(PROJECT_ROOT, path), join(root, path), { recursive: true });
  if (dependencies) symlinkSync(join(PROJECT_ROOT, "node_modules"), join(root, "node_modules"));
  return root;
}

/** This package as npm installs it, with only the files that it ships. Returns its folder. */
export function install(sandbox: Sandbox): string {
  const folder = join(sandbox.root, "node_modules/pi-link");
  const { files } = JSON.parse(readFileSync(join(PROJECT_ROOT, "package.json"), "utf8"));
  const shipped = (files as string[]).filter((each) => !each.startsWith("!"));
  for (const path of ["package.json", "node_modules/ws-npm", ...shipped])
    cpSync(join(PROJECT_ROOT, path), join(folder, path), { recursive: true });
  return folder;
}
