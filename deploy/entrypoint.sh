#!/bin/sh
set -eu

# numba will not even read a cache folder that it cannot write to.
if ! { mkdir -p "$NUMBA_CACHE_DIR" && cp -R /opt/modelpick/kernels/. "$NUMBA_CACHE_DIR"; } 2>/dev/null; then
    echo '{"level": "WARNING", "message": "NUMBA_CACHE_DIR is not writable, so the kernels are compiled anew. Mount a tmpfs on /tmp."}'
fi

# exec, so that SIGTERM reaches the service and it drains.
exec modelpick "$@"
