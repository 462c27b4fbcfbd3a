"""./dev verify: checks the ResNet-18 and MiniLM examples against PyTorch, and their saved graphs against them."""

import argparse
import tempfile
from pathlib import Path

from weft_dev import build, deps, models, shell, test

# The kernels are the same, so only the order of a few sums may differ.
_COMPARE = """
import sys, numpy
got, expected = (numpy.load(path)["output"] for path in sys.argv[1:])
largest = numpy.abs(expected).max()
numpy.testing.assert_allclose(got, expected, rtol=0, atol=1e-5 * largest, equal_nan=False, strict=True)
print(f"the graph is within {numpy.abs(got - expected).max():.1e} of expressions that reach {largest:.3g}")
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        choices=["expressions", "graphs"],
        help="the expressions against PyTorch, or the graphs against the expressions, with the tests' weft command",
    )


def run(args: argparse.Namespace) -> int:
    if args.only != "graphs":
        resnet18()
        minilm()
    if args.only != "expressions":
        graphs(test.example("export_model"), test.command())
    return 0


def graphs(export_model: Path, weft: Path) -> None:
    for name, weights in [("resnet18", models.resnet18_weights()), ("minilm", models.minilm_weights())]:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            shell.run(export_model, name, "--weights", weights, "--output", folder)
            shell.run(weft, "run", "model.json", "--input", "input.npz", "--output", "output.npz", cwd=folder)
            report = shell.output(deps.torch_python(), "-c", _COMPARE, folder / "output.npz", folder / "expected.npz")
            print(f"{name}: {report}")


def resnet18() -> None:
    script = shell.ROOT / "tools/compare_with_timm.py"
    model = [models.resnet18_weights(), models.imagenet_labels()]
    shell.run(deps.torch_python(), script, build.example("classify"), *model)


def minilm() -> None:
    script = shell.ROOT / "tools/compare_with_transformers.py"
    env = {"PYTHONPATH": str(deps.transformers_folder())}
    shell.run(deps.torch_python(), script, build.example("embed"), models.minilm_folder(), env=env)
