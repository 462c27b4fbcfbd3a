#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

#include "support/plain_reduce.hpp"
#include "support/random_array.hpp"
#include "weft/weft.hpp"

// Tensors of up to three axes take the paths that need no plan, for as long as they are small.

namespace {

using namespace support;
using weft::Layout;

template <class T>
void check_pack(Random& random, const Layout& layout) {
  INFO(sizeof(T), "-byte elements from ", layout);
  const RandomArray<T> from(random, layout);
  const RandomArray<T> to(random, Layout(layout.shape));
  const auto walk = weft::detail::walk_of(&from[0], sizeof(T), layout.shape, layout.strides);
  weft::detail::pack(to.array().data, walk, weft::detail::box_of(layout.shape),
                     weft::detail::copy_block_of_size<sizeof(T)>);
  check_close(to.take_results(), from.values());
}

Dims small_shape(Random& random) { return random.shape(3, random.among<Index>({20, 300, 3000, 40'000})); }

}  // namespace

TEST_CASE("short rows are packed at any steps, and nothing around them is touched") {
  Random random(0);
  for (const Index rows : {1, 3, 43}) {
    for (const Index cols : {1, 2, 3, 4, 7, 9, 17}) {
      for (const Index step : {-2, -1, 0, 1, 3}) {
        for (const Index row_step : {Index{0}, Index{1}, cols + 1, 3 * cols, -cols}) {
          const Layout layout({2, rows, cols}, {5, row_step, step});
          check_pack<std::uint8_t>(random, layout);
          check_pack<std::int16_t>(random, layout);
          check_pack<float>(random, layout);
          check_pack<double>(random, layout);
        }
      }
    }
  }
}

TEST_CASE("a formula of three axes reads and writes any layouts") {
  for_each_seed(1500, [](Random& random) {
    const RandomArray<float> out(random, small_shape(random), Access::write);
    const RandomArray<float> a(random, out.shape());
    const RandomArray<std::uint8_t> b(random, with_some_ones(random, out.shape()));
    const RandomArray<float> c(random, with_some_ones(random, out.shape()));
    INFO("a ", a.layout(), ", b ", b.layout(), ", c ", c.layout(), ", out ", out.layout());
    out.view<3>() = a.view<3>() * b.view<3>() - c.view<3>();
    const auto scales = b.values_broadcast_to(out.shape());
    std::vector<float> expected = c.values_broadcast_to(out.shape());
    for (Index at = 0; at < out.size(); ++at) {
      const volatile float product = a[at] * static_cast<float>(scales[at]);
      expected[at] = product - expected[at];
    }
    check_close(out.take_results(), expected);
  });
}

TEST_CASE("a small formula may read its destination at other positions") {
  for_each_seed(300, [](Random& random) {
    const Dims shape = random.shape(3, 200);
    const Layout layouts[] = {random_layout(random, shape, Access::write), random_layout(random, shape, Access::read)};
    const Index reach = layouts[0].span() + layouts[1].span();
    const Index distance = random.between(-reach, reach);
    INFO("to ", layouts[0], " from ", layouts[1], " at ", distance);
    std::vector<float> memory(4 * reach + 1);
    for (float& value : memory) value = random.value<float>();
    std::vector<float> expected = memory;
    const auto to = offsets_of(shape, layouts[0].strides);
    const auto from = offsets_of(shape, layouts[1].strides);
    for (std::size_t at = 0; at < to.size(); ++at) {
      expected[2 * reach + to[at]] += memory[2 * reach + distance + from[at]];
    }
    const weft::View<float, 3> out(&memory[2 * reach], layouts[0]);
    out += weft::View<float, 3>(&memory[2 * reach + distance], layouts[1]);
    check_close(memory, expected);
  });
}

TEST_CASE("small reductions, softmax and running sums take strided operands and formulas") {
  for_each_seed(600, [](Random& random) {
    const RandomArray<float> x(random, random.shape(3, random.among<Index>({20, 300, 3000})));
    for (Index at = 0; at < x.size(); ++at) x[at] = static_cast<float>(random.between(-4, 4));  // sums are exact
    const Dims order = random.shuffled({0, 1, 2});
    INFO(x.layout(), " over the first of ", order);
    const Slices one(x.shape(), {order[0]});
    const Slices two(x.shape(), order.part(0, 2));
    const std::vector<float> values = x.values();
    const auto results = [](const auto& e) {
      const auto y = weft::eval(e);
      return std::vector(y.begin(), y.end());
    };
    check_close(results(weft::sum(x.view<3>(), order[0])), plain_sum(values, one));
    check_close(results(weft::sum(x.view<3>() * 2 - x.view<3>(), {order[0], order[1]})), plain_sum(values, two));
    check_close(results(weft::argmax(x.view<3>(), order[0])), plain_extremes(values, one, Seek::max).positions);
    check_close(results(weft::softmax(x.view<3>(), order[0])), plain_softmax(values, one), 0, 4e-6);
    std::vector<float> totals = values;
    for (const Index start : one.starts) {
      for (std::size_t term = 1; term < one.terms.size(); ++term) {
        totals[start + one.terms[term]] += totals[start + one.terms[term - 1]];
      }
    }
    check_close(results(weft::cumsum(x.view<3>(), order[0])), totals);
  });
}
