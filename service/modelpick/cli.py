"""The `modelpick` command."""

import argparse
import json
import os
import sys
from contextlib import suppress
from importlib.metadata import version

from pydantic import ValidationError

from modelpick.server.runtime import supervisor
from modelpick.server.settings import PREFIX, Settings, unknown_variables


def _serve(options: argparse.Namespace) -> None:
    # Workers are new processes, which read their settings from the environment.
    for name in ("host", "port", "workers"):
        if (value := getattr(options, name)) is not None:
            os.environ[PREFIX + name.upper()] = str(value)
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()))
    if faults := unknown_variables(os.environ):
        sys.exit("\n".join(faults))
    with suppress(KeyboardInterrupt):
        supervisor.serve(settings)


def _compile(options: argparse.Namespace) -> None:
    from modelpick.server.app import warm_up

    warm_up()


def _print_openapi(options: argparse.Namespace) -> None:
    from modelpick.server.app import create_app

    print(json.dumps(create_app().openapi(), indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(prog="modelpick", description="Model selection and comparison over HTTP.")
    parser.add_argument("--version", action="version", version=f"modelpick {version('modelpick')}")
    commands = parser.add_subparsers(required=True, metavar="command")
    serve = commands.add_parser("serve", help="run the service; other settings come from MODELPICK_* variables")
    serve.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    serve.add_argument("--port", type=int, help="the port (default 8000)")
    serve.add_argument("--workers", type=int, help="processes, which share the cores equally (default 1)")
    serve.set_defaults(run=_serve)
    commands.add_parser("compile", help="compile and cache the kernels, so that starts are quick").set_defaults(
        run=_compile
    )
    commands.add_parser("openapi", help="print the OpenAPI document").set_defaults(run=_print_openapi)
    options = parser.parse_args()
    options.run(options)
