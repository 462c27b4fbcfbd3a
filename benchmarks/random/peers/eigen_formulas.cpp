#include "random/peers/eigen.hpp"
#include "random/peers/rows.hpp"

namespace bench::random {
namespace {

struct EigenRows {
  static constexpr const char* name = "Eigen";
  static constexpr bool repeats_values = true;

  static auto row(const auto* first, Index length) { return eigen_row<1>(first, length); }
  template <class T>
  static auto repeated(T value, Index length) {
    return Eigen::ArrayX<T>::Constant(length, value);
  }
  static void assign(auto* first, Index length, const auto& value) { eigen_row<1>(first, length) = value; }

  template <class T>
  static auto cast(const auto& x) {
    return x.template cast<T>();
  }
  static auto relu(const auto& x) { return x.max(0.0F); }
  static auto where(const auto& mask, const auto& a, const auto& b) { return mask.select(a, b); }
};

// One pass with no copy, which Eigen does not vectorise.
template <class F, class T>
[[gnu::flatten]] void run_strided(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      const auto operand = [&](std::size_t track) {
        return eigen_row<Eigen::Dynamic>(n.row<const T>(track, i, j), n.length(), n.step(track));
      };
      eigen_row<Eigen::Dynamic>(n.row<typename F::template Result<T>>(0, i, j), n.length(), n.step(0)) =
          F::template of<EigenRows, T>(operand(1), operand(2), operand(3));
    });
  });
}

const Offer eigen_rows(offer_rows<EigenRows, Arithmetic, Maths, Casts, Comparisons>);

const Offer eigen_strided([](Work& work, Candidates& candidates) {
  void (*run)(const Nest&, std::int64_t) = nullptr;
  for_each_formula<Arithmetic, Maths, Casts, Comparisons>([&]<class F, class T>() {
    if (is<T>(work, F::name)) run = run_strided<F, T>;
  });
  if (run == nullptr) return;
  const Nest nest(arrays_of(work), 0);
  offer(candidates, "Eigen", "strided rows", {{run, nest}});
  if (nest.longest_axis() == 2) return;
  offer(candidates, "Eigen", "along the longest axis", {{run, nest.with_innermost(nest.longest_axis())}});
});

}  // namespace
}  // namespace bench::random
