#!/usr/bin/env node
// An agent's loop on a warm pool: a sandbox for each conversation, and a cell for each turn.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { Sandbox } from "@e2b/code-interpreter";

// Stands in for the model: put the call to yours here.
function nextCell(history) {
  return [
    "import pandas\ndata = pandas.read_csv('data.csv')\ndata.shape",
    "data.agerage()",
    "data.mean(numeric_only=True).round(2).to_dict()",
    "axes = data.plot()",
  ][history.length];
}

// What the model is told. Code that fails is an answer like any other.
function observation({ logs, results, error }) {
  return [
    logs.stdout.join(""),
    logs.stderr.join(""),
    ...results.map((result) => (result.png ? "[a figure]" : result.text)),
    error && `${error.name}: ${error.value}`,
  ].filter(Boolean).map((part) => part.trimEnd()).join("\n");
}

const [data, output] = process.argv.slice(2);
if (!output) {
  console.error("usage: agent.mjs DATA.csv OUTPUT_FOLDER");
  process.exit(2);
}
await mkdir(output, { recursive: true });

const sandbox = await Sandbox.create("analyst");
try {
  await sandbox.files.write("data.csv", new Blob([await readFile(data)]));
  const history = [];
  let figures = 0;
  for (let code; (code = await nextCell(history)); ) {
    const execution = await sandbox.runCode(code);
    history.push(observation(execution));
    console.log(`>>> ${code.replaceAll("\n", "\n... ")}\n${history.at(-1)}`);
    for (const { png } of execution.results) {
      if (png) await writeFile(`${output}/figure-${++figures}.png`, png, "base64");
    }
  }
} finally {
  await sandbox.kill();
}
