# The template `base`: what code written for E2B expects to find.
ARG FROM=debian
FROM $FROM
ARG PACKAGES="build-essential ca-certificates curl git iproute2 nodejs npm procps python3-pip python-is-python3 sudo"
RUN if [ -n "$PACKAGES" ]; then \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $PACKAGES && \
      rm -rf /var/lib/apt/lists/*; \
    fi
RUN useradd --create-home --shell /bin/bash user && \
    mkdir -p /etc/sudoers.d && \
    echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
ENV PIP_BREAK_SYSTEM_PACKAGES=1
USER user
WORKDIR /home/user
