"""SandboxFusion's /run_code, through its own client and through verl's reward function."""

import base64
import concurrent.futures
import importlib
import os
import re
import signal
import sys
import types
from pathlib import Path

import pytest
import requests

from support.footprint import read_text
from support.limits.rig import capped
from support.waiting import wait_until

VERL = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / "verl/verl"
RESULT_FIELDS = {"status", "execution_time", "return_code", "stdout", "stderr"}


@pytest.fixture
def url(sync_client, debian):
    return sync_client.run_code_url()


@pytest.fixture
def verl(monkeypatch):
    """Its reward function as installed, without the packages above it, which import a trainer."""
    assert VERL.is_dir(), f"{VERL} is missing: run scripts/test e2e"
    parent = types.ModuleType("verl_rewards")
    parent.__path__ = [str(VERL / "utils/reward_score")]
    monkeypatch.setitem(sys.modules, parent.__name__, parent)
    return importlib.import_module(f"{parent.__name__}.sandbox_fusion")


def post(url, headers=None, **body):
    return requests.post(url, json={"language": "python", **body}, headers=headers, timeout=120)


def test_the_reply_has_sandboxfusions_fields(url):
    reply = post(url, code="print(1)", stdin=None, memory_limit_MB=-1, unknown=1).json()
    run = reply.pop("run_result")
    assert reply == {
        "status": "Success",
        "message": "",
        "compile_result": None,
        "executor_pod_name": None,
        "files": {},
    }
    assert run.keys() == RESULT_FIELDS and run.pop("execution_time") > 0
    assert run == {"status": "Finished", "return_code": 0, "stdout": "1\n", "stderr": ""}


def test_each_ending_has_its_status(url):
    def ending(code, **more):
        reply = post(url, code=code, **more).json()
        run = reply["run_result"]
        return reply["status"], run["status"], run["return_code"], run["stdout"]

    assert ending("exit(3)") == ("Failed", "Finished", 3, "")
    hang = "print('a', flush=True); import time; time.sleep(99)"
    assert ending(hang, run_timeout=0.5) == ("Failed", "TimeLimitExceeded", None, "a\n")
    assert ending("b'x' * 2**28", memory_limit_MB=64) == ("Failed", "Finished", 137, "")
    assert ending(r"import os; os.write(1, b'\xff')") == ("Success", "Finished", 0, "\ufffd")
    assert ending("print('x' * 2_000_000)")[3] == "x" * 2_000_000 + "\n"

    missing = post(url, code="", language="go").json()
    assert (missing["status"], missing["compile_result"]) == ("SandboxError", None)
    assert "golang-go" in missing["message"]
    for bad in ({}, {"code": "", "language": "cobol"}, {"code": "", "files": {"a": "!"}}):
        assert post(url, **bad).status_code == 422


def test_sandboxfusions_client(url):
    import sandbox_fusion

    request = sandbox_fusion.RunCodeRequest(
        language="python",
        code="open('out', 'wb').write(open('in/a', 'rb').read()[::-1]); print(input())",
        stdin="line",
        files={"in/a": base64.b64encode(b"\xff\x00").decode(), "left out": None},
        fetch_files=["out", "absent"],
    )
    reply = sandbox_fusion.run_code(request, url.removesuffix("/run_code"), max_attempts=1)
    assert (reply.status.value, reply.run_result.stdout) == ("Success", "line\n")
    assert reply.files == {"out": base64.b64encode(b"\x00\xff").decode()}


def test_verls_reward_function(url, verl):
    def score(code, timeout=60, **cases):
        reward, details = verl.compute_score(
            url, None, 1024, f"```python\n{code}\n```", cases, timeout=timeout
        )
        return reward, [each["status"] for each in details]

    sums = {"inputs": ["1 2", "3 4"], "outputs": ["3", "7"]}
    assert score("print(sum(map(int, input().split())))", **sums) == (1, ["success"] * 2)
    assert score("print(3)", **sums) == (0.5, ["success", "wrong_answer"])
    assert score("1 / 0", **sums) == (0, ["runtime_error"] * 2)
    assert score("import time; time.sleep(99)", timeout=1, **sums) == (0, ["timeout"] * 2)
    method = "class Solution:\n  def total(self, a, b): return [a + b]"
    assert score(method, inputs=["1\n2"], outputs=["[3]"], fn_name="total") == (1, ["success"])


def test_128_at_once_are_all_answered(url):
    with concurrent.futures.ThreadPoolExecutor(128) as pool:
        replies = pool.map(lambda n: post(url, code=f"print({n})").json(), range(128))
    assert [reply["run_result"]["stdout"] for reply in replies] == [f"{n}\n" for n in range(128)]


def test_the_secret_is_good_for_this_route_alone(url, server, cli):
    assert cli("run-code-url").stdout == url + "\n"
    secret = url.split("/")[-2]
    plain = f"{server.url}/run_code"
    assert post(plain, code="").status_code == 401
    assert post(url.replace(secret, "0" * len(secret)), code="").status_code == 401
    assert post(plain, {"Authorization": f"Bearer {server.token}"}, code="").status_code == 200
    as_token = {"Authorization": f"Bearer {secret}"}
    assert requests.get(f"{server.url}/v1/status", headers=as_token, timeout=60).status_code == 401
    assert secret not in server.log


def test_an_open_listener_serves_only_this_and_sheds_only_with_504(make_server):
    server = make_server(
        arguments=["--open-run-code", "127.0.0.1:0"], fncall={"max_concurrent": 1, "max_calls": 2}
    )
    (address,) = re.findall(r"whoever can reach (\S+)", server.log)
    no_image = post(f"{address}/run_code", code="").json()
    assert no_image["status"] == "SandboxError" and "'debian'" in no_image["message"]
    server.image("debian")
    auth = {"Authorization": f"Bearer {server.token}"}
    assert requests.get(f"{address}/v1/status", headers=auth, timeout=60).status_code == 404

    with capped(server.pid, holds=24), concurrent.futures.ThreadPoolExecutor(6) as pool:
        sleep = "import time; time.sleep(1)"
        replies = pool.map(lambda _: post(f"{address}/run_code", code=sleep), range(6))
    assert {reply.status_code for reply in replies} == {200, 504}

    def is_sleeping():
        return any(read_text(f"/proc/{p}/comm") == "sleep\n" for p in server.footprint.processes())

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        cut_off = pool.submit(post, f"{address}/run_code", code="sleep 9; true", language="bash")
        wait_until(is_sleeping, "the call")
        server.restart(signal.SIGTERM)
    assert cut_off.result().status_code == 504
