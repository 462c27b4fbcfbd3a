"""Passes files between weft and the real NumPy and safetensors: conformance_files.py WEFT

The weft command runs a model that gives back each input, and also its values as float64, which shows what weft made of
the bytes. The model declares each type and shape, so weft refuses an array that it read as another.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper

Arrays = Mapping[str, np.ndarray]

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(), (0,), (2, 0, 3), (7,), (3, 5), (2, 3, 4), (2, 1, 2, 3, 1, 2, 1, 2)]
REFUSED = {
    "object arrays": np.array([1, "a", None], object),
    "structured": np.zeros(2, [("x", "f4"), ("\u20ac", "i2", 3)]),
    "void": np.zeros(2, "V3"),
    "string arrays": np.array(["text"]),
    "string arrays are not supported ('|S5')": np.array([b"bytes"]),
    "complex arrays": np.zeros(2, "c8"),
    "date and time arrays": np.array(["2001-02-03"], "M8[D]"),
    "date and time arrays are not supported ('<m8[s]')": np.array([1], "m8[s]"),
    "long double": np.zeros(2, np.longdouble),
    "rank is over the limit": np.zeros((1,) * 9),
}


def samples(*types: str) -> Arrays:
    """Random bits, so NaNs and denormals too."""
    random = np.random.default_rng(0)
    arrays: dict[str, np.ndarray] = {}
    for dtype in map(np.dtype, types):
        for shape in SHAPES:
            bits = random.integers(0, 2 if dtype.kind == "b" else 256, np.prod(shape, dtype=int) * dtype.itemsize, "u1")
            arrays[f"{dtype.name} {len(arrays)} \u00e9"] = bits.view(dtype).reshape(shape)
    return arrays


def with_values(arrays: Arrays) -> Arrays:
    with np.errstate(invalid="ignore"):
        return {**arrays, **{f"/values/{name}": array.astype("f8") for name, array in arrays.items()}}


def differences(found: Arrays, expected: Arrays) -> Iterator[str]:
    if set(found) != set(expected):
        yield f"the names differ: {sorted(set(found) ^ set(expected))}"
    for name in set(found) & set(expected):
        a, b = found[name], expected[name]
        same = np.array_equal(a, b, equal_nan=True) if name.startswith("/values/") else a.tobytes() == b.tobytes()
        if (a.dtype, a.shape) != (b.dtype, b.shape) or not same:
            yield f"{name} is {a!r}, not {b!r}"


class Weft:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder, self.model = program, folder, folder / "model.onnx"
        self.checked, self.faults = 0, list[str]()

    def take(self, arrays: Arrays, *, values: bool = True, constants: bool = False) -> None:
        """Writes the model for these arrays."""
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        casts = [helper.make_node("Cast", [name], [f"/values/{name}"], to=onnx.TensorProto.DOUBLE) for name in arrays]
        casts = casts if values else []
        outputs = ports + [helper.make_empty_tensor_value_info(cast.output[0]) for cast in casts]
        weights = [numpy_helper.from_array(array, name) for name, array in arrays.items() if constants]
        graph = helper.make_graph(casts, "files", ports, outputs, weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), self.model)

    def call(self, verb: str, output: str, *options: str | Path) -> str:
        """The message, if it refuses."""
        command = [self.program, verb, self.model, "--output", self.folder / output, *options]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"status {finished.returncode}: {finished.stderr}" if finished.returncode else ""

    def check(self, case: str, expected: Arrays, output: str, *options: str | Path) -> None:
        refusal = self.call("run", output, *options)
        self.note(
            case, len(expected), [refusal] if refusal else list(differences(self._read(output, expected), expected))
        )

    def note(self, case: str, arrays: int, faults: list[str]) -> None:
        self.checked += arrays
        self.faults += [f"{case}: {fault}" for fault in faults]

    def _read(self, name: str, expected: Arrays) -> Arrays:
        path = self.folder / name
        if path.suffix == ".npy":
            return {next(iter(expected)): np.load(path)}
        if path.suffix == ".safetensors":
            return dict(safetensors.numpy.load_file(path))
        with np.load(path) as file:
            return dict(file)


def stored_as(array: np.ndarray, byte_order: str, order: str) -> np.ndarray:
    stored = array.byteswap().view(array.dtype.newbyteorder(">")) if byte_order == ">" else array
    return np.asarray(stored, order="F" if order == "F" else "C")


def check_npy(weft: Weft) -> None:
    arrays = samples(*TYPES)
    weft.take(arrays)
    for major, byte_order, order in itertools.product((1, 2, 3), "<>", "CF"):
        options = []
        for number, (name, array) in enumerate(arrays.items()):
            with (weft.folder / f"{number}.npy").open("wb") as file:
                np.lib.format.write_array(file, stored_as(array, byte_order, order), (major, 0))
            options.append(f"--input={name}={file.name}")
        weft.check(f"npy {major}.0 {byte_order}{order}", with_values(arrays), "out.npz", *options)
    for number, (name, array) in enumerate(arrays.items()):
        weft.take({name: array}, values=False)
        weft.check("saving npy", {name: array}, "out.npy", "--input", weft.folder / f"{number}.npy")


def check_npz(weft: Weft) -> None:
    arrays, path = samples(*TYPES), weft.folder / "in.npz"
    weft.take(arrays)
    for save, options in [(np.savez, []), (np.savez_compressed, ["--compress"])]:
        for form, limit in [("<C", zipfile.ZIP64_LIMIT), (">F", zipfile.ZIP64_LIMIT), ("<C", 0)]:
            # With a limit of 0, every size and offset is written as those of an archive above 4 GiB are.
            with mock.patch("zipfile.ZIP64_LIMIT", limit):
                save(path, allow_pickle=False, **{name: stored_as(array, *form) for name, array in arrays.items()})
            weft.check(f"{save.__name__} {form} {limit}", with_values(arrays), "out.npz", "--input", path, *options)


def check_safetensors(weft: Weft) -> None:
    arrays, path = samples(*TYPES, np.dtype(ml_dtypes.bfloat16).name), weft.folder / "in.safetensors"
    weft.take(arrays)
    for shift in range(8):
        whole = safetensors.numpy.save(dict(arrays), {"format": "np", 'a "\u20ac"\n': ""} if shift % 2 else None)
        end = 8 + int.from_bytes(whole[:8], "little")
        path.write_bytes((end - 8 + shift).to_bytes(8, "little") + whole[8:end] + b" " * shift + whole[end:])
        weft.check(f"safetensors shifted by {shift}", with_values(arrays), "out.safetensors", "--input", path)

    # The constants of a saved graph have metadata.
    weights = {"0": arrays[next(name for name, array in arrays.items() if array.shape == (3, 5))]}
    weft.take(weights, values=False, constants=True)
    if refusal := weft.call("opt", "graph.json"):
        return weft.note("saving a graph", 1, [refusal])
    named = json.loads((weft.folder / "graph.json").read_bytes())["constants"]
    with safetensors.safe_open(weft.folder / named["file"], "np") as file:
        faults = list(differences({"0": file.get_tensor("0")}, weights))
        if file.metadata() != {"weft_constants_id": named["id"]}:
            faults.append(f"the metadata is {file.metadata()}")
    return weft.note("saving metadata", 1, faults)


def check_refusals(weft: Weft) -> None:
    weft.take({"x": np.zeros(2)})
    for cause, array in REFUSED.items():
        with (weft.folder / "in.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (3, 0))
        with zipfile.ZipFile(weft.folder / "in.npz", "w") as archive:
            archive.write(file.name, "x.npy")
        for name in ("in.npy", "in.npz"):
            refusal = weft.call("run", "out.npz", "--input", weft.folder / name)
            is_named = refusal.startswith("status 2:") and cause in refusal
            weft.note(name, 1, [] if is_named else [f"'{refusal}' does not say '{cause}'"])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        weft = Weft(sys.argv[1], Path(folder))
        for check in (check_npy, check_npz, check_safetensors, check_refusals):
            check(weft)
    peers = f"NumPy {np.__version__} and safetensors {safetensors.__version__}"
    print(*weft.faults, f"Files: {weft.checked} arrays checked with {peers}, {len(weft.faults)} faults", sep="\n")
    return int(bool(weft.faults))


if __name__ == "__main__":
    sys.exit(main())
