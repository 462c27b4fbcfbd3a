#pragma once

// Tensors to and from DLPack, with shared ownership. It needs dlpack.h 1.0 or later.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <dlpack/dlpack.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "weft/weft.hpp"

namespace weft {
namespace detail {

template <class M>
concept DLManaged = std::same_as<M, DLManagedTensorVersioned> || std::same_as<M, DLManagedTensor>;

struct CallDLPackDeleter {
  template <DLManaged Managed>
  WEFT_INLINE void operator()(Managed* managed) const noexcept {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

}  // namespace detail

/// Owns a DLPack tensor. `release()` passes the duty to call its deleter to a consumer.
template <detail::DLManaged Managed = DLManagedTensorVersioned>
using DLPackPtr = std::unique_ptr<Managed, detail::CallDLPackDeleter>;

namespace detail::inline WEFT_ISA {

constexpr DLDataType dlpack_type(DType type) {
  DLDataTypeCode code = is_unsigned(type) ? kDLUInt : kDLInt;
  if (is_floating(type)) code = type == DType::bfloat16 ? kDLBfloat : kDLFloat;
  if (type == DType::boolean) code = kDLBool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The element type to ask `from_dlpack` for, or DType::invalid if weft has none such.
constexpr DType dlpack_dtype(DLDataType given) {
  for (int number = 0; number < static_cast<int>(DType::invalid); ++number) {
    const DLDataType own = detail::dlpack_type(static_cast<DType>(number));
    if (own.code == given.code && own.bits == given.bits && own.lanes == given.lanes) return static_cast<DType>(number);
  }
  return DType::invalid;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

inline void check_dlpack_kind(const DLTensor& tensor, DType type, std::size_t rank) {
  const DLDeviceType device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    fail("from_dlpack", "the tensor is on a device of type ", static_cast<int>(device), ", not in the CPU's memory");
  }
  const DType given = dlpack_dtype(tensor.dtype);
  if (given == DType::invalid) {
    fail("from_dlpack", "weft has no element type with code ", tensor.dtype.code, ", ", tensor.dtype.bits, " bits and ",
         tensor.dtype.lanes, " lanes");
  }
  if (given != type || std::cmp_not_equal(tensor.ndim, rank)) {
    fail("from_dlpack", "asked for ", type, " of rank ", rank, ", but the tensor is ", given, " of rank ", tensor.ndim);
  }
}

/// A producer may give any stride to an axis that never takes a step, so those get row-major ones.
inline Layout dlpack_layout(const DLTensor& tensor, std::size_t element_size) {
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail("from_dlpack", "the tensor's shape is null");
  Dims shape;
  for (int axis = 0; axis < tensor.ndim; ++axis) shape.push_back(tensor.shape[axis]);
  const bool empty = checked_bytes("from_dlpack", shape, element_size) == 0;
  Layout layout(shape);
  if (empty || tensor.strides == nullptr) return layout;  // null meant row-major before DLPack 1.2
  Index bytes = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const Index stride = layout.strides[axis] = tensor.strides[axis];
    const Index scale = shape[axis] * static_cast<Index>(element_size);
    Index reach = 0;
    if (__builtin_mul_overflow(stride, stride < 0 ? -scale : scale, &reach) ||
        __builtin_add_overflow(bytes, reach, &bytes)) {
      fail("from_dlpack", "stride ", stride, " of axis ", axis, " is too large for shape ", shape);
    }
  }
  return layout;
}

inline Array dlpack_array(const DLTensor& tensor, DType type, std::size_t rank) {
  check_dlpack_kind(tensor, type, rank);
  const Layout layout = dlpack_layout(tensor, size_of(type));
  if (layout.count() == 0) return {nullptr, type, layout};
  if (tensor.data == nullptr) fail("from_dlpack", "the data of a tensor of shape ", layout.shape, " is null");
  const std::uint64_t address = reinterpret_cast<std::uintptr_t>(tensor.data);
  if (!std::in_range<std::ptrdiff_t>(tensor.byte_offset)) {
    fail("from_dlpack", "byte_offset ", tensor.byte_offset, " is too large");
  }
  if ((address + tensor.byte_offset) % size_of(type) != 0) {
    fail("from_dlpack", "the data is not aligned to the ", size_of(type), " bytes of ", type);
  }
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset, type, layout};
}

template <DLManaged Managed>
DLPackPtr<Managed> export_dlpack(Buffer owner, const Array& array, [[maybe_unused]] bool read_only) {
  if (owner.owns_nothing() && array.count() > 0) {
    fail("to_dlpack", "this slice only borrows its elements, so nothing would keep them alive");
  }
  struct Export {
    Managed managed;
    Buffer owner;
    Layout layout;
  };
  auto* held = new Export{{}, std::move(owner), array.layout};
  Managed& managed = held->managed;
  managed.manager_ctx = held;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  managed.dl_tensor = {.data = array.count() == 0 ? nullptr : array.data,
                       .device = {kDLCPU, 0},
                       .ndim = static_cast<std::int32_t>(array.rank()),
                       .dtype = dlpack_type(array.type),
                       .shape = held->layout.shape.values,
                       .strides = held->layout.strides.values,
                       .byte_offset = 0};
  return DLPackPtr<Managed>(&managed);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Borrows a tensor that has no owner attached. T may be const.
template <Element T, std::size_t Rank>
View<T, Rank> from_dlpack(const DLTensor& tensor) {
  const detail::Array array = detail::dlpack_array(tensor, dtype_v<T>, Rank);
  return {array.as<T>(), array.layout};
}

/// Takes the tensor over. Its deleter runs once: when the last slice or expression made from the result has gone, or
/// before this throws. T must be const if the tensor is read-only.
template <Element T, std::size_t Rank, class Managed>
Slice<T, Rank> from_dlpack(DLPackPtr<Managed> managed) {
  if (managed == nullptr) detail::fail("from_dlpack", "the tensor is null");
  if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
    // Under another major version only the deleter is in a known place.
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      detail::fail("from_dlpack", "the tensor has major version ", managed->version.major, ", not ",
                   DLPACK_MAJOR_VERSION);
    }
    if (!std::is_const_v<T> && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      detail::fail("from_dlpack", "the tensor is read-only; ask for const elements");
    }
  }
  const View<T, Rank> view = weft::from_dlpack<T, Rank>(managed->dl_tensor);
  return {detail::Buffer::keeping(std::move(managed)), view.data(), view.shape(), view.strides()};
}

template <Element T, std::size_t Rank, detail::DLManaged Managed>
Slice<T, Rank> from_dlpack(Managed* managed) {
  return weft::from_dlpack<T, Rank>(DLPackPtr<Managed>(managed));
}

/// Shares the buffer of a tensor, slice, Constant, AnyTensor or AnyConstant until the result's deleter runs.
/// `to_dlpack<DLManagedTensor>` gives the legacy struct.
template <detail::DLManaged Managed = DLManagedTensorVersioned, class X>
  requires detail::HasElements<std::remove_cvref_t<X>> DLPackPtr<Managed> to_dlpack(X&& x) {
    constexpr bool writable = detail::Writable<X&> || std::same_as<std::remove_reference_t<X>, AnyTensor>;
    if constexpr (Expr<X> && !detail::InMemory<X>) {
      static_assert(detail::already_reported<X>,
                    "weft::to_dlpack: an expression has no elements; pass weft::eval of it");
      return nullptr;
    } else if constexpr (detail::Keeps<X, detail::Borrowed> || detail::SmallSlice<X> ||
                         (detail::SmallTensor<X> && std::is_lvalue_reference_v<X>)) {
      static_assert(detail::never<X>,
                    "weft::to_dlpack: a View or a named small tensor has no buffer to keep alive; pass a copy from "
                    "weft::eval");
      return nullptr;
    } else if constexpr (!writable && std::same_as<Managed, DLManagedTensor>) {
      static_assert(detail::never<X>,
                    "weft::to_dlpack: the legacy struct cannot say that elements are read-only; use the versioned one");
      return nullptr;
    } else if constexpr (!Expr<X>) {
      const detail::AnyElements& any = x.elements();
      return detail::export_dlpack<Managed>(any.buffer, {any.data, any.type, Layout(any.shape)}, !writable);
    } else if constexpr (detail::SmallTensor<X>) {
      // A temporary small tensor, such as any of rank 0, moves to the heap.
      return weft::to_dlpack<Managed>(AnyTensor(x));
    } else {
      return detail::export_dlpack<Managed>(x.buffer(), detail::array_of(x), !writable);
    }
  }

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
