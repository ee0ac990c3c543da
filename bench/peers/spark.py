"""Times Spark on arrowstream's own pipelines, in one JVM that first warms up on each."""

import re
import shutil
import time
from contextlib import chdir
from functools import cache
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path

from pyspark.errors import AnalysisException, UnsupportedOperationException
from pyspark.sql import DataFrame, SparkSession

from .protocol import Job, Reply, serve

WARM_UP_SECONDS = 15
STREAMING = "org.apache.spark.sql.execution.streaming"
STORES = {"heap": f"{STREAMING}.state.HDFSBackedStateStoreProvider", "rocksdb": f"{STREAMING}.state.RocksDBStateStoreProvider"}

TOKEN = re.compile(r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\"|`[^`]*`|--[^\n]*|;|[^'\"`;-]+|-", re.S)
TABLE = re.compile(r"CREATE\s+TABLE\s+(\w+)", re.I)
KAFKA_TABLE = re.compile(r"CREATE\s+TABLE\s+(\w+)\s+USING\s+kafka\s+OPTIONS(.*)", re.I | re.S)
OPTION = re.compile(r"([\w.]+)\s+'([^']*)'")
VIEW = re.compile(r"CREATE\s+TEMPORARY\s+VIEW\s+(\w+)\s+AS\s+(.*)", re.I | re.S)
INSERT = re.compile(r"INSERT\s+INTO\s+result\s+(.*)", re.I | re.S)
DISTINCT_ON = re.compile(r"SELECT\s+DISTINCT\s+ON\s*\(([^)]*)\)\s*(WITHIN\s+WATERMARK)?(.*)", re.I | re.S)
RELATIVE_PATH = re.compile(r"\bpath\s+'([^'/][^']*)'", re.I)
PARTITIONS = re.compile(r"PARTITIONED\s+BY\s*\(([^)]*)\)", re.I)


@cache
def start(cores: int, scratch: Path) -> SparkSession:
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "12g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": str(scratch),
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.shuffle.partitions": str(cores),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.streaming.numRecentProgressUpdates": "10000",
        "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
        # The default manager starts a process for each file when Hadoop's native library is absent.
        "spark.sql.streaming.checkpointFileManagerClass": f"{STREAMING}.checkpointing.FileSystemBasedCheckpointFileManager",
        "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled": "true",
        "spark.sql.streaming.stateStore.rocksdb.trackTotalNumberOfRows": "false",
    }
    with chdir(scratch):  # the JVM outlives each job's folder
        return SparkSession.builder.master(f"local[{cores}]").config(map=dict(settings)).getOrCreate()


def statements(script: str) -> list[str]:
    """Splits a script at its semicolons, and drops its comments."""
    found = [""]
    for token in TOKEN.findall(script):
        if token == ";":
            found.append("")
        elif not token.startswith("--"):
            found[-1] += token
    return [statement.strip() for statement in found if statement.strip()]


def select(spark: SparkSession, query: str) -> DataFrame:
    """Plans a query. A leading DISTINCT ON, which Spark's SQL lacks, becomes dropDuplicates."""
    match = DISTINCT_ON.fullmatch(query)
    if not match:
        return spark.sql(query)
    keys, rows = [key.strip() for key in match[1].split(",")], spark.sql("SELECT " + match[3])
    return rows.dropDuplicatesWithinWatermark(keys) if match[2] else rows.dropDuplicates(keys)


def load(spark: SparkSession, job: Job) -> tuple[DataFrame, str]:
    """Returns the rows that a pipeline inserts into the table result, and that table's declaration."""
    sink = ""
    for statement in statements(job.script):
        if insert := INSERT.fullmatch(statement):
            return select(spark, insert[1]), sink
        if view := VIEW.fullmatch(statement):
            select(spark, view[2]).createOrReplaceTempView(view[1])
        elif topic := KAFKA_TABLE.fullmatch(statement):
            spark.readStream.format("kafka").options(**dict(OPTION.findall(topic[2]))).load().createOrReplaceTempView(topic[1])
        elif (table := TABLE.match(statement)) and table[1] == "result":
            sink = statement
        else:
            if table:
                spark.sql(f"DROP TABLE IF EXISTS {table[1]}")
            spark.sql(RELATIVE_PATH.sub(lambda path: f"path {literal(Path(job.folder, path[1]))}", statement))
    raise ValueError("the pipeline has no INSERT INTO result")


def literal(path: Path) -> str:
    return "'" + str(path).replace("\\", "\\\\").replace("'", "\\'") + "'"


def run_once(job: Job, stop_after: int | None = None) -> tuple[float, list[int]]:
    spark = start(job.cores, Path(job.folder).parent).newSession()
    spark.conf.set("spark.sql.streaming.stateStore.providerClass", STORES[job.store])
    for leftover in ("result", "checkpoint"):
        shutil.rmtree(leftover, ignore_errors=True)
    rows, sink = load(spark, job)
    writer = rows.writeStream.trigger(availableNow=True).outputMode("update" if "'update'" in sink else "append")
    writer = writer.format("noop" if job.discards else "parquet")
    writer = writer.options(path=f"{job.folder}/result", checkpointLocation=f"{job.folder}/checkpoint")
    if partitions := PARTITIONS.search(sink):
        writer = writer.partitionBy(*(name.strip() for name in partitions[1].split(",")))
    started = time.perf_counter()
    query = writer.start()
    query.awaitTermination(stop_after)
    seconds = time.perf_counter() - started
    query.stop()
    attrgetter(f"_jvm.{STREAMING}.state.StateStore")(spark).stop()  # frees this run's state before the next run
    return seconds, [batch.sink.numOutputRows for batch in query.recentProgress if "addBatch" in batch.durationMs]


def run(job: Job) -> Reply:
    try:
        run_once(job, stop_after=WARM_UP_SECONDS)
    except (AnalysisException, UnsupportedOperationException) as refusal:
        return Reply(refused=str(refusal).strip().splitlines()[0])
    runs = [run_once(job) for _ in range(job.runs)]
    return Reply(f"{version('pyspark')}, {job.store} state store", [seconds for seconds, _ in runs], runs[-1][1])


if __name__ == "__main__":
    serve(run)
