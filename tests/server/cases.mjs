// Runs named cases one after another, and prints a line for each: its name, and its failure or null.
import { createRequire } from 'node:module'
import { setTimeout as sleep } from 'node:timers/promises'

export const require = createRequire(`${process.env.MODULES}/`)

export async function check(name, body) {
  const failure = await body().then(() => null, (error) => `${error.stack}\n${error.stderr ?? ''}`)
  console.log(JSON.stringify([name, failure]))
}

export async function until(condition) {
  for (const deadline = Date.now() + 60000; !(await condition()); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`waited in vain for ${condition}`)
  }
}
