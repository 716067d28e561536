// bun examples/embed/main.ts
import { openRuntime } from "agent-runtime";
import adapters from "./adapters.ts";

await using runtime = await openRuntime({ store: ":memory:", ...adapters });
const clerk = runtime.agent("clerk");
await clerk.init({ budgets: { calls: 20 } });

const { status, output } = await runtime.run(`${import.meta.dir}/stock.agent.yaml`, {
  agent: "clerk",
  variables: { parts: ["nuts", "washers"] },
});
console.log(status, JSON.stringify(output));

// However often this is reached, the order is placed once.
for (const _ of [1, 2]) await clerk.guard({ effectId: "order-nuts" }, () => console.log("ordered nuts"));

console.log("calls left:", (await clerk.status()).budgets.calls?.remaining);
