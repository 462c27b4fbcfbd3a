"""Reports on the runs that are held against another: two threads against one, and other builds against the default."""

import statistics
from collections.abc import Mapping

from weft_dev.bench_markdown import against, bullets, figure, mark, paragraphs, ratio_text, table
from weft_dev.bench_results import ONE_THREAD, Results, Row

GAIN_FOR_EACH_THREAD = 0.9
LEAST_MICROSECONDS_TO_SHARE = 50  # Waking a thread and joining it takes a microsecond or two.
SHARE_OF_DEFAULT_RATIO = 0.85


def threads(results: Results) -> str:
    """Large compute-bound rows should scale, and the others be no slower."""

    def line(row: Row, alone: float) -> list[str]:
        scales = row.bound == "arithmetic limit" and alone >= LEAST_MICROSECONDS_TO_SHARE
        gain = against(row.ratio([ONE_THREAD]), GAIN_FOR_EACH_THREAD * results.threads if scales else 1.0)
        return [row.name, figure(alone), figure(row.best("weft")), *gain, ratio_text(row.target_ratio)]

    header = ["Row, in µs", "One thread", f"{results.threads} threads", "Gain", "Target", "Short", "vs peer's threads"]
    return table(header, [line(row, alone) for row in results.rows if (alone := row.best(ONE_THREAD))])


def builds(default: Results, others: Mapping[str, Results]) -> str:
    """The ratio that has a target, in each build. Each should be within 15% of the default's."""
    ratios = {name: {row.name: row.target_ratio for row in results.rows} for name, results in others.items()}
    rows = [row for row in default.rows if row.target_ratio and any(row.name in found for found in ratios.values())]

    def share(row: Row, name: str) -> float | None:
        ratio = ratios[name].get(row.name)
        return ratio / row.target_ratio if ratio and row.target_ratio else None

    def cell(row: Row, name: str) -> str:
        short = mark(share(row, name), SHARE_OF_DEFAULT_RATIO, tie=1) if row.name in ratios[name] else ""
        return f"{short} {ratio_text(ratios[name].get(row.name))}".strip()

    body = [[row.name, ratio_text(row.target_ratio), *(cell(row, name) for name in others)] for row in rows]
    notes = [
        f"{name} ({results.setting.rstrip('.')}): the median of its ratios over the default's is "
        f"{ratio_text(statistics.median(filter(None, (share(row, name) for row in rows))))}."
        for name, results in others.items()
        if rows
    ]
    return paragraphs(table(["Row", "default", *others], body), bullets(notes))
