#!/usr/bin/env node
// Renders an HTML file in a browser of its own, from a warm pool, and saves a picture of it.
//
//     screenshot.mjs POOL PAGE.html PICTURE.png

import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const runcage = (...args) => execFileSync("runcage", args, { stdio: "inherit" });

// Returns the host's address for a port of the session. The forward ends when the session does.
async function forward(session, port) {
  const child = spawn("runcage", ["session", "forward", session, `0:${port}`],
                      { stdio: ["ignore", "pipe", "inherit"] });
  for await (const line of createInterface({ input: child.stdout }))
    return line.split(" ")[0];
  throw new Error("runcage session forward has failed");
}

async function withBrowser(pool, use) {
  const session = `browser-${randomUUID()}`;
  runcage("pool", "claim", pool, session);
  try {
    const browser = await chromium.connectOverCDP(`http://${await forward(session, 9222)}`);
    await use(browser);
    await browser.close();
  } finally {
    runcage("session", "close", session);
  }
}

if (process.argv.length !== 5) {
  console.error("usage: screenshot.mjs POOL PAGE.html PICTURE.png");
  process.exit(2);
}
const [pool, html, picture] = process.argv.slice(2);
await withBrowser(pool, async (browser) => {
  const page = browser.contexts()[0].pages()[0];
  await page.setContent(readFileSync(html, "utf8"));
  console.log(await page.innerText("body"));
  await page.screenshot({ path: picture });
});
