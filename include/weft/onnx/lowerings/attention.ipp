#pragma once

#include <cstddef>
#include <limits>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace attention_ops {

inline constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// [batch, heads, length, size], from that or from [batch, length, heads * size].
inline Value by_heads(Call& call, Value x, std::string_view count) {
  if (x.rank() == 4) {
    const Index heads = call.integer(count, 0);
    if (heads != 0 && !may_equal(heads, x.extent(1))) refuse(count, " does not fit ", x.result());
    return x;
  }
  if (call.integer(count) < 1) refuse(count, " must be positive");
  const Value heads = one(x, call.integer(count));
  return reshaped(x, concatenated({extent_of(x, 0), extent_of(x, 1), heads, extent_of(x, 2) / heads}))
      .permute({0, 2, 1, 3});
}

/// Merges the axes `first` and the next.
inline Value merged(Value x, Index first) {
  const Value shape = shape_of(x);
  return reshaped(
      x, concatenated({shape.slice(0, 0, first), count_of(x, first, first + 2), shape.slice(0, first + 2, x.rank())}));
}

inline Value joined_heads(Value x) { return merged(x.permute({0, 2, 1, 3}), 2); }

/// Splits the heads into those of the keys and the queries that share each, so that keys broadcast and are not copied.
inline Value grouped(Value x, Value key_heads) {
  x = x.unsqueeze(counting(0, 4 - x.rank()));
  const Value groups = extent_of(x, 1).with("minimum", key_heads);
  return reshaped(x,
                  concatenated({extent_of(x, 0), groups, extent_of(x, 1) / groups, extent_of(x, 2), extent_of(x, 3)}));
}

inline Value as_bias(Value mask, DType type) {
  if (mask.type() != DType::boolean) return mask;
  return choose(mask, mask.builder().scalar(type, 0), mask.builder().scalar(type, hidden_score));
}

/// Hides what `visible` does not show. The mask may be left out.
inline Value restricted(Value mask, Value visible) {
  if (!mask) return visible;
  return mask.type() == DType::boolean ? mask.with("logical_and", visible) : mask + as_bias(visible, mask.type());
}

/// The given mask, hiding the keys that it is too short for, with the causal and padding masks.
inline Value mask_of(Call& call, Value q, Value k, bool causal) {
  const Value keys = positions(extent_of(k, 2));
  Value mask = call.optional(3);
  if (mask) {
    mask = call.of_rank(3, 1, 4).cast(mask.type() == DType::boolean ? DType::boolean : q.type());
    if (call.opset >= 24 && (mask.extent(-1) == dyn || mask.extent(-1) != k.extent(2))) {
      const Value missing = (extent_of(k, 2) - extent_of(mask, -1)).with("maximum", one(q, 0));
      const Value others = call.folder.integers(Integers(static_cast<std::size_t>(2 * mask.rank() - 1), 0));
      mask =
          padded(mask, concatenated({others, missing}), mask.number(mask.type() == DType::boolean ? 0 : hidden_score));
    }
  }
  if (causal) {
    const Value past = call.optional(4) ? extent_of(call[4], 2) : one(q, 0);
    mask = restricted(mask, keys.with("less_equal", positions_along(q, 2) + past));
  }
  return call.optional(6) ? restricted(mask, keys < call[6].along(0, 4)) : mask;
}

/// For the options that the fused kernel lacks. `stages` gets the scores after each step.
inline Value spelled_out(Call& call, Value q, Value k, Value v, Value mask, Value (&stages)[4]) {
  const DType type = computed_in(q.type());
  const Value scale =
      call.has("scale") ? call.folder.scalar(type, call.real("scale")) : extent_of(q, -1).cast(type).apply("rsqrt");
  const double cap = call.real("softcap", 0);
  stages[0] = q.cast(type).with("matmul", k.cast(type).swap_axes(-1, -2)) * scale;
  stages[1] = mask ? stages[0] + as_bias(mask, type) : stages[0];
  stages[2] = cap > 0 ? (stages[1] / cap).apply("tanh") * cap : stages[1];
  stages[3] = stages[2].cast(call.type("softmax_precision", type)).apply("softmax").cast(type);
  return stages[3].with("matmul", v.cast(type)).cast(q.type());
}

inline Value attention(Call& call) {
  const Index rank = call.of_rank(0, 3, 4).rank();
  Value q = by_heads(call, call[0], "q_num_heads");
  const auto with_past = [&](std::size_t place) {
    const Value now = by_heads(call, call.of_rank(place, rank, rank), "kv_num_heads");
    const Value all = call.optional(place + 3) ? concatenated({call[place + 3], now}, 2) : now;
    call.give(place, all);
    return all;
  };
  Value k = with_past(1), v = with_past(2);
  const Index stage = call.integer("qk_matmul_output_mode", 0);
  const DType computed = computed_in(q.type());
  const bool is_fused =
      !call.wants(3) && !(call.real("softcap", 0) > 0) && call.type("softmax_precision", computed) == computed;
  const bool causal = call.flag("is_causal"), kernel_is_causal = causal && is_fused && !call.optional(4);
  Value mask = mask_of(call, q, k, causal && !kernel_is_causal);

  const bool has_groups = q.extent(1) == dyn || q.extent(1) != k.extent(1);
  const Value key_heads = extent_of(k, 1);
  for (Value* operand : {&q, &k, &v, &mask}) {
    if (has_groups && *operand) *operand = grouped(*operand, key_heads);
  }
  const auto ungrouped = [&](Value x) { return has_groups ? merged(x, 1) : x; };
  Value y;
  if (is_fused) {
    const Reals scale = call.has("scale") ? Reals{call.real("scale")} : Reals{};
    y = make("attention", {q, k, v.cast(q.type()), mask}, {{"causal", kernel_is_causal}, {"scale", scale}});
  } else {
    Value stages[4];
    y = spelled_out(call, q, k, v, mask, stages);
    call.give(3, ungrouped(stages[stage]).cast(q.type()));
  }
  return rank == 3 ? joined_heads(ungrouped(y)) : ungrouped(y);
}

inline Value rotary_embedding(Call& call) {
  call.require_one_type(0, 3);
  const Value x = by_heads(call, call.of_rank(0, 3, 4), "num_heads");
  const auto table = [&](std::size_t place) {
    return (call.optional(3) ? call.of_rank(place, 2, 2).gather(0, call.of_rank(3, 2, 2)) : call.of_rank(place, 3, 3))
        .unsqueeze({1});
  };
  const Value cos = table(1), sin = table(2);
  const Index given = call.integer("rotary_embedding_dim", 0);
  if (given < 0) refuse("rotary_embedding_dim is negative");
  const Value size = given == 0 ? extent_of(x, 3) : one(x, given);
  const Value turned = given == 0 ? x : x.slice(3, 0, given);
  const bool interleaved = call.flag("interleaved");
  const Value a = interleaved ? turned.slice(3, 0, INT64_MAX, 2) : sliced(turned, 3, one(x, 0), size / 2);
  const Value b = interleaved ? turned.slice(3, 1, INT64_MAX, 2) : sliced(turned, 3, size / 2, size);
  const Value real = cos * a - sin * b, imaginary = sin * a + cos * b;
  Value y = interleaved ? merged(concatenated({real.unsqueeze({4}), imaginary.unsqueeze({4})}, 4), 3)
                        : concatenated({real, imaginary}, 3);
  if (given != 0 && given != x.extent(3)) y = concatenated({y, x.slice(3, given, INT64_MAX)}, 3);
  return call[0].rank() == 3 ? joined_heads(y) : y;
}

}  // namespace attention_ops

std::span<const Lowering> attention_lowerings() {
  using namespace attention_ops;
  static constexpr Lowering table[] = {
      {"Attention", 3, 7, attention,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode=0|1|2|3 scale softcap softmax_precision=type"},
      {"RotaryEmbedding", 3, 4, rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
  };
  return table;
}

}  // namespace weft::detail::onnx
