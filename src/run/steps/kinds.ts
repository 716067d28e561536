import type { Step } from "../manifest/schema.ts";
import type { Planning } from "../plan/planning.ts";
import { planApproval } from "./approval.ts";
import { planCode } from "./code.ts";
import { planLoop } from "./loop.ts";
import { planPrompt } from "./prompt.ts";
import type { StepBody } from "./step.ts";
import { planSubRun } from "./sub-run.ts";
import { planWebhook } from "./webhook.ts";

export function planBody(step: Step, planning: Planning): StepBody {
  switch (step.type) {
    case "prompt":
      return planPrompt(step, planning);
    case "loop":
      return planLoop(step, planning);
    case "webhook":
      return planWebhook(step, planning);
    case "approval":
      return planApproval(step, planning);
    case "code":
      return planCode(step, planning);
    case "sub-run":
      return planSubRun(step, planning);
  }
}
