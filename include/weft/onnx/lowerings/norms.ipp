#pragma once

#include <cstddef>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace norm_ops {

inline double epsilon(Call& call) { return call.real("epsilon", 1e-5); }

/// The kernels take their statistics in float, or in double for doubles. Asking for double widens the input.
inline Value stashed(Call& call, Value x) {
  return call.type("stash_type", DType::float32) == DType::float64 ? x.cast(DType::float64) : x;
}

/// The parameter with the shape of the normalised axes. It is left out if it broadcasts in any other way.
inline Value fused_parameter(Value x, Index axis, Value parameter) {
  if (!parameter || parameter.rank() != x.rank() - axis || parameter.type() != x.type()) return {};
  for (Index place = 0; place < parameter.rank(); ++place) {
    const Index extent = parameter.extent(place);
    if (extent == dyn || (extent == 1 && x.extent(axis + place) != 1)) return {};
  }
  return parameter;
}

inline Value layer_norm(Call& call) {
  call.require_one_type();
  const Value x = stashed(call, call[0]), scale = call[1], bias = call.optional(2);
  const Index axis = x.axis(call.integer("axis", -1));
  const double eps = epsilon(call);
  if (call.wants(1) || call.wants(2)) {
    const DType stash = call.type("stash_type", DType::float32);
    const Value wide = x.cast(computed_in(x.type()));
    call.give(1, wide.reduce("mean", counting(axis, x.rank()), true).cast(stash));
    call.give(2, (wide.reduce("var", counting(axis, x.rank()), true) + eps).apply("rsqrt").cast(stash));
  }
  const Value gamma = fused_parameter(x, axis, scale);
  const Value beta = gamma ? fused_parameter(x, axis, bias) : Value();
  const Attributes attributes = {{"rank", x.rank() - axis}, {"eps", eps}, {"has_gamma", !!gamma}, {"has_beta", !!beta}};
  Value y = make("layer_norm", {x, gamma, beta}, attributes).cast(scale.type());
  if (!gamma) y = y * scale;
  return bias && !beta ? y + bias : y;
}

inline Value rms_norm(Call& call) {
  const Value x = stashed(call, call[0]), scale = call[1];
  const Index axis = x.axis(call.integer("axis", -1));
  const Value gamma = fused_parameter(x, axis, scale);
  const Value y = make("rms_norm", {x, gamma}, {{"rank", x.rank() - axis}, {"eps", epsilon(call)}});
  return gamma ? y : y.cast(scale.type()) * scale;
}

inline Value in_groups(Call& call, Value x, Value groups, Value gamma, Value beta) {
  return make_late("group_norm", {x, gamma.cast(x.type()), beta.cast(x.type())},
                   {{"eps", epsilon(call)}, {"has_gamma", true}, {"has_beta", true}}, {{"groups", groups}}, x.result());
}

inline Value instance_norm(Call& call) {
  call.require_one_type();
  return in_groups(call, call.of_rank(0, 2), extent_of(call.of_rank(1, 1, 1), 0), call[1], call[2]);
}

inline Value group_norm(Call& call) {
  call.require_one_type();
  const Value x = stashed(call, call.of_rank(0, 2)), groups = one(x, call.integer("num_groups"));
  const auto per_channel = [&](std::size_t place) {
    const Value parameter = call.of_rank(place, 1, 1);
    if (call.opset >= 21 || parameter.extent(0) != call.integer("num_groups")) return parameter;
    // Opset 18 has one value for each group.
    return parameter.gather(0, positions(extent_of(x, 1)) / (extent_of(x, 1) / groups));
  };
  return in_groups(call, x, groups, per_channel(1), per_channel(2)).cast(call[0].type());
}

inline Value batch_norm(Call& call) {
  DType type = call[0].type();
  for (const Value input : call.inputs()) type = promote(type, input.type());
  const Integers channel = call.of_rank(0, 1).rank() == 1 ? Integers{1} : Integers{};  // a list has one channel
  const Value x = call[0].cast(type).unsqueeze(channel);
  Value mean = call[3].cast(type), variance = call[4].cast(type);
  call.irrelevant("spatial");  // only its default is accepted
  const double momentum = call.real("momentum", 0.9);
  if (call.flag("training_mode")) {
    Integers axes = counting(1, x.rank());
    axes[0] = 0;
    mean = x.reduce("mean", axes, false);
    variance = x.reduce("var", axes, false);
    call.give(1, (call[3] * momentum + mean * (1 - momentum)).cast(call[3].type()));
    call.give(2, (call[4] * momentum + variance * (1 - momentum)).cast(call[4].type()));
  }
  return make("batch_norm", {x, mean, variance, call[1].cast(type), call[2].cast(type)}, {{"eps", epsilon(call)}})
      .squeeze(channel)
      .cast(call[0].type());
}

/// The channels become a spatial axis, along which a window sums the squares.
inline Value local_response(Call& call) {
  const Value x = call.of_rank(0, 2).cast(computed_in(call[0].type()));
  const Index size = call.integer("size");
  if (size < 1) refuse("size must be positive, not ", size);
  const auto axes = static_cast<std::size_t>(x.rank() - 1);
  Integers window(axes, 1), padding(2 * axes, 0);
  window[0] = size;
  padding[0] = (size - 1) / 2;
  padding[axes] = size / 2;
  const Attributes attributes = {{"window", window}, {"stride", Integers{1}}, {"padding", padding}};
  const Value sums = x.apply("square").unsqueeze({1}).apply("sum_pool", attributes).squeeze({1});
  const Value base = sums * (call.real("alpha", 1e-4) / static_cast<double>(size)) + call.real("bias", 1);
  return (x * base.with("pow", x.number(-call.real("beta", 0.75)))).cast(call[0].type());
}

inline Value unit_norm(Call& call) {
  const Value x = call[0].cast(computed_in(call[0].type()));
  const Integers axes = {x.axis(call.integer("axis", -1))};
  const Value norm = call.integer("p", 2) == 1 ? x.apply("abs").reduce("sum", axes, true)
                                               : x.apply("square").reduce("sum", axes, true).apply("sqrt");
  return choose(norm.with("equal", x.number(0)), x.number(0), x / norm).cast(call[0].type());
}

inline Value standardize(Call& call) {
  const Value x = call[0].cast(computed_in(call[0].type()));
  const Integers axes = call.integers("axes", Integers{0, 2, 3});
  return ((x - x.reduce("mean", axes, true)) / (x.reduce("stddev", axes, true) + 1e-9)).cast(call[0].type());
}

}  // namespace norm_ops

std::span<const Lowering> norm_lowerings() {
  using namespace norm_ops;
  static constexpr Lowering table[] = {
      {"BatchNormalization", 5, 5, batch_norm, "epsilon momentum spatial=1 training_mode", "",
       "training mode from opset 14", 7},
      {"GroupNormalization", 3, 3, group_norm, "epsilon num_groups stash_type=type"},
      {"InstanceNormalization", 3, 3, instance_norm, "epsilon"},
      {"LRN", 1, 1, local_response, "alpha beta bias size"},
      {"LayerNormalization", 2, 3, layer_norm, "axis epsilon stash_type=type"},
      {"LpNormalization", 1, 1, unit_norm, "axis p=1|2"},
      {"MeanVarianceNormalization", 1, 1, standardize, "axes"},
      {"RMSNormalization", 2, 2, rms_norm, "axis epsilon stash_type=type"},
  };
  return table;
}

}  // namespace weft::detail::onnx
