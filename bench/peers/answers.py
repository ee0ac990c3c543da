"""Reduces any engine's result to a digest, which ignores the order of the rows."""

import re
from pathlib import Path

import duckdb

from .protocol import Job, Reply, serve


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def comparable(name: str, sql_type: str) -> str:
    """Formats a value in the same way no matter which engine wrote it. Sums of doubles may differ in their last digits."""
    if sql_type.startswith("TIMESTAMP"):
        return f"epoch_us({quoted(name)})::VARCHAR"
    return f"{quoted(name)}::FLOAT::VARCHAR" if sql_type == "DOUBLE" else f"{quoted(name)}::VARCHAR"


def last_updates(db: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation:
    """Keeps each key's last row of an update stream. DuckDB's version of the query gives the columns and names the key."""
    key = re.search(r"^-- key: (.+)$", query, re.MULTILINE)
    if not key:
        raise ValueError("DuckDB's form of a query in update mode needs a line such as: -- key: auction, day")
    like = db.sql(query)
    rows = db.read_json("updates.jsonl", format="newline_delimited", columns=dict(zip(like.columns, map(str, like.types), strict=True)))
    numbered = "SELECT *, row_number() OVER () AS line FROM updates"
    return rows.query("updates", f"SELECT * EXCLUDE (line) FROM ({numbered}) QUALIFY line = max(line) OVER (PARTITION BY {key[1]})")


def digest(job: Job) -> Reply:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        if Path("updates.jsonl").exists():
            rows = last_updates(db, job.script)
        elif any(Path("result").rglob("*.parquet")):
            rows = db.sql("FROM read_parquet('result/**/*.parquet', hive_types_autocast = false)")
        else:
            rows = db.sql("SELECT 0 WHERE false")
        values = ", ".join(comparable(name, str(sql_type)) for name, sql_type in zip(rows.columns, rows.types, strict=True))
        count, total = rows.aggregate(f"count(*), coalesce(sum(hash([{values}])), 0)").fetchall()[0]
    return Reply(answer=f"{count} rows with the digest {total % 2**64:016x}")


if __name__ == "__main__":
    serve(digest)
