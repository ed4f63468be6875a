"""A program for a sandbox: changes the tree under ROOT at random. Usage: ROOT SEED."""

import contextlib
import os
import random
import shutil
import sys


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.unlink(path)


def write(path, chance):
    with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.seek(chance.choice([0, 1, 4096, 300_000]))
        file.write(chance.randbytes(chance.choice([0, 1, 4096, 9000])))


def change(root, chance):
    directories, files, others = [], [], []
    for folder, subfolders, names in os.walk(root):
        directories.append(folder)
        for path in (os.path.join(folder, name) for name in subfolders + names):
            is_file = os.path.isfile(path) and not os.path.islink(path)
            (files if is_file else others).append(path)
    new = os.path.join(chance.choice(sorted(directories)), f"new{chance.randrange(10**9)}")
    old = chance.choice(sorted(files + others) or [new])
    regular = chance.choice(sorted(files) or [new])
    chance.choice(
        [
            lambda: remove(old),
            lambda: (remove(old), os.mkdir(old)),
            lambda: (remove(old), write(old, chance)),
            lambda: os.rename(old, new),
            lambda: os.link(regular, new),
            lambda: os.symlink("target", new),
            lambda: os.mkfifo(new),
            lambda: write(new, chance),
            lambda: write(regular, chance),
            lambda: os.truncate(regular, chance.choice([0, 5, 100_000])),
            lambda: os.chmod(regular, chance.randrange(0o10000)),
            lambda: os.lchown(old, chance.randrange(100_000), 7),
            lambda: os.setxattr(regular, "user.new", b"value"),
        ]
    )()


if __name__ == "__main__":
    generator = random.Random(int(sys.argv[2]))
    for _ in range(40):
        with contextlib.suppress(OSError):  # such as a directory's move into itself
            change(sys.argv[1], generator)
