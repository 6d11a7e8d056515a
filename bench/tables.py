"""Cleaning against pandas, file to file: `python -m bench.tables [csv|formats|operations|growth]`."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd

from bench import tables_pandas
from bench.harness import print_table
from bench.tables_data import events, make_table, members, survey, tickets
from tests.support.stack import Stack

OPERATIONS = ["dedup_near", "fix_case", "fill_missing", "remove_test", "profile"]


def race(contenders, runs):
    """The median seconds of each. They take turns, so that a busy moment hits all alike."""
    times = [[] for _ in contenders]
    for _ in range(runs):
        for contender, taken in zip(contenders, times, strict=True):
            began = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times]


def compare(stack, path, task, runs):
    ours, theirs = path.with_stem("ours"), path.with_stem("theirs")
    options = {"default": {}, "fix_case": {"ops": task, "fix_case_cols": "name"}}.get(task, {"ops": task})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags, url = [*flags, "--out", ours], f"/v1/tables/clean?reply=file&{urlencode(options)}"
    if task == "profile":
        flags, url = ["--profile"], "/v1/tables/profile"
    command, script, http, warm = race(
        [
            lambda: stack.cli("clean", path, *flags),
            lambda: subprocess.run([sys.executable, tables_pandas.__file__, task, path, theirs], check=True),
            lambda: ours.write_bytes(stack.post(url, path.read_bytes()).body),
            lambda: tables_pandas.run(task, str(path), str(theirs)),
        ],
        runs,
    )
    assert result(task, ours) == result(task, theirs), "the results differ"
    size = path.stat().st_size / 1e6
    return [path.name, task, size, command, script, script / command, http, warm, warm / http]


def result(task, path):
    if task == "profile":
        return [column["distinct"] for column in json.loads(path.read_text())["columns"][:40]]
    return tables_pandas.read(str(path)).to_json()


def speed(folder, cases, runs=3):
    with Stack(folder / "home", "ingress,tables") as stack:
        stack.post("/v1/tables/clean", b"a,b\n x,1\n")
        rows = [compare(stack, make_table(folder, *table), task, runs) for table, task in cases]
    print("pandas", pd.__version__, "with" if find_spec("pyarrow") else "without", "pyarrow\n")
    times = ["Command s", "Script s", "Ratio", "HTTP s", "Loaded pandas s", "Ratio"]
    print_table(["Table", "Task", "MB", *times], rows)


def growth(folder):
    """Each size gets a new worker, whose peak is read from Linux's own books."""
    rows = []
    for size in (50_000, 125_000, 250_000, 500_000):
        content = make_table(folder, members, size, ".csv").read_bytes()
        with Stack(folder / f"home-{size}", "ingress,tables") as stack:
            clean = partial(stack.post, "/v1/tables/clean?reply=zip")
            clean(b"a,b\n x,1\n")
            worker = stack.child("tables")
            idle = worker.memory_info().rss
            assert clean(content).status == 200
            peak = int(Path(f"/proc/{worker.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
            (taken,) = race([partial(clean, content)], runs=3)
        rows.append([f"{size:,}", taken, taken / size * 1e6, (peak - idle) / 1e6, (peak - idle) / size])
    print_table(["Rows", "Seconds", "µs a row", "Peak MB above idle", "Bytes a row"], rows)


FORMATS = [
    (members, 100_000, ".jsonl"),
    (members, 100_000, ".json"),
    (events, 100_000, ".jsonl"),
    (tickets, 200_000, ".csv"),
    (members, 200_000, ".tsv"),
    (survey, 4000, ".csv"),
    (members, 10_000, ".xlsx"),
]
PARTS = {
    "csv": partial(speed, cases=[((members, rows, ".csv"), "default") for rows in (500, 50_000, 500_000)]),
    "formats": partial(speed, cases=[(table, "default") for table in FORMATS]),
    "operations": partial(speed, cases=[((members, 200_000, ".csv"), task) for task in OPERATIONS]),
    "growth": growth,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
