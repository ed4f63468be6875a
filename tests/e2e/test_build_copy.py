"""COPY and ADD."""

import contextlib
import gzip
import io
import os
import tarfile

import pytest

from libdsec import InvalidRequest
from support.builds import Project


@pytest.fixture
def project(sync_client, small, tmp_path):
    with contextlib.closing(Project(sync_client, tmp_path / "context", small)) as made:
        yield made


def files_in(project, directory):
    return project.inside(f"cd {directory}; find . ! -type d | cut -c3- | sort")


def archive(compression, *entries):
    """Each entry is a name, its content, and attributes of a TarInfo."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as tar:
        for name, content, attributes in entries:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            for attribute, value in attributes.items():
                setattr(info, attribute, value)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_where_files_land(project):
    for name in ("a.txt", "b.txt", "c d.md", "tree/x", "tree/.hidden", "tree/sub/é" + "y" * 120):
        project.write(name, name)
    (project.folder / "tree/link").symlink_to("/a.txt")
    (project.folder / "shortcut").symlink_to("tree/x")
    project.build("""
        FROM BASE
        WORKDIR /out
        COPY a.txt renamed
        COPY a.txt new/
        COPY b.txt new
        COPY --link *.txt none* globbed/
        COPY ["c d.md", "../../shortcut", "t*/x", "."]
        COPY tree contents
        COPY tree/link followed
    """)
    assert files_in(project, "/out") == [
        "c d.md",
        "contents/.hidden",
        "contents/link",
        "contents/sub/é" + "y" * 120,
        "contents/x",
        "followed",
        "globbed/a.txt",
        "globbed/b.txt",
        "new/a.txt",
        "new/b.txt",
        "renamed",
        "shortcut",
        "x",
    ]
    script = "readlink contents/link; test ! -L followed; cat followed shortcut"
    assert project.inside(script) == ["/a.txt", "a.txttree/x"]


@pytest.mark.core
def test_owners_modes_and_times(project):
    big = os.urandom(1 << 20)
    tool = project.write("tree/sub/tool", big, mode=0o750)
    os.chown(tool, 12, 13)
    os.utime(tool, (1e9, 1e9))
    (project.folder / "tree/sub").chmod(0o711)
    project.build("""
        FROM BASE
        RUN echo app:x:1000:1001::/:/bin/sh >> /etc/passwd; echo team:x:2000: >> /etc/group; \\
            mkdir -p /tmp/sub; touch /tmp/sub/tool; chown -R 5:5 /tmp/sub
        USER app
        COPY tree /tmp
        COPY --chown=app tree /named/deep
        COPY --chown=7:team --chmod=4755 tree/sub/tool /ids
        COPY --chown=8 --chmod=go+rX tree /symbolic
    """)
    expected = {
        "/tmp": "0:0 1777",
        "/tmp/sub": "0:0 711",
        "/tmp/sub/tool": "0:0 750",
        "/named": "1000:1001 755",
        "/named/deep/sub/tool": "1000:1001 750",
        "/ids": "7:2000 4755",
        "/symbolic/sub": "8:8 755",
    }
    assert project.inside(f"stat -c '%u:%g %a' {' '.join(expected)}") == [*expected.values()]
    sandbox = project.client.run_container(project.name)
    assert sandbox.stat("/ids").modified_at == 1e9
    assert sandbox.read_file("/ids") == big


def test_links_in_the_destination_lead_within_the_image(project):
    project.write("file", "new")
    project.write("root/dir-link/nested")
    project.build("""
        FROM BASE
        RUN mkdir -m 700 /real; ln -s ../../real /dir-link; ln -s /real/not/yet /dangling; \\
            touch /real/target; ln -s real/target /file-link
        COPY file /dir-link
        COPY file /dangling/
        COPY file /file-link
        COPY root /
    """)
    assert files_in(project, "/real") == ["file", "nested", "not/yet/file", "target"]
    script = "test -L /dir-link -a -L /file-link; stat -c %a /real; cat /real/target"
    assert project.inside(script) == ["700", "new"]


def test_copy_from_a_stage_or_an_image(project):
    dockerfile = f"""
        FROM BASE AS build
        RUN mkdir -p /out/sub; cd /out; echo {project.name} > a.bin; ln a.bin b.bin; \\
            ln -s a.bin link; chown -h 5:6 a.bin sub link; chmod 2711 a.bin; echo %s > /other
        FROM BASE
        COPY --from=build /out /kept
        COPY --from=0 --chown=9 /o?t/*.bin /given/
        COPY --from=BASE /etc/passwd /passwd
    """
    project.build(dockerfile % "1")
    script = "cd /kept; stat -c '%u:%g %a %h' a.bin; stat -c %u sub link /given/*"
    assert project.inside(script + "; cmp /passwd /etc/passwd") == [
        "5:6 2711 2",
        *["5", "5", "9", "9"],
    ]
    project.build(dockerfile % "2")
    assert project.cached_lines == [5, 6, 7], "the stage changed, but not what is copied from it"


def test_copy_from_keeps_hard_links_whose_names_take_megabytes(project):
    deep = "/".join(["d" * 250] * 12)
    project.build(f"""
        FROM BASE
        RUN mkdir -p /t/{deep}; cd /t/{deep}; mkdir a b; \\
            for n in $(seq 500); do echo $n > a/$n; done; ln a/* b
        FROM BASE
        COPY --from=0 /t /t
    """)
    assert project.inside("find /t -type f -links 2 | wc -l") == ["1000"]


@pytest.mark.foreign_libc
def test_scratch_needs_no_program(project, busybox):
    project.write("file", "text")
    project.build("FROM scratch\nWORKDIR /app\nCOPY --chown=5:6 file .")
    sandbox = project.client.run_container(project.name)
    assert (sandbox.read_file("file"), sandbox.stat("file").gid) == (b"text", 6)
    assert not project.build("FROM scratch\nLABEL a=b").layers

    project.build(f"FROM scratch\nCOPY --from={busybox} / /\nRUN echo ran > /tmp/ran")
    assert project.inside("cat /tmp/ran; stat -c %a /tmp") == ["ran", "1777"]


def test_add_unpacks_archives_by_their_content(project):
    for compression in ("", "gz", "bz2", "xz"):
        entry = (f"deep/{compression or 'plain'}", b"text\n", {"uid": 5, "mode": 0o640})
        project.write(f"packed-{compression}", archive(compression, entry))
    project.write("not.tar.gz", "only a name")
    project.write("empty")
    project.write(
        "root.tar",
        archive(
            "",
            ("dev/null", b"", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}),
            ("proc", b"", {"type": tarfile.DIRTYPE, "mode": 0o755}),
            ("alias", b"", {"type": tarfile.SYMTYPE, "linkname": "/out"}),
            ("alias/through", b"x", {}),
            ("out/hard", b"", {"type": tarfile.LNKTYPE, "linkname": "out/through"}),
        ),
    )
    project.build("""
        FROM BASE
        ADD packed-* not.tar.gz empty /out/
        ADD root.tar /
        COPY packed-gz /out/
    """)
    assert files_in(project, "/out") == [
        *["deep/bz2", "deep/gz", "deep/plain", "deep/xz"],
        *["empty", "hard", "not.tar.gz", "packed-gz", "through"],
    ]
    script = "cd /out; cat deep/xz; stat -c '%u %a' deep/gz; stat -c %h hard"
    assert project.inside(script) == ["text", "5 640", "2"]


def test_add_unpacks_nested_compression_and_copies_what_holds_no_tar(project):
    project.write("twice", gzip.compress(archive("gz", ("inner", b"text\n", {}))))
    project.write("text.gz", gzip.compress(b"text" * 1000))
    project.write("cut.gz", gzip.compress(b"text" * 1000)[:12])
    project.build("FROM BASE\nADD twice text.gz cut.gz /out/")
    assert files_in(project, "/out") == ["cut.gz", "inner", "text.gz"]
    assert project.inside("cat /out/inner") == ["text"]


def test_dockerignore(project):
    for name in ("keep", "a.log", "sub/b.log", "build/junk", "build/wanted", "recipes/other"):
        project.write(name)
    project.write(".dockerignore", "**/*.log\r\nbuild\r\n!build/wanted\r\n.*\r\nDocker*\r\nrecipes")
    project.build("FROM BASE\nCOPY . /out")
    assert files_in(project, "/out") == ["build/wanted", "keep"]
    with pytest.raises(InvalidRequest, match=r"line 2: .*a\.log.*\.dockerignore leaves it out"):
        project.build("FROM BASE\nCOPY a.log /")

    project.write("recipes/other", project.text_of("FROM BASE\nCOPY . /out"))
    project.write("recipes/other.dockerignore", "*\n!a.log")
    project.build(dockerfile="recipes/other")
    assert files_in(project, "/out") == ["a.log"]


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        ("COPY absent /", "not in the context"),
        ("COPY host-file /", "etc/passwd.*not in the context"),
        ("COPY loop /", "loop of links"),
        ("COPY a b /new", "must be a directory"),
        ("COPY a /etc/passwd/", "not a directory"),
        ("COPY a /proc/", "images do not keep"),
        ("COPY --chown=ghost a /", "ghost.*/etc/passwd"),
        ("COPY --from=BASE /absent /", "absent"),
        ("COPY etc-file /", "Is a directory"),
        ("ADD climbs.tar /", "climbs out"),
        ("ADD cut.tar /", "truncated"),
        ("ADD bomb.tar /", "disk_limit_mb"),
    ],
)
def test_a_copy_that_cannot_be_made_names_its_line(project, instruction, reason):
    for name in ("a", "b", "etc-file/etc"):
        project.write(name)
    (project.folder / "host-file").symlink_to("../../../../../../../../etc/passwd")
    (project.folder / "loop").symlink_to("loop")
    project.write("climbs.tar", archive("", ("../x", b"", {})))
    project.write("cut.tar", archive("", ("x", bytes(9000), {}))[:4096])
    if "bomb" in instruction:
        project.write("bomb.tar", archive("gz", ("x", bytes(17 << 20), {})))
    with pytest.raises(InvalidRequest, match=f"line 2: .*{reason}"):
        project.build(f"FROM BASE\n{instruction}", disk_limit_mb=16)
    assert [report.line for report in project.reports if report.instruction] == [1, 2]
