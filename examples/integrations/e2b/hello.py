"""Nothing here is DSec's: E2B_API_URL, E2B_SANDBOX_URL and E2B_API_KEY say where it runs."""

from e2b import Sandbox

with Sandbox.create() as sandbox:
    sandbox.files.write("hello.py", "print(6 * 7)")
    print(sandbox.commands.run("python3 hello.py").stdout, end="")
