"""How the benchmark talks to a peer: a line of JSON for each job, and one for each reply."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import chdir
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Job:
    folder: str  # has links to the tables, and receives the answer as Parquet files in "result"
    script: str
    discards: bool  # the timed runs compute their rows, but do not write them
    runs: int
    cores: int
    store: str  # Spark's state store


@dataclass
class Reply:
    version: str = ""
    seconds: list[float] = field(default_factory=list)
    batches: list[int] = field(default_factory=list)  # the rows that each micro-batch wrote
    answer: str = ""
    refused: str = ""
    error: str = ""


def serve(handle: Callable[[Job], Reply]) -> None:
    """Handles jobs, each in its folder, until standard input ends."""
    if (java := Path(sys.prefix, "lib/jvm")).exists():  # a conda environment works without being activated
        os.environ["JAVA_HOME"] = str(java)
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # keeps a JVM's output out of the replies
    for line in sys.stdin:
        job = Job(**json.loads(line))
        try:
            with chdir(job.folder):
                reply = handle(job)
        except Exception as error:  # it fails this workload, and the rest still run
            reply = Reply(error=f"{type(error).__name__}: {error}")
        print(json.dumps(asdict(reply)), file=replies, flush=True)
