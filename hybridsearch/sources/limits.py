"""What one catalogue may hold. A document past a limit is rejected, and too many fields stop the run."""

MAX_DOCUMENT_BYTES = 1_000_000  # as JSON, after cleaning
MAX_DEPTH = 10  # objects and lists inside one another
MAX_VARIANTS = 5_000  # Shopify allows 2,048
MAX_FIELDS = 500  # not counting private ones
MAX_COLUMNS = 5_000  # counting empty and private ones
MAX_LOADED_BYTES = 500_000_000  # of what cannot be read row by row: a workbook, unpacked, or one JSON object


def too_large(size: int) -> str:
    return f"it is {size:,} bytes and the limit is {MAX_DOCUMENT_BYTES:,}; shorten or split it"


def too_large_to_load(what: str) -> str:
    return f"{what} is loaded whole, and this is past the limit of {MAX_LOADED_BYTES:,} bytes; use CSV or JSON Lines"
