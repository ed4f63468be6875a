"""Harbor's own command line, on DSec."""

import shutil
import threading

import pytest

from support.harbor_site import ENVIRONMENT, EXAMPLE_TASKS, MARKS, PATIENCE
from support.harbor_site import site as site
from support.harbor_tasks import WAIT, write_task
from support.internet import OTHER
from support.server import REPOSITORY
from support.waiting import wait_until

pytestmark = MARKS

JOB = "examples/integrations/harbor/job.yaml"
PROBE = f"""
    #!/bin/bash
    for host in docs.test code.test:8080 a.wild.test {OTHER}; do
      wget -qO /dev/null "http://$host/" 2>/dev/null && echo "$host"
    done
    true
"""
EVERY_HOST = ["docs.test", "code.test:8080", "a.wild.test", OTHER]


def test_the_example_job_repeats_a_fault_and_scores_what_the_agent_broke(site):
    tasks = shutil.copytree(EXAMPLE_TASKS, site.folder / EXAMPLE_TASKS.relative_to(REPOSITORY))
    write_task(tasks / "evicted", solve=WAIT, check="true")
    small = "environment.storage_mb = 16"
    fill = "echo 1 >/logs/verifier/reward.json; cat /dev/zero >/big"
    write_task(
        tasks / "full", config=small, solve=fill, check="true", files={"tests/big": "x" * (1 << 20)}
    )
    unwritten = "cat /dev/zero >/big || kill $$"
    write_task(tasks / "full-later", config=small, solve="", check=unwritten)
    write_task(tasks / "no-workdir", solve="rm -r /app; touch /app", check="true")
    write_task(tasks / "no-logs", solve="rm -r /logs/verifier", check="true")
    results = site.start_job("job", "--config", REPOSITORY / JOB)
    site.evict(site.waiting_sandbox("evicted"))
    site.waiting_sandbox("evicted").write_file("/tmp/go", "")
    trials = {trial.task: trial for trial in results()}
    assert {task: (trial.error, trial.reward) for task, trial in trials.items()} == {
        "count-errors": (None, 1),
        "evicted": (None, 1),
        **dict.fromkeys(("full", "full-later", "no-workdir", "no-logs"), (None, 0)),
    }
    for task, trial in trials.items():
        assert ("broke its sandbox" in str(trial.lines("trial.log"))) == (trial.reward == 0), task
    sandboxes = site.client.list(job="harbor-example", state="removed")
    assert len(sandboxes) == len(trials) + 1, "only the fault is repeated"
    session = f"{trials['count-errors'].folder.name}__env"
    (sandbox,) = site.client.list(labels={"harbor.session": session}, state="removed")
    spec = sandbox.info().spec
    assert (spec["cpu_cores_limit"], spec["memory_limit_mb"]) == (1, 512)


def test_trials_in_several_processes_build_a_task_once(site):
    """The build cannot end before both processes have started their trials."""

    def answer_late(_):
        def started():
            return len(list(site.folder.glob("jobs/*/*/config.json"))) == 6

        wait_until(started, "every trial to start", PATIENCE)
        return b"fetched"

    site.internet.site.pages["*", "/for-harbor"] = answer_late
    task = write_task(
        site.folder / "task",
        dockerfile="RUN wget -qO page http://docs.test/for-harbor",
        config='environment.network_mode = "no-network"',
        solve="",
        check="[[ $(<page) == fetched ]]",
    )
    arguments = "--env", ENVIRONMENT, "--path", task, "--n-attempts", 3
    jobs = [site.start_job(name, *arguments) for name in ("first", "second")]
    assert [trial.reward for trials in jobs for trial in trials()] == [1] * 6
    assert len(site.internet.site.requests) == 1


@pytest.mark.slow
def test_machines_that_build_a_task_at_once_both_run_it(site):
    """They share no lock, and their images differ."""
    both = threading.Barrier(2)
    site.internet.site.pages["*", "/for-harbor"] = lambda _: b"%d" % both.wait(PATIENCE)
    fetch = "RUN wget -qO page http://docs.test/for-harbor"
    task = write_task(site.folder / "task", dockerfile=fetch, solve="", check="[[ -s page ]]")
    jobs = []
    for name in ("first", "second"):
        (site.folder / name).mkdir()
        env = {"TMPDIR": str(site.folder / name)}
        jobs.append(site.start_job(name, "--env", ENVIRONMENT, "--path", task, env=env))
    assert [trial.reward for trials in jobs for trial in trials()] == [1, 1]


def write_probing_tasks(tasks):
    def write_probing_task(name, config, **files):
        write_task(
            tasks / name,
            dockerfile="COPY probe.sh /",
            config=f'{config}\n[environment.healthcheck]\ncommand = "/probe.sh >/logs/agent/setup"',
            files={"environment/probe.sh": PROBE, **files},
            solve="/probe.sh >/logs/agent/agent",
            check="/probe.sh >/logs/verifier/verifier",
        )

    write_probing_task(
        "shared",
        f"""
        agent = {{network_mode = "allowlist", allowed_hosts = ["code.test", "{OTHER}"]}}
        verifier = {{network_mode = "allowlist", allowed_hosts = ["*.wild.test"]}}
        """,
    )
    write_probing_task(
        "separate",
        """
        agent.network_mode = "no-network"
        verifier = {environment_mode = "separate", network_mode = "public"}
        [environment]
        network_mode = "allowlist"
        allowed_hosts = ["docs.test"]
        """,
    )


def write_sidecar_task(tasks):
    relay = "#!/bin/sh\nprintf 'Content-Type: text/plain\\r\\n\\r\\nreached\\n'; /probe.sh"
    service = "{build: ., command: httpd -f -p 80 -h /, healthcheck: *listening"
    services = f"""
        x-check: &listening {{test: "wget -qO- 127.0.0.1/probe.sh", interval: 100ms, retries: 5000}}
        networks: {{inner: {{internal: true}}}}
        services:
          main:
            networks: [default, inner]
            env_file: ../own.env
            volumes: ["${{HOST_AGENT_LOGS_PATH}}:${{ENV_AGENT_LOGS_PATH}}"]
          outer: {service}}}
          inner: {service}, networks: [inner]}}
    """
    ask = "for name in outer inner; do wget -qO- $name/cgi-bin/relay; done"
    write_task(
        tasks / "sidecars",
        dockerfile="COPY probe.sh /\nCOPY relay.sh /cgi-bin/relay",
        config='agent = {network_mode = "allowlist", allowed_hosts = ["docs.test"]}',
        files={
            "environment/probe.sh": PROBE,
            "own.env": "A=1",
            "environment/relay.sh": relay,
            "environment/docker-compose.yaml": services,
        },
        solve=f"{ask} >/logs/agent/agent",
        check=f"{ask} >/logs/verifier/verifier",
    )


def write_forging_tasks(tasks):
    # Harbor deletes a reward file before it verifies, so the agent disarms `rm`.
    forge = """
        echo wrong >answer.txt
        echo '{"reward": 1}' >/logs/verifier/reward.json
        unlink /bin/rm; printf '#!/bin/sh\\n' >/bin/rm; chmod +x /bin/rm
    """
    for name, mode, solve in (
        ("forged-shared", "shared", forge),
        ("forged", "separate", forge),
        ("honest", "separate", "echo right >answer.txt; ln -s /etc/passwd /logs/agent/link"),
    ):
        write_task(
            tasks / name,
            config=f'artifacts = ["/app/answer.txt"]\nverifier.environment_mode = "{mode}"',
            solve=solve,
            check="[[ $(</app/answer.txt) == right ]]",
        )


# One test, since Harbor's start takes longer than these trials.
def test_each_phase_has_its_own_network_and_a_separate_verifier_is_out_of_reach(site):
    tasks = site.folder / "tasks"
    write_probing_tasks(tasks)
    write_sidecar_task(tasks)
    write_forging_tasks(tasks)
    trials = site.run_job(tasks)

    phases = "agent/setup", "agent/agent", "verifier/verifier"
    assert {task: list(map(trials[task].lines, phases)) for task in ("shared", "separate")} == {
        "shared": [EVERY_HOST, ["code.test:8080", OTHER], ["a.wild.test"]],
        "separate": [["docs.test"], [], EVERY_HOST],
    }
    assert trials["sidecars"].lines("agent/agent") == ["reached", "docs.test", "reached"]
    assert trials["sidecars"].lines("verifier/verifier") == ["reached", *EVERY_HOST, "reached"]

    assert [trials[task].reward for task in ("forged-shared", "forged", "honest")] == [1, 0, 1]
    assert not (trials["honest"].folder / "agent/link").is_symlink()


def test_a_platform_fault_is_an_exception_and_no_reward(site):
    """The gateway is back, and the sandboxes are well, by the time that Harbor would verify."""
    tasks = site.folder / "tasks"
    for mode in ("shared", "separate"):
        config = f'verifier.environment_mode = "{mode}"'
        write_task(tasks / mode, config=config, solve=WAIT, check="false")
    services = "services: {main: {network_mode: none}, online: {build: ., command: sleep 900}}"
    files = {"environment/docker-compose.yaml": services}
    write_task(tasks / "sidecar", files=files, solve=WAIT, check="false")
    trials = site.start_job("job", "--env", ENVIRONMENT, "--path", tasks)
    sandboxes = [site.waiting_sandbox(task) for task in ("shared", "separate", "sidecar")]
    site.server.kill_gateway()
    for sandbox in sandboxes:
        sandbox.write_file("/tmp/go", "")
    assert [(trial.error, trial.reward) for trial in trials()] == [("PlatformFault", None)] * 3


@pytest.mark.slow
def test_what_goes_wrong_in_a_task_keeps_its_own_name(site):
    tasks = site.folder / "tasks"
    nothing = {"solve": "", "check": "true"}
    write_task(tasks / "bad-build", dockerfile="RUN exit 3", **nothing)
    write_task(tasks / "bad-entrypoint", dockerfile='ENTRYPOINT ["false"]', **nothing)
    write_task(
        tasks / "slow-entrypoint",
        dockerfile="""ENTRYPOINT ["sh", "-c", "sleep 1; touch /ready; exec \\"$@\\"", "-"]""",
        solve="cp /ready /seen",
        check="[[ -e /seen ]]",
    )
    # Harbor gives the oracle's command this time too, rounded down, which here means none.
    write_task(tasks / "late", config="agent.timeout_sec = 0.5", solve="sleep 900", check="true")
    write_task(
        tasks / "limits",
        config="environment = {memory_mb = 64, storage_mb = 64}",
        solve="tail /dev/zero; echo $? >/status",
        check="[[ $(</status) == 137 ]]; fallocate -l 80M big || { rm big; exit 0; }; false",
    )
    trials = site.run_job(tasks, "--ek", f"entrypoint_wait={PATIENCE}")
    assert {task: (trial.error, trial.reward) for task, trial in trials.items()} == {
        "bad-build": ("SandboxBuildFailedError", None),
        "bad-entrypoint": ("RuntimeError", None),
        "slow-entrypoint": (None, 1),
        "late": ("AgentTimeoutError", 1),
        "limits": (None, 1),
    }
    assert "line 3" in trials["bad-build"].message
    assert "the entrypoint ended with 1" in trials["bad-entrypoint"].message


def test_the_environment_as_an_agent_uses_it(site):
    script = shutil.copy(REPOSITORY / "tests/e2e/support/harbor_calls.py", site.folder)
    (site.folder / "token").write_text(f"{site.server.token}\n")
    task = write_task(site.folder / "task", solve="", check="")
    options = {"env": {"DSEC_URL": "", "DSEC_TOKEN": ""}}
    site.start("harbor", "python", script, task, site.server.url, **options).result()
