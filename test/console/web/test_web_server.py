"""Tests the web console's server: its access control, and its replies to bad calls."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from vividnet_ros import VividNetError
from vividnet_ros.console.web.access_control import AccessControl
from vividnet_ros.console.web.server import MAX_REQUEST_BYTES, WebConsole
from vividnet_ros.ros.client.operator_client import OperatorClient


@pytest.fixture(scope="module")
def client():
    with OperatorClient("/alone") as opened:
        yield opened


@pytest.fixture(scope="module")
def address(client):
    with WebConsole(client, "127.0.0.1", 0) as console:
        yield urlsplit(console.url).netloc


def ask(address, path, body=None, **headers):
    headers = {name: value for name, value in ({"Origin": f"http://{address}"} | headers).items() if value}
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def test_a_foreign_origin_or_host_is_refused(address):
    status, text = ask(address, "/calls/status", "{}")
    assert (status, len(json.loads(text)["value"]["missing"])) == (200, 5)
    assert ask(address, "/calls/status", "{}", Host="localhost:9", Origin="http://localhost:9")[0] == 200
    for origin in ("", "null", "http://other.example", "http://127.0.0.1:1"):
        assert ask(address, "/calls/status", "{}", Origin=origin)[0] == 403
    for host in ("other.example", "localhost.other.example", "localhost:80@other.example", "192.0.2.1"):
        assert ask(address, "/", Host=host)[0] == 403
        assert ask(address, "/calls/status", "{}", Host=host, Origin=f"http://{host}")[0] == 403


@pytest.mark.parametrize("path", ["/../server.py", "/..%2Fserver.py", "/page/main.js", "/calls/status"])
def test_only_the_pages_files_are_served(address, path):
    assert ask(address, "/main.js")[0] == 200
    assert ask(address, path)[0] in (404, 405)


@pytest.mark.parametrize(
    ("name", "body", "status", "cause"),
    [
        ("__init__", "{}", 404, ""),
        ("undo", "{", 400, "malformed"),
        ("undo", "[1]", 400, "malformed"),
        ("undo", "{}", 400, "number"),
        ("undo", '{"number": "1"}', 400, "wrong type"),
        ("undo", "[" * 100_000, 400, "malformed"),
        ("undo", " " * (MAX_REQUEST_BYTES + 1), 413, "size"),
        ("teach", '{"observation": {}, "tracks": [1], "text": "a"}', 200, "malformed"),
        ("imagine", '{"origin": "latest", "changes": [1], "seconds": 1, "source": ""}', 200, "malformed"),
        ("imagine", '{"origin": "latest FOR", "changes": [], "seconds": 1, "source": ""}', 200, "INVALID"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_call_is_refused_with_the_cause(address, name, body, status, cause):
    found, text = ask(address, f"/calls/{name}", body)
    assert found == status
    assert cause in text


def test_a_port_in_use_is_named(client, address):
    with pytest.raises(VividNetError, match="already in use"):
        WebConsole(client, "127.0.0.1", int(address.split(":")[1]))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "robot.example"])
def test_off_loopback_a_token_is_needed(host):
    access_control = AccessControl(host)
    assert len(access_control.token) > 20
    assert access_control.token != AccessControl(host).token
    access_control.check_token(make_mocked_request("POST", "/", {"Authorization": f"Bearer {access_control.token}"}))
    for given in ("", "Bearer ", f"Bearer {access_control.token[:-1]}", "Bearer é"):
        with pytest.raises(web.HTTPUnauthorized):
            access_control.check_token(make_mocked_request("POST", "/", {"Authorization": given}))
    for name in ("192.0.2.1:8470", "[2001:db8::1]:8470", socket.gethostname()):
        access_control.check_site(make_mocked_request("GET", "/", {"Host": name}))
    with pytest.raises(web.HTTPForbidden):
        access_control.check_site(make_mocked_request("GET", "/", {"Host": "other.example"}))


def test_loopback_needs_no_token_and_a_weak_one_is_refused(monkeypatch):
    assert [AccessControl(host).token for host in ("127.0.0.1", "::1", "localhost")] == [""] * 3
    monkeypatch.setenv("VIVIDNET_TOKEN", "1234")
    with pytest.raises(VividNetError, match="at least 12"):
        AccessControl("0.0.0.0")
