import { type Document, isAlias, isPair, isSeq, type Node, visit } from "yaml";

const MAX_REPEATED_MIB = 16;

/**
 * Puts each anchored node in the place of its aliases, and gives the first alias that cannot be replaced.
 * The parser's own limit counts neither empty collections nor length, and its search for anchors is quadratic.
 */
export function replaceAliases(document: Document): { offset: number; message: string } | undefined {
  const anchors = new Map<string, Node>();
  const repeatedIn = new Map<unknown, number>();
  let refused: ReturnType<typeof replaceAliases>;
  visit(document, {
    Node(place, node, ancestors) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (!isAlias(node)) return undefined;
      const refuse = (message: string): symbol => {
        refused = { offset: node.range?.[0] ?? 0, message };
        return visit.BREAK;
      };
      const target = anchors.get(node.source);
      if (!target?.range)
        return refuse(`no anchor &${node.source} comes earlier; text that starts with "*" must be in quotes`);
      if (ancestors.includes(target)) return refuse(`the alias *${node.source} is inside its own anchor`);

      const length = target.range[1] - target.range[0] + (repeatedIn.get(target) ?? 0);
      for (const holder of ancestors) repeatedIn.set(holder, (repeatedIn.get(holder) ?? 0) + length);
      if ((repeatedIn.get(document) ?? 0) > MAX_REPEATED_MIB * 2 ** 20) {
        return refuse(`aliases repeat more than ${MAX_REPEATED_MIB} MiB of text`);
      }
      const parent = ancestors.at(-1);
      if (isSeq(parent)) parent.items[Number(place)] = target;
      else if (isPair(parent)) parent[place === "key" ? "key" : "value"] = target;
      return undefined;
    },
  });
  return refused;
}
