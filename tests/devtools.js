// Prints, as JSON, what Chrome DevTools' parser finds in a trace: node devtools.js TRACE.json
import { readFileSync } from "node:fs";
import { Handlers, TraceModel } from "@paulirish/trace_engine";

const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(process.argv[2], "utf8")).traceEvents);
const { data } = model.parsedTrace();

// The flame chart draws each thread's tree, and the parser leaves out of it what does not nest.
const events = [];
for (const thread of Handlers.Threads.threadsInTrace(data)) {
  const walk = ({ entry, children }, depth) => {
    events.push({ thread: thread.name, name: entry.name, depth, dur: entry.dur });
    children.forEach((child) => walk(child, depth + 1));
  };
  thread.tree.roots.forEach((root) => walk(root, 0));
}
console.log(JSON.stringify(events));
