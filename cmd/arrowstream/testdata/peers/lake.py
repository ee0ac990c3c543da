"""Reads and writes tables as other engines do: lake.py COMMAND ARG..."""

import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, Field, QueryBuilder, Schema, write_deltalake


def export(table: str, to: str, where: str = "true") -> None:
    """Copies the rows that delta-rs finds to a plain Parquet file."""
    rows = QueryBuilder().register("t", DeltaTable(table)).execute(f"SELECT * FROM t WHERE {where}").read_all()
    pq.write_table(pa.table(rows), to)


def export_each(folder: str, to: str, *tables: str) -> None:
    for table in tables:
        export(f"{folder}/{table}", f"{to}/{table}.parquet")


def export_with_pyarrow(table: str, to: str) -> None:
    pq.write_table(DeltaTable(table).to_pyarrow_table(), to)


def count_folder(folder: str, kind: str) -> None:
    rows = ds.dataset(folder, format=kind, partitioning="hive").to_table()
    print(rows.num_rows, sum(rows["id"].to_pylist()), sorted(map(str, set(rows["k"].to_pylist()))))


def churn(table: str, first: str, last: str) -> None:
    """Appends ten rows for each number, and compacts, checkpoints and appends in turn."""
    for n in range(int(first), int(last)):
        ids = range(10 * n, 10 * n + 10)
        write_deltalake(table, pa.table({"id": ids, "p": [f"a b/{i % 2}" for i in ids]}), mode="append", partition_by=["p"])
        if n % 7 == 6:
            DeltaTable(table).optimize.compact()
        if n % 11 == 10:
            DeltaTable(table).create_checkpoint()


def create_with_rules(table: str) -> None:
    """Creates a table that has a change data feed, a generated column and a constraint."""
    twice = Field("twice", "long", metadata={"delta.generationExpression": "id * 2"})
    schema = Schema([Field("id", "long"), Field("p", "string"), twice])
    created = DeltaTable.create(table, schema, partition_by=["p"], configuration={"delta.enableChangeDataFeed": "true"})
    created.alter.add_constraint({"positive": "id > 0"})


def change(table: str) -> None:
    """Updates one row and deletes another."""
    DeltaTable(table).update({"p": "'moved'"}, predicate="id = 2")
    DeltaTable(table).delete("id = 3")


def export_changes(table: str, to: str) -> None:
    changes = pa.table(DeltaTable(table).load_cdf(starting_version=0).read_all())
    pq.write_table(changes.drop_columns("_commit_timestamp"), to)


def history(table: str) -> None:
    print(*(version["operation"] for version in DeltaTable(table).history()), sep=",")


def read_with_java(avro: str, *tables: str) -> None:
    """Has Spark copy each table, and the changes of the first, to Parquet. Then prints the records that Avro's own library finds."""
    from changes import start_spark

    session = start_spark()
    for table in tables:
        session.read.format("delta").load(os.path.abspath(table)).write.parquet(f"spark-{table}")
    feed = session.read.format("delta").options(readChangeFeed=True, startingVersion=0).load(os.path.abspath(tables[0]))
    feed.write.parquet("spark-changes")
    java = session._jvm
    for file in sorted(Path(avro).glob("*/*.avro")):
        reader = java.org.apache.avro.file.DataFileReader(java.java.io.File(str(file)), java.org.apache.avro.generic.GenericDatumReader())
        while reader.hasNext():
            print(file.parent.name, reader.next().toString())
    session.stop()


def spark(folder: str) -> None:
    """Copies each format in a folder to Parquet, and then streams some rows into a folder of its own."""
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
    session = SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()
    schema = session.read.parquet(f"{folder}/parquet").schema
    for kind in ("parquet", "json", "csv"):
        rows = session.read.format(kind).schema(schema).option("header", True).option("multiLine", kind == "csv").load(f"{folder}/{kind}")
        rows.write.parquet(f"{folder}/spark-{kind}")
    stream = session.readStream.schema(schema).parquet(f"{folder}/spark-parquet").writeStream.partitionBy("k").trigger(availableNow=True)
    stream.option("checkpointLocation", f"{folder}/spark-checkpoint").start(f"{folder}/spark-stream").awaitTermination()
    committed = next(Path(folder, "spark-stream").glob("k=*/*.parquet"))
    committed.with_name("part-of-a-failed-task.parquet").write_bytes(committed.read_bytes())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    # pyarrow's threads may still hold delta-rs's files as Python shuts down, which aborts the process.
    sys.stdout.flush()
    os._exit(0)
