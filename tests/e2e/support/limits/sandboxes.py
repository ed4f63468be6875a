"""Specs, commands, files, calls, full VMs, network rules and grades."""

import tarfile

from support.image_archives import file, tar_of
from support.limits.rig import Stream
from support.limits.table import GIB, KIB, MIB, TIB, cuts, in_parts, numbered, path_of, refuses

NO_IMAGE = "no image is named"
NO_SCREEN = "full VM"


@refuses("job has .* bytes", far=MIB)
def name_size(rig, size):
    return rig.create(job="j" * size)


@refuses("max_lifetime must be from")
def duration(rig, seconds):
    return rig.create(max_lifetime=seconds)


@refuses("count must be from", at=NO_IMAGE)
def sandbox_count(rig, count):
    return rig.post("/v1/sandboxes", {"spec": {"container_image": "absent"}, "count": count})


@refuses("memory_limit_mb must be from")
def memory_limit(rig, size):
    return rig.create(memory_limit_mb=size)


@refuses("cpu_cores_limit must be from")
def cpu_limit(rig, count):
    return rig.create(cpu_cores_limit=count)


@refuses("disk_limit_mb must be from", at=NO_IMAGE)
def disk_limit(rig, size):
    return rig.create(container_image="absent", disk_limit_mb=size)


@refuses("pids_limit must be from")
def pids_limit(rig, count):
    return rig.create(pids_limit=count)


@refuses("number of toolkits")
def toolkits(rig, count):
    return rig.create(toolkits=[rig.image] * count)


@refuses("number of labels")
def labels(rig, count):
    return rig.create(labels=dict.fromkeys(numbered(count), ""))


@refuses("label 'a' has", far=MIB)
def label_value(rig, size):
    return rig.create(labels={"a": "v" * size})


@refuses("number of node_labels")
def node_labels(rig, count):
    return rig.create(node_labels=dict.fromkeys(numbered(count), ""))


@refuses("node label 'a' has", far=MIB)
def node_label_value(rig, size):
    return rig.create(node_labels={"a": "v" * size})


@refuses("number of mounts", at="bind_dirs")
def mounts(rig, count):
    return rig.create(mounts=[{"source": str(rig.folder), "target": "/m"}] * count)


@refuses("count of gpus", at=NO_IMAGE)
def gpu_count(rig, count):
    return rig.create(container_image="absent", gpus={"count": count})


@refuses("protected_paths has")
def protected_paths(rig, count):
    return rig.create(protected_paths=dict.fromkeys(numbered(count, "/p{}"), "hidden"))


@refuses("protected_paths has")
def protected_bytes(rig, size):
    parts = in_parts(size - 5, 2000)
    paths = [f"/{number:04}{path_of(part - 5)}" for number, part in enumerate(parts)]
    return rig.create(protected_paths=dict.fromkeys([*paths, "/last"], "hidden"))


@refuses("too many directories", far=2000)
def protected_depth(rig, depth):
    return rig.create(protected_paths={"/d" * depth: "hidden"})


@refuses("a group has at most", fills=True)
def group_members(rig, count):
    with rig.another_sandbox(group={}) as first:
        spec = {"container_image": rig.image, "group": {"beside": first.rpartition("/")[2]}}
        return rig.fill([("POST", "/v1/sandboxes", {"spec": spec})] * (count - 1))


@refuses("number of a member's names")
def member_names(rig, count):
    return rig.create(group={"names": numbered(count)})


@refuses("number of a member's networks")
def member_networks(rig, count):
    return rig.create(group={"networks": numbered(count)})


@refuses("an argument in argv has")
def argument_size(rig, size):
    return rig.exec(argv=["true", "a" * size])


@refuses("the size of argv", far=4 * MIB)
def argv_size(rig, size):
    parts = in_parts(size - len("true") - 9, 100_000)
    return rig.exec(argv=["true", *("a" * (part - 9) for part in parts)])


@refuses("env 'A' has")
def variable_size(rig, size):
    return rig.exec(argv=["true"], env={"A": "v" * (size - len("A="))})


@refuses("the size of env", far=4 * MIB)
def env_size(rig, size):
    parts = enumerate(in_parts(size, 100_000))
    return rig.exec(argv=["true"], env={f"V{n:02}": "v" * (part - 13) for n, part in parts})


@refuses("script has", at=None, far=24 * MIB, holds=128)
def script_size(rig, size):
    return rig.exec(script="#" * size)


def with_stdin(start, size, end):
    return Stream(len(start) + size + len(end), start, b"i", end)


@refuses("the size of stdin", far=95 * MIB, reads=96, holds=400, slow=True)
def stdin_size(rig, size):
    return rig.post(f"{rig.sandbox}/exec", with_stdin(b'{"argv":["true"],"stdin":"', size, b'"}'))


@refuses("max_output_bytes must be from")
def output_limit(rig, size):
    return rig.exec(argv=["true"], max_output_bytes=size)


@refuses("at most 1024 shells", fills=True)
def shells(rig, count):
    with rig.another_sandbox(pids_limit=4096) as sandbox:
        scripts = [{"script": "true", "session": name} for name in numbered(count)]
        return rig.fill(("POST", f"{sandbox}/exec", script) for script in scripts)


@refuses("no terminal left", fills=True)
def terminals(rig, count):
    with rig.another_sandbox(pids_limit=4096) as sandbox:
        spawn = ("POST", f"{sandbox}/processes", {"argv": ["cat"], "terminal": {}})
        return rig.fill([spawn] * count)


@cuts(far=300)
def held_processes(rig, count):
    with rig.another_sandbox() as sandbox:
        held = [("POST", f"{sandbox}/processes", {"argv": ["true"], "held": True})] * count
        assert not rig.fill(held)
        return sum(each["running"] for each in rig.api.call("GET", held[0][1]).json["items"])


@cuts(far=4200, slow=True)
def kept_results(rig, count):
    with rig.another_sandbox() as sandbox:
        for _ in range(count):
            rig.api.call("GET", rig.api.spawn(sandbox, "true") + "/result")
        return len(rig.api.call("GET", f"{sandbox}/processes").json["items"])


@refuses("path has .* bytes", at="^404", far=60 * KIB)
def file_path(rig, size):
    return rig.send("GET", f"{rig.sandbox}/files/stat?path={path_of(size)}")


@refuses("directories deep", far=100_000)
def upload_depth(rig, depth):
    tar = tar_of([file("/".join("d" * depth))])
    return rig.send("PUT", f"{rig.sandbox}/archive?path=/tmp/deep", tar)


@refuses("extension header has", far=4 * GIB)
def upload_header(rig, size):
    header, _ = file("long", type=tarfile.GNUTYPE_LONGNAME, size=size)
    rest = tar_of([file("short")])
    start = header.tobuf(tarfile.USTAR_FORMAT) + b"name"
    tar = Stream(512 + size + -size % 512 + len(rest), start, b"\0", rest)
    return rig.send("PUT", f"{rig.sandbox}/archive?path=/tmp/long", tar)


@refuses("cannot list .* over", at=None, step=10_000, fills=True)
def listing(rig, count):
    with rig.another_sandbox() as sandbox:
        rig.api.shell(sandbox, f"mkdir /d && cd /d && seq {count} | xargs touch")
        return rig.send("GET", f"{sandbox}/files/list?path=/d")


@refuses("number of files", far=50_000)
def call_files(rig, count):
    return rig.call(files=[{"path": name} for name in numbered(count)])


@refuses("number of fetch_files", far=50_000)
def call_fetch_files(rig, count):
    return rig.call(fetch_files=numbered(count))


@refuses("bytes of fetch_files", at=None, far=TIB)
def call_fetched_bytes(rig, size):
    return rig.call(command=["truncate", "-s", str(size), "out"], fetch_files=["out"])


@refuses("the size of stdin", at=None, far=95 * MIB, reads=96, holds=400, slow=True)
def call_stdin(rig, size):
    return rig.post(
        "/v1/fncalls", with_stdin(b'{"spec":{"command":["true"],"stdin":"', size, b'"}}')
    )


@refuses("max_output_bytes must be from")
def call_output_limit(rig, size):
    return rig.call(max_output_bytes=size)


@refuses("pids_limit must be from")
def call_pids(rig, count):
    return rig.call(pids_limit=count)


@refuses("stack_limit_mb must be from")
def call_stack(rig, size):
    return rig.call(stack_limit_mb=size)


@refuses("bytes that the compiler made", at=None, far=TIB)
def compiled_bytes(rig, size):
    return rig.call(command=[], language="compiled", code=f"truncate -s {size} made")


@refuses("files that the compiler made", at=None, far=30_000, slow=True)
def compiled_files(rig, count):
    return rig.call(command=[], language="compiled", code=f"seq {count} | xargs touch")


def judge(rig, digests):
    spec = {"command": ["false"], "container_image": rig.image}
    return rig.post("/v1/judge", {"spec": spec, "cases": digests, "stop_on_failure": True})


def store_cases(rig, count):
    return rig.post("/v1/cases", b'{"items":[{}' + b",{}" * (count - 1) + b"]}")


@refuses("a list must have from 1", far=300_000, holds=96)
def listed_cases(rig, count):
    return store_cases(rig, count)


@refuses("there are over .* cases", at=None, step=1000, far=1_000_000)
def judged_cases(rig, count):
    assert not store_cases(rig, 1000)
    return judge(rig, [rig.reply.json["digest"]] * (count // 1000))


@refuses("number of lists of cases")
def case_lists(rig, count):
    assert not store_cases(rig, 1)
    return judge(rig, [rig.reply.json["digest"]] * count)


def create_vm(rig, **hardware):
    return rig.create(container_image="absent", backend="fullvm", fullvm=hardware)


def send_input(rig, *actions, delay=0):
    return rig.post(f"{rig.sandbox}/input", {"actions": actions, "delay": delay})


@refuses("disk_size_mb must be from", at=NO_IMAGE, step=MIB)
def vm_disk(rig, size):
    return create_vm(rig, disk_size_mb=size // MIB)


@refuses("cloud_init has", at=NO_IMAGE, far=4 * MIB)
def cloud_init(rig, size):
    return create_vm(rig, cloud_init="#" * size)


@refuses("screen_width must be from", at=NO_IMAGE)
def screen_width(rig, pixels):
    return create_vm(rig, screen_width=pixels)


@refuses("screen_height must be from", at=NO_IMAGE)
def screen_height(rig, pixels):
    return create_vm(rig, screen_height=pixels)


@refuses("number of actions", at=NO_SCREEN, far=40_000)
def input_actions(rig, count):
    return send_input(rig, *[{"kind": "click"}] * count)


@refuses("count must be from", at=NO_SCREEN)
def action_count(rig, count):
    return send_input(rig, {"kind": "click", "count": count})


@refuses("delay must be from", at=NO_SCREEN)
def stroke_delay(rig, seconds):
    return send_input(rig, {"kind": "click"}, delay=seconds)


@refuses("number of strokes", at=NO_SCREEN)
def input_strokes(rig, count):
    return send_input(rig, *({"kind": "click", "count": part} for part in in_parts(count, 1000)))


@refuses("strokes times the delay", at=NO_SCREEN)
def input_delay(rig, seconds):
    return send_input(rig, {"kind": "type", "text": "a" * seconds}, delay=1)


@refuses("the size of text", at=NO_SCREEN)
def typed_text(rig, size):
    return send_input(rig, {"kind": "type", "text": "a" * size})


@refuses("the size of text", at=NO_SCREEN, far=4 * MIB)
def console_text(rig, size):
    return send_input(rig, {"kind": "console", "text": "a" * size})


@refuses("wait must be from", at=NO_SCREEN)
def console_wait(rig, seconds):
    return rig.send("GET", f"{rig.sandbox}/console?wait={seconds}")


@refuses("keys can be pressed together", at=NO_SCREEN, far=26)
def chord(rig, count):
    return send_input(rig, {"kind": "press", "keys": "+".join(map(chr, range(97, 97 + count)))})


def set_network(rig, **rules):
    with rig.another_sandbox() as sandbox:
        return rig.send("PUT", f"{sandbox}/network", rules)


@refuses("domains has .* entries")
def domain_rules(rig, count):
    return set_network(rig, domains=numbered(count, "n{}.test"))


@refuses("cidrs has .* entries")
def cidr_rules(rig, count):
    return set_network(rig, cidrs=["0.0.0.0/0:9"] * count)


@refuses("services has .* entries", at="no service")
def service_rules(rig, count):
    return set_network(rig, services={name: {} for name in numbered(count)})


@refuses("number of network_rules")
def short_rules(rig, count):
    return rig.create(network_rules=dict.fromkeys(numbered(count), False))


@refuses("before has .* bytes", far=MIB)
def rule_size(rig, size):
    before = "2024-05-01T12:00:00.".ljust(size - 1, "0") + "Z"
    return set_network(rig, services={"pypi": {"before": before}})


@refuses("deny_packages has", far=100_000)
def denied_packages(rig, count):
    return set_network(rig, services={"pypi": {"deny_packages": numbered(count)}})


@refuses("include has .* globs")
def globs(rig, count):
    return rig.post(f"{rig.sandbox}/changes", {"include": numbered(count, "/g{}/*")})


@refuses("files has .* paths", at=None, far=50_000)
def grade_files(rig, count):
    return rig.grade(files=[{"path": path} for path in numbered(count, "/f{}")])


@refuses("files has .* bytes", at=None, far=95 * MIB, reads=96, holds=400, slow=True)
def grade_file_bytes(rig, size):
    start = b'{"command":{"argv":["true"]},"files":[{"path":"/f","content":"'
    return rig.post(f"{rig.sandbox}/grade", with_stdin(start, size, b'"}]}'))


@refuses("fetch has .* paths")
def grade_fetch(rig, count):
    return rig.grade(fetch=numbered(count, "/f{}"))


@refuses("patch", at=None, far=GIB)
def patch_size(rig, size):
    with rig.another_sandbox() as sandbox:
        rig.api.shell(sandbox, f"truncate -s {size} /large")
        return rig.post(f"{sandbox}/changes", {"patch": True})


@cuts(far=2000)
def event_subject(rig, size):
    with rig.another_sandbox() as sandbox:
        assert not rig.post(
            f"{sandbox}/exec", {"script": "echo 123 #".ljust(size, "s"), "max_output_bytes": 1}
        )
        (event,) = rig.api.call("GET", f"{sandbox}/events").json["items"]
        return len(event["subject"])


@cuts(far=GIB)
def judged_output(rig, size):
    """The cases have equal shares, so the first one tells, and the others need not run."""
    count = 1024
    share = size // count // 2
    assert not store_cases(rig, count)
    script = f"yes | head -c {share}; yes | head -c {share} >&2"
    spec = {"command": ["sh", "-c", script], "container_image": rig.image}
    request = {"spec": spec, "cases": [rig.reply.json["digest"]], "stop_on_failure": True}
    assert not rig.post("/v1/judge", {**request, "keep_output_bytes": share})
    run = rig.reply.json["cases"][0]["run"]
    return count * len(run["stdout"] + run["stderr"])


@refuses("attributes pass 512 MiB", at=None, far=2 * GIB, holds=640, slow=True)
def snapshot_metadata(rig, size):
    with rig.another_sandbox(disk_limit_mb=1024) as sandbox:
        count = size // (512 * KIB) + 1
        rig.api.shell(sandbox, f"mkdir /s && cd /s && seq {count} | xargs truncate -s 256M")
        return rig.post(f"{sandbox}/fork", {})
