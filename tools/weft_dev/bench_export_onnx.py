"""Exports timm's ResNet-18 for ONNX Runtime, at batch 1: bench_export_onnx.py WEIGHTS OUTPUT."""

import sys

import timm
import torch


def main(weights: str, output: str) -> None:
    model = timm.create_model("resnet18.a1_in1k", checkpoint_path=weights).eval()
    example = (torch.zeros(1, 3, 224, 224),)
    # The newer exporter would need onnxscript as well.
    torch.onnx.export(model, example, output, input_names=["image"], output_names=["logits"], dynamo=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
