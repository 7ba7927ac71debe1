"""`--cluster ADDRESS`: model calls spread over a dask.distributed cluster.

Everything in this package is private.
"""

import metal
from metal import toolkit

__all__: list[str] = []


@metal.hookimpl
def metal_clusters() -> list[toolkit.Cluster]:
    description = "A dask.distributed scheduler's address, or local[:WORKERS] to start one here."
    return [toolkit.Cluster("dask", _wrap, description)]


def _wrap(address: str, backend: metal.Backend) -> metal.Backend:
    from metal_dask.backend import ClusterBackend

    return ClusterBackend(address, backend)
