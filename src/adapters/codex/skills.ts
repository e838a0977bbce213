import { type Params, read, SkillList } from "./protocol.ts";
import type { Relay } from "./relay.ts";

/** Codex takes `$name` in a prompt for its user's order to load that skill, which a peer's text must not be. */
export class Skills {
  private readonly relay: Relay;
  private readonly cwd: string;
  private readonly loaded: () => void;
  private names: string[] | undefined;

  constructor(relay: Relay, cwd: string, loaded: () => void) {
    this.relay = relay;
    this.cwd = cwd;
    this.loaded = loaded;
    this.load();
  }

  get areKnown(): boolean {
    return this.names !== undefined;
  }

  load(): void {
    this.relay.call("skills/list", { cwds: [this.cwd] }, ({ result, error }) => {
      const folders = error ? [] : read(SkillList, result, "skills/list").data;
      this.names = folders.flatMap(({ skills }) => skills.map(({ name }) => name));
      this.loaded();
    });
  }

  /** The text as input, whole and unchanged, but parted after each `$` that would name a skill. */
  inputOf(text: string): Params[] {
    const parts = [""];
    for (const piece of text.split(/(?<=\$)/)) {
      if (this.names?.some((name) => piece.startsWith(name))) parts.push(piece);
      else parts[parts.length - 1] += piece;
    }
    return parts.map((part) => ({ type: "text", text: part }));
  }
}
