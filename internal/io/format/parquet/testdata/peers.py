"""The other side of the interop tests.

write FOLDER            writes Parquet files in every encoding, codec and page version
compare FOLDER PEER...  checks that each peer reads X.parquet as the rows in X.arrows
"""

import random
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 3000


def sample():
    rng = random.Random(1)

    def column(kind, value):
        return pa.array([None if rng.random() < 0.1 else value(row) for row in range(ROWS)], kind)

    def decimal(digits):
        return column(pa.decimal128(digits, 2), lambda _: Decimal(f"{rng.randrange(1 - 10**digits, 10**digits)}e-2"))

    def items(value):
        return [rng.choice([None, value, value]) for _ in range(rng.randrange(4))]

    columns = {
        "bool": column(pa.bool_(), lambda row: row > 1000 or rng.random() < 0.5),
        "float": column(pa.float32(), lambda _: rng.random()),
        "double": column(pa.float64(), lambda _: rng.random()),
        "string": column(pa.string(), lambda row: f"é{rng.randrange(1 + row // 3)}"),
        "fixed": column(pa.binary(3), lambda _: rng.randbytes(3)),
        "date": column(pa.date32(), lambda _: rng.randrange(-9999, 99999)),
        "millis": column(pa.timestamp("ms", "UTC"), lambda _: rng.randrange(-(10**12), 10**12)),
        "nanos": column(pa.timestamp("ns"), lambda _: rng.randrange(-(10**15), 10**15) * 1000),
        "list": column(pa.list_(pa.list_(pa.int16())), lambda row: items(items(row))),
        "map": column(pa.map_(pa.string(), pa.list_(pa.string())), lambda row: [(str(row), items("v"))][: row % 2]),
        "struct": column(pa.struct([("a", pa.int8()), ("b", pa.bool_())]), lambda row: {"a": row % 9 or None, "b": True}),
    }
    for digits in 5, 15, 30:
        columns[f"decimal{digits}"] = decimal(digits)
    for bits in 8, 16, 32, 64:
        columns[f"int{bits}"] = column(f"int{bits}", lambda _, bits=bits: rng.getrandbits(bits) - 2 ** (bits - 1))
        columns[f"uint{bits}"] = column(f"uint{bits}", lambda _, bits=bits: rng.getrandbits(bits))
    return pa.table(columns).append_column(pa.field("required", pa.int32(), False), pa.array(range(ROWS), pa.int32()))


def write(folder):
    table = sample()
    delta = {name: "DELTA_BINARY_PACKED" for name in ["int32", "int64", "uint64", "required"]}
    split = {name: "BYTE_STREAM_SPLIT" for name in ["float", "double", "int64", "fixed"]}
    variants = {codec: {"compression": codec} for codec in ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]} | {
        "plain": {"use_dictionary": False, "write_page_checksum": True},
        "small-dictionary": {"dictionary_pagesize_limit": 600},
        "int96": {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True},
        "delta": {"use_dictionary": False, "column_encoding": delta | {"string": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY"}},
        "split": {"use_dictionary": False, "column_encoding": split | {"string": "DELTA_LENGTH_BYTE_ARRAY", "bool": "RLE"}},
    }
    small = {"row_group_size": 2000, "data_page_size": 300, "write_batch_size": 70}
    for name, options in variants.items():
        for version in "1.0", "2.0":
            pq.write_table(table, folder / f"{name}-{version}.parquet", data_page_version=version, **small, **options)
    for version in "v1", "v2":
        duckdb.sql(f"COPY (FROM \"table\") TO '{folder}/duckdb-{version}.parquet' (PARQUET_VERSION {version})")


def plain(column):
    """Values as Python compares them, whatever Arrow types they came in."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64())
    return column.to_pylist()


def compare(folder, peers):
    readers = {
        "pyarrow": lambda path: pq.read_table(path, page_checksum_verification=True),
        "duckdb": lambda path: duckdb.execute("FROM read_parquet(?)", [str(path)]).fetch_arrow_table(),
    }
    paths = sorted(folder.glob("*.parquet"))
    assert paths
    for path in paths:
        ours = pa.ipc.open_stream(path.with_suffix(".arrows")).read_all()
        # pyarrow cannot read all that DuckDB writes.
        for peer in ["duckdb"] if path.name.startswith("duckdb") else peers:
            theirs = readers[peer](path)
            assert ours.column_names == theirs.column_names, (path.name, peer)
            for name in ours.column_names:
                for row, (a, b) in enumerate(zip(plain(ours[name]), plain(theirs[name]), strict=True)):
                    assert a == b, f"{path.name}, {name}, row {row}: we have {a!r} and {peer} has {b!r}"


if __name__ == "__main__":
    command, folder, *peers = sys.argv[1:]
    write(Path(folder)) if command == "write" else compare(Path(folder), peers)
