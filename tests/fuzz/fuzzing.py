"""What the property tests share.

They are seeded and quick. `SEAROOM_TEST_FUZZ=100 pytest tests/fuzz` tries 100 times as many cases, at random.
"""

import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("SEAROOM_TEST_FUZZ", "0"))


def fuzz(*strategies, cases=60):
    chosen = settings(
        max_examples=cases * (TIMES or 1),
        derandomize=not TIMES,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: chosen(given(*strategies)(test))


def soup(*pieces, most=20):
    """Text made of a grammar's own pieces, which gets further into a parser than random letters do."""
    known = (*pieces, *ODD)
    # One draw for the whole text is several times cheaper than one a piece, and shrinks as well.
    return st.binary(max_size=most).map(lambda picks: "".join(known[each % len(known)] for each in picks))


ODD = (" ", " ", "\n", "\t", "\0", "\xa0", "²", "٣", "İ", "ı", "ſ", "K", "ß", "😀", "9" * 30, "\\")


@st.composite
def mutated(draw, data, pieces=()):
    """Text or bytes with a few spans dropped, repeated or replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        end = start + draw(st.integers(0, 6))
        noise = st.binary(max_size=3) if isinstance(data, bytes) else st.sampled_from(ODD)
        data = data[:start] + draw(st.sampled_from([data[start:end] * 2, *pieces]) | noise) + data[end:]
    return data


def outcome(error, function, *args):
    """Its result, or `None` if it raises the one error that it documents."""
    with suppress(error):
        return function(*args)
    return None


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
