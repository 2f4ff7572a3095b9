"""Keep text as text in a CSV file that a spreadsheet opens."""


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    is_formula = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(("=", "+", "-", "@", *"＝＋－＠"))
    return f"'{cell}" if is_formula else cell
