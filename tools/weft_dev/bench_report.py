"""Formats the benchmark results as Markdown."""

import math
import statistics
from collections.abc import Sequence

from weft_dev.bench_results import Results, Row

OPERATION_PEERS = ["Eigen", "oneDNN"]
OPERATOR_PEERS = [*OPERATION_PEERS, "PyTorch", "C"]
# The families that have a table of their own.
OWN_PEERS = {"formulas": ["Eigen", "xtensor"], "debug": ["Eigen"], "model": ["ONNX Runtime"]}
# The models in a program with no -march flag that links weft::compiled: as expressions, and traced.
MODEL_FORMS = ["weft compiled", "weft graph"]
EIGEN_MEAN_TARGET = 2.0
TIE = 0.95  # A gap under 5% is within the noise.


def report(results: Results, threads: int, *, idioms: bool) -> str:
    operations = [row for row in results.rows if row.family not in OWN_PEERS]
    apart = {family: [row for row in results.rows if row.family == family] for family in OWN_PEERS}
    of_operators = results.rows[0].table == "operators"
    summary = _operators_summary(operations) if of_operators else _summary(operations)
    parts = [
        _operators_table(operations) if of_operators else _operations_table(operations, threads),
        _formulas_table(apart["formulas"]),
        _family_table("Unoptimised", apart["debug"], OWN_PEERS["debug"]),
        _family_table("Model", apart["model"], OWN_PEERS["model"]),
        _forms_table(apart["model"]),
        _idioms_table(results.rows) if idioms else "",
        "\n".join(f"- {note}" for note in [*_gaps(results, threads), *summary]),
    ]
    return "\n\n".join(part for part in parts if part)


def _operations_table(rows: Sequence[Row], threads: int) -> str:
    times = [f"{library} µs" for library in ["weft", *OPERATION_PEERS]]
    return table(
        ["Row", *times, "PyTorch µs", "vs Eigen", "vs fastest", "Target", "Short", "GFLOP/s", "Of peak"],
        [
            [
                row.name,
                *(_figure(row.best(library)) for library in ["weft", *OPERATION_PEERS]),
                _figure(row.best("PyTorch")) if row.best("PyTorch") else "",
                _ratio_text(_ratio(row, ["Eigen"])),
                *_against_target(row),
                *_arithmetic(row, threads),
            ]
            for row in rows
        ],
    )


def _operators_table(rows: Sequence[Row]) -> str:
    libraries = ["weft", *OPERATOR_PEERS]
    return table(
        ["Row", *(f"{library} µs" for library in libraries), "vs fastest", "Short"],
        [
            [
                row.name,
                *(_figure(row.best(library)) for library in libraries),
                _ratio_text(_ratio_to_fastest(row)),
                "✗" if _is_short(row) else "",
            ]
            for row in rows
        ],
    )


def _formulas_table(rows: Sequence[Row]) -> str:
    others = ["built-in", *OWN_PEERS["formulas"]]

    def line(row: Row) -> list[str]:
        ratios = [_ratio(row, [library]) for library in others]
        targets = [row.built_in_target, *(row.target for _ in others[1:])]
        short = [
            library for library, ratio, target in zip(others, ratios, targets, strict=True) if (ratio or 0) < target
        ]
        return [
            row.name,
            *(_figure(row.best(library)) for library in ["weft", *others]),
            *map(_ratio_text, ratios),
            "; ".join(str(target) for target in targets[:2] if target),
            f"✗ {', '.join(short)}" if short else "",
        ]

    times = [f"{library} µs" for library in ["weft", *others]]
    header = ["Formula", *times, *(f"vs {library}" for library in others), "Targets", "Short"]
    return table(header, [line(row) for row in rows])


def _family_table(title: str, rows: Sequence[Row], peers: Sequence[str]) -> str:
    libraries = ["weft", *peers]
    return table(
        [title, *(f"{library} µs" for library in libraries), "vs fastest", "Target", "Short"],
        [[row.name, *(_figure(row.best(library)) for library in libraries), *_against_target(row)] for row in rows],
    )


def _forms_table(rows: Sequence[Row]) -> str:
    others = ["weft", *OWN_PEERS["model"]]

    def line(row: Row, form: str) -> list[str]:
        ratios = [_ratio(row, [library], of=form) for library in others]
        return [
            row.name,
            form,
            _figure(row.best(form)),
            *map(_ratio_text, ratios),
            "✗" if (ratios[0] or 0) < TIE else "",
        ]

    header = ["Model, with no -march", "Form", "µs", "vs native weft", *(f"vs {peer}" for peer in others[1:]), "Short"]
    return table(header, [line(row, form) for row in rows for form in MODEL_FORMS], text_columns=2)


def _idioms_table(rows: Sequence[Row]) -> str:
    return table(
        ["Row", "Library", "Idiom", "µs"],
        [
            [row.name, library, idiom, _figure(time)]
            for row in rows
            for library, times in sorted(row.microseconds.items())
            for idiom, time in sorted(times.items(), key=lambda item: item[1])
        ],
        text_columns=3,
    )


def _summary(rows: Sequence[Row]) -> list[str]:
    notes = []
    if ratios := [ratio for row in rows if (ratio := _ratio(row, ["Eigen"]))]:
        target = f" (the target for the whole table is {EIGEN_MEAN_TARGET})" if rows[0].target else ""
        mean = statistics.geometric_mean(ratios)
        notes.append(f"Geometric mean against Eigen over {len(ratios)} of {len(rows)} rows: {mean:.2f}{target}.")
    if peaks := [row.core_gflops for row in rows if row.core_gflops]:
        notes.append(
            f"One core's peak in float, measured beside each row: {min(peaks):.0f} to {max(peaks):.0f} GFLOP/s."
        )
    if any(row.family == "conv" for row in rows):
        notes.append("Convolutions count the direct method's flops, so Winograd can pass the peak.")
    return notes


def _operators_summary(rows: Sequence[Row]) -> list[str]:
    ratios = [ratio for row in rows if (ratio := _ratio_to_fastest(row))]
    mean = _ratio_text(statistics.geometric_mean(ratios) if ratios else None)
    short = [f"{row.name} ({_ratio_text(_ratio_to_fastest(row))})" for row in rows if _is_short(row)]
    return [
        f"{len(rows)} rows, {len(ratios)} of them measured. Geometric mean against the fastest peer: {mean}.",
        f"{len(short)} under {rows[0].target}: {', '.join(short)}." if short else f"None under {rows[0].target}.",
    ]


def _gaps(results: Results, threads: int) -> list[str]:
    """Everything that was not measured, and why."""
    notes = [f"MISSING: {peer} is not installed." for peer in results.missing_peers]
    if threads > 1:
        notes.append("Eigen's idioms use several threads only in matrix products.")
    for row in results.rows:
        for library, failures in row.failures.items():
            notes += [f"FAILED: {library} on {row.name}, {idiom}: {reason}." for idiom, reason in failures.items()]
        for library in ["weft", *_expected_peers(row)]:
            if row.best(library) is None and library not in [*row.failures, *results.missing_peers]:
                reasons = "; ".join(row.unsupported.get(library, {}).values()) or "it has no idiom for this operation"
                notes.append(f"No time for {library} on {row.name}: {reasons}.")
    return notes


def _expected_peers(row: Row) -> list[str]:
    """Those whose absence is worth a note. Most operators exist in only some of the peers."""
    if row.table == "operators":
        return []
    return OWN_PEERS.get(row.family, OPERATION_PEERS)


def _ratio(row: Row, peers: Sequence[str], of: str = "weft") -> float | None:
    """The time of the fastest of these peers over weft's, or that of another of its forms."""
    weft = row.best(of)
    times = [time for peer in peers if (time := row.best(peer))]
    return min(times) / weft if weft and times else None


def _ratio_to_fastest(row: Row) -> float | None:
    return _ratio(row, [library for library in row.microseconds if not library.startswith("weft")])


def _is_short(row: Row) -> bool:
    """The operators' target is a floor that already allows for noise."""
    ratio = _ratio_to_fastest(row)
    return ratio is None or ratio < row.target * (1 if row.table == "operators" else TIE)


def _against_target(row: Row) -> list[str]:
    ratio = _ratio_to_fastest(row)
    if not row.target:
        return [_ratio_text(ratio), "", ""]
    return [_ratio_text(ratio), f"{row.target:.1f}", "✗" if _is_short(row) else ""]


def _arithmetic(row: Row, threads: int) -> list[str]:
    weft = row.best("weft")
    if not (row.flops and weft):
        return ["", ""]
    gflops = row.flops / weft / 1e3
    return [_figure(gflops), f"{gflops / (threads * row.core_gflops * row.peak_scale):.0%}"]


def _ratio_text(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}"


def _figure(value: float | None) -> str:
    """At least three significant digits, and no exponent."""
    return "-" if value is None else f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def table(header: Sequence[str], body: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Aligned for a terminal too. Columns with nothing in them are left out."""
    columns = []
    for index, title in enumerate(header):
        cells = [line[index] for line in body]
        if any(cells):
            width = max(map(len, [title, *cells]))
            align, rule = (str.ljust, "-" * width) if index < text_columns else (str.rjust, "-" * (width - 1) + ":")
            columns.append([align(text, width) for text in [title, rule, *cells]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
