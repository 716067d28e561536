import type { Group } from "../command.ts";

export default {
  description: "Look after a PostgreSQL store",
  example: "store rollback --from 3",
  commands: { rollback: () => import("./rollback.ts") },
} satisfies Group;
