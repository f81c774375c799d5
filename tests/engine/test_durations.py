from datetime import timedelta

import pytest

from searoom import UsageError
from searoom.core.durations import duration


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("1H30M", 5400),
        ("6m", 360),
        ("6 MIN", 360),
        (" 2 Days ", 172_800),
        ("1y", 365 * 86_400),
        (timedelta(1), 86_400),
        (0.5, 0.5),
    ],
)
def test_a_duration_is_text_a_timedelta_or_seconds(given, seconds):
    assert duration("window", given) == seconds


@pytest.mark.parametrize(
    "given", ["6M", "1y6M", "", "-", "-5m", "soon", 0, True, None, float("nan"), 10**400, "9000y"]
)
def test_a_duration_that_is_unclear_is_refused(given):
    with pytest.raises(UsageError, match="window"):
        duration("window", given)
