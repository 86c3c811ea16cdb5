"""Word stemming. The fake model compares two texts by the stems that they share."""

import re

_STOP_WORDS = frozenset(
    "the and for with that this from into when what which who how are was has have had not never does its their them"
    " you your use used user ask asks any all each every should must can will about please request skill answer"
    " response output assistant one two some there case line".split()
)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


def extract_stems(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}|\d+", text.lower())
    return {_SUFFIX.sub("", word) for word in words if word not in _STOP_WORDS}
