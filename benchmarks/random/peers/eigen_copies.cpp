#include <algorithm>

#include "random/peers/eigen.hpp"

namespace bench::random {
namespace {

// A step that is known at compile time lets the compiler vectorise. Eigen::Dynamic is -1, so that needs `reverse`.
template <class T, int ToStep, int FromStep, bool Reversed = false>
[[gnu::flatten]] void copy_rows(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    n.for_each_row([&](Index i, Index j) {
      auto to = eigen_row<ToStep>(n.row<T>(0, i, j), n.length(), n.step(0));
      if constexpr (Reversed) {
        to = eigen_row<1>(n.row<const T>(1, i, j) - (n.length() - 1), n.length()).reverse();
      } else {
        to = eigen_row<FromStep>(n.row<const T>(1, i, j), n.length(), n.step(1));
      }
    });
  });
}

constexpr Index tile_side = 16;

// transposeInPlace on a fixed-size square is Eigen's only public route to its register transpose.
template <class T>
[[gnu::flatten]] void copy_tiles(const Nest& nest, std::int64_t times) {
  repeat(times, &nest, [&] {
    const Nest n = nest;
    const Index rows = n.extents[1], cols = n.extents[2];
    for (Index plane = 0; plane < n.extents[0]; ++plane) {
      auto to = eigen_matrix<Eigen::RowMajor>(n.row<T>(0, plane, 0), rows, cols, n.steps[0][1]);
      const auto from = eigen_matrix<Eigen::RowMajor>(n.row<const T>(1, plane, 0), cols, rows, n.step(1));
      for (Index row = 0; row < rows; row += tile_side) {
        for (Index col = 0; col < cols; col += tile_side) {
          const Index i = std::min(row, rows - tile_side), j = std::min(col, cols - tile_side);
          Eigen::Matrix<T, tile_side, tile_side, Eigen::RowMajor> tile =
              from.template block<tile_side, tile_side>(j, i);
          tile.transposeInPlace();
          to.template block<tile_side, tile_side>(i, j) = tile;
        }
      }
    }
  });
}

template <class T>
std::vector<Staging> copies_of(Nest nest) {
  constexpr int any = Eigen::Dynamic;
  const Index step = nest.step(1);
  const auto by_rows = step == 1    ? copy_rows<T, 1, 1>
                       : step == 2  ? copy_rows<T, 1, 2>
                       : step == 3  ? copy_rows<T, 1, 3>
                       : step == -1 ? copy_rows<T, 1, 1, true>
                                    : copy_rows<T, 1, any>;
  std::vector<Staging> ways = {{"copy by rows", {{by_rows, nest}}, {}}};
  if (nest.longest_axis() != 2 && nest.length() < tile_side) {
    ways.push_back(
        {"copy along the longest axis", {{copy_rows<T, any, any>, nest.with_innermost(nest.longest_axis())}}, {}});
  }
  if (nest.steps[1][0] == 1) nest = nest.with_innermost(0).with_innermost(1);
  if (nest.steps[1][1] == 1 && step > 1 && std::min(nest.extents[1], nest.extents[2]) >= tile_side) {
    ways.push_back({"transposeInPlace on tiles", {{copy_tiles<T>, nest}}, {}});
  }
  return ways;
}

const Offer eigen_copy([](Work& work, Candidates& candidates) {
  if (work.operation != Copy::name) return;
  const std::vector<Strided> arrays = arrays_of(work);
  for (const Staging& way : eigen_copies(work.type, arrays[0], arrays[1]))
    offer(candidates, "Eigen", way.name, way.passes);
});

}  // namespace

// Eigen moves floats best, and only bits are moved.
std::vector<Staging> eigen_copies(DType type, const Strided& to, const Strided& from) {
  const Nest nest({to, from}, 0);
  const std::size_t size = weft::size_of(type);
  if (size < sizeof(float)) return size == 1 ? copies_of<std::uint8_t>(nest) : copies_of<std::int16_t>(nest);
  return size == sizeof(float) ? copies_of<float>(nest) : copies_of<double>(nest);
}

}  // namespace bench::random
