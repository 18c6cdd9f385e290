"""What a session's record holds of its checks."""

from dataclasses import dataclass


@dataclass(eq=False, repr=False)
class FinalPass:
    """The checks that have passed so far, and the files that they passed on."""

    fingerprint: str
    passed: list[str]
