"""Writes each model to FOLDER/NAME/model.onnx, and its inputs beside it: zoo_export.py FOLDER NAME..."""

import shutil
import sys
from pathlib import Path

import numpy as np
import torch

from weft_dev import models
from weft_dev.zoo_models import MODELS, Model
from weft_dev.zoo_networks import NETWORKS, Network


def write_onnx(model: Model, network: Network, path: Path) -> None:
    example = list(network.cases.values())[-1]
    options: dict[str, object]
    if model.exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": [network.dynamic] * len(example), "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys(example, network.dynamic)}
    options |= {"input_names": list(example), "output_names": ["output"], "opset_version": model.opset}
    torch.onnx.export(network.module.eval(), tuple(example.values()), path, **options)


def export(model: Model, folder: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        network = NETWORKS[model.network]()
    unfinished = folder.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    (unfinished / "inputs").mkdir(parents=True)
    if model.exporter == "hub":
        shutil.copyfile(models.minilm_onnx(), unfinished / "model.onnx")
        for inputs in network.cases.values():
            inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    else:
        write_onnx(model, network, unfinished / "model.onnx")
    for label, inputs in network.cases.items():
        np.savez(unfinished / "inputs" / label, **{name: x.numpy() for name, x in inputs.items()})
    unfinished.replace(folder)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export(MODELS[name], Path(sys.argv[1], name))
