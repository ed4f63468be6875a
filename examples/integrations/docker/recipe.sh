#!/bin/sh
# Needs DOCKER_HOST, and an image with a shell as its argument.
set -eu
docker run --detach --name task --memory 512m "$1" sleep 900 >/dev/null
docker exec task sh -c 'echo 42 >/answer'
docker stop task >/dev/null
docker commit task task:solved >/dev/null
docker rm task >/dev/null
docker run --rm --network none task:solved cat /answer
