#include <weft/weft.hpp>

#ifdef EXPECT_IO
#include <weft/io/safetensors.hpp>
#endif

int main() {
  weft::Tensor<float, 1> a = {1, 2, 3};
  return weft::sum(a * 2).item() == 12 ? 0 : 1;
}
