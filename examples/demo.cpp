// A tour of weft that needs no model and no photo.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <weft/weft.hpp>

namespace {

void show(const char* code, const auto& value) { std::cout << "\n> " << code << '\n' << value << '\n'; }

void tour_of_expressions() {
  weft::Tensor<float, 2> a = {{1, 2, 3}, {4, 5, 6}};
  show("a", a);
  show("relu(a * 2 - 5)", weft::relu(a * 2 - 5));
  show("a - mean(a, -1, keepdims)", a - weft::mean(a, -1, weft::keepdims));
  show("softmax(a, 0)", weft::softmax(a, 0));
  show("matmul(a, transpose(a))", weft::matmul(a, weft::transpose(a)));

  a(weft::whole, weft::range(0, 3, 2)) = 0;
  show("a(whole, range(0, 3, 2)) = 0", a);
  a = weft::transpose(a);
  show("a = transpose(a)  // aliasing is weft's job", a);

  const auto image = weft::reshape(weft::arange<float>(16), {1, 1, 4, 4});
  show("max_pool(0..15 as 4x4, {.window = 2})", weft::max_pool(image, {.window = 2}));

  try {
    a = a + weft::ones({4});
  } catch (const weft::Error& error) {
    show("a = a + ones({4})", error.what());
  }
}

/// Prints the best of several runs, and the rate at which `work` billion units were done.
void measure(const char* name, double work, const char* unit, const auto& run) {
  double best = 1e9;
  for (int repeat = 0; repeat < 20; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("  %-46s %8.1f us %8.1f %s\n", name, best * 1e6, work / best / 1e9, unit);
}

void tour_of_speed() {
  std::printf("\nSpeed here (%s, threads: %d)\n", weft::instruction_set, weft::thread_count());
  const auto x = weft::randn({512, 512});
  const auto bias = weft::randn({512});
  const auto w = weft::constant(weft::randn({512, 512}));
  auto y = weft::empty(x.shape());
  measure("exp(x * bias + 1), 512x512", 512 * 512, "billion elements/s", [&] { y = weft::exp(x * bias + 1); });
  measure("softmax(x, -1)", 512 * 512, "billion elements/s", [&] { y = weft::softmax(x, -1); });
  measure("relu(matmul(x, w) + bias)", 2.0 * 512 * 512 * 512, "GFLOP/s",
          [&] { y = weft::relu(weft::matmul(x, w) + bias); });

  const auto pixels = weft::randn({1, 56, 56, 64});
  const auto filters = weft::constant(weft::randn({64, 64, 3, 3}));
  auto features = weft::empty(pixels.shape());
  measure("conv 3x3, 56x56x64, counted as if direct", 2.0 * 56 * 56 * 64 * 64 * 9, "GFLOP/s",
          [&] { features = weft::conv<weft::channels_last>(pixels, filters, {.padding = 1}); });
}

}  // namespace

int main() {
  tour_of_expressions();
  tour_of_speed();
}
