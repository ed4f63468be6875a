"""What each instruction of a Dockerfile does, but for COPY and ADD, and the build cache."""

import contextlib
import os
import re

import pytest

from support.builds import Project


@pytest.fixture
def project(sync_client, small, tmp_path):
    with contextlib.closing(Project(sync_client, tmp_path / "context", small)) as made:
        yield made


def test_settings_reach_the_image(project):
    base = project.client.images.inspect(project.base)
    image = project.build("""
        FROM BASE
        MAINTAINER someone
        ARG port=80
        ENV A=1 B="two words"
        ENV C $A-${D:-d}
        LABEL "a.b"="c d" port=$port
        EXPOSE $port 53/UDP 8000-8001
        VOLUME ["/data"]
        VOLUME /a /b
        STOPSIGNAL SIGINT
        HEALTHCHECK --interval=5s CMD true
        SHELL ["/bin/sh", "-ec"]
        USER nobody
        ENTRYPOINT ["echo"]
        CMD $A
    """)
    config = image.config
    assert config.env.keys() == {"A", "B", "C", "PATH"}
    assert (config.env["B"], config.env["C"]) == ("two words", "1-d")
    assert config.labels == {"a.b": "c d", "port": "80"}
    assert list(config.exposed_ports) == ["53/udp", "80/tcp", "8000/tcp", "8001/tcp"]
    assert list(config.volumes) == ["/a", "/b", "/data"]
    assert (config.stop_signal, config.user) == ("SIGINT", "nobody")
    assert [*config.entrypoint, *config.cmd] == ["echo", "/bin/sh", "-ec", "$A"]
    assert [layer.digest for layer in image.layers] == [layer.digest for layer in base.layers]
    assert project.client.images.inspect(project.name).digest == image.digest
    assert "HEALTHCHECK is not kept" in project.output
    starts = [report for report in project.reports if report.instruction]
    assert [(each.step, each.step_count, each.line) for each in starts] == [
        (number, 15, number) for number in range(1, 16)
    ]


@pytest.mark.core
def test_run_has_dockers_environment_user_and_directory(project):
    project.build(
        """
        ARG outer=global
        FROM BASE
        ARG given=default outer
        ENV SET=env
        RUN echo app:x:1000:1001::/home/app:/bin/sh >> /etc/passwd && rm /bin/sleep
        USER app
        WORKDIR /srv
        WORKDIR app
        RUN ["sh", "-c", "env > env; id -u; id -g; pwd; echo é to stderr >&2"]
        SHELL ["env", "BY=shell", "sh", "-c"]
        RUN echo $BY $(umask)
        """,
        build_args={"given": "a b", "https_proxy": "p", "stray": "s"},
    )
    assert project.output.endswith("1000\n1001\n/srv/app\né to stderr\nshell 0022\n")
    assert "stray" in project.output
    lines = project.inside("cat env; echo owner=$(stat -c %u .); test ! -e /bin/sleep")
    env = dict(line.split("=", 1) for line in lines)
    for set_by_the_shell in ("PWD", "SHLVL", "_"):
        env.pop(set_by_the_shell, None)
    assert env == {
        "HOME": "/home/app",
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "SET": "env",
        "given": "a b",
        "https_proxy": "p",
        "outer": "global",
        "owner": "1000",
    }


def test_heredocs(project):
    project.build("""
        FROM BASE
        ARG who=world
        RUN <<EOF
        # not a comment of the Dockerfile
        echo "$who" > /script
        EOF
        RUN cat <<-A > /first && cat <<'B' > /second
        \t$who
        \tA
        $who
        B
        RUN <<EOF
        #!/bin/cat
        shown by cat
        EOF
        COPY --chmod=755 <<one <<"two" /files/
        it's "$who"
        one
        $who
        two
    """)
    assert "#!/bin/cat\nshown by cat\n" in project.output
    script = "cat /script /first /second /files/one /files/two; stat -c %a /files/one"
    assert project.inside(script) == ["world", "world", "$who", 'it\'s "world"', "$who", "755"]


def test_a_run_drops_its_cache_mount_and_does_not_wait_for_what_it_left_running(project):
    project.build("""
        FROM BASE
        RUN --mount=type=cache,target=/var/c[1]/x,uid=7 --network=none \\
            stat -c %u /var/c?1?/x > /owner; touch '/var/c[1]/x/file'; \\
            (while :; do echo x >> /grows; done) &
        RUN sleep 600 & echo done
    """)
    assert "lasts for this step only" in project.output
    assert project.inside("cat /owner; ls -A /var/c?1?") == ["7"]


def test_what_a_run_left_running_is_dead_before_its_files_are_saved(project):
    # The image's shell is all that runs between the command's end and the pack.
    project.write(
        "sh",
        """#!/ash
        eval "$2"
        while test -e /proc/$(cat /pid); do sleep 0.01; done
        echo dead > /fate
        """,
        mode=0o755,
    )
    project.build("""
        FROM BASE
        COPY sh /watching-sh
        RUN cp -L /bin/sh /ash; mv /watching-sh /bin/sh; echo alive > /fate; \\
            sleep 600 & echo $! > /pid
        FROM BASE
        COPY --from=0 /fate /
    """)
    assert project.inside("cat /fate") == ["dead"]


def test_a_cache_mount_takes_over_a_directory_for_its_step_only(project):
    project.build("""
        FROM BASE
        RUN mkdir -pm 751 /a/cache; chown 3:4 /a/cache; ln -s a/cache /link; \\
            touch -d @1000 /a/cache/kept /a/cache /a
        USER 7
        RUN --mount=type=cache,target=/link,uid=7,gid=8,mode=0700 \\
            stat -c '%u:%g %a' /a/cache; touch /link/new
    """)
    assert project.output.endswith("7:8 700\n")
    script = "stat -c '%u:%g %a %Y' /a/cache; stat -c %Y /a; ls -A /a/cache"
    assert project.inside(script) == ["3:4 751 1000", "1000", "kept"]


def test_every_setting_makes_another_image(project):
    settings = ["", "EXPOSE 80", "VOLUME /v", "STOPSIGNAL SIGINT", 'SHELL ["a"]', 'SHELL ["b"]']
    digests = set()
    for setting in settings:
        image = project.build(f"FROM BASE\n{setting}")
        digests.add(image.digest)
        sandbox = project.client.run_container(project.name)
        assert sandbox.pack_diff(project.name).config == image.config
        sandbox.stop()
    assert len(digests) == len(settings)


def test_only_needed_stages_are_built(project):
    dockerfile = """
        ARG flavour=a
        FROM --platform=$BUILDPLATFORM BASE AS a
        ENV FROM_A=1
        RUN echo a > /flavour
        FROM BASE AS broken
        RUN exit 1
        FROM $flavour AS final
        RUN echo $FROM_A >> /flavour
        FROM broken
    """
    project.build(dockerfile, target="final")
    assert [report.line for report in project.reports if report.instruction] == [2, 3, 4, 7, 8]
    assert project.inside("cat /flavour") == ["a", "1"]


def test_a_step_is_cached_until_what_it_depends_on_changes(project):
    source = project.write("src/file", project.name)
    dockerfile = """
        FROM BASE
        COPY src /src
        LABEL anything=%s
        WORKDIR /work
        ARG version=1
        RUN cat /proc/sys/kernel/random/uuid > made
    """
    first = project.build(dockerfile % "1")
    assert project.cached_lines == []

    os.utime(source, (1, 1))
    project.write("unrelated")
    assert project.build().digest == first.digest
    assert project.cached_lines == [2, 4, 6]
    project.build(dockerfile % "2", build_args={"http_proxy": "p"})
    assert project.cached_lines == [2, 4, 6]

    project.build(build_args={"version": "2"})
    assert project.cached_lines == [2, 4]
    for change in (
        lambda: source.write_text(project.name.upper()),
        lambda: source.chmod(0o600),
        lambda: source.rename(source.with_name("other")),
    ):
        change()
        project.build()
        assert project.cached_lines == []

    made = project.inside("cat made")
    project.build(no_cache=True)
    assert project.cached_lines == []
    assert project.inside("cat made") != made
    assert not any(image.name.startswith(".build") for image in project.client.images.list())


def test_a_base_that_moves_during_a_build_does_not_mix_in(project):
    images = project.client.images
    base = f"{project.name}-base"
    project.build(f"FROM BASE\nRUN echo {base} > /old")
    images.tag(project.name, base)

    def move(report):
        if report.line == 1 and report.instruction:
            images.tag(project.base, base)

    dockerfile = f"FROM {base}\nRUN cp /old /a\nRUN cp /a /b\nCOPY --from={base} /old /c"
    project.build(dockerfile, on_progress=move)
    images.remove(base)
    assert project.inside("cat /b /c") == [base, base]


def test_windows_and_lower_case_dockerfiles_build_the_same(project):
    plain = project.text_of(f"""
        # syntax=docker/dockerfile:1
        FROM BASE AS one
        ENV A=1 \\
            B={project.name}
        RUN <<EOF
        echo $A$B > /ran
        EOF
        COPY <<EOF /copied
        text
        EOF
        CMD ["a"]
    """)
    lower = re.sub(r"\b(FROM|AS|ENV|RUN|COPY|CMD)\b", lambda word: word[0].lower(), plain)
    digest = project.build(plain).digest
    for variant in (plain.replace("\n", "\r\n"), "\ufeff" + plain, lower, plain.rstrip()):
        project.write("Dockerfile", variant)
        assert project.build().digest == digest
        assert project.cached_lines == [5, 8]
