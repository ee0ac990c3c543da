"""A pipeline of arrowstream's, for Spark 4.1. Run it with spark-submit."""

import json
import os
import re
from typing import Any

from pyspark.sql import DataFrame, SparkSession

Json = Any

PIPELINE: Json = json.loads(r"""{}""")

SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
UNKNOWN_CLUSTER_CORES = 16
UNLIMITED = 2**31 - 1

NUMBER = re.compile(r"-?(\d+[LSY]|(\d+\.?\d*|\.\d+)(E[+-]?\d+)?(BD|[DF])?)", re.IGNORECASE | re.ASCII)


def fill(text: Json) -> str:
    """Puts a text together. A variable is quoted, so that its value is never read as SQL."""
    match text:
        case str():
            return text
        case list():
            return "".join(map(fill, text))
        case {"env": name} if name in os.environ:
            return os.environ[name]
        case {"env": name}:
            raise SystemExit(f"error: the environment of Spark's driver has no {name}")
        case {"value": value} if NUMBER.fullmatch(fill(value)):
            return f" {fill(value)} "
        case {"value": value} | {"string": value}:
            return " '" + fill(value).replace("\\", "\\\\").replace("'", "\\'") + "' "
        case {"name": name}:
            return "`" + fill(name).replace("`", "``") + "`"
        case {"address": address}:
            return locate(fill(address))
    raise ValueError(f"not a text: {text!r}")


def locate(address: str) -> str:
    """Spells an address for Hadoop, which would look for a plain path on the cluster's own file system."""
    scheme, separator, rest = address.partition("://")
    if not separator or scheme.lower() == "file":
        return "file://" + os.path.join(str(PIPELINE["folder"]), rest or address)
    return ("s3a" if scheme.lower() == "s3" else scheme.lower()) + "://" + rest


def filled(texts: dict[str, Json]) -> dict[str, str]:
    return {name: fill(text) for name, text in texts.items()}


def declare(spark: SparkSession, table: Json) -> None:
    """Names a table's rows. No catalog holds it, and a stream is global so that the table can also be read as it is."""
    reader = spark.readStream if table.get("stream") else spark.read
    if "schema" in table:
        reader = reader.schema(table["schema"])
    rows = reader.format(table["format"]).options(**filled(table["options"])).load()
    if "columns" in table:
        rows = rows.selectExpr(*table["columns"])
    if table.get("stream"):
        rows.createOrReplaceGlobalTempView(table["name"])
    else:
        rows.createOrReplaceTempView(table["name"])


def select(spark: SparkSession, query: Json) -> DataFrame:
    rows = spark.sql(fill(query["sql"]))
    if "distinctOn" in query:
        keys = [rows.columns[key - 1] if isinstance(key, int) else key for key in query["distinctOn"]]
        rows = rows.dropDuplicatesWithinWatermark(keys) if query.get("withinWatermark") else rows.dropDuplicates(keys)
    if "names" in query:
        rows = rows.toDF(*query["names"])
    return rows.selectExpr(*query["columns"]) if "columns" in query else rows


def writer_of(rows: DataFrame, output: Json) -> Any:
    writer: Any
    if output.get("stream"):
        writer = rows.writeStream.queryName(output["name"]).outputMode(fill(output["mode"]))
        if "trigger" in PIPELINE:
            writer = writer.trigger(**PIPELINE["trigger"])
    else:
        writer = rows.write.mode("append")
    if "partitionBy" in output:
        writer = writer.partitionBy(*[name.strip() for name in fill(output["partitionBy"]).split(",")])
    return writer.format(output["format"]).options(**filled(output["options"]))


def shuffle_partitions(spark: SparkSession) -> int:
    """Returns one for each core that the job may get. Every partition costs each micro-batch a task and a file of state."""
    context = spark.sparkContext
    if context.master.startswith("local"):
        return int(context.defaultParallelism)

    def number(key: str, otherwise: int = 0) -> int:
        value = int(context.getConf().get(key) or otherwise)
        return value if value < UNLIMITED else otherwise

    # Executors may not have registered yet, and the number is fixed for good, so what was asked for counts too.
    executors = max(number("spark.executor.instances"), number("spark.dynamicAllocation.maxExecutors"))
    cores = max(number("spark.cores.max"), executors * number("spark.executor.cores", 1))
    return max(int(context.defaultParallelism), cores or UNKNOWN_CLUSTER_CORES)


def main() -> None:
    spark = SparkSession.builder.config(map=dict(filled(PIPELINE["settings"]))).getOrCreate()
    streams = []
    for step in PIPELINE["steps"]:
        match step:
            case {"set": settings}:
                for key, value in filled(settings).items():
                    spark.conf.set(key, value)
            case {"table": table}:
                declare(spark, table)
            case {"view": name, "query": query}:
                select(spark, query).createOrReplaceTempView(name)
            case {"output": output, "query": query} if output.get("stream"):
                streams.append(writer_of(select(spark, query), output))
            case {"output": output, "query": query}:
                writer_of(select(spark, query), output).save()

    if streams and spark.conf.get(SHUFFLE_PARTITIONS, None) is None:
        spark.conf.set(SHUFFLE_PARTITIONS, str(shuffle_partitions(spark)))

    # Streams start last, so that Spark has resolved them all before any runs. The first to fail ends the program.
    running = [stream.start() for stream in streams]
    while running:
        running = [query for query in running if not query.awaitTermination(1)]


if __name__ == "__main__":
    main()
