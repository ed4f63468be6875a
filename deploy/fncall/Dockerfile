# The toolchains of the languages that DSec tests. docs/languages.md names the packages of the rest.
ARG BASE=debian:12-slim
FROM $BASE
ARG MORE_PACKAGES=""
COPY packages.txt prepare.sh /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      $(cat /tmp/packages.txt) $MORE_PACKAGES \
 && sh /tmp/prepare.sh \
 && rm -rf /var/lib/apt/lists/* /tmp/*
