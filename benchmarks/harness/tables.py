"""Print results in the form that the docs use."""


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table. It is flushed, because the next may take minutes."""
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)
