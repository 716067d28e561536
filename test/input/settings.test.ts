// Other programs' settings, as people write them by hand.

import { expect, test } from "bun:test";
import { filesOfClient, routeOf } from "../../src/goal/clients/footprint.ts";
import { routeClient } from "../../src/meter/routes.ts";
import { registriesIn } from "../../src/task/fence/hosts.ts";
import { gitControls, repositoryAt } from "../../src/task/fence/repository.ts";
import { sandbox } from "../support/sandbox.ts";

test.each([
  ["codex", ".codex/config.toml", '\ufeffmodel_provider = "amazon-bedrock"\r\n', 1],
  ["codex", ".codex/config.toml", "  model_provider='amazon-bedrock' # at work", 1],
  ["codex", ".codex/config.toml", '# model_provider = "amazon-bedrock"\n# base_url = "https://old.example"', 0],
  ["gemini", ".gemini/.env", 'export GOOGLE_GENAI_USE_VERTEXAI="true"', 1],
  ["gemini", ".gemini/.env", "# GOOGLE_GENAI_USE_VERTEXAI=true", 0],
  ["gemini", ".gemini/settings.json", '{\n  // "selectedType": "vertex-ai"\n}', 0],
  ["gemini", ".gemini/settings.json", '{\n  /*\n  "selectedType": "vertex-ai"\n  */\n}', 0],
])("%s with %s holding %j may read %d logins to clouds", (client, file, text, logins) => {
  const { reads, hosts } = routeOf(client, { env: { HOME: sandbox({ [file]: text }).dir } });
  expect([reads.length, hosts.includes("old.example:443")]).toEqual([logins, false]);
});

test("under the meter, a login or a model that is commented out is not chosen", () => {
  const { dir } = sandbox({
    ".gemini/settings.json": '{\r\n\t// "selectedType": "oauth-personal"\r\n}',
    "opencode.jsonc": '{\n  // "model": "openai/old"\n}',
  });
  const envOf = (client) =>
    routeClient({ command: [client], env: { HOME: dir, OPENAI_API_KEY: "key" }, cwd: dir }, { urlOf: () => "" }).env;
  expect(envOf("gemini").GEMINI_CLI_AUTH_OVERRIDE).toBe("gemini-api-key");
  expect(JSON.parse(envOf("opencode").OPENCODE_CONFIG_CONTENT).model).toStartWith("openai/gpt");
});

test("a registry that is commented out is not opened", () => {
  const { dir } = sandbox({
    ".npmrc": "registry=https://npm.example/\n//npm.example/:_authToken=a",
    ".yarnrc.yml": "\ufeff# npmRegistryServer: https://old.example",
    ".m2/settings.xml": "  <!--\n  <url>https://old.example</url>\n  -->\n  <url>https://maven.example</url>",
  });
  expect(registriesIn(dir)).toEqual(["npm.example:443", "maven.example:443"]);
});

test.each([
  ["hooksPath=.husky/_\r\n", ".husky/_"],
  ["\thookspath = my hooks ; shared\n", "my hooks"],
  ['\thooksPath = "hooks#1"\n', "hooks#1"],
  ["\thooksPath = old\n[core]\n\thooksPath = new\n", "new"],
])("the hooks that git runs are guarded when its configuration says %j", async (line, folder) => {
  const box = sandbox({ ".git/config": `[core]\n${line}` });
  expect((await box.sh("git config --file .git/config core.hooksPath")).stdout).toBe(`${folder}\n`);
  expect(gitControls(box.dir, repositoryAt(box.dir))).toContain(box.path(folder));
});

test.each([
  ["claude", ["CLAUDE_CONFIG_DIR"]],
  ["codex", ["CODEX_HOME"]],
  ["gemini", ["GEMINI_CLI_HOME"]],
  ["opencode", ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"]],
] as const)("an empty variable does not move the folders that the fence opens for %s", (client, names) => {
  const env = { HOME: sandbox().dir };
  const emptied = Object.fromEntries(names.map((name) => [name, ""]));
  expect(filesOfClient(client, { ...env, ...emptied }).state).toEqual(filesOfClient(client, env).state);
});
