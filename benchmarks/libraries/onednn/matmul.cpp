#include "harness/buffer.hpp"
#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

Job multiply(const Problem& p, const dnnl::memory& b, const dnnl::memory::desc& wanted_b) {
  const auto a = upload(p.inputs[0]);
  const auto y = allocate(describe(p.output));
  const dnnl::matmul::primitive_desc matmul(cpu(), a.get_desc(), wanted_b, y.get_desc());
  const auto weights = reordered(b, matmul.weights_desc());
  return run_steps({{matmul, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, y}}}}, y);
}

Job plain(const Problem& p) {
  const auto b = upload(p.inputs[1]);
  return multiply(p, b, b.get_desc());
}

template <Tag Format>
Job reordered_weights(const Problem& p) {
  return multiply(p, upload(p.inputs[1]), describe(p.inputs[1].shape, Format));
}

using Type = dnnl::memory::data_type;

template <Type X, Type W, Type Y>
Job narrow_packed(const Problem& p) {
  const auto typed = [](const Shape& shape, Type type, Tag format) {
    return dnnl::memory::desc({shape.begin(), shape.end()}, type, format);
  };
  const auto x = reordered(upload(p.inputs[0]), typed(p.inputs[0].shape, X, Tag::ab));
  const auto y = allocate(typed(p.output, Y, Tag::ab));
  const dnnl::matmul::primitive_desc matmul(cpu(), x.get_desc(), typed(p.inputs[1].shape, W, Tag::any), y.get_desc(),
                                            {}, true);
  if (!matmul) throw Unsupported("not for this type on this processor");
  const auto w = reordered(upload(p.inputs[1]), matmul.weights_desc());
  return run_steps({{matmul, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}}}}, y, describe(p.output));
}

Job transposed(const Problem& p) {
  const Shape& stored = p.inputs[1].shape;
  const auto b = upload(p.inputs[1], describe({stored[1], stored[0]}, Tag::ba));
  return multiply(p, b, b.get_desc());
}

Job inner_product(const Problem& p) {
  const Shape outputs_first{p.inputs[1].shape[1], p.inputs[1].shape[0]};
  const auto x = upload(p.inputs[0]);
  const auto y = allocate(describe(p.output));
  const dnnl::inner_product_forward::primitive_desc layer(cpu(), inference, x.get_desc(),
                                                          describe(outputs_first, Tag::any), y.get_desc());
  const auto w = reordered(upload(p.inputs[1], describe(outputs_first, Tag::ba)), layer.weights_desc());
  return run_steps({{layer, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}}}}, y);
}

Job with_bias_and_gelu(const Problem& p) {
  const auto x = upload(p.inputs[0]);
  const auto bias = upload(p.inputs[2], describe({1, p.output[1]}));
  const auto y = allocate(describe(p.output));
  dnnl::post_ops gelu;
  gelu.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(gelu);
  const dnnl::matmul::primitive_desc matmul(cpu(), x.get_desc(), describe(p.inputs[1].shape, Tag::any), bias.get_desc(),
                                            y.get_desc(), attributes);
  const auto w = reordered(upload(p.inputs[1]), matmul.weights_desc());
  return run_steps({{matmul, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y}}}}, y);
}

template <char TransposeB>
Job sgemm(const Problem& p) {
  const Buffer<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  const Index m = p.output[0];
  const Index n = p.output[1];
  const Index k = p.inputs[0].shape[1];
  const Index b_step = p.inputs[1].shape[1];
  return make_job(Buffer<>(p.output), [=](auto& y) {
    dnnl::sgemm('N', TransposeB, m, n, k, 1, a.data(), k, b.data(), b_step, 0, y.data(), n);
  });
}

Job no_double(const Problem&) { throw Unsupported("no double precision on the CPU"); }

const Registration idioms(
    "oneDNN",
    {
        {"matmul", "matmul", plain},
        {"matmul", "sgemm", sgemm<'N'>},
        {"matmul_static", "matmul", plain},
        {"matmul_static", "sgemm", sgemm<'N'>},
        {"matmul_constant", "matmul, packed weights", reordered_weights<Tag::any>},
        {"matmul_constant", "matmul, transposed weights", reordered_weights<Tag::ba>},
        {"matmul_constant", "inner product, packed weights", inner_product},
        {"matmul_constant", "sgemm", sgemm<'N'>},
        {"matmul_constant_int8", "matmul, packed weights", narrow_packed<Type::u8, Type::s8, Type::s32>},
        {"matmul_constant_bfloat16", "matmul, packed weights", narrow_packed<Type::bf16, Type::bf16, Type::bf16>},
        {"matmul_bias_gelu", "matmul with a post-op, packed weights", with_bias_and_gelu},
        {"matmul_batched", "matmul", plain},
        {"matmul_transposed", "matmul", transposed},
        {"matmul_transposed", "sgemm", sgemm<'T'>},
        {"matmul_double", "matmul", no_double},
    });

}  // namespace
}  // namespace bench::onednn
