"""Splits typed text into the words of names, and gives the forms in which two spellings of a name are compared."""

import re
import unicodedata

# The maximum characters in a sentence. It is ample for an answer, and bounds the regular expressions' work.
MAX_SENTENCE_LENGTH = 200
# The invisible characters that are part of a word: the joiners of Persian, Indic and emoji, and the tags of flags.
_JOINERS = "\u200c\u200d" + "".join(map(chr, range(0xE0020, 0xE0080)))
# What word processors and phones write in place of a keyboard's characters. A soft hyphen is only a hint for layout.
_KEYBOARD = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | {"\u2044": "/", "\u00ad": ""}
)
# The punctuation that may be inside a word. The last six are Catalan, Japanese, Hebrew and Tibetan.
_INSIDE = "'-_/\u00b7\u30fb\u05be\u05f3\u05f4\u0f0b" + _JOINERS
# The punctuation that may be in a name at all, as in C++, C#, R&D and 1/4" nut.
_PUNCTUATION = _INSIDE + '+#%&@*.:,"'
# An inch mark that is typed as two apostrophes.
_TWO_APOSTROPHES = re.compile(r"(?<=\d)''(?![\w'-])")
# Quotes around a phrase. Any double quote that is left after a digit is an inch mark.
_QUOTED = re.compile(r'(?<!\d)"((?:[^"]|(?<=\d)"(?=[^"]*"(?!\w)))*)"')
# Punctuation that belongs to the sentence, though the same character may be in a name.
_OF_THE_SENTENCE = re.compile(
    r"""(?<!\d)[:"] | :(?!\d)                     # but not in 1:10 or 2"
    | \.{2,} | \.(?!\w)                           # but not in M3.5, node.js or .22
    | \.(?=(th(is|at|ats|ese|ose|ey|anks?)|its?|here|call|not|please|ignore)\b)
    | (?:(?<=\bno)|(?<=\byes)|(?<=\bok))\.(?!\d)  # a full stop that lacks its space
    | (?<!\w)\*+ | (?<=\w\w)\*+(?!\w)             # emphasis, but not in A* or 2*4""",
    re.VERBOSE,
)
# A comma, other than a decimal one.
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
# A word without the punctuation at its ends. It keeps the signs of -5V and A-, and the geresh and tags that end words.
_WORD = re.compile(rf"\w-$|(-(?=\d))?[^{re.escape(_INSIDE)}](.*[^'\-_/\u00b7\u30fb\u200c\u200d])?")
# What does not tell names apart: joiners, the selectors of an emoji's style, and the dot that lower-casing İ leaves.
_UNSEEN = re.compile("[\u200c\u200d\ufe0e\ufe0f]|(?<=i)\u0307")


def words(text: str) -> list[str]:
    """Splits text into lower-case words and commas. Words keep the punctuation that tells names apart."""
    # Dropping one mark may leave another at a word's end.
    while (found := _split(text)) != text.split():
        text = " ".join(found)
    return found


def as_taught(phrase: str) -> str:
    """Returns the name that a phrase at the end of a sentence would teach, without the emoji that follow it."""
    kept = words(phrase) if len(phrase) <= MAX_SENTENCE_LENGTH else [phrase]
    while len(kept) > 1 and is_emoji(kept[-1]):
        kept.pop()
    return " ".join(kept)


def is_emoji(text: str) -> bool:
    """Returns whether the text begins with an emoji or a like sign, and has no letter or digit."""
    return unicodedata.category(text[0]) == "So" and not any(map(str.isalnum, text))


def with_emoji_apart(sentence: str) -> str:
    """Returns the sentence with a space between its words and any emoji that begin or end it, as in "yes✓"."""
    if not (found := re.fullmatch(r"(\W*)(\w.*\w|\w)(\W*)", sentence, re.DOTALL)):
        return sentence
    start, middle, end = found.groups()
    # A degree sign belongs to its number, and a closing quote shows that the emoji belongs to the name.
    before = bool(start) and is_emoji(start)
    after = bool(end) and is_emoji(end) and end[0] != "°" and not set(end) & set("\"'\u2019\u201d")
    return start + " " * before + middle + " " * after + end


def folded(name: str) -> str:
    """Returns the form that is equal for one name however it was typed or pasted."""
    return " ".join(_UNSEEN.sub("", _plain(name)).replace("\u03c2", "\u03c3").replace("\u02bc", "'").split())


def caseless(name: str) -> str:
    """Returns the form that is equal for names whose capitals are equal, as those of Maße and Masse are."""
    return folded(folded(name).upper())


def without_accents(text: str) -> str:
    """Returns the text without its accents, for a font that has only ASCII."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def unpunctuated(name: str) -> str:
    """Returns the name as knowledge of format 1 holds it, with no punctuation but inner hyphens and apostrophes."""
    text = unicodedata.normalize("NFKC", name).lower().replace("\u2019", "'")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "'-_" else " " for c in text)
    return " ".join(filter(None, (word.strip("'-_") for word in kept.split())))


def _split(text: str) -> list[str]:
    text = _QUOTED.sub(r" \1 ", _TWO_APOSTROPHES.sub('"', _plain(text).replace(";", ",")))
    text = _OF_THE_SENTENCE.sub(" ", "".join(c if _may_be_in_a_name(c) else " " for c in text))
    return [word[0] for word in map(_WORD.search, _COMMA.sub(" , ", text).split()) if word]


def _plain(text: str) -> str:
    """Returns the text in lower case with a keyboard's punctuation, and with spaces for invisible characters."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).lower().translate(_KEYBOARD))
    return "".join(" " if unicodedata.category(c) == "Cf" and c not in _JOINERS else c for c in text)


def _may_be_in_a_name(character: str) -> bool:
    """Letters, marks, digits, currencies and most signs may."""
    category = unicodedata.category(character)
    is_sign = category[0] == "S" and not character.isascii() and character not in "\ufffc\ufffd"
    return category[0] in "LMN" or category == "Sc" or is_sign or character in _PUNCTUATION
