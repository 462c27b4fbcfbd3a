#include "conformance/table.hpp"

namespace conformance {
namespace {

void fill_table() {
  const auto layer_norm = [](Call& call, const auto& x, const auto&... parameters) {
    return weft::layer_norm(x, {call.integer("shape")}, parameters..., {.eps = call.real("eps")});
  };
  OfRanks<3, 1, 1>::entries<f16, f32, f64>("layer_norm", layer_norm);
  OfRanks<2, 1>::entries<f32>("layer_norm", layer_norm);
  OfRanks<1>::entries<f32>("layer_norm", layer_norm);
  OfRanks<4, 2>::entries<f32>("layer_norm.two_axes.no_gamma",
                              OF_XY(weft::layer_norm(x, {call.integers("shape")[0], call.integers("shape")[1]},
                                                     weft::none, y, {.eps = call.real("eps")})));
  unary<f32>("layer_norm_statistics", [](Call& call, const auto& x) {
    const auto [mean, rstd] = weft::layer_norm_statistics(x, {call.integer("shape")}, {.eps = call.real("eps")});
    give(call, mean, rstd);
  });

  const auto rms_norm = [](Call& call, const auto& x, const auto&... gamma) {
    return weft::rms_norm(x, {call.integer("shape")}, gamma..., {.eps = call.real("eps")});
  };
  OfRanks<3, 1>::entries<bf16, f32>("rms_norm", rms_norm);
  unary<f64>("rms_norm", rms_norm);

  const auto group_norm = [](Call& call, const auto& x, const auto&... parameters) {
    return weft::group_norm(x, call.integer("groups"), parameters..., {.eps = call.real("eps")});
  };
  OfRanks<4, 1, 1>::entries<f32>("group_norm", group_norm);
  unary<f64>("group_norm", group_norm);
}

const Table table(fill_table);

}  // namespace
}  // namespace conformance
