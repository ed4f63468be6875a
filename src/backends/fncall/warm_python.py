"""Makes an image's Python into a warm starter. It runs in place of a call's script, under the same
name and arguments, so each child finds `sys` and `__main__` as a fresh interpreter would have them.

It suits Python 3.7 and later. src/starter/python_module.cpp calls the methods of `Steps`.
"""

from __future__ import annotations

import _imp
import _thread
import _weakref
import atexit
import builtins
import gc
import io
import os
import sys

# A script may replace a builtin.
globals()["__builtins__"] = dict(vars(builtins))

FOLDER = ".warm"

# `random` reseeds itself after a fork. These do not.
SEEDED_AT_IMPORT = ("numpy.random", "sympy.core.random", "torch")

MOST_LISTED_BLOCKS = 1_000_000

GENERATOR: type = type(_ for _ in ())
BUILTIN_FUNCTION: type = type(len)


def import_all(names: list[str]) -> None:
    for name in names:
        try:
            __import__(name)
        except ModuleNotFoundError as error:
            # A script that imports it gets the same error. Any other may have left half a package.
            if error.name is None or not f"{name}.".startswith(f"{error.name}."):
                raise


def check_nothing_is_shared() -> None:
    """Whatever a fork does not copy would join the calls to each other."""
    # Thread pools, such as OpenBLAS's, end before a fork.
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    if len(os.listdir("/proc/self/task")) > 1:
        sys.exit("the imports left a thread running")
    if [name for name in os.listdir("/proc") if name.isdigit()] != ["1"]:
        sys.exit("the imports left a process running")
    # The three streams, the starter's socket, and the listing's own.
    if len(os.listdir("/proc/self/fd")) > 5:
        sys.exit("the imports left a file open")
    with open("/proc/self/smaps") as lines:
        # Shared, and perhaps writable.
        if any(line.startswith("VmFlags") and {"sh", "mw"} <= {*line.split()} for line in lines):
            sys.exit("the imports left shared memory")


def renew_main(names: dict[str, object]) -> None:
    """Our own exception holds the old globals, so an exit would not finalize them."""
    old, new = sys.modules["__main__"], type(sys)("__main__")
    vars(new).update(names)
    sys.modules.update({name: new for name, module in sys.modules.items() if module is old})


def may_finalize(kind: type) -> bool:
    if kind is io.BytesIO or kind is io.StringIO:
        return False
    return hasattr(kind, "__del__") or kind is _weakref.ref or issubclass(kind, type)


def has_finalizer(thing: object) -> bool:
    if type(thing) is GENERATOR:
        return getattr(thing, "gi_frame", None) is not None
    if type(thing) is _weakref.ref:
        return type(thing.__callback__) not in (type(None), BUILTIN_FUNCTION)
    if issubclass(type(thing), type):
        # Its instances may be hidden from the collector.
        return "__del__" in vars(thing)
    return True


def may_have_finalizers() -> bool:
    # A list of so many would take memory that the script may not have left.
    if sys.getallocatedblocks() > MOST_LISTED_BLOCKS:
        return True
    made = gc.get_objects()
    kinds = set(filter(may_finalize, set(map(type, made))))
    return bool(kinds) and any(has_finalizer(thing) for thing in made if type(thing) in kinds)


class Steps:
    def __init__(self) -> None:
        self.excepthook = sys.excepthook
        # Newer versions take __file__ out before they call the hook.
        self.names_in_main = dict(vars(sys.modules["__main__"]))
        self.has_hidden_objects = False
        self.reseeds = [sys.modules[name].seed for name in SEEDED_AT_IMPORT if name in sys.modules]

    def settle(self) -> object:
        """In the parent, last. Gives the script's path."""
        sys.excepthook = self.excepthook
        for name in ("last_exc", "last_type", "last_value", "last_traceback"):
            vars(sys).pop(name, None)
        renew_main(self.names_in_main)
        sys.path_importer_cache.pop(sys.path[0], None)
        if "linecache" in sys.modules:
            sys.modules["linecache"].clearcache()
        sys.stdout.flush()
        sys.stderr.flush()
        gc.collect()
        # A child's collections then copy none of these pages, and list only the child's objects.
        freeze = gc.freeze
        freeze()

        def freeze_for_the_script() -> None:
            self.has_hidden_objects = True
            freeze()

        gc.freeze = freeze_for_the_script
        return sys.modules["__main__"].__file__

    def begin(self) -> None:
        for reseed in self.reseeds:
            reseed()

    def status_of(self, ending: SystemExit) -> int:
        code = ending.code
        if code is None:
            return 0
        if isinstance(code, int):
            return code & 255 if -(2**63) <= code < 2**63 else 255
        print(code, file=sys.stderr or sys.__stderr__)
        return 1

    def wind_up(self) -> bool:
        """Begins as the interpreter's exit does. True if the rest would only free memory.

        That rest writes to every page, and so would cost more than a small program does.
        """
        is_done = False
        try:
            if "threading" in sys.modules:
                sys.modules["threading"]._shutdown()
            atexit._run_exitfuncs()
            self.flush()
            is_done = not (self.has_hidden_objects or _thread._count() or may_have_finalizers())
        finally:
            if not is_done:
                gc.unfreeze()
        return is_done

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()


class StarterSpec:
    name = "starter"
    origin = f"{FOLDER}/starter.so"


def main() -> None:
    with open(f"{FOLDER}/imports") as names:
        wanted = names.read().split()
    import_all(wanted)
    check_nothing_is_shared()
    sys.excepthook = Steps()  # type: ignore[assignment]
    try:
        _imp.create_dynamic(StarterSpec)  # type: ignore[arg-type]
    finally:
        if type(sys.excepthook) is not BUILTIN_FUNCTION:
            sys.excepthook = sys.__excepthook__


main()
