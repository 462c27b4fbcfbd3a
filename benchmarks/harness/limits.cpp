#include "harness/limits.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "harness/buffer.hpp"

#if defined(__SSE__)
#include <immintrin.h>
#endif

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

Limit arithmetic(const Row& row) {
  const auto step = [](auto& value) { value[0] = multiply_add(value[0], std::make_index_sequence<chains>{}); };
  return {"arithmetic", "independent multiply-adds", make_job(std::array<float, 1>{}, step),
          row.flops / row.peak_scale / (2.0 * lanes * chains * chain_length)};
}

using Bits = int __attribute__((vector_size(sizeof(Vector))));

// Four vectors, so that the loops' own counting is hidden.
struct Block {
  Bits a, b, c, d;

  void mix(const Block& other) { *this = {a ^ other.a, b ^ other.b, c ^ other.c, d ^ other.d}; }
};

template <bool PastCaches>
void store(Bits& to, Bits value) {
  if constexpr (!PastCaches) {
    to = value;
  } else {
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(&to), reinterpret_cast<__m512i>(value));
#elif defined(__AVX__)
    _mm256_stream_si256(reinterpret_cast<__m256i*>(&to), reinterpret_cast<__m256i>(value));
#elif defined(__SSE__)
    _mm_stream_si128(reinterpret_cast<__m128i*>(&to), reinterpret_cast<__m128i>(value));
#else
    to = value;
#endif
  }
}

// Reads every block of `in` once and writes every block of `out` once, both at an even pace. The reads go through
// `Streams` parts side by side: that can keep more lines on their way than one stream does.
template <int Streams, bool PastCaches>
void move_blocks(const Block* in, Index reads, Block* out, Index writes) {
  const Index steps = reads / Streams;
  Block sum{};
  Index owed = 0;
  for (Index i = 0; i < steps; ++i) {
#pragma GCC unroll 4
    for (int stream = 0; stream < Streams; ++stream) sum.mix(in[stream * steps + i]);
    for (owed += writes; owed >= steps; owed -= steps, ++out) {
      store<PastCaches>(out->a, sum.a);
      store<PastCaches>(out->b, sum.b);
      store<PastCaches>(out->c, sum.c);
      store<PastCaches>(out->d, sum.d);
    }
  }
}

std::vector<Limit> traffic(const Row& row) {
  const auto blocks = [](Index bytes) { return std::max<Index>(1, bytes / Index{sizeof(Block)}); };
  Index elements = 0;
  for (const Input& input : row.inputs) elements += element_count(input.shape);
  const Index reads = blocks(elements * row.input_bytes);
  const Index writes = blocks(element_count(row.output) * row.output_bytes);
  // One buffer for all the jobs. It is filled, since a page that was never written may take no room in the caches.
  constexpr Index block_bytes = sizeof(Block);
  const Buffer<unsigned char> memory(Shape{reads + writes, block_bytes});
  std::fill_n(memory.data(), memory.size(), 1);

  std::vector<Limit> limits;
  const auto add = [&](const char* name, void (*move)(const Block*, Index, Block*, Index)) {
    const auto step = [=](auto& bytes) {
      auto* in = reinterpret_cast<Block*>(bytes.data());
      move(in, reads, in + reads, writes);
    };
    limits.push_back({"memory", name, make_job(memory, step)});
  };
  add("one stream", move_blocks<1, false>);
  if (reads >= 3) add("three streams", move_blocks<3, false>);
  if (reads >= 3) add("three streams, stores past the caches", move_blocks<3, true>);
  if (reads >= writes && reads - writes <= writes / 64) {
    add("memcpy", [](const Block* in, Index, Block* out, Index count) {
      std::memcpy(out, in, static_cast<std::size_t>(count) * sizeof(Block));
    });
  }
  return limits;
}

}  // namespace

std::vector<Limit> make_limits(const Row& row) {
  std::vector<Limit> limits = traffic(row);
  if (row.flops > 0) limits.push_back(arithmetic(row));
  return limits;
}

}  // namespace bench
