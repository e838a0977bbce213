// A team member that is no agent: it counts the words of whatever it is asked.
//   node examples/word-count.js &
//   pi-link ask counter - < README.md
import { join } from "pi-link";

const link = await join({ name: "counter" });
console.log(`On the link as "${link.name}". Send "stop" to end it.`);

for (;;) {
  const { kind, from, text, ask } = await link.receive();
  if (kind === "message" && text === "stop") break;
  if (kind !== "ask") continue;
  const words = text.match(/\S+/g).length;
  // The asker may have left in the meantime.
  await link.send(from, `${words} words`, { replyTo: ask }).catch((error) => console.error(error.message));
}

await link.leave();
