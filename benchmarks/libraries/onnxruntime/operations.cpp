// The main table in ONNX Runtime, as models of one node or a few.

#include "libraries/onnxruntime/session.hpp"

namespace bench::onnxruntime {
namespace {

// The first `variable` operands are the model's inputs, and the others constants.
template <class T = float>
Idiom one_node(const char* operation, const char* type, std::size_t variable = 1,
               const std::vector<Attribute>& attributes = {}, const char* domain = "") {
  return {operation, type, [=](const Problem& p) {
            ModelBuilder m;
            std::vector<std::string> operands;
            operands.reserve(p.inputs.size());
            for (const Array& x : p.inputs)
              operands.push_back(operands.size() < variable ? m.input<T>(x) : m.constant<T>(x));
            m.node(type, operands, attributes, domain);
            return m.job<T>(p.output);
          }};
}

Job multiply_add(const Problem& p) {
  ModelBuilder m;
  m.node("Add", {m.node("Mul", {m.input(p.inputs[0]), m.input(p.inputs[1])}), m.input(p.inputs[2])});
  return m.job(p.output);
}

// Its loops are vectorised along the last axis, so the three channels' factors are repeated along a row of pixels.
Job rgb(const Problem& p) {
  const Shape rows{p.output[0], p.output[1] * p.output[2]};
  const auto repeated = [&](const Array& array) {
    Array result{{rows[1]}, {}};
    for (Index i = 0; i < p.output[1]; ++i)
      result.values.insert(result.values.end(), array.values.begin(), array.values.end());
    return result;
  };
  return multiply_add({{{rows, p.inputs[0].values}, repeated(p.inputs[1]), repeated(p.inputs[2])}, rows, {}});
}

Job batch_norm_relu(const Problem& p) {
  ModelBuilder m;
  const auto parameter = [&](std::size_t i) { return m.constant(p.inputs[i]); };
  m.node("Relu", {m.node("BatchNormalization",
                         {m.input(p.inputs[0]), parameter(3), parameter(4), parameter(1), parameter(2)})});
  return m.job(p.output);
}

template <int... Axes>
Job sum(const Problem& p) {
  ModelBuilder m;
  m.node("ReduceSum", {m.input(p.inputs[0]), m.constant<std::int64_t>({{sizeof...(Axes)}, {Axes...}})},
         {{"keepdims", 0}});
  return m.job(p.output);
}

Job stddev(const Problem& p) {
  ModelBuilder m;
  const auto x = m.input(p.inputs[0]);
  const auto centred = m.node("Sub", {x, m.node("ReduceMean", {x}, {{"axes", Integers{1}}})});
  m.node("Sqrt", {m.node("ReduceMean", {m.node("Mul", {centred, centred})}, {{"axes", Integers{1}}, {"keepdims", 0}})});
  return m.job(p.output);
}

Job matmul_bias_gelu(const Problem& p) {
  ModelBuilder m;
  const auto product = m.node("MatMul", {m.input(p.inputs[0]), m.constant(p.inputs[1])});
  m.node("BiasGelu", {product, m.constant(p.inputs[2])}, {}, ModelBuilder::contributed);
  return m.job(p.output);
}

Job matmul_int8(const Problem& p) {
  ModelBuilder m;
  m.node("MatMulInteger", {m.input<std::uint8_t>(p.inputs[0]), m.constant<std::int8_t>(p.inputs[1])});
  return m.job<std::int32_t>(p.output);
}

Job no_bfloat16(const Problem&) { throw Unsupported("no bfloat16 MatMul on the CPU"); }

std::vector<Attribute> sliding(const Window& w) {
  return {{"kernel_shape", Integers(2, w.size)}, {"strides", Integers(2, w.stride)}, {"pads", Integers(4, w.padding)}};
}

std::vector<Attribute> convolving(const Window& w) {
  std::vector<Attribute> attributes = sliding(w);
  attributes.push_back({"group", w.groups});
  return attributes;
}

// What a spatial operation adds to a model, given an NCHW image.
using Layer = std::string (*)(ModelBuilder&, const std::string&, const Problem&);

std::string conv(ModelBuilder& m, const std::string& x, const Problem& p) {
  return m.node("Conv", {x, m.constant(p.inputs[1])}, convolving(p.window));
}

std::string max_pool(ModelBuilder& m, const std::string& x, const Problem& p) {
  return m.node("MaxPool", {x}, sliding(p.window));
}

std::string bilinear(ModelBuilder& m, const std::string& x, const Problem&) {
  return m.node("Resize", {x, "", m.constant({{4}, {1, 1, 2, 2}})}, {{"mode", "linear"}});
}

// The optimiser moves to its blocked layout and back, and both reorders are timed.
template <Layer Add>
Job nchw(const Problem& p) {
  ModelBuilder m;
  Add(m, m.input(p.inputs[0]), p);
  return m.job(p.output);
}

// It folds the transposes into those reorders.
template <Layer Add>
Job nhwc(const Problem& p) {
  ModelBuilder m;
  const auto x = m.node("Transpose", {m.input(p.inputs[0])}, {{"perm", Integers{0, 3, 1, 2}}});
  m.node("Transpose", {Add(m, x, p)}, {{"perm", Integers{0, 2, 3, 1}}});
  return m.job(p.output);
}

// The channels in a block of its own layout; 0 where that is not known here.
#if defined(__AVX512F__)
constexpr Index block = 16;
#elif defined(__AVX__)
constexpr Index block = 8;
#else
constexpr Index block = 0;
#endif

// Each run of [rows, columns, inner] elements becomes [columns, rows, inner].
template <class T>
std::vector<T> swapped(const std::vector<T>& x, Index rows, Index columns, Index inner = 1) {
  std::vector<T> y(x.size());
  for (Index i = 0; i < static_cast<Index>(x.size()) / inner; ++i) {
    const Index within = i % (rows * columns);
    const Index place = i - within + within % columns * rows + within / columns;
    std::copy_n(x.begin() + i * inner, inner, y.begin() + place * inner);
  }
  return y;
}

// Its kernels take [O/block, I/block, H, W, block of I, block of O], or with few inputs [O/block, I, H, W, block of O].
std::string blocked_conv(ModelBuilder& m, const std::string& x, const Problem& p) {
  Array w = p.inputs[1];
  const Index taps = w.shape[2] * w.shape[3];
  w.values = swapped(w.values, block, w.shape[1] * taps);
  if (w.shape[1] >= block) w.values = swapped(w.values, block, taps, block);
  return m.node("Conv", {x, m.constant(w)}, convolving(p.window), ModelBuilder::blocked);
}

std::string blocked_max_pool(ModelBuilder& m, const std::string& x, const Problem& p) {
  return m.node("MaxPool", {x}, sliding(p.window), ModelBuilder::blocked);
}

std::string blocked_bilinear(ModelBuilder& m, const std::string& x, const Problem&) {
  return m.node(
      "Upsample", {x},
      {{"scales", Integers{1, 1, 2, 2}}, {"mode", "linear"}, {"coordinate_transformation_mode", "half_pixel"}},
      ModelBuilder::blocked);
}

// As inside a network, where the neighbouring layers share the blocked layout: no reorder is timed.
template <Layer Add>
Job in_blocks(const Problem& p) {
  const Shape& in = p.inputs[0].shape;
  const Shape& out = p.output;
  const Index in_block = in[3] < block ? 1 : block;  // a first layer reads NCHW
  if (block == 0 || in[3] % in_block != 0 || out[3] % block != 0) throw Unsupported("the channels fill no blocks");
  ModelBuilder m;
  const auto values = swapped(p.inputs[0].values, in[1] * in[2], in[3] / in_block, in_block);
  Add(m, m.input({{in[0], in[3], in[1], in[2]}, values}), p);
  Job job = m.job({out[0], out[3], out[1], out[2]});
  job.result = [out, result = job.result] { return swapped(result(), out[3] / block, out[1] * out[2], block); };
  return job;
}

const Registration idioms("ONNX Runtime",
                          {
                              {"multiply_add", "Mul, Add", multiply_add},
                              {"broadcast_row_column", "Mul, Add", multiply_add},
                              {"broadcast_rgb", "Mul, Add on rows of pixels", rgb},
                              one_node("exp", "Exp"),
                              one_node("tanh", "Tanh"),
                              one_node("sigmoid", "Sigmoid"),
                              one_node("gelu", "Gelu", 1, {}, ModelBuilder::contributed),
                              {"batch_norm_relu", "BatchNormalization, Relu", batch_norm_relu},
                              {"sum_all", "ReduceSum", sum<0, 1>},
                              {"sum_axis0", "ReduceSum", sum<0>},
                              {"sum_axis1", "ReduceSum", sum<1>},
                              {"stddev", "two ReduceMeans", stddev},
                              one_node("softmax", "Softmax"),
                              one_node("layer_norm", "LayerNormalization"),
                              one_node("transpose", "Transpose"),
                              one_node("nchw_to_nhwc", "Transpose", 1, {{"perm", Integers{0, 2, 3, 1}}}),
                              one_node("matmul", "MatMul", 2),
                              one_node("matmul_static", "MatMul", 2),
                              one_node("matmul_batched", "MatMul", 2),
                              one_node<double>("matmul_double", "MatMul", 2),
                              one_node("matmul_constant", "MatMul"),
                              {"matmul_bias_gelu", "MatMul, BiasGelu", matmul_bias_gelu},
                              {"matmul_constant_int8", "MatMulInteger", matmul_int8},
                              {"matmul_constant_bfloat16", "MatMul", no_bfloat16},
                              {"conv_nhwc", "between transposes", nhwc<conv>},
                              {"conv_nhwc", "in its blocked layout", in_blocks<blocked_conv>},
                              {"depthwise_nhwc", "in its blocked layout", in_blocks<blocked_conv>},
                              {"conv_nchw", "Conv", nchw<conv>},
                              {"max_pool_nhwc", "in its blocked layout", in_blocks<blocked_max_pool>},
                              {"max_pool_nchw", "MaxPool", nchw<max_pool>},
                              {"bilinear_nhwc", "between transposes", nhwc<bilinear>},
                              {"bilinear_nhwc", "in its blocked layout", in_blocks<blocked_bilinear>},
                              {"bilinear_nchw", "Resize", nchw<bilinear>},
                          });

}  // namespace
}  // namespace bench::onnxruntime
