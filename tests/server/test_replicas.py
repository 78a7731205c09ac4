"""The shipped nginx configuration, over real replicas."""

import http.client
import json
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

from modelpick.server.schemas.problem import MEDIA_TYPE, Problem
from modelpick.server.settings import Limits
from tests.support.programs import program
from tests.support.serving import Server, eventually, free_port, serving

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"


def configuration(folder, port, replica_ports):
    text = CONFIGURATION.read_text()
    (replica,) = (line for line in text.splitlines() if "server modelpick:8000" in line)
    replicas = "\n".join(replica.replace("modelpick:8000", f"127.0.0.1:{port}") for port in replica_ports)
    for old, new in [
        ("/tmp/", f"{folder}/"),
        ("/dev/stdout", f"{folder}/access.log"),
        ("listen 8080", f"listen 127.0.0.1:{port}"),
        (replica, replicas),
    ]:
        assert old in text
        text = text.replace(old, new)
    return text


@contextmanager
def proxying(*replica_ports):
    nginx, port = program("nginx"), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # under root, the workers run as nobody
        (folder / "nginx.conf").write_text(configuration(folder, port, replica_ports))
        process = subprocess.Popen([nginx, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"])
        try:
            eventually((folder / "nginx.pid").exists)  # written once the port is open
            yield Server(port, process, folder / "access.log")
        finally:
            process.terminate()
            process.wait(10)


def noise(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns + 1))
    return {"x": values[:, 1:].tolist(), "y": values[:, 0].tolist()}


def assert_problem(status, media_type, body, expected):
    assert (status, media_type) == (expected, MEDIA_TYPE)
    problem = Problem.model_validate_json(body)
    assert problem.status == expected
    return problem


@pytest.fixture(scope="module")
def proxy(server):
    with proxying(server.port) as running:
        yield running


def test_killing_a_replica_loses_no_request(server):
    program("nginx")
    requests = [
        ("/v1/subsets", {"data": noise(2000, 12)}),  # too large for nginx's buffer, so it is repeated from a file
        ("/v1/vuong", {"data": noise(300, 3), "a": {"formula": "y ~ x1 + x2"}, "b": {"formula": "y ~ x1 + x3"}}),
    ] * 60
    bodies = {path: json.dumps(body) for path, body in requests}
    with (
        serving() as victim,
        proxying(server.port, victim.port) as proxy,
        proxy.client() as client,
        ThreadPoolExecutor(6) as callers,
    ):
        expected = {}
        for path, body in bodies.items():
            with server.client() as first, victim.client() as second:
                expected[path] = first.post(path, content=body).raise_for_status().content
                assert second.post(path, content=body).content == expected[path]

        answers = [(path, callers.submit(client.post, path, content=bodies[path])) for path, _ in requests]
        eventually(lambda: len({line["replicas"] for line in proxy.log_lines()}) == 2)
        # Frozen first, so that it is sure to die with requests in hand.
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        victim.process.kill()

        for path, answer in answers:
            assert (answer.result().status_code, answer.result().content) == (200, expected[path])
        eventually(lambda: len(proxy.log_lines()) == len(requests))
        retried = [line for line in proxy.log_lines() if line["replica_statuses"].startswith("502, ")]
        assert max(line["seconds"] for line in retried) > 0.1


def test_a_request_has_one_id_in_the_answer_and_both_logs(server, proxy):
    with proxy.client() as client:
        given = client.get("/v1/limits", headers={"X-Request-ID": "order-17"})
        replaced = client.get("/v1/limits", headers={"X-Request-ID": "not a plain id"})
        created = client.get("/v1/limits")
    assert given.headers["x-request-id"] == "order-17"
    assert len(replaced.headers["x-request-id"]) == len(created.headers["x-request-id"]) == 32
    for answer in (given, replaced, created):
        assert proxy.logged(answer.headers["x-request-id"])["status"] == "200"
        assert server.logged(answer.headers["x-request-id"])["route"] == "/v1/limits"


def test_the_access_log_holds_no_data(proxy):
    with proxy.client() as client:
        answer = client.post("/v1/private-path?private-query=1", json={"private-body": 1})
    assert proxy.logged(answer.headers["x-request-id"])["status"] == "404"
    assert "private" not in proxy.log.read_text()


def test_a_hang_up_reaches_the_replica(server, proxy):
    hopeless = {"data": noise(200, 150), "per_size": 1, "time_limit_s": 60}
    with proxy.client() as client, pytest.raises(httpx.ReadTimeout):
        client.post("/v1/subsets", json=hopeless, headers={"X-Request-ID": "hang-up"}, timeout=0.5)
    assert server.logged("hang-up")["status"] == 499


def test_the_proxy_has_the_services_body_limit(proxy):
    limit = Limits().max_body_bytes
    assert f"client_max_body_size {limit // 2**20}m;" in CONFIGURATION.read_text()
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=10)
    connection.request("POST", "/v1/subsets", headers={"Content-Length": str(limit + 1)})
    answer = connection.getresponse()
    problem = assert_problem(answer.status, answer.getheader("content-type"), answer.read(), 413)
    connection.close()
    assert str(limit) in problem.detail


def test_without_replicas_the_answer_is_a_problem():
    with proxying(free_port()) as proxy, proxy.client() as client:
        answer = client.post("/v1/subsets", json={}, headers={"X-Request-ID": "alone"})
    assert_problem(answer.status_code, answer.headers["content-type"], answer.content, 502)
    assert answer.headers["x-request-id"] == "alone"
