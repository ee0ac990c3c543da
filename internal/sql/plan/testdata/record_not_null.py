"""Records, under each query of not_null.txt, the fields that Apache Spark calls not nullable. Run it with PySpark installed."""

from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, DataType, MapType, StructType


def not_null(path: str, kind: DataType, nullable: bool) -> Iterator[str]:
    if not nullable:
        yield path
    if isinstance(kind, StructType):
        for field in kind:
            yield from not_null(f"{path}.{field.name}", field.dataType, field.nullable)
    elif isinstance(kind, ArrayType):
        yield from not_null(f"{path}.element", kind.elementType, kind.containsNull)
    elif isinstance(kind, MapType):
        yield from not_null(f"{path}.key", kind.keyType, False)
        yield from not_null(f"{path}.value", kind.valueType, kind.valueContainsNull)


def main() -> None:
    spark = SparkSession.builder.master("local[1]").getOrCreate()
    file = Path(__file__).with_name("not_null.txt")
    cases = []
    for query in file.read_text().splitlines():
        if query.startswith("SELECT"):
            paths = [path for f in spark.sql(query).schema for path in not_null(f.name, f.dataType, f.nullable)]
            cases.append(f"{query}\n{' '.join(['not null:', *paths])}\n")
    file.write_text("\n".join(cases))


if __name__ == "__main__":
    main()
