"""The rows and measurements that the benchmark executables print. Their sources describe the fields."""

import math
from dataclasses import dataclass, field


@dataclass
class Row:
    name: str
    table: str  # main, extra or operators
    family: str
    target: float  # 0 for an extra row
    flops: float
    peak_scale: float
    built_in_target: float  # 0 unless the row is a spelled-out formula
    core_gflops: float = 0  # Measured beside each row, because the clock drifts during a run.
    # Each is keyed by library, then idiom.
    microseconds: dict[str, dict[str, float]] = field(default_factory=dict)
    unsupported: dict[str, dict[str, str]] = field(default_factory=dict)
    failures: dict[str, dict[str, str]] = field(default_factory=dict)

    @staticmethod
    def parse(line: str) -> "Row":
        name, table, family, *numbers = line.split("\t")
        target, flops, peak_scale, built_in_target = map(float, numbers)
        return Row(name, table, family, target, flops, peak_scale, built_in_target)

    def best(self, library: str) -> float | None:
        """The time of the library's fastest idiom."""
        return min(self.microseconds.get(library, {}).values(), default=None)


@dataclass
class Results:
    rows: list[Row]
    missing_peers: list[str]

    def add(self, line: str) -> None:
        """Takes one line of a round, and keeps the best figure of all rounds."""
        name, library, idiom, kind, value = line.split("\t", 4)
        row = next(row for row in self.rows if row.name == name)
        if kind == "gflops":
            row.core_gflops = max(row.core_gflops, float(value))
        elif kind == "us":
            times = row.microseconds.setdefault(library, {})
            times[idiom] = min(times.get(idiom, math.inf), float(value))
        else:
            reasons = row.unsupported if kind == "unsupported" else row.failures
            reasons.setdefault(library, {})[idiom] = value
