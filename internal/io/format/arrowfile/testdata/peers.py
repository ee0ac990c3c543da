"""Writes PEER-VARIANT.arrow files into a folder, and the same rows as PEER.parquet."""

import random
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

ROWS = 1000


def sample() -> pa.Table:
    rng = random.Random(1)

    def column(kind: pa.DataType, value: Callable[[int], object]) -> pa.Array:
        return pa.array([None if rng.random() < 0.1 else value(row) for row in range(ROWS)], kind)

    pair = pa.struct([("p", pa.int16()), ("q", pa.string())])
    return pa.table(
        {
            "flag": column(pa.bool_(), lambda n: n % 3 == 0),
            "tiny": column(pa.int8(), lambda n: n % 256 - 128),
            "unsigned": column(pa.uint32(), lambda n: 2**32 - 1 - n),
            "huge": column(pa.uint64(), lambda n: 2**64 - 1 - n),
            "real": column(pa.float64(), lambda n: n / 7),
            "money": column(pa.decimal128(12, 2), lambda n: Decimal(n - 500) / 4),
            "text": column(pa.string(), lambda n: "é" * (n % 20)),
            "bytes": column(pa.large_binary(), lambda n: rng.randbytes(n % 20)),
            "kind": column(pa.string(), lambda n: f"kind {n % 7}").dictionary_encode(),
            "day": column(pa.date32(), lambda n: n - 500),
            "zoned": column(pa.timestamp("ns", "Europe/Paris"), lambda n: (n - 500) * 10**15 + 1),
            "naive": column(pa.timestamp("ms"), lambda n: n * 10**9),
            "pairs": column(pa.list_(pair), lambda n: [{"p": n, "q": str(n)}, None][: n % 3]),
            "nothing": pa.nulls(ROWS),
        }
    )


def main(folder: Path) -> None:
    table = sample()
    frame = pl.DataFrame(table)
    frame.write_parquet(folder / "polars.parquet")
    frame.write_ipc(folder / "polars-oldest.arrow", compat_level=pl.CompatLevel.oldest())
    frame.lazy().sink_ipc(folder / "polars-sink.arrow")

    maps = pa.array([[("k", n)] for n in range(ROWS)], pa.map_(pa.string(), pa.int64()))
    table = table.append_column("map", maps)
    pq.write_table(table, folder / "pyarrow.parquet")
    for codec in ("uncompressed", "lz4", "zstd"):
        frame.write_ipc(folder / f"polars-{codec}.arrow", compression=codec)
        frame.write_ipc_stream(folder / f"polars-stream-{codec}.arrow", compression=codec)
        feather.write_feather(table, folder / f"pyarrow-{codec}.arrow", compression=codec, chunksize=450)
        options = pa.ipc.IpcWriteOptions(compression=None if codec == "uncompressed" else codec)
        with pa.ipc.new_stream(folder / f"pyarrow-stream-{codec}.arrow", table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=450)

    pq.write_table(table[:0], folder / "empty.parquet")
    feather.write_feather(table[:0], folder / "empty-pyarrow.arrow")
    frame.clear().write_ipc(folder / "empty-polars.arrow")

    pandas = pd.DataFrame({"n": [1.5, None], "s": ["a", None], "c": pd.Categorical(["x", "y"])})
    pandas["t"] = pd.to_datetime(["2024-01-02", None])
    pandas.to_parquet(folder / "pandas.parquet")
    pandas.to_feather(folder / "pandas-feather.arrow")


main(Path(sys.argv[1]))
