#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/pad.hpp"
#include "weft/tensor/create.hpp"

namespace weft {

/// Any number, kept exactly until the tensor's element type is known.
class PadValue {
 public:
  template <Number N>
  WEFT_INLINE PadValue(N number) : type_(dtype_v<N>) {
    if constexpr (is_floating(dtype_v<N>)) {
      real_ = static_cast<TypeOf<computed_in(dtype_v<N>)>>(number);
    } else {
      integer_ = static_cast<std::int64_t>(number);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  template <class T>
  WEFT_INLINE T as() const {
    if (is_floating(type_)) return detail::checked_number<T>("pad", real_);
    if (is_unsigned(type_)) return detail::checked_number<T>("pad", static_cast<std::uint64_t>(integer_));
    return detail::checked_number<T>("pad", integer_);
  }

 private:
  DType type_;
  double real_ = 0;
  std::int64_t integer_ = 0;
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  PadValue value = 0;
  bool onnx_order = false;  ///< the pads are all befores and then all afters, from axis 0
};

namespace detail::inline WEFT_ISA {

struct Pad : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "pad";
  Dims before, after;
  PadMode mode;
  std::uint64_t value_bits;

  static constexpr Dims extents(const Dims& x) { return Dims::filled(x.size(), dyn); }
  Dims shape(const Dims& x) const {
    Dims result = x;
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      if (x[axis] == dyn) continue;
      if (before[axis] < -x[axis] || after[axis] < -x[axis] - lesser(before[axis], 0)) {
        fail(name, "pads ", before[axis], " and ", after[axis], " crop more than axis ", axis, " of shape ", x);
      }
      if (__builtin_add_overflow(x[axis], before[axis], &result[axis]) ||
          __builtin_add_overflow(result[axis], after[axis], &result[axis])) {
        fail(name, "pads ", before[axis], " and ", after[axis], " are too large");
      }
      if (mode != PadMode::constant && x[axis] == 0 && result[axis] > 0) {
        fail(name, "axis ", axis, " of shape ", x, " is empty, so only a constant can pad it");
      }
    }
    check_size(name, result, 1);
    return result;
  }
  template <class T>
  void run(const Array& out, const Array& x) const {
    pad_array(out, x, before, mode, static_cast<simd::UnsignedOfSize<sizeof(T)>>(value_bits));
  }
  bool operator==(const Pad&) const = default;
};

template <class T>
Pad pad_operator(std::size_t rank, std::span<const Index> pads, const PadOptions& options) {
  const std::size_t pairs = pads.size() / 2;
  if (pads.size() % 2 != 0 || pairs > rank) {
    fail("pad", "needs two pads for each of at most ", rank, " axes, but has ", pads.size());
  }
  const auto bits = __builtin_bit_cast(simd::UnsignedOfSize<sizeof(T)>, options.value.as<T>());
  Pad op{{}, Dims::filled(rank, 0), Dims::filled(rank, 0), options.mode, bits};
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const std::size_t axis = options.onnx_order ? pair : rank - 1 - pair;
    op.before[axis] = pads[options.onnx_order ? pair : 2 * pair];
    op.after[axis] = pads[options.onnx_order ? pairs + pair : 2 * pair + 1];
  }
  return op;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `pads` holds (before, after) pairs from the last axis backwards, as in PyTorch. A negative pad crops.
template <Expr X>
auto pad(X&& x, std::span<const Index> pads, const PadOptions& options = {}) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else {
    return detail::make_node(detail::pad_operator<value_t<X>>(rank_v<X>, pads, options), std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto pad(X&& x, const Extent (&pads)[Count], const PadOptions& options = {}) {
  Index numbers[Count];
  for (std::size_t place = 0; place < Count; ++place) numbers[place] = pads[place];
  return weft::pad(std::forward<X>(x), std::span<const Index>(numbers), options);
}

}  // namespace WEFT_ISA
}  // namespace weft
