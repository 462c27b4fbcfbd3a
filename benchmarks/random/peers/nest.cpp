#include "random/peers/nest.hpp"

#include <algorithm>
#include <numeric>

namespace bench::random {

std::vector<Strided> arrays_of(const Work& work) {
  std::vector<Strided> arrays = {row_major(work.out, work.output)};
  for (std::size_t place = 0; place < work.inputs.size(); ++place) {
    arrays.push_back({work.inputs[place], work.operands[place].shape, work.operands[place].strides});
  }
  return arrays;
}

Nest::Nest(const std::vector<Strided>& arrays, std::size_t leader) {
  const Strided& leading = arrays[leader];
  std::vector<std::size_t> order(leading.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t axis) { return std::abs(leading.strides[axis]); });
  for (std::size_t track = 0; track < arrays.size(); ++track) {
    data[track] = arrays[track].data;
    steps[track][2] = 1;  // for a single element
  }
  std::size_t place = extents.size();
  for (const std::size_t axis : order) {
    if (leading.shape[axis] == 1) continue;
    const auto stride = [&](std::size_t track) {
      return arrays[track].shape[axis] == 1 ? 0 : arrays[track].strides[axis];
    };
    bool merges = place < extents.size();
    for (std::size_t track = 0; merges && track < arrays.size(); ++track) {
      merges = stride(track) == steps[track][place] * extents[place];
    }
    if (!merges) {
      --place;
      for (std::size_t track = 0; track < arrays.size(); ++track) steps[track][place] = stride(track);
    }
    extents[place] *= leading.shape[axis];
  }
}

Nest Nest::with_innermost(std::size_t axis) const {
  Nest moved = *this;
  for (; axis < 2; ++axis) {
    std::swap(moved.extents[axis], moved.extents[axis + 1]);
    for (auto& track : moved.steps) std::swap(track[axis], track[axis + 1]);
  }
  return moved;
}

std::size_t Nest::longest_axis() const {
  return static_cast<std::size_t>(std::max_element(extents.begin(), extents.end()) - extents.begin());
}

void offer(Candidates& candidates, const char* library, const std::string& idiom, Passes first, const Passes& last) {
  first.insert(first.end(), last.begin(), last.end());
  const auto run = [passes = std::move(first)](std::int64_t times) {
    if (passes.size() == 1) return passes[0].run(passes[0].nest, times);
    for (; times > 0; --times) {
      for (const Pass& pass : passes) pass.run(pass.nest, 1);
    }
  };
  candidates.push_back({library, idiom, {run, {}}});
}

std::vector<Staging> stagings(Work& work) {
  const std::vector<Strided> arrays = arrays_of(work);
  const Nest nest(arrays, 0);
  std::vector<Staging> ways = {{"", {}, arrays}};
  for (std::size_t track = 1; track < arrays.size(); ++track) {
    if (nest.step(track) == 0 || nest.step(track) == 1) continue;
    const Shape& shape = arrays[track].shape;
    const bool in_result = track == 1 && work.type == work.result_type && shape == work.output;
    const Strided dense = row_major(in_result ? work.out : work.allocate(work.type, element_count(shape)), shape);
    std::vector<Staging> longer;
    for (const Staging& copy : eigen_copies(work.type, dense, arrays[track])) {
      for (Staging way : ways) {
        way.name += copy.name + ", then ";
        way.passes.insert(way.passes.end(), copy.passes.begin(), copy.passes.end());
        way.arrays[track] = dense;
        longer.push_back(std::move(way));
      }
    }
    ways = std::move(longer);
  }
  return ways;
}

}  // namespace bench::random
