// OpenAI's Responses API, which xAI speaks too.
import { count, DEFAULT_SEARCHES, imageAt, listOf, sum, type Wire } from "./wire.ts";

const CLIENT_TOOL = /^(function|custom|namespace|tool_search|local_shell|apply_patch|computer(_use_preview)?)$/;
const PRICED_SERVER_TOOL = /^(web_search|mcp$)/;

interface Tool {
  type?: string;
  environment?: { type?: string };
}

interface Item {
  type?: string;
  id?: string;
  role?: string;
  image_url?: string;
  content?: string | Item[];
  output?: string | Item[] | Item;
  tools?: Tool[];
}

interface Body {
  model: string;
  input?: string | Item[];
  tools?: Tool[];
  text?: { format?: object };
  max_output_tokens?: number;
  max_tool_calls?: number;
  previous_response_id?: string;
  conversation?: unknown;
  prompt?: unknown;
  background?: boolean;
  reasoning?: { mode?: string };
  service_tier?: string;
}

interface Reply {
  status?: string;
  service_tier?: string;
  output?: Item[];
  usage?: {
    input_tokens?: number;
    output_tokens?: number;
    input_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
  };
}

type Event = Reply & { type?: string; response?: Reply };

function itemsIn(items: Item["output"]): Item[] {
  if (!items || typeof items === "string") return [];
  return [items].flat().flatMap((item) => [item, ...itemsIn(item.content), ...itemsIn(item.output)]);
}

function extraTokens({ type, id, role, image_url }: Item): number {
  if (type === "input_image" || type === "computer_screenshot") return imageAt(image_url);
  const isReference = type === "item_reference" || (id && !type && !role);
  return isReference || (type?.startsWith("input_") && type !== "input_text") ? Infinity : 0;
}

function runsAtProvider({ type = "function", environment }: Tool): boolean {
  return type === "shell" ? Boolean(environment?.type?.startsWith("container")) : !CLIENT_TOOL.test(type);
}

export const responses: Wire<Body, Event> = {
  ask(body) {
    const items = itemsIn(body.input);
    const tools = [body, ...items].flatMap(({ tools }) => listOf(tools));
    const serverTools = tools.filter(runsAtProvider).map(({ type = "" }) => type);
    const grows = serverTools.length > 0 || body.previous_response_id || body.conversation || body.prompt;
    const unpricedMode = body.background ? "background mode" : body.reasoning?.mode === "pro" ? "pro mode" : undefined;
    return {
      model: body.model,
      extraTokens: grows ? Infinity : sum(items.map(extraTokens)),
      tools: tools.length > 0 || Boolean(body.text?.format),
      maxOutputTokens: count(body.max_output_tokens),
      searches: serverTools.length > 0 ? (count(body.max_tool_calls) ?? DEFAULT_SEARCHES) : 0,
      tier: body.service_tier,
      unpriced: unpricedMode ?? serverTools.find((type) => !PRICED_SERVER_TOOL.test(type)),
    };
  },

  setLimit(body, tokens) {
    body.max_output_tokens = tokens;
  },

  read(event, reading) {
    const { status, usage, output, service_tier } = event.response ?? event;
    if (event.type === "error" || event.type === "response.failed" || status === "failed") reading.ending ??= "failed";
    const ended = event.type
      ? /^response\.(completed|incomplete)$/.test(event.type)
      : !/queued|progress/.test(`${status}`);
    if (ended || (usage && reading.ending)) reading.ending = "finished";
    if (!usage) return;
    reading.usage = {
      inputTokens: count(usage.input_tokens),
      outputTokens: count(usage.output_tokens),
      cachedInputTokens: count(usage.input_tokens_details?.cached_tokens),
      cacheWriteTokens: count(usage.input_tokens_details?.cache_write_tokens),
      searches: listOf(output).filter(({ type }) => type === "web_search_call").length,
      tier: service_tier,
    };
  },
};
