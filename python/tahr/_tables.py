"""The options that say how a CSV or TSV file is written."""

from typing import TypedDict


class TableOptions(TypedDict, total=False):
    """What is left out is told from the content, or else the file is refused."""

    header: bool | None
    separator: str | None
    decimal: str | None
    quotes: bool | None
    verbose: int


def checked(options: TableOptions) -> TableOptions:
    for unknown in options.keys() - TableOptions.__annotations__.keys():
        raise TypeError(f"Unknown option '{unknown}'. Those for tables are {list(TableOptions.__annotations__)}.")
    # In pandas, header=0 means that there is one.
    if not isinstance(options.get("header"), bool | None):
        raise TypeError(f"Expected True or False as 'header', and got {options['header']!r}.")
    return options
