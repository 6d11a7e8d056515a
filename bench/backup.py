"""Backup and restore beside SQLite's own dump, on made-up notes and photos: python -m bench.backup [NOTES]"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness import median_ms, print_table
from tests.care.home import Home
from workers.kb.store.writing import Draft, Writer


def fill(home, count):
    chance = random.Random(count)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(20_000)]
    with home.database() as connection:
        writer = Writer(connection)
        for number in range(count):
            photo = {0: chance.randbytes(20_000)} if number % 20 == 0 else {}
            writer.add(Draft(text=" ".join(chance.choices(words, k=300)), pictures=photo))


def dump(home, path):
    """As a cron line would do it."""
    command = ["sh", "-c", 'sqlite3 "$0" .dump | gzip > "$1"', home.home / "clawyard.db", path]
    assert not subprocess.run(command, check=True, capture_output=True).stderr


def measure(count, folder):
    config = {"backup": {"folder": str(folder), "keep": 1}}
    home, file = Home(folder / "home", config, only="ingress,ops,watchers", quiet=True), folder / "b.zip"
    fill(home, count)

    def seconds(work):
        return median_ms(work, runs=3, warmups=0) / 1000

    def restore():
        shutil.rmtree(folder / "new", ignore_errors=True)
        Home(folder / "new").cli("restore", file)

    def job():
        assert home.post("/v1/jobs/backup/run").status == 200

    peer = seconds(lambda: dump(home, folder / "dump.gz"))
    command, restoring = seconds(lambda: home.cli("backup", file, "--force")), seconds(restore)
    sizes = [path.stat().st_size / 1e6 for path in (home.home / "clawyard.db", file, folder / "dump.gz")]
    with home:
        nightly = seconds(job)
    return [count, *sizes, peer, command, peer / command, nightly, peer / nightly, restoring]


if __name__ == "__main__":
    rows = []
    for count in map(int, sys.argv[1:] or (2000, 20_000)):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(count, Path(folder)))
    sizes = ["Notes", "Database MB", "Backup MB", "Dump MB"]
    print_table([*sizes, "Dump s", "`backup` s", "Ratio", "The job s", "Ratio", "`restore` s"], rows)
