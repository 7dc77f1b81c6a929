"""Commands for a person to run, as a sentence quotes them."""

import shlex


def refloat(*words: str) -> str:
    return f"`{shlex.join(['refloat', *words])}`"
