import pytest

from tests.system.chaos import run


@pytest.mark.timeout(900)
def test_short_chaos_run_breaks_no_promise(tmp_path):
    outcomes, *_, broken = run(tmp_path, seed=1, faults=8, requests=500)
    assert broken == []
    assert any(result != "ok" for _, result in outcomes), "the faults hit nothing"
