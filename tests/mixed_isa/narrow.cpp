// Built for SSE2. It sums and frees a tensor that the AVX2 file made, and shares a constant with that file.
#include <cstdio>

#include "exercise.hpp"

int main() {
  const auto weights = weft::constant(weft::ones({20, 40}));
  const bool right = weft::sum(make_wide(weights)).item() == 6 && exercise(weights) == 1;
  std::puts(right ? "right" : "wrong");
  return right ? 0 : 1;
}
