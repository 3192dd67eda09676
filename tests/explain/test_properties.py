"""What holds for any change to real outputs of every format."""

from hypothesis import given, settings
from hypothesis import strategies as st

from linkdet.explain import explain
from linkdet.report.explanation_text import explanation_rows

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def explain_change(original, content):
    changed = original.with_name("changed")
    changed.write_bytes(content)
    return explain(original, changed), explain(changed, original)


def test_the_format_is_understood(real_output):
    content = bytearray(real_output.read_bytes())
    content[len(content) // 2] ^= 1
    assert not explain_change(real_output, content)[0].key.startswith("raw")
    assert explain_change(real_output, real_output.read_bytes())[0].identical


@seeded
@given(random=st.randoms(use_true_random=True))
def test_a_changed_byte_is_located(real_output, random):
    content = bytearray(real_output.read_bytes())
    # Much of a small output is padding, so half of the draws avoid zeros.
    places = [at for at, byte in enumerate(content) if byte]
    offset = random.choice(random.choice([places, range(len(content))]))
    content[offset] ^= random.randrange(1, 256)
    found = explain_change(real_output, content)[0]
    assert (found.identical, found.offset, found.differing_bytes) == (False, offset, 1)
    assert found.cause.offset <= offset
    assert found.cause.bytes + sum(echo.bytes for echo in found.echoes) == 1


@seeded
@given(random=st.randoms(use_true_random=True))
def test_any_damage_is_accounted_for_in_a_few_lines(real_output, random):
    original = real_output.read_bytes()
    content = bytearray(original)
    for _ in range(random.randint(1, 6)):
        # Headers sit at either end, and steer the parsers.
        near_end = random.choice([random.randrange(400), len(content) - random.randrange(1500)])
        at = max(random.choice([near_end, random.randrange(len(content) + 1)]), 0)
        size = random.choice([1, 2, 4, 8, 64])
        fill = random.choice([b"\xff" * size, bytes(size), random.randbytes(size), b""])
        content[at : at + random.choice([size, size, size, 0, len(content)])] = fill
    differing = sum(a != b for a, b in zip(original, content, strict=False))
    differing += abs(len(original) - len(content))
    for found in explain_change(real_output, content):
        assert (found.identical, found.differing_bytes) == (not differing, differing)
        assert bool(found.places) == bool(differing)
        assert not any(" " in place.key for place in found.places)
        if differing:
            assert found.cause.bytes + sum(echo.bytes for echo in found.echoes) == differing
            assert len(explanation_rows(found.cause, found.echoes, found.notes)) <= 15
