#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/kernels/map.hpp"
#include "weft/simd/convert.hpp"
#include "weft/tensor/tensor.hpp"

// Each function that takes a shape has two forms. The one for a Shape also catches `{}`, as rank 0.

namespace weft {
namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
Shape<Rank> to_shape(const Extent (&extents)[Rank]) {
  return Dims(extents).fixed<Rank>();
}

/// `Wanted`, or `Default` if no type was asked for.
template <class Wanted, class Default>
using TypeOr = std::conditional_t<std::is_void_v<Wanted>, Default, Wanted>;

/// A number as a T. An integer that an integer type cannot hold is an error.
template <class T, Number N>
WEFT_INLINE T checked_number(std::string_view where, N number) {
  if constexpr (is_integer(dtype_v<T>) && is_integer(dtype_v<N>)) {
    const auto canonical = static_cast<TypeOf<dtype_v<N>>>(number);
    if (!std::in_range<T>(canonical)) fail(where, "the number ", canonical, " does not fit ", dtype_v<T>);
  } else if constexpr (is_integer(dtype_v<T>) && is_floating(dtype_v<N>)) {
    return simd::saturate<T>(simd::splat<double, 1>(number)).raw[0];
  }
  return static_cast<T>(static_cast<TypeOf<computed_in(dtype_v<T>)>>(number));
}

/// `first + i * step`, computed exactly in Exact lanes and then converted.
template <class Exact, class T>
void count_into(T* values, Index count, Index first, Index step) {
  constexpr std::size_t n = simd::vector_bytes / (sizeof(Exact) > sizeof(T) ? sizeof(Exact) : sizeof(T));
  using P = simd::Pack<Exact, n>;
  P next = simd::like<P>(first) + simd::lane_numbers<Exact, n>() * simd::like<P>(step);
  const P stride = simd::like<P>(n) * simd::like<P>(step);
  simd::for_each_vector<n>(count, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
    simd::store(values + at, simd::convert<T, Exact>(std::exchange(next, next + stride)), lanes);
  });
}

template <class T>
Tensor<T, 1> count_in_steps(Index count, Index first, Index step) {
  Tensor<T, 1> result(Uninitialized{}, {count});
  const double reach =
      std::fabs(static_cast<double>(first)) + std::fabs(static_cast<double>(step)) * static_cast<double>(count);
  if (sizeof(T) == 4 && reach <= INT32_MAX) {
    count_into<std::int32_t>(result.data(), count, first, step);
  } else {
    count_into<std::int64_t>(result.data(), count, first, step);
  }
  return result;
}

template <class T, class Generate>
Tensor<T, 1> generate(Index count, Generate value_at) {
  Tensor<T, 1> result(Uninitialized{}, {count});
  T* values = result.data();
  for (Index at = 0; at < count; ++at) values[at] = value_at(at);
  return result;
}

template <class Exact>
Index arange_length(Exact first, Exact end, Exact stride) {
  constexpr bool whole_numbers = std::integral<Exact>;
  if (stride == 0) fail("arange", "the step must not be 0");
  if (!std::isfinite(first) || !std::isfinite(end) || !std::isfinite(stride)) {
    fail("arange", "start, stop and step must be finite");
  }
  // Unsigned arithmetic holds every distance between two int64.
  using Wide = std::conditional_t<whole_numbers, std::uint64_t, double>;
  Wide count = 0;
  if (stride > 0 ? end > first : end < first) {
    const Wide distance = stride > 0 ? Wide(end) - Wide(first) : Wide(first) - Wide(end);
    const Wide size = stride > 0 ? Wide(stride) : -Wide(stride);
    count = whole_numbers ? (distance - 1) / size + 1 : Wide(std::ceil(distance / size));
  }
  if (count > Wide(INT64_MAX / 2)) fail("arange", "the result would have ", count, " elements");
  return static_cast<Index>(count);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Uninitialised elements.
template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> empty(const Shape<Rank>& shape) {
  if constexpr (Rank == 0) return {};  // returning it copies the element, which must then have a value
  return {detail::Uninitialized{}, shape};
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> empty(const Extent (&shape)[Rank]) {
  return weft::empty<T>(detail::to_shape(shape));
}

/// One value everywhere, in its own type unless T is given.
template <class T = void, std::size_t Rank = 0, Number N>
auto full(const Shape<Rank>& shape, N value) {
  using Value = detail::TypeOr<T, TypeOf<dtype_v<N>>>;
  const auto element = detail::checked_number<Value>("full", value);
  auto result = weft::empty<Value>(shape);
  if (result.size() > detail::block_elements) {
    detail::fill(detail::array_of(result), element);
  } else if (result.size() > 0) {
    detail::copy_block<Value>({result.data(), 0, 1}, {&element, 0, 0}, 1, result.size());
  }
  return result;
}
template <class T = void, std::size_t Rank, Number N>
auto full(const Extent (&shape)[Rank], N value) {
  return weft::full<T>(detail::to_shape(shape), value);
}

template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> zeros(const Shape<Rank>& shape) {
  return weft::full<T>(shape, 0);
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> zeros(const Extent (&shape)[Rank]) {
  return weft::full<T>(shape, 0);
}

template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> ones(const Shape<Rank>& shape) {
  return weft::full<T>(shape, 1);
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> ones(const Extent (&shape)[Rank]) {
  return weft::full<T>(shape, 1);
}

/// Ones on the main diagonal.
template <class T = float>
Tensor<T, 2> eye(Extent rows, Extent cols) {
  auto result = weft::zeros<T>({rows, cols});
  for (Index at = 0; at < detail::lesser(rows, cols); ++at) result.data()[at * (cols + 1)] = T(1);
  return result;
}
template <class T = float>
Tensor<T, 2> eye(Extent size) {
  return weft::eye<T>(size, size);
}

/// `start + i * step`, up to but without `stop`. Unless T is given: int64 for integer arguments, else float.
template <class T = void, Number Start, Number Stop, Number Step = int>
auto arange(Start start, Stop stop, Step step = 1) {
  constexpr bool whole_numbers = std::integral<Start> && std::integral<Stop> && std::integral<Step>;
  using Value = detail::TypeOr<T, std::conditional_t<whole_numbers, std::int64_t, float>>;
  using Exact = std::conditional_t<whole_numbers, std::int64_t, double>;
  const auto first = detail::checked_number<Exact>("arange", start);
  const auto end = detail::checked_number<Exact>("arange", stop);
  const auto stride = detail::checked_number<Exact>("arange", step);
  using Wide = std::conditional_t<whole_numbers, std::uint64_t, double>;
  const Index count = detail::arange_length(first, end, stride);
  if constexpr (whole_numbers && (std::floating_point<Value> || std::same_as<Value, Exact>)) {
    return detail::count_in_steps<Value>(count, first, stride);
  }
  return detail::generate<Value>(count, [=](Index at) {
    return detail::checked_number<Value>("arange", static_cast<Exact>(Wide(first) + Wide(at) * Wide(stride)));
  });
}
template <class T = void, Number Stop>
auto arange(Stop stop) {
  return weft::arange<T>(0, stop);
}

/// `count` evenly spaced values from `start` to `stop`, both included.
template <class T = float>
Tensor<T, 1> linspace(double start, double stop, Extent count) {
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  return detail::generate<T>(count, [=](Index at) {
    return detail::checked_number<T>("linspace",
                                     at > 0 && at == count - 1 ? stop : start + static_cast<double>(at) * step);
  });
}

}  // namespace WEFT_ISA
}  // namespace weft
