"""The other engines' part in changes_test.go: changes.py check FOLDER..., or changes.py merge TABLE SOURCE"""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

# A Tally counts rows. In a change feed, a row starts with its version, and one that is removed counts as -1.
Tally = dict[tuple[int, ...], int]
SIGNS = {"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}


def replay(home: Path) -> tuple[Tally, Tally]:
    """Has DuckDB repeat the changes that the log lists, and returns its table and the net change of each version."""
    import duckdb

    started = json.loads((home / "started.json").read_text())
    db = duckdb.connect()
    db.execute("CREATE TABLE t (id INT, n INT, p INT)")
    rows: Counter[tuple[int, ...]] = Counter()
    feed: Tally = {}
    batches, statements = [], []
    for version, commit in enumerate(sorted(home.glob("t/_delta_log/*.json"))):
        info = json.loads(commit.read_text().splitlines()[0])["commitInfo"]
        if version == 0:
            db.execute("INSERT INTO t VALUES (0, 0, 0)")
        elif info["operation"] == "STREAMING UPDATE":
            batches.append(int(info["operationParameters"]["epochId"]))
            source = f"read_csv('{home}/in/{batches[-1]}.csv', header = false, names = ['id', 'n', 'p'])"
            db.execute(f"DELETE FROM t WHERE id IN (SELECT id FROM {source}); INSERT INTO t SELECT * FROM {source}")
        elif info["operation"] != "OPTIMIZE":
            statements.append(int(info["userMetadata"]))
            db.execute(started["statements"][statements[-1]])
        before, rows = rows, Counter(db.execute("SELECT * FROM t").fetchall())
        feed.update({(version, *row): rows[row] - before[row] for row in rows + before if rows[row] != before[row]})
    assert batches == list(range(len(list(home.glob("in/*"))))), f"the stream has committed the batches {batches}"
    assert statements == sorted(set(statements)), f"the log has the statements {statements}"
    lost = [i for i in started["acknowledged"] if i not in statements and started["statements"][i].startswith("MERGE")]
    assert not lost, f"the statements {lost} succeeded, and are not in the log"
    return dict(rows), feed


def tally_table(rows: Iterable[Any]) -> Tally:
    return dict(Counter((row["id"], row["n"], row["p"]) for row in rows))


def tally_feed(rows: Iterable[Any]) -> Tally:
    net: Counter[tuple[int, ...]] = Counter()
    for row in rows:
        net[row["_commit_version"], row["id"], row["n"], row["p"]] += SIGNS[row["_change_type"]]
    return {row: count for row, count in net.items() if count}


def start_spark() -> Any:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, Path(os.environ["ARROWSTREAM_DELTA_JARS"]).glob("delta-*.jar"))),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.shuffle.partitions": "1",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()


def check(*homes: str) -> None:
    spark = start_spark()
    for home in homes:
        rows, feed = replay(Path(home))
        path = f"{home}/t"
        table = DeltaTable(path)
        rust_rows = QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all()
        rust_feed = table.load_cdf(starting_version=0).read_all()
        spark_feed = spark.read.format("delta").options(readChangeFeed=True, startingVersion=0).load(path)
        for name, found, wanted in [
            ("the table in delta-rs", tally_table(pa.table(rust_rows).to_pylist()), rows),
            ("the feed in delta-rs", tally_feed(pa.table(rust_feed).to_pylist()), feed),
            ("the table in Spark", tally_table(spark.read.format("delta").load(path).collect()), rows),
            ("the feed in Spark", tally_feed(spark_feed.collect()), feed),
        ]:
            assert found == wanted, f"{name} differs from DuckDB's in {sorted(found.items() ^ wanted.items())}"
    spark.stop()


def merge(table: str, source: str) -> None:
    merger = DeltaTable(table).merge(pq.read_table(source), "t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    # pyarrow's threads may still hold delta-rs's files as Python shuts down, which aborts the process.
    os._exit(0)
