ARG BASE_IMAGE=python:3.12
FROM ${BASE_IMAGE}
WORKDIR /testbed
COPY testbed .
RUN git init -q && git add . && git -c user.name=DSec -c user.email= commit -qm 'Add median'
