// A row with a target belongs to the main table, and one without to the extras, which show
// whether speed holds away from the shapes that were tuned for.

#include "harness/row.hpp"

namespace bench {
namespace {

constexpr double extra = 0;

// The peaks of the narrow types over float's. Without VNNI a product of bytes takes two multiplications.
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
constexpr double int8_peak = 4;
#else
constexpr double int8_peak = 2;
#endif
#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16)
constexpr double bfloat16_peak = 2;
#else
constexpr double bfloat16_peak = 1;
#endif

// The share of a square window's multiplications that Winograd's method needs for a tile of 4x4 outputs: one for each
// input pixel under the tile. For 3x3 at stride 1 that is 36 of 144.
constexpr double winograd_share(int size, int stride) {
  const double along_one_axis = size > stride ? (3.0 * stride + size) / (4.0 * size) : 1;
  return along_one_axis * along_one_axis;
}

Row multiply_add(double target, Index size) {
  const Input operand{{size}};
  return row(target, "multiply_add", {operand, operand, operand}, {size});
}

Row batch_norm_relu(double target, const Shape& nchw) {
  const Input per_channel{{nchw[1]}};
  const Input variance{{nchw[1]}, 0.5, 2};
  return row(target, "batch_norm_relu", {{nchw}, per_channel, variance, per_channel, per_channel}, nchw);
}

Row softmax(double target, const std::string& operation, const Shape& shape) {
  return row(target, operation, {{shape, -4, 4}}, shape);
}

// [m, k] times [k, n], named m x k x n.
Row matmul(double target, const std::string& operation, Index m, Index k, Index n) {
  Row result = row(target, operation, {{{m, k}}, {{k, n}}}, {m, n});
  result.name = operation + "/" + to_string({m, k, n});
  result.flops = 2.0 * static_cast<double>(m * k * n);
  return result;
}

Row matmul_double(double target, Index m, Index k, Index n) {
  Row result = matmul(target, "matmul_double", m, k, n);
  result.tolerance = {.relative = 1e-13};
  result.peak_scale = 0.5;
  result.input_bytes = result.output_bytes = 8;
  return result;
}

// uint8 times constant int8, into int32. The weights have 7 bits, at which a peer without VNNI is exact too.
Row matmul_int8(double target, Index m, Index k, Index n) {
  Row result = matmul(target, "matmul_constant_int8", m, k, n);
  result.inputs = {{{m, k}, 0, 255.5F, true}, {{k, n}, -64, 63.5F, true}};
  result.tolerance = exact;
  result.peak_scale = int8_peak;
  result.input_bytes = 1;
  return result;
}

Row matmul_bfloat16(double target, Index m, Index k, Index n) {
  Row result = matmul(target, "matmul_constant_bfloat16", m, k, n);
  result.tolerance = {.relative = 0x1p-7};  // one place of the result
  result.peak_scale = bfloat16_peak;
  result.input_bytes = result.output_bytes = 2;
  return result;
}

Row matmul_bias_gelu(double target, Index m, Index k, Index n) {
  Row result = matmul(target, "matmul_bias_gelu", m, k, n);
  result.inputs[1] = {{k, n}, -0.1F, 0.1F};  // keeps the sums where GELU bends
  result.inputs.push_back({{n}});
  return result;
}

// The second operand is stored as [n, k].
Row matmul_transposed(double target, Index m, Index k, Index n) {
  Row result = matmul(target, "matmul_transposed", m, k, n);
  result.inputs[1].shape = {n, k};
  return result;
}

Row matmul_batched(double target, Index batch, Index m, Index k, Index n) {
  Row result = row(target, "matmul_batched", {{{batch, m, k}}, {{batch, k, n}}}, {batch, m, n});
  result.name += "x" + std::to_string(n);
  result.flops = 2.0 * static_cast<double>(batch * m * k * n);
  return result;
}

enum class Layout { nhwc, nchw };

// One square image in, one out. Named like conv_nhwc/3x3s2/56x56x64, with the channels last.
Row windowed(double target, const std::string& kind, Layout layout, Index side, Index channels, Index output_channels,
             Window window) {
  const auto image = [layout](Index extent, Index depth) {
    return layout == Layout::nhwc ? Shape{1, extent, extent, depth} : Shape{1, depth, extent, extent};
  };
  const Index output_side = (side + 2 * window.padding - window.size) / window.stride + 1;
  Row result = row(target, kind + (layout == Layout::nhwc ? "_nhwc" : "_nchw"), {{image(side, channels)}},
                   image(output_side, output_channels));
  result.name = result.operation + "/" + to_string({window.size, window.size});
  if (window.stride > 1) result.name.append("s") += std::to_string(window.stride);
  result.name.append("/") += to_string({side, side, channels});
  result.window = window;
  return result;
}

Row conv(double target, Layout layout, Index side, Index channels, Index filters, Window window) {
  const char* kind = window.groups == 1 ? "conv" : "depthwise";
  Row result = windowed(target, kind, layout, side, channels, filters, window);
  const Shape weights{filters, channels / window.groups, window.size, window.size};
  const Index pixels = element_count(result.output) / filters;
  result.name.append("to") += std::to_string(filters);
  result.inputs.push_back({weights});
  result.flops = 2.0 * static_cast<double>(pixels * element_count(weights));
  if (window.groups == 1) result.flops *= winograd_share(window.size, window.stride);
  return result;
}

Row pool(double target, const char* kind, Layout layout, Index side, Index channels, Window window) {
  return windowed(target, kind, layout, side, channels, channels, window);
}

Row scale_bytes(const Shape& shape) {
  Row result = row(extra, "scale_bytes", {{shape, 0, 255}}, shape);
  result.input_bytes = 1;
  return result;
}

std::vector<Row> elementwise_rows() {
  return {
      multiply_add(1.0, 4096),
      multiply_add(1.0, 1 << 24),
      row(1.1, "exp", {{{65536}, -4, 4}}, {65536}),
      row(1.0, "broadcast_row_column", {{{256, 1024}}, {{1024}}, {{256, 1}}}, {256, 1024}),
      row(1.0, "broadcast_rgb", {{{224, 224, 3}}, {{3}}, {{3}}}, {224, 224, 3}),
      batch_norm_relu(1.0, {1, 64, 112, 112}),
      multiply_add(extra, 7),
      multiply_add(extra, 1001),
      scale_bytes({480, 640, 3}),
  };
}

std::vector<Row> activation_rows() {
  const Input x{{65536}, -4, 4};
  return {row(1.0, "tanh", {x}, x.shape), row(1.3, "sigmoid", {x}, x.shape), row(1.1, "gelu", {x}, x.shape)};
}

std::vector<Row> statistics_rows() {
  const Input x{{512, 768}};
  const Input per_column{{768}};
  return {row(1.2, "stddev", {x}, {512}), row(1.4, "layer_norm", {x, per_column, per_column}, x.shape)};
}

std::vector<Row> reduction_rows() {
  const Input square{{1024, 1024}};
  const Tolerance cancelling{.absolute = 0.01};  // a total can be far smaller than its partial sums
  return {
      row(1.0, "sum_all", {square}, {}, cancelling),
      row(1.0, "sum_axis0", {square}, {1024}),
      row(1.0, "sum_axis1", {square}, {1024}),
      softmax(1.1, "softmax", {512, 1024}),
      softmax(1.2, "softmax", {1536, 128}),
      row(extra, "sum_axis1", {{{65536, 3}}}, {65536}),
      row(extra, "sum_of_products", {{{65536}}, {{65536}}}, {}, cancelling),
      row(extra, "max_axis1", {{{512, 1000}}}, {512}, exact),
      row(extra, "argmax_axis1", {{{512, 1000}}}, {512}, exact),
      softmax(extra, "softmax_axis0", {1024, 512}),
  };
}

std::vector<Row> layout_rows() {
  return {
      row(2.0, "transpose", {{{1024, 1024}}}, {1024, 1024}, exact),
      row(1.0, "nchw_to_nhwc", {{{1, 64, 112, 112}}}, {1, 112, 112, 64}, exact),
      row(extra, "transpose", {{{1001, 777}}}, {777, 1001}, exact),
      row(extra, "add_transposed", {{{512, 512}}, {{512, 512}}}, {512, 512}),
      row(extra, "every_second_column", {{{512, 1024}}}, {512, 512}, exact),
  };
}

std::vector<Row> matmul_rows() {
  return {
      matmul(1.3, "matmul_static", 8, 8, 8),   matmul(1.2, "matmul", 32, 32, 32),
      matmul(1.2, "matmul", 64, 64, 64),       matmul(1.0, "matmul", 256, 256, 256),
      matmul(1.1, "matmul", 1024, 1024, 1024), matmul(1.1, "matmul_constant", 128, 768, 3072),
      matmul_bias_gelu(1.1, 128, 768, 3072),   matmul(1.0, "matmul_constant", 1, 768, 3072),
      matmul_batched(1.0, 12, 128, 64, 128),   matmul_double(1.1, 512, 512, 512),
      matmul_int8(1.0, 128, 768, 3072),        matmul_bfloat16(1.0, 128, 768, 3072),
      matmul(extra, "matmul", 5, 7, 3),        matmul(extra, "matmul", 127, 253, 61),
      matmul(extra, "matmul", 4096, 256, 8),   matmul(extra, "matmul", 1, 768, 3072),
      matmul_transposed(extra, 256, 256, 256),
  };
}

std::vector<Row> conv_rows() {
  using enum Layout;
  return {
      conv(3.0, nhwc, 56, 64, 64, {.size = 3, .padding = 1}),
      conv(2.2, nhwc, 14, 256, 256, {.size = 3, .padding = 1}),
      conv(1.0, nhwc, 56, 64, 256, {.size = 1}),
      conv(1.0, nhwc, 224, 3, 64, {.size = 7, .stride = 2, .padding = 3}),
      conv(1.3, nhwc, 56, 128, 128, {.size = 3, .padding = 1, .groups = 128}),
      conv(extra, nhwc, 56, 64, 128, {.size = 3, .stride = 2, .padding = 1}),
      conv(extra, nchw, 56, 64, 64, {.size = 3, .padding = 1}),
      conv(extra, nchw, 512, 1, 1, {.size = 5, .padding = 2}),
  };
}

std::vector<Row> pool_rows() {
  using enum Layout;
  const Window halving{.size = 3, .stride = 2, .padding = 1};
  return {
      pool(1.2, "max_pool", nhwc, 112, 64, halving),
      pool(2.0, "max_pool", nchw, 112, 64, halving),
      pool(extra, "avg_pool", nhwc, 56, 128, {.size = 2, .stride = 2}),
  };
}

std::vector<Row> movement_rows() {
  return {
      row(1.3, "bilinear_nhwc", {{{1, 56, 56, 64}}}, {1, 112, 112, 64}),
      row(8.0, "bilinear_nchw", {{{1, 64, 56, 56}}}, {1, 64, 112, 112}),
  };
}

// `target` is against the same formula in a peer, and may be 0.
Row spelled_out(double built_in_target, double target, const std::string& operation, const std::vector<Input>& inputs) {
  Row result = row(target, operation, inputs, inputs[0].shape);
  result.second_target = built_in_target;
  return result;
}

std::vector<Row> formula_rows() {
  const Input per_channel{{64}};
  const Input variance{{64}, 0.5, 2};
  const Input matrix{{512, 768}};
  const Input per_column{{768}};
  return {
      spelled_out(0.95, 0, "spelled_batch_norm",
                  {{{1, 64, 112, 112}}, per_channel, variance, per_channel, per_channel}),
      spelled_out(0.95, 0, "cancelled_transposes", {matrix, matrix, matrix}),
      spelled_out(0.7, 4.0, "spelled_softmax", {{{512, 1024}, -4, 4}}),
      spelled_out(0.7, 4.0, "spelled_softmax", {{{1536, 128}, -4, 4}}),
      spelled_out(0.7, 4.0, "spelled_layer_norm", {matrix, per_column, per_column}),
      spelled_out(0.7, 4.0, "spelled_standardise", {matrix}),
  };
}

std::vector<Row> debug_rows() {
  const auto of_size = [](Index size) {
    return row(1.0, "multiply_add_debug", {{{size}}, {{size}}, {{size}}}, {size});
  };
  return {of_size(16), of_size(4096), of_size(1 << 20)};
}

struct Network {
  Input input;
  Shape output;
  Tolerance tolerance;
  double products;            // the multiply-adds of its convolutions and matmuls, by the direct method
  double saved_products = 0;  // how many of them Winograd's method saves
};

Network classifier(double products, double saved_products = 0) {
  return {{{1, 3, 224, 224}, -2, 2}, {1, 1000}, {.relative = 0, .absolute = 1e-3}, products, saved_products};
}

// Both ResNets have a 7x7 stem, thirteen 3x3 layers of stride 1 with equally many products, and three of stride 2.
Network resnet(double products, double strided_over_plain) {
  constexpr double stem = 112.0 * 112 * 64 * 3 * 49;
  constexpr double plain = 56.0 * 56 * 64 * 64 * 9;
  return classifier(products, stem * (1 - winograd_share(7, 2)) + 13 * plain * (1 - winograd_share(3, 1)) +
                                  3 * strided_over_plain * plain * (1 - winograd_share(3, 2)));
}

Network resnet18() { return resnet(1814e6, 0.5); }

Network minilm() {
  constexpr double per_token_and_layer = 4 * 384 * 384 + 2 * 384 * 1536 + 2 * 128 * 384;
  const Input token_ids{.shape = {1, 128}, .low = 1000, .high = 30000, .whole = true};
  return {token_ids, {1, 128, 384}, {.relative = 0, .absolute = 1e-4}, 6 * 128 * per_token_and_layer};
}

// `target` is against ONNX Runtime, and `second_target` against the fastest of the other peers.
Row model(double target, const std::string& name, const Network& network, double second_target = 0) {
  Row result = row(target, name, {network.input}, network.output, network.tolerance);
  result.flops = 2 * (network.products - network.saved_products);
  result.second_target = second_target;
  return result;
}

Row model_int8(double target, const std::string& name, Network network) {
  network.saved_products = 0;
  Row result = model(target, name, network);
  result.peak_scale = int8_peak;
  return result;
}

// The input, then each layer's weights and bias. There is a relu between layers.
Row mlp() {
  Row result = model(5.0, "mlp", {{{1, 64}}, {1, 10}, {}, 64 * (64 + 64 + 10)}, 1.2);
  result.name = "mlp/64-64-64-10";
  for (const Index width : {64, 64, 10}) result.inputs.insert(result.inputs.end(), {{{64, width}}, {{width}}});
  return result;
}

std::vector<Row> model_rows() { return {model(2.0, "resnet18", resnet18()), model(1.3, "minilm", minilm()), mlp()}; }

// Only their limits are measured in C++. tools/weft_dev/bench_onnx.py times them.
std::vector<Row> onnx_rows() {
  return {
      model(2.0, "resnet18_onnx", resnet18(), 1.5),      model(1.4, "resnet50_onnx", resnet(4089e6, 1)),
      model(1.5, "mobilenetv2_onnx", classifier(301e6)), model(1.3, "minilm_onnx", minilm()),
      model_int8(1.25, "resnet18_int8", resnet18()),     model_int8(1.7, "minilm_int8", minilm()),
  };
}

std::vector<Row> startup_rows() {
  Row result = model(2.0, "resnet18_first_result", resnet18());
  result.cold = true;
  return {result};
}

}  // namespace

std::vector<Family> families() {
  std::vector<Family> all{{"elementwise", elementwise_rows()},
                          {"activation", activation_rows()},
                          {"reduction", reduction_rows()},
                          {"statistics", statistics_rows()},
                          {"layout", layout_rows()},
                          {"matmul", matmul_rows()},
                          {"conv", conv_rows()},
                          {"pool", pool_rows()},
                          {"movement", movement_rows()},
                          {"formulas", formula_rows()},
                          {"debug", debug_rows()},
                          {"model", model_rows()},
                          {"onnx", onnx_rows()},
                          {"startup", startup_rows()}};
  for (const Family& family : operator_families()) all.push_back(family);
  return all;
}

}  // namespace bench
