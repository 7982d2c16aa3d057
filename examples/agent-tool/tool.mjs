// A tool that lets a model run Python: tool.mjs OUTPUT_FOLDER [INPUT...] < CODE

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

export const tool = {
  name: "run_python",
  description:
    "Run Python with no network, for at most 10 seconds. The user's files are in " +
    "the working directory, and the files that you write there go back to them.",
  input_schema: {
    type: "object",
    properties: { code: { type: "string" } },
    required: ["code"],
  },
};
const forTheModel = ["status", "exit_code", "signal", "limits_hit", "stdout", "stderr", "files"];

export async function runPython(code, output, inputs = []) {
  const child = spawn("runcage", [
    "sandbox", "--json", "--timeout=10s", "--max-output=16K", `--output=${output}`,
    ...inputs.map((path) => `--input=${path}`), "--", "python3", "-u", "-",
  ]);
  // runcage may end before it has read all of the code.
  child.stdin.on("error", () => {}).end(code);
  const [stdout, stderr] = await Promise.all([
    text(child.stdout), text(child.stderr), once(child, "close"),
  ]);
  // The code can exit with any status, so it is the missing verdict that shows a failure.
  if (!stdout) throw new Error(stderr.trim());
  const verdict = JSON.parse(stdout);
  return Object.fromEntries(forTheModel.map((key) => [key, verdict[key]]));
}

if (process.argv[1] && import.meta.url === pathToFileURL(process.argv[1]).href) {
  const [output, ...inputs] = process.argv.slice(2);
  console.log(JSON.stringify(await runPython(await text(process.stdin), output, inputs)));
}
