#pragma once

#include <bit>
#include <cstddef>
#include <utility>

#include "weft/expr/elementwise.hpp"
#include "weft/kernels/source.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail::inline WEFT_ISA {

struct alignas(simd::vector_bytes) SpreadValue {
  std::byte bytes[4 * simd::vector_bytes];
};

/// Walks a stream, `Vectors` of N lanes at a time. A repeated value is spread out in `room`, so one loop serves for
/// both.
template <class T, Index N, Index Vectors>
struct StreamCursor {
  using Stored = simd::Stored<T>;

  Stream stream;
  SpreadValue* room;
  const T* at = nullptr;

  WEFT_INLINE void start(Index row) {
    at = reinterpret_cast<const T*>(stream.data + row * stream.row_bytes);
    if (!stream.repeated) return;
    if (row == 0 || stream.row_bytes != 0) {
      const auto value = simd::splat<Stored, N>(simd::load_one(reinterpret_cast<const Stored*>(at)));
      WEFT_UNROLL
      for (Index vector = 0; vector < Vectors; ++vector)
        simd::store(reinterpret_cast<Stored*>(room) + vector * N, value);
    }
    at = reinterpret_cast<const T*>(room);
  }
  WEFT_INLINE void advance(Index elements) { at += elements * Index{!stream.repeated}; }

  WEFT_INLINE auto whole(Index vector) const { return simd::load_elements<T, N>(at + vector * N); }
  WEFT_INLINE auto first(Index count) const {
    const auto* from = reinterpret_cast<const Stored*>(at);
    return simd::from_stored<T>(count == N ? simd::load<Stored, N>(from) : simd::load<Stored, N>(from, count));
  }
};

/// One operator on streams of the types `From...`, as a `Formula::Run` whose state is the operator.
template <class Op, class... From>
struct ElementLoop {
  using Call = Signature<Op, From...>;
  using Result = typename Call::Result;
  using Positions = std::index_sequence_for<From...>;
  static constexpr Index n = simd::vector_bytes / std::bit_floor((Call::widest_lane | ... | simd::lane_bytes<From>));
  static constexpr double cycles = (Op::cost + sizeof...(From) + 1.0) / n;
  /// Only where the branch would set the pace is the body compiled more than once.
  static constexpr Index unrolled = Op::cost <= 3 && std::same_as<typename Call::Input, float> ? 4 : 1;
  template <class T>
  using Cursor = StreamCursor<T, n, unrolled>;

  WEFT_INLINE static auto apply(const Op& op, Index count, auto... lanes) {
    return simd::to_stored<Result>(Call::apply(op, Positions{}, count, lanes...));
  }

  WEFT_INLINE static void run_rows(const Op& op, std::byte* first, Index out_row_bytes, Index rows, Index cols,
                                   Cursor<From>... inputs) {
    for (Index row = 0; row < rows; ++row) {
      auto* out = reinterpret_cast<simd::Stored<Result>*>(first + row * out_row_bytes);
      (inputs.start(row), ...);
      Index left = cols;
      if constexpr (unrolled > 1) {
        // All four are read first, or a load may wait for a store that merely shares its place in a page.
        for (; left >= 4 * n; left -= 4 * n, out += 4 * n, (inputs.advance(4 * n), ...)) {
          const auto vector = [&](Index number) WEFT_INLINE_LAMBDA { return apply(op, n, inputs.whole(number)...); };
          decltype(vector(0)) values[] = {vector(0), vector(1), vector(2), vector(3)};
          WEFT_UNROLL
          for (Index number = 0; number < 4; ++number) simd::store(out + number * n, values[number]);
        }
      }
      for (; left > 0; left -= n, out += n, (inputs.advance(n), ...)) {
        const Index count = __builtin_expect(left >= n, 1) ? n : left;
        const auto value = apply(op, count, inputs.first(count)...);
        if (count < n) {
          simd::store(out, value, count);
          break;
        }
        simd::store(out, value);
      }
    }
  }

  template <std::size_t... Position>
  WEFT_INLINE static void run_streams(const Op& op, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                      Index rows, Index cols, std::index_sequence<Position...> /*positions*/) {
    SpreadValue rooms[sizeof...(From)];
    run_rows(op, out, out_row_bytes, rows, cols, Cursor<From>{inputs[Position], &rooms[Position]}...);
  }

  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    if constexpr (std::is_empty_v<Op>) {
      run_streams(Op{}, inputs, out, out_row_bytes, rows, cols, Positions{});
    } else {
      // A local copy stays in registers, but a user's function with a table in it must not be copied.
      using Held = std::conditional_t<std::is_trivially_copyable_v<Op> && sizeof(Op) <= 64, const Op, const Op&>;
      Held op = *static_cast<const Op*>(state);
      run_streams(op, inputs, out, out_row_bytes, rows, cols, Positions{});
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
