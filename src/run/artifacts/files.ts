// What a code step's files must be like before they become artifacts.
import { extname } from "node:path";
import { RuntimeError } from "../../support/errors.ts";
import { some } from "../../support/text.ts";
import type { DocumentRequest, SandboxFile } from "../adapters.ts";

const OFFICE_TYPES = ["xlsx", "docx", "pptx"];
const ZIP_SIGNATURE = Buffer.from("PK\x03\x04");
const MAX_NAME_BYTES = 255;

function invalid(message: string): RuntimeError {
  return new RuntimeError("invalid_output", message);
}

function extensionOf(name: string): string {
  return extname(name).slice(1).toLowerCase();
}

/** Bun knows the types by extension, and does not look for the file. */
export function mediaTypeOf(name: string): string {
  return Bun.file(`file.${extensionOf(name)}`).type.replace(/;.*/, "");
}

/** A name that means one file directly inside a folder, whoever chose it. */
export function plainName(path: string): string {
  const name = path.slice(path.lastIndexOf("/") + 1).replace(/[\p{Cc}\\]/gu, "_");
  if (/^\.{0,2}$/.test(name) || Buffer.byteLength(name) > MAX_NAME_BYTES)
    throw invalid(`${JSON.stringify(path)} cannot be a file's name`);
  return name;
}

export function documentRequest(filename: string, type = extensionOf(filename)): DocumentRequest {
  return { filename: plainName(filename), type: type.toLowerCase() };
}

function asDocument(files: SandboxFile[], { filename, type }: DocumentRequest): SandboxFile[] {
  if (files.length === 0)
    throw invalid(`the code wrote no file; it should write ${filename} to ARTIFACT_OUTPUT_DIRECTORY`);
  const named = files.length === 1 ? files.map(({ data }) => ({ name: filename, data })) : files;
  if (!OFFICE_TYPES.includes(type)) return named;
  const documents = named.filter(({ name }) => extensionOf(name) === type);
  if (documents.length === 0)
    throw invalid(`the code wrote no .${type} file, only ${some(named.map(({ name }) => name))}`);
  const fake = documents.find(({ data }) => !ZIP_SIGNATURE.equals(data.subarray(0, ZIP_SIGNATURE.length)));
  if (fake) throw invalid(`${fake.name} is not a real ${type} file: it lacks the ZIP signature`);
  return named;
}

/** The files under the names that their artifacts will have, in order. */
export function checkedFiles(files: SandboxFile[], document?: DocumentRequest): SandboxFile[] {
  const paths = new Map<string, string>();
  const named = files.map(({ name: path, data }) => {
    const name = plainName(path);
    if (paths.has(name))
      throw invalid(`${paths.get(name)} and ${path} would both be the artifact "${name}"; rename one`);
    paths.set(name, path);
    return { name, data };
  });
  named.sort((a, b) => (a.name < b.name ? -1 : 1));
  return document ? asDocument(named, document) : named;
}
