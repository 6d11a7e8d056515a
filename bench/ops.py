"""What the job records cost, and how fast the console is: python -m bench.ops [records] [console]"""

import random
import sys
import tempfile

from prometheus_client.utils import floatToGoString

from bench import console
from bench.harness import median_ms, print_table
from runtime.records import RECORDS_KEY
from tests.ops.support import hand_in, turn
from tests.support.stack import Stack, eventually

BATCH = 5000
READS = ("/v1/slo", "/v1/slo?hours=720", "/metrics", "/v1/status", "/v1/system")


def fill(stack, records, chance):
    """Spreads records over 89 days. Gives the worker's processor time for each, in microseconds."""
    worker, redis = stack.child("ops"), stack.redis()
    before = sum(worker.cpu_times()[:2])
    size = min(BATCH, records)
    for start in range(0, records, size):
        ages = [89 * 86400 * (1 - n / records) for n in range(start, start + size)]
        hand_in(stack, [turn(ms=chance.lognormvariate(8, 0.6), ago=ago, context=128_000) for ago in ages])
        eventually(lambda: redis.llen(RECORDS_KEY) < 20, 120)
    eventually(
        lambda: f'outcome="ok"}} {floatToGoString(records)}' in stack.get("/metrics").body.decode(), 120, 1
    )
    return (sum(worker.cpu_times()[:2]) - before) / records * 1e6


def job_records():
    rows = []
    for records in (5000, 1_000_000):
        with tempfile.TemporaryDirectory() as home, Stack(home, "ingress,ops", quiet=True) as stack:
            cost = fill(stack, records, random.Random(records))
            reads = [median_ms(lambda path=path: stack.get(path), runs=5, warmups=1) for path in READS]
            write = median_ms(lambda: stack.post("/v1/status", {"section": "notes", "text": "A note"}))
            rows.append([f"{records:,}", cost, *reads, write, median_ms(lambda: stack.cli("slo"), runs=5)])
    columns = ["Records", "µs of CPU a record", *READS, "POST /v1/status", "clawyard slo"]
    print_table(columns, rows)


if __name__ == "__main__":
    parts = {"records": job_records, "console": console.main}
    for name in sys.argv[1:] or parts:
        parts[name]()
