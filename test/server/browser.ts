import { chromium } from "playwright-core";

const executablePath = Bun.which("chromium") ?? Bun.which("chromium-browser") ?? Bun.which("google-chrome");

export const NO_BROWSER = !executablePath && !process.env.CI;

export function launchBrowser(box) {
  if (!executablePath) throw new Error("chromium is not on PATH; see .ci/install/chromium.sh");
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu"], env: box.env });
}
