"""What the checks share. Their environment has no pytest."""

import contextlib
import os
import re
import time

import httpx


@contextlib.contextmanager
def raises(kind, pattern=""):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), repr(error)
    else:
        raise AssertionError(f"no {kind.__name__}")


def same(got, wanted):
    assert got == wanted, f"{got!r:.2000} is not {wanted!r:.2000}"


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def http(method, url, **options):
    """A path is the door's."""
    whole = os.environ["E2B_API_URL"] + url if url.startswith("/") else url
    with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
        return client.request(method, whole, **options)


def at_host(sandbox, port, path="/", **headers):
    """What a client sends once DNS has led that host to the door."""
    return http("GET", path, headers={"Host": sandbox.get_host(port), **headers})
