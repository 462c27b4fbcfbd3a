"""ONNX Runtime's own ways to quantize a model. Each file is made once, and kept beside the float one."""

import contextlib
import io
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType
from onnxruntime.transformers import optimizer

FIRST_OPSET_WITH_AXES = 13

Recipe = Callable[[Path, Path, Path], None]
"""Takes the float model, the file to write and the calibration samples."""


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        arrays = dict(np.load(path))
        self.rows = (
            dict(zip(arrays, row, strict=True)) for row in zip(*(x[:, None] for x in arrays.values()), strict=True)
        )

    def get_next(self) -> dict[str, Any] | None:
        return next(self.rows, None)


def static(model: Path, output: Path, samples: Path, **options: Any) -> None:
    source = onnx.load(model)
    if source.opset_import[0].version < FIRST_OPSET_WITH_AXES:
        source = onnx.version_converter.convert_version(source, FIRST_OPSET_WITH_AXES)
    onnx.save(source, output)
    quantization.quant_pre_process(output, output, skip_symbolic_shape=True)
    options = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8, "per_channel": True, **options}
    quantization.quantize_static(output, output, Samples(samples), **options)


def dynamic(model: Path, output: Path, _samples: Path, **options: Any) -> None:
    quantization.quantize_dynamic(model, output, per_channel=True, weight_type=QuantType.QInt8, **options)


def fused_dynamic(model: Path, output: Path, _samples: Path) -> None:
    """MiniLM with the fused operators of its transformer optimizer, which only it can run."""
    optimizer.optimize_model(str(model), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(
        str(output)
    )
    options = {"DefaultTensorType": 1}  # float, for the results of operators that ONNX does not know
    quantization.quantize_dynamic(output, output, per_channel=True, weight_type=QuantType.QInt8, extra_options=options)


RECIPES: dict[str, Recipe] = {
    "QDQ min-max": static,
    "QDQ percentile": partial(static, calibrate_method=CalibrationMethod.Percentile),
    # By channel, this form ends in a ValueError for ResNet-18 and MobileNetV2.
    "QOperator per tensor": partial(static, quant_format=QuantFormat.QOperator, per_channel=False),
    "QDQ matmuls": partial(static, op_types_to_quantize=["MatMul"]),
    "dynamic": dynamic,
    "dynamic matmuls": partial(dynamic, op_types_to_quantize=["MatMul"]),
    "fused dynamic": fused_dynamic,
}


def quantized(model: Path, recipe: str, samples: Path) -> Path:
    path = model.parent / f"quantized-{onnxruntime.__version__}" / recipe.replace(" ", "-") / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.onnx")
        logging.disable(logging.WARNING)
        with contextlib.redirect_stdout(io.StringIO()):
            RECIPES[recipe](model, unfinished, samples)
        unfinished.replace(path)
    return path
