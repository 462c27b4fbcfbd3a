"""./dev accuracy: the worst error of each unary maths function, over all floats."""

import argparse

from weft_dev import bench, cmake, shell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", help="only these (default: all)")
    parser.add_argument("--stride", default="1", metavar="N", help="take every Nth of the 2^32 arguments")
    parser.add_argument("--double", action="store_true", help="spread the arguments over the doubles")


def run(args: argparse.Namespace) -> int:
    folder = bench.configure()
    cmake.build(folder, ["bench_accuracy"])
    options = ["--stride", args.stride, *(["--double"] if args.double else [])]
    shell.run(folder / "benchmarks" / "accuracy" / "bench_accuracy", *options, *args.functions)
    return 0
