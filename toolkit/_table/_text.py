"""Turn bytes into text."""

from ftfy import guess_bytes


def decode(data: bytes) -> str:
    """UTF-16 with a byte-order mark, UTF-8 or Windows-1252, with plain line ends."""
    text = guess_bytes(data)[0]
    if "\0" in text:
        raise ValueError("this is not a text file, or it is damaged; save it as text in UTF-8")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
