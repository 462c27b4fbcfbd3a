#include "processor.hpp"
#include "tables.hpp"

namespace weft::detail {

#ifdef WEFT_ONE_COPY
extern "C" const Backend weft_steps_only;
extern "C" const DotTable weft_dots_only;
constexpr const Backend* step_copies[] = {&weft_steps_only};
constexpr const DotTable* dot_copies[] = {&weft_dots_only};
#else
extern "C" const Backend weft_steps_sse2, weft_steps_avx2, weft_steps_avx512;
extern "C" const DotTable weft_dots_sse2, weft_dots_avx2, weft_dots_avx2_vnni, weft_dots_avx512, weft_dots_avx512_vnni,
    weft_dots_avx512_bf16;
constexpr const Backend* step_copies[] = {&weft_steps_sse2,   &weft_steps_avx2,   &weft_steps_avx2,
                                          &weft_steps_avx512, &weft_steps_avx512, &weft_steps_avx512};
constexpr const DotTable* dot_copies[] = {&weft_dots_sse2,   &weft_dots_avx2,        &weft_dots_avx2_vnni,
                                          &weft_dots_avx512, &weft_dots_avx512_vnni, &weft_dots_avx512_bf16};
#endif

const Backend& backend() { return *step_copies[chosen_level()]; }
const void* chosen_dot_table() { return dot_copies[chosen_level()]; }

}  // namespace weft::detail
