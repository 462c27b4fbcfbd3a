#pragma once

#include <cstddef>

namespace weft::detail {

/// An index into sse2, avx2, avx2_vnni, avx512, avx512_vnni, avx512_bf16: the last that this processor runs, and that
/// WEFT_INSTRUCTION_SET allows.
std::size_t chosen_level();

}  // namespace weft::detail
