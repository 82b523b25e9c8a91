"""What a part of the benchmark found, as Markdown."""

from collections.abc import Iterable, Sequence


class Report:
    def __init__(self, title: str) -> None:
        self.lines = [f"## {title}", ""]
        self.missed = False

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = (header, ["---"] * len(header), *rows)
        self.lines += [*(f"| {' | '.join(cells)} |" for cells in lines), ""]

    def target(self, what: str, value: float, at_most: float) -> None:
        met = value <= at_most
        self.missed |= not met
        self.lines.append(f"- {what}: {value:.3g}; at most {at_most}: {'met' if met else 'MISSED'}")

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"
