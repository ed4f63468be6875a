# dsec, for every role. From the top of the checkout: docker build -f deploy/image/Dockerfile .
FROM debian:12-slim AS build
COPY . /src
RUN rm -rf /src/build && /src/scripts/build

FROM debian:12-slim
ARG MORE_PACKAGES=""
COPY deploy/image/packages.txt /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      $(cat /tmp/packages.txt) $MORE_PACKAGES \
 && rm -rf /var/lib/apt/lists/* /tmp/*
COPY --from=build /src/build/release/bin/dsec /usr/local/bin/dsec
# SIGTERM leaves sandboxes running. SIGINT would end them.
STOPSIGNAL SIGTERM
ENTRYPOINT ["/usr/local/bin/dsec"]
