"""No call sees or affects another, earlier or at the same time, or the warm interpreter."""

import asyncio
import json
import textwrap

import pytest

pytestmark = pytest.mark.parametrize("warm", [True, False], ids=["warm", "fresh"])

PRELUDE = """
import ctypes, json, os, resource, signal, socket, subprocess, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def attempt(action):
    try:
        action()
        return True
    except OSError:
        return False
def write(path, text="x"):
    with open(path, "w") as file:
        file.write(text)
def bind(family, address):
    made = socket.socket(family)
    made.bind(address)
    made.listen()
    return made
"""

# All that a call can find out about its surroundings, but for counters.
SURVEY = """
import builtins, math
def listed(path):
    return sorted(os.listdir(path))
def text(path):
    with open(path) as file:
        return file.read()
folders = ("/", "/tmp", "/root", ".", "/dev", "/dev/shm", "/dev/mqueue", "/proc/net")
print(json.dumps({
    "files": [listed(path) for path in folders],
    "modes": [os.stat(path).st_mode for path in (*folders, "/dev/null", "/proc/self/exe")],
    "passwd": text("/etc/passwd"),
    "processes": [name for name in listed("/proc") if name.isdigit()] == [str(os.getpid())],
    "descriptors": listed("/proc/self/fd"),
    "ipc": [text(f"/proc/sysvipc/{kind}") for kind in ("shm", "sem", "msg")],
    "sockets": [text(f"/proc/net/{kind}") for kind in ("tcp", "udp", "unix")],
    "port": attempt(lambda: bind(socket.AF_INET, ("127.0.0.1", 80)).close()),
    "name": attempt(lambda: bind(socket.AF_UNIX, "\\0name").close()),
    "modules": [math.pi, repr(builtins.len), json.dumps([]), sys.getrecursionlimit()],
    "process": [os.nice(0), os.umask(0), resource.getrlimit(resource.RLIMIT_NOFILE),
                text("/proc/self/oom_score_adj"), socket.gethostname(), dict(os.environ)],
}))
"""

TRACES = {
    "files": """
        for path in ("/left", "/tmp/left", "/root/left", "left", "/dev/shm/left", "/etc/passwd"):
            write(path)
        for path in ("/", "/dev/shm"):
            os.chmod(path, 0o700)
        """,
    "modules": """
        import builtins, math
        math.pi = builtins.len = json.dumps = 3
        sys.setrecursionlimit(99)
        os.environ["LEFT"] = "1"
        os.nice(5)
        """,
    "processes": "subprocess.Popen(['sleep', '99'], start_new_session=True)",
    "shared memory": "assert libc.shmget(7, 4096, 0o1666) >= 0",
    "semaphores": "assert libc.semget(7, 1, 0o1666) >= 0",
    "messages": "assert libc.msgget(7, 0o1666) >= 0",
    "queues": "assert libc.mq_open(b'/left', os.O_CREAT | os.O_RDWR, 0o666, None) >= 0",
    "a closed connection": """
        server = bind(socket.AF_INET, ("127.0.0.1", 80))
        client = socket.create_connection(("127.0.0.1", 80))
        server.accept()[0].close()
        """,
    "sockets that hold each other": """
        one, other = socket.socketpair()
        named = bind(socket.AF_UNIX, "\\0name")
        socket.send_fds(one, [b"x"], [one.fileno(), other.fileno(), named.fileno()])
        """,
}

FORBIDDEN = """
results = {name: attempt(action) for name, action in {
    "see the parent": lambda: os.stat("/proc/1/status"),
    "read its memory": lambda: open("/proc/1/mem", "rb").close(),
    "limit it": lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (9, 9)),
    "slow it": lambda: os.setpriority(os.PRIO_PROCESS, 1, 9),
    "move it": lambda: os.sched_setaffinity(1, os.sched_getaffinity(0)),
    "leave the root": lambda: os.chroot("/tmp"),
    "add to /dev": lambda: write("/dev/left"),
    "change a device": lambda: os.chmod("/dev/null", 0),
    "change the queues": lambda: os.chmod("/dev/mqueue", 0),
    "change /proc": lambda: os.chmod("/proc/net/dev", 0),
    "set a sysctl": lambda: write("/proc/sys/net/ipv4/tcp_syncookies", "0"),
    "rename the host": lambda: socket.sethostname("left"),
    "open a raw socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, 1),
}.items()}
results["trace the parent"] = libc.ptrace(0x4206, 1, 0, 0) == 0
results["make a user namespace"] = libc.unshare(0x10000000) == 0
results["have a network"] = len(socket.if_nameindex()) > 1
attempt(lambda: os.chmod("/proc/self/exe", 0o700))
for number in range(1, 65):
    attempt(lambda: os.kill(1, number))
print([name for name, worked in results.items() if worked])
"""


@pytest.fixture
def run(call, warm):
    async def run_python(code):
        result = await call(PRELUDE + textwrap.dedent(code), warm=warm, run_timeout=100)
        assert result.ok, result.stderr
        return result.stdout

    return run_python


async def after_it_in_its_slot(run, first, second):
    """Runs both on every slot that is in use. A slot that is kept gives pids above its first."""
    for _ in range(3):
        await run(first)
    return [await run(second) for _ in range(3)]


async def test_slots_are_used_again(run):
    """Or the tests below would show nothing."""
    pids = [int(await run("print(os.getpid())")) for _ in range(10)]
    assert max(pids) > min(pids)


async def test_nothing_of_an_earlier_call_is_left(run):
    clean = json.loads(await run(SURVEY))
    assert clean["processes"] and clean["port"] and clean["name"]
    assert clean["descriptors"] == ["0", "1", "2", "3"]
    for name, trace in TRACES.items():
        for survey in await after_it_in_its_slot(run, trace, SURVEY):
            assert json.loads(survey) == clean, name


async def test_a_call_has_no_power_over_its_parent_or_its_slot(run):
    clean = await run(SURVEY)
    assert await run(FORBIDDEN) == "[]\n"
    assert await after_it_in_its_slot(run, FORBIDDEN, SURVEY) == [clean] * 3


async def test_nothing_of_a_running_call_is_seen(run):
    clean = await run(SURVEY)
    holder = "".join(textwrap.dedent(TRACES[name]) + "\n" for name in TRACES if name != "modules")
    locker = (
        "import fcntl; held = open('/bin/sh'); fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    )
    holding = asyncio.create_task(run(f"{holder}{locker}time.sleep(1.5)"))
    surveys = set()
    while not holding.done():
        surveys.add(await run(SURVEY))
        await run(f"{locker}attempt(lambda: os.kill(-1, 9))")
        await asyncio.sleep(0.1)
    await holding
    assert surveys == {clean}


@pytest.mark.core
async def test_files_and_ipc_objects_do_not_outlast_a_call(call, warm):
    look = "import os\nprint(os.path.exists('/left'), len([*open('/proc/sysvipc/shm')]))\n"
    leave = "open('/left', 'w').close()\nif input(): os.system('ipcmk -M 4096 >&2')"
    for makes_ipc in ("\n", "yes\n", "\n"):
        run = await call(look + leave, stdin=makes_ipc, warm=warm, run_timeout=100)
        assert (run.ok, run.stdout) == (True, "False 1\n"), run.stderr
