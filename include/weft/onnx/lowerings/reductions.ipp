#pragma once

#include <cstddef>
#include <optional>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace reduction_ops {

/// With the node's axes and keepdims.
inline Value reduced(Call& call, std::string_view op, Value x) {
  const bool keepdims = call.flag("keepdims", true), is_noop = call.flag("noop_with_empty_axes");
  Attributes attributes = {{"keepdims", keepdims}};
  if (op == "max" || op == "min") attributes.set("allow_empty", true);
  const Value axes = call.list(1, "axes");
  const Index count = axes ? length_of(axes) : 0;
  if (count == 0 && is_noop) return x;
  if (count > x.rank()) refuse(count, " axes are too many for ", x.result());
  if (std::optional<Integers> given = count == 0 ? counting(0, x.rank()) : fixed(axes)) {
    for (Index& axis : *given) axis = x.axis(axis);
    attributes.set("axes", *given);
    return x.apply(op, attributes);
  }
  const auto rank = static_cast<std::size_t>(keepdims ? x.rank() : x.rank() - count);
  return make_late(op, {x}, attributes, {{"axes", axes}}, {x.type(), Dims::filled(rank, dyn)});
}

inline Value as_real(Value x) { return is_floating(x.type()) ? x : x.cast(DType::float64); }
/// Squares and sums of 16-bit floats would overflow before their root or logarithm.
inline Value as_wide_real(Value x) { return as_real(x.cast(computed_in(x.type()))); }

inline Value reduce(Call& call) { return reduced(call, call.target, call[0]); }
inline Value reduce_real(Call& call) { return reduced(call, call.target, as_real(call[0])).cast(call[0].type()); }
inline Value sum_of(Call& call) { return reduced(call, "sum", call[0].apply(call.target)); }

inline Value l2_norm(Call& call) {
  return reduced(call, "sum", as_wide_real(call[0]).apply("square")).apply("sqrt").cast(call[0].type());
}

inline Value log_sum(Call& call) {
  return reduced(call, "sum", as_wide_real(call[0])).apply("log").cast(call[0].type());
}

inline Value position(Call& call) {
  const Value x = call[0];
  const Index axis = x.axis(call.integer("axis", 0));
  const Attributes attributes = {{"axis", axis}, {"keepdims", call.flag("keepdims", true)}};
  if (!call.flag("select_last_index")) return x.apply(call.target, attributes);
  return as_scalar(extent_of(x, axis)) - 1 - x.flip(axis).apply(call.target, attributes);
}

inline Value scan(Call& call) {
  Value x = call[0];
  const Value axis = call.required_list(1, "").reshape({1});
  const bool reverse = call.flag("reverse");
  const auto flip = [&](Value y) { return reverse ? sliced(y, one(y, -1), one(y, -INT64_MAX), axis, one(y, -1)) : y; };
  x = flip(x);
  if (call.flag("exclusive")) {
    const Value pads = placed(one(x, 1), axis.with("mod", one(x, x.rank())), 2 * x.rank(), 0);
    x = sliced(padded(x, pads, x.number(call.target == "cumsum" ? 0 : 1)), one(x, 0), one(x, -1), axis);
  }
  return flip(make_late(call.target, {x}, {}, {{"axis", axis}}, call[0].result()));
}

inline Value top_k(Call& call) {
  const Value x = call[0];
  const Index axis = x.axis(call.integer("axis", -1));
  const Value k = call.optional(1) ? call.required_list(1, "") : one(x, call.integer("k"));
  call.irrelevant("sorted");  // sorted results serve either way
  ValueType result = {DType::int64, x.shape()};
  result.shape[static_cast<std::size_t>(axis)] = dyn;
  const Value indices =
      make_late("topk_indices", {x}, {{"axis", axis}, {"largest", call.flag("largest", true)}}, {{"k", k}}, result);
  call.give(1, indices);
  return make("take_along_axis", {x, indices}, {{"axis", axis}});
}

/// Before opset 13 these work jointly on all axes from the given one.
inline Value softmax(Call& call) {
  const Value x = call[0];
  const Index axis = x.axis(call.integer("axis", call.opset < 13 ? 1 : -1));
  return x.apply(call.target, {{"axes", counting(axis, call.opset < 13 ? x.rank() : axis + 1)}});
}

inline Value hardmax(Call& call) {
  const bool is_joint = call.opset < 13;
  const Index given = call[0].axis(call.integer("axis", is_joint ? 1 : -1));
  const Value x = is_joint ? flattened(call[0], given) : call[0];
  const Index axis = is_joint ? 1 : given;
  const Value first = x.apply("argmax", {{"axis", axis}, {"keepdims", true}});
  return reshaped(first.with("equal", positions_along(x, axis)).cast(x.type()), shape_of(call[0]));
}

/// `scores` are logarithms of probabilities, with the classes along axis 1.
inline Value likelihood_loss(Call& call, Value scores) {
  const Value labels = call.of_rank(1, scores.rank() - 1, scores.rank() - 1).cast(DType::int64);
  const Value ignored =
      call.has("ignore_index") ? labels.with("equal", as_scalar(one(labels, call.integer("ignore_index")))) : Value();
  const auto unless_ignored = [&](Value x) { return ignored ? choose(ignored, x.number(0), x) : x; };
  const Value classes = unless_ignored(labels);
  const Value weights = unless_ignored(call.optional(2) ? call.of_rank(2, 1, 1).gather(0, classes)
                                                        : filled(scores.number(1), shape_of(labels)));
  const Value picked = make("take_along_axis", {scores, classes.unsqueeze({1})}, {{"axis", 1}}).squeeze({1});
  const Value losses = unless_ignored(-picked * weights);
  const std::string_view reduction = call.text("reduction", "mean");
  if (reduction == "none") return losses;
  const auto total = [](Value x) { return as_wide_real(x).reduce("sum", counting(0, x.rank()), false); };
  return (reduction == "sum" ? total(losses) : total(losses) / total(weights)).cast(scores.type());
}

inline Value negative_log_likelihood(Call& call) { return likelihood_loss(call, call.of_rank(0, 2)); }

inline Value cross_entropy(Call& call) {
  const Value scores = call.of_rank(0, 2).apply("log_softmax", {{"axes", Integers{1}}});
  call.give(1, scores);
  return likelihood_loss(call, scores);
}

inline constexpr std::string_view reducing = "axes keepdims noop_with_empty_axes";

}  // namespace reduction_ops

std::span<const Lowering> reduction_lowerings() {
  using namespace reduction_ops;
  static constexpr Lowering table[] = {
      {"ArgMax", 1, 1, position, "axis keepdims select_last_index", "argmax"},
      {"ArgMin", 1, 1, position, "axis keepdims select_last_index", "argmin"},
      {"CumProd", 2, 2, scan, "exclusive reverse", "cumprod"},
      {"CumSum", 2, 2, scan, "exclusive reverse", "cumsum"},
      {"Hardmax", 1, 1, hardmax, "axis"},
      {"LogSoftmax", 1, 1, softmax, "axis", "log_softmax"},
      {"NegativeLogLikelihoodLoss", 2, 3, negative_log_likelihood, "ignore_index reduction=none|sum|mean"},
      {"ReduceL1", 1, 2, sum_of, reducing, "abs"},
      {"ReduceL2", 1, 2, l2_norm, reducing},
      {"ReduceLogSum", 1, 2, log_sum, reducing},
      {"ReduceLogSumExp", 1, 2, reduce_real, reducing, "logsumexp"},
      {"ReduceMax", 1, 2, reduce, reducing, "max"},
      {"ReduceMean", 1, 2, reduce_real, reducing, "mean"},
      {"ReduceMin", 1, 2, reduce, reducing, "min"},
      {"ReduceProd", 1, 2, reduce, reducing, "prod"},
      {"ReduceSum", 1, 2, reduce, reducing, "sum"},
      {"ReduceSumSquare", 1, 2, sum_of, reducing, "square"},
      {"Softmax", 1, 1, softmax, "axis", "softmax"},
      {"SoftmaxCrossEntropyLoss", 2, 3, cross_entropy, "ignore_index reduction=none|sum|mean"},
      {"TopK", 1, 2, top_k, "axis k largest sorted"},
  };
  return table;
}

}  // namespace weft::detail::onnx
