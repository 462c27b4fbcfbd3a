// Softmax, layer norm and running sums.

#include <cmath>
#include <numeric>

#include "random/peers/eigen.hpp"

namespace bench::random {
namespace {

struct Softmax {
  static void slice(auto y, const auto& x) {
    y = (x - x.maxCoeff()).exp();
    y *= 1 / y.sum();
  }

  // `x(k)` and `y(k)` are rows across the slices. The other two are spare rows.
  static void across(const auto& y, const auto& x, Index count, auto largest, auto total) {
    largest = x(0);
    for (Index k = 1; k < count; ++k) largest = largest.max(x(k));
    total.setZero();
    for (Index k = 0; k < count; ++k) total += y(k) = (x(k) - largest).exp();
    total = total.inverse();
    for (Index k = 0; k < count; ++k) y(k) *= total;
  }
};

struct LayerNorm {
  static void slice(auto y, const auto& x) {
    const float mean = x.mean();
    y = (x - mean) * (1 / std::sqrt((x - mean).square().mean() + 1e-5F));
  }
};

struct Cumsum {
  static void slice(auto y, const auto& x) { std::partial_sum(x.begin(), x.end(), y.begin()); }

  static void across(const auto& y, const auto& x, Index count, auto... /*spare*/) {
    y(0) = x(0);
    for (Index k = 1; k < count; ++k) y(k) = y(k - 1) + x(k);
  }
};

template <class Op, class T, int Step>
[[gnu::flatten]] void by_slices(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      Op::slice(eigen_row<Step>(n.row<T>(0, i, j), n.length(), n.step(0)),
                eigen_row<Step>(n.row<const T>(1, i, j), n.length(), n.step(1)));
    });
  });
}

template <class Op, class T>
[[gnu::flatten]] void across_slices(const Nest& n, std::int64_t times) {
  repeat(times, &n, [&] {
    for (Index i = 0; i < n.extents[0]; ++i) {
      const auto rows_of = [&](std::size_t track) {
        return [&n, i, track](Index k) { return eigen_row<1>(n.row<T>(track, i, k), n.length()); };
      };
      Op::across(rows_of(0), rows_of(1), n.extents[1], rows_of(2)(0), rows_of(3)(0));
    }
  });
}

// All three axes as they are, with the case's own as the innermost.
Nest slices_of(const Work& work, const std::vector<Strided>& arrays) {
  Nest nest(arrays, 0);
  const std::size_t missing = 3 - work.output.size();
  nest.extents = {1, 1, 1};
  for (std::size_t axis = missing; axis < 3; ++axis) {
    nest.extents[axis] = work.output[axis - missing];
    for (std::size_t track = 0; track < 2; ++track) nest.steps[track][axis] = arrays[track].strides[axis - missing];
  }
  return nest.with_innermost(static_cast<std::size_t>(work.axes[0]) + missing);
}

// The two kept axes become one where they can. Afterwards the rows run across the slices.
Nest across_of(Nest n) {
  const auto merges = [&](std::size_t track) { return n.steps[track][0] == n.steps[track][1] * n.extents[1]; };
  if (merges(0) && merges(1)) n.extents[1] *= std::exchange(n.extents[0], 1);
  return n.with_innermost(n.extents[1] == 1 ? 0 : 1);
}

template <class Op, class T>
void offer_op(Work& work, Candidates& candidates, std::string_view operation) {
  if (!is<T>(work, operation)) return;
  const Nest given = slices_of(work, arrays_of(work));
  offer(candidates, "Eigen", "strided slices", {{by_slices<Op, T, Eigen::Dynamic>, given}});
  for (const Staging& way : stagings(work)) {
    const Nest slices = slices_of(work, way.arrays);
    if (slices.step(0) == 1 && slices.step(1) == 1) {
      offer(candidates, "Eigen", way.name + "slices", way.passes, {{by_slices<Op, T, 1>, slices}});
    }
    if constexpr (!std::is_same_v<Op, LayerNorm>) {
      Nest across = across_of(slices);
      if (across.step(0) != 1 || across.step(1) != 1) continue;
      for (const std::size_t spare : {2U, 3U}) across.data[spare] = work.allocate(work.type, across.length());
      offer(candidates, "Eigen", way.name + "rows across the slices", way.passes, {{across_slices<Op, T>, across}});
    }
  }
}

const Offer eigen_along_axis([](Work& work, Candidates& candidates) {
  offer_op<Softmax, float>(work, candidates, "softmax");
  offer_op<Softmax, double>(work, candidates, "softmax");
  offer_op<LayerNorm, float>(work, candidates, "layer_norm");
  offer_op<Cumsum, float>(work, candidates, "cumsum");
});

}  // namespace
}  // namespace bench::random
