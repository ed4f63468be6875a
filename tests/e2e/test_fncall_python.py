"""A program that is forked from the warm interpreter behaves as under `python main.py`."""

import asyncio
import textwrap

import pytest

IS_WARM = "import sys; print('statistics' in sys.modules)"

PROGRAMS = {
    "main": """
        import sys
        print(__name__, __file__, __doc__, __package__, __spec__, type(__loader__), sorted(globals()))
        print(sys.argv, sys.orig_argv, sys.path, sys.executable, sys.flags, sys.modules[__name__])
        print(sys.excepthook is sys.__excepthook__, hasattr(sys, "last_value"), sys.exc_info())
        print(sys._getframe().f_back, open("/proc/self/cmdline").read(), type(__builtins__))
        """,
    "environment": """
        import gc, locale, os, signal
        print(sorted(os.environ.items()), os.getcwd(), os.listdir(), os.getresgid(), gc.isenabled())
        print(locale.getlocale(), [signal.getsignal(number) for number in range(1, 32)])
        print([line for line in open("/proc/self/status") if line.startswith(("Sig", "Cap"))][3:])
        """,
    "streams": """
        import io, os, sys
        for each in (sys.stdin, sys.stdout, sys.stderr):
            print(each, each.errors, each.seekable(), each.line_buffering, each.write_through)
        print(os.read(0, os.fstat(0).st_size), open("/dev/stdin").read(), "é€")
        """,
    "input": "print(input()); print(input()); input()",
    "traceback": "def f():\n    1 / 0\ntry:\n    f()\nexcept Exception as e:\n    raise KeyError from e",
    "stack": "import traceback, warnings; traceback.print_stack(); warnings.warn('w', stacklevel=2)",
    "syntax error": "print(1)\ndef (",
    "bad encoding": b"print('\xff')",
    "declared encoding": b"# coding: latin-1\r\nprint('\xe9')\r\n",
    "byte order mark": b"\xef\xbb\xbfprint(1)",
    "empty": "",
    "depth": """
        def depth(n):
            try:
                return depth(n + 1)
            except RecursionError:
                return n
        print(depth(0))
        """,
    **{
        f"exit({code})": f"print('a', end=''); exit({code})"
        for code in ("", "0", "3", "256", "-1", "True", "2**70", "'text'", "(1, 2)", "0.0")
    },
    "os._exit": "import os; print('lost'); os._exit(4)",
    "interrupt": "import os, time; print('a'); os.kill(os.getpid(), 2); time.sleep(9)",
    "abort": "import os; print('lost'); os.abort()",
    "hook": "import sys; sys.excepthook = lambda *a: print('hook', a[0]); raise KeyError",
    "atexit": """
        import atexit
        atexit.register(print, "first")
        atexit.register(lambda: print("last"))
        raise SystemExit(2)
        """,
    "thread": """
        import threading, time
        print(threading.main_thread() is threading.current_thread())
        threading.Thread(target=time.sleep, args=[99], daemon=True).start()
        threading.Thread(target=lambda: time.sleep(0.1) or print("late")).start()
        """,
    "large stack": """
        import sys, threading
        sys.setrecursionlimit(10**6)
        threading.stack_size(1 << 27)
        def f(n):
            return n and 1 + f(n - 1)
        threading.Thread(target=lambda: print(f(10**5))).start()
        """,
    "executor": """
        import concurrent.futures, time
        concurrent.futures.ThreadPoolExecutor().submit(lambda: time.sleep(0.1) or print("late"))
        """,
    **{
        f"multiprocessing by {method}": f"""
            import multiprocessing
            def square(n):
                return n * n
            if __name__ == "__main__":
                with multiprocessing.get_context("{method}").Pool(2) as pool:
                    print(pool.map(square, range(5)))
            """
        for method in ("fork", "spawn")
    },
    "fork": "import os\nif child := os.fork(): print(os.waitpid(child, 0)[1])\nelse: exit(3)",
    "unclosed file": "out = open('out', 'w'); out.write('kept')\ndef cycle(): pass",
    "unclosed file and exit": "def main():\n  out = open('out', 'w'); out.write('kept'); exit()\nmain()",
    "unclosed file and error": "def main():\n  out = open('out', 'w'); out.write('kept'); 1/0\nmain()",
    "frozen file": "import gc; out = open('out', 'w'); out.write('kept'); gc.freeze()",
    "one pipe": "import os; os.dup2(2, 1); print('first'); exit('last')",
    "no stderr": "import sys; sys.stderr = None; exit('why')",
    "own stdout": "out = open(1, 'w'); out.write('kept')",
    "replaced stdout": "import io, sys; print('a'); sys.stdout = io.StringIO(); print('b')",
    "closed stdout": "import os; print('lost'); os.close(1)",
    "C's stdout": "import ctypes; ctypes.CDLL(None).printf(b'kept')",
    "destructor": "class A:\n  def __del__(self): print('gone')\na = A(); a.cycle = a",
    "destructor with slots": "class A:\n  __slots__ = ()\n  def __del__(self): print('gone')\na = A()",
    "generator": "def g():\n  try: yield\n  finally: print('closed')\nheld = g(); next(held)",
    "finalizer": "import weakref\nclass A: pass\na = A(); weakref.finalize(a, print, 'gone')",
    "replaced builtins": "import builtins; print(1); builtins.set = builtins.map = None",
    "tracer": "import sys; sys.settrace(lambda *a: print(a[1]))\ndef f(): pass\nf()",
    "unittest": """
        import unittest
        class T(unittest.TestCase):
            def test(self): print("ran")
        unittest.main(testRunner=unittest.TextTestRunner(open("/dev/null", "w")))
        """,
    "own module": "open('helper.py', 'w').write('x = 5'); import helper; print(helper.x)",
    "asyncio": "import asyncio; asyncio.run(asyncio.sleep(0)); print('ok')",
}


@pytest.mark.core
async def test_the_two_ways_differ(call):
    assert (await call(IS_WARM)).stdout == "True\n"
    assert (await call(IS_WARM, warm=False)).stdout == "False\n"


@pytest.mark.parametrize("toolkits", [[], pytest.param(["python"], marks=pytest.mark.release_only)])
async def test_warm_and_fresh_give_the_same(server, client, call, toolkits):
    toolkits = [server.image(name) for name in toolkits]
    probe = await call(f"{IS_WARM}; print(sys.version_info >= (3, 14))", toolkits=toolkits)
    assert probe.stdout.split() == ["True", str(bool(toolkits))]

    async def observe(code, warm):
        code = code if isinstance(code, bytes) else textwrap.dedent(code)
        result = await client.run_fncall(
            code=code,
            toolkits=toolkits,
            warm=warm,
            stdin="one\ntwo",
            fetch_files=["out"],
            run_timeout=60,
        )
        run = result.run
        assert run.outcome != "timed_out"
        return run.outcome, run.exit_code, run.stdout, run.stderr, result.files

    async def observe_all(warm):
        seen = await asyncio.gather(*(observe(code, warm) for code in PROGRAMS.values()))
        return dict(zip(PROGRAMS, seen, strict=True))

    warm, fresh = await observe_all(True), await observe_all(False)
    assert fresh["unclosed file"][-1] == {"out": b"kept"}
    assert fresh["multiprocessing by spawn"][2] == "[0, 1, 4, 9, 16]\n"
    assert {name: (warm[name], fresh[name]) for name in warm if warm[name] != fresh[name]} == {}


async def test_what_a_start_would_read_makes_it_fresh(call):
    assert (await call("import json; print(json.x)", files={"json.py": "x = 1"})).stdout == "1\n"
    assert (await call("assert False", env={"PYTHONOPTIMIZE": "1"})).ok


async def test_random_numbers_differ_between_calls(call):
    code = "import random, tempfile, uuid; print(random.random(), uuid.uuid4(), tempfile.mktemp())"
    lines = [(await call(code)).stdout.split() for _ in range(6)]
    assert [len(set(column)) for column in zip(*lines, strict=True)] == [6, 6, 6]


async def test_imports_that_would_join_calls_leave_the_interpreter_fresh(make_server, tmp_path):
    sharing = {
        "memory": "import mmap; held = mmap.mmap(-1, 4096)",
        "file": "held = open('/etc/passwd')",
        "thread": "import threading, time\n"
        "threading.Thread(target=time.sleep, args=[999], daemon=True).start()",
        "process": "import os, time\nos.fork() or time.sleep(999)",
        "error": "raise RuntimeError('an error')",
    }
    modules = tmp_path / "usr/lib/python3/dist-packages"
    modules.mkdir(parents=True)
    for name, code in {**sharing, "nothing": ""}.items():
        (modules / f"leaves_{name}.py").write_text(code)
    warm = {"imports_if_named": [f"leaves_{name}" for name in (*sharing, "nothing", "absent")]}
    server = make_server(fncall={"languages": {"python": {"warm": warm}}})
    server.image("debian")
    async with server.client() as client:
        await client.images.import_source(str(tmp_path), "modules")
        for name in (*sharing, "nothing", "absent"):
            result = await client.run_fncall(
                code=f"{IS_WARM} # leaves_{name}", toolkits=["modules"]
            )
            assert result.run.stdout == f"{name not in sharing}\n", name
    for reason in ("shared memory", "a file open", "a thread running", "a process", "an error"):
        assert reason in server.log
