// The unmodified SDKs against the server of E2B_API_URL. The arguments are their age and the tier.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import http from 'node:http'
import { check, require, until } from './cases.mjs'

const e2b = require('e2b')
const { Sandbox } = require('@e2b/code-interpreter')
const WebSocket = require('ws')
const [age, tier] = process.argv.slice(2)
const address = new URL(process.env.E2B_API_URL)
const long = { timeoutMs: 900000 }
const box = await Sandbox.create({ ...long, envs: { COLOUR: 'blue' }, metadata: { 'k k': 'v&=%' } })
const output = async (command, options) => (await box.commands.run(command, options)).stdout
const value = async (code, options, sandbox = box) => (await sandbox.runCode(code, options)).text
const ids = async (query) => (await Sandbox.list({ query }).nextItems()).map((each) => each.sandboxId)

await check('a command runs as E2B has it', async () => {
  assert.equal(await output('echo $(whoami) $(id -gn) $PWD $HOME $COLOUR'),
    'user user /home/user /home/user blue\n')
  assert.equal(await output('echo $(whoami) $PWD $COLOUR', { user: 'root', cwd: '/tmp', envs: { COLOUR: 'red' } }),
    'root /tmp red\n')
  await assert.rejects(output('echo é >&2; exit 3'), { name: 'CommandExitError', exitCode: 3, stderr: 'é\n' })
  await assert.rejects(output('kill -9 $$'), { exitCode: -1 })
  await assert.rejects(output('true', { cwd: '/nowhere' }), { name: 'InvalidArgumentError', message: /nowhere/ })
  await assert.rejects(output('true', { user: 'nemo' }), /nemo/)
})

await check('no output is lost', async () => {
  assert.equal(await output('seq 600000'), Array.from({ length: 600000 }, (_, i) => `${i + 1}\n`).join(''))
})

await check('a command has input, and streams', async () => {
  let heard = ''
  const cat = await box.commands.run('cat', { background: true, stdin: true, onStdout: (text) => { heard += text } })
  await box.commands.sendStdin(cat.pid, 'one\n')
  await until(() => heard === 'one\n')
  await box.commands.closeStdin(cat.pid)
  assert.equal((await cat.wait()).stdout, 'one\n')
  assert.equal(await output('cat; echo empty'), 'empty\n')
})

await check('a command outlasts its client, is listed, and is found again', async () => {
  const started = await box.commands.run('read line; echo $line $$', { background: true, stdin: true, cwd: '/tmp' })
  await started.disconnect()
  const listed = (await box.commands.list()).find((each) => each.pid === started.pid)
  assert.deepEqual([listed.cmd, listed.args[2], listed.cwd], ['/bin/bash', 'read line; echo $line $$', '/tmp'])
  const again = await box.commands.connect(started.pid)
  await box.commands.sendStdin(started.pid, 'pid\n')
  assert.equal((await again.wait()).stdout, `pid ${started.pid}\n`)
  await assert.rejects(box.commands.connect(started.pid), e2b.NotFoundError)
})

await check('a command is killed, or runs out of time', async () => {
  const sleeper = await box.commands.run('sleep 1000', { background: true })
  assert.equal(await box.commands.kill(sleeper.pid), true)
  await assert.rejects(sleeper.wait(), { exitCode: -1 })
  assert.equal(await box.commands.kill(99999), false)
  await assert.rejects(output('sleep 1000', { timeoutMs: 700 }), { name: 'TimeoutError' })
  await until(async () => (await box.commands.list()).length === 0)
})

await check('a terminal', async () => {
  let screen = ''
  const onData = (bytes) => { screen += Buffer.from(bytes) }
  const type = (text) => box.pty.sendInput(terminal.pid, new TextEncoder().encode(text))
  const terminal = await box.pty.create({ cols: 91, rows: 17, onData })
  await type('stty size\n')
  await until(() => screen.includes('17 91'))
  await terminal.disconnect()
  await box.pty.resize(terminal.pid, { cols: 120, rows: 40 })
  const again = await box.pty.connect(terminal.pid, { onData })
  await type('stty size\n')
  await until(() => screen.includes('40 120'))
  assert.equal(await box.pty.kill(terminal.pid), true)
  await assert.rejects(again.wait(), { exitCode: -1 })
})

await check('files are written and read', async () => {
  const bytes = randomBytes(3 << 20)
  assert.equal((await box.files.write('a/b/one.txt', 'é')).path, '/home/user/a/b/one.txt')
  await box.files.write([{ path: 'a/"two" 2', data: '' }, { path: '/tmp/three', data: new Blob([bytes]) }])
  await box.files.write('stream', new Blob([bytes]).stream())
  await box.files.write('packed', 'x'.repeat(300000), { gzip: true })
  assert.equal(await box.files.read('~/a/b/one.txt'), 'é')
  assert.equal(await box.files.read('a/"two" 2'), '')
  assert.ok(bytes.equals(await box.files.read('/tmp/three', { format: 'bytes' })))
  assert.ok(bytes.equals(await box.files.read('stream', { format: 'bytes' })))
  assert.equal(await output('wc -c <packed'), '300000\n')
  assert.match(await box.files.read('/proc/self/status'), /^Name:/)
  await assert.rejects(box.files.read('missing'), e2b.NotFoundError)
  await assert.rejects(box.files.read('a'), e2b.InvalidArgumentError)
})

await check('files have the rights of their user', async () => {
  await assert.rejects(box.files.write('/etc/motd', 'mine'), /Permission denied/)
  await box.files.write('/etc/motd', 'mine', { user: 'root' })
  assert.equal((await box.files.getInfo('/etc/motd')).owner, 'root')
})

await check('folders are made, listed, moved and removed', async () => {
  assert.deepEqual([await box.files.makeDir('tree/deep'), await box.files.makeDir('tree/deep')], [true, false])
  await output('echo hi >tree/deep/file; ln -s deep/file tree/link')
  const names = async (depth) => (await box.files.list('tree', { depth })).map((each) => each.name)
  assert.deepEqual([await names(1), await names(2)], [['deep', 'link'], ['deep', 'file', 'link']])
  const info = await box.files.getInfo('tree/deep/file')
  assert.deepEqual([info.type, info.size, info.mode, info.permissions, info.owner, info.group],
    ['file', 3, 0o644, '-rw-r--r--', 'user', 'user'])
  assert.ok(Math.abs(info.modifiedTime - Date.now()) < 600000)
  assert.equal((await box.files.getInfo('tree/link')).symlinkTarget, '/home/user/tree/deep/file')
  assert.equal((await box.files.rename('tree/deep', 'moved/here')).path, '/home/user/moved/here')
  await box.files.remove('moved')
  assert.deepEqual([await box.files.exists('tree'), await box.files.exists('moved')], [true, false])
})

await check('a file has metadata', async () => {
  const write = () => box.files.write('tagged', 'x', { metadata: { Team: 'a=b' } })
  if (tier === 'gvisor') return assert.rejects(write(), /keeps no metadata/)
  await write()
  assert.deepEqual((await box.files.getInfo('tagged')).metadata, { team: 'a=b' })
})

await check('a folder is watched', async () => {
  const seen = []
  await box.files.makeDir('watched/old')
  const watch = await box.files.watchDir('watched', (event) => seen.push(`${event.type} ${event.name}`), { recursive: true })
  await box.files.write('watched/old/file', 'x')
  await output('cd watched; chmod 600 old/file; mv old/file other; rm other')
  await until(() => seen.includes('remove other'))
  assert.deepEqual(seen, ['create old/file', 'write old/file', 'chmod old/file', 'rename old/file', 'create other', 'remove other'])
  await watch.stop()
  await until(async () => (await output('cat /proc/[0-9]*/cmdline 2>/dev/null; true')).includes('watched') === false)
  await assert.rejects(box.files.watchDir('missing', () => {}), e2b.NotFoundError)
})

await check('a signed URL is good for one file', async () => {
  const form = new FormData()
  form.append('file', new Blob(['signed']), '../elsewhere')
  assert.equal((await fetch(await box.uploadUrl('by url'), { method: 'POST', body: form })).status, 200)
  const url = await box.downloadUrl('by url', { useSignatureExpiration: 600 })
  assert.equal(await (await fetch(url)).text(), 'signed')
  assert.equal((await fetch(url.replace('by+url', 'stream'))).status, 401)
  assert.equal((await fetch(url, { method: 'POST', body: form })).status, 401)
  assert.equal((await fetch(await box.downloadUrl('by url', { useSignatureExpiration: -5 }))).status, 401)
})

await check('cells keep variables, and give output, results and errors', async () => {
  const first = await box.runCode('import os, sys; x = 41; print("é😀" * 40000); print("no", file=sys.stderr); x + 1')
  assert.deepEqual([first.text, first.logs.stdout.join(''), first.logs.stderr.join('')], ['42', `${'é😀'.repeat(40000)}\n`, 'no\n'])
  const failed = await box.runCode('1 / 0')
  assert.deepEqual([failed.error.name, failed.error.value, failed.executionCount], ['ZeroDivisionError', 'division by zero', first.executionCount + 1])
  assert.equal(await value('os.getenv("COLOUR")', { envs: { COLOUR: 'red' } }), 'red')
  assert.equal(await value('os.getenv("COLOUR")'), 'blue')
  const rich = await box.runCode('display(type("T", (), {"_repr_html_": lambda _: "<b>"})()); 7')
  assert.deepEqual(rich.results.map((each) => [each.html, each.isMainResult]), [['<b>', false], [undefined, true]])
})

await check('a cell that is given up is interrupted', async () => {
  await value('import time; y = 5')
  await assert.rejects(value('print(1); time.sleep(1000)', { timeoutMs: 500 }), { name: 'TimeoutError' })
  assert.equal(await value('y'), '5')
})

await check('contexts', async () => {
  const context = await box.createCodeContext({ cwd: '/tmp' })
  assert.deepEqual([context.language, context.cwd], ['python', '/tmp'])
  assert.equal(await value('import os; own = 1; os.getcwd() + os.environ["COLOUR"]', { context }), '/tmpblue')
  assert.equal(await value('"own" in dir()'), 'False')
  assert.ok((await box.listCodeContexts()).some((each) => each.id === context.id))
  await box.restartCodeContext(context)
  assert.equal(await value('"own" in dir(), __import__("os").getcwd()', { context }), "(False, '/tmp')")
  await box.removeCodeContext(context)
  await assert.rejects(value('1', { context }), e2b.NotFoundError)
  await assert.rejects(value('1', { language: 'cobol' }), /kernel/)
})

await check('a port is reached by its host, also by a WebSocket', async () => {
  await box.files.write('echo.js', `
    const server = require('http').createServer((request, response) => request.pipe(response))
    const { Server } = require('/modules/node_modules/ws')
    new Server({ server }).on('connection', (peer) => peer.on('message', (data) => peer.send(data)))
    server.listen(8000, () => console.log('ready'))`)
  let isReady = false
  const server = await box.commands.run('node echo.js', { background: true, onStdout: () => { isReady = true } })
  await until(() => isReady)
  const headers = { host: box.getHost(8000), 'e2b-traffic-access-token': box.trafficAccessToken }
  const bytes = randomBytes(100000)
  const response = await new Promise((resolve, reject) => {
    http.request(address, { method: 'POST', headers }, resolve).on('error', reject).end(bytes)
  })
  assert.ok(bytes.equals(Buffer.concat(await response.toArray())))
  const socket = new WebSocket(`ws://${address.host}/`, { headers })
  const echoed = await new Promise((resolve, reject) => {
    socket.on('open', () => socket.send(bytes)).on('message', resolve).on('error', reject)
  })
  assert.ok(bytes.equals(echoed))
  socket.close()
  await server.kill()
})

await check('info, metrics and lists', async () => {
  const info = await box.getInfo()
  assert.deepEqual([info.state, info.memoryMB, info.metadata], ['running', 512, { 'k k': 'v&=%' }])
  const [sample] = await box.getMetrics()
  assert.ok(sample.memUsed > 1e6 && sample.memUsed < sample.memTotal && sample.diskUsed < sample.diskTotal / 20)
  const other = await e2b.Sandbox.create(long)
  assert.deepEqual(await ids({ metadata: { 'k k': 'v&=%' } }), [box.sandboxId])
  const pages = Sandbox.list({ limit: 1 })
  const paged = [...await pages.nextItems(), ...await pages.nextItems()]
  assert.deepEqual([paged.map((each) => each.sandboxId), pages.hasNext], [[other.sandboxId, box.sandboxId], false])
  await other.setTimeout(1000)
  await until(async () => !(await other.isRunning()))
  assert.equal(await other.kill(), false)
  await assert.rejects(other.commands.run('true'), age === 'old' ? e2b.NotFoundError : e2b.SandboxNotRunningError)
  await assert.rejects(Sandbox.connect(other.sandboxId), e2b.NotFoundError)
})

await check('pause and resume', async () => {
  await value('kept = 6')
  assert.deepEqual([await box.pause(), await box.pause(), await box.isRunning()], [true, false, false])
  assert.deepEqual(await ids({ state: ['paused'] }), [box.sandboxId])
  assert.equal(await value('kept', {}, await Sandbox.connect(box.sandboxId, long)), '6')
})

await check('streams that are open at a pause leave nothing behind', async () => {
  const command = await box.commands.run('sleep 999', { background: true, timeoutMs: 0 })
  await command.disconnect()
  for (let round = 0; round < 9; round++) {
    await box.files.watchDir('.', () => {}, { timeoutMs: 0 })
    const attached = (await box.commands.connect(command.pid)).wait()
    await Promise.all([assert.rejects(attached), box.pause()])
    await Sandbox.connect(box.sandboxId, long)
  }
  assert.equal(await box.commands.kill(command.pid), true)
  await box.commands.run('while grep -qsa "init.[w]atch" /proc/[0-9]*/cmdline; do sleep 0.05; done')
})

await check('forks', async () => {
  await value('copied = 7')
  const [one, two] = await box.fork({ count: 2 })
  await value('copied += 1', {}, one)
  assert.deepEqual([await value('copied', {}, one), await value('copied', {}, two)], ['8', '7'])
  assert.notEqual(one.trafficAccessToken, box.trafficAccessToken)
  await Promise.all([one.kill(), two.kill()])
})

await check('snapshots', async () => {
  await value('saved = 8; open("saved", "w").write("file")')
  const { snapshotId } = await box.createSnapshot({ name: 'mine' })
  assert.deepEqual((await box.listSnapshots().nextItems()).map((each) => each.snapshotId), [snapshotId])
  const copy = await Sandbox.create(age === 'old' ? snapshotId : 'mine')
  assert.equal((await copy.commands.run('cat saved; echo $COLOUR')).stdout, 'fileblue\n')
  assert.equal(await value('"saved" in dir()', {}, copy), 'True')
  await copy.kill()
  assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false])
})

await check('what is not there is refused by name', async () => {
  await assert.rejects(Sandbox.create('nothing'), /template nothing/)
  await assert.rejects(Sandbox.create({ network: { allowOut: ['example.com'], denyOut: ['0.0.0.0/0'] } }), /example\.com/)
  await assert.rejects(box.updateNetwork({ allowOut: ['example.com'] }), /example\.com/)
  await box.updateNetwork({ denyOut: ['0.0.0.0/0'] })
  await assert.rejects(e2b.Volume.create('data'), /volumes are not supported/)
  await assert.rejects(e2b.Template.build(e2b.Template().fromBaseImage(), 'built'), /builds are not supported/)
  await assert.rejects(Sandbox.create({ apiKey: `e2b_${'0'.repeat(40)}` }), e2b.AuthenticationError)
})

await check('kill', async () => {
  const sleeper = await box.commands.run('sleep 1000', { background: true })
  assert.deepEqual([await box.kill(), await box.isRunning(), await ids({})], [true, false, []])
  await assert.rejects(sleeper.wait(), { name: age === 'old' ? 'TimeoutError' : 'SandboxNotRunningError' })
})

// The SDKs leave timers behind.
process.exit()
