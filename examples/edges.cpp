// Finds the edges in a grey picture with slices and whole-array arithmetic, and prints them.
//   edges              draws a disc, and checks that what it finds is the disc's rim
//   edges PICTURE.npy  reads a two-dimensional array of any element type

#include <algorithm>
#include <iostream>
#include <weft/io/npy.hpp>
#include <weft/weft.hpp>

namespace {

using Picture = weft::Tensor<float, 2>;
using Mask = weft::Tensor<bool, 2>;
using weft::newaxis, weft::none, weft::range, weft::whole;

/// Every pixel but those on the border.
auto interior(const Picture& picture) { return picture(range(1, -1), range(1, -1)); }

/// Sobel's derivative from left to right, for the interior. Nothing is computed until the result is used.
auto slope(const auto& picture) {
  const auto step = picture(whole, range(2, none)) - picture(whole, range(0, -2));
  return step(range(0, -2)) + 2 * step(range(1, -1)) + step(range(2, none));
}

Mask find_edges(const Picture& picture) {
  const Picture strength = weft::hypot(slope(picture), weft::transpose(slope(weft::transpose(picture))));
  return strength > 0.5 * weft::max(strength);
}

void print(const Mask& edges) {
  const weft::Index cell = std::max<weft::Index>(1, edges.shape()[1] / 64);
  const auto image = weft::cast<float>(edges)(newaxis, newaxis);
  // A character is about twice as high as it is wide.
  const Picture cells = weft::max_pool(image, {.window = {2 * cell, cell}, .ceil_mode = true})(0, 0);
  for (weft::Index row = 0; row < cells.shape()[0]; ++row) {
    for (const float edge : cells(row)) std::cout << (edge > 0 ? '#' : ' ');
    std::cout << '\n';
  }
}

bool finds_the_rim_of_a_disc() {
  constexpr float radius = 24;
  const auto x = weft::arange<float>(-33, 33);
  const Picture distance = weft::hypot(x(whole, newaxis), x);
  Picture picture = 0.02 * weft::randn(distance.shape());
  picture(distance < radius) += 1;

  const Mask edges = find_edges(picture);
  print(edges);
  const Picture from_rim = weft::abs(interior(distance) - radius);
  return weft::all(edges || from_rim > 0.25).item() && !weft::any(edges && from_rim > 1.5).item();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    print(find_edges(weft::load_npy(argv[1]).to<float, 2>()));
  } else if (!finds_the_rim_of_a_disc()) {
    std::cerr << "edges: that is not the rim of the disc\n";
    return 1;
  }
  return 0;
} catch (const weft::Error& error) {
  std::cerr << "edges: " << error.what() << '\n';
  return 2;
}
