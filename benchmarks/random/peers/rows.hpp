// A formula as a loop over rows, in a library `L` that has `row`, `assign` and perhaps `repeated`.
#pragma once

#include "random/formulas.hpp"
#include "random/peers/nest.hpp"

namespace bench::random {

// Bit k of `Repeated` says that operand k + 1 is one value in each row.
template <class L, class F, class T, int Repeated>
[[gnu::flatten]] void run_rows(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      const auto operand = [&]<std::size_t Place>() {
        const T* first = n.row<const T>(Place < F::arity ? Place + 1 : 1, i, j);
        if constexpr ((Repeated * 2 >> Place & 1) != 0) {
          return L::repeated(*first, n.length());
        } else {
          return L::row(first, n.length());
        }
      };
      const auto a = operand.template operator()<0>();
      const auto b = operand.template operator()<1>();
      const auto c = operand.template operator()<2>();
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
