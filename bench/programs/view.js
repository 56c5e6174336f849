// node view.js CHROMIUM NVTXLITE TRACE - opens the trace in a running browser, zooms and pans, and
// prints what that cost as JSON.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const [executablePath, nvtxlite, trace] = process.argv.slice(2);
const [ZOOMS, PANS, COLUMNS, CLOSEST_EVENTS] = [20, 25, 800, 100];

const peakBytes = (pid) => 1024 * /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`))[1];

function cpuMs(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

/** Windows from the whole run down to a hundred events, each at places across the run. */
async function query(address) {
  const ask = async (route) => (await fetch(address + route)).json();
  const { generation } = await ask("state");
  const { end, events, rows } = await ask(`overview?generation=${generation}`);
  const lanes = rows.flatMap((row) => row.lanes);
  const route = `slices?generation=${generation}&lanes=${lanes}&columns=${COLUMNS}`;
  for (let zoom = 0; zoom < ZOOMS; zoom++) {
    const length = Math.round(end * Math.min(CLOSEST_EVENTS / events, 1) ** (zoom / (ZOOMS - 1)));
    for (let pan = 0; pan < PANS; pan++) {
      const from = Math.round(((end - length) * (pan + 0.5)) / PANS);
      if (!(await ask(`${route}&from=${from}&to=${from + length}`)).lanes) throw new Error(route);
    }
  }
  return events;
}

const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
const settle = () => page.waitForSelector('body[aria-busy="false"]', { timeout: 0 });
await page.setContent("<canvas></canvas>The browser is running, with its fonts loaded.");
await page.screenshot();

const started = Date.now();
const server = spawn(nvtxlite, ["view", "--no-browser", trace]);
server.on("exit", () => server.killed || process.exit(2));
try {
  const [address] = await once(createInterface({ input: server.stdout }), "line");
  await page.goto(address);
  await settle();
  const indexedMs = Date.now() - started;
  const drawn = "performance.timeOrigin + performance.getEntriesByName('picture')[0].startTime";
  const pictureMs = (await page.evaluate(drawn)) - started;

  const before = cpuMs(server.pid);
  const events = await query(address);
  const queryMs = (cpuMs(server.pid) - before) / (ZOOMS * PANS);

  for (const key of "w".repeat(60) + "d".repeat(20) + "02341") {
    await page.keyboard.press(key);
    await settle();
  }
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const pages = processInfo
    .filter(({ type }) => type === "renderer")
    .map(({ id }) => peakBytes(id));
  const memory = { serverBytes: peakBytes(server.pid), pageBytes: Math.max(...pages) };
  console.log(JSON.stringify({ events, pictureMs, indexedMs, queryMs, ...memory }));
} finally {
  server.kill();
  await browser.close();
}
