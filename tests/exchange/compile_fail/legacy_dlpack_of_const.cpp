// error: read-only
#include <weft/io/dlpack.hpp>

auto mistake(const weft::Tensor<float, 1>& x) { return weft::to_dlpack<DLManagedTensor>(x); }
