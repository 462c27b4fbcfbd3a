// The operations of the main table that are not in operators.cpp, in PyTorch.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/sum.h>

#include "libraries/pytorch/calls.hpp"

namespace bench::pytorch {
namespace {

void multiply_add(Operands& o) { at::addcmul_out(o.y, o.x[2], o.x[0], o.x[1]); }

// Its loops are vectorised along the last axis, which three channels would not fill.
void rows_of_pixels(Operands& o) {
  const std::int64_t height = o.y.size(0);
  const std::int64_t width = o.y.size(1);
  o.x = {o.x[0].view({height, -1}), o.x[1].repeat({width}), o.x[2].repeat({width})};
  o.y = o.y.view({height, -1});
}

void batch_norm_relu(Operands& o) {
  at::native_batch_norm_out(o.y, o.spare, o.spare, o.x[0], o.x[3], o.x[4], o.x[1], o.x[2], false, 0, 1e-5);
  o.y.relu_();
}

void product_bias_gelu(Operands& o) { at::gelu_(at::addmm_out(o.y, o.x[2], o.x[0], o.x[1])); }

// The operators on packed weights, which torch.compile uses, have no C++ function.
c10::IValue dispatch(const char* name, torch::jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
  return arguments[0];
}

const c10::IValue none;

c10::IValue no_scalars() { return c10::List<std::optional<at::Scalar>>(); }
std::vector<std::int64_t> both_axes(int value) { return {value, value}; }

void pack_linear(Operands& o) {
  if (o.y.scalar_type() == at::kBFloat16 && !dispatch("mkldnn::_is_mkldnn_bf16_supported", {}).toBool()) {
    throw Unsupported("no packed bfloat16 on this processor");
  }
  o.x[1] = dispatch("mkldnn::_reorder_linear_weight", {o.x[1].t().contiguous(), o.y.size(0)}).toTensor();
}
void linear(Operands& o) {
  o.y = dispatch("mkldnn::_linear_pointwise", {o.x[0], o.x[1], none, "none", no_scalars(), ""}).toTensor();
}

void linear_gelu(Operands& o) {
  o.y = dispatch("mkldnn::_linear_pointwise", {o.x[0], o.x[1], o.x[2], "gelu", no_scalars(), "none"}).toTensor();
}

// With unit scales. The sums are floats, which hold them exactly below 2^24.
void pack_int8(Operands& o) {
  o.x[1] = dispatch("onednn::qlinear_prepack", {o.x[1].t().contiguous(), o.x[0].sizes()}).toTensor();
  o.spare = at::zeros({1}).fill_(1);
  o.spare_indices = at::zeros({1}, at::kLong);
}

void linear_int8(Operands& o) {
  o.y = dispatch("onednn::qlinear_pointwise",
                 {o.x[0], 1.0, 0, o.x[1], o.spare, o.spare_indices, none, 1.0, 0, at::kFloat, "none", no_scalars(), ""})
            .toTensor();
}

void conv(Operands& o) { o.y = at::conv2d(o.x[0], o.x[1], {}, o.window.stride, o.window.padding, 1, o.window.groups); }

void pack_conv(Operands& o) {
  const Window& w = o.window;
  o.x[1] = dispatch("mkldnn::_reorder_convolution_weight",
                    {o.x[1], both_axes(w.padding), both_axes(w.stride), both_axes(1), w.groups, o.x[0].sizes()})
               .toTensor();
}

void packed_conv(Operands& o) {
  const Window& w = o.window;
  o.y = dispatch("mkldnn::_convolution_pointwise", {o.x[0], o.x[1], none, both_axes(w.padding), both_axes(w.stride),
                                                    both_axes(1), w.groups, "none", no_scalars(), ""})
            .toTensor();
}

void max_pool(Operands& o) { o.y = at::max_pool2d(o.x[0], o.window.size, o.window.stride, o.window.padding); }
void avg_pool(Operands& o) { at::avg_pool2d_out(o.y, o.x[0], o.window.size, o.window.stride, o.window.padding); }
void opaque_input(Operands& o) { o.x[0] = o.x[0].to_mkldnn(); }

const Registration idioms("PyTorch",
                          {
                              call("multiply_add", multiply_add),
                              call("broadcast_row_column", multiply_add),
                              idiom("broadcast_rgb", "rows of pixels", rows_of_pixels, multiply_add),
                              unary("exp", at::exp_out),
                              call("batch_norm_relu", batch_norm_relu),

                              call("sum_all",
                                   [](Operands& o) {
                                     at::sum_out(o.y, o.x[0], at::IntArrayRef{0, 1});
                                   }),
                              call("sum_axis0", [](Operands& o) { at::sum_out(o.y, o.x[0], at::IntArrayRef{0}); }),
                              call("sum_axis1", [](Operands& o) { at::sum_out(o.y, o.x[0], at::IntArrayRef{1}); }),
                              call("softmax", [](Operands& o) { at::_softmax_out(o.y, o.x[0], 1, false); }),
                              call("softmax_axis0", [](Operands& o) { at::_softmax_out(o.y, o.x[0], 0, false); }),

                              call("transpose", [](Operands& o) { o.y.copy_(o.x[0].t()); }),
                              call("nchw_to_nhwc",
                                   [](Operands& o) {
                                     o.y.copy_(o.x[0].permute({0, 2, 3, 1}));
                                   }),

                              binary("matmul", at::mm_out),
                              binary("matmul_static", at::mm_out),
                              binary("matmul_double", at::mm_out, {at::kDouble}),
                              binary("matmul_batched", at::bmm_out),
                              binary("matmul_constant", at::mm_out),
                              idiom("matmul_constant", "packed weights", pack_linear, linear),
                              call("matmul_bias_gelu", product_bias_gelu),
                              idiom("matmul_bias_gelu", "packed weights", pack_linear, linear_gelu),
                              binary("matmul_constant_bfloat16", at::mm_out, {at::kBFloat16}),
                              idiom("matmul_constant_bfloat16", "packed weights", pack_linear, linear, {at::kBFloat16}),
                              idiom("matmul_constant_int8", "packed weights", pack_int8, linear_int8,
                                    {at::kFloat, at::kByte, at::kChar}),

                              call("conv_nhwc", conv, nhwc),
                              idiom("conv_nhwc", "packed weights", pack_conv, packed_conv, nhwc),
                              call("depthwise_nhwc", conv, nhwc),
                              idiom("depthwise_nhwc", "packed weights", pack_conv, packed_conv, nhwc),
                              call("conv_nchw", conv),
                              idiom("conv_nchw", "packed weights", pack_conv, packed_conv),
                              call("max_pool_nhwc", max_pool, nhwc),
                              idiom("max_pool_nhwc", "mkldnn tensors", opaque_input, max_pool, nhwc),
                              call("max_pool_nchw", max_pool),
                              idiom("max_pool_nchw", "mkldnn tensors", opaque_input, max_pool),
                              call("avg_pool_nhwc", avg_pool, nhwc),
                          });

}  // namespace
}  // namespace bench::pytorch
