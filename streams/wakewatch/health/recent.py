"""Knowing a repeat, in bounded space."""

import math
from hashlib import blake2b

import msgspec

REMEMBERED = 128
_WIDTH = 6
_HASHER = blake2b(digest_size=_WIDTH)


class Recent(msgspec.Struct, array_like=True, gc=False):
    """The fingerprints of at least the latest 128 names, in two generations."""

    marks: bytes = b""
    newest: float = -math.inf
    """The latest time of any name."""
    older_newest: float = -math.inf
    """The same, for the older generation."""
    horizon: float = -math.inf
    """The same, for the names that are forgotten. Before it, a repeat could pass for new."""

    def __contains__(self, name: str) -> bool:
        return _fingerprint(name) in self.marks

    def add(self, name: str, at: float) -> bool:
        """Remember the name, and say whether it was new."""
        mark = _fingerprint(name)
        if mark in self.marks:
            return False
        held = len(self.marks) // _WIDTH
        if held and not held % REMEMBERED:
            self.marks = self.marks[-REMEMBERED * _WIDTH :]
            self.horizon, self.older_newest = self.older_newest, self.newest
        self.marks += mark
        if at > self.newest:
            self.newest = at
        return True


def _fingerprint(name: str) -> bytes:
    hasher = _HASHER.copy()  # which is quicker than making one
    hasher.update(name.encode())
    return hasher.digest()
