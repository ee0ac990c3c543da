"""Runs Spark's Kafka source on each case of a JSON file, and writes what every micro-batch read and reported."""

import json
import sys
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession


def run(spark: SparkSession, case: dict[str, Any], line: str) -> dict[str, Any]:
    if not case["checkpoint"]:
        rows = spark.read.format("kafka").options(**case["options"]).load().selectExpr(line).collect()
        return {"batches": {0: [row.line for row in rows]}}

    batches: dict[int, list[str]] = {}

    def keep(batch: DataFrame, batch_id: int) -> None:
        batches[batch_id] = [row.line for row in batch.collect()]

    lines = spark.readStream.format("kafka").options(**case["options"]).load().selectExpr(line)
    writer = lines.writeStream.foreachBatch(keep).option("checkpointLocation", case["checkpoint"])
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    reports = [json.loads(report.json) for report in query.recentProgress]
    return {"batches": batches, "reports": reports}


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    spark = SparkSession.builder.getOrCreate()
    answers = [run(spark, case, job["line"]) for case in job["cases"]]
    Path(sys.argv[2]).write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
