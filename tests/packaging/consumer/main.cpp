#include <string_view>
#include <weft/weft.hpp>

#if WEFT_VERSION_NUMBER < 100
#error "the preprocessor cannot compare the version"
#endif

/// The argument is the version by CMake or pkg-config.
int main(int argc, char** argv) {
  const weft::Tensor<float, 1> a = {1, 2, 3};
  return argc == 2 && std::string_view(argv[1]) == WEFT_VERSION && weft::sum(a * 2).item() == 12 ? 0 : 1;
}
