// What weft_chain.cpp computes, one element at a time.

#include <array>
#include <cmath>

#include "compile_time/chain.hpp"
#include "compile_time/elements.hpp"

float maximum(float a, float b) { return std::fmax(a, b); }

float chain(float a, float b, float c) {
  using std::abs, std::tanh;
  return CHAIN;
}

int main() {
  std::array<float, 120> a{};
  std::array<float, 24> b{};
  std::array<float, 120> c{};
  fill_elements(a, 3);
  fill_elements(b, 7);
  fill_elements(c, 11);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = chain(a[i], b[i % b.size()], c[i]);
  print_elements(a);
}
