#pragma once

#include <optional>
#include <string>
#include <vector>
#include <weft/io/safetensors.hpp>
#include <weft/weft.hpp>

/// A convolution with the batch norm after it folded into its weights and bias.
struct ConvNorm {
  weft::Constant<float, 4> weights;
  weft::Constant<float, 1> bias;
  int stride;

  ConvNorm(const weft::Safetensors& file, const std::string& conv, const std::string& norm, int step) : stride(step) {
    const auto parameter = [&](const char* name) { return file.at(norm + name).as<float, 1>(); };
    const auto scale = weft::eval(parameter(".weight") / weft::sqrt(parameter(".running_var") + 1e-5));
    weights = weft::constant(file.at(conv + ".weight").as<float, 4>() * weft::reshape(scale, {-1, 1, 1, 1}));
    bias = weft::constant(parameter(".bias") - parameter(".running_mean") * scale);
  }

  auto operator()(const auto& x) const {
    return weft::conv<weft::channels_last>(x, weights, bias, {.stride = stride, .padding = weights.shape()[2] / 2});
  }
};

/// Two convolutions and a shortcut around them. Each `eval` is one kernel: the sums and the relu happen in registers.
struct Block {
  ConvNorm first, second;
  std::optional<ConvNorm> shortcut;

  Block(const weft::Safetensors& file, const std::string& name, int stride)
      : first(file, name + ".conv1", name + ".bn1", stride), second(file, name + ".conv2", name + ".bn2", 1) {
    if (stride > 1) shortcut.emplace(file, name + ".downsample.0", name + ".downsample.1", stride);
  }

  auto operator()(const auto& x) const {
    const auto hidden = weft::eval(weft::relu(first(x)));
    if (shortcut) return weft::eval(weft::relu(second(hidden) + (*shortcut)(x)));
    return weft::eval(weft::relu(second(hidden) + x));
  }
};

/// ResNet-18, with the parameter names of torchvision and timm.
class ResNet18 {
 public:
  explicit ResNet18(const weft::Safetensors& file)
      : stem_(file, "conv1", "bn1", 2),
        classes_(file.at("fc.weight").as<float, 2>()),
        class_bias_(file.at("fc.bias").as<float, 1>()) {
    for (int stage = 1; stage <= 4; ++stage) {
      const std::string name = "layer" + std::to_string(stage);
      blocks_.emplace_back(file, name + ".0", stage == 1 ? 1 : 2);
      blocks_.emplace_back(file, name + ".1", 1);
    }
  }

  /// From normalised images [N, 3, H, W] to logits [N, 1000].
  auto operator()(const auto& images) const {
    const auto features = weft::relu(stem_(weft::permute(images, {0, 2, 3, 1})));
    auto x = weft::eval(weft::max_pool<weft::channels_last>(features, {.window = 3, .stride = 2, .padding = 1}));
    for (const Block& block : blocks_) x = block(x);
    return weft::eval(weft::matmul(weft::mean(x, {1, 2}), weft::transpose(classes_)) + class_bias_);
  }

 private:
  ConvNorm stem_;
  std::vector<Block> blocks_;
  weft::Constant<float, 2> classes_;
  weft::Constant<float, 1> class_bias_;
};
