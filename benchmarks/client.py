"""One whole request, from connecting to the last byte of the answer."""

import http.client
import time
from contextlib import closing

import orjson


def send(server, path, text, media_type="application/json"):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        start = time.perf_counter()
        connection.request("GET" if text is None else "POST", path, text, {"Content-Type": media_type})
        response = connection.getresponse()
        content = response.read()
        seconds = time.perf_counter() - start
    if response.status != 200:
        raise RuntimeError(f"{path}: {content[:300]}")
    return seconds, orjson.loads(content) if "json" in response.headers["content-type"] else content
