// A file of its own, so that a program of expressions alone links none of the graph tier.

#include "processor.hpp"
#include "weft/kernels/precompiled.hpp"

namespace weft::detail {

#ifdef WEFT_ONE_COPY
extern "C" const KernelTables weft_kernels_only;
constexpr const KernelTables* kernel_copies[] = {&weft_kernels_only};
#else
extern "C" const KernelTables weft_kernels_sse2, weft_kernels_avx2, weft_kernels_avx512;
constexpr const KernelTables* kernel_copies[] = {&weft_kernels_sse2,   &weft_kernels_avx2,   &weft_kernels_avx2,
                                                 &weft_kernels_avx512, &weft_kernels_avx512, &weft_kernels_avx512};
#endif

const void* chosen_kernel_tables() { return kernel_copies[chosen_level()]; }

}  // namespace weft::detail
