"""Workers that must end cleanly."""

import os

import pytest

from faults.driver import Worker


@pytest.fixture
def full():
    """Whether to run the rows that take minutes or gigabytes at their full size."""
    return os.environ.get("PETREL_FAULTS") == "full"


@pytest.fixture
def spawn(network):
    workers = []

    def start(*arguments, **options):
        workers.append(Worker(*arguments, **options))
        return workers[-1]

    yield start
    running = [worker for worker in workers if not worker.process.stdout.closed]
    for worker in running:
        worker.thaw()
        worker.process.stdin.close()
    for worker in running:
        print(worker.log(), end="")
        worker.await_exit()
