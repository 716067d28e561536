import { afterAll, describe, expect, test } from "bun:test";
import { advance, goalBox } from "../events/support.ts";
import { checkedGoal } from "../goal/setup.ts";
import { governed } from "../governance/support.ts";
import { ASK, drive, FIX } from "../jobs/setup.ts";
import { agent, approval } from "../run/support.ts";
import { ON_POSTGRES, sandbox, until } from "../support/sandbox.ts";
import { launchBrowser, NO_BROWSER, openTab } from "./browser.ts";
import { scene } from "./scene.ts";
import { served } from "./support.ts";

const MARKUP = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script><b>bold</b>`;

const browser = NO_BROWSER ? undefined : await launchBrowser(sandbox());
afterAll(() => browser?.close());

const opened = (server, options?) => openTab(browser, server, options);

describe.skipIf(NO_BROWSER).concurrent("the page", () => {
  test("shows what needs a person, goals, timelines and budgets, and fits a phone", async () => {
    await using stage = await scene();
    await using server = await served(stage.box, stage.serveFlags);
    await using tab = await opened(server, { viewport: { width: 340, height: 700 } });
    const { page, sees, visit, texts } = tab;
    const fits = async () => expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);

    await sees("3 things need you");
    expect(page.url()).not.toContain(server.token);
    expect((await texts(".need h3")).map((text) => text.split(/\s/)[0])).toEqual(["Blocked", "Approval", "Unknown"]);
    await page
      .getByRole("img", { name: /usd rose from \$0\.00 to/ })
      .first()
      .waitFor();
    await page.getByRole("columnheader", { name: "Status", exact: true }).waitFor({ state: "attached" });
    await sees("$0.15 held");
    await sees("spent today by 2 agents");
    await fits();

    await page.getByRole("link", { name: "csv-export" }).click();
    await sees("Editing csv.js");
    expect(await texts(".verdict")).toEqual(["Proven", "Failing", "Claimed"]);
    expect([await page.locator(".phases li").count(), await texts(".phases [aria-current]")]).toEqual([8, ["Execute"]]);
    await page.getByRole("button", { name: /^Turn 1.*2 of 2 checks failed.*\d:\d\d.*\$0\.\d+/ }).click();
    await sees("Reading src/reports");
    await fits();

    await visit("runs/publish-2.4");
    await page.locator('[data-key="sign-off"]').waitFor();
    const bar = (key) => page.locator(`[data-key="${key}"] .bar`).boundingBox();
    const [changes, metrics, edit] = [await bar("changes"), await bar("metrics"), await bar("edit")];
    expect(metrics.x).toBeLessThan(changes.x + changes.width);
    expect(edit.x).toBeGreaterThan(changes.x);
    await page.locator('[data-key="issues#model"]').getByRole("img", { name: "failed, then completed" }).waitFor();
    await fits();

    await visit("agents/writer");
    await sees("Not applied");
    await fits();

    await stage.killDriver();
    await visit("");
    await sees("Driver lost");
    expect(await texts(".goal .badge")).toEqual(["Driver lost", "Blocked"]);
  });

  test.skipIf(ON_POSTGRES)("follows other processes, and approves and suspends by keyboard alone", async () => {
    const ask = agent([approval("ask", { outputVariable: "answer", includeInFinalOutput: true })]);
    const box = await governed("--budget calls=5", { "ask.json": ask });
    await using server = await served(box);
    await using tab = await opened(server);
    const { page, sees } = tab;
    async function tabTo(name) {
      const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
      for (let presses = 0; (await focused()) !== name; presses++) {
        expect(presses).toBeLessThan(40);
        await page.keyboard.press("Tab");
      }
    }

    await sees("Nothing needs you");
    await box.exec("one");
    await box.run(["run", "start", "ask.json", "--run-id", "r"]);
    await sees("4 remaining");
    await tabTo(await sees("1 thing needs you").then(() => "Note for r"));
    await page.keyboard.type("Go ahead");
    await tabTo("Approve");
    await page.locator(".primary[aria-disabled=false]").waitFor();
    await page.keyboard.press("Enter");
    await sees("Completed");
    expect((await box.ok(["run", "result", "r"])).json.output).toMatchObject({ approved: true, response: "Go ahead" });

    await tabTo("Suspend");
    await page.keyboard.press("Space");
    await sees("Suspended from the page");
    expect((await box.status()).status).toBe("suspended");
    await tabTo("Activate");
    await page.keyboard.press("Space");
    await until(async () => (await box.status()).status === "active");
  });

  test("answers a blocked agent, whose drive then goes on to its proof", async () => {
    const box = await checkedGoal("--non-goal", "Other regions");
    await drive(box, `if grep -q eu-west; then ${FIX} else ${ASK} fi`);
    await using server = await served(box);
    await using tab = await opened(server);
    await tab.page.getByLabel("Your answer").fill("eu-west");
    await tab.press("Answer");
    await tab.page.locator(".goal h3 a").click();
    await tab.badge("Proven");
    const shown = ["Checks that failed before the work", "It failed before the work, and passes now", "Which region?"];
    for (const text of [...shown, "eu-west", "Not a goal: Other regions", "Remaining risk: Untried on ARM", "~/work"])
      await tab.sees(text);
  });

  test("shows markup from agents and manifests as text", async () => {
    const box = await goalBox(["--acceptance", `other=${MARKUP}`, "--intent", MARKUP], {
      "said.txt": `\x1b[31m${MARKUP}\n${JSON.stringify({ blocked: MARKUP })}\n`,
      "ask.json": agent([approval(MARKUP, { prompt: MARKUP })], { id: MARKUP }),
    });
    await box.ok(advance("orient", ["--summary", MARKUP]));
    await box.run(["goal", "drive", "--", "cat", "said.txt"]);
    await box.run(["run", "start", "ask.json", "--run-id", MARKUP]);
    await using server = await served(box);
    await using tab = await opened(server);
    const { page } = tab;
    const [{ key }] = await server.data("/goals");
    const views = { "": ".need p", [`goals/${key}`]: ".output", [`runs/${encodeURIComponent(MARKUP)}`]: ".lane-name" };
    for (const [place, selector] of Object.entries(views)) {
      await tab.visit(place);
      await until(async () => (await page.locator(selector).allTextContents()).some((text) => text.startsWith(MARKUP)));
      expect(await page.locator("body img, body script, body b").count()).toBe(0);
    }
    expect(await page.title()).not.toBe("owned");
  });
});
