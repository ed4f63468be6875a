"""Harbor's own command line, on DSec."""

import shutil
import threading

import pytest

from support.harbor_site import ENVIRONMENT, MARKS, PATIENCE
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


def test_the_example_job(site):
    (trial,) = site.start_job("job", "--config", JOB, cwd=REPOSITORY)()
    assert (trial.task, trial.reward, trial.error) == ("count-errors", 1, None)
    (sandbox,) = site.client.list(job="harbor-example", state="removed")
    spec = sandbox.info().spec
    assert (spec["cpu_cores_limit"], spec["memory_limit_mb"]) == (1, 512)
    assert spec["labels"]["harbor.session"] == f"{trial.folder.name}__env"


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


def test_each_phase_has_its_own_network(site):
    def write_probing_task(name, config, **files):
        write_task(
            site.folder / "tasks" / name,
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
    seen = {
        task: [trial.lines(path) for path in ("agent/setup", "agent/agent", "verifier/verifier")]
        for task, trial in site.run_job(site.folder / "tasks").items()
    }
    assert seen == {
        "shared": [EVERY_HOST, ["code.test:8080", OTHER], ["a.wild.test"]],
        "separate": [["docs.test"], [], EVERY_HOST],
    }


@pytest.mark.slow
def test_the_network_policy_governs_sidecars_too(site):
    relay = "#!/bin/sh\nprintf 'Content-Type: text/plain\\r\\n\\r\\nreached\\n'; /probe.sh"
    service = "{build: ., command: httpd -f -p 80 -h /, healthcheck: *listening"
    services = f"""
        x-check: &listening {{test: "wget -qO- 127.0.0.1/probe.sh", interval: 100ms, retries: 5000}}
        networks: {{inner: {{internal: true}}}}
        services:
          main:
            networks: [default, inner]
            volumes: ["${{HOST_AGENT_LOGS_PATH}}:${{ENV_AGENT_LOGS_PATH}}"]
          outer: {service}}}
          inner: {service}, networks: [inner]}}
    """
    ask = "for name in outer inner; do wget -qO- $name/cgi-bin/relay; done"
    task = write_task(
        site.folder / "task",
        dockerfile="COPY probe.sh /\nCOPY relay.sh /cgi-bin/relay",
        config='agent = {network_mode = "allowlist", allowed_hosts = ["docs.test"]}',
        files={
            "environment/probe.sh": PROBE,
            "environment/relay.sh": relay,
            "environment/docker-compose.yaml": services,
        },
        solve=f"{ask} >/logs/agent/agent",
        check=f"{ask} >/logs/verifier/verifier",
    )
    trial = site.run_job(task)["task"]
    assert trial.lines("agent/agent") == ["reached", "docs.test", "reached"]
    assert trial.lines("verifier/verifier") == ["reached", *EVERY_HOST, "reached"]


def test_a_separate_verifier_is_out_of_the_agents_reach(site):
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
            site.folder / "tasks" / name,
            config=f'artifacts = ["/app/answer.txt"]\nverifier.environment_mode = "{mode}"',
            solve=solve,
            check="[[ $(</app/answer.txt) == right ]]",
        )
    trials = site.run_job(site.folder / "tasks")
    rewards = {task: trial.reward for task, trial in trials.items()}
    assert rewards == {"forged-shared": 1, "forged": 0, "honest": 1}
    assert not (trials["honest"].folder / "agent/link").is_symlink()


def test_a_platform_fault_is_an_exception_and_no_reward(site):
    """The gateway is back, and the sandboxes are well, by the time that Harbor would verify."""
    tasks = site.folder / "tasks"
    for mode in ("shared", "separate"):
        config = f'verifier.environment_mode = "{mode}"'
        write_task(tasks / mode, config=config, solve=WAIT, check="false")
    trials = site.start_job("job", "--env", ENVIRONMENT, "--path", tasks)
    sandboxes = [site.waiting_sandbox(mode) for mode in ("shared", "separate")]
    site.server.kill_gateway()
    for sandbox in sandboxes:
        sandbox.write_file("/tmp/go", "")
    assert [(trial.error, trial.reward) for trial in trials()] == [("PlatformFault", None)] * 2


@pytest.mark.slow
def test_the_example_job_repeats_a_trial_whose_sandbox_was_killed(site):
    tasks = site.folder / "examples/integrations/harbor/tasks"
    write_task(tasks / "task", solve=WAIT, check="true")
    trials = site.start_job("job", "--config", REPOSITORY / JOB)
    site.evict(site.waiting_sandbox("task"))
    site.waiting_sandbox("task").write_file("/tmp/go", "")
    assert [(trial.error, trial.reward) for trial in trials()] == [(None, 1)]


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
