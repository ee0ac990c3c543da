"""Records Spark's answer to each expression of spark.jsonl. Run it in this folder: python3 record.py SPARK_PROTOBUF_JAR

shop.desc is the output of: protoc --include_imports --descriptor_set_out=shop.desc shop.proto, or its equal from protocompile.
"""

import json
import re
import sys
from pathlib import Path

from pyspark.sql import SparkSession


def answer(spark: SparkSession, expression: str) -> dict[str, str]:
    query = "SELECT typeof(v), to_json(array(v), map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))"
    try:
        row = spark.sql(f"{query} FROM (SELECT {expression} AS v)").collect()[0]
    except Exception as error:
        condition = re.search(r"\[([A-Z_.]{8,})\]", str(error))
        return {"expression": expression, "error": condition[1] if condition else type(error).__name__}
    return {"expression": expression, "type": row[0], "value": row[1]}


def main() -> None:
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.extraClassPath", sys.argv[1])
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    cases = Path("spark.jsonl")
    answers = [answer(spark, json.loads(line)["expression"]) for line in cases.read_text().splitlines()]
    cases.write_text("".join(json.dumps(each) + "\n" for each in answers))


main()
