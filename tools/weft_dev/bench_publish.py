"""./dev bench --publish: writes the saved results between the markers of docs/performance.md, and draws the chart."""

import re
import sys

from weft_dev import bench_report, bench_results, bench_variants, deps, shell
from weft_dev.bench_results import Results

PAGE = shell.ROOT / "docs/performance.md"
CHART = shell.ROOT / "docs/performance.svg"
MATPLOTLIB = "matplotlib==3.11.2"

_SECTION = re.compile(r"^(<!-- table: (\w+) -->\n).*?^(<!-- end -->)", re.M | re.S)


def publish() -> None:
    """A section whose run was not saved stays as it is."""
    main = Results.load("main")
    if main is None:
        raise shell.DevError("there are no saved results: run ./dev bench first, with no --filter or --family")
    sections = bench_report.sections(main)
    names = [path.stem for path in sorted(bench_results.FOLDER.glob("main-*.json")) if "threads" not in path.stem]
    if builds := {name.removeprefix("main-"): results for name in names if (results := Results.load(name))}:
        sections["builds"] = bench_variants.builds(main, builds)
    if threads := Results.load("main-threads2"):
        sections["threads"] = bench_variants.threads(threads)
    if zoo := Results.load("zoo"):
        sections["zoo"] = bench_report.zoo(zoo.rows)

    def filled(section: re.Match[str]) -> str:
        if section[2] not in sections:
            print(f"the table '{section[2]}' has no saved results, and stays as it is", file=sys.stderr)
            return section[0]
        return f"{section[1]}\n{sections[section[2]]}\n\n{section[3]}"

    page = _SECTION.sub(filled, PAGE.read_text(encoding="utf-8"))
    python = deps.venv("matplotlib", [MATPLOTLIB]) / "bin/python"
    shell.run(python, "-m", "weft_dev.bench_chart", CHART, env={"PYTHONPATH": str(shell.ROOT / "tools")})
    PAGE.write_text(page, encoding="utf-8")
