"""Seeded damage to small text files."""

PIECES = (
    *b'0 1 -1 .0 . e 1e999 nan inf = # ; , [ ] { } / \\ .. null true "'.split(),
    *(b"\n", b"\r", b"\r\n", b" ", b"\t", b"\0", b"\x0c", b"\x1c", b"\xff", b" # note"),
    *(char.encode() for char in "\ufeff\xa0\u2028٣²"),
    b"9" * 5000,
    b"[" * 5000,
)


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), b"", data[other : other + 12]])
        data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 4]) :]
    return data
