#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

using dnnl::algorithm;
using Flags = dnnl::normalization_flags;
using Type = dnnl::memory::data_type;

constexpr float epsilon = 1e-5F;

dnnl::memory::desc typed(const Shape& shape, Type type) {
  return {{shape.begin(), shape.end()}, type, describe(shape).get_strides()};
}

Idiom eltwise(const char* operation, algorithm kind, float alpha = 0, float beta = 0) {
  return {operation, "eltwise", [=](const Problem& p) {
            const auto x = upload(p.inputs[0]);
            const auto y = allocate(x.get_desc());
            const dnnl::eltwise_forward::primitive_desc map(cpu(), inference, kind, x.get_desc(), y.get_desc(), alpha,
                                                            beta);
            return run_steps({{map, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
          }};
}

Job prelu(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const auto w = upload(p.inputs[1], describe({1, p.output[1], 1, 1}));
  const auto y = allocate(x.get_desc());
  const dnnl::prelu_forward::primitive_desc map(cpu(), inference, x.get_desc(), w.get_desc(), y.get_desc());
  return run_steps({{map, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}}}}, y);
}

template <Type From, Type To>
Job convert(const Problem& p) {
  const auto y = allocate(typed(p.output, To));
  return run_steps({reorder_step(reordered(upload(p.inputs[0]), typed(p.output, From)), y)}, y, describe(p.output));
}

template <Type Element>
Job add(const Problem& p) {
  const auto layout = typed(p.output, Element);
  const auto y = allocate(layout);
  const dnnl::binary::primitive_desc sum(cpu(), algorithm::binary_add, layout, layout, layout, {}, true);
  if (!sum) throw Unsupported("not for this type on this processor");
  const Arguments arguments{{DNNL_ARG_SRC_0, reordered(upload(p.inputs[0]), layout)},
                            {DNNL_ARG_SRC_1, reordered(upload(p.inputs[1]), layout)},
                            {DNNL_ARG_DST, y}};
  return run_steps({{sum, arguments}}, y, describe(p.output));
}

Job concat(const Problem& p) {
  const auto a = upload(p.inputs[0]);
  const auto b = upload(p.inputs[1]);
  const auto y = allocate(describe(p.output));
  const dnnl::concat::primitive_desc join(cpu(), y.get_desc(), 1, {a.get_desc(), b.get_desc()});
  return run_steps({{join, {{DNNL_ARG_MULTIPLE_SRC, a}, {DNNL_ARG_MULTIPLE_SRC + 1, b}, {DNNL_ARG_DST, y}}}}, y);
}

dnnl::memory::desc image(const Shape& stored, Tag format) { return describe(image_extents(stored, format), format); }

template <algorithm Kind, Tag Format>
Job resample(const Problem& p) {
  const auto x = upload(p.inputs[0], image(p.inputs[0].shape, Format));
  const auto y = allocate(image(p.output, Format));
  const dnnl::resampling_forward::primitive_desc resize(cpu(), inference, Kind, x.get_desc(), y.get_desc());
  return run_steps({{resize, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
}

// An NCHW row measures what that layout costs, so there the reorders are timed.
template <Tag Format>
Job deconvolution(const Problem& p) {
  const auto x = upload(p.inputs[0], image(p.inputs[0].shape, Format));
  const auto y = allocate(image(p.output, Format));
  const auto inner = [](const dnnl::memory& stored) {
    return Format == Tag::nhwc ? stored : allocate({stored.get_desc().get_dims(), Type::f32, Tag::nhwc});
  };
  const auto source = inner(x);
  const auto destination = inner(y);
  const Shape& filters = p.inputs[1].shape;
  const dnnl::deconvolution_forward::primitive_desc conv(cpu(), inference, algorithm::deconvolution_direct,
                                                         source.get_desc(), describe(filters, Tag::any),
                                                         destination.get_desc(), {2, 2}, {1, 1}, {1, 1});
  const auto w = reordered(upload(p.inputs[1], describe(filters, Tag::iohw)), conv.weights_desc());
  const Step step{conv, {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, destination}}};
  if (Format == Tag::nhwc) return run_steps({step}, y);
  return run_steps({reorder_step(x, source), step, reorder_step(destination, y)}, y);
}

Job log_softmax(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const auto y = allocate(x.get_desc());
  const dnnl::softmax_forward::primitive_desc softmax(cpu(), inference, algorithm::softmax_log, x.get_desc(),
                                                      y.get_desc(), 1);
  return run_steps({{softmax, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}}, y);
}

Job normalise(const Problem& p, const dnnl::primitive_desc_base& norm) {
  const auto y = allocate(describe(p.output));
  Arguments arguments{{DNNL_ARG_SRC, upload(p.inputs[0])}, {DNNL_ARG_SCALE, upload(p.inputs[1])}, {DNNL_ARG_DST, y}};
  if (p.inputs.size() > 2) arguments[DNNL_ARG_SHIFT] = upload(p.inputs[2]);
  return run_steps({{norm, arguments}}, y);
}

template <Flags Variant>
Job layer_norm(const Problem& p) {
  const auto layout = describe(p.output);
  return normalise(p, dnnl::layer_normalization_forward::primitive_desc(cpu(), inference, layout, layout, epsilon,
                                                                        Flags::use_scale | Variant));
}

Job group_norm(const Problem& p) {
  const auto layout = describe(p.output);
  return normalise(p, dnnl::group_normalization_forward::primitive_desc(cpu(), inference, layout, layout, 8, epsilon,
                                                                        Flags::use_scale | Flags::use_shift));
}

template <Type From, Type To>
Job matmul(const Problem& p) {
  const auto a = reordered(upload(p.inputs[0]), typed(p.inputs[0].shape, From));
  const auto b = reordered(upload(p.inputs[1]), typed(p.inputs[1].shape, From));
  const auto y = allocate(typed(p.output, To));
  const dnnl::matmul::primitive_desc product(cpu(), a.get_desc(), b.get_desc(), y.get_desc(), {}, true);
  if (!product) throw Unsupported("not for this type on this processor");
  return run_steps({{product, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, y}}}}, y, describe(p.output));
}

const Registration idioms("oneDNN",
                          {
                              eltwise("tanh", algorithm::eltwise_tanh),
                              eltwise("sigmoid", algorithm::eltwise_logistic),
                              eltwise("gelu", algorithm::eltwise_gelu_erf),
                              eltwise("gelu_tanh", algorithm::eltwise_gelu_tanh),
                              eltwise("elu", algorithm::eltwise_elu, 1),
                              eltwise("leaky_relu", algorithm::eltwise_relu, 0.01F),
                              eltwise("silu", algorithm::eltwise_swish, 1),
                              eltwise("softplus", algorithm::eltwise_soft_relu, 1),
                              eltwise("hardswish", algorithm::eltwise_hardswish, 1.0F / 6, 0.5F),
                              eltwise("hardsigmoid", algorithm::eltwise_hardsigmoid, 1.0F / 6, 0.5F),
                              eltwise("log", algorithm::eltwise_log),
                              eltwise("fabs", algorithm::eltwise_abs),
                              eltwise("roundeven", algorithm::eltwise_round),
                              eltwise("rint", algorithm::eltwise_round),
                              eltwise("square", algorithm::eltwise_square),
                              {"prelu", "prelu", prelu},
                              {"to_float16", "reorder", convert<Type::f32, Type::f16>},
                              {"from_float16", "reorder", convert<Type::f16, Type::f32>},
                              {"to_bfloat16", "reorder", convert<Type::f32, Type::bf16>},
                              {"from_bfloat16", "reorder", convert<Type::bf16, Type::f32>},
                              {"add_float16", "binary", add<Type::f16>},
                              {"add_bfloat16", "binary", add<Type::bf16>},
                              {"concat", "concat", concat},
                              {"bilinear_nchw", "resampling", resample<algorithm::resampling_linear, Tag::nchw>},
                              {"bilinear_nhwc", "resampling", resample<algorithm::resampling_linear, Tag::nhwc>},
                              {"nearest_nchw", "resampling", resample<algorithm::resampling_nearest, Tag::nchw>},
                              {"nearest_nhwc", "resampling", resample<algorithm::resampling_nearest, Tag::nhwc>},
                              {"conv_transpose_nchw", "between two reorders", deconvolution<Tag::nchw>},
                              {"conv_transpose_nhwc", "deconvolution", deconvolution<Tag::nhwc>},
                              {"log_softmax", "softmax", log_softmax},
                              {"layer_norm", "layer normalization", layer_norm<Flags::use_shift>},
                              {"rms_norm", "layer normalization", layer_norm<Flags::rms_norm>},
                              {"group_norm", "group normalization", group_norm},
                              {"matmul_int8", "matmul", matmul<Type::s8, Type::s32>},
                              {"matmul_bfloat16", "matmul", matmul<Type::bf16, Type::bf16>},
                          });

}  // namespace
}  // namespace bench::onednn
