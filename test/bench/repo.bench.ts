import { CONTRACT, check, contract, repoBox, WORKFLOW } from "../repo/setup.ts";
import { BINARY } from "../support/sandbox.ts";
import { againstFloor, report, reportAgainstFloor } from "./measure.ts";

const REPO = [BINARY, "governance", "repo"];

function withJobs(count) {
  const jobs = Array.from({ length: count }, (_, index) => `job${index}`);
  const definitions = jobs.map(
    (job, index) =>
      `  ${job}:\n    if: github.event_name != 'schedule'\n    needs: [${jobs[index - 1] ?? ""}]\n    strategy: {matrix: {os: [a, b, c]}}\n`,
  );
  return repoBox({
    [CONTRACT]: contract({ required_checks: jobs.map((job) => check(`${job} (b)`, job)) }),
    [WORKFLOW]: `on: [push, pull_request]\njobs:\n${definitions.join("")}`,
  });
}

const tab = [BINARY, "completion", "bash", "--", "goal", "drive", "--max"];
reportAgainstFloor("completion of a flag", await againstFloor(repoBox(), () => tab), 2.5);

const times = [];
for (const count of [4, 100, 1000]) times.push((await againstFloor(withJobs(count), () => REPO, 11)).ms);
report({
  work: "governance repo: 4, 100 and 1,000 checks",
  measured: `${times.map((ms) => ms.toFixed(0)).join(", ")} ms`,
  against: "",
  target: "1,000 within 11× of 100",
  met: times[2] <= 11 * times[1],
});
