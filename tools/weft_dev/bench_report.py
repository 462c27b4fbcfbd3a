"""One run's results as Markdown, in the sections that docs/performance.md has markers for."""

import math
from collections import defaultdict
from collections.abc import Sequence

from weft_dev.bench_markdown import TIE, against, bullets, figure, geometric_mean, mark, paragraphs, ratio_text, table
from weft_dev.bench_results import ORT, Cost, Results, Row

OPERATION_PEERS = ["Eigen", "xtensor", "oneDNN", ORT, "PyTorch"]
FORMULA_PEERS = ["Eigen", "xtensor"]
RUNTIMES = ["ncnn", "MNN", "OpenVINO"]
MEAN_TARGETS = {"Eigen": 2.0, "xtensor": 4.0, "PyTorch": 2.0}
# The models in a program with no -march flag that links weft::compiled: as expressions, and traced.
MODEL_FORMS = ["weft compiled", "weft graph"]
RANDOM_FORMS = {"weft": "expressions", "weft graph": "graphs"}
RANDOM_SPANS = [
    ("under 10 ns", 0, 0.01),
    ("10 to 100 ns", 0.01, 0.1),
    ("longer", 0.1, math.inf),
    ("any time", 0, math.inf),
]
RANDOM_MEAN_TARGET, RANDOM_LEAST_TARGET = 1.3, 0.9
RANDOM_ROWS_SHOWN = 10

Headline = tuple[str, str, float | None, float]
"""The work, the peer, the ratio and its target."""


def report(results: Results, *, idioms: bool) -> str:
    parts = sections(results)
    last = [parts.pop("gaps"), parts.pop("headline")]
    return paragraphs(*parts.values(), _idioms(results.rows) if idioms else "", *last)


def sections(results: Results) -> dict[str, str]:
    operators = [row for row in results.operations if row.table == "operators"]
    shown = RANDOM_ROWS_SHOWN if results.operations else None
    return {
        "setting": results.setting,
        "operations": _operators(operators) if operators else _operations(results.operations, results.threads),
        "models": _models(results.models, results.threads),
        "forms": _forms(results.of("model")),
        "formulas": _formulas(results.of("formulas")),
        "debug": _plain("Unoptimised", results.of("debug"), ["Eigen"]),
        "random": _random(results.of("random"), shown),
        "costs": _costs([*results.costs, *_memory(results.of("startup"))]),
        "gaps": bullets(_gaps(results)),
        "headline": table(
            ["Work", "Against", "Ratio", "Target", "Short"],
            [[work, peer, *against(ratio, target)] for work, peer, ratio, target in headlines(results)],
            text_columns=2,
        ),
    }


def headlines(results: Results) -> list[Headline]:
    lines: list[Headline] = []
    for row in results.models:
        if form := {"resnet18": "as expressions", "resnet18_onnx": "from ONNX"}.get(row.operation):
            lines.append((f"ResNet-18 {form}", ORT, row.target_ratio, row.target))
            if row.second_target:
                lines.append((f"ResNet-18 {form}", "ncnn, MNN, OpenVINO", row.ratio(RUNTIMES), row.second_target))
    for peer, target in MEAN_TARGETS.items():
        if ratios := [ratio for row in results.operations if row.table == "main" and (ratio := row.ratio([peer]))]:
            lines.append((f"Mean of {len(ratios)} operations", peer, geometric_mean(ratios), target))
    for form, words in RANDOM_FORMS.items():
        if ratios := [ratio for row in results.of("random") if (ratio := row.ratio(row.peers, of=form))]:
            work = f"{len(ratios)} random cases as {words}"
            lines.append((f"Mean of {work}", "the fastest peer", geometric_mean(ratios), RANDOM_MEAN_TARGET))
            lines.append((f"Worst of {work}", "the fastest peer", min(ratios), RANDOM_LEAST_TARGET))
    return lines


def zoo(rows: Sequence[Row]) -> str:
    """The models of ./dev models. Their target is a floor, so there is no tie."""

    def line(row: Row) -> list[str]:
        ratio = row.target_ratio
        timed = [*_times(row, ["weft", ORT], 1e3), ratio_text(ratio), mark(ratio, row.target, 1) if ratio else ""]
        return [*row.name.split("/"), f"{row.error:.0e}" + (" FAILED" if row.failures else ""), *timed]

    header = ["Model", "Input", "Error", "weft ms", f"{ORT} ms", "Ratio", "Short"]
    summary = ""
    if ratios := [row.target_ratio for row in rows if row.target_ratio]:
        short, mean = sum(ratio < rows[0].target for ratio in ratios), ratio_text(geometric_mean(ratios))
        summary = f"{short} of {len(ratios)} rows are under {rows[0].target}. The geometric mean is {mean}."
    return paragraphs(table(header, [line(row) for row in rows], text_columns=2), summary)


def _times(row: Row, libraries: Sequence[str], unit: float = 1) -> list[str]:
    return [figure(row.best(library), unit) for library in libraries]


def _limit(row: Row, threads: int, unit: float = 1) -> list[str]:
    """The limits are one core's, and a cold start has none."""
    limit, ours = row.best(row.bound), row.best("weft")
    if not (limit and ours) or threads > 1:
        return ["", "", ""]
    return [figure(limit, unit), row.bound.removesuffix(" limit"), f"{limit / ours:.0%}"]


def _operations(rows: Sequence[Row], threads: int) -> str:
    libraries = ["weft", *OPERATION_PEERS]
    header = ["Row, in µs", *libraries, "vs Eigen", "vs fastest", "Target", "Short", "Limit", "Set by", "Of limit"]
    body = [
        [
            row.name,
            *_times(row, libraries),
            ratio_text(row.ratio(["Eigen"])),
            *against(row.target_ratio, row.target),
            *_limit(row, threads),
        ]
        for row in rows
    ]
    return paragraphs(table(header, body), bullets(_means(rows, threads)))


def _means(rows: Sequence[Row], threads: int) -> list[str]:
    notes = []
    for peer in OPERATION_PEERS:
        if shared := [row for row in rows if row.ratio([peer])]:
            mean = ratio_text(geometric_mean(row.ratio([peer]) for row in shared))
            ceiling = ratio_text(geometric_mean(_ratio_at_limit(row, peer) for row in shared))
            notes.append(f"Geometric mean against {peer}, over {len(shared)} of {len(rows)} rows: {mean}.")
            if threads == 1 and peer in MEAN_TARGETS:
                notes[-1] += f" A library at the limit in every row would score {ceiling}."
    return notes


def _ratio_at_limit(row: Row, peer: str) -> float:
    """Where some library beats the limit's loops, its time is the limit."""
    return (row.best(peer) or 0) / (row.fastest([row.bound, "weft", *row.peers]) or 1)


def _models(rows: Sequence[Row], threads: int) -> str:
    others = [*RUNTIMES, "Eigen"]

    def line(row: Row) -> list[str]:
        # A loss to another peer is marked even where there is no target against it.
        second = against(row.ratio(others), row.second_target or (1.0 if row.ratio(others) else None))
        first = [*_times(row, ["weft", ORT], 1e3), *against(row.target_ratio, row.target)]
        return [row.name, *first, *_times(row, others, 1e3), *second, *_limit(row, threads, 1e3)]

    verdict = ["Ratio", "Target", "Short"]
    header = ["Model, in ms", "weft", ORT, *verdict, *others, *verdict, "Limit", "Set by", "Of limit"]
    return table(header, [line(row) for row in rows])


def _forms(rows: Sequence[Row]) -> str:
    def line(row: Row, form: str) -> list[str]:
        native, peer = row.ratio(["weft"], of=form), row.ratio([ORT], of=form)
        return [row.name, form, figure(row.best(form)), ratio_text(native), mark(native, 1), ratio_text(peer)]

    header = ["Model, with no -march", "Form", "µs", "vs native weft", "Short", f"vs {ORT}"]
    return table(header, [line(row, form) for row in rows for form in MODEL_FORMS if row.best(form)], text_columns=2)


def _formulas(rows: Sequence[Row]) -> str:
    others = ["built-in", *FORMULA_PEERS]

    def line(row: Row) -> list[str]:
        ratios = {library: row.ratio([library]) for library in others}
        targets = dict.fromkeys(others, row.target) | {"built-in": row.second_target}
        short = [library for library in others if mark(ratios[library], targets[library], tie=1)]
        return [
            row.name,
            *_times(row, ["weft", *others]),
            *map(ratio_text, ratios.values()),
            "; ".join(str(target) for target in [row.second_target, row.target] if target),
            f"✗ {', '.join(short)}" if short else "",
        ]

    header = ["Formula, in µs", "weft", *others, *(f"vs {library}" for library in others), "Targets", "Short"]
    return table(header, [line(row) for row in rows])


def _plain(title: str, rows: Sequence[Row], peers: Sequence[str]) -> str:
    """The operators' target is a floor that already allows for noise."""
    libraries = ["weft", *peers]
    body = [
        [row.name, *_times(row, libraries), *against(row.target_ratio, row.target, 1 if row.target < 1 else TIE)]
        for row in rows
    ]
    return table([f"{title}, in µs", *libraries, "vs fastest", "Target", "Short"], body)


def _operators(rows: Sequence[Row]) -> str:
    ratios = [row.target_ratio for row in rows if row.target_ratio]
    mean = ratio_text(geometric_mean(ratios))
    short = [f"{row.name} ({ratio_text(row.target_ratio)})" for row in rows if mark(row.target_ratio, row.target, 1)]
    notes = [
        f"{len(rows)} rows, {len(ratios)} of them measured. Geometric mean against the fastest peer: {mean}.",
        f"{len(short)} under {rows[0].target}: {', '.join(short)}." if short else f"None under {rows[0].target}.",
    ]
    return paragraphs(_plain("Row", rows, [*OPERATION_PEERS, "C"]), bullets(notes))


def _random(rows: Sequence[Row], shown: int | None) -> str:
    """The worst cases first."""

    def ratios(row: Row) -> list[float | None]:
        return [row.ratio(row.peers, of=form) for form in RANDOM_FORMS]

    def worst(row: Row) -> float:
        return min(filter(None, ratios(row)), default=0)

    least = RANDOM_LEAST_TARGET
    libraries = [*RANDOM_FORMS, *OPERATION_PEERS]
    body = [
        [
            f"`{row.name}`",
            *_times(row, libraries),
            *map(ratio_text, ratios(row)),
            mark(worst(row), least, 1),
        ]
        for row in sorted(rows, key=worst)[:shown]
    ]
    summary = []
    for label, low, high in RANDOM_SPANS:
        among = [row for row in rows if low <= (row.fastest(row.peers) or -1) < high]
        found = [[ratio for row in among if (ratio := row.ratio(row.peers, of=form))] for form in RANDOM_FORMS]
        if all(found):
            cells = [[ratio_text(geometric_mean(each)), str(sum(ratio < least for ratio in each))] for each in found]
            summary.append([label, str(len(among)), *cells[0], *cells[1]])
    spans = ["The fastest peer takes", "Cases", "Mean", f"Under {least}", "Graph's mean", f"Graphs under {least}"]
    header = ["Case, in µs", *libraries, "Ratio", "Graph's ratio", "Short"]
    return paragraphs(table(spans, summary), table(header, body))


def _memory(rows: Sequence[Row]) -> list[Cost]:
    def least(row: Row, library: str) -> float:
        return min(row.mebibytes.get(library, {}).values(), default=0)

    name = f"Peak memory from ResNet-18's file to its first result; the target is {ORT}'s"
    return [Cost(name, "MiB", least(row, "weft"), most=least(row, ORT)) for row in rows if least(row, "weft")]


def _costs(costs: Sequence[Cost]) -> str:
    def line(cost: Cost) -> list[str]:
        verdict = against(cost.peer / cost.weft if cost.peer else None, cost.target)
        if cost.most:
            verdict = ["", f"under {figure(cost.most)}", mark(cost.most / cost.weft, 1, tie=1)]
        return [cost.name, cost.unit, figure(cost.weft), figure(cost.peer), *verdict]

    return table(["Cost", "Unit", "weft", "Peer", "Ratio", "Target", "Short"], list(map(line, costs)), text_columns=2)


def _idioms(rows: Sequence[Row]) -> str:
    body = [
        [row.name, library, idiom, figure(time)]
        for row in rows
        for library, times in sorted(row.microseconds.items())
        for idiom, time in sorted(times.items(), key=lambda item: item[1])
    ]
    return table(["Row", "Library", "Idiom", "µs"], body, text_columns=3)


def _gaps(results: Results) -> list[str]:
    """Everything that was not measured, and why."""
    notes = [f"MISSING: {peer}: {reason}." for peer, reason in results.missing_peers.items()]
    notes += [f"FAILED: {cost.name}: {cost.failure}." for cost in results.costs if cost.failure]
    untimed: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in results.rows:
        for library, failures in row.failures.items():
            notes += [f"FAILED: {library} on {row.name}, {idiom}: {reason}." for idiom, reason in failures.items()]
        for library in dict.fromkeys(["weft", *_expected_peers(row, results), *row.unsupported]):
            if row.best(library) is None and library not in [*row.failures, *results.missing_peers]:
                reason = "; ".join(row.unsupported.get(library, {}).values()) or "it has no idiom for this"
                untimed[library, reason][row.operation] = None
    return notes + [f"No time for {peer} on {', '.join(rows)}: {why}." for (peer, why), rows in untimed.items()]


def _expected_peers(row: Row, results: Results) -> list[str]:
    """Those whose absence is worth a note. Most operators and extra rows exist in only some of the peers."""
    if row.table != "main":
        return []
    if row in results.models:
        return [ORT]
    return {"formulas": FORMULA_PEERS, "debug": ["Eigen"]}.get(row.family, OPERATION_PEERS)
