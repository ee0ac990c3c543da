"""Records what Delta Lake on Spark does with each case of a file: record.py changes.txt

ARROWSTREAM_DELTA_JARS names the folder of the jars of io.delta:delta-spark, as in .ci/run.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

SEPARATOR = "\n----\n"


def start(warehouse: str) -> SparkSession:
    jars = Path(os.environ["ARROWSTREAM_DELTA_JARS"]).glob("delta-*.jar")
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, jars)),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": warehouse,
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()


def answer(session: SparkSession, case: str) -> str:
    """Returns the counts of the case's last statement and the table's columns and rows, or else the error's condition."""
    rows, *statements = " ".join(line for line in case.splitlines() if not line.startswith("#")).split(";")
    session.sql("DROP TABLE IF EXISTS t")
    session.sql(f"CREATE TABLE t USING delta AS {rows}")
    try:
        counts = [session.sql(statement).collect() for statement in statements][-1][0]
    except Exception as error:
        # PySpark fails to format some of Delta's errors, and then names their condition in quotes.
        condition = re.findall(r"error class '(\w+)'", str(error)) or re.findall(r"\[([A-Z_.]{6,})\]", str(error))
        return "error " + (condition[0] if condition else str(error).splitlines()[0])
    stored = sorted(row[0] for row in session.sql("SELECT to_json(struct(*)) FROM t").collect())
    return "\n".join([" ".join(map(str, counts)), session.table("t").schema.simpleString(), *stored])


def record(file: Path) -> None:
    """Fills in the cases that have no answer yet."""
    with tempfile.TemporaryDirectory() as warehouse:
        session = start(warehouse)
        cases = file.read_text().strip().split("\n\n")
        for i, case in enumerate(cases):
            if SEPARATOR not in case:
                cases[i] = case + SEPARATOR + answer(session, case)
                session.sql("RESET spark.sql.ansi.enabled")
                session.sql("RESET spark.databricks.delta.schema.autoMerge.enabled")
                file.write_text("\n\n".join(cases) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
