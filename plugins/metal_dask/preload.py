"""Run by each local worker as it starts."""

import signal


def dask_setup(worker: object) -> None:
    """Ctrl-C reaches the whole process group. The run that started this worker will close it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
