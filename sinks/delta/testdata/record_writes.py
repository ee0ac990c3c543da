"""Records what Delta Lake on Spark does with each case of a file: record_writes.py writes.txt

A case is a script that creates the table t. Its answer is the sorted rows of its last statement, or else its error's condition.
"""

import re
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession
from record import SEPARATOR, start


def answer(session: SparkSession, case: str) -> str:
    *statements, query = " ".join(line for line in case.splitlines() if not line.startswith("#")).split(";")
    session.sql("DROP TABLE IF EXISTS t")
    try:
        for statement in statements:
            session.sql(statement).collect()
        return "\n".join(sorted(row[0] for row in session.sql(query).selectExpr("to_json(struct(*))").collect()))
    except Exception as error:  # noqa: BLE001
        condition = re.findall(r"\[([A-Z_.]{6,})\]", str(error))
        return "error " + (condition[0] if condition else str(error).splitlines()[0])


def record(file: Path) -> None:
    """Fills in the cases that have no answer yet."""
    with tempfile.TemporaryDirectory() as warehouse:
        session = start(warehouse)
        cases = file.read_text().strip().split("\n\n")
        for i, case in enumerate(cases):
            if SEPARATOR not in case:
                cases[i] = case + SEPARATOR + answer(session, case)
                for setting in re.findall(r"SET (spark\.\S+)", case):
                    session.sql(f"RESET {setting}")
                file.write_text("\n\n".join(cases) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
