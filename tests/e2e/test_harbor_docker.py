"""Harbor's oracle agent scores the same on DSec as on a real Docker."""

import contextlib
import json
import shutil

import pytest

from bench.docker_peer import docker_daemon
from support.harbor_site import ENVIRONMENT, EXAMPLE_TASKS, MARKS
from support.harbor_site import site as site
from support.harbor_tasks import write_task
from support.namespaces import Namespace
from support.registry import Registry
from support.tools import TOOLS

pytestmark = MARKS

REWARDS = {
    "count-errors": 1,
    "wrong-solution": 0,
    "tmux": 1,
    "entrypoint": 1,
    "prebuilt": 1,
    "sidecar": 1,
}
QUIZ = """
    #!/bin/bash
    [[ -t 0 ]] || exit
    read -rp 'Word? ' word
    echo "$word $(stty size)" >/app/answer
    echo Thanks
    exec sleep 900
"""
SIDECAR = """
    services:
      main:
        environment: {STORE: "http://store:${PORT}"}
        depends_on:
          store: {condition: service_healthy}
      store:
        build: ./store
        command: sh -c 'sleep 0.5; exec httpd -f -p ${PORT} -h /www'
        healthcheck:
          test: wget -qO- http://127.0.0.1:${PORT}/stock
          interval: 1s
          retries: 500
"""
RECORD_ORDER = """
    #!/bin/sh
    echo "$QUERY_STRING" >/orders
    printf 'Content-Type: text/plain\\r\\n\\r\\n'
"""


def write_tasks(tasks):
    shutil.copytree(EXAMPLE_TASKS, tasks)
    wrong = shutil.copytree(tasks / "count-errors", tasks / "wrong-solution")
    (wrong / "solution/solve.sh").write_text("#!/bin/bash\ngrep -c ERROR server.log >errors.txt\n")
    write_task(
        tasks / "tmux",
        dockerfile="COPY quiz.sh .",
        files={"environment/quiz.sh": QUIZ},
        solve="""
            shows() { until tmux capture-pane -p | grep -q "$1"; do sleep 0.05; done; }
            tmux new-session -d -x 160 -y 40 ./quiz.sh
            shows Word
            tmux send-keys plux BSpace m Enter
            shows Thanks
        """,
        check='[[ $(<answer) == "plum 40 160" ]]; tmux capture-pane -p | grep Thanks',
    )
    write_task(
        tasks / "entrypoint",
        dockerfile="""
            COPY start.sh /
            RUN echo 'agent:x:1234:1234::/app:/bin/sh' >>/etc/passwd && chown 1234 /app
            ENTRYPOINT ["/start.sh"]
            CMD ["false"]
        """,
        files={
            "environment/start.sh": """
                #!/bin/sh
                mkdir /www; echo "$COLOUR" >/www/colour; httpd -p 8000 -h /www
                exec "$@"
            """
        },
        config="""
            agent.user = "agent"
            [environment]
            env.COLOUR = "teal"
            [environment.healthcheck]
            command = "wget -qO- 127.0.0.1:8000/colour"
            interval_sec = 0.1
            timeout_sec = 500
            retries = 500
        """,
        solve="wget -qO colour 127.0.0.1:8000/colour",
        check="[[ $(<colour) == teal && $(stat -c %u colour) == 1234 && $(id -u) == 0 ]]",
    )
    write_task(
        tasks / "prebuilt",
        dockerfile=None,
        files={"environment/words": "pear\napple"},
        config='environment = {docker_image = "team/prebuilt:v1", workdir = "/tmp"}',
        solve="sort words >/logs/artifacts/sorted",
        check="""
            [[ $(head -1 /logs/artifacts/sorted) == apple && $PWD == /tmp ]]
            [[ $(id -u) == 1000 && $(stat -c %u words) == 0 ]]
        """,
    )
    # The verifier has a sandbox of its own, and gets the evidence from the sidecar's disk.
    write_task(
        tasks / "sidecar",
        files={
            "environment/docker-compose.yaml": SIDECAR,
            "environment/store/order.sh": RECORD_ORDER,
            "environment/store/Dockerfile": """
                FROM debian:12
                COPY order.sh /www/cgi-bin/order
                RUN echo 17 >/www/stock
            """,
            "tests/Dockerfile": "FROM debian:12\nCOPY test.sh /tests/",
        },
        config="""
            artifacts = [{source = "/evidence.txt", service = "store"}]
            environment.env.PORT = "8100"
            [verifier]
            environment_mode = "separate"
            collect = [{service = "store", command = "cp /orders /evidence.txt", timeout_sec = 500}]
        """,
        solve='wget -qO- "$STORE/cgi-bin/order?$(wget -qO- "$STORE/stock")"',
        check="[[ $(</evidence.txt) == 17 ]]",
    )


@pytest.fixture
def docker_env(site):
    """For a `docker` whose daemon has the base images, and a bridge in a namespace of its own."""
    folder = site.folder / "d"
    with contextlib.ExitStack() as stack:
        namespace = stack.enter_context(contextlib.closing(Namespace()))
        registry = stack.enter_context(namespace.call(Registry, site.shelf))
        daemon = docker_daemon(folder, TOOLS.parent / "docker.tar", registry.host, bridge=True)
        docker = namespace.call(stack.enter_context, daemon).client
        for name in ("library/debian:12", "team/prebuilt:v1"):
            docker.images.pull(f"{registry.host}/{name}").tag(name)
        plugins = {"cliPluginsExtraDirs": [str(TOOLS / "compose/bin")]}
        (folder / "config.json").write_text(json.dumps(plugins))
        yield {
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "DOCKER_HOST": f"unix://{folder}/docker.sock",
            "DOCKER_CONFIG": str(folder),
            "DOCKER_BUILDKIT": "0",
        }
    shutil.rmtree(folder)


def test_the_oracle_scores_as_on_docker(site, docker_env):
    tasks = site.folder / "tasks"
    write_tasks(tasks)
    jobs = {
        "docker": site.start_job("docker", "--env", "docker", "--path", tasks, env=docker_env),
        "dsec": site.start_job("dsec", "--env", ENVIRONMENT, "--path", tasks),
    }
    scores = {
        name: {trial.task: trial.error or trial.reward for trial in trials()}
        for name, trials in jobs.items()
    }
    assert scores == {"docker": REWARDS, "dsec": REWARDS}
