// A convolution, a matmul, a broadcast and a softmax.

#include <weft/weft.hpp>

#include "compile_time/elements.hpp"

using Image = weft::Tensor<float, 4>;
using Matrix = weft::Tensor<float, 2>;
using Vector = weft::Tensor<float, 1>;

void network(Matrix& y, const Image& image, const Image& filters, const Matrix& weights, const Vector& scale,
             const Vector& shift) {
  const Image features = weft::conv<weft::channels_last>(image, filters, {.padding = 1});
  const Matrix x = weft::matmul(weft::reshape(features, {image.shape()[0], -1}), weights);
  const Matrix scores = x * scale + shift;
  y = weft::softmax(scores, -1);
}

int main() {
  Image image = weft::empty<float>({5, 4, 4, 3});
  Image filters = weft::empty<float>({2, 3, 3, 3});
  Matrix weights = weft::empty<float>({32, 24});
  Vector scale = weft::empty<float>({24});
  Vector shift = weft::empty<float>({24});
  fill_elements(image, 3);
  fill_elements(filters, 13);
  fill_elements(weights, 17);
  fill_elements(scale, 7);
  fill_elements(shift, 11);
  Matrix y;
  network(y, image, filters, weights, scale, shift);
  print_elements(y);
}
