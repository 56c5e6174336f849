// node browser.js CHROMIUM - Playwright for browser.py. Each line of input calls one method, and
// gets one line in answer.
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic"],
  timeout: 120_000,
});
const problems = [];

async function open(options) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  page.setDefaultTimeout(60_000);
  page.on("console", (entry) => entry.type() === "error" && problems.push(entry.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("request", (request) => {
    const url = request.url();
    const own = url.startsWith(page.url().replace(/#.*/, "")) || /^(blob|data):/.test(url);
    if (!own && !request.isNavigationRequest()) problems.push(`outside request: ${url}`);
  });
  return page;
}

async function download(page, name, path) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText(name).click()]);
  await file.saveAs(path);
}

// Objects with methods stay here, and are known by their places.
const objects = [{ open, download, problems: () => problems.splice(0), browser: () => browser }];
const isData = (value) => Object(value) !== value || [Object, Array].includes(value.constructor);

for await (const line of createInterface({ input: process.stdin })) {
  const [target, path, args] = JSON.parse(line, (_, value) => objects[value?.object] ?? value);
  try {
    const method = path.pop();
    const result = await path.reduce((owner, key) => owner[key], target)[method](...args);
    const answer = isData(result)
      ? { value: result ?? null }
      : { object: objects.push(result) - 1 };
    console.log(JSON.stringify(answer));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await browser.close();
