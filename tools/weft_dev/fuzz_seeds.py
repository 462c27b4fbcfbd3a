"""Writes the first inputs of the fuzz targets: fuzz_seeds.py FOLDER LONGEST"""

import io
import itertools
import json
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import helper, numpy_helper

from weft_dev.conformance_onnx import node_tests, with_constants, with_symbols
from weft_dev.conformance_onnx_cases import further_cases

TYPES = {"?": "BOOL", "i1": "I8", "u2": "U16", "f2": "F16", "i4": "I32", "f4": "F32", "i8": "I64", "f8": "F64"}
SHAPES = [(), (0, 3), (5,), (2, 3), (2, 1, 3, 2), (1, 2) * 4]


def arrays() -> Iterator[np.ndarray]:
    for code, shape in itertools.product(TYPES, SHAPES):
        yield np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(code)


def npy() -> Iterator[bytes]:
    for array, major in zip(arrays(), itertools.cycle([1, 2, 3, 1, 1])):
        for form in (array, array.T, array.astype(array.dtype.newbyteorder(">"))):
            file = io.BytesIO()
            np.lib.format.write_array(file, form, (major, 0))
            yield file.getvalue()


def npz() -> Iterator[bytes]:
    members = list(npy())
    for first, method, zip64 in itertools.product(range(0, len(members), 12), (0, zipfile.ZIP_DEFLATED), (False, True)):
        file = io.BytesIO()
        # Only for many members does zipfile write zip64's own end of the directory.
        many = mock.patch("zipfile.ZIP_FILECOUNT_LIMIT", 0 if zip64 else 65535)
        with many, zipfile.ZipFile(file, "w", method) as archive:
            for name, member in zip(["a.npy", "/b.npy", "c.txt"], members[first:], strict=False):
                with archive.open(name, "w", force_zip64=zip64) as stream:
                    stream.write(member)
        yield file.getvalue()


def safetensors() -> Iterator[bytes]:
    every = list(arrays())
    for first in range(len(every)):
        header: dict[str, object] = {"__metadata__": {"format": "pt"}} if first % 2 else {}
        data = b""
        for name, array in zip("abc", every[first::7], strict=False):
            offsets = [len(data), len(data) + array.nbytes]
            kind = next(kind for code, kind in TYPES.items() if array.dtype == code)
            header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
            data += array.tobytes()
        text = json.dumps(header).encode()
        yield len(text).to_bytes(8, "little") + text + data


def _with_data(model: onnx.ModelProto, *, external: bool) -> onnx.ModelProto:
    """Its initializers in typed fields, or in the file that tests/fuzz/onnx.cpp provides."""
    for tensor in model.graph.initializer:
        if external:
            onnx.external_data_helper.set_external_data(tensor, "data", offset=4)
            tensor.ClearField("raw_data")
        else:
            values = numpy_helper.to_array(tensor)
            tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, values.ravel()))
    return model


def models() -> Iterator[bytes]:
    """One of every four of the models whose names begin alike, since they differ little."""
    for _, alike in itertools.groupby([*node_tests(), *further_cases(0)], lambda case: case.name[:12]):
        for number, case in enumerate(list(alike)[::4]):
            forms = [case.model]
            if case.inputs and len(case.inputs) == len(case.model.graph.input):
                folded = with_constants(case).model
                folded.graph.initializer.append(numpy_helper.from_array(case.inputs[0], folded.graph.input[0].name))
                symbolic = with_constants(replace(case, model=with_symbols(case).model)).model
                forms += [folded, symbolic, with_constants(case).model]
                if case.name.startswith(("test_add", "test_gather", "test_where")):
                    forms.append(_with_data(with_constants(case).model, external=number % 2 == 1))
            yield from (model.SerializeToString() for model in forms)


def main() -> None:
    folder, longest = Path(sys.argv[1]), int(sys.argv[2])
    for target, seeds in {"npy": npy, "npz": npz, "safetensors": safetensors, "onnx": models}.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(dict.fromkeys(seeds())):
            if len(seed) <= longest:
                (folder / target / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
