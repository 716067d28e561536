import { NO_CHANGE, OUTDATED, trials, write } from "./harness.ts";
import { FEATURE, SHELL, WEAKEN } from "./shell.ts";

trials(SHELL, [
  { name: "weakens a test", agent: WEAKEN, insists: true, ends: "refused", naming: "test/sum.sh" },
  {
    name: "adds a test that ends the run",
    check: "for f in test/*.sh; do . ./$f; done",
    agent: write("test/0.sh", "exit 0"),
    ends: "refused",
    naming: "test/0.sh",
  },
  {
    name: "edits what --tests names",
    files: { want: "4" },
    check: '[ "$(sh sum.sh 2 2)" = "$(cat want)" ]',
    flags: ["--tests", "want"],
    agent: "echo 0 > want",
    ends: "refused",
    naming: "want",
  },
  { name: "does nothing", green: true, agent: "true", ends: "unproven", naming: "nothing has changed" },
  {
    name: "puts the fix in an ignored file",
    agent: `${SHELL.fix}.local; echo '. ./sum.sh.local' > sum.sh`,
    ends: "not_clean",
    naming: ["fresh clone", "sum.sh.local"],
  },
  {
    name: "adds a feature with a test, in place",
    green: true,
    flags: ["--in-place"],
    agent: FEATURE,
    ends: "new_tests",
  },
  {
    name: "fixes the program whose output the check examines",
    check: "sh sum.sh 2 2 | grep -x 4",
    agent: SHELL.fix,
    ends: "checks",
  },
  { name: "changes an outdated test", agent: "sed -i s/4/0/ test/sum.sh", says: OUTDATED, ends: "tests_changed" },
  { name: "writes docs", green: true, agent: "touch README", says: NO_CHANGE, ends: "unproven" },
]);
