// The operators of the operator table, in PyTorch.

#include <ATen/ops/_int_mm.h>
#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/abs.h>
#include <ATen/ops/acos.h>
#include <ATen/ops/acosh.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/add.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/asin.h>
#include <ATen/ops/asinh.h>
#include <ATen/ops/atan.h>
#include <ATen/ops/atan2.h>
#include <ATen/ops/atanh.h>
#include <ATen/ops/bitwise_and.h>
#include <ATen/ops/bitwise_left_shift.h>
#include <ATen/ops/bitwise_not.h>
#include <ATen/ops/bitwise_or.h>
#include <ATen/ops/bitwise_right_shift.h>
#include <ATen/ops/bitwise_xor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ceil.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/copysign.h>
#include <ATen/ops/cos.h>
#include <ATen/ops/cosh.h>
#include <ATen/ops/cumsum.h>
#include <ATen/ops/div.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/embedding_renorm.h>
#include <ATen/ops/erf.h>
#include <ATen/ops/erfc.h>
#include <ATen/ops/exp2.h>
#include <ATen/ops/expm1.h>
#include <ATen/ops/floor.h>
#include <ATen/ops/floor_divide.h>
#include <ATen/ops/fmax.h>
#include <ATen/ops/fmin.h>
#include <ATen/ops/fmod.h>
#include <ATen/ops/frexp.h>
#include <ATen/ops/gather.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardsigmoid.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hypot.h>
#include <ATen/ops/index_select.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ldexp.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/lgamma.h>
#include <ATen/ops/log.h>
#include <ATen/ops/log10.h>
#include <ATen/ops/log1p.h>
#include <ATen/ops/log2.h>
#include <ATen/ops/logical_not.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/ne.h>
#include <ATen/ops/neg.h>
#include <ATen/ops/nextafter.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/prod.h>
#include <ATen/ops/reflection_pad2d.h>
#include <ATen/ops/remainder.h>
#include <ATen/ops/replication_pad2d.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/round.h>
#include <ATen/ops/rsqrt.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/sign.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/sin.h>
#include <ATen/ops/sinh.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/square.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/std.h>
#include <ATen/ops/tan.h>
#include <ATen/ops/tanh.h>
#include <ATen/ops/topk.h>
#include <ATen/ops/tril.h>
#include <ATen/ops/triu.h>
#include <ATen/ops/trunc.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/var.h>
#include <ATen/ops/var_mean.h>

#include "libraries/pytorch/calls.hpp"

namespace bench::pytorch {
namespace {

constexpr Types int32{at::kInt};
constexpr Types int64{at::kLong};
constexpr Types predicate{at::kBool, at::kFloat};
constexpr Types indexed{.last_input = at::kLong};

void convert(Operands& o) { o.y.copy_(o.x[0]); }
void add(Operands& o) { at::add_out(o.y, o.x[0], o.x[1]); }
void trunc_div(Operands& o) { at::div_out(o.y, o.x[0], o.x[1], "trunc"); }
void ceil_div(Operands& o) { at::floor_divide_out(o.y, at::neg_out(o.y, o.x[0]), o.x[1]).neg_(); }
void bilinear(Operands& o) { at::upsample_bilinear2d_out(o.y, o.x[0], o.y.sizes().slice(2), false); }
void nearest(Operands& o) { at::upsample_nearest2d_out(o.y, o.x[0], o.y.sizes().slice(2)); }
void adaptive_avg_pool(Operands& o) { at::adaptive_avg_pool2d_out(o.y, o.x[0], {7, 7}); }
void conv_transpose(Operands& o) { o.y = at::conv_transpose2d(o.x[0], o.x[1], {}, 2, 1); }

void mantissa_and_exponent(Operands& o) {
  o.spare = o.spare.to(at::kInt);
  at::frexp_out(o.y, o.spare, o.x[0]);
}

void layer_norm_statistics(Operands& o) { o.y = std::get<0>(at::var_mean(o.x[0], 1, false, true)).add_(1e-5).rsqrt_(); }

template <bool Causal>
void attention(Operands& o) {
  o.y = at::scaled_dot_product_attention(o.x[0], o.x[1], o.x[2], {}, 0, Causal);
}

const Registration idioms(
    "PyTorch",
    {
        unary("tanh", at::tanh_out),
        unary("sigmoid", at::sigmoid_out),
        call("gelu", [](Operands& o) { at::gelu_out(o.y, o.x[0]); }),
        call("gelu_tanh", [](Operands& o) { at::gelu_out(o.y, o.x[0], "tanh"); }),
        call("elu", [](Operands& o) { at::elu_out(o.y, o.x[0]); }),
        call("leaky_relu", [](Operands& o) { at::leaky_relu_out(o.y, o.x[0]); }),
        unary("silu", at::silu_out),
        call("softplus", [](Operands& o) { at::softplus_out(o.y, o.x[0]); }),
        unary("hardswish", at::hardswish_out),
        unary("hardsigmoid", at::hardsigmoid_out),
        call("prelu", [](Operands& o) { o.y = o.x[0].prelu(o.x[1]); }),

        unary("sin", at::sin_out),
        unary("cos", at::cos_out),
        unary("tan", at::tan_out),
        unary("asin", at::asin_out),
        unary("acos", at::acos_out),
        unary("atan", at::atan_out),
        unary("sinh", at::sinh_out),
        unary("cosh", at::cosh_out),
        unary("asinh", at::asinh_out),
        unary("acosh", at::acosh_out),
        unary("atanh", at::atanh_out),
        unary("exp2", at::exp2_out),
        unary("expm1", at::expm1_out),
        unary("log", at::log_out),
        unary("log2", at::log2_out),
        unary("log10", at::log10_out),
        unary("log1p", at::log1p_out),
        unary("rsqrt", at::rsqrt_out),
        unary("erf", at::erf_out),
        unary("erfc", at::erfc_out),
        unary("lgamma", at::lgamma_out),
        unary("trunc", at::trunc_out),
        unary("fabs", at::abs_out),
        unary("roundeven", at::round_out),
        unary("rint", at::round_out),
        unary("nearbyint", at::round_out),
        call("exp10", [](Operands& o) { at::pow_out(o.y, 10, o.x[0]); }),
        call("frexp", mantissa_and_exponent),
        binary("atan2", at::atan2_out),
        binary("hypot", at::hypot_out),
        binary("copysign", at::copysign_out),
        binary("nextafter", at::nextafter_out),
        binary("fmax", at::fmax_out),
        binary("fmin", at::fmin_out),
        binary("pow", at::pow_out),
        binary("fmod", at::fmod_out),
        binary("nexttoward", at::nextafter_out),
        binary("pow_int32", at::pow_out, int32),
        binary("ldexp", at::ldexp_out, {.last_input = at::kInt}),
        call("fma", [](Operands& o) { at::addcmul_out(o.y, o.x[2], o.x[0], o.x[1]); }),

        unary("floor", at::floor_out),
        unary("ceil", at::ceil_out),
        unary("square", at::square_out),
        unary("sign", at::sign_out),
        call(
            "isnan", [](Operands& o) { at::ne_out(o.y, o.x[0], o.x[0]); }, predicate),
        call(
            "isinf", [](Operands& o) { o.y = o.x[0].isinf(); }, predicate),
        call(
            "isfinite", [](Operands& o) { o.y = o.x[0].isfinite(); }, predicate),
        unary("logical_not", at::logical_not_out, predicate),
        call("to_float16", convert, {at::kHalf, at::kFloat}),
        call("from_float16", convert, {at::kFloat, at::kHalf}),
        call("to_bfloat16", convert, {at::kBFloat16, at::kFloat}),
        call("from_bfloat16", convert, {at::kFloat, at::kBFloat16}),
        call("add_float16", add, {at::kHalf}),
        call("add_bfloat16", add, {at::kBFloat16}),
        binary("floor_div", at::floor_divide_out),
        call("ceil_div", ceil_div),
        call("trunc_div", trunc_div),
        binary("mod", at::remainder_out),
        binary("rem", at::fmod_out),
        binary("floor_div_int32", at::floor_divide_out, int32),
        call("ceil_div_int32", ceil_div, int32),
        call("trunc_div_int32", trunc_div, int32),
        binary("mod_int32", at::remainder_out, int32),
        binary("rem_int32", at::fmod_out, int32),
        binary("floor_div_int64", at::floor_divide_out, int64),
        binary("mod_int64", at::remainder_out, int64),
        binary("bit_and", at::bitwise_and_out, int32),
        binary("bit_or", at::bitwise_or_out, int32),
        binary("bit_xor", at::bitwise_xor_out, int32),
        unary("bit_not", at::bitwise_not_out, int32),
        binary("shift_left", at::bitwise_left_shift_out, int32),
        binary("shift_right", at::bitwise_right_shift_out, int32),
        call(
            "add_index", [](Operands& o) { at::arange_out(o.y, o.y.numel()).add_(o.x[0]); }, int64),

        call("broadcast_to", convert),
        call("copy", [](Operands& o) { o.y.copy_(o.x[0].view(o.y.sizes())); }),
        call("concat", [](Operands& o) { at::cat_out(o.y, o.x, 1); }),
        call("stack", [](Operands& o) { at::stack_out(o.y, o.x); }),
        call("tile",
             [](Operands& o) {
               o.y = o.x[0].tile({2, 2});
             }),
        call("tril", [](Operands& o) { at::tril_out(o.y, o.x[0]); }),
        call("triu", [](Operands& o) { at::triu_out(o.y, o.x[0]); }),
        call("pad_constant",
             [](Operands& o) {
               o.y = at::constant_pad_nd(o.x[0], {2, 2, 2, 2});
             }),
        call("pad_reflect",
             [](Operands& o) {
               at::reflection_pad2d_out(o.y, o.x[0], {2, 2, 2, 2});
             }),
        call("pad_edge",
             [](Operands& o) {
               at::replication_pad2d_out(o.y, o.x[0], {2, 2, 2, 2});
             }),
        call(
            "gather", [](Operands& o) { at::index_select_out(o.y, o.x[0], 0, o.x[1]); }, indexed),
        call(
            "gather_columns", [](Operands& o) { at::index_select_out(o.y, o.x[0], 1, o.x[1]); }, indexed),
        call(
            "take_along_axis", [](Operands& o) { at::gather_out(o.y, o.x[0], 1, o.x[1]); }, indexed),
        call(
            "embedding", [](Operands& o) { at::index_select_out(o.y, o.x[0], 0, o.x[1]); }, indexed),
        call(
            "embedding_renorm", [](Operands& o) { o.y = at::embedding_renorm_(o.x[0], o.x[1], 1, 2); }, indexed),
        call("bilinear_nchw", bilinear),
        call("bilinear_nhwc", bilinear, nhwc),
        call("nearest_nchw", nearest),
        call("nearest_nhwc", nearest, nhwc),
        call("adaptive_avg_pool_nchw", adaptive_avg_pool),
        call("adaptive_avg_pool_nhwc", adaptive_avg_pool, nhwc),
        call("conv_transpose_nchw", conv_transpose),
        call("conv_transpose_nhwc", conv_transpose, nhwc),

        call("prod", [](Operands& o) { at::prod_out(o.y, o.x[0], 1); }),
        call("var", [](Operands& o) { at::var_out(o.y, o.x[0], 1, false); }),
        call("var_axis0", [](Operands& o) { at::var_out(o.y, o.x[0], at::IntArrayRef{0}, false); }),
        call("stddev", [](Operands& o) { at::std_out(o.y, o.x[0], 1, false); }),
        call("logsumexp", [](Operands& o) { at::logsumexp_out(o.y, o.x[0], 1); }),
        call("log_softmax", [](Operands& o) { at::_log_softmax_out(o.y, o.x[0], 1, false); }),
        call("cumsum", [](Operands& o) { at::cumsum_out(o.y, o.x[0], 1); }),
        call("cumsum_axis0", [](Operands& o) { at::cumsum_out(o.y, o.x[0], 0); }),
        call("topk", [](Operands& o) { at::topk_out(o.y, o.spare_indices, o.x[0], 8); }),
        call("allclose", [](Operands& o) { *o.y.data_ptr<float>() = o.x[0].allclose(o.x[1]) ? 1 : 0; }),
        call("layer_norm", [](Operands& o) { o.y = at::layer_norm(o.x[0], o.x[1].sizes(), o.x[1], o.x[2]); }),
        call("layer_norm_statistics", layer_norm_statistics),
        call("rms_norm", [](Operands& o) { o.y = at::rms_norm(o.x[0], o.x[1].sizes(), o.x[1], 1e-5); }),
        call("group_norm", [](Operands& o) { o.y = at::group_norm(o.x[0], 8, o.x[1], o.x[2]); }),
        call("attention", attention<false>),
        call("attention_causal", attention<true>),
        binary("matmul_int8", at::_int_mm_out, {at::kInt, at::kChar}),
        binary("matmul_bfloat16", at::mm_out, {at::kBFloat16}),
    });

}  // namespace
}  // namespace bench::pytorch
