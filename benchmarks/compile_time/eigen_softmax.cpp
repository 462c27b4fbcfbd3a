// What weft_softmax.cpp computes.

#include "compile_time/eigen_layer.hpp"
#include "compile_time/elements.hpp"

int main() {
  Matrix x(5, 24);
  Vector scale(24);
  Vector shift(24);
  fill_elements(x, 3);
  fill_elements(scale, 7);
  fill_elements(shift, 11);
  Matrix y;
  layer(y, x, scale, shift);
  print_elements(y);
}
