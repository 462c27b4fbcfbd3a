#pragma once

#include <concepts>

#include "weft/kernels/target.hpp"

// With weft::compiled, the heavy kernels are not instantiated where they are used. The overloads here are more
// constrained than the kernels' own templates, and call the library's copy for this processor.

namespace weft::detail {

/// A `KernelTables` of the chosen instruction set. The types in it differ from this file's in name only.
const void* chosen_kernel_tables();

inline namespace WEFT_ISA {

struct AttentionCorners;
struct AverageFold;
struct MaxFold;
struct SumFold;
struct Window;
template <class T>
struct NormPlan;

template <class T>
struct KernelTable {
  using Pool = void (*)(const Target&, const Array&, const Window&, bool);
  using Softmax = void (*)(const Array&, const Array&, AxisSet);

  void (*matmul)(const Target&, const Array&, const Array&);
  void (*conv)(const Target&, const Array&, const Array&, const Array*, const Window&, Index, bool);
  Pool max_pool, sum_pool, average_pool;
  void (*attention)(const Array&, const Array&, const Array&, const Array&, const Array*, T, bool,
                    const AttentionCorners&);
  Softmax softmax, log_softmax;
  void (*normalize)(const Array&, const Array&, const NormPlan<T>&);
  Formula::Run gelu, silu;  ///< their state is the operator
};

struct KernelTables {
  const char* instruction_set;
  KernelTable<float> floats;
  KernelTable<double> doubles;
};

#if defined(WEFT_COMPILED) && !defined(WEFT_DEFINES_KERNEL_TABLES)

template <class T>
concept Precompiled = std::same_as<T, float> || std::same_as<T, double>;

template <Precompiled T>
const KernelTable<T>& precompiled() {
  const auto* tables = static_cast<const KernelTables*>(chosen_kernel_tables());
  if constexpr (std::same_as<T, float>) {
    return tables->floats;
  } else {
    return tables->doubles;
  }
}

// Constraints are no part of a symbol, so without the tag each would have that of the kernel itself.
#define WEFT_FORWARDING [[gnu::abi_tag("precompiled")]] WEFT_INLINE

template <Precompiled T>
WEFT_FORWARDING void matmul(const Target& target, const Array& left, const Array& right) {
  precompiled<T>().matmul(target, left, right);
}

template <Precompiled T>
WEFT_FORWARDING void conv(const Target& target, const Array& input, const Array& weights, const Array* bias,
                          const Window& window, Index groups, bool allow_winograd) {
  precompiled<T>().conv(target, input, weights, bias, window, groups, allow_winograd);
}

template <Precompiled T, class Fold>
WEFT_FORWARDING void pool(const Target& target, const Array& input, const Window& window, bool count_padding) {
  const KernelTable<T>& table = precompiled<T>();
  const auto sum_or_average = std::same_as<Fold, SumFold> ? table.sum_pool : table.average_pool;
  (std::same_as<Fold, MaxFold> ? table.max_pool : sum_or_average)(target, input, window, count_padding);
}

template <Precompiled T>
WEFT_FORWARDING void attention(const Array& out, const Array& q, const Array& k, const Array& v, const Array* mask,
                               T scale, bool causal, const AttentionCorners& corners) {
  precompiled<T>().attention(out, q, k, v, mask, scale, causal, corners);
}

template <Precompiled T, bool Log = false>
WEFT_FORWARDING void softmax(const Array& out, const Array& in, AxisSet axes) {
  (Log ? precompiled<T>().log_softmax : precompiled<T>().softmax)(out, in, axes);
}

template <Precompiled T>
WEFT_FORWARDING void normalize(const Array& out, const Array& in, const NormPlan<T>& plan) {
  precompiled<T>().normalize(out, in, plan);
}

#undef WEFT_FORWARDING
#else

template <class T>
concept Precompiled = false;

template <Precompiled T>
const KernelTable<T>& precompiled();

#endif

}  // namespace WEFT_ISA
}  // namespace weft::detail

namespace weft::inline WEFT_ISA {

/// The instruction set of the heavy kernels: with weft::compiled the one chosen for this processor, else this file's.
inline const char* kernel_instruction_set() {
#ifdef WEFT_COMPILED
  return static_cast<const detail::KernelTables*>(detail::chosen_kernel_tables())->instruction_set;
#else
  return instruction_set;
#endif
}

}  // namespace weft::inline WEFT_ISA
