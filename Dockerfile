FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/modelpick/bin:$PATH
WORKDIR /source
# The libraries come first, so that an edit to the code leaves their layer alone.
COPY constraints.txt ./
RUN python -m venv /opt/modelpick && /opt/modelpick/bin/pip install --requirement constraints.txt
COPY pyproject.toml README.md ./
COPY service service
RUN pip install --no-deps . && pip check && NUMBA_CACHE_DIR=/opt/modelpick/kernels modelpick compile
COPY deploy/entrypoint.sh /opt/modelpick/bin/entrypoint.sh

ENV NUMBA_CACHE_DIR=/tmp/numba \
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
