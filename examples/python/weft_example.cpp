// A Python extension that runs weft on the memory of NumPy arrays, PyTorch tensors and whatever else speaks DLPack.
//
//   y = numpy.from_dlpack(weft_example.softmax(x))     # or torch.from_dlpack
//   weft_example.softmax_into(out, x, axis=0)

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <optional>
#include <type_traits>
#include <utility>
#include <weft/io/dlpack.hpp>

namespace {

namespace nb = nanobind;
using namespace nb::literals;
using Versioned = DLManagedTensorVersioned;
using Legacy = DLManagedTensor;
using Pair = std::pair<int, int>;

constexpr Pair cpu = {kDLCPU, 0};

/// A capsule owns its tensor for as long as it has the first name. The consumer gives it the second.
template <class Managed>
constexpr const char* fresh_name = std::is_same_v<Managed, Versioned> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* used_name = std::is_same_v<Managed, Versioned> ? "used_dltensor_versioned" : "used_dltensor";

template <class Managed>
weft::DLPackPtr<Managed> take_from(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, fresh_name<Managed>) == 0) return nullptr;
  weft::DLPackPtr<Managed> tensor(static_cast<Managed*>(PyCapsule_GetPointer(capsule, fresh_name<Managed>)));
  PyCapsule_SetName(capsule, used_name<Managed>);
  return tensor;
}

template <class Managed>
nb::object capsule_of(weft::DLPackPtr<Managed> tensor) {
  PyObject* capsule = PyCapsule_New(tensor.get(), fresh_name<Managed>, [](PyObject* self) {
    const nb::error_scope keeps_pending_exception;
    take_from<Managed>(self);
  });
  if (capsule == nullptr) throw nb::python_error();
  static_cast<void>(tensor.release());
  return nb::steal(capsule);
}

nb::object ask_for_capsule(nb::handle array) {
  if (!nb::hasattr(array, "__dlpack__")) throw nb::type_error("expected an array that has __dlpack__");
  try {
    return array.attr("__dlpack__")("max_version"_a = Pair{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                    "copy"_a = false);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return array.attr("__dlpack__")();  // a producer from before DLPack 1.0 takes neither argument
}

/// The array's own elements, at its strides. The slice keeps them alive.
template <class T>
weft::Slice<T, 2> matrix_of(nb::handle array) {
  const nb::object capsule = ask_for_capsule(array);
  if (auto tensor = take_from<Versioned>(capsule.ptr())) return weft::from_dlpack<T, 2>(std::move(tensor));
  if (auto tensor = take_from<Legacy>(capsule.ptr())) return weft::from_dlpack<T, 2>(std::move(tensor));
  throw nb::type_error("__dlpack__ did not return an unused DLPack capsule");
}

/// What `numpy.from_dlpack` and `torch.from_dlpack` accept.
struct Matrix {
  weft::Slice<float, 2> elements;

  nb::object dlpack(nb::handle stream, std::optional<Pair> max_version, std::optional<Pair> device,
                    std::optional<bool> copy) const {
    if (!stream.is_none()) throw nb::value_error("a tensor on the CPU takes no stream");
    if (device.value_or(cpu) != cpu) throw nb::buffer_error("weft's tensors are on the CPU");
    const bool copied = copy.value_or(false);
    const weft::Slice<float, 2> shared = copied ? weft::eval(elements)() : elements;
    if (!max_version || max_version->first < DLPACK_MAJOR_VERSION) return capsule_of(weft::to_dlpack<Legacy>(shared));
    auto tensor = weft::to_dlpack(shared);
    if (copied) tensor->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    return capsule_of(std::move(tensor));
  }
};

void run_softmax(const weft::Slice<float, 2>& out, const weft::Slice<const float, 2>& x, int axis) {
  const nb::gil_scoped_release other_threads_may_run;
  out = weft::softmax(x, axis);
}

Matrix softmax(nb::handle array, int axis) {
  const auto x = matrix_of<const float>(array);
  Matrix result{weft::empty(x.shape())()};
  run_softmax(result.elements, x, axis);
  return result;
}

void softmax_into(nb::handle out, nb::handle array, int axis) {
  run_softmax(matrix_of<float>(out), matrix_of<const float>(array), axis);
}

Matrix transpose(nb::handle array) { return {weft::transpose(matrix_of<float>(array))}; }

}  // namespace

NB_MODULE(weft_example, module) {
  const nb::exception<weft::Error> error(module, "Error", PyExc_ValueError);

  nb::class_<Matrix>(module, "Matrix")
      .def("__dlpack__", &Matrix::dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Matrix& /*self*/) { return cpu; });

  module.def("softmax", softmax, "x"_a, "axis"_a = -1, "The softmax of a float32 matrix, in new memory.");
  module.def("softmax_into", softmax_into, "out"_a, "x"_a, "axis"_a = -1, "The same into `out`, which may overlap x.");
  module.def("transpose", transpose, "x"_a, "A view of x's own elements.");
}
