// The operator table: each operator at about 4096 elements and at about a million.

#include <initializer_list>

#include "harness/row.hpp"

namespace bench {
namespace {

using Rows = std::vector<Row>;

// One size as a matrix and as a square image.
struct Size {
  Index rows;
  Index columns;
  Index channels;
  Index side;

  Shape flat() const { return {rows * columns}; }
  Shape matrix() const { return {rows, columns}; }
  Shape nchw(Index extent) const { return {1, channels, extent, extent}; }
  Shape nhwc(Index extent) const { return {1, extent, extent, channels}; }
};

constexpr Size small{.rows = 32, .columns = 128, .channels = 16, .side = 16};
constexpr Size large{.rows = 1024, .columns = 1024, .channels = 64, .side = 128};

Row op(const char* name, const std::vector<Input>& inputs, const Shape& output, Tolerance tolerance = {}) {
  Row result = row(0.9, name, inputs, output, tolerance);
  result.in_operator_table = true;
  return result;
}

// Elementwise operators that share their operands.
struct Alike {
  std::vector<const char*> names;
  std::vector<Input> inputs;
  Tolerance tolerance{};
};

Rows elementwise(std::initializer_list<Alike> groups) {
  Rows rows;
  for (const Alike& group : groups) {
    for (const char* name : group.names) rows.push_back(op(name, group.inputs, group.inputs[0].shape, group.tolerance));
  }
  return rows;
}

Input integers(const Shape& shape, Index low, Index high) {
  return {shape, static_cast<float>(low), static_cast<float>(high) - 0.5F, true};
}

Rows activation_rows(Size size) {
  const Input x{size.flat(), -4, 4};
  return elementwise({
      {{"tanh", "sigmoid", "gelu", "gelu_tanh", "elu", "leaky_relu", "silu", "softplus", "hardswish", "hardsigmoid"},
       {x}},
      {{"prelu"}, {{size.nchw(size.side), -4, 4}, {{size.channels}}}},
  });
}

Rows cmath_rows(Size size) {
  const Input x{size.flat(), -4, 4};
  const Input unit{size.flat(), -0.99F, 0.99F};
  const Input positive{size.flat(), 0.1F, 8};
  const Input wide{size.flat(), -1000, 1000};
  return elementwise({
      {{"sin", "cos", "atan", "sinh", "cosh", "asinh", "exp2", "exp10", "expm1", "cbrt", "erf", "erfc"}, {x}},
      {{"tan"}, {{size.flat(), -1.5F, 1.5F}}},
      {{"asin", "acos", "atanh"}, {unit}},
      {{"acosh"}, {{size.flat(), 1, 8}}},
      {{"log", "log2", "log10", "log1p", "rsqrt", "tgamma", "lgamma"}, {positive}},
      {{"fabs", "trunc", "round", "roundeven", "rint", "nearbyint"}, {wide}, exact},
      {{"lround", "llround", "lrint", "llrint", "logb", "ilogb", "frexp", "modf"}, {wide}, exact},
      {{"atan2", "hypot"}, {x, x}},
      {{"copysign", "nextafter", "nexttoward", "fmax", "fmin", "fdim"}, {x, x}, exact},
      {{"pow"}, {positive, x}},
      {{"pow_int32"}, {integers(size.flat(), -7, 8), integers(size.flat(), 0, 8)}, exact},
      {{"fmod", "remainder"}, {wide, positive}},
      {{"ldexp", "scalbn", "scalbln"}, {x, integers(size.flat(), -8, 8)}},
      {{"fma"}, {x, x, x}},
  });
}

Rows types_rows(Size size) {
  const Input x{size.flat(), -1000, 1000};
  const Input divisor{size.flat(), 0.5F, 8};
  const Input n = integers(size.flat(), -1000000, 1000000);
  const Input n_divisor = integers(size.flat(), 1, 1000);
  return elementwise({
      {{"floor", "ceil", "square", "sign", "isnan", "isinf", "isfinite", "logical_not", "intrinsic"}, {x}, exact},
      {{"to_float16", "from_float16", "to_bfloat16", "from_bfloat16"}, {x}, exact},
      {{"add_float16", "add_bfloat16"}, {x, x}, exact},
      {{"floor_div", "ceil_div", "trunc_div", "mod", "rem"}, {x, divisor}},
      {{"floor_div_int32", "ceil_div_int32", "trunc_div_int32", "mod_int32", "rem_int32"}, {n, n_divisor}, exact},
      {{"floor_div_int64", "mod_int64"}, {n, n_divisor}, exact},
      {{"bit_and", "bit_or", "bit_xor"}, {n, n}, exact},
      {{"bit_not", "add_index"}, {n}, exact},
      {{"shift_left", "shift_right"}, {n, integers(size.flat(), 0, 10)}, exact},
  });
}

// Resizing doubles the sides and padding adds 2 all round. The transposed convolution is 4x4, stride 2, padding 1.
Rows movement_rows(Size size) {
  const auto [rows, columns, channels, side] = size;
  const Input x{size.matrix()};
  const Input half{{rows, columns / 2}};
  const Input image{size.nchw(side)};
  const Input row_indices = integers({rows}, 0, rows);
  const Input filters{{channels, channels, 4, 4}};
  return {
      op("broadcast_to", {{{columns}}}, x.shape, exact),
      op("copy", {x}, {columns, rows}, exact),
      op("concat", {half, half}, x.shape, exact),
      op("stack", {half, half}, {2, rows, columns / 2}, exact),
      op("tile", {{{rows / 2, columns / 2}}}, x.shape, exact),
      op("tril", {x}, x.shape, exact),
      op("triu", {x}, x.shape, exact),
      op("pad_constant", {image}, size.nchw(side + 4), exact),
      op("pad_reflect", {image}, size.nchw(side + 4), exact),
      op("pad_edge", {image}, size.nchw(side + 4), exact),
      op("gather", {{size.flat()}, integers(size.flat(), 0, rows * columns)}, size.flat(), exact),
      op("gather_columns", {x, integers({columns}, 0, columns)}, x.shape, exact),
      op("take_along_axis", {x, integers(x.shape, 0, columns)}, x.shape, exact),
      op("embedding", {x, row_indices}, x.shape, exact),
      op("embedding_renorm", {x, row_indices}, x.shape),
      op("bilinear_nchw", {{size.nchw(side / 2)}}, size.nchw(side)),
      op("bilinear_nhwc", {{size.nhwc(side / 2)}}, size.nhwc(side)),
      op("nearest_nchw", {{size.nchw(side / 2)}}, size.nchw(side), exact),
      op("nearest_nhwc", {{size.nhwc(side / 2)}}, size.nhwc(side), exact),
      op("adaptive_avg_pool_nchw", {image}, size.nchw(7)),
      op("adaptive_avg_pool_nhwc", {{size.nhwc(side)}}, size.nhwc(7)),
      op("conv_transpose_nchw", {{size.nchw(side / 2)}, filters}, size.nchw(side)),
      op("conv_transpose_nhwc", {{size.nhwc(side / 2)}, filters}, size.nhwc(side)),
  };
}

// Along the last axis unless the name says otherwise. topk takes 8, and group_norm has 8 groups.
Rows statistics_rows(Size size) {
  const auto [rows, columns, channels, side] = size;
  const Input x{size.matrix(), -4, 4};
  const Input per_column{{columns}};
  const Input per_channel{{channels}};
  const Input heads{{1, rows * columns / (side * 64), side, 64}};
  const Index width = side * 4;
  const Tolerance one_bfloat16_place{.relative = 0x1p-7};
  return {
      op("mean", {x}, {rows}),
      op("max", {x}, {rows}, exact),
      op("argmin", {x}, {rows}, exact),
      op("any", {x}, {rows}, exact),  // of x > 5, and all of x < 5, so that every element must be read
      op("all", {x}, {rows}, exact),
      op("fill", {x}, x.shape, exact),
      op("arange", {x}, size.flat(), exact),
      op("prod", {{x.shape, 0.99F, 1.01F}}, {rows}),
      op("var", {x}, {rows}),
      op("var_axis0", {x}, {columns}),
      op("stddev", {x}, {rows}),
      op("logsumexp", {x}, {rows}),
      op("log_softmax", {x}, x.shape),
      op("cumsum", {x}, x.shape),
      op("cumsum_axis0", {x}, x.shape),
      op("topk", {x}, {rows, 8}, exact),
      op("allclose", {{x.shape, 1, 1.000005F}, {x.shape, 1, 1.000005F}}, {}, exact),  // true, so all must be read
      op("layer_norm", {x, per_column, per_column}, x.shape),
      op("layer_norm_statistics", {x}, {rows, 1}),
      op("rms_norm", {x, per_column}, x.shape),
      op("group_norm", {{size.nchw(side)}, per_channel, per_channel}, size.nchw(side)),
      op("attention", {heads, heads, heads}, heads.shape),
      op("attention_causal", {heads, heads, heads}, heads.shape),
      op("matmul_int8", {integers({width, width}, -60, 60), integers({width, width}, -60, 60)}, {width, width}, exact),
      op("matmul_bfloat16", {{{width, width}}, {{width, width}}}, {width, width}, one_bfloat16_place),
  };
}

Family at_both_sizes(const char* name, Rows (*rows_of)(Size)) {
  const Rows small_rows = rows_of(small);
  const Rows large_rows = rows_of(large);
  Family family{name, {}};
  for (std::size_t i = 0; i < small_rows.size(); ++i)
    family.rows.insert(family.rows.end(), {small_rows[i], large_rows[i]});
  return family;
}

}  // namespace

std::vector<Family> operator_families() {
  return {at_both_sizes("activation", activation_rows), at_both_sizes("cmath", cmath_rows),
          at_both_sizes("types", types_rows), at_both_sizes("movement", movement_rows),
          at_both_sizes("statistics", statistics_rows)};
}

}  // namespace bench
