// A start takes seconds under emulation, so this is one sandbox's life and not all of e2b.mjs.
import assert from 'node:assert/strict'
import { release } from 'node:os'
import { check, require } from './cases.mjs'

const { Sandbox } = require('@e2b/code-interpreter')

await check('cells, files and commands, before a pause and after it', async () => {
  const sandbox = await Sandbox.create()
  const kernel = await sandbox.runCode('import os; x = 41; os.uname().release')
  assert.match(kernel.text, /cloud-amd64/)
  assert.ok(!kernel.text.includes(release()))
  await sandbox.files.write('note', 'kept')
  await sandbox.pause()
  const woken = await Sandbox.connect(sandbox.sandboxId)
  assert.equal((await woken.runCode('x + 1')).text, '42')
  assert.equal((await woken.commands.run('cat note')).stdout, 'kept')
  await woken.kill()
})
