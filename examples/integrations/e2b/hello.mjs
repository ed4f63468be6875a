// Nothing here is DSec's: E2B_API_URL, E2B_SANDBOX_URL and E2B_API_KEY say where it runs.
import { Sandbox } from 'e2b'

const sandbox = await Sandbox.create()
try {
  await sandbox.files.write('hello.py', 'print(6 * 7)')
  process.stdout.write((await sandbox.commands.run('python3 hello.py')).stdout)
} finally {
  await sandbox.kill()
}
