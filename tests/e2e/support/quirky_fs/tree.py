"""What the hosts share, in memory."""

import itertools
import stat
import threading
import time


class Node:
    def __init__(self, node_id, mode):
        self.id, self.mode = node_id, mode
        self.name = b""  # the last that it was given
        self.links = 0
        self.entries = {}
        self.data = bytearray()
        self.reported_size = 0  # lags behind the data
        self.modified = int(time.time())
        self.writers = 0  # that have not closed it
        self.synced = True


class Tree:
    """Tests watch and steer it through plain files in `folder`."""

    def __init__(self, folder):
        self.lock = threading.Lock()
        self.nodes = {}
        self._folder = folder
        self._ids = itertools.count(1)
        self.make(stat.S_IFDIR | 0o755).links = 2
        for log in ("violations", "opened"):
            (folder / log).touch()

    def make(self, mode):
        node = Node(next(self._ids), mode)
        self.nodes[node.id] = node
        return node

    def note(self, log, line):
        with (self._folder / log).open("a") as file:
            print(line, file=file)

    def has_fault(self, name):
        return (self._folder / name).exists()
