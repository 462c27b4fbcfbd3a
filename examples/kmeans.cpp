// Clusters points with k-means, and checks that it finds the centres that they were scattered around.

#include <iostream>
#include <weft/weft.hpp>

namespace {

using Points = weft::Tensor<float, 2>;  // one a row
using Labels = weft::Tensor<weft::Index, 1>;
using weft::newaxis, weft::range, weft::whole;

/// From each point to each centre. The differences are summed as they are computed, and never stored.
auto squared_distances(const auto& points, const auto& centres) {
  return weft::sum(weft::square(points(whole, newaxis) - centres), -1);
}

/// Starts from points that lie far apart: each is the farthest from those before it.
Points first_centres(const Points& points, weft::Index count) {
  Points centres = points(range(0, count));
  for (weft::Index next = 1; next < count; ++next) {
    const auto nearest = weft::min(squared_distances(points, centres(range(0, next))), 1);
    centres(next) = points(weft::argmax(nearest).item());
  }
  return centres;
}

/// Lloyd's algorithm.
Points kmeans(const Points& points, weft::Index count) {
  Points centres = first_centres(points, count);
  for (int round = 0; round < 100; ++round) {
    const Labels labels = weft::argmin(squared_distances(points, centres), 1);
    const Points members = weft::cast<float>(weft::arange(count)(whole, newaxis) == labels);
    const Points sizes = weft::sum(members, 1, weft::keepdims);
    const Points moved = weft::where(sizes > 0, weft::matmul(members, points) / sizes, centres);
    if (weft::all(moved == centres).item()) break;
    centres = moved;
  }
  return centres;
}

}  // namespace

int main() {
  const Points truth = {{0, 0}, {6, 1}, {-4, 5}, {2, -7}};
  const Points points = weft::reshape(truth + 0.7 * weft::randn({500, 4, 2}, 1), {-1, 2});

  const Points centres = kmeans(points, 4);
  const float miss = weft::sqrt(weft::max(weft::min(squared_distances(truth, centres), 1))).item();
  std::cout << "centres:\n" << centres << "\nthe worst is " << miss << " from the true one\n";
  // The mean of 500 points strays by about 0.04.
  return miss < 0.15 ? 0 : 1;
}
