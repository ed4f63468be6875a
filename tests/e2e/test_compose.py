"""Compose files as groups: what they are read as, what is refused, and real runs."""

import contextlib
import json
import os
import textwrap

import pytest

from libdsec import (
    DSecMicroVMRunArgs,
    Gpus,
    HealthCheck,
    ImageConfig,
    ImageInfo,
    InvalidRequest,
    Mount,
    NotFound,
)
from libdsec.integrations import compose
from support.image_archives import file, tar_of
from support.limits.rig import capped
from support.limits.table import row_of
from support.peers import is_serving, serve, who
from support.registry import puller

pytest_plugins = ["support.registry_fixtures"]

IMAGE = ImageInfo("i", "sha256:0", 0, 0, ImageConfig({}, "", "", ["entry"], ["cmd"], {}), [])


@pytest.fixture
def load(tmp_path):
    """Loads each text as a file of its own."""

    def run(*texts, **variables):
        paths = [tmp_path / f"{index}.yaml" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(textwrap.dedent(text))
        return compose.load(paths, variables=variables)

    return run


def services_of(project, **fields):
    return project.services(dict.fromkeys(project.names, IMAGE), **fields)


@pytest.fixture
def one(load):
    """The service that these keys, in YAML's flow style, make."""
    return lambda keys, **variables: services_of(
        load(f"services: {{a: {{image: i, {keys}}}}}", **variables)
    )["a"]


@pytest.mark.parametrize(
    ("keys", "argv"),
    [
        ("", ["entry", "cmd"]),
        ("command: null", ["entry", "cmd"]),
        ("command: []", ["entry"]),
        ("""command: "a 'b c' $$HOME" """, ["entry", "a", "b c", "$HOME"]),
        ("entrypoint: own -x", ["own", "-x"]),
        ("entrypoint: [own], command: [1, no]", ["own", "1", "no"]),
        ("entrypoint: '', command: bare", ["bare"]),
    ],
)
def test_dockers_rules_for_the_command(one, keys, argv):
    assert one(keys).command == argv


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$SET ${SET}x $UNSET.", "v vx ."),
        ("${EMPTY:-d} ${EMPTY-d} ${UNSET-d} ${SET:-d}", "d  d v"),
        ("${EMPTY:+r} ${EMPTY+r} ${UNSET+r}", " r "),
        ("${UNSET:-${UNSET:-${SET}}}!", "v!"),
        ("${SET:-${UNSET:?unused}} ${EMPTY?fine}", "v "),
        ("$$SET $${SET} $1 $", "$SET ${SET} $1 $"),
        ("$TRICKY", "$SET"),
    ],
)
def test_variables(one, text, value):
    service = one(f"environment: {{X: '{text}'}}", SET="v", EMPTY="", TRICKY="$SET")
    assert service.args.env == {"X": value}


def test_the_environment_and_its_files(one, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=dot\nOUTER=loses\n")
    (tmp_path / "a.env").write_bytes(
        b"# comment\r\nexport PLAIN = a b # remark\r\nLITERAL='$PLAIN\\n'\n"
        b'QUOTED="$PLAIN\\n\\"two\nlines\\$"\nOUTER\nMISSING\nBOTH=file\nEMPTY=\n'
    )
    service = one(
        "env_file: [a.env, {path: absent.env, required: false}],"
        " environment: {BOTH: own, FROM_DOTENV: null, ABSENT: null, V: 1.10, N: no, T: '22:22'}",
        OUTER="outer",
    )
    assert service.args.env == {
        "PLAIN": "a b",
        "LITERAL": "$PLAIN\\n",
        "QUOTED": 'a b\n"two\nlines$',
        "OUTER": "outer",
        "EMPTY": "",
        "BOTH": "own",
        "FROM_DOTENV": "dot",
        "V": "1.10",
        "N": "no",
        "T": "22:22",
    }


def test_files_merge_in_order(load):
    project = load(
        """
        version: "3.8"
        x-base: &base {image: i, user: base, working_dir: /base}
        services:
          a:
            user: own
            <<: *base
            command: [first, file]
            environment: [KEPT=1, CHANGED=1]
            labels: {old: 1}
            privileged: true
            volumes: ["/outside/1:/data", "/outside/kept:/kept:ro"]
            depends_on: {b: {condition: service_completed_successfully}}
          b: *base
          debug: {image: i, profiles: [debug], privileged: true}
        """,
        """
        services:
          a:
            command: [second]
            environment: {CHANGED: 2}
            labels: !override [new=2]
            privileged: !reset null
            volumes: [{type: bind, source: /outside/2, target: /data}]
            depends_on: [b]
        """,
    )
    assert project.names == ["a", "b"]
    a, b = services_of(project).values()
    assert (a.args.init_user, a.args.workdir, b.args.init_user) == ("own", "/base", "base")
    assert (a.command, b.command) == (["entry", "second"], ["entry", "cmd"])
    assert (a.args.env, a.args.labels) == ({"KEPT": "1", "CHANGED": "2"}, {"new": "2"})
    assert a.args.mounts == [
        Mount("/outside/2", "/data", writable=True),
        Mount("/outside/kept", "/kept"),
    ]
    assert a.depends_on == {"b": "completed"}


def test_limits_health_and_the_callers_defaults(load):
    project = load("""
        services:
          a:
            image: i
            mem_limit: 1.5gb
            shm_size: 268435456
            pids_limit: -1
            labels: {run: forged}
            deploy:
              resources:
                limits: {cpus: "0.5"}
                reservations: {memory: 1g, devices: [{count: 2, capabilities: [gpu]}]}
            healthcheck: {test: [CMD-SHELL, a || b], interval: 1m30s, start_period: 500ms}
            networks: [inner, default]
          inside: {image: i, networks: [inner], healthcheck: {test: x, disable: true}}
          cut: {image: i, network_mode: none}
        networks: {inner: {internal: true}}
        """)
    rules = {"pypi": True}
    a, inside, cut = services_of(
        project, memory_limit_mb=100, network_rules=rules, labels={"run": "1"}
    ).values()
    assert (a.args.memory_limit_mb, inside.args.memory_limit_mb) == (1536, 100)
    assert (a.args.cpu_cores_limit, a.args.shm_size_mb, a.args.pids_limit) == (0.5, 256, None)
    assert (a.args.gpus, a.args.labels) == (Gpus(2), {"run": "1"})
    assert a.health_check == HealthCheck(
        "a || b", interval=90, timeout=30, retries=3, start_period=0.5, start_interval=5
    )
    assert inside.health_check is None
    assert [each.args.network_rules for each in (a, inside, cut)] == [rules, {}, {}]
    assert cut.networks == []


def test_a_host_has_every_address_that_is_listed_for_it(one):
    hosts = one("extra_hosts: ['h:192.0.2.1', 'h=[2001:db8::1]']").files["/etc/hosts"]
    assert hosts.endswith("192.0.2.1\th\n2001:db8::1\th\n")


def test_dsecs_own_keys(one):
    args = one("x-dsec: {microvm: true, disk_limit_mb: 99, protected_paths: [/tests]}").args
    assert isinstance(args, DSecMicroVMRunArgs)
    assert (args.disk_limit_mb, args.protected_paths) == (99, ["/tests"])


def test_harmless_keys_change_nothing(one):
    harmless = (
        "init: true, ports: ['80:80'], expose: [80], restart: always, stop_grace_period: 1s,"
        " cap_add: [SYS_PTRACE], privileged: false, security_opt: ['seccomp=unconfined'],"
        " x-default: true, cap_drop: [ALL], x-dsec: {ignore: [cap_drop]}"
    )
    assert one(harmless) == one("")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("privileged: true", "services.a.privileged"),
        ("cap_add: [NET_ADMIN]", "services.a.cap_add: 'NET_ADMIN'"),
        ("runtime: runsc", "services.a.runtime"),
        ("devices: [/dev/kvm], sysctls: {a: 1}", "services.a.devices, services.a.sysctls"),
        ("comand: typo", "services.a.comand"),
        ("network_mode: host", "services.a.network_mode: 'host'"),
        ("networks: {default: {ipv4_address: 10.0.0.2}}", "networks.default.ipv4_address"),
        ("networks: [nowhere]", "'nowhere' is not defined"),
        ("build: {ssh: [default]}", "services.a.build.ssh"),
        ("deploy: {replicas: 2}", "services.a.deploy.replicas"),
        ("extra_hosts: ['h:host-gateway']", "extra_hosts: 'host-gateway'"),
        ("mem_limit: lots", "services.a.mem_limit: expected a size"),
        ("healthcheck: {test: x, interval: 5}", "healthcheck.interval: expected a duration"),
        ("healthcheck: {test: [curl]}", "healthcheck.test: a list begins with CMD"),
        ("environment: 7, user: [x]", "services.a.user: expected a string"),
        ("env_file: absent.env", "absent.env: it cannot be read"),
        ("depends_on: [b]", "'b', which is not in the group"),
        ("depends_on: [a]", "cycle"),
        ("user: '${WHO:?say who}'", "WHO is required: say who"),
        ("user: '${WHO'", "never closed"),
        ("command: [", "not YAML"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(one, keys, message):
    with pytest.raises(InvalidRequest, match=message):
        one(keys)


@contextlib.contextmanager
def refused_under_cap(message, holds):
    """The SDK reads compose files, so the cap is on this process."""
    with capped(os.getpid(), holds), pytest.raises(InvalidRequest, match=message):
        yield


def test_aliases_expand_only_so_far(load, request):
    def document(value):
        return f"{{services: {{a: {{image: i}}}}, x-a: {value}}}"

    def zeros(count):
        """That many and a few lists, in a few kilobytes."""
        return f"[&a [{'0, ' * 1000}], {'*a, ' * (count // 1000 - 1)}]"

    most = row_of(request.node.name).value
    assert sum(map(len, load(document(zeros(most - 1000))).document["x-a"])) == most - 1000
    load(document("[" * 64 + "]" * 64))
    tenfold = ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(7))
    for value in zeros(most), f"[&a0 0, {tenfold}]", "[" * 65 + "]" * 65, "&loop [*loop]":
        with refused_under_cap("too large or too deep", holds=24):
            load(document(value))


def test_variables_expand_only_so_far(load, one, tmp_path):
    def doubled(times, line="A=$A$A\n"):
        return "A=x\n" + line * times

    too_far = "variables expand to more than 67,108,864 characters"
    dotenv = tmp_path / ".env"
    dotenv.write_text(doubled(20))
    assert len(load("{services: {a: {image: i}}, x-a: $A}").document["x-a"]) == 1 << 20
    with refused_under_cap(too_far, holds=96):
        load("{services: {a: {image: i}}, x-a: [" + "$A, " * 64 + "]}")
    for line in ("A=$A$A\n", 'A="${A}${B:-$A}"\n'):
        dotenv.write_text(doubled(27, line))
        with refused_under_cap(rf"\.env: {too_far}", holds=96):
            one("")

    dotenv.unlink()
    (tmp_path / "more.env").write_text(doubled(25))
    service = "{image: i, env_file: more.env}"
    assert load(f"services: {{a: {service}}}").names == ["a"]
    with refused_under_cap(f"services.b.env_file.*{too_far}", holds=96):
        load(f"services: {{a: {service}, b: {service}}}")


def test_variables_nest_only_so_deep(load, tmp_path):
    def nested(depth, word="x"):
        return "${UNSET:-" * depth + word + "}" * depth

    def value_of(text):
        return load(f"{{services: {{a: {{image: i}}}}, x-a: '{text}'}}").document["x-a"]

    assert value_of(nested(64)) == "x"
    assert value_of(nested(1, nested(63) * 2)) == "xx"
    assert value_of(nested(1, "{$${" * 100 + "}}" * 100)) == "{${" * 100 + "}}" * 100
    too_deep = "variables are nested more than 64 levels deep"
    with pytest.raises(InvalidRequest, match=too_deep):
        value_of(nested(65))
    (tmp_path / ".env").write_text(f"A={nested(100_000)}\n")
    with refused_under_cap(rf"\.env: {too_deep}", holds=24):
        value_of("")


def test_services_cannot_share_what_they_write(load, tmp_path):
    (tmp_path / "folder").mkdir()
    text = "services: {a: {image: i, volumes: ['%s']}, b: {image: i, volumes: ['%s']}}"
    load(text % ("./folder:/x:ro", "./folder:/y:ro"))
    for source in ("./folder", "named"):
        with pytest.raises(InvalidRequest, match="services.b.volumes: .* is shared with 'a'"):
            load(text % (f"{source}:/x:ro", f"{source}:/y"))


def test_only_the_tasks_own_files_are_copied(one, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (tmp_path / "link").symlink_to(outside)
    (tmp_path / "own").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    service = one(
        f"volumes: ['./own:/a', './link:/b', '../{outside.name}:/c', './loop/../link:/d']"
    )
    assert service.uploads == {"/a": tmp_path / "own"}
    assert [each.target for each in service.args.mounts] == ["/b", "/c", "/d"]


def test_only_the_tasks_own_files_and_variables_are_read(one, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "secret").write_text("SECRET=1")
    (tmp_path / "link").symlink_to(outside)
    (tmp_path / "loop").symlink_to("loop")
    for keys, place in (
        (f"env_file: {outside}/secret", "env_file"),
        ("env_file: [{path: link/secret, required: false}]", "env_file"),
        ("env_file: loop/../link/secret", "env_file"),
        ("build: ..", "build.context"),
        ("build: link", "build.context"),
        ("build: {dockerfile: link/secret}", "build.dockerfile"),
    ):
        with pytest.raises(InvalidRequest, match=f"services.a.{place}.* leads outside"):
            one(keys)
    keys = "environment: {A: '${DSEC_TOKEN}', DSEC_TOKEN: null}"
    assert one(keys, DSEC_TOKEN="secret").args.env == {"A": ""}

    (tmp_path / ".env").symlink_to(outside / "secret")
    with pytest.raises(InvalidRequest, match=r"\.env' leads outside"):
        one("")
    document = {"services": {"a": {"build": "link", "environment": ["SECRET"]}}}
    project = compose.load(document, directory=tmp_path, variables={}, root=tmp_path.parent)
    assert services_of(project)["a"].args.env == {"SECRET": "1"}


async def test_a_later_build_does_not_change_a_projects_images(client, small, load, tmp_path):
    project = load("services: {a: {build: .}}")
    images = []
    for run in ("first", "second"):
        (tmp_path / "Dockerfile").write_text(f"FROM {small}\nENV RUN={run}")
        images.append(await project.images(client))
    names = [project.services(each)["a"].args.container_image for each in images]
    found = [(await client.images.inspect(name)).config.env["RUN"] for name in names]
    assert found == ["first", "second"]


async def test_a_project_runs(client, debian, load, tmp_path):
    (tmp_path / "db").mkdir()
    (tmp_path / "db/Other").write_text(
        f"FROM {debian} AS wanted\nARG WORD\nENV WORD=$WORD\nCMD {json.dumps(serve('db'))}\n"
        "FROM scratch"
    )
    (tmp_path / "task").mkdir()
    (tmp_path / "task/data").write_text("copied")
    check = json.dumps(["CMD", *is_serving()])
    project = load(f"""
        services:
          main:
            image: {debian}
            user: nobody
            working_dir: /made/here
            hostname: box
            command: sh -c 'echo $$(whoami) $$PWD $$HOSTNAME $$(cat /task/data) >/state/seen'
            volumes: ["./task:/task", "state:/state"]
            extra_hosts: ["self.test:127.0.0.1"]
            mem_limit: 300m
            links: ["db:linked"]
            depends_on: {{db: {{condition: service_healthy}}}}
            networks: [lab]
          db:
            build: {{context: db, dockerfile: Other, target: wanted, args: [WORD]}}
            image: only-in-this-project
            container_name: named
            healthcheck: {{test: {check}, interval: 50ms, retries: 999}}
            networks: {{lab: {{aliases: [store]}}}}
          cut:
            image: only-in-this-project
            entrypoint: []
            network_mode: none
        networks: {{lab: {{internal: true}}}}
        volumes: {{state: }}
        """, WORD="built")  # fmt: skip
    async with await project.up(client, job="composed") as group:
        main, db, cut = group.values()
        assert (await (await main.process("main")).wait()).ok
        assert await main.read_file("/state/seen") == b"nobody /made/here box copied\n"
        assert await who(main, "db", "store", "linked", "named") == ["db"] * 4
        assert await who(main, "self.test", "localhost", "cut") == ["refused", "refused", "unknown"]
        assert await who(db, "box") == ["refused"]
        assert await who(cut, "db") == ["unknown"]
        assert (await cut.exec(["printenv", "WORD"])).stdout == "built\n"
        assert (await main.info()).spec["memory_limit_mb"] == 300
        assert len(await client.list(job="composed")) == 3
    with pytest.raises(NotFound):
        await client.images.inspect("only-in-this-project")


@pytest.mark.foreign_libc
async def test_missing_images_are_pulled_as_the_policy_says(registry, shelf, load, tmp_path):
    with puller(tmp_path, default_registry=registry.host) as server:
        client = server.client()

        async def digest(policy, name=f"{registry.host}/composed:1"):
            project = load(f"services: {{a: {{image: '{name}', pull_policy: {policy}}}}}")
            return (await project.images(client))["a"].digest

        shelf.add_image("composed:1", [tar_of([file("version", b"1")])])
        with pytest.raises(NotFound):
            await digest("never")
        first = await digest("missing")
        assert await digest("missing", "composed:1") == first
        shelf.add_image("composed:1", [tar_of([file("version", b"2")])])
        assert await digest("missing") == await digest("never") == first
        assert await digest("always") != first
        assert await client.list() == []


async def test_other_names_are_pulled_as_docker_does(client, small, tmp_path, monkeypatch):
    """A name with no host means Docker Hub, so a tag stands in for that pull."""
    pulled = []

    async def import_source(source):
        pulled.append(source)
        return await client.images.tag(small, source.removeprefix("docker://"))

    monkeypatch.setattr(client.images, "import_source", import_source)
    (tmp_path / "Dockerfile").write_text("ARG V\nFROM absent-base:$V\nENV BUILT=yes")
    image = await compose.build_image(client, compose.Build(tmp_path, args={"V": "7"}))
    assert image.config.env["BUILT"] == "yes"
    for _ in range(2):
        await compose.ensure_image(client, "team/absent:8")
    assert pulled == ["docker://absent-base:7", "docker://team/absent:8"]
