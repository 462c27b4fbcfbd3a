#include "harness/peak.hpp"

#include <array>
#include <utility>

namespace bench {
namespace {

// Enough chains to hide the latency on every pipe, and few enough to stay in registers.
#if defined(__AVX512F__)
constexpr int lanes = 16, chains = 24;
#elif defined(__AVX__)
constexpr int lanes = 8, chains = 12;
#elif defined(__aarch64__)
constexpr int lanes = 4, chains = 24;
#else
constexpr int lanes = 4, chains = 12;
#endif
constexpr int chain_length = 16384;

using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

template <std::size_t... Chain>
float multiply_add(float seed, std::index_sequence<Chain...>) {
  const Vector factor = Vector{} + (0.5F + seed * 1e-3F);
  const Vector term = Vector{} + 1.0F;
  Vector sums[] = {(Vector{} + (seed + Chain))...};
  for (int i = 0; i < chain_length; ++i) ((sums[Chain] = sums[Chain] * factor + term), ...);
  const Vector total = (sums[Chain] + ...);
  float mean = 0;
  for (int lane = 0; lane < lanes; ++lane) mean += total[lane] / (lanes * chains);
  return mean;
}

}  // namespace

Job make_peak_job() {
  return make_job(std::array<float, 1>{},
                  [](auto& value) { value[0] = multiply_add(value[0], std::make_index_sequence<chains>{}); });
}

double peak_job_flops() { return 2.0 * lanes * chains * chain_length; }

}  // namespace bench
