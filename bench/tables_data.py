"""Generated tables. In each, one row in 20 is a duplicate, and 7 dates in 10 are day first."""

import csv
import json
import random
from datetime import date, timedelta
from functools import cache

import pandas as pd

from bench import tables_pandas

CITIES = ["Oslo", "Köln", "Bar Harbor", "北京", "São Paulo", "Lyon", "Leeds", "Washington, D.C."]
WORDS = ["the", "order", "came", "late,", "and", "a", '"new"', "part", "was", "broken.", "Please", "call"]


def _day(chance):
    day = date(2015, 1, 1) + timedelta(chance.randrange(4000))
    return day.strftime("%d/%m/%Y" if chance.random() < 0.7 else "%Y-%m-%d")


def members(chance, number):
    """One name in 10 has stray spaces, and one in 1,000 is a placeholder."""
    name = f"Name{chance.randrange(50_000)} Family{chance.randrange(5000)}" if number % 1000 else "Test user"
    return {
        "id": f"{number:07}",
        "name": f" {name} " if chance.random() < 0.1 else name,
        "email": f"user{number}@example.org",
        "city": chance.choice(CITIES),
        "date": _day(chance),
        "amount": chance.randrange(100_000) / 100,
        "status": chance.choice(["open", "paid", "late", ""]),
    }


def events(chance, number):
    """Nested values, nulls and keys that come and go."""
    place = {
        "city": chance.choice(CITIES),
        "at": [chance.randrange(9000) / 100, chance.randrange(9000) / 100],
    }
    record = {"id": number, "date": _day(chance), "place": place, "tags": chance.sample(WORDS, number % 3)}
    optional = {"user": f"user{chance.randrange(9999)} ", "agent": "Browser/1.0 (X11)", "error": None}
    return record | {key: value for key, value in optional.items() if chance.random() < 0.7}


def tickets(chance, number):
    """Every field is quoted, and the texts hold commas, quotes and line breaks."""
    lines = [" ".join(chance.choices(WORDS, k=chance.randrange(12))) for _ in range(1 + (number % 4 == 0))]
    return {"id": number, "date": _day(chance), "city": chance.choice(CITIES), "text": "\n".join(lines)}


def survey(chance, number):
    """500 columns of few values."""
    answers = chance.choices(["yes", "no", "maybe", "3", "12", "", "no "], [30, 30, 10, 10, 10, 9, 1], k=498)
    return {"id": number, "date": _day(chance)} | {f"q{index}": text for index, text in enumerate(answers)}


@cache
def make_table(folder, make_record, rows, suffix):
    chance, records = random.Random(rows), []
    for number in range(rows):
        again = records and chance.random() < 0.05
        records.append(chance.choice(records) if again else make_record(chance, number))
    path = folder / f"{make_record.__name__}-{rows}{suffix}"
    if make_record is events:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif make_record is tickets:
        pd.DataFrame(records).to_csv(path, index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n")
    elif suffix == ".json":
        path.write_text(json.dumps(records, indent=2))
    else:
        tables_pandas.write(pd.DataFrame(records), str(path))
    return path
