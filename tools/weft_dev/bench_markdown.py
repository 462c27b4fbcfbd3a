"""The cells, marks and tables of the benchmark reports."""

import math
import statistics
from collections.abc import Iterable, Sequence

TIE = 0.95  # A gap under 5% is within the noise.


def mark(ratio: float | None, target: float | None, tie: float = TIE) -> str:
    """✗ is short of the target, and ≈ is under it by less than the noise. A target of 1 only asks for a tie."""
    if not target or (ratio is not None and ratio >= target):
        return ""
    if ratio is None or ratio < tie * target:
        return "✗"
    return "" if target == 1 else "≈"


def against(ratio: float | None, target: float | None, tie: float = TIE) -> list[str]:
    """The cells of a ratio, its target and the mark."""
    return [ratio_text(ratio), str(target) if target else "", mark(ratio, target, tie)]


def geometric_mean(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio]
    return statistics.geometric_mean(known) if known else None


def ratio_text(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}"


def figure(value: float | None, unit: float = 1) -> str:
    """At least three significant digits, and no exponent."""
    return f"{value / unit:.{max(0, 2 - math.floor(math.log10(value / unit)))}f}" if value else "-"


def table(header: Sequence[str], body: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Aligned for a terminal too. Columns with nothing in them are left out."""
    columns = []
    for index, title in enumerate(header):
        cells = [line[index] for line in body]
        if any(cell.strip("-") for cell in cells):
            width = max(map(len, [title, *cells]))
            align, rule = (str.ljust, "-" * width) if index < text_columns else (str.rjust, "-" * (width - 1) + ":")
            columns.append([align(text, width) for text in [title, rule, *cells]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {note}" for note in notes)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
