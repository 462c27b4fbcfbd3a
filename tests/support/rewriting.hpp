#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <weft/weft.hpp>

#include "support/expect.hpp"
#include "support/random.hpp"

namespace expect {

/// The tree's values with each node evaluated alone, on tensors and plain numbers, which leaves nothing to rewrite.
template <class E>
[[gnu::noinline]] auto node_by_node(const E& e) {
  using T = weft::value_t<E>;
  if constexpr (weft::detail::IsScalar<E>) {
    return weft::detail::Scalar<T>{e.value};
  } else if constexpr (weft::detail::IsNode<E>) {
    return e.operands.apply([&](const auto&... operands) {
      const weft::Tensor<T, weft::rank_v<E>> values = weft::detail::node_of_held(e.op, node_by_node(operands)...);
      return weft::detail::hold(values);
    });
  } else {
    return e;
  }
}

template <class E>
Values as_written(const E& e, long double tolerance = 0) {
  Values values = values_of(node_by_node(e));
  values.tolerance = tolerance;
  return values;
}

/// How often the text holds the words.
inline int times_in(const std::string& text, std::string_view words) {
  int times = 0;
  for (std::size_t at = text.find(words); at != std::string::npos; at = text.find(words, at + 1)) ++times;
  return times;
}

/// From `low` to `high`.
template <class T = float, std::size_t Rank>
[[gnu::noinline]] weft::Tensor<T, Rank> uniform(support::Random& random, const weft::Extent (&shape)[Rank],
                                                double low = -2, double high = 2) {
  auto tensor = weft::empty<T>(shape);
  for (T& value : tensor) value = static_cast<T>(low + (random.value<double>() + 1) / 2 * (high - low));
  return tensor;
}

}  // namespace expect

/// Checks that `explain` says these words this many times.
#define CHECK_SAYS(times, words, ...)                              \
  do {                                                             \
    const std::string said = weft::explain(__VA_ARGS__);           \
    CHECK_MESSAGE(expect::times_in(said, words) == (times), said); \
  } while (false)
