"""Runs the service: in this process, or in several workers that it watches."""

import os
import sys
import tempfile
from contextlib import ExitStack
from importlib.metadata import version

import uvicorn
from prometheus_client import multiprocess, start_http_server
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from modelpick.server.runtime import logs, metrics
from modelpick.server.settings import Settings


class _Workers(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        before = {worker.pid for worker in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {worker.pid for worker in self.processes}:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]  # or its requests stay in flight

    def terminate_all(self) -> None:
        super().terminate_all()
        for listener in self.sockets:
            listener.close()  # or the kernel would go on queueing connections that no worker accepts


def serve(settings: Settings) -> None:
    config = uvicorn.Config(
        "modelpick.server.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config=logs.configuration(settings.log_level),
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http="modelpick.server.runtime.protocol:WithoutUpgrades",
        ws="none",
        timeout_keep_alive=75,  # longer than a proxy's, so that the proxy is the one to close
        timeout_worker_healthcheck=60,
    )
    release, keys = version("modelpick"), bool(settings.api_keys)
    fields = {"version": release, "api_keys": keys} | settings.model_dump(
        include={"workers", "cores", "max_memory_bytes"}
    )
    logs.START.info(f"modelpick {release}; API keys are {'on' if keys else 'off'}.", extra={"fields": fields})
    with ExitStack() as stack:
        if settings.workers > 1 and metrics.SHARED_FOLDER not in os.environ:
            os.environ[metrics.SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory(prefix="modelpick-"))
        if settings.metrics_port:
            start_http_server(settings.metrics_port, settings.host, metrics.registry())
        if settings.workers > 1:
            _Workers(config, [config.bind_socket()]).run()
            return
        server = uvicorn.Server(config)
        server.run()
        if not server.started:
            sys.exit(STARTUP_FAILURE)
