"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or break a page."""
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
