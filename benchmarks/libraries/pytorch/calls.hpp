// PyTorch through ATen. A step assigns to `y` where ATen has no form that writes into a given tensor, or has one that
// only copies from the allocating form.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "harness/registry.hpp"

namespace bench::pytorch {

using at::Tensor;

struct Types {
  at::ScalarType output = at::kFloat;
  at::ScalarType inputs = output;
  at::ScalarType last_input = inputs;
  bool channels_last = false;
};

constexpr Types nhwc{.channels_last = true};

// The output, the inputs, and spare tensors for further outputs, which the first call sizes.
struct Operands {
  Tensor y;
  std::vector<Tensor> x;
  Tensor spare;
  Tensor spare_indices;
  Window window;
};

inline std::vector<std::int64_t> extents(const Shape& shape) { return {shape.begin(), shape.end()}; }

inline Operands upload(const Problem& p, Types types) {
  Operands operands{
      at::zeros(extents(p.output), types.output), {}, at::zeros({0}), at::zeros({0}, at::kLong), p.window};
  for (const Array& input : p.inputs) {
    const Tensor values = at::zeros(extents(input.shape));
    std::copy(input.values.begin(), input.values.end(), values.data_ptr<float>());
    operands.x.push_back(values.to(&input == &p.inputs.back() ? types.last_input : types.inputs));
  }
  if (types.channels_last) {
    operands.y = operands.y.permute({0, 3, 1, 2});
    operands.x[0] = operands.x[0].permute({0, 3, 1, 2});
    operands.x.back() = operands.x.back().contiguous(at::MemoryFormat::ChannelsLast);
  }
  return operands;
}

using Step = std::function<void(Operands&)>;

// `setup` runs once, before the timing.
inline Idiom idiom(const char* operation, const char* name, const Step& setup, const Step& step, Types types = {}) {
  const auto prepare = [setup, step, types](const Problem& p) {
    static const c10::InferenceMode without_autograd;
    const auto operands = std::make_shared<Operands>(upload(p, types));
    if (setup) setup(*operands);
    const auto repeat = [step, operands](std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) step(*operands);
    };
    const auto result = [operands, types] {
      const Tensor dense = operands->y.to_dense();
      const Tensor y = (types.channels_last ? dense.permute({0, 2, 3, 1}) : dense).to(at::kDouble).contiguous();
      return std::vector<double>(y.data_ptr<double>(), y.data_ptr<double>() + y.numel());
    };
    return Job{repeat, result};
  };
  return {operation, name, prepare};
}

inline Idiom call(const char* operation, const Step& step, Types types = {}) {
  return idiom(operation, "ATen", {}, step, types);
}

inline Idiom unary(const char* operation, Tensor& (*function)(Tensor&, const Tensor&), Types types = {}) {
  return call(
      operation, [function](Operands& o) { function(o.y, o.x[0]); }, types);
}

inline Idiom binary(const char* operation, Tensor& (*function)(Tensor&, const Tensor&, const Tensor&),
                    Types types = {}) {
  return call(
      operation, [function](Operands& o) { function(o.y, o.x[0], o.x[1]); }, types);
}

}  // namespace bench::pytorch
