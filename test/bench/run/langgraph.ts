// LangGraph at its fastest durable setting, on the same Bun and the same SQLite. It is installed outside the project.
import { Database } from "bun:sqlite";
import { importRival } from "./rivals.ts";

const PACKAGES = {
  "@langchain/langgraph": "1.7.5",
  "@langchain/langgraph-checkpoint-sqlite": "1.0.4",
  "@langchain/core": "1.5.1",
};

const [{ DeltaChannel, END, START, StateGraph, Annotation }, { SqliteSaver }] = await importRival(
  "langgraph",
  PACKAGES,
);

/** The saver is written for better-sqlite3, which Bun cannot load. These are the differences. */
function asBetterSqlite(database) {
  return {
    pragma: (setting) => database.run(`PRAGMA ${setting}`),
    exec: (text) => database.run(text),
    transaction: (work) => database.transaction(work),
    prepare(text) {
      const statement = database.query(text);
      return {
        get: (...values) => statement.get(...values) ?? undefined,
        all: (...values) => statement.all(...values),
        run: (...values) => statement.run(...values),
      };
    },
  };
}

/** Runs one node `count` times, keeping each output and syncing each step. Resolves to the outputs. */
export async function langGraphLoop(path, count, generate) {
  using database = new Database(path);
  database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  const outputs = new DeltaChannel((kept, writes) => kept.concat(...writes), { initialValueFactory: () => [] });
  const graph = new StateGraph(Annotation.Root({ index: Annotation(), outputs }))
    .addNode("prompt", async ({ index }) => ({ index: index + 1, outputs: [await generate(index)] }))
    .addEdge(START, "prompt")
    .addConditionalEdges("prompt", ({ index }) => (index < count ? "prompt" : END))
    .compile({ checkpointer: new SqliteSaver(asBetterSqlite(database)) });
  const options = { configurable: { thread_id: "bench" }, recursionLimit: count + 1, durability: "sync" };
  return (await graph.invoke({ index: 0 }, options)).outputs;
}
