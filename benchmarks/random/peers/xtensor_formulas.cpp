// xtensor vectorises only over contiguous operands of one shape, so it too gets rows.

#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>

#include "random/peers/rows.hpp"

namespace bench::random {
namespace {

struct XtensorRows {
  static constexpr const char* name = "xtensor";
  static constexpr bool repeats_values = false;

  static auto row(auto* first, Index length) {
    const auto size = static_cast<std::size_t>(length);
    return xt::adapt(static_cast<decltype(first)>(first), size, xt::no_ownership(), std::array{size});
  }
  static void assign(auto* first, Index length, const auto& value) {
    auto out = row(first, length);
    xt::noalias(out) = value;
  }

  template <class T>
  static auto cast(const auto& x) {
    return xt::cast<T>(x);
  }
  template <class X>
  static auto relu(X&& x) {
    return xt::maximum(std::forward<X>(x), 0.0F);
  }
  template <class... X>
  static auto where(X&&... x) {
    return xt::where(std::forward<X>(x)...);
  }
};

const Offer xtensor_rows(offer_rows<XtensorRows, Arithmetic, Maths, Casts, Comparisons>);

}  // namespace
}  // namespace bench::random
