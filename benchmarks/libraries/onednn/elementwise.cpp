#include <algorithm>
#include <cstdint>

#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

using dnnl::algorithm;

// oneDNN broadcasts only between equal ranks.
dnnl::memory upload_with_rank(const Array& array, std::size_t rank) {
  Shape shape = array.shape;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return upload(array, describe(shape));
}

Step binary_step(algorithm kind, const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& y,
                 const dnnl::primitive_attr& attributes = {}) {
  return {dnnl::binary::primitive_desc(cpu(), kind, a.get_desc(), b.get_desc(), y.get_desc(), attributes),
          {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}}};
}

Job fused_multiply_add(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) {
  const auto y = allocate(a.get_desc());
  dnnl::post_ops add;
  add.append_binary(algorithm::binary_add, c.get_desc());
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(add);
  Step step = binary_step(algorithm::binary_mul, a, b, y, attributes);
  step.arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = c;
  return run_steps({step}, y);
}

Job multiply_with_post_op(const Problem& p) {
  const std::size_t rank = p.output.size();
  return fused_multiply_add(upload(p.inputs[0]), upload_with_rank(p.inputs[1], rank),
                            upload_with_rank(p.inputs[2], rank));
}

Job multiply_then_add(const Problem& p) {
  const auto a = upload(p.inputs[0]);
  const auto b = upload_with_rank(p.inputs[1], p.output.size());
  const auto c = upload_with_rank(p.inputs[2], p.output.size());
  const auto y = allocate(a.get_desc());
  return run_steps({binary_step(algorithm::binary_mul, a, b, y), binary_step(algorithm::binary_add, y, c, y)}, y);
}

// Sixteen RGB pixels fill whole vectors, so the coefficients are repeated that often beforehand.
Job rgb_as_48_channels(const Problem& p) {
  constexpr Index width = 48;
  const auto repeated = [](const Array& rgb) {
    Array wide{{1, width}, {}};
    for (Index i = 0; i < width; ++i) wide.values.push_back(rgb.values[i % 3]);
    return upload(wide);
  };
  return fused_multiply_add(upload(p.inputs[0], describe({element_count(p.output) / width, width})),
                            repeated(p.inputs[1]), repeated(p.inputs[2]));
}

Job exponential(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const auto y = allocate(x.get_desc());
  const dnnl::eltwise_forward::primitive_desc exp(cpu(), inference, algorithm::eltwise_exp, x.get_desc(), y.get_desc());
  return run_steps({{exp, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
}

template <Tag Format>
Job batch_norm_relu(const Problem& p) {
  using Flags = dnnl::normalization_flags;
  const auto layout = describe(p.output, Format);
  const auto y = allocate(layout);
  const dnnl::batch_normalization_forward::primitive_desc norm(
      cpu(), inference, layout, layout, 1e-5F,
      Flags::use_global_stats | Flags::use_scale | Flags::use_shift | Flags::fuse_norm_relu);
  const Arguments arguments{{DNNL_ARG_SRC, reordered(upload(p.inputs[0]), layout)},
                            {DNNL_ARG_MEAN, upload(p.inputs[1])},
                            {DNNL_ARG_VARIANCE, upload(p.inputs[2])},
                            {DNNL_ARG_SCALE, upload(p.inputs[3])},
                            {DNNL_ARG_SHIFT, upload(p.inputs[4])},
                            {DNNL_ARG_DST, y}};
  return run_steps({{norm, arguments}}, y, describe(p.output));
}

Job scale_bytes(const Problem& p) {
  const std::vector<float>& values = p.inputs[0].values;
  const Index size = element_count(p.output);
  const auto x = allocate({{size}, dnnl::memory::data_type::u8, Tag::a});
  std::transform(values.begin(), values.end(), static_cast<std::uint8_t*>(x.get_data_handle()),
                 [](float value) { return static_cast<std::uint8_t>(value); });
  const auto y = allocate(describe({size}));
  dnnl::primitive_attr attributes;
  attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  Step step = reorder_step(x, y, attributes);
  step.arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC] = upload({{1}, {1.0F / 255}});
  return run_steps({step}, y);
}

const Registration idioms("oneDNN", {
                                        {"multiply_add", "binary with a post-op", multiply_with_post_op},
                                        {"broadcast_row_column", "binary with a post-op", multiply_with_post_op},
                                        {"broadcast_row_column", "two binaries", multiply_then_add},
                                        {"broadcast_rgb", "binary with a post-op", multiply_with_post_op},
                                        {"broadcast_rgb", "binary with a post-op, 48 wide", rgb_as_48_channels},
                                        {"exp", "eltwise", exponential},
                                        {"batch_norm_relu", "nchw", batch_norm_relu<Tag::nchw>},
                                        {"batch_norm_relu", "nhwc", batch_norm_relu<Tag::nhwc>},
                                        {"batch_norm_relu", "nChw16c", batch_norm_relu<Tag::nChw16c>},
                                        {"scale_bytes", "reorder with a scale", scale_bytes},
                                    });

}  // namespace
}  // namespace bench::onednn
