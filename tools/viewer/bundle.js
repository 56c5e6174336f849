// node bundle.js OUT - writes the viewer as one HTML file, whose policy allows only its own script
// and styles.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";

import { buildSync } from "esbuild";

const bundle = (entry) =>
  buildSync({ entryPoints: [entry], bundle: true, minify: true, format: "esm", write: false })
    .outputFiles[0].text;
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const [script, styles] = [bundle("main.ts"), bundle("style.css")];
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(styles)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
];
writeFileSync(
  process.argv[2],
  `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>nvtxlite</title>
<style>${styles}</style>
<script type="module">${script}</script>
<body aria-busy="true">
<noscript>This trace viewer needs JavaScript.</noscript>
`,
);
