// Loaded only for YAML and for errors: the `yaml` package knows where things are in both formats.
import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from "yaml";
import type { Path, Problem, Source } from "./document.ts";
import { messageOf, RuntimeError, wrapError } from "./errors.ts";
import { countKeys } from "./nesting.ts";

const MAX_LISTED = 50;
const MAX_ALIAS_COUNT = 10_000;
/** Beyond this, finding lines would make a refusal slow. */
const MAX_LOCATED_CHARS = 2 ** 21;
const JSON_TAG = /^tag:yaml.org,2002:(str|int|float|bool|null|map|seq|merge)$/;
const EMPTY: Problem = { path: [], message: "the file is empty" };

interface Tree {
  document: Document;
  lineAt(offset: number): number;
}

function parseTree(text: string): Tree {
  const lineCounter = new LineCounter();
  // The built-in search for repeated keys is quadratic, and does not name them.
  const document = parseDocument(text.replace(/\r(?!\n)/g, "\n"), {
    lineCounter,
    uniqueKeys: false,
    merge: true,
    prettyErrors: false,
  });
  return { document, lineAt: (offset) => lineCounter.linePos(offset).line };
}

/** What parses without complaint into something else than was meant: repeated keys, and text that needs quotes. */
function misreadings({ document, lineAt }: Tree): Problem[] {
  const problems: Problem[] = [];
  const note = ({ range }: Node, message: string): void => {
    problems.push({ path: [], line: lineAt(range?.[0] ?? 0), message });
  };
  visit(document, {
    Node(role, node) {
      if (node.tag && !JSON_TAG.test(node.tag)) note(node, 'text that starts with "!" must be in quotes');
      if (role === "key" && isCollection(node)) note(node, 'text that starts with "{{" must be in quotes');
      if (isScalar(node) && typeof node.value === "number" && !Number.isFinite(node.value)) {
        note(node, `${node.source} is not a finite number; put text in quotes`);
      }
      if (!isMap(node)) return;
      const seen = new Set<string>();
      for (const { key } of node.items) {
        if (!isScalar(key)) continue;
        const name = String(key.value);
        if (seen.has(name)) note(key, `duplicate key "${name}"`);
        seen.add(name);
      }
    },
  });
  return problems;
}

function syntaxProblems(tree: Tree): Problem[] {
  const { errors, contents } = tree.document;
  if (errors.length === 0) return contents ? misreadings(tree) : [EMPTY];
  return errors.map(({ code, message, pos }) => ({
    path: [],
    line: tree.lineAt(pos[0]),
    message: code === "MULTIPLE_DOCS" ? "a file holds one document; remove the second one" : message,
  }));
}

export function parseYaml(source: Required<Source>, ifEmpty?: object): unknown {
  try {
    const tree = parseTree(source.text);
    const problems = syntaxProblems(tree);
    if (ifEmpty && problems[0] === EMPTY) return ifEmpty;
    if (problems.length > 0) throw describeProblems(source, problems);
    const value: unknown = tree.document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
    countKeys(value, source);
    return value;
  } catch (error) {
    throw wrapError(error, source.code, source.name);
  }
}

/** JSON is a subset of YAML, so the YAML parser can usually say where it went wrong. */
export function invalidJson(source: Required<Source>, cause: unknown): RuntimeError {
  if (source.text.trim() === "") return describeProblems(source, [EMPTY]);
  const tree = source.text.length <= MAX_LOCATED_CHARS ? parseTree(source.text) : undefined;
  if (cause instanceof SyntaxError) {
    const offset = tree?.document.errors[0]?.pos[0] ?? source.text.search(/,\s*[\]}]|^\s*\/[/*]/m);
    const line = offset < 0 ? undefined : tree?.lineAt(offset);
    return describeProblems({ ...source, text: undefined }, [{ path: [], line, message: cause.message }]);
  }
  const repeated = tree ? misreadings(tree) : [];
  return describeProblems(source, repeated.length > 0 ? repeated : [{ path: [], message: messageOf(cause) }]);
}

/** The line of the deepest part of `path` that exists. */
function lineOf({ document, lineAt }: Tree, path: Path): number | undefined {
  let node: unknown = document.contents;
  let offset: number | undefined;
  for (const segment of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && `${key.value}` === `${segment}`)
      : undefined;
    node = isSeq(node) ? node.items[Number(segment)] : pair?.value;
    const marker = pair?.key ?? node;
    if (isNode(marker)) offset = marker.range?.[0];
  }
  return offset === undefined ? undefined : lineAt(offset);
}

function formatPath(path: Path): string {
  return path.map((part, index) => (typeof part === "number" ? `[${part}]` : index ? `.${part}` : part)).join("");
}

export function describeProblems({ name, code, text }: Source, problems: Problem[]): RuntimeError {
  const locatable = text !== undefined && text.length <= MAX_LOCATED_CHARS && problems.some(({ path }) => path.length);
  const tree = locatable ? parseTree(text) : undefined;
  const listed = problems.slice(0, MAX_LISTED).map(({ path, message, line = tree && lineOf(tree, path) }) => {
    return [line ? `${name}:${line}` : name, formatPath(path), message].filter(Boolean).join(": ");
  });
  if (problems.length > MAX_LISTED) listed.push(`and ${problems.length - MAX_LISTED} more`);
  return new RuntimeError(code, listed.join("; "));
}
