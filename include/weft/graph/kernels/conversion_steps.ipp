#pragma once

#include "weft/graph/intrinsics.hpp"
#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/kernels/element_loop.hpp"
#include "weft/graph/operations/checked_cast.hpp"
#include "weft/graph/wide_types.hpp"
#include "weft/ops/cast.hpp"

// The steps whose operands and results need not be among the five wide types.

namespace weft::detail::inline WEFT_ISA {
namespace conversion_steps {

template <DType From, DType To>
BoundElementwise cast_step() {
  if constexpr (From == To || (is_integer(From) && is_integer(To) && size_of(From) == size_of(To))) {
    using Bits = simd::UnsignedOfSize<size_of(From)>;
    return {ElementLoop<Cast<Bits>, Bits>::run, nullptr, ElementLoop<Cast<Bits>, Bits>::cycles};
  } else if constexpr (casts_directly(From, To)) {
    using Loop = ElementLoop<Cast<TypeOf<To>>, TypeOf<From>>;
    return {Loop::run, nullptr, Loop::cycles};
  } else {
    return {};
  }
}

inline BoundElementwise cast_step(DType from, DType to) {
  return visit_dtype(from, [to]<class From>(From /*tag*/) {
    return visit_dtype(to, []<class To>(To /*tag*/) { return cast_step<dtype_v<From>, dtype_v<To>>(); });
  });
}

template <class From, class To>
BoundElementwise checked_step() {
  return {ElementLoop<CheckedCast<To>, From>::run, nullptr, ElementLoop<CheckedCast<To>, From>::cycles};
}

inline BoundElementwise intrinsic_step(const GraphNode& node, std::span<const DType> operands) {
  constexpr double cycles = 4;
  const RegisteredIntrinsic found =
      intrinsic_named(node.attributes.text("function"), node.attributes.type("to"), operands);
  if (node.attributes.flag("side_effects")) return {found.run_each, found.each_state, cycles};
  return {found.run_pure, found.pure_state, cycles};
}

}  // namespace conversion_steps

BoundElementwise bind_conversion_step(const GraphNode& node, std::span<const DType> operands) {
  if (node.op == "cast") return conversion_steps::cast_step(operands[0], node.attributes.type("to"));
  if (node.op == "checked_cast") {
    using conversion_steps::checked_step;
    return is_floating(operands[0]) ? checked_step<double, float>() : checked_step<std::int64_t, std::int32_t>();
  }
  if (node.op == "assume") return conversion_steps::cast_step(operands[0], operands[0]);
  if (node.op == "intrinsic") return conversion_steps::intrinsic_step(node, operands);
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA
