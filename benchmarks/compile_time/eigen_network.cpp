// What weft_network.cpp computes.

#include "compile_time/eigen_layer.hpp"
#include "compile_time/elements.hpp"

using Image = Eigen::Tensor<float, 4, Eigen::RowMajor>;

void network(Matrix& y, const Image& image, const Image& filters, const Matrix& weights, const Vector& scale,
             const Vector& shift) {
  const Eigen::array<Eigen::IndexPair<Eigen::Index>, 1> inner{Eigen::IndexPair<Eigen::Index>(1, 0)};
  const Eigen::Index batch = image.dimension(0);
  const Eigen::Index taps = filters.size() / filters.dimension(0);
  const Matrix kernel = filters.shuffle(Eigen::array<int, 4>{2, 3, 1, 0}).reshape(Pair{taps, filters.dimension(0)});
  const Matrix features = image.extract_image_patches(filters.dimension(3), filters.dimension(2))
                              .reshape(Pair{image.size() / image.dimension(3), taps})
                              .contract(kernel, inner);
  const Matrix x = features.reshape(Pair{batch, features.size() / batch}).contract(weights, inner);
  layer(y, x, scale, shift);
}

int main() {
  Image image(5, 4, 4, 3);
  Image filters(2, 3, 3, 3);
  Matrix weights(32, 24);
  Vector scale(24);
  Vector shift(24);
  fill_elements(image, 3);
  fill_elements(filters, 13);
  fill_elements(weights, 17);
  fill_elements(scale, 7);
  fill_elements(shift, 11);
  Matrix y;
  network(y, image, filters, weights, scale, shift);
  print_elements(y);
}
