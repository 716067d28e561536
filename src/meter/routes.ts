// What the known clients need, beyond the variables, to send their traffic to the meter and to start under a cap.

import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { usageError } from "../support/errors.ts";
import { withoutComments } from "../support/text.ts";
import { clientFolders } from "./client-folders.ts";
import type { VendorId } from "./vendors.ts";

type Env = Record<string, string>;

export interface ClientCommand {
  command: string[];
  env: Env;
  cwd: string;
}

interface Routing {
  /** In place of the arguments that were given. */
  args?: string[];
  env?: Env;
  /** What was changed from the client's default, because that has no worst case. */
  note?: string;
  /** It ends its turn on a reply that is cut short, but asks again after one that is broken off. */
  resendsIfBroken?: boolean;
}

interface MeterAccess {
  urlOf(vendor: VendorId): string;
  /** Gives the path of a file that only this user can read, and that lasts as long as the meter. */
  privateFile(name: string, text: string): string;
}

type Router = (client: ClientCommand, meter: MeterAccess) => Routing;

/** The text of those of these files that are there. People switch a setting off by making it a comment. */
function textOf(...paths: (string | undefined)[]): string {
  const texts = paths.map((path) => {
    try {
      return path ? withoutComments(readFileSync(path, "utf8")) : "";
    } catch {
      return "";
    }
  });
  return texts.join("\n");
}

/** From this one up to the root. */
function foldersAbove(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...foldersAbove(dirname(folder))];
}

const CLAUDE_PROVIDERS = [
  "BEDROCK",
  "VERTEX",
  "FOUNDRY",
  "MANTLE",
  "ANTHROPIC_AWS",
  "ANTHROPIC_GOOGLE_CLOUD",
  "GATEWAY",
];
/** Any switch of this form is taken to choose a provider, but for those known not to. */
const CLAUDE_SWITCH = /CLAUDE_CODE_USE_(?!POWERSHELL_TOOL|NATIVE_FILE_SEARCH|COWORK_PLUGINS)\w+/g;

/** A settings file, even one in the workspace, overrides the environment; the last `--settings` overrides the files. */
const claude: Router = ({ command: [, ...words], env, cwd }, { urlOf, privateFile }) => {
  const given = words.flatMap((word) => (word.startsWith("--settings=") ? word.split(/=(.*)/s, 2) : [word]));
  let own = "{}";
  for (let at = given.indexOf("--settings"); at >= 0; at = given.indexOf("--settings")) {
    const [, value = ""] = given.splice(at, 2);
    own = value.trim().startsWith("{") ? value : textOf(resolve(cwd, value));
  }
  const files = [`${clientFolders(env).claude}/settings.json`, `${env.HOME}/.claude.json`];
  for (const folder of foldersAbove(cwd))
    files.push(`${folder}/.claude/settings.json`, `${folder}/.claude/settings.local.json`);
  const named = `${Object.keys(env)} ${own} ${textOf(...files)}`.match(CLAUDE_SWITCH) ?? [];
  const switches = [...CLAUDE_PROVIDERS.map((provider) => `CLAUDE_CODE_USE_${provider}`), ...named];
  const fixed = {
    ANTHROPIC_BASE_URL: urlOf("anthropic"),
    ANTHROPIC_UNIX_SOCKET: "",
    ...Object.fromEntries(switches.map((name) => [name, "0"])),
  };
  const settings: { env?: object } = settingsIn(own, "Claude Code's --settings must be JSON, or name a file of JSON");
  // Settings hold secrets, and anyone can see an argument. The fence lets a command read a file that a variable names.
  const path = privateFile("claude.json", JSON.stringify({ ...settings, env: { ...settings.env, ...fixed } }));
  return { args: ["--settings", path, ...given], env: { METERED_CLAUDE_SETTINGS: path } };
};

function settingsIn(text: string, rule: string): object {
  try {
    return Object(JSON.parse(text.trim()));
  } catch {
    throw usageError(rule);
  }
}

const CODEX_PROVIDER = /^(--oss$|--local-provider|(-c=?|--config=)?\s*model_provider(\s*=|s\.metered))/;

/** Codex ignores OPENAI_BASE_URL. It would offer the provider's search tool in every request, and all would be refused. */
const codex: Router = ({ command, env }, { urlOf }) => {
  const chosen = command.find((word) => CODEX_PROVIDER.test(word));
  if (chosen)
    throw usageError(`${chosen} would take Codex round the meter; give the provider's address in OPENAI_BASE_URL`);
  const key = ["CODEX_API_KEY", "OPENAI_API_KEY"].find((name) => env[name]);
  const login = key ? `env_key="${key}"` : "requires_openai_auth=true";
  const provider = `{name="agent-runtime",base_url="${urlOf("openai")}",wire_api="responses",${login}}`;
  const settings = ['model_provider="metered"', `model_providers.metered=${provider}`, 'web_search="disabled"'];
  return {
    args: [...settings.flatMap((setting) => ["-c", setting]), ...command.slice(1)],
    note: "Codex runs without web search, whose cost has no limit",
    resendsIfBroken: true,
  };
};

/** Only an API key and a Google login honour the addresses. */
const gemini: Router = ({ env }) => {
  const settings = textOf(`${clientFolders(env).gemini}/settings.json`);
  const signedIn =
    settings.includes('"oauth-personal"') || (env.GOOGLE_GENAI_USE_GCA === "true" && !env.GEMINI_API_KEY);
  return { env: { GEMINI_CLI_AUTH_OVERRIDE: signedIn ? "oauth-personal" : "gemini-api-key" }, resendsIfBroken: true };
};

/** Left to itself, opencode takes a model that reasons without limit from OpenAI, and one that paints from Google. */
const OPENCODE_MODELS = { anthropic: "claude-sonnet-4-6", openai: "gpt-5.6-terra", google: "gemini-3.1-pro-preview" };

/** Whether the person has chosen opencode's model: by a flag, in any of its settings, or by using one before. */
function hasChosenModel({ command, env, cwd }: ClientCommand): boolean {
  const { config, state } = clientFolders(env).opencode;
  const folders = [config, `${env.HOME}/.opencode`, env.OPENCODE_CONFIG_DIR ?? []].flat();
  for (const folder of foldersAbove(cwd)) folders.push(folder, `${folder}/.opencode`);
  const files = folders.flatMap((folder) => [`${folder}/opencode.json`, `${folder}/opencode.jsonc`]);
  const settings = textOf(...files, `${config}/config.json`, env.OPENCODE_CONFIG, `${state}/model.json`);
  return (
    command.some((word) => /^(-m|--model)(=|$)/.test(word)) ||
    /"model(ID)?"\s*:/.test(settings + env.OPENCODE_CONFIG_CONTENT)
  );
}

interface OpencodeSettings {
  provider?: Record<string, { options?: object }>;
}

/** opencode knows dozens of providers, so it is held to those that the meter stands in front of. */
const opencode: Router = (client, { urlOf }) => {
  const { env } = client;
  const providers = [
    { id: "anthropic", baseURL: `${urlOf("anthropic")}/v1`, apiKey: env.ANTHROPIC_API_KEY },
    // With a ChatGPT login, it would send whatever has /v1/responses in its path to an address of its own.
    { id: "openai", baseURL: urlOf("openai").replace(/\/v1$/, ""), apiKey: env.OPENAI_API_KEY },
    {
      id: "google",
      baseURL: `${urlOf("google")}/v1beta`,
      apiKey: env.GOOGLE_GENERATIVE_AI_API_KEY ?? env.GEMINI_API_KEY,
    },
  ] as const;
  const stored = textOf(`${clientFolders(env).opencode.data}/auth.json`);
  const usable = providers.filter(({ id, apiKey }) => apiKey || stored.includes(`"${id}"`)).map(({ id }) => id);
  const [first] = usable;
  const mustChoose = first && usable.at(-1) !== "anthropic" && !hasChosenModel(client);
  const model = mustChoose ? `${first}/${OPENCODE_MODELS[first]}` : undefined;
  const own: OpencodeSettings = settingsIn(env.OPENCODE_CONFIG_CONTENT || "{}", "OPENCODE_CONFIG_CONTENT must be JSON");
  const provider = { ...own.provider };
  for (const { id, ...options } of providers)
    provider[id] = { ...provider[id], options: { ...provider[id]?.options, ...options } };
  const config = {
    model,
    ...own,
    enabled_providers: first ? usable : providers.map(({ id }) => id),
    provider,
  };
  return {
    env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) },
    note: first
      ? model && `opencode runs ${model}, since the cost of its own default has no limit. Choose another with --model`
      : "under a cap, opencode can use only its anthropic, openai and google providers",
    resendsIfBroken: true,
  };
};

const ROUTERS = new Map(Object.entries({ claude, codex, gemini, opencode }));

/** A client is known by its program's name. Its `env` already has the meter's addresses and tokens. */
export function routeClient(
  client: ClientCommand,
  meter: MeterAccess,
): ClientCommand & { note?: string; resendsIfBroken: boolean; takesCutReplies: boolean } {
  const [program = "", ...given] = client.command;
  const router = ROUTERS.get(basename(program));
  const { args = given, env, note, resendsIfBroken = false } = router?.(client, meter) ?? {};
  const routed = { ...client, command: [program, ...args], env: { ...client.env, ...env } };
  return { ...routed, note, resendsIfBroken, takesCutReplies: !router };
}
