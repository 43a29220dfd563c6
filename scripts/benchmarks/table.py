"""Groups of cases, and their tables, which are printed a row at a time."""

from collections.abc import Callable
from dataclasses import dataclass

from .session import Session

Row = dict[str, str | float | None]
Case = Callable[[Session], Row]


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    columns: list[str]  # the keys of a row. Those that end in % hold a ratio
    cases: dict[str, Case]


def verdict(met: bool, right: bool = True) -> str:
    return "WRONG" if not right else "met" if met else "missed"


def all_columns(group: Group) -> list[str]:
    return ["case", *group.columns, "result", "wall s"]


def cell(column: str, value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    number = 100 * value if column.endswith("%") else value
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def print_cells(group: Group, cells: list[str]) -> None:
    widths = [max(len(column), 6) for column in all_columns(group)]
    padded = [text.rjust(width) for text, width in zip(cells, widths, strict=True)]
    padded[0] = cells[0].ljust(max(map(len, group.cases)))
    print(f"| {' | '.join(padded)} |", flush=True)


def print_header(group: Group) -> None:
    print(f"\n### {group.name}: {group.title}\n")
    print_cells(group, all_columns(group))
    print_cells(group, ["---"] + ["--:"] * (len(all_columns(group)) - 1))


def print_row(group: Group, row: Row) -> None:
    print_cells(group, [cell(column, row.get(column)) for column in all_columns(group)])
