import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Another extension, which runs a command in one of Pi's events, as those that call git do. */
export default function slow(pi: ExtensionAPI) {
  const { SLOW_EVENT, SLOW_COMMAND } = process.env;
  pi.on(SLOW_EVENT, async () => void (await pi.exec("sh", ["-c", SLOW_COMMAND])));
}
