import { VERSION } from "../support/version.ts";
import { defineCommand } from "./command.ts";
import { print } from "./output.ts";

export default defineCommand({
  description: "Print the version",
  example: "version",
  args: {},
  run: () => print(`v${VERSION}\n`),
});
