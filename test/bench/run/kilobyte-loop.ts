import { agent, loop, prompt } from "../../run/support.ts";
import { kilobyte } from "./prose.ts";

/** A loop of prompts, an in-process model for it, and the texts that it should give. */
export function kilobyteLoop(count) {
  const items = Array.from({ length: count }, (_, index) => index);
  const texts = items.map(kilobyte);
  const generate = async ({ messages }) => ({
    content: [{ type: "text", text: texts[messages[0].content[0].text] }],
    finishReason: "stop",
    usage: { inputTokens: 10, outputTokens: 256 },
  });
  const manifest = agent([loop("each", { source: "items" }, [prompt("p", "{{item}}")])], {
    variables: { items },
  });
  return { texts, generate, manifest };
}
