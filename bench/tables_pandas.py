"""The peer: the same tasks in pandas. It is told the columns and the date form, and writes no report."""

import json
import sys
from pathlib import Path

import pandas as pd


def read(source):
    if source.endswith(".xlsx"):
        return pd.read_excel(source, dtype=str, keep_default_na=False)
    if source.endswith((".json", ".jsonl")):
        lines = source.endswith(".jsonl")
        return pd.read_json(source, lines=lines, dtype=False, precise_float=True)
    return pd.read_csv(source, sep="\t" if source.endswith(".tsv") else ",", dtype=str, keep_default_na=False)


def write(frame, target):
    if target.endswith(".xlsx"):
        frame.to_excel(target, index=False)
    elif target.endswith((".json", ".jsonl")):
        frame.to_json(target, orient="records", lines=target.endswith(".jsonl"), force_ascii=False)
    else:
        frame.to_csv(target, sep="\t" if target.endswith(".tsv") else ",", index=False)


def default(frame):
    for name in frame.select_dtypes("str"):
        frame[name] = frame[name].str.strip()
    days = pd.Series(frame["date"].unique())
    iso = pd.to_datetime(days, format="%d/%m/%Y", errors="coerce").dt.strftime("%Y-%m-%d").fillna(days)
    frame["date"] = frame["date"].map(dict(zip(days, iso, strict=True)))
    # Lists and objects cannot be hashed.
    nested = {name: frame[name].map(repr) for name in frame if frame[name].dtype == object}
    return frame[~frame.assign(**nested).duplicated()]


def dedup_near(frame):
    folded = frame.drop(columns="id").apply(lambda column: column.str.lower().str.strip())
    return frame[~folded.duplicated()]


def fix_case(frame):
    return frame.assign(name=frame["name"].str.lower())


def fill_missing(frame):
    return frame.mask(frame.isin(["", "n/a", "N/A", "null", "NULL", "--"]), "[MISSING]")


def remove_test(frame):
    marks = frame.apply(lambda column: column.str.fullmatch(r"\s*(test( user)?|asdf)\s*", case=False))
    return frame[~marks.any(axis=1)]


def profile(frame):
    columns = []
    for name in frame:
        bare = frame[name].str.strip()
        counts = bare[bare != ""].value_counts()
        values = counts.index.to_series()
        numbers = pd.to_numeric(values, errors="coerce")
        found = {
            "padded": (bare != frame[name]).sum(),
            "missing": len(bare) - counts.sum(),
            "distinct": len(counts),
        }
        if numbers.notna().mean() > 0.7:
            low, high = numbers.quantile([0.25, 0.75])
            found["outliers"] = (~numbers.between(low - 3 * (high - low), high + 3 * (high - low))).sum()
        else:
            found["mixed_case"] = values.str.lower().duplicated().sum()
        columns.append(found)
    return {
        "columns": columns,
        "duplicates": frame.duplicated().sum(),
        "near": len(frame) - len(dedup_near(frame)),
    }


TASKS = {task.__name__: task for task in (default, dedup_near, fix_case, fill_missing, remove_test, profile)}


def run(task, source, target):
    result = TASKS[task](read(source))
    if task == "profile":
        Path(target).write_text(json.dumps(result, default=int))
    else:
        write(result, target)


if __name__ == "__main__":
    run(*sys.argv[1:])
