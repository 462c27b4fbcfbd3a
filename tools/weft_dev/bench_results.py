"""What a benchmark run measured, and its JSON file. The executables' sources describe the lines that they print."""

import dataclasses
import json
import math
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from weft_dev import shell

FOLDER = shell.BUILD / "results"

LIMITS = ["arithmetic limit", "memory limit"]
ONE_THREAD = "weft on one thread"
ORT = "ONNX Runtime"


@dataclass
class Row:
    name: str
    table: str  # main, extra, operators, random or zoo
    family: str
    target: float = 0  # 0 for an extra row
    second_target: float = 0  # see benchmarks/harness/row.hpp
    # Each is keyed by library, then idiom.
    microseconds: dict[str, dict[str, float]] = field(default_factory=dict)
    mebibytes: dict[str, dict[str, float]] = field(default_factory=dict)
    unsupported: dict[str, dict[str, str]] = field(default_factory=dict)
    failures: dict[str, dict[str, str]] = field(default_factory=dict)
    error: float | None = None  # of a model of ./dev models

    @staticmethod
    def parse(line: str) -> "Row":
        name, table, family, target, second_target = line.split("\t")
        return Row(name, table, family, float(target), float(second_target))

    @property
    def operation(self) -> str:
        return self.name.partition("/")[0]

    @property
    def peers(self) -> list[str]:
        """Those that have a time."""
        return [name for name in self.microseconds if not name.startswith("weft") and name not in [*LIMITS, "built-in"]]

    def best(self, library: str) -> float | None:
        """The time of the library's fastest idiom."""
        return min(self.microseconds.get(library, {}).values(), default=None)

    def fastest(self, libraries: Iterable[str]) -> float | None:
        return min((time for library in libraries if (time := self.best(library))), default=None)

    def ratio(self, peers: Iterable[str], of: str = "weft") -> float | None:
        """The time of the fastest of these peers over weft's, or that of another of its forms."""
        ours, theirs = self.best(of), self.fastest(peers)
        return theirs / ours if ours and theirs else None

    @property
    def target_ratio(self) -> float | None:
        """The ratio that `target` is for."""
        return self.ratio([ORT] if self.family in ("model", "onnx", "startup") else self.peers)

    @property
    def bound(self) -> str:
        """The one of LIMITS that takes longer."""
        return max(LIMITS, key=lambda limit: self.best(limit) or 0)


@dataclass
class Cost:
    """A figure where less is better. Its target is a ratio to a peer's, or a most."""

    name: str
    unit: str
    weft: float
    peer: float | None = None
    target: float | None = None
    most: float | None = None
    failure: str = ""


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    missing_peers: dict[str, str] = field(default_factory=dict)  # with the reason
    threads: int = 1
    setting: str = ""  # the processor and the compiler, in words

    def add(self, line: str) -> None:
        """Takes one line of a round, and keeps the best figure of all rounds."""
        name, library, idiom, kind, value = line.split("\t", 4)
        row = next(row for row in self.rows if row.name == name)
        if kind in ("us", "mib"):
            figures = (row.microseconds if kind == "us" else row.mebibytes).setdefault(library, {})
            figures[idiom] = min(figures.get(idiom, math.inf), float(value))
        else:
            reasons = row.unsupported if kind == "unsupported" else row.failures
            reasons.setdefault(library, {})[idiom] = value

    def of(self, *families: str) -> list[Row]:
        return [row for row in self.rows if row.family in families]

    @property
    def operations(self) -> list[Row]:
        apart = ("formulas", "debug", "model", "onnx", "startup", "random")
        return [row for row in self.rows if row.family not in apart]

    @property
    def models(self) -> list[Row]:
        return self.of("model", "onnx", "startup")

    @property
    def failed(self) -> bool:
        return any(row.failures for row in self.rows) or any(cost.failure for cost in self.costs)

    def save(self, name: str) -> Path:
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = FOLDER / f"{name}.part"
        unfinished.write_text(json.dumps(dataclasses.asdict(self), indent=1), encoding="utf-8")
        return unfinished.replace(FOLDER / f"{name}.json")

    @staticmethod
    def load(name: str) -> "Results | None":
        if not (path := FOLDER / f"{name}.json").exists():
            return None
        saved = json.loads(path.read_bytes())
        parts = {"rows": [Row(**row) for row in saved["rows"]], "costs": [Cost(**cost) for cost in saved["costs"]]}
        return Results(**(saved | parts))


def processor() -> str:
    facts = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.+)", facts.read_text(), re.M) if facts.exists() else None
    return found[1] if found else platform.machine()
