import { EFFECTS } from "../../governance/limits/rules.ts";
import { RuntimeError } from "../../support/errors.ts";
import type { Outcome, SandboxAdapter } from "../adapters.ts";
import { EffectError, performEffect } from "../execute/effect.ts";
import type { CodeStep } from "../manifest/schema.ts";
import { REACH } from "../plan/footprint.ts";
import type { Planning } from "../plan/planning.ts";
import { emit, idempotencyKeyOf, type StepBody, type StepContext, stepCall } from "./step.ts";

const NO_SANDBOX = "a code step needs a sandbox, and this host has none";
const STDERR_SHOWN = 2000;

async function execute(step: CodeStep, sandbox: SandboxAdapter, context: StepContext): Promise<Outcome> {
  const { language, code, environment, timeoutMs = 60_000 } = step;
  const request = { language, code, environment, timeoutMs, variables: context.state.toObject() };
  const { exitCode, stdout, stderr, output, artifacts } = await sandbox.execute({
    ...stepCall(context, step),
    ...request,
  });
  emit(context, "code.execution.completed", { exitCode });
  if (exitCode === 0) return { output: output === undefined ? stdout || undefined : output, artifacts };
  const message = `the code exited with ${exitCode}: ${stderr.trim().slice(-STDERR_SHOWN)}`;
  throw new EffectError("code_failed", message, "refused");
}

export function planCode(step: CodeStep, planning: Planning): StepBody {
  const { language } = step;
  // Code is handed every variable, so it waits for every earlier step.
  planning.footprint.extendTo(REACH.acts);
  planning.shared.names.seesSnapshots = true;
  planning.require([], ({ sandbox }, offline) =>
    sandbox ? (sandbox.problems?.(language, { offline }) ?? []) : offline ? [] : [NO_SANDBOX],
  );

  return async (context) => {
    const { output } = await performEffect(context, {
      key: `${context.key}#code`,
      description: `the ${language} code`,
      action: { ...EFFECTS.code, input: { language, code: step.code } },
      idempotencyKey: idempotencyKeyOf(context, context.key),
      repeatable: () => true,
      announce: () => emit(context, "code.execution.started", { language }),
      perform() {
        const { sandbox } = context.run.host;
        if (!sandbox) throw new RuntimeError("invalid_config", NO_SANDBOX);
        return execute(step, sandbox, context);
      },
    });
    return output;
  };
}
