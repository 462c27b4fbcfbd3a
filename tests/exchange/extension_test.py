"""Tests examples/python, and through it weft's DLPack adapter, against NumPy and PyTorch."""

import sys
import unittest
import weakref
from typing import Any

import numpy as np
import torch
import weft_example as weft


def matrix(rows: int = 6, cols: int = 37) -> Any:
    return np.random.default_rng(1).normal(size=(rows, cols)).astype("float32")


def softmax(x: Any, axis: int = -1) -> Any:
    powers = np.exp(x.astype("float64"))
    return powers / powers.sum(axis, keepdims=True)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, stream: None = None) -> Any:
        return self.array.__dlpack__()

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()


class Extension(unittest.TestCase):
    def test_numpy_layouts(self) -> None:
        x = matrix()
        read_only_broadcast = np.broadcast_to(x[0], x.shape)
        for view in [x, x.T, x[1::2, 3::5], x[::-1, ::-2], x[:1], x[:, :1], read_only_broadcast]:
            for axis in (0, 1):
                with self.subTest(strides=view.strides, axis=axis):
                    np.testing.assert_allclose(np.from_dlpack(weft.softmax(view, axis)), softmax(view, axis), 2e-6)
        self.assertEqual(np.from_dlpack(weft.softmax(x[:0])).shape, (0, 37))

    def test_torch_layouts(self) -> None:
        x = torch.from_numpy(matrix())
        for view in [x, x.T, x[1::2, 3::5], x[0].expand(4, -1), x[:0]]:
            with self.subTest(strides=view.stride()):
                torch.testing.assert_close(torch.from_dlpack(weft.softmax(view)), view.softmax(-1), rtol=2e-6, atol=0)

    def test_nothing_is_copied_on_the_way_in(self) -> None:
        x = matrix()[::-2, 1::3]
        back = np.from_dlpack(weft.transpose(x))
        self.assertEqual((back.ctypes.data, back.strides), (x.ctypes.data, x.T.strides))
        t = torch.from_numpy(matrix())[1::2, 1::3]
        again = torch.from_dlpack(weft.transpose(t))
        self.assertEqual((again.data_ptr(), again.stride()), (t.data_ptr(), t.T.stride()))

    def test_nothing_is_copied_on_the_way_out_unless_asked(self) -> None:
        result = weft.softmax(matrix())
        array, tensor, copy = np.from_dlpack(result), torch.from_dlpack(result), np.from_dlpack(result, copy=True)
        self.assertEqual(array.ctypes.data, tensor.data_ptr())
        self.assertFalse(np.shares_memory(array, copy))
        del result
        np.testing.assert_array_equal(array, copy)
        array[0, 0] = 7
        self.assertEqual(tensor[0, 0], 7)

    def test_writes_into_a_strided_output_and_nothing_else(self) -> None:
        x = matrix()
        out = torch.zeros(6, 74)
        weft.softmax_into(out[:, ::2], x)
        np.testing.assert_allclose(out[:, ::2].numpy(), softmax(x), 2e-6)
        self.assertFalse(out[:, 1::2].any())

    def test_an_output_may_overlap_the_input(self) -> None:
        x = matrix(37, 37)
        expected = softmax(x.T)
        weft.softmax_into(torch.from_numpy(x), x.T)
        np.testing.assert_allclose(x, expected, 2e-6)

    def test_legacy_capsules(self) -> None:
        x = matrix()
        np.testing.assert_allclose(np.from_dlpack(Legacy(weft.softmax(Legacy(x)))), softmax(x), 2e-6)

    def test_an_input_lives_as_long_as_its_views(self) -> None:
        x = matrix()
        alive = weakref.ref(x)
        view = weft.transpose(x)
        view.__dlpack__(max_version=(1, 0))  # capsules that nobody consumes
        view.__dlpack__()
        tensor = torch.from_dlpack(view)
        del x, view
        self.assertIsNotNone(alive())
        del tensor
        self.assertIsNone(alive())

    def test_errors_become_exceptions_and_leak_nothing(self) -> None:
        x = matrix()
        frozen = matrix()
        frozen.flags.writeable = False
        misaligned = np.frombuffer(bytearray(17), "float32", offset=1).reshape(2, 2)
        cases = [
            ("is float64", x, x.astype("float64"), 0),
            ("is bfloat16", x, torch.zeros(6, 37, dtype=torch.bfloat16), 0),
            ("is bool", x, x > 0, 0),
            ("no element type with code 5", x, x.astype("complex64"), 0),
            ("of rank 0", x, np.zeros((), "float32"), 0),
            ("not aligned", x, misaligned, 0),
            ("axis 2", x, frozen, 2),
            ("does not broadcast", x, frozen[:2], 0),
            ("read-only", frozen, x, 0),
            ("more than once", torch.zeros(37).expand(6, 37), x, 0),
        ]
        for message, out, given, axis in cases:
            references = sys.getrefcount(out), sys.getrefcount(given)
            with self.assertRaisesRegex(weft.Error, message):
                weft.softmax_into(out, given, axis)
            self.assertEqual((sys.getrefcount(out), sys.getrefcount(given)), references, message)
        np.testing.assert_array_equal(x, matrix())
        self.assertRaises(TypeError, weft.softmax, [[1.0]])
        self.assertRaises(BufferError, weft.softmax, torch.zeros(2, 2, requires_grad=True))
        self.assertRaises(BufferError, weft.softmax(x).__dlpack__, dl_device=(2, 0))


if __name__ == "__main__":
    unittest.main()
