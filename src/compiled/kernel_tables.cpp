// The heavy kernels of one instruction set, for expressions and graphs alike.

#define WEFT_DEFINES_KERNEL_TABLES

#include "weft/graph/kernels/element_loop.hpp"
#include "weft/kernels/attention.hpp"
#include "weft/kernels/conv.hpp"
#include "weft/kernels/matmul.hpp"
#include "weft/kernels/normalize.hpp"
#include "weft/kernels/pool.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/softmax.hpp"
#include "weft/ops/activations.hpp"

namespace weft::detail {

template <class T>
constexpr KernelTable<T> kernel_table = {.matmul = matmul<T>,
                                         .conv = conv<T>,
                                         .max_pool = pool<T, MaxFold>,
                                         .sum_pool = pool<T, SumFold>,
                                         .average_pool = pool<T, AverageFold>,
                                         .attention = attention<T>,
                                         .softmax = softmax<T, false>,
                                         .log_softmax = softmax<T, true>,
                                         .normalize = normalize<T>,
                                         .gelu = ElementLoop<Gelu, T>::run,
                                         .silu = ElementLoop<Silu, T>::run};

extern "C" constinit const KernelTables WEFT_ENTRY = {instruction_set, kernel_table<float>, kernel_table<double>};

}  // namespace weft::detail
