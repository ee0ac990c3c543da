"""Times DuckDB on the batch query that is equivalent to a workload."""

import time
from pathlib import Path

import duckdb

from .protocol import Job, Reply, serve


def timed(statement: str) -> float:
    with duckdb.connect(config={"preserve_insertion_order": "false"}) as db:
        db.execute("SET enable_progress_bar = false")
        started = time.perf_counter()
        db.execute(statement)
        return time.perf_counter() - started


def run(job: Job) -> Reply:
    Path("result").mkdir()
    write = f"COPY ({job.script}) TO 'result/0.parquet'"
    seconds = [timed(f"SELECT max(COLUMNS(*)) FROM ({job.script})" if job.discards else write) for _ in range(job.runs)]
    if job.discards:
        timed(write)
    return Reply(duckdb.__version__, seconds)


if __name__ == "__main__":
    serve(run)
