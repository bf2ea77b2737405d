"""The errors a user can mend. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class GamesweepError(Exception):
    """Something to mend, said in a line: a key, a file and row, or a line of a model."""


class LaneError(GamesweepError):
    """A construct that lane values cannot run."""


class UnsuitableError(GamesweepError):
    """A rule asked a game for something that the game does not have."""


def unknown(what: str, name: str, known: Iterable[str]) -> GamesweepError:
    """The error for a name that is not among `known`, with the likeliest mend."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    guess = f" did you mean {close[0]}?" if close else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return GamesweepError(f"{what} is unknown;{guess} allowed: {listed or 'none'}")
