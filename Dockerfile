FROM python:3.11-slim AS build

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python -m venv /opt/modelpick
COPY pyproject.toml constraints.txt README.md ./
COPY service service
# numba files its cache under the sources' path, so they must stay in /opt/modelpick.
RUN /opt/modelpick/bin/pip install --constraint constraints.txt . \
    && NUMBA_CACHE_DIR=/opt/modelpick/kernels /opt/modelpick/bin/modelpick compile
COPY deploy/entrypoint.sh /opt/modelpick/bin/entrypoint.sh


FROM python:3.11-slim

COPY --from=build /opt/modelpick /opt/modelpick
# With more arenas, each thread's keeps the memory that it has freed.
ENV PATH=/opt/modelpick/bin:$PATH \
    MALLOC_ARENA_MAX=2 \
    NUMBA_CACHE_DIR=/tmp/numba \
    MPLCONFIGDIR=/tmp/matplotlib \
    MODELPICK_HOST=0.0.0.0 \
    MODELPICK_PORT=8000
USER 10001:10001
EXPOSE 8000
# The start period allows for compiling, which a processor unlike the builder's needs.
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['MODELPICK_PORT'])); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["/bin/sh", "/opt/modelpick/bin/entrypoint.sh"]
CMD ["serve"]
