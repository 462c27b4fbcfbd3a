// Built without exceptions, where an error must print its message and abort.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <weft/weft.hpp>

int main() {
  std::signal(SIGABRT, [](int /*signal*/) {
    std::fputs("aborted\n", stderr);
    std::_Exit(0);
  });
  const weft::Tensor<float, 1> three = {1, 2, 3};
  const weft::Tensor<float, 1> four = {1, 2, 3, 4};
  weft::eval(three + four);
  return 1;
}
