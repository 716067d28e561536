// What each client needs of the machine: its own files, and the hosts of its provider.

import { basename, join } from "node:path";
import type { ClientFolders } from "../../meter/client-folders.ts";
import { clientFolders } from "../../meter/client-folders.ts";
import type { Environment } from "../../process/environment.ts";
import { realLocation } from "../../support/files.ts";
import { digest } from "../../support/json.ts";
import { withoutComments } from "../../support/text.ts";
import { hostsIn } from "../../task/fence/hosts.ts";
import type { ClientFiles } from "../../task/fence/plan.ts";
import { namesIn, textOf } from "../../workspace/disk.ts";
import { CLIENT_NAMES, type ClientName } from "./client.ts";

interface Footprint {
  files(folders: ClientFolders, home: string, projects: string[]): ClientFiles;
  /** Its settings in a project, from the project's folder. */
  project: string[];
  /** Where it renews a login, and where it asks a model if there is no meter. */
  loginHosts: string[];
  modelHosts: string[];
  /** Clouds that its variables or settings may choose in place of those. */
  clouds?: Cloud[];
}

interface Cloud {
  chosenBy: RegExp;
  variables: RegExp;
  /** Its login, from `HOME`. */
  folder: string;
  hosts: string[];
}

const AWS = { variables: /^(AWS_|ANTHROPIC_(AWS|BEDROCK)_)/, folder: ".aws", hosts: ["*.amazonaws.com", "*.api.aws"] };
const GOOGLE = {
  variables:
    /^(CLOUD_ML_REGION|CLOUDSDK_|GCLOUD_PROJECT|GOOGLE_(APPLICATION|CLOUD)_|VERTEX_|ANTHROPIC_(VERTEX|GOOGLE)_)/,
  folder: ".config/gcloud",
  hosts: ["*.googleapis.com"],
};
const AZURE = {
  variables: /^(AZURE_|ANTHROPIC_FOUNDRY_)/,
  folder: ".azure",
  hosts: ["*.azure.com", "login.microsoftonline.com"],
};

/** Matches a variable that is on, as `NAME=1` or in a file of JSON. */
function switchedOn(names: string): RegExp {
  return new RegExp(`(${names})["\\s]*[=:]["\\s]*(1|true|yes|on)`, "i");
}

function within(folder: string, names: string): string[] {
  return names.split(" ").map((name) => join(folder, name));
}

/** For a client that keeps every project's sessions in one folder. Those of this project get a folder inside it. */
function divided(folder: string, projects: string[]): { shared: string; own: string[] } {
  const shared = realLocation(folder);
  return { shared, own: projects.slice(0, 1).map((root) => join(shared, `agent-runtime-${digest(root).slice(-16)}`)) };
}

function databasesIn(folder: string): string[] {
  return namesIn(folder).flatMap((name) => (/\.(sqlite|db)(-\w+)?$/.test(name) ? join(folder, name) : []));
}

/** Claude Code names a folder after its project's path, up to this length. */
const LONGEST_PROJECT_NAME = 200;

const FOOTPRINTS: Record<ClientName, Footprint> = {
  claude: {
    files({ claude }, home, projects) {
      const folder = realLocation(claude);
      const settings = "settings.json settings.local.json CLAUDE.md agents commands hooks skills rules local";
      const plugins = within(`${folder}/plugins`, "installed_plugins.json known_marketplaces.json cache marketplaces");
      return {
        state: [folder],
        reads: [`${home}/.claude.json`, `${home}/Library/Keychains`],
        settings: [...within(folder, `${settings} .claude.json`), ...plugins],
        sessions: {
          all: within(
            folder,
            "projects history.jsonl file-history paste-cache shell-snapshots session-env debug plans tasks todos",
          ),
          own: projects
            .filter((project) => project.length <= LONGEST_PROJECT_NAME)
            .map((project) => join(folder, "projects", project.replace(/[^a-zA-Z\d]/g, "-"))),
        },
      };
    },
    project: [".mcp.json", ...within(".claude", "settings.json settings.local.json hooks")],
    loginHosts: ["platform.claude.com", "console.anthropic.com", "claude.ai"],
    modelHosts: ["api.anthropic.com"],
    clouds: [
      { ...AWS, chosenBy: switchedOn("CLAUDE_CODE_USE_(BEDROCK|MANTLE|ANTHROPIC_AWS)") },
      { ...GOOGLE, chosenBy: switchedOn("CLAUDE_CODE_USE_(VERTEX|ANTHROPIC_GOOGLE_CLOUD)") },
      { ...AZURE, chosenBy: switchedOn("CLAUDE_CODE_USE_FOUNDRY") },
    ],
  },
  codex: {
    files({ codex }, _, projects) {
      const folder = realLocation(codex);
      const settings = within(folder, "config.toml hooks.json .env AGENTS.md hooks rules prompts plugins packages");
      const records = "history.jsonl session_index.jsonl archived_sessions shell_snapshots memories worktrees log";
      const { shared, own } = divided(`${folder}/sessions`, projects);
      const all = [...within(folder, records), ...databasesIn(folder)];
      return {
        state: [folder],
        reads: [],
        settings,
        sessions: { all, own, shared, env: { CODEX_SQLITE_HOME: shared } },
      };
    },
    project: within(".codex", "config.toml hooks.json hooks rules"),
    loginHosts: ["auth.openai.com"],
    modelHosts: ["api.openai.com", "chatgpt.com"],
    clouds: [{ ...AWS, chosenBy: /^[ \t]*model_provider\s*=\s*["']amazon-bedrock/m }],
  },
  gemini: {
    files({ gemini }, _, projects) {
      const folder = realLocation(gemini);
      const settings =
        "settings.json .env GEMINI.md trustedFolders.json agents commands extensions hooks policies skills";
      const sessions = { all: within(folder, "history"), ...divided(`${folder}/tmp`, projects) };
      return { state: [folder], reads: [], settings: within(folder, settings), sessions };
    },
    project: within(".gemini", "settings.json .env hooks policies"),
    loginHosts: ["oauth2.googleapis.com", "www.googleapis.com"],
    modelHosts: ["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"],
    clouds: [{ ...GOOGLE, chosenBy: /GOOGLE_GENAI_USE_VERTEXAI *= *["']?true|"vertex-ai"/ }],
  },
  opencode: {
    files({ opencode }, _, projects) {
      const [config, data, state] = [
        realLocation(opencode.config),
        realLocation(opencode.data),
        realLocation(opencode.state),
      ];
      const { shared, own } = divided(`${data}/storage`, projects);
      const records = [
        ...within(data, "snapshot tool-output worktree log"),
        ...within(state, "prompt-history.jsonl prompt-stash.jsonl"),
      ];
      const settings = "opencode.json opencode.jsonc config.json AGENTS.md agent agents command commands";
      return {
        state: [config, data, state],
        reads: [],
        settings: [...within(config, `${settings} plugin plugins tool tools`), join(data, "bin")],
        sessions: {
          all: [...records, ...databasesIn(data)],
          own,
          shared,
          env: { OPENCODE_DB: `${shared}/opencode.db` },
        },
      };
    },
    project: [
      "opencode.json",
      "opencode.jsonc",
      ...within(".opencode", "opencode.json opencode.jsonc plugin plugins tool tools"),
    ],
    loginHosts: ["models.dev", "models.opencode.ai", "auth.openai.com"],
    modelHosts: [
      "opencode.ai",
      "api.anthropic.com",
      "api.openai.com",
      "chatgpt.com",
      "generativelanguage.googleapis.com",
      "openrouter.ai",
      "api.githubcopilot.com",
    ],
  },
};

/** A plain command may be a client too. */
export function clientCalled(program = ""): ClientName | undefined {
  return CLIENT_NAMES.find((name) => name === basename(program));
}

export function filesOfClient(name: ClientName, env: Environment, ...projects: string[]): ClientFiles {
  const { HOME = "/nonexistent" } = env;
  const files = FOOTPRINTS[name].files(clientFolders({ ...env, HOME }), HOME, projects);
  return { ...files, reads: files.reads.map(realLocation) };
}

/** What a fence must know of every client, whichever one it is around. */
export function allClientFiles(
  env: Environment,
  ...projects: string[]
): { clients: ClientFiles[]; projectSettings: string[] } {
  return {
    clients: CLIENT_NAMES.map((name) => filesOfClient(name, env)),
    projectSettings: [...new Set(projects)].flatMap((folder) =>
      CLIENT_NAMES.flatMap((name) => FOOTPRINTS[name].project.map((path) => join(folder, path))),
    ),
  };
}

export interface ModelRoute {
  hosts: string[];
  /** A cloud's login. */
  reads: string[];
  variables: string[];
}

/** How a client reaches its model as the person has set it up, or else through the meter at this address. */
export function routeOf(
  name: ClientName,
  { env, command = [], meter }: { env: Environment; command?: string[]; meter?: string },
): ModelRoute {
  const { loginHosts, modelHosts, clouds = [] } = FOOTPRINTS[name];
  if (meter) return { hosts: [...loginHosts, ...hostsIn(meter)], reads: [], variables: [] };
  const variables = Object.entries(env).map((pair) => pair.join("="));
  const settings = [...filesOfClient(name, env).settings.map(textOf).map(withoutComments), ...command].join("\n");
  const chosen = clouds.filter(({ chosenBy }) => chosenBy.test(`${variables.join("\n")}\n${settings}`));
  const own = variables.filter((variable) => /^(ANTHROPIC|OPENAI|GOOGLE|CODE_ASSIST|OPENCODE)_/.test(variable));
  const addresses = [...own, settings].join("\n").match(/(base_?url|endpoint)\W+https?:\S+/gi) ?? [];
  return {
    hosts: [...loginHosts, ...modelHosts, ...chosen.flatMap(({ hosts }) => hosts), ...hostsIn(addresses.join("\n"))],
    reads: chosen.map(({ folder }) => realLocation(`${env.HOME}/${folder}`)),
    variables: Object.keys(env).filter((variable) => chosen.some(({ variables }) => variables.test(variable))),
  };
}
