"""Sets a task up once, and packs it as an image. Usage: pack_environment.py IMAGE NAME

IMAGE needs git.
"""

import sys

from libdsec.sync import DSecClient

# As a task is usually made: a project's history, wound back to before its fix.
SET_UP = """\
git init -q /repo && cd /repo
git config user.name setup && git config user.email setup@example.com
echo 'echo $(($1 - $2))' >add.sh && git add . && git commit -qm 'Add two numbers'
sed -i 's/-/+/' add.sh && git commit -qam 'Fix the sign'
git reset -q --hard HEAD~
echo scratch >/tmp/download
"""
HISTORY = ["git", "-C", "/repo", "log", "--all", "--reflog", "--format=%s"]

if len(sys.argv) != 3:
    sys.exit(__doc__)
image, name = sys.argv[1:]

with DSecClient() as client:
    with client.run_container(image) as builder:
        builder.exec(["sh", "-ec", SET_UP], check=True)
        print("before:", sorted(builder.exec(HISTORY, check=True).stdout.splitlines()))
        # The scrub takes out the fix, which an agent could otherwise dig up.
        builder.pack_diff(name, exclude=["/tmp/*"], scrub=True)

    # Only the changes were stored, as one more layer, so each rollout starts in milliseconds.
    with client.run_container(name) as sandbox:
        print("packed:", sandbox.exec(HISTORY, check=True).stdout.splitlines())
        print("in /tmp:", [each.name for each in sandbox.list_dir("/tmp")])
