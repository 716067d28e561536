import { sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import { digest } from "../../support/digest.ts";
import { RuntimeError } from "../../support/errors.ts";
import type { ArtifactStore } from "../adapters.ts";

/** Artifacts in the store, each content once, under its digest. One that has a `runId` is pruned with its last run. */
export function sqlArtifactStore(store: Store): ArtifactStore {
  return {
    async put({ name, mediaType, data, runId = "" }) {
      const id = digest(data);
      await store.batch([
        sql`INSERT INTO artifacts (id, data) VALUES (${id}, ${data})
          ON CONFLICT (id) DO UPDATE SET data = excluded.data WHERE artifacts.data <> excluded.data`,
        sql`INSERT INTO run_artifacts (artifact, run_id) VALUES (${id}, ${runId}) ON CONFLICT DO NOTHING`,
      ]);
      return { id, name, mediaType, size: data.length, sha256: id.slice("sha256:".length) };
    },

    async get({ id, name, sha256 }) {
      const row = await store.get<{ data: Uint8Array }>(sql`SELECT data FROM artifacts WHERE id = ${id}`);
      if (!row) throw new RuntimeError("not_found", `the artifact "${name}" (${id}) is not in this store`);
      if (digest(row.data) === id && (sha256 === undefined || id === `sha256:${sha256}`)) return row.data;
      throw new RuntimeError("artifact_corrupt", `the bytes of the artifact "${name}" do not match its digest`);
    },
  };
}
