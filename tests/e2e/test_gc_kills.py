"""`kill -9` at any point of an import, a pack or a gc leaves the store whole."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from libdsec import DSecError
from support.image_archives import file, oci_layout, tar_of
from support.store_files import Watch, contents, faults
from support.waiting import PATIENCE


class Scene:
    """Each of `importing`, `packing` and `collecting` prepares new work, and gives it as a call."""

    def __init__(self, server, client, folder):
        self.client, self.folder = client, folder
        self.store = server.state_dir / "store"
        self.base = server.image("small")
        self.random = random.Random(1)
        self.sandbox = None

    def importing(self):
        tars = [tar_of([file(f"w/{n}", self.random.randbytes(50_000))]) for n in range(2)]
        layout = oci_layout(self.folder / self.random.randbytes(8).hex(), tars)
        return lambda: self.client.images.import_source(f"oci:{layout}", "made")

    def packing(self):
        self.sandbox = self.sandbox or self.client.run_container(self.base)
        self.sandbox.write_file("/w/0", self.random.randbytes(50_000))
        return lambda: self.sandbox.pack_diff("made")

    def collecting(self):
        self.importing()()
        self.importing()()
        return self.client.images.gc


@pytest.mark.parametrize("work", ["importing", "packing", "collecting"])
@pytest.mark.release_only
def test_the_store_is_whole_at_every_point(make_server, tmp_path, work):
    server = make_server()
    with server.sync_client() as client:
        check_every_point(server, Scene(server, client, tmp_path), work)


def check_every_point(server, scene, work):
    prepare = getattr(scene, work)

    # Every change is atomic, so a kill can leave only some prefix of them.
    call = prepare()
    files = contents(scene.store)
    with contextlib.closing(Watch(scene.store)) as watch:
        call()
        changes = watch.changes()
    after = contents(scene.store)
    assert len(changes) >= 4
    files |= {key: None for key in files if key.startswith("objects/")}
    for key, present in changes:
        files = {**files, key: after[key]} if present else {k: files[k] for k in files if k != key}
        assert faults(files) == [], f"after {key}"
    assert files.keys() == after.keys()

    for count in (1, len(changes) // 2, len(changes) - 1):
        call = prepare()
        with contextlib.closing(Watch(scene.store)) as watch, ThreadPoolExecutor() as pool:
            running = pool.submit(call)
            seen = 0
            while seen < count and not running.done():
                seen += len(watch.changes(timeout=0.1))
            server.kill()
            assert faults(contents(scene.store)) == []
            server.start()
            with contextlib.suppress(DSecError):
                running.result(PATIENCE)
        call()
        with scene.client.run_container(scene.base, workspace="made") as sandbox:
            assert len(sandbox.read_file("/w/0")) == 50_000

    server.stop_sandboxes()
    for name in ("made", scene.base):
        scene.client.images.remove(name)
    scene.client.images.gc()
    assert contents(scene.store) == {}
    assert list(scene.store.glob("tmp/*")) == []
