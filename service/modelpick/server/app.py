"""The application factory."""

import asyncio
import gc
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from threading import Thread

import pyarrow
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from threadpoolctl import threadpool_limits

from modelpick.formula.syntax import parse
from modelpick.server.document import build_document
from modelpick.server.middleware import DOCS_ASSETS, Observed, RequireKey, StraightToComputations
from modelpick.server.problems import response_for
from modelpick.server.resources import usable_cores
from modelpick.server.routes import (
    comparison,
    distributions,
    fits,
    operations,
    pages,
    plots,
    pretest,
    selection,
    validation,
)
from modelpick.server.runtime.allocator import share_one_arena
from modelpick.server.runtime.compiler import load_kernels
from modelpick.server.runtime.logs import LOGGER, log_failure
from modelpick.server.runtime.pool import Pool
from modelpick.server.settings import Settings


def warm_up(cores: int | None = None) -> None:
    load_kernels(cores or usable_cores())
    parse("y ~ .")
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # its own would keep freed memory from numpy
    threadpool_limits(1)  # the pool hands out the cores, so BLAS must not take more


def _become_ready(pool: Pool, loop: asyncio.AbstractEventLoop) -> None:
    LOGGER.info("Loading the kernels. The first start compiles them, which takes about a minute.")
    try:
        warm_up(pool.settings.cores_per_worker)
    except Exception as failure:
        log_failure(failure)
        os.kill(os.getpid(), signal.SIGTERM)
        return
    # Collections would otherwise walk every module, and run hundreds of times while one table is parsed.
    gc.freeze()
    pool.memory.settle()
    gc.set_threshold(20_000)
    if not loop.is_closed():
        loop.call_soon_threadsafe(pool.ready.set)
        LOGGER.info("Ready.", extra={"fields": {"max_request_memory_bytes": pool.memory.largest_claim}})


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    Thread(target=_become_ready, args=(app.state.pool, asyncio.get_running_loop()), daemon=True).start()
    yield
    app.state.pool.threads.shutdown()


async def _as_problem(request: Request, failure: Exception) -> Response:
    return response_for(failure)


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    share_one_arena()
    app: FastAPI = FastAPIOffline(
        title="modelpick",
        version=version("modelpick"),
        lifespan=_lifespan,
        docs_url=None,  # routes/pages.py has one that shows plots and reports
        redoc_url=None,
        static_url=DOCS_ASSETS,
        redirect_slashes=False,  # behind a proxy that ends TLS, a redirect would send the data to http://
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its records can hold parts of a request
    )
    app.state.pool = Pool(settings)
    for topic in (selection, pretest, fits, comparison, validation, distributions, plots, operations, pages):
        app.router.routes += topic.router.routes  # include_router would add two layers of matching to each request
    app.openapi = cache(partial(build_document, app))  # type: ignore[method-assign]
    app.add_exception_handler(HTTPException, _as_problem)
    app.add_middleware(StraightToComputations, routes=app.routes)
    if settings.api_keys:
        app.add_middleware(RequireKey, keys=settings.api_keys)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    app.add_middleware(Observed, prefix=settings.root_path)
    return app
