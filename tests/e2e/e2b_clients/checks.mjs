// The JavaScript SDK, through the same ground as the Python one. It prints its last line on success.
import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import * as e2b from 'e2b'

const { Sandbox, Template } = e2b
const same = assert.deepEqual

async function until(condition) {
  const deadline = Date.now() + 60_000
  while (!(await condition())) {
    assert(Date.now() < deadline, `gave up waiting for ${condition}`)
    await new Promise((resume) => setTimeout(resume, 20))
  }
}

async function lives() {
  const metadata = { 'a key&%': 'a/b=c+d%20é' }
  const sandbox = await Sandbox.create({ metadata, envs: { A: 'b' }, timeoutMs: 1_000_000 })
  const other = await Sandbox.create({ lifecycle: { onTimeout: 'pause' }, allowInternetAccess: false })
  const found = await Sandbox.list({ query: { metadata, state: ['running'] } }).nextItems()
  same(found.map((each) => [each.sandboxId, each.metadata]), [[sandbox.sandboxId, metadata]])
  await sandbox.setTimeout(5_000_000)
  assert((await sandbox.getInfo()).endAt - Date.now() > 4_800_000)
  assert((await sandbox.getMetrics())[0].memTotal > 0)
  await sandbox.updateNetwork({ allowOut: ['docs.test'], denyOut: [e2b.ALL_TRAFFIC] })
  same((await sandbox.getInfo()).network.allowOut, ['docs.test'])

  await sandbox.files.write('state', 'kept')
  same([await sandbox.pause(), await sandbox.pause(), await sandbox.isRunning()], [true, false, false])
  await Sandbox.connect(sandbox.sandboxId)
  const { snapshotId } = await sandbox.createSnapshot()
  for (const copy of [...(await sandbox.fork()), await Sandbox.create(snapshotId)])
    same((await copy.commands.run('cat state; echo $A')).stdout, 'keptb\n')
  same((await sandbox.listSnapshots().nextItems()).map((each) => each.snapshotId), [snapshotId])
  same([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false])

  const running = await other.commands.run('sleep 999', { background: true })
  const loss = assert.rejects(running.wait(), e2b.SandboxNotRunningError)
  same([await other.kill(), await other.kill()], [true, false])
  await loss
  await assert.rejects(Sandbox.connect(other.sandboxId), e2b.SandboxNotFoundError)
  await assert.rejects(Sandbox.create({ apiKey: 'wrong' }), e2b.AuthenticationError)
  await assert.rejects(Sandbox.create({ mcp: { duckduckgo: {} } }), /does not support.*mcp/)
}

async function processes({ commands, pty }) {
  await assert.rejects(commands.run('echo é; id -un >&2; exit 3', { user: 'root' }), {
    exitCode: 3,
    stdout: 'é\n',
    stderr: 'root\n',
  })
  await assert.rejects(commands.run('sleep 999', { timeoutMs: 300 }), e2b.TimeoutError)
  const cat = await commands.run('cat', { background: true, stdin: true })
  await commands.sendStdin(cat.pid, 'one ')
  const input = commands.streamInput(cat.pid)
  await input.send('two')
  await input.close()
  assert((await commands.list()).some((each) => each.pid === cat.pid))
  await commands.closeStdin(cat.pid)
  same((await cat.wait()).stdout, 'one two')
  same(await commands.kill(cat.pid), false)

  let screen = ''
  const onData = (bytes) => (screen += Buffer.from(bytes))
  const terminal = await pty.create({ rows: 30, cols: 100, onData })
  await pty.resize(terminal.pid, { rows: 10, cols: 50 })
  await pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
  await terminal.wait()
  assert.match(screen, /10 50/)
}

async function contents(sandbox) {
  const { files } = sandbox
  const events = []
  same([await files.makeDir('top'), await files.makeDir('top')], [true, false])
  const watch = await files.watchDir('top', (event) => events.push(`${event.type} ${event.name}`))
  await files.write([
    { path: 'top/a "b" é', data: 'text' },
    { path: 'top/empty', data: '' },
  ])
  await files.write('top/packed', new Blob(['streamed']).stream(), { gzip: true })
  const entries = await files.list('top')
  same(await Promise.all(entries.map((each) => files.read(each.path))), ['text', '', 'streamed'])
  same(await files.read('top/empty', { format: 'bytes' }), new Uint8Array())
  same((await files.rename('top/packed', 'moved')).owner, 'user')
  await files.remove('top/empty')
  await until(() => events.includes('remove empty'))
  assert(events.includes('write packed') && events.includes('rename packed'))
  await watch.stop()
  await assert.rejects(files.read('top/empty'), e2b.FileNotFoundError)

  const body = new FormData()
  body.append('file', new Blob(['signed']), 'any')
  same((await fetch(await sandbox.uploadUrl('sent'), { method: 'POST', body })).status, 200)
  const url = await sandbox.downloadUrl('sent', { useSignatureExpiration: 999 })
  same(await (await fetch(url)).text(), 'signed')
  assert.match(sandbox.getHost(80), new RegExp(`^80-${sandbox.sandboxId}\\.localhost:`))
}

async function templates() {
  mkdirSync('context')
  writeFileSync('context/note', 'copied')
  const dockerfile = 'FROM debian\nCOPY note /opt/\nENV A=b\nRUN echo " $A $(id -un)" >>/opt/note'
  await Template.build(Template({ fileContextPath: 'context' }).fromDockerfile(dockerfile), 'from-js')
  const sandbox = await Sandbox.create('from-js')
  same((await sandbox.commands.run('cat /opt/note; id -un')).stdout, 'copied b root\nuser\n')
  await assert.rejects(Template.build(Template().fromBaseImage().runCmd('exit 3'), 'no'), e2b.BuildError)
}

const sandbox = await Sandbox.create()
await Promise.all([lives(), processes(sandbox), contents(sandbox), templates()])
console.log('all passed')
process.exit(0)
