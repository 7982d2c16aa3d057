// Both of MCP's own clients, over HTTP and over the standard streams of the command in the arguments.
import assert from 'node:assert/strict'
import { check, require } from './cases.mjs'

const first = {
  ...require('@modelcontextprotocol/sdk/client/index.js'),
  ...require('@modelcontextprotocol/sdk/client/stdio.js'),
  ...require('@modelcontextprotocol/sdk/client/streamableHttp.js'),
}
const second = { ...require('@modelcontextprotocol/client'), ...require('@modelcontextprotocol/client/stdio') }
const stateless = { versionNegotiation: { mode: { pin: '2026-07-28' } } }
const [command, ...args] = process.argv.slice(2)
const overStreams = (sdk) => new sdk.StdioClientTransport({ command, args, env: process.env })
const overHttp = (sdk) => new sdk.StreamableHTTPClientTransport(new URL('/mcp', process.env.E2B_API_URL), {
  requestInit: { headers: { Authorization: `Bearer ${process.env.E2B_API_KEY}` } },
})

async function cancel(sdk, client, text) {
  const aborter = new AbortController()
  const request = { name: 'run_python', arguments: { code: 'import time; open("begun", "w"); time.sleep(600); 1' } }
  const options = { signal: aborter.signal }
  const cell = assert.rejects(sdk === first ? client.callTool(request, undefined, options) : client.callTool(request, options))
  await text('run_command', { command: 'until test -e begun; do sleep 0.05; done' })
  aborter.abort()
  await cell
  assert.equal(await text('run_python', { code: 'time.__name__' }), "'time'")
}

async function use(sdk, makeTransport, options) {
  const client = new sdk.Client({ name: 'test', version: '1' }, options)
  const transport = makeTransport(sdk)
  const call = (name, given) => client.callTool({ name, arguments: given })
  const text = async (name, given) => (await call(name, given)).content[0].text
  await client.connect(transport)
  try {
    assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name),
      ['run_command', 'run_python', 'read_file', 'write_file', 'list_files'])
    assert.equal(await text('list_files', {}), '')
    await call('write_file', { path: 'in/é.txt', content: 'one\n' })
    assert.equal(await text('run_command', { command: 'cat in/*; [[ 1 ]] && echo two | tee -a in/é.txt' }), 'one\ntwo\n')
    assert.equal(await text('read_file', { path: 'in/é.txt' }), 'one\ntwo\n')
    assert.equal(await text('list_files', { path: 'in' }), 'é.txt\t8\n')
    const failed = await call('run_command', { command: 'echo bad >&2; exit 4' })
    assert.deepEqual([failed.isError, failed.content[0].text], [true, 'stderr:\nbad\nexit status 4'])
    assert.equal((await call('read_file', { path: 'missing' })).isError, true)
    await call('run_python', { code: 'import matplotlib.pyplot as plt' })
    const { content } = await call('run_python', { code: 'plt.plot([1, 2]); plt.show()' })
    assert.deepEqual([content[0].type, content[0].mimeType], ['image', 'image/png'])
    assert.equal(Buffer.from(content[0].data, 'base64').subarray(1, 4).toString(), 'PNG')
    for (const content of ['\0', '\ud83d']) await assert.rejects(call('write_file', { path: 'a', content }), /surrogate/)
    assert.match(await text('run_command', { command: 'printf "caf\\351" >latin; wc -c <latin' }), /4/)
    assert.match(await text('read_file', { path: 'latin' }), /no UTF-8 text/)
    await cancel(sdk, client, text)
    await assert.rejects(call('no_such_tool', {}), /no_such_tool/)
    await transport.terminateSession?.()
  } finally {
    await client.close()
  }
}

await check('the first client, on streams', () => use(first, overStreams))
await check('the first client, over HTTP', () => use(first, overHttp))
await check('the stateless client, on streams', () => use(second, overStreams, stateless))
await check('the stateless client, over HTTP', () => use(second, overHttp, stateless))
