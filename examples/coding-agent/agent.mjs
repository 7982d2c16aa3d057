#!/usr/bin/env node
// A coding agent's job: set a project up once, try each fix in a fork, and print the good diff.

import { setTimeout as sleep } from "node:timers/promises";
import { CommandExitError, Sandbox } from "e2b";

const options = { cwd: "/src", user: "root", timeoutMs: 300_000 };

// Stands in for the model: put the call to yours here.
function proposedFixes() {
  return [
    "sed -i 's|- discount$|- 2 * discount - 1|' shop.py",
    "sed -i 's|- discount$|* (100 - discount) // 100|' shop.py",
  ];
}

async function passesTests(sandbox) {
  try {
    await sandbox.commands.run("sh check.sh", options);
    return true;
  } catch (error) {
    if (error instanceof CommandExitError) return false;
    throw error;
  }
}

// The headers name the port, so this needs no DNS. The dev server may still be starting.
async function fetchPage(sandbox, port) {
  const headers = {
    "E2b-Sandbox-Id": sandbox.sandboxId,
    "E2b-Sandbox-Port": port,
    "E2B-Traffic-Access-Token": sandbox.trafficAccessToken,
  };
  for (let tries = 0; tries < 300; tries++) {
    const response = await fetch(process.env.E2B_SANDBOX_URL, { headers });
    const text = await response.text();
    if (response.status !== 502) return text;
    await sleep(100);
  }
  throw new Error(`nothing answers on port ${port}`);
}

// Each fork starts with what was installed, and sees nothing of the other attempts.
async function firstGoodDiff(sandbox) {
  for (const [index, fix] of (await proposedFixes()).entries()) {
    const [attempt] = await sandbox.fork();
    if (attempt instanceof Error) throw attempt;
    try {
      await attempt.commands.run(fix, options);
      const works = await passesTests(attempt);
      console.error(`fix ${index + 1}:`, works ? "passes" : "fails");
      if (works) return (await attempt.commands.run("git diff", options)).stdout;
    } finally {
      await attempt.kill();
    }
  }
  throw new Error("no fix passes the tests");
}

const sandbox = await Sandbox.create("shop", { timeoutMs: 1_800_000 });
try {
  await sandbox.commands.run("apt-get update -qq && apt-get install -qq jq", options);
  console.error("tests:", (await passesTests(sandbox)) ? "pass" : "fail");
  const server = await sandbox.commands.run("python3 shop.py", { ...options, background: true });
  await server.disconnect();
  console.error("page:", await fetchPage(sandbox, 8000));
  process.stdout.write(await firstGoodDiff(sandbox));
} finally {
  await sandbox.kill();
}
