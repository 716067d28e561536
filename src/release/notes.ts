import { releaseError } from "./tools.ts";

/** The changelog's section for a version such as `v1.2.3`, whose heading is `## 1.2.3` or `## [1.2.3] - DATE`. */
export function releaseNotes(changelog: string, version: string): string {
  const heading = new RegExp(`^\\[?v?${RegExp.escape(version.slice(1))}\\]?( .*)?\\n`);
  const sections = changelog.replaceAll("\r\n", "\n").split(/^## /m).slice(1);
  const notes = sections
    .filter((section) => heading.test(section))
    .map((section) => section.replace(heading, "").trim());
  if (notes.length !== 1 || !notes[0]) throw releaseError(`CHANGELOG.md needs one section for ${version}, with text`);
  return `${notes[0]}\n`;
}
