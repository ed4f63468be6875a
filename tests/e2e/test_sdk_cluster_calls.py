"""What the SDK sends to a cluster, and makes of its replies."""

import base64
import dataclasses
import hashlib
import json
import pickle
import zlib

import pytest

import libdsec
from libdsec import DSecFnCallArgs, DSecWarning, InvalidRequest
from support.mock_server import SANDBOX, HangUp, json_reply

DONE = b"HTTP/1.1 204 X\r\n\r\n"
# From before clusters: a client of http://127.0.0.1:00000, two kinds of arguments, two records.
OLD_PICKLE = """
eNp9VPlz1DYU3hACxIFytKUnvTjqtLCbpEcg0BbKGbZRQ0Koe6SubGtXytqWnyQvLDOeaX8o0/zXfZLIZqGHd3b8/CS94/u+
p98PhGkukkyztB2jxUoT3Npk6U1vQmv+D5hq4EAYBa1WKzaKlrqSysD0/rGxsz22godjCw5iiJnw37azMqukwDSbzBhR9nUA
h3Dz4QaOhNE05qtVDrPRabS4MdVKp7O4tNxewN/iyoJ9IIhmcNHIASthjs9Fs/ilDTUszoSCo9Ex/O4Mqepg9o5ND8eiw+ir
lNxhqYFXSJ38b2W39ww4jpWdaOBkyGd5wG0yG4hmmWJawymXelwevNpdfwavOSetDZdKmBG8Hh2f3PS8h9N1cvc6abln18Ab
SXQILVHQPtPw5n513hOs+he8hfW83cA7fJrP6GSyDaoQSUvimkiVfLS2UZc3rAvexSNnSAPvha6QVJaGipIpHxred2B6+wNX
+mOpBrqiKYMPSXTEIS3zgTAaPtqGsy5IwQqpRnEuCmHiIoFzxMeu6jiVCI1fgfPEcZEJPdjfe4FEc5YwXsRaPGXW9TFxQqtE
tncyJNEJm9nksarLEmUSayMrmH+p4Xir1Ax5+qQ79Sd8ugEXo6O2PPoE4/SYEQWDS76IkhnbGIbLEeF2Ax1XMmrCoCZYFlfU
cA0LxGEgSiy21kzBInGU27NWXUvEaZSVQ/isgc8dazlNWK7hiwa+dIs7MoFlvw+khsuu34RpE7Nez47RFdcujpoaOZ3Byq6r
UTGajRDBoqBlBldJdNI5EdLMytSKF2GHayQ6iAv9qtbwFamfwdcTOujVeT4snBLuoDkhhG9QCNdRCDf8WDtWPO/funjWATcd
4z2hisdUMbjlVlDMEm47HHBTldMR3HHtDfsU7no6U8VY6RiFe8TBMhTKCAmrfzlOXLo9wu97wtNc1llssYbuLr9A+DnCzxM+
zy/yS4QjR99xBHWNLxN+mV/h1whfJHyJcESe8BXCr9rmv59oHpEP7stktezJANax3wcNbISuh5KiFjajKcsPPPR3BqKcyCco
h60GHrk5yBnVDH7wureK0zE1EO1rgCkNP3Zb7huFXuc4Fj91Wy9MYpri5RCs+9vG1/Iz1vJLA9sh9yVU8KvDSIk+xwjxNvzm
8kMtDQX6j2APrD+ABMOkDWQh3/I6HU8cMO94PpmIcY9Ep+wOFJXBiaxw4jGiRGH18f5z2Wpt2ef/VfqWXQ5AYNKdBgaYtNvi
DP8923CdGMjbfwPa6/dc
"""


def refusal(code, message, status):
    error = {"code": code, "message": message, "cause": "caller", "retryable": False}
    return json_reply({"error": error}, status)


def page(ages, **fields):
    items = [{**SANDBOX, "id": id, "created_at": at} for id, at in ages.items()]
    return json_reply({"items": items, **fields})


def test_a_list_is_gathered_from_its_pages(mock):
    mock.replies.append(page({"a": 3, "b": 1}, next="b", unanswered=["n2"]))
    mock.replies.append(page({}, next="c", unanswered=[]))
    mock.replies.append(page({"d": 2}, next=None, unanswered=["n1", "n2"]))
    with pytest.warns(DSecWarning, match="lacks the sandboxes.*: n1, n2$") as caught:
        assert [each.id for each in mock.sync_client().list(job="j")] == ["b", "d", "a"]
    assert [warning.filename for warning in caught] == [__file__]
    assert [request.target for request in mock.requests] == [
        f"/v1/sandboxes?job=j&limit=1000{after}" for after in ("", "&after=b", "&after=c")
    ]


def test_an_older_server_lists_without_pages(mock):
    mock.replies += [refusal("invalid_request", 'unknown parameter "limit"', 400), page({"a": 1})]
    assert len(mock.sync_client().list()) == 1
    assert mock.requests[1].target == "/v1/sandboxes"


def test_every_part_of_the_cases_names_the_first(mock, monkeypatch):
    def lacking(request):
        return refusal("not_found", json.loads(request.body)["cases"][0], 404)

    monkeypatch.setattr("libdsec._judge._PART_CASES", 1)
    verdict = json_reply({"verdict": "accepted", "compile": None, "cases": []})
    mock.replies += [lacking, json_reply({}), json_reply({}), verdict]
    assert mock.sync_client().judge(DSecFnCallArgs(code=""), [("1", "1"), ("2", "2")]).ok
    first = f"sha256:{hashlib.sha256(mock.requests[1].body).hexdigest()}"
    assert [request.headers["DSec-Cases"] for request in mock.requests[1:3]] == [first] * 2


@pytest.mark.parametrize("call", ["run_container", "run_microvm", "run_fullvm"])
def test_node_labels_are_sent_only_if_there_are_some(mock, call):
    run = getattr(mock.sync_client(), call)
    for labels in (None, {}, {"pool": "gpu"}):
        mock.replies.append(json_reply({"items": [SANDBOX]}))
        run("image", node_labels=labels)
    specs = [json.loads(request.body)["spec"] for request in mock.requests]
    assert [spec.get("node_labels", "unset") for spec in specs] == ["unset"] * 2 + [{"pool": "gpu"}]
    with pytest.raises(InvalidRequest, match="node_labels"):
        run("image", node_labels=["pool"])


def test_a_projects_pools(mock):
    usage = {"sandboxes": 0, "cpu_cores": 0, "memory_mb": 0}
    project = {"name": "p", "rights": [], "quota": {}, "usage": usage}
    mock.replies += [json_reply(project)] * 2 + [json_reply({**project, "pools": ["gpu"]})]
    access = mock.sync_client().access
    given = [access.set_project("p", pools=pools).pools for pools in (None, [], ["gpu"])]
    assert given == [[], [], ["gpu"]]
    bodies = [json.loads(request.body) for request in mock.requests]
    assert bodies == [{}, {"pools": []}, {"pools": ["gpu"]}]


def test_nodes(mock):
    node = {each.name: each.name for each in dataclasses.fields(libdsec.NodeInfo)}
    nodes = mock.sync_client(retry_seconds=60).nodes
    mock.replies += [json_reply({"items": [{**node, "later": 1}]}), *[HangUp(), DONE] * 4]
    assert nodes.list() == [libdsec.NodeInfo(**node)]
    for act in (nodes.cordon, nodes.uncordon, nodes.evict, nodes.remove):
        act("a/b")
    assert [f"{request.method} {request.target}" for request in mock.requests[::2]] == [
        "GET /v1/nodes",
        "PUT /v1/nodes/a%2Fb/cordon",
        "DELETE /v1/nodes/a%2Fb/cordon",
        "POST /v1/nodes/a%2Fb/evict",
        "DELETE /v1/nodes/a%2Fb",
    ]


def test_a_cursor_may_be_large(mock):
    cursor = 2**62 + 1
    result = {"cursor": cursor, "worker": "w", "annotations": {}, "sandboxes": [], "ended_at": 0}
    mock.replies += [json_reply({"items": [{**result, "result": None, "error": None}]}), DONE]
    job = mock.sync_client().job("j")
    job.ack(job.results(cursor - 1)[0].cursor)
    assert mock.requests[1].target.endswith(f"through={cursor}")


def test_pickles_of_an_earlier_release():
    client, microvm, fullvm, job, project = pickle.loads(
        zlib.decompress(base64.b64decode(OLD_PICKLE))
    )
    endpoint = client.nodes._transport.endpoint()
    assert (endpoint.url, endpoint.tls) == ("http://127.0.0.1:00000", False)
    assert client._transport._servers.settings.locate() == (endpoint,)
    assert microvm == libdsec.DSecMicroVMRunArgs("image")
    assert fullvm == libdsec.DSecFullVMRunArgs("disk")
    assert (job.unanswered, project.pools) == ([], [])
