#pragma once

#include <weft/weft.hpp>

weft::Tensor<float, 1> make_wide(const weft::Constant<float, 2>& weights);

/// Touches every type that both files share. It returns 1.
static float exercise(const weft::Constant<float, 2>& weights) {
  weft::Tensor<float, 2> x = weft::ones({8, 20});
  weft::Tensor<float, 2> copy = x;
  copy = x;
  copy = weft::eval(x + 0);
  const weft::Shaped<float, 2> small = {1, 1};
  const weft::View<float, 2> view(x.data(), {8, 20});
  x(weft::range(0, 2), weft::whole) = view(weft::range(2, 4)) * small(0);
  for (float& value : weft::transpose(copy)) value = weft::float16(value);
  const auto pooled = weft::max_pool(weft::reshape(copy, {1, 1, 8, 20}), {.window = 2});
  return weft::mean(weft::matmul(x, weights)).item() / 20 * weft::max(pooled).item();
}
