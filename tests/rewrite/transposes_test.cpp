#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("adjacent transposes become one, or none") {
  support::for_each_seed(12, [](support::Random& random) {
    const Tensor<float, 3> x = uniform(random, {random.extent(9), random.extent(9), random.extent(9)});
    const Shape<3> first = random.shuffled({0, 1, 2}).fixed<3>();
    const Shape<3> second = random.shuffled({0, 1, 2}).fixed<3>();
    const auto twice = permute(permute(x + 1, first), second);
    CHECK_SAYS(1, "two transposes", twice);
    CHECK(values_of(twice) == values_of(permute(permute(eval(x + 1), first), second)));
  });
  const Tensor<float, 3> x = counting_up({2, 3, 4});
  CHECK(explain(transpose(transpose(x + 1))) ==
        "rewrite: two transposes cancel\nloop: result = add(float32[2, 3, 4], 1)\n");
  const auto rotated = permute(permute(x + 1, axis<1, 0, 2>), axis<0, 2, 1>);
  CHECK_SAYS(1, "permute(", rotated);
  CHECK(values_of(rotated) == as_written(rotated));
  CHECK_SAYS(0, "permute(", permute(x + 1, axis<0, 1, 2>));
}

TEST_CASE("a transpose sinks through a formula and cancels") {
  support::Random random(1);
  const Tensor<float, 4> x = uniform(random, {2, 5, 3, 7});
  const Tensor<float, 1> bias = uniform(random, {5});
  const auto there_and_back = permute(relu(permute(x, {0, 2, 3, 1}) + bias), {0, 3, 1, 2});
  CHECK_SAYS(1, "transposes cancel", there_and_back);
  CHECK_SAYS(0, "temporary", there_and_back);
  CHECK(values_of(there_and_back) == as_written(there_and_back));

  const auto elsewhere = permute(relu(permute(x, {0, 2, 3, 1}) + bias), {0, 3, 2, 1});
  CHECK_SAYS(0, "cancel", elsewhere);
  CHECK(values_of(elsewhere) == as_written(elsewhere));
}

TEST_CASE("a kernel keeps its epilogue across transposes") {
  support::for_each_seed(8, [](support::Random& random) {
    const Index size = random.extent(70);
    const Tensor<float, 2> a = small_integers({size, size}, 1);
    const Tensor<float, 2> b = small_integers({size, size}, 2);
    const Tensor<float, 1> bias = small_integers({size}, 3);
    const auto check = [](const auto& e, int temporaries) {
      CHECK_SAYS(1, "kernel matmul with epilogue: result", e);
      CHECK_SAYS(temporaries, "temporary:", e);
      CHECK(values_of(e) == as_written(e));
    };
    check(relu(transpose(matmul(a, b)) + bias), 0);
    check(transpose(transpose(matmul(a, b)) + bias) + b, 0);
    check(transpose(matmul(a, b)) + matmul(b, a), 1);

    Tensor<float, 2> y = a;
    const Values wanted = as_written(transpose(matmul(y, b)) + y);
    y = transpose(matmul(y, b)) + y;
    CHECK(values_of(y) == wanted);
  });
}

TEST_CASE("a transposed kernel that takes no epilogue is still right") {
  const Tensor<float, 3> x = small_integers({4, 4, 4}, 1);
  const auto rotated = permute(cumsum(x, 1), {1, 2, 0});
  CHECK_SAYS(0, "temporary", rotated);
  CHECK(values_of(rotated) == as_written(rotated));
  CHECK(values_of(rotated + x) == as_written(rotated + x));
}

TEST_CASE("ranks are aligned without a copy") {
  const Tensor<float, 3> x = counting_up({2, 3, 5});
  const Tensor<float, 1> bias = counting_up({5});
  CHECK_SAYS(1, "[5] is aligned as [1, 1, 5]", x + bias);
  CHECK_SAYS(0, "temporary", x + bias);
}

TEST_CASE("an index under transposes that cancel counts at its own formula's shape") {
  const Tensor<float, 2> wide = zeros({2, 2});
  const Tensor<float, 2> line = zeros({1, 2});
  CHECK(values_of(transpose(line(0) + index<0>()) + wide) == shaped({2, 2}, {0, 1, 0, 1}));
  CHECK(values_of(transpose(transpose(line + index<0>())) + wide) == shaped({2, 2}, {0, 0, 0, 0}));
}
