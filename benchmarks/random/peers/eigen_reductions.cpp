#include <algorithm>

#include "random/peers/eigen.hpp"

namespace bench::random {
namespace {

constexpr int any = Eigen::Dynamic;

// A rule makes terms of two operands, folds a row of them, and joins partial results.
template <class T, class R = T>
struct Sum {
  using Input = T;
  using Result = R;
  static constexpr int operands = 1;
  static constexpr bool averages = false;
  static auto terms(const auto& a, const auto& /*b*/) { return a.template cast<R>(); }
  static auto fold(const auto& terms) { return terms.sum(); }
  static auto join(const auto& total, const auto& more) { return total + more; }
};
struct Mean : Sum<float> {
  static constexpr bool averages = true;
};
struct Dot : Sum<float> {
  static constexpr int operands = 2;
  static auto terms(const auto& a, const auto& b) { return a * b; }
};
// The second pass of a variance, whose second operand is the mean.
struct Deviations : Mean {
  static constexpr int operands = 2;
  static auto terms(const auto& a, const auto& mean) { return (a - mean).square(); }
};
template <class T>
struct Max : Sum<T> {
  static auto fold(const auto& terms) { return terms.maxCoeff(); }
  static auto join(const auto& best, const auto& more) { return best.max(more); }
};

template <class Rule>
void finish(const Nest& n) {
  if constexpr (Rule::averages) {
    Index terms = 1, outputs = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) (n.steps[0][axis] == 0 ? terms : outputs) *= n.extents[axis];
    eigen_row<1>(n.row<float>(0, 0, 0), outputs) /= static_cast<float>(terms);
  }
}

// Folds each row, or joins it to a row of results.
template <class Rule, int Step, bool Repeated = false, int Length = any>
[[gnu::flatten]] void reduce_rows(const Nest& nest, std::int64_t times) {
  using T = const typename Rule::Input;
  using R = typename Rule::Result;
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      const auto operand = [&](std::size_t track) {
        return eigen_row<Step, Length>(n.row<T>(track, i, j), n.length(), n.step(track));
      };
      const auto terms = [&] {
        if constexpr (Repeated) {
          return Rule::terms(operand(1), Eigen::Array<R, Length, 1>::Constant(n.length(), *n.row<T>(2, i, j)));
        } else {
          return Rule::terms(operand(1), operand(Rule::operands));
        }
      }();
      const auto add = [first = (i == 0 || n.steps[0][0] != 0) && (j == 0 || n.steps[0][1] != 0)](
                           auto out, const auto& x) { first ? out = x : out = Rule::join(out, x); };
      if (n.step(0) == 0) {
        add(eigen_row<1, 1>(n.row<R>(0, i, j), 1), Eigen::Array<R, 1, 1>(Rule::fold(terms)));
      } else {
        add(eigen_row<Step, Length>(n.row<R>(0, i, j), n.length(), n.step(0)), terms);
      }
    });
    finish<Rule>(n);
  });
}

// Eigen's partial reduction keeps a vector of results in a register while it goes down the rows.
template <class Rule>
[[gnu::flatten]] void reduce_columns(const Nest& n, std::int64_t times) {
  repeat(times, &n, [&] {
    for (Index plane = 0; plane < n.extents[0]; ++plane) {
      const auto x = eigen_matrix<Eigen::ColMajor>(n.row<const typename Rule::Input>(1, plane, 0), n.length(),
                                                   n.extents[1], n.steps[1][1]);
      eigen_row<1>(n.row<typename Rule::Result>(0, plane, 0), n.length()) =
          Rule::fold(Rule::terms(x.array(), x).rowwise());
    }
    finish<Rule>(n);
  });
}

constexpr std::size_t ways = 3;

// Along memory, along the longest axis, and a third way for a few shapes. Where a way does not apply it is the first.
template <class Rule>
std::array<Pass, ways> passes_of(const Nest& n) {
  const bool contiguous = n.step(1) == 1 && (n.step(0) == 0 || n.step(0) == 1);
  Pass first = {reduce_rows<Rule, any>, n};
  if (contiguous && n.step(Rule::operands) == 1) first.run = reduce_rows<Rule, 1>;
  Pass third = first;
  if constexpr (Rule::operands == 2) {
    if (contiguous && n.step(2) == 0) third.run = first.run = reduce_rows<Rule, 1, true>;
  } else if (contiguous && n.length() >= 2 && n.length() <= 4) {
    third.run = std::array{reduce_rows<Rule, 1, false, 2>, reduce_rows<Rule, 1, false, 3>,
                           reduce_rows<Rule, 1, false, 4>}[static_cast<std::size_t>(n.length() - 2)];
  } else if (contiguous && n.step(0) == 1 && n.steps[0][1] == 0 && (n.steps[0][0] != 0 || n.extents[0] == 1)) {
    third.run = reduce_columns<Rule>;
  }
  return {first,
          n.longest_axis() == 2 || n.is_one_row() ? first
                                                  : Pass{reduce_rows<Rule, any>, n.with_innermost(n.longest_axis())},
          third};
}

constexpr const char* names[ways] = {"rows", "along the longest axis", "fixed length or partial reduction"};

bool is_new(const std::array<Pass, ways>& passes, std::size_t way) {
  return way == 0 || passes[way].run != passes[0].run || passes[way].nest.steps != passes[0].nest.steps;
}

template <class Rule>
void offer_rule(Work& work, Candidates& candidates, std::string_view operation) {
  if (!is<typename Rule::Input>(work, operation)) return;
  const auto passes = passes_of<Rule>(Nest(arrays_of(work), 1));
  for (std::size_t way = 0; way < ways; ++way) {
    if (is_new(passes, way)) offer(candidates, "Eigen", names[way], {passes[way]});
  }
}

void offer_variance(Work& work, Candidates& candidates) {
  const std::vector<Strided> arrays = arrays_of(work);
  const Strided mean = row_major(work.allocate(work.type, element_count(work.output)), work.output);
  const auto first = passes_of<Mean>(Nest({mean, arrays[1]}, 1));
  const auto second = passes_of<Deviations>(Nest({arrays[0], arrays[1], mean}, 1));
  for (std::size_t way = 0; way < ways; ++way) {
    if (is_new(first, way)) offer(candidates, "Eigen", names[way], {first[way], second[way]});
  }
}

template <int Step>
[[gnu::flatten]] void argmax_of_rows(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      eigen_row<Step>(n.row<const float>(1, i, j), n.length(), n.step(1)).maxCoeff(n.row<std::int64_t>(0, i, j));
    });
  });
}

// Down the middle axis, with the best values so far in track 2.
[[gnu::flatten]] void argmax_of_columns(const Nest& n, std::int64_t times) {
  repeat(times, &n, [&] {
    auto best = eigen_row<1>(n.row<float>(2, 0, 0), n.length());
    n.for_each_row([&](Index i, Index j) {
      const auto x = eigen_row<1>(n.row<const float>(1, i, j), n.length());
      auto position = eigen_row<1>(n.row<std::int64_t>(0, i, j), n.length());
      if (j == 0) {
        position = 0;
        best = x;
      } else {
        position = (x > best).select(j, position);
        best = best.max(x);
      }
    });
  });
}

void offer_argmax(Work& work, Candidates& candidates) {
  Nest n(arrays_of(work), 1);
  std::size_t axis = 0;
  while (axis < 2 && (n.steps[0][axis] != 0 || n.extents[axis] == 1)) ++axis;
  if (n.steps[0][axis] != 0) {  // the axis has one element
    const auto zero = [](const Nest& flat, std::int64_t times) {
      repeat(times, &flat, [&] { eigen_row<1>(flat.row<std::int64_t>(0, 0, 0), flat.length()) = 0; });
    };
    return offer(candidates, "Eigen", "zeros", {{zero, Nest({arrays_of(work)[0]}, 0)}});
  }
  const Nest rows = n.with_innermost(axis);
  offer(candidates, "Eigen", "maxCoeff", {{rows.step(1) == 1 ? argmax_of_rows<1> : argmax_of_rows<any>, rows}});
  if (axis == 2 || n.step(0) != 1 || n.step(1) != 1) return;
  n = rows.with_innermost(1);
  n.data[2] = work.allocate(work.type, n.length());
  offer(candidates, "Eigen", "select on rows", {{argmax_of_columns, n}});
}

const Offer eigen_reductions([](Work& work, Candidates& candidates) {
  offer_rule<Sum<float>>(work, candidates, "sum");
  offer_rule<Sum<double>>(work, candidates, "sum");
  offer_rule<Sum<std::int32_t, std::int64_t>>(work, candidates, "sum");
  offer_rule<Mean>(work, candidates, "mean");
  offer_rule<Dot>(work, candidates, "dot");
  offer_rule<Max<float>>(work, candidates, "max");
  offer_rule<Max<std::int32_t>>(work, candidates, "max");
  if (work.operation == "var") offer_variance(work, candidates);
  if (work.operation == "argmax") offer_argmax(work, candidates);
});

}  // namespace
}  // namespace bench::random
