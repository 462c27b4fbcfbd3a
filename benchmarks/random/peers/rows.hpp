// A formula as a loop over rows, in a library `L` that has `row`, `assign` and perhaps `repeated`.
#pragma once

#include "random/formulas.hpp"
#include "random/peers/nest.hpp"

namespace bench::random {

template <class L, bool Repeated, class T>
auto row_or_value(const T* first, Index length) {
  if constexpr (Repeated) {
    return L::repeated(*first, length);
  } else {
    return L::row(first, length);
  }
}

// Bit k of `Repeated` says that operand k + 1 is one value in each row.
template <class L, class F, class T, int Repeated>
[[gnu::flatten]] void run_rows(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      const auto first = [&](std::size_t place) { return n.row<const T>(place < F::arity ? place + 1 : 1, i, j); };
      const auto a = L::row(first(0), n.length());
      const auto b = row_or_value<L, (Repeated & 1) != 0>(first(1), n.length());
      const auto c = row_or_value<L, (Repeated & 2) != 0>(first(2), n.length());
      L::assign(n.row<typename F::template Result<T>>(0, i, j), n.length(), F::template of<L, T>(a, b, c));
    });
  });
}

template <class L, class F, class T, int Repeated = L::repeats_values ? (1 << (F::arity - 1)) - 1 : 0>
Pass pass_over_rows(const Nest& nest) {
  if constexpr (Repeated > 0) {
    const int repeated = (nest.step(2) == 0 ? 1 : 0) + (F::arity > 2 && nest.step(3) == 0 ? 2 : 0);
    if (repeated != Repeated) return pass_over_rows<L, F, T, Repeated - 1>(nest);
  }
  return {run_rows<L, F, T, Repeated>, nest};
}

template <class L, class... Lists>
void offer_rows(Work& work, Candidates& candidates) {
  Pass (*pass_over)(const Nest&) = nullptr;
  for_each_formula<Lists...>([&]<class F, class T>() {
    if (is<T>(work, F::name)) pass_over = pass_over_rows<L, F, T>;
  });
  if (pass_over == nullptr) return;
  for (const Staging& way : stagings(work)) {
    const Nest nest(way.arrays, 0);
    const bool repeats = (work.inputs.size() > 1 && nest.step(2) == 0) || (work.inputs.size() > 2 && nest.step(3) == 0);
    if (L::repeats_values || !repeats) offer(candidates, L::name, way.name + "rows", way.passes, {pass_over(nest)});
  }
}

}  // namespace bench::random
