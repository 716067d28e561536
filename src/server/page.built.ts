// The page's files by path. The binary embeds the result, so it bundles nothing and fetches nothing.
export interface PageFile {
  type: string;
  content: string;
}

const FOLDER = `${import.meta.dir}/page`;

async function bundle(entry: string): Promise<string> {
  const { outputs } = await Bun.build({
    entrypoints: [`${FOLDER}/${entry}`],
    target: "browser",
    minify: true,
    jsx: { runtime: "automatic", importSource: "preact", development: false },
  });
  return (await outputs[0]?.text()) ?? "";
}

const files: Record<string, PageFile> = {
  "/": { type: "text/html; charset=utf-8", content: await Bun.file(`${FOLDER}/index.html`).text() },
  "/page.js": { type: "text/javascript; charset=utf-8", content: await bundle("main.tsx") },
  "/page.css": { type: "text/css; charset=utf-8", content: await bundle("style/index.css") },
};

export default files;
