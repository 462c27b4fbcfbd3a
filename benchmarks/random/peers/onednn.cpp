// oneDNN takes the operands' strides. Where its fast kernels need row-major ones, a reorder goes first.

#include <algorithm>
#include <map>
#include <optional>

#include "libraries/onednn/primitives.hpp"
#include "random/work.hpp"

namespace bench::random {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using onednn::cpu;
using onednn::inference;
using onednn::Step;

memory memory_of(DType type, std::byte* data, const Shape& shape, const Shape& strides) {
  static const std::map<DType, memory::data_type> types = {{DType::float32, memory::data_type::f32},
                                                           {DType::int32, memory::data_type::s32},
                                                           {DType::uint8, memory::data_type::u8},
                                                           {DType::boolean, memory::data_type::u8}};
  if (!types.contains(type)) throw Unsupported("the element type");
  if (std::ranges::min(strides) < 0) throw Unsupported("a negative stride");
  return {{{shape.begin(), shape.end()}, types.at(type), memory::dims(strides.begin(), strides.end())}, cpu(), data};
}

// `first(x[0], x[1])`, and then `second` with x[2] as a post-op.
Step binary(const std::vector<memory>& x, const memory& y, algorithm first, algorithm second = algorithm::undef) {
  onednn::Arguments arguments = {{DNNL_ARG_SRC_0, x[0]}, {DNNL_ARG_SRC_1, x[1]}, {DNNL_ARG_DST, y}};
  dnnl::post_ops after;
  if (second != algorithm::undef) {
    after.append_binary(second, x[2].get_desc());
    arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = x[2];
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  return {dnnl::binary::primitive_desc(cpu(), first, x[0].get_desc(), x[1].get_desc(), y.get_desc(), attributes),
          arguments};
}

Step scaled_reorder(const memory& x, const memory& y, float scale) {
  dnnl::primitive_attr attributes;
  attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  Step step = onednn::reorder_step(x, y, attributes);
  step.arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC] = onednn::upload({{1}, {scale}});
  return step;
}

std::vector<Step> steps_of(const Work& work, const std::vector<memory>& x, const memory& y) {
  const std::string& op = work.operation;
  const memory::desc from = x[0].get_desc(), to = y.get_desc();
  const onednn::Arguments unary = {{DNNL_ARG_SRC, x[0]}, {DNNL_ARG_DST, y}};
  const auto eltwise = [&](algorithm kind, const memory& source, float alpha = 0, float beta = 0) {
    return Step{dnnl::eltwise_forward::primitive_desc(cpu(), inference, kind, source.get_desc(), to, alpha, beta),
                {{DNNL_ARG_SRC, source}, {DNNL_ARG_DST, y}}};
  };
  const auto reduce = [&](algorithm kind) {
    return Step{dnnl::reduction::primitive_desc(cpu(), kind, from, to, 0, 0), unary};
  };
  if (op == "add") return {binary(x, y, algorithm::binary_add)};
  if (op == "greater") return {binary(x, y, algorithm::binary_gt)};
  if (op == "multiply_add") return {binary(x, y, algorithm::binary_mul, algorithm::binary_add)};
  if (op == "standardize") return {binary(x, y, algorithm::binary_sub, algorithm::binary_div)};
  if (op == "scaled_relu") return {eltwise(algorithm::eltwise_linear, x[0], 2, 1), eltwise(algorithm::eltwise_relu, y)};
  if (op == "exp") return {eltwise(algorithm::eltwise_exp, x[0])};
  if (op == "log") return {eltwise(algorithm::eltwise_log, x[0])};
  if (op == "gated_tanh") return {eltwise(algorithm::eltwise_tanh, x[0]), binary({y, x[1]}, y, algorithm::binary_mul)};
  if (op == "copy" || op == "to_float") return {onednn::reorder_step(x[0], y)};
  if (op == "scale_bytes") return {scaled_reorder(x[0], y, 1.0F / 255)};
  if (op == "sum") return {reduce(algorithm::reduction_sum)};
  if (op == "mean") return {reduce(algorithm::reduction_mean)};
  if (op == "max") return {reduce(algorithm::reduction_max)};
  if (op == "softmax") {
    const auto axis = static_cast<int>(work.axes[0]);
    return {
        {dnnl::softmax_forward::primitive_desc(cpu(), inference, algorithm::softmax_accurate, from, to, axis), unary}};
  }
  if (op == "layer_norm") {
    if (from != to) throw Unsupported("it accepts padded rows, and reads them as if they were dense");
    constexpr auto plain = dnnl::normalization_flags::none;
    return {{dnnl::layer_normalization_forward::primitive_desc(cpu(), inference, from, to, 1e-5F, plain), unary}};
  }
  if (op == "matmul") {
    return {{dnnl::matmul::primitive_desc(cpu(), from, x[1].get_desc(), to),
             {{DNNL_ARG_SRC, x[0]}, {DNNL_ARG_WEIGHTS, x[1]}, {DNNL_ARG_DST, y}}}};
  }
  throw Unsupported("the operation");
}

std::optional<Job> job_of(Work& work, bool reorders) {
  try {
    std::vector<Step> steps;
    std::vector<memory> x;
    for (const Operand& operand : work.operands) {
      x.push_back(memory_of(work.type, work.inputs[x.size()], operand.shape, operand.strides));
      if (!reorders || operand.layout.empty()) continue;
      std::byte* room = work.allocate(work.type, element_count(operand.shape));
      const memory dense = memory_of(work.type, room, operand.shape, row_major_strides(operand.shape));
      steps.push_back(onednn::reorder_step(std::exchange(x.back(), dense), dense));
    }
    if (reorders && steps.empty()) return std::nullopt;
    const memory y = memory_of(work.result_type, work.out, work.output, row_major_strides(work.output));
    for (const Step& step : steps_of(work, x, y)) steps.push_back(step);
    return Job{onednn::run_steps(steps, y).repeat, {}};
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const dnnl::error&) {  // it has no kernel for these layouts
    return std::nullopt;
  }
}

const Offer onednn_steps([](Work& work, Candidates& candidates) {
  if (const auto job = job_of(work, false)) candidates.push_back({"oneDNN", "in place", *job});
  if (const auto job = job_of(work, true)) candidates.push_back({"oneDNN", "after reorders", *job});
});

}  // namespace
}  // namespace bench::random
