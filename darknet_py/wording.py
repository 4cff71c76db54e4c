"""Putting users' text and counts into messages."""

from collections.abc import Callable, Iterable, Sequence

MOST_LISTED = 20


def quoted(text: str, limit: int = 80) -> str:
    """A piece of a user's file, short and printable enough for a message."""
    shown = text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}"
    return f"'{shown}'" if shown.isprintable() else repr(shown)


def printable(text: str, stand_in: Callable[[str], str] = lambda char: "_") -> str:
    """Without control characters, which a terminal obeys and XML cannot hold."""
    return "".join(char if char.isprintable() else stand_in(char) for char in text)


def counted(count: int, one: str, many: str = "") -> str:
    """Such as `1 slice` or `1,200 slices`. Give `many` where an s will not do."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most likely misspells, if any is near."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=0.8)
    return spellings[matches[0]] if matches else None


def suggestion(word: str, known: Sequence[str]) -> str:
    """A line of help for an unknown word."""
    if near := did_you_mean(word, known):
        return f"did you mean {quoted(near)}?"
    return f"use one of {', '.join(known[:MOST_LISTED])}{', …' * (len(known) > MOST_LISTED)}"
