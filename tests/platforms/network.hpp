#pragma once

#include <weft/graph.hpp>

#include "support/expect.hpp"

namespace support {

/// A convolution, a pool and a product, on images of 16 channels and any size. Its numbers are whole.
inline weft::Graph small_network() {
  using weft::Integers;
  weft::Graph graph;
  const weft::ValueId image = graph.add_input("image", {weft::DType::float32, {weft::dyn, 16, weft::dyn, weft::dyn}});
  const weft::ValueId filters = graph.add_constant(expect::small_integers({16, 16, 3, 3}, 1));
  const weft::ValueId features = graph.add("conv", {image, filters}, {{"padding", Integers{1}}});
  const weft::ValueId pooled = graph.add("max_pool", {graph.add("relu", {features})}, {{"window", Integers{2}}});
  const weft::ValueId largest = graph.add("max", {pooled}, {{"axes", Integers{2, 3}}});
  graph.add_output("logits", graph.add("matmul", {largest, graph.add_constant(expect::small_integers({16, 5}, 2))}));
  return graph;
}

inline expect::Values logits_of(const weft::Executor& run, const weft::Tensor<float, 4>& image) {
  return expect::values_of(run({{"image", image}})[0].as<float, 2>());
}

}  // namespace support
