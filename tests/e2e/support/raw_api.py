"""The native API with no SDK in between, and its OpenAPI file."""

import contextlib
import functools
import http.client
import json
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml

from support.server import REPOSITORY
from support.waiting import PATIENCE

OPENAPI_FILE = REPOSITORY / "docs/openapi.yaml"
METHODS = ("get", "head", "post", "put", "patch", "delete", "options")


@functools.cache
def openapi():
    return yaml.safe_load(OPENAPI_FILE.read_text())


def resolve(node):
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], openapi())
    return node


def operations():
    """Maps a method and a path to the operation, with the path's parameters among its own."""
    return {
        (method.upper(), path): {
            **item[method],
            "parameters": [
                resolve(parameter)
                for parameter in item.get("parameters", []) + item[method].get("parameters", [])
            ],
        }
        for path, item in openapi()["paths"].items()
        for method in METHODS
        if method in item
    }


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read_from(cls, response):
        with response:
            return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body)

    def refusal(self, status):
        """The error's message, after a check of the status."""
        assert self.status == status, self.body[:1000]
        return self.json["error"]["message"]


class RawApi:
    def __init__(self, server):
        self.url = server.url
        self.auth = {"Authorization": f"Bearer {server.token}"}

    def connect(self):
        if self.url.startswith("unix:"):
            opened = socket.socket(socket.AF_UNIX)
            opened.settimeout(PATIENCE)
            opened.connect(self.url.removeprefix("unix:"))
            return opened
        parts = urlsplit(self.url)
        return socket.create_connection((parts.hostname, parts.port), PATIENCE)

    def call(self, method, target, body=None, headers=None):
        """Sends all of `body`, as JSON if it is a dict, before it reads. `headers` replace auth."""
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.connect()
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, target, data, self.auth if headers is None else headers)
            return Reply.read_from(connection.getresponse())

    def begin(self, method, target, headers, start=b""):
        """A connection on which a head, and perhaps the start of a body, have been sent."""
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        opened = self.connect()
        opened.sendall(f"{method} {target} HTTP/1.1\r\nHost: x\r\n{lines}\r\n".encode() + start)
        return opened

    @staticmethod
    def reply_on(connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Reply.read_from(response)

    def create(self, image, **spec):
        """The path of a new sandbox."""
        reply = self.call("POST", "/v1/sandboxes", {"spec": {"container_image": image, **spec}})
        assert reply.status == 201, reply.body
        return f"/v1/sandboxes/{reply.json['items'][0]['id']}"

    def shell(self, sandbox, script):
        """The output of a script that must succeed."""
        result = self.call("POST", f"{sandbox}/exec", {"script": script}).json
        assert result.get("exit_code") == 0, result
        return result["stdout"]

    def spawn(self, sandbox, *argv, **spec):
        """The path of a new process."""
        reply = self.call("POST", f"{sandbox}/processes", {"argv": argv, **spec})
        assert reply.status == 201, reply.body
        return f"{sandbox}/processes/{reply.json['id']}"
