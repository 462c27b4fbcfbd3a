#include "processor.hpp"

// The copies of the kernels leave it to this file to register the handler for fork.
#include "weft/core/parallel.hpp"

#ifndef WEFT_ONE_COPY

#include <cpuid.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <string_view>

namespace weft::detail {
namespace {

constexpr std::string_view level_names[] = {"sse2", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16"};

std::size_t highest_allowed() {
  const char* setting = std::getenv("WEFT_INSTRUCTION_SET");
  if (setting == nullptr || *setting == '\0') return std::size(level_names) - 1;
  const auto* found = std::find(std::begin(level_names), std::end(level_names), setting);
  if (found == std::end(level_names)) {
    fail("compiled", "WEFT_INSTRUCTION_SET is \"", setting,
         "\"; use sse2, avx2, avx2_vnni, avx512, avx512_vnni or avx512_bf16");
  }
  return static_cast<std::size_t>(found - std::begin(level_names));
}

struct Registers {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

Registers cpuid(unsigned leaf, unsigned subleaf) {
  Registers found;
  __get_cpuid_count(leaf, subleaf, &found.a, &found.b, &found.c, &found.d);
  return found;
}

/// These are the flags of cmake/WeftCompiled.cmake. The builtin also asks whether the system saves the registers, but
/// clang 14's knows neither F16C nor AVX-VNNI.
std::size_t best_level() {
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && (cpuid(1, 0).c & bit_F16C) != 0;
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  constexpr unsigned avx_vnni = 1U << 4U;
  const bool avx2_vnni = avx2 && cpuid(7, 0).a >= 1 && (cpuid(7, 1).a & avx_vnni) != 0;
  const bool avx512_vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  const bool runs[] = {true, avx2, avx2_vnni, avx512, avx512_vnni, avx512_vnni && __builtin_cpu_supports("avx512bf16")};
  std::size_t level = highest_allowed();
  while (!runs[level]) --level;
  return level;
}

}  // namespace

std::size_t chosen_level() {
  static const std::size_t level = best_level();
  return level;
}

}  // namespace weft::detail

#else

std::size_t weft::detail::chosen_level() { return 0; }

#endif
