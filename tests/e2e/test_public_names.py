"""No public name goes away. `public_names/` has all that were released, and only ever grows."""

import os
from pathlib import Path

import pytest

from support import public_names


@pytest.mark.release_only
@pytest.mark.parametrize("part", ["api", "cli", "metrics", "sdk", "settings"])
def test_every_recorded_name_is_there_and_every_name_is_recorded(part):
    record = Path(__file__).with_name("public_names") / f"{part}.txt"
    recorded = set(record.read_text().splitlines())
    present = set(getattr(public_names, f"of_{part}")())
    assert sorted(recorded - present) == [], "programs that use these would break"
    if os.environ.get("DSEC_TEST_RECORD_NAMES") == "1":
        record.write_text("".join(f"{name}\n" for name in sorted(present)))
    else:
        assert sorted(present - recorded) == [], "to promise these, set DSEC_TEST_RECORD_NAMES=1"
