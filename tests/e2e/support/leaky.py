"""Repositories whose future holds the answer, and a search of every byte of an image."""

import io
import tarfile
import zlib

ANSWER = "return a + b  # THE-ANSWER"

# `project DIR [INIT_OPTION]` makes three commits and stays at the last, which has the fix. `rewind`
# goes back to before it, as the makers of task images do.
SHELL = f"""
set -e
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
project() {{
    git init -q -b main $2 $1
    cd $1
    mkdir lib
    (echo $1; seq 2000) >lib/table
    printf 'def add(a, b):\\n    return a - b\\n' >calc.py
    git add -A && git commit -qm first && git tag -a v1 -m v1
    echo second >>lib/table && git commit -qam second
    printf 'def add(a, b):\\n    {ANSWER}\\n' >calc.py
    seq 50 >>lib/table
    git commit -qam 'Fix add' && git tag -a v2 -m v2
}}
rewind() {{ git reset -q --hard HEAD~; }}
"""
EVERY_OBJECT = "git cat-file --batch-all-objects --batch"


def shell(sandbox, script):
    done = sandbox.exec(["bash", "-c", SHELL + script], merge_stderr=True)
    assert done.ok, done.stdout
    return done.stdout


def kinds_at(leaks, path):
    return {leak.kind for leak in leaks if f"{leak.path}/".startswith(f"{path}/")}


def exported_files(client, image, folder):
    """The path and contents of each file of each layer. Git's loose objects are inflated."""
    client.images.export(image, folder / "image.tar")
    files = []
    with tarfile.open(folder / "image.tar") as archive:
        blobs = [archive.extractfile(each).read() for each in archive if each.isfile()]
    for blob in blobs:
        if blob.startswith((b"{", b"[")):
            files.append(("", blob))
            continue
        with tarfile.open(fileobj=io.BytesIO(blob)) as layer:
            for member in (each for each in layer if each.isfile()):
                contents = layer.extractfile(member).read()
                is_loose = "/objects/" in member.name and contents.startswith(b"\x78")
                files.append((member.name, zlib.decompress(contents) if is_loose else contents))
    return files
