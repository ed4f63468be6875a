# The toolchains of the languages that DSec tests. docs/languages.md names the packages of the rest.
ARG BASE=debian:12-slim
FROM $BASE
ARG LIBRARIES="python3-pandas python3-scipy python3-sortedcontainers python3-sympy"
ARG MORE_PACKAGES=""
COPY packages.txt prepare.sh /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      $(cat /tmp/packages.txt) $LIBRARIES $MORE_PACKAGES \
 && sh /tmp/prepare.sh \
 && rm -rf /var/lib/apt/lists/* /tmp/*
