"""One line of the table, and how it is judged."""

import operator
from dataclasses import dataclass

HEADER = "| name | what | measured | baseline | ratio | target | result |\n" + "| --- " * 7 + "|"

_RELATIONS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str = ""

    def __str__(self) -> str:
        digits = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"{digits} {self.unit}".strip()


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def markdown(self, name: str) -> str:
        result = {True: "met", False: "missed", None: ""}[self.met]
        cells = (name, self.what, self.measured, self.baseline, self.ratio, self.target, result)
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def compared(
    what: str, measured: Amount, baseline: Amount, against: str, relation: str = "", limit: float = 0
) -> Row:
    """The ratio is always measured over baseline. With no relation there is no target."""
    ratio = measured.value / baseline.value
    target, met = (f"{relation} {limit:.3g}", _RELATIONS[relation](ratio, limit)) if relation else ("", None)
    return Row(what, str(measured), f"{baseline}: {against}", str(Amount(ratio)), target, met)


def figure(what: str, measured: Amount, under: float | None = None) -> Row:
    if under is None:
        return Row(what, str(measured))
    return Row(
        what, str(measured), target=f"under {Amount(under, measured.unit)}", met=measured.value < under
    )
