"""What the SDK and the CLI send for a build. Each test runs with both."""

import io
import json
import os
import random
import tarfile
import tracemalloc

import pytest

from libdsec import InvalidRequest
from support.mock_server import IMAGE, lines_reply


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def send_by_sdk(mock, context, dockerfile):
    mock.sync_client().images.build(context, "made", dockerfile=dockerfile, build_args={"K": "v"})


def send_by_cli(mock, context, dockerfile):
    options = "-t", "made", "-f", dockerfile, "--build-arg", "K=v"
    code, _, errors = mock.cli("image", "build", ".", *options, cwd=context)
    if code:
        raise InvalidRequest(errors)


def sent(mock, send, context, dockerfile="Dockerfile"):
    """The Dockerfile's name, and all but the directories: a link's target, or the content."""
    mock.replies.append(lines_reply({"image": IMAGE}))
    send(mock, context, dockerfile)
    assert mock.requests[-1].target == "/v1/builds"
    line, _, body = mock.requests[-1].body.partition(b"\n")
    request = json.loads(line)
    assert (request["name"], request["build_args"]) == ("made", {"K": "v"})
    with tarfile.open(fileobj=io.BytesIO(body)) as tar:
        return request["dockerfile"], {
            os.path.normpath(each.name): each.linkname or tar.extractfile(each).read().decode()
            for each in tar
            if not each.isdir()
        }


both = pytest.mark.parametrize("send", [send_by_sdk, send_by_cli])


@both
def test_ignored_files_stay_home_and_links_stay_links(mock, send, tmp_path):
    rules = "\ufeff# all\r\n*\r\n!src\r\nsrc/**/*.pyc\r\n!docs/*.md\r\n"
    kept = {".dockerignore": rules, "ci/Dockerfile": "FROM x", "src/a/é.py": "", "docs/a.md": ""}
    ignored = dict.fromkeys([".git/config", "ci/key", "src/a/b.pyc", "docs/a/b.md"], "secret")
    write_tree(tmp_path, kept | ignored)
    links = {"src/out": "/etc", "src/nowhere": "../absent"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    assert sent(mock, send, tmp_path, "ci/Dockerfile") == ("ci/Dockerfile", kept | links)


@both
@pytest.mark.parametrize("dockerfile", ["../Recipe", "link"])
def test_a_dockerfile_may_lie_outside_the_context(mock, send, tmp_path, dockerfile):
    write_tree(tmp_path, {"Recipe": "FROM x", "context/.dockerignore": "b", "context/b": ""})
    (tmp_path / "context/link").symlink_to("../Recipe")
    name, files = sent(mock, send, tmp_path / "context", dockerfile)
    assert name == ".dsec-dockerfile"
    assert files == {
        name: "FROM x",
        f"{name}.dockerignore": "b",
        ".dockerignore": "b",
        "link": "../Recipe",
    }


@both
def test_a_dockerfiles_own_ignore_file_wins(mock, send, tmp_path):
    files = {"Dockerfile": "", "Dockerfile.dockerignore": "a", ".dockerignore": "b", "b": ""}
    write_tree(tmp_path, files | {"a": ""})
    assert sent(mock, send, tmp_path)[1] == files


@both
@pytest.mark.parametrize("bad", ["[a", "[]", "[^]", "a\\", "!"])
def test_a_bad_pattern_is_named_by_its_line(mock, send, tmp_path, bad):
    write_tree(tmp_path, {"Dockerfile": "", ".dockerignore": f"good\n{bad}\n"})
    with pytest.raises(InvalidRequest, match=r"\.dockerignore: line 2"):
        send(mock, tmp_path, "Dockerfile")


def test_the_sdk_reads_random_rules_as_the_server_does(mock, tmp_path):
    """The CLI uses the server's own matcher."""
    folders = ["", "a/", "b/", "a/a/", "a/b/", "a/b/é/"]
    names = [folder + file for folder in folders for file in ("ab", "c", "c.a", "-", "*")]
    write_tree(tmp_path, dict.fromkeys(["Dockerfile", *names], ""))
    pieces = [*"aabbc///**?.é", "**/", "/**", "../", "./", "[a-c]", "[^a]", "[c-a]", "[a-]", r"\*"]
    chance = random.Random(1)
    outcomes = set()
    for _ in range(40):
        patterns = ("".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(6))
        rules = "\n".join(chance.choice(["", "", " ", "!"]) + pattern for pattern in patterns)
        (tmp_path / ".dockerignore").write_text(rules)
        _, files = sent(mock, send_by_sdk, tmp_path)
        assert files == sent(mock, send_by_cli, tmp_path)[1], rules
        outcomes.add(frozenset(files))
    assert len(outcomes) > 15


@pytest.mark.foreign_libc
def test_a_large_context_is_not_held_in_memory(sync_client, tmp_path):
    write_tree(tmp_path, {"Dockerfile": "FROM scratch\nCOPY Dockerfile /\n", "large": ""})
    os.truncate(tmp_path / "large", 48 << 20)
    tracemalloc.start()
    try:
        image = sync_client.images.build(tmp_path, "sdk-large-context")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    sync_client.images.remove(image.name)
    assert peak < 12 << 20
