"""`--cluster local`: worker processes on this machine, listening on loopback only."""

from __future__ import annotations

import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, SpecCluster

# Each worker holds a copy of the model, so more of them cost memory before they bring speed.
_MOST_CPU_WORKERS = 4
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_WORKER_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"
# Without a host, dask looks up a route to the internet and listens on that interface. It serves HTTP
# even with the dashboard off, by default on a port that may be taken.
_LOOPBACK = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def local_cluster(workers: int | None) -> Iterator[SpecCluster]:
    gpus = visible_gpus()
    count = workers or len(gpus) or min(CPU_COUNT, _MOST_CPU_WORKERS)
    threads = dict.fromkeys(_THREAD_VARIABLES, str(max(CPU_COUNT // count, 1)))
    # By default dask gives each worker's numerical libraries one thread, however many cores there are.
    environment = {**dask.config.get(_WORKER_ENVIRONMENT), **threads}
    options = {**_LOOPBACK, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    options["preload"] = ["metal_dask.preload"]
    environments = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]
    specs = {
        index: {"cls": Nanny, "options": {**options, "env": environments[index % len(environments)]}}
        for index in range(count)
    }
    scheduler = {"cls": Scheduler, "options": _LOOPBACK}
    with (
        _environment_restored(*environment, "PYTHONHASHSEED"),
        dask.config.set({_WORKER_ENVIRONMENT: environment}),
        SpecCluster(specs, scheduler, silence_logs=logging.CRITICAL) as cluster,  # type: ignore[no-untyped-call]
    ):
        yield cluster


@contextmanager
def _environment_restored(*names: str) -> Iterator[None]:
    """dask passes variables to a new worker by setting them in this process."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def visible_gpus() -> list[str]:
    """NVIDIA devices as CUDA_VISIBLE_DEVICES names them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and (program := shutil.which("nvidia-smi")):
        query = subprocess.run(
            [program, "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
        )
        listed = query.stdout if query.returncode == 0 else ""
    return [name for name in (listed or "").replace(",", " ").split() if name != "-1"]
