// Generated from include/weft/ by ./dev amalgamate. Do not edit.
#pragma once

// ---- weft/weft.hpp

// weft: tensors, lazy expressions and their kernels. File formats are in weft/io.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// A header that reports mistakes stands before those that include it, since an error starts with its trail of includes.
// clang-format off

// ---- weft/core/dims.hpp

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>


// ---- weft/core/config.hpp

// Names the instruction set that the compiler flags allow. One program may hold files built with different flags, so
// no two of them may define a function under the same symbol: free functions live in the inline namespace WEFT_ISA,
// and the members of types that cross files are WEFT_INLINE or WEFT_TAGGED.

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define WEFT_ISA avx512
#define WEFT_VECTOR_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_ISA avx2
#define WEFT_VECTOR_BYTES 32
#elif defined(__AVX2__)
#define WEFT_ISA avx2_without_fma
#define WEFT_VECTOR_BYTES 32
#elif defined(__AVX__)
#define WEFT_ISA avx
#elif defined(__SSE4_1__)
#define WEFT_ISA sse4
#elif defined(__SSE2__)
#define WEFT_ISA sse2
#elif defined(__aarch64__)
#define WEFT_ISA neon
#else
#error "weft needs x86 with SSE2, or AArch64"
#endif

#ifndef WEFT_VECTOR_BYTES
#define WEFT_VECTOR_BYTES 16
#endif

#define WEFT_QUOTE(text) #text
#define WEFT_STRING(macro) WEFT_QUOTE(macro)
#define WEFT_PRAGMA(text) _Pragma(#text)

#define WEFT_INLINE [[gnu::always_inline]] inline
#define WEFT_INLINE_LAMBDA __attribute__((always_inline))
#define WEFT_NOINLINE [[gnu::noinline]]
#define WEFT_TAGGED [[gnu::abi_tag(WEFT_STRING(WEFT_ISA))]]

// g++ can optimise one function of a debug build, with all that is always inlined into it.
#if defined(__OPTIMIZE__) || defined(__clang__)
#define WEFT_ALWAYS_OPTIMISED
#define WEFT_INLINE_OR_OPTIMISED WEFT_INLINE
#else
#define WEFT_ALWAYS_OPTIMISED [[gnu::optimize("O1")]]
#define WEFT_INLINE_OR_OPTIMISED WEFT_ALWAYS_OPTIMISED inline
#endif

// g++ optimises a WEFT_INLINE function before it inlines that, so deep nests take quadratic time. One that is
// WEFT_INLINE_LATE joins its caller only in a [[gnu::flatten]] function.
#if defined(__OPTIMIZE__) && !defined(__clang__)
#define WEFT_INLINE_LATE inline
#else
#define WEFT_INLINE_LATE WEFT_INLINE
#endif

// Register tiles are arrays, which stay in registers only if every loop over them is unrolled, at -O2 too.
#ifdef __clang__
#define WEFT_UNROLL WEFT_PRAGMA(unroll)
#else
#define WEFT_UNROLL WEFT_PRAGMA(GCC unroll 64)
#endif

namespace weft::inline WEFT_ISA {

/// The instruction set that this file's weft code is compiled for.
inline constexpr const char* instruction_set = WEFT_STRING(WEFT_ISA);

}  // namespace weft::inline WEFT_ISA

namespace weft::detail {

#ifdef __OPTIMIZE__
constexpr bool is_optimised = true;
#else
constexpr bool is_optimised = false;
#endif

/// Whether WEFT_ALWAYS_OPTIMISED functions are optimised.
#ifdef __clang__
constexpr bool optimises_loops = is_optimised;
#else
constexpr bool optimises_loops = true;
#endif

}  // namespace weft::detail

// ---- weft/core/error.hpp

#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>


namespace weft {

/// What weft throws: a bad shape, axis, index, option or file.
class Error : public std::runtime_error {
 public:
  WEFT_TAGGED explicit Error(const std::string& message) : std::runtime_error(message) {}
};

namespace detail::inline WEFT_ISA {

// Every file compiles these, so they use as little of std::string as they can.

WEFT_NOINLINE inline void append_text(std::string& text, std::string_view more) { text.append(more); }

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    char digits[24];
    if constexpr (std::is_signed_v<Part>) {
      std::snprintf(digits, sizeof(digits), "%lld", static_cast<long long>(part));
    } else {
      std::snprintf(digits, sizeof(digits), "%llu", static_cast<unsigned long long>(part));
    }
    append_text(text, digits);
  } else if constexpr (std::is_arithmetic_v<Part>) {
    append_text(text, std::to_string(part));
  } else if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
    append_text(text, part);
  } else {
    append_text(text, to_string(part));
  }
}

/// A part of a message without its type, so that all messages share one function that joins and throws them.
struct MessagePart {
  const void* value;
  void (*append_to)(std::string& text, const void* value);
};

template <class Part>
[[gnu::cold]] void append_erased(std::string& text, const void* part) {
  append(text, *static_cast<const Part*>(part));
}

[[noreturn, gnu::cold]] WEFT_NOINLINE inline void fail_with(std::string_view where,
                                                            std::initializer_list<MessagePart> parts) {
  std::string text;
  append_text(text, "weft::");
  append_text(text, where);
  append_text(text, ": ");
  for (const MessagePart& part : parts) part.append_to(text, part.value);
#ifdef __cpp_exceptions
  throw Error(text);
#else
  std::fprintf(stderr, "%s\n", text.c_str());
  std::abort();
#endif
}

/// Throws "weft::<where>: <parts...>". The parts come by value so that the caller's own can stay in registers.
template <class... Parts>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail(std::string_view where, Parts... parts) {
  fail_with(where, {{&parts, append_erased<Parts>}...});
}

/// Calls `work()`. If that fails, `explain(cause)` is to fail again with more context.
template <class Work, class Explain>
decltype(auto) explain_failure(const Work& work, [[maybe_unused]] const Explain& explain) {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    explain(cause.starts_with("weft::") ? cause.substr(6) : cause);
    throw;
  }
#else
  return work();
#endif
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

namespace weft {

/// The type of every size, stride and index.
using Index = std::int64_t;

/// An extent that is known only at run time.
inline constexpr Index dyn = -1;

inline constexpr std::size_t max_rank = 8;

/// A std::array that is weft's own, so that lookup finds its `<<`.
template <std::size_t Rank>
struct Shape : std::array<Index, Rank> {};

/// One number in a braced shape or list of axes. It takes any integer, where Index would be a narrowing error.
struct Extent {
  Index value;

  template <std::integral I>
  WEFT_INLINE constexpr Extent(I number) : value(static_cast<Index>(number)) {}
  WEFT_INLINE constexpr operator Index() const { return value; }
};

namespace detail::inline WEFT_ISA {

[[noreturn, gnu::cold]] WEFT_NOINLINE inline void fail_for_rank() {
  fail("Dims", "a tensor has at most ", max_rank, " axes");
}

}  // namespace detail::inline WEFT_ISA

/// One number for each axis, with the rank known only at run time. Shape rules are written over it, so that they also
/// serve at compile time, where an extent may be `dyn`.
struct Dims {
  Index values[max_rank] = {};
  std::size_t rank = 0;

  WEFT_INLINE constexpr Dims() = default;
  WEFT_INLINE constexpr Dims(std::initializer_list<Extent> numbers) {
    for (const Extent number : numbers) push_back(number);
  }
  template <std::size_t Rank>
  WEFT_INLINE constexpr Dims(const Shape<Rank>& shape) : rank(Rank) {
    static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");
    for (std::size_t axis = 0; axis != Rank; ++axis) values[axis] = shape[axis];
  }
  template <std::size_t Rank>
  WEFT_INLINE constexpr Dims(const Extent (&numbers)[Rank]) : rank(Rank) {
    static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");
    for (std::size_t axis = 0; axis != Rank; ++axis) values[axis] = numbers[axis];
  }

  WEFT_INLINE static constexpr Dims filled(std::size_t rank, Index value) {
    Dims dims;
    for (std::size_t axis = 0; axis < rank; ++axis) dims.push_back(value);
    return dims;
  }

  WEFT_INLINE constexpr std::size_t size() const { return rank; }
  WEFT_INLINE constexpr Index& operator[](std::size_t axis) { return values[axis]; }
  WEFT_INLINE constexpr Index operator[](std::size_t axis) const { return values[axis]; }
  WEFT_INLINE constexpr const Index* begin() const { return values; }
  WEFT_INLINE constexpr const Index* end() const { return values + rank; }
  /// The last number, or the one `skip` places before it.
  WEFT_INLINE constexpr Index back(std::size_t skip = 0) const { return values[rank - 1 - skip]; }

  WEFT_INLINE constexpr void push_back(Index value) {
    if (rank >= max_rank) detail::fail_for_rank();
    values[rank++] = value;
  }

  /// The numbers of the axes in [first, last).
  WEFT_TAGGED constexpr Dims part(std::size_t first, std::size_t last) const {
    Dims dims;
    for (std::size_t axis = first; axis < last; ++axis) dims.push_back(values[axis]);
    return dims;
  }

  WEFT_INLINE constexpr Index product() const {
    Index total = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) total *= values[axis];
    return total;
  }

  template <std::size_t Rank>
  WEFT_INLINE constexpr Shape<Rank> fixed() const {
    Shape<Rank> shape{};
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = values[axis];
    return shape;
  }

  WEFT_INLINE friend constexpr bool operator==(const Dims& a, const Dims& b) {
    bool equal = a.rank == b.rank;
    for (std::size_t axis = 0; equal && axis < a.rank; ++axis) equal = a[axis] == b[axis];
    return equal;
  }
};

/// The extents in a type, each a number or `dyn`.
template <Index... Values>
struct Extents {
  static constexpr Dims dims = Shape<sizeof...(Values)>{Values...};
};

/// Stands for extents that are all `dyn`. It does not depend on the rank, which keeps `Tensor<T, Rank>` deducible.
struct DynamicExtents {};

inline namespace WEFT_ISA {

/// Such as "[2, 3]".
inline std::string to_string(const Dims& dims) {
  std::string text;
  detail::append_text(text, "[");
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (axis > 0) detail::append_text(text, ", ");
    detail::append(text, dims[axis]);
  }
  detail::append_text(text, "]");
  return text;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a > b ? a : b; }
constexpr Index magnitude(Index a) { return a < 0 ? -a : a; }
constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return ceil_div(count, size) * size; }

/// The block size that covers `count` in as few blocks as `limit` does, all about equal. It is a multiple of `unit`.
constexpr Index even_block(Index count, Index limit, Index unit = 1) {
  return round_up(count <= limit ? count : ceil_div(count, ceil_div(count, limit)), unit);
}

template <std::size_t Rank>
WEFT_INLINE constexpr Index count_of(const Shape<Rank>& shape) {
  Index count = 1;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) count *= shape[axis];
  return count;
}

template <std::size_t Rank>
WEFT_INLINE constexpr bool same_shape(const Shape<Rank>& a, const Shape<Rank>& b) {
  bool equal = true;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) equal &= a[axis] == b[axis];
  return equal;
}

/// The bytes that a shape from outside needs, or an error if it is negative or too large to address.
WEFT_NOINLINE inline std::size_t checked_bytes(std::string_view where, const Dims& shape, std::size_t element_size) {
  auto bytes = static_cast<Index>(element_size);
  for (const Index extent : shape) {
    if (extent < 0) fail(where, "shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(bytes, greater(extent, 1), &bytes)) fail(where, "shape ", shape, " is too large");
  }
  return shape.product() == 0 ? 0 : static_cast<std::size_t>(bytes);
}

constexpr bool is_axis(Index axis, std::size_t rank) {
  return axis >= -static_cast<Index>(rank) && axis < static_cast<Index>(rank);
}

/// Counts a negative axis from the end.
constexpr std::size_t checked_axis(std::string_view where, Index axis, std::size_t rank) {
  if (!is_axis(axis, rank)) fail(where, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + static_cast<Index>(rank) : axis);
}

/// A set of axes: bit `a` stands for axis `a`.
using AxisSet = unsigned;

constexpr AxisSet every_axis(std::size_t rank) { return (1U << rank) - 1; }
constexpr bool holds(AxisSet axes, std::size_t axis) { return ((axes >> axis) & 1U) != 0; }

constexpr AxisSet checked_axes(std::string_view where, const Dims& axes, std::size_t rank) {
  AxisSet set = 0;
  for (const Index given : axes) {
    const std::size_t axis = checked_axis(where, given, rank);
    if (holds(set, axis)) fail(where, "axis ", axis, " is repeated in ", axes);
    set |= 1U << axis;
  }
  return set;
}

/// 0, 1, 2 and so on: the order that permutes nothing.
constexpr Dims natural_order(std::size_t rank) {
  Dims order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<Index>(axis));
  return order;
}

/// The order that takes axis `from` to place `to` and keeps the others in sequence.
WEFT_NOINLINE constexpr Dims moving_axis(std::size_t rank, std::size_t from, std::size_t to) {
  Dims order;
  for (std::size_t place = 0; place < rank; ++place) {
    const std::size_t other = place - (place > to ? 1 : 0);
    order.push_back(static_cast<Index>(place == to ? from : other + (other >= from ? 1 : 0)));
  }
  return order;
}

constexpr Dims permuted(const Dims& dims, const Dims& order) {
  Dims result = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis) result[axis] = dims[static_cast<std::size_t>(order[axis])];
  return result;
}

constexpr Dims inverse_order(const Dims& order) {
  Dims result = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    result[static_cast<std::size_t>(order[axis])] = static_cast<Index>(axis);
  }
  return result;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

template <std::size_t Rank>
struct std::tuple_size<weft::Shape<Rank>> : std::tuple_size<std::array<weft::Index, Rank>> {};
template <std::size_t Axis, std::size_t Rank>
struct std::tuple_element<Axis, weft::Shape<Rank>> : std::tuple_element<Axis, std::array<weft::Index, Rank>> {};

// ---- weft/tensor/concepts.hpp

#include <concepts>
#include <cstddef>
#include <type_traits>


// ---- weft/core/array.hpp

#include <cstddef>
#include <cstdint>


// ---- weft/core/dtype.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/core/float16.hpp

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>


namespace weft {
namespace detail::inline WEFT_ISA {

// The 16-bit formats' conversions, branch-free so that one text serves scalars and compiler vectors. `Float` and
// `Bits` are float and uint32_t, or vectors of them; a 16-bit pattern sits in the low half of its `Bits`.

struct HalfFormat {
  template <class Float, class Bits>
  WEFT_INLINE static constexpr Float decode(Bits half) {
    const Bits shifted = (half & 0x7fffU) << 13U;
    const Bits normal = shifted + (112U << 23U);
    const Bits special = shifted | 0x7f800000U;
    const auto subnormal = __builtin_bit_cast(Bits, __builtin_bit_cast(Float, shifted + (113U << 23U)) - 0x1p-14F);
    const Bits finite = shifted < (1U << 23U) ? subnormal : normal;
    return __builtin_bit_cast(Float, (shifted >= (31U << 23U) ? special : finite) | ((half & 0x8000U) << 16U));
  }

  template <class Bits, class Float>
  WEFT_INLINE static constexpr Bits encode(Float value) {
    const auto bits = __builtin_bit_cast(Bits, value);
    const Bits magnitude = bits & 0x7fffffffU;
    // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
    const Bits subnormal = __builtin_bit_cast(Bits, __builtin_bit_cast(Float, magnitude) + 0.5F) - (126U << 23U);
    const Bits normal = (magnitude - (112U << 23U) + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
    const Bits special = magnitude > 0x7f800000U ? Bits{} + 0x7e00U : Bits{} + 0x7c00U;
    const Bits finite = magnitude < (113U << 23U) ? subnormal : normal;
    return (magnitude >= (143U << 23U) ? special : finite) | ((bits >> 16U) & 0x8000U);
  }
};

struct BrainFormat {
  template <class Float, class Bits>
  WEFT_INLINE static constexpr Float decode(Bits brain) {
    return __builtin_bit_cast(Float, brain << 16U);
  }

  template <class Bits, class Float>
  WEFT_INLINE static constexpr Bits encode(Float value) {
    const auto bits = __builtin_bit_cast(Bits, value);
    const Bits rounded = bits + 0x7fffU + ((bits >> 16U) & 1U);
    return ((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16U;
  }
};

}  // namespace detail::inline WEFT_ISA

/// A 16-bit floating-point storage type. It converts to float, where its arithmetic happens.
template <int ExponentBits>
struct ShortFloat {
  std::uint16_t bits;

  ShortFloat() = default;
  /// Rounds to nearest, ties to even.
  WEFT_INLINE constexpr ShortFloat(float value)
      : bits(static_cast<std::uint16_t>(Format::template encode<std::uint32_t>(value))) {}
  WEFT_INLINE constexpr operator float() const { return Format::template decode<float>(std::uint32_t{bits}); }

  WEFT_INLINE constexpr ShortFloat& operator+=(float other) { return *this = float(*this) + other; }
  WEFT_INLINE constexpr ShortFloat& operator-=(float other) { return *this = float(*this) - other; }
  WEFT_INLINE constexpr ShortFloat& operator*=(float other) { return *this = float(*this) * other; }
  WEFT_INLINE constexpr ShortFloat& operator/=(float other) { return *this = float(*this) / other; }

  using Format = std::conditional_t<ExponentBits == 5, detail::HalfFormat, detail::BrainFormat>;
};

using float16 = ShortFloat<5>;
using bfloat16 = ShortFloat<8>;

}  // namespace weft

/// What is not declared here, such as the rounding style and the presence of infinities, is as for float.
template <int ExponentBits>
class std::numeric_limits<weft::ShortFloat<ExponentBits>> : public std::numeric_limits<float> {
  using Short = weft::ShortFloat<ExponentBits>;
  static constexpr int mantissa_bits = 15 - ExponentBits;
  static constexpr int infinite = ((1 << ExponentBits) - 1) << mantissa_bits;

  WEFT_INLINE static constexpr Short of_bits(int bits) {
    return __builtin_bit_cast(Short, static_cast<std::uint16_t>(bits));
  }

 public:
  static constexpr bool is_iec559 = ExponentBits == 5;
  static constexpr int digits = mantissa_bits + 1;
  static constexpr int digits10 = ExponentBits == 5 ? 3 : 2;
  static constexpr int max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (ExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = ExponentBits == 5 ? 4 : 38;
  static constexpr int min_exponent10 = ExponentBits == 5 ? -4 : -37;

  WEFT_INLINE static constexpr Short(min)() noexcept { return of_bits(1 << mantissa_bits); }
  WEFT_INLINE static constexpr Short(max)() noexcept { return of_bits(infinite - 1); }
  WEFT_INLINE static constexpr Short lowest() noexcept { return of_bits(0x8000 | (infinite - 1)); }
  WEFT_INLINE static constexpr Short epsilon() noexcept { return 1.0F / (1 << mantissa_bits); }
  WEFT_INLINE static constexpr Short round_error() noexcept { return 0.5F; }
  WEFT_INLINE static constexpr Short infinity() noexcept { return of_bits(infinite); }
  WEFT_INLINE static constexpr Short quiet_NaN() noexcept { return of_bits(infinite | 1 << (mantissa_bits - 1)); }
  WEFT_INLINE static constexpr Short signaling_NaN() noexcept { return of_bits(infinite | 1); }
  WEFT_INLINE static constexpr Short denorm_min() noexcept { return of_bits(1); }
};

namespace weft {

/// An element type as a value. The promotion rules are written over it, for compile time and run time alike.
enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  invalid,  ///< not an element type, or a pair that has no common type
};

namespace detail::inline WEFT_ISA {

template <std::size_t I, class First, class... Rest>
struct TypeAt : TypeAt<I - 1, Rest...> {};
template <class First, class... Rest>
struct TypeAt<0, First, Rest...> {
  using Type = First;
};

constexpr DType integer_type(bool is_signed, std::size_t bytes) {
  if (bytes > 8) return DType::invalid;
  return static_cast<DType>(static_cast<int>(is_signed ? DType::int8 : DType::uint8) + std::countr_zero(bytes));
}

/// A `lit<v>`: a number whose value is in its type.
template <class T>
concept IsLiteral = requires {
  typename std::remove_cvref_t<T>::LiteralType;
};

template <class T>
constexpr DType dtype_of() {
  if constexpr (IsLiteral<T>) return dtype_of<typename T::LiteralType>();
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::integral<T>) return integer_type(std::is_signed_v<T>, sizeof(T));
  if constexpr (std::same_as<T, float16>) return DType::float16;
  if constexpr (std::same_as<T, bfloat16>) return DType::bfloat16;
  if constexpr (std::same_as<T, float>) return DType::float32;
  if constexpr (std::same_as<T, double>) return DType::float64;
  return DType::invalid;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <class T>
inline constexpr DType dtype_v = detail::dtype_of<std::remove_cvref_t<T>>();

template <DType D>
using TypeOf = typename detail::TypeAt<static_cast<std::size_t>(D), bool, std::int8_t, std::int16_t, std::int32_t,
                                       std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, float16,
                                       bfloat16, float, double, void>::Type;

/// A C++ number that can stand beside tensors in an expression.
template <class T>
concept Number = dtype_v<T>
!= DType::invalid;

/// One of the 13 types that a tensor can hold.
template <class T>
concept Element = Number<T> && std::same_as<std::remove_const_t<T>, TypeOf<dtype_v<T>>>;

constexpr bool is_floating(DType type) { return type >= DType::float16 && type <= DType::float64; }
constexpr bool is_short_float(DType type) { return type == DType::float16 || type == DType::bfloat16; }
constexpr bool is_integer(DType type) { return type >= DType::int8 && type <= DType::uint64; }
constexpr bool is_unsigned(DType type) { return type >= DType::uint8 && type <= DType::uint64; }

/// Bytes in one element.
constexpr std::size_t size_of(DType type) {
  constexpr std::uint64_t nibbles = 0x8422'8421'8421'1;
  return (nibbles >> (4U * static_cast<unsigned>(type))) & 15U;
}

constexpr std::string_view to_string(DType type) {
  constexpr std::string_view names[] = {"bool",   "int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",
                                        "uint32", "uint64", "float16", "bfloat16", "float32", "float64", "invalid"};
  return names[static_cast<std::size_t>(type)];
}

/// The type in which two tensors meet: PyTorch's table, and NumPy's for the unsigned pairs that PyTorch refuses.
constexpr DType promote(DType a, DType b) {
  if (a == DType::invalid || b == DType::invalid) return DType::invalid;
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (is_short_float(a) && is_short_float(b)) return DType::float32;
  if (is_unsigned(a) == is_unsigned(b)) return size_of(a) > size_of(b) ? a : b;
  const DType with_sign = is_unsigned(a) ? b : a;
  const std::size_t unsigned_size = size_of(is_unsigned(a) ? a : b);
  return size_of(with_sign) > unsigned_size ? with_sign : detail::integer_type(true, 2 * unsigned_size);
}

/// The type in which a tensor meets a C++ number. The number only counts by its class: bool, integer or floating.
constexpr DType promote_with_number(DType tensor, DType number) {
  if (tensor == DType::invalid || is_floating(tensor)) return tensor;
  if (is_floating(number)) return DType::float32;
  return tensor == DType::boolean && is_integer(number) ? DType::int64 : tensor;
}

/// The type of a result that is never an integer, such as a quotient or a mean.
constexpr DType floating(DType type) { return is_floating(type) || type == DType::invalid ? type : DType::float32; }

/// The type in which arithmetic on `type` is carried out.
constexpr DType computed_in(DType type) { return is_short_float(type) ? DType::float32 : type; }

/// Calls `visitor(T{})` with the C++ type that `type` stands for.
template <std::size_t I = 0, class Visitor>
constexpr decltype(auto) visit_dtype(DType type, Visitor&& visitor) {
  constexpr auto candidate = static_cast<DType>(I);
  if constexpr (candidate != DType::float64) {
    if (type != candidate) return visit_dtype<I + 1>(type, std::forward<Visitor>(visitor));
  }
  return visitor(TypeOf<candidate>{});
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/core/layout.hpp

#include <cstddef>
#include <optional>
#include <ostream>
#include <span>
#include <string>


// ---- weft/core/extents.hpp

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>


// Rules over extents that may be `dyn`. Each runs at compile time on a type's extents and at run time on a shape.

namespace weft::detail::inline WEFT_ISA {

constexpr bool all_static(const Dims& extents) {
  bool known = true;
  for (const Index extent : extents) known &= extent != dyn;
  return known;
}

constexpr Dims with_dyn_as(Dims extents, Index stand_in) {
  for (Index& extent : std::span(extents.values, extents.size())) extent = extent == dyn ? stand_in : extent;
  return extents;
}

/// Throws if what is known of a result's extents is already too large to address.
inline void check_size(std::string_view where, const Dims& extents, std::size_t element_size) {
  checked_bytes(where, with_dyn_as(extents, 1), element_size);
}

constexpr bool may_divide(Index divisor, Index extent) { return extent == dyn || extent % divisor == 0; }

/// Small tensors hold their elements inline, and expressions copy them.
inline constexpr std::size_t small_bytes = 256;

constexpr bool is_small(const Dims& extents, std::size_t element_size) {
  return all_static(extents) && static_cast<std::size_t>(extents.product()) * element_size <= small_bytes;
}

constexpr bool may_equal(Index a, Index b) { return a == b || a == dyn || b == dyn; }

constexpr bool may_equal(const Dims& a, const Dims& b) {
  bool equal = a.size() == b.size();
  for (std::size_t axis = 0; equal && axis < a.size(); ++axis) equal = may_equal(a[axis], b[axis]);
  return equal;
}

WEFT_INLINE constexpr bool may_broadcast(Index a, Index b) { return a == 1 || b == 1 || may_equal(a, b); }

WEFT_INLINE constexpr Index broadcast_extent(Index a, Index b) { return a == 1 || (a == dyn && b != 1) ? b : a; }

/// Shapes align on the right, and missing axes count as 1.
constexpr Index extent_from_end(const Dims& shape, std::size_t skip) {
  return skip < shape.size() ? shape.back(skip) : 1;
}

constexpr bool may_broadcast(const Dims& a, const Dims& b) {
  bool fits = true;
  for (std::size_t skip = 0; skip < a.size(); ++skip) fits &= may_broadcast(a.back(skip), extent_from_end(b, skip));
  return fits;
}

/// The common shape of two that `may_broadcast`.
constexpr Dims broadcast_shape(const Dims& a, const Dims& b) {
  Dims result = a.size() > b.size() ? a : b;
  for (std::size_t skip = 0; skip < result.size(); ++skip) {
    result[result.size() - 1 - skip] = broadcast_extent(extent_from_end(a, skip), extent_from_end(b, skip));
  }
  return result;
}

/// Whether `from` can become `to` by stretching its own axes only.
constexpr bool may_stretch(const Dims& from, const Dims& to) {
  bool fits = from.size() <= to.size();
  for (std::size_t skip = 0; fits && skip < from.size(); ++skip) {
    fits = from.back(skip) == 1 || may_equal(from.back(skip), to.back(skip));
  }
  return fits;
}

/// Replaces the one -1 that `wanted` may hold, and checks that it has as many elements as `shape`.
constexpr Dims checked_reshape(const Dims& shape, const Dims& wanted) {
  Dims result = wanted;
  Index* inferred = nullptr;
  Index known = 1;
  Index addressed = 1;
  bool valid = true;
  for (Index& extent : std::span(result.values, result.size())) {
    if (extent == -1 && inferred == nullptr) {
      inferred = &extent;
    } else {
      valid = valid && extent >= 0 && !__builtin_mul_overflow(addressed, greater(extent, 1), &addressed);
      known = valid ? known * extent : 0;
    }
  }
  const Index count = shape.product();
  valid &= inferred == nullptr ? known == count : known != 0 && count % known == 0;
  if (!valid) fail("reshape", "cannot reshape ", shape, " to ", wanted);
  if (inferred != nullptr) *inferred = count / known;
  return result;
}

template <class ExtentsType, std::size_t Rank>
inline constexpr Dims dims_of = ExtentsType::dims;
template <std::size_t Rank>
inline constexpr Dims dims_of<DynamicExtents, Rank> = Dims::filled(Rank < max_rank ? Rank : max_rank,
                                                                   dyn);  // Tensor reports a higher rank

/// The inverse of `dims_of`. It is a class because g++ 12 crashes on aliases that take a Dims.
template <Dims Values>
struct ExtentsFor {
  template <std::size_t... Axes>
  static auto type_of(std::index_sequence<Axes...> /*axes*/) {
    return std::conditional_t<((Values.values[Axes] == dyn) && ...), DynamicExtents, Extents<Values.values[Axes]...>>{};
  }
  using Type = decltype(type_of(std::make_index_sequence<Values.rank>{}));
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/core/subscript.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>


namespace weft {

enum class SubscriptKind : std::uint8_t { index, range, whole, newaxis, ellipsis };

/// One argument of `x(...)`.
struct Subscript {
  SubscriptKind kind;
  Index start, stop, step;

  WEFT_INLINE friend constexpr bool operator==(const Subscript&, const Subscript&) = default;
};

/// A subscript whose kind is in its type, so that a slice's rank and static extents are known at compile time.
template <SubscriptKind Kind>
struct SubscriptOf {
  static constexpr SubscriptKind kind = Kind;
  Subscript value;
};

/// NumPy's `:`.
inline constexpr SubscriptOf<SubscriptKind::whole> whole{{SubscriptKind::whole, 0, INT64_MAX, 1}};
/// Inserts an axis of extent 1.
inline constexpr SubscriptOf<SubscriptKind::newaxis> newaxis{{SubscriptKind::newaxis, 0, 0, 0}};
/// NumPy's `...`: as many whole axes as the other subscripts leave.
inline constexpr SubscriptOf<SubscriptKind::ellipsis> ellipsis{{SubscriptKind::ellipsis, 0, 0, 0}};

struct None {};
/// An open end of a `range`.
inline constexpr None none{};

inline namespace WEFT_ISA {

template <class T>
concept RangeEnd = std::integral<T> || std::same_as<T, None>;

/// NumPy's `start:stop:step`. A negative end counts from the back, and both ends are clipped to the axis.
template <RangeEnd Start, RangeEnd Stop>
constexpr SubscriptOf<SubscriptKind::range> range(Start start, Stop stop, Index step = 1) {
  if (step == 0) detail::fail("range", "the step must not be 0");
  const auto given_or = [](auto end, Index open) {
    if constexpr (std::same_as<decltype(end), None>) {
      return open;
    } else {
      return end > 0 && static_cast<std::uint64_t>(end) > INT64_MAX ? INT64_MAX : static_cast<Index>(end);
    }
  };
  const Index first = given_or(start, step > 0 ? 0 : INT64_MAX);
  const Index last = given_or(stop, step > 0 ? INT64_MAX : INT64_MIN);
  return {{SubscriptKind::range, first, last, detail::greater(step, -INT64_MAX)}};
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class T>
concept IndexArgument = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept SubscriptArgument = IndexArgument<T> || std::same_as<T, SubscriptOf<T::kind>>;

/// A huge unsigned index must stay out of range, not turn into a negative one that counts from the back.
template <IndexArgument I>
WEFT_INLINE constexpr Index to_index(I index) {
  if constexpr (std::is_unsigned_v<I>) return index > I(INT64_MAX) ? INT64_MAX : static_cast<Index>(index);
  return static_cast<Index>(index);
}

template <SubscriptArgument T>
constexpr Subscript to_subscript(T argument) {
  if constexpr (IndexArgument<T>) {
    return {SubscriptKind::index, to_index(argument), 0, 0};
  } else {
    return argument.value;
  }
}

/// A subscript of the same kind as T, for the rules that run at compile time.
template <class T>
inline constexpr Subscript subscript_like = {T::kind, 0, 0, 1};
template <IndexArgument T>
inline constexpr Subscript subscript_like<T> = {SubscriptKind::index, 0, 0, 0};

constexpr std::size_t count_kind(std::span<const Subscript> subscripts, SubscriptKind kind) {
  std::size_t count = 0;
  for (const Subscript& subscript : subscripts) count += subscript.kind == kind ? 1 : 0;
  return count;
}

constexpr std::size_t axes_named(std::span<const Subscript> subscripts) {
  return subscripts.size() - count_kind(subscripts, SubscriptKind::newaxis) -
         count_kind(subscripts, SubscriptKind::ellipsis);
}

/// Calls `visit(subscript, axis)` in order, with `whole` for each axis that an ellipsis or the list's end stands for.
template <class Visit>
constexpr void for_each_subscript(std::span<const Subscript> subscripts, std::size_t rank, Visit visit) {
  std::size_t axis = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == SubscriptKind::ellipsis) {
      for (std::size_t left = rank - axes_named(subscripts); left > 0; --left) visit(whole.value, axis++);
    } else {
      visit(subscript, axis);
      axis += subscript.kind == SubscriptKind::newaxis ? 0 : 1;
    }
  }
  while (axis < rank) visit(whole.value, axis++);
}

constexpr bool subscripts_fit(std::span<const Subscript> subscripts, std::size_t rank) {
  return axes_named(subscripts) <= rank && count_kind(subscripts, SubscriptKind::ellipsis) <= 1 &&
         rank + count_kind(subscripts, SubscriptKind::newaxis) - count_kind(subscripts, SubscriptKind::index) <=
             max_rank;
}

/// What the kinds of the subscripts alone say about the result's extents.
constexpr Dims sliced_extents(const Dims& extents, std::span<const Subscript> subscripts) {
  Dims result;
  for_each_subscript(subscripts, extents.size(), [&](const Subscript& subscript, std::size_t axis) {
    if (subscript.kind == SubscriptKind::whole) result.push_back(extents[axis]);
    if (subscript.kind == SubscriptKind::range) result.push_back(dyn);
    if (subscript.kind == SubscriptKind::newaxis) result.push_back(1);
  });
  return result;
}

WEFT_INLINE constexpr Index checked_index(Index index, Index extent, std::size_t axis) {
  if (index < -extent || index >= extent) {
    fail("at", "index ", index, " is out of range for axis ", axis, " of extent ", extent);
  }
  return index < 0 ? index + extent : index;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

namespace weft {
namespace detail::inline WEFT_ISA {

// These take a Shape or a Dims, so that code which knows its rank pays for no more axes than it has.

template <class Numbers>
WEFT_INLINE constexpr Numbers row_major_strides(const Numbers& shape) {
  Numbers strides = shape;
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= greater(shape[axis], 1);
  }
  return strides;
}

template <class Numbers>
WEFT_INLINE constexpr bool is_row_major(const Numbers& shape, const Numbers& strides) {
  Index count = 1;
  bool dense = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    dense &= shape[axis] == 1 || strides[axis] == count;
    count *= shape[axis];
  }
  return dense || count == 0;
}

/// A permutation of all axes, with negative ones counted from the end.
constexpr Dims checked_order(Dims order, std::size_t rank) {
  if (order.size() != rank) fail("permute", "order ", order, " does not list ", rank, " axes");
  checked_axes("permute", order, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) order[axis] += order[axis] < 0 ? static_cast<Index>(rank) : 0;
  return order;
}

}  // namespace detail::inline WEFT_ISA

/// Where a tensor's elements lie: element `i` is at `offset + sum(i[axis] * strides[axis])`, counted in elements.
/// Strides may be zero or negative.
struct Layout {
  Dims shape;
  Dims strides;
  Index offset = 0;

  /// Rank 0: one element.
  WEFT_INLINE constexpr Layout() = default;

  /// Row-major and contiguous.
  WEFT_TAGGED explicit Layout(const Dims& extents) : shape(extents) {
    detail::checked_bytes("Layout", shape, 1);
    strides = detail::row_major_strides(shape);
  }

  WEFT_TAGGED Layout(const Dims& extents, const Dims& steps, Index first = 0)
      : shape(extents), strides(steps), offset(first) {
    detail::checked_bytes("Layout", shape, 1);
    if (steps.size() != shape.size()) detail::fail("Layout", "strides ", steps, " do not fit shape ", shape);
  }

  /// For a shape and strides that are known to be valid.
  WEFT_INLINE static constexpr Layout unchecked(const Dims& extents, const Dims& steps, Index first = 0) {
    Layout layout;
    layout.shape = extents;
    layout.strides = steps;
    layout.offset = first;
    return layout;
  }

  WEFT_INLINE constexpr std::size_t rank() const { return shape.size(); }
  WEFT_INLINE constexpr Index count() const { return shape.product(); }
  WEFT_INLINE constexpr bool is_contiguous() const { return detail::is_row_major(shape, strides); }

  /// The number of positions from the lowest element to the highest, gaps included.
  WEFT_TAGGED constexpr Index span() const {
    if (count() == 0) return 0;
    Index length = 1;
    for (std::size_t axis = 0; axis < rank(); ++axis) length += detail::magnitude(strides[axis]) * (shape[axis] - 1);
    return length;
  }

  WEFT_TAGGED constexpr Layout permute(const Dims& order) const {
    const Dims axes = detail::checked_order(order, rank());
    return unchecked(detail::permuted(shape, axes), detail::permuted(strides, axes), offset);
  }

  WEFT_TAGGED constexpr Layout unsqueeze(Index axis) const {
    Layout result = *this;
    result.append(1, 0);
    return result.permute(detail::moving_axis(rank() + 1, rank(), detail::checked_axis("unsqueeze", axis, rank() + 1)));
  }

  WEFT_TAGGED constexpr Layout squeeze(Index axis) const {
    const std::size_t dropped = detail::checked_axis("squeeze", axis, rank());
    if (shape[dropped] != 1) detail::fail("squeeze", "axis ", axis, " of shape ", shape, " does not have extent 1");
    Layout result = unchecked({}, {}, offset);
    for (std::size_t kept = 0; kept < rank(); ++kept) {
      if (kept != dropped) result.append(shape[kept], strides[kept]);
    }
    return result;
  }

  WEFT_TAGGED constexpr Layout flip(Index axis) const {
    const std::size_t flipped = detail::checked_axis("flip", axis, rank());
    Layout result = *this;
    result.offset += detail::greater(shape[flipped] - 1, 0) * strides[flipped];
    result.strides[flipped] = -strides[flipped];
    return result;
  }

  /// The stride along `axis` of a result of rank `result_rank` to which this layout is broadcast.
  WEFT_INLINE constexpr Index broadcast_stride(std::size_t axis, std::size_t result_rank) const {
    const std::size_t skip = result_rank - 1 - axis;
    return skip >= rank() || shape.back(skip) == 1 ? 0 : strides.back(skip);
  }

  WEFT_TAGGED Layout broadcast(const Dims& wanted) const {
    detail::checked_bytes("broadcast", wanted, 1);
    if (!detail::may_stretch(shape, wanted)) detail::fail("broadcast", "cannot stretch ", shape, " to ", wanted);
    Layout result = unchecked(wanted, wanted, offset);
    for (std::size_t axis = 0; axis < wanted.size(); ++axis)
      result.strides[axis] = broadcast_stride(axis, wanted.size());
    return result;
  }

  WEFT_TAGGED constexpr Layout slice(std::span<const Subscript> subscripts) const {
    if (!detail::subscripts_fit(subscripts, rank())) detail::fail("slice", "the subscripts do not fit shape ", shape);
    Layout result = unchecked({}, {}, offset);
    detail::for_each_subscript(subscripts, rank(), [&](const Subscript& subscript, std::size_t axis) {
      if (subscript.kind == SubscriptKind::newaxis) {
        result.append(1, 0);
      } else if (subscript.kind == SubscriptKind::index) {
        result.offset += detail::checked_index(subscript.start, shape[axis], axis) * strides[axis];
      } else {
        result.append_range(subscript, shape[axis], strides[axis]);
      }
    });
    return result;
  }

  /// The same elements in row-major order under another shape, or nothing if no strides express that.
  /// One extent may be -1.
  WEFT_TAGGED constexpr std::optional<Layout> reshape(const Dims& wanted) const {
    const Dims extents = detail::checked_reshape(shape, wanted);
    Layout result = unchecked(extents, detail::row_major_strides(extents), offset);
    if (is_contiguous()) return result;
    // From the back, each new axis is cut from a run of old axes that steps evenly through memory.
    std::size_t old_axis = rank();
    Index run_length = 1;
    Index run_stride = 1;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      while (run_length % extents[axis] != 0) {
        --old_axis;
        if (run_length == 1) run_stride = strides[old_axis];
        if (shape[old_axis] != 1 && strides[old_axis] != run_stride * run_length) return std::nullopt;
        run_length *= shape[old_axis];
      }
      result.strides[axis] = run_stride;
      run_stride *= extents[axis];
      run_length /= extents[axis];
    }
    return result;
  }

  WEFT_INLINE friend constexpr bool operator==(const Layout&, const Layout&) = default;

 private:
  WEFT_INLINE constexpr void append(Index extent, Index stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }

  WEFT_TAGGED constexpr void append_range(const Subscript& range, Index extent, Index stride) {
    const Index least = range.step > 0 ? 0 : -1;
    const auto clip = [&](Index end) {
      return detail::greater(least, detail::lesser(end < 0 ? end + extent : end, extent + least));
    };
    const Index start = clip(range.start);
    const Index distance = range.step > 0 ? clip(range.stop) - start : start - clip(range.stop);
    const Index length = distance > 0 ? (distance - 1) / detail::magnitude(range.step) + 1 : 0;
    offset += length > 0 ? start * stride : 0;
    append(length, length > 1 ? stride * range.step : stride);
  }
};

inline namespace WEFT_ISA {

inline std::string to_string(const Layout& layout) {
  const std::string offset = layout.offset == 0 ? "" : ", off=" + std::to_string(layout.offset);
  return "{shape=" + to_string(layout.shape) + ", strides=" + to_string(layout.strides) + offset + "}";
}

inline std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }
inline std::ostream& operator<<(std::ostream& out, const Layout& layout) { return out << to_string(layout); }

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/core/pack_cache.hpp

#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>
#include <span>
#include <string_view>


// ---- weft/core/memory.hpp

#include <cstddef>
#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif


namespace weft::detail::inline WEFT_ISA {

/// Every allocation starts on a cache line, whatever the instruction set.
inline constexpr std::size_t cache_line = 64;

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + cache_line - 1) / cache_line * cache_line; }

inline std::byte* align_up(std::byte* address, std::size_t alignment) {
  return address + (-reinterpret_cast<std::uintptr_t>(address) & (alignment - 1));
}

/// Memory aligned to a cache line, for `deallocate`. It aligns by hand, as the aligned allocators fragment the heap.
template <class... Nothrow>
std::byte* allocate(std::size_t bytes, Nothrow... nothrow) {
  // Streaming through 4 KiB pages is bound by the TLB. Below two huge pages the unused ends would outweigh the gain.
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const bool large = bytes >= 2 * huge_page;
  const std::size_t alignment = large ? huge_page : cache_line;
  auto* block = static_cast<std::byte*>(::operator new(bytes + alignment + sizeof(void*), nothrow...));
  if (block == nullptr) return nullptr;
  std::byte* memory = align_up(block + sizeof(void*), alignment);
  __builtin_memcpy(memory - sizeof(void*), &block, sizeof(void*));
#ifdef MADV_HUGEPAGE
  if (large) ::madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

inline void deallocate(void* memory) noexcept {
  if (memory == nullptr) return;
  void* block = nullptr;
  __builtin_memcpy(&block, static_cast<std::byte*>(memory) - sizeof(void*), sizeof(void*));
  ::operator delete(block);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail {

/// Says which packed form of a constant is meant.
struct PackKey {
  std::string_view instruction_set;
  std::string_view kernel;
  const void* data;
  Layout layout;
  Index option;

  WEFT_TAGGED WEFT_NOINLINE bool operator==(const PackKey&) const = default;
};

/// The packed forms of one constant and of all views of it. Any number of threads may use it at once.
class PackCache {
 public:
  WEFT_TAGGED PackCache(const void* first, std::size_t bytes)
      : room_(bytes * growth_limit), constant_(static_cast<const std::byte*>(first), bytes) {}
  PackCache(const PackCache&) = delete;
  PackCache& operator=(const PackCache&) = delete;

  WEFT_TAGGED ~PackCache() {
    for (Entry* entry = newest_.load(); entry != nullptr;) deallocate(std::exchange(entry, entry->older));
  }

  /// The form for `key`, which `fill(memory)` makes on first use. Null if it is not there and the cache is full.
  template <class Fill>
  WEFT_TAGGED const std::byte* get(const PackKey& key, std::size_t bytes, Fill&& fill) {
    if (const std::byte* form = find(key)) return form;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (const std::byte* form = find(key)) return form;
    if (count_ >= always_kept && header_bytes + bytes > room_) return nullptr;

    struct Unpublished {
      std::byte* memory;
      ~Unpublished() { deallocate(memory); }
    } block{allocate(header_bytes + bytes)};
    std::byte* form = block.memory + header_bytes;
    fill(form);
    newest_.store(new (std::exchange(block.memory, nullptr)) Entry{key, newest_.load()}, std::memory_order_release);
    room_ -= header_bytes + bytes < room_ ? header_bytes + bytes : room_;
    ++count_;
    return form;
  }

  /// All of the constant's elements, whichever view of it asks.
  WEFT_INLINE std::span<const std::byte> constant() const { return constant_; }

  WEFT_TAGGED std::size_t count() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return count_;
  }

 private:
  struct Entry {
    PackKey key;
    Entry* older;
  };

  // Every distinct slice has its own form, so a loop over growing slices would otherwise fill the memory.
  static constexpr std::size_t growth_limit = 16;
  static constexpr std::size_t always_kept = 4;
  static constexpr std::size_t header_bytes = whole_lines(sizeof(Entry));

  WEFT_TAGGED const std::byte* find(const PackKey& key) const {
    for (const Entry* entry = newest_.load(std::memory_order_acquire); entry != nullptr; entry = entry->older) {
      if (entry->key.data == key.data && entry->key == key) {
        return reinterpret_cast<const std::byte*>(entry) + header_bytes;
      }
    }
    return nullptr;
  }

  std::atomic<Entry*> newest_ = nullptr;
  std::mutex mutex_;
  std::size_t room_;
  std::size_t count_ = 0;
  std::span<const std::byte> constant_;
};

}  // namespace weft::detail

// ---- weft/core/scratch.hpp

#include <cstddef>
#include <new>
#include <span>
#include <utility>


namespace weft {
namespace detail {

/// A thread's stack of temporary memory.
struct Arena {
  std::byte* memory;
  std::size_t capacity;
  std::size_t used;  ///< goes on counting past `capacity`, so that `peak` is what one block would need
  std::size_t peak;
  void* overflow;  ///< list of the heap blocks that stand in for what does not fit
  int open_scopes;
  bool supplied;

  WEFT_TAGGED void release() {
    if (!supplied) deallocate(memory);
    *this = {};
  }
};

inline constinit thread_local Arena thread_arena = {};

/// Frees the arena when its thread ends. It stands apart so that using the arena needs no initialisation check.
struct ArenaOwner {
  WEFT_TAGGED ~ArenaOwner() { thread_arena.release(); }
};

inline namespace WEFT_ISA {

/// Hands out temporary memory that lasts until this scope ends. Take only from the innermost open scope.
class Scratch {
 public:
  Scratch() : arena_(thread_arena), used_(arena_.used), overflow_(arena_.overflow) { ++arena_.open_scopes; }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  ~Scratch() {
    arena_.used = used_;
    --arena_.open_scopes;
    if (arena_.peak > arena_.capacity) [[unlikely]]
      settle();
  }

  /// Uninitialised room for `count` objects, on a cache line.
  template <class T>
  T* take(Index count) {
    const std::size_t bytes = whole_lines(static_cast<std::size_t>(count) * sizeof(T));
    if (arena_.used + bytes > arena_.capacity) [[unlikely]]
      return reinterpret_cast<T*>(take_from_heap(bytes));
    return reinterpret_cast<T*>(arena_.memory + std::exchange(arena_.used, arena_.used + bytes));
  }

 private:
  WEFT_NOINLINE std::byte* take_from_heap(std::size_t bytes) {
    std::byte* block = allocate(cache_line + bytes);
    new (block) void*(std::exchange(arena_.overflow, block));
    arena_.used += bytes;
    arena_.peak = arena_.used > arena_.peak ? arena_.used : arena_.peak;
    return block + cache_line;
  }

  /// Frees this scope's heap blocks. The outermost scope then grows the arena, so that the same work fits next time.
  WEFT_NOINLINE void settle() noexcept {
    while (arena_.overflow != overflow_) {
      deallocate(std::exchange(arena_.overflow, *static_cast<void**>(arena_.overflow)));
    }
    if (arena_.open_scopes > 0) return;
    const std::size_t peak = std::exchange(arena_.peak, 0);
    if (arena_.supplied) return;
    static thread_local ArenaOwner owner;
    arena_.release();
    arena_.memory = allocate(peak, std::nothrow);
    arena_.capacity = arena_.memory == nullptr ? 0 : peak;
  }

  Arena& arena_;
  std::size_t used_;
  void* overflow_;
};

}  // namespace WEFT_ISA
}  // namespace detail

inline namespace WEFT_ISA {

/// Frees this thread's scratch memory, or stops using the memory given to `use_scratch`.
inline void release_scratch() {
  if (detail::thread_arena.open_scopes > 0) detail::fail("release_scratch", "an assignment is running on this thread");
  detail::thread_arena.release();
}

/// Makes this thread take its scratch from `memory` until `release_scratch`. What does not fit comes from the heap.
inline void use_scratch(std::span<std::byte> memory) {
  release_scratch();
  detail::Arena& arena = detail::thread_arena;
  arena.supplied = true;
  if (memory.size() < detail::cache_line) return;
  arena.memory = detail::align_up(memory.data(), detail::cache_line);
  arena.capacity = memory.size() - static_cast<std::size_t>(arena.memory - memory.data());
}

/// The bytes of scratch memory that this thread holds: the most that one of its assignments has needed.
inline std::size_t scratch_bytes() { return detail::thread_arena.capacity; }

}  // namespace WEFT_ISA
}  // namespace weft

namespace weft::detail {

/// Elements in memory as kernels see them: no ownership, and type and rank known only at run time.
struct Array {
  std::byte* data = nullptr;  ///< the first element
  DType type = DType::invalid;
  Layout layout;               ///< with offset 0
  PackCache* cache = nullptr;  ///< set for constants

  WEFT_INLINE std::size_t rank() const { return layout.rank(); }
  WEFT_INLINE const Dims& shape() const { return layout.shape; }
  WEFT_INLINE const Dims& strides() const { return layout.strides; }
  WEFT_INLINE Index count() const { return layout.count(); }
  WEFT_INLINE Index element_size() const { return static_cast<Index>(size_of(type)); }

  template <class T>
  WEFT_INLINE T* as() const {
    return reinterpret_cast<T*>(data);
  }

  /// The same memory under a layout that was derived from this one.
  WEFT_TAGGED WEFT_NOINLINE Array with(const Layout& derived) const {
    const Index offset = derived.offset != 0 && derived.count() != 0 ? derived.offset : 0;
    return {data + offset * element_size(), type, Layout::unchecked(derived.shape, derived.strides), cache};
  }

  WEFT_TAGGED WEFT_NOINLINE Array permute(const Dims& order) const {
    return {data, type, Layout::unchecked(permuted(shape(), order), permuted(strides(), order)), cache};
  }
};

inline namespace WEFT_ISA {

template <class T>
WEFT_INLINE Array array_of(const T* data, const Dims& shape, const Dims& strides, PackCache* cache = nullptr) {
  return {reinterpret_cast<std::byte*>(const_cast<T*>(data)), dtype_v<T>, Layout::unchecked(shape, strides), cache};
}

template <class T>
WEFT_INLINE Array array_of(const T* data, const Dims& shape) {
  return array_of(data, shape, row_major_strides(shape));
}

/// Uninitialised and row-major.
WEFT_NOINLINE inline Array temporary(Scratch& scratch, DType type, const Dims& shape) {
  const auto bytes = static_cast<Index>(checked_bytes("eval", shape, size_of(type)));
  return {scratch.take<std::byte>(bytes), type, Layout::unchecked(shape, row_major_strides(shape))};
}

/// Uninitialised and dense, with the axes lying in memory in `order`.
inline Array temporary(Scratch& scratch, DType type, const Dims& shape, const Dims& order) {
  return temporary(scratch, type, permuted(shape, order)).permute(inverse_order(order));
}

/// The axes from the largest stride to the smallest.
inline Dims memory_order(const Layout& layout) {
  Dims order = natural_order(layout.rank());
  const auto stride_at = [&](std::size_t place) {
    return magnitude(layout.strides[static_cast<std::size_t>(order[place])]);
  };
  for (std::size_t sorted = 1; sorted < order.size(); ++sorted) {
    for (std::size_t place = sorted; place > 0 && stride_at(place - 1) < stride_at(place); --place) {
      std::swap(order[place - 1], order[place]);
    }
  }
  return order;
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

namespace weft {

/// What a function returns after its static_assert has failed. Everything accepts it silently, so one mistake gives one
/// error.
struct Invalid {
  using Value = float;
  static constexpr Dims extents = {};

  static Shape<0> shape();
  static Value item();
  explicit operator bool() const;
  Invalid operator()(const auto&... /*ignored*/) const { return {}; }
  Invalid operator[](const auto& /*ignored*/) const { return {}; }
  template <class T>
  void operator=(const T& ignored) const;  // NOLINT(misc-unconventional-assign-operator)
};

inline namespace WEFT_ISA {

/// A tensor, a slice or a lazy expression.
template <class E>
concept Expr = requires(const std::remove_cvref_t<E>& e) {
  typename std::remove_cvref_t<E>::Value;
  std::remove_cvref_t<E>::extents;
  e.shape();
};

/// What an elementwise function accepts.
template <class E>
concept Operand = Expr<E> || Number<E>;

template <Expr E>
using value_t = typename std::remove_cvref_t<E>::Value;

/// Each extent that is known at compile time, and `dyn` for the others.
template <Expr E>
inline constexpr Dims extents_v = std::remove_cvref_t<E>::extents;

template <Expr E>
inline constexpr std::size_t rank_v = extents_v<E>.size();

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class E>
using StaticExtentsOf = typename ExtentsFor<extents_v<E>>::Type;

template <class... E>
concept AnyInvalid = (std::same_as<std::remove_cvref_t<E>, Invalid> || ...);

// For a static_assert. If a concept fails there, compilers go on to explain each part of it.
template <class... E>
inline constexpr bool already_reported = AnyInvalid<E...>;
template <class T>
inline constexpr bool is_element = Element<T>;

/// Whether E is a Traced, which has no elements. graph/trace/ holds the `record_` functions that ops/ calls for one.
template <class E>
inline constexpr bool is_traced = false;

/// An expression whose elements are in memory.
template <class E>
concept InMemory = Expr<E> && requires(const std::remove_cvref_t<E>& e) {
  e.data();
  e.strides();
};

/// An elementwise tree with an `index<axis>()`, whose values depend on the shape that it is computed at.
template <class E>
concept TakesAnyShape = std::remove_cvref_t<E>::takes_any_shape;

template <class E>
concept SmallTensor = std::remove_cvref_t<E>::is_small;

template <class E>
concept Writable = InMemory<E> && !std::is_const_v<std::remove_pointer_t<decltype(std::declval<E>().data())>>;

template <class E>
concept MaskArgument = Expr<E> && std::same_as < value_t<E>,
bool > ;

template <class>
inline constexpr bool never = false;

template <InMemory E>
WEFT_INLINE Array array_of(const E& e) {
  if constexpr (requires { e.buffer(); }) {
    return array_of(e.data(), e.shape(), e.strides(), e.buffer().cache());
  } else {
    return array_of(e.data(), e.shape(), e.strides());
  }
}

/// Whether elements of type T can take E without losing precision. It explains itself if not.
template <class T, class E>
constexpr bool check_assigned_type() {
  if constexpr (Number<E>) {
    constexpr bool fits = promote_with_number(dtype_v<T>, dtype_v<E>) == dtype_v<T>;
    static_assert(fits,
                  "weft: this number is of a higher class (bool < integer < floating) than the tensor's elements; "
                  "convert it, or use a tensor of its class");
    return fits;
  } else if constexpr (AnyInvalid<E>) {
    return false;
  } else if constexpr (is_traced<E>) {
    static_assert(never<E>, "weft::trace: a traced value has no elements to store in a tensor; hold it in auto");
    return false;
  } else {
    constexpr bool fits = promote(dtype_v<T>, dtype_v<value_t<E>>) == dtype_v<T>;
    static_assert(fits, "weft: the destination's element type cannot hold this value; convert it with weft::cast<T>");
    return fits;
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/tensor/access.hpp

#include <compare>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>


namespace weft::detail {
inline namespace WEFT_ISA {

#ifdef NDEBUG
inline constexpr bool checks_every_index = false;
#else
inline constexpr bool checks_every_index = true;
#endif

template <std::size_t Rank, class... Arguments>
concept OneElement = sizeof...(Arguments) == Rank && (IndexArgument<std::remove_cvref_t<Arguments>> && ...);

/// A negative index counts from the end.
template <bool Checked, InMemory X, class... Indices>
WEFT_INLINE auto& element_at(X& x, Indices... indices) {
  constexpr bool ok = OneElement<rank_v<X>, Indices...>;
  static_assert(ok, "weft::at: the indices do not fit the rank; give one integer index for each axis");
  Index offset = 0;
  if constexpr (ok && sizeof...(Indices) > 0) {
    const auto strides = x.strides();
    const Index given[] = {to_index(indices)...};
    WEFT_UNROLL
    for (std::size_t axis = 0; axis < rank_v<X>; ++axis) {
      const Index extent = x.shape()[axis];
      const Index index = given[axis];
      offset += (Checked ? checked_index(index, extent, axis) : index + (index < 0 ? extent : 0)) * strides[axis];
    }
  }
  return x.data()[offset];
}

template <Expr X>
WEFT_INLINE void check_one_element(const X& x) {
  if (count_of(x.shape()) != 1) fail("item", "needs exactly one element, but the shape is ", Dims(x.shape()));
}

template <class Bool>
constexpr bool refuse_as_bool() {
  static_assert(never<Bool>, "weft: a tensor is not a bool; use weft::all(t).item(), weft::any(t).item() or t.item()");
  return false;
}

}  // namespace WEFT_ISA

/// Walks strided elements in row-major order.
template <class T, std::size_t Rank>
class StridedIterator {
 public:
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using pointer = T*;
  using iterator_category = std::random_access_iterator_tag;

  WEFT_INLINE StridedIterator() = default;
  WEFT_INLINE StridedIterator(T* data, const Shape<Rank>& shape, const Shape<Rank>& strides, Index visited)
      : data_(data), shape_(shape), strides_(strides) {
    *this += visited;
  }

  WEFT_INLINE T& operator*() const { return data_[offset_]; }
  WEFT_INLINE T* operator->() const { return data_ + offset_; }

  WEFT_INLINE StridedIterator& operator++() {
    ++visited_;
    for (std::size_t axis = Rank; axis-- > 0;) {
      offset_ += strides_[axis];
      if (++position_[axis] < shape_[axis] || axis == 0) break;
      offset_ -= strides_[axis] * shape_[axis];
      position_[axis] = 0;
    }
    return *this;
  }
  WEFT_INLINE StridedIterator& operator+=(Index steps) {
    visited_ += steps;
    offset_ = 0;
    Index rest = visited_;
    for (std::size_t axis = Rank; axis-- > 0;) {
      const bool wraps = axis > 0 && rest > 0;
      position_[axis] = wraps ? rest % shape_[axis] : rest;
      rest = wraps ? rest / shape_[axis] : 0;
      offset_ += position_[axis] * strides_[axis];
    }
    return *this;
  }

  WEFT_INLINE StridedIterator& operator-=(Index steps) { return *this += -steps; }
  WEFT_INLINE StridedIterator& operator--() { return *this += -1; }
  WEFT_INLINE StridedIterator operator++(int) { return std::exchange(*this, ++StridedIterator(*this)); }
  WEFT_INLINE StridedIterator operator--(int) { return std::exchange(*this, *this - 1); }
  WEFT_INLINE T& operator[](Index steps) const { return *(*this + steps); }

  WEFT_INLINE friend StridedIterator operator+(StridedIterator at, Index steps) { return at += steps; }
  WEFT_INLINE friend StridedIterator operator+(Index steps, StridedIterator at) { return at += steps; }
  WEFT_INLINE friend StridedIterator operator-(StridedIterator at, Index steps) { return at -= steps; }
  WEFT_INLINE difference_type operator-(const StridedIterator& other) const { return visited_ - other.visited_; }
  WEFT_INLINE bool operator==(const StridedIterator& other) const { return visited_ == other.visited_; }
  WEFT_INLINE auto operator<=>(const StridedIterator& other) const { return visited_ <=> other.visited_; }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
  Shape<Rank> position_{};
  Index offset_ = 0;
  Index visited_ = 0;
};

}  // namespace weft::detail

// ---- weft/tensor/strided.hpp

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>


// ---- weft/core/buffer.hpp

#include <cstddef>
#include <new>
#include <utility>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif


namespace weft::detail {

/// Shared ownership of a tensor's memory, in one pointer. Every operand of every expression takes one, so the count is
/// only atomic once the process has started a second thread.
class Buffer {
 public:
  WEFT_INLINE Buffer() = default;
  WEFT_INLINE Buffer(const Buffer& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) add_owners(header_, 1);
  }
  WEFT_INLINE Buffer(Buffer&& other) noexcept : header_(other.header_) { other.header_ = nullptr; }
  WEFT_INLINE Buffer& operator=(Buffer other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  WEFT_INLINE ~Buffer() {
    if (header_ != nullptr && add_owners(header_, -1) == 0) destroy(header_);
  }

  /// Uninitialised memory, found at `data()`.
  WEFT_TAGGED static Buffer with_bytes(std::size_t bytes) {
    Buffer buffer;
    buffer.header_ = new (allocate(cache_line + bytes)) Header{1, nullptr, nullptr};
    return buffer;
  }

  /// Keeps `owner`, such as a file mapping, alive for as long as the buffer lives.
  template <class Owner>
  WEFT_TAGGED static Buffer keeping(Owner owner) {
    Buffer buffer = with_bytes(sizeof(Owner));
    new (buffer.data()) Owner(std::move(owner));
    buffer.header_->release = [](void* held) { static_cast<Owner*>(held)->~Owner(); };
    return buffer;
  }

  WEFT_INLINE std::byte* data() const { return reinterpret_cast<std::byte*>(header_) + cache_line; }
  WEFT_INLINE bool is_shared() const {
    return header_ != nullptr && __atomic_load_n(&header_->owners, __ATOMIC_ACQUIRE) > 1;
  }

  /// Declares that the `bytes` of elements never change again, so that their packed forms may be kept.
  WEFT_TAGGED void freeze(const void* first, std::size_t bytes) {
    if (header_ != nullptr && header_->cache == nullptr) header_->cache = new PackCache(first, bytes);
  }
  /// Null unless the buffer is frozen.
  WEFT_INLINE PackCache* cache() const { return header_ == nullptr ? nullptr : header_->cache; }

 private:
  struct Header {
    long owners;
    PackCache* cache;
    void (*release)(void*);
  };

  WEFT_INLINE static long add_owners(Header* header, long change) noexcept {
#if __has_include(<sys/single_threaded.h>)
    if (__libc_single_threaded != 0) return header->owners += change;
#endif
    return __atomic_add_fetch(&header->owners, change, __ATOMIC_ACQ_REL);
  }

  WEFT_TAGGED WEFT_NOINLINE static void destroy(Header* header) noexcept {
    if (header->release != nullptr) header->release(reinterpret_cast<std::byte*>(header) + cache_line);
    delete header->cache;
    deallocate(header);
  }

  Header* header_ = nullptr;
};

}  // namespace weft::detail

// ---- weft/tensor/braces.hpp

#include <cstddef>
#include <initializer_list>


// Nested braces as a tensor's values.

namespace weft::detail {

template <class T, std::size_t Depth>
struct Nested {
  using Type = std::initializer_list<typename Nested<T, Depth - 1>::Type>;
};
template <class T>
struct Nested<T, 0> {
  using Type = T;
};

template <class T, std::size_t Rank>
using Braces = typename Nested<T, Rank>::Type;

inline namespace WEFT_ISA {

/// The lengths of the first list at each depth.
template <std::size_t Depth, class List>
void measure_braces(const List& list, Index* shape) {
  if constexpr (Depth > 0) {
    *shape = static_cast<Index>(list.size());
    if (list.size() > 0) measure_braces<Depth - 1>(*list.begin(), shape + 1);
  }
}

template <std::size_t Depth, class List, class T>
T* copy_braces(const List& list, const Index* shape, T* out) {
  if constexpr (Depth == 0) {
    *out++ = list;
  } else {
    if (static_cast<Index>(list.size()) != *shape) {
      fail("Tensor", "the braces are ragged: one list has ", *shape, " entries and another ", list.size());
    }
    for (const auto& entry : list) out = copy_braces<Depth - 1>(entry, shape + 1, out);
  }
  return out;
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

// `assign` and `subscript` belong to later layers. Argument-dependent lookup finds them when a member is instantiated.

namespace weft {

template <class T, std::size_t Rank, class StaticExtents>
class Tensor;

namespace detail {

// Argument-dependent lookup on a slice searches the namespace of its tag, so that holds no functions.
namespace keeping {

// How a Strided keeps its elements alive.

struct Borrowed {};

/// Borrowed from a small tensor of `Count` elements. An expression copies them.
template <std::size_t Count>
struct BorrowedSmall {
  static constexpr std::size_t capacity = Count;
};

struct SharedTag {};
struct FrozenTag {};

}  // namespace keeping

using keeping::Borrowed, keeping::BorrowedSmall, keeping::FrozenTag, keeping::SharedTag;

/// A shape of exactly Rank numbers, in braces or as a Shape.
template <std::size_t Rank>
struct ShapeArgument {
  Shape<Rank> value;

  WEFT_INLINE ShapeArgument(const Shape<Rank>& shape) : value(shape) {}
  template <std::integral... I>
  WEFT_INLINE ShapeArgument(I... numbers) : value{} {
    constexpr bool ok = sizeof...(I) == Rank;
    static_assert(ok,
                  "weft::View: the numbers do not fit the rank; give one extent, and one stride if any, for each axis");
    if constexpr (ok) value = {static_cast<Index>(numbers)...};
  }
};

}  // namespace detail

/// Elements that lie elsewhere, at any strides. Use it through View, Slice and Constant.
/// Copying it shares the elements, and assigning to it writes them.
template <class T, std::size_t Rank, class Keeping, class StaticExtents = DynamicExtents>
class Strided {
  static_assert(
      detail::is_element<T>,
      "weft: this element type is not supported; use bool, a <cstdint> integer, float16, bfloat16, float or double");
  static constexpr bool is_view = std::same_as<Keeping, detail::Borrowed>;
  static constexpr bool is_constant = std::same_as<Keeping, detail::FrozenTag>;

 public:
  using Value = std::remove_const_t<T>;
  using value_type = Value;
  using Keep = Keeping;
  static constexpr Dims extents = detail::dims_of<StaticExtents, Rank>;

  /// Empty.
  WEFT_INLINE Strided() requires(Rank > 0 && std::same_as<StaticExtents, DynamicExtents>) {}

  /// For weft's own use: `owner` holds the elements, or is empty.
  WEFT_INLINE Strided(detail::Buffer owner, T* data, const Shape<Rank>& shape, const Shape<Rank>& strides)
      : data_(data), shape_(shape), strides_(strides), buffer_(std::move(owner)) {}

  /// Row-major.
  WEFT_TAGGED Strided(T* data, detail::ShapeArgument<Rank> shape) requires(is_view) : data_(data), shape_(shape.value) {
    detail::checked_bytes("View", shape_, sizeof(T));
    strides_ = detail::row_major_strides(shape_);
  }

  /// Strides count elements.
  WEFT_TAGGED Strided(T* data, detail::ShapeArgument<Rank> shape, detail::ShapeArgument<Rank> strides) requires(is_view)
      : Strided(data, shape) {
    strides_ = strides.value;
  }

  template <std::same_as<Layout> L>
  WEFT_TAGGED Strided(T* base, const L& layout) requires(is_view)
      : Strided(base + layout.offset, layout.shape.template fixed<Rank>(), layout.strides.template fixed<Rank>()) {
    if (layout.rank() != Rank) detail::fail("View", "layout ", layout, " does not have rank ", Rank);
  }

  /// All of a span, a vector or the like, in row-major order.
  template <std::convertible_to<std::span<T>> Range>
    requires(is_view && !std::is_array_v<std::remove_reference_t<Range>>)
  WEFT_TAGGED Strided(Range&& elements, detail::ShapeArgument<Rank> shape)
      : Strided(std::span<T>(elements).data(), shape) {
    const std::size_t count = std::span<T>(elements).size();
    if (size() != static_cast<Index>(count))
      detail::fail("View", "shape ", Dims(shape_), " does not hold ", count, " elements");
  }

  template <std::convertible_to<std::span<T>> Range>
    requires(is_view&& Rank == 1 && !Expr<Range>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Strided.
  WEFT_TAGGED Strided(Range&& elements) : Strided(std::span<T>(elements).data(), {std::span<T>(elements).size()}) {}

  /// Borrows a tensor or a slice. As with std::span, a temporary tensor is accepted only for reading.
  template <detail::InMemory X>
    requires(is_view && !std::same_as<std::remove_cvref_t<X>, Strided> && rank_v<X> == Rank &&
             std::same_as<value_t<X>, Value> &&
             (std::is_const_v<T> || (detail::Writable<X> && (std::is_lvalue_reference_v<X> ||
                                                             requires { typename std::remove_cvref_t<X>::Keep; }))))
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Strided.
  WEFT_INLINE Strided(X&& x) : data_(x.data()), shape_(x.shape()), strides_(x.strides()) {}

  WEFT_INLINE Strided(const Strided&) = default;
  WEFT_INLINE Strided(Strided&&) noexcept = default;
  WEFT_INLINE ~Strided() = default;

  /// `a = b` between two named slices could mean either rebinding or writing, and std::swap would lose data.
  /// Write `a() = b` to copy the elements.
  Strided& operator=(const Strided&) & requires(!is_constant) = delete;  // weft: write a() = b

  /// A Constant is a value: assigning another one replaces it.
  WEFT_TAGGED Strided& operator=(const Strided& other) & requires(is_constant) {
    if (this == &other) return *this;
    data_ = other.data_;
    shape_ = other.shape_;
    strides_ = other.strides_;
    buffer_ = other.buffer_;
    return *this;
  }

  WEFT_INLINE Strided& operator=(const Strided& other) && {
    if (this != &other) assign(*this, other);
    return *this;
  }

  /// Writes the value, which broadcasts, to every element.
  template <Operand E>
    requires(!std::same_as<E, Strided>)
  WEFT_INLINE const Strided& operator=(const E& value) const {
    assign(*this, value);
    return *this;
  }

  WEFT_TAGGED const Strided& operator=(detail::Braces<Value, (Rank > 0 ? Rank : 1)> values) const requires(Rank > 0) {
    assign(*this, Tensor<Value, Rank, DynamicExtents>(values));
    return *this;
  }

  WEFT_INLINE static constexpr std::size_t rank() { return Rank; }
  WEFT_INLINE const Shape<Rank>& shape() const { return shape_; }
  WEFT_INLINE const Shape<Rank>& strides() const { return strides_; }
  WEFT_INLINE Layout layout() const { return Layout::unchecked(shape_, strides_); }
  WEFT_INLINE Index size() const { return detail::count_of(shape_); }
  WEFT_INLINE bool is_contiguous() const { return detail::is_row_major(shape_, strides_); }
  WEFT_INLINE T* data() const { return data_; }
  WEFT_INLINE const detail::Buffer& buffer() const { return buffer_; }

  WEFT_INLINE auto begin() const { return detail::StridedIterator<T, Rank>(data_, shape_, strides_, 0); }
  WEFT_INLINE auto end() const { return detail::StridedIterator<T, Rank>(data_, shape_, strides_, size()); }

  /// Throws unless the elements are contiguous.
  template <class U>
  requires std::convertible_to<T (*)[], U (*)[]> WEFT_TAGGED operator std::span<U>() const {
    if (!is_contiguous()) detail::fail("span", "layout ", layout(), " is not contiguous");
    return {data_, static_cast<std::size_t>(size())};
  }

  template <class... Indices>
  WEFT_INLINE T& at(Indices... indices) const {
    return detail::element_at<true>(*this, indices...);
  }

  WEFT_INLINE Value item() const {
    detail::check_one_element(*this);
    return *data_;
  }

  template <std::same_as<bool> Bool>
  explicit constexpr operator Bool() const {
    return detail::refuse_as_bool<Bool>();
  }

  /// An element, a slice, or the elements under a mask.
  template <class... Arguments>
  WEFT_INLINE decltype(auto) operator()(Arguments&&... arguments) const {
    return subscript(*this, std::forward<Arguments>(arguments)...);
  }
  template <class Argument>
  WEFT_INLINE decltype(auto) operator[](Argument&& argument) const {
    return subscript(*this, std::forward<Argument>(argument));
  }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
  detail::Buffer buffer_;
};

/// The user's own memory. It is borrowed, as by std::span.
template <class T, std::size_t Rank>
using View = Strided<T, Rank, detail::Borrowed>;

/// Part of a tensor, which shares ownership of its buffer.
template <class T, std::size_t Rank, class StaticExtents = DynamicExtents>
using Slice = Strided<T, Rank, detail::SharedTag, StaticExtents>;

/// Immutable elements, which kernels therefore pack or transform only once.
template <class T, std::size_t Rank>
using Constant = Strided<const T, Rank, detail::FrozenTag>;

}  // namespace weft

// ---- weft/tensor/tensor.hpp

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>


// ---- weft/tensor/storage.hpp

#include <cstddef>
#include <utility>


namespace weft::detail {

/// The elements of a small tensor.
template <class T, std::size_t Rank, class StaticExtents>
struct InlineStorage {
  static constexpr Shape<Rank> shape = dims_of<StaticExtents, Rank>.template fixed<Rank>();
  T data[greater(count_of(shape), 1)];

  WEFT_INLINE explicit InlineStorage(const Shape<Rank>& /*shape*/) {}
};

/// The elements of any other tensor. Copying it copies them, though slices and expressions may share its buffer.
template <class T, std::size_t Rank>
struct HeapStorage {
  Buffer buffer;
  T* data = nullptr;
  Shape<Rank> shape;

  /// Uninitialised.
  WEFT_TAGGED explicit HeapStorage(const Shape<Rank>& extents) : shape(extents) {
    const std::size_t bytes = checked_bytes("Tensor", shape, sizeof(T));
    if (bytes == 0) return;
    buffer = Buffer::with_bytes(bytes);
    data = reinterpret_cast<T*>(buffer.data());
  }

  WEFT_INLINE HeapStorage(Buffer owner, T* elements, const Shape<Rank>& extents)
      : buffer(std::move(owner)), data(elements), shape(extents) {}

  WEFT_TAGGED HeapStorage(const HeapStorage& other) : HeapStorage(other.shape) { copy_values(other); }

  WEFT_INLINE HeapStorage(HeapStorage&& other) noexcept
      : buffer(std::move(other.buffer)),
        data(std::exchange(other.data, nullptr)),
        shape(std::exchange(other.shape, Shape<Rank>{})) {}

  WEFT_INLINE ~HeapStorage() = default;

  WEFT_TAGGED HeapStorage& operator=(const HeapStorage& other) {
    if (this == &other) return *this;
    if (!same_shape(shape, other.shape)) return *this = HeapStorage(other);
    copy_values(other);
    return *this;
  }

  /// Slices and expressions that share the buffer must see the new values, so then even an rvalue is copied.
  WEFT_TAGGED HeapStorage& operator=(HeapStorage&& other) noexcept {
    if (this == &other) return *this;
    if (buffer.is_shared() && same_shape(shape, other.shape)) {
      copy_values(other);
    } else {
      buffer = std::move(other.buffer);
      data = std::exchange(other.data, nullptr);
      shape = std::exchange(other.shape, Shape<Rank>{});
    }
    return *this;
  }

 private:
  WEFT_INLINE void copy_values(const HeapStorage& other) {
    if (data != nullptr) __builtin_memcpy(data, other.data, static_cast<std::size_t>(count_of(shape)) * sizeof(T));
  }
};

}  // namespace weft::detail

namespace weft {
namespace detail {

struct Uninitialized {};

inline namespace WEFT_ISA {

/// Whether a tensor can take on E's values and shape. It explains itself if not.
template <class Tensor, class E>
constexpr bool check_becomes() {
  if constexpr (!check_assigned_type<value_t<Tensor>, E>()) {
    return false;
  } else if constexpr (rank_v<Tensor> != rank_v<E>) {
    static_assert(never<E>,
                  "weft: the tensor and the value have different ranks; reshape it, or broadcast with t() = value");
    return false;
  } else {
    constexpr bool fits = may_equal(extents_v<Tensor>, extents_v<E>);
    static_assert(fits,
                  "weft: the tensor and the value have different static extents; reshape or transpose the value, or "
                  "declare those extents weft::dyn");
    return fits;
  }
}

}  // namespace WEFT_ISA
}  // namespace detail

/// Owns its elements, which are row-major and contiguous. Copying it copies them.
template <class T, std::size_t Rank, class StaticExtents = DynamicExtents>
class Tensor {
  static_assert(
      detail::is_element<T> && !std::is_const_v<T>,
      "weft: this element type is not supported; use bool, a <cstdint> integer, float16, bfloat16, float or double");
  static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");

 public:
  using Value = T;
  using value_type = T;
  static constexpr Dims extents = detail::dims_of<StaticExtents, Rank>;
  static constexpr bool is_small = detail::is_small(extents, sizeof(T));

  /// Zeros, with every `dyn` extent 0.
  WEFT_INLINE Tensor() : storage_(least_shape()) {
    for (T& value : *this) value = T(0);
  }

  /// Braces are always values, never a shape.
  WEFT_TAGGED Tensor(detail::Braces<T, (Rank > 0 ? Rank : 1)> values) requires(Rank > 0)
      : Tensor(detail::Uninitialized{}, measure(values)) {
    detail::copy_braces<Rank>(values, shape().data(), data());
  }

  template <Number N>
    requires(Rank == 0)
  WEFT_INLINE Tensor(N value) : Tensor() { assign(*this, value); }

  /// A copy of the span's elements.
  template <class U, std::size_t Size>
    requires(Rank == 1)
  WEFT_TAGGED Tensor(std::span<U, Size> values) : Tensor(View<const U, 1>(values.data(), {values.size()})) {}

  /// Evaluates an expression.
  template <Expr E>
  WEFT_INLINE Tensor(const E& value) : Tensor(detail::Uninitialized{}, shape_from(value)) {
    if constexpr (detail::check_becomes<Tensor, E>()) assign(*this, value);
  }

  /// Takes over the buffer of a tensor that differs only in which extents are static.
  template <class Other>
    requires(!is_small && !Tensor<T, Rank, Other>::is_small && detail::may_equal(extents, detail::dims_of<Other, Rank>))
  WEFT_TAGGED Tensor(Tensor<T, Rank, Other>&& other) : storage_((checked(other.shape()), std::move(other.storage_))) {}

  /// For weft's own use.
  WEFT_INLINE Tensor(detail::Uninitialized /*tag*/, const Shape<Rank>& shape) : storage_(checked(shape)) {}
  WEFT_INLINE Tensor(detail::Buffer owner, T* elements, const Shape<Rank>& shape) requires(!is_small)
      : storage_(std::move(owner), elements, checked(shape)) {}

  WEFT_INLINE Tensor(const Tensor&) = default;
  WEFT_INLINE Tensor(Tensor&&) noexcept = default;
  WEFT_INLINE Tensor& operator=(const Tensor&) = default;
  WEFT_INLINE Tensor& operator=(Tensor&&) noexcept = default;
  WEFT_INLINE ~Tensor() = default;

  /// With the same shape it writes into the buffer that it has. With another it takes a new one, except
  /// that a formula of lower rank with `index<axis>()` is computed at the tensor's shape.
  template <Expr E>
  WEFT_INLINE Tensor& operator=(const E& value) {
    if constexpr (detail::TakesAnyShape<E> && rank_v<E> < Rank) {
      assign(*this, value);
    } else if constexpr (detail::check_becomes<Tensor, E>()) {
      if constexpr (is_small) {
        checked(value.shape());
        assign(*this, value);
      } else if (detail::same_shape(shape(), value.shape())) [[likely]] {
        assign(*this, value);
      } else {
        replace_by(value);
      }
    }
    return *this;
  }

  /// Sets every element.
  template <Number N>
  WEFT_INLINE Tensor& operator=(N value) {
    assign(*this, value);
    return *this;
  }

  WEFT_INLINE static constexpr std::size_t rank() { return Rank; }
  WEFT_INLINE const Shape<Rank>& shape() const { return storage_.shape; }
  WEFT_INLINE Shape<Rank> strides() const { return detail::row_major_strides(shape()); }
  WEFT_INLINE Layout layout() const { return Layout::unchecked(shape(), strides()); }
  WEFT_INLINE Index size() const { return detail::count_of(shape()); }
  WEFT_INLINE static constexpr bool is_contiguous() { return true; }
  WEFT_INLINE T* data() { return storage_.data; }
  WEFT_INLINE const T* data() const { return storage_.data; }
  WEFT_INLINE const detail::Buffer& buffer() const requires(!is_small) { return storage_.buffer; }

  WEFT_INLINE T* begin() { return data(); }
  WEFT_INLINE T* end() { return data() + size(); }
  WEFT_INLINE const T* begin() const { return data(); }
  WEFT_INLINE const T* end() const { return data() + size(); }

  template <class... Indices>
  WEFT_INLINE T& at(Indices... indices) {
    return detail::element_at<true>(*this, indices...);
  }
  template <class... Indices>
  WEFT_INLINE const T& at(Indices... indices) const {
    return detail::element_at<true>(*this, indices...);
  }

  WEFT_INLINE T item() const {
    detail::check_one_element(*this);
    return *data();
  }

  template <std::same_as<bool> Bool>
  explicit constexpr operator Bool() const {
    return detail::refuse_as_bool<Bool>();
  }

  // An element, a slice, or the elements under a mask. A slice must know whether a small tensor is a temporary.
  // `subscript` is an argument so that clang does not add this macro to the trail of an error.
  // NOLINTBEGIN(bugprone-macro-parentheses): qualifiers take none.
#define WEFT_SUBSCRIPTS(qualifiers, subscript, self)                           \
  template <class... Arguments>                                                \
  WEFT_INLINE decltype(auto) operator()(Arguments&&... arguments) qualifiers { \
    return subscript(self, std::forward<Arguments>(arguments)...);             \
  }                                                                            \
  template <class Argument>                                                    \
  WEFT_INLINE decltype(auto) operator[](Argument&& argument) qualifiers {      \
    return subscript(self, std::forward<Argument>(argument));                  \
  }
  WEFT_SUBSCRIPTS(&, subscript, *this)
  WEFT_SUBSCRIPTS(const&, subscript, *this)
  WEFT_SUBSCRIPTS(&&, subscript, std::move(*this))
  WEFT_SUBSCRIPTS(const&&, subscript, std::move(*this))
#undef WEFT_SUBSCRIPTS
  // NOLINTEND(bugprone-macro-parentheses)

 private:
  template <class, std::size_t, class>
  friend class Tensor;

  WEFT_INLINE static constexpr Shape<Rank> least_shape() {
    Shape<Rank> shape{};
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = detail::greater(extents[axis], 0);
    return shape;
  }

  WEFT_INLINE static const Shape<Rank>& checked(const Shape<Rank>& shape) {
    if constexpr (!std::same_as<StaticExtents, DynamicExtents>) {
      WEFT_UNROLL
      for (std::size_t axis = 0; axis != Rank; ++axis) {
        if (extents[axis] == dyn || extents[axis] == shape[axis]) continue;
        detail::fail("assign", "shape ", Dims(shape), " does not fit the static extents ", extents, " (-1 is dyn)");
      }
    }
    return shape;
  }

  WEFT_TAGGED static Shape<Rank> measure(const detail::Braces<T, Rank>& values) {
    Shape<Rank> shape{};
    detail::measure_braces<Rank>(values, shape.data());
    return shape;
  }

  template <class E>
  WEFT_INLINE static Shape<Rank> shape_from(const E& value) {
    if constexpr (rank_v<E> == Rank) return value.shape();
    return {};
  }

  template <class E>
  WEFT_TAGGED WEFT_NOINLINE void replace_by(const E& value) {
    *this = Tensor(value);
  }

  std::conditional_t<is_small, detail::InlineStorage<T, Rank, StaticExtents>, detail::HeapStorage<T, Rank>> storage_;
};

/// A tensor whose extents are in its type; any of them may be `dyn`.
template <class T, Index... Sizes>
using Shaped = Tensor<T, sizeof...(Sizes), Extents<Sizes...>>;

namespace detail::inline WEFT_ISA {

/// The tensor that holds E's values and keeps its static extents.
template <class E>
using TensorOf = Tensor<value_t<E>, rank_v<E>, StaticExtentsOf<E>>;

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/tensor/any_tensor.hpp

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>


// ---- weft/tensor/any_elements.hpp

#include <concepts>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>


// ---- weft/simd/convert.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>


// ---- weft/simd/memory.hpp

#include <cstddef>
#include <cstdint>
#include <type_traits>


// ---- weft/simd/native.hpp

#include <concepts>
#include <cstddef>


// ---- weft/simd/pack.hpp

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>


// A loop picks one lane count N, at which its widest type fills a register, and every value in it has N lanes. Narrower
// types then fill part of a register, which xsimd's batches cannot express, so the lanes are a compiler vector and go
// to xsimd for whatever has no operator (native.hpp).

namespace weft::simd::inline WEFT_ISA {

inline constexpr std::size_t vector_bytes = WEFT_VECTOR_BYTES;

#if WEFT_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr std::size_t register_count = 32;
#else
inline constexpr std::size_t register_count = 16;
#endif

/// How many T fill a register.
template <class T>
inline constexpr Index lanes = vector_bytes / sizeof(T);

template <class T, std::size_t N>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops the attribute from a dependent alias.
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, std::size_t N>
using Vector = typename VectorOf<T, N>::Type;

template <std::size_t Bytes>
using SignedOfSize = TypeOf<detail::integer_type(true, Bytes)>;
template <std::size_t Bytes>
using UnsignedOfSize = TypeOf<detail::integer_type(false, Bytes)>;

/// N truth values, each as `Bytes` bytes of all ones or all zeros.
template <std::size_t N, std::size_t Bytes>
struct Mask {
  using Raw = Vector<SignedOfSize<Bytes>, N>;
  static constexpr std::size_t size = N;
  Raw raw;

  template <class Compared>
  WEFT_INLINE static Mask of(Compared compared) {
    return {reinterpret_cast<Raw>(compared)};
  }
};

/// N numbers. Integers wrap.
template <class T, std::size_t N = lanes<T>>
struct Pack {
  using Value = T;
  using Raw = Vector<T, N>;
  using Truth = Mask<N, sizeof(T)>;
  static constexpr std::size_t size = N;
  Raw raw;
};

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> splat(T value) {
  return {value - Vector<T, N>{}};  // subtracting zero keeps -0.0
}

/// `value` in every lane of a pack like P.
template <class P, class Number>
WEFT_INLINE P like(Number value) {
  return splat<typename P::Value, P::size>(static_cast<typename P::Value>(value));
}

/// The same bits as another type of the same size.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N * sizeof(From) / sizeof(To)> bits_as(Pack<From, N> x) {
  return {reinterpret_cast<Vector<To, N * sizeof(From) / sizeof(To)>>(x.raw)};
}

/// Pins a value in a register, hidden from the optimiser, which can then neither fuse nor reorder arithmetic across it.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> barrier(Pack<T, N> x) {
  using Scalar = std::conditional_t<sizeof(x) == 4, float, double>;
  using Register = std::conditional_t<(sizeof(x) < 16), Scalar, Vector<T, N>>;
  auto held = __builtin_bit_cast(Register, x.raw);
#ifdef __aarch64__
  asm("" : "+w"(held));
#else
  asm("" : "+v"(held));
#endif
  return {__builtin_bit_cast(Vector<T, N>, held)};
}

/// The lanes' type for arithmetic: unsigned in place of signed, whose overflow is undefined.
template <class T, std::size_t N>
using Wrapping = Vector<std::conditional_t<std::integral<T>, UnsignedOfSize<sizeof(T)>, T>, N>;

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator+(Pack<T, N> a, Pack<T, N> b) {
  using W = Wrapping<T, N>;
  return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) + reinterpret_cast<W>(b.raw))};
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator-(Pack<T, N> a, Pack<T, N> b) {
  using W = Wrapping<T, N>;
  return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) - reinterpret_cast<W>(b.raw))};
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator-(Pack<T, N> x) {
  return {reinterpret_cast<Vector<T, N>>(-reinterpret_cast<Wrapping<T, N>>(x.raw))};
}

/// Always rounds. Left alone, g++ fuses a product with a following sum in some copies of a loop and not in others.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator*(Pack<T, N> a, Pack<T, N> b) {
  if constexpr (std::floating_point<T>) {
    return barrier(Pack<T, N>{a.raw * b.raw});
  } else {
    using W = Wrapping<T, N>;
    return {reinterpret_cast<Vector<T, N>>(reinterpret_cast<W>(a.raw) * reinterpret_cast<W>(b.raw))};
  }
}

/// Integer lanes must neither divide by zero nor overflow.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> operator/(Pack<T, N> a, Pack<T, N> b) {
  return {a.raw / b.raw};
}

#define WEFT_PACK_COMPARISON(op)                                           \
  template <class T, std::size_t N>                                        \
  WEFT_INLINE Mask<N, sizeof(T)> operator op(Pack<T, N> a, Pack<T, N> b) { \
    return Mask<N, sizeof(T)>::of(a.raw op b.raw);                         \
  }
WEFT_PACK_COMPARISON(<)
WEFT_PACK_COMPARISON(<=)
WEFT_PACK_COMPARISON(>)
WEFT_PACK_COMPARISON(>=)
WEFT_PACK_COMPARISON(==)
WEFT_PACK_COMPARISON(!=)
#undef WEFT_PACK_COMPARISON

/// Converts integer lanes by halving or doubling their width, the only steps that g++ 12 vectorises.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> resize_lanes(Pack<From, N> x) {
  if constexpr (sizeof(To) > 2 * sizeof(From) || 2 * sizeof(To) < sizeof(From)) {
    constexpr std::size_t next = sizeof(To) > sizeof(From) ? 2 * sizeof(From) : sizeof(From) / 2;
    return resize_lanes<To>(resize_lanes<TypeOf<detail::integer_type(std::is_signed_v<From>, next)>>(x));
  } else {
    return {__builtin_convertvector(x.raw, Vector<To, N>)};
  }
}

template <std::size_t To, std::size_t N, std::size_t From>
WEFT_INLINE Mask<N, To> resize_mask(Mask<N, From> mask) {
  if constexpr (To == From) {
    return mask;
  } else {
    return {resize_lanes<SignedOfSize<To>>(Pack<SignedOfSize<From>, N>{mask.raw}).raw};
  }
}

template <std::size_t N, std::size_t A, std::size_t B, std::size_t Wider = (A > B ? A : B)>
WEFT_INLINE Mask<N, Wider> operator&(Mask<N, A> a, Mask<N, B> b) {
  return {resize_mask<Wider>(a).raw & resize_mask<Wider>(b).raw};
}

template <std::size_t N, std::size_t A, std::size_t B, std::size_t Wider = (A > B ? A : B)>
WEFT_INLINE Mask<N, Wider> operator|(Mask<N, A> a, Mask<N, B> b) {
  return {resize_mask<Wider>(a).raw | resize_mask<Wider>(b).raw};
}

template <std::size_t N, std::size_t Bytes>
WEFT_INLINE Mask<N, Bytes> operator!(Mask<N, Bytes> mask) {
  return {~mask.raw};
}

template <class T, std::size_t N, std::size_t Bytes>
WEFT_INLINE Pack<T, N> select(Mask<N, Bytes> mask, Pack<T, N> yes, Pack<T, N> no) {
  return {resize_mask<sizeof(T)>(mask).raw ? yes.raw : no.raw};
}

template <class T, std::size_t N>
WEFT_INLINE Mask<N, sizeof(T)> is_nan(Pack<T, N> x) {
  return Mask<N, sizeof(T)>::of(x.raw != x.raw);  // NOLINT(misc-redundant-expression)
}

/// 0, 1, 2 and so on.
template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> lane_numbers() {
  return []<std::size_t... Lane>(std::index_sequence<Lane...>) WEFT_INLINE_LAMBDA {
    return Pack<T, N>{Vector<T, N>{static_cast<T>(Lane)...}};
  }
  (std::make_index_sequence<N>{});
}

/// Replaces the lanes from `count` on by `fill`.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> keep_first(Pack<T, N> x, Index count, Pack<T, N> fill) {
  using Lane = SignedOfSize<sizeof(T)>;
  return select(lane_numbers<Lane, N>() < splat<Lane, N>(static_cast<Lane>(count)), x, fill);
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/shuffle.hpp

#include <cstddef>
#include <utility>


namespace weft::simd::inline WEFT_ISA {

template <class Source, class T, std::size_t N, std::size_t... Lane>
WEFT_INLINE Pack<T, sizeof...(Lane)> shuffle_lanes(Pack<T, N> a, Pack<T, N> b,
                                                   [[maybe_unused]] std::index_sequence<Lane...> lanes) {
  if constexpr (sizeof...(Lane) == 1) {
    constexpr std::size_t source = Source::of(0);
    return splat<T, 1>(source < N ? a.raw[source % N] : b.raw[source % N]);
  } else if constexpr (N == 1) {
    return {Vector<T, sizeof...(Lane)>{(Source::of(Lane) == 0 ? a.raw[0] : b.raw[0])...}};
  } else if constexpr (std::is_same_v<T, double> && N == 8) {
    // g++ 12 mistakes some shuffles of eight doubles that cross 16-byte lanes for vpermilpd, which cannot.
    return bits_as<T>(shuffle_lanes<Source>(bits_as<std::int64_t>(a), bits_as<std::int64_t>(b), lanes));
  } else {
    return {__builtin_shufflevector(a.raw, b.raw, Source::of(Lane)...)};
  }
}

/// `Count` lanes, of which lane `i` is lane `Source::of(i)` of `a` followed by `b`.
template <std::size_t Count, class Source, class T, std::size_t N>
WEFT_INLINE Pack<T, Count> shuffle(Pack<T, N> a, Pack<T, N> b) {
  return shuffle_lanes<Source>(a, b, std::make_index_sequence<Count>{});
}

template <std::size_t First, int Step = 1>
struct Every {
  static constexpr std::size_t of(std::size_t lane) { return First + lane * static_cast<std::size_t>(Step); }
};

template <std::size_t Last>
struct UpTo {
  static constexpr std::size_t of(std::size_t lane) { return lane < Last ? lane : Last; }
};

/// The first `Count` lanes, padded with zeros.
template <std::size_t Count, class T, std::size_t N>
WEFT_INLINE Pack<T, Count> resize(Pack<T, N> x) {
  if constexpr (Count == N) {
    return x;
  } else {
    return shuffle<Count, UpTo<N>>(x, Pack<T, N>{});
  }
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> reverse(Pack<T, N> x) {
  return shuffle<N, Every<N - 1, -1>>(x, x);
}

/// Folds the lanes into one value, pairwise.
template <class T, std::size_t N, class Combine>
WEFT_INLINE T fold_lanes(Pack<T, N> x, Combine combine) {
  // Vectors under 16 bytes compile poorly, so the last steps shift within one register.
  if constexpr (sizeof(x) > 16) {
    return fold_lanes(combine(shuffle<N / 2, Every<0>>(x, x), shuffle<N / 2, Every<N / 2>>(x, x)), combine);
  } else {
    if constexpr (N > 8) x = combine(x, shuffle<N, Every<8>>(x, x));
    if constexpr (N > 4) x = combine(x, shuffle<N, Every<4>>(x, x));
    if constexpr (N > 2) x = combine(x, shuffle<N, Every<2>>(x, x));
    if constexpr (N > 1) x = combine(x, shuffle<N, Every<1>>(x, x));
    return x.raw[0];
  }
}

template <class T, std::size_t N>
WEFT_INLINE T sum_lanes(Pack<T, N> x) {
  return fold_lanes(x, [](auto a, auto b) WEFT_INLINE_LAMBDA { return a + b; });
}

/// Interleaves the lower or upper halves of each group of `Group` lanes.
template <std::size_t N, std::size_t Group, bool Upper>
struct Zip {
  static constexpr std::size_t of(std::size_t lane) {
    return lane % 2 * N + lane / Group * Group + (Upper ? Group / 2 : 0) + lane % Group / 2;
  }
};

/// Takes the even or odd blocks of `Block` lanes, in turn from each operand.
template <std::size_t N, std::size_t Block, bool Odd>
struct Blocks {
  static constexpr std::size_t of(std::size_t lane) {
    return lane / Block % 2 * N + lane / (2 * Block) * 2 * Block + (Odd ? Block : 0) + lane % Block;
  }
};

/// Transposes N packs in registers: first within each 16 bytes, where shuffles are cheapest, then between them.
template <std::size_t Stage = 1, class T, std::size_t N>
WEFT_INLINE void transpose(Pack<T, N> (&rows)[N]) {
  constexpr std::size_t group = N * sizeof(T) < 16 ? N : 16 / sizeof(T);
  if constexpr (Stage < N) {
    Pack<T, N> next[N];
    WEFT_UNROLL
    for (std::size_t pair = 0; pair < N / 2; ++pair) {
      if constexpr (Stage < group) {
        const std::size_t row = pair / (group / 2) * group + pair % (group / 2);
        next[2 * pair] = shuffle<N, Zip<N, group, false>>(rows[row], rows[row + group / 2]);
        next[2 * pair + 1] = shuffle<N, Zip<N, group, true>>(rows[row], rows[row + group / 2]);
      } else {
        const std::size_t row = pair / Stage * 2 * Stage + pair % Stage;
        next[row] = shuffle<N, Blocks<N, Stage, false>>(rows[row], rows[row + Stage]);
        next[row + Stage] = shuffle<N, Blocks<N, Stage, true>>(rows[row], rows[row + Stage]);
      }
    }
    WEFT_UNROLL
    for (std::size_t row = 0; row < N; ++row) rows[row] = next[row];
    transpose<2 * Stage>(rows);
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// Operations that map to single instructions but have no C++ operator.

// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <xsimd/xsimd.hpp>

static_assert(XSIMD_VERSION_MAJOR >= 13, "weft needs xsimd 13 or later");

namespace weft::simd::inline WEFT_ISA {

#ifdef __SSE2__
inline constexpr bool is_x86 = true;
#else
inline constexpr bool is_x86 = false;
#endif

#if defined(__FMA__) || defined(__aarch64__) || WEFT_VECTOR_BYTES == 64
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// Calls `function` on the smallest xsimd batches that hold the packs.
template <class Function, class T, std::size_t N, std::same_as<Pack<T, N>>... More>
WEFT_INLINE Pack<T, N> via_xsimd(Function function, Pack<T, N> first, More... more) {
  constexpr std::size_t count = N * sizeof(T) < 16 ? 16 / sizeof(T) : N;
  using Batch = xsimd::make_sized_batch_t<T, count>;
  using Register = typename Batch::register_type;
  const Batch result = function(Batch(reinterpret_cast<Register>(resize<count>(first).raw)),
                                Batch(reinterpret_cast<Register>(resize<count>(more).raw))...);
  return resize<N>(Pack<T, count>{reinterpret_cast<Vector<T, count>>(result.data)});
}

/// `a * b + c`, fused where the processor can.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> mul_add(Pack<T, N> a, Pack<T, N> b, Pack<T, N> c) {
  // xsimd may pick an architecture without FMA for 32 bytes, such as AVX-VNNI.
  if constexpr (is_x86 && has_fma && std::same_as<T, float> && N == 8) {
    return {_mm256_fmadd_ps(a.raw, b.raw, c.raw)};
  } else if constexpr (is_x86 && has_fma && std::same_as<T, double> && N == 4) {
    return {_mm256_fmadd_pd(a.raw, b.raw, c.raw)};
  } else if constexpr (std::floating_point<T> && has_fma) {
    return via_xsimd([](auto x, auto y, auto z) WEFT_INLINE_LAMBDA { return xsimd::fma(x, y, z); }, a, b, c);
  } else {
    return a * b + c;
  }
}

template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> sqrt(Pack<T, N> x) {
#ifdef __aarch64__
  if constexpr (sizeof(T) == 4) {  // xsimd's is an estimate
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return decltype(batch)(vsqrtq_f32(batch)); }, x);
  }
#endif
  return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::sqrt(batch); }, x);
}

template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> abs(Pack<T, N> x) {
  if constexpr (std::floating_point<T>) {
    return via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::abs(batch); }, x);
  } else if constexpr (std::is_signed_v<T>) {
    return select(x < Pack<T, N>{}, -x, x);
  } else {
    return x;
  }
}

template <class P, class T, std::size_t Bytes>
inline constexpr bool is_x86_register = is_x86&& std::same_as<typename P::Value, T> && sizeof(P) == Bytes;

// x86's min and max return their second operand on a NaN or a tie. Which one xsimd passes second differs by release.
#define WEFT_X86_FLOAT_INSTRUCTION(name, a, b)                                                 \
  if constexpr (is_x86_register<P, float, 64>) return {_mm512_##name##_ps((a).raw, (b).raw)};  \
  if constexpr (is_x86_register<P, double, 64>) return {_mm512_##name##_pd((a).raw, (b).raw)}; \
  if constexpr (is_x86_register<P, float, 32>) return {_mm256_##name##_ps((a).raw, (b).raw)};  \
  if constexpr (is_x86_register<P, double, 32>) return {_mm256_##name##_pd((a).raw, (b).raw)}; \
  if constexpr (is_x86_register<P, float, 16>) return {_mm_##name##_ps((a).raw, (b).raw)};     \
  if constexpr (is_x86_register<P, double, 16>) return {_mm_##name##_pd((a).raw, (b).raw)};

/// `x < bound ? bound : x`, so a NaN or -0.0 in `x` stays.
template <class P>
WEFT_INLINE P at_least(P x, P bound) {
  WEFT_X86_FLOAT_INSTRUCTION(max, bound, x)
  return {x.raw < bound.raw ? bound.raw : x.raw};
}

/// `x > bound ? bound : x`.
template <class P>
WEFT_INLINE P at_most(P x, P bound) {
  WEFT_X86_FLOAT_INSTRUCTION(min, bound, x)
  return {x.raw > bound.raw ? bound.raw : x.raw};
}

#undef WEFT_X86_FLOAT_INSTRUCTION

/// x86's comparison predicate for "neither is NaN".
inline constexpr int ordered = 7;

/// NaN if either is NaN.
template <class P>
WEFT_INLINE P maximum(P a, P b) {
  if constexpr (is_x86_register<P, float, 64>) {  // g++ would not merge the selection into the instruction
    return {_mm512_mask_max_ps(b.raw, _mm512_cmp_ps_mask(b.raw, b.raw, ordered), b.raw, a.raw)};
  }
  if constexpr (std::floating_point<typename P::Value>) return select(is_nan(b), b, at_least(a, b));
  return at_least(a, b);
}

template <class P>
WEFT_INLINE P minimum(P a, P b) {
  if constexpr (is_x86_register<P, float, 64>) {
    return {_mm512_mask_min_ps(b.raw, _mm512_cmp_ps_mask(b.raw, b.raw, ordered), b.raw, a.raw)};
  }
  if constexpr (std::floating_point<typename P::Value>) return select(is_nan(b), b, at_most(a, b));
  return at_most(a, b);
}

/// The constant whose addition rounds a small value to a whole number and leaves that in the low bits.
template <class T>
inline constexpr T rounding_shift = sizeof(T) == 4 ? T(0x1.8p23) : T(0x1.8p52);

/// `x * 2^power`, rounded once, for `x` near 1 and a whole `power` up to twice the type's exponent range.
template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> scale_by_power_of_two(Pack<T, N> x, Pack<T, N> power) {
  using P = Pack<T, N>;
  if constexpr (is_x86_register<P, float, 64>) {
    return {_mm512_scalef_ps(x.raw, power.raw)};
  } else if constexpr (is_x86_register<P, double, 64>) {
    return {_mm512_scalef_pd(x.raw, power.raw)};
  } else {
    // Two factors, because one could reach neither the subnormals nor the top binade.
    using Bits = UnsignedOfSize<sizeof(T)>;
    constexpr Bits bias = sizeof(T) == 4 ? 127 : 1023;
    constexpr Bits mantissa_bits = sizeof(T) == 4 ? 23 : 52;
    const auto both = bits_as<Bits>(power + like<P>(rounding_shift<T>)).raw + 2 * bias;
    const auto first = both >> 1U;
    return x * bits_as<T>(Pack<Bits, N>{first << mantissa_bits}) *
           bits_as<T>(Pack<Bits, N>{(both - first) << mantissa_bits});
  }
}

/// Converts between integer types, wrapping.
template <std::integral To, std::integral From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_integers(Pack<From, N> x) {
  // Images and 16-bit floats pass to and from 32 bits. x86 does that in one instruction, which g++ 12 does not find.
  using Raw = Vector<To, N>;
  if constexpr (is_x86 && sizeof(From) == 1 && sizeof(To) == 4 && N >= 8) {
    const auto bytes = bits_as<long long>(resize<16>(x)).raw;
    if constexpr (N == 16) {
      return {
          reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes))};
    } else {
      return {
          reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes))};
    }
  } else if constexpr (is_x86 && sizeof(From) == 2 && sizeof(To) == 4 && N == 16) {
    const auto words = bits_as<long long>(x).raw;
    return {
        reinterpret_cast<Raw>(std::is_signed_v<From> ? _mm512_cvtepi16_epi32(words) : _mm512_cvtepu16_epi32(words))};
  } else if constexpr (is_x86 && sizeof(From) == 4 && sizeof(To) == 2 && N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtepi32_epi16(bits_as<long long>(x).raw))};
  } else if constexpr (is_x86 && sizeof(From) == 4 && sizeof(To) == 1 && N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtepi32_epi8(bits_as<long long>(x).raw))};
  } else {
    return resize_lanes<To>(x);
  }
}

/// Converts between 4 and 8 byte types of which one is floating, for values that the target can hold.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_wide(Pack<From, N> x) {
  // g++ 12 would split each of these into two halves.
  using Raw = Vector<To, N>;
  constexpr bool widens = is_x86_register<Pack<To, N>, double, 64>;
  constexpr bool narrows = is_x86_register<Pack<From, N>, double, 64>;
  if constexpr (widens && std::same_as<From, float>) {
    return {_mm512_cvtps_pd(x.raw)};
  } else if constexpr (widens && std::same_as<From, std::int32_t>) {
    return {_mm512_cvtepi32_pd(bits_as<long long>(x).raw)};
  } else if constexpr (narrows && std::same_as<To, float>) {
    return {_mm512_cvtpd_ps(x.raw)};
  } else if constexpr (narrows && std::same_as<To, std::int32_t>) {
    return {reinterpret_cast<Raw>(_mm512_cvttpd_epi32(x.raw))};
  } else {
    return {__builtin_convertvector(x.raw, Raw)};
  }
}

/// Rounds to bfloat16's bits.
template <std::size_t N>
WEFT_INLINE Pack<std::uint16_t, N> floats_to_brain_floats(Pack<float, N> x) {
#ifdef __AVX512BF16__
  if constexpr (N == 16) {
    constexpr int subnormal = 0x20;  // which the instruction would flush to zero
    if (_mm512_fpclass_ps_mask(x.raw, subnormal) == 0) [[likely]] {
      return {reinterpret_cast<Vector<std::uint16_t, N>>(_mm512_cvtneps_pbh(x.raw))};
    }
  }
#endif
  using Bits = Pack<std::uint32_t, N>;
  return convert_integers<std::uint16_t>(Bits{detail::BrainFormat::encode<typename Bits::Raw>(x.raw)});
}

#if defined(__F16C__) || defined(__aarch64__)
inline constexpr bool converts_halves = true;

template <std::size_t N>
WEFT_INLINE Pack<float, N> halves_to_floats(Pack<std::uint16_t, N> x) {
#ifdef __aarch64__
  return resize<N>(Pack<float, 4>{vcvt_f32_f16(vreinterpret_f16_u16(resize<4>(x).raw))});
#else
  const auto bits = bits_as<long long>(resize<(N < 8 ? 8 : N)>(x)).raw;
  if constexpr (N == 16) {
    return {_mm512_cvtph_ps(bits)};
  } else if constexpr (N == 8) {
    return {_mm256_cvtph_ps(bits)};
  } else {
    return resize<N>(Pack<float, 4>{_mm_cvtph_ps(bits)});
  }
#endif
}

template <std::size_t N>
WEFT_INLINE Pack<std::uint16_t, N> floats_to_halves(Pack<float, N> x) {
#ifdef __aarch64__
  return resize<N>(Pack<std::uint16_t, 4>{vreinterpret_u16_f16(vcvt_f16_f32(resize<4>(x).raw))});
#else
  using Bits = Pack<std::uint16_t, (N < 8 ? 8 : N)>;
  using Raw = typename Bits::Raw;
  if constexpr (N == 16) {
    return {reinterpret_cast<Raw>(_mm512_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT))};
  } else if constexpr (N == 8) {
    return {reinterpret_cast<Raw>(_mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT))};
  } else {
    return resize<N>(Bits{reinterpret_cast<Raw>(_mm_cvtps_ph(resize<4>(x).raw, _MM_FROUND_TO_NEAREST_INT))});
  }
#endif
}
#else
inline constexpr bool converts_halves = false;
#endif

/// The number of the first true lane of a whole register, or at least N if there is none.
template <std::size_t N, std::size_t Bytes>
WEFT_INLINE Index first_lane(Mask<N, Bytes> mask) {
  using Batch = xsimd::make_sized_batch_t<SignedOfSize<Bytes>, N>;
  const Batch truth(reinterpret_cast<typename Batch::register_type>(mask.raw));
  return std::countr_zero(std::uint64_t{(truth < Batch(0)).mask()});
}

/// Starts to bring the cache line at `address` into cache level 1 or 2. The address need not be valid.
template <int Level = 2>
WEFT_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - Level);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace weft::simd::inline WEFT_ISA

#pragma GCC diagnostic pop

// Loads and stores at any alignment. Each takes a count: `Whole{}`, or a number from 1 to N for a tail, past which no
// byte is touched and the lanes are zero. One loop body, generic in the count, thus serves for the tail as well.

namespace weft::simd::inline WEFT_ISA {

struct Whole {};

template <std::size_t N, class Count>
WEFT_INLINE Index lanes_in([[maybe_unused]] Count count) {
  if constexpr (std::is_same_v<Count, Whole>) {
    return N;
  } else {
    return count;
  }
}

template <class T, std::size_t N>
struct UnalignedOf {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops the attributes from a dependent alias.
  typedef T Type __attribute__((vector_size(N * sizeof(T)), aligned(1), may_alias));
};

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Whole /*count*/ = {}) {
  return {*reinterpret_cast<const typename UnalignedOf<T, N>::Type*>(from)};
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Whole /*count*/ = {}) {
  *reinterpret_cast<typename UnalignedOf<T, N>::Type*>(to) = x.raw;
}

#if WEFT_VECTOR_BYTES == 64

template <class T>
WEFT_INLINE std::uint64_t byte_mask(Index count) {
  std::uint64_t mask = ~std::uint64_t{0} >> (64 - static_cast<std::size_t>(count) * sizeof(T));
  asm("" : "+r"(mask));  // given a constant mask, g++ 12 may load the whole vector and cross into the next page
  return mask;
}

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Index count) {
  const std::uint64_t mask = byte_mask<T>(count);
  if constexpr (N * sizeof(T) == 64) {
    return {reinterpret_cast<Vector<T, N>>(_mm512_maskz_loadu_epi8(mask, from))};
  } else if constexpr (N * sizeof(T) == 32) {
    return {reinterpret_cast<Vector<T, N>>(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from))};
  } else {
    constexpr std::size_t full = 16 / sizeof(T);
    const auto bytes = _mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), from);
    return resize<N>(Pack<T, full>{reinterpret_cast<Vector<T, full>>(bytes)});
  }
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Index count) {
  const std::uint64_t mask = byte_mask<T>(count);
  if constexpr (sizeof(x) == 64) {
    _mm512_mask_storeu_epi8(to, mask, reinterpret_cast<__m512i>(x.raw));
  } else if constexpr (sizeof(x) == 32) {
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), reinterpret_cast<__m256i>(x.raw));
  } else {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), reinterpret_cast<__m128i>(resize<16 / sizeof(T)>(x).raw));
  }
}

#else

// Without masks a tail is moved in halves, quarters and so on, which stay in registers.

template <class T, std::size_t N = lanes<T>>
WEFT_INLINE Pack<T, N> load(const T* from, Index count) {
  constexpr Index half = N / 2;
  if constexpr (N == 1) {
    return load<T, 1>(from);
  } else {
    const bool past_half = count > half;
    const auto rest = load<T, half>(past_half ? from + half : from, past_half ? count - half : count);
    if (past_half) return shuffle<N, Every<0>>(load<T, half>(from), rest);
    return resize<N>(rest);
  }
}

template <class T, std::size_t N>
WEFT_INLINE void store(T* to, Pack<T, N> x, Index count) {
  constexpr Index half = N / 2;
  if constexpr (N == 1) {
    store(to, x);
  } else {
    auto rest = shuffle<half, Every<0>>(x, x);
    if (count > half) {
      store(to, rest);
      rest = shuffle<half, Every<half>>(x, x);
      to += half;
      count -= half;
    }
    store(to, rest, count);
  }
}

#endif

template <class P>
WEFT_INLINE P keep_first(P x, Whole /*count*/, P /*fill*/) {
  return x;
}

/// Calls `body(offset, count)` for each vector of N in [0, length).
template <Index N, class Body>
WEFT_INLINE void for_each_vector(Index length, Body body) {
  Index offset = 0;
  for (; offset + N <= length; offset += N) body(offset, Whole{});
  if (offset < length) body(offset, length - offset);
}

template <std::size_t N, std::size_t Step, std::size_t Part>
struct StridedPart {
  static constexpr std::size_t start = Part + 1 == Step ? (N - 1) * Step + 1 - N : Part * N;
  static constexpr std::size_t of(std::size_t lane) {
    if (lane * Step / N == Part) return N + lane * Step - start;
    return Part == 1 && lane * Step < N ? lane * Step : lane;
  }
};

/// Every `Step`th element, picked out of whole vectors. It reads the gaps, but nothing past the last element.
template <std::size_t Step, class T, std::size_t N = lanes<T>, std::size_t Part = Step - 1>
WEFT_INLINE Pack<T, N> load_strided(const T* from) {
  static_assert(Step <= N);
  if constexpr (Part == 0) {
    return load<T, N>(from);
  } else {
    using Source = StridedPart<N, Step, Part>;
    return shuffle<N, Source>(load_strided<Step, T, N, Part - 1>(from), load<T, N>(from + Source::start));
  }
}

template <std::size_t N, std::size_t Ways, std::size_t Way, std::size_t Piece>
struct DeinterleavedPiece {
  static constexpr std::size_t of(std::size_t lane) {
    const std::size_t position = lane * Ways + Way;
    if (position / N == Piece) return N + position % N;
    return Piece == 1 && position < N ? position : lane;
  }
};

/// Every `Ways`th element of the sequence `pieces`, from element `Way` on.
template <std::size_t Way, class T, std::size_t N, std::size_t Ways, std::size_t Piece = Ways - 1>
WEFT_INLINE Pack<T, N> deinterleaved(const Pack<T, N> (&pieces)[Ways]) {
  if constexpr (Piece == 0) {
    return pieces[0];
  } else {
    return shuffle<N, DeinterleavedPiece<N, Ways, Way, Piece>>(deinterleaved<Way, T, N, Ways, Piece - 1>(pieces),
                                                               pieces[Piece]);
  }
}

template <std::size_t N, std::size_t Ways, std::size_t Piece, std::size_t Way>
struct InterleavedWay {
  static constexpr std::size_t of(std::size_t lane) {
    const std::size_t position = Piece * N + lane;
    if (position % Ways == Way) return N + position / Ways;
    return Way == 1 ? position / Ways : lane;
  }
};

/// Vector number `Piece` of the sequence that takes one lane from each of `ways` in turn.
template <std::size_t Piece, class T, std::size_t N, std::size_t Ways, std::size_t Way = Ways - 1>
WEFT_INLINE Pack<T, N> interleaved(const Pack<T, N> (&ways)[Ways]) {
  if constexpr (Way == 0) {
    return ways[0];
  } else {
    return shuffle<N, InterleavedWay<N, Ways, Piece, Way>>(interleaved<Piece, T, N, Ways, Way - 1>(ways), ways[Way]);
  }
}

template <class T, std::size_t N, std::size_t Ways>
WEFT_INLINE void store_interleaved(T* to, const Pack<T, N> (&ways)[Ways]) {
  [&]<std::size_t... Piece>(std::index_sequence<Piece...>) WEFT_INLINE_LAMBDA {
    (store(to + Piece * N, interleaved<Piece>(ways)), ...);
  }
  (std::make_index_sequence<Ways>{});
}

}  // namespace weft::simd::inline WEFT_ISA

// Elements of all 13 types in registers: a bool is a lane of a Mask, a 16-bit float is a float lane that holds a value
// of the narrow type, and every other type is a lane of its own.

namespace weft::simd::inline WEFT_ISA {

template <class T>
concept Short = is_short_float(dtype_v<T>);

/// The arithmetic type that has T's bits in memory.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool> || Short<T>, UnsignedOfSize<sizeof(T)>, T>;

/// The bytes that one T takes in a register.
template <class T>
inline constexpr std::size_t lane_bytes = size_of(computed_in(dtype_v<T>));

/// 16-bit floats that were just rounded. A store takes the bits, an operator the floats, and the compiler drops the
/// other.
template <std::size_t N>
struct ShortLanes : Pack<float, N> {
  Pack<std::uint16_t, N> bits;
};

template <class Lanes>
WEFT_INLINE Lanes plain(Lanes x) {
  return x;
}
template <std::size_t N>
WEFT_INLINE Pack<float, N> plain(ShortLanes<N> x) {
  return x;
}

template <class T, std::size_t N>
WEFT_INLINE auto from_stored(Pack<Stored<T>, N> stored) {
  if constexpr (std::same_as<T, bool>) {
    return stored != Pack<Stored<T>, N>{};
  } else if constexpr (std::same_as<T, float16> && converts_halves) {
    return halves_to_floats(stored);
  } else if constexpr (Short<T>) {
    return Pack<float, N>{T::Format::template decode<Vector<float, N>>(convert_integers<std::uint32_t>(stored).raw)};
  } else {
    return stored;
  }
}

template <class T, class Lanes, std::size_t N = Lanes::size>
WEFT_INLINE Pack<Stored<T>, N> to_stored(Lanes x) {
  if constexpr (std::same_as<T, bool>) {
    using P = Pack<UnsignedOfSize<sizeof(x) / N>, N>;
    return convert_integers<std::uint8_t>(select(x, like<P>(1), P{}));
  } else if constexpr (std::same_as<Lanes, ShortLanes<N>>) {
    return x.bits;
  } else if constexpr (std::same_as<T, bfloat16>) {
    return floats_to_brain_floats(x);
  } else if constexpr (std::same_as<T, float16> && converts_halves) {
    return floats_to_halves(x);
  } else if constexpr (Short<T>) {
    using Bits = Pack<std::uint32_t, N>;
    return convert_integers<std::uint16_t>(Bits{T::Format::template encode<typename Bits::Raw>(x.raw)});
  } else {
    return x;
  }
}

template <class T, std::size_t N, class Count = Whole>
WEFT_INLINE auto load_elements(const T* from, Count count = {}) {
  return from_stored<T>(load<Stored<T>, N>(reinterpret_cast<const Stored<T>*>(from), count));
}

template <class T, class Lanes, class Count = Whole>
WEFT_INLINE void store_elements(T* to, Lanes x, Count count = {}) {
  store(reinterpret_cast<Stored<T>*>(to), to_stored<T>(x), count);
}

/// Converts between arithmetic types, for values that the target can hold.
template <class To, class From, std::size_t N>
WEFT_INLINE Pack<To, N> convert_in_range(Pack<From, N> x) {
  if constexpr (std::integral<To> && std::integral<From>) {
    return convert_integers<To>(x);
  } else if constexpr (sizeof(From) < 4 || sizeof(To) < 4) {
    return convert_in_range<To>(convert_in_range<std::int32_t>(x));
  } else {
    return convert_wide<To>(x);
  }
}

/// Truncates and saturates, and turns NaN into 0.
template <std::integral To, std::floating_point From, std::size_t N>
WEFT_INLINE Pack<To, N> saturate(Pack<From, N> x) {
  using P = Pack<From, N>;
  using Limits = std::numeric_limits<To>;
  const P bounded = at_least(select(is_nan(x), P{}, x), like<P>((Limits::min)()));
  if constexpr (Limits::digits <= std::numeric_limits<From>::digits) {
    return convert_in_range<To>(at_most(bounded, like<P>((Limits::max)())));
  } else {
    const auto too_large = bounded >= like<P>((Limits::max)());  // the bound rounds up to a power of two
    return select(too_large, splat<To, N>((Limits::max)()), convert_in_range<To>(select(too_large, P{}, bounded)));
  }
}

/// Narrows to the neighbour with an odd last bit, from which a second rounding gives what a single one would.
template <std::size_t N>
WEFT_INLINE Pack<float, N> round_to_odd(Pack<double, N> x) {
  using Bits = Pack<std::uint32_t, N>;
  const auto nearest = barrier(convert_in_range<float>(x));
  const auto back = convert_in_range<double>(nearest);
  const Bits bits = bits_as<std::uint32_t>(nearest);
  const Bits truncated = select(abs(back) > abs(x), bits - like<Bits>(1), bits);
  return bits_as<float>(select(back == x, bits, Bits{truncated.raw | 1U}));
}

/// A double that rounds to any 16-bit float as `x` does: what it cannot hold of a large integer becomes one odd bit.
template <class From, std::size_t N>
WEFT_INLINE Pack<double, N> widen_to_odd(Pack<From, N> x) {
  const auto nearest = convert_in_range<double>(x);
  if constexpr (std::integral<From> && sizeof(From) == 8) {
    constexpr From low_bits = 0x7ff;
    const Pack<From, N> odd = {(x.raw | ((x.raw & low_bits) + low_bits)) & ~low_bits};
    return select(abs(nearest) < splat<double, N>(0x1p53), nearest, convert_in_range<double>(odd));
  } else {
    return nearest;
  }
}

/// The widest lane that `convert<To, From>` passes through.
template <class To, class From>
inline constexpr std::size_t conversion_bytes = [] {
  if (Short<To> && sizeof(From) >= 4 && !std::same_as<From, float>) return sizeof(double);
  return lane_bytes<To> > lane_bytes<From> ? lane_bytes<To> : lane_bytes<From>;
}();

/// weft's `cast`, on the register form of elements.
template <class To, class From, class Lanes, std::size_t N = Lanes::size>
WEFT_INLINE auto convert(Lanes x) {
  if constexpr (std::same_as<To, From>) {
    return x;
  } else if constexpr (std::same_as<Lanes, ShortLanes<N>>) {
    return convert<To, From>(plain(x));
  } else if constexpr (std::same_as<To, bool>) {
    return x != Lanes{};
  } else if constexpr (std::same_as<From, bool>) {
    using P = Pack<TypeOf<computed_in(dtype_v<To>)>, N>;
    return select(x, like<P>(1), P{});
  } else if constexpr (Short<To> && conversion_bytes<To, From> == sizeof(double)) {
    return convert<To, float>(round_to_odd(widen_to_odd(x)));
  } else if constexpr (Short<To>) {
    const auto bits = to_stored<To>(convert_in_range<float>(x));
    return ShortLanes<N>{from_stored<To>(bits), bits};
  } else if constexpr (std::integral<To> && !std::integral<From>) {
    return saturate<To>(x);
  } else {
    return convert_in_range<To>(x);
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/tensor/derive.hpp

#include <concepts>
#include <cstddef>
#include <type_traits>


namespace weft::detail::inline WEFT_ISA {

template <class X>
concept IsStrided = requires {
  typename std::remove_cvref_t<X>::Keep;
};

template <class X, class Keeping>
concept Keeps = std::same_as<typename std::remove_cvref_t<X>::Keep, Keeping>;

template <class X>
concept SmallSlice = requires {
  std::remove_cvref_t<X>::Keep::capacity;
};

/// Whether another layout over X's elements may outlive the statement. Those of a small temporary would dangle.
template <class X>
concept Derivable = IsStrided<X> || requires(X& x) {
  x.buffer();
} ||(SmallTensor<X>&& std::is_lvalue_reference_v<X>);

template <class X>
using ElementOf = std::remove_pointer_t<decltype(std::declval<X&>().data())>;

template <class Result, class X>
WEFT_INLINE Result derive_as(X& x, const Layout& layout) {
  constexpr std::size_t rank = rank_v<Result>;
  Buffer owner;
  if constexpr (!SmallTensor<X>) owner = x.buffer();
  return Result(std::move(owner), x.data() + (layout.count() == 0 ? 0 : layout.offset), layout.shape.fixed<rank>(),
                layout.strides.fixed<rank>());
}

/// X's elements under another layout, kept alive in the way that suits X. `Sizes` are the new static extents.
template <Dims Sizes, class X>
WEFT_INLINE auto derive(X& x, const Layout& layout) {
  using T = ElementOf<X>;
  using Static = typename ExtentsFor<Sizes>::Type;
  constexpr std::size_t rank = Sizes.size();
  if constexpr (Keeps<X, Borrowed> || Keeps<X, FrozenTag>) {
    return derive_as<Strided<T, rank, typename X::Keep>>(x, layout);
  } else if constexpr (IsStrided<X>) {
    return derive_as<Strided<T, rank, typename X::Keep, Static>>(x, layout);
  } else if constexpr (SmallTensor<X>) {
    return derive_as<Strided<T, rank, BorrowedSmall<greater(X::extents.product(), 1)>, Static>>(x, layout);
  } else {
    return derive_as<Slice<T, rank, Static>>(x, layout);
  }
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail {

/// Row-major elements whose type and rank are known only at run time. Copying it shares them.
struct AnyElements {
  Buffer buffer;
  std::byte* data = nullptr;
  DType type = DType::float32;
  Dims shape = {0};

  WEFT_INLINE AnyElements() = default;
  WEFT_INLINE AnyElements(Buffer owner, const void* first, DType element_type, const Dims& extents)
      : buffer(std::move(owner)),
        data(static_cast<std::byte*>(const_cast<void*>(first))),
        type(element_type),
        shape(extents) {}
  WEFT_INLINE AnyElements(const AnyElements&) = default;
  WEFT_INLINE AnyElements(AnyElements&& other) noexcept { *this = std::move(other); }
  WEFT_INLINE AnyElements& operator=(const AnyElements&) = default;
  WEFT_INLINE AnyElements& operator=(AnyElements&& other) noexcept {
    buffer = std::move(other.buffer);
    data = std::exchange(other.data, nullptr);
    type = other.type;
    shape = std::exchange(other.shape, Dims{0});
    return *this;
  }
  WEFT_INLINE ~AnyElements() = default;

  WEFT_INLINE std::size_t byte_count() const { return static_cast<std::size_t>(shape.product()) * size_of(type); }
};

inline namespace WEFT_ISA {

inline AnyElements uninitialized_elements(DType type, const Dims& shape) {
  const std::size_t bytes = checked_bytes("AnyTensor", shape, size_of(type));
  if (bytes == 0) return {{}, nullptr, type, shape};
  Buffer buffer = Buffer::with_bytes(bytes);
  const std::byte* data = buffer.data();
  return {std::move(buffer), data, type, shape};
}

/// `data` need not be aligned.
inline AnyElements copied_elements(const void* data, DType type, const Dims& shape) {
  AnyElements copy = uninitialized_elements(type, shape);
  if (copy.data != nullptr) std::memcpy(copy.data, data, copy.byte_count());
  return copy;
}

template <Expr X, class T = value_t<X>>
AnyElements evaluated_elements(const X& x) {
  if constexpr (InMemory<X> && !IsStrided<X>) {
    return copied_elements(x.data(), dtype_v<T>, x.shape());
  } else {
    AnyElements result = uninitialized_elements(dtype_v<T>, x.shape());
    assign(View<T, rank_v<X>>(reinterpret_cast<T*>(result.data), x.shape()), x);
    return result;
  }
}

/// X's own elements where they are row-major already, and otherwise a copy.
template <Expr X>
AnyElements elements_of(const X& x) {
  if constexpr (
      requires { x.buffer(); } && !requires { X::Keep::capacity; }) {
    if (x.is_contiguous()) return {x.buffer(), x.data(), dtype_v<value_t<X>>, x.shape()};
  }
  return evaluated_elements(x);
}

template <class To, class From>
void convert_run(const From* from, To* to, Index count) {
  constexpr std::size_t lanes = simd::vector_bytes / simd::conversion_bytes<To, From>;
  simd::for_each_vector<lanes>(count, [&](Index offset, auto length) WEFT_INLINE_LAMBDA {
    const auto values = simd::load_elements<From, lanes>(from + offset, length);
    simd::store_elements(to + offset, simd::convert<To, From>(values), length);
  });
}

/// Writes `cast<To>` of every element to `to`.
template <class To>
void convert_elements(const AnyElements& from, std::byte* to) {
  visit_dtype(from.type, [&]<class From>(From /*tag*/) {
    convert_run(reinterpret_cast<const From*>(from.data), reinterpret_cast<To*>(to), from.shape.product());
  });
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

// ---- weft/tensor/constant.hpp

#include <cstddef>
#include <type_traits>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

template <class T, std::size_t Rank>
Constant<T, Rank> freeze(Buffer owner, const T* data, const Shape<Rank>& shape) {
  owner.freeze(data, static_cast<std::size_t>(count_of(shape)) * sizeof(T));
  return {std::move(owner), data, shape, row_major_strides(shape)};
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// An immutable tensor with X's values. It copies them, unless X is a Constant or a temporary that nothing else shares.
template <Expr X, class T = value_t<X>, std::size_t Rank = rank_v<X>>
Constant<T, Rank> constant(X&& x) {
  if constexpr (detail::Keeps<X, detail::FrozenTag>) {
    return x;
  } else {
    if constexpr (std::same_as<X, std::remove_cvref_t<X>> && !detail::IsStrided<X> && requires { x.buffer(); }) {
      if (!x.buffer().is_shared()) {
        const X taken = std::forward<X>(x);
        return detail::freeze(taken.buffer(), taken.data(), taken.shape());
      }
    }
    detail::HeapStorage<T, Rank> copy(x.shape());
    assign(View<T, Rank>(copy.data, copy.shape), x);
    return detail::freeze(std::move(copy.buffer), copy.data, copy.shape);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

namespace weft {

/// Row-major elements whose type and rank are known only at run time. Use it through AnyTensor and AnyConstant.
template <bool IsConstant>
class BasicAnyTensor {
  template <class T, std::size_t Rank>
  using Typed = std::conditional_t<IsConstant, Constant<T, Rank>, Tensor<T, Rank>>;

 public:
  /// float32 of shape [0].
  WEFT_INLINE BasicAnyTensor() = default;

  /// Evaluates or copies X, unless it is a temporary tensor that nothing else shares. An AnyConstant shares a Constant.
  template <Expr X>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): this class is not an Expr.
  WEFT_TAGGED BasicAnyTensor(X&& x) : BasicAnyTensor(take(std::forward<X>(x))) {}

  /// Copies the values of the other kind.
  WEFT_TAGGED BasicAnyTensor(const BasicAnyTensor<!IsConstant>& other) : BasicAnyTensor(other.copy()) {}

  /// For weft's own use.
  WEFT_TAGGED explicit BasicAnyTensor(detail::AnyElements elements) : elements_(std::move(elements)) {
    if constexpr (IsConstant) elements_.buffer.freeze(elements_.data, elements_.byte_count());
  }
  WEFT_INLINE const detail::AnyElements& elements() const { return elements_; }

  WEFT_INLINE BasicAnyTensor(const BasicAnyTensor& other) : elements_(IsConstant ? other.elements_ : other.copy()) {}
  WEFT_INLINE BasicAnyTensor(BasicAnyTensor&&) noexcept = default;
  WEFT_INLINE BasicAnyTensor& operator=(BasicAnyTensor other) noexcept {
    elements_ = std::move(other.elements_);
    return *this;
  }
  WEFT_INLINE ~BasicAnyTensor() = default;

  WEFT_INLINE DType dtype() const { return elements_.type; }
  WEFT_INLINE std::size_t rank() const { return shape().size(); }
  WEFT_INLINE const Dims& shape() const { return elements_.shape; }
  WEFT_INLINE Index size() const { return shape().product(); }

  WEFT_INLINE std::span<const std::byte> bytes() const { return {elements_.data, elements_.byte_count()}; }

  /// Throws unless T is the element type.
  template <Element T>
  WEFT_TAGGED const T* data() const {
    if (dtype() != dtype_v<T>) detail::fail("data", "asked for ", dtype_v<T>, ", but the tensor is ", dtype());
    return reinterpret_cast<const T*>(elements_.data);
  }
  template <Element T>
  WEFT_TAGGED T* data() requires(!IsConstant) {
    return const_cast<T*>(std::as_const(*this).template data<T>());
  }

  /// A Tensor, or from an AnyConstant a Constant. Throws on another type or rank. Only a named AnyTensor is copied.
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> as() const& {
    check("as", dtype_v<T>, Rank, dtype() == dtype_v<T>);
    return typed<T, Rank>(IsConstant ? elements_ : copy());
  }
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> as() && {
    check("as", dtype_v<T>, Rank, dtype() == dtype_v<T>);
    return typed<T, Rank>(std::move(elements_));
  }

  /// Like `as`, but converts another type as `cast<T>` does.
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> to() const& {
    check("to", dtype_v<T>, Rank, true);
    return dtype() == dtype_v<T> ? as<T, Rank>() : typed<T, Rank>(converted<T>());
  }
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> to() && {
    check("to", dtype_v<T>, Rank, true);
    return dtype() == dtype_v<T> ? std::move(*this).template as<T, Rank>() : typed<T, Rank>(converted<T>());
  }

 private:
  friend class BasicAnyTensor<!IsConstant>;

  template <class X>
  WEFT_TAGGED static detail::AnyElements take(X&& x) {
    if constexpr (IsConstant && detail::Keeps<X, detail::FrozenTag>) {
      return detail::elements_of(x);
    } else {
      if constexpr (std::same_as<X, std::remove_cvref_t<X>> && !detail::IsStrided<X> && requires { x.buffer(); }) {
        if (!x.buffer().is_shared()) return detail::elements_of(X(std::forward<X>(x)));
      }
      return detail::evaluated_elements(x);
    }
  }

  template <class T, std::size_t Rank>
  WEFT_TAGGED static Typed<T, Rank> typed(detail::AnyElements elements) {
    T* first = reinterpret_cast<T*>(elements.data);
    const Shape<Rank> shape = elements.shape.fixed<Rank>();
    if constexpr (IsConstant) {
      return detail::freeze<T, Rank>(std::move(elements.buffer), first, shape);
    } else if constexpr (Rank == 0) {
      Tensor<T, 0> scalar;
      *scalar.data() = *first;
      return scalar;
    } else {
      return {std::move(elements.buffer), first, shape};
    }
  }

  WEFT_TAGGED detail::AnyElements copy() const { return detail::copied_elements(elements_.data, dtype(), shape()); }

  template <class T>
  WEFT_TAGGED detail::AnyElements converted() const {
    const auto fill = [this](std::byte* to) { detail::convert_elements<T>(elements_, to); };
    // A constant keeps the converted values among its packed forms, so that every `to` shares them and theirs.
    if (detail::PackCache* cache = elements_.buffer.cache()) {
      const detail::PackKey key{"", "cast", elements_.data, Layout(shape()), static_cast<Index>(dtype_v<T>)};
      const std::byte* kept = cache->get(key, detail::checked_bytes("to", shape(), sizeof(T)), fill);
      if (kept != nullptr) return {elements_.buffer, kept, dtype_v<T>, shape()};
    }
    detail::AnyElements result = detail::uninitialized_elements(dtype_v<T>, shape());
    fill(result.data);
    return result;
  }

  WEFT_TAGGED void check(const char* where, DType wanted_type, std::size_t wanted_rank, bool type_fits) const {
    if (type_fits && rank() == wanted_rank) return;
    detail::fail(where, "asked for ", wanted_type, " of rank ", wanted_rank, ", but the tensor is ", dtype(),
                 " of rank ", rank(), ", shape ", shape(), type_fits ? "" : "; to<T, Rank>() converts the type");
  }

  detail::AnyElements elements_;
};

/// Owns its elements. Copying it copies them.
using AnyTensor = BasicAnyTensor<false>;

/// Immutable elements, such as those of a mapped file. Copies share them and their packed forms.
using AnyConstant = BasicAnyTensor<true>;

namespace detail::inline WEFT_ISA {

template <bool IsConstant>
AnyElements elements_of(const BasicAnyTensor<IsConstant>& x) {
  return x.elements();
}

/// An expression, an AnyTensor or an AnyConstant.
template <class X>
concept HasElements = Expr<X> || std::same_as<X, AnyTensor> || std::same_as<X, AnyConstant>;

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/tensor/create.hpp

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>


// ---- weft/kernels/map.hpp

#include <cstddef>


// ---- weft/core/parallel.hpp

#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif
#if __has_include(<pthread.h>) && !defined(_WIN32)
#include <pthread.h>
#define WEFT_HAS_FORK
#endif


namespace weft {

/// A reference to one job's work: call it with each task number once, on any threads. It does not throw.
struct Task {
  void (*function)(void* context, int number);
  void* context;

  WEFT_INLINE void operator()(int number) const { function(context, number); }
};

/// Runs `task(0)` to `task(count - 1)` and returns when all have finished.
using ParallelFor = void (*)(int count, Task task);

namespace detail {

/// How weft::compiled, which is built without OpenMP, reaches that of a program that has it.
struct OpenMp {
  ParallelFor parallel_for;
  int (*max_threads)();
  int (*in_parallel)();
};

struct Threading {
  ParallelFor parallel_for;
  int threads;
  bool forked;
  const OpenMp* openmp;
};

inline constinit Threading threading = {};
inline constinit thread_local bool inside_task = false;

#if defined(_OPENMP) && defined(WEFT_COMPILED)
WEFT_TAGGED inline void openmp_parallel_for(int count, Task task) {
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (int number = 0; number < count; ++number) task(number);
}
inline constexpr OpenMp program_openmp = {openmp_parallel_for, omp_get_max_threads, omp_in_parallel};
inline const OpenMp* const lent_openmp = threading.openmp = &program_openmp;
#endif

// A copy of the kernels in weft::compiled, which defines WEFT_ENTRY, may run nothing when the program starts.
#if defined(WEFT_HAS_FORK) && !defined(WEFT_ENTRY)
// A forked child has none of the pool's threads and would wait for them for ever.
WEFT_TAGGED inline void note_fork() { threading.forked = true; }
inline const int fork_handler = ::pthread_atfork(nullptr, nullptr, note_fork);
#endif

}  // namespace detail

inline namespace WEFT_ISA {

/// Makes weft use your pool, with at most `threads` tasks a job, in place of OpenMP. A null function undoes it.
/// Call it while no assignment is running.
inline void set_parallel_for(ParallelFor function, int threads) {
  if (function != nullptr && threads < 1) detail::fail("set_parallel_for", "needs at least 1 thread, not ", threads);
  detail::threading.parallel_for = function;
  detail::threading.threads = threads;
}

/// The number of threads that a large job would use if it started here.
inline int thread_count() {
  if (detail::inside_task || detail::threading.forked) return 1;
#ifdef _OPENMP
  if (omp_in_parallel() != 0) return 1;
  if (detail::threading.parallel_for == nullptr) return omp_get_max_threads();
#elif defined(WEFT_COMPILED)
  if (const detail::OpenMp* openmp = detail::threading.openmp) {
    if (openmp->in_parallel() != 0) return 1;
    if (detail::threading.parallel_for == nullptr) return openmp->max_threads();
  }
#endif
  return detail::threading.parallel_for == nullptr ? 1 : detail::threading.threads;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

/// Keeps all work on this thread while it lives.
class SingleThreaded {
 public:
  SingleThreaded() : was_inside_(std::exchange(inside_task, true)) {}
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() { inside_task = was_inside_; }

 private:
  bool was_inside_;
};

/// Waking a thread and moving data to its core cost a few microseconds, so each must get several times that much work.
inline constexpr double cycles_worth_a_thread = 40'000;

/// The number of threads for a job that takes about `cycles` on one.
WEFT_INLINE int threads_for(double cycles) {
  if (cycles < 2 * cycles_worth_a_thread) return 1;
  const double useful = cycles / cycles_worth_a_thread;
  const int available = thread_count();
  return useful < available ? static_cast<int>(useful) : available;
}

/// Splits [0, count) evenly over `threads` tasks, and rethrows the first exception that one of them threw.
WEFT_NOINLINE inline void run_on_threads(Index count, int threads, void (*run)(const void*, Index, Index),
                                         const void* body) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  auto share = [&](int number) {
    const SingleThreaded alone;
#ifdef __cpp_exceptions
    try {
#endif
      run(body, count * number / threads, count * (number + 1) / threads);
#ifdef __cpp_exceptions
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
#endif
  };
  ParallelFor pool = threading.parallel_for;
#if !defined(_OPENMP) && defined(WEFT_COMPILED)
  if (pool == nullptr && threading.openmp != nullptr) pool = threading.openmp->parallel_for;
#endif
  if (pool != nullptr) {
    const auto call = [](void* context, int number) { (*static_cast<decltype(share)*>(context))(number); };
    pool(threads, {call, &share});
  } else {
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static, 1)
#endif
    for (int number = 0; number < threads; ++number) share(number);
  }
  if (failed) std::rethrow_exception(failure);
}

/// Calls `body(begin, end)` on ranges that cover [0, count). No result may depend on where they are cut.
template <class Body>
void parallel_for(Index count, double cycles, const Body& body) {
  const auto threads = static_cast<int>(lesser(threads_for(cycles), count));
  if (threads <= 1) return body(Index{0}, count);
  const auto run = [](const void* context, Index begin, Index end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  run_on_threads(count, threads, run, &body);
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/kernels/block_runner.hpp

#include <cstddef>


// ---- weft/kernels/copy_block.hpp

#include <cstddef>


// Copies a matrix between any two pairs of steps. Every strided or transposed operand in weft passes through here.

namespace weft::detail::inline WEFT_ISA {

/// A matrix in memory, without its size. Steps count elements.
template <class T>
struct Grid {
  T* data;
  Index row_step;
  Index col_step;

  T* at(Index row, Index col) const { return data + row * row_step + col * col_step; }
  Grid from(Index row, Index col) const { return {at(row, col), row_step, col_step}; }
  Grid transposed() const { return {data, col_step, row_step}; }
};

/// Calls `body(offset)` on blocks of N that cover a `length` of at least N; the last may overlap the one before.
template <Index N, class Body>
WEFT_INLINE void for_each_overlapping(Index length, Body body) {
  for (Index offset = 0; offset < length; offset += N) body(lesser(offset, length - N));
}

/// For a source whose columns are contiguous and a destination whose rows are.
template <Index N, class U>
void copy_transposing(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for_each_overlapping<N>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
    for_each_overlapping<N>(cols, [=](Index col) WEFT_INLINE_LAMBDA {
      simd::Pack<U, N> tile[N];
      const U* source = from.data + row + col * from.col_step;
      WEFT_UNROLL
      for (Index line = 0; line < N; ++line) tile[line] = simd::load<U, N>(source + line * from.col_step);
      simd::transpose(tile);
      U* target = to.data + row * to.row_step + col;
      WEFT_UNROLL
      for (Index line = 0; line < N; ++line) simd::store(target + line * to.row_step, tile[line]);
    });
  });
}

/// Joins a few contiguous columns, such as colour planes, into dense rows.
template <Index Ways, Index N, class U>
void copy_interleaving(U* to, Grid<const U> from, Index rows) {
  for_each_overlapping<N>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
    simd::Pack<U, N> ways[Ways];
    WEFT_UNROLL
    for (Index way = 0; way < Ways; ++way) ways[way] = simd::load<U, N>(from.data + row + way * from.col_step);
    simd::store_interleaved(to + row * Ways, ways);
  });
}

/// For a source whose rows step backwards or skip a few elements.
template <Index Step, Index N, class U>
void copy_stepping(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    for_each_overlapping<N>(cols, [=](Index col) WEFT_INLINE_LAMBDA {
      const U* source = from.data + row * from.row_step + col * Step;
      U* target = to.data + row * to.row_step + col;
      if constexpr (Step < 0) {
        simd::store(target, simd::reverse(simd::load<U, N>(source - (N - 1))));
      } else {
        simd::store(target, simd::load_strided<Step, U, N>(source));
      }
    });
  }
}

/// For a source whose rows are contiguous, or one value each.
template <class U>
void copy_rows(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    const U* source = from.at(row, 0);
    U* target = to.at(row, 0);
    if (from.col_step == 1) {
      simd::for_each_vector<simd::lanes<U>>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(target + col, simd::load<U>(source + col, count), count);
      });
    } else {
      const auto value = simd::splat(simd::load<U, 1>(source).raw[0]);
      simd::for_each_vector<simd::lanes<U>>(
          cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA { simd::store(target + col, value, count); });
    }
  }
}

/// Tries the patterns that have a vector form, for a destination whose rows are contiguous.
template <class U>
bool copy_in_vectors(Grid<U> to, Grid<const U> from, Index rows, Index cols) {
  constexpr Index n = lesser(simd::lanes<U>, 16);  // a larger square would not fit the registers
  const auto by = [&](auto copy, auto... arguments) {
    copy(arguments...);
    return true;
  };
  if (from.col_step == 1 || from.col_step == 0) return by(copy_rows<U>, to, from, rows, cols);
  if (from.row_step == 1 && rows >= n && cols >= n) return by(copy_transposing<n, U>, to, from, rows, cols);
  if (cols >= n) {
    if (from.col_step == -1) return by(copy_stepping<-1, n, U>, to, from, rows, cols);
    if (from.col_step == 2) return by(copy_stepping<2, n, U>, to, from, rows, cols);
  }
  if constexpr (n >= 4) {
    if (cols >= n && from.col_step == 3) return by(copy_stepping<3, n, U>, to, from, rows, cols);
    if (cols >= n && from.col_step == 4) return by(copy_stepping<4, n, U>, to, from, rows, cols);
    if (from.row_step == 1 && rows >= n && to.row_step == cols) {
      if (cols == 2) return by(copy_interleaving<2, n, U>, to.data, from, rows);
      if (cols == 3) return by(copy_interleaving<3, n, U>, to.data, from, rows);
    }
    if (from.row_step == 1 && rows >= 4 && cols >= 4) return by(copy_transposing<4, U>, to, from, rows, cols);
  }
  return false;
}

/// The same for elements of one size, whatever their type. The two matrices must not overlap.
using CopyBlock = void (*)(Grid<std::byte> to, Grid<const std::byte> from, Index rows, Index cols);

template <std::size_t Bytes>
WEFT_NOINLINE void copy_block_of_size(Grid<std::byte> to_bytes, Grid<const std::byte> from_bytes, Index rows,
                                      Index cols) {
  using U = simd::UnsignedOfSize<Bytes>;
  Grid<U> to{reinterpret_cast<U*>(to_bytes.data), to_bytes.row_step, to_bytes.col_step};
  Grid<const U> from{reinterpret_cast<const U*>(from_bytes.data), from_bytes.row_step, from_bytes.col_step};
  if (cols == 1 || (rows > 1 && magnitude(to.row_step) < magnitude(to.col_step))) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, cols);
  }
  if (to.col_step == -1) {
    to = {to.at(0, cols - 1), to.row_step, 1};
    from = {from.at(0, cols - 1), from.row_step, -from.col_step};
  }
  if (to.col_step == 1 && copy_in_vectors(to, from, rows, cols)) return;
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) __builtin_memcpy(to.at(row, col), from.at(row, col), Bytes);
  }
}

template <class T>
void copy_block(Grid<T> to, Grid<const T> from, Index rows, Index cols) {
  copy_block_of_size<sizeof(T)>({reinterpret_cast<std::byte*>(to.data), to.row_step, to.col_step},
                                {reinterpret_cast<const std::byte*>(from.data), from.row_step, from.col_step}, rows,
                                cols);
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/loop.hpp

#include <cstddef>
#include <span>
#include <utility>


namespace weft::detail::inline WEFT_ISA {

/// Room for every axis of a tensor, and for a row and a column axis of extent 1.
inline constexpr std::size_t max_loop_rank = max_rank + 2;

/// How one array is walked.
struct Track {
  std::byte* data;
  Index element_size;
  Index steps[max_loop_rank];
};

/// A nest of loops over an output and its inputs, with as few axes as their layouts allow.
/// Kernels work on blocks of the last two axes: the rows and the columns.
struct Loop {
  std::size_t rank = 0;
  Index extents[max_loop_rank];
  std::span<Track> tracks;  ///< the output, then the inputs

  Loop(Scratch& scratch, const Array& out, std::span<const Array> inputs)
      : tracks(scratch.take<Track>(static_cast<Index>(inputs.size()) + 1), inputs.size() + 1),
        out_(out),
        inputs_(inputs) {
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      tracks[track].data = array(track).data;
      tracks[track].element_size = array(track).element_size();
    }
  }

  /// Appends an axis of `shape`, to which the arrays are broadcast, as the innermost.
  void append(const Dims& shape, std::size_t axis) {
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      tracks[track].steps[rank] = array(track).layout.broadcast_stride(axis, shape.size());
    }
    extents[rank++] = shape[axis];
  }

  /// Appends the axes in `order`, dropping those of extent 1 and merging those that every track walks as one.
  void append_merged(const Dims& shape, const Dims& order) {
    for (const Index axis : order) {
      if (shape[static_cast<std::size_t>(axis)] == 1) continue;
      append(shape, static_cast<std::size_t>(axis));
      if (rank < 2) continue;
      bool joined = true;
      for (const Track& track : tracks) joined &= track.steps[rank - 2] == track.steps[rank - 1] * cols();
      if (!joined) continue;
      for (Track& track : tracks) track.steps[rank - 2] = track.steps[rank - 1];
      extents[rank - 2] *= cols();
      --rank;
    }
  }

  void append_unit_axis() {
    for (Track& track : tracks) track.steps[rank] = 0;
    extents[rank++] = 1;
  }

  void swap_axes(std::size_t a, std::size_t b) {
    std::swap(extents[a], extents[b]);
    for (Track& track : tracks) std::swap(track.steps[a], track.steps[b]);
  }

  void make_innermost(std::size_t axis) {
    for (; axis + 1 < rank; ++axis) swap_axes(axis, axis + 1);
  }

  Index rows() const { return extents[rank - 2]; }
  Index cols() const { return extents[rank - 1]; }
  Index row_step(const Track& track) const { return track.steps[rank - 2]; }
  Index col_step(const Track& track) const { return track.steps[rank - 1]; }

  /// The number of positions of the first `axes` axes.
  Index count(std::size_t axes) const {
    Index total = 1;
    for (std::size_t axis = 0; axis < axes; ++axis) total *= extents[axis];
    return total;
  }

  /// Sets the axes in [first, last) of `position` to their `number`th combination, in row-major order.
  void locate(Index* position, std::size_t first, std::size_t last, Index number) const {
    for (std::size_t axis = last; axis-- > first + 1; number /= extents[axis]) position[axis] = number % extents[axis];
    if (first < last) position[first] = number;
  }

  Grid<std::byte> grid(const Track& track, const Index* position) const {
    Index offset = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) offset += position[axis] * track.steps[axis];
    return {track.data + offset * track.element_size, row_step(track), col_step(track)};
  }

 private:
  const Array& array(std::size_t track) const { return track == 0 ? out_ : inputs_[track - 1]; }

  const Array& out_;
  std::span<const Array> inputs_;
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/source.hpp

#include <bit>
#include <cstddef>
#include <span>


namespace weft::detail {

/// One input of a formula, over a block of rows.
struct Stream {
  const std::byte* data;
  Index row_bytes;
  bool repeated;  ///< each row is one value; otherwise rows are contiguous
};

inline namespace WEFT_ISA {

/// The block copies for elements of 1, 2, 4 and 8 bytes. A program compiles only those that it uses.
struct Copiers {
  CopyBlock by_size[4];

  CopyBlock operator[](Index size) const { return by_size[std::countr_zero(static_cast<std::size_t>(size))]; }
};

template <std::size_t Sizes, std::size_t Size>
constexpr CopyBlock copier_if_used() {
  if constexpr ((Sizes & Size) != 0) {
    return copy_block_of_size<Size>;
  } else {
    return nullptr;
  }
}

/// `Sizes` is the bitwise or of the element sizes.
template <std::size_t Sizes>
inline constexpr Copiers copiers_for = {
    {copier_if_used<Sizes, 1>(), copier_if_used<Sizes, 2>(), copier_if_used<Sizes, 4>(), copier_if_used<Sizes, 8>()}};

/// An elementwise function of some streams: all that kernels know of an expression.
struct Formula {
  using Run = void (*)(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                       Index cols);

  /// Writes `rows` contiguous rows. Null for the formula that just returns its one input.
  Run run;
  const void* state;
  const Copiers* copiers;
  double cycles;  ///< roughly, for one element
  /// If not 0, a row length at which it keeps in registers every input but the first, if each repeats one row.
  Index held_cols = 0;
};

template <class T>
inline constexpr Formula identity_formula = {nullptr, nullptr, &copiers_for<sizeof(T)>, sizeof(T) / 16.0};

/// Values that are computed when asked for: a formula and its inputs, which broadcast.
struct Source {
  Formula formula;
  std::span<const Array> inputs;
  DType type;
  /// For a reduction, if not null: like the formula's `run`, but it folds each row to one value as it computes it.
  Formula::Run fold_each_row = nullptr;
};

template <class T>
Source source_of(const Array& array) {
  return {identity_formula<T>, {&array, 1}, dtype_v<T>};
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

namespace weft::detail::inline WEFT_ISA {

/// Runs a formula on blocks of a loop, for one thread.
///
/// A formula is compiled once, for contiguous or repeated rows. Whatever else it meets, such as a strided or transposed
/// operand or rows too short to fill a vector, is first staged in a small buffer that stays in L1.
class BlockRunner {
 public:
  /// The elements in a staging buffer: a few of them fit L1 together.
  static constexpr Index capacity = 2048;

  WEFT_NOINLINE BlockRunner(Scratch& scratch, const Loop& loop, const Source& source)
      : scratch_(scratch),
        loop_(loop),
        formula_(source.formula),
        inputs_(loop.tracks.subspan(1)),
        out_size_(static_cast<Index>(size_of(source.type))),
        streams_(scratch.take<Stream>(static_cast<Index>(inputs_.size()))),
        stages_(scratch.take<Stage>(static_cast<Index>(inputs_.size()))) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) stages_[input] = {};
  }

  /// Computes the block that starts at `position` into `out`. If `tile` has data, it stands in for input `tile_input`.
  WEFT_NOINLINE void run(const Index* position, Index rows, Index cols, Grid<std::byte> out, Grid<std::byte> tile = {},
                         std::size_t tile_input = 0) {
    bool staged = out.col_step != 1 && cols > 1;
    bool joins_freely = is_dense(out, cols);
    bool transposed = magnitude(out.row_step) == 1;
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const bool is_tile = tile.data != nullptr && input == tile_input;
      const Grid<std::byte> grid = stages_[input].grid = is_tile ? tile : loop_.grid(inputs_[input], position);
      staged |= !streams_by_rows(grid, cols);
      joins_freely &= grid.row_step == 0 || is_dense(grid, cols);
      transposed |= magnitude(grid.row_step) == 1 && grid.col_step != 0;
    }
    if (joins_freely && rows > 1 && cols < short_row) return run_joined(rows, cols, out);
    if (formula_.run == nullptr) return copy(out_size_, out, stages_[0].grid, rows, cols);
    const bool join = rows > 1 && cols < simd::lanes<float> / 2;
    if (!staged && !join) return run_part(0, 0, rows, cols, out, false);

    // A transposed operand uses all of each cache line only in parts that are at least a line high.
    const Index part_cols = lesser(cols, transposed && rows > 1 ? capacity / lesser(rows, 32) / 16 * 16 : capacity);
    const Index fitting_rows = capacity / part_cols;
    const Index part_rows = fitting_rows > 16 ? fitting_rows / 16 * 16 : fitting_rows;
    for (Index row = 0; row < rows; row += part_rows) {
      for (Index col = 0; col < cols; col += part_cols) {
        run_part(row, col, lesser(part_rows, rows - row), lesser(part_cols, cols - col), out, join);
      }
    }
  }

  /// The block with contiguous rows: where it lies if it can be read there, else computed into a buffer of `capacity`.
  Grid<std::byte> fetch(const Index* position, Index rows, Index cols) {
    if (reads_in_place(loop_, formula_)) return loop_.grid(inputs_[0], position);
    const Grid<std::byte> block = {buffer(fetched_, out_size_), cols, 1};
    run(position, rows, cols, block);
    return block;
  }

  /// Calls a variant of the formula that gives one value for each row. The inputs must not need staging.
  void run_on_rows(Formula::Run variant, const Index* position, Index rows, Index cols, std::byte* out) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      stages_[input].grid = loop_.grid(inputs_[input], position);
      streams_[input] = open(input, 0, 0, rows, cols, false);
    }
    variant(formula_.state, streams_, out, out_size_, rows, cols);
  }

  static bool reads_in_place(const Loop& loop, const Formula& formula) {
    return formula.run == nullptr && (loop.col_step(loop.tracks[1]) == 1 || loop.cols() == 1);
  }

 private:
  /// Below this many columns, the tail and the set-up of each row cost more than staging a repeating operand once.
  static constexpr Index short_row = 64;

  struct Stage {
    Grid<std::byte> grid;  ///< the input, at the block's start
    std::byte* buffer;
    const std::byte* held_row;  ///< the row of which `buffer` holds `held_rows` copies, if any
    Index held_rows, held_cols;
  };

  static bool streams_by_rows(Grid<std::byte> grid, Index cols) {
    return grid.col_step == 1 || grid.col_step == 0 || cols == 1;
  }
  static bool is_dense(Grid<std::byte> grid, Index cols) {
    return grid.row_step == cols && (grid.col_step == 1 || cols == 1);
  }
  static Grid<std::byte> moved(Grid<std::byte> grid, Index row, Index col, Index size) {
    return grid.from(row * size, col * size);
  }

  std::byte* buffer(std::byte*& slot, Index size) {
    return slot != nullptr ? slot : (slot = scratch_.take<std::byte>(capacity * size));
  }

  void copy(Index size, Grid<std::byte> to, Grid<std::byte> from, Index rows, Index cols) const {
    (*formula_.copiers)[size](to, {from.data, from.row_step, from.col_step}, rows, cols);
  }

  /// With `join`, the part is presented as one long row.
  Stream open(std::size_t input, Index row, Index col, Index rows, Index cols, bool join) {
    Stage& stage = stages_[input];
    const Index size = inputs_[input].element_size;
    const Grid<std::byte> grid = moved(stage.grid, row, col, size);
    const bool one_value = grid.row_step == 0 && grid.col_step == 0;
    if (join ? one_value || is_dense(grid, cols) : streams_by_rows(grid, cols)) {
      return {grid.data, grid.row_step * size, join ? one_value : grid.col_step == 0};
    }
    const bool one_row = grid.row_step == 0;
    const Index wanted_rows = one_row && !join ? 1 : rows;
    if (stage.held_row != grid.data || stage.held_cols != cols || stage.held_rows < wanted_rows) {
      stage_rows(buffer(stage.buffer, size), grid, size, wanted_rows, cols);
      stage.held_row = one_row ? grid.data : nullptr;
      stage.held_rows = wanted_rows;
      stage.held_cols = cols;
    }
    return {stage.buffer, one_row ? 0 : cols * size, false};
  }

  void stage_rows(std::byte* to, Grid<std::byte> from, Index size, Index rows, Index cols) const {
    Index done = from.row_step == 0 ? lesser(rows, 16) : rows;
    copy(size, {to, cols, 1}, from, done, cols);
    for (; done < rows; done *= 2) {
      __builtin_memcpy(to + done * cols * size, to, static_cast<std::size_t>(lesser(done, rows - done) * cols * size));
    }
  }

  /// For short rows of which each input is dense or repeats one: several are joined into one that fills whole vectors.
  void run_joined(Index rows, Index cols, Grid<std::byte> out) {
    bool held = formula_.held_cols > 0 && formula_.held_cols % cols == 0;
    for (std::size_t input = 1; input < inputs_.size(); ++input) {
      held &= stages_[input].grid.row_step == 0 && stages_[input].grid.col_step != 0;
    }
    const Index joined = lesser(rows, held ? formula_.held_cols / cols : 16 * greater(1, 32 / cols));
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      streams_[input] = open(input, 0, 0, joined, cols, true);
      streams_[input].row_bytes *= joined;
    }
    const Index length = joined * cols;
    const Index whole = rows / joined;
    apply(out.data, length, whole, length);
    if (whole * joined == rows) return;
    for (std::size_t input = 0; input < inputs_.size(); ++input)
      streams_[input].data += whole * streams_[input].row_bytes;
    apply(out.data + whole * length * out_size_, 0, 1, rows % joined * cols);
  }

  void run_part(Index row, Index col, Index rows, Index cols, Grid<std::byte> out, bool join) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      streams_[input] = open(input, row, col, rows, cols, join);
    }
    out = moved(out, row, col, out_size_);
    const bool direct = join ? is_dense(out, cols) : out.col_step == 1 || cols == 1;
    const Grid<std::byte> result = direct ? out : Grid<std::byte>{buffer(result_, out_size_), cols, 1};
    apply(result.data, result.row_step, join ? 1 : rows, join ? rows * cols : cols);
    if (!direct) copy(out_size_, out, result, rows, cols);
  }

  /// Runs the formula on the open streams.
  void apply(std::byte* out, Index row_step, Index rows, Index cols) const {
    if (formula_.run != nullptr) return formula_.run(formula_.state, streams_, out, row_step * out_size_, rows, cols);
    const Stream& input = streams_[0];
    (*formula_.copiers)[out_size_]({out, row_step, 1},
                                   {input.data, input.row_bytes / out_size_, input.repeated ? 0 : 1}, rows, cols);
  }

  Scratch& scratch_;
  const Loop& loop_;
  const Formula& formula_;
  std::span<const Track> inputs_;
  Index out_size_;
  Stream* streams_;
  Stage* stages_;
  std::byte* result_ = nullptr;
  std::byte* fetched_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// If an input is contiguous along some outer axis instead of the columns, makes that axis the rows.
inline bool expose_transposed_input(Loop& loop) {
  for (const Track& input : loop.tracks.subspan(1)) {
    if (magnitude(loop.col_step(input)) <= 1) continue;
    for (std::size_t axis = 0; axis + 1 < loop.rank; ++axis) {
      if (magnitude(input.steps[axis]) != 1) continue;
      loop.swap_axes(axis, loop.rank - 2);
      return true;
    }
  }
  return false;
}

inline constexpr Index block_elements = 32768;

/// The rows and columns of an array of at most two axes that is broadcast to a matrix.
inline Grid<std::byte> as_matrix(const Array& array) {
  return {array.data, array.layout.broadcast_stride(0, 2), array.layout.broadcast_stride(1, 2)};
}

/// One call of the formula, where `grid_of(input)` gives each input. False if any would need staging.
template <class GridOf>
bool stream_at_once(const Source& source, Grid<std::byte> to, Index size, Index rows, Index cols, GridOf grid_of) {
  Stream streams[8];
  bool applies = source.formula.run != nullptr && source.inputs.size() <= std::size(streams) && to.col_step == 1;
  for (std::size_t input = 0; applies && input < source.inputs.size(); ++input) {
    const Grid<std::byte> from = grid_of(input);
    streams[input] = {from.data, from.row_step * source.inputs[input].element_size(), from.col_step == 0};
    applies = from.col_step == 0 || from.col_step == 1;
  }
  if (applies) source.formula.run(source.formula.state, streams, to.data, to.row_step * size, rows, cols);
  return applies;
}

/// A small copy or formula that is one block as it stands, since planning would take longer than that. False if it is
/// not.
inline bool map_at_once(const Array& out, const Source& source) {
  const Formula& formula = source.formula;
  const Index size = out.element_size();
  if (formula.run == nullptr && source.inputs[0].count() == out.count() && out.layout.is_contiguous() &&
      source.inputs[0].layout.is_contiguous()) {
    (*formula.copiers)[size]({out.data, 0, 1}, {source.inputs[0].data, 0, 1}, 1, out.count());
    return true;
  }
  if (out.rank() > 2) return false;
  const Index rows = extent_from_end(out.shape(), 1);
  const Index cols = extent_from_end(out.shape(), 0);
  if (rows > 16 && cols < 4 * simd::lanes<float>) return false;  // many short rows are better joined
  const Grid<std::byte> to = as_matrix(out);
  if (formula.run == nullptr) {
    const Grid<std::byte> from = as_matrix(source.inputs[0]);
    (*formula.copiers)[size](to, {from.data, from.row_step, from.col_step}, rows, cols);
    return true;
  }
  return stream_at_once(source, to, size, rows, cols,
                        [&](std::size_t input) { return as_matrix(source.inputs[input]); });
}

/// Writes `source` to every element of `out`. An input may overlap `out` only by being the same elements.
WEFT_NOINLINE inline void map(const Array& out, const Source& source) {
  const Index count = out.count();
  if (count == 0 || (count <= block_elements && map_at_once(out, source))) return;
  Scratch scratch;
  Loop loop(scratch, out, source.inputs);
  loop.append_merged(out.shape(), memory_order(out.layout));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    loop.swap_axes(0, loop.rank - 1);
  }
  if (loop.rank == 2 && count <= block_elements && loop.cols() >= 4 * simd::lanes<float>) {
    constexpr Index origin[2] = {};
    const auto grid_of = [&](std::size_t input) { return loop.grid(loop.tracks[input + 1], origin); };
    if (stream_at_once(source, loop.grid(loop.tracks[0], origin), out.element_size(), loop.rows(), loop.cols(),
                       grid_of))
      return;
  }
  const bool transposed = expose_transposed_input(loop);

  // Blocks start on cache lines. Transposed ones are squarish; the others exist only for threads to share.
  const double cycles = static_cast<double>(count) * source.formula.cycles;
  const Index room = transposed || threads_for(cycles) > 1 ? block_elements : count;
  const Index block_cols = lesser(loop.cols(), transposed ? greater(256, room / loop.rows()) / 64 * 64 : room);
  const Index fitting_rows = room / block_cols;
  const Index block_rows = transposed || fitting_rows > 64 ? round_up(fitting_rows, 64) : fitting_rows;
  const Index col_blocks = ceil_div(loop.cols(), block_cols);
  const Index row_blocks = ceil_div(loop.rows(), block_rows);
  const std::size_t outer = loop.rank - 2;

  parallel_for(loop.count(outer) * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    BlockRunner runner(local, loop, source);
    Index position[max_loop_rank];
    for (Index block = begin; block < end; ++block) {
      loop.locate(position, 0, outer, block / (row_blocks * col_blocks));
      const Index row = position[outer] = block / col_blocks % row_blocks * block_rows;
      const Index col = position[outer + 1] = block % col_blocks * block_cols;
      runner.run(position, lesser(block_rows, loop.rows() - row), lesser(block_cols, loop.cols() - col),
                 loop.grid(loop.tracks[0], position));
    }
  });
}

/// Copies `from`, which broadcasts, between any two layouts that do not overlap.
template <class T>
void copy(const Array& to, const Array& from) {
  map(to, source_of<T>(from));
}

template <class T>
void fill(const Array& to, T value) {
  copy<T>(to, array_of(&value, {}));
}

/// `array` itself if it is dense with its axes in `order`, else such a copy in `scratch`.
template <class T>
Array dense_in_order(Scratch& scratch, const Array& array, const Dims& order) {
  if (array.permute(order).layout.is_contiguous()) return array;
  const Array dense = temporary(scratch, array.type, array.shape(), order);
  copy<T>(dense, array);
  return dense;
}

/// `array` itself if it is contiguous along its last axis, else a row-major copy in `scratch`.
template <class T>
Array with_contiguous_rows(Scratch& scratch, const Array& array) {
  if (array.strides().back() == 1 || array.shape().back() == 1) return array;
  return dense_in_order<T>(scratch, array, natural_order(array.rank()));
}

}  // namespace weft::detail::inline WEFT_ISA

// Each function that takes a shape has two forms. The one for a Shape also catches `{}`, as rank 0.

namespace weft {
namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
Shape<Rank> to_shape(const Extent (&extents)[Rank]) {
  return Dims(extents).fixed<Rank>();
}

/// `Wanted`, or `Default` if no type was asked for.
template <class Wanted, class Default>
using TypeOr = std::conditional_t<std::is_void_v<Wanted>, Default, Wanted>;

/// A number as a T. An integer that an integer type cannot hold is an error.
template <class T, Number N>
WEFT_INLINE T checked_number(std::string_view where, N number) {
  if constexpr (is_integer(dtype_v<T>) && is_integer(dtype_v<N>)) {
    const auto canonical = static_cast<TypeOf<dtype_v<N>>>(number);
    if (!std::in_range<T>(canonical)) fail(where, "the number ", canonical, " does not fit ", dtype_v<T>);
  } else if constexpr (is_integer(dtype_v<T>) && is_floating(dtype_v<N>)) {
    return simd::saturate<T>(simd::splat<double, 1>(number)).raw[0];
  }
  return static_cast<T>(static_cast<TypeOf<computed_in(dtype_v<T>)>>(number));
}

/// `first + i * step`, computed exactly in Exact lanes and then converted.
template <class Exact, class T>
void count_into(T* values, Index count, Index first, Index step) {
  constexpr std::size_t n = simd::vector_bytes / (sizeof(Exact) > sizeof(T) ? sizeof(Exact) : sizeof(T));
  using P = simd::Pack<Exact, n>;
  P next = simd::like<P>(first) + simd::lane_numbers<Exact, n>() * simd::like<P>(step);
  const P stride = simd::like<P>(n) * simd::like<P>(step);
  simd::for_each_vector<n>(count, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
    simd::store(values + at, simd::convert<T, Exact>(std::exchange(next, next + stride)), lanes);
  });
}

template <class T>
Tensor<T, 1> count_in_steps(Index count, Index first, Index step) {
  Tensor<T, 1> result(Uninitialized{}, {count});
  const double reach =
      std::fabs(static_cast<double>(first)) + std::fabs(static_cast<double>(step)) * static_cast<double>(count);
  if (sizeof(T) == 4 && reach <= INT32_MAX) {
    count_into<std::int32_t>(result.data(), count, first, step);
  } else {
    count_into<std::int64_t>(result.data(), count, first, step);
  }
  return result;
}

template <class T, class Generate>
Tensor<T, 1> generate(Index count, Generate value_at) {
  Tensor<T, 1> result(Uninitialized{}, {count});
  T* values = result.data();
  for (Index at = 0; at < count; ++at) values[at] = value_at(at);
  return result;
}

template <class Exact>
Index arange_length(Exact first, Exact end, Exact stride) {
  constexpr bool whole_numbers = std::integral<Exact>;
  if (stride == 0) fail("arange", "the step must not be 0");
  if (!std::isfinite(first) || !std::isfinite(end) || !std::isfinite(stride)) {
    fail("arange", "start, stop and step must be finite");
  }
  // Unsigned arithmetic holds every distance between two int64.
  using Wide = std::conditional_t<whole_numbers, std::uint64_t, double>;
  Wide count = 0;
  if (stride > 0 ? end > first : end < first) {
    const Wide distance = stride > 0 ? Wide(end) - Wide(first) : Wide(first) - Wide(end);
    const Wide size = stride > 0 ? Wide(stride) : -Wide(stride);
    count = whole_numbers ? (distance - 1) / size + 1 : Wide(std::ceil(distance / size));
  }
  if (count > Wide(INT64_MAX / 2)) fail("arange", "the result would have ", count, " elements");
  return static_cast<Index>(count);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Uninitialised elements.
template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> empty(const Shape<Rank>& shape) {
  if constexpr (Rank == 0) return {};  // returning it copies the element, which must then have a value
  return {detail::Uninitialized{}, shape};
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> empty(const Extent (&shape)[Rank]) {
  return weft::empty<T>(detail::to_shape(shape));
}

/// One value everywhere, in its own type unless T is given.
template <class T = void, std::size_t Rank = 0, Number N>
auto full(const Shape<Rank>& shape, N value) {
  using Value = detail::TypeOr<T, TypeOf<dtype_v<N>>>;
  const auto element = detail::checked_number<Value>("full", value);
  auto result = weft::empty<Value>(shape);
  if (result.size() > detail::block_elements) {
    detail::fill(detail::array_of(result), element);
  } else if (result.size() > 0) {
    detail::copy_block<Value>({result.data(), 0, 1}, {&element, 0, 0}, 1, result.size());
  }
  return result;
}
template <class T = void, std::size_t Rank, Number N>
auto full(const Extent (&shape)[Rank], N value) {
  return weft::full<T>(detail::to_shape(shape), value);
}

template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> zeros(const Shape<Rank>& shape) {
  return weft::full<T>(shape, 0);
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> zeros(const Extent (&shape)[Rank]) {
  return weft::full<T>(shape, 0);
}

template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> ones(const Shape<Rank>& shape) {
  return weft::full<T>(shape, 1);
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> ones(const Extent (&shape)[Rank]) {
  return weft::full<T>(shape, 1);
}

/// Ones on the main diagonal.
template <class T = float>
Tensor<T, 2> eye(Extent rows, Extent cols) {
  auto result = weft::zeros<T>({rows, cols});
  for (Index at = 0; at < detail::lesser(rows, cols); ++at) result.data()[at * (cols + 1)] = T(1);
  return result;
}
template <class T = float>
Tensor<T, 2> eye(Extent size) {
  return weft::eye<T>(size, size);
}

/// `start + i * step`, up to but without `stop`. Unless T is given: int64 for integer arguments, else float.
template <class T = void, Number Start, Number Stop, Number Step = int>
auto arange(Start start, Stop stop, Step step = 1) {
  constexpr bool whole_numbers = std::integral<Start> && std::integral<Stop> && std::integral<Step>;
  using Value = detail::TypeOr<T, std::conditional_t<whole_numbers, std::int64_t, float>>;
  using Exact = std::conditional_t<whole_numbers, std::int64_t, double>;
  const auto first = detail::checked_number<Exact>("arange", start);
  const auto end = detail::checked_number<Exact>("arange", stop);
  const auto stride = detail::checked_number<Exact>("arange", step);
  using Wide = std::conditional_t<whole_numbers, std::uint64_t, double>;
  const Index count = detail::arange_length(first, end, stride);
  if constexpr (whole_numbers && (std::floating_point<Value> || std::same_as<Value, Exact>)) {
    return detail::count_in_steps<Value>(count, first, stride);
  }
  return detail::generate<Value>(count, [=](Index at) {
    return detail::checked_number<Value>("arange", static_cast<Exact>(Wide(first) + Wide(at) * Wide(stride)));
  });
}
template <class T = void, Number Stop>
auto arange(Stop stop) {
  return weft::arange<T>(0, stop);
}

/// `count` evenly spaced values from `start` to `stop`, both included.
template <class T = float>
Tensor<T, 1> linspace(double start, double stop, Extent count) {
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  return detail::generate<T>(count, [=](Index at) {
    return detail::checked_number<T>("linspace",
                                     at > 0 && at == count - 1 ? stop : start + static_cast<double>(at) * step);
  });
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/tensor/print.hpp

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <string>
#include <vector>


// ---- weft/tensor/float_text.hpp

#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <vector>


// Floating-point numbers as NumPy writes them. Each is held as a double, beside the type that it came from.

namespace weft::detail::inline WEFT_ISA {

inline constexpr int printed_precision = 8;

inline double rounded_to(DType type, double x) {
  if (type == DType::float16) return float16(static_cast<float>(x));
  if (type == DType::bfloat16) return bfloat16(static_cast<float>(x));
  return type == DType::float32 ? static_cast<float>(x) : x;
}

/// The parts of a finite number's text: `-1.25e+07` has "-1", "25" and 7.
struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;

  int places() const { return static_cast<int>(fraction.size()); }
};

/// What std::to_chars writes, without the fraction's trailing zeros.
template <class Float, class... Format>
Decimal decimal_of(Float x, Format... format) {
  char buffer[64] = {};
  const std::string_view text(buffer, std::to_chars(buffer, buffer + sizeof buffer - 1, x, format...).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  Decimal result{std::string(mantissa.substr(0, mantissa.find('.'))), {}};
  if (result.whole != mantissa) result.fraction = mantissa.substr(result.whole.size() + 1);
  result.fraction.erase(result.fraction.find_last_not_of('0') + 1);
  if (mantissa != text) result.exponent = std::atoi(buffer + mantissa.size() + 1);
  return result;
}

/// The double whose shortest digits are the fewest that identify `x` within `type`.
inline double with_fewest_digits(DType type, double x) {
  if (type == DType::float64) return x;
  // With no decimal point, the locale does not matter.
  const auto value_of = [x](const Decimal& digits, int last_digit_step) {
    const long long integer = std::llabs(std::stoll(digits.whole + digits.fraction)) + last_digit_step;
    const std::string text = std::to_string(integer) + "e" + std::to_string(digits.exponent - digits.places());
    return std::copysign(std::strtod(text.c_str(), nullptr), x);
  };
  if (type == DType::float32) return value_of(decimal_of(static_cast<float>(x), std::chars_format::scientific), 0);
  for (int places = 0;; ++places) {
    Decimal nearest = decimal_of(x, std::chars_format::scientific, places);
    nearest.fraction.resize(places, '0');
    // More numbers round to a power of two from above than from below, so the next one up may do instead.
    for (const int step : {0, 1}) {
      if (const double candidate = value_of(nearest, step); rounded_to(type, candidate) == x) return candidate;
    }
  }
}

/// The fewest digits that identify `x`, or `x` rounded if they would take more than `most_places`.
inline Decimal shortest_decimal(DType type, double x, std::chars_format format, int most_places) {
  const Decimal shortest = decimal_of(with_fewest_digits(type, x), format);
  return shortest.places() <= most_places ? shortest : decimal_of(x, format, most_places);
}

inline std::string padded_left(const std::string& text, Index width, char fill = ' ') {
  return std::string(greater(width - std::ssize(text), 0), fill) + text;
}

inline std::string exponent_text(int exponent, Index digits) {
  return (exponent < 0 ? "e-" : "e+") + padded_left(std::to_string(std::abs(exponent)), digits, '0');
}

inline std::string non_finite_text(double x) { return std::isnan(x) ? "nan" : x < 0 ? "-inf" : "inf"; }

/// From here on a type's digits no longer reach the decimal point. The bound for double depends on the context.
inline double scientific_from(DType type, double for_double) {
  return type == DType::float64 ? for_double : type == DType::float32 ? 1e6 : 1e3;
}

/// A number by itself, with all its digits.
inline std::string scalar_float_text(DType type, double x) {
  if (!std::isfinite(x)) return non_finite_text(x);
  const bool scientific = x != 0 && (std::abs(x) < 1e-4 || std::abs(x) >= scientific_from(type, 1e16));
  const Decimal digits =
      decimal_of(with_fewest_digits(type, x), scientific ? std::chars_format::scientific : std::chars_format::fixed);
  if (!scientific) return digits.whole + "." + (digits.fraction.empty() ? "0" : digits.fraction);
  return digits.whole + (digits.fraction.empty() ? "" : ".") + digits.fraction + exponent_text(digits.exponent, 2);
}

inline bool needs_scientific(DType type, const std::vector<double>& values) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const double x : values) {
    if (x == 0 || !std::isfinite(x)) continue;
    least = std::fmin(least, std::abs(x));
    most = std::fmax(most, std::abs(x));
  }
  return most >= scientific_from(type, 1e8) || least < rounded_to(type, 1e-4) || rounded_to(type, most / least) > 1000;
}

/// The numbers of one array in one notation. Their decimal points line up once they are aligned on the right.
inline std::vector<std::string> float_texts(DType type, const std::vector<double>& values) {
  const bool scientific = needs_scientific(type, values);
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  std::vector<Decimal> decimals;
  int places = 0;
  Index exponent_digits = 2;
  for (const double x : values) {
    decimals.push_back(std::isfinite(x) ? shortest_decimal(type, x, format, printed_precision) : Decimal{});
    if (decimals.back().places() > places) places = decimals.back().places();
    if (std::abs(decimals.back().exponent) >= 100) exponent_digits = 3;
  }

  std::vector<std::string> texts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) {
      texts.push_back(non_finite_text(values[i]));
      continue;
    }
    // Scientific notation fills the common width with true digits, and positional notation with spaces.
    Decimal digits = scientific && decimals[i].places() < places ? decimal_of(values[i], format, places) : decimals[i];
    digits.fraction.resize(places, scientific ? '0' : ' ');
    texts.push_back(digits.whole + "." + digits.fraction);
    if (scientific) texts.back() += exponent_text(digits.exponent, exponent_digits);
  }
  return texts;
}

}  // namespace weft::detail::inline WEFT_ISA

// Tensors as NumPy's str() writes them with its default options.

namespace weft {
namespace detail::inline WEFT_ISA {

class ArrayText {
 public:
  static std::string of(const Array& array) {
    if (array.count() == 0) return "[]";
    if (array.rank() == 0) {
      if (is_floating(array.type)) return scalar_float_text(array.type, read_float(array.type, array.data));
      return exact_text(array.type, array.data);
    }
    ArrayText printer(array);
    printer.write_axis(0);
    return printer.text_;
  }

 private:
  static constexpr Index most_shown_in_full = 1000;
  static constexpr Index edge_items = 3;
  static constexpr Index line_width = 75;

  explicit ArrayText(const Array& array) : array_(array) {
    std::vector<double> floats;
    read_shown(0, array.data, floats);
    if (!floats.empty()) words_ = float_texts(array.type, floats);
    if (array.type == DType::boolean) word_width_ = 5;
    for (const std::string& word : words_) word_width_ = greater(word_width_, std::ssize(word));
  }

  static double read_float(DType type, const std::byte* element) {
    if (type == DType::float16) return *reinterpret_cast<const float16*>(element);
    if (type == DType::bfloat16) return *reinterpret_cast<const bfloat16*>(element);
    if (type == DType::float32) return *reinterpret_cast<const float*>(element);
    return *reinterpret_cast<const double*>(element);
  }

  /// An integer or a bool.
  static std::string exact_text(DType type, const std::byte* element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, size_of(type));
    if (type == DType::boolean) return bits != 0 ? "True" : "False";
    if (is_unsigned(type)) return std::to_string(bits);
    const std::size_t unused_bits = 64 - 8 * size_of(type);
    return std::to_string(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
  }

  /// How many places in the middle of an axis "..." stands for.
  Index hidden(std::size_t axis) const {
    return array_.count() > most_shown_in_full ? greater(array_.shape()[axis] - 2 * edge_items, 0) : 0;
  }

  void read_shown(std::size_t axis, const std::byte* first, std::vector<double>& floats) {
    if (axis < array_.rank()) {
      for (Index place = 0; place < array_.shape()[axis] - hidden(axis); ++place) {
        const Index index = place < edge_items ? place : place + hidden(axis);
        read_shown(axis + 1, first + index * array_.strides()[axis] * array_.element_size(), floats);
      }
    } else if (is_floating(array_.type)) {
      floats.push_back(read_float(array_.type, first));
    } else {
      words_.push_back(exact_text(array_.type, first));
    }
  }

  void write_axis(std::size_t axis) {
    const std::size_t inner_axes = array_.rank() - 1 - axis;
    const bool has_gap = hidden(axis) > 0;
    text_ += '[';
    for (Index place = 0; place < (has_gap ? 2 * edge_items + 1 : array_.shape()[axis]); ++place) {
      const bool is_gap = has_gap && place == edge_items;
      if (inner_axes == 0) {
        write_word(is_gap ? "..." : padded_left(words_[next_word_++], word_width_), place == 0);
        continue;
      }
      if (place > 0) start_line(inner_axes, axis + 1);
      if (is_gap) {
        text_ += "...";
      } else {
        write_axis(axis + 1);
      }
    }
    text_ += ']';
  }

  void write_word(const std::string& word, bool opens_row) {
    if (!opens_row) {
      text_ += ' ';
      // Every line leaves room for all the closing brackets.
      if (static_cast<Index>(text_.size() - line_start_ + word.size() + array_.rank()) > line_width) {
        text_.erase(text_.find_last_not_of(' ') + 1);
        start_line(1, array_.rank());
      }
    }
    text_ += word;
  }

  void start_line(std::size_t breaks, std::size_t indent) {
    line_start_ = text_.append(breaks, '\n').size();
    text_.append(indent, ' ');
  }

  const Array& array_;
  std::vector<std::string> words_;
  Index word_width_ = 0;
  std::size_t next_word_ = 0;
  std::string text_;
  std::size_t line_start_ = 0;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A lazy expression is evaluated in full. Of stored elements, only those that are shown are read.
template <Expr E>
std::ostream& operator<<(std::ostream& out, const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return out;
  } else if constexpr (detail::InMemory<E>) {
    return out << detail::ArrayText::of(detail::array_of(e));
  } else {
    return out << eval(e);
  }
}

template <bool IsConstant>
std::ostream& operator<<(std::ostream& out, const BasicAnyTensor<IsConstant>& x) {
  return out << detail::ArrayText::of({x.elements().data, x.dtype(), Layout(x.shape())});
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/tensor/random.hpp

#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>


namespace weft {
namespace detail {

inline constinit std::atomic<std::uint64_t> unseeded_draws = 0;

inline namespace WEFT_ISA {

/// SplitMix64's output number `counter`. Unlike <random>'s generators it can start anywhere, so threads can share a
/// draw.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t bits = seed + (counter + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

inline std::uint64_t next_seed() { return ~unseeded_draws.fetch_add(1); }

}  // namespace WEFT_ISA
}  // namespace detail

inline namespace WEFT_ISA {

/// Standard normal values. Without a seed, each call gives new ones, in a sequence that is the same in every run.
template <class T = float, std::size_t Rank = 0>
Tensor<T, Rank> randn(const Shape<Rank>& shape, std::uint64_t seed = detail::next_seed()) {
  static_assert(is_floating(dtype_v<T>),
                "weft::randn: the element type must be floating; draw floats and convert them with weft::cast<T>");
  using Real = TypeOf<computed_in(floating(dtype_v<T>))>;
  auto result = weft::empty<T>(shape);
  T* values = result.data();
  const Index count = result.size();
  const auto uniform = [stream = detail::random_bits(seed, 0)](Index counter) {
    return static_cast<Real>((detail::random_bits(stream, static_cast<std::uint64_t>(counter)) >> 11U) + 1) *
           Real(0x1p-53);
  };
  detail::parallel_for(detail::ceil_div(count, 2), 30 * static_cast<double>(count), [=](Index begin, Index end) {
    for (Index at = 2 * begin; at < 2 * end; at += 2) {  // the Box-Muller transform
      const Real radius = std::sqrt(-2 * std::log(uniform(at)));
      const Real angle = 2 * std::numbers::pi_v<Real> * uniform(at + 1);
      values[at] = static_cast<T>(radius * std::cos(angle));
      if (at + 1 < count) values[at + 1] = static_cast<T>(radius * std::sin(angle));
    }
  });
  return result;
}
template <class T = float, std::size_t Rank>
Tensor<T, Rank> randn(const Extent (&shape)[Rank], std::uint64_t seed = detail::next_seed()) {
  return weft::randn<T>(detail::to_shape(shape), seed);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/expr/node.hpp

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>


// ---- weft/core/sign.hpp

#include <cstdint>
#include <initializer_list>


namespace weft {

/// The classes that an expression's values may fall in: a set of negative, zero and positive. NaN is always possible.
enum class Sign : std::uint8_t {
  never = 0,
  negative = 1,
  zero = 2,
  non_positive = 3,
  positive = 4,
  non_zero = 5,
  non_negative = 6,
  any = 7,
};

inline namespace WEFT_ISA {

constexpr Sign operator|(Sign a, Sign b) {
  return static_cast<Sign>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Sign operator&(Sign a, Sign b) {
  return static_cast<Sign>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr bool may_be(Sign sign, Sign classes) { return (sign & classes) != Sign::never; }

/// What is known of an expression's values.
struct Signs {
  Sign sign = Sign::any;
  bool sign_bit_clear = false;  ///< no value is negative or -0.0

  constexpr Signs() = default;
  constexpr Signs(Sign classes, bool clear = false) : sign(classes), sign_bit_clear(clear) {}
};

/// Adds what the element type itself implies.
constexpr Signs within(DType type, Signs known) {
  if (is_unsigned(type) || type == DType::boolean) {
    known.sign = may_be(known.sign, Sign::negative) ? Sign::non_negative : known.sign;
  }
  const Sign with_sign_bit = is_floating(type) ? Sign::non_positive : Sign::negative;
  return {known.sign, known.sign_bit_clear || !may_be(known.sign, with_sign_bit)};
}

/// Unites `rule` over the single classes in `sign`.
template <class Rule>
constexpr Sign for_classes(Sign sign, Rule rule) {
  Sign result = Sign::never;
  for (const Sign single : {Sign::negative, Sign::zero, Sign::positive}) {
    if (may_be(sign, single)) result = result | rule(single);
  }
  return result;
}

template <class Rule>
constexpr Sign for_classes(Sign a, Sign b, Rule rule) {
  return for_classes(a, [&](Sign x) { return for_classes(b, [&](Sign y) { return rule(x, y); }); });
}

constexpr Sign mirrored(Sign sign) {
  return for_classes(sign, [](Sign x) {
    if (x == Sign::zero) return x;
    return x == Sign::negative ? Sign::positive : Sign::negative;
  });
}

/// The class of an exact product of two single classes.
constexpr Sign product_class(Sign a, Sign b) {
  if (a == Sign::zero || b == Sign::zero) return Sign::zero;
  return a == b ? Sign::positive : Sign::negative;
}

/// The signs of a number in an expression of type T.
template <class T, class Number>
constexpr Signs literal_signs(Number number) {
  const auto value = static_cast<double>(number);
  if (value != value) return Sign::never;  // NOLINT(misc-redundant-expression): NaN
  if (value == 0) return within(dtype_v<T>, {Sign::zero, __builtin_bit_cast(std::uint64_t, value) == 0});
  // Half the smallest subnormal, and less, rounds to zero.
  constexpr DType type = dtype_v<T>;
  const double vanishes = type == DType::float16
                              ? 0x1.00001p-25
                              : (type == DType::bfloat16 ? 0x1.0001p-134 : (type == DType::float32 ? 0x1p-150 : 0));
  const Sign rounded = value <= vanishes && -value <= vanishes ? Sign::zero : Sign::never;
  return within(type, {(value > 0 ? Sign::positive : Sign::negative) | rounded, value > 0});
}

/// The signs that survive a conversion. Every operand passes through this rule on its way to the promoted type.
constexpr Signs cast_signs(DType from, DType to, Signs known) {
  if (from == to) return known;
  if (to == DType::boolean) return within(to, {});
  if (promote(from, to) == to) return within(to, known);
  if (!is_floating(from)) return within(to, {});
  const Sign kept = is_unsigned(to) ? known.sign & Sign::non_negative : known.sign;
  return within(to, {kept | Sign::zero, known.sign_bit_clear});
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/expr/leaf.hpp

#include <cstddef>
#include <type_traits>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

/// A C++ number in an expression of type T. Beside 16-bit floats it stays a float.
template <class T>
struct Scalar {
  using Value = T;
  static constexpr Dims extents = {};
  TypeOf<computed_in(dtype_v<T>)> value;

  WEFT_INLINE static constexpr Shape<0> shape() { return {}; }
};

/// A scalar that came from a `lit<v>`, and so has a sign at compile time.
template <class T, class Literal>
struct LiteralScalar : Scalar<T> {
  static constexpr Signs signs = literal_signs<T>(Literal::value);
};

template <class E>
concept IsScalar = std::is_base_of_v<Scalar<value_t<E>>, std::remove_cvref_t<E>>;

/// A copy of a small tensor's slice whose extents are not all static.
template <class T, class StaticExtents, std::size_t Rank, std::size_t Capacity>
struct Gathered {
  using Value = T;
  static constexpr Dims extents = dims_of<StaticExtents, Rank>;
  Shape<Rank> sizes;
  T values[Capacity];

  const Shape<Rank>& shape() const { return sizes; }
  Shape<Rank> strides() const { return row_major_strides(sizes); }
  static constexpr bool is_contiguous() { return true; }
  const T* data() const { return values; }
};

template <class X, class T>
WEFT_INLINE void gather(const X& x, T* out) {
  auto element = x.begin();
  const Index count = all_static(extents_v<X>) ? extents_v<X>.product() : x.size();
  WEFT_UNROLL
  for (Index at = 0; at < count; ++at, ++element) out[at] = *element;
}

/// The one rule for how a node holds an operand, so that no expression dangles: it shares a heap tensor's buffer,
/// copies a small tensor's elements, borrows only from a View, and takes over another node.
template <Expr X>
WEFT_INLINE auto hold(X&& x) {
  using T = value_t<X>;
  constexpr Dims extents = extents_v<X>;
  if constexpr (SmallSlice<X>) {
    if constexpr (all_static(extents)) {
      TensorOf<X> copy(Uninitialized{}, x.shape());
      gather(x, copy.data());
      return copy;
    } else {
      Gathered<T, StaticExtentsOf<X>, extents.size(), std::remove_cvref_t<X>::Keep::capacity> copy{x.shape(), {}};
      gather(x, copy.values);
      return copy;
    }
  } else if constexpr (requires { x.buffer(); }) {
    return Slice<const T, extents.size(), StaticExtentsOf<X>>(x.buffer(), x.data(), x.shape(), x.strides());
  } else if constexpr (is_traced<std::remove_cvref_t<X>>) {
    return std::remove_cvref_t<X>(x.value(), x);
  } else {
    return std::remove_cvref_t<X>(std::forward<X>(x));
  }
}

template <class E>
inline constexpr Signs signs_of = within(dtype_v<value_t<E>>, {});
template <class E>
  requires requires { E::signs; }
inline constexpr Signs signs_of<E> = E::signs;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The position along one axis of whatever is being computed.
template <Index Axis>
struct Coordinate {
  using Value = Index;
  static constexpr Dims extents = {};
  static constexpr detail::Signs signs = {Sign::non_negative, true};
  static constexpr Index axis = Axis;
  static constexpr bool takes_any_shape = true;

  static constexpr Shape<0> shape() { return {}; }
};

template <Expr E>
inline constexpr Sign sign_v = detail::signs_of<std::remove_cvref_t<E>>.sign;

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/expr/tuple.hpp

#include <cstddef>
#include <utility>


// A node's operands. std::tuple would multiply the compile time of every expression.

namespace weft::detail::inline WEFT_ISA {

template <std::size_t I, class T>
struct Slot {
  T value;
};

template <class Numbers, class... T>
struct TupleOf;

template <std::size_t... I, class... T>
struct TupleOf<std::index_sequence<I...>, T...> : Slot<I, T>... {
  template <class Function>
  WEFT_INLINE decltype(auto) apply(const Function& function) const {
    return function(Slot<I, T>::value...);
  }
};

template <class... T>
using Tuple = TupleOf<std::index_sequence_for<T...>, T...>;

/// A tuple that is copied, moved, destroyed and walked by a call. Inline code for those holds the whole subtree at each
/// level, and so grows with the square of an expression's size.
template <class Base>
struct OutOfLine : Base {
  template <class... T>
  WEFT_INLINE explicit OutOfLine(std::in_place_t /*tag*/, T&... values) : Base{{std::move(values)}...} {}
  WEFT_NOINLINE OutOfLine(const OutOfLine&) = default;
  WEFT_NOINLINE OutOfLine(OutOfLine&&) noexcept = default;
  WEFT_NOINLINE ~OutOfLine() = default;

  template <class Function>
  WEFT_NOINLINE decltype(auto) apply(const Function& function) const {
    return Base::apply(function);
  }
};

template <std::size_t I, class T>
WEFT_INLINE const T& slot(const Slot<I, T>& tuple) {
  return tuple.value;
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

/// How an operator runs. Besides what is listed here, each has `name`, `operator==`, and the rules `type`, `sign`,
/// `extents` and, unless it is elementwise or a view, `shape`, which also takes `dyn`. One with options has `fields`,
/// which names them for graphs: `field(name, member)`, or `field.fixed(name, value)` for a template argument.
enum class OpKind : std::uint8_t {
  elementwise,  ///< `operator()` on packs
  view,         ///< `view(layout)` rearranges its operand
  reshape,      ///< writes its operand under another shape
  tiled,        ///< `run<T>(target, arrays...)` passes tiles through an epilogue
  reduction,    ///< `run<T>(out, shape, source)` reads its operand as that is computed
  whole,        ///< `run<T>(out, arrays...)`, where `out` has any strides
  composite,    ///< `expand(operands...)` gives a tree of other operators
};

template <std::size_t Rank, std::size_t OperandRank>
WEFT_INLINE bool broadcast_into(Shape<Rank>& shape, const Shape<OperandRank>& operand) {
  bool fits = true;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != OperandRank; ++axis) {
    Index& extent = shape[Rank - OperandRank + axis];
    if (extent == 1) extent = operand[axis];
    fits &= extent == operand[axis] || operand[axis] == 1;
  }
  return fits;
}

template <class... Shapes>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail_to_broadcast(std::string_view name, Shapes... shapes) {
  std::string listed;
  ((append_text(listed, listed.empty() ? "" : " and "), append(listed, Dims(shapes))), ...);
  fail(name, "shapes ", std::string_view(listed), " do not broadcast");
}

template <std::size_t Rank, class Op, class... Operands>
WEFT_INLINE Shape<Rank> result_shape(const Op& op, const Operands&... operands) {
  if constexpr (Op::kind == OpKind::elementwise) {
    Shape<Rank> shape{};
    WEFT_UNROLL
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = 1;
    if (!(broadcast_into(shape, operands.shape()) && ...)) fail_to_broadcast(Op::name, operands.shape()...);
    return shape;
  } else if constexpr (Op::checked_when_static && (all_static(Operands::extents) && ...)) {
    constexpr Shape<Rank> shape = Op::extents(Operands::extents...).template fixed<Rank>();
    return shape;
  } else if constexpr (Op::kind == OpKind::view) {
    return op.view(Layout::unchecked(operands.shape()..., Shape<rank_v<Operands>>{}...)).shape.template fixed<Rank>();
  } else {
    return op.shape(Dims(operands.shape())...).template fixed<Rank>();
  }
}

/// What most operators that are not elementwise have in common.
struct Operator {
  /// Whether compile-time checks leave nothing to check once all operands' extents are static.
  static constexpr bool checked_when_static = false;
  /// Whether `out` may be the very elements of an operand.
  static constexpr bool works_in_place = false;

  template <class... Rest>
  static constexpr DType type(DType first, Rest... /*rest*/) {
    return first;
  }
  template <class... Operands>
  static constexpr Signs sign(DType /*type*/, Operands... /*operands*/) {
    return {};
  }
  bool operator==(const Operator&) const = default;
};

/// The signs of operand E as operator Op sees them.
template <class Op, class E, class... Operands>
constexpr Signs seen_signs() {
  if constexpr (Op::kind == OpKind::elementwise) {
    return cast_signs(dtype_v<value_t<E>>, Op::template input_type<Op>(dtype_v<value_t<Operands>>...), signs_of<E>);
  } else {
    return signs_of<E>;
  }
}

template <class Op, class... Types>
constexpr DType result_type(Types... operands) {
  if constexpr (Op::kind == OpKind::elementwise) {
    return Op::result(Op::template input_type<Op>(operands...));
  } else {
    return Op::type(operands...);
  }
}

template <class E>
inline constexpr std::size_t operator_count = 0;
template <class E>
  requires requires { E::operators; }
inline constexpr std::size_t operator_count<E> = E::operators;

/// A formula of more operators than this gives up some inlining, to keep its compile time linear.
inline constexpr std::size_t most_inlined_operators = 12;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A lazy expression. Its shape is checked and fixed when it is built; its values are computed when it is assigned.
template <class Op, class... Operands>
struct Node {
  using Operation = Op;
  using Value = TypeOf<detail::result_type<Op>(dtype_v<value_t<Operands>>...)>;
  static constexpr Dims extents = Op::extents(Operands::extents...);
  static constexpr detail::Signs signs =
      detail::within(dtype_v<Value>, Op::sign(dtype_v<Value>, detail::seen_signs<Op, Operands, Operands...>()...));

  static constexpr bool takes_any_shape =
      Op::kind == detail::OpKind::elementwise && (detail::TakesAnyShape<Operands> || ...);

  static constexpr std::size_t operators = (1 + ... + detail::operator_count<Operands>);
  static constexpr bool is_out_of_line =
      operators > detail::most_inlined_operators && !(std::is_trivially_destructible_v<Operands> && ...);

  Shape<extents.size()> sizes;
  [[no_unique_address]] Op op;
  std::conditional_t<is_out_of_line, detail::OutOfLine<detail::Tuple<Operands...>>, detail::Tuple<Operands...>>
      operands;

  WEFT_INLINE Node(const Op& operation, Operands&&... held)
      : sizes(detail::result_shape<extents.size()>(operation, held...)),
        op(operation),
        operands{{std::move(held)}...} {}
  WEFT_NOINLINE Node(const Op& operation, Operands&&... held) requires(is_out_of_line)
      : sizes(detail::result_shape<extents.size()>(operation, held...)),
        op(operation),
        operands(std::in_place, held...) {}

  WEFT_INLINE Node(const Node&) = default;
  WEFT_INLINE Node(Node&&) noexcept = default;
  WEFT_INLINE ~Node() = default;

  // A node may hold copies of its operands, so writing to it would silently change nothing.
  Node& operator=(const Node&) = delete;
  template <Operand E>
  void operator=(const E& /*value*/) const {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<E>, "weft: an expression cannot be written; assign to a tensor or a slice");
  }

  static constexpr std::size_t rank() { return extents.size(); }
  WEFT_INLINE const Shape<extents.size()>& shape() const { return sizes; }
  WEFT_INLINE Index size() const { return detail::count_of(sizes); }

  /// Evaluates an expression of one element.
  WEFT_INLINE Value item() const {
    detail::check_one_element(*this);
    return eval(*this).item();
  }

  /// One element's value, or a lazy slice.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const& {
    return subscript(*this, std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) && {
    return subscript(std::move(*this), std::forward<Arguments>(arguments)...);
  }

  template <class Argument>
  auto operator[](const Argument& argument) const {
    return subscript(*this, argument);
  }

  template <std::same_as<bool> Bool>
  explicit operator Bool() const {
    static_assert(detail::never<Bool>,
                  "weft: an expression is not a bool; use weft::all(e).item() or weft::any(e).item()");
    return false;
  }
};

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class E>
concept IsNode = requires {
  typename std::remove_cvref_t<E>::Operation;
};

template <class E, OpKind Kind>
concept NodeOf = IsNode<E> && std::remove_cvref_t<E>::Operation::kind == Kind;

/// Call it unqualified: graph/trace/ adds an overload for operands that are traced.
template <class Op, class... Held>
WEFT_INLINE Node<Op, Held...> node_of_held(const Op& op, Held&&... held) {
  return {op, std::forward<Held>(held)...};
}

template <class Op, Expr... Operands>
WEFT_INLINE auto make_node(const Op& op, Operands&&... operands) {
  return node_of_held(op, hold(std::forward<Operands>(operands))...);
}

template <class E>
inline constexpr bool has_side_effects = false;
template <class Op, class... Operands>
inline constexpr bool has_side_effects<Node<Op, Operands...>> = requires {
  requires Op::has_side_effects;
}
|| (has_side_effects<Operands> || ...);

/// How many nodes of the tree E are of one of these kinds.
template <class E, OpKind... Kinds>
inline constexpr std::size_t count_nodes = 0;
template <class Op, class... Operands, OpKind... Kinds>
inline constexpr std::size_t count_nodes<Node<Op, Operands...>, Kinds...> = (((Op::kind == Kinds) || ...) ? 1 : 0) +
                                                                            (count_nodes<Operands, Kinds...> + ...);

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/expr/elementwise.hpp

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>


namespace weft::detail::inline WEFT_ISA {

/// The defaults of an elementwise operator. Its operands are promoted and converted to `input(promoted)`, its body runs
/// on packs of that type, and the result has the type `result(input)`.
struct Elementwise {
  static constexpr OpKind kind = OpKind::elementwise;
  /// The leading operands that are masks and take no part in promotion.
  static constexpr std::size_t conditions = 0;
  /// Whether the body takes bools as masks and leaves its result needing no rounding. Otherwise bools are 0 and 1.
  static constexpr bool exact = false;
  /// Rough cycles for one vector, which decide when threads pay.
  static constexpr int cost = 1;

  /// Whether the body is one C++ operator, which gives the same for floats in a compiler vector as in a pack.
  static constexpr bool is_bare = false;

  /// Whether the body's first argument is the number of lanes that hold elements. The others hold arbitrary values.
  static constexpr bool takes_count = false;
  /// The widest lane that the body makes from T, if that is wider than T.
  template <class T>
  static constexpr std::size_t lane_bytes = 1;

  static constexpr DType input(DType promoted) { return promoted; }
  static constexpr DType result(DType input) { return input; }

  template <class Op, class... Types>
  static constexpr DType input_type(Types... operands) {
    DType promoted = DType::boolean;
    ((promoted = promote(promoted, operands)), ...);
    return Op::input(promoted);
  }

  template <class... Operands>
  static constexpr Signs sign(DType /*type*/, Operands... /*operands*/) {
    return {};
  }

  template <class... Operands>
  static constexpr Dims extents(const Operands&... operands) {
    Dims common;
    ((common = broadcast_shape(common, operands)), ...);
    return common;
  }

  bool operator==(const Elementwise&) const = default;
};

/// For an operator whose integer and bool operands become float.
struct FloatingElementwise : Elementwise {
  static constexpr DType input(DType promoted) { return floating(promoted); }
};

/// Applies an operator to operands of types `From...`, in their register form.
template <class Op, class... From>
struct Signature {
  using Input = TypeOf<Op::template input_type<Op>(dtype_v<From>...)>;
  using Result = TypeOf<Op::result(dtype_v<Input>)>;

  static constexpr std::size_t widest_lane = std::bit_floor(
      (simd::conversion_bytes<Input, From> | ... | (simd::lane_bytes<Result> | Op::template lane_bytes<Input>)));

  template <std::size_t Position, class Type, class Lanes>
  WEFT_INLINE static auto prepare(Lanes lanes) {
    if constexpr (Position < Op::conditions) {
      return lanes;
    } else if constexpr (std::same_as<Input, bool> && !Op::exact) {
      return simd::convert<std::uint8_t, bool>(lanes);
    } else if constexpr (Op::exact) {
      return simd::convert<Input, Type>(lanes);
    } else {
      return simd::plain(simd::convert<Input, Type>(lanes));
    }
  }

  template <class... Lanes>
  WEFT_INLINE static auto call(const Op& op, [[maybe_unused]] Index count, Lanes... lanes) {
    if constexpr (Op::takes_count) {
      return op(count, lanes...);
    } else {
      return op(lanes...);
    }
  }

  template <std::size_t... Position, class... Lanes>
  WEFT_INLINE static auto apply(const Op& op, std::index_sequence<Position...> /*positions*/, Index count,
                                Lanes... lanes) {
    const auto value = call(op, count, prepare<Position, From>(lanes)...);
    if constexpr (!Op::exact && requires { typename decltype(value)::Value; }) {
      return simd::convert<Result, typename decltype(value)::Value>(value);
    } else {
      return value;
    }
  }
};

/// The type in which operands meet, where a C++ number counts only by its class.
template <class... Operands>
constexpr DType promoted_type() {
  DType tensors = DType::boolean;
  const auto add_tensor = [&]<class X>() {
    if constexpr (Expr<X>) tensors = promote(tensors, dtype_v<value_t<X>>);
  };
  (add_tensor.template operator()<Operands>(), ...);
  ((tensors = Number<Operands> ? promote_with_number(tensors, dtype_v<Operands>) : tensors), ...);
  return tensors;
}

template <class X>
inline constexpr Dims operand_extents = {};
template <Expr X>
inline constexpr Dims operand_extents<X> = extents_v<X>;

template <class... Operands>
constexpr bool extents_may_broadcast() {
  Dims common;
  bool fits = true;
  ((fits &= may_broadcast(common, operand_extents<Operands>),
    common = broadcast_shape(common, operand_extents<Operands>)),
   ...);
  return fits;
}

template <class T, class X>
WEFT_INLINE auto hold_operand(std::string_view where, X&& x) {
  if constexpr (IsLiteral<X>) {
    return LiteralScalar<T, std::remove_cvref_t<X>>{hold_operand<T>(where, x.value)};
  } else if constexpr (Number<X>) {
    return Scalar<T>{checked_number<decltype(Scalar<T>::value)>(where, x)};
  } else {
    return hold(std::forward<X>(x));
  }
}

/// Builds an elementwise node, with the checks that all of them share.
template <class Op, Operand... Operands>
WEFT_INLINE auto elementwise(const Op& op, Operands&&... operands) {
  constexpr DType promoted = promoted_type<Operands...>();
  if constexpr (AnyInvalid<Operands...>) {
    return Invalid{};
  } else if constexpr (promoted == DType::invalid) {
    static_assert(never<Op>, "weft: a signed type and uint64 have no common type; convert one with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!extents_may_broadcast<Operands...>()) {
    static_assert(
        never<Op>,
        "weft: the operands' static extents do not broadcast; from the right, make each pair equal or one of them 1");
    return Invalid{};
  } else {
    return node_of_held(op, hold_operand<TypeOf<Op::input(promoted)>>(Op::name, std::forward<Operands>(operands))...);
  }
}

/// At least one operand must be a tensor, or weft's operators would capture plain numbers.
template <class... Operands>
concept TensorOperands = (Expr<Operands> || ...) && (Operand<Operands> && ...);

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/ops/adaptive_pool.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/adaptive_pool.hpp

#include <cstddef>
#include <numeric>
#include <utility>


// ---- weft/kernels/reducers.hpp

#include <cstddef>


// ---- weft/kernels/folds.hpp

#include <concepts>
#include <limits>


// The ways of combining values that reductions and pooling share.

namespace weft::detail::inline WEFT_ISA {

struct SumFold {
  template <class T>
  static constexpr T identity = 0;

  template <class P>
  WEFT_INLINE P operator()(P total, P x) const {
    return total + x;
  }
};

struct ProductFold {
  template <class T>
  static constexpr T identity = 1;

  template <class P>
  WEFT_INLINE P operator()(P total, P x) const {
    return total * x;
  }
};

struct MaxFold {
  template <class T>
  static constexpr T identity = std::floating_point<T> ? -std::numeric_limits<T>::infinity()
                                                       : std::numeric_limits<T>::lowest();

  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::maximum(best, x);
  }
  template <class V>
  WEFT_INLINE static auto beats(V x, V best) {
    return x > best;
  }
};

/// A maximum that passes over NaN, for where a NaN reaches the result through a sum anyway.
struct QuickMaxFold : MaxFold {
  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::at_least(best, x);
  }
};

struct MinFold {
  template <class T>
  static constexpr T identity = std::floating_point<T> ? std::numeric_limits<T>::infinity()
                                                       : (std::numeric_limits<T>::max)();

  template <class P>
  WEFT_INLINE P operator()(P best, P x) const {
    return simd::minimum(best, x);
  }
  template <class V>
  WEFT_INLINE static auto beats(V x, V best) {
    return x < best;
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/reduce.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// What a reduction does to one block. States are opaque, `state_bytes` for each output.
struct Reducer {
  /// Makes a state from each row, or each column. `first` is the block's position along the reduced axis.
  using Fold = void (*)(Grid<std::byte> block, Index rows, Index cols, Index first, std::byte* states);

  Fold fold_each_row;
  Fold fold_each_column;
  void (*combine)(std::byte* states, const std::byte* later_states, Index count);
  /// Stores results `step` elements apart. `terms` values went into each.
  void (*finish)(std::byte* out, Index step, std::byte* states, Index count, Index terms);
  Index state_bytes;
  Index short_row;  ///< `fold_each_row` fills its vectors even with rows this short
};

/// Cuts a reduction into blocks and combines them pairwise, in a tree that depends on the shapes and layouts alone.
class Reduction {
 public:
  /// `out` has the rank of `shape`, with extent 1 on the reduced axes. `shape` is not empty.
  Reduction(Scratch& scratch, const Array& out, const Dims& shape, const Source& source, const Reducer& reducer)
      : source_(source), reducer_(reducer), loop_(scratch, out, source.inputs), terms_(shape.product() / out.count()) {
    loop_.append_merged(shape, reading_order(shape, source));
    arrange_axes();
    choose_blocks();
  }

  WEFT_NOINLINE void run() const {
    const double cycles = static_cast<double>(loop_.count(loop_.rank)) * source_.formula.cycles / 2;
    const int threads = threads_for(cycles);
    if (threads > 1 && jobs_ < 4 * threads && blocks_ > 1) return run_sharing_each_job(cycles);
    parallel_for(jobs_, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Worker worker(scratch, *this);
      std::byte* states = take_states(scratch, tree_depth());
      for (Index job = begin; job < end; ++job) {
        worker.start(job);
        worker.fold(0, blocks_, states);
        worker.finish(states);
      }
    });
  }

 private:
  /// The subtrees that threads share when there are few outputs.
  static constexpr Index most_branches = 64;

  /// Folds the blocks of one job: a run of neighbouring outputs.
  class Worker {
   public:
    Worker(Scratch& scratch, const Reduction& plan)
        : plan_(plan), loop_(plan.loop_), runner_(scratch, loop_, plan.source_) {}

    void start(Index job) {
      const Index runs = ceil_div(loop_.extents[plan_.kept_], plan_.width_);
      loop_.locate(position_, 0, plan_.outer_kept_, job / runs);
      position_[plan_.kept_] = job % runs * plan_.width_;
      width_ = lesser(plan_.width_, loop_.extents[plan_.kept_] - position_[plan_.kept_]);
    }

    /// Each level of the recursion uses one more set of states after `states`.
    void fold(Index first, Index last, std::byte* states) {
      if (last - first == 1) return fold_block(first, states);
      const Index middle = first + (last - first) / 2;
      std::byte* later = states + plan_.states_bytes();
      fold(first, middle, states);
      fold(middle, last, later);
      combine(states, later);
    }

    void combine(std::byte* states, const std::byte* later) const { plan_.reducer_.combine(states, later, width_); }

    void finish(std::byte* states) const {
      const Track& out = loop_.tracks[0];
      plan_.reducer_.finish(loop_.grid(out, position_).data, out.steps[plan_.kept_], states, width_, plan_.terms_);
    }

   private:
    void fold_block(Index block, std::byte* states) {
      const Index runs = ceil_div(loop_.extents[plan_.reduced_], plan_.depth_);
      loop_.locate(position_, plan_.outer_kept_, loop_.rank - 2, block / runs);
      const Index first = position_[plan_.reduced_] = block % runs * plan_.depth_;
      const Index depth = lesser(plan_.depth_, loop_.extents[plan_.reduced_] - first);
      if (plan_.folds_as_computed_) {
        runner_.run_on_rows(plan_.source_.fold_each_row, position_, width_, depth, states);
      } else if (plan_.reduced_ > plan_.kept_) {
        plan_.reducer_.fold_each_row(runner_.fetch(position_, width_, depth), width_, depth, first, states);
      } else {
        plan_.reducer_.fold_each_column(runner_.fetch(position_, depth, width_), depth, width_, first, states);
      }
    }

    const Reduction& plan_;
    const Loop& loop_;
    BlockRunner runner_;
    Index position_[max_loop_rank] = {};
    Index width_ = 0;
  };

  /// The order in which the largest input lies in memory.
  static Dims reading_order(const Dims& shape, const Source& source) {
    for (const Array& input : source.inputs) {
      if (input.shape() == shape) return memory_order(input.layout);
    }
    return natural_order(shape.size());
  }

  bool is_reduced(std::size_t axis) const { return loop_.tracks[0].steps[axis] == 0; }

  /// Brings the innermost axis of one kind among the first `axes` to the end, or appends one of extent 1.
  void expose(bool reduced, std::size_t axes) {
    for (std::size_t axis = axes; axis-- > 0;) {
      if (is_reduced(axis) == reduced) return loop_.make_innermost(axis);
    }
    loop_.append_unit_axis();
  }

  /// Orders the axes: outer kept ones, outer reduced ones, then one of each kind as the rows and the columns.
  void arrange_axes() {
    if (loop_.rank == 0) loop_.append_unit_axis();
    bool columns_reduced = is_reduced(loop_.rank - 1);
    expose(!columns_reduced, loop_.rank - 1);
    // Columns are what fills the vectors, so a very short contiguous axis is worth transposing away.
    const Index contiguous = loop_.rows();
    const bool folds_well = columns_reduced && contiguous <= reducer_.short_row;
    if (contiguous < simd::lanes<float> / 2 && loop_.cols() > contiguous && !folds_well) {
      columns_reduced = !columns_reduced;
    } else {
      loop_.swap_axes(loop_.rank - 2, loop_.rank - 1);
    }
    reduced_ = loop_.rank - (columns_reduced ? 1 : 2);
    kept_ = loop_.rank - (columns_reduced ? 2 : 1);
    for (std::size_t axis = 0; axis + 2 < loop_.rank; ++axis) {
      if (!is_reduced(axis)) loop_.swap_axes(axis, outer_kept_++);
    }
  }

  /// Blocks are small enough that no lane adds more than 64 values in sequence, which bounds the rounding error.
  void choose_blocks() {
    const Index kept = loop_.extents[kept_];
    const Index reduced = loop_.extents[reduced_];
    const bool in_place = BlockRunner::reads_in_place(loop_, source_.formula);
    folds_as_computed_ = source_.fold_each_row != nullptr && reduced_ > kept_ && reduced >= simd::lanes<float>;
    for (const Track& input : loop_.tracks.subspan(1))
      folds_as_computed_ &= loop_.col_step(input) == 1 || loop_.col_step(input) == 0;
    const Index room = in_place || folds_as_computed_ ? 65536 : BlockRunner::capacity;
    if (reduced_ > kept_) {
      // Rows that are interleaved in memory go together, so that each cache line is fetched once.
      const bool interleaved = kept <= 8 && magnitude(loop_.row_step(loop_.tracks[1])) == 1;
      depth_ = lesser(reduced, room / (interleaved ? kept : 1) / 64 * 64);
      const Index fitting = lesser(room / depth_, 2048);
      width_ = lesser(kept, fitting > 64 ? fitting / 64 * 64 : fitting);
    } else {
      width_ = lesser(kept, in_place ? 1024 : room / lesser(reduced, 8) / 64 * 64);
      depth_ = lesser(reduced, lesser(room / width_, 256));
    }
    const Index outer_kept = loop_.count(outer_kept_);
    jobs_ = outer_kept * ceil_div(kept, width_);
    blocks_ = loop_.count(loop_.rank - 2) / outer_kept * ceil_div(reduced, depth_);
  }

  Index states_bytes() const { return round_up(width_ * reducer_.state_bytes, cache_line); }
  Index tree_depth() const { return 1 + static_cast<Index>(std::bit_width(static_cast<std::size_t>(blocks_))); }
  std::byte* take_states(Scratch& scratch, Index sets) const { return scratch.take<std::byte>(sets * states_bytes()); }

  /// The first block of a branch, by the same halving that `fold` does.
  Index branch_start(Index branch, Index branches) const {
    Index first = 0;
    Index last = blocks_;
    for (Index bit = branches / 2; bit > 0; bit /= 2) ((branch & bit) != 0 ? first : last) = first + (last - first) / 2;
    return branch == branches ? blocks_ : first;
  }

  void run_sharing_each_job(double cycles) const {
    const auto branches = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(lesser(blocks_, most_branches))));
    Scratch scratch;
    std::byte* results = take_states(scratch, jobs_ * branches);
    const auto result = [&](Index number) { return results + number * states_bytes(); };
    parallel_for(jobs_ * branches, cycles, [&](Index begin, Index end) {
      Scratch local;
      Worker worker(local, *this);
      std::byte* states = take_states(local, tree_depth());
      for (Index number = begin; number < end; ++number) {
        worker.start(number / branches);
        worker.fold(branch_start(number % branches, branches), branch_start(number % branches + 1, branches), states);
        __builtin_memcpy(result(number), states, static_cast<std::size_t>(states_bytes()));
      }
    });
    Worker worker(scratch, *this);
    for (Index job = 0; job < jobs_; ++job) {
      worker.start(job);
      for (Index gap = 1; gap < branches; gap *= 2) {
        for (Index at = job * branches; at < (job + 1) * branches; at += 2 * gap)
          worker.combine(result(at), result(at + gap));
      }
      worker.finish(result(job * branches));
    }
  }

  const Source& source_;
  const Reducer& reducer_;
  Loop loop_;
  Index terms_;
  std::size_t outer_kept_ = 0;  ///< how many of the outer axes are kept
  std::size_t kept_ = 0;        ///< the kept one of the last two axes
  std::size_t reduced_ = 0;     ///< the other
  Index width_ = 0;             ///< outputs in a job
  Index depth_ = 0;             ///< terms of each in a block
  bool folds_as_computed_ = false;
  Index jobs_ = 0;
  Index blocks_ = 0;  ///< in each job
};

/// Reduces the leading or trailing axes of small dense inputs as one block, since planning would take longer than that.
/// False if it does not apply.
inline bool reduce_at_once(const Array& out, const Dims& shape, AxisSet axes, const Source& source,
                           const Reducer& reducer) {
  constexpr Index most_state_bytes = 4096;
  constexpr std::size_t most_inputs = 4;
  const Index count = shape.product();
  const Index outputs = out.count();
  if (count > 16384 || outputs * reducer.state_bytes > most_state_bytes || source.inputs.size() > most_inputs)
    return false;
  const Index terms = outputs == 1 ? count : count / outputs;
  const AxisSet kept = every_axis(shape.size()) & ~axes;
  const bool by_rows =
      (kept & (kept + 1)) == 0 && (outputs == 1 || terms >= simd::lanes<float> / 2 || terms <= reducer.short_row);
  const bool by_columns = (axes & (axes + 1)) == 0 && terms <= 256 && outputs >= simd::lanes<float> / 2;
  const bool in_place = source.formula.run == nullptr;
  bool applies =
      out.layout.is_contiguous() &&
      (in_place ? by_rows || by_columns : by_rows && source.fold_each_row != nullptr && terms >= simd::lanes<float>);
  Stream streams[most_inputs];
  for (std::size_t number = 0; applies && number < source.inputs.size(); ++number) {
    const Array& input = source.inputs[number];
    applies = input.count() == count && input.layout.is_contiguous();
    streams[number] = {input.data, terms * input.element_size(), false};
  }
  if (!applies) return false;
  alignas(cache_line) std::byte states[most_state_bytes];
  if (!in_place) {
    source.fold_each_row(source.formula.state, streams, states, reducer.state_bytes, outputs, terms);
  } else if (by_rows) {
    reducer.fold_each_row({source.inputs[0].data, terms, 1}, outputs, terms, 0, states);
  } else {
    reducer.fold_each_column({source.inputs[0].data, outputs, 1}, terms, outputs, 0, states);
  }
  reducer.finish(out.data, 1, states, outputs, terms);
  return true;
}

/// Reduces `source`, of the non-empty `shape`, over `axes`. `out` may keep those axes with extent 1 or lack them.
WEFT_NOINLINE inline void reduce(const Array& out, const Dims& shape, AxisSet axes, const Source& source,
                                 const Reducer& reducer) {
  if (reduce_at_once(out, shape, axes, source, reducer)) return;
  Array kept = {out.data, out.type, {}, nullptr};
  for (std::size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
    const bool present = !holds(axes, axis) || out.rank() == shape.size();
    kept.layout.shape.push_back(present ? out.shape()[own] : 1);
    kept.layout.strides.push_back(present ? out.strides()[own++] : 0);
  }
  Scratch scratch;
  Reduction(scratch, kept, shape, source, reducer).run();
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Folds contiguous values into one.
template <class Fold, class T>
WEFT_INLINE T fold_row(const T* row, Index length) {
  constexpr Index n = simd::lanes<T>;
  const Fold fold;
  const auto identity = simd::splat(Fold::template identity<T>);
  auto total = identity;
  Index done = 0;
  // Four chains hide the latency of one. They start afresh every 64 terms, which bounds the rounding error.
  while (done + 4 * n <= length) {
    simd::Pack<T> chains[4] = {identity, identity, identity, identity};
    for (const Index end = lesser(length, done + 64 * 4 * n); done + 4 * n <= end; done += 4 * n) {
      WEFT_UNROLL
      for (Index chain = 0; chain < 4; ++chain) {
        const T* from = row + done + chain * n;
        // The hardware's prefetcher does not run far enough ahead of so little arithmetic.
        if (chain * simd::vector_bytes % cache_line == 0)
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(from) + 2048);
        chains[chain] = fold(chains[chain], simd::load(from));
      }
    }
    total = fold(total, fold(fold(chains[0], chains[1]), fold(chains[2], chains[3])));
  }
  simd::for_each_vector<n>(length - done, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
    total = fold(total, simd::keep_first(simd::load<T>(row + done + at, count), count, identity));
  });
  return simd::fold_lanes(total, fold);
}

/// The reducer whose state is one value: a sum, a mean, a maximum or a minimum.
template <class Fold, class T, bool Average = false>
struct ValueReducer {
  static constexpr Index short_row = 4;
  static constexpr Index n = simd::lanes<T>;

  static void fold_each_row(Grid<std::byte> block, Index rows, Index cols, Index /*first*/, std::byte* states) {
    const auto* values = reinterpret_cast<const T*>(block.data);
    auto* totals = reinterpret_cast<T*>(states);
    if (block.row_step == cols && rows >= n) {
      if (cols == 2) return fold_short_rows(totals, values, rows, std::make_index_sequence<2>{});
      if (cols == 3) return fold_short_rows(totals, values, rows, std::make_index_sequence<3>{});
      if (cols == 4) return fold_short_rows(totals, values, rows, std::make_index_sequence<4>{});
    }
    for (Index row = 0; row < rows && cols > short_row; ++row)
      totals[row] = fold_row<Fold>(values + row * block.row_step, cols);
    for (Index row = 0; row < rows && cols <= short_row; ++row) {  // in the same order as in a lane
      auto total = simd::load<T, 1>(values + row * block.row_step);
      for (Index col = 1; col < cols; ++col)
        total = Fold{}(total, simd::load<T, 1>(values + row * block.row_step + col));
      simd::store(totals + row, total);
    }
  }

  /// Dense rows such as points or pixels, one in each lane.
  template <std::size_t... Col>
  static void fold_short_rows(T* totals, const T* values, Index rows, std::index_sequence<Col...> /*cols*/) {
    for_each_overlapping<n>(rows, [=](Index row) WEFT_INLINE_LAMBDA {
      const simd::Pack<T> pieces[] = {simd::load(values + row * Index{sizeof...(Col)} + Col * n)...};
      simd::Pack<T> total{};
      ((total = Col == 0 ? simd::deinterleaved<Col>(pieces) : Fold{}(total, simd::deinterleaved<Col>(pieces))), ...);
      simd::store(totals + row, total);
    });
  }

  static void fold_each_column(Grid<std::byte> block, Index rows, Index cols, Index /*first*/, std::byte* states) {
    const Fold fold;
    const Index step = block.row_step;
    auto* totals = reinterpret_cast<T*>(states);
    const auto* row = reinterpret_cast<const T*>(block.data);
    // States are padded to whole vectors, so only the block is read with a count.
    for (Index col = 0; col < cols; col += n) simd::store(totals + col, simd::splat(Fold::template identity<T>));
    for (; rows >= 4; rows -= 4, row += rows > 0 ? 4 * step : 0) {
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        const auto at = [=](Index below) WEFT_INLINE_LAMBDA { return simd::load<T>(row + below * step + col, count); };
        simd::store(totals + col, fold(simd::load(totals + col), fold(fold(at(0), at(1)), fold(at(2), at(3)))));
      });
    }
    for (Index last = 0; last < rows; ++last)
      combine(states, reinterpret_cast<const std::byte*>(row + last * step), cols);
  }

  static void combine(std::byte* states, const std::byte* later_states, Index length) {
    auto* totals = reinterpret_cast<T*>(states);
    const auto* later = reinterpret_cast<const T*>(later_states);
    if (length == 1) return simd::store(totals, Fold{}(simd::load<T, 1>(totals), simd::load<T, 1>(later)));
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(totals + at, Fold{}(simd::load(totals + at), simd::load<T>(later + at, count)));
    });
  }

  static void finish(std::byte* out, Index step, std::byte* states, Index count, Index terms) {
    auto* totals = reinterpret_cast<T*>(states);
    if constexpr (Average) {
      const auto divisor = simd::splat(static_cast<T>(terms));
      for (Index at = 0; at < count; at += n) simd::store(totals + at, simd::load(totals + at) / divisor);
    }
    if (count == 1) return simd::store(reinterpret_cast<T*>(out), simd::load<T, 1>(totals));
    copy_block<T>({reinterpret_cast<T*>(out), 0, step}, {totals, 0, 1}, 1, count);
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, sizeof(T), short_row};
};

/// The reducer that finds where the maximum or minimum is, along one axis: the first on a tie, and the first NaN.
template <class Fold, class T>
struct PositionReducer {
  static constexpr Index n = simd::lanes<T>;

  struct State {
    T value;
    Index position;
  };

  /// Works on numbers and on packs.
  template <class V>
  WEFT_INLINE static auto replaces(V later, V best) {
    // NOLINTNEXTLINE(misc-redundant-expression): these test for NaN.
    return Fold::beats(later, best) | ((later != later) & (best == best));
  }

  static void fold_each_row(Grid<std::byte> block, Index rows, Index cols, Index first, std::byte* states) {
    for (Index row = 0; row < rows; ++row) {
      const T* values = reinterpret_cast<const T*>(block.data) + row * block.row_step;
      const T best = fold_row<Fold>(values, cols);
      reinterpret_cast<State*>(states)[row] = {best, first + find(values, cols, best)};
    }
  }

  static void fold_each_column(Grid<std::byte> block, Index rows, Index cols, Index first, std::byte* states) {
    using Row = simd::UnsignedOfSize<sizeof(T)>;  // a block has at most 256 rows
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const T* values = reinterpret_cast<const T*>(block.data) + col;
      auto best = simd::load<T>(values, count);
      simd::Pack<Row> best_row{};
      for (Index row = 1; row < rows; ++row) {
        const auto value = simd::load<T>(values + row * block.row_step, count);
        const auto better = replaces(value, best);
        best = simd::select(better, value, best);
        best_row = simd::select(better, simd::splat(static_cast<Row>(row)), best_row);
      }
      for (Index lane = 0; lane < lesser(n, cols - col); ++lane) {
        reinterpret_cast<State*>(states)[col + lane] = {best.raw[lane], first + static_cast<Index>(best_row.raw[lane])};
      }
    });
  }

  static void combine(std::byte* states, const std::byte* later_states, Index count) {
    auto* best = reinterpret_cast<State*>(states);
    const auto* later = reinterpret_cast<const State*>(later_states);
    for (Index at = 0; at < count; ++at) {
      if (replaces(later[at].value, best[at].value) != 0) best[at] = later[at];
    }
  }

  static void finish(std::byte* out, Index step, std::byte* states, Index count, Index /*terms*/) {
    for (Index at = 0; at < count; ++at) {
      reinterpret_cast<Index*>(out)[at * step] = reinterpret_cast<const State*>(states)[at].position;
    }
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, sizeof(State), 0};

 private:
  /// The first value that equals `best` or is NaN. There is one.
  WEFT_INLINE static Index find(const T* values, Index length, T best) {
    const auto wanted = simd::splat(best);
    const auto lane_in = [=](simd::Pack<T> pack)
                             WEFT_INLINE_LAMBDA { return simd::first_lane((pack == wanted) | simd::is_nan(pack)); };
    Index found = 0;
    for (; found + n < length; found += n) {
      if (const Index lane = lane_in(simd::load(values + found)); lane < n) return found + lane;
    }
    return found + lane_in(simd::load<T>(values + found, length - found));
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

template <class T>
void average_over(const Array& out, const Array& x, AxisSet axes) {
  reduce(out, x.shape(), axes, source_of<T>(x), ValueReducer<SumFold, T, true>::reducer);
}

/// Averages `length` rows of `inner` elements in each of `outer` windows, without the set-up of a reduction.
template <class T>
void average_few_rows(Grid<T> to, Grid<const T> from, Index outer, Index length, Index inner) {
  const auto divisor = simd::splat(static_cast<T>(length));
  for (Index window = 0; window < outer; ++window) {
    simd::for_each_vector<simd::lanes<T>>(inner, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      auto sum = simd::load<T>(from.at(window, col), count);
      for (Index row = 1; row < length; ++row) sum = sum + simd::load<T>(from.at(window, col) + row * inner, count);
      simd::store(to.at(window, col), sum / divisor, count);
    });
  }
}

/// Averages dense [outer, input, inner] into dense [outer, output, inner].
template <class T>
void average_windows(T* to, const T* from, Index outer, Index input, Index output, Index inner) {
  // The pattern of windows repeats, so each reduction takes one window of every period.
  const Index periods = std::gcd(input, output);
  const Index reads = input / periods;
  const Index writes = output / periods;
  for (Index window = 0; window < writes; ++window) {
    const Index first = window * reads / writes;
    const Index length = ceil_div((window + 1) * reads, writes) - first;
    if (length <= 8 && outer * input * inner <= 32768) {
      average_few_rows<T>({to + window * inner, writes * inner, 1}, {from + first * inner, reads * inner, 1},
                          outer * periods, length, inner);
      continue;
    }
    average_over<T>(array_of(to + window * inner, {outer * periods, 1, inner}, {writes * inner, inner, 1}),
                    array_of(from + first * inner, {outer * periods, length, inner}, {reads * inner, inner, 1}), 0b10);
  }
}

/// Shrinks or stretches each axis of `x` to that of `out`. Output `o` is the mean of the inputs from
/// `floor(o * input / output)` up to `ceil((o + 1) * input / output)`.
template <class T>
WEFT_NOINLINE void adaptive_average(const Array& out, const Array& x) {
  if (out.count() == 0) return;
  AxisSet changed = 0;
  bool global = true;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (out.shape()[axis] == x.shape()[axis]) continue;
    changed |= 1U << axis;
    global &= out.shape()[axis] == 1;
  }
  if (changed == 0) return copy<T>(out, x);
  if (global) return average_over<T>(out, x, changed);

  // One axis at a time, the outermost first, which leaves the least work to the axis that has no vectors.
  Scratch scratch;
  const Dims order = memory_order(x.layout);
  const Array result = out.permute(order);
  Array current = dense_in_order<T>(scratch, x, order).permute(order);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Dims shape = current.shape();
    const Index input = std::exchange(shape[axis], result.shape()[axis]);
    if (input == shape[axis]) continue;
    const bool in_place = shape == result.shape() && result.layout.is_contiguous();
    const Array next = in_place ? result : temporary(scratch, x.type, shape);
    average_windows(next.as<T>(), current.as<const T>(), shape.part(0, axis).product(), input, shape[axis],
                    shape.part(axis + 1, x.rank()).product());
    if (in_place) return;
    current = next;
  }
  copy<T>(result, current);
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/ops/cast.hpp

#include <concepts>
#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

/// The conversion itself is the one that every operand undergoes.
template <class To>
struct Cast : Elementwise {
  static constexpr std::string_view name = "cast";
  static constexpr bool exact = true;
  static constexpr DType input(DType /*promoted*/) { return dtype_v<To>; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  WEFT_INLINE auto operator()(auto x) const { return x; }
  void fields(auto& field) { field.fixed("to", dtype_v<To>); }
};

/// X itself if it has that type already.
template <DType Type, Expr X>
WEFT_INLINE decltype(auto) as_type(X&& x) {
  if constexpr (dtype_v<value_t<X>> == Type) {
    return std::forward<X>(x);
  } else {
    return elementwise(Cast<TypeOf<Type>>{}, std::forward<X>(x));
  }
}

/// A node of type `Result` whose kernel works on operands converted to `Computed`.
template <DType Result, DType Computed, class Op, Expr... Operands>
WEFT_INLINE auto converting_node(const Op& op, Operands&&... operands) {
  using Inner = decltype(make_node(op, as_type<Computed>(std::forward<Operands>(operands))...));
  if constexpr (dtype_v<value_t<Inner>> == Result) {
    return make_node(op, as_type<Computed>(std::forward<Operands>(operands))...);
  } else {
    return as_type<Result>(make_node(op, as_type<Computed>(std::forward<Operands>(operands))...));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Integers wrap. A float rounds to the nearest float, or truncates and saturates to an integer, where NaN gives 0.
template <Number To, Expr X>
WEFT_INLINE auto cast(X&& x) {
  return detail::elementwise(detail::Cast<TypeOf<dtype_v<To>>>{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/spatial.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>


// ---- weft/kernels/window.hpp

#include <cstddef>
#include <numeric>


namespace weft::detail::inline WEFT_ISA {

/// How a window slides along one spatial axis. Tap `j` of output `o` reads position `o * stride - before + j *
/// dilation`.
struct WindowAxis {
  Index input, output, taps, stride, dilation, before, after;

  constexpr Index span() const { return dilation * (taps - 1) + 1; }
  constexpr Index position(Index out, Index tap) const { return out * stride - before + tap * dilation; }
  /// The positions that `outputs` neighbouring outputs read.
  constexpr Index reach(Index outputs) const { return (outputs - 1) * stride + span(); }

  /// The first tap of `out` at or past `bound`.
  constexpr Index first_tap_from(Index out, Index bound) const {
    const Index missing = greater(0, bound - position(out, 0));
    return lesser(taps, dilation == 1 ? missing : ceil_div(missing, dilation));
  }
  /// Taps in [first_real_tap, end_of_real_taps) lie inside the input.
  constexpr Index first_real_tap(Index out) const { return first_tap_from(out, 0); }
  constexpr Index end_of_real_taps(Index out) const { return first_tap_from(out, input); }

  /// The first output whose tap `tap` is at or past `bound`.
  constexpr Index first_output_from(Index tap, Index bound) const {
    return lesser(output, ceil_div(greater(0, bound - position(0, tap)), stride));
  }

  constexpr bool is_inside(Index out) const { return position(out, 0) >= 0 && position(out, taps - 1) < input; }

  // Split by position modulo the stride, a line becomes phases in which neighbouring outputs read neighbouring
  // elements.
  constexpr Index phases() const { return lesser(taps, stride / std::gcd(stride, dilation)); }
  constexpr Index phase_start(Index phase) const { return phase * dilation % stride; }
  constexpr Index phase_length(Index outputs, Index unit) const {
    return round_up(outputs + (span() - 1) / stride, unit);
  }
  constexpr Index phased_offset(Index tap, Index phase_step) const {
    return tap % phases() * phase_step + tap * dilation / stride;
  }

  constexpr bool reads_padding() const { return before > 0 || reach(output) > input; }
};

/// The geometry of a convolution or pooling.
struct Window {
  WindowAxis axes[max_rank - 2] = {};
  std::size_t rank = 0;
  bool channels_last = false;  ///< of the input and the result

  constexpr const WindowAxis* begin() const { return axes; }
  constexpr const WindowAxis* end() const { return axes + rank; }
  constexpr const WindowAxis& last() const { return axes[rank - 1]; }

  constexpr Dims each(Index WindowAxis::*field) const {
    Dims values;
    for (const WindowAxis& axis : *this) values.push_back(axis.*field);
    return values;
  }
  constexpr Index taps() const { return each(&WindowAxis::taps).product(); }
  constexpr Index outputs() const { return each(&WindowAxis::output).product(); }

  constexpr bool reads_padding() const {
    bool padded = false;
    for (const WindowAxis& axis : *this) padded |= axis.reads_padding();
    return padded;
  }

  /// Whether a padded copy of the input is no larger than the work on it. Only far-flung strides make it so.
  constexpr bool padding_is_affordable() const {
    double padded = 1;
    double work = 1;
    for (const WindowAxis& axis : *this) {
      padded *= static_cast<double>(axis.reach(axis.output));
      work *= static_cast<double>(greater(axis.input, axis.output * lesser(axis.taps, 2 * axis.input + 1)));
    }
    return padded <= 8 * work;
  }

  constexpr std::size_t channel_axis() const { return channels_last ? rank + 1 : 1; }
  /// The order that turns the input or the result into [N, spatial..., C].
  constexpr Dims to_channels_last() const { return moving_axis(rank + 2, channel_axis(), rank + 1); }
  /// The order that turns it into [N, C, spatial...].
  constexpr Dims to_channels_first() const { return moving_axis(rank + 2, channel_axis(), 1); }
};

/// Steps `position` to the next one inside `extents`, in row-major order. False after the last.
constexpr bool advance(Dims& position, const Dims& extents) {
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (++position[axis] < extents[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

/// The `number`th position inside `extents`, in row-major order.
constexpr Dims position_at(const Dims& extents, Index number) {
  Dims position = extents;
  for (std::size_t axis = extents.size(); axis-- > 0; number /= extents[axis]) position[axis] = number % extents[axis];
  return position;
}

}  // namespace weft::detail::inline WEFT_ISA

// The options that convolution and pooling share, and the geometry that follows from them.

namespace weft {

/// Where the channel axis is: [N, C, spatial...] or [N, spatial..., C].
enum class Format : std::uint8_t { channels_first, channels_last };
inline constexpr Format channels_first = Format::channels_first;
inline constexpr Format channels_last = Format::channels_last;

/// `valid` pads nothing. The `same` forms pad so that the output is ceil(input / stride), with the odd one after or
/// before.
enum class AutoPad : std::uint8_t { none, valid, same_upper, same_lower };

/// One number for all spatial axes, or a braced list with one for each.
struct PerAxis {
  Index values[2 * (max_rank - 2)] = {};
  std::size_t count = 0;  ///< 0 if not given

  WEFT_INLINE constexpr PerAxis() = default;
  template <std::integral I>
  WEFT_INLINE constexpr PerAxis(I value) : values{static_cast<Index>(value)}, count(1) {}
  WEFT_INLINE constexpr PerAxis(std::initializer_list<Extent> list) {
    for (const Extent value : list) push_back(value);
  }

  WEFT_INLINE constexpr void push_back(Index value) {
    if (count == std::size(values)) detail::fail("PerAxis", "a list holds at most ", count, " numbers");
    values[count++] = value;
  }

  /// A shorter list repeats, so one number serves every axis and one padding for each axis serves both its ends.
  WEFT_INLINE constexpr Index get(std::size_t place, Index otherwise) const {
    return count == 0 ? otherwise : values[place % count];
  }

  WEFT_INLINE friend constexpr bool operator==(const PerAxis&, const PerAxis&) = default;
};

namespace detail::inline WEFT_ISA {

/// Keeps every sum and product in the geometry inside 64 bits.
inline constexpr Index largest_spatial_option = INT32_MAX;

WEFT_NOINLINE inline void check_option(std::string_view where, std::string_view option, const PerAxis& given,
                                       std::size_t axes, Index least) {
  const bool both_ends = option == "padding" && given.count == 2 * axes;
  if (given.count > 1 && given.count != axes && !both_ends) {
    fail(where, option, " has ", given.count, " numbers for ", axes, " spatial axes");
  }
  for (std::size_t place = 0; place < given.count; ++place) {
    const Index value = given.values[place];
    if (value < least || value > largest_spatial_option) {
      fail(where, option, " must be from ", least, " to ", largest_spatial_option, ", not ", value);
    }
  }
}

constexpr void pad_automatically(WindowAxis& axis, AutoPad mode) {
  if (mode != AutoPad::same_upper && mode != AutoPad::same_lower) return;
  const Index total = greater(0, axis.reach(ceil_div(axis.input, axis.stride)) - axis.input);
  axis.before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

constexpr Index output_extent(const WindowAxis& axis, bool ceil_mode) {
  const Index slack = axis.input + axis.before + axis.after - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
  if (slack < 0) return 0;
  const Index last = slack / axis.stride;
  return ceil_mode && axis.position(last, 0) >= axis.input ? last : last + 1;
}

/// Checks the options against an input of shape `x`. Without a `stride`, windows step by `default_stride`.
template <class Options>
Window resolve_window(std::string_view where, const Dims& x, Format format, const PerAxis& taps, const Options& options,
                      const PerAxis& default_stride, bool ceil_mode) {
  Window window;
  window.rank = x.size() - 2;
  window.channels_last = format == Format::channels_last;
  check_option(where, "window", taps, window.rank, 1);
  check_option(where, "stride", options.stride, window.rank, 1);
  check_option(where, "padding", options.padding, window.rank, 0);
  check_option(where, "dilation", options.dilation, window.rank, 1);
  if (options.auto_pad != AutoPad::none && options.padding.count > 0) fail(where, "give padding or auto_pad, not both");
  for (std::size_t number = 0; number < window.rank; ++number) {
    WindowAxis& axis = window.axes[number];
    axis.input = x[number + (window.channels_last ? 1 : 2)];
    axis.taps = taps.get(number, 1);
    axis.stride = options.stride.get(number, default_stride.get(number, 1));
    axis.dilation = options.dilation.get(number, 1);
    axis.before = options.padding.get(number, 0);
    axis.after = options.padding.get(window.rank + number, 0);
    axis.output = dyn;
    if (axis.input == dyn) continue;
    if (axis.input < 1) fail(where, "spatial axis ", number, " of shape ", x, " is empty");
    pad_automatically(axis, options.auto_pad);
    axis.output = output_extent(axis, ceil_mode);
    if (axis.output < 1) {
      fail(where, "the window spans ", axis.span(), ", but spatial axis ", number, " of shape ", x, " has only ",
           axis.input + axis.before + axis.after, " with its padding");
    }
  }
  return window;
}

constexpr std::size_t channel_axis(Format format, std::size_t rank) {
  return format == Format::channels_last ? rank - 1 : 1;
}

/// The result of a spatial operator on `x`, as far as it is known without the window.
constexpr Dims spatial_extents(const Dims& x, Format format, Index channels) {
  Dims result = Dims::filled(x.size(), dyn);
  result[0] = x[0];
  result[channel_axis(format, x.size())] = channels;
  return result;
}

inline Dims spatial_shape(std::string_view where, const Dims& x, Format format, Index channels, const Window& window) {
  Dims result = spatial_extents(x, format, channels);
  for (std::size_t axis = 0; axis < window.rank; ++axis)
    result[axis + (window.channels_last ? 1 : 2)] = window.axes[axis].output;
  check_size(where, result, sizeof(double));
  return result;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

namespace weft {
namespace detail::inline WEFT_ISA {

template <Format Channels>
struct AdaptiveAvgPool : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "adaptive_avg_pool";
  PerAxis size;

  static constexpr Dims extents(const Dims& x) {
    return spatial_extents(x, Channels, x[channel_axis(Channels, x.size())]);
  }

  Dims shape(const Dims& x) const {
    if (size.count == 0) fail(name, "give the size of the output");
    check_option(name, "size", size, x.size() - 2, 1);
    Dims result = x;
    for (std::size_t number = 0; number + 2 < x.size(); ++number) {
      Index& extent = result[number + (Channels == Format::channels_last ? 1 : 2)];
      if (extent == 0) fail(name, "spatial axis ", number, " of shape ", x, " is empty");
      check_size(name, {extent, size.get(number, 1)}, 2);  // the windows' bounds pass through this product
      extent = size.get(number, 1);
    }
    check_size(name, result, sizeof(double));
    return result;
  }

  template <class T>
  void run(const Array& out, const Array& x) const {
    adaptive_average<T>(out, x);
  }

  void fields(auto& field) {
    field("size", size);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const AdaptiveAvgPool&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Averages over windows that cover each spatial axis in `size` steps, as PyTorch's does. Size 1 is global pooling.
template <Format Channels = channels_first, Expr X>
auto adaptive_avg_pool(X&& x, const PerAxis& size) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (rank_v<X> < 3 || !is_floating(type)) {
    static_assert(
        detail::already_reported<X>,
        "weft::adaptive_avg_pool: the input does not fit; give floating elements with batch, channel and spatial axes");
    return Invalid{};
  } else {
    return detail::converting_node<type, computed_in(type)>(detail::AdaptiveAvgPool<Channels>{{}, size},
                                                            std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/arithmetic.hpp

#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

// Integers wrap, so their sums and products have no known sign. Floats can underflow, so theirs may be zero.

struct Add : Elementwise {
  static constexpr std::string_view name = "add";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const auto rule = [type](Sign x, Sign y) {
      if (x == Sign::zero || y == Sign::zero) return x == Sign::zero ? y : x;
      return is_floating(type) && x == y ? x : Sign::any;
    };
    return {for_classes(a.sign, b.sign, rule), is_floating(type) && a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a + b; }
};

struct Negate : Elementwise {
  static constexpr std::string_view name = "negate";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs x) {
    return is_floating(type) || x.sign == Sign::zero ? mirrored(x.sign) : Sign::any;
  }
  WEFT_INLINE auto operator()(auto x) const { return -x; }
};

struct Sub : Elementwise {
  static constexpr std::string_view name = "subtract";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) { return Add::sign(type, a, Negate::sign(type, b)); }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a - b; }
};

struct Mul : Elementwise {
  static constexpr std::string_view name = "multiply";
  static constexpr bool is_bare = true;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const auto rule = [type](Sign x, Sign y) {
      const Sign exact_class = product_class(x, y);
      return is_floating(type) || exact_class == Sign::zero ? exact_class | Sign::zero : Sign::any;
    };
    return {for_classes(a.sign, b.sign, rule), is_floating(type) && a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a * b; }
};

struct Div : FloatingElementwise {
  static constexpr std::string_view name = "divide";
  static constexpr bool is_bare = true;
  static constexpr int cost = 5;
  static constexpr Signs sign(DType type, Signs a, Signs b) {
    const Sign zero_acts_as = b.sign_bit_clear ? Sign::positive : Sign::non_zero;
    const Sign divisor = for_classes(b.sign, [=](Sign y) { return y == Sign::zero ? zero_acts_as : y; });
    return Mul::sign(type, a, {divisor, b.sign_bit_clear});
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return a / b; }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_subtraction(Operands&&... operands) {
  if constexpr (promoted_type<Operands...>() == DType::boolean) {
    static_assert(never<Op>, "weft: bools cannot be subtracted or negated; use != or !, or convert with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Between bools it is "or".
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator+(A&& a, B&& b) {
  return detail::elementwise(detail::Add{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator-(A&& a, B&& b) {
  return detail::make_subtraction<detail::Sub>(std::forward<A>(a), std::forward<B>(b));
}

template <Expr X>
WEFT_INLINE auto operator-(X&& x) {
  return detail::make_subtraction<detail::Negate>(std::forward<X>(x));
}

/// Between bools it is "and".
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator*(A&& a, B&& b) {
  return detail::elementwise(detail::Mul{}, std::forward<A>(a), std::forward<B>(b));
}

/// True division: 7 / 2 is 3.5.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator/(A&& a, B&& b) {
  return detail::elementwise(detail::Div{}, std::forward<A>(a), std::forward<B>(b));
}

// These write in place and never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(compound, op)                                                    \
  template <Expr Destination, Operand E>                                                          \
  WEFT_INLINE Destination operator compound(Destination&& destination, E&& value) {               \
    const auto result = destination op std::forward<E>(value);                                    \
    if constexpr (!detail::InMemory<Destination>) {                                               \
      destination = result; /* which says that an expression cannot be written */                 \
    } else if constexpr (detail::check_assigned_type<value_t<Destination>, decltype(result)>()) { \
      assign(destination, result);                                                                \
    }                                                                                             \
    return std::forward<Destination>(destination);                                                \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, +)
WEFT_COMPOUND_ASSIGNMENT(-=, -)
WEFT_COMPOUND_ASSIGNMENT(*=, *)
WEFT_COMPOUND_ASSIGNMENT(/=, /)

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/axes.hpp

#include <bit>
#include <concepts>
#include <cstddef>
#include <string_view>


namespace weft {

template <Index... Axes>
struct StaticAxes {};

/// One or more axes that are checked at compile time and keep the result's static extents.
template <Index... Axes>
inline constexpr StaticAxes<Axes...> axis{};

namespace detail::inline WEFT_ISA {

/// What `{}` means as a list of axes.
struct NoAxes {};
struct AllAxes {};

inline constexpr AxisSet unknown_axes = ~0U;

/// The axes argument of a function on a tensor of rank `Rank`: how many it names, and which if the type says so.
template <class Argument, std::size_t Rank>
struct AxesOf {
  static constexpr bool is_axes = false;
};

template <std::size_t Count, std::size_t Rank>
struct AxesOf<Shape<Count>, Rank> {
  static constexpr bool is_axes = true;
  static constexpr bool valid = Count <= Rank;
  static constexpr std::size_t count = Count;
  static constexpr AxisSet known = Count == 0 || Count == Rank ? every_axis(Count) : unknown_axes;
  WEFT_INLINE static AxisSet set(std::string_view where, const Shape<Count>& axes) {
    return checked_axes(where, axes, Rank);
  }
};

template <IndexArgument I, std::size_t Rank>
struct AxesOf<I, Rank> : AxesOf<Shape<1>, Rank> {
  WEFT_INLINE static AxisSet set(std::string_view where, I axis) {
    return 1U << checked_axis(where, to_index(axis), Rank);
  }
};

template <AxisSet Set, std::size_t Count, bool Valid = true>
struct KnownAxes {
  static constexpr bool is_axes = true;
  static constexpr bool valid = Valid;
  static constexpr std::size_t count = Count;
  static constexpr AxisSet known = Set;
  static constexpr AxisSet set(std::string_view /*where*/, auto /*argument*/) { return Set; }
};

/// The axes that are in range, each once.
template <std::size_t Rank, Index... Axes>
inline constexpr AxisSet valid_axes = ((is_axis(Axes, Rank) ? 1U << (Axes < 0 ? Axes + Index{Rank} : Axes) : 0U) | ... |
                                       0U);

template <Index... Axes, std::size_t Rank>
struct AxesOf<StaticAxes<Axes...>, Rank> : KnownAxes<valid_axes<Rank, Axes...>, sizeof...(Axes),
                                                     std::popcount(valid_axes<Rank, Axes...>) == sizeof...(Axes)> {};

template <std::size_t Rank>
struct AxesOf<NoAxes, Rank> : KnownAxes<0, 0> {};
template <std::size_t Rank>
struct AxesOf<AllAxes, Rank> : KnownAxes<every_axis(Rank), Rank> {};

/// Whether the argument can name axes of that rank. It explains itself if not.
template <class Argument, std::size_t Rank>
constexpr bool check_axes() {
  if constexpr (!AxesOf<Argument, Rank>::is_axes) {
    static_assert(
        sizeof(Argument) == 0,
        "weft: axes are an integer, a braced list or weft::axis<N>; to compare two tensors use maximum or minimum");
    return false;
  } else {
    static_assert(AxesOf<Argument, Rank>::valid,
                  "weft: an axis is out of range or is named twice; name each once, from -rank to rank - 1");
    return AxesOf<Argument, Rank>::valid;
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// ---- weft/ops/batch_norm.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/ops/math.hpp

#include <string_view>
#include <utility>


// ---- weft/simd/exp.hpp

#include <concepts>
#include <cstddef>


namespace weft::simd::inline WEFT_ISA {

/// `first + x * (second + x * (...))`.
template <class P, class... Rest>
WEFT_INLINE P polynomial(P x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return like<P>(first);
  } else {
    return mul_add(polynomial(x, rest...), x, like<P>(first));
  }
}

/// e^x over the whole range, subnormal results included; xsimd's own overflows early and flushes them to zero.
/// With x = n ln 2 + r, it is 2^n times a minimax polynomial in r.
template <std::floating_point T, std::size_t N>
WEFT_INLINE Pack<T, N> exp(Pack<T, N> x) {
  using P = Pack<T, N>;
  constexpr bool single = sizeof(T) == 4;
  x = at_most(at_least(x, like<P>(single ? -105 : -747)), like<P>(single ? 89 : 710));

  // The barriers keep -ffast-math from cancelling the shift, and from joining the two parts of ln 2.
  const P shift = like<P>(rounding_shift<T>);
  const P n = barrier(barrier(mul_add(x, like<P>(1.4426950408889634), shift)) - shift);
  const P coarse = barrier(mul_add(n, like<P>(single ? -0x1.62e4p-1 : -0x1.62e42feep-1), x));
  const P r = mul_add(n, like<P>(single ? -1.4286068203094172e-6 : -1.9082149292705877e-10), coarse);

  if constexpr (!single) {
    return scale_by_power_of_two(
        polynomial(r, 1.0, 1.0, 0.5000000000000011, 0.1666666666666641, 0.04166666666652971, 0.00833333333349498,
                   0.0013888888943763633, 0.00019841269505784307, 2.4801492946079608e-05, 2.755758678562491e-06,
                   2.763030743997752e-07, 2.5000026619894902e-08),
        n);
  } else if constexpr (has_fma) {
    return scale_by_power_of_two(polynomial(r, 1.0, 0.9999997062885136, 0.4999914781784873, 0.1666763820133404,
                                            0.041898161838849604, 0.008290267481520267),
                                 n);
  } else {  // one more term makes up for the extra roundings
    return scale_by_power_of_two(polynomial(r, 1.0, 1.0, 0.4999999343160758, 0.16666520393966203, 0.04166839088825949,
                                            0.008368745580669306, 0.001381453517142298),
                                 n);
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/erf.hpp


// ---- weft/simd/math/exact.hpp


// ---- weft/simd/math/parts.hpp

#include <concepts>
#include <cstddef>
#include <limits>
#include <utility>


// What the vector maths functions are built from.

namespace weft::simd::inline WEFT_ISA {

template <class P>
concept FloatPack = std::floating_point<typename P::Value>;

template <class P>
inline constexpr bool is_single = sizeof(typename P::Value) == 4;

/// The unsigned lanes that hold the bits of P's.
template <class P>
using BitsOf = Pack<UnsignedOfSize<sizeof(typename P::Value)>, P::size>;

template <class P>
using LimitsOf = std::numeric_limits<typename P::Value>;

template <class P>
inline constexpr unsigned mantissa_bits = LimitsOf<P>::digits - 1;

template <class P>
inline constexpr unsigned exponent_bias = LimitsOf<P>::max_exponent - 1;

inline constexpr double pi = 3.141592653589793;
inline constexpr double ln2 = 0.6931471805599453;

/// ln 2 in two parts, of which the first has exact products with any exponent.
template <class P>
inline constexpr double ln2_high = is_single<P> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class P>
inline constexpr double ln2_low = is_single<P> ? 1.4286068203094172e-6 : 1.9082149292705877e-10;

/// One constant for float lanes and another for double lanes.
template <FloatPack P>
WEFT_INLINE P per_type(double for_float, double for_double) {
  return like<P>(is_single<P> ? for_float : for_double);
}

template <FloatPack P>
WEFT_INLINE P infinity() {
  return like<P>(__builtin_inf());
}

template <FloatPack P>
WEFT_INLINE P not_a_number() {
  return like<P>(__builtin_nan(""));
}

template <FloatPack P>
WEFT_INLINE typename BitsOf<P>::Raw raw_bits(P x) {
  return reinterpret_cast<typename BitsOf<P>::Raw>(x.raw);
}

template <FloatPack P>
WEFT_INLINE P from_bits(typename BitsOf<P>::Raw bits) {
  return {reinterpret_cast<typename P::Raw>(bits)};
}

template <FloatPack P>
WEFT_INLINE auto sign_bit(P x) {
  using Bits = typename BitsOf<P>::Value;
  return raw_bits(x) & Bits{Bits{1} << (8 * sizeof(Bits) - 1)};
}

/// `x`, negated where `sign` has its sign bit set.
template <FloatPack P>
WEFT_INLINE P flip_sign(P x, P sign) {
  return from_bits<P>(raw_bits(x) ^ sign_bit(sign));
}

template <FloatPack P>
WEFT_INLINE P copysign(P x, P sign) {
  return flip_sign(abs(x), sign);
}

/// True for -0.0 too.
template <FloatPack P>
WEFT_INLINE auto has_sign_bit(P x) {
  return P::Truth::of(sign_bit(x) != 0);
}

/// The polynomial with these coefficients, lowest power first.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P horner(P x, const typename P::Value (&coefficients)[Terms]) {
  // A long one runs its higher terms as two chains in x^2, which halves the latency.
  constexpr std::size_t pairs = Terms < 8 ? 0 : (Terms - 2) / 2;
  P sum = like<P>(coefficients[Terms - 1]);
  if constexpr (pairs > 0) {
    const P square = x * x;
    P lower = like<P>(coefficients[Terms - 2]);
    WEFT_UNROLL
    for (std::size_t pair = 1; pair < pairs; ++pair) {
      sum = mul_add(sum, square, like<P>(coefficients[Terms - 1 - 2 * pair]));
      lower = mul_add(lower, square, like<P>(coefficients[Terms - 2 - 2 * pair]));
    }
    sum = mul_add(sum, x, lower);
  }
  constexpr std::size_t left = Terms - (pairs > 0 ? 2 * pairs : 1);
  WEFT_UNROLL
  for (std::size_t done = 0; done < left; ++done) sum = mul_add(sum, x, like<P>(coefficients[left - 1 - done]));
  return sum;
}

/// `x + x^3 * p(x^2)`.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P odd_series(P x, const typename P::Value (&coefficients)[Terms]) {
  const P square = x * x;
  return mul_add(x * square, horner(square, coefficients), x);
}

/// A whole number under a quarter of `rounding_shift`. The low bits of `shifted` hold it as an integer, plus the
/// exponent's bias.
template <FloatPack P>
struct SmallInteger {
  static constexpr double shift = double{rounding_shift<typename P::Value>} + exponent_bias<P>;
  P value;
  P shifted;

  /// The barriers keep -ffast-math from cancelling the shift.
  WEFT_INLINE static SmallInteger from_shifted(P sum) {
    const P held = barrier(sum);
    return {barrier(held - like<P>(shift)), held};
  }

  /// 2^value, which must be a normal number.
  WEFT_INLINE P power_of_two() const { return from_bits<P>(raw_bits(shifted) << mantissa_bits<P>); }

  /// It modulo a power of two up to the bias.
  WEFT_INLINE auto low_bits() const { return raw_bits(shifted) + 1U; }
};

template <FloatPack P>
WEFT_INLINE SmallInteger<P> round_small(P x) {
  return SmallInteger<P>::from_shifted(barrier(x) + like<P>(SmallInteger<P>::shift));
}

template <FloatPack P>
WEFT_INLINE SmallInteger<P> round_product(P x, double factor) {
  return SmallInteger<P>::from_shifted(mul_add(x, like<P>(factor), like<P>(SmallInteger<P>::shift)));
}

/// `x - n * (first + second + ...)`, one part after the other.
template <FloatPack P>
WEFT_INLINE P subtract_multiple(P x, P n, std::same_as<double> auto... parts) {
  ((x = barrier(mul_add(n, like<P>(-parts), x))), ...);
  return x;
}

template <std::size_t N, std::size_t Bytes>
WEFT_INLINE bool any_true(Mask<N, Bytes> mask) {
  constexpr std::size_t count = N * Bytes < 16 ? 16 / Bytes : N;
  return first_lane(Mask<count, Bytes>{resize<count>(Pack<SignedOfSize<Bytes>, N>{mask.raw}).raw}) < Index{count};
}

template <class Function, class P, class... Arguments>
[[gnu::cold]] WEFT_NOINLINE P call_on_lanes(P chosen, P result, Arguments... arguments) {
  for (std::size_t lane = 0; lane < P::size; ++lane) {
    if (chosen.raw[lane] != 0) result.raw[lane] = Function{}(arguments.raw[lane]...);
  }
  return result;
}

/// Replaces the `rare` lanes of `result` by a scalar function of the arguments.
template <class Function, FloatPack P, std::same_as<P>... Arguments>
WEFT_INLINE P patch_lanes(typename P::Truth rare, P result, Function /*function*/, Arguments... arguments) {
  if (any_true(rare)) [[unlikely]] {
    return call_on_lanes<Function>(select(rare, like<P>(1), P{}), result, arguments...);
  }
  return result;
}

/// Runs `function` on float lanes widened to double, and rounds its result.
template <class Function, std::size_t N, std::same_as<Pack<float, N>>... More>
WEFT_INLINE Pack<float, N> in_double(Function function, Pack<float, N> first, More... more) {
  if constexpr (N * sizeof(double) > vector_bytes) {
    const auto half = [&]<std::size_t From>() WEFT_INLINE_LAMBDA {
      return in_double(function, shuffle<N / 2, Every<From>>(first, first), shuffle<N / 2, Every<From>>(more, more)...);
    };
    return shuffle<N, Every<0>>(half.template operator()<0>(), half.template operator()<N / 2>());
  } else {
    using Wide = Pack<double, N>;
    const Wide result = function(Wide{__builtin_convertvector(first.raw, typename Wide::Raw)},
                                 Wide{__builtin_convertvector(more.raw, typename Wide::Raw)}...);
    return {__builtin_convertvector(result.raw, Vector<float, N>)};
  }
}

/// Runs `function` on a whole register, so that narrower packs get the same bits.
template <FloatPack P, class Function>
WEFT_INLINE P on_whole_register(P x, Function function) {
  using T = typename P::Value;
  return resize<P::size>(Pack<T>{function(resize<lanes<T>>(x).raw)});
}

}  // namespace weft::simd::inline WEFT_ISA

// Sums and products together with their rounding errors. The barriers keep -ffast-math from simplifying those to 0.

namespace weft::simd::inline WEFT_ISA {

/// The number `high + low`, of twice the precision.
template <FloatPack P>
struct Twofold {
  P high;
  P low;
};

/// For `|a| >= |b|`, or a zero `a`.
template <FloatPack P>
WEFT_INLINE Twofold<P> ordered_sum(P a, P b) {
  const P sum = barrier(a + b);
  return {sum, barrier(b - barrier(sum - a))};
}

template <FloatPack P>
WEFT_INLINE Twofold<P> exact_sum(P a, P b) {
  const P sum = barrier(a + b);
  const P from_b = barrier(sum - a);
  return {sum, barrier(barrier(a - barrier(sum - from_b)) + barrier(b - from_b))};
}

/// Two parts of half the digits each, whose products are exact.
template <FloatPack P>
WEFT_INLINE Twofold<P> split_digits(P x) {
  const P spread = x * per_type<P>(0x1p12 + 1, 0x1p27 + 1);
  const P high = barrier(spread - barrier(spread - x));
  return {high, barrier(x - high)};
}

/// Exact unless an operand or the product is within the type's number of digits of either end of the exponent range.
template <FloatPack P>
WEFT_INLINE Twofold<P> exact_product(P a, P b) {
  const P product = a * b;
  if constexpr (has_fma) {
    return {product, mul_add(a, b, -product)};
  } else {
    const auto [a_high, a_low] = split_digits(a);
    const auto [b_high, b_low] = split_digits(b);
    const P error = barrier(barrier(barrier(a_high * b_high - product) + a_high * b_low) + a_low * b_high);
    return {product, error + a_low * b_low};
  }
}

/// `a + b` as the neighbour with an odd last bit, from which a second rounding gives what a single one would.
template <FloatPack P>
WEFT_INLINE P sum_rounded_to_odd(P a, P b) {
  const auto [sum, error] = exact_sum(a, b);
  const auto overshoots = sign_bit(flip_sign(error, sum)) >> (8 * sizeof(typename P::Value) - 1);
  return select(abs(error) > P{}, from_bits<P>((raw_bits(sum) - overshoots) | 1U), sum);
}

/// `a * b + c` with one rounding, on every processor. The emulation is Boldo and Melquiond's.
template <FloatPack P>
WEFT_INLINE P fma(P a, P b, P c) {
  if constexpr (has_fma) {
    return mul_add(a, b, c);
  } else if constexpr (is_single<P>) {
    return in_double([](auto x, auto y, auto z) WEFT_INLINE_LAMBDA { return sum_rounded_to_odd(x * y, z); }, a, b, c);
  } else {
    const Twofold<P> product = exact_product(a, b);
    const Twofold<P> sum = exact_sum(c, product.high);
    const P rest = sum_rounded_to_odd(sum.low, product.low);
    const auto moderate = abs(a) + abs(b) + abs(c) + abs(product.high) < like<P>(0x1p990);
    const auto underflows = (abs(product.high) < like<P>(0x1p-900)) & (a != P{}) & (b != P{});
    const auto scalar = [](double x, double y, double z) { return __builtin_fma(x, y, z); };
    return patch_lanes((!moderate) | underflows, select(rest == P{}, sum.high, sum.high + rest), scalar, a, b, c);
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/exponential.hpp


// ---- weft/simd/math/fits.hpp


// Generated by benchmarks/accuracy/fit_coefficients.py, then formatted.

namespace weft::simd::inline WEFT_ISA {

/// Minimax polynomials, lowest power first.
template <class T>
struct Fits;

template <>
struct Fits<float> {
  /// (e^x - 1 - x) / x^2, for |x| <= ln 2 / 2
  static constexpr float expm1[] = {5.00000000e-01F, 1.66666672e-01F, 4.16664630e-02F,
                                    8.33328627e-03F, 1.39337569e-03F, 1.99075250e-04F};
  /// (2^x - 1) / x, for |x| <= 1/2
  static constexpr float exp2[] = {6.93147182e-01F, 2.40226477e-01F, 5.55033349e-02F,
                                   9.61843971e-03F, 1.33985723e-03F, 1.53524525e-04F};
  /// (cosh x - 1) / x^2 in x^2, for |x| <= ln 2 / 2
  static constexpr float cosh[] = {5.00000000e-01F, 4.16662656e-02F, 1.39464042e-03F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.347
  static constexpr float sinh[] = {1.66666672e-01F, 8.33328906e-03F, 1.99050293e-04F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.1735
  static constexpr float tanh[] = {-3.33333224e-01F, 1.33311734e-01F, -5.27242571e-02F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.1735
  static constexpr float short_tanh[] = {-3.33312631e-01F, 1.31101325e-01F};
  /// (x coth(x / 2) - 2) / x^2 in x^2, for |x| <= ln 2 / 2
  static constexpr float coth[] = {1.66666254e-01F, -2.76672025e-03F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.83
  static constexpr float sin[] = {-1.66666493e-01F, 8.33186973e-03F, -1.94772714e-04F};
  /// (cos x - 1) / x^2 in x^2, for |x| <= 0.83
  static constexpr float cos[] = {-5.00000000e-01F, 4.16666046e-02F, -1.38862408e-03F, 2.43427749e-05F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.83
  static constexpr float tan[] = {3.33333760e-01F, 1.33318290e-01F,  5.41520827e-02F, 2.08191387e-02F,
                                  1.20021570e-02F, -1.34583528e-03F, 5.06311283e-03F};
  /// (acos(x) / sqrt(1 - x) - pi / 2) / x, for 0 <= x <= 1
  static constexpr float acos[] = {-2.14599743e-01F, 8.89900476e-02F, -5.02295382e-02F, 3.10314987e-02F,
                                   -1.72755569e-02F, 6.79754652e-03F, -1.29703234e-03F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.5
  static constexpr float asin[] = {1.66667521e-01F, 7.49529973e-02F, 4.54701819e-02F, 2.41802596e-02F, 4.21653464e-02F};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 1
  static constexpr float atan[] = {-3.33331525e-01F, 1.99937731e-01F, -1.42110616e-01F, 1.06660254e-01F,
                                   -7.55225644e-02F, 4.32123356e-02F, -1.63682029e-02F, 2.92075728e-03F};
  /// (ln(1 + x) - x) / x^2, for -1/4 <= x <= 1/2
  static constexpr float log1p[] = {-5.00000477e-01F, 3.33336174e-01F, -2.49942511e-01F, 1.99744865e-01F,
                                    -1.68035522e-01F, 1.49959579e-01F, -1.22239992e-01F, 5.58585599e-02F};
  /// the same, for 0 <= x <= 1
  static constexpr float wide_log1p[] = {-4.99996901e-01F, 3.33223671e-01F, -2.48661667e-01F, 1.91904590e-01F,
                                         -1.38342857e-01F, 8.01718980e-02F, -3.06684300e-02F, 5.51688951e-03F};
  /// the cube root of 1 + x, for -5/8 <= x <= 2
  static constexpr float cbrt[] = {9.99964058e-01F,  3.33533585e-01F,  -1.09984539e-01F,
                                   5.88011071e-02F,  -4.47151996e-02F, 4.22592387e-02F,
                                   -2.90621407e-02F, 1.06647629e-02F,  -1.55180064e-03F};
  /// erf(x) / x - 1 in x^2, for |x| <= 1
  static constexpr float erf[] = {1.28379166e-01F, -3.76126260e-01F, 1.12836003e-01F, -2.68544443e-02F,
                                  5.18953241e-03F, -8.02081195e-04F, 7.88901089e-05F};
  /// log2 erfc(1 + x), for 0 <= x <= 3
  static constexpr float erf_tail[] = {-2.66841674e+00F, -3.80722427e+00F, -1.21636260e+00F, -5.98728247e-02F,
                                       1.42695168e-02F,  -2.63457699e-03F, 2.67721160e-04F};
  /// (erfc(x) e^(x^2) (1 + 2 x) - 1) / t in t - 1/2, where t = x / (x + 3)
  static constexpr float erfc[] = {5.06016195e-01F,  -1.55451608e+00F, 2.72851944e+00F,  -3.38279033e+00F,
                                   2.94948268e+00F,  -1.52493846e+00F, -3.23650218e-03F, 6.22715294e-01F,
                                   -2.11212367e-01F, -1.79516137e-01F};
  /// (log2 P(X > x) + 1) / x for a standard normal X, for 0 <= x <= 15
  static constexpr float normal_tail[] = {-1.15111423e+00F, -4.59105968e-01F, -5.28576933e-02F, 7.63088698e-03F,
                                          -5.84789086e-04F, -3.47645459e-06F, 3.13335454e-06F,  -1.19529261e-07F};
};

template <>
struct Fits<double> {
  /// (e^x - 1 - x) / x^2, for |x| <= ln 2 / 2
  static constexpr double expm1[] = {0.5,
                                     0.1666666666666667,
                                     0.041666666666666685,
                                     0.008333333333326068,
                                     0.0013888888888875075,
                                     0.00019841269875054958,
                                     2.480158734594794e-05,
                                     2.7557255104263046e-06,
                                     2.7557254152308454e-07,
                                     2.51053397115151e-08,
                                     2.0921192973908273e-09};
  /// (2^x - 1) / x, for |x| <= 1/2
  static constexpr double exp2[] = {0.6931471805599453,     0.2402265069591013,     0.055504108664820126,
                                    0.009618129107594764,   0.001333355814676856,   0.00015403530456398716,
                                    1.5252733496286056e-05, 1.3215435601992116e-06, 1.0178198966353855e-07,
                                    7.073733065575165e-09,  4.434789086910603e-10};
  /// (cosh x - 1) / x^2 in x^2, for |x| <= ln 2 / 2
  static constexpr double cosh[] = {0.5,
                                    0.04166666666666671,
                                    0.001388888888886363,
                                    2.480158736396644e-05,
                                    2.7557241348877913e-07,
                                    2.0924571833308597e-09};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.347
  static constexpr double sinh[] = {0.16666666666666677, 0.00833333333332157, 0.00019841269886314877,
                                    2.7557243985502884e-06, 2.5109125904730208e-08};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.1735
  static constexpr double tanh[] = {-0.3333333333333247, 0.1333333333277758,    -0.05396825277138301,
                                    0.02186936992541392, -0.008857282440218744, 0.003444513752512132};
  /// (x coth(x / 2) - 2) / x^2 in x^2, for |x| <= ln 2 / 2
  static constexpr double coth[] = {0.16666666666666602, -0.0027777777777006495, 6.61375631883919e-05,
                                    -1.653389929915636e-06, 4.1380259884657705e-08};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.786
  static constexpr double sin[] = {-0.1666666666666663,  0.008333333333322038,    -0.00019841269829522007,
                                   2.75573135968231e-06, -2.5050743751251042e-08, 1.5895988720615477e-10};
  /// (cos x - 1) / x^2 in x^2, for |x| <= 0.83
  static constexpr double cos[] = {-0.5,
                                   0.04166666666666632,
                                   -0.0013888888888845508,
                                   2.4801587275809273e-05,
                                   -2.755731103073535e-07,
                                   2.0875325403823984e-09,
                                   -1.1340999881831952e-11};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.83
  static constexpr double tan[] = {0.33333333333333653,   0.13333333333285968,    0.05396825399300252,
                                   0.021869487882127836,  0.008863245794289138,   0.003592023490370577,
                                   0.0014565636521358919, 0.0005864261947429052,  0.0002519576548819434,
                                   6.371598206167078e-05, 0.00010141095274300341, -6.65900452745818e-05,
                                   8.104709196594546e-05, -3.950520843184698e-05, 1.3017538262759967e-05};
  /// (acos(x) / sqrt(1 - x) - pi / 2) / x, for 0 <= x <= 1
  static constexpr double acos[] = {
      -0.21460183660254992,    0.08904862254777446,   -0.05079281452427465,   0.03368128668903619,
      -0.024374330608606137,   0.018672345894403242,  -0.014886689071643961,  0.012219517337090459,
      -0.010238086647677138,   0.008660524503204186,  -0.007257777563336865,  0.0058393639597158695,
      -0.0043194381877008385,  0.0027928338628053196, -0.0014949551814088568, 0.0006236517180296359,
      -0.00018760743772614166, 3.588281088669078e-05, -3.2579198231027055e-06};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 0.5
  static constexpr double asin[] = {0.16666666666665408,  0.07500000000337008,  0.04464285682832707,
                                    0.030381959137230654, 0.022371758040114955, 0.017359704965425632,
                                    0.01388523312687479,  0.012169228646616428, 0.0065278965204091915,
                                    0.01952849103830854,  -0.01622461858659277, 0.031912525720645644};
  /// (f(x) - x) / x^3 in x^2, for |x| <= 1
  static constexpr double atan[] = {
      -0.3333333333333307,    0.19999999999951493,   -0.1428571428257687,    0.11111111007073668,
      -0.09090907003760768,   0.07692279847522991,   -0.06666404119349155,   0.058805281532720716,
      -0.05253519946914637,   0.047223266068538446,  -0.04219189660791293,   0.03664211437279045,
      -0.029904160282963856,  0.02198520128764205,   -0.013900868561712102,  0.0071967093878344615,
      -0.0028850189565758863, 0.0008313555439389844, -0.0001521678122942227, 1.3225739305659299e-05};
  /// the same, for 0 <= x <= 1
  static constexpr double wide_log1p[] = {
      -0.49999999999999534,  0.3333333333324699,    -0.24999999994357336,   0.1999999981113399,
      -0.16666662845420757,  0.14285662909418445,   -0.12499512123189145,   0.11107698037379364,
      -0.0998186486181535,   0.09016025328938555,   -0.08088708602307902,   0.07050764790128236,
      -0.05774271600929326,  0.04259523923366341,   -0.027021527717592204,  0.014034919758966763,
      -0.005644111003156243, 0.0016313991168570095, -0.0002994840485900923, 2.610339753439889e-05};
  /// 2 (atanh x - x) / x^3 in x^2, for |x| <= 1/5
  static constexpr double atanh[] = {0.666666666666666,   0.40000000000055935, 0.2857142855600823,
                                     0.2222222427610408,  0.18181667093589818, 0.15391072280128723,
                                     0.13174264138435599, 0.13838552393715708};
  /// the same, good enough for a float power
  static constexpr double short_atanh[] = {0.666666667102639, 0.3999998464296378, 0.28573182206030756,
                                           0.22135188893817856, 0.20121676381892822};
  /// (2 atanh x - 2 x - 2 x^3 / 3) / x^5 in x^2
  static constexpr double long_atanh[] = {0.39999999999999725, 0.28571428571577184, 0.22222222191274138,
                                          0.18181821523586825, 0.1538440677056751,  0.133411412122906,
                                          0.11592404119427853, 0.12571171874603146};
  /// (2^x - 1) / x, good enough for a float power
  static constexpr double short_exp2[] = {0.6931471805417162,    0.24022651069832113,   0.055504109625663364,
                                          0.009618037600410127,  0.0013333430547385929, 0.00015466926976914015,
                                          1.5315039612187186e-05};
  /// the cube root of 1 + x, for -5/8 <= x <= 2
  static constexpr double cbrt[] = {
      1.000001121290173,   0.3334966031473569,    -0.11120929760656338, 0.05958834207904007,   -0.03877966166639231,
      0.03606682448372865, -0.034843379894599374, 0.021922849491428184, -0.007270977546399981, 0.0009667223311096529};
  /// erf(x) / x - 1 in x^2, for |x| <= 1
  static constexpr double erf[] = {0.12837916709551256,     -0.3761263890318355,     0.11283791670945255,
                                   -0.026866170643276673,   0.00522397760742787,     -0.0008548325989932444,
                                   0.00012055295328146635,  -1.4924744820140713e-05, 1.6447519716356921e-06,
                                   -1.6209192210230475e-07, 1.3723049344435579e-08,  -7.801329475518383e-10};
  /// log2 erfc(1 + x), for 0 <= x <= 5
  static constexpr double erf_tail[] = {-2.6684166967815997,     -3.807225345853586,      -1.216346657687227,
                                        -0.05995999001463757,    0.014475749826632914,    -0.0028535082729037567,
                                        0.0003423752340267111,   3.7937605700055026e-05,  -3.92398709875403e-05,
                                        1.3952914200908837e-05,  -3.0758069628994193e-06, 2.95532083131516e-07,
                                        8.366518984560548e-08,   -4.8162463601711066e-08, 1.2286994024675922e-08,
                                        -1.9025214152475896e-09, 1.7209284714764256e-10,  -7.015961560752249e-12};
  /// (erfc(x) e^(x^2) (1 + 2 x) - 1) / t in t - 1/2, where t = x / (x + 3)
  static constexpr double erfc[] = {
      0.5060161165394593,     -1.5545166575772427,   2.7285349603268636,   -3.3827473814099243,  2.9487375335337864,
      -1.5257613169998727,    0.008896724059186399,  0.6297308532076442,   -0.29245222618201644, -0.21364365807963046,
      0.21191962398040048,    0.08856451051809193,   -0.1365763963316924,  -0.0561266060749369,  0.08822537788390948,
      0.05063487474769848,    -0.054232796167945116, -0.05002816542749126, 0.025683719973660646, 0.04243285775708403,
      -0.0018929316025524342, -0.02142671486950052,  -0.007461788464857145};
  /// ln Gamma(2 + x) / x, for |x| <= 1/2
  static constexpr double lgamma[] = {
      0.42278433509846713,     0.32246703342411326,   -0.06735230105319817,    0.020580808427780335,
      -0.0073855510286640995,  0.0028905103310368986, -0.0011927539121673763,  0.0005096695153455883,
      -0.00022315474732420045, 9.945767443612417e-05, -4.4926390632122064e-05, 2.0505584121604002e-05,
      -9.438190395993957e-06,  4.384732968146313e-06, -2.0459817097137472e-06, 9.19987522414405e-07,
      -4.280910111088596e-07,  2.788022176583461e-07, -1.3614158754316317e-07};
  /// x times what Stirling's formula lacks of ln Gamma(x), in 1 / x^2, for x >= 12
  static constexpr double stirling[] = {0.08333333333333333,    -0.0027777777777744954, 0.0007936507881053948,
                                        -0.0005952346638097472, 0.0008407875429452633,  -0.0017916712354539073};
};

/// Column k is the polynomial in x for f(k * step + x). The last one is f's limit.
struct Pieces {
  float step;
  alignas(64) float coefficients[5][32];
};

inline constexpr Pieces erf_pieces = {
    0.12890625F,
    {{0.00000000e+00F, 1.44653454e-01F, 2.84591436e-01F, 4.15554553e-01F, 5.34123063e-01F, 6.37970567e-01F,
      7.25959837e-01F, 7.98082232e-01F, 8.55271816e-01F, 8.99142087e-01F, 9.31698084e-01F, 9.55070138e-01F,
      9.71302092e-01F, 9.82207716e-01F, 9.89295900e-01F, 9.93752778e-01F, 9.96463776e-01F, 9.98059034e-01F,
      9.98967111e-01F, 9.99467254e-01F, 9.99733686e-01F, 9.99870956e-01F, 9.99939442e-01F, 9.99972463e-01F,
      9.99987841e-01F, 9.99994814e-01F, 9.99997854e-01F, 9.99999166e-01F, 9.99999642e-01F, 9.99999881e-01F,
      9.99999940e-01F, 1.00000000e+00F},
     {1.12837911e+00F, 1.10978353e+00F, 1.05581665e+00F, 9.71640527e-01F, 8.64947140e-01F, 7.44801104e-01F,
      6.20380163e-01F, 4.99852985e-01F, 3.89577150e-01F, 2.93705046e-01F, 2.14188501e-01F, 1.51094139e-01F,
      1.03101686e-01F, 6.80535287e-02F, 4.34512421e-02F, 2.68361587e-02F, 1.60326436e-02F, 9.26523656e-03F,
      5.17934002e-03F, 2.80064996e-03F, 1.46490592e-03F, 7.41185737e-04F, 3.62752762e-04F, 1.71735781e-04F,
      7.86460878e-05F, 3.48385183e-05F, 1.49282341e-05F, 6.18761578e-06F, 2.48087167e-06F, 9.62168883e-07F,
      3.60964293e-07F, 0.00000000e+00F},
     {7.52704500e-06F,  -1.43050402e-01F, -2.72199720e-01F, -3.75750124e-01F, -4.45987672e-01F, -4.80047256e-01F,
      -4.79825139e-01F, -4.51039165e-01F, -4.01751429e-01F, -3.40743810e-01F, -2.76102453e-01F, -2.14246899e-01F,
      -1.59485593e-01F, -1.14043012e-01F, -7.84160942e-02F, -5.18903881e-02F, -3.30674611e-02F, -2.03039981e-02F,
      -1.20177614e-02F, -6.85945526e-03F, -3.77674378e-03F, -2.00643367e-03F, -1.02875673e-03F, -5.09176927e-04F,
      -2.43315269e-04F, -1.12274654e-04F, -5.00339702e-05F, -2.15363198e-05F, -8.95463927e-06F, -3.59696787e-06F,
      -1.39596455e-06F, 0.00000000e+00F},
     {-3.76710713e-01F, -3.57104063e-01F, -3.04750204e-01F, -2.26789594e-01F, -1.34993970e-01F, -4.21631970e-02F,
      4.03218940e-02F,  1.04354545e-01F,  1.45992011e-01F,  1.65342093e-01F,  1.65660590e-01F,  1.52035594e-01F,
      1.30051747e-01F,  1.04732469e-01F,  7.99080953e-02F,  5.80096692e-02F,  4.01910096e-02F,  2.66347956e-02F,
      1.69122871e-02F,  1.03030531e-02F,  6.02838676e-03F,  3.39064095e-03F,  1.83449325e-03F,  9.55347030e-04F,
      4.79108567e-04F,  2.31483209e-04F,  1.07789652e-04F,  4.83887779e-05F,  2.09480077e-05F,  8.74736543e-06F,
      3.52404845e-06F,  0.00000000e+00F},
     {1.45194670e-02F,  6.87949210e-02F,  1.29156694e-01F,  1.68571666e-01F,  1.83110878e-01F,  1.73341677e-01F,
      1.44162223e-01F,  1.03143238e-01F,  5.85787892e-02F,  1.76634341e-02F,  -1.46999685e-02F, -3.63027044e-02F,
      -4.73336987e-02F, -4.96441610e-02F, -4.58749123e-02F, -3.87082398e-02F, -3.03614382e-02F, -2.23682933e-02F,
      -1.55811077e-02F, -1.03078252e-02F, -6.49729464e-03F, -3.91139276e-03F, -2.25298759e-03F, -1.24348362e-03F,
      -6.58381497e-04F, -3.34720360e-04F, -1.63528806e-04F, -7.68246027e-05F, -3.47251043e-05F, -1.51088980e-05F,
      -6.33065565e-06F, 0.00000000e+00F}}};

inline constexpr Pieces normal_tail_pieces = {
    0.1875F,
    {{5.00000000e-01F, 4.25634325e-01F, 3.53830218e-01F, 2.86887705e-01F, 2.26627350e-01F, 1.74250707e-01F,
      1.30294517e-01F, 9.46757421e-02F, 6.68072030e-02F, 4.57536243e-02F, 3.03963628e-02F, 1.95800792e-02F,
      1.22244731e-02F, 7.39460718e-03F, 4.33244836e-03F, 2.45790114e-03F, 1.34989794e-03F, 7.17542134e-04F,
      3.69078363e-04F, 1.83669879e-04F, 8.84172332e-05F, 4.11674337e-05F, 1.85367171e-05F, 8.07093238e-06F,
      3.39766643e-06F, 1.38280996e-06F, 5.44040518e-07F, 2.06896175e-07F, 7.60492114e-08F, 2.70165010e-08F,
      9.27532540e-09F, 0.00000000e+00F},
     {-3.98942262e-01F, -3.91990691e-01F, -3.71854931e-01F, -3.40567499e-01F, -3.01137447e-01F, -2.57073998e-01F,
      -2.11876765e-01F, -1.68593332e-01F, -1.29517734e-01F, -9.60616171e-02F, -6.87863529e-02F, -4.75539342e-02F,
      -3.17396633e-02F, -2.04526633e-02F, -1.27241593e-02F, -7.64257880e-03F, -4.43182234e-03F, -2.48116883e-03F,
      -1.34110206e-03F, -6.99840020e-04F, -3.52587726e-04F, -1.71501117e-04F, -8.05374875e-05F, -3.65140913e-05F,
      -1.59828469e-05F, -6.75427918e-06F, -2.75571938e-06F, -1.08548056e-06F, -4.12800489e-07F, -1.51561636e-07F,
      -5.37241220e-08F, 0.00000000e+00F},
     {-2.04698404e-06F, 3.67493741e-02F, 6.97229356e-02F, 9.57845896e-02F, 1.12926364e-01F, 1.20503068e-01F,
      1.19180202e-01F,  1.10638842e-01F, 9.71378013e-02F, 8.10515806e-02F, 6.44869357e-02F, 4.90398668e-02F,
      3.57071236e-02F,  2.49267835e-02F, 1.67006161e-02F, 1.07475547e-02F, 6.64790533e-03F, 3.95451067e-03F,
      2.26322631e-03F,  1.24667573e-03F, 6.61160913e-04F, 3.37681093e-04F, 1.66132071e-04F, 7.87472236e-05F,
      3.59690166e-05F,  1.58343719e-05F, 6.71910311e-06F, 2.74860645e-06F, 1.08405584e-06F, 4.12259254e-07F,
      1.51184381e-07F,  0.00000000e+00F},
     {6.65996298e-02F,  6.29349649e-02F,  5.31864874e-02F,  3.87642048e-02F,  2.19593644e-02F,  5.22349682e-03F,
      -9.32214409e-03F, -2.02386416e-02F, -2.69185919e-02F, -2.95290649e-02F, -2.88040899e-02F, -2.57700887e-02F,
      -2.14853007e-02F, -1.68490466e-02F, -1.25027653e-02F, -8.81448481e-03F, -5.92118781e-03F, -3.79819819e-03F,
      -2.33033695e-03F, -1.36928179e-03F, -7.71344290e-04F, -4.16916970e-04F, -2.16370579e-04F, -1.07881198e-04F,
      -5.17017033e-05F, -2.38263583e-05F, -1.05623531e-05F, -4.50557263e-06F, -1.84987960e-06F, -7.31217369e-07F,
      -2.78324393e-07F, 0.00000000e+00F},
     {-1.86649989e-03F, -9.09339450e-03F, -1.66041628e-02F, -2.13895403e-02F, -2.28928626e-02F, -2.12431848e-02F,
      -1.71675533e-02F, -1.17255822e-02F, -6.03133207e-03F, -1.00348878e-03F, 2.78208824e-03F,  5.12320455e-03F,
      6.12718752e-03F,  6.09477516e-03F,  5.39754098e-03F,  4.38118493e-03F,  3.30963195e-03F,  2.34811869e-03F,
      1.57393597e-03F,  1.00083463e-03F,  6.05522830e-04F,  3.49351350e-04F,  1.92535226e-04F,  1.01498750e-04F,
      5.12387742e-05F,  2.47917851e-05F,  1.15059120e-05F,  5.12531551e-06F,  2.19246499e-06F,  9.01090743e-07F,
      3.55950760e-07F,  0.00000000e+00F}}};

}  // namespace weft::simd::inline WEFT_ISA

// The relatives of exp.

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE P subtract_ln2(P x, P n) {
  return subtract_multiple(x, n, ln2_high<P>, ln2_low<P>);
}

/// 2^x, for `|x|` up to twice the exponent range.
template <FloatPack P, std::size_t Terms>
WEFT_INLINE P exp2_of_bounded(P x, const typename P::Value (&fit)[Terms]) {
  const P n = round_small(x).value;
  const P r = x - n;
  return scale_by_power_of_two(mul_add(horner(r, fit), r, like<P>(1)), n);
}

template <FloatPack P>
WEFT_INLINE P exp2(P x) {
  const P bound = per_type<P>(160, 1100);
  return exp2_of_bounded(at_most(at_least(x, -bound), bound), Fits<typename P::Value>::exp2);
}

/// `e^x * 2^power` within one ulp, so a result that the type can hold is exact. The power is whole and at most 100.
template <FloatPack P>
WEFT_INLINE P exp_of_twofold(Twofold<P> x, P power) {
  const P bound = per_type<P>(110, 900);
  const P high = at_most(at_least(x.high, -bound), bound);
  const P n = round_product(high, 1 / ln2).value;
  const P low = select(abs(x.high) < bound, x.low, P{});
  const auto [r, r_low] = ordered_sum(subtract_multiple(high, n, ln2_high<P>), subtract_multiple(low, n, ln2_low<P>));
  const auto [linear, linear_low] = ordered_sum(like<P>(1), r);
  const P rest = mul_add(r * r, horner(r, Fits<typename P::Value>::expm1), mul_add(r_low, linear, linear_low));
  return scale_by_power_of_two(linear + barrier(rest), n + power);
}

template <FloatPack P>
WEFT_INLINE P exp10(P x) {
  const auto [high, low] = exact_product(x, like<P>(2.302585092994046));
  return exp_of_twofold<P>({high, mul_add(x, per_type<P>(-3.1975436520781386e-8, -2.1707562233822494e-16), low)}, P{});
}

/// Under this size, x^2 is lost beside x.
template <FloatPack P>
WEFT_INLINE auto is_tiny(P x) {
  return abs(x) < per_type<P>(0x1p-25, 0x1p-54);
}

template <FloatPack P>
WEFT_INLINE P expm1(P x) {
  const P bounded = at_most(at_least(x, like<P>(-40)), per_type<P>(89, 710));
  const SmallInteger<P> n = round_product(bounded, 1 / ln2);
  const P r = subtract_ln2(bounded, n.value);
  const P near_zero = mul_add(r * r, horner(r, Fits<typename P::Value>::expm1), r);
  // Half the result comes first, since 2^n itself may overflow.
  const P half_power = SmallInteger<P>::from_shifted(n.shifted - like<P>(1)).power_of_two();
  const P half = barrier(mul_add(half_power, near_zero, barrier(half_power - like<P>(0.5))));
  return select(is_tiny(x), x, half + half);
}

/// `(e^x + sign * e^-x) / 2` for x >= 0, by the addition theorem on x = n ln 2 + r.
template <FloatPack P>
WEFT_INLINE P hyperbolic(P x, P sign) {
  using Fit = Fits<typename P::Value>;
  x = at_most(x, per_type<P>(89.6, 710.6));
  const P n = round_product(x, 1 / ln2).value;
  const P r = subtract_ln2(x, n);
  // Half the result comes first, since 2^(n - 1) may overflow.
  const P rising = round_small(barrier(n - like<P>(2))).power_of_two();
  const P falling = flip_sign(round_small(barrier(like<P>(-2) - at_most(n, like<P>(60)))).power_of_two(), sign);
  const P even = barrier(rising + falling);
  const P square = r * r;
  const P rest =
      mul_add(barrier(rising - falling), odd_series(r, Fit::sinh), even * (square * horner(square, Fit::cosh)));
  const P half = barrier(even + rest);
  return half + half;
}

template <FloatPack P>
WEFT_INLINE P sinh(P x) {
  return select(is_tiny(x), x, flip_sign(hyperbolic(abs(x), like<P>(-1)), x));
}

template <FloatPack P>
WEFT_INLINE P cosh(P x) {
  return hyperbolic(abs(x), like<P>(1));
}

}  // namespace weft::simd::inline WEFT_ISA

namespace weft::simd::inline WEFT_ISA {

/// AVX-512 picks one of 32 floats for each lane in one instruction.
template <class P>
inline constexpr bool can_pick_pieces = is_single<P>&& vector_bytes == 64;

/// For x >= 0.
template <FloatPack P>
WEFT_INLINE P evaluate_pieces(P x, const Pieces& pieces) {
  const P shift = like<P>(rounding_shift<float>);
  x = at_most(x, like<P>(31 * pieces.step));
  const P shifted = barrier(mul_add(x, like<P>(1 / pieces.step), shift));
  const P offset = subtract_multiple(x, barrier(shifted - shift), double{pieces.step});
  const auto coefficient = [&](int power) WEFT_INLINE_LAMBDA {
    return on_whole_register(shifted, [&](auto raw) WEFT_INLINE_LAMBDA {
      const float* row = pieces.coefficients[power];
      return _mm512_permutex2var_ps(load<float, sizeof(raw) / 4>(row).raw, _mm512_castps_si512(raw),
                                    load<float, sizeof(raw) / 4>(row + 16).raw);
    });
  };
  P sum = coefficient(4);
  WEFT_UNROLL
  for (int power = 3; power >= 0; --power) sum = mul_add(sum, offset, coefficient(power));
  return sum;
}

template <FloatPack P>
WEFT_INLINE P erf(P x) {
  using Fit = Fits<typename P::Value>;
  const P size = abs(x);
  if constexpr (can_pick_pieces<P>) {
    return flip_sign(evaluate_pieces(size, erf_pieces), x);
  } else {
    const P one = like<P>(1);
    const P small = mul_add(size, horner(size * size, Fit::erf), size);
    const P tail = exp2_of_bounded(horner(at_most(size, per_type<P>(4, 6)) - one, Fit::erf_tail), Fit::exp2);
    return flip_sign(select(size > one, one - tail, small), x);
  }
}

template <FloatPack P>
WEFT_INLINE P erfc(P x) {
  const P one = like<P>(1);
  const P size = at_most(abs(x), per_type<P>(11, 28));
  const P t = size / (size + like<P>(3));
  const P scaled = mul_add(t, horner(t - like<P>(0.5), Fits<typename P::Value>::erfc), one);
  const P tail = exp_of_twofold(exact_product(size, -size), P{}) * (scaled / mul_add(size, like<P>(2), one));
  return select(x < P{}, like<P>(2) - tail, tail);
}

/// The chance that a standard normal variable is under x, with a small absolute error.
template <FloatPack P>
WEFT_INLINE P normal_cdf(P x) {
  if constexpr (can_pick_pieces<P>) {
    const P tail = evaluate_pieces(abs(x), normal_tail_pieces);
    return select(x < P{}, tail, like<P>(1) - tail);
  } else if constexpr (is_single<P>) {
    const P size = at_most(abs(x), like<P>(15));
    const P tail =
        exp2_of_bounded(mul_add(horner(size, Fits<float>::normal_tail), size, like<P>(-1)), Fits<float>::exp2);
    return select(x < P{}, tail, like<P>(1) - tail);
  } else {
    return mul_add(erf(x * like<P>(0.7071067811865476)), like<P>(0.5), like<P>(0.5));
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/log.hpp


namespace weft::simd::inline WEFT_ISA {

/// `mantissa * 2^exponent`, with the mantissa in [3/4, 3/2).
template <FloatPack P>
struct Factored {
  P mantissa;
  P exponent;
};

// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/// The exponent of 0 is -inf and that of inf is inf. For a NaN or a negative number it is NaN.
template <FloatPack P>
WEFT_INLINE Factored<P> factor(P x) {
#if WEFT_VECTOR_BYTES == 64
  const auto exponent_of = [](auto raw) WEFT_INLINE_LAMBDA {
    if constexpr (is_single<P>) {
      return _mm512_getexp_ps(raw);
    } else {
      return _mm512_getexp_pd(raw);
    }
  };
  const P mantissa = on_whole_register(x, [](auto raw) WEFT_INLINE_LAMBDA {
    constexpr auto positive_or_nan = static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan);
    if constexpr (is_single<P>) {
      return _mm512_maskz_getmant_ps(0xFFFF, raw, _MM_MANT_NORM_p75_1p5, positive_or_nan);
    } else {
      return _mm512_maskz_getmant_pd(0xFF, raw, _MM_MANT_NORM_p75_1p5, positive_or_nan);
    }
  });
  return {mantissa, on_whole_register(x, exponent_of) - on_whole_register(mantissa, exponent_of)};
#else
  const auto subnormal = x < like<P>((LimitsOf<P>::min)());
  const auto bits = raw_bits(x * select(subnormal, like<P>(0x1p60), like<P>(1)));
  const auto biased = (bits + (raw_bits(like<P>(1)) - raw_bits(like<P>(0.75)))) >> mantissa_bits<P>;
  const P shift = like<P>(rounding_shift<typename P::Value>);
  const P bias = shift + like<P>(exponent_bias<P>);
  const P exponent = from_bits<P>(raw_bits(shift) + biased) - select(subnormal, bias + like<P>(60), bias);
  const P special = select(x == P{}, -infinity<P>(), select(x < P{}, not_a_number<P>(), x));
  return {from_bits<P>(bits - ((biased - exponent_bias<P>) << mantissa_bits<P>)),
          select((x > P{}) & (x < infinity<P>()), exponent, special)};
#endif
}

#pragma GCC diagnostic pop

/// ln(1 + f), for f in [-1/4, 1/2].
template <FloatPack P>
WEFT_INLINE P log1p_near_zero(P f) {
  if constexpr (is_single<P>) {
    return mul_add(f * f, horner(f, Fits<float>::log1p), f);
  } else {  // it is 2 atanh s, and 2 s is f - s f
    const P s = f / (f + like<P>(2));
    const P square = s * s;
    return mul_add(s, mul_add(square, horner(square, Fits<double>::atanh), -f), f);
  }
}

template <FloatPack P>
WEFT_INLINE P log(P x) {
  const auto [mantissa, exponent] = factor(x);
  return mul_add(exponent, like<P>(ln2), log1p_near_zero(barrier(mantissa - like<P>(1))));
}

/// ln x to about 65 bits, for double lanes.
template <FloatPack P>
WEFT_INLINE Twofold<P> log_as_twofold(P x) {
  const P one = like<P>(1);
  const auto [mantissa, exponent] = factor(x);
  // ln(1 + f) is 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f). Those two terms need twice the precision.
  const P f = barrier(mantissa - one);
  const Twofold<P> divisor = ordered_sum(like<P>(2), f);
  const P s = barrier(f / divisor.high);
  const Twofold<P> back = exact_product(s, divisor.high);
  const P twice_s_low = mul_add(-s, divisor.low, barrier(f - back.high) - back.low) * (one - s);
  const auto [z, z_low] = exact_product(s, s);
  const auto [cube, cube_low] = exact_product(z, s);
  const Twofold<P> second = exact_product(cube, like<P>(2.0 / 3));
  P rest = mul_add(mul_add(z_low, s, cube_low), like<P>(2.0 / 3), second.low);
  rest = mul_add(twice_s_low, mul_add(z, z + one, one), rest);
  rest = mul_add(cube, mul_add(z, horner(z, Fits<double>::long_atanh), like<P>(0x1p-53 / 3)), rest);

  const Twofold<P> leading = ordered_sum(exponent * like<P>(ln2_high<P>), s + s);
  const Twofold<P> sum = ordered_sum(leading.high, second.high);
  const auto [high, low] = ordered_sum(sum.high, mul_add(exponent, like<P>(ln2_low<P>), leading.low + sum.low + rest));
  return {select(abs(exponent) < infinity<P>(), high, exponent), low};
}

template <FloatPack P>
WEFT_INLINE P log2(P x) {
  const auto [mantissa, exponent] = factor(x);
  return mul_add(log1p_near_zero(barrier(mantissa - like<P>(1))), like<P>(1 / ln2), exponent);
}

/// log10(2) comes in two parts, so that powers of ten give whole numbers.
template <FloatPack P>
WEFT_INLINE P log10(P x) {
  const auto [mantissa, exponent] = factor(x);
  const P rest = mul_add(log1p_near_zero(barrier(mantissa - like<P>(1))), like<P>(0.4342944819032518),
                         exponent * like<P>(4.605038981195214e-6));
  return mul_add(exponent, like<P>(0x1.344p-2), barrier(rest));
}

template <FloatPack P>
WEFT_INLINE P log1p(P x) {
  const P sum = barrier(x + like<P>(1));
  const auto [mantissa, exponent] = factor(sum);
  // What the sum lost, scaled like the mantissa. It no longer matters where the bounds bite.
  const P lost = barrier(at_most(x, like<P>(0x1p60)) - barrier(at_most(sum, like<P>(0x1p60)) - like<P>(1)));
  const P scale = round_small(-at_least(at_most(exponent, like<P>(60)), like<P>(-60))).power_of_two();
  const P f = mul_add(lost, scale, barrier(mantissa - like<P>(1)));
  return copysign(mul_add(exponent, like<P>(ln2), log1p_near_zero(f)), x);
}

// Past `huge_argument`, x + sqrt(x^2 + 1) and x + sqrt(x^2 - 1) are 2 x, and x^2 might overflow.
inline constexpr double huge_argument = 0x1p60;

template <FloatPack P>
WEFT_INLINE P asinh(P x) {
  const P one = like<P>(1);
  const P size = abs(x);
  const auto huge = size > like<P>(huge_argument);
  const P excess = size * size / (one + sqrt(mul_add(size, size, one)));
  return flip_sign(log1p(size + select(huge, P{}, excess)) + select(huge, like<P>(ln2), P{}), x);
}

template <FloatPack P>
WEFT_INLINE P acosh(P x) {
  const P t = barrier(x - like<P>(1));
  const auto huge = x > like<P>(huge_argument);
  const P result = log1p(t + select(huge, P{}, sqrt(mul_add(t, t, t + t)))) + select(huge, like<P>(ln2), P{});
  return select(t < P{}, not_a_number<P>(), result);
}

template <FloatPack P>
WEFT_INLINE P atanh(P x) {
  const P size = abs(x);
  const P result = log1p((size + size) / (like<P>(1) - size)) * like<P>(0.5);
  return select(size > like<P>(1), not_a_number<P>(), flip_sign(result, x));
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/logistic.hpp


// With x = n ln 2 + r and t = tanh(r / 2), e^x is 2^n (1 + t) / (1 - t). That quotient merges with the one in tanh and
// sigmoid, and t needs half the terms that e^r would.

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE P tanh(P x) {
  const P one = like<P>(1);
  const P bound = per_type<P>(10, 20);
  x = at_most(at_least(x, -bound), bound);
  const SmallInteger<P> n = round_product(x, 2 / ln2);
  P t;
  if constexpr (is_single<P> && has_fma) {  // the result flattens faster than the error of a short ln 2 grows
    const P r = subtract_multiple(x, n.value, ln2 / 2);
    const P minus_square = mul_add(r, -r, P{});  // unlike a plain product, it leads to t = -0.0 for r = -0.0
    constexpr const auto& fit = Fits<float>::short_tanh;
    t = mul_add(r * minus_square, polynomial(minus_square, -fit[0], fit[1]), r);
  } else {
    const P r = subtract_multiple(x, n.value, ln2_high<P> / 2, ln2_low<P> / 2);
    t = copysign(odd_series(r, Fits<typename P::Value>::tanh), r);
  }
  const P below = -barrier(one - n.power_of_two());  // -0.0 for n = 0, which keeps the sign of a zero x
  const P above = barrier(one + n.power_of_two());
  return mul_add(above, t, below) / mul_add(below, t, above);
}

template <FloatPack P>
WEFT_INLINE P sigmoid(P x) {
  x = at_most(at_least(x, per_type<P>(-105, -747)), per_type<P>(20, 40));
  const P n = round_product(x, 1 / ln2).value;
  const P r = subtract_ln2(x, n);
  const P square = r * r;
  const P r_over_t = mul_add(square, horner(square, Fits<typename P::Value>::coth), like<P>(2));
  const P rising = scale_by_power_of_two(r_over_t + r, n);
  return rising / (rising + barrier(r_over_t - r));
}

/// ln(1 + e^x).
template <FloatPack P>
WEFT_INLINE P softplus(P x) {
  const P small = exp(-abs(x));
  return at_least(x, P{}) + mul_add(small * small, horner(small, Fits<typename P::Value>::wide_log1p), small);
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/roots.hpp


namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE P rsqrt(P x) {
  if constexpr (is_single<P> && vector_bytes == 64) {  // one Newton step from 14 bits
    const P guess =
        on_whole_register(x, [](auto raw) WEFT_INLINE_LAMBDA { return _mm512_maskz_rsqrt14_ps(0xFFFF, raw); });
    const P error = mul_add(x * guess, -guess, like<P>(1));
    return select(is_nan(error), guess, mul_add(guess * like<P>(0.5), error, guess));
  } else {
    return like<P>(1) / sqrt(x);
  }
}

template <FloatPack P>
WEFT_INLINE P cbrt(P x) {
  const auto [mantissa, exponent] = factor(abs(x));
  const SmallInteger<P> third = round_product(exponent, 1.0 / 3);
  const P reduced = mantissa * round_small(subtract_multiple(exponent, third.value, 3.0)).power_of_two();
  const auto newton_step = [&](P root) WEFT_INLINE_LAMBDA {
    return mul_add(reduced / (root * root) - root, like<P>(1.0 / 3), root);
  };
  P root = newton_step(horner(reduced - like<P>(1), Fits<typename P::Value>::cbrt));
  if constexpr (!is_single<P>) root = newton_step(root);
  return select(abs(exponent) < infinity<P>(), flip_sign(root * third.power_of_two(), x), x);
}

template <FloatPack P>
WEFT_INLINE P hypot(P x, P y) {
  // Scaling by a power of two keeps the squares in range.
  const P large = per_type<P>(0x1p40, 0x1p400);
  const P up = per_type<P>(0x1p90, 0x1p600);
  const P one = like<P>(1);
  const P size = abs(x) + abs(y);
  const P scale = select(size > large, one / up, select(size < one / large, up, one));
  const P unscale = select(size > large, up, select(size < one / large, one / up, one));
  const P a = x * scale;
  const P b = y * scale;
  return select((abs(x) == infinity<P>()) | (abs(y) == infinity<P>()), infinity<P>(),
                sqrt(mul_add(a, a, b * b)) * unscale);
}

}  // namespace weft::simd::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

struct Abs : Elementwise {
  static constexpr std::string_view name = "abs";
  static constexpr Signs sign(DType type, Signs x) {
    const Sign from_negative = is_floating(type) ? Sign::positive : Sign::non_zero;  // the lowest integer stays
    return {for_classes(x.sign, [=](Sign c) { return c == Sign::negative ? from_negative : c; }), is_floating(type)};
  }
  WEFT_INLINE auto operator()(auto x) const { return simd::abs(x); }
};

// Sign rules that several functions share.

constexpr Signs any_sign(Signs /*x*/) { return {}; }
constexpr Signs never_negative(Signs /*x*/) { return {Sign::non_negative, true}; }
constexpr Signs same_sign_or_zero(Signs x) { return x.sign | Sign::zero; }
constexpr Signs sign_of_root(Signs x) { return {x.sign & Sign::non_negative, x.sign_bit_clear}; }
constexpr Signs sign_of_exponential(Signs x) {
  return {may_be(x.sign, Sign::negative) ? Sign::non_negative : Sign::positive, true};
}
/// -0.0 gives -inf, and inf gives 0.
constexpr Signs sign_of_inverse_root(Signs x) {
  return may_be(x.sign, Sign::zero) && !x.sign_bit_clear ? Signs{} : never_negative(x);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <Expr X>
WEFT_INLINE auto abs(X&& x) {
  return detail::elementwise(detail::Abs{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA

/// Defines the operator `Name` and `weft::function`, which apply `simd::function` and turn integers into floats.
#define WEFT_UNARY_MATH(Name, function, cycles, sign_rule)                        \
  namespace detail::inline WEFT_ISA {                                             \
  struct Name : FloatingElementwise {                                             \
    static constexpr std::string_view name = #function;                           \
    static constexpr int cost = cycles;                                           \
    static constexpr Signs sign(DType /*type*/, Signs x) { return sign_rule(x); } \
    WEFT_INLINE auto operator()(auto x) const { return simd::function(x); }       \
  };                                                                              \
  }                                                                               \
  inline namespace WEFT_ISA {                                                     \
  template <Expr X>                                                               \
  WEFT_INLINE auto function(X&& x) {                                              \
    return detail::elementwise(detail::Name{}, std::forward<X>(x));               \
  }                                                                               \
  }

WEFT_UNARY_MATH(Sqrt, sqrt, 8, sign_of_root)
WEFT_UNARY_MATH(Rsqrt, rsqrt, 6, sign_of_inverse_root)
WEFT_UNARY_MATH(Exp, exp, 6, sign_of_exponential)
WEFT_UNARY_MATH(Log, log, 7, any_sign)
WEFT_UNARY_MATH(Tanh, tanh, 6, same_sign_or_zero)
WEFT_UNARY_MATH(Erf, erf, 7, same_sign_or_zero)
WEFT_UNARY_MATH(Sigmoid, sigmoid, 7, never_negative)

}  // namespace weft

// ---- weft/ops/reshape.hpp

#include <cstddef>
#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
struct Reshape : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "reshape";
  Shape<Rank> wanted;

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  Dims shape(const Dims& x) const { return checked_reshape(x, wanted); }
  bool operator==(const Reshape&) const = default;
};

/// The same elements if strides can express the shape, else a copy.
template <std::size_t Rank, IsStrided X>
auto reshape_strided(const X& x, const Shape<Rank>& shape) {
  using T = value_t<X>;
  constexpr bool frozen = Keeps<X, FrozenTag>;
  using Result = std::conditional_t<frozen, Constant<T, Rank>, Slice<ElementOf<const X>, Rank>>;
  if (const auto layout = x.layout().reshape(shape)) return derive_as<Result>(x, *layout);
  const Shape<Rank> extents = checked_reshape(x.shape(), shape).template fixed<Rank>();
  HeapStorage<T, Rank> dense(extents);
  copy<T>(array_of(dense.data, x.shape()), array_of(x));
  if constexpr (frozen) {
    return freeze(std::move(dense.buffer), dense.data, extents);
  } else {
    return Result(std::move(dense.buffer), dense.data, extents, row_major_strides(extents));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The same elements in row-major order under another shape, in which one extent may be -1.
/// On a tensor it gives a slice; a strided one is copied if no strides can express the shape.
template <Expr X, std::size_t Rank = 0>
auto reshape(X&& x, const Shape<Rank>& shape) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!detail::Derivable<X> || detail::SmallSlice<X>) {
    return detail::make_node(detail::Reshape<Rank>{{}, shape}, std::forward<X>(x));
  } else if constexpr (detail::IsStrided<X>) {
    return detail::reshape_strided(x, shape);
  } else {
    return detail::derive<Dims::filled(Rank, dyn)>(x, Layout(detail::checked_reshape(x.shape(), shape)));
  }
}
template <Expr X, std::size_t Rank>
auto reshape(X&& x, const Extent (&shape)[Rank]) {
  return weft::reshape(std::forward<X>(x), detail::to_shape(shape));
}

/// All elements along one axis.
template <Expr X>
auto flatten(X&& x) {
  return weft::reshape(std::forward<X>(x), {-1});
}

}  // namespace WEFT_ISA
}  // namespace weft

namespace weft {

struct NormOptions {
  double eps = 1e-5;
};

namespace detail::inline WEFT_ISA {

/// Its operands are x, mean, variance, gamma and beta. The last two may be scalars.
template <Format Channels>
struct BatchNorm : Operator {
  static constexpr OpKind kind = OpKind::composite;
  static constexpr std::string_view name = "batch_norm";
  double eps = NormOptions{}.eps;

  static constexpr bool fits(const Dims& x, const Dims& parameter) {
    return parameter.size() == 0 || may_equal(parameter[0], x[channel_axis(Channels, x.size())]);
  }

  template <class... Parameters>
  static constexpr Dims extents(const Dims& x, const Parameters&... /*parameters*/) {
    return x;
  }

  template <class... Parameters>
  Dims shape(const Dims& x, const Parameters&... parameters) const {
    if (!(eps >= 0)) fail(name, "eps must not be negative, but is ", eps);
    for (const Dims& parameter : {parameters...}) {
      if (!fits(x, parameter)) fail(name, "parameter ", parameter, " does not have one value for each channel of ", x);
    }
    return x;
  }

  /// The mean goes first, so that data far from zero keeps its digits. Reshaping the scale computes it only once.
  template <class X>
  auto expand(X x, auto mean, auto variance, auto gamma, auto beta) const {
    const auto per_channel = []<class P>(P parameter) {
      constexpr std::size_t rank = rank_v<X> - channel_axis(Channels, rank_v<X>);
      if constexpr (rank_v<P> == 0) {
        return parameter;
      } else {
        Shape<rank> shape = Dims::filled(rank, 1).template fixed<rank>();
        shape[0] = parameter.shape()[0];
        return weft::reshape(std::move(parameter), shape);
      }
    };
    auto scale = per_channel(std::move(gamma) / weft::sqrt(std::move(variance) + eps));
    return (std::move(x) - per_channel(std::move(mean))) * std::move(scale) + per_channel(std::move(beta));
  }

  void fields(auto& field) {
    field.fixed("axis", Channels == Format::channels_last ? -1 : 1);
    field("eps", eps);
  }
  bool operator==(const BatchNorm&) const = default;
};

template <class P>
concept ChannelParameter = Number<P> || rank_v<P>
== 1;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta` for each channel, as in inference. Gamma and beta may be numbers.
template <Format Channels = channels_first, Expr X, Expr Mean, Expr Variance, Operand Gamma, Operand Beta>
auto batch_norm(X&& x, Mean&& mean, Variance&& variance, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  using Op = detail::BatchNorm<Channels>;
  using detail::ChannelParameter;
  constexpr DType type = detail::promoted_type<X, Mean, Variance, Gamma, Beta>();
  if constexpr (detail::AnyInvalid<X, Mean, Variance, Gamma, Beta>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>) || !is_floating(type)) {
    static_assert(detail::never<X>,
                  "weft::batch_norm: the elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (rank_v<X> < 2 || !(ChannelParameter<Mean> && ChannelParameter<Variance> &&
                                          ChannelParameter<Gamma> && ChannelParameter<Beta>)) {
    static_assert(
        detail::never<X>,
        "weft::batch_norm: the ranks do not fit; give the input a batch and a channel axis, and each parameter rank 1");
    return Invalid{};
  } else if constexpr (!Op::fits(extents_v<X>, extents_v<Mean>) || !Op::fits(extents_v<X>, extents_v<Variance>) ||
                       !Op::fits(extents_v<X>, detail::operand_extents<Gamma>) ||
                       !Op::fits(extents_v<X>, detail::operand_extents<Beta>)) {
    static_assert(detail::never<X>,
                  "weft::batch_norm: a parameter has another static extent than the channel axis; give it one value "
                  "for each channel");
    return Invalid{};
  } else {
    using Real = TypeOf<computed_in(type)>;
    return detail::converting_node<type, computed_in(type)>(
        Op{{}, options.eps}, std::forward<X>(x), std::forward<Mean>(mean), std::forward<Variance>(variance),
        detail::hold_operand<Real>(Op::name, std::forward<Gamma>(gamma)),
        detail::hold_operand<Real>(Op::name, std::forward<Beta>(beta)));
  }
}

/// With gamma 1 and beta 0.
template <Format Channels = channels_first, Expr X, Expr Mean, Expr Variance>
auto batch_norm(X&& x, Mean&& mean, Variance&& variance, NormOptions options = {}) {
  return weft::batch_norm<Channels>(std::forward<X>(x), std::forward<Mean>(mean), std::forward<Variance>(variance), 1,
                                    0, options);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/bounds.hpp

#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

struct Maximum : Elementwise {
  static constexpr std::string_view name = "maximum";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs b) {
    return {for_classes(a.sign, b.sign, [](Sign x, Sign y) { return x > y ? x : y; }),
            a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return simd::maximum(a, b); }
};

struct Minimum : Elementwise {
  static constexpr std::string_view name = "minimum";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs b) {
    return {for_classes(a.sign, b.sign, [](Sign x, Sign y) { return x < y ? x : y; }),
            a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto a, auto b) const { return simd::minimum(a, b); }
};

struct Clamp : Elementwise {
  static constexpr std::string_view name = "clamp";
  static constexpr Signs sign(DType type, Signs x, Signs low, Signs high) {
    return Minimum::sign(type, Maximum::sign(type, x, low), high);
  }
  WEFT_INLINE auto operator()(auto x, auto low, auto high) const { return simd::minimum(simd::maximum(x, low), high); }
};

struct Relu : Elementwise {
  static constexpr std::string_view name = "relu";
  static constexpr Signs sign(DType type, Signs x) { return Maximum::sign(type, x, {Sign::zero, true}); }
  WEFT_INLINE auto operator()(auto x) const { return simd::at_least(x, decltype(x){}); }
};

template <class Bound>
concept ClampBound = Operand<Bound> || std::same_as<std::remove_cvref_t<Bound>, None>;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// NaN if either is NaN.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto maximum(A&& a, B&& b) {
  return detail::elementwise(detail::Maximum{}, std::forward<A>(a), std::forward<B>(b));
}

/// NaN if either is NaN.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto minimum(A&& a, B&& b) {
  return detail::elementwise(detail::Minimum{}, std::forward<A>(a), std::forward<B>(b));
}

/// The lower bound applies first. One of the bounds may be `weft::none`.
template <Expr X, detail::ClampBound Low, detail::ClampBound High>
WEFT_INLINE auto clamp(X&& x, Low&& low, High&& high) {
  if constexpr (Operand<Low> && Operand<High>) {
    return detail::elementwise(detail::Clamp{}, std::forward<X>(x), std::forward<Low>(low), std::forward<High>(high));
  } else if constexpr (Operand<Low>) {
    return weft::maximum(std::forward<X>(x), std::forward<Low>(low));
  } else if constexpr (Operand<High>) {
    return weft::minimum(std::forward<X>(x), std::forward<High>(high));
  } else {
    static_assert(detail::never<X>, "weft::clamp: both bounds are none; give at least one");
    return Invalid{};
  }
}

/// `x < 0 ? 0 : x`, so NaN stays.
template <Expr X>
WEFT_INLINE auto relu(X&& x) {
  return detail::elementwise(detail::Relu{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/cmath.hpp

#include <string_view>
#include <utility>


// ---- weft/simd/math/gamma.hpp


// ---- weft/simd/math/rounding.hpp


// Rounding to whole numbers. Every result keeps its argument's sign, zero too.

namespace weft::simd::inline WEFT_ISA {

#if defined(__aarch64__)
// xsimd rounds through integers there, and loses the sign of -0.0.
#define WEFT_NATIVE_ROUNDING(xsimd_name, neon_name, x)    \
  via_xsimd(                                              \
      [](auto batch) WEFT_INLINE_LAMBDA {                 \
        if constexpr (is_single<P>) {                     \
          return decltype(batch)(neon_name##_f32(batch)); \
        } else {                                          \
          return decltype(batch)(neon_name##_f64(batch)); \
        }                                                 \
      },                                                  \
      x)
#elif defined(__SSE4_1__)
#define WEFT_NATIVE_ROUNDING(xsimd_name, neon_name, x) \
  via_xsimd([](auto batch) WEFT_INLINE_LAMBDA { return xsimd::xsimd_name(batch); }, x)
#endif

#ifdef WEFT_NATIVE_ROUNDING

template <FloatPack P>
WEFT_INLINE P roundeven(P x) {
  return WEFT_NATIVE_ROUNDING(nearbyint, vrndnq, x);
}

template <FloatPack P>
WEFT_INLINE P floor(P x) {
  return WEFT_NATIVE_ROUNDING(floor, vrndmq, x);
}

template <FloatPack P>
WEFT_INLINE P ceil(P x) {
  return WEFT_NATIVE_ROUNDING(ceil, vrndpq, x);
}

template <FloatPack P>
WEFT_INLINE P trunc(P x) {
  return WEFT_NATIVE_ROUNDING(trunc, vrndq, x);
}

#undef WEFT_NATIVE_ROUNDING
#else

template <FloatPack P>
WEFT_INLINE P roundeven(P x) {
  const P all_whole = per_type<P>(0x1p23, 0x1p52);
  const P shift = select(abs(x) < all_whole, all_whole, P{});
  return flip_sign(barrier(abs(x) + shift) - shift, x);
}

template <FloatPack P>
WEFT_INLINE P floor(P x) {
  const P nearest = roundeven(x);
  return nearest - select(nearest > x, like<P>(1), P{});
}

template <FloatPack P>
WEFT_INLINE P ceil(P x) {
  return -floor(-x);
}

template <FloatPack P>
WEFT_INLINE P trunc(P x) {
  return flip_sign(floor(abs(x)), x);
}

#endif

/// Ties go away from zero. Adding a whole half would carry the number just under it up to 1.
template <FloatPack P>
WEFT_INLINE P round(P x) {
  return trunc(x + flip_sign(per_type<P>(0.5 - 0x1p-25, 0.5 - 0x1p-54), x));
}

/// What `trunc` drops.
template <FloatPack P>
WEFT_INLINE P fractional_part(P x) {
  return copysign(select(abs(x) == infinity<P>(), P{}, x - trunc(x)), x);
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/trigonometric.hpp


namespace weft::simd::inline WEFT_ISA {

/// `x = turns * pi / 2 + rest`. The `huge` lanes would need more digits of pi, and go to the C library.
template <FloatPack P>
struct QuarterTurns {
  typename BitsOf<P>::Raw turns;
  P rest;
  typename P::Truth huge;
};

/// For x >= 0.
template <FloatPack P>
WEFT_INLINE QuarterTurns<P> quarter_turns(P x) {
  const SmallInteger<P> n = round_product(x, 2 / pi);
  P rest;
  if constexpr (has_fma && is_single<P>) {
    rest = subtract_multiple(x, n.value, 0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50);
  } else if constexpr (has_fma) {
    rest = subtract_multiple(x, n.value, 0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110);
  } else if constexpr (is_single<P>) {
    const auto subtract = [](auto wide, auto count) WEFT_INLINE_LAMBDA {
      return subtract_multiple(wide, count, 0x1.921fb544p+0, 0x1.0b4611a626331p-34);
    };
    rest = in_double(subtract, x, n.value);
  } else {
    rest = subtract_multiple(x, n.value, 0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69);
  }
  return {n.low_bits(), rest, x > (has_fma ? per_type<P>(0x1p20, 0x1p36) : per_type<P>(0x1p18, 0x1p20))};
}

/// sin(turns * pi / 2 + rest).
template <FloatPack P>
WEFT_INLINE P sine_of_turns(typename BitsOf<P>::Raw turns, P rest) {
  using Fit = Fits<typename P::Value>;
  const P square = rest * rest;
  const P sine = mul_add(rest * square, horner(square, Fit::sin), rest);
  const P cosine = mul_add(square, horner(square, Fit::cos), like<P>(1));
  const P second_half = from_bits<P>(turns << (8 * sizeof(typename P::Value) - 2));
  return flip_sign(select(P::Truth::of((turns & 1U) != 0), cosine, sine), second_half);
}

template <FloatPack P>
WEFT_INLINE P sin(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const auto scalar = [](double value) { return __builtin_sin(value); };
  return patch_lanes(huge, flip_sign(sine_of_turns(turns, rest), x), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P cos(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const auto scalar = [](double value) { return __builtin_cos(value); };
  return patch_lanes(huge, sine_of_turns(turns + 1U, rest), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P tan(P x) {
  const auto [turns, rest, huge] = quarter_turns(abs(x));
  const P tangent = odd_series(rest, Fits<typename P::Value>::tan);
  const P result = select(P::Truth::of((turns & 1U) != 0), like<P>(-1) / tangent, tangent);
  const auto scalar = [](double value) { return __builtin_tan(value); };
  return patch_lanes(huge, flip_sign(result, x), scalar, x);
}

template <FloatPack P>
WEFT_INLINE P asin(P x) {
  // Above 1/2 it is pi / 2 - 2 asin(sqrt((1 - x) / 2)).
  const P half = like<P>(0.5);
  const P size = abs(x);
  const auto small = size < half;
  const P square = select(small, size * size, mul_add(size, -half, half));
  const P reduced = select(small, size, sqrt(square));
  const P angle = mul_add(reduced * square, horner(square, Fits<typename P::Value>::asin), reduced);
  return flip_sign(select(small, angle, mul_add(angle, like<P>(-2), like<P>(pi / 2))), x);
}

template <FloatPack P>
WEFT_INLINE P acos(P x) {
  const P size = abs(x);
  const P angle = sqrt(like<P>(1) - size) * mul_add(horner(size, Fits<typename P::Value>::acos), size, like<P>(pi / 2));
  return select(x < P{}, like<P>(pi) - angle, angle);
}

/// The angle of a slope in [0, 1], or where `steep`, of its inverse.
template <FloatPack P>
WEFT_INLINE P angle_of_slope(P slope, typename P::Truth steep) {
  const P angle = odd_series(slope, Fits<typename P::Value>::atan);
  return select(steep, like<P>(pi / 2) - angle, angle);
}

template <FloatPack P>
WEFT_INLINE P atan(P x) {
  const P size = abs(x);
  const auto steep = size > like<P>(1);
  return flip_sign(angle_of_slope(select(steep, like<P>(1) / size, size), steep), x);
}

template <FloatPack P>
WEFT_INLINE P atan2(P y, P x) {
  const P rise = abs(y);
  const P run = abs(x);
  const auto steep = rise > run;
  const P slope = select(steep, run, rise) / select(steep, rise, run);
  const P equal_slope = select(rise == P{}, P{}, like<P>(1));  // also for 0 / 0 and inf / inf
  const P angle = angle_of_slope(select(rise == run, equal_slope, slope), steep);
  return flip_sign(select(has_sign_bit(x), like<P>(pi) - angle, angle), y);
}

}  // namespace weft::simd::inline WEFT_ISA

// Both functions work in double. From 12 on they use Stirling's series, under that the recurrence towards 2, and up to
// -1/2 the reflection Gamma(-x) Gamma(x) = -pi / (x sin(pi x)). They are too long to gain from inlining.

namespace weft::simd::inline WEFT_ISA {

inline constexpr int stirling_from = 12;
inline constexpr double half_ln_two_pi = 0.9189385332046728;

/// `Gamma(x) = e^logarithm * above / below`.
template <FloatPack P>
struct Recurrence {
  P logarithm;
  P above;
  P below;
};

template <FloatPack P>
WEFT_INLINE Recurrence<P> recur_towards_two(P x) {
  const P one = like<P>(1);
  const P n = round_small(x).value;
  const P t = barrier(x - n);
  P above = one;
  WEFT_UNROLL
  for (int step = 1; step <= stirling_from - 2; ++step) {
    above = above * select(n >= like<P>(step + 2), x - like<P>(step), one);
  }
  const P below = select(n > one, one, select(n == one, x, x * (x + one)));
  return {t * horner(t, Fits<double>::lgamma), above, below};
}

template <FloatPack P>
WEFT_INLINE P stirling_series(P x) {
  const P inverse = like<P>(1) / x;
  return inverse * horner(inverse * inverse, Fits<double>::stirling);
}

/// `-x sin(pi x) / pi`, which is exactly 0 at whole numbers.
template <FloatPack P>
WEFT_INLINE P reflection_divisor(P x) {
  const P within_period = x - like<P>(2) * trunc(x * like<P>(0.5));
  const SmallInteger<P> n = round_product(within_period, 2.0);
  const P sine = sine_of_turns(n.low_bits(), subtract_multiple(within_period, n.value, 0.5) * like<P>(pi));
  return x * sine * like<P>(-1 / pi);
}

template <FloatPack P>
WEFT_NOINLINE P lgamma(P x) {
  if constexpr (is_single<P>) {
    return in_double([](auto wide) WEFT_INLINE_LAMBDA { return lgamma(wide); }, x);
  } else {
    const auto reflected = x <= like<P>(-0.5);
    const P size = select(reflected, -x, x);
    const auto large = size >= like<P>(stirling_from);
    const auto [logarithm, above, below] = recur_towards_two(size);
    const P log_of_factor = log(select(large, size, abs(above * below)));
    const P stirling =
        mul_add(size - like<P>(0.5), log_of_factor - like<P>(1), stirling_series(size) + like<P>(half_ln_two_pi - 0.5));
    const P result = select(large, stirling, logarithm + select(size > like<P>(2), log_of_factor, -log_of_factor));
    if (!any_true(reflected)) return result;
    const P mirrored = select(trunc(x) == x, infinity<P>(), -log(abs(reflection_divisor(x))) - result);
    return select(reflected, mirrored, result);
  }
}

template <FloatPack P>
WEFT_NOINLINE P tgamma(P x) {
  if constexpr (is_single<P>) {
    return in_double([](auto wide) WEFT_INLINE_LAMBDA { return tgamma(wide); }, x);
  } else {
    const P one = like<P>(1);
    const auto reflected = x <= like<P>(-0.5);
    const P size = at_most(select(reflected, -x, x), like<P>(200));
    const auto large = size >= like<P>(stirling_from);
    const Recurrence<P> small = recur_towards_two(size);
    const P above = select(large, one, small.above);
    const P below = select(large, one, small.below);

    const Twofold<P> log_of_size = log_as_twofold(size);
    const Twofold<P> product = exact_product(size - like<P>(0.5), log_of_size.high);
    const Twofold<P> leading = ordered_sum(product.high, -size);
    const Twofold<P> sum = ordered_sum(leading.high, like<P>(half_ln_two_pi));
    const P rest = mul_add(size - like<P>(0.5), log_of_size.low, product.low + leading.low + sum.low);
    const Twofold<P> stirling = ordered_sum(sum.high, rest + stirling_series(size));

    // A reflected result is scaled up meanwhile, since its power of e underflows before it does.
    const P sign = select(reflected, -one, one);
    const P power = exp_of_twofold<P>(
        {select(large, stirling.high, small.logarithm) * sign, select(large, stirling.low, P{}) * sign},
        select(reflected, like<P>(64), P{}));
    if (!any_true(reflected)) return power * above / below;
    const P mirrored = barrier(power * below / (above * reflection_divisor(x))) * like<P>(0x1p-64);
    return select(reflected, select(trunc(x) == x, not_a_number<P>(), mirrored), power * above / below);
  }
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/pow.hpp

#include <concepts>
#include <cstddef>
#include <type_traits>


namespace weft::simd::inline WEFT_ISA {

/// e^(y ln x). The product multiplies the logarithm's error by up to 745, so that carries extra digits.
template <FloatPack P>
WEFT_INLINE P power_of_magnitude(P x, P y) {
  if constexpr (is_single<P>) {
    const auto power = []<class Wide>(Wide f, Wide exponent, Wide times) WEFT_INLINE_LAMBDA {
      const Wide s = f / (f + like<Wide>(2));
      const Wide square = s * s;
      const Wide log_over_s = mul_add(square, horner(square, Fits<double>::short_atanh), like<Wide>(2));
      const Wide product = mul_add(s * like<Wide>(1 / ln2), log_over_s, exponent) * times;
      return exp2_of_bounded(at_most(at_least(product, like<Wide>(-200)), like<Wide>(200)), Fits<double>::short_exp2);
    };
    const auto [mantissa, exponent] = factor(x);
    return in_double(power, mantissa - like<P>(1), exponent, y);
  } else {
    const Twofold<P> logarithm = log_as_twofold(x);
    const auto [high, low] = exact_product(logarithm.high, y);
    return exp_of_twofold<P>({high, mul_add(logarithm.low, y, low)}, P{});
  }
}

template <FloatPack P>
WEFT_INLINE P pow(P x, P y) {
  const P one = like<P>(1);
  if (!any_true(y != like<P>(2))) return x * x;
  const P half = y * like<P>(0.5);
  const auto whole = trunc(y) == y;
  const auto odd = whole & (trunc(half) != half);
  P result = select((abs(x) == one) | (y == P{}), one, power_of_magnitude(abs(x), y));
  result = select(odd, flip_sign(result, x), result);
  result = select((x < P{}) & (x > -infinity<P>()) & (!whole), not_a_number<P>(), result);
  return select(y == like<P>(2), x * x, result);
}

/// Wraps. A negative power is 0, except of 1 and -1.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> pow(Pack<T, N> base, Pack<T, N> exponent) {
  using P = Pack<T, N>;
  P result = like<P>(1);
  if constexpr (std::is_signed_v<T>) {
    result = select((exponent < P{}) & (abs(base) != result), P{}, result);
    exponent = select(exponent < P{}, P{exponent.raw & 1}, exponent);
  }
  for (; any_true(exponent != P{}); exponent.raw >>= 1) {
    result = select(P{exponent.raw & 1} != P{}, result * base, result);
    base = base * base;
  }
  return result;
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/remainder.hpp


namespace weft::simd::inline WEFT_ISA {

struct ScalarFmod {
  float operator()(float x, float y) const { return __builtin_fmodf(x, y); }
  double operator()(double x, double y) const { return __builtin_fmod(x, y); }
};

/// Exact, with the sign of x. Only a quotient with more digits than the type goes to the C library.
template <FloatPack P>
WEFT_INLINE P fmod(P x, P y) {
  const P a = abs(x);
  const P b = abs(y);
  const P quotient = trunc(a / b);
  auto rare = (quotient >= per_type<P>(0x1p24, 0x1p53)) & (b > P{});
  P rest;
  if constexpr (has_fma) {
    rest = mul_add(-quotient, b, a);
  } else {
    const auto [high, low] = exact_product(quotient, b);
    rest = barrier(a - high) - low;
    rare = rare | (a > per_type<P>(0x1p110, 0x1p990));
  }
  rest = select(rest < P{}, rest + b, rest);  // the division may have rounded up to a whole number
#ifdef __FAST_MATH__
  rest = select(rest >= b, rest - b, rest);  // an approximate division may also fall short of one
#endif
  return patch_lanes(rare, select(a < b, x, flip_sign(rest, x)), ScalarFmod{}, x, y);
}

/// `x - n y` for the nearest whole n, the even one on a tie.
template <FloatPack P>
WEFT_INLINE P remainder(P x, P y) {
  const P b = abs(y);
  const P even_rest = fmod(abs(x), b + b);
  const P odd_rest = barrier(even_rest - b);
  const P rounded_up = select(odd_rest + odd_rest >= b, odd_rest - b, odd_rest);
  return flip_sign(select(even_rest + even_rest > b, rounded_up, even_rest), x);
}

}  // namespace weft::simd::inline WEFT_ISA

// ---- weft/simd/math/representation.hpp

#include <cmath>
#include <cstddef>
#include <cstdint>


// Functions of a float's exponent and mantissa. All are exact.

namespace weft::simd::inline WEFT_ISA {

template <FloatPack P>
WEFT_INLINE auto is_finite_and_not_zero(P x) {
  return (x != P{}) & (abs(x) < infinity<P>());
}

template <FloatPack P>
WEFT_INLINE P logb(P x) {
  const auto [mantissa, exponent] = factor(abs(x));
  return exponent - select(mantissa < like<P>(1), like<P>(1), P{});
}

template <FloatPack P>
WEFT_INLINE Pack<std::int32_t, P::size> ilogb(P x) {
  using Whole32 = Pack<std::int32_t, P::size>;
  return select(x == P{}, like<Whole32>(FP_ILOGB0),
                select(is_nan(x), like<Whole32>(FP_ILOGBNAN), saturate<std::int32_t>(logb(x))));
}

template <FloatPack P>
WEFT_INLINE P frexp_fraction(P x) {
  const P mantissa = factor(abs(x)).mantissa;
  const P fraction = select(mantissa < like<P>(1), mantissa, mantissa * like<P>(0.5));
  return select(is_finite_and_not_zero(x), flip_sign(fraction, x), x);
}

template <FloatPack P>
WEFT_INLINE Pack<std::int32_t, P::size> frexp_exponent(P x) {
  return convert_in_range<std::int32_t>(select(is_finite_and_not_zero(x), logb(x) + like<P>(1), P{}));
}

/// `x * 2^power`, for any whole power.
template <FloatPack P>
WEFT_INLINE P ldexp(P x, P power) {
  const auto [mantissa, exponent] = factor(abs(x));
  const P bound = per_type<P>(160, 1100);
  const P scaled = scale_by_power_of_two(mantissa, at_most(at_least(exponent + power, -bound), bound));
  return select(is_finite_and_not_zero(x), flip_sign(scaled, x), x);
}

/// The neighbour of `x` among the values of T, which may be a 16-bit float held in float lanes.
template <class T, FloatPack P>
WEFT_INLINE P nextafter(P x, P target) {
  using Bits = Pack<UnsignedOfSize<sizeof(T)>, P::size>;
  const P start = select(x == P{}, copysign(x, target), x);
  const Bits step = select(flip_sign(target, start) < abs(start), like<Bits>(-1), like<Bits>(1));
  const Bits bits = bits_as<typename Bits::Value>(to_stored<T>(start)) + step;
  return select(is_nan(x) | is_nan(target), x + target,
                select(x == target, target, from_stored<T>(bits_as<Stored<T>>(bits))));
}

}  // namespace weft::simd::inline WEFT_ISA

// The C maths functions from floats to a float, under their C names and with C's special values.

namespace weft {

WEFT_UNARY_MATH(Sin, sin, 10, any_sign)
WEFT_UNARY_MATH(Cos, cos, 10, any_sign)
WEFT_UNARY_MATH(Tan, tan, 12, any_sign)
WEFT_UNARY_MATH(Asin, asin, 9, same_sign_or_zero)
WEFT_UNARY_MATH(Acos, acos, 7, never_negative)
WEFT_UNARY_MATH(Atan, atan, 8, same_sign_or_zero)
WEFT_UNARY_MATH(Sinh, sinh, 14, same_sign_or_zero)
WEFT_UNARY_MATH(Cosh, cosh, 12, never_negative)
WEFT_UNARY_MATH(Asinh, asinh, 28, same_sign_or_zero)
WEFT_UNARY_MATH(Acosh, acosh, 24, never_negative)
WEFT_UNARY_MATH(Atanh, atanh, 20, same_sign_or_zero)
WEFT_UNARY_MATH(Exp2, exp2, 6, sign_of_exponential)
WEFT_UNARY_MATH(Exp10, exp10, 14, sign_of_exponential)
WEFT_UNARY_MATH(Expm1, expm1, 9, same_sign_or_zero)
WEFT_UNARY_MATH(Log2, log2, 7, any_sign)
WEFT_UNARY_MATH(Log10, log10, 8, any_sign)
WEFT_UNARY_MATH(Log1p, log1p, 14, same_sign_or_zero)
WEFT_UNARY_MATH(Logb, logb, 3, any_sign)
WEFT_UNARY_MATH(Cbrt, cbrt, 16, same_sign_or_zero)
WEFT_UNARY_MATH(Erfc, erfc, 24, never_negative)
WEFT_UNARY_MATH(Tgamma, tgamma, 200, any_sign)
WEFT_UNARY_MATH(Lgamma, lgamma, 100, any_sign)
WEFT_UNARY_MATH(Trunc, trunc, 1, same_sign_or_zero)
WEFT_UNARY_MATH(Round, round, 2, same_sign_or_zero)
WEFT_UNARY_MATH(RoundEven, roundeven, 1, same_sign_or_zero)

namespace detail::inline WEFT_ISA {

struct Fabs : Abs {
  static constexpr std::string_view name = "fabs";
  static constexpr DType input(DType promoted) { return floating(promoted); }
};

struct Pow : Elementwise {
  static constexpr std::string_view name = "pow";
  static constexpr int cost = 36;
  static constexpr Signs sign(DType type, Signs base, Signs /*exponent*/) {
    return is_floating(type) && base.sign_bit_clear ? never_negative(base) : Signs{};
  }
  WEFT_INLINE auto operator()(auto base, auto exponent) const { return simd::pow(base, exponent); }
};

struct Fma : FloatingElementwise {
  static constexpr std::string_view name = "fma";
  WEFT_INLINE auto operator()(auto a, auto b, auto c) const { return simd::fma(a, b, c); }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <Expr X>
WEFT_INLINE auto fabs(X&& x) {
  return detail::elementwise(detail::Fabs{}, std::forward<X>(x));
}

/// Ties go to even.
template <Expr X>
WEFT_INLINE auto rint(X&& x) {
  return weft::roundeven(std::forward<X>(x));
}

/// Ties go to even.
template <Expr X>
WEFT_INLINE auto nearbyint(X&& x) {
  return weft::roundeven(std::forward<X>(x));
}

/// Integers stay integers and wrap. Their negative powers are 0, except those of 1 and -1.
template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto pow(A&& base, B&& exponent) {
  return detail::elementwise(detail::Pow{}, std::forward<A>(base), std::forward<B>(exponent));
}

/// `a * b + c` with one rounding, on every processor.
template <class A, class B, detail::TensorOperands<A, B> C>
WEFT_INLINE auto fma(A&& a, B&& b, C&& c) {
  return detail::elementwise(detail::Fma{}, std::forward<A>(a), std::forward<B>(b), std::forward<C>(c));
}

}  // namespace WEFT_ISA

/// Like WEFT_UNARY_MATH. The result is `value` on packs `a` and `b`, and has the signs `signs` of theirs.
#define WEFT_BINARY_MATH(Name, function, cycles, signs, value)                                                        \
  namespace detail::inline WEFT_ISA {                                                                                 \
  struct Name : FloatingElementwise {                                                                                 \
    static constexpr std::string_view name = #function;                                                               \
    static constexpr int cost = cycles;                                                                               \
    static constexpr Signs sign(DType /*type*/, [[maybe_unused]] Signs a, [[maybe_unused]] Signs b) { return signs; } \
    template <class P>                                                                                                \
    WEFT_INLINE P operator()(P a, P b) const {                                                                        \
      return value;                                                                                                   \
    }                                                                                                                 \
  };                                                                                                                  \
  }                                                                                                                   \
  inline namespace WEFT_ISA {                                                                                         \
  template <class A, detail::TensorOperands<A> B>                                                                     \
  WEFT_INLINE auto function(A&& a, B&& b) {                                                                           \
    return detail::elementwise(detail::Name{}, std::forward<A>(a), std::forward<B>(b));                               \
  }                                                                                                                   \
  }

WEFT_BINARY_MATH(Atan2, atan2, 14, any_sign(a), simd::atan2(a, b))
WEFT_BINARY_MATH(Hypot, hypot, 10, never_negative(a), simd::hypot(a, b))
WEFT_BINARY_MATH(Fmod, fmod, 8, same_sign_or_zero(a), simd::fmod(a, b))
WEFT_BINARY_MATH(NearestRemainder, remainder, 12, any_sign(a), simd::remainder(a, b))
WEFT_BINARY_MATH(CopySign, copysign, 1, any_sign(a), simd::copysign(a, b))
WEFT_BINARY_MATH(Fdim, fdim, 2, never_negative(a), simd::select(a <= b, P{}, a - b))
// These two skip a NaN, so the result may be either operand.
WEFT_BINARY_MATH(Fmax, fmax, 2, a.sign | b.sign, simd::select(simd::is_nan(a), b, simd::at_least(a, b)))
WEFT_BINARY_MATH(Fmin, fmin, 2, a.sign | b.sign, simd::select(simd::is_nan(a), b, simd::at_most(a, b)))

#undef WEFT_BINARY_MATH

}  // namespace weft

// ---- weft/ops/cmath_parts.hpp

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>


// The C maths functions that take a float apart, put one together, or turn it into an integer.

namespace weft {
namespace detail::inline WEFT_ISA {

struct Ilogb : FloatingElementwise {
  static constexpr std::string_view name = "ilogb";
  static constexpr int cost = 6;
  static constexpr DType result(DType /*input*/) { return DType::int32; }
  WEFT_INLINE auto operator()(auto x) const { return simd::ilogb(x); }
};

struct FrexpFraction : FloatingElementwise {
  static constexpr std::string_view name = "frexp_fraction";
  static constexpr int cost = 3;
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  WEFT_INLINE auto operator()(auto x) const { return simd::frexp_fraction(x); }
};

struct FrexpExponent : FloatingElementwise {
  static constexpr std::string_view name = "frexp_exponent";
  static constexpr int cost = 4;
  static constexpr DType result(DType /*input*/) { return DType::int32; }
  WEFT_INLINE auto operator()(auto x) const { return simd::frexp_exponent(x); }
};

struct ModfFraction : FloatingElementwise {
  static constexpr std::string_view name = "modf_fraction";
  static constexpr int cost = 2;
  static constexpr Signs sign(DType /*type*/, Signs x) { return same_sign_or_zero(x); }
  WEFT_INLINE auto operator()(auto x) const { return simd::fractional_part(x); }
};

struct Ldexp : FloatingElementwise {
  static constexpr std::string_view name = "ldexp";
  static constexpr int cost = 6;
  static constexpr Signs sign(DType /*type*/, Signs x, Signs /*power*/) { return same_sign_or_zero(x); }
  WEFT_INLINE auto operator()(auto x, auto power) const { return simd::ldexp(x, power); }
};

/// It names the type because a 16-bit float's neighbour is not that of the float which holds it. `void` stands
/// for the type of the lanes.
template <class T>
struct NextAfter : FloatingElementwise {
  static constexpr std::string_view name = "nextafter";
  static constexpr int cost = 5;
  template <class P>
  WEFT_INLINE P operator()(P x, P target) const {
    return simd::nextafter<std::conditional_t<std::is_void_v<T>, typename P::Value, T>>(x, target);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Ties go away from zero. Like `cast`, it saturates and turns NaN into 0.
template <Expr X>
WEFT_INLINE auto lround(X&& x) {
  return weft::cast<std::int64_t>(weft::round(std::forward<X>(x)));
}

/// Ties go to even. Like `cast`, it saturates and turns NaN into 0.
template <Expr X>
WEFT_INLINE auto lrint(X&& x) {
  return weft::cast<std::int64_t>(weft::roundeven(std::forward<X>(x)));
}

template <Expr X>
WEFT_INLINE auto ilogb(X&& x) {
  return detail::elementwise(detail::Ilogb{}, std::forward<X>(x));
}

/// The fraction in [1/2, 1) and the int32 exponent.
template <Expr X>
auto frexp(X&& x) {
  auto fraction = detail::elementwise(detail::FrexpFraction{}, x);
  return std::pair{std::move(fraction), detail::elementwise(detail::FrexpExponent{}, std::forward<X>(x))};
}

/// The fractional and the whole part, both with the sign of x.
template <Expr X>
auto modf(X&& x) {
  auto fraction = detail::elementwise(detail::ModfFraction{}, x);
  return std::pair{std::move(fraction), weft::trunc(std::forward<X>(x))};
}

/// `x * 2^power` for an integer power, rounded once.
template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto ldexp(X&& x, Power&& power) {
  constexpr DType type = floating(detail::promoted_type<X>());
  if constexpr (detail::AnyInvalid<X, Power>) {
    return Invalid{};
  } else if constexpr (is_floating(detail::promoted_type<Power>())) {
    static_assert(detail::never<X>, "weft::ldexp: the power must be an integer; convert it with weft::cast<int>");
    return Invalid{};
  } else if constexpr (is_short_float(type) && Expr<X>) {  // it could not hold every power that matters
    return weft::cast<TypeOf<type>>(
        detail::elementwise(detail::Ldexp{}, weft::cast<float>(std::forward<X>(x)), std::forward<Power>(power)));
  } else if constexpr (Expr<X>) {  // the power takes no part in promotion
    return detail::elementwise(detail::Ldexp{}, detail::as_type<type>(std::forward<X>(x)), std::forward<Power>(power));
  } else {
    return detail::elementwise(detail::Ldexp{}, std::forward<X>(x), weft::cast<float>(std::forward<Power>(power)));
  }
}

template <class X, detail::TensorOperands<X> Target>
WEFT_INLINE auto nextafter(X&& x, Target&& target) {
  constexpr DType type = floating(detail::promoted_type<X, Target>());
  using T = TypeOf<type == DType::invalid ? DType::float32 : type>;  // `elementwise` reports the former
  return detail::elementwise(detail::NextAfter<T>{}, std::forward<X>(x), std::forward<Target>(target));
}

// C has further names for wider integers and for long double.

template <Expr X>
WEFT_INLINE auto llround(X&& x) {
  return weft::lround(std::forward<X>(x));
}

template <Expr X>
WEFT_INLINE auto llrint(X&& x) {
  return weft::lrint(std::forward<X>(x));
}

template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto scalbn(X&& x, Power&& power) {
  return weft::ldexp(std::forward<X>(x), std::forward<Power>(power));
}

template <class X, detail::TensorOperands<X> Power>
WEFT_INLINE auto scalbln(X&& x, Power&& power) {
  return weft::ldexp(std::forward<X>(x), std::forward<Power>(power));
}

template <class X, detail::TensorOperands<X> Target>
WEFT_INLINE auto nexttoward(X&& x, Target&& target) {
  return weft::nextafter(std::forward<X>(x), std::forward<Target>(target));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/concat.hpp

#include <bit>
#include <cstddef>
#include <iterator>
#include <new>
#include <span>
#include <string_view>
#include <utility>


// ---- weft/kernels/concat.hpp

#include <cstddef>
#include <span>


// ---- weft/kernels/runs.hpp

#include <cstddef>
#include <cstdint>
#include <type_traits>


// What kernels that write their result in contiguous runs have in common.

namespace weft::detail::inline WEFT_ISA {

/// The hardware's prefetcher does not run far enough ahead of a loop that only moves or checks.
WEFT_INLINE void prefetch_ahead(const void* address) {
  simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(address) + 2048);
}

/// `to` is apart from `from`, or the same. `Streaming` says that what follows `from` will be read next.
template <bool Streaming = false, class U>
WEFT_INLINE void copy_run(U* to, const U* from, Index length) {
  constexpr Index n = simd::lanes<U>;
  if (length <= n) {
    if (length > 0) simd::store(to, simd::load<U>(from, length), length);
    return;
  }
  // The first and last vectors overlap the others, so that those can be stored aligned.
  const auto move = [=](Index first) WEFT_INLINE_LAMBDA { simd::store(to + first, simd::load(from + first)); };
  move(0);
  const auto misalignment = static_cast<Index>(reinterpret_cast<std::uintptr_t>(to) / sizeof(U) % n);
  WEFT_PRAGMA(GCC unroll 2)
  for (Index first = n - misalignment; first < length - n; first += n) {
    if constexpr (Streaming) prefetch_ahead(from + first);
    move(first);
  }
  move(length - n);
}

template <class U>
WEFT_INLINE void fill_run(U* to, U value, Index length) {
  simd::for_each_vector<simd::lanes<U>>(
      length, [=](Index first, auto count) WEFT_INLINE_LAMBDA { simd::store(to + first, simd::splat(value), count); });
}

/// Elements as the unsigned integers of their size, which is all that moving them needs.
template <class T>
WEFT_INLINE auto* as_bits(T* elements) {
  using U = simd::UnsignedOfSize<sizeof(T)>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const U, U>*>(elements);
}

/// Calls `visit(group, first_row, end_row)` on the rows in [begin, end), which count through groups of `height`.
template <class Visit>
WEFT_INLINE void for_each_row_group(Index begin, Index end, Index height, Visit visit) {
  for (Index group = begin / height; group * height < end; ++group) {
    visit(group, greater(0, begin - group * height), lesser(height, end - group * height));
  }
}

/// The product of the extents in [first, last).
template <std::size_t Rank>
WEFT_INLINE Index count_between(const Shape<Rank>& shape, std::size_t first, std::size_t last = Rank) {
  Index count = 1;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) count *= axis >= first && axis < last ? shape[axis] : 1;
  return count;
}

/// Whether the axes from `first` on form one contiguous run.
inline bool has_runs(const Array& array, std::size_t first) {
  Index length = 1;
  for (std::size_t axis = array.rank(); axis-- > first; length *= array.shape()[axis]) {
    if (array.shape()[axis] != 1 && array.strides()[axis] != length) return false;
  }
  return true;
}

/// Calls `kernel(out, x)` on arrays whose axes from `first` on are contiguous, by way of copies where they are not.
template <class U, class Kernel>
void with_runs(const Array& out, const Array& x, std::size_t first, const Kernel& kernel) {
  Scratch scratch;
  const bool direct = has_runs(out, first);
  const Array& result = direct ? out : temporary(scratch, out.type, out.shape());
  kernel(result, has_runs(x, first) ? x : dense_in_order<U>(scratch, x, natural_order(x.rank())));
  if (!direct) copy<U>(out, result);
}

/// Rough cycles to copy or fill the array.
inline double copy_cycles(const Array& array) { return static_cast<double>(array.count() * array.element_size()) / 16; }

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/slab.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// A dense, padded copy of part of an input. In it every tap of a window is at a fixed offset, with no border to test.
template <class T>
class Slab {
 public:
  /// `conversion` makes a T of each element of the input.
  Slab(T* memory, const Dims& shape, T padding = 0, const Formula& conversion = identity_formula<T>)
      : array_(array_of(memory, shape)), conversion_(conversion), padding_(padding) {}

  /// Sets element `i` to `from[start + i * step]`, or to the padding where that lies outside.
  WEFT_NOINLINE void load(const Array& from, const Dims& start, const Dims& step) {
    Layout source = from.layout;
    Layout inside = array_.layout;
    for (std::size_t axis = 0; axis < inside.rank(); ++axis) {
      const auto first_from = [&](Index bound) {
        return lesser(array_.shape()[axis], ceil_div(greater(0, bound - start[axis]), step[axis]));
      };
      const Index first = first_from(0);
      inside.shape[axis] = source.shape[axis] = first_from(from.shape()[axis]) - first;
      inside.offset += first * inside.strides[axis];
      if (source.shape[axis] > 0) source.offset += (start[axis] + first * step[axis]) * source.strides[axis];
      if (source.shape[axis] > 1) source.strides[axis] *= step[axis];
    }
    // The padding from the last load is still there if the inside has not moved.
    if (!(inside == inside_) && inside.count() != array_.count()) fill<T>(array_, padding_);
    inside_ = inside;
    const Array part = from.with(source);
    map(array_.with(inside), {conversion_, {&part, 1}, dtype_v<T>});
  }

 private:
  Array array_;
  Layout inside_;
  Formula conversion_;
  T padding_;
};

/// A slab of this size stays in L2 beside a block of weights.
inline constexpr Index slab_bytes = 192 * 1024;

/// Entry `number` along the first axis.
inline Array entry_of(const Array& array, Index number) {
  const std::size_t rank = array.rank();
  return array.with(
      Layout::unchecked(array.shape().part(1, rank), array.strides().part(1, rank), number * array.strides()[0]));
}

/// `count` positions from `first` along `axis`.
inline Array narrow(const Array& array, std::size_t axis, Index first, Index count) {
  Layout layout = array.layout;
  layout.shape[axis] = count;
  layout.offset = first * layout.strides[axis];
  return array.with(layout);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Up to this many columns of one element each are joined in registers.
inline constexpr Index most_interleaved = 4;

/// Takes one element from each part in turn. There are at least N rows.
template <Index Ways, Index N, class U>
void interleave_parts(U* to, const Array* parts, Index first_row, Index rows) {
  const U* from[Ways];
  for (Index way = 0; way < Ways; ++way) from[way] = parts[way].as<const U>() + first_row;
  for_each_overlapping<N>(rows, [&](Index row) WEFT_INLINE_LAMBDA {
    simd::Pack<U, N> ways[Ways];
    WEFT_UNROLL
    for (Index way = 0; way < Ways; ++way) ways[way] = simd::load<U, N>(from[way] + row);
    simd::store_interleaved(to + (first_row + row) * Ways, ways);
  });
}

/// For dense arrays, which are matrices of `rows` rows that lie side by side in `out`.
template <class U>
void concat_rows(const Array& out, std::span<const Array> parts, std::size_t axis, Index rows) {
  constexpr Index n = lesser(simd::lanes<U>, 16);
  const Index unit = out.shape().part(axis + 1, out.rank()).product();
  const Index width = out.shape()[axis] * unit;
  bool single_columns = width >= 2 && width <= most_interleaved;
  for (const Array& part : parts) single_columns &= part.shape()[axis] * unit == 1;
  // All parts of a block are written while its lines are still cached.
  const Index block = greater(1, 65536 / (width * Index{sizeof(U)}));
  parallel_for(rows, copy_cycles(out), [&](Index begin, Index end) {
    if (single_columns && end - begin >= n) {
      const auto interleave =
          width == 2 ? interleave_parts<2, n, U> : (width == 3 ? interleave_parts<3, n, U> : interleave_parts<4, n, U>);
      return interleave(out.as<U>(), parts.data(), begin, end - begin);
    }
    for (Index row = begin; row < end; row += block) {
      U* to = out.as<U>() + row * width;
      for (const Array& part : parts) {
        const Index cols = part.shape()[axis] * unit;
        const U* from = part.as<const U>() + row * cols;
        for (Index line = 0; line < lesser(block, end - row); ++line)
          copy_run<true>(to + line * width, from + line * cols, cols);
        to += cols;
      }
    }
  });
}

/// Writes `parts` one after another along `axis`.
template <std::size_t Bytes>
WEFT_NOINLINE void concat_arrays(const Array& out, std::span<const Array> parts, std::size_t axis) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  bool dense = out.layout.is_contiguous();
  for (const Array& part : parts) dense &= part.layout.is_contiguous();
  const Index rows = out.shape().part(0, axis).product();
  if (dense && rows >= threads_for(copy_cycles(out))) return concat_rows<U>(out, parts, axis, rows);
  Index first = 0;
  for (const Array& part : parts) {
    copy<U>(narrow(out, axis, first, part.shape()[axis]), part);
    first += part.shape()[axis];
  }
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

/// `concat`, or with `Stacks`, `stack`. `Known` holds the axis if the type says which it is.
template <bool Stacks, AxisSet Known = unknown_axes>
struct Concat : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Stacks ? "stack" : "concat";
  static constexpr bool runs_dense = true;
  std::size_t axis;

  template <class... Parts>
  static constexpr Signs sign(DType /*type*/, Parts... parts) {
    return {(parts.sign | ...), (parts.sign_bit_clear && ...)};
  }

  /// A part's shape or strides in the result's axes.
  WEFT_INLINE static constexpr Dims placed(Dims part, std::size_t along) {
    if constexpr (Stacks) {
      part.push_back(1);
      for (std::size_t place = part.size() - 1; place > along; --place) std::swap(part[place], part[place - 1]);
    }
    return part;
  }

  /// Extends `joined` by a part. False if they differ outside the axis, or the sum overflows.
  WEFT_INLINE static constexpr bool extend(Dims& joined, const Dims& next, std::size_t along) {
    const Dims part = placed(next, along);
    bool fits = true;
    for (std::size_t place = 0; place < part.size(); ++place) {
      Index& extent = joined[place];
      if (place != along) {
        fits &= may_equal(extent, part[place]);
        extent = greater(extent, part[place]);
      } else if (extent == dyn || part[place] == dyn) {
        extent = dyn;
      } else {
        fits &= !__builtin_add_overflow(extent, part[place], &extent);
      }
    }
    return fits;
  }

  template <class... Rest>
  static constexpr bool may_fit(const Dims& first, const Rest&... rest) {
    if constexpr (Known == unknown_axes) {
      return true;
    } else {
      [[maybe_unused]] Dims joined = placed(first, std::countr_zero(Known));
      return (extend(joined, rest, std::countr_zero(Known)) && ...);
    }
  }

  template <class... Rest>
  static constexpr Dims extents(const Dims& first, const Rest&... rest) {
    if constexpr (Known == unknown_axes) {
      return Dims::filled(first.size() + (Stacks ? 1 : 0), dyn);
    } else {
      Dims joined = placed(first, std::countr_zero(Known));
      (extend(joined, rest, std::countr_zero(Known)), ...);
      return joined;
    }
  }

  WEFT_INLINE void add(Dims& joined, const Dims& first, const Dims& part) const {
    if (!extend(joined, part, axis)) fail(name, "shapes ", first, " and ", part, " cannot be joined along axis ", axis);
  }

  template <class... Rest>
  WEFT_INLINE Dims shape(const Dims& first, const Rest&... rest) const {
    Dims joined = placed(first, axis);
    (add(joined, first, rest), ...);
    check_size(name, joined, 1);
    return joined;
  }

  Array placed(const Array& part) const {
    return {part.data, part.type, Layout::unchecked(placed(part.shape(), axis), placed(part.strides(), axis))};
  }

  template <class T, class... Parts>
  void run(const Array& out, const Parts&... parts) const {
    const Array arrays[] = {placed(parts)...};
    concat_arrays<sizeof(T)>(out, arrays, axis);
  }

  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const auto&... parts) const {
    const Index rows = count_between(shape, 0, axis);
    const Index width = count_between(shape, axis);
    if (width <= most_interleaved) return false;
    const auto append = [&](const auto& part) WEFT_INLINE_LAMBDA {
      const Index cols = count_between(part.shape(), axis);
      for (Index row = 0; row < rows; ++row)
        copy_run(as_bits(out + row * width), as_bits(part.data() + row * cols), cols);
      out += cols;
    };
    (append(parts), ...);
    return true;
  }

  void fields(auto& field) { field("axis", axis); }
  bool operator==(const Concat&) const = default;
};

template <bool Stacks, class First, class... Rest>
constexpr bool check_joined_ranks() {
  constexpr bool ok = ((rank_v<Rest> == rank_v<First>)&&...) && rank_v<First> != (Stacks ? max_rank : 0);
  static_assert(ok,
                "weft: concat and stack need tensors of one rank, and a result of 1 to 8 axes; match the ranks with "
                "weft::unsqueeze or weft::reshape");
  return ok;
}

template <bool Stacks, class Axis, class First, class... Rest>
auto join(const Axis& axis, First&& first, Rest&&... rest) {
  constexpr DType type = promoted_type<First, Rest...>();
  constexpr std::size_t rank = rank_v<First> + (Stacks ? 1 : 0);
  if constexpr (AnyInvalid<First, Rest...>) {
    return Invalid{};
  } else if constexpr (!check_joined_ranks<Stacks, First, Rest...>()) {
    return Invalid{};
  } else if constexpr (!check_axes<Axis, rank>()) {
    return Invalid{};
  } else if constexpr (type == DType::invalid) {
    static_assert(never<First>, "weft: a signed type and uint64 have no common type; convert one with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!Concat<Stacks, AxesOf<Axis, rank>::known>::may_fit(extents_v<First>, extents_v<Rest>...)) {
    static_assert(never<First>,
                  "weft: concat and stack need equal static extents on the other axes; check the axis, or slice or pad "
                  "an operand");
    return Invalid{};
  } else {
    using Op = Concat<Stacks, AxesOf<Axis, rank>::known>;
    const auto along = static_cast<std::size_t>(std::countr_zero(AxesOf<Axis, rank>::set(Op::name, axis)));
    return make_node(Op{{}, along}, as_type<type>(std::forward<First>(first)),
                     as_type<type>(std::forward<Rest>(rest))...);
  }
}

template <class Argument>
concept OneAxis = AxesOf<Argument, max_rank>::count == 1;

/// A vector, span or array of tensors or slices.
template <class List>
concept TensorList = requires(const List& list) {
  std::size(list);
  requires InMemory<decltype(*std::begin(list))> || is_traced<std::remove_cvref_t<decltype(*std::begin(list))>>;
};

/// A node has a fixed number of operands, so a list is joined at once.
template <bool Stacks, class List>
auto join_list(const List& list, Index axis) {
  using Part = decltype(*std::begin(list));
  using Op = Concat<Stacks>;
  constexpr std::size_t rank = rank_v<Part> + (Stacks ? 1 : 0);
  if (std::size(list) == 0) fail(Op::name, "needs at least one tensor");
  if constexpr (!check_joined_ranks<Stacks, Part>()) {
    return Invalid{};
  } else if constexpr (is_traced<std::remove_cvref_t<Part>>) {
    return record_list<value_t<Part>, rank>(Op{{}, checked_axis(Op::name, axis, rank)}, list);
  } else {
    const Op op{{}, checked_axis(Op::name, axis, rank)};
    const Dims first = std::begin(list)->shape();
    Dims shape = Op::placed(first, op.axis);
    shape[op.axis] = 0;
    Scratch scratch;
    auto* parts = scratch.take<Array>(static_cast<Index>(std::size(list)));
    std::size_t count = 0;
    for (const auto& part : list) {
      op.add(shape, first, part.shape());
      new (parts + count++) Array(op.placed(array_of(part)));
    }
    auto result = weft::empty<value_t<Part>>(shape.fixed<rank>());
    concat_arrays<sizeof(value_t<Part>)>(array_of(result), {parts, count}, op.axis);
    return result;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Joins the operands along an axis that they have.
template <detail::OneAxis Axis, Expr First, Expr... Rest>
auto concat(const Axis& axis, First&& first, Rest&&... rest) {
  return detail::join<false>(axis, std::forward<First>(first), std::forward<Rest>(rest)...);
}
/// Gives a new tensor.
template <detail::TensorList List>
auto concat(const List& tensors, Extent axis = 0) {
  return detail::join_list<false>(tensors, axis);
}

/// Joins operands of one shape along a new axis.
template <detail::OneAxis Axis, Expr First, Expr... Rest>
auto stack(const Axis& axis, First&& first, Rest&&... rest) {
  return detail::join<true>(axis, std::forward<First>(first), std::forward<Rest>(rest)...);
}
/// Gives a new tensor.
template <detail::TensorList List>
auto stack(const List& tensors, Extent axis = 0) {
  return detail::join_list<true>(tensors, axis);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/conv.hpp

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>


// ---- weft/kernels/conv.hpp

#include <concepts>


// ---- weft/kernels/conv_by_taps.hpp

#include <cstddef>


// ---- weft/kernels/conv_direct.hpp


// ---- weft/kernels/conv_strips.hpp

#include <cstddef>
#include <utility>


// ---- weft/kernels/gemm.hpp

#include <cstddef>
#include <cstdint>


// ---- weft/kernels/output.hpp

#include <cstddef>
#include <limits>


// ---- weft/kernels/target.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// An epilogue simple enough to apply in registers: up to two inputs added in order, then a clamp.
struct SimpleEpilogue {
  std::size_t addends[2] = {};
  std::size_t addend_count = 0;
  bool clamped = false;
  double low = 0;
  double high = 0;
};

/// Where the result of a matmul, convolution or pooling goes: through an elementwise epilogue, into `out`.
struct Target {
  const Array& out;
  Source epilogue;
  std::size_t result_input;      ///< the input of the epilogue that the result is; its array is a placeholder
  const SimpleEpilogue* simple;  ///< the epilogue once more, if it is that simple
};

template <class T>
inline constexpr Array result_placeholder = {nullptr, dtype_v<T>, {}, nullptr};

inline constexpr SimpleEpilogue no_epilogue;

/// The target that just stores the result.
template <class T>
Target target_of(const Array& out) {
  return {out, source_of<T>(result_placeholder<T>), 0, &no_epilogue};
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// What a kernel does with results that it holds in registers: add some matrices, clamp and store.
template <class T>
struct Finish {
  struct Addend {
    const T* data;
    Index row_step;  ///< 0 for a bias
  };

  T* out;
  Index row_step;
  Addend addends[3];
  int addend_count;
  bool clamped;
  T low, high;

  static Finish storing(T* out, Index row_step) { return {out, row_step, {}, 0, false, 0, 0}; }

  void add(const T* data, Index step) { addends[addend_count++] = {data, step}; }

  /// Finishes a block in registers. `count` is for the last vector of each row.
  template <std::size_t Rows, std::size_t Vectors, class Count = simd::Whole>
  WEFT_INLINE void store(Index row, Index col, simd::Pack<T> (&block)[Rows][Vectors], Count count = {}) const {
    store_lines(
        row, col, block, 1, [](Index /*row_step*/) WEFT_INLINE_LAMBDA { return simd::lanes<T>; }, count);
  }

  /// The same for one vector each of a square of pixels, whose lines start `line_rows` rows apart.
  template <std::size_t Size>
  WEFT_INLINE void store_square(Index row, Index col, simd::Pack<T> (&square)[Size][Size], Index line_rows) const {
    store_lines(
        row, col, square, line_rows, [](Index step) WEFT_INLINE_LAMBDA { return step; }, simd::Whole{});
  }

  /// The same for one vector each of the first `rows` rows.
  template <std::size_t Rows, class Count>
  WEFT_INLINE void store_column(Index row, Index col, simd::Pack<T> (&column)[Rows], Index rows, Count count) const {
    for (int term = 0; term < addend_count; ++term) {
      const Index step = addends[term].row_step;
      const T* from = addends[term].data + row * step + col;
      WEFT_UNROLL
      for (Index at = 0; at < Index{Rows}; ++at) {
        if (at < rows) column[at] = column[at] + simd::load<T>(from + at * step, count);
      }
    }
    if (clamped) {
      WEFT_UNROLL
      for (auto& pack : column) pack = clamp(pack);
    }
    T* to = out + row * row_step + col;
    WEFT_UNROLL
    for (Index at = 0; at < Index{Rows}; ++at) {
      if (at < rows) simd::store(to + at * row_step, column[at], count);
    }
  }

  /// The same for a block in memory, of any size. Its rows may be read up to whole vectors.
  WEFT_NOINLINE void store_block(Index row, Index col, const T* block, Index step, Index rows, Index cols) const {
    const Finish finish = *this;
    for (Index r = 0; r < rows; ++r) {
      simd::for_each_vector<simd::lanes<T>>(cols, [&](Index c, auto count) WEFT_INLINE_LAMBDA {
        simd::Pack<T> pack[1][1] = {{simd::load(block + r * step + c)}};
        finish.store(row + r, col + c, pack, count);
      });
    }
  }

  template <std::size_t Lines, std::size_t Length, class Count = simd::Whole>
  WEFT_INLINE static void add_block(simd::Pack<T> (&block)[Lines][Length], const T* from, Index line_step,
                                    Index step = simd::lanes<T>, Count count = {}) {
    WEFT_UNROLL
    for (Index line = 0; line < Index{Lines}; ++line) {
      WEFT_UNROLL
      for (Index at = 0; at < Index{Length}; ++at) {
        const T* addend = from + line * line_step + at * step;
        block[line][at] =
            block[line][at] + (at + 1 == Index{Length} ? simd::load<T>(addend, count) : simd::load(addend));
      }
    }
  }

 private:
  /// `step_along(row_step)` is the distance between neighbours in a line, in a matrix of that row step.
  template <std::size_t Lines, std::size_t Length, class Step, class Count>
  WEFT_INLINE void store_lines(Index row, Index col, simd::Pack<T> (&block)[Lines][Length], Index line_rows,
                               Step step_along, Count count) const {
    for (int term = 0; term < addend_count; ++term) {
      const Index step = addends[term].row_step;
      add_block(block, addends[term].data + row * step + col, line_rows * step, step_along(step), count);
    }
    if (clamped) {
      WEFT_UNROLL
      for (std::size_t at = 0; at < Lines * Length; ++at) {
        block[at / Length][at % Length] = clamp(block[at / Length][at % Length]);
      }
    }
    T* to = out + row * row_step + col;
    const Index line_step = line_rows * row_step;
    const Index step = step_along(row_step);
    WEFT_UNROLL
    for (Index line = 0; line < Index{Lines}; ++line) {
      WEFT_UNROLL
      for (Index at = 0; at < Index{Length} - 1; ++at) simd::store(to + line * line_step + at * step, block[line][at]);
      simd::store(to + line * line_step + Index{Length - 1} * step, block[line][Length - 1], count);
    }
  }

  WEFT_INLINE simd::Pack<T> clamp(simd::Pack<T> x) const {
    return simd::at_most(simd::at_least(x, simd::splat(low)), simd::splat(high));
  }
};

/// A target seen as a matrix. One of its axes is the columns; the others, in a given order, number the rows.
template <class T>
class Output {
 public:
  /// With `column_axis` past the last axis there is one column. `bias`, if any, is added to each row first.
  WEFT_NOINLINE Output(Scratch& scratch, const Target& target, const Dims& row_axes, std::size_t column_axis,
                       const T* bias = nullptr)
      : target_(target), loop_(scratch, target.out, target.epilogue.inputs), bias_(bias) {
    loop_.append_merged(target.out.shape(), row_axes);
    if (loop_.rank == 0) loop_.append_unit_axis();
    if (column_axis < target.out.rank()) {
      loop_.append(target.out.shape(), column_axis);
    } else {
      loop_.append_unit_axis();
    }
    const auto has_contiguous_rows = [&](std::size_t track) {
      return loop_.col_step(loop_.tracks[track]) == 1 || loop_.cols() == 1;
    };
    direct_ = target.simple != nullptr && loop_.rank == 2 && has_contiguous_rows(0);
    for (std::size_t term = 0; direct_ && term < target.simple->addend_count; ++term) {
      direct_ = has_contiguous_rows(1 + target.simple->addends[term]);
    }
  }

  /// Whether results go from registers straight to their place. Otherwise regions are staged and should be small.
  bool is_direct() const { return direct_; }

  /// A rectangle of the matrix, or several equal ones that start `band_step` rows apart.
  struct Region {
    Index row, rows, col, cols;
    Index bands = 1;
    Index band_step = 0;
  };

  /// One thread's access.
  class Writer {
   public:
    /// No region may hold more than `capacity` elements.
    Writer(Scratch& scratch, const Output& output, Index capacity) : output_(output) {
      if (output.direct_) return;
      stage_ = scratch.take<T>(capacity);
      runner_ = new (scratch.take<BlockRunner>(1)) BlockRunner(scratch, output.loop_, output.target_.epilogue);
    }

    /// How to store a region's results, at rows and columns counted from its corner.
    Finish<T> open(const Region& region) {
      region_ = region;
      const Loop& loop = output_.loop_;
      const auto corner = [&](const Track& track) {
        return reinterpret_cast<T*>(track.data) + region.row * loop.row_step(track) + region.col;
      };
      auto finish = output_.direct_ ? Finish<T>::storing(corner(loop.tracks[0]), loop.row_step(loop.tracks[0]))
                                    : Finish<T>::storing(stage_, region.cols);
      if (output_.bias_ != nullptr) finish.add(output_.bias_ + region.col, 0);
      if (!output_.direct_) return finish;
      const SimpleEpilogue& simple = *output_.target_.simple;
      for (std::size_t term = 0; term < simple.addend_count; ++term) {
        const Track& addend = loop.tracks[1 + simple.addends[term]];
        finish.add(corner(addend), loop.row_step(addend));
      }
      if constexpr (std::floating_point<T>) {
        finish.clamped = simple.clamped;
        finish.low = static_cast<T>(simple.low);
        finish.high = static_cast<T>(simple.high);
      }
      return finish;
    }

    /// The row, for the open region's `Finish`, at which a band starts.
    Index band_row(Index band) const { return band * (output_.direct_ ? region_.band_step : region_.rows); }

    void close() {
      if (!output_.direct_) run_epilogue();
    }

   private:
    WEFT_NOINLINE void run_epilogue() {
      const Loop& loop = output_.loop_;
      const bool adjoining = region_.band_step == region_.rows;
      const Index bands = adjoining ? 1 : region_.bands;
      const Index rows = adjoining ? region_.bands * region_.rows : region_.rows;
      Index position[max_loop_rank];
      position[loop.rank - 1] = region_.col;
      for (Index band = 0; band < bands; ++band) {
        for (Index done = 0, run = 0; done < rows; done += run) {
          loop.locate(position, 0, loop.rank - 1, region_.row + band * region_.band_step + done);
          run = lesser(rows - done, loop.rows() - position[loop.rank - 2]);
          auto* tile = reinterpret_cast<std::byte*>(stage_ + (band * rows + done) * region_.cols);
          runner_->run(position, run, region_.cols, loop.grid(loop.tracks[0], position), {tile, region_.cols, 1},
                       output_.target_.result_input);
        }
      }
    }

    const Output& output_;
    Region region_{};
    T* stage_ = nullptr;
    BlockRunner* runner_ = nullptr;
  };

 private:
  const Target& target_;
  Loop loop_;
  const T* bias_;
  bool direct_;
};

/// Passes a result that was computed whole through a target's epilogue.
WEFT_NOINLINE inline void deliver(const Target& target, const Array& result) {
  Scratch scratch;
  const std::size_t count = target.epilogue.inputs.size();
  auto* inputs = scratch.take<Array>(static_cast<Index>(count));
  for (std::size_t input = 0; input < count; ++input) {
    new (inputs + input) Array(input == target.result_input ? result : target.epilogue.inputs[input]);
  }
  map(target.out, {target.epilogue.formula, {inputs, count}, target.epilogue.type});
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/panels.hpp

#include <cstddef>
#include <string_view>


// ---- weft/kernels/tile.hpp

#include <cstddef>
#include <cstdint>
#include <utility>


// The register tile under every matmul and convolution: a few rows of the left matrix, read where they lie, times one
// panel of the right matrix.

namespace weft::detail::inline WEFT_ISA {

/// 6 rows by 4 vectors take 24 of 32 registers, 6 by 2 take 12 of 16; the rest hold a panel row and one left value.
inline constexpr Index tile_rows = 6;
inline constexpr Index tile_vectors = simd::register_count / 8;

template <class T>
inline constexpr Index panel_cols = tile_vectors* simd::lanes<T>;

template <class T>
struct TileJob {
  /// A left row is `segment_count` runs of `segment_length` elements, at `shift + segments[i]` from its pointer.
  /// A matrix has one run; in a convolution the runs are the taps.
  const T* const* rows;
  const Index* segments;
  Index segment_count;
  Index segment_length;
  Index shift;

  const T* panel;
  Index panel_step;

  /// Memory to fetch meanwhile, `prefetch_step` bytes for each panel row.
  std::uintptr_t prefetch;
  std::uintptr_t prefetch_step;

  /// Sums from earlier depth blocks, `earlier_step` apart, or null.
  const T* earlier;
  Index earlier_step;
};

/// The most that a tile prefetches for each panel row. Each line takes a load slot from the arithmetic.
inline constexpr std::uintptr_t prefetch_lines = tile_vectors * simd::vector_bytes > 2 * cache_line ? 2 : 1;

template <class T, Index Rows, Index Vectors>
void multiply_tile(const TileJob<T>& job, const Finish<T>& finish, Index row, Index col) {
  constexpr Index n = simd::lanes<T>;
  simd::Pack<T> sums[Rows][Vectors];
  const T* left[Rows];
  WEFT_UNROLL
  for (Index r = 0; r < Rows; ++r) {
    left[r] = job.rows[r];
    WEFT_UNROLL
    for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::Pack<T>{};
  }
  const T* panel = job.panel;
  const Index panel_step = job.panel_step;
  std::uintptr_t prefetch = job.prefetch;
  const std::uintptr_t prefetch_step = job.prefetch_step;
  Index segment = 0;
  do {
    Index k = job.shift + job.segments[segment];
    const Index end = k + job.segment_length;
    do {
      simd::Pack<T> right[Vectors];
      WEFT_UNROLL
      for (Index v = 0; v < Vectors; ++v) right[v] = simd::barrier(simd::load(panel + v * n));  // or g++ reloads it
      simd::prefetch(prefetch);
      if constexpr (prefetch_lines > 1 && Vectors > 2) simd::prefetch(prefetch + cache_line);
      WEFT_UNROLL
      for (Index r = 0; r < Rows; ++r) {
        const auto value = simd::splat(left[r][k]);
        WEFT_UNROLL
        for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::mul_add(value, right[v], sums[r][v]);
      }
      panel += panel_step;
      prefetch += prefetch_step;
    } while (++k != end);
  } while (++segment != job.segment_count);
  if (job.earlier != nullptr) Finish<T>::add_block(sums, job.earlier, job.earlier_step);
  finish.store(row, col, sums);
}

template <class T>
using TileKernel = void (*)(const TileJob<T>&, const Finish<T>&, Index row, Index col);

template <class T, std::size_t... Size>
constexpr auto tile_kernels(std::index_sequence<Size...> /*sizes*/) {
  return std::array<TileKernel<T>, sizeof...(Size)>{
      multiply_tile<T, Size / tile_vectors + 1, Size % tile_vectors + 1>...};
}

/// Multiplies a tile of any size up to the largest. The panel must be readable up to whole vectors.
template <class T>
WEFT_INLINE void multiply_any_tile(const TileJob<T>& job, const Finish<T>& finish, Index row, Index col, Index rows,
                                   Index cols) {
  constexpr Index n = simd::lanes<T>;
  static constexpr auto kernels = tile_kernels<T>(std::make_index_sequence<tile_rows * tile_vectors>{});
  const TileKernel<T> kernel = kernels[static_cast<std::size_t>((rows - 1) * tile_vectors + (cols - 1) / n)];
  if (cols % n == 0) return kernel(job, finish, row, col);
  alignas(cache_line) T block[tile_rows * panel_cols<T>];
  kernel(job, Finish<T>::storing(block, panel_cols<T>), 0, 0);
  finish.store_block(row, col, block, panel_cols<T>, rows, cols);
}

/// The height of the next tile. The last two share what is left, because a very low tile is bound by its loads.
constexpr Index next_tile_rows(Index rows_left) {
  if (rows_left <= tile_rows) return rows_left;
  return rows_left < 2 * tile_rows ? (rows_left + 1) / 2 : tile_rows;
}

/// The step at which `tiles` tiles between them prefetch a panel whose rows have `row_bytes`.
constexpr std::uintptr_t prefetch_step_for(Index row_bytes, Index tiles) {
  return static_cast<std::uintptr_t>(lesser(ceil_div(row_bytes, tiles), prefetch_lines * cache_line));
}

}  // namespace weft::detail::inline WEFT_ISA

// The packed form of a right matrix: panels of `panel_cols` columns, one after another, each dense from its first row
// to its last. The last panel is narrower, and padded with zeros to whole vectors.

namespace weft::detail::inline WEFT_ISA {

template <class T>
constexpr Index padded_cols(Index cols) {
  return round_up(cols, simd::lanes<T>);
}

/// The row length of the panel that starts at column `col` of `cols`.
template <class T>
constexpr Index panel_width(Index col, Index cols) {
  return lesser(panel_cols<T>, padded_cols<T>(cols - col));
}

/// Packs `depth` rows as one panel.
template <class T>
void pack_panel(T* panel, Grid<const T> from, Index depth, Index cols) {
  const Index width = padded_cols<T>(cols);
  if (width != cols) {
    for (Index row = 1; row <= depth; ++row) simd::store(panel + row * width - simd::lanes<T>, simd::Pack<T>{});
  }
  copy_block<T>({panel, width, 1}, from, depth, cols);
}

template <class T>
void pack_panels(T* packed, Grid<const T> from, Index depth, Index cols) {
  for (Index col = 0; col < cols; col += panel_cols<T>) {
    pack_panel(packed + col * depth, from.from(0, col), depth, lesser(panel_cols<T>, cols - col));
  }
}

/// The form of a constant that `fill(T*)` makes, kept with that constant. Null if `array` is no constant.
template <class T, class Fill>
const T* cached_form(const Array& array, std::string_view kernel, Index option, Index count, const Fill& fill) {
  if (array.cache == nullptr) return nullptr;
  const PackKey key = {instruction_set, kernel, array.data, array.layout, option};
  const auto fill_bytes = [&](std::byte* form) {
    const SingleThreaded alone;  // it holds the cache's lock, which other tasks of the pool may be waiting for
    fill(reinterpret_cast<T*>(form));
  };
  return reinterpret_cast<const T*>(array.cache->get(key, static_cast<std::size_t>(count) * sizeof(T), fill_bytes));
}

/// The same, or else made anew in `scratch`.
template <class T, class Fill>
const T* packed_form(Scratch& scratch, const Array& array, std::string_view kernel, Index option, Index count,
                     const Fill& fill) {
  if (const T* kept = cached_form<T>(array, kernel, option, count, fill)) return kept;
  T* form = scratch.take<T>(count);
  fill(form);
  return form;
}

}  // namespace weft::detail::inline WEFT_ISA

// The one blocking scheme, for matmul and direct convolution: a block of the right matrix stays in L2 while tiles of
// the left matrix pass over it.

namespace weft::detail::inline WEFT_ISA {

/// Half of a small L2, which leaves room for the left rows, the results and the prefetched next block.
inline constexpr Index right_block_bytes = 256 * 1024;

/// The deepest block: one tile's left rows then fill half of L1.
template <class T>
inline constexpr Index depth_limit = 4096 / greater(sizeof(T), 4);

/// The most rows between two packings of a right block: enough to hide the packing, and their partial sums fit L2.
inline constexpr Index row_limit = 192 * tile_rows;

/// Whether a right matrix stays in L1 as it lies, beside the left rows and the results.
template <class T>
constexpr bool fits_l1(Index rows, Index row_step) {
  return rows * row_step * Index{sizeof(T)} <= 24 * 1024;
}

/// Rough cycles for a product of these sizes, at two multiply-adds a cycle.
template <class T>
constexpr double product_cycles(Index rows, Index cols, Index depth) {
  return static_cast<double>(rows) * static_cast<double>(padded_cols<T>(cols)) * static_cast<double>(depth) /
         (2 * simd::lanes<T>);
}

/// How a product's depth and columns are cut. The depth blocks decide the rounding, so they depend on the depth alone.
template <class T>
struct Blocking {
  const Index* segments;  ///< as in TileJob
  Index segment_count;
  Index segment_length;
  Index block_segments;  ///< a depth block is this many segments...
  Index block_length;    ///< ...of this length
  Index block_cols;

  Blocking(const Index* offsets, Index count, Index length, Index cols)
      : segments(offsets),
        segment_count(count),
        segment_length(length),
        block_segments(count == 1 ? 1 : even_block(count, greater(1, depth_limit<T> / length))),
        block_length(even_block(length, depth_limit<T>)) {
    const Index fitting = cols <= panel_cols<T> ? 0 : right_block_bytes / (block_depth() * Index{sizeof(T)});
    // Beyond 1024 columns, a staged strip of results would leave L1.
    block_cols = even_block(cols, greater(1, lesser(fitting, 1024) / panel_cols<T>) * panel_cols<T>, panel_cols<T>);
  }

  Index depth() const { return segment_count * segment_length; }
  Index block_depth() const { return block_segments * block_length; }

  /// The block of columns that gives each of `threads` some work when there are only `row_jobs` blocks of rows.
  void share_among(int threads, Index row_jobs, Index cols) {
    if (threads == 1 || row_jobs >= 4 * threads) return;
    const Index blocks = round_up(ceil_div(cols, block_cols), threads);
    block_cols = round_up(ceil_div(cols, blocks), panel_cols<T>);
  }
};

/// The offset in `array` of position `number` of the axes `outer`. The array's axes end `skip` places after those.
inline Index offset_at(const Array& array, const Dims& outer, std::size_t skip, Index number) {
  Index offset = 0;
  for (std::size_t axis = outer.size(); number > 0 && axis-- > 0; number /= outer[axis]) {
    offset += number % outer[axis] * array.layout.broadcast_stride(axis, outer.size() + skip);
  }
  return offset;
}

/// Sets `rows[i]` to row `first + i` of `a`, where the axes `outer`, the last of which is a's own, number the rows.
template <class T>
void point_at_rows(const T** rows, const Array& a, const Dims& outer, Index first, Index count) {
  const Index step = a.strides().back(1);
  for (Index done = 0; done < count;) {
    const T* row = a.as<const T>() + offset_at(a, outer, 1, first + done);
    const Index run = lesser(count - done, outer.back() - (first + done) % outer.back());
    for (Index next = 0; next < run; ++next) rows[done++] = row + next * step;
  }
}

/// The right matrix of a product: packed whole beforehand, or else where it lies.
template <class T>
struct RightMatrix {
  const T* packed;
  Grid<const T> grid;
  Index cols;
};

/// Multiplies blocks for one thread.
template <class T>
class BlockMultiplier {
 public:
  BlockMultiplier(Scratch& scratch, const Blocking<T>& blocking, const Output<T>& output, Index most_rows)
      : scratch_(scratch),
        blocking_(blocking),
        strip_rows_(output.is_direct() ? most_rows : strip_rows(blocking.block_cols)),
        writer_(scratch, output, strip_rows_ * blocking.block_cols),
        partial_sums_(blocking.block_depth() < blocking.depth() ? scratch.take<T>(most_rows * blocking.block_cols)
                                                                : nullptr) {}

  /// Multiplies `rows` left rows by the block of `right` that starts at `col`, into the output at (out_row, out_col).
  WEFT_NOINLINE void multiply(const T* const* left, Index rows, const RightMatrix<T>& right, Index col, Index out_row,
                              Index out_col) {
    const Blocking<T>& plan = blocking_;
    const Index cols = lesser(plan.block_cols, right.cols - col);
    TileJob<T> job{};
    job.earlier_step = plan.block_cols;
    Index k = 0;
    for (Index segment = 0; segment < plan.segment_count; segment += plan.block_segments) {
      job.segments = plan.segments + segment;
      job.segment_count = lesser(plan.block_segments, plan.segment_count - segment);
      for (job.shift = 0; job.shift < plan.segment_length; job.shift += plan.block_length) {
        job.segment_length = lesser(plan.block_length, plan.segment_length - job.shift);
        const Index depth = job.segment_count * job.segment_length;
        find_panels(right, k, depth, col, cols, rows);
        // Partial sums never pass through the output, which the epilogue may yet have to read.
        const bool first = k == 0;
        k += depth;
        if (k < plan.depth()) {
          sweep(job, left, 0, rows, cols, first, Finish<T>::storing(partial_sums_, plan.block_cols));
          continue;
        }
        for (Index row = 0; row < rows; row += strip_rows_) {
          const Index strip = lesser(strip_rows_, rows - row);
          sweep(job, left, row, strip, cols, first, writer_.open({out_row + row, strip, out_col, cols}));
          writer_.close();
        }
      }
    }
  }

 private:
  struct Panel {
    const T* data;
    Index step;
    std::uintptr_t prefetch;
    std::uintptr_t prefetch_step;
  };

  /// Staged strips are whole tiles, and whole vectors high where they are narrow enough, in case they are transposed.
  static Index strip_rows(Index cols) { return cols <= 128 ? 8 * tile_rows : (cols <= 256 ? 4 : 2) * tile_rows; }

  void find_panels(const RightMatrix<T>& right, Index k, Index depth, Index first_col, Index cols, Index rows) {
    const Index total_depth = blocking_.depth();
    // Packing pays only if the panel is read several times and would not stay in L1 as it lies.
    const bool in_place =
        right.grid.col_step == 1 && (rows <= tile_rows || fits_l1<T>(depth, magnitude(right.grid.row_step)));
    for (Index offset = 0; offset < cols; offset += panel_cols<T>) {
      Panel& panel = panels_[offset / panel_cols<T>];
      const Index col = first_col + offset;
      const Index width = panel_width<T>(col, right.cols);
      const Index filled = lesser(panel_cols<T>, right.cols - col);
      if (right.packed != nullptr) {
        // Weights come from memory. Meanwhile the tiles fetch the panel that will take this one's place.
        const Index ahead = k + depth < total_depth ? depth * width : blocking_.block_cols * total_depth - k * width;
        const T* data = right.packed + col * total_depth + k * width;
        panel = {data, width, reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(ahead) * sizeof(T),
                 prefetch_step_for(width * Index{sizeof(T)}, ceil_div(rows, tile_rows))};
        if (k + depth < total_depth || col + blocking_.block_cols < right.cols) continue;
      } else if (in_place && filled == width) {
        panel.data = right.grid.at(k, col);
        panel.step = right.grid.row_step;
      } else {
        if (packed_block_ == nullptr) packed_block_ = scratch_.take<T>(blocking_.block_depth() * blocking_.block_cols);
        pack_panel(packed_block_ + offset * depth, right.grid.from(k, col), depth, filled);
        panel.data = packed_block_ + offset * depth;
        panel.step = width;
      }
      panel.prefetch = reinterpret_cast<std::uintptr_t>(panel.data);
      panel.prefetch_step = 0;
    }
  }

  WEFT_NOINLINE void sweep(TileJob<T>& job, const T* const* left, Index first_row, Index rows, Index cols, bool first,
                           const Finish<T>& finish) {
    const auto depth = static_cast<std::uintptr_t>(job.segment_count * job.segment_length);
    for (Index row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      job.rows = left + first_row + row;
      Panel* panel = panels_;
      for (Index col = 0; col < cols; col += panel_cols<T>, ++panel) {
        job.panel = panel->data;
        job.panel_step = panel->step;
        job.prefetch = std::exchange(panel->prefetch, panel->prefetch + depth * panel->prefetch_step);
        job.prefetch_step = panel->prefetch_step;
        job.earlier = first ? nullptr : partial_sums_ + (first_row + row) * job.earlier_step + col;
        multiply_any_tile(job, finish, row, col, height, lesser(panel_cols<T>, cols - col));
      }
    }
  }

  Scratch& scratch_;
  const Blocking<T>& blocking_;
  Index strip_rows_;
  typename Output<T>::Writer writer_;
  T* partial_sums_;
  T* packed_block_ = nullptr;
  Panel panels_[1024 / panel_cols<T>];
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// The left rows of a convolution as a matrix product. Each is a pointer to an output's first tap in a channels-last
/// input or in a slab of it, with one segment for each run of adjacent taps.
///
/// A strip is some output lines along the first axis. It has enough pixels to pay for streaming the weights once.
class ConvStrips {
 public:
  struct Strip {
    Index image, line;
    Index first_row, pixels;  ///< in the result
  };

  struct Segments {
    const Index* offsets;
    Index count, length;
  };

  /// `input` is [N, spatial..., C]. Each image has a multiple of `multiple` strips, if it has the lines for that.
  ConvStrips(const Array& input, const Window& window, Index slab_element_size, bool in_place, Index multiple)
      : input_(input), window_(window), first_(window.axes[0]), pixels_in_line_(window.outputs() / first_.output) {
    for (const WindowAxis& axis : window) slab_shape_.push_back(axis.reach(axis.output));
    slab_shape_.push_back(input.shape().back());
    const Index line_bytes = slab_shape_.product() / slab_shape_[0] * first_.stride * slab_element_size;
    const Index fitting = greater(slab_bytes / line_bytes, ceil_div(32 * tile_rows, pixels_in_line_));
    lines_ = ceil_div(first_.output, round_up(ceil_div(first_.output, fitting), multiple));
    in_image_ = ceil_div(first_.output, lines_);
    block_rows_ = even_block(lines_ * pixels_in_line_, row_limit, tile_rows);
    slab_shape_[0] = first_.reach(lines_);
    strides_ = in_place ? input.strides().part(1, input.rank()) : row_major_strides(slab_shape_);
  }

  Index count() const { return input_.shape()[0] * in_image_; }
  const Dims& slab_shape() const { return slab_shape_; }
  /// How many pixels to multiply at once.
  Index block_rows() const { return block_rows_; }

  Strip operator[](Index number) const {
    const Index image = number / in_image_;
    const Index line = number % in_image_ * lines_;
    return {image, line, (image * first_.output + line) * pixels_in_line_,
            lesser(lines_, first_.output - line) * pixels_in_line_};
  }

  /// For filters that read `channels` channels.
  Segments segments(Scratch& scratch, Index channels) const {
    // Taps that adjoin in memory form one segment, which is what keeps few input channels efficient.
    Dims taps = window_.each(&WindowAxis::taps);
    const bool adjoining = window_.last().dilation * strides_[window_.rank - 1] == channels;
    const Index length = channels * (adjoining ? std::exchange(taps[window_.rank - 1], 1) : 1);
    auto* offsets = scratch.take<Index>(taps.product());
    Index count = 0;
    Dims tap = Dims::filled(window_.rank, 0);
    do {
      offsets[count] = 0;
      for (std::size_t axis = 0; axis < window_.rank; ++axis) {
        offsets[count] += tap[axis] * window_.axes[axis].dilation * strides_[axis];
      }
      ++count;
    } while (advance(tap, taps));
    return {offsets, count, length};
  }

  template <class T>
  void load(Slab<T>& slab, const Strip& strip) const {
    Dims start;
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 0 ? strip.line : 0, 0));
    start.push_back(0);
    slab.load(entry_of(input_, strip.image), start, Dims::filled(start.size(), 1));
  }

  Index offset_in_place(const Strip& strip) const {
    return strip.image * input_.strides()[0] + strip.line * first_.stride * strides_[0];
  }

  /// `first` counts from the strip's first pixel, whose first tap is at `origin`.
  template <class T>
  void point_at_pixels(const T** rows, const T* origin, Index first, Index count) const {
    Dims steps = window_.each(&WindowAxis::stride);
    for (std::size_t axis = 0; axis < window_.rank; ++axis) steps[axis] *= strides_[axis];
    steps.push_back(1);
    Dims pixels = window_.each(&WindowAxis::output);
    Dims shape = pixels;
    shape.push_back(1);
    point_at_rows(rows, array_of(origin, shape, steps), pixels, first, count);
  }

 private:
  const Array& input_;
  const Window& window_;
  const WindowAxis& first_;
  Index pixels_in_line_;
  Index lines_ = 0, in_image_ = 0, block_rows_ = 0;
  Dims slab_shape_;
  Dims strides_;  ///< of the spatial axes and the channels, in the input or the slab
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/conv_weights.hpp


namespace weft::detail::inline WEFT_ISA {

/// The sizes of a convolution's weights, [groups * filters, channels, taps...].
struct Filters {
  const Array& weights;
  Index groups;
  Index filters;   ///< in each group
  Index channels;  ///< in each group
  Index taps;

  Filters(const Array& array, Index group_count)
      : weights(array),
        groups(group_count),
        filters(array.shape()[0] / groups),
        channels(array.shape()[1]),
        taps(array.shape().part(2, array.rank()).product()) {}

  /// Writes `count` filters from `first` as one panel, whose rows are numbered by tap, then by channel.
  template <class T>
  void pack_panel_by_taps(T* panel, Index first, Index count) const {
    // Transposing as they lie and then reordering whole rows keeps both steps in vectors.
    Scratch scratch;
    const Index depth = channels * taps;
    const Index width = padded_cols<T>(count);
    const Array dense = dense_in_order<T>(scratch, narrow(weights, 0, first, count), natural_order(weights.rank()));
    T* by_channels = taps == 1 ? panel : scratch.take<T>(depth * width);
    pack_panel<T>(by_channels, {dense.as<const T>(), 1, depth}, depth, count);
    for (Index tap = 0; taps > 1 && tap < taps; ++tap) {
      copy_block<T>({panel + tap * channels * width, width, 1}, {by_channels + tap * width, taps * width, 1}, channels,
                    width);
    }
  }

  template <class T>
  Index packed_group_size() const {
    return channels * taps * padded_cols<T>(filters);
  }

  /// Each group as a packed right matrix.
  template <class T>
  void pack_for_direct(T* form) const {
    for (Index group = 0; group < groups; ++group) {
      for (Index col = 0; col < filters; col += panel_cols<T>) {
        pack_panel_by_taps(form + group * packed_group_size<T>() + col * channels * taps, group * filters + col,
                           lesser(panel_cols<T>, filters - col));
      }
    }
  }

  template <class T>
  const T* packed_for_direct(Scratch& scratch) const {
    return packed_form<T>(scratch, weights, "direct", groups, groups * packed_group_size<T>(),
                          [&](T* form) { pack_for_direct(form); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Convolution as a matrix product whose left rows are never built. `input` is [N, spatial..., C], with any strides.
template <class T>
void conv_direct(const Output<T>& output, const Array& input, const Filters& filters, const Window& window) {
  Scratch scratch;
  const T* packed = filters.packed_for_direct<T>(scratch);
  const bool in_place = !window.reads_padding() && (input.strides().back() == 1 || input.shape().back() == 1);
  const Index images = input.shape()[0];
  const Index cols = filters.filters;
  const double cycles =
      product_cycles<T>(images * window.outputs() * filters.groups, cols, filters.channels * filters.taps);
  const int threads = threads_for(cycles);
  const ConvStrips strips(input, window, sizeof(T), in_place, images == 1 && window.outputs() > cols ? threads : 1);
  const ConvStrips::Segments segments = strips.segments(scratch, filters.channels);
  Blocking<T> blocking(segments.offsets, segments.count, segments.length, cols);
  if (strips.count() % threads != 0) blocking.share_among(threads, strips.count() * filters.groups, cols);
  const Index col_blocks = ceil_div(cols, blocking.block_cols);
  const Index strip_jobs = filters.groups * col_blocks;

  parallel_for(strips.count() * strip_jobs, cycles, [&](Index begin, Index end) {
    Scratch local;
    T* memory = in_place ? nullptr : local.take<T>(strips.slab_shape().product());
    Slab<T> slab(memory, strips.slab_shape());
    const T** rows = local.take<const T*>(strips.block_rows());
    BlockMultiplier<T> multiplier(local, blocking, output, strips.block_rows());
    for (Index job = begin; job < end; ++job) {
      const ConvStrips::Strip strip = strips[job / strip_jobs];
      const Index group = job % strip_jobs / col_blocks;
      const Index col = job % col_blocks * blocking.block_cols;
      if (!in_place && (job == begin || job % strip_jobs == 0)) strips.load(slab, strip);
      const T* origin = in_place ? input.as<const T>() + strips.offset_in_place(strip) : memory;
      const RightMatrix<T> right = {packed + group * filters.packed_group_size<T>(), {}, cols};
      for (Index pixel = 0; pixel < strip.pixels; pixel += strips.block_rows()) {
        const Index height = lesser(strips.block_rows(), strip.pixels - pixel);
        strips.point_at_pixels(rows, origin + group * filters.channels, pixel, height);
        multiplier.multiply(rows, height, right, col, strip.first_row + pixel, group * cols + col);
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/taps.hpp

#include <concepts>
#include <cstddef>


// What pooling and convolutions without a deep product share: a block of outputs folded over a list of taps.

namespace weft::detail::inline WEFT_ISA {

struct Tap {
  Index input;   ///< offset from the output's origin
  Index weight;  ///< offset among the weights
};

/// The fold of a convolution: a sum of weighted taps.
struct WeightedFold : SumFold {};

/// The fold of average pooling: a sum that is divided in the end.
struct AverageFold : SumFold {};

/// A window of more taps than this is summed pairwise.
inline constexpr Index long_window = 1024;

/// The taps of one output, and what they apply to.
template <class T>
struct TapList {
  const Tap* taps;
  Index count;
  const T* weights;

  /// Whether it is neither empty nor very long.
  bool is_ordinary() const { return count > 0 && count <= long_window; }
};

/// What a vector's lanes run along.
enum class Lanes {
  channels,      ///< so weights are vectors too
  line,          ///< so one weight serves all lanes
  line_by_twos,  ///< the same at stride 2, in a buffer that may be read past the last lane
};

/// Folds `list` into `totals[pixel][vector]`, for pixels `pixel_step` apart. `count` is for the last vector.
template <class Fold, Lanes Along, class T, std::size_t Pixels, std::size_t Vectors, class Count>
WEFT_INLINE void fold_taps(simd::Pack<T> (&totals)[Pixels][Vectors], const T* data, Index origin, Index pixel_step,
                           const TapList<T>& list, Index first_lane, Count count) {
  constexpr Index n = simd::lanes<T>;
  const auto fold_tap = [&](const Tap& tap, bool first) WEFT_INLINE_LAMBDA {
    const T* input = data + (origin + tap.input + (Along == Lanes::line_by_twos ? 2 : 1) * first_lane);
    const T* weights = std::same_as<Fold, WeightedFold>
                           ? list.weights + tap.weight + (Along == Lanes::channels ? first_lane : 0)
                           : nullptr;
    WEFT_UNROLL
    for (Index v = 0; v < Index{Vectors}; ++v) {
      const Index lane = v * n;
      simd::Pack<T> weight{};
      if constexpr (std::same_as<Fold, WeightedFold>) {
        weight = Along == Lanes::channels ? simd::barrier(simd::load(weights + lane)) : simd::splat(*weights);
      }
      WEFT_UNROLL
      for (Index pixel = 0; pixel < Index{Pixels}; ++pixel) {
        simd::Pack<T> x;
        if constexpr (Along == Lanes::line_by_twos) {
          x = simd::shuffle<n, simd::Every<0, 2>>(simd::load(input + 2 * lane), simd::load(input + 2 * lane + n));
        } else {
          const T* from = input + pixel * pixel_step + lane;
          x = v + 1 == Index{Vectors} ? simd::load<T>(from, count) : simd::load(from);
        }
        if constexpr (std::same_as<Fold, WeightedFold>) {
          totals[pixel][v] = first ? weight * x : simd::mul_add(weight, x, totals[pixel][v]);
        } else {
          totals[pixel][v] = first ? x : Fold{}(x, totals[pixel][v]);  // in this order `x` needs no register
        }
      }
    }
  };
  fold_tap(list.taps[0], true);
  WEFT_PRAGMA(GCC unroll 2)
  for (const Tap* tap = list.taps + 1; tap != list.taps + list.count; ++tap) fold_tap(*tap, false);
}

/// One vector of a window that is empty or very long.
template <class Fold, Lanes Along, class T>
WEFT_NOINLINE simd::Pack<T> fold_unusual(const T* data, Index origin, TapList<T> list, Index first_lane, Index count) {
  if (list.count == 0) return simd::splat(Fold::template identity<T>);
  if (list.count > long_window) {
    const TapList<T> front = {list.taps, list.count / 2, list.weights};
    const TapList<T> back = {list.taps + front.count, list.count - front.count, list.weights};
    return Fold{}(fold_unusual<Fold, Along>(data, origin, front, first_lane, count),
                  fold_unusual<Fold, Along>(data, origin, back, first_lane, count));
  }
  simd::Pack<T> total[1][1];
  fold_taps<Fold, Along>(total, data, origin, 0, list, first_lane, count);
  return total[0][0];
}

/// Folds `list` for `length` lanes of each pixel, and calls `store(first_lane, totals, count)` for each block.
/// With several pixels, the list must be ordinary.
template <class Fold, Lanes Along, std::size_t Pixels = 1, class T, class Store>
WEFT_INLINE void fold_lanes_of(const T* data, Index origin, Index pixel_step, TapList<T> list, Index length,
                               Store store) {
  constexpr Index n = simd::lanes<T>;
  if (Pixels == 1 && !list.is_ordinary()) {
    for (Index at = 0; at < length; at += n) {
      simd::Pack<T> total[1][1] = {{fold_unusual<Fold, Along>(data, origin, list, at, lesser(n, length - at))}};
      store(at, total, lesser(n, length - at));
    }
    return;
  }
  // Four vectors at once hide the latency of each, and share the walk over the taps.
  const auto fold = [&]<std::size_t Vectors>(Index at, auto count) WEFT_INLINE_LAMBDA {
    simd::Pack<T> totals[Pixels][Vectors];
    fold_taps<Fold, Along>(totals, data, origin, pixel_step, list, at, count);
    store(at, totals, count);
  };
  Index at = 0;
  for (; at + 4 * n <= length; at += 4 * n) fold.template operator()<4>(at, simd::Whole{});
  if constexpr (Pixels == 1) {
    if (length - at > 3 * n) return fold.template operator()<4>(at, length - at - 3 * n);
    if (length - at > 2 * n) return fold.template operator()<3>(at, length - at - 2 * n);
    if (length - at > n) return fold.template operator()<2>(at, length - at - n);
  }
  for (; at < length; at += n) fold.template operator()<1>(at, lesser(n, length - at));
}

/// Replaces each pack of a block by `change(pack, lane)`, where `lane` is its first.
template <class T, std::size_t Pixels, std::size_t Vectors, class Change>
WEFT_INLINE void change_block(simd::Pack<T> (&block)[Pixels][Vectors], Change change) {
  WEFT_UNROLL
  for (std::size_t at = 0; at < Pixels * Vectors; ++at) {
    auto& pack = block[at / Vectors][at % Vectors];
    pack = change(pack, static_cast<Index>(at % Vectors) * simd::lanes<T>);
  }
}

/// How many taps an average counts along one axis.
constexpr Index counted_taps(const WindowAxis& axis, Index out, bool with_padding) {
  if (with_padding) return axis.first_tap_from(out, axis.input + axis.after);
  return axis.end_of_real_taps(out) - axis.first_real_tap(out);
}

/// Whether vectors should run along the last spatial axis rather than along the `channels` results of each pixel.
template <class T>
bool prefers_planes(const Array& input, const Array& out, const Window& window, Index channels) {
  constexpr Index n = simd::lanes<T>;
  const std::size_t last = window.channels_last ? window.rank : window.rank + 1;
  if (!window.padding_is_affordable()) return false;
  if (2 * channels <= n) return window.last().output > 2 * channels;
  return input.strides()[last] == 1 && out.strides()[last] == 1 && window.last().output >= n;
}

/// A target whose columns are the last axis in `order`.
template <class T>
Output<T> output_in_order(Scratch& scratch, const Target& target, const Dims& order, const T* bias = nullptr) {
  return {scratch, target, order.part(0, order.size() - 1), static_cast<std::size_t>(order.back()), bias};
}

}  // namespace weft::detail::inline WEFT_ISA

// For windows that lie mostly in the padding, as widely dilated ones do on a small image. Each tap is a 1×1 convolution
// of the box of pixels that it really meets, so nothing is multiplied by zeros.

namespace weft::detail::inline WEFT_ISA {

/// Whether half of the taps meet padding, and products are deep enough to hide a pass over the result for each tap.
inline bool suits_conv_by_taps(const Filters& filters, const Window& window) {
  constexpr Index least_channels = 16, most_taps = 64;
  if (filters.channels < least_channels || filters.taps > most_taps) return false;
  double real = 1;
  for (const WindowAxis& axis : window) {
    Index pairs = 0;
    for (Index tap = 0; tap < axis.taps; ++tap)
      pairs += axis.first_output_from(tap, axis.input) - axis.first_output_from(tap, 0);
    real *= static_cast<double>(pairs) / static_cast<double>(axis.taps * axis.output);
  }
  return real <= 0.5;
}

/// Adds the dense `part` to `sums`, whose rows are contiguous.
template <class T>
void add_rows(const Array& sums, const Array& part) {
  const Dims outer = part.shape().part(0, part.rank() - 1);
  const Index cols = part.shape().back();
  for (Index row = 0; row < outer.product(); ++row) {
    T* to = sums.as<T>() + offset_at(sums, outer, 1, row);
    const T* from = part.as<const T>() + row * cols;
    simd::for_each_vector<simd::lanes<T>>(cols, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(to + at, simd::load<T>(to + at, count) + simd::load<T>(from + at, count), count);
    });
  }
}

/// `input` is [N, spatial..., C]. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_by_taps(const Target& target, const Array& input, const Filters& filters, const T* bias,
                                const Window& window) {
  Scratch scratch;
  const Array sums = temporary(scratch, input.type, permuted(target.out.shape(), window.to_channels_last()));
  const T zero = 0;
  copy<T>(sums, bias == nullptr ? array_of(&zero, {}) : array_of(bias, {sums.shape().back()}));
  Dims tap = Dims::filled(window.rank, 0);
  do {
    Array pixels = input, weights = filters.weights, box = sums;
    Window pointwise = window;
    for (std::size_t number = 0; number < window.rank && box.count() > 0; ++number) {
      const WindowAxis& axis = window.axes[number];
      const Index first = axis.first_output_from(tap[number], 0);
      const Index count = axis.first_output_from(tap[number], axis.input) - first;
      box = narrow(box, 1 + number, first, count);
      if (count == 0) break;
      const Index reach = (count - 1) * axis.stride + 1;
      pointwise.axes[number] = {reach, count, 1, count == 1 ? 1 : axis.stride, 1, 0, 0};
      pixels = narrow(pixels, 1 + number, axis.position(first, tap[number]), reach);
      weights = narrow(weights, 2 + number, tap[number], 1);
    }
    if (box.count() == 0) continue;
    Scratch local;
    const Array part = temporary(local, input.type, box.shape());
    const Target plain = target_of<T>(part);
    conv_direct(output_in_order<T>(local, plain, natural_order(part.rank())), pixels, Filters(weights, filters.groups),
                pointwise);
    add_rows<T>(box, part);
  } while (advance(tap, window.each(&WindowAxis::taps)));
  deliver(target, sums.permute(inverse_order(window.to_channels_last())));
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/conv_planes.hpp

#include <cstddef>
#include <new>


namespace weft::detail::inline WEFT_ISA {

/// Convolution with vectors along the last spatial axis, for groups with too few filters to fill them.
/// A strip of the input is copied into one slab for each phase of that axis's stride, so every tap is a plain load.
template <class T>
class PlaneConv {
 public:
  /// `input` is [N, C, spatial...], with any strides. `bias` may be null.
  PlaneConv(Scratch& scratch, const Array& input, const Filters& filters, const T* bias, const Window& window)
      : input_(input),
        filters_(filters),
        window_(window),
        across_(window.last()),
        weights_(dense_in_order<T>(scratch, filters.weights, natural_order(input.rank())).template as<const T>()),
        bias_(bias) {
    shape_.push_back(filters.channels);
    for (const WindowAxis& axis : window) shape_.push_back(axis.reach(axis.output));
    shape_[window.rank] = across_.phase_length(across_.output, n);

    // Strips run along the first spatial axis, and are small enough for L1 unless neighbours would overlap too much.
    const WindowAxis& first = window.axes[0];
    const bool one_axis = window.rank == 1;
    const Index line_bytes =
        shape_.product() / shape_[1] * across_.phases() * (one_axis ? 1 : first.stride) * Index{sizeof(T)};
    const Index wanted =
        greater(24 * 1024 / line_bytes, greater(one_axis ? 4 * n : 1, 4 * ceil_div(first.span(), first.stride)));
    strip_ = even_block(first.output, wanted, one_axis ? n : 1);
    shape_[1] = one_axis ? across_.phase_length(strip_, n) : first.reach(strip_);
    strides_ = row_major_strides(shape_);
    list_taps(scratch);
  }

  /// The output's rows run over [N, C, spatial...] without the last axis.
  void run(const Output<T>& output) const {
    const Index planes = input_.shape()[0] * filters_.groups;
    const Index strips = ceil_div(window_.axes[0].output, strip_);
    const double cycles = 3 * product_cycles<T>(planes * filters_.filters, window_.outputs(), tap_count_ + 4);
    // Planes vary fastest, so that consecutive slabs have their padding in the same places.
    parallel_for(strips * planes, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      const Index size = shape_.product();
      const Index phases = across_.phases();
      T* memory = scratch.take<T>(phases * size);
      auto* slabs = scratch.take<Slab<T>>(phases);
      for (Index phase = 0; phase < phases; ++phase) new (slabs + phase) Slab<T>(memory + phase * size, shape_);
      typename Output<T>::Writer writer(scratch, output, strip_ * (window_.outputs() / window_.axes[0].output));
      for (Index job = begin; job < end; ++job) {
        const Index plane = job % planes;
        const Index group = plane % filters_.groups;
        const Index first = job / planes * strip_;
        const Array channels =
            narrow(entry_of(input_, plane / filters_.groups), 0, group * filters_.channels, filters_.channels);
        for (Index phase = 0; phase < phases; ++phase) load(slabs[phase], channels, first, phase);
        for (Index filter = 0; filter < filters_.filters; ++filter) {
          sweep(writer, memory, plane * filters_.filters + filter, group * filters_.filters + filter, first);
        }
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;

  void list_taps(Scratch& scratch) {
    const Dims extents = filters_.weights.shape().part(1, window_.rank + 2);
    taps_ = scratch.take<Tap>(extents.product());
    Dims tap = Dims::filled(extents.size(), 0);
    do {
      Index offset = tap[0] * strides_[0] + across_.phased_offset(tap.back(), shape_.product());
      for (std::size_t axis = 1; axis < window_.rank; ++axis)
        offset += tap[axis] * window_.axes[axis - 1].dilation * strides_[axis];
      taps_[tap_count_] = {offset, tap_count_};
      ++tap_count_;
    } while (advance(tap, extents));
  }

  void load(Slab<T>& slab, const Array& channels, Index first, Index phase) const {
    Dims start = {0};
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 1 ? first : 0, 0));
    Dims step = Dims::filled(start.size(), 1);
    start[window_.rank] += across_.phase_start(phase);
    step[window_.rank] = across_.stride;
    slab.load(channels, start, step);
  }

  /// Computes one strip of output plane `plane` with the weights of `filter`.
  WEFT_NOINLINE void sweep(typename Output<T>::Writer& writer, const T* slab, Index plane, Index filter,
                           Index first) const {
    Dims lines = window_.each(&WindowAxis::output).part(0, window_.rank - 1);
    const Index lines_in_plane = lines.product();
    const Index strip = lesser(strip_, window_.axes[0].output - first);
    const bool one_axis = window_.rank == 1;
    const Index first_line = one_axis ? 0 : first * (lines_in_plane / lines[0]);
    if (!one_axis) lines[0] = strip;
    const Index cols = one_axis ? strip : across_.output;
    const Finish<T> finish =
        writer.open({plane * lines_in_plane + first_line, lines.product(), one_axis ? first : 0, cols});
    const TapList<T> list = {taps_, tap_count_, weights_ + filter * tap_count_};
    const auto bias = simd::splat(bias_ == nullptr ? T(0) : bias_[filter]);

    Dims line = Dims::filled(lines.size(), 0);
    Index row = 0;
    do {
      Index origin = 0;
      for (std::size_t axis = 0; axis < line.size(); ++axis)
        origin += line[axis] * window_.axes[axis].stride * strides_[axis + 1];
      fold_lanes_of<WeightedFold, Lanes::line>(
          slab, origin, 0, list, cols, [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA {
            change_block(totals, [=](auto total, Index /*lane*/) WEFT_INLINE_LAMBDA { return total + bias; });
            finish.store(row, at, totals, count);
          });
      ++row;
    } while (advance(line, lines));
    writer.close();
  }

  const Array& input_;
  const Filters& filters_;
  const Window& window_;
  const WindowAxis& across_;
  const T* weights_;
  const T* bias_;
  Index strip_;  ///< outputs along the first spatial axis
  Dims shape_;   ///< of one slab: [channel, spatial...]
  Dims strides_;
  Tap* taps_ = nullptr;
  Index tap_count_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/conv_sliding.hpp

#include <cstddef>
#include <limits>
#include <utility>


// ---- weft/kernels/line_taps.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Walks the lines of a result, a line being all outputs along the last spatial axis. For each it knows the real taps
/// along the other spatial axes, so that a kernel can read the input in place and never meets their padding.
class LineTaps {
 public:
  /// `strides` are the input's along the spatial axes.
  LineTaps(Scratch& scratch, const Window& window, const Index* strides, bool weighted = false)
      : window_(window),
        strides_(strides),
        weighted_(weighted),
        extents_(window.each(&WindowAxis::output).part(0, window.rank - 1)),
        taps_(scratch.take<Tap>(most_taps(window, window.rank - 1))) {}

  /// The most real taps that an output can have along the first `axes` axes.
  static Index most_taps(const Window& window, std::size_t axes) {
    Index count = 1;
    for (std::size_t axis = 0; axis < axes; ++axis) count *= lesser(window.axes[axis].taps, window.axes[axis].input);
    return count;
  }

  void go_to(Index line) {
    outs_ = position_at(extents_, line);
    update();
  }

  /// After the last line comes the first again.
  WEFT_INLINE void next() {
    advance(outs_, extents_);
    update();
  }

  /// Where the taps count from. It may lie in the padding.
  Index origin() const { return origin_; }
  const Tap* taps() const { return taps_; }
  Index count() const { return count_; }

  /// How many taps an average counts.
  Index counted(bool with_padding) const {
    Index total = 1;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis)
      total *= counted_taps(window_.axes[axis], outs_[axis], with_padding);
    return total;
  }

  /// Lists the real taps of one output of the line, along every axis, and returns how many there are.
  Index list_all_axes(Tap* to, Index out, Index weight_step) const {
    return extend(to, taps_, count_, window_.rank - 1, out, weight_step);
  }

 private:
  /// Combines each of `count` taps with the real taps of `out` along one more axis, and returns how many that makes.
  /// It can work in place.
  Index extend(Tap* to, const Tap* from, Index count, std::size_t number, Index out, Index weight_step) const {
    const WindowAxis& axis = window_.axes[number];
    const Index first = axis.first_real_tap(out);
    const Index length = axis.end_of_real_taps(out) - first;
    for (Index outer = count; outer-- > 0;) {
      const Tap base = from[outer];
      for (Index tap = first; tap < first + length; ++tap) {
        // Pooling has no weights, and its windows may be too large to number.
        const Index weight = weighted_ ? (base.weight * axis.taps + tap) * weight_step : 0;
        to[outer * length + tap - first] = {base.input + tap * axis.dilation * strides_[number], weight};
      }
    }
    return count * length;
  }

  /// Lines whose windows lie wholly inside share one list.
  WEFT_INLINE void update() {
    bool inside = true;
    origin_ = 0;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis) {
      origin_ += window_.axes[axis].position(outs_[axis], 0) * strides_[axis];
      inside &= window_.axes[axis].is_inside(outs_[axis]);
    }
    if (!inside || !lists_all_) relist();
    lists_all_ = inside;
  }

  WEFT_NOINLINE void relist() {
    taps_[0] = {0, 0};
    count_ = 1;
    for (std::size_t axis = 0; axis < outs_.size(); ++axis) {
      count_ = extend(taps_, taps_, count_, axis, outs_[axis], 1);
    }
  }

  const Window& window_;
  const Index* strides_;
  bool weighted_;
  Dims extents_;
  Dims outs_;
  Tap* taps_;
  Index count_ = 0;
  Index origin_ = 0;
  bool lists_all_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA

// Depthwise convolution whose taps and stride along the last axis are known at compile time. Neighbouring outputs then
// share each load of the input as well as of the weights, and the arithmetic sets the pace.

namespace weft::detail::inline WEFT_ISA {

/// Part of one line of a result.
template <class T>
struct SlidingJob {
  const T* data;
  Index origin;      ///< of the line's first position, whether that is real or not
  Index pixel_step;  ///< in the input
  Index channels;
  Index weight_step;  ///< between taps
  /// The real taps along the other axes, with their weights counted in rows of the window.
  TapList<T> rows;
  const WindowAxis& across;
  Index first, length;
};

/// Enough sums to hide the latency of a multiply-add.
inline constexpr Index sliding_pixels = 8;

/// About how many elements of a line one job reads.
template <class T>
inline constexpr Index sliding_strip = 8192 / sizeof(T);

/// Holds the sums of some neighbouring outputs, and one row of weights at a time.
template <class T, Index Taps, Index Stride>
void slide_window(const SlidingJob<T>& job, const Finish<T>& given) {
  constexpr Index pixels = sliding_pixels;
  constexpr Index span = (pixels - 1) * Stride + Taps;
  const Finish<T> finish = given;
  const TapList<T> rows = job.rows;
  const T* data = job.data;
  const Index step = job.pixel_step;
  const Index weight_step = job.weight_step;
  for (Index done = 0; done < job.length; done += pixels) {
    const Index count = lesser(pixels, job.length - done);
    const Index start = job.across.position(job.first + done, 0);
    unsigned real = 0;
    for (Index at = greater(0, -start); at < lesser(job.across.reach(count), job.across.input - start); ++at) {
      real |= 1U << at;
    }
    simd::for_each_vector<simd::lanes<T>>(job.channels, [&](Index channel, auto lanes) WEFT_INLINE_LAMBDA {
      simd::Pack<T> sums[pixels];
      WEFT_UNROLL
      for (auto& sum : sums) sum = simd::Pack<T>{};
      for (const Tap* row = rows.taps; row != rows.taps + rows.count; ++row) {
        simd::Pack<T> weights[Taps];
        WEFT_UNROLL
        for (Index tap = 0; tap < Taps; ++tap) {
          weights[tap] = simd::barrier(simd::load(rows.weights + (row->weight * Taps + tap) * weight_step + channel));
        }
        Index offset = job.origin + row->input + start * step + channel;
        WEFT_UNROLL
        for (Index at = 0; at < span; ++at, offset += step) {
          if (!holds(real, static_cast<std::size_t>(at))) [[unlikely]]
            continue;
          const auto x = simd::barrier(simd::load<T>(data + offset, lanes));
          WEFT_UNROLL
          for (Index tap = at % Stride; tap < Taps; tap += Stride) {
            const Index pixel = (at - tap) / Stride;
            if (tap <= at && pixel < pixels) sums[pixel] = simd::mul_add(weights[tap], x, sums[pixel]);
          }
        }
      }
      finish.store_column(done, channel, sums, count, lanes);
    });
  }
}

/// For three taps on each of a few rows, whose weights all stay in registers while it walks along the line. Each column
/// of the input finishes one output and adds to the next ones.
template <class T, Index Rows, Index Stride>
void roll_window(const SlidingJob<T>& job, const Finish<T>& finish) {
  using P = simd::Pack<T>;
  constexpr Index taps = 3;
  constexpr T infinity = std::numeric_limits<T>::infinity();
  // A bias and a clamp stay in registers. Anything more would crowd the loop, so it follows from a stage.
  const bool has_bias = finish.addend_count == 1 && finish.addends[0].row_step == 0;
  const bool staged = !has_bias && finish.addend_count > 0, clamps = finish.clamped && !staged;
  alignas(cache_line) T stage[sliding_strip<T> + 2 * sliding_pixels * simd::lanes<T>];
  const P low = simd::splat(clamps ? finish.low : -infinity), high = simd::splat(clamps ? finish.high : infinity);
  const Index step = job.pixel_step, extent = job.across.input, length = job.length;
  const Index out_step = staged ? simd::lanes<T> : finish.row_step;
  simd::for_each_vector<simd::lanes<T>>(job.channels, [&](Index channel, auto lanes) WEFT_INLINE_LAMBDA {
    P weights[taps][Rows], column[Rows];
    const T* rows[Rows];
    Index position = job.across.position(job.first, 0), offset = position * step;
    WEFT_UNROLL
    for (Index row = 0; row < Rows; ++row) {
      rows[row] = job.data + (job.origin + job.rows.taps[row].input + channel);
      WEFT_UNROLL
      for (Index tap = 0; tap < taps; ++tap) {
        weights[tap][row] =
            simd::load(job.rows.weights + (job.rows.taps[row].weight * taps + tap) * job.weight_step + channel);
      }
    }
    const auto load_column = [&]() WEFT_INLINE_LAMBDA {
      if (static_cast<std::size_t>(position++) < static_cast<std::size_t>(extent)) [[likely]] {
        WEFT_UNROLL
        for (Index row = 0; row < Rows; ++row) column[row] = simd::barrier(simd::load<T>(rows[row] + offset, lanes));
      } else {
        WEFT_UNROLL
        for (P& x : column) x = P{};
      }
      offset += step;
    };
    const auto plus_tap = [&](P sum, Index tap) WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) sum = simd::mul_add(weights[tap][row], column[row], sum);
      return sum;
    };
    load_column();
    P one_tap = plus_tap(P{}, 0), two_taps{};
    if constexpr (Stride == 1) {
      load_column();
      two_taps = plus_tap(std::exchange(one_tap, plus_tap(P{}, 0)), 1);
    }
    const P bias = has_bias ? simd::load<T>(finish.addends[0].data + channel, lanes) : P{};
    T* out = staged ? stage : finish.out + channel;
    for (Index left = length; left > 0; --left, out += out_step) {
      if constexpr (Stride == 2) {
        load_column();
        two_taps = plus_tap(one_tap, 1);
      }
      load_column();
      simd::store(out, simd::at_most(simd::at_least(plus_tap(two_taps, 2) + bias, low), high), lanes);
      if constexpr (Stride == 1) two_taps = plus_tap(one_tap, 1);
      one_tap = plus_tap(P{}, 0);
    }
    if (staged) finish.store_block(0, channel, stage, out_step, length, lesser(simd::lanes<T>, job.channels - channel));
  });
}

template <class T>
using SlidingKernel = void (*)(const SlidingJob<T>&, const Finish<T>&);

/// For a line with so many real rows of taps. Whether there is one does not depend on that number.
template <class T>
SlidingKernel<T> sliding_kernel(const WindowAxis& across, Index rows) {
  if (across.dilation != 1 || across.stride > 2) return nullptr;
  const bool dense = across.stride == 1;
  if (across.taps == 3 && rows == 3) return dense ? roll_window<T, 3, 1> : roll_window<T, 3, 2>;
  if (across.taps == 3 && rows == 2) return dense ? roll_window<T, 2, 1> : roll_window<T, 2, 2>;
  if (across.taps == 3) return dense ? slide_window<T, 3, 1> : slide_window<T, 3, 2>;
  if (across.taps == 5) return dense ? slide_window<T, 5, 1> : slide_window<T, 5, 2>;
  return across.taps == 7 && dense ? slide_window<T, 7, 1> : nullptr;
}

/// Walks down the image in strips so narrow that the lines which one output line shares with the next stay in L1.
/// `input` is [N, spatial..., C], contiguous along C. False if there is no kernel for the window.
template <class T>
bool conv_sliding(const Output<T>& output, const Array& input, const T* weights, const Window& window) {
  constexpr Index strip_channels = 512 / sizeof(T);
  const WindowAxis& across = window.last();
  if (sliding_kernel<T>(across, 1) == nullptr || window.taps() > long_window) return false;
  const Index channels = input.shape().back(), lines = window.outputs() / across.output;
  const Index depth = even_block(channels, strip_channels, simd::lanes<T>);
  const Index width =
      even_block(across.output, round_up(sliding_strip<T> / (depth * across.stride), sliding_pixels), sliding_pixels);
  const Dims jobs = {input.shape()[0], ceil_div(across.output, width), ceil_div(channels, depth), lines};
  const double cycles = 2 * product_cycles<T>(input.shape()[0] * window.outputs(), channels, window.taps() + 2);
  parallel_for(jobs.product(), cycles, [&](Index begin, Index end) {
    Scratch scratch;
    typename Output<T>::Writer writer(scratch, output, width * depth);
    LineTaps taps(scratch, window, input.strides().begin() + 1, true);
    Dims job = position_at(jobs, begin);
    taps.go_to(job[3]);
    for (Index left = end - begin; left > 0; --left, advance(job, jobs), taps.next()) {
      const Index image = job[0], first = job[1] * width, channel = job[2] * depth, line = job[3];
      const SlidingJob<T> part = {.data = input.as<const T>(),
                                  .origin = image * input.strides()[0] + taps.origin() + channel,
                                  .pixel_step = input.strides()[window.rank],
                                  .channels = lesser(depth, channels - channel),
                                  .weight_step = padded_cols<T>(channels),
                                  .rows = {taps.taps(), taps.count(), weights + channel},
                                  .across = across,
                                  .first = first,
                                  .length = lesser(width, across.output - first)};
      const Index row = (image * lines + line) * across.output + first;
      sliding_kernel<T>(across, taps.count())(part, writer.open({row, part.length, channel, part.channels}));
      writer.close();
    }
  });
  return true;
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/conv_winograd.hpp

#include <cstddef>
#include <cstdint>
#include <limits>


// ---- weft/kernels/winograd_transforms.hpp


// Winograd's F(m, 3) in one dimension: m outputs of a 3-tap filter from m + 2 products. Each function maps a line of
// packs to another, and `transform_square` applies it along both axes.

namespace weft::detail::inline WEFT_ISA {

template <Index Outputs>
struct Winograd;

/// Evaluates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  using P = simd::Pack<float>;

  WEFT_INLINE static void transform_input(P (&v)[4], const P (&d)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  WEFT_INLINE static void transform_filter(P (&u)[4], const P (&g)[3]) {
    const P half = simd::like<P>(0.5);
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * half;
    u[2] = (g[0] + g[2] - g[1]) * half;
    u[3] = g[2];
  }

  WEFT_INLINE static void transform_output(P (&y)[2], const P (&m)[4]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// Evaluates at 0, ±a, ±b and infinity. These points are nearly reciprocal, which keeps the rounding errors lower than
/// the textbook's ±1 and ±2 do, and their powers are exact in binary.
template <>
struct Winograd<4> {
  using P = simd::Pack<float>;
  static constexpr double a = 0.625;
  static constexpr double b = 1.5;

  WEFT_INLINE static P scale_add(double scale, P x, P addend) { return simd::mul_add(simd::like<P>(scale), x, addend); }

  WEFT_INLINE static void transform_input(P (&v)[6], const P (&d)[6]) {
    const P even_a = scale_add(-b * b, d[2], d[4]);
    const P odd_a = scale_add(-b * b, d[1], d[3]);
    const P even_b = scale_add(-a * a, d[2], d[4]);
    const P odd_b = scale_add(-a * a, d[1], d[3]);
    v[0] = scale_add(a * a * b * b, d[0], scale_add(-a * a - b * b, d[2], d[4]));
    v[1] = scale_add(a, odd_a, even_a);
    v[2] = scale_add(-a, odd_a, even_a);
    v[3] = scale_add(b, odd_b, even_b);
    v[4] = scale_add(-b, odd_b, even_b);
    v[5] = scale_add(a * a * b * b, d[1], scale_add(-a * a - b * b, d[3], d[5]));
  }

  WEFT_INLINE static void transform_filter(P (&u)[6], const P (&g)[3]) {
    const auto at = [&](double point, double other) WEFT_INLINE_LAMBDA {
      const P divisor = simd::like<P>(2 * point * point * (point * point - other * other));
      return scale_add(point, scale_add(point, g[2], g[1]), g[0]) / divisor;
    };
    u[0] = g[0] / simd::like<P>(a * a * b * b);
    u[1] = at(a, b);
    u[2] = at(-a, b);
    u[3] = at(b, a);
    u[4] = at(-b, a);
    u[5] = g[2];
  }

  WEFT_INLINE static void transform_output(P (&y)[4], const P (&m)[6]) {
    const P even_a = m[1] + m[2];
    const P odd_a = m[1] - m[2];
    const P even_b = m[3] + m[4];
    const P odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = scale_add(b, odd_b, odd_a * simd::like<P>(a));
    y[2] = scale_add(b * b, even_b, even_a * simd::like<P>(a * a));
    y[3] = scale_add(b * b * b, odd_b, scale_add(a * a * a, odd_a, m[5]));
  }
};

/// Applies `transform` down the columns of an In × In square that `read(row, col)` gives, then along the rows, and
/// hands each element of the Out × Out result to `write(row, col, value)`.
template <Index Out, Index In, auto transform, class Read, class Write>
WEFT_INLINE void transform_square(Read read, Write write) {
  using P = simd::Pack<float>;
  P halfway[Out][In];
  P result[Out];
  WEFT_UNROLL
  for (Index col = 0; col < In; ++col) {
    P column[In];
    WEFT_UNROLL
    for (Index row = 0; row < In; ++row) column[row] = read(row, col);
    transform(result, column);
    WEFT_UNROLL
    for (Index row = 0; row < Out; ++row) halfway[row][col] = result[row];
  }
  WEFT_UNROLL
  for (Index row = 0; row < Out; ++row) {
    transform(result, halfway[row]);
    WEFT_UNROLL
    for (Index col = 0; col < Out; ++col) write(row, col, result[col]);
  }
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// A 3×3 convolution of stride 1 in patches of Size × Size outputs. For a block of patches it transforms the input,
/// multiplies by the transformed weights at each of the (Size + 2)² points, and transforms back.
template <Index Size>
class WinogradConv {
 public:
  static constexpr Index side = Size + 2;
  static constexpr Index points = side * side;

  /// `input` is [N, H, W, C], contiguous along C.
  WinogradConv(Scratch& scratch, const Array& input, const Filters& filters, const Window& window)
      : input_(input),
        filters_(filters),
        down_(window.axes[0]),
        across_(window.axes[1]),
        channels_(filters.channels),
        patches_down_(ceil_div(down_.output, Size)),
        patches_across_(ceil_div(across_.output, Size)),
        weights_(packed_form<float>(scratch, filters.weights, "winograd", Size,
                                    points * channels_ * padded_cols<float>(filters.filters),
                                    [&](float* form) { transform_weights(form); })) {
    auto* zeros = scratch.take<float>(padded_cols<float>(channels_));
    for (Index channel = 0; channel < channels_; channel += n) simd::store(zeros + channel, P{});
    zeros_ = zeros;
  }

  void run(const Output<float>& output) const {
    const Index patches = input_.shape()[0] * patches_down_ * patches_across_;
    const Index panels = ceil_div(filters_.filters, width);
    const double cycles = product_cycles<float>(points * patches, filters_.filters, channels_);
    const Index block = block_size(patches, threads_for(cycles));
    parallel_for(ceil_div(patches, block) * panels, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Work work{scratch, {scratch, output, block * Size * Size * width}};
      // An odd number of lines between the points keeps them from competing for one cache set.
      work.input_step = (block * padded_cols<float>(channels_) + 15) / 16 * 16 | 16;
      work.product_step = (block * width + 15) / 16 * 16 | 16;
      work.inputs = scratch.take<float>(points * work.input_step);
      work.products = scratch.take<float>(points * work.product_step);
      work.rows = scratch.take<const float*>(block);
      for (Index patch = 0; patch < block; ++patch)
        work.rows[patch] = work.inputs + patch * padded_cols<float>(channels_);
      for (Index job = begin; job < end; ++job) {
        const Index first = job / panels * block;
        const Index count = lesser(block, patches - first);
        const Index col = job % panels * width;
        for (Index patch = 0; patch < count && (job == begin || col == 0); ++patch) {
          transform_patch(work, patch, locate(first + patch));
        }
        multiply(work, count, col);
        write_patches(work, first, count, col);
      }
    });
  }

 private:
  using P = simd::Pack<float>;
  static constexpr Index n = simd::lanes<float>;
  static constexpr Index width = panel_cols<float>;

  /// The first output of a patch.
  struct Corner {
    Index image, y, x;
  };

  /// One thread's memory.
  struct Work {
    Scratch& scratch;
    Output<float>::Writer writer;
    float* inputs = nullptr;    ///< [point][patch][channel]
    float* products = nullptr;  ///< [point][patch][column of the panel]
    const float** rows = nullptr;
    Index input_step = 0;
    Index product_step = 0;
    const float* direct_weights = nullptr;
  };

  /// Few enough patches for their transforms to stay in L2, and enough to pay for streaming the weights once.
  Index block_size(Index patches, int threads) const {
    const Index fitting = 384 * 1024 / (points * (channels_ + width) * Index{sizeof(float)});
    const Index wanted = greater(fitting / tile_rows, channels_ * filters_.filters > 128 * 128 ? 6 : 3) * tile_rows;
    const Index blocks = ceil_div(patches, wanted);
    if (blocks == 1) return patches;
    return round_up(ceil_div(patches, round_up(blocks, threads)), tile_rows);
  }

  Corner locate(Index patch) const {
    const Index line = patch / patches_across_;
    return {line / patches_down_, line % patches_down_ * Size, patch % patches_across_ * Size};
  }

  /// For each panel, a packed panel for each point.
  void transform_weights(float* form) const {
    Scratch scratch;
    auto* taps = scratch.take<float>(9 * channels_ * width);
    for (Index col = 0; col < filters_.filters; col += width) {
      filters_.pack_panel_by_taps(taps, col, lesser(width, filters_.filters - col));
      const Index size = channels_ * panel_width<float>(col, filters_.filters);
      float* panels = form + col * channels_ * points;
      for (Index at = 0; at < size; at += n) {
        transform_square<side, 3, Winograd<Size>::transform_filter>(
            [=](Index y, Index x) WEFT_INLINE_LAMBDA { return simd::load(taps + (y * 3 + x) * size + at); },
            [=](Index y, Index x, P u) WEFT_INLINE_LAMBDA { simd::store(panels + (y * side + x) * size + at, u); });
      }
    }
  }

  WEFT_INLINE void point_at_pixels(const float* (&pixels)[side][side], Corner corner) const {
    const float* image = input_.as<const float>() + corner.image * input_.strides()[0];
    for (Index row = 0; row < side; ++row) {
      const Index y = down_.position(corner.y, row);
      WEFT_UNROLL
      for (Index col = 0; col < side; ++col) {
        const Index x = across_.position(corner.x, col);
        const bool inside = y >= 0 && y < down_.input && x >= 0 && x < across_.input;
        pixels[row][col] = inside ? image + y * input_.strides()[1] + x * input_.strides()[2] : zeros_;
      }
    }
  }

  WEFT_NOINLINE void transform_patch(const Work& work, Index patch, Corner corner) const {
    const float* pixels[side][side];
    point_at_pixels(pixels, corner);
    const Index channels = channels_;
    const Index step = work.input_step;
    float* first = work.inputs + patch * padded_cols<float>(channels);
    for (Index next = 0; next < channels; next += n) {
      const Index channel = lesser(next, channels - n);  // the last vector may overlap the one before
      float* to = first + channel;
      transform_square<side, side, Winograd<Size>::transform_input>(
          [&](Index y, Index x) WEFT_INLINE_LAMBDA { return simd::load(pixels[y][x] + channel); },
          [&](Index y, Index x, P v) WEFT_INLINE_LAMBDA {
            to += y + x > 0 ? step : 0;
            simd::store(to, v);
          });
    }
  }

  WEFT_NOINLINE void multiply(const Work& work, Index patches, Index col) const {
    const Index cols = panel_width<float>(col, filters_.filters);
    const Index start = 0;
    TileJob<float> job{};
    job.segments = &start;
    job.segment_count = 1;
    job.segment_length = channels_;
    job.panel_step = cols;
    job.prefetch_step = prefetch_step_for(cols * Index{sizeof(float)}, ceil_div(patches, tile_rows));
    auto finish = Finish<float>::storing(nullptr, width);
    for (Index point = 0; point < points; ++point) {
      job.shift = point * work.input_step;
      job.panel = weights_ + (col * points + point * cols) * channels_;
      job.prefetch = reinterpret_cast<std::uintptr_t>(job.panel + cols * channels_);
      finish.out = work.products + point * work.product_step;
      for (Index row = 0, height = 0; row < patches; row += height) {
        height = next_tile_rows(patches - row);
        job.rows = work.rows + row;
        multiply_any_tile(job, finish, row, 0, height, cols);
        job.prefetch += job.prefetch_step * static_cast<std::uintptr_t>(channels_);
      }
    }
  }

  /// Writes the patches in runs that share their output lines.
  void write_patches(Work& work, Index first, Index count, Index col) const {
    const Index cols = lesser(width, filters_.filters - col);
    for (Index patch = 0; patch < count;) {
      Corner corner = locate(first + patch);
      const Index run = lesser(count - patch, patches_across_ - corner.x / Size);
      const Index row = (corner.image * down_.output + corner.y) * across_.output + corner.x;
      const Index pixels = lesser(run * Size, across_.output - corner.x);
      const Finish<float> finish =
          work.writer.open({row, pixels, col, cols, lesser(Size, down_.output - corner.y), across_.output});
      for (Index pixel = 0; pixel < pixels; pixel += Size, corner.x += Size) {
        write_patch(work, patch++, corner, col, cols, finish, pixel);
      }
      work.writer.close();
    }
  }

  /// The transform mixes all of a patch's inputs. Its results stand only if they are finite, so that no NaN or infinity
  /// spreads, and if they are not much smaller than the products, whose rounding errors they inherit.
  WEFT_INLINE static bool is_trustworthy(P result_energy, P product_energy) {
    constexpr float most_cancellation = 16;
    const float margin =
        simd::sum_lanes(simd::mul_add(result_energy, simd::like<P>(most_cancellation), -product_energy));
    return margin >= (std::numeric_limits<float>::min)() && margin <= (std::numeric_limits<float>::max)();
  }

  /// Tells a blank patch, which is common and exact, from one whose energies merely underflow.
  static bool all_zero(const float* products, Index step) {
    P total{};
    for (Index point = 0; point < points; ++point) total = total + simd::abs(simd::load(products + point * step));
    return simd::sum_lanes(total) == 0;
  }

  WEFT_NOINLINE void write_patch(Work& work, Index patch, Corner corner, Index col, Index cols,
                                 const Finish<float>& finish, Index row) const {
    const Index height = lesser(Size, down_.output - corner.y);
    const Index length = lesser(Size, across_.output - corner.x);
    const Index line_step = work.writer.band_row(1);
    const Index step = work.product_step;
    for (Index offset = 0; offset < cols; offset += n) {
      const float* products = work.products + patch * width + offset;
      P results[Size][Size];
      P product_energy[4] = {};  // two chains for the inner points, two for the border
      P result_energy[2] = {};
      transform_square<Size, side, Winograd<Size>::transform_output>(
          [&](Index y, Index x) WEFT_INLINE_LAMBDA {
            const P m = simd::load(products + (y * side + x) * step);
            const Index sum = (y > 0 && y <= Size && x > 0 && x <= Size ? 0 : 2) + x % 2;
            product_energy[sum] = simd::mul_add(m, m, product_energy[sum]);
            return m;
          },
          [&](Index y, Index x, P value) WEFT_INLINE_LAMBDA {
            results[y][x] = value;
            if (y < height && x < length) result_energy[x % 2] = simd::mul_add(value, value, result_energy[x % 2]);
          });
      // The border's products are larger by nature, and each reaches fewer results.
      const P weighted = simd::mul_add(product_energy[2] + product_energy[3], simd::like<P>(1.0 / 16),
                                       product_energy[0] + product_energy[1]);
      const bool trusted = is_trustworthy(result_energy[0] + result_energy[1], weighted);
      if (trusted && height == Size && length == Size && offset + n <= cols) [[likely]] {
        finish.store_square(row, offset, results, line_step);
        continue;
      }
      alignas(cache_line) float block[Size * Size * n];
      WEFT_UNROLL
      for (Index at = 0; at < Size * Size; ++at) simd::store(block + at * n, results[at / Size][at % Size]);
      if (!trusted && !all_zero(products, step)) convolve_directly(work, block, corner, col, offset);
      for (Index y = 0; y < height; ++y) {
        finish.store_block(row + y * line_step, offset, block + y * Size * n, n, length, lesser(n, cols - offset));
      }
    }
  }

  /// One vector of filters over one patch, tap by tap.
  WEFT_NOINLINE void convolve_directly(Work& work, float* block, Corner corner, Index col, Index offset) const {
    if (work.direct_weights == nullptr) work.direct_weights = filters_.packed_for_direct<float>(work.scratch);
    const float* pixels[side][side];
    point_at_pixels(pixels, corner);
    const Index start = 0;
    const Index step = panel_width<float>(col, filters_.filters);
    const auto finish = Finish<float>::storing(block, n);
    for (Index tap = 0; tap < 9; ++tap) {
      const float* panel = work.direct_weights + (col * 9 + tap * step) * channels_ + offset;
      for (Index y = 0; y < Size; ++y) {
        const float* earlier = tap == 0 ? nullptr : block + y * Size * n;
        const TileJob<float> job = {
            &pixels[y + tap / 3][tap % 3], &start, 1, channels_, 0, panel, step, 0, 0, earlier, n};
        multiply_any_tile(job, finish, y * Size, 0, Size, n);
      }
    }
  }

  const Array& input_;
  const Filters& filters_;
  const WindowAxis& down_;
  const WindowAxis& across_;
  Index channels_;
  Index patches_down_;
  Index patches_across_;
  const float* weights_;
  const float* zeros_;
};

/// The Winograd patch size that a cost model prefers, or 0 for direct convolution.
inline Index winograd_size(const Filters& filters, const Window& window, Index images) {
  constexpr Index n = simd::lanes<float>;
  bool applies = window.rank == 2 && filters.groups == 1 && filters.channels >= n && filters.weights.cache != nullptr;
  for (const WindowAxis& axis : window) applies &= axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  if (!applies) return 0;

  // In a whole network the weights come from memory, and Winograd's are larger. That decides for small images.
  constexpr double memory_bytes_a_cycle = 8;
  const auto product = [&](Index points, Index rows) {
    const double compute = product_cycles<float>(points * rows, filters.filters, filters.channels);
    const double streaming =
        static_cast<double>(points * filters.channels * filters.filters) * sizeof(float) / memory_bytes_a_cycle;
    return compute > streaming ? compute : streaming;
  };
  Index best = 0;
  double least = product(9, images * window.outputs());
  for (const Index size : {2, 4}) {
    constexpr Index cycles_a_transformed_vector = 3;
    const Index points = (size + 2) * (size + 2);
    const Index patches = images * ceil_div(window.axes[0].output, size) * ceil_div(window.axes[1].output, size);
    const Index vectors = patches * points * (ceil_div(filters.channels, n) + ceil_div(filters.filters, n));
    const double cycles = product(points, patches) + static_cast<double>(vectors * cycles_a_transformed_vector);
    if (cycles < least) best = size;
    if (cycles < least) least = cycles;
  }
  return best;
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/plain.hpp

#include <cstddef>
#include <type_traits>


// The kernels' plain twins: loop nests that follow the definitions, for any strides. `Sum` is the accumulator's type.

namespace weft::detail::inline WEFT_ISA {

/// The element of `array` that is broadcast to `position`.
template <class T>
T& element(const Array& array, const Dims& position) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    offset += position[axis] * array.layout.broadcast_stride(axis, position.size());
  }
  return array.as<T>()[offset];
}

template <class Visit>
void for_each_position(const Dims& shape, Visit visit) {
  if (shape.product() == 0) return;
  Dims position = Dims::filled(shape.size(), 0);
  do {
    visit(position);
  } while (advance(position, shape));
}

/// An accumulator that rounds less than T, or wraps like it.
template <class T>
using WideSum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

/// For operands of rank 2 or more.
template <class T, class Sum = WideSum<T>>
void plain_matmul(const Array& out, const Array& a, const Array& b) {
  for_each_position(out.shape(), [&](const Dims& position) {
    Dims left = position;
    Dims right = position;
    Sum sum = 0;
    for (Index k = 0; k < a.shape().back(); ++k) {
      left[position.size() - 1] = right[position.size() - 2] = k;
      sum += static_cast<Sum>(element<T>(a, left)) * static_cast<Sum>(element<T>(b, right));
    }
    element<T>(out, position) = static_cast<T>(sum);
  });
}

/// Moves `position`, an output's [N, C, spatial...], to the input that `tap` reads. False if that is padding.
inline bool move_to_tap(Dims& position, const Window& window, const Index* tap) {
  bool inside = true;
  for (std::size_t axis = 0; axis < window.rank; ++axis) {
    const Index at = position[axis + 2] = window.axes[axis].position(position[axis + 2], tap[axis]);
    inside &= at >= 0 && at < window.axes[axis].input;
  }
  return inside;
}

/// `bias` may be null.
template <class T, class Sum = WideSum<T>>
void plain_conv(const Array& result, const Array& input, const Array& weights, const T* bias, const Window& window,
                Index groups) {
  const Array out = result.permute(window.to_channels_first());
  const Array x = input.permute(window.to_channels_first());
  Dims one_filter = weights.shape();
  one_filter[0] = 1;
  for_each_position(out.shape(), [&](const Dims& position) {
    const Index filter = position[1];
    Sum sum = bias == nullptr ? 0 : static_cast<Sum>(bias[filter]);
    for_each_position(one_filter, [&](Dims tap) {
      tap[0] = filter;
      Dims source = position;
      source[1] = filter / (out.shape()[1] / groups) * one_filter[1] + tap[1];
      if (!move_to_tap(source, window, tap.begin() + 2)) return;
      sum += static_cast<Sum>(element<T>(x, source)) * static_cast<Sum>(element<T>(weights, tap));
    });
    element<T>(out, position) = static_cast<T>(sum);
  });
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/precompiled.hpp

#include <concepts>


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

// ---- weft/kernels/sweep_channels.hpp

#include <concepts>
#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Pooling or depthwise convolution with vectors along the channels. It reads the input in place and skips the taps
/// that fall in the padding.
template <class T, class Fold>
struct ChannelSweep {
  const Array& input;  ///< [N, spatial..., C], contiguous along C
  const Window& window;
  const T* weights = nullptr;  ///< [tap][channel], padded to whole vectors
  bool count_padding = false;

  void run(const Output<T>& output) const {
    const WindowAxis& across = window.last();
    const Index channels = input.shape().back();
    const Index lines_in_image = window.outputs() / across.output;
    const Index most_taps = LineTaps::most_taps(window, window.rank);
    const Index run_length = lesser(across.output, round_up(ceil_div(8192, channels), 16));
    const Index runs = ceil_div(across.output, run_length);
    const Index jobs = input.shape()[0] * lines_in_image * runs;

    const double cycles = 2 * product_cycles<T>(jobs * run_length, channels, most_taps + 2);
    parallel_for(jobs, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      typename Output<T>::Writer writer(scratch, output, run_length * channels);
      LineTaps lines(scratch, window, input.strides().begin() + 1, std::same_as<Fold, WeightedFold>);
      Tap* taps = scratch.take<Tap>(most_taps);
      lines.go_to(begin / runs % lines_in_image);
      for (Index job = begin; job < end; ++job) {
        const Index line = job / runs;
        const Index first = job % runs * run_length;
        const Index length = lesser(run_length, across.output - first);
        if (first == 0 && job != begin) lines.next();
        const Finish<T> finish = writer.open({line * across.output + first, length, 0, channels});
        const Index image = line / lines_in_image * input.strides()[0];
        sweep(lines, taps, image + lines.origin(), first, length, finish);
        writer.close();
      }
    });
  }

 private:
  /// Neighbouring pixels share each load of the weights, as far as the registers go.
  static constexpr Index pixels_at_once = simd::register_count / 8;

  WEFT_NOINLINE void sweep(const LineTaps& lines, Tap* taps, Index line_origin, Index first, Index length,
                           const Finish<T>& finish) const {
    const WindowAxis& across = window.last();
    const Index stride = input.strides()[window.rank];
    const Index pixel_step = across.stride * stride;
    const Index inner_end = (across.input + across.before - across.span()) / across.stride + 1;
    for (Index done = 0, count = 0; done < length; done += count) {
      // Outputs whose windows lie wholly inside share one list. Each of the others has its own.
      const Index out = first + done;
      count = across.is_inside(out) ? lesser(length - done, inner_end - out) : 1;
      const TapList<T> list = {taps, lines.list_all_axes(taps, out, padded_cols<T>(input.shape().back())), weights};
      const Index origin = line_origin + across.position(out, 0) * stride;
      T divisor = 1;
      if constexpr (std::same_as<Fold, AverageFold>) {
        divisor = static_cast<T>(greater(1, lines.counted(count_padding) * counted_taps(across, out, count_padding)));
      }
      const T* data = input.as<const T>();
      const Index channels = input.shape().back();
      Index pixel = 0;
      if constexpr (std::same_as<Fold, WeightedFold>) {
        for (; list.is_ordinary() && pixel + pixels_at_once <= count; pixel += pixels_at_once) {
          fold_pixels<pixels_at_once>(data, channels, list, origin + pixel * pixel_step, pixel_step, divisor, finish,
                                      done + pixel);
        }
      }
      for (; pixel < count; ++pixel) {
        fold_pixels<1>(data, channels, list, origin + pixel * pixel_step, 0, divisor, finish, done + pixel);
      }
    }
  }

  template <Index Pixels>
  WEFT_INLINE static void fold_pixels(const T* data, Index channels, TapList<T> list, Index origin, Index pixel_step,
                                      T divisor, const Finish<T>& finish, Index row) {
    const auto store = [&](Index channel, auto& totals, auto count) WEFT_INLINE_LAMBDA {
      if constexpr (std::same_as<Fold, AverageFold>) {
        change_block(totals,
                     [=](auto total, Index /*lane*/) WEFT_INLINE_LAMBDA { return total / simd::splat(divisor); });
      }
      finish.store(row, channel, totals, count);
    };
    fold_lanes_of<Fold, Lanes::channels, Pixels>(data, origin, pixel_step, list, channels, store);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

template <class T>
void conv_depthwise(const Output<T>& output, const Array& input, const Filters& filters, const Window& window) {
  Scratch scratch;
  const Array pixels = with_contiguous_rows<T>(scratch, input);
  const Index count = filters.taps * padded_cols<T>(filters.groups);
  const T* weights = packed_form<T>(scratch, filters.weights, "depthwise", 0, count,
                                    [&](T* form) { filters.pack_panel_by_taps(form, 0, filters.groups); });
  if constexpr (std::same_as<T, float>) {
    if (conv_sliding(output, pixels, weights, window)) return;
  }
  ChannelSweep<T, WeightedFold>{pixels, window, weights}.run(output);
}

/// False if Winograd's method does not apply or would not pay.
template <std::same_as<float> T>
bool conv_winograd(const Output<T>& output, const Array& input, const Filters& filters, const Window& window) {
  const Index size = winograd_size(filters, window, input.shape()[0]);
  if (size == 0) return false;
  Scratch scratch;
  const Array pixels = with_contiguous_rows<T>(scratch, input);
  if (size == 2) WinogradConv<2>(scratch, pixels, filters, window).run(output);
  if (size == 4) WinogradConv<4>(scratch, pixels, filters, window).run(output);
  return true;
}

/// The kernels that few calls can reach. Each is null where it is not wanted, and a file in which no call names it
/// generates no code for it.
template <class T>
struct SpecialConvs {
  bool (*winograd)(const Output<T>&, const Array&, const Filters&, const Window&) = nullptr;

  bool operator==(const SpecialConvs&) const = default;
};

/// It is inlined so that the compiler sees the options of a call that spells them out.
template <class T, bool MayBeConstant>
WEFT_INLINE SpecialConvs<T> special_convs(Index groups, bool allow_winograd) {
  SpecialConvs<T> kernels;
  if constexpr (MayBeConstant && std::same_as<T, float>) {
    if (groups == 1 && allow_winograd) kernels.winograd = conv_winograd<T>;
  }
  return kernels;
}

/// Picks a convolution kernel, for operands whose shapes are known to fit. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_among(SpecialConvs<T> special, const Target& target, const Array& input, const Array& weights,
                              const Array* bias, const Window& window, Index groups) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const Filters filters(weights, groups);
  const T* biases = bias == nullptr ? nullptr : with_contiguous_rows<T>(scratch, *bias).template as<const T>();
  const bool may_transform = special.winograd != nullptr;
  if (suits_conv_by_taps(filters, window) && !(may_transform && winograd_size(filters, window, input.shape()[0]) > 0)) {
    return conv_by_taps(target, input.permute(window.to_channels_last()), filters, biases, window);
  }
  if (filters.channels == 0 || !window.padding_is_affordable()) {
    const Array result = temporary(scratch, input.type, target.out.shape());
    plain_conv(result, input, weights, biases, window, groups);
    return deliver(target, result);
  }

  const bool depthwise = filters.filters == 1 && filters.channels == 1;
  const Index along_channels = depthwise ? groups : filters.filters;
  if ((depthwise || 2 * along_channels <= simd::lanes<T>)&&prefers_planes<T>(input, target.out, window,
                                                                             along_channels)) {
    const Dims order = window.to_channels_first();
    return PlaneConv<T>(scratch, input.permute(order), filters, biases, window)
        .run(output_in_order<T>(scratch, target, order));
  }

  const Array pixels = input.permute(window.to_channels_last());
  const Output<T> output = output_in_order<T>(scratch, target, window.to_channels_last(), biases);
  if (depthwise) return conv_depthwise(output, pixels, filters, window);
  if (may_transform && special.winograd(output, pixels, filters, window)) return;
  conv_direct(output, pixels, filters, window);
}

/// For a caller that knows nothing at compile time.
template <class T>
void conv(const Target& target, const Array& input, const Array& weights, const Array* bias, const Window& window,
          Index groups, bool allow_winograd) {
  conv_among(special_convs<T, true>(groups, allow_winograd), target, input, weights, bias, window, groups);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

/// `automatic` may use Winograd's method for constant float 3×3 weights. `direct` never does.
enum class ConvAlgorithm : std::uint8_t { automatic, direct };

struct ConvOptions {
  PerAxis window = {};  ///< if given, it must match the weights
  PerAxis stride = {};
  PerAxis padding = {};  ///< one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  Extent groups = 1;
  AutoPad auto_pad = AutoPad::none;
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;

  WEFT_INLINE friend bool operator==(const ConvOptions&, const ConvOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <Format Channels>
struct Conv : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "conv";
  /// The kernel is channels-last inside, so a temporary that holds its result had better be too.
  static constexpr bool prefers_channels_moved_last = Channels == Format::channels_first;
  ConvOptions options;

  template <class... Bias>
  static constexpr Dims extents(const Dims& x, const Dims& w, const Bias&... /*bias*/) {
    return spatial_extents(x, Channels, w[0]);
  }

  Window window(Dims x, const Dims& w) const {
    PerAxis taps;
    check_option(name, "window", options.window, w.size() - 2, 1);
    for (std::size_t axis = 2; axis < w.size(); ++axis) {
      taps.push_back(w[axis] == dyn ? 1 : w[axis]);
      if (w[axis] == dyn) x[Channels == Format::channels_last ? axis - 1 : axis] = dyn;
      if (!may_equal(options.window.get(axis - 2, dyn), w[axis])) {
        fail(name, "the window option disagrees with weights ", w);
      }
    }
    return resolve_window(name, x, Channels, taps, options, {}, false);
  }

  Dims shape(const Dims& x, const Dims& w) const {
    const Index groups = options.groups;
    const Index channels = x[channel_axis(Channels, x.size())];
    if (groups < 1 || !may_divide(groups, channels) || !may_divide(groups, w[0])) {
      fail(name, groups, " groups do not divide the channels of input ", x, " and the filters of weights ", w);
    }
    if (channels != dyn && !may_equal(w[1], channels / groups)) {
      fail(name, "input ", x, " has ", channels / groups, " channels in each group, but weights ", w, " expect ", w[1]);
    }
    return spatial_shape(name, x, Channels, w[0], window(x, w));
  }

  Dims shape(const Dims& x, const Dims& w, const Dims& bias) const {
    if (!may_equal(bias[0], w[0])) fail(name, "bias ", bias, " does not have one value for each filter of weights ", w);
    return shape(x, w);
  }

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv<T>(target, x, w, biases[0], window(x.shape(), w.shape()), options.groups,
            options.algorithm == ConvAlgorithm::automatic);
  }

  void fields(auto& field) {
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("groups", options.groups);
    field("auto_pad", options.auto_pad);
    field("algorithm", options.algorithm);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Conv&) const = default;
};

/// A convolution that carries the kernels which its call can reach.
template <Format Channels, class Computed>
struct ConvAmong : Conv<Channels> {
  SpecialConvs<Computed> special;

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv_among(special, target, x, w, biases[0], this->window(x.shape(), w.shape()), this->options.groups);
  }

  bool operator==(const ConvAmong&) const = default;
};

template <Format Channels, class T, class W, class... Others>
WEFT_INLINE auto conv_operator(const ConvOptions& options) {
  if constexpr (Precompiled<T> || (is_traced<W> || ... || is_traced<Others>)) {
    return Conv<Channels>{{}, options};
  } else {
    const bool allow_winograd = options.algorithm == ConvAlgorithm::automatic;
    const SpecialConvs<T> special = special_convs<T, !Writable<W&>>(options.groups, allow_winograd);
    return ConvAmong<Channels, T>{{{}, options}, special};
  }
}

template <Format Channels, class X, class W, class... Bias>
WEFT_INLINE auto make_conv(const ConvOptions& options, X&& x, W&& w, Bias&&... bias) {
  constexpr DType type = promoted_type<X, W, Bias...>();
  if constexpr (AnyInvalid<X, W, Bias...>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || rank_v<W> != rank_v<X> || ((rank_v<Bias> != 1) || ...)) {
    static_assert(never<X>,
                  "weft::conv: the ranks do not fit; give an input with batch, channel and spatial axes, weights of "
                  "the same rank, and a bias of rank 1");
    return Invalid{};
  } else if constexpr (type == DType::boolean || type == DType::invalid) {
    static_assert(never<X>, "weft::conv: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!(may_equal(extents_v<Bias>[0], extents_v<W>[0]) && ...)) {
    static_assert(never<X>,
                  "weft::conv: the bias has another static extent than the filters; give it one value for each filter");
    return Invalid{};
  } else {
    const auto op = conv_operator<Channels, TypeOf<computed_in(type)>, std::remove_cvref_t<W>, std::remove_cvref_t<X>,
                                  std::remove_cvref_t<Bias>...>(options);
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x), std::forward<W>(w),
                                                    std::forward<Bias>(bias)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Convolves `x` with weights [filters, channels / groups, taps...], which keep that shape in both formats. As in
/// PyTorch, the padding is zeros and the weights are not flipped. Constant weights are packed once.
template <Format Channels = channels_first, Expr X, Expr W>
WEFT_INLINE auto conv(X&& x, W&& w, const ConvOptions& options = {}) {
  return detail::make_conv<Channels>(options, std::forward<X>(x), std::forward<W>(w));
}

template <Format Channels = channels_first, Expr X, Expr W, Expr Bias>
WEFT_INLINE auto conv(X&& x, W&& w, Bias&& bias, const ConvOptions& options = {}) {
  return detail::make_conv<Channels>(options, std::forward<X>(x), std::forward<W>(w), std::forward<Bias>(bias));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/conv_transpose.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/conv_transpose.hpp

#include <cstddef>
#include <new>
#include <numeric>


// The outputs whose positions are equal modulo the stride form a phase. Each phase is an ordinary convolution of stride
// 1 with some of the taps, flipped, so no work is spent on the zeros that the definition inserts.

namespace weft::detail::inline WEFT_ISA {

/// Weights [channels, filters / groups, taps...] as a convolution takes them: [filters, channels / groups, taps...].
template <class T>
Array with_filters_first(Scratch& scratch, const Array& weights, Index groups) {
  if (groups == 1) return weights.permute(moving_axis(weights.rank(), 1, 0));
  const Index channels = weights.shape()[0] / groups;
  const Index filters = weights.shape()[1];
  const Index taps = weights.shape().part(2, weights.rank()).product();
  Dims shape = weights.shape();
  shape[0] = groups * filters;
  shape[1] = channels;
  const auto rearrange = [&](T* form) {
    Scratch local;
    const T* dense = dense_in_order<T>(local, weights, natural_order(weights.rank())).template as<const T>();
    copy<T>(array_of(form, {groups, filters, channels, taps}),
            array_of(dense, {groups, channels, filters, taps}).permute({0, 2, 1, 3}));
  };
  // A cached form never moves or changes, so it can have packed forms of its own.
  if (const T* kept = cached_form<T>(weights, "transposed", groups, weights.count(), rearrange)) {
    return array_of(kept, shape, row_major_strides(shape), weights.cache);
  }
  const Array form = temporary(scratch, weights.type, shape);
  rearrange(form.as<T>());
  return form;
}

/// One phase along one axis, as a convolution.
struct PhaseAxis {
  WindowAxis window;  ///< it has no taps if the phase receives nothing from the input
  Index first_input = 0;
  Index first_tap = 0;
  Index tap_step = 0;

  /// In `axis`, tap `j` of input `i` adds to output `i * stride - before + j * dilation`.
  PhaseAxis(const WindowAxis& axis, Index phase) {
    const Index common = std::gcd(axis.stride, axis.dilation);
    window = {axis.input, ceil_div(axis.output - phase, axis.stride), 0, 1, axis.dilation / common, 0, 0};
    tap_step = -axis.stride / common;
    const auto distance = [&](Index tap) { return phase + axis.before - tap * axis.dilation; };
    first_tap = axis.taps - 1;
    while (first_tap >= 0 && distance(first_tap) % axis.stride != 0) --first_tap;
    const Index start = distance(first_tap) / axis.stride;
    if (first_tap < 0 || start >= axis.input) return;
    window.taps = first_tap / -tap_step + 1;
    const Index end = start + window.reach(window.output);
    if (end <= 0) window.taps = 0;
    first_input = greater(start, 0);
    window.input = lesser(end, axis.input) - first_input;
    window.before = first_input - start;
    window.after = greater(0, end - axis.input);
  }
};

/// Along `axis`, `count` positions from `first`, `step` apart.
inline void take_every(Layout& layout, std::size_t axis, Index first, Index count, Index step) {
  layout.offset += first * layout.strides[axis];
  layout.shape[axis] = count;
  layout.strides[axis] *= count > 1 ? step : 1;
}

template <class T>
void conv_one_phase(const Target& target, const Array& input, const Array& filters, const Array* bias,
                    const Window& whole, Index groups, const Dims& phase) {
  const std::size_t first_spatial = whole.channels_last ? 1 : 2;
  Window window = whole;
  Layout pixels = input.layout;
  Layout taps = filters.layout;
  for (std::size_t number = 0; number < whole.rank; ++number) {
    const PhaseAxis axis(whole.axes[number], phase[number]);
    window.axes[number] = axis.window;
    take_every(pixels, first_spatial + number, axis.first_input, axis.window.input, 1);
    take_every(taps, 2 + number, axis.first_tap, axis.window.taps, axis.tap_step);
  }

  const auto in_phase = [&](const Array& array) {
    if (array.data == nullptr) return array;
    Layout layout = array.layout.broadcast(target.out.shape());
    for (std::size_t number = 0; number < whole.rank; ++number) {
      take_every(layout, first_spatial + number, phase[number], window.axes[number].output, whole.axes[number].stride);
    }
    return array.with(layout);
  };
  Scratch scratch;
  auto* inputs = scratch.take<Array>(static_cast<Index>(target.epilogue.inputs.size()));
  std::size_t count = 0;
  for (const Array& array : target.epilogue.inputs) new (inputs + count++) Array(in_phase(array));
  const Array out = in_phase(target.out);
  const Target part = {
      out, {target.epilogue.formula, {inputs, count}, target.epilogue.type}, target.result_input, target.simple};

  if (window.taps() > 0) return conv<T>(part, input.with(pixels), filters.with(taps), bias, window, groups, false);
  const T zero = 0;
  Array idle = bias == nullptr ? array_of(&zero, {}) : *bias;
  for (std::size_t axis = window.channel_axis() + 1; axis < out.rank(); ++axis) idle.layout = idle.layout.unsqueeze(-1);
  deliver(part, idle);
}

/// For operands whose shapes are known to fit. `window` holds the result's extents as its outputs. `bias` may be null.
template <class T>
WEFT_NOINLINE void conv_transposed(const Target& target, const Array& input, const Array& weights, const Array* bias,
                                   const Window& window, Index groups) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const Array filters = with_filters_first<T>(scratch, weights, groups);
  Dims phases;
  for (const WindowAxis& axis : window) phases.push_back(lesser(axis.stride, axis.output));
  const auto run = [&](const Target& into, const Array& pixels) {
    for_each_position(
        phases, [&](const Dims& phase) { conv_one_phase<T>(into, pixels, filters, bias, window, groups, phase); });
  };
  const std::size_t channel_axis = window.channel_axis();
  if (phases.product() == 1 || target.out.shape()[channel_axis] < simd::lanes<T>) return run(target, input);

  // Each phase would transpose all of the input, and scatter its results element by element.
  const Dims order = window.to_channels_last();
  const Array pixels = input.strides()[channel_axis] == 1 ? input : dense_in_order<T>(scratch, input, order);
  if (target.out.strides()[channel_axis] == 1) return run(target, pixels);
  const Array result = temporary(scratch, input.type, target.out.shape(), order);
  run(target_of<T>(result), pixels);
  deliver(target, result);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct ConvTransposeOptions {
  PerAxis stride = {};
  PerAxis padding = {};  ///< cropped from the result: one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  Extent groups = 1;
  PerAxis output_padding = {};  ///< added to the end of each axis; less than the stride or the dilation

  WEFT_INLINE friend bool operator==(const ConvTransposeOptions&, const ConvTransposeOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <Format Channels>
struct ConvTranspose : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "conv_transpose";
  static constexpr bool prefers_channels_moved_last = Channels == Format::channels_first;
  ConvTransposeOptions options;

  template <class... Rest>
  static constexpr Dims extents(const Dims& x, const Rest&... /*rest*/) {
    return spatial_extents(x, Channels, dyn);
  }

  Window window(const Dims& x, const Dims& w) const {
    Window result;
    result.rank = x.size() - 2;
    result.channels_last = Channels == Format::channels_last;
    check_option(name, "stride", options.stride, result.rank, 1);
    check_option(name, "padding", options.padding, result.rank, 0);
    check_option(name, "dilation", options.dilation, result.rank, 1);
    check_option(name, "output_padding", options.output_padding, result.rank, 0);
    for (std::size_t number = 0; number < result.rank; ++number) {
      WindowAxis& axis = result.axes[number];
      axis.input = x[number + (result.channels_last ? 1 : 2)];
      axis.taps = w[number + 2];
      axis.stride = options.stride.get(number, 1);
      axis.dilation = options.dilation.get(number, 1);
      axis.before = options.padding.get(number, 0);
      axis.after = options.padding.get(result.rank + number, 0);
      const Index extra = options.output_padding.get(number, 0);
      if (extra >= greater(axis.stride, axis.dilation)) {
        fail(name, "output_padding ", extra, " must be less than the stride or the dilation");
      }
      axis.output = dyn;
      if (axis.input == dyn || axis.taps == dyn) continue;
      if (lesser(axis.input, axis.taps) < 1 || greater(axis.input, axis.taps) > largest_spatial_option) {
        fail(name, "the spatial extents of input ", x, " and weights ", w, " must be from 1 to ",
             largest_spatial_option);
      }
      axis.output = axis.reach(axis.input) + extra - axis.before - axis.after;
      if (axis.output < 1) fail(name, "the padding leaves nothing of spatial axis ", number, " for input ", x);
    }
    return result;
  }

  Dims shape(const Dims& x, const Dims& w) const {
    const Index groups = options.groups;
    const Index channels = x[channel_axis(Channels, x.size())];
    if (!may_equal(w[0], channels))
      fail(name, "input ", x, " has ", channels, " channels, but weights ", w, " expect ", w[0]);
    if (groups < 1 || groups > largest_spatial_option || !may_divide(groups, channels)) {
      fail(name, groups, " groups do not divide the channels of input ", x);
    }
    check_size(name, {w[1], groups}, 1);
    return spatial_shape(name, x, Channels, w[1] == dyn ? dyn : w[1] * groups, window(x, w));
  }

  Dims shape(const Dims& x, const Dims& w, const Dims& bias) const {
    const Dims result = shape(x, w);
    if (!may_equal(bias[0], result[channel_axis(Channels, x.size())])) {
      fail(name, "bias ", bias, " does not have one value for each channel of the result ", result);
    }
    return result;
  }

  template <class T, class... Bias>
  void run(const Target& target, const Array& x, const Array& w, const Bias&... bias) const {
    const Array* biases[] = {&bias..., nullptr};
    conv_transposed<T>(target, x, w, biases[0], window(x.shape(), w.shape()), options.groups);
  }

  void fields(auto& field) {
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("groups", options.groups);
    field("output_padding", options.output_padding);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const ConvTranspose&) const = default;
};

template <Format Channels, class X, class W, class... Bias>
auto make_conv_transpose(const ConvTransposeOptions& options, X&& x, W&& w, Bias&&... bias) {
  constexpr DType type = promoted_type<X, W, Bias...>();
  if constexpr (AnyInvalid<X, W, Bias...>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || rank_v<W> != rank_v<X> || ((rank_v<Bias> != 1) || ...)) {
    static_assert(never<X>,
                  "weft::conv_transpose: the ranks do not fit; give an input with batch, channel and spatial axes, "
                  "weights of the same rank, and a bias of rank 1");
    return Invalid{};
  } else if constexpr (type == DType::boolean || type == DType::invalid) {
    static_assert(never<X>,
                  "weft::conv_transpose: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else {
    return converting_node<type, computed_in(type)>(ConvTranspose<Channels>{{}, options}, std::forward<X>(x),
                                                    std::forward<W>(w), std::forward<Bias>(bias)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The transpose of `conv`: each input adds a scaled copy of the weights to the result. As in PyTorch, the weights are
/// [channels, filters / groups, taps...], in both formats. Constant weights are packed once.
template <Format Channels = channels_first, Expr X, Expr W>
auto conv_transpose(X&& x, W&& w, const ConvTransposeOptions& options = {}) {
  return detail::make_conv_transpose<Channels>(options, std::forward<X>(x), std::forward<W>(w));
}

template <Format Channels = channels_first, Expr X, Expr W, Expr Bias>
auto conv_transpose(X&& x, W&& w, Bias&& bias, const ConvTransposeOptions& options = {}) {
  return detail::make_conv_transpose<Channels>(options, std::forward<X>(x), std::forward<W>(w),
                                               std::forward<Bias>(bias));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/copy.hpp

#include <concepts>
#include <utility>


namespace weft::inline WEFT_ISA {

/// Writes the elements of `from` to `to`, pairing them in row-major order, as if all were read first.
template <Expr From, detail::InMemory To>
void copy(From&& from, To&& to) {
  if constexpr (!std::same_as<value_t<From>, value_t<To>>) {
    static_assert(detail::already_reported<From>, "weft::copy: the element types differ; convert with weft::cast<T>");
  } else {
    if constexpr (detail::may_equal(extents_v<From>, extents_v<To>)) {
      if (detail::same_shape(from.shape(), to.shape())) return assign(to, from);
    }
    if (detail::count_of(from.shape()) != detail::count_of(to.shape())) {
      detail::fail("copy", "shapes ", Dims(from.shape()), " and ", Dims(to.shape()), " differ in element count");
    }
    if constexpr (detail::InMemory<From> && detail::Writable<To&>) {
      if (from.is_contiguous() && to.is_contiguous()) {
        return assign(to, View<const value_t<To>, rank_v<To>>({}, from.data(), to.shape(), to.strides()));
      }
    }
    assign(to, detail::make_node(detail::Reshape<rank_v<To>>{{}, to.shape()}, std::forward<From>(from)));
  }
}

}  // namespace weft::inline WEFT_ISA

// ---- weft/ops/cumsum.hpp

#include <string_view>
#include <utility>


// ---- weft/kernels/cumsum.hpp

#include <concepts>
#include <cstddef>
#include <type_traits>


// ---- weft/kernels/slices.hpp

#include <bit>
#include <cstddef>


// Brings any layout into the dense form for a kernel that turns each slice into one of the same length.

namespace weft::detail::inline WEFT_ISA {

/// In both functions `out` may be `in`.
template <class T>
struct SliceKernel {
  /// Each slice is a dense row.
  void (*rows)(T* out, const T* in, Index rows, Index length);
  /// Each slice is one of at most `most_columns` neighbouring columns.
  void (*columns)(T* out, const T* in, Index length, Index step, Index cols);
  Index most_columns;
  double cycles;  ///< roughly, for one vector
};

/// Along the middle axis of dense arrays of shape [outer, length, inner].
template <class T>
void run_on_slices(const SliceKernel<T>& kernel, T* out, const T* in, Index outer, Index length, Index inner) {
  const double cycles = static_cast<double>(outer * length * inner) * kernel.cycles / simd::lanes<T>;
  const Index blocks = ceil_div(inner, kernel.most_columns);
  parallel_for(outer * blocks, cycles, [=](Index begin, Index end) {
    if (inner == 1) return kernel.rows(out + begin * length, in + begin * length, end - begin, length);
    for (Index block = begin; block < end; ++block) {
      const Index col = block % blocks * kernel.most_columns;
      const Index offset = block / blocks * length * inner + col;
      kernel.columns(out + offset, in + offset, length, inner, lesser(kernel.most_columns, inner - col));
    }
  });
}

/// A slice spans all of `axes`. `out` may be the same elements as `in`.
template <class T>
WEFT_NOINLINE void map_slices(const Array& out, const Array& in, AxisSet axes, const SliceKernel<T>& kernel) {
  if (in.count() == 0) return;
  constexpr Index few = simd::lanes<T> / 2;
  if (std::has_single_bit(axes) && in.layout.is_contiguous() && out.layout.is_contiguous()) {
    Index sizes[3] = {1, 1, 1};
    for (std::size_t axis = 0; axis < in.rank(); ++axis)
      sizes[holds(axes, axis) ? 1 : (axes >> axis != 0 ? 0 : 2)] *= in.shape()[axis];
    if (sizes[sizes[2] == 1 ? 1 : 2] >= few)
      return run_on_slices(kernel, out.as<T>(), in.as<const T>(), sizes[0], sizes[1], sizes[2]);
  }
  // In memory order, the kept axes before the first reduced one, the reduced axes, and the remaining kept axes.
  Dims groups[3];
  Index sizes[3] = {1, 1, 1};
  for (const Index axis : memory_order(in.layout)) {
    const auto number = static_cast<std::size_t>(axis);
    const int group = holds(axes, number) ? 1 : (sizes[1] > 1 ? 2 : 0);
    groups[group].push_back(axis);
    sizes[group] *= in.shape()[number];
  }
  // Whichever of the last two groups runs along the vectors must be long enough to fill them.
  const bool as_rows = sizes[2] < few && sizes[1] >= few;
  const bool as_columns = sizes[2] < few && !as_rows;
  Dims order;
  for (const int group : {as_columns ? 1 : 0, as_rows ? 2 : (as_columns ? 0 : 1), as_rows ? 1 : 2}) {
    for (const Index axis : groups[group]) order.push_back(axis);
  }
  const Index outer = as_columns ? 1 : sizes[0] * (as_rows ? sizes[2] : 1);

  Scratch scratch;
  const Array values = dense_in_order<T>(scratch, in, order);
  const bool direct = out.permute(order).layout.is_contiguous();
  const bool copied = values.data != in.data;
  const Array result = direct ? out : (copied ? values : temporary(scratch, in.type, in.shape(), order));
  run_on_slices(kernel, result.as<T>(), values.as<const T>(), outer, sizes[1], in.count() / outer / sizes[1]);
  if (!direct) copy<T>(out, result);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Float totals are kept in double, as in PyTorch, so their error does not grow with the length.
template <class T>
struct RunningSums {
  using Wide = std::conditional_t<std::floating_point<T>, double, T>;
  using P = simd::Pack<Wide>;
  static constexpr std::size_t n = P::size;
  static constexpr Index most_columns = 1024;

  static void rows(T* out, const T* in, Index rows, Index length) {
    for (Index row = 0; row < rows; ++row, in += length, out += length) {
      P carry{};
      simd::for_each_vector<n>(length, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
        const P sums = scan(simd::convert<Wide, T>(simd::load<T, n>(in + at, count)));
        simd::store(out + at, simd::convert<T, Wide>(carry + sums), count);
        carry = carry + simd::shuffle<n, simd::Every<n - 1, 0>>(sums, sums);
      });
    }
  }

  static void columns(T* out, const T* in, Index length, Index step, Index cols) {
    P totals[most_columns / n];
    for (Index col = 0; col < cols; col += Index{n}) totals[col / Index{n}] = P{};
    Index row = 0;
    for (; row + 4 <= length; row += 4) add_rows<4>(out + row * step, in + row * step, step, cols, totals);
    for (; row < length; ++row) add_rows<1>(out + row * step, in + row * step, step, cols, totals);
  }

 private:
  template <Index Rows>
  WEFT_INLINE static void add_rows(T* out, const T* in, Index step, Index cols, P* totals) {
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      P sums[Rows];
      P& total = totals[static_cast<std::size_t>(col) / n];
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row) {
        sums[row] = total = total + simd::convert<Wide, T>(simd::load<T, n>(in + row * step + col, count));
      }
      WEFT_UNROLL
      for (Index row = 0; row < Rows; ++row)
        simd::store(out + row * step + col, simd::convert<T, Wide>(sums[row]), count);
    });
  }

  /// Each lane becomes the sum of the lanes up to it.
  template <std::size_t Shift = 1>
  WEFT_INLINE static P scan(P x) {
    if constexpr (Shift == n) {
      return x;
    } else {
      return scan<2 * Shift>(x + simd::shuffle<n, simd::Every<n - Shift>>(P{}, x));
    }
  }
};

/// `out` may be the same elements as `in`.
template <class T>
void cumsum(const Array& out, const Array& in, AxisSet axis) {
  map_slices<T>(out, in, axis, {RunningSums<T>::rows, RunningSums<T>::columns, RunningSums<T>::most_columns, 8});
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/ops/reduction_rules.hpp

#include <concepts>
#include <limits>
#include <string_view>


// ---- weft/kernels/log_sum_exp.hpp

#include <cstddef>
#include <limits>


// ---- weft/kernels/softmax.hpp

#include <cstddef>
#include <type_traits>
#include <utility>


namespace weft::detail::inline WEFT_ISA {

/// How many vectors of exponentials are added in sequence before their sum joins a total in double.
inline constexpr Index softmax_run = 64;

/// Softmax of dense rows that each fit one vector.
template <class T, bool Log>
void softmax_short_rows(T* out, const T* in, Index rows, Index length) {
  const auto lowest = simd::splat(MaxFold::identity<T>);
  auto next = simd::load<T>(in, length);
  for (Index row = 0; row < rows; ++row) {
    // In place, a load after the neighbouring store would wait for it.
    const auto x = std::exchange(next, simd::load<T>(in + lesser(row + 1, rows - 1) * length, length));
    const auto peak = simd::splat(simd::fold_lanes(simd::keep_first(x, length, lowest), QuickMaxFold{}));
    const auto power =
        simd::keep_first(simd::exp(simd::keep_first(x - peak, length, simd::Pack<T>{})), length, simd::Pack<T>{});
    const auto total = simd::splat(simd::sum_lanes(power));
    if constexpr (Log) {
      simd::store(out + row * length, x - peak - simd::log(total), length);
    } else {
      simd::store(out + row * length, power / total, length);
    }
  }
}

/// The sum of `exp(x - peak)` over a dense row. It stores the terms too, unless `powers` is nullptr.
template <class T, class Powers>
WEFT_INLINE T sum_of_powers(Powers powers, const T* row, Index length, T peak) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const P peaks = simd::splat(peak);
  double total = 0;
  for (Index start = 0; start < length; start += softmax_run * n) {
    P sum{};
    simd::for_each_vector<n>(lesser(softmax_run * n, length - start), [&](Index at, auto count) WEFT_INLINE_LAMBDA {
      const P power = simd::exp(simd::keep_first(simd::load<T>(row + start + at, count) - peaks, count, P{}));
      if constexpr (!std::is_null_pointer_v<Powers>) simd::store(powers + start + at, power, count);
      sum = sum + simd::keep_first(power, count, P{});
    });
    total += simd::sum_lanes(sum);
  }
  return static_cast<T>(total);
}

/// Softmax of each of `rows` dense rows.
template <class T, bool Log>
void softmax_rows(T* out, const T* in, Index rows, Index length) {
  constexpr Index n = simd::lanes<T>;
  if (length <= n) return softmax_short_rows<T, Log>(out, in, rows, length);
  // Each pass over a row ends in a slow step across lanes. Taking short rows together overlaps those steps.
  constexpr Index most_together = 8;
  const Index together = greater(1, lesser(most_together, 1024 / length));
  for (Index first = 0; first < rows; first += together, in += together * length, out += together * length) {
    const Index group = lesser(together, rows - first);
    T peaks[most_together];
    T scales[most_together];  // or, for the logarithm, what to subtract
    for (Index row = 0; row < group; ++row) peaks[row] = fold_row<QuickMaxFold>(in + row * length, length);
    for (Index row = 0; row < group; ++row) {
      if constexpr (Log) {
        scales[row] = simd::log(simd::splat(sum_of_powers(nullptr, in + row * length, length, peaks[row]))).raw[0];
      } else {
        scales[row] = 1 / sum_of_powers(out + row * length, in + row * length, length, peaks[row]);
      }
    }
    for (Index row = 0; row < group; ++row) {
      const auto peak = simd::splat(peaks[row]);
      const auto scale = simd::splat(scales[row]);
      const T* from = (Log ? in : out) + row * length;
      T* to = out + row * length;
      simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
        const auto x = simd::load<T>(from + at, count);
        simd::store(to + at, Log ? x - peak - scale : x * scale, count);
      });
    }
  }
}

inline constexpr Index softmax_columns_at_once = 256;

/// Softmax down each of at most `softmax_columns_at_once` neighbouring columns.
template <class T, bool Log>
void softmax_columns(T* out, const T* in, Index length, Index step, Index cols) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  constexpr Index vectors = softmax_columns_at_once / n;
  P peaks[vectors];
  P sums[vectors];
  P totals[vectors];
  P lost[vectors];
  const Index used = ceil_div(cols, n);
  for (Index v = 0; v < used; ++v) {
    peaks[v] = simd::splat(MaxFold::identity<T>);
    sums[v] = totals[v] = lost[v] = P{};
  }
  const auto each_vector = [=](Index row, auto body) WEFT_INLINE_LAMBDA {
    simd::for_each_vector<n>(cols,
                             [=](Index col, auto count) WEFT_INLINE_LAMBDA { body(row * step + col, col / n, count); });
  };
  for (Index row = 0; row < length; ++row) {
    each_vector(row, [&](Index at, Index v, auto count)
                         WEFT_INLINE_LAMBDA { peaks[v] = simd::at_least(peaks[v], simd::load<T>(in + at, count)); });
  }
  for (Index start = 0; start < length; start += softmax_run) {
    for (Index row = start; row < lesser(start + softmax_run, length); ++row) {
      each_vector(row, [&](Index at, Index v, auto count) WEFT_INLINE_LAMBDA {
        const P power = simd::exp(simd::load<T>(in + at, count) - peaks[v]);
        if constexpr (!Log) simd::store(out + at, power, count);
        sums[v] = sums[v] + power;
      });
    }
    for (Index v = 0; v < used; ++v) {  // Kahan's compensated sum
      const P addend = std::exchange(sums[v], P{}) + lost[v];
      const P total = simd::barrier(totals[v] + addend);
      lost[v] = addend - simd::barrier(total - std::exchange(totals[v], total));
    }
  }
  for (Index v = 0; v < used; ++v) {
    if constexpr (Log) {
      totals[v] = simd::log(totals[v]);
    } else {
      totals[v] = simd::like<P>(1) / totals[v];
    }
  }
  for (Index row = 0; row < length; ++row) {
    each_vector(row, [&](Index at, Index v, auto count) WEFT_INLINE_LAMBDA {
      const P x = simd::load<T>((Log ? in : out) + at, count);
      simd::store(out + at, Log ? x - peaks[v] - totals[v] : x * totals[v], count);
    });
  }
}

/// Softmax or its logarithm, jointly over `axes`. `out` may be the same elements as `in`.
template <class T, bool Log = false>
void softmax(const Array& out, const Array& in, AxisSet axes) {
  map_slices<T>(out, in, axes, {softmax_rows<T, Log>, softmax_columns<T, Log>, softmax_columns_at_once, 10});
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// The states of `count` outputs are their peaks, and then their sums of `exp(x - peak)`. A peak is kept finite, so
/// infinities never cancel, and they and NaN reach the result through the sum.
template <class T>
struct LogSumExpReducer {
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  WEFT_INLINE static P finite(P peak) {
    const P largest = simd::splat((std::numeric_limits<T>::max)());
    return simd::at_most(simd::at_least(peak, -largest), largest);
  }

  static void fold_each_row(Grid<std::byte> block, Index rows, Index cols, Index /*first*/, std::byte* states) {
    const auto* values = reinterpret_cast<const T*>(block.data);
    auto* peaks = reinterpret_cast<T*>(states);
    const Index together = greater(1, 1024 / cols);  // as in softmax_rows
    for (Index first = 0; first < rows; first += together) {
      const Index end = lesser(rows, first + together);
      for (Index row = first; row < end; ++row) {
        peaks[row] = finite(simd::splat(fold_row<QuickMaxFold>(values + row * block.row_step, cols))).raw[0];
      }
      for (Index row = first; row < end; ++row) {
        peaks[rows + row] = sum_of_powers(nullptr, values + row * block.row_step, cols, peaks[row]);
      }
    }
  }

  static void fold_each_column(Grid<std::byte> block, Index rows, Index cols, Index first, std::byte* states) {
    ValueReducer<MaxFold, T>::fold_each_column(block, rows, cols, first, states);
    auto* peaks = reinterpret_cast<T*>(states);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const T* values = reinterpret_cast<const T*>(block.data) + col;
      const P peak = finite(simd::load<T>(peaks + col, count));
      P sum{};
      for (Index row = 0; row < rows; ++row) {
        sum = sum + simd::exp(simd::load<T>(values + row * block.row_step, count) - peak);
      }
      simd::store(peaks + col, peak, count);
      simd::store(peaks + cols + col, sum, count);
    });
  }

  static void combine(std::byte* states, const std::byte* later_states, Index length) {
    auto* mine = reinterpret_cast<T*>(states);
    const auto* later = reinterpret_cast<const T*>(later_states);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const auto get = [=](const T* from) WEFT_INLINE_LAMBDA { return simd::load<T>(from + at, count); };
      const P peak = simd::at_least(get(mine), get(later));
      const P sum =
          get(mine + length) * simd::exp(get(mine) - peak) + get(later + length) * simd::exp(get(later) - peak);
      simd::store(mine + at, peak, count);
      simd::store(mine + length + at, sum, count);
    });
  }

  static void finish(std::byte* out, Index step, std::byte* states, Index length, Index /*terms*/) {
    auto* peaks = reinterpret_cast<T*>(states);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(peaks + at, simd::load<T>(peaks + at, count) + simd::log(simd::load<T>(peaks + length + at, count)),
                  count);
    });
    copy_block<T>({reinterpret_cast<T*>(out), 0, step}, {peaks, 0, 1}, 1, length);
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, 2 * sizeof(T), 0};
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/moments.hpp

#include <cstddef>
#include <limits>


// ---- weft/kernels/short_rows.hpp

#include <cstddef>


// In a row of a few vectors, folding the lanes costs as much as all the rest. Rows that go together, as many as a
// vector has lanes, share that step.

namespace weft::detail::inline WEFT_ISA {

template <class T>
inline constexpr Index longest_short_row = 16 * simd::lanes<T>;

/// Lane `i` of the result is the fold of the lanes of `packs[i]`, which it overwrites.
template <class T, std::size_t N, std::size_t Block = N / 2>
WEFT_INLINE simd::Pack<T, N> fold_lanes_of_each(simd::Pack<T, N> (&packs)[N], auto fold) {
  if constexpr (Block == 0) {
    return packs[0];
  } else {
    WEFT_UNROLL
    for (std::size_t at = 0; at < Block; ++at) {
      packs[at] = fold(simd::shuffle<N, simd::Blocks<N, Block, false>>(packs[at], packs[at + Block]),
                       simd::shuffle<N, simd::Blocks<N, Block, true>>(packs[at], packs[at + Block]));
    }
    return fold_lanes_of_each<T, N, Block / 2>(packs, fold);
  }
}

/// From one row to as many as a vector has lanes.
template <class T>
struct ShortRows {
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index together = lesser(4, n);

  const T* data;
  Index step;
  Index count;
  Index length;

  /// Folds each row's vectors by `add(total, row number, vector, count)`, and then calls `keep(row number, total)`.
  /// Rows past the last give some value.
  template <class Total>
  WEFT_INLINE void fold(Total start, auto add, auto keep) const {
    WEFT_UNROLL
    for (Index first = 0; first < n; first += together) {
      Total totals[together];
      const T* rows[together];
      WEFT_UNROLL
      for (Index row = 0; row < together; ++row) {
        totals[row] = start;
        rows[row] = data + lesser(first + row, count - 1) * step;
      }
      simd::for_each_vector<n>(first < count ? length : 0, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
        WEFT_UNROLL
        for (Index row = 0; row < together; ++row) {
          add(totals[row], first + row, simd::load<T>(rows[row] + at, lanes), lanes);
        }
      });
      WEFT_UNROLL
      for (Index row = 0; row < together; ++row) keep(first + row, totals[row]);
    }
  }
};

/// A ValueReducer that takes short rows together.
template <class Fold, class T, bool Average>
struct FoldReducer : ValueReducer<Fold, T, Average> {
  using Base = ValueReducer<Fold, T, Average>;
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  static void fold_each_row(Grid<std::byte> block, Index rows, Index cols, Index first, std::byte* states) {
    if constexpr (sizeof(T) >= 4) {
      if (rows >= n && cols > Base::reducer.short_row && cols <= longest_short_row<T>) {
        return fold_together(reinterpret_cast<T*>(states), reinterpret_cast<const T*>(block.data), block.row_step, rows,
                             cols);
      }
    }
    Base::fold_each_row(block, rows, cols, first, states);
  }

  static constexpr Reducer reducer = [] {
    Reducer changed = Base::reducer;
    changed.fold_each_row = fold_each_row;
    return changed;
  }();

 private:
  static void fold_together(T* results, const T* values, Index step, Index rows, Index cols) {
    const P identity = simd::splat(Fold::template identity<T>);
    for_each_overlapping<n>(rows, [=](Index first) WEFT_INLINE_LAMBDA {
      P totals[n];
      ShortRows<T>{values + first * step, step, n, cols}.fold(
          identity,
          [=](P& total, Index /*row*/, P x, auto lanes)
              WEFT_INLINE_LAMBDA { total = Fold{}(total, simd::keep_first(x, lanes, identity)); },
          [&](Index row, P total) WEFT_INLINE_LAMBDA { totals[row] = total; });
      simd::store(results + first, fold_lanes_of_each(totals, Fold{}));
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// Means and variances in one pass. Values are measured from a pivot, a guess at their mean, so that nothing cancels.
// Where the guess turns out poor, a second pass starts from the mean that the first one found.

namespace weft::detail::inline WEFT_ISA {

/// The sums of some values' distances from a pivot, and of their squares.
template <class P>
struct Distances {
  P sum{};
  P squares{};

  WEFT_INLINE void add(P distance) {
    sum = sum + distance;
    squares = simd::mul_add(distance, distance, squares);
  }
  WEFT_INLINE Distances operator+(const Distances& other) const { return {sum + other.sum, squares + other.squares}; }

  /// Whether moving the pivot by `offset`, to the mean, cancels less than one bit of the squares.
  WEFT_INLINE auto is_centred(P offset) const {
    return (sum * offset < squares * simd::like<P>(0.5)) | (squares == P{});
  }
  /// The sum of squared deviations from the mean. If it overflows it is infinite, not NaN.
  WEFT_INLINE P deviations(P offset) const {
    const P largest = simd::like<P>((std::numeric_limits<typename P::Value>::max)());
    return simd::at_least(squares - simd::at_most(sum * offset, largest), P{});
  }
};

/// A row's totals, in each lane of a small pack.
template <class T>
using RowTotal = simd::Pack<T, 16 / sizeof(T)>;

template <class T>
WEFT_INLINE Distances<RowTotal<T>> row_distances(const T* row, Index length, T pivot) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const P from = simd::splat(pivot);
  Distances<P> total;
  Index done = 0;
  // As in fold_row: four chains that start afresh every 64 terms.
  while (done + 4 * n <= length) {
    Distances<P> chains[4];
    for (const Index end = lesser(length, done + 64 * 4 * n); done + 4 * n <= end; done += 4 * n) {
      WEFT_UNROLL
      for (Index chain = 0; chain < 4; ++chain) {
        const T* values = row + done + chain * n;
        if (chain * simd::vector_bytes % cache_line == 0) {
          simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(values) + 4096);
        }
        chains[chain].add(simd::load(values) - from);
      }
    }
    total = total + ((chains[0] + chains[1]) + (chains[2] + chains[3]));
  }
  simd::for_each_vector<n>(length - done, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
    total.add(simd::keep_first(simd::load<T>(row + done + at, count) - from, count, P{}));
  });
  return {simd::like<RowTotal<T>>(simd::sum_lanes(total.sum)), simd::like<RowTotal<T>>(simd::sum_lanes(total.squares))};
}

/// The mean is `pivot + offset`, which holds more digits than one T.
template <class T>
struct Moments {
  T pivot;
  T offset;
  T deviations;  ///< the sum of their squares
};

/// For a row that is not short. `share` is 1 / length.
template <class T>
WEFT_INLINE Moments<T> row_moments(const T* row, Index length, T share) {
  constexpr Index n = simd::lanes<T>;
  T pivot = simd::sum_lanes(simd::load(row) * simd::splat(T{1} / n));
  for (bool last_pass = false;; last_pass = true) {
    const auto distances = row_distances(row, length, pivot);
    const auto offset = distances.sum * simd::like<RowTotal<T>>(share);
    if (last_pass || distances.is_centred(offset).raw[0] != 0) {
      return {pivot, offset.raw[0], distances.deviations(offset).raw[0]};
    }
    pivot += offset.raw[0];
  }
}

/// Each row's totals in one lane. `pivots` has one for each lane.
template <class T>
WEFT_INLINE Distances<simd::Pack<T>> short_row_distances(const ShortRows<T>& rows, const T* pivots) {
  using P = simd::Pack<T>;
  P sums[P::size];
  P squares[P::size];
  rows.fold(
      Distances<P>{},
      [=](Distances<P>& total, Index row, P x, auto count)
          WEFT_INLINE_LAMBDA { total.add(simd::keep_first(x - simd::splat(pivots[row]), count, P{})); },
      [&](Index row, const Distances<P>& total) WEFT_INLINE_LAMBDA {
        sums[row] = total.sum;
        squares[row] = total.squares;
      });
  return {fold_lanes_of_each(sums, SumFold{}), fold_lanes_of_each(squares, SumFold{})};
}

/// Each row's Moments in one lane.
template <class T>
WEFT_NOINLINE Moments<simd::Pack<T>> short_row_moments(const ShortRows<T> rows) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const Index sample = lesser(rows.length, n);
  const P weight = simd::splat(1 / static_cast<T>(sample));
  P starts[n];
  WEFT_UNROLL
  for (Index row = 0; row < n; ++row) {
    starts[row] = simd::load<T>(rows.data + lesser(row, rows.count - 1) * rows.step, sample) * weight;
  }
  P pivot = fold_lanes_of_each(starts, SumFold{});
  const P share = simd::splat(1 / static_cast<T>(rows.length));
  for (bool last_pass = false;; last_pass = true) {
    T pivots[n];
    simd::store(pivots, pivot);
    const auto distances = short_row_distances(rows, pivots);
    const P offset = distances.sum * share;
    const auto centred = distances.is_centred(offset);
    if (last_pass || simd::first_lane(!centred) >= n) return {pivot, offset, distances.deviations(offset)};
    pivot = simd::select(centred, pivot, pivot + offset);
  }
}

/// Stores the Moments of each of `rows` contiguous rows in three arrays.
template <class T>
void measure_rows(Moments<T*> to, const T* values, Index step, Index rows, Index length) {
  constexpr Index n = simd::lanes<T>;
  if (length <= longest_short_row<T>) {
    for (Index row = 0; row < rows; row += n) {
      const Index count = lesser(n, rows - row);
      const auto moments = short_row_moments<T>({values + row * step, step, count, length});
      simd::store(to.pivot + row, moments.pivot, count);
      simd::store(to.offset + row, moments.offset, count);
      simd::store(to.deviations + row, moments.deviations, count);
    }
    return;
  }
  const T share = 1 / static_cast<T>(length);
  for (Index row = 0; row < rows; ++row) {
    const auto moments = row_moments(values + row * step, length, share);
    to.pivot[row] = moments.pivot;
    to.offset[row] = moments.offset;
    to.deviations[row] = moments.deviations;
  }
}

/// Turns sums of squared deviations into variances, or with `Root` into standard deviations.
template <bool Root, class T>
void divide_deviations(T* values, Index length, T freedom) {
  simd::for_each_vector<simd::lanes<T>>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
    const auto variance = simd::load<T>(values + at, count) / simd::splat(freedom);
    simd::store(values + at, Root ? simd::sqrt(variance) : variance, count);
  });
}

/// The reducer that sums squared deviations from the mean.
template <class T>
struct DeviationReducer {
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;

  /// The Moments of `count` outputs and their numbers of terms, as four arrays.
  struct States {
    T *deviations, *pivots, *offsets, *terms;

    States(const std::byte* states, Index count)
        : deviations(reinterpret_cast<T*>(const_cast<std::byte*>(states))),
          pivots(deviations + count),
          offsets(pivots + count),
          terms(offsets + count) {}
  };

  static void fold_each_row(Grid<std::byte> block, Index rows, Index cols, Index /*first*/, std::byte* bytes) {
    const States states(bytes, rows);
    measure_rows<T>({states.pivots, states.offsets, states.deviations}, reinterpret_cast<const T*>(block.data),
                    block.row_step, rows, cols);
    simd::for_each_vector<n>(rows, [=](Index row, auto count) WEFT_INLINE_LAMBDA {
      simd::store(states.terms + row, simd::like<P>(cols), count);
    });
  }

  static void fold_each_column(Grid<std::byte> block, Index rows, Index cols, Index /*first*/, std::byte* bytes) {
    const Grid<const T> values = {reinterpret_cast<const T*>(block.data), block.row_step, 1};
    const Index padded = round_up(cols, n);
    Scratch scratch;
    P* pivots = scratch.take<P>(padded / n);
    auto* sums = scratch.take<Distances<P>>(padded / n);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      pivots[col / n] = simd::load<T>(values.data + col, count);
    });
    const Index sample = lesser(rows, 16);
    measure_columns(sums, values, pivots, sample, cols);
    for (Index v = 0; v < padded / n; ++v) pivots[v] = pivots[v] + sums[v].sum * simd::like<P>(1.0 / sample);

    const P share = simd::like<P>(1.0 / rows);
    measure_columns(sums, values, pivots, rows, cols);
    auto centred = P{} == P{};
    for (Index v = 0; v < padded / n; ++v) {
      const auto stays = sums[v].is_centred(sums[v].sum * share);
      pivots[v] = simd::select(stays, pivots[v], pivots[v] + sums[v].sum * share);
      centred = centred & stays;
    }
    if (simd::first_lane(!centred) < n) measure_columns(sums, values, pivots, rows, cols);

    const States states(bytes, cols);
    simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      const P offset = sums[col / n].sum * share;
      simd::store(states.deviations + col, sums[col / n].deviations(offset), count);
      simd::store(states.pivots + col, pivots[col / n], count);
      simd::store(states.offsets + col, offset, count);
      simd::store(states.terms + col, simd::like<P>(rows), count);
    });
  }

  /// The update of Chan, Golub and LeVeque.
  static void combine(std::byte* bytes, const std::byte* later_bytes, Index length) {
    const States a(bytes, length);
    const States b(later_bytes, length);
    simd::for_each_vector<n>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const auto get = [=](const T* from) WEFT_INLINE_LAMBDA { return simd::load<T>(from + at, count); };
      const P gap = (get(b.pivots) - get(a.pivots)) + (get(b.offsets) - get(a.offsets));
      const P terms = get(a.terms) + get(b.terms);
      const P shift = gap * (get(b.terms) / terms);
      const P deviations = get(a.deviations) + get(b.deviations) + gap * shift * get(a.terms);
      const P offset = get(a.offsets) + shift;
      simd::store(a.deviations + at, deviations, count);
      simd::store(a.offsets + at, offset, count);
      simd::store(a.terms + at, terms, count);
    });
  }

  static void finish(std::byte* out, Index step, std::byte* bytes, Index count, Index /*terms*/) {
    copy_block<T>({reinterpret_cast<T*>(out), 0, step}, {States(bytes, count).deviations, 0, 1}, 1, count);
  }

  static constexpr Reducer reducer = {fold_each_row, fold_each_column, combine, finish, 4 * sizeof(T), 0};

 private:
  WEFT_NOINLINE static void measure_columns(Distances<P>* sums, Grid<const T> values, const P* pivots, Index rows,
                                            Index cols) {
    const auto add_rows = [=]<Index Rows>(Index first) WEFT_INLINE_LAMBDA {
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        Distances<P> part;
        WEFT_UNROLL
        for (Index row = 0; row < Rows; ++row) {
          part.add(simd::load<T>(values.data + (first + row) * values.row_step + col, count) - pivots[col / n]);
        }
        sums[col / n] = first == 0 ? part : sums[col / n] + part;
      });
    };
    Index row = 0;
    for (; row + 4 <= rows; row += 4) add_rows.template operator()<4>(row);
    for (; row < rows; ++row) add_rows.template operator()<1>(row);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// Each reduction's rule: its kernel, the type in which that works, the type that the user gets, and what no elements
// give.

namespace weft::detail::inline WEFT_ISA {

/// For a reduction that combines values by `ValueFold`, and so can also fold a formula as that is computed.
template <class ValueFold, bool Averages = false>
struct FoldingRule {
  using Fold = ValueFold;
  template <class T>
  using Kernel = FoldReducer<Fold, T, Averages>;
  template <class T>
  static constexpr T of_nothing = Averages ? std::numeric_limits<T>::quiet_NaN() : Fold::template identity<T>;
  static constexpr bool folds_values = true, averages = Averages, finds_position = false, needs_elements = false;
  static constexpr Signs sign(Signs /*x*/) { return {}; }
  bool operator==(const FoldingRule&) const = default;
};

template <class ValueFold>
struct TotalRule : FoldingRule<ValueFold> {
  static constexpr std::string_view name = std::same_as<ValueFold, SumFold> ? "sum" : "prod";
  static constexpr DType result(DType x) {
    return is_floating(x) ? x : (is_unsigned(x) ? DType::uint64 : DType::int64);
  }
  static constexpr DType computed(DType x) { return computed_in(result(x)); }
};
using SumRule = TotalRule<SumFold>;
using ProductRule = TotalRule<ProductFold>;

struct MeanRule : FoldingRule<SumFold, true> {
  static constexpr std::string_view name = "mean";
  static constexpr DType result(DType x) { return floating(x); }
  static constexpr DType computed(DType x) { return computed_in(result(x)); }
};

/// The variance, or with `Root` the standard deviation, not yet rounded to a 16-bit float.
template <bool Root>
struct SpreadRule : MeanRule {
  static constexpr std::string_view name = Root ? "stddev" : "var";
  template <class T>
  using Kernel = DeviationReducer<T>;
  static constexpr bool folds_values = false;
  double correction = 0;

  static constexpr Signs sign(Signs /*x*/) { return Sign::non_negative; }
  static constexpr DType result(DType x) { return computed(x); }

  /// Rewrites the kernel's `count` results, each of `terms` values.
  template <class T>
  void finish(T* results, Index count, Index terms) const {
    const double freedom = static_cast<double>(terms) - correction;
    divide_deviations<Root>(results, count, static_cast<T>(freedom < 0 ? 0 : freedom));
  }
  bool operator==(const SpreadRule&) const = default;
};

struct LogSumExpRule : MeanRule {
  static constexpr std::string_view name = "logsumexp";
  template <class T>
  using Kernel = LogSumExpReducer<T>;
  template <class T>
  static constexpr T of_nothing = -std::numeric_limits<T>::infinity();
  static constexpr bool folds_values = false;
};

/// The type in which extremes of `type` are found.
constexpr DType ordered_in(DType type) { return type == DType::boolean ? DType::uint8 : computed_in(type); }

template <class ExtremeFold, bool NeedsElements = true>
struct ExtremeRule : FoldingRule<ExtremeFold> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "max" : "min";
  static constexpr bool needs_elements = NeedsElements;
  static constexpr Signs sign(Signs x) { return NeedsElements ? x : Signs{}; }
  static constexpr DType result(DType x) { return x; }
  static constexpr DType computed(DType x) { return ordered_in(x); }
};

template <class ExtremeFold>
struct PositionRule : ExtremeRule<ExtremeFold> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "argmax" : "argmin";
  template <class T>
  using Kernel = PositionReducer<ExtremeFold, T>;
  static constexpr bool folds_values = false, finds_position = true;
  static constexpr Signs sign(Signs /*x*/) { return Sign::non_negative; }
  static constexpr DType result(DType /*x*/) { return DType::int64; }
};

template <class ExtremeFold>
struct TruthRule : ExtremeRule<ExtremeFold, false> {
  static constexpr std::string_view name = std::same_as<ExtremeFold, MaxFold> ? "any" : "all";
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

struct Cumsum : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "cumsum";
  static constexpr bool works_in_place = true;
  AxisSet axis;

  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    cumsum<T>(out, x, axis);
  }
  void fields(auto& field) { field("axis", axis); }
  bool operator==(const Cumsum&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The running totals along one axis, in the type of `sum`.
template <Expr X, class Axis>
auto cumsum(X&& x, const Axis& axis) {
  using Given = detail::AxesOf<Axis, rank_v<X>>;
  using detail::SumRule;
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!detail::check_axes<Axis, rank_v<X>>()) {
    return Invalid{};
  } else if constexpr (Given::count != 1) {
    static_assert(detail::never<X>, "weft::cumsum: it takes one axis; to run over all elements, flatten first");
    return Invalid{};
  } else {
    return detail::converting_node<SumRule::result(type), SumRule::computed(type)>(
        detail::Cumsum{{}, Given::set("cumsum", axis)}, std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/division.hpp

#include <concepts>
#include <string_view>
#include <utility>


// ---- weft/simd/integers.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>


// Integer operations with a result for every input.

namespace weft::simd::inline WEFT_ISA {

/// No processor divides integer vectors, but a float type that holds both operands gives the exact quotient's whole
/// part.
template <class T>
using DividesIn = std::conditional_t<(sizeof(T) < 4), float, std::conditional_t<sizeof(T) == 4, double, T>>;

/// The divisors that could trap: 0, and -1 for a signed type. One comparison finds both.
template <std::integral T, std::size_t N>
WEFT_INLINE auto may_trap(Pack<T, N> b) {
  using Unsigned = UnsignedOfSize<sizeof(T)>;
  return std::is_signed_v<T> ? bits_as<Unsigned>(b + splat<T, N>(1)) < splat<Unsigned, N>(2) : b == Pack<T, N>{};
}

template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> plain_quotient(Pack<T, N> a, Pack<T, N> b) {
  return convert_in_range<T>(convert_in_range<DividesIn<T>>(a) / convert_in_range<DividesIn<T>>(b));
}

/// Truncates. A divisor of 0 gives 0, and the lowest integer divided by -1 wraps to itself.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> quotient(Pack<T, N> a, Pack<T, N> b) {
  // As a mask of `-a`, 0 and -1 give what dividing by them should.
  return select(may_trap(b), Pack<T, N>{(-a).raw & b.raw}, plain_quotient(a, select(may_trap(b), splat<T, N>(1), b)));
}

/// Has the sign of `a`. Divisors of 0 and -1 give 0, as 1 does.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> remainder_of(Pack<T, N> a, Pack<T, N> b) {
  const Pack<T, N> divisor = select(may_trap(b), splat<T, N>(1), b);
  return a - plain_quotient(a, divisor) * divisor;
}

/// Few processors shift bytes or 16-bit lanes by a count for each lane.
template <class T>
using ShiftsIn = std::conditional_t<(sizeof(T) < 4), TypeOf<detail::integer_type(std::is_signed_v<T>, 4)>, T>;

template <std::integral T, std::size_t N>
WEFT_INLINE Mask<N, sizeof(T)> is_shift_count(Pack<T, N> count) {
  using Unsigned = UnsignedOfSize<sizeof(T)>;
  return bits_as<Unsigned>(count) < splat<Unsigned, N>(8 * sizeof(T));
}

/// A count outside [0, width) gives 0.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> shift_left(Pack<T, N> x, Pack<T, N> count) {
  using Wide = std::make_unsigned_t<ShiftsIn<T>>;
  const auto steps = convert_integers<Wide>(count).raw & Wide{8 * sizeof(T) - 1};
  return select(is_shift_count(count), convert_integers<T>(Pack<Wide, N>{convert_integers<Wide>(x).raw << steps}),
                Pack<T, N>{});
}

/// A count outside [0, width) gives 0, or -1 for a negative value.
template <std::integral T, std::size_t N>
WEFT_INLINE Pack<T, N> shift_right(Pack<T, N> x, Pack<T, N> count) {
  using P = Pack<T, N>;
  using Wide = ShiftsIn<T>;
  const auto valid = is_shift_count(count);
  const auto steps = convert_integers<Wide>(select(valid, count, like<P>(8 * sizeof(T) - 1))).raw;
  const P shifted = convert_integers<T>(Pack<Wide, N>{convert_integers<Wide>(x).raw >> steps});
  return std::is_signed_v<T> ? shifted : select(valid, shifted, P{});
}

}  // namespace weft::simd::inline WEFT_ISA

// Divisions that keep the operands' type, and their remainders. Integers never trap, and floats follow NumPy.

namespace weft {
namespace detail::inline WEFT_ISA {

template <class P>
concept FloatPack = std::floating_point<typename P::Value>;

struct Division : Elementwise {
  static constexpr int cost = 20;
  template <class T>
  static constexpr std::size_t lane_bytes = std::integral<T> ? sizeof(simd::DividesIn<T>) : 1;

  static constexpr Signs sign(DType type, Signs a, Signs b) {
    if (is_floating(type)) return Div::sign(type, a, b).sign;
    return for_classes(a.sign, b.sign, [](Sign x, Sign y) {  // the lowest integer divided by -1 is negative
      return x == Sign::negative && y == Sign::negative ? Sign::any : product_class(x, y) | Sign::zero;
    });
  }

  /// Where the truncated quotient, which left this remainder, lies above the exact one.
  template <class P>
  WEFT_INLINE static auto was_rounded_up(P remainder, P b) {
    return ((remainder < P{}) & (b > P{})) | ((remainder > P{}) & (b < P{}));
  }
};

struct TruncDiv : Division {
  static constexpr std::string_view name = "trunc_div";
  WEFT_INLINE auto operator()(auto a, auto b) const {
    if constexpr (FloatPack<decltype(a)>) {
      return simd::trunc(a / b);
    } else {
      return simd::quotient(a, b);
    }
  }
};

struct FloorDiv : Division {
  static constexpr std::string_view name = "floor_div";
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P one = simd::like<P>(1);
    if constexpr (FloatPack<P>) {
      // Without its exact remainder the quotient is within rounding of a whole number.
      const P remainder = simd::fmod(a, b);
      const P nearly = (a - remainder) / b - simd::select(was_rounded_up(remainder, b), one, P{});
      const P below = simd::floor(nearly);
      const P whole = below + simd::select(nearly - below > simd::like<P>(0.5), one, P{});
      const P exact = a / b;
      return simd::select(b == P{}, exact, simd::select(nearly == P{}, simd::copysign(P{}, exact), whole));
    } else {
      const P quotient = simd::quotient(a, b);
      return simd::select(was_rounded_up(simd::remainder_of(a, b), b), quotient - one, quotient);
    }
  }
};

struct CeilDiv : Division {
  static constexpr std::string_view name = "ceil_div";
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    if constexpr (FloatPack<P>) {
      return -FloorDiv{}(-a, b);
    } else {
      const P quotient = simd::quotient(a, b);
      const P remainder = simd::remainder_of(a, b);
      return simd::select((remainder == P{}) | was_rounded_up(remainder, b), quotient, quotient + simd::like<P>(1));
    }
  }
};

struct Rem : Division {
  static constexpr std::string_view name = "rem";
  static constexpr Signs sign(DType /*type*/, Signs a, Signs /*b*/) { return a.sign | Sign::zero; }
  WEFT_INLINE auto operator()(auto a, auto b) const {
    if constexpr (FloatPack<decltype(a)>) {
      return simd::fmod(a, b);
    } else {
      return simd::remainder_of(a, b);
    }
  }
};

struct Mod : Division {
  static constexpr std::string_view name = "mod";
  static constexpr Signs sign(DType /*type*/, Signs /*a*/, Signs b) { return b.sign | Sign::zero; }
  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P remainder = Rem{}(a, b);
    const P result = simd::select(was_rounded_up(remainder, b), remainder + b, remainder);
    if constexpr (FloatPack<P>) return simd::copysign(result, b);
    return result;
  }
};

template <class Op, class A, class B>
WEFT_INLINE auto make_division(A&& a, B&& b) {
  if constexpr (promoted_type<A, B>() == DType::boolean) {
    static_assert(never<Op>, "weft: bools have no integer division or remainder; convert them with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_DIVISION(name, Op)                                                       \
  template <class A, detail::TensorOperands<A> B>                                     \
  WEFT_INLINE auto name(A&& a, B&& b) {                                               \
    return detail::make_division<detail::Op>(std::forward<A>(a), std::forward<B>(b)); \
  }
WEFT_DIVISION(floor_div, FloorDiv)
WEFT_DIVISION(ceil_div, CeilDiv)
/// Rounds towards zero, as C and ONNX divide integers.
WEFT_DIVISION(trunc_div, TruncDiv)
/// Has the sign of `b`, like Python's `%`.
WEFT_DIVISION(mod, Mod)
/// Has the sign of `a`, like C's `%`.
WEFT_DIVISION(rem, Rem)
#undef WEFT_DIVISION

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/gather.hpp

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>


// ---- weft/kernels/gather.hpp

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>


// Reads elements at positions that int64 tensors give. The kernels are templates so that only their users compile them.

namespace weft::detail::inline WEFT_ISA {

/// The axis that an index runs along.
struct IndexedAxis {
  Index wrap;  ///< added to a negative index
  Index stride;

  WEFT_INLINE Index offset(Index index) const { return (index + (index < 0 ? wrap : 0)) * stride; }
};

/// Throws unless every index lies in [0, extent), or in [-extent, extent) with `wrap_negative`. Returns what must be
/// added to the negative ones, which is 0 if there are none.
template <class I>
WEFT_INLINE Index check_indices(std::string_view where, const I* indices, Index count, Index extent,
                                bool wrap_negative) {
  // An index outside [0, extent) sets the sign of itself or of the difference. SSE2 could not compare 64-bit lanes.
  simd::Pack<I> signs{};
  simd::for_each_vector<simd::lanes<I>>(count, [&](Index first, auto lanes) WEFT_INLINE_LAMBDA {
    prefetch_ahead(indices + first);
    const auto index = simd::load<I>(indices + first, lanes);
    signs.raw |= index.raw | (simd::splat<I>(extent - 1) - index).raw;
  });
  if (simd::fold_lanes(signs, [](auto a, auto b) WEFT_INLINE_LAMBDA { return decltype(a){a.raw | b.raw}; }) >= 0)
    return 0;
  const Index least = wrap_negative ? -extent : 0;
  for (const I index : std::span(indices, static_cast<std::size_t>(count))) {
    if (index < least || index >= extent) fail(where, "index ", index, " is out of range for extent ", extent);
  }
  return extent;
}

template <class I = Index>
Index check_indices(std::string_view where, const Array& indices, Index extent, bool wrap_negative) {
  Scratch scratch;
  const Array dense = dense_in_order<I>(scratch, indices, memory_order(indices.layout));
  return check_indices(where, dense.as<const I>(), dense.count(), extent, wrap_negative);
}

/// For one index a row, with contiguous rows.
template <class U>
void gather_rows(Grid<U> to, Grid<const U> from, Grid<const Index> indices, IndexedAxis axis, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    copy_run(to.at(row, 0), from.at(row, 0) + axis.offset(*indices.at(row, 0)), cols);
  }
}

/// For one index an element. Gather instructions are no faster than these loads.
template <class U>
void gather_elements(Grid<U> to, Grid<const U> from, Grid<const Index> indices, IndexedAxis axis, Index rows,
                     Index cols) {
  const auto run = [&](Index to_step, Index from_step, Index index_step, IndexedAxis along) WEFT_INLINE_LAMBDA {
    for (Index row = 0; row < rows; ++row) {
      U* target = to.at(row, 0);
      const U* source = from.at(row, 0);
      const Index* index = indices.at(row, 0);
      WEFT_PRAGMA(GCC unroll 8)
      for (Index col = 0; col < cols; ++col) {
        __builtin_memcpy(target + col * to_step, source + col * from_step + along.offset(index[col * index_step]),
                         sizeof(U));
      }
    }
  };
  if (to.col_step == 1 && from.col_step == 0 && indices.col_step == 1 && axis.stride == 1 && axis.wrap == 0) {
    return run(1, 0, 1, {0, 1});
  }
  run(to.col_step, from.col_step, indices.col_step, axis);
}

/// Sets each element of `out` to the one that lies `axis.offset(index)` past that of `origins`. Both `origins` and
/// `indices` broadcast, and the indices are known to be in range.
template <std::size_t Bytes>
WEFT_NOINLINE void gather_along(const Array& out, const Array& origins, const Array& indices, IndexedAxis axis) {
  using U = simd::UnsignedOfSize<Bytes>;
  const Index count = out.count();
  if (count == 0) return;
  Scratch scratch;
  const Array inputs[] = {origins, indices};
  Loop loop(scratch, out, inputs);
  loop.append_merged(out.shape(), memory_order(out.layout));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    loop.swap_axes(0, loop.rank - 1);
  }
  const bool whole_rows =
      loop.col_step(loop.tracks[0]) == 1 && loop.col_step(loop.tracks[1]) == 1 && loop.col_step(loop.tracks[2]) == 0;
  const auto kernel = whole_rows ? gather_rows<U> : gather_elements<U>;

  constexpr Index block_elements = 16384;
  const Index block_cols = lesser(loop.cols(), block_elements);
  const Index block_rows = block_elements / block_cols;
  const Index col_blocks = ceil_div(loop.cols(), block_cols);
  const Index row_blocks = ceil_div(loop.rows(), block_rows);
  const std::size_t outer = loop.rank - 2;
  const double cycles = whole_rows ? copy_cycles(out) : 1.5 * static_cast<double>(count);
  parallel_for(loop.count(outer) * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Index position[max_loop_rank];
    const auto grid = [&]<class T>(std::size_t track) {
      const Grid<std::byte> bytes = loop.grid(loop.tracks[track], position);
      return Grid<T>{reinterpret_cast<T*>(bytes.data), bytes.row_step, bytes.col_step};
    };
    for (Index block = begin; block < end; ++block) {
      loop.locate(position, 0, outer, block / (row_blocks * col_blocks));
      const Index row = position[outer] = block / col_blocks % row_blocks * block_rows;
      const Index col = position[outer + 1] = block % col_blocks * block_cols;
      kernel(grid.template operator()<U>(0), grid.template operator()<const U>(1),
             grid.template operator()<const Index>(2), axis, lesser(block_rows, loop.rows() - row),
             lesser(block_cols, loop.cols() - col));
    }
  });
}

/// Indexes the middle axis of dense [outer, extent, inner]. Each of the `outer` entries reads `count` indices, which
/// start `index_step` after those of the one before.
template <class U>
WEFT_INLINE void gather_dense(U* to, const U* from, Index outer, Index extent, Index inner, const Index* indices,
                              Index count, Index index_step, Index wrap) {
  if (inner == 1)
    return gather_elements<U>({to, count, 1}, {from, extent, 0}, {indices, index_step, 1}, {wrap, 1}, outer, count);
  for (Index entry = 0; entry < outer; ++entry) {
    gather_rows<U>({to + entry * count * inner, inner, 1}, {from + entry * extent * inner, 0, 1},
                   {indices + entry * index_step, 1, 0}, {wrap, inner}, count, inner);
  }
}

/// The offset in `x` that the indices of its `axes` name together, for each position of their common `shape`.
template <class I = Index>
Array joint_offsets(Scratch& scratch, const Array& x, AxisSet axes, const Array* indices, const Dims& shape) {
  const Array joint = temporary(scratch, dtype_v<I>, shape);
  const Index count = joint.count();
  I* offsets = joint.as<I>();
  fill<I>(joint, 0);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!holds(axes, axis)) continue;
    Scratch local;
    const Array stretched = indices->with(indices->layout.broadcast(shape));
    const I* values = dense_in_order<I>(local, stretched, natural_order(shape.size())).template as<const I>();
    simd::for_each_vector<simd::lanes<I>>(count, [&](Index first, auto lanes) WEFT_INLINE_LAMBDA {
      const auto index = simd::load<I>(values + first, lanes);
      const auto wrapped = simd::select(index < simd::Pack<I>{}, index + simd::splat<I>(x.shape()[axis]), index);
      const auto sum = simd::load<I>(offsets + first, lanes) + wrapped * simd::splat<I>(x.strides()[axis]);
      simd::store(offsets + first, sum, lanes);
    });
    ++indices;
  }
  return joint;
}

/// `x` without its `axes`, and with `inserted` at `place` among the others.
constexpr Dims replacing_axes(const Dims& x, AxisSet axes, std::size_t place, const Dims& inserted) {
  Dims kept;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!holds(axes, axis)) kept.push_back(x[axis]);
  }
  Dims result = kept.part(0, place);
  for (const Index number : inserted) result.push_back(number);
  for (const Index number : kept.part(place, kept.size())) result.push_back(number);
  return result;
}

/// NumPy's advanced indexing, with one array of indices for each of `axes`. Their common shape starts at axis `place`
/// of `out`.
template <std::size_t Bytes>
void gather_axes(std::string_view where, const Array& out, const Array& x, AxisSet axes, std::span<const Array> indices,
                 std::size_t place, bool wrap_negative) {
  IndexedAxis along{};
  const Array* next = indices.data();
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!holds(axes, axis)) continue;
    along = {check_indices(where, *next++, x.shape()[axis], wrap_negative), x.strides()[axis]};
  }
  if (out.count() == 0) return;
  Scratch scratch;
  const std::size_t common_rank = out.rank() + indices.size() - x.rank();
  Array joint = indices[0];
  if (indices.size() > 1) {
    joint = joint_offsets(scratch, x, axes, indices.data(), out.shape().part(place, place + common_rank));
    along = {0, 1};
  }
  for (std::size_t axis = place + common_rank; axis < out.rank(); ++axis) {
    joint.layout.shape.push_back(1);
    joint.layout.strides.push_back(0);
  }
  const Dims strides = replacing_axes(x.strides(), axes, place, Dims::filled(common_rank, 0));
  gather_along<Bytes>(out, x.with(Layout::unchecked(out.shape(), strides)), joint, along);
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/ops/selection.hpp


namespace weft::detail::inline WEFT_ISA {

/// An operator whose result holds only elements of its first operand.
struct Selection : Operator {
  static constexpr OpKind kind = OpKind::whole;

  template <class... Indices>
  static constexpr Signs sign(DType /*type*/, Signs x, Indices... /*indices*/) {
    return x;
  }
  bool operator==(const Selection&) const = default;
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

template <class E>
concept IndexTensor = Expr<E> && is_integer(dtype_v<value_t<E>>);

/// As int64. A huge unsigned index must stay out of range, not turn into a negative one that counts from the back.
template <IndexTensor I>
WEFT_INLINE decltype(auto) as_indices(I&& indices) {
  if constexpr (dtype_v<value_t<I>> == DType::uint64) {
    return weft::cast<Index>(weft::minimum(std::forward<I>(indices), INT64_MAX));
  } else {
    return as_type<DType::int64>(std::forward<I>(indices));
  }
}

/// For contiguous tensors, and indices that take the place of `axis`.
template <class T, class X, class I>
WEFT_INLINE void gather_one_axis(std::string_view where, T* out, const X& x, std::size_t axis, const I& indices,
                                 bool wrap_negative) {
  const Index count = count_of(indices.shape());
  const Index extent = x.shape()[axis];
  const Index wrap = check_indices(where, indices.data(), count, extent, wrap_negative);
  gather_dense(as_bits(out), as_bits(x.data()), count_between(x.shape(), 0, axis), extent,
               count_between(x.shape(), axis + 1), indices.data(), count, 0, wrap);
}

/// Indexes `Axes`. The indices' common shape starts at axis `Place` of the result.
template <AxisSet Axes, std::size_t Place>
struct Gather : Selection {
  static constexpr std::string_view name = "gather";
  static constexpr bool runs_dense = Axes == 1U << Place;

  template <class... Indices>
  static constexpr Dims extents(const Dims& x, const Indices&... indices) {
    return replacing_axes(x, Axes, Place, Elementwise::extents(indices...));
  }
  template <class... Indices>
  static Dims shape(const Dims& x, const Indices&... indices) {
    const Dims common = Elementwise::extents(indices...);
    if (!(may_stretch(indices, common) && ...)) fail_to_broadcast(name, indices...);
    return extents(x, indices...);
  }
  template <class T, class... Indices>
  void run(const Array& out, const Array& x, const Indices&... indices) const {
    const Array arrays[] = {indices...};
    gather_axes<sizeof(T)>(name, out, x, Axes, arrays, Place, true);
  }
  WEFT_INLINE bool run_dense(auto* out, const auto& /*shape*/, const auto& x, const auto& indices) const {
    gather_one_axis(name, out, x, Place, indices, true);
    return true;
  }
  bool operator==(const Gather&) const = default;
};

struct TakeAlongAxis : Selection {
  static constexpr std::string_view name = "take_along_axis";
  static constexpr bool runs_dense = true;
  std::size_t axis;

  static constexpr Dims extents(const Dims& x, const Dims& /*indices*/) { return Dims::filled(x.size(), dyn); }
  Dims shape(const Dims& x, const Dims& indices) const {
    Dims others = x;
    others[axis] = 1;
    if (!may_broadcast(others, indices)) {
      fail(name, "shapes ", x, " and ", indices, " do not broadcast outside axis ", axis);
    }
    return broadcast_shape(others, indices);
  }
  template <class T>
  void run(const Array& out, const Array& x, const Array& indices) const {
    const Index wrap = check_indices(name, indices, x.shape()[axis], true);
    Array origins = x;
    origins.layout.shape[axis] = 1;
    gather_along<sizeof(T)>(out, origins, indices, {wrap, x.strides()[axis]});
  }
  template <std::size_t Rank>
  WEFT_INLINE bool run_dense(auto* out, const Shape<Rank>& shape, const auto& x, const auto& indices) const {
    const Index rows = count_between(shape, 0, Rank - 1);
    if (axis != Rank - 1 || !same_shape(indices.shape(), shape) || count_between(x.shape(), 0, Rank - 1) != rows)
      return false;
    const Index cols = shape.back();
    const Index wrap = check_indices(name, indices.data(), rows * cols, x.shape().back(), true);
    gather_dense(as_bits(out), as_bits(x.data()), rows, x.shape().back(), 1, indices.data(), cols, cols, wrap);
    return true;
  }
  void fields(auto& field) { field("axis", axis); }
  bool operator==(const TakeAlongAxis&) const = default;
};

template <AxisSet Axes, std::size_t Place, class X, class... Indices>
auto make_gather(X&& x, Indices&&... indices) {
  if constexpr (!extents_may_broadcast<Indices...>()) {
    static_assert(never<X>,
                  "weft::gather: the static extents of the indices do not broadcast; from the right, make each pair "
                  "equal or one of them 1");
    return Invalid{};
  } else if constexpr (rank_v<X> - sizeof...(Indices) + Elementwise::extents(extents_v<Indices>...).size() > max_rank) {
    static_assert(never<X>, "weft::gather: the result would have more than 8 axes; flatten the indices");
    return Invalid{};
  } else {
    return make_node(Gather<Axes, Place>{}, std::forward<X>(x), as_indices(std::forward<Indices>(indices))...);
  }
}

/// What `at<Axis>(indices)` gives.
template <Index Axis, class Held>
struct AxisIndices {
  Held indices;
};

/// The indices' shape takes the place of adjacent axes, and otherwise comes first.
constexpr std::size_t numpy_place(AxisSet axes) {
  return std::has_single_bit((axes >> std::countr_zero(axes)) + 1) ? std::countr_zero(axes) : 0;
}

template <Index... Axes>
constexpr bool strictly_ascend(std::size_t rank) {
  Index previous = -1;
  for (const Index given : {Axes...}) {
    const Index axis = given < 0 ? given + static_cast<Index>(rank) : given;
    if (!is_axis(given, rank) || axis <= previous) return false;
    previous = axis;
  }
  return true;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The indices for one axis, as an argument of `gather`.
template <Index Axis, Expr I>
auto at(I&& indices) {
  using Held = decltype(detail::hold(std::forward<I>(indices)));
  return detail::AxisIndices<Axis, Held>{detail::hold(std::forward<I>(indices))};
}

/// NumPy's advanced indexing. The indices broadcast to a shape that takes the place of their axes if those are
/// adjacent, and otherwise comes first.
template <Expr X, Index... Axes, class... Indices>
auto gather(X&& x, detail::AxisIndices<Axes, Indices>... indexed) {
  if constexpr (detail::AnyInvalid<X, Indices...>) {
    return Invalid{};
  } else if constexpr (sizeof...(Axes) == 0 || !(detail::IndexTensor<Indices> && ...)) {
    static_assert(detail::never<X>,
                  "weft::gather: there are no integer indices; give at least one weft::at<axis>(indices)");
    return Invalid{};
  } else if constexpr (!detail::strictly_ascend<Axes...>(rank_v<X>)) {
    static_assert(detail::never<X>,
                  "weft::gather: the axes must lie in [-rank, rank) and strictly ascend; list them from first to last");
    return Invalid{};
  } else {
    constexpr detail::AxisSet axes = detail::valid_axes<rank_v<X>, Axes...>;
    constexpr std::size_t place = detail::numpy_place(axes);
    return detail::make_gather<axes, place>(std::forward<X>(x), std::move(indexed.indices)...);
  }
}

/// For each index, the element of `x` at that position along `axis`. The other axes broadcast.
template <Expr X, Expr I>
auto take_along_axis(X&& x, I&& indices, Extent axis) {
  if constexpr (detail::AnyInvalid<X, I>) {
    return Invalid{};
  } else if constexpr (!detail::IndexTensor<I> || rank_v<I> != rank_v<X> || rank_v<X> == 0) {
    static_assert(
        detail::never<X>,
        "weft::take_along_axis: the indices do not fit; give integers of the same rank as x, which is at least 1");
    return Invalid{};
  } else {
    const detail::TakeAlongAxis op{{}, detail::checked_axis("take_along_axis", axis, rank_v<X>)};
    return detail::make_node(op, std::forward<X>(x), detail::as_indices(std::forward<I>(indices)));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/embedding.hpp

#include <limits>
#include <string_view>
#include <utility>


// ---- weft/core/overlap.hpp

#include <cstddef>
#include <cstdint>


namespace weft::detail::inline WEFT_ISA {

/// The addresses from an array's lowest byte to just past its highest.
struct AddressRange {
  Index begin, end;

  WEFT_INLINE explicit AddressRange(const Array& array) {
    Index below = 0;
    Index above = 1;
    bool empty = false;
    for (std::size_t axis = 0; axis < array.rank(); ++axis) {
      const Index reach = array.strides()[axis] * (array.shape()[axis] - 1);
      below += lesser(reach, 0);
      above += greater(reach, 0);
      empty |= array.shape()[axis] == 0;
    }
    const auto first = static_cast<Index>(reinterpret_cast<std::uintptr_t>(array.data));
    begin = empty ? 0 : first + below * array.element_size();
    end = empty ? 0 : first + above * array.element_size();
  }
};

/// The bytes of `array` that remain distinct when addresses are taken modulo `period`, as one run from its lowest.
WEFT_NOINLINE inline Index width_modulo(const Array& array, Index period) {
  Index width = array.element_size();
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const Index step = magnitude(array.strides()[axis]) * array.element_size();
    if (step % period != 0) width += step * (array.shape()[axis] - 1);
  }
  return width;
}

/// False only if the two have no byte in common. It sees that blocks of columns and interleaved slices are apart.
inline bool may_overlap(const Array& a, const Array& b) {
  const AddressRange a_range(a);
  const AddressRange b_range(b);
  if (a_range.end <= b_range.begin || b_range.end <= a_range.begin) return false;
  const Index distance = b_range.begin - a_range.begin;
  for (const Index stride : a.strides()) {
    const Index period = magnitude(stride) * a.element_size();
    if (period == 0) continue;
    const Index gap = (distance % period + period) % period;
    if (gap >= width_modulo(a, period) && gap + width_modulo(b, period) <= period) return false;
  }
  return true;
}

/// Whether each element of `out` is the very element of `input` that is broadcast to it.
WEFT_NOINLINE inline bool same_elements(const Array& out, const Array& input) {
  bool same = out.data == input.data && out.element_size() == input.element_size();
  for (std::size_t axis = 0; same && axis < out.rank(); ++axis) {
    same = out.layout.broadcast_stride(axis, out.rank()) == input.layout.broadcast_stride(axis, out.rank());
  }
  return same;
}

/// Whether two indices certainly reach one element: by a stride of 0, or by there being more indices than positions.
inline bool repeats_elements(const Layout& layout) {
  bool repeats = layout.count() > layout.span();
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    repeats |= layout.shape[axis] > 1 && layout.strides[axis] == 0;
  }
  return repeats && layout.count() > 0;
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/renorm.hpp

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>


namespace weft::detail::inline WEFT_ISA {

/// Folds `term(|x|)` over a row, in double, where no float's square overflows.
template <class T, class Term, class Fold>
WEFT_INLINE double fold_magnitudes(const T* row, Index length, Term term, Fold fold) {
  constexpr Index n = simd::lanes<double>;
  simd::Pack<double> chain{};
  simd::Pack<double> other{};
  simd::for_each_vector<n>(length, [&](Index first, auto count) WEFT_INLINE_LAMBDA {
    const auto size = simd::abs(simd::convert<double, T>(simd::load_elements<T, n>(row + first, count)));
    chain = std::exchange(other, fold(chain, term(size)));
  });
  return simd::fold_lanes(fold(chain, other), fold);
}

template <class T>
double norm_of_row(const T* row, Index length, double power) {
  const auto add = [](auto a, auto b) WEFT_INLINE_LAMBDA { return a + b; };
  const auto larger = [](auto a, auto b) WEFT_INLINE_LAMBDA { return simd::maximum(a, b); };
  const auto itself = [](auto x) WEFT_INLINE_LAMBDA { return x; };
  const auto squared = [](auto x) WEFT_INLINE_LAMBDA { return x * x; };
  if (power == 2) return std::sqrt(fold_magnitudes(row, length, squared, add));
  if (power == 1) return fold_magnitudes(row, length, itself, add);
  if (power == std::numeric_limits<double>::infinity()) return fold_magnitudes(row, length, itself, larger);
  double sum = 0;
  for (Index at = 0; at < length; ++at) {
    sum += std::pow(std::abs(static_cast<double>(static_cast<TypeOf<computed_in(dtype_v<T>)>>(row[at]))), power);
  }
  return std::pow(sum, 1 / power);
}

template <class T>
void limit_norm(T* row, Index length, double max_norm, double power) {
  using Computed = TypeOf<computed_in(dtype_v<T>)>;
  constexpr Index n = simd::lanes<Computed>;
  const double norm = norm_of_row(row, length, power);
  if (!(norm > max_norm)) return;
  const auto scale = simd::splat(static_cast<Computed>(max_norm / (norm + 1e-7)));
  simd::for_each_vector<n>(length, [&](Index first, auto count) WEFT_INLINE_LAMBDA {
    const auto scaled = simd::load_elements<T, n>(row + first, count) * scale;
    simd::store_elements(row + first, simd::convert<T, Computed>(scaled), count);
  });
}

/// Scales down each row of `weight` that `indices` lists and whose norm exceeds `max_norm`, once.
template <class T>
void renorm_rows(const Array& weight, std::span<const Index> indices, double max_norm, double power) {
  const Index rows = weight.shape()[0];
  const Index length = weight.shape()[1];
  const auto count = static_cast<Index>(indices.size());
  check_indices("embedding_renorm", indices.data(), count, rows, true);
  if (length == 0) return;

  Scratch scratch;
  auto* seen = scratch.take<std::uint64_t>(ceil_div(rows, 64));
  auto* distinct = scratch.take<Index>(count);
  Index distinct_count = 0;
  const IndexedAxis axis = {rows, 1};
  // Clearing only the words in use keeps the cost independent of the table's size.
  for (const Index index : indices) seen[axis.offset(index) / 64] = 0;
  for (const Index index : indices) {
    const Index row = axis.offset(index);
    const std::uint64_t bit = std::uint64_t{1} << (row % 64);
    if ((seen[row / 64] & bit) == 0) distinct[distinct_count++] = row;
    seen[row / 64] |= bit;
  }

  const Index step = weight.strides()[1];
  parallel_for(distinct_count, static_cast<double>(distinct_count * length) / 2, [&](Index begin, Index end) {
    Scratch local;
    T* staged = step == 1 ? nullptr : local.take<T>(length);
    for (Index number = begin; number < end; ++number) {
      T* row = weight.as<T>() + distinct[number] * weight.strides()[0];
      if (step != 1) copy_block<T>({staged, 0, 1}, {row, 0, step}, 1, length);
      limit_norm(step == 1 ? row : staged, length, max_norm, power);
      if (step != 1) copy_block<T>({row, 0, step}, {staged, 0, 1}, 1, length);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct EmbeddingOptions {
  bool wrap_negative = false;  ///< accept indices from -rows on, as ONNX does
};

namespace detail::inline WEFT_ISA {

struct Embedding : Selection {
  static constexpr std::string_view name = "embedding";
  static constexpr bool runs_dense = true;
  bool wrap_negative;

  WEFT_INLINE static constexpr Dims extents(const Dims& weight, Dims indices) {
    indices.push_back(weight[1]);
    return indices;
  }
  WEFT_INLINE static Dims shape(const Dims& weight, const Dims& indices) { return extents(weight, indices); }
  template <class T>
  void run(const Array& out, const Array& weight, const Array& indices) const {
    gather_axes<sizeof(T)>(name, out, weight, 1, {&indices, 1}, 0, wrap_negative);
  }
  WEFT_INLINE bool run_dense(auto* out, const auto& /*shape*/, const auto& weight, const auto& indices) const {
    gather_one_axis(name, out, weight, 0, indices, wrap_negative);
    return true;
  }
  void fields(auto& field) { field("wrap_negative", wrap_negative); }
  bool operator==(const Embedding&) const = default;
};

struct Renorm {
  static constexpr std::string_view name = "embedding_renorm";
  double max_norm = std::numeric_limits<double>::infinity();
  double norm_type = 2;

  void check() const {
    if (!(norm_type > 0)) fail(name, "norm_type must be positive, not ", norm_type);
    if (!(max_norm >= 0)) fail(name, "max_norm must not be negative or NaN, but is ", max_norm);
  }
  void fields(auto& field) {
    field("max_norm", max_norm);
    field("norm_type", norm_type);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The row of `weight` for each index, along a new last axis.
template <Expr W, Expr I>
auto embedding(W&& weight, I&& indices, const EmbeddingOptions& options = {}) {
  if constexpr (detail::AnyInvalid<W, I>) {
    return Invalid{};
  } else if constexpr (rank_v<W> != 2 || !detail::IndexTensor<I> || rank_v<I> == max_rank) {
    static_assert(
        detail::never<W>,
        "weft::embedding: the operands do not fit; give a weight of rank 2, and integer indices of at most 7 axes");
    return Invalid{};
  } else {
    return detail::make_node(detail::Embedding{{}, options.wrap_negative}, std::forward<W>(weight),
                             detail::as_indices(std::forward<I>(indices)));
  }
}

/// Scales each listed row whose `norm_type`-norm exceeds `max_norm` down to that norm, in place and at once.
template <Expr W, Expr I>
void embedding_renorm(W&& weight, const I& indices, double max_norm, double norm_type = 2) {
  constexpr bool traced = detail::is_traced<std::remove_reference_t<W>>;
  constexpr bool ok =
      (detail::Writable<W&> || traced) && rank_v<W> == 2 && is_floating(dtype_v<value_t<W>>) && detail::IndexTensor<I>;
  static_assert(ok || detail::already_reported<W, I>,
                "weft::embedding_renorm: the operands do not fit; give a writable floating weight of rank 2, and "
                "integer indices");
  if constexpr (ok && traced) {
    record_renorm(detail::Renorm{max_norm, norm_type}, weight, indices);
  } else if constexpr (ok) {
    constexpr std::string_view name = detail::Renorm::name;
    detail::Renorm{max_norm, norm_type}.check();
    if (detail::repeats_elements(weight.layout())) {
      detail::fail(name, "the weight's layout ", weight.layout(), " reaches some elements more than once");
    }
    detail::Scratch scratch;
    const detail::Array listed = detail::temporary(scratch, DType::int64, indices.shape());
    View<Index, rank_v<I>>(listed.as<Index>(), indices.shape()) = detail::as_indices(indices);
    detail::renorm_rows<value_t<W>>(
        detail::array_of(weight), {listed.as<Index>(), static_cast<std::size_t>(listed.count())}, max_norm, norm_type);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/scatter.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/scatter.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>


// Writes elements at positions that an int64 tensor gives. It runs on one thread in row-major order, which settles
// what repeated positions give.

namespace weft {

/// How an update meets the element that is there.
enum class ScatterReduction : std::uint8_t { none, add, multiply, max, min };

namespace detail::inline WEFT_ISA {

template <ScatterReduction Reduction, class T>
WEFT_INLINE T scattered(T old, T update) {
  if constexpr (Reduction == ScatterReduction::none) {
    return update;
  } else if constexpr (is_short_float(dtype_v<T>)) {
    return T(scattered<Reduction>(static_cast<float>(old), static_cast<float>(update)));
  } else if constexpr (Reduction == ScatterReduction::max || Reduction == ScatterReduction::min) {
    const bool keeps = Reduction == ScatterReduction::max ? old >= update : old <= update;
    return keeps || old != old ? old : update;
  } else {
    using Wrapping = std::conditional_t<std::integral<T>, std::uint64_t, T>;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse)
    const auto a = static_cast<Wrapping>(old), b = static_cast<Wrapping>(update);
    const Wrapping result = Reduction == ScatterReduction::add ? a + b : a * b;
    return static_cast<T>(result);
  }
}

/// One row of a loop whose tracks are the result, the indices and the updates.
template <ScatterReduction Reduction, class T>
void scatter_row(const Loop& loop, const Index* position, IndexedAxis axis) {
  const Grid<std::byte> to = loop.grid(loop.tracks[0], position);
  const Grid<std::byte> places = loop.grid(loop.tracks[1], position);
  const Grid<std::byte> from = loop.grid(loop.tracks[2], position);
  T* out = reinterpret_cast<T*>(to.data);
  const auto* indices = reinterpret_cast<const Index*>(places.data);
  const auto* updates = reinterpret_cast<const T*>(from.data);
  const Index count = loop.cols();
  if (places.col_step == 0 && to.col_step == 1 && from.col_step == 1) {
    out += axis.offset(*indices);
    for (Index col = 0; col < count; ++col) out[col] = scattered<Reduction>(out[col], updates[col]);
    return;
  }
  for (Index col = 0; col < count; ++col) {
    T& element = out[col * to.col_step + axis.offset(indices[col * places.col_step])];
    element = scattered<Reduction>(element, updates[col * from.col_step]);
  }
}

/// `out` becomes `x` with the updates at their indices along `axis`. The indices broadcast to the updates.
template <class T>
void scatter_along(std::string_view where, const Array& out, const Array& x, const Array& indices, const Array& updates,
                   std::size_t axis, ScatterReduction reduction) {
  using R = ScatterReduction;
  const Index wrap = check_indices(where, indices, x.shape()[axis], true);
  copy<simd::UnsignedOfSize<sizeof(T)>>(out, x);
  if (updates.count() == 0) return;

  Array origins = out;
  origins.layout.shape = updates.shape();
  origins.layout.strides[axis] = 0;
  Scratch scratch;
  const Array inputs[] = {indices, updates};
  Loop loop(scratch, origins, inputs);
  loop.append_merged(updates.shape(), natural_order(updates.rank()));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    if (loop.rank == 2) loop.swap_axes(0, 1);
  }
  constexpr decltype(&scatter_row<R::none, T>) rows[] = {scatter_row<R::none, T>, scatter_row<R::add, T>,
                                                         scatter_row<R::multiply, T>, scatter_row<R::max, T>,
                                                         scatter_row<R::min, T>};
  Index position[max_loop_rank] = {};
  for (Index row = 0, count = loop.count(loop.rank - 1); row < count; ++row) {
    loop.locate(position, 0, loop.rank - 1, row);
    rows[static_cast<std::size_t>(reduction)](loop, position, {wrap, out.strides()[axis]});
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

namespace weft {
namespace detail::inline WEFT_ISA {

/// Its operands are x, the indices and the updates.
struct Scatter : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "scatter";
  std::size_t axis;
  ScatterReduction reduction;

  static constexpr Dims extents(const Dims& x, const Dims& /*indices*/, const Dims& /*updates*/) { return x; }
  Dims shape(const Dims& x, const Dims& indices, const Dims& updates) const {
    if (!may_stretch(indices, updates)) fail(name, "indices ", indices, " do not broadcast to updates ", updates);
    for (std::size_t other = 0; other < x.size(); ++other) {
      if (x[other] != dyn && updates[other] > x[other] && (other != axis || x[other] == 0)) {
        fail(name, "updates ", updates, " do not fit inside ", x, " along axis ", other);
      }
    }
    return x;
  }
  template <class T>
  void run(const Array& out, const Array& x, const Array& indices, const Array& updates) const {
    scatter_along<T>(name, out, x, indices, updates, axis, reduction);
  }
  void fields(auto& field) {
    field("axis", axis);
    field("reduction", reduction);
  }
  bool operator==(const Scatter&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The inverse of `take_along_axis`: `x` with each update at the position along `axis` that its index gives. The
/// indices broadcast to the updates. Without a reduction, the last update for a position wins.
template <Expr X, Expr I, Expr U>
auto scatter(X&& x, I&& indices, U&& updates, Extent axis, ScatterReduction reduction = ScatterReduction::none) {
  if constexpr (detail::AnyInvalid<X, I, U>) {
    return Invalid{};
  } else if constexpr (!detail::IndexTensor<I> || rank_v<X> == 0 || rank_v<I> != rank_v<X> || rank_v<U> != rank_v<X> ||
                       dtype_v<value_t<U>> != dtype_v<value_t<X>>) {
    static_assert(
        detail::never<X>,
        "weft::scatter: the operands do not fit; give integer indices and updates of x's type, both of x's rank");
    return Invalid{};
  } else {
    const detail::Scatter op{{}, detail::checked_axis("scatter", axis, rank_v<X>), reduction};
    return detail::make_node(op, std::forward<X>(x), detail::as_indices(std::forward<I>(indices)),
                             std::forward<U>(updates));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/intrinsic.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/simd/apply.hpp

#include <concepts>
#include <cstddef>
#include <type_traits>


// Calls a user's function on packs.

namespace weft::simd::inline WEFT_ISA {

template <class T>
using Batch = xsimd::make_sized_batch_t<T, lanes<T>>;

/// Asking is only safe with batches that exist, and of one type, since all must have the same number of lanes.
template <class Function, class Result, class... Arguments>
concept TakesBatches = std::same_as<Stored<Result>, Result> &&(std::same_as<Arguments, Result>&&...) &&
                       std::is_invocable_r_v<Batch<Result>, const Function&, Batch<Arguments>...>;

/// The lanes past `count` repeat the first, so the function meets no value that the user did not give.
template <class Function, class T, std::size_t N, std::same_as<Pack<T, N>>... More>
WEFT_INLINE Pack<T, N> apply_to_batches(const Function& function, Index count, Pack<T, N> first, More... more) {
  const auto filled = [count](Pack<T, N> x) WEFT_INLINE_LAMBDA {
    const Pack<T> whole = resize<lanes<T>>(x);
    return count == lanes<T> ? whole : keep_first(whole, count, splat<T>(x.raw[0]));
  };
  const auto call = [&](auto... batches) WEFT_INLINE_LAMBDA -> Batch<T> { return function(batches...); };
  return resize<N>(via_xsimd(call, filled(first), filled(more)...));
}

template <class T, std::size_t N>
struct Spilled {
  T values[N];

  template <class Lanes>
  WEFT_INLINE explicit Spilled(Lanes lanes) {
    store_elements(values, lanes);
  }
};

/// Calls the function once for each of the first `count` lanes, in order.
template <class Result, std::size_t N, class Function, class... Arguments>
WEFT_INLINE auto apply_to_elements(const Function& function, Index count, const Spilled<Arguments, N>&... arguments) {
  Result results[N] = {};
  for (Index lane = 0; lane < count; ++lane) results[lane] = static_cast<Result>(function(arguments.values[lane]...));
  return load_elements<Result, N>(results);
}

}  // namespace weft::simd::inline WEFT_ISA

namespace weft {

/// Whether a user's function does more than return a value.
enum class Effects : std::uint8_t { none, some };
inline constexpr Effects side_effects = Effects::some;

namespace detail::inline WEFT_ISA {

template <class Result, Sign Promised, Effects Has, class Function, class... Arguments>
struct Intrinsic : Elementwise {
  static constexpr std::string_view name = "intrinsic";
  static constexpr std::size_t conditions = sizeof...(Arguments);  // each operand keeps its own type
  static constexpr bool exact = true;
  static constexpr bool takes_count = true;
  static constexpr int cost = 20;
  Function function;

  static constexpr DType input(DType /*promoted*/) { return dtype_v<Result>; }
  static constexpr Signs sign(DType /*type*/, auto... /*operands*/) { return Promised; }

  /// Padding a batch would repeat side effects. Such a function is not even asked, as that compiles a generic one.
  static constexpr bool runs_on_batches() {
    if constexpr (Has == Effects::none) return simd::TakesBatches<Function, Result, Arguments...>;
    return false;
  }

  template <class... Lanes>
  WEFT_INLINE auto operator()(Index count, Lanes... lanes) const {
    constexpr std::size_t n = (Lanes::size | ...);
    if constexpr (runs_on_batches()) {
      return simd::apply_to_batches(function, count, lanes...);
    } else {
      return simd::apply_to_elements<Result, n>(function, count, simd::Spilled<Arguments, n>(lanes)...);
    }
  }

  void fields(auto& field) {
    field.fixed("to", dtype_v<Result>);
    field.fixed("sign", Promised);
    field.fixed("side_effects", Has == Effects::some);
  }

  /// False where it cannot tell, which only costs the sharing of a repeated kernel.
  bool operator==(const Intrinsic& other) const {
    if constexpr (std::is_empty_v<Function>) {
      return true;
    } else if constexpr (std::is_trivially_copyable_v<Function>) {
      return __builtin_memcmp(&function, &other.function, sizeof(Function)) ==
             0;  // NOLINT(bugprone-suspicious-memory-comparison)
    } else {
      return false;
    }
  }
};

/// Computes its operand whole, at its own shape and on one thread. As it equals nothing, it is never shared either.
struct Isolate : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "isolate";
  static constexpr bool has_side_effects = true;

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  bool operator==(const Isolate& /*other*/) const { return false; }
};

template <class X>
WEFT_INLINE auto hold_as_given(X&& x) {
  return hold_operand<TypeOf<dtype_v<X>>>("intrinsic", std::forward<X>(x));
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Calls `function` on each element of the operands, which broadcast and keep their types. If all have the result's
/// type and the function accepts xsimd batches, as a generic lambda does, it is called on those instead.
template <Number Result, Sign Promised = Sign::any, Effects Has = Effects::none, class Function, Operand... Operands>
WEFT_INLINE auto intrinsic(Function function, Operands&&... operands) {
  if constexpr (detail::AnyInvalid<Operands...>) {
    return Invalid{};
  } else if constexpr (!(Expr<Operands> || ...) || !detail::extents_may_broadcast<Operands...>()) {
    static_assert(
        detail::never<Function>,
        "weft::intrinsic: the operands do not fit; give at least one tensor, and static extents that broadcast");
    return Invalid{};
  } else {
    using Op = detail::Intrinsic<TypeOf<dtype_v<Result>>, Promised, Has, Function,
                                 value_t<decltype(detail::hold_as_given(std::forward<Operands>(operands)))>...>;
    auto call = node_of_held(Op{{}, std::move(function)}, detail::hold_as_given(std::forward<Operands>(operands))...);
    if constexpr (Has == Effects::none) {
      return call;
    } else {
      return detail::make_node(detail::Isolate{}, std::move(call));
    }
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/logic.hpp

#include <concepts>
#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

struct Comparison : Elementwise {
  static constexpr DType result(DType /*input*/) { return DType::boolean; }
};

struct Logical : Elementwise {
  static constexpr bool exact = true;
};

struct LogicalAnd : Logical {
  static constexpr std::string_view name = "logical_and";
  WEFT_INLINE auto operator()(auto a, auto b) const { return a & b; }
};

struct LogicalOr : Logical {
  static constexpr std::string_view name = "logical_or";
  WEFT_INLINE auto operator()(auto a, auto b) const { return a | b; }
};

struct LogicalNot : Logical {
  static constexpr std::string_view name = "logical_not";
  WEFT_INLINE auto operator()(auto x) const { return !x; }
};

struct Where : Elementwise {
  static constexpr std::string_view name = "where";
  static constexpr std::size_t conditions = 1;
  static constexpr Signs sign(DType /*type*/, Signs /*mask*/, Signs a, Signs b) {
    return {a.sign | b.sign, a.sign_bit_clear && b.sign_bit_clear};
  }
  WEFT_INLINE auto operator()(auto mask, auto a, auto b) const { return simd::select(mask, a, b); }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_logical(Operands&&... operands) {
  if constexpr (promoted_type<Operands...>() != DType::boolean && !AnyInvalid<Operands...>) {
    static_assert(never<Op>, "weft: &&, || and ! take bools; compare first, as in x != 0");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

// All are false on NaN, except `!=`.
#define WEFT_COMPARISON(Name, text, op)                                                 \
  namespace detail::inline WEFT_ISA {                                                   \
  struct Name : Comparison {                                                            \
    static constexpr std::string_view name = text;                                      \
    WEFT_INLINE auto operator()(auto a, auto b) const { return a op b; }                \
  };                                                                                    \
  }                                                                                     \
  inline namespace WEFT_ISA {                                                           \
  template <class A, detail::TensorOperands<A> B>                                       \
  WEFT_INLINE auto operator op(A&& a, B&& b) {                                          \
    return detail::elementwise(detail::Name{}, std::forward<A>(a), std::forward<B>(b)); \
  }                                                                                     \
  }
WEFT_COMPARISON(Less, "less", <)
WEFT_COMPARISON(LessEqual, "less_equal", <=)
WEFT_COMPARISON(Greater, "greater", >)
WEFT_COMPARISON(GreaterEqual, "greater_equal", >=)
WEFT_COMPARISON(Equal, "equal", ==)
WEFT_COMPARISON(NotEqual, "not_equal", !=)
#undef WEFT_COMPARISON

inline namespace WEFT_ISA {

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator&&(A&& a, B&& b) {
  return detail::make_logical<detail::LogicalAnd>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, detail::TensorOperands<A> B>
WEFT_INLINE auto operator||(A&& a, B&& b) {
  return detail::make_logical<detail::LogicalOr>(std::forward<A>(a), std::forward<B>(b));
}

template <Expr X>
WEFT_INLINE auto operator!(X&& x) {
  return detail::make_logical<detail::LogicalNot>(std::forward<X>(x));
}

/// `a` where the mask is true, else `b`.
template <Expr Mask, Operand A, Operand B>
WEFT_INLINE auto where(Mask&& mask, A&& a, B&& b) {
  if constexpr (!detail::MaskArgument<Mask> && !detail::AnyInvalid<Mask>) {
    static_assert(detail::never<Mask>, "weft::where: the mask must be bool; compare first, as in x != 0");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Where{}, std::forward<Mask>(mask), std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/bitwise.hpp

#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

// `OnBools` is the operator that stands in between bools, or void if there is none.

struct BitAnd : Elementwise {
  using OnBools = LogicalAnd;
  static constexpr std::string_view name = "bitwise_and";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw & b.raw}; }
};

struct BitOr : Elementwise {
  using OnBools = LogicalOr;
  static constexpr std::string_view name = "bitwise_or";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw | b.raw}; }
};

struct BitXor : Elementwise {
  using OnBools = NotEqual;
  static constexpr std::string_view name = "bitwise_xor";
  WEFT_INLINE auto operator()(auto a, auto b) const { return decltype(a){a.raw ^ b.raw}; }
};

struct BitNot : Elementwise {
  using OnBools = LogicalNot;
  static constexpr std::string_view name = "bitwise_not";
  /// Written as a subtraction, because g++ 12's instruction for `~` waits for the old value of its result register.
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if constexpr (sizeof(P) == 64) return simd::barrier(simd::like<P>(-1)) - x;
    return {~x.raw};
  }
};

struct Shift : Elementwise {
  using OnBools = void;
  static constexpr int cost = 3;
  template <class T>
  static constexpr std::size_t lane_bytes = sizeof(simd::ShiftsIn<T>);
};

struct ShiftLeft : Shift {
  static constexpr std::string_view name = "left_shift";
  WEFT_INLINE auto operator()(auto x, auto count) const { return simd::shift_left(x, count); }
};

struct ShiftRight : Shift {
  static constexpr std::string_view name = "right_shift";
  WEFT_INLINE auto operator()(auto x, auto count) const { return simd::shift_right(x, count); }
};

template <class Op, class... Operands>
WEFT_INLINE auto make_bitwise(Operands&&... operands) {
  constexpr DType type = promoted_type<Operands...>();
  if constexpr (type == DType::boolean && !std::is_void_v<typename Op::OnBools>) {
    return elementwise(typename Op::OnBools{}, std::forward<Operands>(operands)...);
  } else if constexpr ((type == DType::boolean || is_floating(type)) && !AnyInvalid<Operands...>) {
    static_assert(never<Op>,
                  "weft: &, |, ^ and ~ take integers or bools, << and >> integers; convert with weft::cast<T>");
    return Invalid{};
  } else {
    return elementwise(Op{}, std::forward<Operands>(operands)...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_BITWISE(op, compound, Op)                                               \
  template <class A, detail::TensorOperands<A> B>                                    \
  WEFT_INLINE auto operator op(A&& a, B&& b) {                                       \
    return detail::make_bitwise<detail::Op>(std::forward<A>(a), std::forward<B>(b)); \
  }                                                                                  \
  WEFT_COMPOUND_ASSIGNMENT(compound, op)
WEFT_BITWISE(&, &=, BitAnd)
WEFT_BITWISE(|, |=, BitOr)
WEFT_BITWISE(^, ^=, BitXor)
WEFT_BITWISE(<<, <<=, ShiftLeft)
WEFT_BITWISE(>>, >>=, ShiftRight)
#undef WEFT_BITWISE

template <Expr X>
WEFT_INLINE auto operator~(X&& x) {
  return detail::make_bitwise<detail::BitNot>(std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/matmul.hpp

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/core/quantized.hpp

#include <cstdint>


// What types hold quantized values, and what type holds sums of their products.

namespace weft::detail::inline WEFT_ISA {

constexpr bool is_byte(DType type) { return type == DType::int8 || type == DType::uint8; }

/// Integers of 8 or 16 bits.
constexpr bool is_narrow_integer(DType type) { return is_integer(type) && size_of(type) <= 2; }

/// Those, and int32 for biases.
constexpr bool is_quantized_storage(DType type) { return is_narrow_integer(type) || type == DType::int32; }

/// The limits of an integer type of at most 32 bits.
constexpr Index lowest_stored(DType type) { return is_unsigned(type) ? 0 : -(Index{1} << (8 * size_of(type) - 1)); }
constexpr Index highest_stored(DType type) { return lowest_stored(type) + (Index{1} << (8 * size_of(type))) - 1; }

/// The largest magnitude of `(a - a_zero) * (b - b_zero)` for narrow integers.
constexpr Index largest_product(DType a, DType b) {
  return (highest_stored(a) - lowest_stored(a)) * (highest_stored(b) - lowest_stored(b));
}

/// Whether a sum of `depth` such products can overflow int32. Bytes of a depth that is not known count as fitting.
constexpr bool needs_wide_sums(DType a, DType b, Index depth) {
  if (!is_narrow_integer(a) || !is_narrow_integer(b)) return true;
  return depth == dyn ? !is_byte(a) || !is_byte(b) : depth > INT32_MAX / largest_product(a, b);
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/dot_matmul.hpp

#include <concepts>
#include <cstddef>


// ---- weft/kernels/dot_gemm.hpp

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>


// ---- weft/kernels/dot_operands.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>


// ---- weft/simd/dot.hpp

#include <concepts>
#include <cstdint>


// Instructions that multiply the narrow numbers in each 32-bit word of two vectors, and add the products to that lane.

namespace weft::simd::inline WEFT_ISA {

using Word = std::uint32_t;

/// What such an instruction takes and gives. Kernels are templates on this, so that files built with and without an
/// extension share no symbol.
template <class LeftElement, class RightElement, class SumElement>
struct Dot {
  using Left = LeftElement;
  using Right = RightElement;
  using Sum = SumElement;
  static constexpr Index per_word = sizeof(Word) / sizeof(Left);
};

/// The best exact way to multiply bytes. Without an instruction for them they are widened first, since the byte
/// multiply-add of SSSE3 and AVX2 clips each pair of products to 16 bits.
#if (WEFT_VECTOR_BYTES == 64 && defined(__AVX512VNNI__)) || (WEFT_VECTOR_BYTES == 32 && defined(__AVXVNNI__))
using ByteDot = Dot<std::uint8_t, std::int8_t, std::int32_t>;
#elif defined(__ARM_FEATURE_DOTPROD)
using ByteDot = Dot<std::int8_t, std::int8_t, std::int32_t>;
#else
using ByteDot = Dot<std::int16_t, std::int16_t, std::int32_t>;
#endif

using BrainDot = Dot<bfloat16, bfloat16, float>;

#if WEFT_VECTOR_BYTES == 64 && defined(__AVX512BF16__)
inline constexpr bool has_brain_dot = true;
#else
inline constexpr bool has_brain_dot = false;
#endif

#ifdef __SSE2__
/// In each word, the sum of the products of its two int16.
WEFT_INLINE Pack<std::int32_t> pair_products(Pack<Word> a, Pack<Word> b) {
  using Raw = Pack<std::int32_t>::Raw;
#if WEFT_VECTOR_BYTES == 64
  return {reinterpret_cast<Raw>(_mm512_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#elif WEFT_VECTOR_BYTES == 32
  return {reinterpret_cast<Raw>(_mm256_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#else
  return {reinterpret_cast<Raw>(_mm_madd_epi16(bits_as<long long>(a).raw, bits_as<long long>(b).raw))};
#endif
}
#endif

/// All words of `left` must be the same, unless its elements are bytes.
template <class D, class Sums, class Words>
WEFT_INLINE Sums add_dots(Sums sums, Words left, Words right) {
#ifdef __aarch64__
  if constexpr (D::per_word == 4) {
    return {vdotq_s32(sums.raw, bits_as<std::int8_t>(left).raw, bits_as<std::int8_t>(right).raw)};
  } else {
    const int16x8_t pair = bits_as<std::int16_t>(left).raw;
    const int16x8_t joined = bits_as<std::int16_t>(right).raw;
    const int16x8_t apart = __builtin_shufflevector(joined, joined, 0, 2, 4, 6, 1, 3, 5, 7);
    return {vmlal_high_laneq_s16(vmlal_laneq_s16(sums.raw, vget_low_s16(apart), pair, 0), apart, pair, 1)};
  }
#else
  // These are not intrinsics because g++ 12 copies the accumulator around each of those.
  if constexpr (std::same_as<D, BrainDot>) {
    asm("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
  } else if constexpr (D::per_word == 4 && sizeof(Sums) == 64) {
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
  } else if constexpr (D::per_word == 4) {
    asm("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
  } else {
    sums = barrier(sums + pair_products(left, right));
  }
  return sums;
#endif
}

/// Adds up the integers in each word of `x`, which are of type T: the left or the right type of D.
template <class D, class T>
WEFT_INLINE Pack<std::int32_t> add_elements(Pack<std::int32_t> sums, Pack<T> x) {
  const Pack<Word> ones = bits_as<Word>(splat<T>(1));
  if constexpr (std::same_as<T, typename D::Right>) {
    return add_dots<D>(sums, ones, bits_as<Word>(x));
  } else {
    return add_dots<D>(sums, bits_as<Word>(x), ones);
  }
}

/// `sums + x * y` for lanes that fit int16, which x86 multiplies faster than wider ones.
template <class D, class Sums>
WEFT_INLINE Sums add_short_products(Sums sums, Sums x, Sums y) {
#ifdef __aarch64__
  return sums + x * y;
#else
  const Pack<Word> low = {bits_as<Word>(y).raw & 0xffffU};
  if constexpr (D::per_word == 4 && sizeof(Sums) == 64) {
    asm("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.raw) : "v"(x.raw), "v"(low.raw));
    return sums;
  } else {
    return sums + pair_products(bits_as<Word>(x), low);
  }
#endif
}

}  // namespace weft::simd::inline WEFT_ISA

// The operands of a product as a dot-product instruction takes them: in words that hold neighbours along the depth.
//
// An instruction fixes the sign of each operand's bytes. Flipping a byte's top bit moves it by 128 into the other type,
// and its zero point moves with it, so one kernel serves every mix of int8 and uint8.

namespace weft::detail::inline WEFT_ISA {

using simd::Word;

/// Converts bytes of either sign, or bfloat16, to `Element`: one side of an instruction. Wider integers come by way of
/// `Byte`.
template <class Element, class Byte>
class DotSide {
 public:
  using Stored = simd::Stored<Element>;
  using Given = std::conditional_t<std::integral<Element>, Byte, Stored>;

  explicit DotSide(DType given)
      : given_(given), flip_(static_cast<Given>(std::integral<Element> && given != dtype_v<Byte> ? 0x80 : 0)) {}

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<Stored, N> load(const Given* from, Count count) const {
    return simd::convert_integers<Stored>(simd::Pack<Given, N>{simd::load<Given, N>(from, count).raw ^ flip_});
  }

  /// One converted element of an array of the given type.
  std::int32_t value_at(const Array& array, Index offset) const {
    return static_cast<Given>(array.as<const Given>()[offset] ^ flip_);
  }

  /// It refers to this object.
  Formula formula() const {
    if (given_ == dtype_v<Element>) return identity_formula<Stored>;
    return {convert_rows, this, &copiers_for<sizeof(Given) | sizeof(Stored)>, identity_formula<Stored>.cycles};
  }

 private:
  static void convert_rows(const void* state, const Stream* input, std::byte* out, Index out_row_bytes, Index rows,
                           Index cols) {
    constexpr Index n = simd::lanes<Stored>;
    const DotSide side = *static_cast<const DotSide*>(state);
    const Stream stream = *input;
    for (Index row = 0; row < rows; ++row) {
      const auto* from = reinterpret_cast<const Given*>(stream.data + row * stream.row_bytes);
      auto* to = reinterpret_cast<Stored*>(out + row * out_row_bytes);
      if (stream.repeated) {
        const auto value = static_cast<Stored>(static_cast<Given>(*from ^ side.flip_));
        copy_block<Stored>({to, 0, 1}, {&value, 0, 0}, 1, cols);
        continue;
      }
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(to + col, side.template load<n>(from + col, count), count);
      });
    }
  }

  DType given_;
  Given flip_;
};

template <class Dot>
using LeftSide = DotSide<typename Dot::Left,
                         std::conditional_t<std::same_as<typename Dot::Left, std::int8_t>, std::int8_t, std::uint8_t>>;
template <class Dot>
using RightSide = DotSide<typename Dot::Right, std::int8_t>;

/// The zero points of both sides, converted as their elements are.
struct ZeroPoints {
  std::int32_t left = 0;
  /// One for each column, and readable for a vector past the last. Null if all are 0, as for symmetric int8 weights.
  const std::int32_t* right = nullptr;
};

/// `left` has one value, and `right` one or `cols`.
template <class Dot>
ZeroPoints converted_zero_points(Scratch& scratch, const Array& left, const Array& right, Index cols) {
  const RightSide<Dot> side(right.type);
  const Index step = right.count() == 1 ? 0 : right.strides().back();
  ZeroPoints zeros = {LeftSide<Dot>(left.type).value_at(left, 0)};
  bool any = false;
  for (Index col = 0; col < right.count(); ++col) any |= side.value_at(right, col * step) != 0;
  if (!any) return zeros;
  const Index padded = cols + simd::lanes<Word>;
  auto* values = scratch.take<std::int32_t>(padded);
  for (Index col = 0; col < padded; ++col) values[col] = col < cols ? side.value_at(right, col * step) : 0;
  zeros.right = values;
  return zeros;
}

/// Tells apart the packed forms of one constant that one kernel makes. `variant` is the kernel's own.
template <class Dot>
constexpr Index key_of(DType given, Index variant = 0) {
  return (variant * 16 + static_cast<Index>(given)) * 8 + Dot::per_word;
}

/// The packed form of a right matrix: panels of words, laid out as those of floats are. Each segment of the depth is
/// padded with zeros to whole words, so a left row may hold any integer there. A last row has each column's sum.
template <class Dot>
struct WordPanels {
  Index segment_count, segment_length, cols;

  Index segment_words() const { return ceil_div(segment_length, Dot::per_word); }
  Index words() const { return segment_count * segment_words(); }
  Index size() const { return (words() + 1) * padded_cols<Word>(cols); }
  /// Of the panel that starts at `col`.
  Index offset(Index col) const { return col * (words() + 1); }

  /// The rows of `matrix`, which are contiguous, are numbered by channel and then by tap. Those of a panel are numbered
  /// by tap and then by channel.
  WEFT_NOINLINE void pack(Word* form, Grid<const typename RightSide<Dot>::Given> matrix, DType type, Index taps) const {
    using Bits = simd::UnsignedOfSize<sizeof(typename Dot::Right)>;
    constexpr Index n = simd::lanes<Word>;
    const RightSide<Dot> side(type);
    const Index channels = segment_count * segment_length / taps;
    const Index last = words();
    const auto place = [=, total = cols](Index word, Index col) WEFT_INLINE_LAMBDA {
      const Index first = col & -panel_cols<Word>;
      return form + first * (last + 1) + word * panel_width<Word>(first, total) + (col - first);
    };
    for (Index col = 0; col < cols; col += n) simd::store(place(last, col), simd::Pack<Word>{});
    Index tap = 0;
    Index channel = 0;
    Index left = 0;  // in this segment
    for (Index word = 0; word < last; ++word) {
      if (left == 0) left = segment_length;
      const Index parts = lesser(Dot::per_word, left);
      left -= parts;
      const Word kept = ~Word{0} >> (8 * sizeof(Bits) * static_cast<std::size_t>(Dot::per_word - parts));
      decltype(matrix.data) rows[Dot::per_word];
      WEFT_UNROLL
      for (Index part = 0; part < Dot::per_word; ++part) {
        rows[part] = matrix.at(part < parts ? channel * taps + tap : 0, 0);
        if (part < parts && ++channel == channels) {
          channel = 0;
          ++tap;
        }
      }
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::Pack<Word> joined{};
        WEFT_UNROLL
        for (Index part = 0; part < Dot::per_word; ++part) {
          const auto bits = simd::bits_as<Bits>(side.template load<n>(rows[part] + col, count));
          joined.raw |= simd::convert_integers<Word>(bits).raw << static_cast<Word>(8 * sizeof(Bits) * part);
        }
        joined.raw &= kept;
        simd::store(place(word, col), joined);
        if constexpr (std::integral<typename Dot::Sum>) {
          auto* sums = reinterpret_cast<std::int32_t*>(place(last, col));
          simd::store(sums, simd::add_elements<Dot>(simd::load(sums), simd::bits_as<typename Dot::Right>(joined)));
        }
      });
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// The register tile and its blocks for products on the dot-product instructions. The tile is that of floats with a word
// in place of each element.
//
// Zero points stay out of the inner loop, since over a depth of K
//   sum (a - za) (w - zw) = sum a w - za sum w - zw (sum a - K za).
// The terms wrap, which leaves every result right that fits int32.

namespace weft::detail::inline WEFT_ISA {

template <class Dot>
struct DotTile {
  using Left = typename LeftSide<Dot>::Stored;
  using Sum = typename Dot::Sum;

  /// A left row is `segment_count` runs of `words` words, at `segments[i]` elements from its pointer.
  const Left* const* rows;
  const Index* segments;
  Index segment_count;
  Index words;

  const Word* panel;
  std::uintptr_t prefetch, prefetch_step;  ///< as in TileJob

  /// What joins the sums, with rows `addend_step` apart: the zero points' terms, or the earlier sums of floats, if any.
  const Sum* addend;
  Index addend_step;

  template <Index Rows, Index Vectors>
  static void multiply(const DotTile& tile, const Finish<Sum>& finish, Index row, Index col) {
    constexpr Index n = simd::lanes<Word>;
    simd::Pack<Sum> sums[Rows][Vectors];
    const Left* left[Rows];
    WEFT_UNROLL
    for (Index r = 0; r < Rows; ++r) {
      left[r] = tile.rows[r];
      WEFT_UNROLL
      for (Index v = 0; v < Vectors; ++v) {
        sums[r][v] = std::integral<Sum> ? simd::load(tile.addend + r * tile.addend_step + v * n) : simd::Pack<Sum>{};
      }
    }
    const Word* panel = tile.panel;
    std::uintptr_t prefetch = tile.prefetch;
    const std::uintptr_t prefetch_step = tile.prefetch_step;
    Index segment = 0;
    do {
      Index k = tile.segments[segment];
      const Index end = k + tile.words * Dot::per_word;
      do {
        simd::Pack<Word> right[Vectors];
        WEFT_UNROLL
        for (Index v = 0; v < Vectors; ++v) right[v] = simd::barrier(simd::load(panel + v * n));
        simd::prefetch(prefetch);
        WEFT_UNROLL
        for (Index r = 0; r < Rows; ++r) {
          Word word;
          __builtin_memcpy(&word, left[r] + k, sizeof(Word));
          const auto value = simd::splat(word);
          WEFT_UNROLL
          for (Index v = 0; v < Vectors; ++v) sums[r][v] = simd::add_dots<Dot>(sums[r][v], value, right[v]);
        }
        panel += Vectors * n;
        prefetch += prefetch_step;
        k += Dot::per_word;
      } while (k != end);
    } while (++segment != tile.segment_count);
    if (!std::integral<Sum> && tile.addend != nullptr) Finish<Sum>::add_block(sums, tile.addend, tile.addend_step);
    finish.store(row, col, sums);
  }

  template <std::size_t... Size>
  static constexpr auto of_each_size(std::index_sequence<Size...> /*sizes*/) {
    return std::array{multiply<Size / tile_vectors + 1, Size % tile_vectors + 1>...};
  }

  /// For any size up to the largest.
  WEFT_INLINE void multiply_any(const Finish<Sum>& finish, Index row, Index col, Index height, Index cols) const {
    constexpr Index n = simd::lanes<Word>;
    static constexpr auto kernels = of_each_size(std::make_index_sequence<tile_rows * tile_vectors>{});
    const auto kernel = kernels[static_cast<std::size_t>((height - 1) * tile_vectors + (cols - 1) / n)];
    if (cols % n == 0) return kernel(*this, finish, row, col);
    alignas(cache_line) Sum block[tile_rows * panel_cols<Word>];
    kernel(*this, Finish<Sum>::storing(block, panel_cols<Word>), 0, 0);
    finish.store_block(row, col, block, panel_cols<Word>, height, cols);
  }
};

/// The columns in a block of the right matrix. Its depth is never cut, so no partial sums pass through memory.
template <class Dot>
Index dot_block_cols(const WordPanels<Dot>& layout) {
  const Index fitting = lesser(right_block_bytes / 2 / (layout.words() * Index{sizeof(Word)}), 512);
  return even_block(layout.cols, greater(1, fitting / panel_cols<Word>) * panel_cols<Word>, panel_cols<Word>);
}

/// Multiplies blocks for one thread.
template <class Dot>
class DotMultiplier {
 public:
  using Tile = DotTile<Dot>;
  using Left = typename Tile::Left;
  using Sum = typename Dot::Sum;

  /// `segments` has the offsets of a left row's segments.
  DotMultiplier(Scratch& scratch, const WordPanels<Dot>& layout, const Index* segments, ZeroPoints zeros,
                const Output<Sum>& output)
      : layout_(layout),
        segments_(segments),
        zeros_(zeros),
        block_cols_(dot_block_cols(layout)),
        strip_rows_(greater(2, lesser(16, staged_elements / (block_cols_ * tile_rows))) * tile_rows),
        writer_(scratch, output, strip_rows_ * block_cols_),
        column_terms_(scratch.take<Sum>(block_cols_)),
        tile_terms_(scratch.take<Sum>(tile_rows * width)) {}

  /// Multiplies `rows` left rows by the block of `panels` that starts at `col`, into the output at (out_row, out_col).
  WEFT_NOINLINE void multiply(const Left* const* left, Index rows, const Word* panels, Index col, Index out_row,
                              Index out_col) {
    const Index cols = lesser(block_cols_, layout_.cols - col);
    const Word* block = panels + layout_.offset(col);
    if constexpr (is_integral) find_column_terms(block, cols);
    // Weights come from memory. Meanwhile the tiles, if there are several, fetch the next block between them.
    Tile tile = {left, segments_, layout_.segment_count, layout_.segment_words(), block, 0, 0, nullptr, 0};
    tile.prefetch = reinterpret_cast<std::uintptr_t>(block);
    if (col + cols < layout_.cols && rows > tile_rows) {
      tile.prefetch = reinterpret_cast<std::uintptr_t>(block + layout_.offset(cols));
      tile.prefetch_step = static_cast<std::uintptr_t>(
          lesser(ceil_div(width * Index{sizeof(Word)}, ceil_div(rows, tile_rows)), cache_line));
    }
    const Index strip = even_block(rows, strip_rows_, tile_rows);
    for (Index row = 0; row < rows; row += strip) {
      const Index height = lesser(strip, rows - row);
      sweep(tile, left + row, height, block, cols, out_col, writer_.open({out_row + row, height, out_col, cols}));
      writer_.close();
    }
  }

 private:
  static constexpr bool is_integral = std::integral<Sum>;
  static constexpr Index n = simd::lanes<Word>;
  static constexpr Index width = panel_cols<Word>;
  /// A strip of this many sums stays in L1 until its epilogue has run.
  static constexpr Index staged_elements = 6144;

  void sweep(Tile& tile, const Left* const* left, Index rows, const Word* block, Index cols, Index out_col,
             const Finish<Sum>& finish) {
    const Index words = layout_.words();
    for (Index row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      tile.rows = left + row;
      if constexpr (is_integral) {
        for (Index r = 0; zeros_.right != nullptr && r < height; ++r) row_terms_[r] = centred_sum(tile.rows[r]);
      }
      for (Index col = 0; col < cols; col += width) {
        const Index filled = lesser(width, cols - col);
        tile.panel = block + col * (words + 1);
        if constexpr (is_integral) {
          tile.addend = column_terms_ + col;
          if (zeros_.right != nullptr) add_row_terms(tile, zeros_.right + out_col + col, height, filled);
          tile.multiply_any(finish, row, col, height, filled);
        } else {
          multiply_in_runs(tile, finish, row, col, height, filled);
        }
        tile.prefetch += static_cast<std::uintptr_t>(words) * tile.prefetch_step;
      }
    }
  }

  void find_column_terms(const Word* block, Index cols) {
    for (Index col = 0; col < cols; col += n) {
      const Index first = col & -width;
      const Word* sums = block + layout_.offset(first) + layout_.words() * panel_width<Word>(first, cols);
      simd::store(column_terms_ + col,
                  simd::bits_as<Sum>(simd::load(sums + (col - first))) * simd::splat(-zeros_.left));
    }
  }

  /// The sum of a left row less its zero point.
  Sum centred_sum(const Left* row) const {
    simd::Pack<Sum> sums{};
    for (Index segment = 0; segment < layout_.segment_count; ++segment) {
      const Left* from = row + segments_[segment];
      simd::for_each_vector<simd::lanes<Left>>(layout_.segment_length, [&](Index at, auto count) WEFT_INLINE_LAMBDA {
        sums = simd::add_elements<Dot>(sums, simd::load<Left>(from + at, count));
      });
    }
    return static_cast<Sum>(simd::sum_lanes(sums) - layout_.segment_count * layout_.segment_length * zeros_.left);
  }

  void add_row_terms(Tile& tile, const Sum* right_zeros, Index height, Index cols) {
    for (Index col = 0; col < cols; col += n) {
      const auto column_terms = simd::load(tile.addend + col);
      const auto zeros = simd::load(right_zeros + col);
      for (Index r = 0; r < height; ++r) {
        simd::store(tile_terms_ + r * width + col, column_terms - zeros * simd::splat(row_terms_[r]));
      }
    }
    tile.addend = tile_terms_;
    tile.addend_step = width;
  }

  /// Floats start afresh in each run of their one segment, which bounds the rounding error.
  void multiply_in_runs(Tile tile, const Finish<Sum>& finish, Index row, Index col, Index height, Index cols) {
    constexpr Index run = depth_limit<Sum> / Dot::per_word;
    const Index padded = padded_cols<Word>(cols);
    Index start = 0;
    Index words_left = tile.words;
    tile.segments = &start;
    for (; words_left > run; words_left -= run, start += run * Dot::per_word) {
      tile.words = run;
      tile.multiply_any(Finish<Sum>::storing(tile_terms_, width), 0, 0, height, padded);
      tile.addend = tile_terms_;
      tile.addend_step = width;
      tile.panel += run * padded;
      tile.prefetch += run * tile.prefetch_step;
    }
    tile.words = words_left;
    tile.multiply_any(finish, row, col, height, cols);
  }

  const WordPanels<Dot>& layout_;
  const Index* segments_;
  ZeroPoints zeros_;
  Index block_cols_, strip_rows_;
  typename Output<Sum>::Writer writer_;
  Sum* column_terms_;
  Sum* tile_terms_;
  Sum row_terms_[tile_rows] = {};
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/matmul.hpp

#include <cstddef>


// ---- weft/kernels/gemv.hpp

#include <cstdint>


// A vector times a matrix. Each matrix element is used once, so these read it where it lies, in the order it lies.

namespace weft::detail::inline WEFT_ISA {

/// The outputs of one call. Their sums stay in L1.
inline constexpr Index gemv_block = 4096;

/// How many terms are added in sequence in one lane before they join the total.
inline constexpr Index gemv_run = 1024;

template <Index Rows, class T>
WEFT_INLINE void add_scaled_rows(T* sums, const T* x, Grid<const T> matrix, Index cols) {
  simd::Pack<T> scales[Rows];
  WEFT_UNROLL
  for (Index row = 0; row < Rows; ++row) scales[row] = simd::splat(x[row]);
  simd::for_each_vector<simd::lanes<T>>(cols, [&](Index col, auto count) WEFT_INLINE_LAMBDA {
    auto sum = simd::load(sums + col);
    WEFT_UNROLL
    for (Index row = 0; row < Rows; ++row) {
      sum = simd::mul_add(scales[row], simd::load<T>(matrix.data + row * matrix.row_step + col, count), sum);
    }
    simd::store(sums + col, sum);
  });
}

/// For a matrix with contiguous rows. `y` and `work` have room for `cols`, rounded up to whole vectors.
template <class T>
WEFT_NOINLINE void gemv_by_rows(T* y, T* work, const T* x, Grid<const T> matrix, Index depth, Index cols) {
  constexpr Index n = simd::lanes<T>;
  constexpr Index together = 8;
  for (Index start = 0; start < depth; start += gemv_run) {
    T* sums = start == 0 ? y : work;
    for (Index col = 0; col < cols; col += n) simd::store(sums + col, simd::Pack<T>{});
    const Index end = lesser(depth, start + gemv_run);
    Index k = start;
    for (; k + together <= end; k += together) add_scaled_rows<together>(sums, x + k, matrix.from(k, 0), cols);
    for (; k < end; ++k) add_scaled_rows<1>(sums, x + k, matrix.from(k, 0), cols);
    for (Index col = 0; start > 0 && col < cols; col += n)
      simd::store(y + col, simd::load(y + col) + simd::load(work + col));
  }
}

template <Index Cols, class T>
WEFT_INLINE void dot_columns(T* y, const T* x, Grid<const T> matrix, Index depth) {
  constexpr Index n = simd::lanes<T>;
  simd::Pack<T> totals[Cols] = {};
  for (Index start = 0; start < depth; start += gemv_run * n) {
    simd::Pack<T> sums[Cols] = {};
    simd::for_each_vector<n>(lesser(gemv_run * n, depth - start), [&](Index k, auto count) WEFT_INLINE_LAMBDA {
      const auto values = simd::load<T>(x + start + k, count);
      WEFT_UNROLL
      for (Index col = 0; col < Cols; ++col) {
        sums[col] =
            simd::mul_add(values, simd::load<T>(matrix.data + col * matrix.col_step + start + k, count), sums[col]);
      }
    });
    WEFT_UNROLL
    for (Index col = 0; col < Cols; ++col) totals[col] = totals[col] + sums[col];
  }
  WEFT_UNROLL
  for (Index col = 0; col < Cols; ++col) y[col] = simd::sum_lanes(totals[col]);
}

/// For a matrix with contiguous columns.
template <class T>
WEFT_NOINLINE void gemv_by_columns(T* y, const T* x, Grid<const T> matrix, Index depth, Index cols) {
  constexpr Index together = 4;
  Index col = 0;
  for (; col + together <= cols; col += together) dot_columns<together>(y + col, x, matrix.from(0, col), depth);
  for (; col < cols; ++col) dot_columns<1>(y + col, x, matrix.from(0, col), depth);
}

/// Whether a constant is worth packing after all: one that stays in L2, as in a recurrent cell or a small network, is
/// read a quarter faster from aligned panels, whose sums need no folding across lanes.
template <class T>
constexpr bool suits_gemv_by_panels(Index depth, Index cols) {
  return cols >= panel_cols<T> && depth <= gemv_run && depth * cols * Index{sizeof(T)} <= 1024 * 1024;
}

/// `y` has room for `cols`, rounded up to whole vectors.
template <class T>
void gemv_by_panels(T* y, const T* x, const T* panels, Index depth, Index cols) {
  const Index start = 0;
  TileJob<T> job = {&x, &start, 1, depth, 0, nullptr, 0, reinterpret_cast<std::uintptr_t>(x), 0, nullptr, 0};
  const auto finish = Finish<T>::storing(y, 0);
  for (Index col = 0; col < cols; col += panel_cols<T>) {
    job.panel = panels + col * depth;
    job.panel_step = panel_width<T>(col, cols);
    multiply_any_tile(job, finish, 0, col, 1, job.panel_step);
  }
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

template <class T>
Grid<const T> matrix_at(const Array& array, const Dims& batch, Index number) {
  return {array.as<const T>() + offset_at(array, batch, 2, number), array.strides().back(1), array.strides().back()};
}

/// The panels of each matrix of a constant, or null for any other array.
template <class T>
const T* cached_panels(const Array& b) {
  const Dims batch = b.shape().part(0, b.rank() - 2);
  const Index depth = b.shape().back(1), cols = b.shape().back(), size = depth * padded_cols<T>(cols);
  return cached_form<T>(b, "matmul", 0, batch.product() * size, [&](T* form) {
    for (Index entry = 0; entry < batch.product(); ++entry) {
      pack_panels(form + entry * size, matrix_at<T>(b, batch, entry), depth, cols);
    }
  });
}

/// Multiplies the one row of each `a` by its `b`.
template <class T>
void multiply_vectors(const Output<T>& output, const Dims& batch, const Array& vectors, const Array& matrices) {
  Scratch scratch;
  const Array a = with_contiguous_rows<T>(scratch, vectors);
  const Index depth = matrices.shape().back(1);
  const Index cols = matrices.shape().back();
  const bool by_columns = matrices.strides().back(1) == 1 && (matrices.strides().back() != 1 || cols == 1);
  const bool is_one_matrix = matrices.count() == depth * cols;
  const T* packed = is_one_matrix && suits_gemv_by_panels<T>(depth, cols) ? cached_panels<T>(matrices) : nullptr;
  const Array b = by_columns || packed != nullptr ? matrices : with_contiguous_rows<T>(scratch, matrices);
  const Index entries = batch.product();

  const double cycles = 4 * product_cycles<T>(entries, cols, depth);
  const Index shares = ceil_div(threads_for(cycles), entries);
  const Index block =
      even_block(cols, lesser(gemv_block, ceil_div(cols, shares)), packed != nullptr ? panel_cols<T> : simd::lanes<T>);
  const Index blocks = ceil_div(cols, block);
  parallel_for(entries * blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    T* y = local.take<T>(2 * block);
    typename Output<T>::Writer writer(local, output, block);
    for (Index job = begin; job < end; ++job) {
      const Index entry = job / blocks;
      const Index col = job % blocks * block;
      const Index width = lesser(block, cols - col);
      const T* x = matrix_at<T>(a, batch, entry).data;
      const Grid<const T> matrix = matrix_at<T>(b, batch, entry).from(0, col);
      if (packed != nullptr) {
        gemv_by_panels(y, x, packed + col * depth, depth, width);
      } else if (by_columns) {
        gemv_by_columns(y, x, matrix, depth, width);
      } else {
        gemv_by_rows(y, y + block, x, matrix, depth, width);
      }
      writer.open({entry, 1, col, width}).store_block(0, 0, y, 0, 1, width);
      writer.close();
    }
  });
}

template <class T>
void multiply_matrices(const Output<T>& output, const Dims& batch, const Array& left, const Array& b) {
  Scratch scratch;
  const Array a = with_contiguous_rows<T>(scratch, left);
  const Index depth = b.shape().back(1);
  const Index cols = b.shape().back();
  Dims outer = batch;
  outer.push_back(a.shape().back(1));
  // With one right matrix for the whole batch, all left rows are one tall matrix.
  const Dims right_batch = b.shape().part(0, b.rank() - 2);
  const Index right_count = right_batch.product();
  const Index entries = right_count == 1 ? 1 : batch.product();
  const Index rows = right_count == 1 ? outer.product() : outer.back();

  const Index packed_size = depth * padded_cols<T>(cols);
  const T* packed = cached_panels<T>(b);

  const Index start = 0;
  Blocking<T> blocking(&start, 1, depth, cols);
  const double cycles = product_cycles<T>(entries * rows, cols, depth);
  const int threads = threads_for(cycles);
  Index row_blocks = ceil_div(rows, row_limit);
  if (threads > 1) {
    if (cols >= rows) blocking.share_among(threads, entries * row_blocks, cols);
    if (entries * ceil_div(cols, blocking.block_cols) % threads != 0) row_blocks = round_up(row_blocks, threads);
  }
  const Index block_rows = row_blocks == 1 ? rows : round_up(ceil_div(rows, row_blocks), tile_rows);
  row_blocks = ceil_div(rows, block_rows);
  const Index col_blocks = ceil_div(cols, blocking.block_cols);

  parallel_for(entries * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    const T** left_rows = local.take<const T*>(block_rows);
    BlockMultiplier<T> multiplier(local, blocking, output, block_rows);
    for (Index job = begin; job < end; ++job) {
      const Index entry = job / col_blocks / row_blocks;
      const Index row = job / col_blocks % row_blocks * block_rows;
      const Index col = job % col_blocks * blocking.block_cols;
      const Index height = lesser(block_rows, rows - row);
      if (job == begin || col == 0) point_at_rows(left_rows, a, outer, entry * rows + row, height);
      RightMatrix<T> right = {packed, matrix_at<T>(b, batch, entry), cols};
      if (packed != nullptr && entry > 0) {
        right.packed += offset_at(array_of(packed, right_batch), batch, 0, entry) * packed_size;
      }
      multiplier.multiply(left_rows, height, right, col, entry * rows + row, col);
    }
  });
}

/// Two plain matrices of which the right fits L1, and too little work for threads.
template <class T>
bool is_small_product(const Array& a, const Array& b) {
  if (a.rank() != 2 || b.rank() != 2 || a.strides()[1] != 1 || b.strides()[1] != 1) return false;
  const Index rows = a.shape()[0];
  const Index depth = b.shape()[0];
  const Index cols = b.shape()[1];
  return rows > 1 && cols > 1 && depth <= depth_limit<T> &&
         fits_l1<T>(depth, greater(cols, magnitude(b.strides()[0]))) &&
         product_cycles<T>(rows, cols, depth) < 2 * cycles_worth_a_thread;
}

/// Goes straight to the tiles, because planning blocks would take as long as multiplying. False if results need
/// staging.
template <class T>
bool multiply_small(const Target& target, const Array& a, const Array& b) {
  Scratch scratch;
  const Output<T> output(scratch, target, {0}, 1);
  if (!output.is_direct()) return false;
  const Index rows = a.shape()[0];
  const Index depth = b.shape()[0];
  const Index cols = b.shape()[1];
  const Finish<T> finish = typename Output<T>::Writer(scratch, output, 0).open({0, rows, 0, cols});
  const T* left[tile_rows];
  const Index start = 0;
  TileJob<T> job = {left, &start,  1, depth, 0, b.as<const T>(), b.strides()[0], reinterpret_cast<std::uintptr_t>(left),
                    0,    nullptr, 0};
  if (cols != padded_cols<T>(cols)) {
    const Grid<const T> grid = {job.panel, job.panel_step, 1};
    job.panel = packed_form<T>(scratch, b, "padded", 0, depth * padded_cols<T>(cols),
                               [=](T* form) { pack_panel(form, grid, depth, cols); });
    job.panel_step = padded_cols<T>(cols);
  }
  const T* right = job.panel;
  for (Index row = 0, height = 0; row < rows; row += height) {
    height = next_tile_rows(rows - row);
    for (Index line = 0; line < height; ++line) left[line] = a.as<const T>() + (row + line) * a.strides()[0];
    for (Index col = 0; col < cols; col += panel_cols<T>) {
      job.panel = right + col;
      multiply_any_tile(job, finish, row, col, height, lesser(panel_cols<T>, cols - col));
    }
  }
  return true;
}

inline Array swap_last_axes(const Array& array) {
  return array.permute(moving_axis(array.rank(), array.rank() - 2, array.rank() - 1));
}

/// NumPy's matmul, for operands whose shapes are known to fit.
template <class T>
WEFT_NOINLINE void matmul(const Target& target, const Array& left, const Array& right) {
  if (target.out.count() == 0) return;
  if (left.shape().back() == 0) {
    const T zero = 0;
    return deliver(target, array_of(&zero, {}));
  }
  if (is_small_product<T>(left, right) && multiply_small<T>(target, left, right)) return;
  const bool has_rows = left.rank() > 1;
  const bool has_cols = right.rank() > 1;
  const Array& a = has_rows ? left : left.with(left.layout.unsqueeze(0));
  const Array& b = has_cols ? right : right.with(right.layout.unsqueeze(1));
  const std::size_t rank = target.out.rank();
  const Dims batch = target.out.shape().part(0, rank - (has_rows ? 1 : 0) - (has_cols ? 1 : 0));
  const Index rows = a.shape().back(1);
  const Index cols = b.shape().back();

  Scratch scratch;
  if (cols == 1) {  // the transposed product has one row
    const Output<T> output(scratch, target, natural_order(batch.size()), has_rows ? batch.size() : rank);
    return multiply_vectors(output, batch, swap_last_axes(b), swap_last_axes(a));
  }
  const Output<T> output(scratch, target, natural_order(rank - 1), rank - 1);
  const bool shares_right = batch.product() > 1 && b.count() == b.shape().back(1) * cols;
  if (rows == 1 && !shares_right) return multiply_vectors(output, batch, a, b);
  multiply_matrices(output, batch, a, b);
}

}  // namespace weft::detail::inline WEFT_ISA

// Products of bytes or of bfloat16 on the dot-product instructions.

namespace weft::detail::inline WEFT_ISA {

template <class Dot>
class DotProduct {
 public:
  using Sum = typename Dot::Sum;

  /// NumPy's matmul of `left - left_zero` and `right - right_zero`, for operands whose shapes are known to fit. Each
  /// zero point has its operand's type and one value, or on the right one for each column. Floats ignore them.
  WEFT_NOINLINE static void run(const Target& target, const Array& left, const Array& right, const Array& left_zero,
                                const Array& right_zero) {
    if (target.out.count() == 0) return;
    const Sum zero = 0;
    if (left.shape().back() == 0) return deliver(target, array_of(&zero, {}));

    Scratch scratch;
    const bool has_rows = left.rank() > 1;
    const bool has_cols = right.rank() > 1;
    const Array a = has_rows ? left : left.with(left.layout.unsqueeze(0));
    const Array b = has_cols ? right : right.with(right.layout.unsqueeze(1));
    const std::size_t row_axes = target.out.rank() - (has_cols ? 1 : 0);
    const Output<Sum> output(scratch, target, natural_order(row_axes), row_axes);
    ZeroPoints zeros;
    if constexpr (std::integral<Sum>) {
      zeros = converted_zero_points<Dot>(scratch, left_zero, right_zero, b.shape().back());
    }
    multiply(output, target.out.shape().part(0, row_axes - (has_rows ? 1 : 0)), a, b, zeros);
  }

  /// The same with no zero points.
  static void run(const Target& target, const Array& left, const Array& right) {
    std::byte zero{};
    run(target, left, right, {&zero, left.type, {}}, {&zero, right.type, {}});
  }

 private:
  using Left = typename LeftSide<Dot>::Stored;
  using GivenLeft = typename LeftSide<Dot>::Given;
  using GivenRight = typename RightSide<Dot>::Given;

  static void multiply(const Output<Sum>& output, const Dims& batch, const Array& left, const Array& b,
                       ZeroPoints zeros) {
    Scratch scratch;
    const Array a = with_contiguous_rows<GivenLeft>(scratch, left);
    const WordPanels<Dot> layout = {1, b.shape().back(1), b.shape().back()};
    const Dims right_batch = b.shape().part(0, b.rank() - 2);
    const Index right_count = right_batch.product();
    const Word* packed = packed_form<Word>(scratch, b, "dot", key_of<Dot>(b.type), right_count * layout.size(),
                                           [&](Word* form) { pack_right(form, b, layout); });
    const Array forms = array_of(packed, right_batch);

    // With one right matrix for the whole batch, all left rows are one tall matrix.
    Dims outer = batch;
    outer.push_back(a.shape().back(1));
    const Index entries = right_count == 1 ? 1 : batch.product();
    const Index rows = outer.product() / entries;
    const Index left_step = round_up(layout.segment_length, cache_line / sizeof(Left));
    const double cycles = product_cycles<Word>(entries * rows, layout.cols, layout.words());
    const int threads = threads_for(cycles);
    const Index block_cols = dot_block_cols(layout);
    const Index col_blocks = ceil_div(layout.cols, block_cols);
    // A block of left rows stays in L2, and has enough of them to pay for streaming the weights once.
    const Index fitting = lesser(row_limit, greater(slab_bytes / (left_step * Index{sizeof(Left)}), 24 * tile_rows));
    const bool shared_evenly = entries * col_blocks % threads == 0 || entries * col_blocks >= 8 * threads;
    const Index block_rows = lesser(
        rows, round_up(ceil_div(rows, round_up(ceil_div(rows, fitting), shared_evenly ? 1 : threads)), tile_rows));
    const Index row_blocks = ceil_div(rows, block_rows);

    parallel_for(entries * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
      Scratch local;
      const auto** given_rows = local.take<const GivenLeft*>(block_rows);
      const auto** left_rows = local.take<const Left*>(block_rows);
      Left* converted = local.take<Left>(block_rows * left_step);
      const Index start = 0;
      DotMultiplier<Dot> multiplier(local, layout, &start, zeros, output);
      for (Index job = begin; job < end; ++job) {
        const Index entry = job / col_blocks / row_blocks;
        const Index row = job / col_blocks % row_blocks * block_rows;
        const Index col = job % col_blocks * block_cols;
        const Index height = lesser(block_rows, rows - row);
        if (job == begin || col == 0) {
          point_at_rows(given_rows, a, outer, entry * rows + row, height);
          for (Index line = 0; line < height; ++line) {
            left_rows[line] = convert_row(converted + line * left_step, given_rows[line], a);
          }
        }
        const Word* panels = packed + offset_at(forms, batch, 0, entry) * layout.size();
        multiplier.multiply(left_rows, height, panels, col, entry * rows + row, col);
      }
    });
  }

  /// It writes whole vectors, in which floats end in zeros.
  static const Left* convert_row(Left* to, const GivenLeft* from, const Array& a) {
    constexpr Index n = simd::lanes<Left>;
    const LeftSide<Dot> side(a.type);
    simd::for_each_vector<n>(a.shape().back(), [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      simd::store(to + at, side.template load<n>(from + at, count));
    });
    return to;
  }

  static void pack_right(Word* form, const Array& right, const WordPanels<Dot>& layout) {
    Scratch scratch;
    const Array b = with_contiguous_rows<GivenRight>(scratch, right);
    const Dims batch = b.shape().part(0, b.rank() - 2);
    for (Index entry = 0; entry < batch.product(); ++entry) {
      layout.pack(form + entry * layout.size(), matrix_at<GivenRight>(b, batch, entry), b.type, 1);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/kernels/small_matmul.hpp

#include <cstddef>


// ---- weft/simd/pick.hpp

#include <bit>
#include <cstddef>
#include <utility>


// Straight-line access to small arrays whose size and index pattern are known at compile time.

namespace weft::simd::inline WEFT_ISA {

/// Calls `body.operator()<First, N>()` on pieces that cover [0, Count): `Widest` lanes each, then ever smaller powers
/// of two. Unlike masked tails, these let the compiler keep the whole array in registers.
template <std::size_t Count, std::size_t Widest, std::size_t First = 0, class Body>
WEFT_INLINE void for_each_piece(const Body& body) {
  if constexpr (First < Count) {
    constexpr std::size_t n = std::bit_floor(Count - First < Widest ? Count - First : Widest);
    body.template operator()<First, n>();
    for_each_piece<Count, Widest, First + n>(body);
  }
}

/// Where the elements `Source::of(0)` to `Source::of(N - 1)` lie among the aligned vectors of an array.
template <class Source, std::size_t N, std::size_t Width>
struct PickPlan {
  static constexpr std::size_t low = Source::of(0) / Width;
  static constexpr std::size_t high = Source::of(N - 1) / Width;

  template <class Test>
  static constexpr bool every_lane(Test test) {
    bool holds = true;
    for (std::size_t lane = 0; lane < N; ++lane) holds &= test(lane, Source::of(lane));
    return holds;
  }
  static constexpr bool consecutive = every_lane([](auto lane, auto at) { return at == Source::of(0) + lane; });
  static constexpr bool uniform = every_lane([](auto, auto at) { return at == Source::of(0); });
  static constexpr bool in_two = every_lane([](auto, auto at) { return at / Width == low || at / Width == high; });

  static constexpr std::size_t of(std::size_t lane) {
    return Source::of(lane) % Width + (Source::of(lane) / Width == low ? 0 : Width);
  }
};

/// Lane `i` is `from[Source::of(i)]`, where `from` has `Size` elements.
template <std::size_t N, class Source, std::size_t Size, class T>
WEFT_INLINE Pack<T, N> pick(const T* from) {
  constexpr std::size_t width = std::bit_floor(Size < std::size_t{lanes<T>} ? Size : lanes<T>);
  using Plan = PickPlan<Source, N, width>;
  if constexpr (Plan::consecutive) {
    return load<T, N>(from + Source::of(0));
  } else if constexpr (!Plan::uniform && Plan::in_two && Plan::low < Size / width && Plan::high < Size / width) {
    return shuffle<N, Plan>(load<T, width>(from + Plan::low * width), load<T, width>(from + Plan::high * width));
  } else {
    return [from]<std::size_t... Lane>(std::index_sequence<Lane...>) WEFT_INLINE_LAMBDA {
      return Pack<T, N>{
          Vector<T, N>{load<T, 1>(from + std::integral_constant<std::size_t, Source::of(Lane)>{}).raw[0]...}};
    }
    (std::make_index_sequence<N>{});
  }
}

}  // namespace weft::simd::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// The product of two small dense matrices of static size, as straight-line code. Vectors run through the result in
/// row-major order, so rows shorter than a vector still fill it.
template <std::size_t Rows, std::size_t Depth, std::size_t Cols>
struct SmallMatmul {
  template <std::size_t First, std::size_t K>
  struct LeftOf {
    static constexpr std::size_t of(std::size_t lane) { return (First + lane) / Cols * Depth + K; }
  };
  template <std::size_t First, std::size_t K>
  struct RightOf {
    static constexpr std::size_t of(std::size_t lane) { return K * Cols + (First + lane) % Cols; }
  };

  template <std::size_t First, std::size_t N, class T, std::size_t... K>
  WEFT_INLINE static simd::Pack<T, N> piece(const T* a, const T* b, std::index_sequence<K...> /*depth*/) {
    simd::Pack<T, N> sum{};
    ((sum = simd::mul_add(simd::pick<N, LeftOf<First, K>, Rows * Depth>(a),
                          simd::pick<N, RightOf<First, K>, Depth * Cols>(b), sum)),
     ...);
    return sum;
  }

  template <class T>
  WEFT_INLINE static void run(T* out, const T* a, const T* b) {
    simd::for_each_piece<Rows * Cols, simd::lanes<T>>([=]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      simd::store(out + First, piece<First, N>(a, b, std::make_index_sequence<Depth>{}));
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

/// The types of a matmul: what its operands are converted to, what it adds in, and what it gives. `void` is the
/// default.
template <class Input = void, class Accumulator = void, class Output = void>
struct Contraction {};

namespace detail::inline WEFT_ISA {

/// What all back ends share.
struct MatmulRules : Operator {
  static constexpr std::string_view name = "matmul";
  static constexpr bool checked_when_static = true;

  /// Narrow integers add up in int32, and 16-bit floats in float.
  static constexpr DType accumulator(DType input) {
    return is_integer(input) && size_of(input) < 4 ? DType::int32 : computed_in(input);
  }

  static constexpr Dims batch(const Dims& x) { return x.part(0, x.size() < 2 ? 0 : x.size() - 2); }
  static constexpr bool depths_fit(const Dims& a, const Dims& b) {
    return may_equal(a.back(), b.back(b.size() > 1 ? 1 : 0));
  }

  WEFT_INLINE static constexpr Dims extents(const Dims& a, const Dims& b) {
    Dims result = broadcast_shape(batch(a), batch(b));
    if (a.size() > 1) result.push_back(a.back(1));
    if (b.size() > 1) result.push_back(b.back());
    return result;
  }

  WEFT_INLINE static Dims shape(const Dims& a, const Dims& b) {
    if (!depths_fit(a, b)) fail(name, "shapes ", a, " and ", b, " do not fit: a needs as many columns as b has rows");
    if (!may_broadcast(batch(a), batch(b))) fail(name, "the batch axes of shapes ", a, " and ", b, " do not broadcast");
    return extents(a, b);
  }

  /// Whether the back end takes these contraction types. It explains itself if not.
  template <DType Input, DType Accumulator, DType Output>
  static constexpr bool check_types() {
    return true;
  }
};

struct Matmul : MatmulRules {
  static constexpr OpKind kind = OpKind::tiled;

  template <class T>
  static void run(const Target& target, const Array& a, const Array& b) {
    matmul<T>(target, a, b);
  }

  template <Dims A, Dims B, class T>
    requires(A.size() <= 2 && B.size() <= 2)
  WEFT_INLINE static void run_small(T* out, const T* a, const T* b) {
    SmallMatmul<A.product() / A.back(), A.back(), B.product() / A.back()>::run(out, a, b);
  }
};

/// The default back end for bytes, and for bfloat16 where the processor multiplies that as it is.
template <class Dot>
struct DotMatmul : MatmulRules {
  static constexpr OpKind kind = OpKind::tiled;

  static constexpr DType type(DType /*a*/, DType b) { return accumulator(b); }
  template <class T>
  static void run(const Target& target, const Array& a, const Array& b) {
    DotProduct<Dot>::run(target, a, b);
  }
};

/// Whether DotMatmul gives the product of A and B under the contraction types `Used`, and is worth planning.
template <class Used, class A, class B>
constexpr bool suits_dot_matmul() {
  constexpr DType promoted = promote(dtype_v<value_t<A>>, dtype_v<value_t<B>>);
  constexpr bool bytes = is_byte(dtype_v<value_t<A>>) && is_byte(dtype_v<value_t<B>>);
  constexpr bool brain_floats = std::same_as<value_t<A>, bfloat16> && std::same_as<value_t<B>, bfloat16>;
  return (bytes || (brain_floats && simd::has_brain_dot)) && Used::input == promoted &&
         Used::accumulator == Matmul::accumulator(promoted) && rank_v<A> >= 2 && rank_v<B> == 2 &&
         !is_small(extents_v<B>, sizeof(float));
}

/// The arrays of a product, with an axis of extent 1 wherever a vector lacks one.
struct Matrices {
  Array out, a, b;

  Matrices(const Array& result, const Array& left, const Array& right) : out(result), a(left), b(right) {
    if (b.rank() == 1) {
      b.layout = b.layout.unsqueeze(-1);
      out.layout = out.layout.unsqueeze(-1);
    }
    if (a.rank() == 1) {
      a.layout = a.layout.unsqueeze(-2);
      out.layout = out.layout.unsqueeze(-2);
    }
  }
};

struct NaiveMatmul : MatmulRules {
  static constexpr OpKind kind = OpKind::whole;

  template <class T>
  static void run(const Array& out, const Array& a, const Array& b) {
    const Matrices matrices(out, a, b);
    plain_matmul<T, std::conditional_t<std::integral<T>, WideSum<T>, T>>(matrices.out, matrices.a, matrices.b);
  }
};

/// One type stands for all three.
template <class Types, DType Promoted>
struct ContractionOf : ContractionOf<Contraction<Types, Types, Types>, Promoted> {};

template <class Input, class Accumulator, class Output, DType Promoted>
struct ContractionOf<Contraction<Input, Accumulator, Output>, Promoted> {
  static constexpr DType input = std::is_void_v<Input> ? Promoted : dtype_v<Input>;
  static constexpr DType accumulator = std::is_void_v<Accumulator> ? Matmul::accumulator(input) : dtype_v<Accumulator>;
  static constexpr DType output = std::is_void_v<Output> ? (is_integer(input) ? accumulator : input) : dtype_v<Output>;
  static constexpr bool valid = (is_integer(input) || is_floating(input)) &&
                                (is_integer(accumulator) || is_floating(accumulator)) && output != DType::invalid;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The back end that is a plain loop nest, for checking the others.
inline constexpr detail::NaiveMatmul naive{};

/// [..., M, K] times [..., K, N]. Batch axes broadcast, and a vector counts as one row on the left or one column on the
/// right. A Constant on the right is packed once. `Types` is a Contraction, or one type for all three of its types.
template <class Types = void, Expr A, Expr B, std::derived_from<detail::MatmulRules> Backend = detail::Matmul>
WEFT_INLINE auto matmul(A&& a, B&& b, Backend backend = {}) {
  using detail::as_type;
  using detail::Matmul;
  using Used = detail::ContractionOf<Types, promote(dtype_v<value_t<A>>, dtype_v<value_t<B>>)>;
  if constexpr (detail::AnyInvalid<A, B>) {
    return Invalid{};
  } else if constexpr (rank_v<A> == 0 || rank_v<B> == 0) {
    static_assert(detail::never<A>, "weft::matmul: each operand needs at least one axis; to scale, use *");
    return Invalid{};
  } else if constexpr (!Used::valid) {
    static_assert(detail::never<A>,
                  "weft::matmul: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!Matmul::depths_fit(extents_v<A>, extents_v<B>)) {
    static_assert(detail::never<A>,
                  "weft::matmul: a needs as many columns as b has rows; check their order, or transpose one");
    return Invalid{};
  } else if constexpr (!detail::may_broadcast(Matmul::batch(extents_v<A>), Matmul::batch(extents_v<B>))) {
    static_assert(detail::never<A>,
                  "weft::matmul: the static batch extents do not broadcast; from the right, make each pair equal or "
                  "one of them 1");
    return Invalid{};
  } else if constexpr (!Backend::template check_types<Used::input, Used::accumulator, Used::output>()) {
    return Invalid{};
  } else if constexpr (std::same_as<Backend, Matmul> && detail::suits_dot_matmul<Used, A, B>()) {
    using Dot = std::conditional_t<is_integer(Used::input), simd::ByteDot, simd::BrainDot>;
    return as_type<Used::output>(detail::make_node(detail::DotMatmul<Dot>{}, std::forward<A>(a), std::forward<B>(b)));
  } else {
    // A narrow accumulator is the wide sum, wrapped or rounded.
    constexpr DType sums = Matmul::accumulator(Used::accumulator);
    return as_type<Used::output>(detail::converting_node<Used::accumulator, sums>(
        backend, as_type<Used::accumulator>(as_type<Used::input>(std::forward<A>(a))),
        as_type<Used::accumulator>(as_type<Used::input>(std::forward<B>(b)))));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/attention.hpp

#include <cmath>
#include <concepts>
#include <optional>
#include <string_view>
#include <utility>


// ---- weft/kernels/attention.hpp

#include <cstddef>
#include <limits>


// Scaled dot-product attention on the register tile. A block of queries meets one block of keys at a time, and its sums
// are rescaled whenever a larger score turns up, so the scores never leave L1.

namespace weft::detail::inline WEFT_ISA {

/// The corners in which a graph that spells attention out differs from PyTorch's fused operator.
struct AttentionCorners {
  /// A query that sees no key gives NaN, as softmax does.
  bool blind_as_nan = false;
  /// A query whose softmax is NaN weighs every value by 0.
  bool nan_as_zero = false;
  /// The score wherever a bool mask is false.
  double masked_score = -std::numeric_limits<double>::infinity();
};

/// Rows are contiguous in q and in the mask.
template <class T>
struct AttentionPlan {
  const Array &out, &q, &k, &v;
  const Array* mask;  ///< null, or of bools or T
  Dims batch;
  Index queries, keys;
  Index depth;  ///< of a query or key
  Index width;  ///< of a value
  T scale;
  bool causal;
  AttentionCorners corners;
};

/// One thread's share.
template <class T>
class Attender {
 public:
  static constexpr Index query_block = 4 * tile_rows;
  static constexpr Index key_block = 1024 / sizeof(T);

  Attender(Scratch& scratch, const AttentionPlan<T>& plan)
      : plan_(plan),
        score_step_(padded_cols<T>(lesser(plan.keys, key_block))),
        sum_step_(padded_cols<T>(plan.width)),
        scores_(scratch.take<T>(query_block * score_step_)),
        sums_(scratch.take<T>(query_block * sum_step_)) {
    // A query or two read each key and value too seldom for packing to pay.
    const bool few = plan.queries <= 2;
    if (!few || plan.k.strides().back() != 1) packed_keys_ = scratch.take<T>(plan.depth * padded_cols<T>(plan.keys));
    if (!few || plan.v.strides().back() != 1 || plan.width != sum_step_) {
      packed_values_ = scratch.take<T>(plan.keys * sum_step_);
    }
  }

  /// Attends the block of queries that starts at `first`, in one entry of the batch.
  WEFT_NOINLINE void run(Index entry, Index first) {
    if (entry != entry_) open(entry);
    first_ = first;
    rows_ = lesser(query_block, plan_.queries - first);
    for (T& peak : peaks_) peak = std::numeric_limits<T>::lowest();  // finite, so that a masked row weighs 0, not NaN
    for (P& total : totals_) total = P{};
    const Index keys = plan_.causal ? lesser(plan_.keys, first + rows_) : plan_.keys;
    for (Index key = 0; key < keys; key += key_block) {
      const Index count = lesser(key_block, keys - key);
      score(key, count);
      weigh(key, count);
      add_values(key, count);
    }
    finish();
  }

 private:
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index padded_rows = round_up(query_block, n);

  void open(Index entry) {
    entry_ = entry;
    const auto keys = matrix_at<T>(plan_.k, plan_.batch, entry).transposed();
    const auto values = matrix_at<T>(plan_.v, plan_.batch, entry);
    if (packed_keys_ != nullptr && keys.data != keys_.data) pack_panels(packed_keys_, keys, plan_.depth, plan_.keys);
    if (packed_values_ != nullptr && values.data != values_.data) {
      pack_panels(packed_values_, values, plan_.keys, plan_.width);
    }
    keys_ = keys;
    values_ = values;
    queries_ = matrix_at<T>(plan_.q, plan_.batch, entry);
  }

  /// Sets `cols` columns of `to`, in whole vectors, to `left` times one panel. With `adds` it adds to them.
  void multiply(Grid<T> to, Grid<const T> left, Grid<const T> panel, Index depth, Index cols, bool adds) const {
    const T* rows[tile_rows];
    const Index start = 0;
    TileJob<T> job = {
        rows, &start,  1,          depth, 0, panel.data, panel.row_step, reinterpret_cast<std::uintptr_t>(rows),
        0,    nullptr, to.row_step};
    const auto finish = Finish<T>::storing(to.data, to.row_step);
    for (Index row = 0, height = 0; row < rows_; row += height) {
      height = next_tile_rows(rows_ - row);
      for (Index line = 0; line < height; ++line) rows[line] = left.at(row + line, 0);
      if (adds) job.earlier = to.at(row, 0);
      multiply_any_tile(job, finish, row, 0, height, padded_cols<T>(cols));
    }
  }

  void score(Index key, Index count) {
    if (plan_.depth == 0) return fill<T>(array_of(scores_, {rows_ * score_step_}), 0);
    for (Index row = 0; packed_keys_ == nullptr && row < rows_; ++row) {
      gemv_by_columns(scores_ + row * score_step_, queries_.at(first_ + row, 0), keys_.from(0, key), plan_.depth,
                      count);
    }
    for (Index col = 0; packed_keys_ != nullptr && col < count; col += panel_cols<T>) {
      multiply({scores_ + col, score_step_, 1}, queries_.from(first_, 0),
               {packed_keys_ + (key + col) * plan_.depth, panel_width<T>(key + col, plan_.keys), 1}, plan_.depth,
               lesser(panel_cols<T>, count - col), false);
    }
  }

  /// Scales and masks the scores, and raises each row's peak. `masked(scores, offset in the mask, count)` does one
  /// vector.
  WEFT_INLINE void find_peaks(Index key, Index count, Index mask_step, auto masked) {
    const P scale = simd::splat(plan_.scale);
    const P hidden = simd::splat(MaxFold::identity<T>);
    for (Index row = 0; row < rows_; ++row) {
      T* scores = scores_ + row * score_step_;
      const Index seen = plan_.causal ? greater(0, lesser(count, first_ + row + 1 - key)) : count;
      const Index in_mask = (first_ + row) * mask_step + key;
      P peak = simd::splat(peaks_[row]);
      simd::for_each_vector<n>(seen, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
        const P score = simd::keep_first(masked(simd::load(scores + at) * scale, in_mask + at, lanes), lanes, hidden);
        simd::store(scores + at, score);
        peak = simd::at_least(peak, score);
      });
      for (Index at = round_up(seen, n); at < count; at += n) simd::store(scores + at, hidden);
      peaks_[row] = simd::fold_lanes(peak, QuickMaxFold{});
    }
  }

  void find_peaks(Index key, Index count) {
    if (plan_.mask == nullptr) {
      return find_peaks(key, count, 0,
                        [](P scores, Index /*at*/, auto /*lanes*/) WEFT_INLINE_LAMBDA { return scores; });
    }
    const Array& mask = *plan_.mask;
    const std::byte* data = mask.data + offset_at(mask, plan_.batch, 2, entry_) * mask.element_size();
    const Index step = mask.layout.broadcast_stride(0, 2);
    if (mask.type == DType::boolean) {
      const P masked_score = simd::splat(static_cast<T>(plan_.corners.masked_score));
      return find_peaks(key, count, step, [=](P scores, Index at, auto lanes) WEFT_INLINE_LAMBDA {
        const auto bytes = simd::load<std::uint8_t, n>(reinterpret_cast<const std::uint8_t*>(data) + at, lanes);
        const auto truth = simd::convert_integers<simd::SignedOfSize<sizeof(T)>>(bytes);
        return simd::select(truth != decltype(truth){}, scores, masked_score);
      });
    }
    find_peaks(key, count, step, [=](P scores, Index at, auto lanes) WEFT_INLINE_LAMBDA {
      return scores + simd::load<T>(reinterpret_cast<const T*>(data) + at, lanes);
    });
  }

  /// Turns the scores into weights, relative to the peaks so far.
  void weigh(Index key, Index count) {
    T fading[padded_rows];
    __builtin_memcpy(fading, peaks_, sizeof(fading));
    find_peaks(key, count);
    if (key > 0) {
      for (Index row = 0; row < rows_; row += n) {
        simd::store(fading + row, simd::exp(simd::load(fading + row) - simd::load(peaks_ + row)));
      }
      for (Index row = 0; row < rows_; ++row) {
        totals_[row] = totals_[row] * simd::splat(fading[row]);
        scale_sums(row, fading[row]);
      }
    }
    for (Index row = 0; row < rows_; ++row) {
      T* scores = scores_ + row * score_step_;
      const P peak = simd::splat(peaks_[row]);
      P total{};
      for (Index at = 0; at < count; at += n) {
        const P weight = simd::exp(simd::load(scores + at) - peak);
        simd::store(scores + at, weight);
        total = total + weight;
      }
      totals_[row] = totals_[row] + total;
    }
  }

  WEFT_INLINE void scale_sums(Index row, T factor) {
    T* sums = sums_ + row * sum_step_;
    for (Index at = 0; at < sum_step_; at += n) simd::store(sums + at, simd::load(sums + at) * simd::splat(factor));
  }

  void add_values(Index key, Index count) {
    for (Index col = 0; col < plan_.width; col += panel_cols<T>) {
      const Index cols = panel_width<T>(col, plan_.width);
      const Grid<const T> panel =
          packed_values_ == nullptr ? values_.from(0, col) : Grid<const T>{packed_values_ + col * plan_.keys, cols, 1};
      multiply({sums_ + col, sum_step_, 1}, {scores_, score_step_, 1}, panel.from(key, 0), count, cols, key > 0);
    }
  }

  /// Zeros, but NaN in a column whose values are not all finite.
  WEFT_NOINLINE void weigh_by_zero(Index row) {
    for (Index col = 0; col < plan_.width; ++col) {
      T sum = 0;
      for (Index key = 0; key < plan_.keys; ++key) sum += 0 * *values_.at(key, col);
      sums_[row * sum_step_ + col] = sum;
    }
  }

  void finish() {
    for (Index row = 0; row < rows_; ++row) {
      const T total = simd::sum_lanes(totals_[row]);
      if (plan_.corners.nan_as_zero && !(total > 0)) {
        if (total != 0) weigh_by_zero(row);
      } else if (total != 0 || plan_.corners.blind_as_nan) {
        scale_sums(row, 1 / total);
      } else {
        for (Index at = 0; at < sum_step_; at += n) simd::store(sums_ + row * sum_step_ + at, P{});
      }
    }
    const Grid<const T> out = matrix_at<T>(plan_.out, plan_.batch, entry_).from(first_, 0);
    copy_block<T>({const_cast<T*>(out.data), out.row_step, out.col_step}, {sums_, sum_step_, 1}, rows_, plan_.width);
  }

  P totals_[query_block];  ///< of each row's weights
  T peaks_[padded_rows];
  const AttentionPlan<T>& plan_;
  Index score_step_;
  Index sum_step_;
  T* scores_;
  T* sums_;  ///< of the weighted values
  T* packed_keys_ = nullptr;
  T* packed_values_ = nullptr;
  Grid<const T> queries_{}, keys_{}, values_{};  ///< the keys are columns
  Index entry_ = -1;
  Index first_ = 0;
  Index rows_ = 0;
};

/// The mask with one contiguous element for each key.
template <class T>
Array mask_over_keys(Scratch& scratch, const Array& mask, Index keys) {
  const Array wide = mask.with(mask.layout.broadcast(broadcast_shape(mask.shape(), {keys})));
  return mask.type == DType::boolean ? with_contiguous_rows<bool>(scratch, wide)
                                     : with_contiguous_rows<T>(scratch, wide);
}

/// For operands whose shapes are known to fit. `mask` may be null.
template <class T>
WEFT_NOINLINE void attention(const Array& out, const Array& q, const Array& k, const Array& v, const Array* mask,
                             T scale, bool causal, const AttentionCorners& corners = {}) {
  if (out.count() == 0) return;
  const Index keys = k.shape().back(1);
  if (keys == 0) return fill<T>(out, 0);
  Scratch scratch;
  const Array rows = with_contiguous_rows<T>(scratch, q);
  const Array wide_mask = mask != nullptr ? mask_over_keys<T>(scratch, *mask, keys) : Array{};
  const AttentionPlan<T> plan = {.out = out,
                                 .q = rows,
                                 .k = k,
                                 .v = v,
                                 .mask = mask != nullptr ? &wide_mask : nullptr,
                                 .batch = out.shape().part(0, out.rank() - 2),
                                 .queries = q.shape().back(1),
                                 .keys = keys,
                                 .depth = q.shape().back(),
                                 .width = v.shape().back(),
                                 .scale = scale,
                                 .causal = causal,
                                 .corners = corners};
  const Index entries = plan.batch.product();
  const Index blocks = ceil_div(plan.queries, Attender<T>::query_block);
  const double cycles = product_cycles<T>(entries * plan.queries, keys, plan.depth + plan.width + 16);
  parallel_for(entries * blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    Attender<T> attender(local, plan);
    for (Index job = begin; job < end; ++job) {
      // Later causal blocks cost more, so early and late ones take turns and threads get equal shares.
      const Index turn = job % blocks;
      const Index block = !causal ? turn : (turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2);
      attender.run(job / blocks, block * Attender<T>::query_block);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct AttentionOptions {
  /// Query i sees only keys 0 to i.
  bool causal = false;
  /// By default 1 / sqrt(E), where E is the length of a query.
  std::optional<double> scale = {};

  WEFT_TAGGED bool operator==(const AttentionOptions&) const = default;
};

namespace detail::inline WEFT_ISA {

/// Its operands are q, k, v and perhaps a mask.
struct Attention : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "attention";
  AttentionOptions options;
  /// As in AttentionCorners. Only a graph sets them.
  bool blind_as_nan = false, nan_as_zero = false;
  std::optional<double> masked_score = {};

  static constexpr bool fit(const Dims& q, const Dims& k, const Dims& v) {
    const Dims batch = broadcast_shape(Matmul::batch(q), Matmul::batch(k));
    return may_equal(q.back(), k.back()) && may_equal(k.back(1), v.back(1)) &&
           may_broadcast(Matmul::batch(q), Matmul::batch(k)) && may_broadcast(batch, Matmul::batch(v));
  }

  /// The shape of the scores or of the result, whose rows have `cols` elements.
  static constexpr Dims per_query(const Dims& q, const Dims& k, const Dims& v, Index cols) {
    Dims result = broadcast_shape(broadcast_shape(Matmul::batch(q), Matmul::batch(k)), Matmul::batch(v));
    result.push_back(q.back(1));
    result.push_back(cols);
    return result;
  }

  static constexpr bool mask_fits(const Dims& q, const Dims& k, const Dims& v, const Dims& mask = {}) {
    return may_stretch(mask, per_query(q, k, v, k.back(1)));
  }

  static constexpr Dims extents(const Dims& q, const Dims& k, const Dims& v, const Dims& /*mask*/ = {}) {
    return per_query(q, k, v, v.back());
  }

  static Dims shape(const Dims& q, const Dims& k, const Dims& v, const Dims& mask = {}) {
    if (!fit(q, k, v)) {
      fail(name, "shapes ", q, ", ", k, " and ", v, " do not fit [..., L, E], [..., S, E] and [..., S, V]");
    }
    if (!mask_fits(q, k, v, mask)) {
      fail(name, "the mask's shape ", mask, " does not broadcast to the scores' ", per_query(q, k, v, k.back(1)));
    }
    return extents(q, k, v);
  }

  template <class T, class... Mask>
  void run(const Array& out, const Array& q, const Array& k, const Array& v, const Mask&... mask) const {
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(greater(q.shape().back(), 1))));
    const Array* const given[1] = {&mask...};
    attention<T>(out, q, k, v, given[0], static_cast<T>(scale), options.causal,
                 {blind_as_nan, nan_as_zero, masked_score.value_or(AttentionCorners{}.masked_score)});
  }

  void fields(auto& field) {
    field("causal", options.causal);
    field("scale", options.scale);
    field("blind_as_nan", blind_as_nan);
    field("nan_as_zero", nan_as_zero);
    field("masked_score", masked_score);
  }
  bool operator==(const Attention&) const = default;
};

template <Expr Q, Expr K, Expr V, Expr... Mask>
auto attention_node(const AttentionOptions& options, Q&& q, K&& k, V&& v, Mask&&... mask) {
  constexpr DType type = promoted_type<Q, K, V>();
  if constexpr (AnyInvalid<Q, K, V, Mask...>) {
    return Invalid{};
  } else if constexpr (!is_floating(type) || (is_integer(dtype_v<value_t<Mask>>) || ...)) {
    static_assert(never<Q>,
                  "weft::attention: q, k and v must be floating, and a mask bool or floating; use weft::cast<T>");
    return Invalid{};
  } else if constexpr (rank_v<Q> < 2 || rank_v<K> < 2 || rank_v<V> < 2) {
    static_assert(never<Q>,
                  "weft::attention: q, k or v has fewer than two axes; give each as [..., positions, features]");
    return Invalid{};
  } else if constexpr (!Attention::fit(extents_v<Q>, extents_v<K>, extents_v<V>) ||
                       !Attention::mask_fits(extents_v<Q>, extents_v<K>, extents_v<V>, extents_v<Mask>...)) {
    static_assert(never<Q>,
                  "weft::attention: the static extents do not fit; give [..., L, E], [..., S, E], [..., S, V] and a "
                  "mask [..., L, S]");
    return Invalid{};
  } else {
    constexpr DType real = computed_in(type);
    return as_type<type>(make_node(Attention{{}, options}, as_type<real>(std::forward<Q>(q)),
                                   as_type<real>(std::forward<K>(k)), as_type<real>(std::forward<V>(v)),
                                   as_type<(MaskArgument<Mask> ? DType::boolean : real)>(std::forward<Mask>(mask))...));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `softmax(q k' * scale) v` for queries [..., L, E], keys [..., S, E] and values [..., S, V]. Batch axes broadcast.
template <Expr Q, Expr K, Expr V>
auto attention(Q&& q, K&& k, V&& v, const AttentionOptions& options = {}) {
  return detail::attention_node(options, std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v));
}

/// The mask broadcasts to [..., L, S]. A bool one is true where a query may see a key; a floating one is added to the
/// scores. A query that sees no key gives zeros.
template <Expr Q, Expr K, Expr V, Expr Mask>
auto attention(Q&& q, K&& k, V&& v, Mask&& mask, const AttentionOptions& options = {}) {
  return detail::attention_node(options, std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v),
                                std::forward<Mask>(mask));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/norms.hpp

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/kernels/normalize.hpp


// The row kernel under layer norm, RMS norm and group norm.

namespace weft::detail::inline WEFT_ISA {

/// How a dense array is normalised. A row is `channels` runs of `run` elements, and each run has its gamma and beta.
/// Those start over after `groups` rows.
template <class T>
struct NormPlan {
  Index channels;
  Index run;
  Index groups;
  T eps;
  bool centred;    ///< whether the mean is subtracted
  const T* gamma;  ///< may be null
  const T* beta;   ///< may be null
};

/// `1 / sqrt(variance + eps)`, where `share` is 1 / the number of terms.
template <class P, class T>
WEFT_INLINE P inverse_deviation(P deviations, T share, T eps) {
  return simd::like<P>(1) / simd::sqrt(simd::mul_add(deviations, simd::like<P>(share), simd::like<P>(eps)));
}

/// Takes a row's `x` to `(x - pivot) * scale + shift`.
template <class T>
struct Standardizer {
  T pivot, scale, shift;

  /// `gamma(at, count)` and `beta(at, count)` give a vector each.
  WEFT_INLINE void apply(T* out, const T* in, Index length, auto gamma, auto beta) const {
    const auto from = simd::splat(pivot);
    const auto times = simd::splat(scale);
    const auto plus = simd::splat(shift);
    simd::for_each_vector<simd::lanes<T>>(length, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const auto standard = simd::mul_add(simd::load<T>(in + at, count) - from, times, plus);
      simd::store(out + at, simd::mul_add(standard, gamma(at, count), beta(at, count)), count);
    });
  }
};

template <class T>
WEFT_INLINE void write_normalized(T* out, const T* in, const Standardizer<T>& row, const NormPlan<T>& plan,
                                  Index first_channel) {
  const auto repeated = [](T value) WEFT_INLINE_LAMBDA {
    return [=](Index /*at*/, auto /*count*/) WEFT_INLINE_LAMBDA { return simd::splat(value); };
  };
  const auto each = [=](const T* values) WEFT_INLINE_LAMBDA {
    return [=](Index at, auto count) WEFT_INLINE_LAMBDA { return simd::load<T>(values + first_channel + at, count); };
  };
  constexpr T nothing = -T{0};  // the only addend that keeps both zeros
  if (plan.gamma == nullptr && plan.beta == nullptr) {
    row.apply(out, in, plan.channels * plan.run, repeated(1), repeated(nothing));
  } else if (plan.run > 1) {
    for (Index channel = 0; channel < plan.channels; ++channel) {
      row.apply(out + channel * plan.run, in + channel * plan.run, plan.run,
                repeated(plan.gamma != nullptr ? plan.gamma[first_channel + channel] : 1),
                repeated(plan.beta != nullptr ? plan.beta[first_channel + channel] : nothing));
    }
  } else if (plan.beta == nullptr) {
    row.apply(out, in, plan.channels, each(plan.gamma), repeated(nothing));
  } else if (plan.gamma == nullptr) {
    row.apply(out, in, plan.channels, repeated(1), each(plan.beta));
  } else {
    row.apply(out, in, plan.channels, each(plan.gamma), each(plan.beta));
  }
}

/// The sum of each row's squares in one lane.
template <class T>
WEFT_INLINE simd::Pack<T> short_row_squares(const ShortRows<T>& rows) {
  using P = simd::Pack<T>;
  P squares[P::size];
  rows.fold(
      P{}, [](P& total, Index /*row*/, P x, auto /*count*/) WEFT_INLINE_LAMBDA { total = simd::mul_add(x, x, total); },
      [&](Index row, P total) WEFT_INLINE_LAMBDA { squares[row] = total; });
  return fold_lanes_of_each(squares, SumFold{});
}

template <class T>
WEFT_NOINLINE void normalize_short_rows(T* out, const T* in, Index begin, Index end, const NormPlan<T> plan) {
  using P = simd::Pack<T>;
  constexpr Index n = simd::lanes<T>;
  const Index length = plan.channels * plan.run;
  const T share = 1 / static_cast<T>(length);
  Index group = begin % plan.groups;
  for (Index first = begin; first < end; first += n) {
    const ShortRows<T> rows = {in + first * length, length, lesser(n, end - first), length};
    T pivots[n];
    T scales[n];
    T shifts[n];
    const auto moments = plan.centred ? short_row_moments(rows) : Moments<P>{{}, {}, short_row_squares(rows)};
    const P scale = inverse_deviation(moments.deviations, share, plan.eps);
    simd::store(pivots, moments.pivot);
    simd::store(scales, scale);
    simd::store(shifts, plan.centred ? -moments.offset * scale : -P{});
    for (Index row = 0; row < rows.count; ++row) {
      const Index at = (first + row) * length;
      write_normalized<T>(out + at, in + at, {pivots[row], scales[row], shifts[row]}, plan, group * plan.channels);
      group = group + 1 == plan.groups ? 0 : group + 1;
    }
  }
}

template <class T>
WEFT_NOINLINE void normalize_long_rows(T* out, const T* in, Index begin, Index end, const NormPlan<T> plan) {
  const Index length = plan.channels * plan.run;
  const T share = 1 / static_cast<T>(length);
  // A row's statistics end in slow steps across lanes. Measuring one row ahead of the writing overlaps those steps.
  Standardizer<T> due{};
  for (Index row = begin; row <= end; ++row) {
    Standardizer<T> next{};
    if (row < end) {
      const T* values = in + row * length;
      const auto moments = plan.centred ? row_moments(values, length, share)
                                        : Moments<T>{0, 0, row_distances<T>(values, length, 0).squares.raw[0]};
      const T scale = inverse_deviation(simd::like<RowTotal<T>>(moments.deviations), share, plan.eps).raw[0];
      next = {moments.pivot, scale, plan.centred ? -moments.offset * scale : -T{0}};
    }
    if (const Index last = row - 1; last >= begin) {
      write_normalized(out + last * length, in + last * length, due, plan, last % plan.groups * plan.channels);
    }
    due = next;
  }
}

/// A parameter's elements in row-major order.
template <class T>
const T* dense_elements(Scratch& scratch, const Array& array) {
  if (array.layout.is_contiguous()) return array.as<const T>();
  return dense_in_order<T>(scratch, array, natural_order(array.rank())).template as<const T>();
}

/// `out` may be the same elements as `in`, and is not empty.
template <class T>
WEFT_NOINLINE void normalize(const Array& out, const Array& in, const NormPlan<T>& plan) {
  Scratch scratch;
  const T* values = dense_elements<T>(scratch, in);
  const Index count = in.count();
  const bool direct = out.layout.is_contiguous();
  T* result = direct ? out.as<T>() : scratch.take<T>(count);
  const Index length = plan.channels * plan.run;
  const auto normalize_rows = length <= longest_short_row<T> ? normalize_short_rows<T> : normalize_long_rows<T>;
  parallel_for(count / length, static_cast<double>(count) * 4 / simd::lanes<T>,
               [&](Index begin, Index end) { normalize_rows(result, values, begin, end, plan); });
  if (!direct) copy<T>(out, array_of(result, out.shape()));
}

/// The mean and `inverse_deviation` of each row of `length` elements.
template <class T>
WEFT_NOINLINE void norm_statistics(T* means, T* inverses, const Array& in, Index length, T eps) {
  Scratch scratch;
  const T* values = dense_elements<T>(scratch, in);
  const Index rows = in.count() / length;
  T* offsets = scratch.take<T>(rows);
  const T share = 1 / static_cast<T>(length);
  parallel_for(rows, static_cast<double>(in.count()) * 2 / simd::lanes<T>, [&](Index begin, Index end) {
    measure_rows<T>({means + begin, offsets + begin, inverses + begin}, values + begin * length, length, end - begin,
                    length);
    simd::for_each_vector<simd::lanes<T>>(end - begin, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
      const Index row = begin + at;
      simd::store(means + row, simd::load<T>(means + row, count) + simd::load<T>(offsets + row, count), count);
      simd::store(inverses + row, inverse_deviation(simd::load<T>(inverses + row, count), share, eps), count);
    });
  });
}

}  // namespace weft::detail::inline WEFT_ISA

// The norms that measure their own statistics.

namespace weft {

struct RmsNormOptions {
  /// By default the machine epsilon of the type that it computes in, as in PyTorch.
  std::optional<double> eps = {};
};

namespace detail::inline WEFT_ISA {

template <class P>
concept OptionalOperand = Expr<P> || std::same_as<std::remove_cvref_t<P>, None>;

/// The rows of layer norm and RMS norm: the trailing axes.
template <bool Centred>
struct TrailingRows {
  static constexpr std::string_view name = Centred ? "layer_norm" : "rms_norm";
  Dims normalized;

  /// Checks x, and gives the shape that gamma and beta must have.
  const Dims& parameter_shape(const Dims& x) const {
    const std::size_t count = normalized.size();
    bool fits = count > 0 && count <= x.size();
    for (std::size_t skip = 0; fits && skip < count; ++skip) fits = may_equal(x.back(skip), normalized.back(skip));
    if (!fits) {
      fail(name, "normalized_shape ", normalized, " must be one or more of the last extents of ", x);
    }
    if (normalized.product() == 0) fail(name, "normalized_shape ", normalized, " has no elements");
    return normalized;
  }
  template <class T>
  NormPlan<T> plan(const Dims& /*x*/, T eps) const {
    return {normalized.product(), 1, 1, eps, Centred, nullptr, nullptr};
  }
  void fields(auto& field) { field.fixed("rank", normalized.size()); }
  bool operator==(const TrailingRows&) const = default;
};

/// The rows of group norm: some channels of one batch entry.
struct GroupRows {
  static constexpr std::string_view name = "group_norm";
  Index groups = 1;

  Dims parameter_shape(const Dims& x) const {
    if (groups < 1 || !may_divide(groups, x[1])) fail(name, groups, " groups do not divide the channels of ", x);
    return {x[1]};
  }
  template <class T>
  NormPlan<T> plan(const Dims& x, T eps) const {
    return {x[1] / groups, x.part(2, x.size()).product(), groups, eps, true, nullptr, nullptr};
  }
  void fields(auto& field) { field("groups", groups); }
  bool operator==(const GroupRows&) const = default;
};

/// Its operands are x, then gamma and beta where it has them.
template <class Rows, bool HasGamma, bool HasBeta>
struct RowNorm : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Rows::name;
  static constexpr bool works_in_place = true;
  Rows rows;
  double eps = NormOptions{}.eps;

  template <class... Parameters>
  static constexpr Dims extents(const Dims& x, const Parameters&... /*parameters*/) {
    return x;
  }

  template <class... Parameters>
  void check(const Dims& x, const Parameters&... parameters) const {
    if (!(eps >= 0)) fail(name, "eps must not be negative, but is ", eps);
    [[maybe_unused]] const Dims& wanted = rows.parameter_shape(x);
    ((may_equal(parameters, wanted) ? void()
                                    : fail(name, "gamma and beta must have shape ", wanted, ", not ", parameters)),
     ...);
  }

  template <class... Parameters>
  Dims shape(const Dims& x, const Parameters&... parameters) const {
    check(x, parameters...);
    return x;
  }

  template <class T, class... Parameters>
  void run(const Array& out, const Array& x, const Parameters&... parameters) const {
    if (x.count() == 0) return;
    Scratch scratch;
    const T* const given[2] = {dense_elements<T>(scratch, parameters)...};
    NormPlan<T> plan = rows.plan(x.shape(), static_cast<T>(eps));
    plan.gamma = HasGamma ? given[0] : nullptr;
    plan.beta = given[HasGamma ? 1 : 0];
    normalize(out, x, plan);
  }

  void fields(auto& field) {
    rows.fields(field);
    field("eps", eps);
    if constexpr (name != "rms_norm") {
      field.fixed("has_gamma", HasGamma);
      field.fixed("has_beta", HasBeta);
    }
  }
  bool operator==(const RowNorm&) const = default;
};

template <class Op, Expr X, Expr... Parameters>
auto norm_node(const Op& op, X&& x, Parameters&&... parameters) {
  constexpr DType type = promoted_type<X, Parameters...>();
  if constexpr (AnyInvalid<X, Parameters...>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>)) {
    static_assert(never<X>, "weft: a norm's elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (Op::name == GroupRows::name && (rank_v<X> < 2 || ((rank_v<Parameters> != 1) || ...))) {
    static_assert(never<X>, "weft::group_norm: the ranks do not fit; give an input [N, C, ...] and parameters [C]");
    return Invalid{};
  } else if constexpr (rank_v<X> == 0 || ((rank_v<Parameters> == 0 || rank_v<X> < rank_v<Parameters>) || ...)) {
    static_assert(never<X>,
                  "weft: the ranks do not fit a norm; give an input with at least one axis, and gamma and beta of the "
                  "normalized shape");
    return Invalid{};
  } else {
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x), std::forward<Parameters>(parameters)...);
  }
}

template <class Rows, Expr X, class Gamma, class Beta>
auto row_norm(const Rows& rows, double eps, X&& x, Gamma&& gamma, Beta&& beta) {
  const RowNorm<Rows, Expr<Gamma>, Expr<Beta>> op{{}, rows, eps};
  if constexpr (Expr<Gamma> && Expr<Beta>) {
    return norm_node(op, std::forward<X>(x), std::forward<Gamma>(gamma), std::forward<Beta>(beta));
  } else if constexpr (Expr<Gamma>) {
    return norm_node(op, std::forward<X>(x), std::forward<Gamma>(gamma));
  } else if constexpr (Expr<Beta>) {
    return norm_node(op, std::forward<X>(x), std::forward<Beta>(beta));
  } else {
    return norm_node(op, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta` over the trailing axes, whose extents `normalized_shape` repeats.
/// Gamma and beta have that shape, or are `none`.
template <Expr X, detail::OptionalOperand Gamma, detail::OptionalOperand Beta>
auto layer_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x),
                          std::forward<Gamma>(gamma), std::forward<Beta>(beta));
}
template <Expr X, detail::OptionalOperand Gamma>
auto layer_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x),
                          std::forward<Gamma>(gamma), none);
}
template <Expr X>
auto layer_norm(X&& x, const Dims& normalized_shape, NormOptions options = {}) {
  return detail::row_norm(detail::TrailingRows<true>{normalized_shape}, options.eps, std::forward<X>(x), none, none);
}

template <class Values>
struct NormStatistics {
  Values mean;
  Values rstd;  ///< `1 / sqrt(variance + eps)`
};

/// The statistics that `layer_norm` applies, as tensors in which the normalised axes have extent 1.
template <Expr X>
auto layer_norm_statistics(const X& x, const Dims& normalized_shape, NormOptions options = {}) {
  using T = value_t<X>;
  using Statistics = NormStatistics<std::conditional_t<detail::is_traced<X>, X, Tensor<T, rank_v<X>>>>;
  if constexpr (detail::AnyInvalid<decltype(weft::layer_norm(x, normalized_shape))>) {
    return NormStatistics<Invalid>{};
  } else if constexpr (is_short_float(dtype_v<T>)) {
    const auto wide = weft::layer_norm_statistics(weft::cast<float>(x), normalized_shape, options);
    return Statistics{weft::cast<T>(wide.mean), weft::cast<T>(wide.rstd)};
  } else if constexpr (detail::is_traced<X>) {
    return record_statistics(x, normalized_shape, options.eps);
  } else if constexpr (!detail::InMemory<X>) {
    return weft::layer_norm_statistics(eval(x), normalized_shape, options);
  } else {
    const detail::Array values = detail::array_of(x);
    detail::RowNorm<detail::TrailingRows<true>, false, false>{{}, {normalized_shape}, options.eps}.check(
        values.shape());
    Shape<rank_v<X>> shape = x.shape();
    for (std::size_t axis = shape.size() - normalized_shape.size(); axis < shape.size(); ++axis) shape[axis] = 1;
    Statistics result = {weft::empty<T>(shape), weft::empty<T>(shape)};
    detail::norm_statistics<T>(result.mean.data(), result.rstd.data(), values, normalized_shape.product(),
                               static_cast<T>(options.eps));
    return result;
  }
}

/// `x / sqrt(mean(x * x) + eps) * gamma` over the trailing axes.
template <Expr X, detail::OptionalOperand Gamma>
auto rms_norm(X&& x, const Dims& normalized_shape, Gamma&& gamma, RmsNormOptions options = {}) {
  using Real = std::conditional_t<std::same_as<value_t<X>, double>, double, float>;
  return detail::row_norm(detail::TrailingRows<false>{normalized_shape},
                          options.eps.value_or(std::numeric_limits<Real>::epsilon()), std::forward<X>(x),
                          std::forward<Gamma>(gamma), none);
}
template <Expr X>
auto rms_norm(X&& x, const Dims& normalized_shape, RmsNormOptions options = {}) {
  return weft::rms_norm(std::forward<X>(x), normalized_shape, none, options);
}

/// Normalises each of `groups` groups of channels of x [N, C, ...]. Gamma and beta are [C], or `none`.
template <Expr X, detail::OptionalOperand Gamma, detail::OptionalOperand Beta>
auto group_norm(X&& x, Extent groups, Gamma&& gamma, Beta&& beta, NormOptions options = {}) {
  return detail::row_norm(detail::GroupRows{groups}, options.eps, std::forward<X>(x), std::forward<Gamma>(gamma),
                          std::forward<Beta>(beta));
}
template <Expr X>
auto group_norm(X&& x, Extent groups, NormOptions options = {}) {
  return detail::row_norm(detail::GroupRows{groups}, options.eps, std::forward<X>(x), none, none);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/numeric.hpp

#include <concepts>
#include <limits>
#include <string_view>
#include <utility>


// Functions of one operand that work on every type, and classify or keep it.

namespace weft {
namespace detail::inline WEFT_ISA {

/// Rounds floats towards `Direction`, which is negative for floor and positive for ceil.
template <Sign Direction>
struct RoundTowards : Elementwise {
  static constexpr std::string_view name = Direction == Sign::negative ? "floor" : "ceil";
  static constexpr Signs sign(DType type, Signs x) {
    return is_floating(type) && may_be(x.sign, mirrored(Direction)) ? x.sign | Sign::zero : x.sign;
  }
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if constexpr (std::floating_point<typename P::Value>)
      return Direction == Sign::negative ? simd::floor(x) : simd::ceil(x);
    return x;
  }
};

struct Square : Elementwise {
  static constexpr std::string_view name = "square";
  static constexpr Signs sign(DType type, Signs /*x*/) {
    return is_floating(type) ? Signs{Sign::non_negative, true} : Signs{};
  }
  WEFT_INLINE auto operator()(auto x) const { return x * x; }
};

struct Signum : Elementwise {
  static constexpr std::string_view name = "sign";
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  template <class P>
  WEFT_INLINE P operator()(P x) const {
    return simd::select(x > P{}, simd::like<P>(1), simd::select(x < P{}, simd::like<P>(-1), simd::abs(x)));
  }
};

struct IsNan : Comparison {
  static constexpr std::string_view name = "isnan";
  WEFT_INLINE auto operator()(auto x) const { return simd::is_nan(x); }
};

struct IsInf : Comparison {
  static constexpr std::string_view name = "isinf";
  template <class P>
  WEFT_INLINE auto operator()(P x) const {
    return simd::abs(x) > simd::like<P>((std::numeric_limits<typename P::Value>::max)());
  }
};

struct IsFinite : Comparison {
  static constexpr std::string_view name = "isfinite";
  template <class P>
  WEFT_INLINE auto operator()(P x) const {
    return simd::abs(x) <= simd::like<P>((std::numeric_limits<typename P::Value>::max)());
  }
};

struct IsZero : Comparison {
  static constexpr std::string_view name = "logical_not";
  WEFT_INLINE auto operator()(auto x) const { return x == decltype(x){}; }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

#define WEFT_UNARY(name, Op)                                      \
  template <Expr X>                                               \
  WEFT_INLINE auto name(X&& x) {                                  \
    return detail::elementwise(detail::Op{}, std::forward<X>(x)); \
  }
WEFT_UNARY(floor, RoundTowards<Sign::negative>)
WEFT_UNARY(ceil, RoundTowards<Sign::positive>)
WEFT_UNARY(square, Square)
/// -1, 0 or 1. NaN stays.
WEFT_UNARY(sign, Signum)
WEFT_UNARY(isnan, IsNan)
WEFT_UNARY(isinf, IsInf)
WEFT_UNARY(isfinite, IsFinite)
/// `x == 0`, for any type.
WEFT_UNARY(logical_not, IsZero)
#undef WEFT_UNARY

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/pad.hpp

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>


// ---- weft/kernels/pad.hpp

#include <cstddef>
#include <cstdint>
#include <span>


namespace weft {

/// What lies outside: one value, the mirror image without the border element itself, or that element.
enum class PadMode : std::uint8_t { constant, reflect, edge };

namespace detail::inline WEFT_ISA {

/// The position inside an axis that `position` reads, or -1 for the constant.
WEFT_INLINE Index padded_source(PadMode mode, Index position, Index extent) {
  if (position >= 0 && position < extent) return position;
  if (mode == PadMode::constant) return -1;
  if (mode == PadMode::edge || extent == 1) return position < 0 ? 0 : extent - 1;
  const Index period = 2 * (extent - 1);
  const Index phase = magnitude(position) < period ? magnitude(position) : magnitude(position) % period;
  return phase < extent ? phase : period - phase;
}

/// Pads lines along their length. A line is a row of units, each the unpadded axes that follow.
template <class U>
class LinePadder {
 public:
  LinePadder(Scratch& scratch, Index extent, Index length, Index unit, Index before, PadMode mode, U value)
      : unit_(unit),
        length_(length * unit),
        first_(lesser(greater(before, 0), length) * unit),
        last_(greater(first_, lesser(before + extent, length) * unit)),
        first_source_(last_ > first_ ? first_ - before * unit : 0),
        value_(value) {
    if (mode == PadMode::constant) return;
    border_count_ = (length_ - (last_ - first_)) / unit;
    borders_ = scratch.take<Border>(border_count_);
    for (Index number = 0; number < border_count_; ++number) {
      const Index place = number * unit < first_ ? number : length - border_count_ + number;
      borders_[number] = {place * unit, padded_source(mode, place - before, extent) * unit};
    }
  }

  /// Writes lines that lie wholly in the constant padding.
  WEFT_INLINE void fill(U* to, Index step, Index rows) const {
    if (step == length_) return fill_run(to, value_, rows * length_);
    for (Index row = 0; row < rows; ++row) fill_run(to + row * step, value_, length_);
  }

  /// Writes a few lines, which stay in L1 between the middles and the borders.
  WEFT_NOINLINE void pad(U* to, Index step, const U* const* from, Index rows) const {
    const LinePadder line = *this;  // a local copy stays in registers
    const bool filled = borders_ == nullptr && length_ <= 4 * simd::lanes<U>;
    if (filled) fill(to, step, rows);
    for (Index row = 0; row < rows; ++row) {
      copy_run<true>(to + row * step + line.first_, from[row] + line.first_source_, line.last_ - line.first_);
    }
    if (filled) return;
    for (Index row = 0; line.borders_ == nullptr && row < rows; ++row) {
      fill_run(to + row * step, line.value_, line.first_);
      fill_run(to + row * step + line.last_, line.value_, line.length_ - line.last_);
    }
    for (const auto [place, source] : std::span(borders_, static_cast<std::size_t>(border_count_))) {
      if (line.unit_ == 1) {
        for (Index row = 0; row < rows; ++row) __builtin_memcpy(to + row * step + place, from[row] + source, sizeof(U));
      } else {
        for (Index row = 0; row < rows; ++row) copy_run(to + row * step + place, from[row] + source, line.unit_);
      }
    }
  }

 private:
  struct Border {
    Index place, source;
  };

  Index unit_, length_;
  Index first_, last_;  ///< the elements that are copied straight
  Index first_source_;
  U value_;
  Border* borders_ = nullptr;  ///< one for each other unit; null for constant padding
  Index border_count_ = 0;
};

/// A line is the axes from `along` on, of which only the first is padded. At least one axis comes before it.
template <class U>
void pad_lines(const Array& out, const Array& x, std::size_t along, const Dims& before, PadMode mode, U value) {
  if (x.count() == 0) return fill<U>(out, value);
  Scratch scratch;
  const std::size_t down = along - 1;
  const Dims planes = out.shape().part(0, down);
  const Index unit = out.shape().part(along + 1, out.rank()).product();
  const LinePadder<U> padder(scratch, x.shape()[along], out.shape()[along], unit, before[along], mode, value);
  constexpr Index most_rows = 64;
  const Index block_bytes = mode == PadMode::constant ? 2048 : 16384;  // copied borders cost a loop each
  const Index block = lesser(most_rows, ceil_div(block_bytes, out.shape()[along] * unit * Index{sizeof(U)}));
  const Index height = x.shape()[down];
  const Index above = before[down];
  const Index to_step = out.strides()[down];
  const Index from_step = x.strides()[down];
  parallel_for(planes.product() * out.shape()[down], copy_cycles(out), [&](Index begin, Index end) {
    Dims position = position_at(planes, begin / out.shape()[down]);
    for_each_row_group(begin, end, out.shape()[down], [&](Index /*plane*/, Index first_row, Index end_row) {
      U* to = out.as<U>();
      const U* from = x.as<const U>();
      bool outside = false;
      for (std::size_t axis = 0; axis < down; ++axis) {
        const Index source = padded_source(mode, position[axis] - before[axis], x.shape()[axis]);
        outside |= source < 0;
        to += position[axis] * out.strides()[axis];
        from += greater(source, 0) * x.strides()[axis];
      }
      for (Index row = first_row, rows = 0; row < end_row; row += rows) {
        if (outside || padded_source(mode, row - above, height) < 0) {
          rows = (row < above ? lesser(above, end_row) : end_row) - row;
          padder.fill(to + row * to_step, to_step, rows);
          continue;
        }
        rows = lesser(block, (mode == PadMode::constant ? lesser(above + height, end_row) : end_row) - row);
        const U* sources[most_rows];
        for (Index line = 0; line < rows; ++line)
          sources[line] = from + padded_source(mode, row + line - above, height) * from_step;
        padder.pad(to + row * to_step, to_step, sources, rows);
      }
      advance(position, planes);
    });
  });
}

/// Element `i` of `out` is element `i - before` of `x`, or padding where that lies outside.
template <class U>
WEFT_NOINLINE void pad_array(const Array& out, const Array& x, const Dims& before, PadMode mode, U value) {
  if (out.count() == 0) return;
  const Dims order = memory_order(out.layout);
  const Array to = out.permute(order);
  const Array from = x.permute(order);
  const Dims shifts = permuted(before, order);
  std::size_t padded = to.rank();
  while (padded > 0 && shifts[padded - 1] == 0 && to.shape()[padded - 1] == from.shape()[padded - 1]) --padded;
  if (padded == 0) return copy<U>(out, x);
  with_runs<U>(to, from, padded - 1, [&](const Array& lines, const Array& sources) {
    if (padded > 1) return pad_lines<U>(lines, sources, padded - 1, shifts, mode, value);
    // One line: give it an axis of rows.
    const Index unit = lines.shape().part(1, lines.rank()).product();
    pad_lines<U>(array_of(lines.as<U>(), {1, lines.shape()[0], unit}),
                 array_of(sources.as<U>(), {1, sources.shape()[0], unit}), 1, {0, shifts[0], 0}, mode, value);
  });
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

namespace weft {

/// Any number, kept exactly until the tensor's element type is known.
class PadValue {
 public:
  template <Number N>
  WEFT_INLINE PadValue(N number) : type_(dtype_v<N>) {
    if constexpr (is_floating(dtype_v<N>)) {
      real_ = static_cast<TypeOf<computed_in(dtype_v<N>)>>(number);
    } else {
      integer_ = static_cast<std::int64_t>(number);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  template <class T>
  WEFT_INLINE T as() const {
    if (is_floating(type_)) return detail::checked_number<T>("pad", real_);
    if (is_unsigned(type_)) return detail::checked_number<T>("pad", static_cast<std::uint64_t>(integer_));
    return detail::checked_number<T>("pad", integer_);
  }

 private:
  DType type_;
  double real_ = 0;
  std::int64_t integer_ = 0;
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  PadValue value = 0;
  bool onnx_order = false;  ///< the pads are all befores and then all afters, from axis 0
};

namespace detail::inline WEFT_ISA {

struct Pad : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "pad";
  Dims before, after;
  PadMode mode;
  std::uint64_t value_bits;

  static constexpr Dims extents(const Dims& x) { return Dims::filled(x.size(), dyn); }
  Dims shape(const Dims& x) const {
    Dims result = x;
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      if (x[axis] == dyn) continue;
      if (before[axis] < -x[axis] || after[axis] < -x[axis] - lesser(before[axis], 0)) {
        fail(name, "pads ", before[axis], " and ", after[axis], " crop more than axis ", axis, " of shape ", x);
      }
      if (__builtin_add_overflow(x[axis], before[axis], &result[axis]) ||
          __builtin_add_overflow(result[axis], after[axis], &result[axis])) {
        fail(name, "pads ", before[axis], " and ", after[axis], " are too large");
      }
      if (mode != PadMode::constant && x[axis] == 0 && result[axis] > 0) {
        fail(name, "axis ", axis, " of shape ", x, " is empty, so only a constant can pad it");
      }
    }
    check_size(name, result, 1);
    return result;
  }
  template <class T>
  void run(const Array& out, const Array& x) const {
    pad_array(out, x, before, mode, static_cast<simd::UnsignedOfSize<sizeof(T)>>(value_bits));
  }
  bool operator==(const Pad&) const = default;
};

template <class T>
Pad pad_operator(std::size_t rank, std::span<const Index> pads, const PadOptions& options) {
  const std::size_t pairs = pads.size() / 2;
  if (pads.size() % 2 != 0 || pairs > rank) {
    fail("pad", "needs two pads for each of at most ", rank, " axes, but has ", pads.size());
  }
  const auto bits = __builtin_bit_cast(simd::UnsignedOfSize<sizeof(T)>, options.value.as<T>());
  Pad op{{}, Dims::filled(rank, 0), Dims::filled(rank, 0), options.mode, bits};
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const std::size_t axis = options.onnx_order ? pair : rank - 1 - pair;
    op.before[axis] = pads[options.onnx_order ? pair : 2 * pair];
    op.after[axis] = pads[options.onnx_order ? pairs + pair : 2 * pair + 1];
  }
  return op;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `pads` holds (before, after) pairs from the last axis backwards, as in PyTorch. A negative pad crops.
template <Expr X>
auto pad(X&& x, std::span<const Index> pads, const PadOptions& options = {}) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else {
    return detail::make_node(detail::pad_operator<value_t<X>>(rank_v<X>, pads, options), std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto pad(X&& x, const Extent (&pads)[Count], const PadOptions& options = {}) {
  Index numbers[Count];
  for (std::size_t place = 0; place < Count; ++place) numbers[place] = pads[place];
  return weft::pad(std::forward<X>(x), std::span<const Index>(numbers), options);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/pool.hpp

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/pool.hpp


// ---- weft/kernels/pool_planes.hpp

#include <concepts>
#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Pooling with vectors along the last spatial axis. A window is folded in two steps: the input lines that it covers
/// into one padded line, then along that line.
template <class T, class Fold>
class PlanePool {
 public:
  /// `input` is [N, C, spatial...], contiguous along its last axis.
  PlanePool(Scratch& scratch, const Array& input, const Window& window, bool count_padding)
      : input_(input),
        window_(window),
        across_(window.last()),
        count_padding_(count_padding),
        run_(even_block(across_.output, greater(1024, across_.span() / across_.stride), n)),
        width_(across_.phase_length(run_, n) + n),
        lines_(window.outputs() / across_.output),
        batch_(even_block(lines_, greater(1, 8192 / run_))),
        taps_(scratch.take<Tap>(across_.taps)) {
    for (Index tap = 0; tap < across_.taps; ++tap) {
      taps_[tap] = {needs_phases() ? across_.phased_offset(tap, width_) : tap * across_.dilation, 0};
    }
  }

  /// The output's rows run over [N, C, spatial...] without the last axis.
  void run(const Output<T>& output) const {
    const Dims planes = input_.shape().part(0, 2);
    const Index batches = ceil_div(lines_, batch_);
    const Index run_jobs = planes.product() * batches;
    const Index folds = across_.taps + LineTaps::most_taps(window_, window_.rank - 1) * across_.stride;
    const double cycles = 4 * product_cycles<T>(planes.product(), window_.outputs(), folds);
    parallel_for(ceil_div(across_.output, run_) * run_jobs, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Work work = {{scratch, window_, input_.strides().begin() + 2},
                   scratch.take<T>(depth * line_size()),
                   scratch.take<T>(width_ * across_.phases()),
                   scratch.take<T>(run_)};
      typename Output<T>::Writer writer(scratch, output, batch_ * run_);
      work.lines.go_to(begin % batches * batch_);
      for (Index job = begin; job < end; ++job) {
        const Index first = job / run_jobs * run_;
        const Index plane = job % run_jobs / batches;
        const Index line = job % batches * batch_;
        const Index height = lesser(batch_, lines_ - line);
        if (job == begin || job % run_jobs == 0) start_run(work, first);
        const Index cols = lesser(run_, across_.output - first);
        pool_lines(work, offset_at(input_, planes, window_.rank, plane), height, first, cols,
                   writer.open({plane * lines_ + line, height, first, cols}));
        writer.close();
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr bool averages = std::same_as<Fold, AverageFold>;
  /// The second step runs some lines behind the first, or its shifted loads would wait for the stores.
  static constexpr Index depth = 4;

  struct Work {
    LineTaps lines;
    T* folded;  ///< a ring of `depth` lines
    T* phases;
    T* counts;  ///< of each output's taps along the line
  };

  bool needs_phases() const { return across_.stride > 2; }
  /// With a vector to spare, so that the input's part can start on a whole one.
  Index line_size() const { return width_ * across_.stride + n; }

  /// Lays the padding, which then stays while the run of outputs does.
  void start_run(Work& work, Index first) const {
    const auto identity = simd::splat(Fold::template identity<T>);
    for (Index at = 0; at < depth * line_size(); at += n) simd::store(work.folded + at, identity);
    for (Index out = 0; averages && out < run_; ++out) {
      work.counts[out] = static_cast<T>(greater(1, counted_taps(across_, first + out, count_padding_)));
    }
  }

  WEFT_NOINLINE void pool_lines(Work& work, Index plane, Index height, Index first, Index cols,
                                const Finish<T> finish) const {
    const Index start = across_.position(first, 0);
    const Index skipped = greater(0, -start);
    const Index length = lesser(across_.reach(cols), across_.input - start) - skipped;
    const Index size = line_size();
    T* ring = work.folded + (round_up(skipped, n) - skipped);
    T line_counts[depth] = {};
    for (Index line = 0; line < height + depth - 1; ++line) {
      if (line < height) {
        const auto lines = TapList<T>{work.lines.taps(), work.lines.count(), nullptr};
        const auto keep = Finish<T>::storing(ring + line % depth * size + skipped, 0);
        fold_lanes_of<Fold, Lanes::line>(
            input_.as<const T>(), plane + work.lines.origin() + start + skipped, 0, lines, length,
            [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA { keep.store(0, at, totals, count); });
        if constexpr (averages)
          line_counts[line % depth] = static_cast<T>(greater(1, work.lines.counted(count_padding_)));
        work.lines.next();
      }
      const Index row = line - (depth - 1);
      if (row >= 0) fold_along(work, ring + row % depth * size, line_counts[row % depth], cols, finish, row);
    }
  }

  WEFT_INLINE void fold_along(const Work& work, const T* line, T line_count, Index cols, const Finish<T>& finish,
                              Index row) const {
    const TapList<T> list = {taps_, across_.taps, nullptr};
    const auto store = [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA {
      if constexpr (averages) {
        change_block(totals, [&](auto total, Index lane) WEFT_INLINE_LAMBDA {
          return total / (simd::load(work.counts + at + lane) * simd::splat(line_count));
        });
      }
      finish.store(row, at, totals, count);
    };
    if (across_.stride == 2) return fold_lanes_of<Fold, Lanes::line_by_twos>(line, 0, 0, list, cols, store);
    for (Index phase = 0; needs_phases() && phase < across_.phases(); ++phase) {
      copy_block<T>({work.phases + phase * width_, 0, 1}, {line + across_.phase_start(phase), 0, across_.stride}, 1,
                    width_ - n);
    }
    fold_lanes_of<Fold, Lanes::line>(needs_phases() ? work.phases : line, 0, 0, list, cols, store);
  }

  const Array& input_;
  const Window& window_;
  const WindowAxis& across_;
  bool count_padding_;
  Index run_;    ///< outputs of one line in a job, in whole vectors
  Index width_;  ///< of one phase of a folded line
  Index lines_;  ///< in a plane
  Index batch_;  ///< lines in a job
  Tap* taps_;    ///< along the line
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Pools with MaxFold, SumFold or AverageFold.
template <class T, class Fold>
WEFT_NOINLINE void pool(const Target& target, const Array& input, const Window& window, bool count_padding) {
  if (target.out.count() == 0) return;
  Scratch scratch;
  const bool planes = prefers_planes<T>(input, target.out, window, input.shape()[window.channel_axis()]);
  const Dims order = planes ? window.to_channels_first() : window.to_channels_last();
  const Array values = with_contiguous_rows<T>(scratch, input.permute(order));
  const Output<T> output = output_in_order<T>(scratch, target, order);
  if (planes) return PlanePool<T, Fold>(scratch, values, window, count_padding).run(output);
  ChannelSweep<T, Fold>{values, window, nullptr, count_padding}.run(output);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct PoolOptions {
  PerAxis window = {};
  PerAxis stride = {};   ///< the window's size if not given
  PerAxis padding = {};  ///< one number, one for each axis, or all befores and then all afters
  PerAxis dilation = {};
  AutoPad auto_pad = AutoPad::none;
  bool ceil_mode = false;
  bool count_include_pad = true;

  WEFT_INLINE friend bool operator==(const PoolOptions&, const PoolOptions&) = default;
};

namespace detail::inline WEFT_ISA {

template <class Fold, Format Channels>
struct Pool : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name =
      std::same_as<Fold, MaxFold> ? "max_pool" : (std::same_as<Fold, SumFold> ? "sum_pool" : "avg_pool");
  PoolOptions options;

  /// An average of integers must not wrap on the way.
  static constexpr DType computed(DType x) {
    if (!std::same_as<Fold, AverageFold> || !is_integer(x)) return computed_in(x);
    return is_unsigned(x) ? DType::uint64 : DType::int64;
  }

  static constexpr Dims extents(const Dims& x) {
    return spatial_extents(x, Channels, x[channel_axis(Channels, x.size())]);
  }

  Window window(const Dims& x) const {
    if (options.window.count == 0) fail(name, "give a window, as in {.window = 2}");
    const Window result = resolve_window(name, x, Channels, options.window, options, options.window, options.ceil_mode);
    for (const WindowAxis& axis : result) {
      const Index padding = greater(axis.before, axis.after);
      if (padding >= axis.span())
        fail(name, "padding ", padding, " must be less than the window's span, ", axis.span());
    }
    return result;
  }

  Dims shape(const Dims& x) const {
    return spatial_shape(name, x, Channels, x[channel_axis(Channels, x.size())], window(x));
  }

  template <class T>
  void run(const Target& target, const Array& x) const {
    pool<T, Fold>(target, x, window(x.shape()), options.count_include_pad);
  }

  void fields(auto& field) {
    field("window", options.window);
    field("stride", options.stride);
    field("padding", options.padding);
    field("dilation", options.dilation);
    field("auto_pad", options.auto_pad);
    field("ceil_mode", options.ceil_mode);
    field("count_include_pad", options.count_include_pad);
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Pool&) const = default;
};

template <class Fold, Format Channels, class X>
auto make_pool(X&& x, const PoolOptions& options) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (rank_v<X> < 3 || type == DType::boolean) {
    static_assert(never<X>,
                  "weft: pooling needs numbers with a batch axis, a channel axis and at least one spatial axis; add "
                  "axes with weft::unsqueeze, or convert bools with weft::cast<T>");
    return Invalid{};
  } else {
    using Op = Pool<Fold, Channels>;
    return converting_node<type, Op::computed(type)>(Op{{}, options}, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The padding never wins, and NaN always does.
template <Format Channels = channels_first, Expr X>
auto max_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::MaxFold, Channels>(std::forward<X>(x), options);
}

template <Format Channels = channels_first, Expr X>
auto sum_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::SumFold, Channels>(std::forward<X>(x), options);
}

/// Integers truncate.
template <Format Channels = channels_first, Expr X>
auto avg_pool(X&& x, const PoolOptions& options) {
  return detail::make_pool<detail::AverageFold, Channels>(std::forward<X>(x), options);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/reductions.hpp

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/small_reduce.hpp

#include <cstddef>
#include <utility>


namespace weft::detail::inline WEFT_ISA {

/// The offset in a dense array of `shape` of position `number` among the axes in `axes`.
constexpr std::size_t offset_among(const Dims& shape, AxisSet axes, std::size_t number) {
  std::size_t offset = 0;
  std::size_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto extent = static_cast<std::size_t>(shape[axis]);
    if (holds(axes, axis)) offset += std::exchange(number, number / extent) % extent * stride;
    stride *= extent;
  }
  return offset;
}

/// A reduction of a small dense array of static shape, as straight-line code.
template <class Fold, Dims Sizes, AxisSet Axes>
struct SmallReduce {
  static constexpr auto size = static_cast<std::size_t>(Sizes.product());
  static constexpr std::size_t terms = [] {
    Index count = 1;
    for (std::size_t axis = 0; axis < Sizes.size(); ++axis) count *= holds(Axes, axis) ? Sizes[axis] : 1;
    return static_cast<std::size_t>(count);
  }();

  template <std::size_t First, std::size_t Term>
  struct TermOf {
    static constexpr std::size_t of(std::size_t lane) {
      return offset_among(Sizes, ~Axes, First + lane) + offset_among(Sizes, Axes, Term);
    }
  };

  /// Terms [From, To) of N outputs, pairwise.
  template <std::size_t First, std::size_t N, std::size_t From, std::size_t To, class T>
  WEFT_INLINE static simd::Pack<T, N> fold(const T* x) {
    if constexpr (To - From == 1) {
      return simd::pick<N, TermOf<First, From>, size>(x);
    } else {
      return Fold{}(fold<First, N, From, (From + To) / 2>(x), fold<First, N, (From + To) / 2, To>(x));
    }
  }

  template <bool Average, class T>
  WEFT_INLINE static void run(T* out, const T* x) {
    simd::for_each_piece<size / terms, simd::lanes<T>>([=]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      const auto total = fold<First, N, 0, terms>(x);
      simd::store(out + First, Average ? total / simd::splat<T, N>(static_cast<T>(terms)) : total);
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct KeepDims {};
/// Keeps the reduced axes, with extent 1.
inline constexpr KeepDims keepdims{};

template <class T>
struct Initial {
  T value;
};

struct Correction {
  double value;
};

inline namespace WEFT_ISA {

/// What `var` and `stddev` take off the number of terms: 0 by default as in NumPy, 1 for PyTorch's default.
constexpr Correction correction(double value) { return {value}; }

/// A value that joins every slice of `max` or `min`, which may then be empty.
template <Number T>
Initial<T> initial(T value) {
  return {value};
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

constexpr Dims reduced_shape(const Dims& shape, AxisSet axes, bool keep) {
  Dims result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (keep || !holds(axes, axis)) result.push_back(holds(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

template <class Rule, AxisSet Known, std::size_t Count, bool Keep>
struct Reduce : Operator {
  using Fold = typename Rule::Fold;
  static constexpr OpKind kind = OpKind::reduction;
  static constexpr std::string_view name = Rule::name;
  static constexpr bool folds_values = Rule::folds_values;
  static constexpr bool runs_dense = folds_values && !Rule::averages;
  AxisSet axes;
  [[no_unique_address]] Rule rule = {};

  static constexpr DType type(DType x) { return Rule::finds_position ? DType::int64 : x; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return Rule::sign(x); }
  static constexpr Dims extents(const Dims& x) {
    return Known != unknown_axes ? reduced_shape(x, Known, Keep) : Dims::filled(x.size() - (Keep ? 0 : Count), dyn);
  }

  WEFT_INLINE Dims shape(const Dims& x) const {
    const AxisSet reduced = Known != unknown_axes ? Known : axes;
    for (std::size_t axis = 0; Rule::needs_elements && axis < x.size(); ++axis) {
      if (holds(reduced, axis) && x[axis] == 0) fail(name, "axis ", axis, " of shape ", x, " has no elements");
    }
    return reduced_shape(x, reduced, Keep);
  }

  template <class T>
  void run(const Array& out, const Dims& shape, const Source& source) const {
    const Reducer& reducer = Rule::template Kernel<T>::reducer;
    if (shape.product() == 0) {
      if constexpr (!Rule::needs_elements) fill<T>(out, Rule::template of_nothing<T>);
    } else if constexpr (requires { rule.finish(out.as<T>(), 0, 0); }) {
      Scratch scratch;
      const bool direct = out.layout.is_contiguous();
      const Array& results = direct ? out : temporary(scratch, out.type, out.shape());
      reduce(results, shape, axes, source, reducer);
      rule.finish(results.as<T>(), out.count(), shape.product() / out.count());
      if (!direct) copy<T>(out, results);
    } else {
      reduce(out, shape, axes, source, reducer);
    }
  }

  /// The trailing axes of a small tensor, straight into `out`.
  template <class T, std::size_t Rank, class X>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const X& x) const {
    const AxisSet kept = every_axis(rank_v<X>) & ~axes;
    Index terms = 1;
    for (std::size_t axis = 0; axis != rank_v<X>; ++axis) terms *= holds(axes, axis) ? x.shape()[axis] : 1;
    if ((kept & (kept + 1)) != 0 || terms < simd::lanes<float> / 2 || count_of(x.shape()) > 16384) return false;
    Rule::template Kernel<T>::fold_each_row({reinterpret_cast<std::byte*>(const_cast<T*>(x.data())), terms, 1},
                                            count_of(shape), terms, 0, reinterpret_cast<std::byte*>(out));
    return true;
  }

  template <Dims X, class T>
    requires(Known != unknown_axes && folds_values)
  WEFT_INLINE static void run_small(T* out, const T* x) {
    SmallReduce<Fold, X, Known>::template run<Rule::averages>(out, x);
  }

  void fields(auto& field) {
    field(Rule::finds_position ? "axis" : "axes", axes);
    field.fixed("keepdims", Keep);
    if constexpr (name == "max" || name == "min") field.fixed("allow_empty", !Rule::needs_elements);
    if constexpr (requires { rule.correction; }) field("correction", rule.correction);
  }
  bool operator==(const Reduce&) const = default;
};

template <class Rule, Expr X, class Axes, class... Options>
WEFT_INLINE auto reduction_by(const Rule& rule, X&& x, const Axes& axes, Options... /*options*/) {
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (!check_axes<Axes, rank_v<X>>()) {
    return Invalid{};
  } else if constexpr (!(std::same_as<Options, KeepDims> && ...)) {
    static_assert(never<X>, "weft: only weft::keepdims may follow the axes; several axes go in braces");
    return Invalid{};
  } else {
    using Given = AxesOf<Axes, rank_v<X>>;
    constexpr DType type = dtype_v<value_t<X>>;
    const Reduce<Rule, Given::known, Given::count, (sizeof...(Options) > 0)> op{{}, Given::set(Rule::name, axes), rule};
    return converting_node<Rule::result(type), Rule::computed(type)>(op, std::forward<X>(x));
  }
}

template <class Rule, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_reduction(X&& x, const Axes& axes, Options... options) {
  return reduction_by(Rule{}, std::forward<X>(x), axes, options...);
}

template <class Fold, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_extreme(X&& x, const Axes& axes, Options... options) {
  return make_reduction<ExtremeRule<Fold>>(std::forward<X>(x), axes, options...);
}
template <class Fold, Expr X, class Axes, class T, class... Options>
auto make_extreme(X&& x, const Axes& axes, Initial<T> initial, Options... options) {
  using Join = std::conditional_t<std::same_as<Fold, MaxFold>, Maximum, Minimum>;
  return elementwise(Join{}, make_reduction<ExtremeRule<Fold, false>>(std::forward<X>(x), axes, options...),
                     checked_number<TypeOf<computed_in(dtype_v<value_t<X>>)>>("initial", initial.value));
}
template <class Fold, Expr X, class Axes, class T>
auto make_extreme(X&& x, const Axes& axes, KeepDims keep, Initial<T> initial) {
  return make_extreme<Fold>(std::forward<X>(x), axes, initial, keep);
}

template <class Fold, Expr X, class Axes, class... Options>
auto make_truth(X&& x, const Axes& axes, Options... options) {
  return make_reduction<TruthRule<Fold>>(as_type<DType::boolean>(std::forward<X>(x)), axes, options...);
}

/// Over all axes it gives the position in the flattened tensor.
template <class Fold, Expr X, class Axes, class... Options>
auto make_position(X&& x, const Axes& axes, Options... options) {
  if constexpr (std::same_as<Axes, AllAxes>) {
    auto flat = make_reduction<PositionRule<Fold>>(make_node(Reshape<1>{{}, {-1}}, std::forward<X>(x)), 0, options...);
    if constexpr (sizeof...(Options) == 0) {
      return flat;
    } else {
      return weft::reshape(std::move(flat), Dims::filled(rank_v<X>, 1).template fixed<rank_v<X>>());
    }
  } else if constexpr (requires { requires AxesOf<Axes, rank_v<X>>::count != 1; }) {
    static_assert(
        never<X>,
        "weft: argmax and argmin take one axis, or none for the flattened tensor; merge several with weft::reshape");
    return Invalid{};
  } else {
    return make_reduction<PositionRule<Fold>>(std::forward<X>(x), axes, options...);
  }
}

/// The variance, or with `Root` the standard deviation.
template <bool Root, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, Correction correction, Options... options) {
  constexpr DType type = floating(dtype_v<value_t<X>>);
  SpreadRule<Root> rule;
  rule.correction = correction.value;
  auto node = reduction_by(rule, std::forward<X>(x), axes, options...);
  if constexpr (AnyInvalid<decltype(node)>) {
    return Invalid{};
  } else {
    return as_type<type>(std::move(node));
  }
}
template <bool Root, Expr X, class Axes, class... Options>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, Options... options) {
  return make_spread<Root>(std::forward<X>(x), axes, Correction{0}, options...);
}
template <bool Root, Expr X, class Axes>
WEFT_INLINE auto make_spread(X&& x, const Axes& axes, KeepDims keep, Correction correction) {
  return make_spread<Root>(std::forward<X>(x), axes, correction, keep);
}

template <class T>
inline constexpr bool is_reduction_option = std::same_as<T, KeepDims> || std::same_as<T, Correction>;
template <class T>
inline constexpr bool is_reduction_option<Initial<T>> = true;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

// Each takes no axes (meaning all), one, a braced list or `axis<...>`, and then its options.
#define WEFT_REDUCTION(name, implementation)                                                     \
  template <Expr X, class... Options>                                                            \
    requires(detail::is_reduction_option<Options> && ...)                                        \
  WEFT_INLINE auto name(X&& x, Options... options) {                                             \
    return detail::implementation(std::forward<X>(x), detail::AllAxes{}, options...);            \
  }                                                                                              \
  template <Expr X, class Axes = detail::NoAxes, class... Options>                               \
    requires(!detail::is_reduction_option<Axes>)                                                 \
  WEFT_INLINE auto name(X&& x, const Axes& axes, Options... options) {                           \
    if constexpr (detail::AnyInvalid<X>) {                                                       \
      return Invalid{};                                                                          \
    } else if constexpr (!detail::check_axes<Axes, rank_v<X>>()) { /* here, for a short error */ \
      return Invalid{};                                                                          \
    } else {                                                                                     \
      return detail::implementation(std::forward<X>(x), axes, options...);                       \
    }                                                                                            \
  }                                                                                              \
  template <Expr X, std::size_t Count, class... Options>                                         \
  WEFT_INLINE auto name(X&& x, const Extent(&axes)[Count], Options... options) {                 \
    return detail::implementation(std::forward<X>(x), detail::to_shape(axes), options...);       \
  }

/// Bools and integers are summed and multiplied in 64 bits.
WEFT_REDUCTION(sum, make_reduction<detail::SumRule>)
WEFT_REDUCTION(prod, make_reduction<detail::ProductRule>)
WEFT_REDUCTION(mean, make_reduction<detail::MeanRule>)
/// The squared deviations from the mean, over their number less `correction(c)`.
WEFT_REDUCTION(var, make_spread<false>)
WEFT_REDUCTION(stddev, make_spread<true>)
/// `log(sum(exp(x)))`, without overflow.
WEFT_REDUCTION(logsumexp, make_reduction<detail::LogSumExpRule>)
/// NaN wins. An empty slice is an error, unless `initial(value)` is given.
WEFT_REDUCTION(max, make_extreme<detail::MaxFold>)
WEFT_REDUCTION(min, make_extreme<detail::MinFold>)
/// The first position on a tie, and the first NaN wins.
WEFT_REDUCTION(argmax, make_position<detail::MaxFold>)
WEFT_REDUCTION(argmin, make_position<detail::MinFold>)
WEFT_REDUCTION(any, make_truth<detail::MaxFold>)
WEFT_REDUCTION(all, make_truth<detail::MinFold>)
#undef WEFT_REDUCTION

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/allclose.hpp

#include <limits>
#include <string_view>


namespace weft {

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;

  WEFT_TAGGED bool operator==(const CloseOptions&) const = default;
};

namespace detail::inline WEFT_ISA {

/// 1 where two values are not close, else 0. Numbers as wide as the operands fold faster than bools.
struct Apart : Elementwise {
  static constexpr std::string_view name = "allclose";
  static constexpr int cost = 3;
  CloseOptions options;

  static constexpr DType input(DType promoted) {
    return is_floating(promoted) ? computed_in(promoted) : DType::float64;
  }

  template <class P>
  WEFT_INLINE P operator()(P a, P b) const {
    const P largest = simd::like<P>((std::numeric_limits<typename P::Value>::max)());
    const P bound = simd::at_most(simd::like<P>(options.atol) + simd::like<P>(options.rtol) * simd::abs(b), largest);
    const P unequal = simd::select(a == b, P{}, simd::like<P>(1));
    const P apart = simd::select(simd::abs(a - b) <= bound, P{}, unequal);
    return options.equal_nan ? simd::select(simd::is_nan(a) & simd::is_nan(b), P{}, apart) : apart;
  }
  bool operator==(const Apart&) const = default;
};

/// Integers meet a number in double, where promotion would choose float or refuse the number.
template <class Other, class X>
decltype(auto) comparable(const X& x) {
  if constexpr (Number<Other> && !is_floating(promoted_type<X>())) {
    return weft::cast<double>(x);
  } else {
    return x;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, with broadcasting. An infinity is close only to itself.
template <Operand A, Operand B>
  requires detail::TensorOperands<A, B>
bool allclose(const A& a, const B& b, CloseOptions options = {}) {
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    detail::fail("allclose", "rtol and atol must not be negative, but are ", options.rtol, " and ", options.atol);
  }
  return weft::sum(detail::elementwise(detail::Apart{{}, options}, detail::comparable<B>(a), detail::comparable<A>(b)))
             .item() == 0;
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/softmax.hpp

#include <cstddef>
#include <string_view>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

template <bool Log>
struct SoftmaxOf : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Log ? "log_softmax" : "softmax";
  static constexpr bool works_in_place = true;
  AxisSet axes;

  static constexpr Signs sign(DType /*type*/, Signs /*x*/) { return Log ? Signs{} : Signs{Sign::non_negative, true}; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    softmax<T, Log>(out, x, axes);
  }
  void fields(auto& field) { field("axes", axes); }
  bool operator==(const SoftmaxOf&) const = default;
};

template <class Op, Expr X, class Axes>
auto softmax_node(X&& x, const Axes& axes) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (AnyInvalid<X> || !is_floating(type)) {
    static_assert(is_floating(type),
                  "weft::softmax: the elements must be floating; convert them with weft::cast<float>");
    return Invalid{};
  } else if constexpr (!check_axes<Axes, rank_v<X>>()) {
    return Invalid{};
  } else {
    const Op op{{}, AxesOf<Axes, rank_v<X>>::set(Op::name, axes)};
    return converting_node<type, computed_in(type)>(op, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

// Each takes one axis, a braced list or `axis<...>`. The default is the last axis.
#define WEFT_SOFTMAX(name, implementation)                         \
  template <Expr X, class Axes = detail::NoAxes>                   \
  auto name(X&& x, const Axes& axes) {                             \
    return detail::implementation(std::forward<X>(x), axes);       \
  }                                                                \
  template <Expr X, std::size_t Count>                             \
  auto name(X&& x, const Extent(&axes)[Count]) {                   \
    return weft::name(std::forward<X>(x), detail::to_shape(axes)); \
  }                                                                \
  template <Expr X>                                                \
  auto name(X&& x) {                                               \
    return weft::name(std::forward<X>(x), axis<-1>);               \
  }

/// `exp(x - max) / sum(exp(x - max))`, jointly over the axes. A slice with NaN, +inf or only -inf is all NaN.
WEFT_SOFTMAX(softmax, softmax_node<detail::SoftmaxOf<false>>)
/// The logarithm of that, which stays finite where softmax underflows.
WEFT_SOFTMAX(log_softmax, softmax_node<detail::SoftmaxOf<true>>)
#undef WEFT_SOFTMAX

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/special.hpp

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>


// The expression kinds that exist to tell the compiler something, or to hide something from it.

namespace weft {
namespace detail {

/// A number as a template argument. It holds bits because clang 14 takes no floating argument.
struct LiteralValue {
  std::uint64_t bits;
  DType type;

  template <class T>
    requires std::is_arithmetic_v<T>
  consteval LiteralValue(T value) : bits(0), type(std::floating_point<T> ? DType::float64 : dtype_v<T>) {
    if constexpr (std::floating_point<T>) {
      bits = __builtin_bit_cast(std::uint64_t, static_cast<double>(value));
    } else {
      bits = static_cast<std::uint64_t>(value);
    }
  }
};

template <LiteralValue Given>
struct Literal {
  static constexpr DType type = Given.type;
  using LiteralType = TypeOf<type>;
  static constexpr auto value = is_floating(type) ? static_cast<LiteralType>(__builtin_bit_cast(double, Given.bits))
                                                  : static_cast<LiteralType>(Given.bits);
  WEFT_INLINE constexpr operator LiteralType() const { return value; }
};

inline namespace WEFT_ISA {

struct Unbound : Elementwise {
  static constexpr std::string_view name = "unbound";
  static constexpr bool exact = true;
  WEFT_INLINE auto operator()(auto x) const { return x; }
};

template <Sign Promised, bool Checked>
struct Assume : Elementwise {
  static constexpr std::string_view name = "assume";
  static constexpr bool takes_count = true;
  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign & Promised, x.sign_bit_clear}; }

  WEFT_INLINE auto operator()(Index count, auto x) const {
    for (Index lane = 0; Checked && lane < count; ++lane) {
      const auto value = static_cast<double>(x.raw[lane]);
      const Sign found =
          value > 0 ? Sign::positive : (value < 0 ? Sign::negative : (value == 0 ? Sign::zero : Sign::never));
      if ((found & Promised) != found) fail(name, "the value ", value, " does not have the promised sign");
    }
    return x;
  }
  void fields(auto& field) { field.fixed("sign", Promised); }
};

}  // namespace WEFT_ISA
}  // namespace detail

/// A number whose value, and so whose sign, is known at compile time. It promotes like a plain number.
template <detail::LiteralValue Value>
inline constexpr detail::Literal<Value> lit{};

inline namespace WEFT_ISA {

/// The position along one axis, as int64. It takes its shape from the other operands or from the destination.
template <Index Axis>
Coordinate<Axis> index() {
  return {};
}

/// `x`, with the caller's promise that its values other than NaN have this sign. Debug builds check it.
template <Sign Promised, Expr X>
WEFT_INLINE auto assume(X&& x) {
  return detail::elementwise(detail::Assume<Promised, detail::checks_every_index>{}, std::forward<X>(x));
}

/// `x`, hidden from analysis: no sign and no rewrite passes through it.
template <Expr X>
WEFT_INLINE auto unbound(X&& x) {
  return detail::elementwise(detail::Unbound{}, std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/split.hpp

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>


namespace weft {
namespace detail::inline WEFT_ISA {

template <class X>
auto part_along(X& x, std::size_t axis, Index first, Index size) {
  if constexpr (is_traced<std::remove_const_t<X>>) {
    return record_part(x, axis, first, size);
  } else {
    Layout layout = x.layout();
    layout.shape[axis] = size;
    layout.offset = first * layout.strides[axis];
    return derive<Dims::filled(rank_v<X>, dyn)>(x, layout);
  }
}

/// `size_of_part(number, extent)` gives each part's extent along the axis.
template <class X, class Sizes>
auto split_into(X&& x, std::size_t count, Index axis, const Sizes& size_of_part) {
  if constexpr (AnyInvalid<X> || rank_v<X> == 0) {
    static_assert(already_reported<X>, "weft::split: the tensor has no axis; add one with weft::unsqueeze");
    return std::vector<Invalid>{};
  } else if constexpr (!Derivable<X> && !is_traced<std::remove_cvref_t<X>>) {
    return split_into(Tensor<value_t<X>, rank_v<X>>(x), count, axis, size_of_part);
  } else {
    const std::size_t along = checked_axis("split", axis, rank_v<X>);
    const Index extent = x.shape()[along];
    std::vector<decltype(part_along(x, along, 0, 0))> parts;
    Index taken = 0;
    while (parts.size() < count) {
      const Index size = size_of_part(parts.size(), extent);
      if (size < 0 || size > extent - taken) break;
      parts.push_back(part_along(x, along, taken, size));
      taken += size;
    }
    if (parts.size() < count || taken < extent) {
      fail("split", "the ", count, " parts do not add up to axis ", along, " of shape ", Dims(x.shape()));
    }
    return parts;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `count` equal slices. An expression is evaluated first.
template <Expr X, std::integral Count>
auto split(X&& x, Count count, Extent axis = 0) {
  const auto parts = static_cast<Index>(count);
  if (parts < 1) detail::fail("split", "needs at least 1 part, not ", count);
  return detail::split_into(
      std::forward<X>(x), static_cast<std::size_t>(parts), axis,
      [&](std::size_t /*number*/, Index extent) { return extent % parts == 0 ? extent / parts : -1; });
}

/// Slices of these sizes, which add up to the axis.
template <Expr X>
auto split(X&& x, std::span<const Index> sizes, Extent axis = 0) {
  return detail::split_into(std::forward<X>(x), sizes.size(), axis,
                            [&](std::size_t number, Index /*extent*/) { return sizes[number]; });
}
template <Expr X, std::size_t Count>
auto split(X&& x, const Extent (&sizes)[Count], Extent axis = 0) {
  return detail::split_into(std::forward<X>(x), Count, axis,
                            [&](std::size_t number, Index /*extent*/) { return sizes[number].value; });
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/tape.hpp

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>


namespace weft {

/// Names one snapshot on one tape, and carries its type.
template <class T, std::size_t Rank, Sign Known = Sign::any>
struct Version {
  std::size_t place = 0;
  std::uint64_t serial = 0;
};

/// Keeps tensors as they were, as a hand-written gradient needs.
class Tape {
 public:
  WEFT_INLINE Tape() = default;
  WEFT_INLINE Tape(const Tape&) = default;
  WEFT_INLINE Tape(Tape&&) noexcept = default;
  WEFT_INLINE Tape& operator=(const Tape&) = default;
  WEFT_INLINE Tape& operator=(Tape&&) noexcept = default;
  WEFT_INLINE ~Tape() = default;

  /// Takes a snapshot, which later writes to `x` do not change.
  template <Expr X>
  WEFT_TAGGED Version<value_t<X>, rank_v<X>, sign_v<X>> record(const X& x) {
    const auto values = constant(x);
    snapshots_.push_back({values.buffer(), values.data(), values.layout(), ++last_serial});
    return {snapshots_.size() - 1, snapshots_.back().serial};
  }

  /// Forgets every version. Expressions that read one keep it alive.
  WEFT_TAGGED void clear() { snapshots_.clear(); }

  template <class T, std::size_t Rank, Sign Known>
  WEFT_TAGGED Constant<T, Rank> at(Version<T, Rank, Known> version) const {
    if (version.place >= snapshots_.size() || snapshots_[version.place].serial != version.serial) {
      detail::fail("at_version", "this version was not recorded on this tape, or the tape was cleared");
    }
    const Snapshot& snapshot = snapshots_[version.place];
    return {snapshot.buffer, static_cast<const T*>(snapshot.data), snapshot.layout.shape.fixed<Rank>(),
            snapshot.layout.strides.fixed<Rank>()};
  }

 private:
  struct Snapshot {
    detail::Buffer buffer;
    const void* data;
    Layout layout;
    std::uint64_t serial;  ///< unique among all tapes
  };

  static inline std::atomic<std::uint64_t> last_serial = 0;
  std::vector<Snapshot> snapshots_;
};

inline namespace WEFT_ISA {

/// A recorded tensor, with its type and sign.
template <class T, std::size_t Rank, Sign Known>
auto at_version(const Tape& tape, Version<T, Rank, Known> version) {
  if constexpr (Known == sign_v<Constant<T, Rank>>) {
    return tape.at(version);
  } else {
    return detail::elementwise(detail::Assume<Known, false>{}, tape.at(version));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/tile.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/repeat.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Writes a dense array of shape `wanted` in order, from the rows of a dense one of shape `own`. Returns its end.
template <std::size_t Rank, class U>
WEFT_INLINE U* repeat_rows(U* to, const U* from, const Index* own, const Index* wanted) {
  const Index extent = own[0];
  Index step = 1;
  for (std::size_t axis = 1; axis < Rank; ++axis) step *= own[axis];
  for (Index left = wanted[0]; left > 0; left -= extent) {
    if constexpr (Rank == 1) {
      copy_run(to, from, extent);
      to += extent;
    } else {
      for (Index entry = 0; entry < extent; ++entry)
        to = repeat_rows<Rank - 1>(to, from + entry * step, own + 1, wanted + 1);
    }
  }
  return to;
}

/// Fills `out` with copies of `x`, which has the same rank and is not empty.
template <std::size_t Bytes>
void repeat_by_broadcast(const Array& out, const Array& x) {
  // Each axis splits into one that counts the copies and one inside a copy, which makes this one broadcast.
  Layout to;
  Layout from;
  const auto append = [&](Index extent, Index to_stride, Index from_stride) {
    if (extent == 1) return;
    to.shape.push_back(extent);
    to.strides.push_back(to_stride);
    from.strides.push_back(from_stride);
  };
  std::size_t needed = 0;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    needed += (x.shape()[axis] > 1 ? 1 : 0) + (out.shape()[axis] > x.shape()[axis] ? 1 : 0);
  }
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Index extent = x.shape()[axis];
    const Index copies = out.shape()[axis] / extent;
    if (needed <= max_rank) {
      append(copies, extent * out.strides()[axis], 0);
      append(extent, out.strides()[axis], x.strides()[axis]);
    } else if (copies > 1) {
      for (Index number = 0; number < copies; ++number)
        repeat_by_broadcast<Bytes>(narrow(out, axis, number * extent, extent), x);
      return;
    }
  }
  from.shape = to.shape;
  copy<simd::UnsignedOfSize<Bytes>>(out.with(to), x.with(from));
}

/// The same, by whichever way is quicker.
template <std::size_t Bytes, std::size_t Rank>
void repeat_array(const Array& out, const Array& x) {
  using U = simd::UnsignedOfSize<Bytes>;
  if constexpr (Rank >= 2) {
    const Index entries = out.shape()[0];
    if (x.shape().back() >= simd::lanes<U> && x.layout.is_contiguous() && out.layout.is_contiguous() &&
        entries >= threads_for(copy_cycles(out))) {
      return parallel_for(entries, copy_cycles(out), [&](Index begin, Index end) {
        const Shape<Rank> own = x.shape().fixed<Rank>();
        const Shape<Rank> wanted = out.shape().fixed<Rank>();
        U* to = out.as<U>() + begin * count_between(wanted, 1);
        for_each_row_group(begin, end, own[0], [&](Index /*copy*/, Index first, Index last) {
          for (Index entry = first; entry < last; ++entry) {
            to = repeat_rows<Rank - 1>(to, x.as<const U>() + entry * count_between(own, 1), &own[1], &wanted[1]);
          }
        });
      });
    }
  }
  repeat_by_broadcast<Bytes>(out, x);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

WEFT_INLINE Dims tiled_shape(const Dims& x, const Dims& repeats) {
  Dims result = x.size() > repeats.size() ? x : repeats;
  for (std::size_t skip = 0; skip < result.size(); ++skip) {
    const Index own = extent_from_end(x, skip);
    const Index copies = extent_from_end(repeats, skip);
    Index& extent = result[result.size() - 1 - skip];
    if (copies < 0 || __builtin_mul_overflow(own, copies, &extent))
      fail("tile", "cannot repeat shape ", x, " by ", repeats);
    if (own == dyn && copies > 0) extent = dyn;
  }
  check_size("tile", result, 1);
  return result;
}

/// `Rank` is that of the result.
template <std::size_t Count, std::size_t Rank>
struct Tiling : Selection {
  static constexpr std::string_view name = "tile";
  static constexpr bool runs_dense = Rank > 0;
  Shape<Count> repeats;

  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  WEFT_INLINE Dims shape(const Dims& x) const { return tiled_shape(x, repeats); }
  template <class T>
  void run(const Array& out, Array x) const {
    if (out.count() == 0) return;
    while (x.rank() < out.rank()) x.layout = x.layout.unsqueeze(0);
    repeat_array<sizeof(T), Rank>(out, x);
  }
  template <class T, class X>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const X& x) const {
    Shape<Rank> own;
    for (std::size_t axis = 0; axis < Rank; ++axis) own[axis] = extent_from_end(x.shape(), Rank - 1 - axis);
    if (own.back() < simd::lanes<T>) return false;
    repeat_rows<Rank>(as_bits(out), as_bits(x.data()), own.data(), shape.data());
    return true;
  }
  void fields(auto& field) { field("repeats", repeats); }
  bool operator==(const Tiling&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Repeats all of `x` along each axis. The shape and `repeats` align on the right, as in NumPy.
template <Expr X, std::size_t Count = 0>
auto tile(X&& x, const Shape<Count>& repeats) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else {
    return detail::make_node(detail::Tiling<Count, (Count > rank_v<X> ? Count : rank_v<X>)>{{}, repeats},
                             std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto tile(X&& x, const Extent (&repeats)[Count]) {
  return weft::tile(std::forward<X>(x), detail::to_shape(repeats));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/topk.hpp

#include <cstddef>
#include <string_view>


// ---- weft/kernels/topk.hpp

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>


// The k best of each row. Values become integer keys, and the maxima of interleaved groups of keys give a threshold
// that few more than k pass. Only those few are sorted.

namespace weft::detail::inline WEFT_ISA {

/// Selects among the keys of one row after another, for one thread.
template <class Key>
class Selector {
 public:
  using P = simd::Pack<Key>;
  static constexpr Index n = simd::lanes<Key>;

  struct Candidate {
    Key key;
    Index position;

    /// Whether this one ranks first.
    bool operator<(const Candidate& other) const {
      return (key > other.key) | ((key == other.key) & (position < other.position));
    }
  };

  Selector(Scratch& scratch, Index length, Index k)
      : length_(length),
        k_(k),
        groups_(round_up(lesser(2 * k, length), n)),
        keys_(scratch.take<Key>(round_up(length, n))),
        peaks_(scratch.take<Key>(groups_)),
        candidates_(scratch.take<Candidate>(length)) {}

  /// To be filled up to whole vectors, with the lowest Key as padding.
  Key* keys() const { return keys_; }

  /// The k largest keys in order, and the earlier of two equal ones first.
  WEFT_NOINLINE const Candidate* select() const {
    const Index count = collect(threshold());
    if (count <= few) return sort_by_counting(count);
    std::nth_element(candidates_, candidates_ + k_ - 1, candidates_ + count);
    std::sort(candidates_, candidates_ + k_);
    return candidates_;
  }

 private:
  /// Up to so many keys, comparing all pairs in vectors beats a sort's mispredicted branches.
  static constexpr Index few = 16 * n;

  /// How many of `count` keys, padded to whole vectors, exceed `key`, or equal it before position `before`.
  WEFT_INLINE static Index rank_of(Key key, const Key* keys, Index count, Index before) {
    P ranks{};
    P positions = simd::lane_numbers<Key>();
    for (Index at = 0; at < count; at += n, positions = positions + simd::like<P>(n)) {
      const P others = simd::load(keys + at);
      const auto ahead =
          (others > simd::splat(key)) | ((others == simd::splat(key)) & (positions < simd::like<P>(before)));
      ranks = ranks - P{ahead.raw};
    }
    return simd::sum_lanes(ranks);
  }

  /// A key that at least k keys reach.
  Key threshold() const {
    if (groups_ >= length_) return std::numeric_limits<Key>::lowest();
    for (Index group = 0; group < groups_; group += n) {
      P peak = simd::load(keys_ + group);
      for (Index at = group + groups_; at < length_; at += groups_) peak = simd::at_least(peak, simd::load(keys_ + at));
      simd::store(peaks_ + group, peak);
    }
    if (groups_ > few) {
      std::nth_element(peaks_, peaks_ + groups_ - k_, peaks_ + groups_);
      return peaks_[groups_ - k_];
    }
    Key ranked[few];
    for (Index at = 0; at < groups_; ++at) ranked[rank_of(peaks_[at], peaks_, groups_, at)] = peaks_[at];
    return ranked[k_ - 1];
  }

  Index collect(Key least) const {
    Index count = 0;
    for (Index at = 0; at < length_; at += n) {
      auto passing = simd::load(keys_ + at) >= simd::splat(least);
      for (Index lane = simd::first_lane(passing); lane < n && at + lane < length_; lane = simd::first_lane(passing)) {
        candidates_[count++] = {keys_[at + lane], at + lane};
        passing = passing & (simd::lane_numbers<Key>() > simd::like<P>(lane));
      }
    }
    return count;
  }

  const Candidate* sort_by_counting(Index count) const {
    Index positions[few];
    simd::store(keys_ + round_up(count, n) - n, simd::splat(std::numeric_limits<Key>::lowest()));
    for (Index at = 0; at < count; ++at) {
      keys_[at] = candidates_[at].key;
      positions[at] = candidates_[at].position;
    }
    for (Index at = 0; at < count; ++at) candidates_[rank_of(keys_[at], keys_, count, at)] = {keys_[at], positions[at]};
    return candidates_;
  }

  Index length_;
  Index k_;
  Index groups_;
  Key* keys_;
  Key* peaks_;
  Candidate* candidates_;
};

/// Signed integers in the order of the elements, where NaN is the largest and the two zeros are equal.
template <class Key, class T, class Lanes>
WEFT_INLINE simd::Pack<Key> order_keys(Lanes x) {
  using P = simd::Pack<Key>;
  using Limits = std::numeric_limits<Key>;
  if constexpr (is_floating(dtype_v<T>)) {
    const P bits = simd::bits_as<Key>(x);
    const P size = {bits.raw & (Limits::max)()};
    return simd::select(simd::is_nan(x), simd::splat((Limits::max)()), simd::select(bits < P{}, -size, size));
  } else if constexpr (is_unsigned(dtype_v<T>) && sizeof(T) == sizeof(Key)) {
    return simd::bits_as<Key>(x) + simd::splat(Limits::lowest());
  } else {
    return simd::convert<Key, T>(x);
  }
}

/// `values` and `positions` are row-major, of x's shape but with extent `k` on `axis`, and not empty.
template <class T>
WEFT_NOINLINE void topk(T* values, Index* positions, const Array& x, std::size_t axis, Index k, bool largest) {
  using Key = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using P = simd::Pack<Key>;
  Scratch scratch;
  const Array dense = dense_in_order<T>(scratch, x, moving_axis(x.rank(), axis, x.rank() - 1));
  const Index length = x.shape()[axis];
  const Index inner = x.shape().part(axis + 1, x.rank()).product();
  const Index rows = x.count() / length;
  parallel_for(rows, static_cast<double>(rows * (length + 200 * k)) / 4, [&](Index begin, Index end) {
    Scratch local;
    const Selector<Key> selector(local, length, k);
    const P reversal = simd::like<P>(largest ? 0 : -1);
    const P padding = simd::splat(std::numeric_limits<Key>::lowest());
    for (Index row = begin; row < end; ++row) {
      const T* from = dense.as<const T>() + row * length;
      simd::for_each_vector<P::size>(length, [=, keys = selector.keys()](Index at, auto count) WEFT_INLINE_LAMBDA {
        const P ordered = order_keys<Key, T>(simd::load_elements<T, P::size>(from + at, count));
        simd::store(keys + at, simd::keep_first(P{ordered.raw ^ reversal.raw}, count, padding));
      });
      const auto* best = selector.select();
      const Index first = row / inner * k * inner + row % inner;
      for (Index place = 0; place < k; ++place) {
        positions[first + place * inner] = best[place].position;
        values[first + place * inner] = from[best[place].position];
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

struct TopKOptions {
  Index axis = -1;
  bool largest = true;
};

namespace detail::inline WEFT_ISA {

struct TopKIndices {
  static constexpr std::string_view name = "topk_indices";
  Index k = 1;
  TopKOptions options;

  Dims shape(Dims x) const {
    const std::size_t axis = checked_axis("topk", options.axis, x.size());
    if (k < 0 || (x[axis] != dyn && k > x[axis])) fail("topk", "cannot take ", k, " along axis ", axis, " of ", x);
    x[axis] = k;
    return x;
  }
  void fields(auto& field) {
    field("k", k);
    field("axis", options.axis);
    field("largest", options.largest);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <class Values, class Indices>
struct TopK {
  Values values;
  Indices indices;
};

/// The k largest or smallest elements along an axis and their positions, best first, as tensors. NaN counts as the
/// largest, and the earlier of two equal elements comes first.
template <Expr X>
auto topk(const X& x, Extent k, TopKOptions options = {}) {
  using T = value_t<X>;
  constexpr std::size_t rank = rank_v<X>;
  if constexpr (rank == 0) {
    static_assert(detail::already_reported<X>, "weft::topk: the tensor has no axis; add one with weft::unsqueeze");
    return TopK<Invalid, Invalid>{};
  } else if constexpr (detail::is_traced<X>) {
    return record_topk(detail::TopKIndices{k, options}, x);
  } else if constexpr (!detail::InMemory<X>) {
    return weft::topk(eval(x), k, options);
  } else {
    const std::size_t axis = detail::checked_axis("topk", options.axis, rank);
    const Shape<rank> shape = detail::TopKIndices{k, options}.shape(x.shape()).template fixed<rank>();
    TopK<Tensor<T, rank>, Tensor<Index, rank>> best = {weft::empty<T>(shape), weft::empty<Index>(shape)};
    if (best.values.size() > 0) {
      detail::topk(best.values.data(), best.indices.data(), detail::array_of(x), axis, k, options.largest);
    }
    return best;
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/triangle.hpp

#include <string_view>
#include <utility>


// ---- weft/kernels/triangle.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Keeps the elements before column `cut`, or those from it on. Only the vector that holds the cut is blended.
template <class U>
WEFT_INLINE void cut_row(U* to, const U* from, Index cols, Index cut, bool keep_left) {
  constexpr Index n = simd::lanes<U>;
  const Index start = greater(0, lesser(cut, cols - 1)) / n * n;
  const Index count = lesser(n, cols - start);
  const Index rest = start + count;
  const Index left_lanes = greater(0, lesser(cut - start, n));
  const auto mixed = simd::load<U>(from + start, count);
  if (keep_left) {
    copy_run(to, from, start);
    simd::store(to + start, simd::keep_first(mixed, left_lanes, simd::Pack<U>{}), count);
    fill_run(to + rest, U{0}, cols - rest);
  } else {
    fill_run(to, U{0}, start);
    simd::store(to + start, simd::keep_first(simd::Pack<U>{}, left_lanes, mixed), count);
    copy_run(to + rest, from + rest, cols - rest);
  }
}

/// Keeps the elements on and below `diagonal`, or on and above it, in some rows of a matrix.
template <class U>
void cut_rows(Grid<U> to, Grid<const U> from, Index first_row, Index end_row, Index cols, bool lower, Index diagonal) {
  const Index first_cut = greater(-end_row, lesser(diagonal, cols)) + (lower ? 1 : 0);
  for (Index row = first_row; row < end_row; ++row)
    cut_row(to.at(row, 0), from.at(row, 0), cols, row + first_cut, lower);
}

/// The same for every matrix of `x`, with any strides.
template <std::size_t Bytes>
WEFT_NOINLINE void keep_triangle(const Array& out, const Array& x, bool lower, Index diagonal) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  const Dims batch = out.shape().part(0, out.rank() - 2);
  const Index rows = out.shape().back(1);
  with_runs<U>(out, x, out.rank() - 1, [&](const Array& to, const Array& from) {
    parallel_for(batch.product() * rows, copy_cycles(out), [&](Index begin, Index end) {
      for_each_row_group(begin, end, rows, [&](Index matrix, Index first_row, Index end_row) {
        cut_rows<U>({to.as<U>() + offset_at(to, batch, 2, matrix), to.strides().back(1), 1},
                    {from.as<const U>() + offset_at(from, batch, 2, matrix), from.strides().back(1), 1}, first_row,
                    end_row, out.shape().back(), lower, diagonal);
      });
    });
  });
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

template <bool Lower>
struct Triangle : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Lower ? "tril" : "triu";
  static constexpr bool works_in_place = true;
  static constexpr bool runs_dense = true;
  Index diagonal;

  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign | Sign::zero, x.sign_bit_clear}; }
  static constexpr Dims extents(const Dims& x) { return x; }
  WEFT_INLINE static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    keep_triangle<sizeof(T)>(out, x, Lower, diagonal);
  }
  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const auto& x) const {
    const Index rows = shape[Rank - 2];
    const Index cols = shape[Rank - 1];
    for (Index first = 0, count = count_of(shape); first < count; first += rows * cols) {
      cut_rows<simd::UnsignedOfSize<sizeof(T)>>({as_bits(out + first), cols, 1}, {as_bits(x.data() + first), cols, 1},
                                                0, rows, cols, Lower, diagonal);
    }
    return true;
  }
  void fields(auto& field) { field("diagonal", diagonal); }
  bool operator==(const Triangle&) const = default;
};

template <bool Lower, class X>
auto make_triangle(X&& x, Index diagonal) {
  if constexpr (rank_v<X> < 2) {
    static_assert(already_reported<X>,
                  "weft: tril and triu need at least two axes; give a matrix, or a batch of matrices");
    return Invalid{};
  } else {
    return make_node(Triangle<Lower>{{}, diagonal}, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Zeroes what lies above a diagonal of the last two axes. Diagonal 0 is the main one, and 1 the next above it.
template <Expr X>
auto tril(X&& x, Extent diagonal = 0) {
  return detail::make_triangle<true>(std::forward<X>(x), diagonal);
}

/// Zeroes what lies below that diagonal.
template <Expr X>
auto triu(X&& x, Extent diagonal = 0) {
  return detail::make_triangle<false>(std::forward<X>(x), diagonal);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/upsample.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// ---- weft/kernels/resize.hpp

#include <cstddef>
#include <utility>


// ---- weft/kernels/line_picker.hpp

#include <cstddef>


// ---- weft/simd/permute.hpp

#include <cstddef>
#include <cstdint>
#include <type_traits>


// Shuffles whose pattern is known only at run time.

namespace weft::simd::inline WEFT_ISA {

#if defined(__SSSE3__) || defined(__aarch64__)
inline constexpr bool has_permute = true;
#else
inline constexpr bool has_permute = false;
#endif

/// What processors permute to move a T: the 32-bit words of a whole register, or 16 bytes.
template <class T>
using PermuteWords = std::conditional_t<sizeof(T) >= 4, Pack<std::uint32_t>, Pack<std::uint8_t, 16>>;

/// Word `i` of the result is word `sources[i]` of `x`. Each source is less than the number of words.
template <class T, std::size_t N>
WEFT_INLINE Pack<T, N> permute_words(Pack<T, N> x, PermuteWords<T> sources) {
  const auto swizzle = [](auto words, auto numbers) WEFT_INLINE_LAMBDA { return xsimd::swizzle(words, numbers); };
  return bits_as<T>(via_xsimd(swizzle, bits_as<typename PermuteWords<T>::Value>(x), sources));
}

}  // namespace weft::simd::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// Picks the same positions out of many lines, a vector at a time. Where a vector's positions lie close together, it
/// loads a few windows of the line and permutes them.
template <class T>
class LinePicker {
  using Words = simd::PermuteWords<T>;
  using Word = typename Words::Value;

 public:
  static constexpr Index n = sizeof(Words) / sizeof(T);

  LinePicker() = default;

  /// `positions` has `n` numbers for each of the `vectors`, all less than `length`.
  LinePicker(Scratch& scratch, const Index* positions, Index vectors, Index length)
      : positions_(positions),
        starts_(scratch.take<Index>(vectors)),
        sources_(scratch.take<Word>(vectors * Index{Words::size})),
        length_(length) {
    for (Index vector = 0; vector < vectors; ++vector) {
      const Index* wanted = positions + vector * n;
      Index least = greater(0, length - n);
      for (Index lane = 0; lane < n; ++lane) least = lesser(least, wanted[lane]);
      starts_[vector] = least;
      for (Index lane = 0; lane < n; ++lane) {
        const Index window = (wanted[lane] - least) / n;
        const Index place = window * n + wanted[lane] - (window == 0 ? least : window_start(least, window));
        windows_ = greater(windows_, window + 1);
        for (Index word = 0; word < words_in_lane; ++word) {
          sources_[(vector * n + lane) * words_in_lane + word] = static_cast<Word>(place * words_in_lane + word);
        }
      }
    }
  }

  /// Calls `body(pick)`, where `pick(vector)` gives that vector of `line`, in the quickest way that applies.
  template <class Body>
  WEFT_INLINE void read(const T* line, Body body) const {
    const LinePicker self = *this;  // a local copy stays in registers
    if constexpr (simd::has_permute) {
      if (length_ < n) {
        const auto all = simd::load<T, n>(line, length_);
        return body([&](Index vector) WEFT_INLINE_LAMBDA { return simd::permute_words(all, self.sources(vector)); });
      }
      if (windows_ == 1) {
        return body([&](Index vector) WEFT_INLINE_LAMBDA {
          return simd::permute_words(simd::load<T, n>(line + self.starts_[vector]), self.sources(vector));
        });
      }
      if (windows_ <= most_windows)
        return body([&](Index vector) WEFT_INLINE_LAMBDA { return self.blend(line, vector); });
    }
    body([&](Index vector) WEFT_INLINE_LAMBDA {
      simd::Pack<T, n> picked{};
      WEFT_UNROLL
      for (Index lane = 0; lane < n; ++lane) {
        picked.raw[lane] = simd::load<T, 1>(line + self.positions_[vector * n + lane]).raw[0];
      }
      return picked;
    });
  }

 private:
  static constexpr Index words_in_lane = Index{Words::size} / n;
  /// With more, loading each lane by itself is quicker.
  static constexpr Index most_windows = n / 2;

  WEFT_INLINE Index window_start(Index first, Index window) const { return lesser(first + window * n, length_ - n); }
  WEFT_INLINE Words sources(Index vector) const {
    return simd::load<Word, Words::size>(sources_ + vector * Index{Words::size});
  }

  WEFT_INLINE simd::Pack<T, n> blend(const T* line, Index vector) const {
    const Words wanted = sources(vector);
    const Words within = {wanted.raw & static_cast<Word>(Words::size - 1)};
    const auto from_window = [&](Index window) WEFT_INLINE_LAMBDA {
      const auto values = simd::load<T, n>(line + window_start(starts_[vector], window));
      return simd::bits_as<Word>(simd::permute_words(values, within));
    };
    Words picked = from_window(0);
    for (Index window = 1; window < windows_; ++window) {
      picked = simd::select(wanted >= simd::like<Words>(window * Index{Words::size}), from_window(window), picked);
    }
    return simd::bits_as<T>(picked);
  }

  const Index* positions_ = nullptr;
  Index* starts_ = nullptr;
  Word* sources_ = nullptr;  ///< for each word, its place in the vector's windows laid end to end
  Index length_ = 0;
  Index windows_ = 1;
};

}  // namespace weft::detail::inline WEFT_ISA

// Both layouts are lines of pixels: a plane's pixels have one channel.

namespace weft::detail::inline WEFT_ISA {

/// How one spatial axis is resampled.
struct ResizeAxis {
  Index input, output;
  double scale;  ///< 0 if the output's size was given instead
  bool align_corners;
  bool copied;

  struct Blend {
    Index low, high;
    double fraction;  ///< the weight of `high`
  };

  Blend linear(Index out) const {
    const auto place = static_cast<double>(out);
    const auto from = static_cast<double>(input);
    const auto to = static_cast<double>(output);
    double source = place;
    if (!copied && align_corners) source = output == 1 ? 0 : place * (from - 1) / (to - 1);
    if (!copied && !align_corners) source = (scale > 0 ? (place + 0.5) / scale : (place + 0.5) * from / to) - 0.5;
    source = source > 0 ? source : 0;
    const Index low = lesser(static_cast<Index>(source), input - 1);
    return {low, lesser(low + 1, input - 1), source - static_cast<double>(low)};
  }

  Index nearest(Index out) const {
    if (scale > 0) return lesser(static_cast<Index>(static_cast<double>(out) / scale), input - 1);
    return out * input / output;
  }
};

/// Calls `kernel(out, x)` on arrays [images, planes, H, W, channels] whose lines are contiguous, given two [N, C, H,
/// W].
template <class T, class Kernel>
void with_pixel_lines(const Array& out, const Array& x, const Kernel& kernel) {
  const bool interleaved = out.shape()[1] > 1 && magnitude(out.strides()[1]) < magnitude(out.strides()[3]);
  const auto as_lines = [&](Array array) {
    array.layout.shape.push_back(1);
    array.layout.strides.push_back(1);
    return interleaved ? array.permute({0, 4, 2, 3, 1}) : array;
  };
  with_runs<T>(as_lines(out), as_lines(x), 3, kernel);
}

/// The first line of a plane, counting planes through all images.
template <class T>
T* plane_of(const Array& lines, Index number) {
  const Index planes = lines.shape()[1];
  return lines.as<T>() + number / planes * lines.strides()[0] + number % planes * lines.strides()[1];
}

/// Pixels with this few channels would leave most of a vector empty, so their elements are picked by a table.
template <class T>
constexpr bool picks_elements(Index channels) {
  return 2 * channels <= LinePicker<T>::n;
}

/// Calls `visit(element, pixel, channel)` on a line, and on its last element again up to a multiple of `unit`.
template <class Visit>
WEFT_INLINE void for_each_padded_element(Index pixels, Index channels, Index unit, Visit visit) {
  Index element = 0;
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index channel = 0; channel < channels; ++channel) visit(element++, pixel, channel);
  }
  while (element % unit != 0) visit(element++, pixels - 1, channels - 1);
}

template <class U>
void resize_lines_nearest(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  constexpr Index n = LinePicker<U>::n;
  Scratch scratch;
  const Index channels = out.shape()[4];
  const Index width = across.output;
  const Index length = width * channels;
  auto* rows = scratch.take<Index>(down.output);
  auto* pixels = scratch.take<Index>(width);
  for (Index row = 0; row < down.output; ++row) rows[row] = down.nearest(row) * x.strides()[2];
  for (Index pixel = 0; pixel < width; ++pixel) pixels[pixel] = across.nearest(pixel) * channels;
  LinePicker<U> picker;
  if (picks_elements<U>(channels)) {
    auto* positions = scratch.take<Index>(round_up(length, n));
    for_each_padded_element(width, channels, n, [&](Index element, Index pixel, Index channel) {
      positions[element] = pixels[pixel] + channel;
    });
    picker = LinePicker<U>(scratch, positions, ceil_div(length, n), across.input * channels);
  }

  parallel_for(out.count() / length, copy_cycles(out), [&](Index begin, Index end) {
    for_each_row_group(begin, end, down.output, [=, &out, &x](Index plane, Index first_row, Index end_row) {
      const Index step = out.strides()[2];
      U* const lines = plane_of<U>(out, plane);
      const U* const sources = plane_of<const U>(x, plane);
      for (Index row = first_row; row < end_row; ++row) {
        U* to = lines + row * step;
        const U* from = sources + rows[row];
        if (!picks_elements<U>(channels)) {
          for (Index pixel = 0; pixel < width; ++pixel) copy_run(to + pixel * channels, from + pixels[pixel], channels);
          continue;
        }
        picker.read(from, [=](auto pick) WEFT_INLINE_LAMBDA {
          Index vector = 0;
          simd::for_each_vector<n>(length, [&](Index first, auto count)
                                               WEFT_INLINE_LAMBDA { simd::store(to + first, pick(vector++), count); });
        });
      }
    });
  });
}

/// Interpolates input lines across, into two buffers that stay in L1, and blends those into each output line.
template <class T>
class BilinearResize {
 public:
  BilinearResize(Scratch& scratch, Index channels, const ResizeAxis& down, const ResizeAxis& across)
      : down_(down), across_(across), channels_(channels), rows_(taps(scratch, down)), pixels_(taps(scratch, across)) {
    if (!picks_elements<T>(channels) || across.copied) return;
    // Vectors of low and of high neighbours take turns.
    const Index vectors = 2 * ceil_div(across.output * channels, n);
    auto* positions = scratch.take<Index>(vectors * n);
    weights_ = scratch.take<T>(vectors * n);
    for_each_padded_element(across.output, channels, n, [&](Index element, Index pixel, Index channel) {
      const Index place = element / n * n + element;
      const Taps& pair = pixels_[pixel];
      positions[place] = pair.low * channels + channel;
      positions[place + n] = pair.high * channels + channel;
      weights_[place] = pair.low_weight;
      weights_[place + n] = pair.high_weight;
    });
    picker_ = LinePicker<T>(scratch, positions, vectors, across.input * channels);
  }

  void run(const Array& out, const Array& x) const {
    const Index unit = picks_elements<T>(channels_) ? n : 1;
    const Index strip = even_block(across_.output, greater(unit, buffer_bytes / Index{sizeof(T)} / channels_), unit);
    const Index strips = ceil_div(across_.output, strip);
    const Index jobs = out.shape()[0] * out.shape()[1] * strips * down_.output;
    parallel_for(jobs, 2 * copy_cycles(out), [&](Index begin, Index end) {
      Scratch scratch;
      T* const buffers[] = {scratch.take<T>(strip * channels_ + n), scratch.take<T>(strip * channels_ + n)};
      for_each_row_group(begin, end, down_.output, [&](Index group, Index first_row, Index end_row) {
        const Index first = group % strips * strip;
        const Index pixels = lesser(strip, across_.output - first);
        const Index length = pixels * channels_;
        T* const to = plane_of<T>(out, group / strips) + first * channels_;
        const T* const from = plane_of<const T>(x, group / strips);
        const Index to_step = out.strides()[2];
        const Index from_step = x.strides()[2];
        // The two neighbours of an output line differ in parity, or are one line.
        Index held[] = {-1, -1};
        const auto line = [&](Index row) WEFT_INLINE_LAMBDA -> const T* {
          if (across_.copied) return from + row * from_step + first * channels_;
          if (std::exchange(held[row & 1], row) != row)
            interpolate(buffers[row & 1], from + row * from_step, first, pixels);
          return buffers[row & 1];
        };
        for (Index row = first_row; row < end_row; ++row) {
          const Taps pair = rows_[row];
          if (down_.copied) {
            copy_run(to + row * to_step, line(row), length);
          } else {
            blend(to + row * to_step, line(pair.low), line(pair.high), pair, length);
          }
        }
      });
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index buffer_bytes = 8192;

  struct Taps {
    Index low, high;
    T low_weight, high_weight;
  };

  static const Taps* taps(Scratch& scratch, const ResizeAxis& axis) {
    auto* table = scratch.take<Taps>(axis.output);
    for (Index out = 0; out < axis.output; ++out) {
      const auto [low, high, fraction] = axis.linear(out);
      table[out] = {low, high, static_cast<T>(1 - fraction), static_cast<T>(fraction)};
    }
    return table;
  }

  WEFT_INLINE static void blend(T* to, const T* low, const T* high, const Taps& pair, Index length) {
    const auto low_weight = simd::splat(pair.low_weight);
    const auto high_weight = simd::splat(pair.high_weight);
    simd::for_each_vector<n>(length, [=](Index first, auto count) WEFT_INLINE_LAMBDA {
      const auto part = simd::load<T>(low + first, count) * low_weight;
      simd::store(to + first, simd::mul_add(simd::load<T>(high + first, count), high_weight, part), count);
    });
  }

  /// Writes `count` pixels from `first` on. With a table it writes whole vectors.
  WEFT_INLINE void interpolate(T* to, const T* line, Index first, Index count) const {
    const Index channels = channels_;
    if (!picks_elements<T>(channels)) {
      const Taps* pair = pixels_ + first;
      for (Index pixel = 0; pixel < count; ++pixel, ++pair, to += channels) {
        blend(to, line + pair->low * channels, line + pair->high * channels, *pair, channels);
      }
      return;
    }
    picker_.read(line, [=, weights = weights_](auto pick) WEFT_INLINE_LAMBDA {
      for (Index done = 0, vector = first * channels / n * 2; done < count * channels; done += n, vector += 2) {
        const auto part = pick(vector) * simd::load(weights + vector * n);
        simd::store(to + done, simd::mul_add(pick(vector + 1), simd::load(weights + vector * n + n), part));
      }
    });
  }

  ResizeAxis down_, across_;
  Index channels_;
  const Taps* rows_;
  const Taps* pixels_;
  T* weights_ = nullptr;  ///< for each of the picker's vectors
  LinePicker<T> picker_;
};

/// Both arrays are [N, C, H, W], with any strides.
template <class T>
WEFT_NOINLINE void resize_bilinear(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  if (out.count() == 0) return;
  with_pixel_lines<T>(out, x, [&](const Array& to, const Array& from) {
    Scratch scratch;
    BilinearResize<T>(scratch, to.shape()[4], down, across).run(to, from);
  });
}

template <std::size_t Bytes>
WEFT_NOINLINE void resize_nearest(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  with_pixel_lines<U>(out, x,
                      [&](const Array& to, const Array& from) { resize_lines_nearest<U>(to, from, down, across); });
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {

/// One factor for both spatial axes, or one for the height and one for the width.
struct Scales {
  double values[2] = {};
  bool given = false;

  WEFT_INLINE constexpr Scales() = default;
  WEFT_INLINE constexpr Scales(Number auto both) : Scales(both, both) {}
  WEFT_INLINE constexpr Scales(Number auto down, Number auto across)
      : values{static_cast<double>(down), static_cast<double>(across)}, given(true) {}

  WEFT_INLINE friend constexpr bool operator==(const Scales&, const Scales&) = default;
};

/// Give either `size` or `scale`.
struct BilinearOptions {
  PerAxis size = {};
  Scales scale = {};
  bool align_corners = false;
  bool exact_scale = false;  ///< resample even an axis whose extent the scale leaves unchanged, as ONNX does

  WEFT_INLINE friend bool operator==(const BilinearOptions&, const BilinearOptions&) = default;
};

/// Give either `size` or `scale`.
struct NearestOptions {
  PerAxis size = {};
  Scales scale = {};
};

namespace detail::inline WEFT_ISA {

template <bool Bilinear, Format Channels>
struct Upsample : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Bilinear ? "upsample_bilinear" : "upsample_nearest";
  static constexpr std::size_t height_axis = Channels == Format::channels_last ? 1 : 2;
  BilinearOptions options;

  static constexpr Signs sign(DType /*type*/, Signs x) { return Bilinear ? Signs{} : x; }
  static constexpr Dims extents(const Dims& x) { return spatial_extents(x, Channels, x[channel_axis(Channels, 4)]); }

  ResizeAxis resampling(const Dims& x, std::size_t number) const {
    const Index input = x[height_axis + number];
    const double scale = options.scale.values[number];
    const double wanted =
        options.scale.given ? static_cast<double>(input) * scale : static_cast<double>(options.size.get(number, 0));
    if (input < 1 || input > largest_spatial_option || !(wanted >= 1 && wanted <= largest_spatial_option)) {
      fail(name, "spatial extents must be from 1 to ", largest_spatial_option, ", but axis ", height_axis + number,
           " of shape ", x, " would become ", wanted);
    }
    const auto output = static_cast<Index>(wanted);
    const bool resampled = options.exact_scale && options.scale.given && scale != 1 && !options.align_corners;
    return {input, output, scale, options.align_corners, output == input && !resampled};
  }

  Dims shape(const Dims& x) const {
    if ((options.size.count > 0) == options.scale.given) fail(name, "give either a size or a scale");
    check_option(name, "size", options.size, 2, 1);
    Dims result = x;
    for (std::size_t number = 0; number < 2; ++number) {
      Index& extent = result[height_axis + number];
      extent = extent == dyn ? options.size.get(number, dyn) : resampling(x, number).output;
    }
    check_size(name, result, sizeof(double));
    return result;
  }

  template <class T>
  void run(const Array& out, const Array& x) const {
    constexpr Dims order = moving_axis(4, channel_axis(Channels, 4), 1);
    if constexpr (Bilinear) {
      resize_bilinear<T>(out.permute(order), x.permute(order), resampling(x.shape(), 0), resampling(x.shape(), 1));
    } else {
      resize_nearest<sizeof(T)>(out.permute(order), x.permute(order), resampling(x.shape(), 0),
                                resampling(x.shape(), 1));
    }
  }

  void fields(auto& field) {
    field("size", options.size);
    field("scale", options.scale);
    if constexpr (Bilinear) {
      field("align_corners", options.align_corners);
      field("exact_scale", options.exact_scale);
    }
    field.fixed("channels_last", Channels == Format::channels_last);
  }
  bool operator==(const Upsample&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Resizes images, up or down, by blending the four pixels around each source position. It does not antialias.
template <Format Channels = channels_first, Expr X>
auto upsample_bilinear(X&& x, const BilinearOptions& options) {
  constexpr DType type = dtype_v<value_t<X>>;
  if constexpr (rank_v<X> != 4 || !is_floating(type)) {
    static_assert(detail::already_reported<X>,
                  "weft::upsample_bilinear: the input does not fit; give floating elements with batch, channel, height "
                  "and width axes");
    return Invalid{};
  } else {
    return detail::converting_node<type, computed_in(type)>(detail::Upsample<true, Channels>{{}, options},
                                                            std::forward<X>(x));
  }
}

/// Output `o` of an axis is input `floor(o * input / output)`, or `floor(o / scale)`.
template <Format Channels = channels_first, Expr X>
auto upsample_nearest(X&& x, const NearestOptions& options) {
  if constexpr (rank_v<X> != 4) {
    static_assert(detail::already_reported<X>,
                  "weft::upsample_nearest: the rank is not 4; give batch, channel, height and width axes");
    return Invalid{};
  } else {
    return detail::make_node(detail::Upsample<false, Channels>{{}, {options.size, options.scale}}, std::forward<X>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/views.hpp

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>


// Layout arithmetic. On a tensor these give a slice of the same elements; on an expression, a lazy node.

namespace weft {
namespace detail::inline WEFT_ISA {

struct ViewOperator : Operator {
  static constexpr OpKind kind = OpKind::view;
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  bool operator==(const ViewOperator&) const = default;
};

/// `StaticOrder` is the order as Extents, or DynamicExtents if that is known only at run time.
template <class StaticOrder>
struct Permute : ViewOperator {
  static constexpr std::string_view name = "permute";
  static constexpr bool checked_when_static = !std::same_as<StaticOrder, DynamicExtents>;
  Dims order;

  static constexpr Dims extents(const Dims& x) {
    return checked_when_static ? permuted(x, dims_of<StaticOrder, 0>) : Dims::filled(x.size(), dyn);
  }
  WEFT_INLINE Layout view(const Layout& x) const {
    return Layout::unchecked(permuted(x.shape, order), permuted(x.strides, order), x.offset);
  }
  void fields(auto& field) { field("order", order); }
  bool operator==(const Permute&) const = default;
};

/// `Kinds` are the types of the subscripts.
template <class... Kinds>
struct Slicing : ViewOperator {
  static constexpr std::string_view name = "slice";
  static constexpr std::array<Subscript, sizeof...(Kinds)> kinds = {subscript_like<Kinds>...};
  std::array<Subscript, sizeof...(Kinds)> subscripts;

  static constexpr Dims extents(const Dims& x) { return sliced_extents(x, kinds); }
  Layout view(const Layout& x) const { return x.slice(subscripts); }
  bool operator==(const Slicing&) const = default;
};

/// Flips, or adds or drops an axis of extent 1, whichever member of Layout `Change` is.
template <Layout (Layout::*Change)(Index) const, int AddedAxes>
struct AxisChange : ViewOperator {
  static constexpr std::string_view name = AddedAxes == 0 ? "flip" : (AddedAxes > 0 ? "unsqueeze" : "squeeze");
  Index axis;

  static constexpr Dims extents(const Dims& x) {
    return AddedAxes == 0 ? x : Dims::filled(x.size() + static_cast<std::size_t>(AddedAxes), dyn);
  }
  Layout view(const Layout& x) const { return (x.*Change)(axis); }
  bool operator==(const AxisChange&) const = default;
};

template <class Op, Expr X>
WEFT_INLINE auto apply_view(const Op& op, X&& x) {
  if constexpr (AnyInvalid<X>) {
    return Invalid{};
  } else if constexpr (Derivable<X>) {
    return derive<Op::extents(extents_v<X>)>(x, op.view(x.layout()));
  } else {
    return make_node(op, std::forward<X>(x));
  }
}

template <class Op, Expr X>
auto change_axis(X&& x, Index axis) {
  constexpr bool ok = AnyInvalid<X> || (Op::name == "unsqueeze" ? rank_v<X> < max_rank : rank_v < X >> 0);
  static_assert(ok, "weft: there is no axis to flip or squeeze, or no room for another; keep the rank between 0 and 8");
  if constexpr (ok) {
    return apply_view(Op{{}, axis}, std::forward<X>(x));
  } else {
    return Invalid{};
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Axis `i` of the result is axis `order[i]` of `x`.
template <Expr X, std::size_t Count = 0>
auto permute(X&& x, const Shape<Count>& order) {
  if constexpr (Count != rank_v<X> && !detail::AnyInvalid<X>) {
    static_assert(detail::never<X>, "weft::permute: the order misses or repeats an axis; list every axis once");
    return Invalid{};
  } else {
    return detail::apply_view(detail::Permute<DynamicExtents>{{}, detail::checked_order(order, Count)},
                              std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto permute(X&& x, const Extent (&order)[Count]) {
  return weft::permute(std::forward<X>(x), detail::to_shape(order));
}
template <Expr X, Index... Order>
WEFT_INLINE auto permute(X&& x, StaticAxes<Order...> /*order*/) {
  constexpr std::size_t rank = rank_v<X>;
  if constexpr (sizeof...(Order) != rank || !detail::AxesOf<StaticAxes<Order...>, rank>::valid) {
    static_assert(detail::already_reported<X>,
                  "weft::permute: the order misses or repeats an axis; list every axis once");
    return Invalid{};
  } else {
    using StaticOrder = Extents<(Order < 0 ? Order + Index{rank} : Order)...>;
    return detail::apply_view(detail::Permute<StaticOrder>{{}, StaticOrder::dims}, std::forward<X>(x));
  }
}

/// Reverses the axes, as NumPy's does.
template <Expr X>
WEFT_INLINE auto transpose(X&& x) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) WEFT_INLINE_LAMBDA {
    return weft::permute(std::forward<X>(x), StaticAxes<Index{rank_v<X> - 1 - Axis}...>{});
  }
  (std::make_index_sequence<rank_v<X>>{});
}

/// Swaps two axes, as PyTorch's does.
template <Expr X>
auto transpose(X&& x, Extent first, Extent second) {
  Dims order = detail::natural_order(rank_v<X>);
  std::swap(order[detail::checked_axis("transpose", first, rank_v<X>)],
            order[detail::checked_axis("transpose", second, rank_v<X>)]);
  return weft::permute(std::forward<X>(x), order.fixed<rank_v<X>>());
}

template <Expr X>
auto flip(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::flip, 0>>(std::forward<X>(x), axis);
}

/// Drops an axis of extent 1.
template <Expr X>
auto squeeze(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::squeeze, -1>>(std::forward<X>(x), axis);
}

/// Inserts an axis of extent 1.
template <Expr X>
auto unsqueeze(X&& x, Extent axis) {
  return detail::change_axis<detail::AxisChange<&Layout::unsqueeze, 1>>(std::forward<X>(x), axis);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/broadcast.hpp

#include <cstddef>
#include <string_view>
#include <utility>


namespace weft {

struct TwoWay {};
/// Lets the 1s in the shape given to `broadcast_to` stretch too, as ONNX's Expand does.
inline constexpr TwoWay two_way{};

namespace detail::inline WEFT_ISA {

template <std::size_t Rank>
struct Broadcast : ViewOperator {
  static constexpr std::string_view name = "broadcast";
  Shape<Rank> wanted;

  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  Layout view(const Layout& x) const { return x.broadcast(wanted); }
  bool operator==(const Broadcast&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Stretches the axes of extent 1 and adds leading ones. On a tensor it gives a read-only slice.
template <Expr X, std::size_t Rank = 0>
auto broadcast_to(X&& x, const Shape<Rank>& shape) {
  if constexpr (detail::AnyInvalid<X> || Rank < rank_v<X>) {
    static_assert(detail::already_reported<X>,
                  "weft::broadcast_to: the shape has fewer axes than the tensor; give an extent for each of its axes");
    return Invalid{};
  } else if constexpr (detail::Keeps<X, detail::Borrowed> || detail::Keeps<X, detail::FrozenTag>) {
    using Keep = typename std::remove_cvref_t<X>::Keep;
    return detail::derive_as<Strided<const value_t<X>, Rank, Keep>>(x, x.layout().broadcast(shape));
  } else if constexpr (detail::Keeps<X, detail::SharedTag> || (!detail::IsStrided<X> && requires { x.buffer(); })) {
    return detail::derive_as<Slice<const value_t<X>, Rank>>(x, x.layout().broadcast(shape));
  } else {  // also for a small tensor: an expression has room to copy its elements, but not a stretched slice of them
    return detail::make_node(detail::Broadcast<Rank>{{}, shape}, std::forward<X>(x));
  }
}

template <Expr X, std::size_t Rank = 0>
auto broadcast_to(X&& x, const Shape<Rank>& shape, TwoWay /*tag*/) {
  if constexpr (detail::is_traced<std::remove_cvref_t<X>>) {
    return record_two_way_broadcast(x, shape);
  } else {
    const Dims own = x.shape();
    detail::checked_bytes("broadcast", shape, 1);
    if (!detail::may_broadcast(own, shape)) detail::fail_to_broadcast("broadcast", own, shape);
    const Dims common = detail::broadcast_shape(own, shape);
    return weft::broadcast_to(std::forward<X>(x), common.fixed<(Rank > rank_v<X> ? Rank : rank_v<X>)>());
  }
}

template <Expr X, std::size_t Rank, std::same_as<TwoWay>... Tag>
auto broadcast_to(X&& x, const Extent (&shape)[Rank], Tag... tag) {
  return weft::broadcast_to(std::forward<X>(x), detail::to_shape(shape), tag...);
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/subscript.hpp

#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>


namespace weft {
namespace detail::inline WEFT_ISA {

/// What `x(mask)` gives: assigning to it changes the elements where the mask is true. The value is a number, or
/// broadcasts to x's shape; it is not NumPy's list of one value for each true element.
template <class Destination, class Mask>
class Masked {
 public:
  Masked(Destination destination, Mask mask) : destination_(std::move(destination)), mask_(std::move(mask)) {
    if (!same_shape(destination_.shape(), mask_.shape())) {
      fail("mask", "the mask has shape ", Dims(mask_.shape()), " but the tensor ", Dims(destination_.shape()));
    }
  }

  // NOLINTBEGIN(misc-unconventional-assign-operator): there is nothing to chain.
  template <Operand E>
  void operator=(const E& value) const {
    constexpr std::size_t rank = operand_extents<E>.size();
    constexpr bool ok = rank == 0 || rank == rank_v<Destination>;
    static_assert(ok,
                  "weft: the value assigned under a mask has another rank than the tensor; give a number, or a value "
                  "of the tensor's rank");
    if constexpr (ok && check_assigned_type<value_t<Destination>, E>()) {
      assign(destination_, weft::where(mask_, value, destination_));
    }
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  void operator+=(const Operand auto& value) const { *this = destination_ + value; }
  void operator-=(const Operand auto& value) const { *this = destination_ - value; }
  void operator*=(const Operand auto& value) const { *this = destination_ * value; }
  void operator/=(const Operand auto& value) const { *this = destination_ / value; }

 private:
  Destination destination_;
  Mask mask_;
};

template <Expr X, class... Arguments>
WEFT_INLINE auto make_slice(X&& x, Arguments... arguments) {
  if constexpr (!(SubscriptArgument<Arguments> && ...)) {
    static_assert(never<X>,
                  "weft: a subscript has the wrong type; give an integer, range(...), whole, newaxis, ellipsis or an "
                  "integer tensor, or else one bool mask");
    return Invalid{};
  } else if constexpr (!subscripts_fit(Slicing<Arguments...>::kinds, rank_v<X>)) {
    static_assert(
        never<X>,
        "weft: there are too many subscripts for this rank; give at most one for each axis, and one ellipsis");
    return Invalid{};
  } else {
    return apply_view(Slicing<Arguments...>{{}, {to_subscript(arguments)...}}, std::forward<X>(x));
  }
}

/// Where the integer tensors among some subscripts apply, once the other subscripts have sliced.
struct GatherPlan {
  AxisSet axes = 0;
  std::size_t place = 0;
  std::size_t positions[max_rank] = {};  ///< of the tensors among the subscripts
};

/// As in NumPy, an integer beside index tensors counts as one of them when deciding whether they are adjacent.
constexpr GatherPlan plan_gather(std::span<const Subscript> subscripts, const bool* is_tensor, std::size_t rank) {
  GatherPlan plan;
  std::size_t axis = 0;
  std::size_t groups = 0;
  bool in_group = false;
  for (std::size_t position = 0; position < subscripts.size(); ++position) {
    const SubscriptKind kind = subscripts[position].kind;
    const bool indexes = is_tensor[position] || kind == SubscriptKind::index;
    groups += indexes && !in_group ? 1 : 0;
    in_group = indexes;
    if (is_tensor[position]) {
      plan.positions[std::popcount(plan.axes)] = position;
      plan.axes |= 1U << axis;
    }
    axis += kind == SubscriptKind::ellipsis ? rank - axes_named(subscripts) : (kind == SubscriptKind::index ? 0 : 1);
  }
  plan.place = groups == 1 ? std::countr_zero(plan.axes) : 0;
  return plan;
}

template <class Argument>
WEFT_INLINE auto whole_if_tensor(const Argument& argument) {
  if constexpr (IndexTensor<Argument>) {
    return whole;
  } else {
    return argument;
  }
}

template <class X, class... Arguments>
auto slice_and_gather(X&& x, const Arguments&... arguments) {
  auto sliced = make_slice(std::forward<X>(x), whole_if_tensor(arguments)...);
  if constexpr (AnyInvalid<decltype(sliced)>) {
    return Invalid{};
  } else {
    using Kinds = Slicing<decltype(whole_if_tensor(arguments))...>;
    constexpr std::array is_tensor = {IndexTensor<Arguments>...};
    constexpr GatherPlan plan = plan_gather(Kinds::kinds, is_tensor.data(), rank_v<X>);
    const Tuple<const Arguments*...> all = {{&arguments}...};
    return [&]<std::size_t... Number>(std::index_sequence<Number...>) {
      return make_gather<plan.axes, plan.place>(std::move(sliced), *slot<plan.positions[Number]>(all)...);
    }
    (std::make_index_sequence<std::popcount(plan.axes)>{});
  }
}

template <class X, class Mask>
auto make_masked(X& x, Mask&& mask) {
  if constexpr (rank_v<X> != rank_v<Mask>) {
    static_assert(never<X>,
                  "weft: a mask must have the tensor's shape; to broadcast one, use x = where(mask, value, x)");
    return Invalid{};
  } else {
    return Masked(make_slice(x), hold(std::forward<Mask>(mask)));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// What `x(arguments...)` does.
template <Expr X, class... Arguments>
WEFT_INLINE decltype(auto) subscript(X&& x, Arguments&&... arguments) {
  if constexpr (detail::OneElement<rank_v<X>, Arguments...> && detail::InMemory<X>) {
    return detail::element_at<detail::checks_every_index>(x, arguments...);
  } else if constexpr (detail::OneElement<rank_v<X>, Arguments...>) {
    return detail::make_slice(std::forward<X>(x), arguments...).item();
  } else if constexpr (sizeof...(Arguments) == 1 && (detail::MaskArgument<Arguments> && ...) && detail::InMemory<X>) {
    return detail::make_masked(x, std::forward<Arguments>(arguments)...);
  } else if constexpr ((detail::IndexTensor<Arguments> || ...)) {
    return detail::slice_and_gather(std::forward<X>(x), arguments...);
  } else {
    return detail::make_slice(std::forward<X>(x), arguments...);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/quantize.hpp

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/simd/quantize.hpp

#include <cstddef>
#include <cstdint>


// g++ 12 wrongly reports the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace weft::simd::inline WEFT_ISA {

/// `clamp(round(x) + zero_point, low, high)` with ties to even, where NaN counts as 0. The last three are whole numbers
/// of at most 16 bits, and only the low 16 bits of each result count.
template <std::size_t N>
WEFT_INLINE Pack<std::int32_t, N> round_to_storage(Pack<float, N> x, Pack<float, N> zero_point, float low, float high) {
  // Adding the shift rounds. What is too large for that stays too large for the limits.
  constexpr float shift = rounding_shift<float>;
  const auto shifted = select(is_nan(x), Pack<float, N>{}, x) + splat<float, N>(shift) + zero_point;
  return bits_as<std::int32_t>(at_most(at_least(shifted, splat<float, N>(shift + low)), splat<float, N>(shift + high)));
}

/// The same for four vectors that hold no NaN, into one of bytes. Narrowing with saturation does most of the work.
class ByteRounder {
 public:
  /// All three fit one type of byte.
  WEFT_INLINE ByteRounder(int zero_point, int low, int high)
      : most_(splat(static_cast<float>(high - zero_point))),
        least_(splat(static_cast<std::int16_t>(low - zero_point))),
        low_(splat(static_cast<std::uint8_t>(low))) {}

  WEFT_INLINE Pack<std::uint8_t> operator()(const Pack<float> (&x)[4]) const {
    return Pack<std::uint8_t>{above_least(x)} + low_;
  }

 private:
  using Bytes = Pack<std::uint8_t>::Raw;

#ifdef __aarch64__
  WEFT_INLINE Bytes above_least(const Pack<float> (&x)[4]) const {
    const auto half = [&](int first) WEFT_INLINE_LAMBDA {
      const auto rounded = [&](int at) WEFT_INLINE_LAMBDA { return vcvtnq_s32_f32(vminq_f32(x[at].raw, most_.raw)); };
      return vqsubq_s16(vqmovn_high_s32(vqmovn_s32(rounded(first)), rounded(first + 1)), least_.raw);
    };
    return vqmovun_high_s16(vqmovun_s16(half(0)), half(2));
  }
#else
#if WEFT_VECTOR_BYTES == 64
#define WEFT_X86(name) _mm512_##name
#elif WEFT_VECTOR_BYTES == 32
#define WEFT_X86(name) _mm256_##name
#else
#define WEFT_X86(name) _mm_##name
#endif
  /// The instructions narrow within each 16 bytes, so those hold one word of each vector.
  struct InOrder {
    static constexpr std::size_t of(std::size_t word) {
      constexpr std::size_t in_vector = lanes<float> / 4;
      return word % in_vector * 4 + word / in_vector;
    }
  };

  WEFT_INLINE Bytes above_least(const Pack<float> (&x)[4]) const {
    const auto half = [&](int first) WEFT_INLINE_LAMBDA {
      const auto rounded = [&](int at) WEFT_INLINE_LAMBDA { return WEFT_X86(cvtps_epi32)(at_most(x[at], most_).raw); };
      return WEFT_X86(subs_epi16)(WEFT_X86(packs_epi32)(rounded(first), rounded(first + 1)),
                                  bits_as<long long>(least_).raw);
    };
    const auto words = bits_as<std::uint32_t>(Pack<long long>{WEFT_X86(packus_epi16)(half(0), half(2))});
    return bits_as<std::uint8_t>(shuffle<lanes<float>, InOrder>(words, words)).raw;
  }
#undef WEFT_X86
#endif

  Pack<float> most_;
  Pack<std::int16_t> least_;
  Pack<std::uint8_t> low_;
};

/// Negative where `sum`, which is `a + b`, has wrapped.
template <class Integers>
WEFT_INLINE Integers overflow_signs(Integers a, Integers b, Integers sum) {
  return {(a.raw ^ sum.raw) & (b.raw ^ sum.raw)};
}

/// The float nearest to `a + b`, even where that sum overflows int32.
template <std::size_t N>
WEFT_INLINE Pack<float, N> sum_as_float(Pack<std::int32_t, N> a, Pack<std::int32_t, N> b) {
  using Integers = Pack<std::int32_t, N>;
  const Integers sum = a + b;
  const auto overflows = overflow_signs(a, b, sum) < Integers{};
  if (first_lane(overflows) >= Index{N}) [[likely]]
    return convert_wide<float>(sum);
  // Half of it fits. The bit that falls off stays as an odd last one, so that it rounds as the whole would.
  const Integers half = {((a.raw & b.raw) + ((a.raw ^ b.raw) >> 1)) | (sum.raw & 1)};
  return select(overflows, convert_wide<float>(half) * splat<float, N>(2), convert_wide<float>(sum));
}

}  // namespace weft::simd::inline WEFT_ISA

#pragma GCC diagnostic pop

// Between real numbers and the integers that stand for them: real = scale * (stored - zero point).

namespace weft {
namespace detail::inline WEFT_ISA {

template <class Stored>
struct Quantize : Elementwise {
  static constexpr std::string_view name = "quantize_each";
  static constexpr int cost = 6;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }
  static constexpr DType result(DType /*input*/) { return dtype_v<Stored>; }

  template <class P>
  WEFT_INLINE auto operator()(P x, P scale, P zero_point) const {
    const P steps = x / scale;
    if constexpr (sizeof(Stored) < 4) {
      return simd::round_to_storage(steps, zero_point, lowest_stored(dtype_v<Stored>), highest_stored(dtype_v<Stored>));
    } else {
      return simd::saturate<Stored>(simd::roundeven(simd::select(simd::is_nan(steps), P{}, steps)) + zero_point);
    }
  }
  void fields(auto& field) { field.fixed("to", dtype_v<Stored>); }
};

struct Dequantize : Elementwise {
  static constexpr std::string_view name = "dequantize_each";
  static constexpr int cost = 2;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }
  WEFT_INLINE auto operator()(auto stored, auto scale, auto zero_point) const { return (stored - zero_point) * scale; }
};

/// A zero point for elements of type T is an integer, or a tensor of T.
template <class Zero, class T>
constexpr bool is_zero_point_for() {
  if constexpr (Number<Zero>) {
    return is_integer(dtype_v<Zero>);
  } else {
    return std::same_as<value_t<Zero>, T>;
  }
}

template <class T, class Zero>
decltype(auto) checked_zero_point(std::string_view where, Zero&& zero_point) {
  if constexpr (Number<Zero>) {
    return checked_number<T>(where, zero_point);
  } else {
    return std::forward<Zero>(zero_point);
  }
}

/// A parameter of rank 1 under the shape at which it broadcasts along one axis of `shape`. Any other stays.
template <std::size_t Rank, class Parameter>
auto along_axis(std::string_view where, Parameter&& parameter, const Shape<Rank>& shape, Index given_axis) {
  const std::size_t axis = checked_axis(where, given_axis, Rank);
  if constexpr (operand_extents<Parameter>.size() != 1) {
    return std::forward<Parameter>(parameter);
  } else {
    Shape<Rank> aligned = Dims::filled(Rank, 1).template fixed<Rank>();
    aligned[axis] = parameter.shape()[0];
    if (aligned[axis] != 1 && !may_equal(aligned[axis], shape[axis])) {
      fail(where, "a parameter has ", aligned[axis], " values, but axis ", axis, " of shape ", Dims(shape), " has ",
           shape[axis], " positions");
    }
    return weft::reshape(std::forward<Parameter>(parameter), aligned);
  }
}

template <class Parameter>
concept AxisParameter = Operand<Parameter> && operand_extents<Parameter>
.size() <= 1;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `clamp(round(x / scale) + zero_point)` as `Stored`. It divides in float and rounds ties to even, and NaN gives the
/// zero point. The parameters are numbers, or tensors that broadcast.
template <Number Stored, Expr X, Operand Scale, Operand Zero>
auto quantize(X&& x, Scale&& scale, Zero&& zero_point) {
  using T = TypeOf<dtype_v<Stored>>;
  if constexpr (detail::AnyInvalid<X, Scale, Zero>) {
    return Invalid{};
  } else if constexpr (!detail::is_quantized_storage(dtype_v<T>)) {
    static_assert(detail::never<X>,
                  "weft::quantize: that type cannot be stored; use int8, uint8, int16, uint16 or int32");
    return Invalid{};
  } else if constexpr (!detail::is_zero_point_for<Zero, T>()) {
    static_assert(detail::never<X>,
                  "weft::quantize: the zero point has another type; give an integer, or a tensor of the stored type");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Quantize<T>{}, std::forward<X>(x), std::forward<Scale>(scale),
                               detail::checked_zero_point<T>("quantize", std::forward<Zero>(zero_point)));
  }
}

/// `float(stored - zero_point) * scale`. The parameters are numbers, or tensors that broadcast.
template <Expr X, Operand Scale, Operand Zero>
auto dequantize(X&& stored, Scale&& scale, Zero&& zero_point) {
  using T = value_t<X>;
  if constexpr (detail::AnyInvalid<X, Scale, Zero>) {
    return Invalid{};
  } else if constexpr (!detail::is_quantized_storage(dtype_v<T>) && dtype_v<T> != DType::int64) {
    static_assert(detail::never<X>,
                  "weft::dequantize: the elements are not quantized; give int8, uint8, int16, uint16, int32 or int64");
    return Invalid{};
  } else if constexpr (!detail::is_zero_point_for<Zero, T>()) {
    static_assert(detail::never<X>,
                  "weft::dequantize: the zero point has another type; give an integer, or a tensor of the stored type");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Dequantize{}, std::forward<X>(stored), std::forward<Scale>(scale),
                               detail::checked_zero_point<T>("dequantize", std::forward<Zero>(zero_point)));
  }
}

/// With parameters of rank 1 that have a value for each position along `axis`.
template <Number Stored, Expr X, detail::AxisParameter Scale, detail::AxisParameter Zero>
auto quantize(X&& x, Scale&& scale, Zero&& zero_point, Extent axis) {
  const auto shape = x.shape();
  return weft::quantize<Stored>(std::forward<X>(x),
                                detail::along_axis("quantize", std::forward<Scale>(scale), shape, axis),
                                detail::along_axis("quantize", std::forward<Zero>(zero_point), shape, axis));
}

template <Expr X, detail::AxisParameter Scale, detail::AxisParameter Zero>
auto dequantize(X&& stored, Scale&& scale, Zero&& zero_point, Extent axis) {
  const auto shape = stored.shape();
  return weft::dequantize(std::forward<X>(stored),
                          detail::along_axis("dequantize", std::forward<Scale>(scale), shape, axis),
                          detail::along_axis("dequantize", std::forward<Zero>(zero_point), shape, axis));
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/integer_products.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/kernels/dot_conv.hpp

#include <cstddef>
#include <cstdint>


namespace weft::detail::inline WEFT_ISA {

/// Convolution of bytes. The input always passes through a slab, which converts it and pads it with its zero point.
template <class Dot>
class DotConv {
 public:
  using Sum = typename Dot::Sum;

  /// Convolves `input - input_zero` with `weights - weight_zero`, for operands whose shapes are known to fit. Each zero
  /// point has its operand's type and one value, or for the weights one for each filter.
  WEFT_NOINLINE static void run(const Target& target, const Array& input, const Array& weights, const Array& input_zero,
                                const Array& weight_zero, const Window& window, Index groups) {
    if (target.out.count() == 0) return;
    Scratch scratch;
    const Filters filters(weights, groups);
    if (filters.channels == 0 || !window.padding_is_affordable()) {
      const Array result = temporary(scratch, DType::int32, target.out.shape());
      plain_conv<Sum>(result, centred(scratch, input, input_zero), centred(scratch, weights, weight_zero), nullptr,
                      window, groups);
      return deliver(target, result);
    }
    const Output<Sum> output = output_in_order<Sum>(scratch, target, window.to_channels_last());
    const ZeroPoints zeros = converted_zero_points<Dot>(scratch, input_zero, weight_zero, weights.shape()[0]);
    const Array pixels = input.permute(window.to_channels_last());
    const DotConv conv(output, pixels, filters, window, zeros);
    if (groups > 1 && filters.filters == 1 && filters.channels == 1) return conv.run_depthwise();
    conv.run_direct();
  }

 private:
  using Left = typename LeftSide<Dot>::Stored;
  using Sums = simd::Pack<Sum>;
  static constexpr Index n = simd::lanes<Sum>;

  DotConv(const Output<Sum>& output, const Array& input, const Filters& filters, const Window& window, ZeroPoints zeros)
      : output_(output), input_(input), filters_(filters), window_(window), zeros_(zeros), side_(input.type) {}

  /// `array - zero` as int32, where `zero` has one value or one for each position along the first axis.
  static Array centred(Scratch& scratch, const Array& array, const Array& zero) {
    const RightSide<Dot> side(array.type);
    const Array result = temporary(scratch, DType::int32, array.shape());
    for_each_position(array.shape(), [&](const Dims& position) {
      const Index offset = &element<std::byte>(array, position) - array.data;
      const Index zero_offset = zero.count() == 1 ? 0 : position[0] * zero.strides()[0];
      element<Sum>(result, position) = side.value_at(array, offset) - side.value_at(zero, zero_offset);
    });
    return result;
  }

  /// The weights with a contiguous row of all filters for each channel and tap.
  Grid<const std::int8_t> transposed_weights(Scratch& scratch) const {
    const Array& weights = filters_.weights;
    const Dims order = moving_axis(weights.rank(), 0, weights.rank() - 1);
    return {dense_in_order<std::int8_t>(scratch, weights, order).template as<const std::int8_t>(), weights.shape()[0],
            1};
  }

  /// Room for a slab, whose last pixel may be read up to a whole word or vector.
  static Left* take_slab(Scratch& scratch, const ConvStrips& strips) {
    return scratch.take<Left>(strips.slab_shape().product() + n);
  }

  Slab<Left> slab_in(Left* memory, const ConvStrips& strips) const {
    return {memory, strips.slab_shape(), static_cast<Left>(zeros_.left), side_.formula()};
  }

  void run_direct() const {
    Scratch scratch;
    const Index images = input_.shape()[0];
    const Index groups = filters_.groups;
    const Index cols = filters_.filters;
    const double cycles = product_cycles<Word>(images * window_.outputs() * groups, cols,
                                               ceil_div(filters_.channels * filters_.taps, Dot::per_word));
    const ConvStrips strips(input_, window_, sizeof(Left), false,
                            images == 1 && window_.outputs() > cols ? threads_for(cycles) : 1);
    const ConvStrips::Segments segments = strips.segments(scratch, filters_.channels);
    const WordPanels<Dot> layout = {segments.count, segments.length, cols};
    const DType type = filters_.weights.type;
    const Index key = key_of<Dot>(type, 2 * groups + (segments.count == filters_.taps ? 1 : 0));
    const Word* packed =
        packed_form<Word>(scratch, filters_.weights, "dot conv", key, groups * layout.size(), [&](Word* form) {
          Scratch own;
          const Grid<const std::int8_t> matrix = transposed_weights(own);
          for (Index group = 0; group < groups; ++group) {
            layout.pack(form + group * layout.size(), matrix.from(0, group * cols), type, filters_.taps);
          }
        });
    const Index block_cols = dot_block_cols(layout);
    const Index col_blocks = ceil_div(cols, block_cols);
    const Index strip_jobs = groups * col_blocks;

    parallel_for(strips.count() * strip_jobs, cycles, [&](Index begin, Index end) {
      Scratch local;
      Left* memory = take_slab(local, strips);
      Slab<Left> slab = slab_in(memory, strips);
      const auto** rows = local.take<const Left*>(strips.block_rows());
      DotMultiplier<Dot> multiplier(local, layout, segments.offsets, zeros_, output_);
      for (Index job = begin; job < end; ++job) {
        const ConvStrips::Strip strip = strips[job / strip_jobs];
        const Index group = job % strip_jobs / col_blocks;
        const Index col = job % col_blocks * block_cols;
        if (job == begin || job % strip_jobs == 0) strips.load(slab, strip);
        for (Index pixel = 0; pixel < strip.pixels; pixel += strips.block_rows()) {
          const Index height = lesser(strips.block_rows(), strip.pixels - pixel);
          strips.point_at_pixels<Left>(rows, memory + group * filters_.channels, pixel, height);
          multiplier.multiply(rows, height, packed + group * layout.size(), col, strip.first_row + pixel,
                              group * cols + col);
        }
      }
    });
  }

  /// For each vector of channels: the term of the input's zero point, and then each tap's weights less theirs.
  const Sum* centred_taps(Scratch& scratch) const {
    const Index channels = filters_.groups;
    const Index taps = filters_.taps;
    const RightSide<Dot> side(filters_.weights.type);
    const auto* bytes = packed_form<std::int8_t>(
        scratch, filters_.weights, "byte depthwise", 0, taps * channels, [&](std::int8_t* form) {
          Scratch own;
          copy_block({form, channels, 1}, transposed_weights(own), taps, channels);
        });
    Sum* centred = scratch.take<Sum>((taps + 1) * padded_cols<Sum>(channels));
    simd::for_each_vector<n>(channels, [&](Index channel, auto count) WEFT_INLINE_LAMBDA {
      Sum* to = centred + channel * (taps + 1);
      const Sums zeros = zeros_.right == nullptr ? Sums{} : simd::load(zeros_.right + channel);
      Sums total{};
      for (Index tap = 0; tap < taps; ++tap) {
        const Sums weights =
            simd::convert_integers<Sum>(side.template load<n>(bytes + tap * channels + channel, count)) - zeros;
        simd::store(to + (tap + 1) * n, weights);
        total = total + weights;
      }
      simd::store(to, total * simd::splat(-zeros_.left));
    });
    return centred;
  }

  /// Vectors run along the channels, and these pixels share each load of the weights.
  template <Index Pixels>
  static void weigh_pixels(const Left* const* pixels, const ConvStrips::Segments& taps, const Sum* weights,
                           Index channels, const Finish<Sum>& finish, Index row) {
    simd::for_each_vector<n>(channels, [&](Index channel, auto count) WEFT_INLINE_LAMBDA {
      const Sum* next = weights + channel * (taps.count + 1);
      Sums sums[Pixels][1];
      WEFT_UNROLL
      for (Index pixel = 0; pixel < Pixels; ++pixel) sums[pixel][0] = simd::load(next);
      for (Index tap = 0; tap < taps.count; ++tap) {
        const Sums weight = simd::load(next += n);
        const Index offset = taps.offsets[tap] + channel;
        WEFT_UNROLL
        for (Index pixel = 0; pixel < Pixels; ++pixel) {
          const Sums x = simd::convert_integers<Sum>(simd::load<Left, n>(pixels[pixel] + offset));
          sums[pixel][0] = simd::add_short_products<Dot>(sums[pixel][0], x, weight);
        }
      }
      finish.store(row, channel, sums, count);
    });
  }

  void run_depthwise() const {
    constexpr Index together = 8;
    Scratch scratch;
    const Index channels = filters_.groups;
    const double cycles = 2 * product_cycles<Sum>(input_.shape()[0] * window_.outputs(), channels, filters_.taps + 2);
    const ConvStrips strips(input_, window_, sizeof(Left), false, input_.shape()[0] == 1 ? threads_for(cycles) : 1);
    const ConvStrips::Segments taps = strips.segments(scratch, 1);
    const Sum* weights = centred_taps(scratch);
    const Index run = greater(1, 4096 / (together * channels)) * together;

    parallel_for(strips.count(), cycles, [&](Index begin, Index end) {
      Scratch local;
      Left* memory = take_slab(local, strips);
      Slab<Left> slab = slab_in(memory, strips);
      const auto** pixels = local.take<const Left*>(run);
      typename Output<Sum>::Writer writer(local, output_, run * channels);
      for (Index number = begin; number < end; ++number) {
        const ConvStrips::Strip strip = strips[number];
        strips.load(slab, strip);
        for (Index first = 0; first < strip.pixels; first += run) {
          const Index count = lesser(run, strip.pixels - first);
          strips.point_at_pixels<Left>(pixels, memory, first, count);
          const Finish<Sum> finish = writer.open({strip.first_row + first, count, 0, channels});
          Index done = 0;
          for (; done + together <= count; done += together) {
            weigh_pixels<together>(pixels + done, taps, weights, channels, finish, done);
          }
          for (; done < count; ++done) weigh_pixels<1>(pixels + done, taps, weights, channels, finish, done);
          writer.close();
        }
      }
    });
  }

  const Output<Sum>& output_;
  const Array& input_;  ///< [N, spatial..., C], with any strides
  const Filters& filters_;
  const Window& window_;
  ZeroPoints zeros_;
  LeftSide<Dot> side_;
};

}  // namespace weft::detail::inline WEFT_ISA

// Exact products of quantized operands, each less its zero point.

namespace weft {
namespace detail::inline WEFT_ISA {

inline void check_zero_point_count(std::string_view where, const Dims& zero_point, Index wanted,
                                   std::string_view each) {
  if (zero_point.size() == 1 && !may_equal(zero_point[0], 1) && !may_equal(zero_point[0], wanted)) {
    fail(where, "the zero point has ", zero_point[0], " values, but needs 1, or ", wanted, ": one for each ", each);
  }
}

inline void check_narrow_sums(std::string_view where, DType a, DType b, Index depth) {
  if (needs_wide_sums(a, b, depth)) {
    fail(where, "sums of ", depth, " products of ", a, " and ", b, " can overflow int32; ask for int64 sums");
  }
}

/// The products in each sum of a convolution.
constexpr Index conv_depth(const Dims& w) {
  return all_static(w.part(1, w.size())) ? w.part(1, w.size()).product() : dyn;
}

/// Its operands are bytes: a, b, a's one zero point, and b's one or one for each column.
template <class Dot = simd::ByteDot>
struct ByteMatmul : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "byte_matmul";

  static constexpr DType type(auto... /*operands*/) { return DType::int32; }
  static constexpr Dims extents(const Dims& a, const Dims& b, const auto&... /*zero_points*/) {
    return Matmul::extents(a, b);
  }

  static Dims shape(const Dims& a, const Dims& b, const Dims& /*a_zero*/, const Dims& b_zero) {
    const Dims result = Matmul::shape(a, b);
    check_zero_point_count("integer_matmul", b_zero, b.size() > 1 ? b.back() : 1, "column");
    check_narrow_sums("integer_matmul", DType::uint8, DType::int8, a.back());
    return result;
  }

  template <class T>
  static void run(const Target& target, const Array& a, const Array& b, const Array& a_zero, const Array& b_zero) {
    DotProduct<Dot>::run(target, a, b, a_zero, b_zero);
  }
};

/// Its operands are bytes: x, w, x's one zero point, and w's one or one for each filter.
template <Format Channels, class Dot>
struct DotConvOf : Conv<Channels> {
  static constexpr std::string_view name = "byte_conv";

  static constexpr DType type(auto... /*operands*/) { return DType::int32; }

  Dims shape(const Dims& x, const Dims& w, const Dims& /*x_zero*/, const Dims& w_zero) const {
    const Dims result = Conv<Channels>::shape(x, w);
    check_zero_point_count("integer_conv", w_zero, w[0], "filter");
    check_narrow_sums("integer_conv", DType::uint8, DType::int8, conv_depth(w));
    return result;
  }

  template <class T>
  void run(const Target& target, const Array& x, const Array& w, const Array& x_zero, const Array& w_zero) const {
    DotConv<Dot>::run(target, x, w, x_zero, w_zero, this->window(x.shape(), w.shape()), this->options.groups);
  }
};

template <Format Channels>
using ByteConv = DotConvOf<Channels, simd::ByteDot>;

/// What the operands of both products must be. It explains itself if they are not.
template <class Sum, class A, class B, class AZero, class BZero>
constexpr bool check_integer_product() {
  constexpr DType a = dtype_v<value_t<A>>;
  constexpr DType b = dtype_v<value_t<B>>;
  if constexpr (AnyInvalid<A, B, AZero, BZero>) {
    return false;
  } else if constexpr (!is_narrow_integer(a) || !is_narrow_integer(b)) {
    static_assert(never<A>, "weft: an integer product takes integers of 8 or 16 bits; convert with weft::quantize<T>");
    return false;
  } else if constexpr (!is_zero_point_for<AZero, value_t<A>>() || !is_zero_point_for<BZero, value_t<B>>() ||
                       operand_extents<AZero>.size() > 0 || operand_extents<BZero>.size() > 1) {
    static_assert(
        never<A>,
        "weft: a zero point does not fit; give an integer, or a tensor of its operand's type that has rank 0, "
        "or for the second operand rank 1");
    return false;
  } else if constexpr (dtype_v<Sum> != DType::int64 && (dtype_v<Sum> != DType::int32 || needs_wide_sums(a, b, dyn))) {
    static_assert(never<A>, "weft: that type cannot hold the sums; ask for std::int64_t, or for bytes std::int32_t");
    return false;
  } else {
    return true;
  }
}

template <class Sum, class A, class B>
using SumOrDefault = std::conditional_t<
    !std::is_void_v<Sum>, Sum,
    std::conditional_t<needs_wide_sums(dtype_v<value_t<A>>, dtype_v<value_t<B>>, dyn), std::int64_t, std::int32_t>>;

template <class X, class Zero>
decltype(auto) zero_point_tensor(std::string_view where, Zero&& zero_point) {
  if constexpr (Number<Zero>) {
    return weft::full<value_t<X>>(Shape<0>{}, checked_number<value_t<X>>(where, zero_point));
  } else {
    return std::forward<Zero>(zero_point);
  }
}

template <class X, class Zero>
auto centred(std::string_view where, X&& x, Zero&& zero_point) {
  return weft::cast<std::int64_t>(std::forward<X>(x)) -
         checked_zero_point<value_t<X>>(where, std::forward<Zero>(zero_point));
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `matmul(a - a_zero, b - b_zero)`, exactly, for integers of 8 or 16 bits. `b_zero` may have a value for each column.
/// Bytes add up in int32 unless `Sum` is int64, and it is an error if they could overflow that.
template <class Sum = void, Expr A, Expr B, Operand AZero, Operand BZero>
auto integer_matmul(A&& a, B&& b, AZero&& a_zero, BZero&& b_zero) {
  using Used = detail::SumOrDefault<Sum, A, B>;
  constexpr std::string_view name = "integer_matmul";
  if constexpr (!detail::check_integer_product<Used, A, B, AZero, BZero>()) {
    return Invalid{};
  } else if constexpr (detail::AnyInvalid<decltype(weft::matmul(a, b))>) {
    return Invalid{};
  } else if constexpr (dtype_v<Used> == DType::int32) {
    return detail::make_node(detail::ByteMatmul<>{}, std::forward<A>(a), std::forward<B>(b),
                             detail::zero_point_tensor<A>(name, std::forward<AZero>(a_zero)),
                             detail::zero_point_tensor<B>(name, std::forward<BZero>(b_zero)));
  } else {
    if constexpr (Expr<BZero>) {
      detail::check_zero_point_count(name, b_zero.shape(), rank_v<B> > 1 ? Dims(b.shape()).back() : 1, "column");
    }
    return weft::matmul(detail::centred(name, std::forward<A>(a), std::forward<AZero>(a_zero)),
                        detail::centred(name, std::forward<B>(b), std::forward<BZero>(b_zero)));
  }
}

/// `conv(x - x_zero, w - w_zero)` in the same way, so the padding stands for `x_zero`. `w_zero` may have a value for
/// each filter.
template <Format Channels = channels_first, class Sum = void, Expr X, Expr W, Operand XZero, Operand WZero>
auto integer_conv(X&& x, W&& w, XZero&& x_zero, WZero&& w_zero, const ConvOptions& options = {}) {
  using Used = detail::SumOrDefault<Sum, X, W>;
  constexpr std::string_view name = "integer_conv";
  if constexpr (!detail::check_integer_product<Used, X, W, XZero, WZero>()) {
    return Invalid{};
  } else if constexpr (detail::AnyInvalid<decltype(weft::conv<Channels>(x, w))>) {
    return Invalid{};
  } else if constexpr (dtype_v<Used> == DType::int32) {
    return detail::make_node(detail::ByteConv<Channels>{{{}, options}}, std::forward<X>(x), std::forward<W>(w),
                             detail::zero_point_tensor<X>(name, std::forward<XZero>(x_zero)),
                             detail::zero_point_tensor<W>(name, std::forward<WZero>(w_zero)));
  } else {
    auto for_each_filter = detail::along_axis(name, std::forward<WZero>(w_zero), w.shape(), 0);
    return weft::conv<Channels>(detail::centred(name, std::forward<X>(x), std::forward<XZero>(x_zero)),
                                detail::centred(name, std::forward<W>(w), std::move(for_each_filter)), options);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/ops/activations.hpp

#include <cstddef>
#include <string_view>
#include <utility>


namespace weft {

struct GeluOptions {
  bool tanh_approx = false;
};

struct EluOptions {
  double alpha = 1;
  double scale = 1;
  double input_scale = 1;
};

struct SoftplusOptions {
  double beta = 1;
  double threshold = 20;  ///< the result is x itself where `beta * x` is above it
};

namespace detail::inline WEFT_ISA {

/// The sign rule of x times a factor in [0, 1].
struct Gated : Elementwise {
  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign | Sign::zero, x.sign_bit_clear}; }
};

struct Gelu : Gated {
  static constexpr std::string_view name = "gelu";
  static constexpr int cost = 9;
  bool tanh_approx;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    if (!tanh_approx) return x * simd::normal_cdf(x);
    constexpr double slope = 1.5957691216057308;  // 2 sqrt(2 / pi), since (1 + tanh u) / 2 is sigmoid(2 u)
    return x * simd::sigmoid(x * simd::polynomial(x * x, slope, 0.044715 * slope));
  }
  void fields(auto& field) { field("tanh_approx", tanh_approx); }
  bool operator==(const Gelu&) const = default;
};

struct Silu : Gated {
  static constexpr std::string_view name = "silu";
  static constexpr int cost = 8;
  WEFT_INLINE auto operator()(auto x) const { return x * simd::sigmoid(x); }
};

struct HardSigmoid : Elementwise {
  static constexpr std::string_view name = "hardsigmoid";
  static constexpr int cost = 2;
  static constexpr Signs sign(DType /*type*/, Signs /*x*/) { return {Sign::non_negative, true}; }

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    return simd::at_most(simd::at_least(x + simd::like<P>(3), P{}), simd::like<P>(6)) * simd::like<P>(1.0 / 6);
  }
};

struct HardSwish : Gated {
  static constexpr std::string_view name = "hardswish";
  static constexpr int cost = 3;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    constexpr double slope = 0.16666666666666669;  // 1/6 rounded up, so that the gate is shut at -3
    return x * simd::at_most(simd::at_least(simd::polynomial(x, 0.5, slope), P{}), simd::like<P>(1));
  }
};

struct Elu : Elementwise {
  static constexpr std::string_view name = "elu";
  static constexpr int cost = 10;
  double alpha = EluOptions{}.alpha;
  double scale = EluOptions{}.scale;
  double input_scale = EluOptions{}.input_scale;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P negative = simd::expm1(x * simd::like<P>(input_scale)) * simd::like<P>(scale * alpha);
    return simd::select(x < P{}, negative, x * simd::like<P>(scale));
  }
  void fields(auto& field) {
    field("alpha", alpha);
    field("scale", scale);
    field("input_scale", input_scale);
  }
  bool operator==(const Elu&) const = default;
};

struct Softplus : Elementwise {
  static constexpr std::string_view name = "softplus";
  static constexpr int cost = 14;
  double beta = SoftplusOptions{}.beta;
  double threshold = SoftplusOptions{}.threshold;

  template <class P>
  WEFT_INLINE P operator()(P x) const {
    const P scaled = x * simd::like<P>(beta);
    return simd::select(scaled > simd::like<P>(threshold), x, simd::softplus(scaled) * simd::like<P>(1 / beta));
  }
  void fields(auto& field) {
    field("beta", beta);
    field("threshold", threshold);
  }
  bool operator==(const Softplus&) const = default;
};

/// Its operands are x and the slope below zero.
struct LeakyRelu : Elementwise {
  static constexpr std::string_view name = "leaky_relu";
  static constexpr int cost = 2;
  WEFT_INLINE auto operator()(auto x, auto slope) const { return simd::select(x > decltype(x){}, x, x * slope); }
};

/// Whether prelu's weight may hold one value, or one for each channel.
constexpr bool fits_channels(const Dims& x, const Dims& weight) {
  return weight.size() == 0 || may_equal(weight[0], 1) || (x.size() > 1 && may_equal(weight[0], x[1]));
}

/// The weight with axes added or dropped at its end, so that its first is axis 1 of an operand of rank `Rank`.
template <std::size_t Rank, class Weight>
WEFT_INLINE auto along_channels(Weight&& weight) {
  if constexpr (rank_v < Weight >> Rank) {
    return weft::squeeze(std::forward<Weight>(weight), 0);
  } else if constexpr (rank_v<Weight> == 0 || rank_v<Weight> + 1 >= Rank) {
    return hold(std::forward<Weight>(weight));
  } else {
    return along_channels<Rank>(hold(std::forward<Weight>(weight))(ellipsis, newaxis));
  }
}

/// An elementwise node whose first operand must be floating.
template <class Op, Expr X, class... More>
WEFT_INLINE auto make_activation(const Op& op, X&& x, More... more) {
  if constexpr (!AnyInvalid<X> && !is_floating(dtype_v<value_t<X>>)) {
    static_assert(never<Op>, "weft: this activation needs floating elements; convert them with weft::cast<float>");
    return Invalid{};
  } else {
    return elementwise(op, std::forward<X>(x), more...);
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `x / 2 * (1 + erf(x / sqrt(2)))`, or its approximation by tanh.
template <Expr X>
WEFT_INLINE auto gelu(X&& x, GeluOptions options = {}) {
  return detail::make_activation(detail::Gelu{{}, options.tanh_approx}, std::forward<X>(x));
}

/// `x * sigmoid(x)`.
template <Expr X>
WEFT_INLINE auto silu(X&& x) {
  return detail::make_activation(detail::Silu{}, std::forward<X>(x));
}

/// `clamp(x + 3, 0, 6) / 6`.
template <Expr X>
WEFT_INLINE auto hardsigmoid(X&& x) {
  return detail::make_activation(detail::HardSigmoid{}, std::forward<X>(x));
}

/// `x * hardsigmoid(x)`.
template <Expr X>
WEFT_INLINE auto hardswish(X&& x) {
  return detail::make_activation(detail::HardSwish{}, std::forward<X>(x));
}

/// `x < 0 ? scale * alpha * expm1(input_scale * x) : scale * x`.
template <Expr X>
WEFT_INLINE auto elu(X&& x, EluOptions options = {}) {
  return detail::make_activation(detail::Elu{{}, options.alpha, options.scale, options.input_scale},
                                 std::forward<X>(x));
}

/// `log(1 + exp(beta * x)) / beta`.
template <Expr X>
WEFT_INLINE auto softplus(X&& x, SoftplusOptions options = {}) {
  return detail::make_activation(detail::Softplus{{}, options.beta, options.threshold}, std::forward<X>(x));
}

/// `x > 0 ? x : alpha * x`.
template <Expr X>
WEFT_INLINE auto leaky_relu(X&& x, double alpha = 0.01) {
  return detail::make_activation(detail::LeakyRelu{}, std::forward<X>(x), alpha);
}

/// `x > 0 ? x : weight * x`, where the weight has one value, or one for each position on axis 1.
template <Expr X, Expr Weight>
auto prelu(X&& x, Weight&& weight) {
  if constexpr (detail::AnyInvalid<X, Weight>) {
    return Invalid{};
  } else if constexpr (!is_floating(dtype_v<value_t<X>>)) {
    return detail::make_activation(detail::LeakyRelu{}, std::forward<X>(x));
  } else if constexpr (rank_v<Weight> > 1 || !detail::fits_channels(extents_v<X>, extents_v<Weight>)) {
    static_assert(detail::never<X>,
                  "weft::prelu: the weight does not fit; give one value, or one for each channel on axis 1");
    return Invalid{};
  } else {
    if (!detail::fits_channels(x.shape(), weight.shape())) {
      detail::fail("prelu", "weight ", Dims(weight.shape()), " has neither one value nor one for each channel of ",
                   Dims(x.shape()));
    }
    return detail::elementwise(detail::LeakyRelu{}, std::forward<X>(x),
                               detail::along_channels<rank_v<X>>(std::forward<Weight>(weight)));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/eval/assign.hpp

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>


// ---- weft/eval/dense.hpp

#include <concepts>
#include <cstddef>
#include <cstdint>


// Short cuts for one small kernel on plain tensors, where planning would take longer than the work.

namespace weft::detail::inline WEFT_ISA {

/// More bytes than this might be worth a second thread.
inline constexpr Index dense_bytes = 64 * 1024;

/// Whether `x`, whose strides are not negative, lies outside the `count` elements at `out`.
template <class T, class X>
WEFT_INLINE bool lies_apart(const X& x, Index span, const T* out, Index count) {
  return reinterpret_cast<std::uintptr_t>(x.data() + span) <= reinterpret_cast<std::uintptr_t>(out) ||
         reinterpret_cast<std::uintptr_t>(out + count) <= reinterpret_cast<std::uintptr_t>(x.data());
}

/// An operator with `runs_dense` has `run_dense(out, shape, operands...)`, for contiguous operands apart from a small,
/// contiguous result that is not empty. It may decline by returning false before it writes.
template <class E>
inline constexpr bool runs_dense = false;
template <class Op, InMemory... Operands>
  requires(Op::runs_dense)
inline constexpr bool runs_dense<Node<Op, Operands...>> = true;

/// False if no short cut applies.
template <class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_dense(Destination& destination, const E& e) {
  if constexpr (std::same_as<T, value_t<E>> && rank_v<E> == rank_v<Destination> &&
                (runs_dense<E> || (IsStrided<E> && rank_v<E> == 2))) {
    T* out = destination.data();
    const Index count = destination.size();
    if (count == 0 || count > dense_bytes / Index{sizeof(T)} || !destination.is_contiguous() ||
        !same_shape(destination.shape(), e.shape())) {
      return false;
    }
    if constexpr (runs_dense<E>) {
      return e.operands.apply([&](const auto&... operands) WEFT_INLINE_LAMBDA {
        return ((operands.is_contiguous() && lies_apart(operands, count_of(operands.shape()), out, count)) && ...) &&
               e.op.run_dense(out, e.shape(), operands...);
      });
    } else {
      const auto [rows, cols] = e.shape();
      const auto [row_step, col_step] = e.strides();
      if (cols < simd::lanes<T> || row_step < 0 || col_step < 0 ||
          !lies_apart(e, (rows - 1) * row_step + (cols - 1) * col_step + 1, out, count)) {
        return false;
      }
      copy_block<T>({out, cols, 1}, {e.data(), row_step, col_step}, rows, cols);
      return true;
    }
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/flat.hpp

#include <cstddef>
#include <type_traits>


// ---- weft/eval/fused_loop.hpp

#include <bit>
#include <cstddef>
#include <utility>


// ---- weft/eval/bare_loop.hpp

#include <concepts>
#include <cstddef>
#include <utility>


// ---- weft/eval/terms.hpp

#include <bit>
#include <cstddef>
#include <utility>


// ---- weft/eval/invariant.hpp

#include <cstddef>


// ---- weft/rewrite/cost.hpp

#include <cstddef>


namespace weft::detail::inline WEFT_ISA {

/// Rough cycles for one vector of the elementwise operators at the top of a tree.
template <class E>
inline constexpr int formula_cost = 0;
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr int formula_cost<Node<Op, Operands...>> = (Op::cost + ... + formula_cost<Operands>);

/// A division and one more operation cost more than storing their result and loading it again.
inline constexpr int cost_worth_storing = 6;

/// Whether E is made of numbers and of reductions that keep their axes, so that some run-time extent is 1.
template <class E>
inline constexpr bool is_reduced_in_place = rank_v<E> == 0;
template <class Op, class... Operands>
inline constexpr bool is_reduced_in_place<Node<Op, Operands...>> =
    rank_v<Node<Op, Operands...>> == 0 ||
    (Op::kind == OpKind::reduction ? ((rank_v<Operands> == rank_v<Node<Op, Operands...>>)&&...)
                                   : Op::kind == OpKind::elementwise && (is_reduced_in_place<Operands> && ...));

}  // namespace weft::detail::inline WEFT_ISA

// Finds the costly parts of a formula that its types show to be broadcast, such as the root in `x / sqrt(variance)`.
// They are computed once at their own shape, and join the formula as inputs.

namespace weft::detail::inline WEFT_ISA {

constexpr bool surely_stretches(const Dims& from, const Dims& to) {
  bool stretches = false;
  for (std::size_t skip = 0; skip < to.size(); ++skip)
    stretches |= extent_from_end(from, skip) == 1 && to.back(skip) != 1;
  return stretches;
}

/// A division or anything dearer costs more than loading its result.
template <class Operand, class Parent>
concept InvariantIn = formula_cost<Operand>
>= 4 && !TakesAnyShape<Operand> &&
    (surely_stretches(extents_v<Operand>, extents_v<Parent>) ||
     (is_reduced_in_place<Operand> && !is_reduced_in_place<Parent>));

template <class E>
inline constexpr bool has_invariant = false;
template <class Op, class... Operands>
inline constexpr bool has_invariant<Node<Op, Operands...>> =
    ((InvariantIn<Operands, Node<Op, Operands...>> || has_invariant<Operands>) || ...);

}  // namespace weft::detail::inline WEFT_ISA

// The elementwise part of a tree, as the fused loop sees it. Terms know no rank, extent or ownership, so a formula is
// compiled once however it is used. Whatever is not elementwise becomes an input, numbered from left to right.

namespace weft::detail::inline WEFT_ISA {

/// Where a repeated input is spread out, so that the loop can load it like any other.
struct alignas(simd::vector_bytes) SplatRoom {
  std::byte bytes[simd::vector_bytes];
};

template <class T>
struct InputTerm {
  using Value = T;
  static constexpr std::size_t inputs = 1;
  static constexpr std::size_t element_sizes = sizeof(T);
  static constexpr std::size_t widest_lane = simd::lane_bytes<T>;
  static constexpr int cost = 2;

  const T* at;
  Index step;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* stream, SplatRoom* room, Index row) {
    at = reinterpret_cast<const T*>(stream->data + row * stream->row_bytes);
    step = N;
    if (stream->repeated) {
      using Stored = simd::Stored<T>;
      const Stored value = simd::load<Stored, 1>(reinterpret_cast<const Stored*>(at)).raw[0];
      simd::store(reinterpret_cast<Stored*>(room), simd::splat<Stored, N>(value));
      at = reinterpret_cast<const T*>(room);
      step = 0;
    }
  }

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count count) {
    const T* from = at;
    if constexpr (std::same_as<Count, simd::Whole>) at += step;
    return simd::load_elements<T, N>(from, count);
  }
};

/// Positions along an axis. They are an input like any other, but a stream without data means counting from 0.
struct CoordinateTerm : InputTerm<Index> {
  Index position;

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<Index, N> next(Count count) {
    if (at != nullptr) return InputTerm::next<N>(count);
    return simd::lane_numbers<Index, N>() + simd::splat<Index, N>(std::exchange(position, position + Index{N}));
  }
};

template <class T>
struct ScalarTerm {
  using Value = T;
  static constexpr std::size_t inputs = 0;
  static constexpr std::size_t element_sizes = 0;
  static constexpr std::size_t widest_lane = simd::lane_bytes<T>;
  static constexpr int cost = 0;

  decltype(Scalar<T>::value) value;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* /*streams*/, SplatRoom* /*rooms*/, Index /*row*/) {}

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count /*count*/) const {
    using Computed = decltype(value);
    return simd::from_stored<Computed>(simd::splat<simd::Stored<Computed>, N>(value));
  }
};

template <class Op, class Positions, class... Terms>
struct OperatorTermOf;

/// Cuts a long formula into parts, which the compiler prepares apart and joins only in the loop.
template <class Term>
struct SeamTerm : Term {
  template <std::size_t N>
  WEFT_INLINE_LATE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    Term::template start<N>(streams, rooms, row);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE_LATE auto next(Count count) {
    return Term::template next<N>(count);
  }
};

template <class Term>
inline constexpr std::size_t operators_above_seams = 0;
template <class Op, class Positions, class... Terms>
inline constexpr std::size_t operators_above_seams<OperatorTermOf<Op, Positions, Terms...>> =
    (1 + ... + operators_above_seams<Terms>);

template <class Term>
inline constexpr bool has_seam = false;
template <class Term>
inline constexpr bool has_seam<SeamTerm<Term>> = true;
template <class Op, class Positions, class... Terms>
inline constexpr bool has_seam<OperatorTermOf<Op, Positions, Terms...>> = (has_seam<Terms> || ...);

template <class Op, std::size_t... Position, class... Terms>
struct OperatorTermOf<Op, std::index_sequence<Position...>, Terms...> : Slot<Position, Terms>... {
  using Operation = Op;
  using Call = Signature<Op, typename Terms::Value...>;
  using Value = typename Call::Result;
  static constexpr std::size_t inputs = (Terms::inputs + ...);
  static constexpr std::size_t element_sizes = (Terms::element_sizes | ...);
  static constexpr std::size_t widest_lane = std::bit_floor((Terms::widest_lane | ... | Call::widest_lane));
  static constexpr int cost = (Terms::cost + ... + Op::cost);

  template <std::size_t Operand>
  static constexpr std::size_t inputs_before = ((Position < Operand ? Terms::inputs : 0) + ...);

  /// Terms are copied for each row, which a user's function with a table in it must not be.
  [[no_unique_address]] std::conditional_t<std::is_trivially_copyable_v<Op> && sizeof(Op) <= 64, Op, const Op&> op;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    (Slot<Position, Terms>::value.template start<N>(streams + inputs_before<Position>, rooms + inputs_before<Position>,
                                                    row),
     ...);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE auto next(Count count) {
    return Call::apply(op, std::index_sequence<Position...>{}, simd::lanes_in<N>(count),
                       Slot<Position, Terms>::value.template next<N>(count)...);
  }
};

template <class Op, class... Terms>
using OperatorTerm = OperatorTermOf<Op, std::index_sequence_for<Terms...>, Terms...>;

/// `Parent` is the elementwise node whose operand E is, if any.
template <class E, class Parent = E>
WEFT_INLINE auto term_of(const E& e) {
  if constexpr (IsScalar<E>) {
    return ScalarTerm<value_t<E>>{e.value};
  } else if constexpr (NodeOf<E, OpKind::elementwise> && !InvariantIn<E, Parent>) {
    return e.operands.apply([&]<class... Operands>(const Operands&... operands) WEFT_INLINE_LAMBDA {
      using Term = OperatorTerm<typename E::Operation, decltype(term_of<Operands, E>(operands))...>;
      if constexpr (operators_above_seams<Term> <= most_inlined_operators || std::same_as<E, Parent>) {
        return Term{{term_of<Operands, E>(operands)}..., e.op};
      } else {
        return SeamTerm<Term>{{{term_of<Operands, E>(operands)}..., e.op}};
      }
    });
  } else if constexpr (NodeOf<E, OpKind::view>) {  // it rearranges the inputs below it instead
    return term_of(slot<0>(e.operands));
  } else if constexpr (TakesAnyShape<E>) {
    return CoordinateTerm{{nullptr, 0}, 0};
  } else {
    return InputTerm<value_t<E>>{nullptr, 0};
  }
}

template <class E, class Parent = E>
using TermOf = decltype(term_of<E, Parent>(std::declval<const E&>()));

}  // namespace weft::detail::inline WEFT_ISA

// clang cannot optimise one function of a debug build, and there each pack that is passed or returned is copied through
// memory. Plain arithmetic on one floating type needs none of what packs add, so it runs on the vectors inside them.

namespace weft::detail::inline WEFT_ISA {

template <class T, class Term>
inline constexpr bool is_bare_term = std::same_as<Term, InputTerm<T>> || std::same_as<Term, ScalarTerm<T>>;
template <class T, class Op, class Positions, class... Terms>
inline constexpr bool is_bare_term<T, OperatorTermOf<Op, Positions, Terms...>> = Op::is_bare &&
                                                                                 (is_bare_term<T, Terms> && ...);

/// Whether the formula's whole vectors take `BareLoop`. Where an optimiser runs, it would fuse products with sums.
template <class T, class Term>
inline constexpr bool runs_bare = !optimises_loops && std::floating_point<T> && is_bare_term<T, Term>;

template <class T>
struct BareLoop {
  using Vector = typename simd::Pack<T>::Raw;
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Vector lanes;
  };

  /// Writes the whole vectors of a row whose term has been started, and returns how many elements that is.
  template <class Term>
  WEFT_INLINE static Index run(Term& term, T* out, Index cols) {
    const Index whole = cols - cols % simd::lanes<T>;
    for (const T* end = out + whole; out != end; out += simd::lanes<T>) {
      reinterpret_cast<Unaligned*>(out)->lanes = next(term);
    }
    return whole;
  }

 private:
  WEFT_INLINE static Vector next(InputTerm<T>& term) {
    const T* from = term.at;
    term.at += term.step;
    return reinterpret_cast<const Unaligned*>(from)->lanes;
  }

  WEFT_INLINE static Vector next(const ScalarTerm<T>& term) { return term.value - Vector{}; }

  template <class Op, std::size_t... Position, class... Terms>
  WEFT_INLINE static Vector next(OperatorTermOf<Op, std::index_sequence<Position...>, Terms...>& term) {
    return term.op(next(static_cast<Slot<Position, Terms>&>(term).value)...);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// The fused loop of a formula that stores elements of type T.
template <class T, class Term>
struct FusedLoop {
  using Value = typename Term::Value;
  static constexpr std::size_t n =
      simd::vector_bytes / std::bit_floor(Term::widest_lane | simd::conversion_bytes<T, Value>);
  static constexpr double cycles = (Term::cost + 2.0) / n;

  /// In a formula this light, the loads and the call are a large part of the time, so extra copies of its loop pay.
  static constexpr bool is_light = Term::cost <= 16;

  /// Three vectors hold whole pixels or points of 2, 3 or 4 values, and so one period of what is applied to each.
  static constexpr Index held_cols = is_light && Term::inputs > 1 && Term::inputs <= 3 &&
                                             std::has_single_bit(Term::element_sizes)
                                         ? 3 * n
                                         : 0;

  /// With `Unrolled`, four vectors a turn, for a loop so light that its branch would set the pace.
  template <bool Unrolled = false>
  WEFT_INLINE static void run_row(Term term, const Stream* inputs, Index row, T* out, Index cols) {
    SplatRoom rooms[Term::inputs + 1];
    term.template start<n>(inputs, rooms, row);
    if constexpr (runs_bare<T, Term>) {
      const Index done = BareLoop<T>::run(term, out, cols);
      out += done;
      cols -= done;
    } else if constexpr (Unrolled) {
      // All four are read first, or a load may wait for a store that merely shares its place in a page.
      for (; cols >= Index{4 * n}; cols -= Index{4 * n}, out += 4 * n) {
        const auto next = [&]() WEFT_INLINE_LAMBDA {
          return simd::to_stored<T>(simd::convert<T, Value>(term.template next<n>(simd::Whole{})));
        };
        decltype(next()) values[] = {next(), next(), next(), next()};
        WEFT_UNROLL
        for (std::size_t turn = 0; turn < 4; ++turn)
          simd::store(reinterpret_cast<simd::Stored<T>*>(out) + turn * n, values[turn]);
      }
    }
    for (; cols >= Index{n}; cols -= Index{n}, out += n) {
      simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(simd::Whole{})));
    }
    if (cols > 0) simd::store_elements(out, simd::convert<T, Value>(term.template next<n>(cols)), cols);
  }

  /// False unless the first input and the output are dense and each other repeats one row.
  WEFT_INLINE static bool run_holding(const Term& term, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                      Index rows) {
    using Lane = simd::UnsignedOfSize<Term::element_sizes>;
    constexpr Index row_bytes = held_cols * sizeof(Lane);
    if (inputs[0].row_bytes != row_bytes || out_row_bytes != held_cols * sizeof(T)) return false;
    simd::Pack<Lane, n> held[3][Term::inputs];
    WEFT_UNROLL
    for (std::size_t input = 0; input < Term::inputs; ++input) {
      if (inputs[input].repeated || (input > 0 && inputs[input].row_bytes != 0)) return false;
      WEFT_UNROLL
      for (std::size_t part = 0; part < 3; ++part) {
        held[part][input] = simd::load<Lane, n>(reinterpret_cast<const Lane*>(inputs[input].data) + part * n);
      }
    }
    const std::byte* first = inputs[0].data;
    for (Index row = 0; row < rows; ++row) {
      WEFT_UNROLL
      for (std::size_t part = 0; part < 3; ++part) {
        Stream streams[Term::inputs] = {{first + part * n * sizeof(Lane), row_bytes, false}};
        WEFT_UNROLL
        for (std::size_t input = 1; input < Term::inputs; ++input)
          streams[input].data = reinterpret_cast<const std::byte*>(&held[part][input]);
        run_row(term, streams, row, reinterpret_cast<T*>(out) + row * held_cols + part * n, n);
      }
    }
    return true;
  }

  [[gnu::flatten]] WEFT_NOINLINE WEFT_ALWAYS_OPTIMISED static void run_seamless(Term term, const Stream* inputs,
                                                                                std::byte* out, Index out_row_bytes,
                                                                                Index rows, Index cols) {
    for (Index row = 0; row < rows; ++row)
      run_row(term, inputs, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
  }

  WEFT_NOINLINE WEFT_ALWAYS_OPTIMISED static void run(const void* state, const Stream* inputs, std::byte* out,
                                                      Index out_row_bytes, Index rows, Index cols) {
    const Term term = *static_cast<const Term*>(state);  // a local copy stays in registers
    const auto run_rows = [&](const Stream* streams) WEFT_INLINE_LAMBDA {
      for (Index row = 0; row < rows; ++row)
        run_row(term, streams, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
    };
    // Knowing which inputs repeat keeps those in registers, and lets the others share one index.
    const auto run_if = [&](bool later_inputs_repeat) WEFT_INLINE_LAMBDA {
      Stream known[Term::inputs + 1];
      bool matches = true;
      WEFT_UNROLL
      for (std::size_t input = 0; input != Term::inputs; ++input) {
        known[input] = {inputs[input].data, inputs[input].row_bytes, later_inputs_repeat && input > 0};
        matches &= inputs[input].repeated == known[input].repeated;
      }
      if (matches) run_rows(known);
      return matches;
    };
    if constexpr (held_cols > 0) {
      if (cols == held_cols && run_holding(term, inputs, out, out_row_bytes, rows)) return;
    }
    if constexpr (is_light && Term::inputs > 1 && optimises_loops) {
      if (run_if(false) || run_if(true)) return;
    }
    if constexpr (has_seam<Term>) {
      run_seamless(term, inputs, out, out_row_bytes, rows, cols);
    } else {
      run_rows(inputs);
    }
  }

  /// Like `run`, with no extra copies of the loop.
  WEFT_ALWAYS_OPTIMISED static void run_plainly(const void* state, const Stream* inputs, std::byte* out,
                                                Index out_row_bytes, Index rows, Index cols) {
    run_seamless(*static_cast<const Term*>(state), inputs, out, out_row_bytes, rows, cols);
  }

  template <class Fold>
  WEFT_ALWAYS_OPTIMISED static void fold_each_row(const void* state, const Stream* inputs, std::byte* out,
                                                  Index /*out_row_bytes*/, Index rows, Index cols) {
    Term term = *static_cast<const Term*>(state);
    const Fold fold;
    const auto identity = simd::splat<T, n>(Fold::template identity<T>);
    for (Index row = 0; row < rows; ++row) {
      SplatRoom rooms[Term::inputs + 1];
      term.template start<n>(inputs, rooms, row);
      auto total = identity;
      // Two chains take turns, and start afresh every 64 terms, which bounds the rounding error.
      for (Index left = cols / Index{n}; left > 0; left -= 128) {
        auto chain = identity;
        auto other = identity;
        Index step = lesser(left, 128);
        if constexpr (is_light) {
          const auto next = [&]() WEFT_INLINE_LAMBDA { return term.template next<n>(simd::Whole{}); };
          for (; step >= 4; step -= 4) {
            const decltype(next()) values[] = {next(), next(), next(), next()};
            chain = fold(chain, fold(values[0], values[1]));
            other = fold(other, fold(values[2], values[3]));
          }
        }
        for (; step > 0; --step) {
          chain = std::exchange(other, fold(chain, term.template next<n>(simd::Whole{})));
        }
        total = fold(total, fold(chain, other));
      }
      const Index tail = cols % Index{n};
      if (tail > 0) total = fold(total, simd::keep_first(term.template next<n>(tail), tail, identity));
      reinterpret_cast<T*>(out)[row] = simd::fold_lanes(total, fold);
    }
  }
};

/// `term` must outlive the formula.
template <class T, class Term>
WEFT_INLINE Formula formula_of(const Term& term) {
  if constexpr (std::same_as<Term, InputTerm<T>>) {
    return identity_formula<T>;
  } else {
    return {FusedLoop<T, Term>::run, &term, &copiers_for<Term::element_sizes | sizeof(T)>, FusedLoop<T, Term>::cycles,
            FusedLoop<T, Term>::held_cols};
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// Short cuts for formulas over contiguous tensors, which go straight to their loop.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_one_value = all_static(extents_v<E>) && extents_v<E>.product() == 1;

/// Points `stream` at each input of an elementwise tree. False unless each is one value, or is contiguous, as large as
/// the destination, and either apart from it or the very same elements.
template <class T, class E>
WEFT_INLINE bool open_flat(const E& e, Stream*& stream, const T* out, Index count) {
  if constexpr (IsNode<E>) {
    return e.operands.apply([&](const auto&... operands)
                                WEFT_INLINE_LAMBDA { return (open_flat(operands, stream, out, count) && ...); });
  } else if constexpr (IsScalar<E>) {
    return true;
  } else if constexpr (TakesAnyShape<E>) {  // only for a destination of one axis
    *stream++ = {nullptr, 0, false};
    return is_axis(E::axis, 1);
  } else {
    // A repeated value is read before anything is written.
    *stream++ = {reinterpret_cast<const std::byte*>(e.data()), 0, is_one_value<E>};
    const bool in_place = static_cast<const void*>(e.data()) == out && sizeof(value_t<E>) == sizeof(T);
    return is_one_value<E> ||
           (count_of(e.shape()) == count && e.is_contiguous() && (in_place || lies_apart(e, count, out, count)));
  }
}

/// The common case, in one call of the fused loop and with no planning. False if it does not apply. Unless it `Runs`,
/// it only tells.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_flat(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Fused = FusedLoop<T, std::remove_const_t<decltype(term)>>;
  Stream streams[decltype(term)::inputs + 1];
  Stream* next = streams;
  const Index count = destination.size();
  if (threads_for(static_cast<double>(count) * Fused::cycles) > 1 || !destination.is_contiguous() ||
      !open_flat(e, next, destination.data(), count))
    return false;
  if constexpr (!Runs) {
    return true;
  } else if constexpr (Fused::is_light && is_optimised) {
    Fused::template run_row<(decltype(term)::cost <= 5)>(term, streams, 0, destination.data(), count);
  } else {
    Fused::run(&term, streams, reinterpret_cast<std::byte*>(destination.data()), 0, 1, count);
  }
  return true;
}

/// Whether E's first input has rank `Rank` and every other has rank 1, as in scaling the channels of an image.
template <class E, std::size_t Rank, bool First = true>
constexpr bool has_channel_inputs() {
  if constexpr (IsNode<E>) {
    return []<class Op, class Head, class... Tail>(const Node<Op, Head, Tail...>* /*node*/) {
      return has_channel_inputs<Head, Rank, First>() && (has_channel_inputs<Tail, Rank, false>() && ...);
    }(static_cast<const E*>(nullptr));
  } else {
    return First ? InMemory<E> && rank_v<E> == Rank && !is_one_value<E> : IsScalar<E> || rank_v<E> == 1;
  }
}

/// Like `open_flat`, but each input after the first is one row of `cols`, which is repeated to fill its `rows` entry.
template <std::size_t Bytes, class T, class E>
WEFT_INLINE bool open_channels(const E& e, Stream*& stream, std::byte (*&rows)[Bytes], const T* out, Index count,
                               Index cols) {
  if constexpr (IsNode<E>) {
    return e.operands.apply([&](const auto&... operands) WEFT_INLINE_LAMBDA {
      return (open_channels(operands, stream, rows, out, count, cols) && ...);
    });
  } else if constexpr (rank_v<E> != 1) {
    return open_flat(e, stream, out, count);
  } else {
    if (e.shape()[0] != cols) return false;
    const Index step = e.strides()[0];
    auto* values = reinterpret_cast<value_t<E>*>(*rows++);
    for (Index at = 0, col = 0; at < Index{Bytes / sizeof(*values)}; ++at, col = col + 1 == cols ? 0 : col + 1) {
      values[at] = e.data()[col * step];
    }
    *stream++ = {reinterpret_cast<const std::byte*>(values), 0, false};
    return true;
  }
}

/// A light formula over short rows, such as pixels, with no planning. False if it does not apply.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_channels(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Term = std::remove_const_t<decltype(term)>;
  using Fused = FusedLoop<T, Term>;
  if constexpr (Fused::held_cols > 0 && rank_v < Destination >> 1 && has_channel_inputs<E, rank_v<Destination>>()) {
    constexpr Index length = Fused::held_cols;
    constexpr std::size_t bytes = length * Term::element_sizes;
    const Index count = destination.size();
    const Index cols = destination.shape().back();
    if (cols < 2 || cols > length || length % cols != 0 || threads_for(static_cast<double>(count) * Fused::cycles) > 1)
      return false;
    alignas(cache_line) std::byte rows[Term::inputs - 1][bytes];
    Stream streams[Term::inputs];
    Stream* stream = streams;
    auto* row = rows;
    if (!destination.is_contiguous() || !open_channels(e, stream, row, destination.data(), count, cols)) return false;
    if (!Runs) return true;
    auto* out = reinterpret_cast<std::byte*>(destination.data());
    streams[0].row_bytes = bytes;
    if (count >= length) Fused::run(&term, streams, out, length * sizeof(T), count / length, length);
    streams[0].data += count / length * Index{bytes};
    Fused::run(&term, streams, out + count / length * length * Index{sizeof(T)}, 0, 1, count % length);
    return true;
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/lower.hpp

#include <cstddef>
#include <optional>


// ---- weft/eval/late_invariant.hpp

#include <concepts>
#include <cstddef>


// ---- weft/rewrite/markers.hpp

#include <cstddef>
#include <string_view>
#include <utility>


// The operators that only rewrites make. None changes a value.

namespace weft::detail::inline WEFT_ISA {

/// Gives what is left of a node that node's type and shape.
template <class T, class StaticExtents, std::size_t Rank>
struct Stretch : Elementwise {
  static constexpr std::string_view name = "stretch";
  static constexpr int cost = 0;
  static constexpr DType input(DType /*promoted*/) { return dtype_v<T>; }
  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& /*x*/) { return dims_of<StaticExtents, Rank>; }
  WEFT_INLINE auto operator()(auto x) const { return x; }
};

template <class E>
inline constexpr bool is_stretch = false;
template <class T, class StaticExtents, std::size_t Rank, class X>
inline constexpr bool is_stretch<Node<Stretch<T, StaticExtents, Rank>, X>> = true;

/// `x` in the place of `e`.
template <class E, class X>
WEFT_INLINE auto stretched_like(const E& e, X x) {
  auto node = node_of_held(Stretch<value_t<E>, StaticExtentsOf<E>, rank_v<E>>{}, std::move(x));
  node.sizes = e.sizes;
  return node;
}

/// Keeps the signs that were known of the node which Op replaces.
template <class Op, Sign Known>
struct WithSign : Op {
  static constexpr Signs sign(DType /*type*/, auto... /*operands*/) { return Known; }
};

/// Computes its operand at its own shape, apart from the formula around it. With `Shared`, equal ones run once.
template <bool Shared>
struct Separate : Operator {
  static constexpr OpKind kind = OpKind::reshape;
  static constexpr std::string_view name = "separate";

  static constexpr Signs sign(DType /*type*/, Signs x) { return x; }
  static constexpr Dims extents(const Dims& x) { return x; }
  static Dims shape(const Dims& x) { return x; }
  bool operator==(const Separate&) const = default;
};

}  // namespace weft::detail::inline WEFT_ISA

// Only the shapes can tell whether `exp(column)` is broadcast in `exp(column) * matrix`. If it is, it is computed first
// and takes its tensor's place among the inputs, and a second form of the formula runs, which has a switch around each
// such part. Switches in the usual loop would cost it a tenth of its speed.

namespace weft::detail::inline WEFT_ISA {

/// Whether E is a floating formula of numbers and one tensor, with that tensor's type and shape.
template <class E>
inline constexpr bool is_function_of_one = InMemory<E>&& std::floating_point<value_t<E>>;
template <class Op, class... Operands>
inline constexpr bool is_function_of_one<Node<Op, Operands...>> =
    Op::kind == OpKind::elementwise && ((IsScalar<Operands> ? 0 : 1) + ...) == 1 &&
    !is_stretch<Node<Op, Operands...>> &&
    ((is_function_of_one<Operands> && std::same_as<value_t<Operands>, value_t<Node<Op, Operands...>>>) || ...);

template <class Operand, class Parent>
concept MayBeInvariantIn = (formula_cost<Operand> >= cost_worth_storing) && is_function_of_one<Operand> &&
                           !is_function_of_one<Parent> && !all_static(extents_v<Operand>) &&
                           !InvariantIn<Operand, Parent>;

template <class E, class Parent = E>
inline constexpr bool has_switch = false;
template <class Op, class... Operands, class Parent>
  requires(Op::kind == OpKind::elementwise && !InvariantIn<Node<Op, Operands...>, Parent>)
inline constexpr bool has_switch<Node<Op, Operands...>, Parent> =
    (((rank_v<Operands> != 0 ? 1 : 0) + ...) > 1 && (MayBeInvariantIn<Operands, Node<Op, Operands...>> || ...)) ||
    (has_switch<Operands, Node<Op, Operands...>> || ...);

/// A second form of a long formula would cost more to compile than it is likely to gain.
template <class E>
concept HasLateInvariant = has_switch<E> && !has_seam<TermOf<E>>;

/// A formula of one input, or just that input if it holds the formula's values already.
template <class Term>
struct SwitchedTerm : Term {
  bool is_computed;
  InputTerm<typename Term::Value> computed;

  template <std::size_t N>
  WEFT_INLINE void start(const Stream* streams, SplatRoom* rooms, Index row) {
    Term::template start<N>(streams, rooms, row);
    computed.template start<N>(streams, rooms, row);
  }

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<typename Term::Value, N> next(Count count) {
    return is_computed ? computed.template next<N>(count) : Term::template next<N>(count);
  }
};

/// A formula with only its general loop.
template <class T, class Term>
Formula plain_formula_of(const Term& term) {
  using Fused = FusedLoop<T, Term>;
  return {Fused::run_plainly, &term, &copiers_for<Term::element_sizes | sizeof(T)>, Fused::cycles};
}

/// Computing a part first takes about as long as this many cycles of the loop.
inline constexpr double cycles_to_hoist = 256;

template <class E>
bool pays_to_hoist(Index own_size, Index broadcast_size) {
  return static_cast<double>(broadcast_size - own_size) * formula_cost<E> >= cycles_to_hoist * simd::lanes<value_t<E>>;
}

/// Like `term_of`, with the switches. It calls `compute(node, formula, input)` for each part that pays, and
/// moves `input` past E's inputs. The root is its own parent.
template <class E, class Parent, class Compute>
auto switched_term_of(const E& e, const Parent& parent, Array*& input, const Compute& compute) {
  if constexpr (MayBeInvariantIn<E, Parent>) {
    const auto term = term_of(e);
    const bool is_hoisted = pays_to_hoist<E>(e.size(), parent.size());
    if (is_hoisted) compute(&e, plain_formula_of<value_t<E>>(term), *input);
    ++input;
    return SwitchedTerm<TermOf<E>>{term, is_hoisted, {nullptr, 0}};
  } else if constexpr (has_switch<E, Parent>) {
    return e.operands.apply([&](const auto&... operands) {
      using Term = OperatorTerm<typename E::Operation, decltype(switched_term_of(operands, e, input, compute))...>;
      return Term{{switched_term_of(operands, e, input, compute)}..., e.op};
    });
  } else {
    input += TermOf<E, Parent>::inputs;
    return term_of<E, Parent>(e);
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/row_fusion.hpp

#include <cstddef>
#include <optional>


// ---- weft/eval/row_program.hpp

#include <cstddef>
#include <new>
#include <span>


// ---- weft/eval/row_steps.hpp

#include <cstddef>


// What row fusion runs, and the blocks that it runs it on.

namespace weft::detail::inline WEFT_ISA {

/// A reduction's operator, without its type.
struct ReductionCalls {
  void (*run)(const void* op, const Array& out, const Dims& shape, const Source& source);
  const Reducer* reducer;
  /// Turns the states of `count` rows into their results, where they lie. Null if the reducer cannot.
  void (*finish_in_place)(const void* op, std::byte* states, Index count, Index terms);
};

template <class Op, class Input>
struct ReductionOf {
  using Rule = decltype(Op::rule);

  static void run(const void* op, const Array& out, const Dims& shape, const Source& source) {
    static_cast<const Op*>(op)->template run<Input>(out, shape, source);
  }

  static constexpr bool is_spread = requires(const Op& op, Input* results) { op.rule.finish(results, 0, 0); };

  /// The states of a fold are its totals, and those of a spread start with its deviations. They lie in whole vectors.
  /// The next step waits for these results, and would wait longer for a partial vector that was stored or gathered.
  static void finish_in_place([[maybe_unused]] const void* op, std::byte* states, Index count, Index terms) {
    [[maybe_unused]] auto* results = reinterpret_cast<Input*>(states);
    if constexpr (is_spread) {
      static_cast<const Op*>(op)->rule.finish(results, round_up(count, simd::lanes<Input>), terms);
    } else if constexpr (Rule::averages) {
      const auto divide = [=]<std::size_t N>() WEFT_INLINE_LAMBDA {
        const auto divisor = simd::splat<Input, N>(static_cast<Input>(terms));
        for (Index at = 0; at < count; at += N) simd::store(results + at, simd::load<Input, N>(results + at) / divisor);
      };
      count < simd::lanes<Input> ? divide.template operator()<1>() : divide.template operator()<simd::lanes<Input>>();
    }
  }

  static constexpr ReductionCalls calls = {run, &Rule::template Kernel<Input>::reducer,
                                           Op::folds_values || is_spread ? finish_in_place : nullptr};
};

/// Writes a source of some shape to `out`: as it is, or through a reduction.
struct RowStep {
  Array out;
  Dims shape;
  Source source;
  const ReductionCalls* reduction = nullptr;
  const void* op = nullptr;
  RowStep* next = nullptr;
};

/// A block is `rows` positions along one axis, one along each before it, and all along the others.
struct RowBlocks {
  /// Of the widest array, so that a block of the input and one of the result share L1.
  static constexpr Index most_bytes = 24 * 1024;

  std::size_t axis;
  Index rows = 0;
  Dims outer;  ///< the extents up to and including that axis
  Dims shape;  ///< of a block of the widest array

  /// No step reduces the first `leading` axes of `widest`, the largest shape of any. Blocks depend on shapes alone.
  RowBlocks(const Dims& widest, std::size_t leading, Index element_size) : axis(leading - 1), shape(widest) {
    while (axis > 0 && row_length(widest) * element_size * widest[axis] <= most_bytes) --axis;
    outer = widest.part(0, axis + 1);
    const Index fitting = greater(1, most_bytes / greater(1, row_length(widest) * element_size));
    // Some kernels take as many short rows together as a vector has lanes.
    const Index unit = fitting >= 16 ? 16 : 1;
    rows = even_block(outer.back(), fitting / unit * unit, unit);
    for (std::size_t before = 0; before <= axis; ++before) shape[before] = before == axis ? rows : 1;
  }

  Index count() const { return outer.part(0, axis).product() * ceil_div(outer.back(), rows); }
  Index row_length(const Dims& whole) const { return whole.part(axis + 1, whole.size()).product(); }
  /// Whether an array of this shape has a part for each block.
  bool cover(const Dims& whole) const { return whole.size() > axis && whole.part(0, axis + 1) == outer; }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/row_worker.hpp

#include <cstddef>
#include <new>
#include <span>


// ---- weft/rewrite/align_ranks.hpp

#include <cstddef>


// ---- weft/rewrite/rules/permutations.hpp

#include <cstddef>


// Orders and ranks. In an order, axis `i` of the result is axis `order[i]` of the operand.

namespace weft::detail::inline WEFT_ISA {

constexpr bool is_natural_order(const Dims& order) { return order == natural_order(order.size()); }

/// The one order that does `first` and then `second`.
constexpr Dims composed_order(const Dims& first, const Dims& second) { return permuted(first, second); }

constexpr bool orders_cancel(const Dims& first, const Dims& second) {
  return first.size() == second.size() && is_natural_order(composed_order(first, second));
}

/// `shape` with extents of 1 in front, as broadcasting sees it beside an operand of that rank.
constexpr Dims aligned_shape(const Dims& shape, std::size_t rank) {
  Dims aligned = Dims::filled(rank > shape.size() ? rank - shape.size() : 0, 1);
  for (const Index extent : shape) aligned.push_back(extent);
  return aligned;
}

/// The shape of an operand once a permutation of its elementwise user has moved onto it.
constexpr Dims lifted_shape(const Dims& shape, const Dims& order) {
  return permuted(aligned_shape(shape, order.size()), order);
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// The same elements with extents of 1 in front, up to `rank`. Axes of extent 1 get stride 0, as in a broadcast.
inline Array with_rank(const Array& array, std::size_t rank) {
  Array aligned = array;
  aligned.layout.shape = aligned.layout.strides = aligned_shape(array.shape(), rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    aligned.layout.strides[axis] = array.layout.broadcast_stride(axis, rank);
  }
  return aligned;
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

/// One thread's copy of the steps of row fusion, whose arrays it moves from block to block.
class RowWorker {
 public:
  /// The last step writes the destination. Each other writes an unbacked row-major array, which later ones read.
  RowWorker(Scratch& scratch, const RowBlocks& blocks, const RowStep* first, Formula::Run last_loop) : blocks_(blocks) {
    Index arrays = 0;
    for (const RowStep* step = first; step != nullptr; step = step->next) {
      arrays += 1 + static_cast<Index>(step->source.inputs.size());
    }
    end_ = steps_ = scratch.take<Step>(arrays);
    arrays_ = scratch.take<Array>(arrays);
    cursors_ = scratch.take<Cursor>(arrays);
    for (const RowStep* step = first; step != nullptr; step = step->next) add_step(scratch, *step);
    Step& last = end_[-1];
    if (last_loop != nullptr && last.streams != nullptr) last.source.formula.run = last_loop;
  }

  void run(Index block) {
    const Index rows = move_to(block);
    for (Step& step : std::span(steps_, end_)) {
      if (step.streams != nullptr) {
        run_streams(step, rows);
      } else if (step.recorded->reduction == nullptr) {
        map(step.arrays[0], step.source);
      } else {
        step.shape[blocks_.axis] = rows;
        step.recorded->reduction->run(step.recorded->op, step.arrays[0], step.shape, step.source);
      }
    }
  }

 private:
  struct Step {
    const RowStep* recorded;
    Array* arrays;  ///< the output, then the inputs
    Source source;
    Dims shape;
    std::byte* buffer;
    // These are set if the step can run with no planning, which would take a third of its time.
    Stream* streams = nullptr;
    Index out_row_bytes = 0;
  };

  struct Cursor {
    std::byte* start;
    Index* rows;  ///< the extent that follows the block's, unless the array is broadcast along it
    Index byte_steps[max_rank];
  };

  void add_step(Scratch& scratch, const RowStep& recorded) {
    const std::span<const Array> inputs = recorded.source.inputs;
    Step& step = *new (end_) Step{&recorded, arrays_ + count_, recorded.source, recorded.shape, nullptr};
    step.source.inputs = {step.arrays + 1, inputs.size()};
    for (std::size_t axis = 0; axis < blocks_.axis; ++axis) step.shape[axis] = 1;
    if (recorded.next != nullptr) {
      const Index row_bytes = blocks_.row_length(recorded.out.shape()) * recorded.out.element_size();
      const Index state_bytes = recorded.reduction != nullptr ? recorded.reduction->reducer->state_bytes : 0;
      step.buffer = scratch.take<std::byte>(blocks_.rows * greater(row_bytes, state_bytes));
    }
    add_array(recorded.out, step.buffer);
    for (const Array& input : inputs) {
      std::byte* buffer = nullptr;
      for (const Step& earlier : std::span(steps_, end_)) {
        if (earlier.recorded->out.data == input.data) buffer = earlier.buffer;
      }
      add_array(with_rank(input, step.shape.size()), buffer);
    }
    if (can_stream(step)) open_streams(scratch, step);
    ++end_;
  }

  /// With a buffer, the array stays there.
  void add_array(const Array& whole, std::byte* buffer) {
    const std::size_t axis = blocks_.axis;
    Array& part = *new (arrays_ + count_) Array{nullptr, whole.type, whole.layout, nullptr};
    Cursor& cursor = cursors_[count_++];
    cursor.start = buffer != nullptr ? buffer : whole.data;
    cursor.rows = whole.shape()[axis] == 1 ? nullptr : &part.layout.shape[axis];
    for (std::size_t outer = 0; outer <= axis; ++outer) {
      const Index step = buffer != nullptr ? 0 : whole.layout.broadcast_stride(outer, whole.rank());
      cursor.byte_steps[outer] = step * whole.element_size();
      part.layout.shape[outer] = 1;
    }
  }

  /// The number of rows in that block.
  Index move_to(Index block) {
    const std::size_t axis = blocks_.axis;
    const Dims& outer = blocks_.outer;
    Index position[max_rank];
    for (std::size_t at = axis; at > 0; --at) {
      const Index extent = at == axis ? ceil_div(outer[at], blocks_.rows) : outer[at];
      position[at] = block % extent;
      block /= extent;
    }
    position[0] = block;
    position[axis] *= blocks_.rows;
    const Index rows = lesser(blocks_.rows, outer[axis] - position[axis]);
    for (Index array = 0; array < count_; ++array) {
      const Cursor& cursor = cursors_[array];
      Index offset = 0;
      for (std::size_t moved = 0; moved <= axis; ++moved) offset += position[moved] * cursor.byte_steps[moved];
      arrays_[array].data = cursor.start + offset;
      if (cursor.rows != nullptr) *cursor.rows = rows;
    }
    return rows;
  }

  /// Whether a block is a matrix whose rows, or whose one column, the step can read and write as they lie.
  bool can_stream(const Step& step) const {
    const Array& out = step.arrays[0];
    const Source& source = step.source;
    const Index cols = step.shape.back();
    if (step.shape.size() != blocks_.axis + 2) return false;
    const bool reduces = step.recorded->reduction != nullptr;
    const std::size_t along = cols == 1 ? blocks_.axis : blocks_.axis + 1;
    bool streams = out.strides()[reduces ? blocks_.axis : along] == 1;
    for (const Array& input : source.inputs) {
      const Index stride = input.strides()[along];
      streams &= stride == 1 || (stride == 0 && source.formula.run != nullptr);
    }
    if (!reduces) return streams && source.formula.run != nullptr && (cols == 1 || cols >= 4 * simd::lanes<float>);
    // Longer rows are summed in blocks, which bounds the rounding error.
    return streams && step.buffer != nullptr && step.recorded->reduction->finish_in_place != nullptr &&
           (source.formula.run == nullptr || source.fold_each_row != nullptr) && blocks_.row_length(out.shape()) == 1 &&
           cols >= simd::lanes<float> && cols <= 65536;
  }

  void open_streams(Scratch& scratch, Step& step) const {
    const std::size_t along = step.shape.back() == 1 ? blocks_.axis : blocks_.axis + 1;
    const auto row_bytes = [&](const Array& array) { return array.strides()[blocks_.axis] * array.element_size(); };
    Stream* stream = step.streams = scratch.take<Stream>(static_cast<Index>(step.source.inputs.size()) + 1);
    for (const Array& input : step.source.inputs) *stream++ = {nullptr, row_bytes(input), input.strides()[along] == 0};
    step.out_row_bytes = row_bytes(step.arrays[0]);
  }

  void run_streams(const Step& step, Index rows) const {
    const Source& source = step.source;
    const Formula& formula = source.formula;
    const ReductionCalls* reduction = step.recorded->reduction;
    const Index cols = step.shape.back();
    std::byte* out = step.arrays[0].data;
    for (std::size_t input = 0; input < source.inputs.size(); ++input)
      step.streams[input].data = source.inputs[input].data;
    if (reduction == nullptr) {
      return formula.run(formula.state, step.streams, out, step.out_row_bytes, cols == 1 ? 1 : rows,
                         cols == 1 ? rows : cols);
    }
    const Reducer& reducer = *reduction->reducer;
    if (formula.run != nullptr) {
      source.fold_each_row(formula.state, step.streams, out, reducer.state_bytes, rows, cols);
    } else {
      const Array& input = source.inputs[0];
      reducer.fold_each_row({input.data, input.strides()[blocks_.axis], 1}, rows, cols, 0, out);
    }
    reduction->finish_in_place(step.recorded->op, out, rows, cols);
  }

  const RowBlocks& blocks_;
  Step* steps_;
  Step* end_;
  Array* arrays_;
  Cursor* cursors_;
  Index count_ = 0;  ///< of the arrays
};

}  // namespace weft::detail::inline WEFT_ISA

// Row fusion at run time. The loops and reductions of one assignment are recorded as steps, and all of them then run on
// one block of rows before the next, so that what passes between them stays in cache.

namespace weft::detail::inline WEFT_ISA {

class RowProgram {
 public:
  const RowBlocks blocks;

  explicit RowProgram(const RowBlocks& cut) : blocks(cut) {}

  /// The last step writes the destination. Each other writes an unbacked row-major array, which later ones read.
  /// The step's formula must outlive the program.
  WEFT_NOINLINE void add(Scratch& scratch, const RowStep& step) {
    const std::span<const Array> given = step.source.inputs;
    auto* inputs = scratch.take<Array>(static_cast<Index>(given.size()));
    for (std::size_t input = 0; input < given.size(); ++input) new (inputs + input) Array(given[input]);
    auto* kept = new (scratch.take<RowStep>(1)) RowStep(step);
    kept->source.inputs = {inputs, given.size()};
    (last_ == nullptr ? first_ : last_->next) = kept;
    last_ = kept;
    cycles_ += static_cast<double>(step.shape.product()) * step.source.formula.cycles;
  }

  /// Whether writing one block could change what a later block reads.
  bool overwrites_input() const {
    const Array& out = last_->out;
    bool overwrites = false;
    for (const RowStep* step = first_; step != nullptr; step = step->next) {
      for (const Array& input : step->source.inputs) {
        const bool in_place = step->shape.size() == out.rank() && input.shape() == out.shape();
        overwrites |= may_overlap(out, input) && !(in_place && same_elements(out, input));
      }
    }
    return overwrites;
  }

  /// `out` has the destination's shape. `last_loop` is null, or a RowLoop for the last step.
  WEFT_NOINLINE void run(const Array& out, Formula::Run last_loop) {
    last_->out = out;
    const auto run_blocks = [&](Index begin, Index end) {
      Scratch scratch;
      RowWorker worker(scratch, blocks, first_, last_loop);
      for (Index block = begin; block < end; ++block) worker.run(block);
    };
    // With fewer blocks than threads, it is better that each step shares its own work.
    parallel_for(blocks.count(), blocks.count() < threads_for(cycles_) ? 0 : cycles_, run_blocks);
  }

 private:
  RowStep* first_ = nullptr;
  RowStep* last_ = nullptr;
  double cycles_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/rewrite/reduce_transposes.hpp

#include <cstddef>
#include <type_traits>


// ---- weft/rewrite/walk.hpp

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>


// A rule is a struct with `matches<E>`, which is true for the nodes that it changes, and `apply(node, listener)`, which
// gives a tree of the same type, shape and values. A tree that no rule matches is never copied.

namespace weft::detail::inline WEFT_ISA {

/// The listener of an ordinary assignment. `explain` passes a pointer to an Observer instead.
struct Unobserved {};

template <class Listener>
inline constexpr bool is_observed = !std::is_same_v<Listener, Unobserved>;

template <class Listener>
WEFT_INLINE void tell_rewrite([[maybe_unused]] Listener listener, [[maybe_unused]] std::string_view rewrite) {
  if constexpr (is_observed<Listener>) listener->rewrote(rewrite);
}

template <std::size_t I, class E>
using OperandOf = std::remove_cvref_t<decltype(slot<I>(std::declval<const E&>().operands))>;

template <class E, class Op>
inline constexpr bool is_node = false;
template <class Op, class... Operands>
inline constexpr bool is_node<Node<Op, Operands...>, Op> = true;

/// E over other operands. An elementwise node keeps its shape, which may be more than its operands stretch to.
template <class E, class... Operands>
auto with_operands(const E& e, Operands&&... operands) {
  auto node = node_of_held(e.op, std::forward<Operands>(operands)...);
  node.sizes = e.sizes;
  return node;
}

template <class E, class... Rules>
inline constexpr bool matches_somewhere = false;
template <class Op, class... Operands, class... Rules>
inline constexpr bool matches_somewhere<Node<Op, Operands...>, Rules...> =
    (matches_somewhere<Operands, Rules...> || ...) || (Rules::template matches<Node<Op, Operands...>> || ...);

template <class Rule, class... Later, class E, class Listener>
auto apply_first_match(E node, Listener listener) {
  if constexpr (Rule::template matches<E>) {
    return Rule::apply(node, listener);
  } else if constexpr (sizeof...(Later) > 0) {
    return apply_first_match<Later...>(std::move(node), listener);
  } else {
    return node;
  }
}

/// Applies the rules from the leaves up, so that each sees what became of its operands.
template <class... Rules, class E, class Listener>
auto rewritten(const E& e, Listener listener) {
  if constexpr (!matches_somewhere<E, Rules...>) {
    return e;
  } else {
    return e.operands.apply([&](const auto&... operands) {
      using Rebuilt = decltype(with_operands(e, rewritten<Rules...>(operands, listener)...));
      if constexpr ((Rules::template matches<Rebuilt> || ...)) {
        return apply_first_match<Rules...>(with_operands(e, rewritten<Rules...>(operands, listener)...), listener);
      } else {
        return with_operands(e, rewritten<Rules...>(operands, listener)...);
      }
    });
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// Adjacent transposes. A transpose of a tensor is a layout and not a node, and most orders are known only at run time,
// so the rest happens as the tree is lowered: a transpose sinks onto its formula's inputs, where it cancels.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_permutation = false;
template <class Order, class X>
inline constexpr bool is_permutation<Node<Permute<Order>, X>> = true;

/// One that moves nothing still fixes the shape at which an `index<axis>()` under it counts.
template <class E>
inline constexpr bool is_needless_permutation = false;
template <class Order, class X>
inline constexpr bool is_needless_permutation<Node<Permute<Order>, X>> = is_permutation<X> ||
                                                                         (Permute<Order>::checked_when_static &&
                                                                          !TakesAnyShape<X> &&
                                                                          is_natural_order(dims_of<Order, 0>));

struct ReduceTransposes {
  template <class E>
  static constexpr bool matches = is_needless_permutation<E>;

  template <class Order, class X, class Listener>
  static auto apply(const Node<Permute<Order>, X>& e, Listener listener) {
    const X& x = slot<0>(e.operands);
    if constexpr (is_permutation<X>) {
      return composed(e.op, x.op, slot<0>(x.operands), listener);
    } else {
      tell_rewrite(listener, "a transpose that moves nothing is dropped");
      return x;
    }
  }

 private:
  template <class Second, class First, class X, class Listener>
  static auto composed(const Permute<Second>& second, const Permute<First>& first, const X& x, Listener listener) {
    const Dims order = composed_order(first.order, second.order);
    tell_rewrite(listener, is_natural_order(order) ? "two transposes cancel" : "two transposes become one");
    if constexpr (!Permute<First>::checked_when_static || !Permute<Second>::checked_when_static) {
      return node_of_held(Permute<DynamicExtents>{{}, order}, X(x));
    } else if constexpr (orders_cancel(First::dims, Second::dims) && !TakesAnyShape<X>) {
      return x;
    } else {
      using Order = typename ExtentsFor<composed_order(First::dims, Second::dims)>::Type;
      return node_of_held(Permute<Order>{{}, order}, X(x));
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/rewrite/share_subtrees.hpp

#include <cstddef>
#include <type_traits>
#include <utility>


// In a tree that runs a few rows at a time, marks each costly formula whose type occurs twice, such as the exponential
// of a softmax. The schedule then computes it once, if both have the same operands.

namespace weft::detail::inline WEFT_ISA {

/// The operators through which rows can be followed from the root.
template <class Op>
concept KeepsRows =
    Op::kind == OpKind::elementwise || Op::kind == OpKind::reduction || std::is_same_v<Op, Separate<true>>;

template <class... Types>
struct TypeList {
  template <class E>
  static constexpr int count = (int{std::is_same_v<E, Types>} + ... + 0);

  template <class... Others>
  TypeList<Types..., Others...> operator+(TypeList<Others...> others) const;
};

/// The reductions and costly formulas of a tree.
template <class E>
struct CostlyParts {
  using Type = TypeList<>;
};
template <KeepsRows Op, class... Operands>
struct CostlyParts<Node<Op, Operands...>> {
  using E = Node<Op, Operands...>;
  using Own = std::conditional_t<Op::kind == OpKind::reduction || (formula_cost<E> >= cost_worth_storing), TypeList<E>,
                                 TypeList<>>;
  using Type = decltype((Own{} + ... + typename CostlyParts<Operands>::Type{}));
};

/// E's place in a tree with these costly parts, in a formula of rank `Rank`, under a node that occurs `Outer` times.
template <class Parts, std::size_t Rank, int Outer, class E>
struct Sharing {
  static constexpr bool somewhere = false;
};
template <class Parts, std::size_t Rank, int Outer, KeepsRows Op, class... Operands>
struct Sharing<Parts, Rank, Outer, Node<Op, Operands...>> {
  using E = Node<Op, Operands...>;
  static constexpr int uses = Parts::template count<E>;
  template <class Operand>
  using Below = Sharing<Parts, Op::kind == OpKind::reduction ? rank_v<Operand> : Rank, uses, Operand>;

  static constexpr bool here = Op::kind == OpKind::elementwise && uses > Outer&& rank_v<E> == Rank &&
                               !is_reduced_in_place<E> && !TakesAnyShape<E>;
  static constexpr bool somewhere = here || (Below<Operands>::somewhere || ...);
};

template <class E>
using SharingIn = Sharing<typename CostlyParts<E>::Type, rank_v<E>, 1, E>;

template <class Place, class E>
auto with_sharing(const E& e) {
  if constexpr (!Place::somewhere) {
    return e;
  } else {
    auto node = e.operands.apply([&]<class... Operands>(const Operands&... operands) {
      return with_operands(e, with_sharing<typename Place::template Below<Operands>>(operands)...);
    });
    if constexpr (Place::here) {
      return node_of_held(Separate<true>{}, std::move(node));
    } else {
      return node;
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// Decides whether a tree runs a few rows at a time. Its type picks the candidates, and its axes and shapes confirm
// them.

namespace weft::detail::inline WEFT_ISA {

/// What the type of a tree, in a formula of rank `Rank`, says about its rows.
template <class E, std::size_t Rank>
struct RowFacts {
  /// Whether each reduction can be reached from the root, and may keep its operand's first axis in its place.
  static constexpr bool aligned = count_nodes<E, OpKind::reduction> == 0;
  /// Whether a matmul or the like is an input of the outermost formula, which could be its epilogue instead.
  static constexpr bool has_tiled_input = count_nodes<E, OpKind::tiled> > 0;
};

template <KeepsRows Op, class... Operands, std::size_t Rank>
struct RowFacts<Node<Op, Operands...>, Rank> {
  static constexpr bool aligned = (RowFacts<Operands, Rank>::aligned && ...);
  static constexpr bool has_tiled_input = (RowFacts<Operands, Rank>::has_tiled_input || ...);
};

template <KeepsRows Op, class X, std::size_t Rank>
  requires(Op::kind == OpKind::reduction)
struct RowFacts<Node<Op, X>, Rank> {
  // Of an operand whose extents are all 2, a first axis that is surely reduced is 1 or gone.
  static constexpr Dims probe = Op::extents(Dims::filled(rank_v<X>, 2));
  static constexpr bool aligned = probe.size() == Rank && Rank > 0 && probe[0] != 1 && RowFacts<X, rank_v<X>>::aligned;
  static constexpr bool has_tiled_input = false;
};

/// Whether a formula has an input other than its reductions and numbers.
template <class E>
inline constexpr bool reads_beside_reductions = rank_v<E> > 0 && !NodeOf<E, OpKind::reduction>;
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr bool reads_beside_reductions<Node<Op, Operands...>> = (reads_beside_reductions<Operands> || ...);

/// One reduction with a formula after it reads its operand once as it is, and so has nothing to gain.
template <class E>
constexpr bool may_fuse_rows() {
  constexpr std::size_t reductions = count_nodes<E, OpKind::reduction>;
  if constexpr (reductions == 0) {
    return false;
  } else {
    using Facts = RowFacts<E, rank_v<E>>;
    // A single tiled kernel is not repeated, so that it would otherwise write no temporary.
    return Facts::aligned && (reductions > 1 || (rank_v<E> > 1 && reads_beside_reductions<E>)) &&
           !(Facts::has_tiled_input && count_nodes<E, OpKind::tiled> == 1);
  }
}

/// Whether E has a reduction or a shared formula that can be reached from its root.
template <class E>
inline constexpr bool follows_rows = false;
template <KeepsRows Op, class... Operands>
inline constexpr bool follows_rows<Node<Op, Operands...>> = Op::kind != OpKind::elementwise ||
                                                            (follows_rows<Operands> || ...);

/// The leading axes that a tree's reductions keep and share with its destination.
struct CommonRows {
  const Dims& out;
  std::size_t leading;
  Dims widest;
  Index element_size;

  /// E is part of a formula of that rank.
  template <class E>
  void visit(const E& e, std::size_t rank) {
    if constexpr (InMemory<E>) {
      const bool stays_in_cache = count_of(e.shape()) * Index{sizeof(value_t<E>)} <= RowBlocks::most_bytes;
      if (!stays_in_cache) keep_lines_whole(Layout::unchecked(e.shape(), e.strides()), rank);
    } else if constexpr (NodeOf<E, OpKind::reduction>) {
      const auto& operand = slot<0>(e.operands);
      add(operand.shape(), e.op.axes, sizeof(value_t<decltype(operand)>));
      visit(operand, rank_v<decltype(operand)>);
    } else if constexpr (is_permutation<E>) {
      leading = 0;
    } else if constexpr (requires { requires E::Operation::prefers_channels_moved_last; }) {
      leading = leading > 1 ? 1 : leading;
    } else if constexpr (NodeOf<E, OpKind::elementwise> || is_node<E, Separate<true>>) {
      e.operands.apply([&](const auto&... operands) { (visit(operands, rank), ...); });
    }
  }

  /// Blocks that cut a transposed array along its contiguous axis would each fetch all its cache lines.
  void keep_lines_whole(const Layout& layout, std::size_t rank) {
    Index least_later = 0;
    for (std::size_t axis = rank; axis-- > 0;) {
      const Index step = magnitude(layout.broadcast_stride(axis, rank));
      if (step == 0) continue;
      if (step < least_later && axis < leading) leading = axis;
      if (least_later == 0 || step < least_later) least_later = step;
    }
  }

  void add(const Dims& shape, AxisSet reduced, Index size) {
    std::size_t kept = 0;
    while (kept < leading && kept < shape.size() && !holds(reduced, kept) && shape[kept] == out[kept]) ++kept;
    leading = kept;
    if (shape.product() > widest.product()) widest = shape;
    element_size = greater(element_size, size);
  }
};

/// Nothing if the rows do not line up, or if there is only one block.
template <class E>
std::optional<RowProgram> row_program_for(const Array& out, const E& e) {
  CommonRows rows = {out.shape(), out.rank() == rank_v<E> ? out.rank() : 0, out.shape(), 1};
  rows.visit(e, rank_v<E>);
  if (rows.widest.product() * rows.element_size <= RowBlocks::most_bytes) return std::nullopt;
  rows.keep_lines_whole(out.layout, out.rank());
  if (rows.leading == 0 || out.count() == 0) return std::nullopt;
  const RowBlocks blocks(rows.widest, rows.leading, rows.element_size);
  if (blocks.count() < 2) return std::nullopt;
  return RowProgram(blocks);
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/same_tree.hpp

#include <cstddef>
#include <utility>


namespace weft::detail::inline WEFT_ISA {

/// Whether two trees of one type compute the same: they have equal attributes, and operands at the same address and
/// layout. Numbers and small tensors are held by value, so those are compared bit for bit.
template <class E>
bool same_tree(const E& a, const E& b) {
  if constexpr (IsScalar<E>) {
    return __builtin_memcmp(&a.value, &b.value, sizeof(a.value)) == 0;  // NOLINT(bugprone-suspicious-memory-comparison)
  } else if constexpr (IsNode<E>) {
    return a.op == b.op && same_shape(a.shape(), b.shape()) && a.operands.apply([&](const auto&... mine) {
      return b.operands.apply([&](const auto&... theirs) { return (same_tree(mine, theirs) && ...); });
    });
  } else if constexpr (!InMemory<E>) {
    return true;
  } else if constexpr (IsStrided<E>) {
    return a.data() == b.data() && same_shape(a.shape(), b.shape()) && same_shape(a.strides(), b.strides());
  } else {
    const std::size_t bytes = static_cast<std::size_t>(count_of(a.shape())) * sizeof(value_t<E>);
    return same_shape(a.shape(), b.shape()) && __builtin_memcmp(a.data(), b.data(), bytes) == 0;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/schedule.hpp

#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <utility>


// ---- weft/eval/observer.hpp

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>


namespace weft::detail::inline WEFT_ISA {

/// Hears the decisions of an assignment, which then runs nothing. A node is named by its address in the final tree.
class Observer {
 public:
  virtual void rewrote(std::string_view what) = 0;
  /// The assignment takes a way that needs no schedule.
  virtual void short_cut(std::string_view how) = 0;
  /// Row fusion applies, to blocks of this shape.
  virtual void fuses_rows(const Dims& block) = 0;
  /// The array holds the node's values, or with a null node a copy of something.
  virtual void temporary(const void* node, const Array& array, bool in_blocks) = 0;
  virtual void reuses(const void* node, const Array& array) = 0;
  virtual void hoists(const void* node) = 0;
  /// A transpose has moved onto these arrays: the inputs of its formula, or the destination.
  virtual void transposes(std::span<const Array> arrays, bool destination) = 0;
  virtual void loop(const void* node, const Array& out, std::span<const Array> inputs) = 0;
  /// The kernel of one node writes the values of another: itself, or with an epilogue one above it.
  virtual void kernel(const void* own_node, const void* node, const Array& out, bool has_epilogue) = 0;

 protected:
  ~Observer() = default;
};

/// Makes arrays that have a layout but no memory. Each has addresses of its own, above any that a program can use.
class UnbackedArrays {
 public:
  Array take(DType type, const Dims& shape) {
    auto* data = reinterpret_cast<std::byte*>(next_);  // NOLINT(performance-no-int-to-ptr)
    next_ += checked_bytes("eval", shape, size_of(type)) + cache_line;
    return {data, type, Layout::unchecked(shape, row_major_strides(shape))};
  }

 private:
  std::uintptr_t next_ = std::uintptr_t{1} << 62U;
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/simple_epilogue.hpp

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>


// Recognises the formulas that kernels apply in registers: bias, residual, and relu or a clamp. They give the same bits
// as the fused loop, because the additions keep their order.

namespace weft::detail::inline WEFT_ISA {

/// A formula that adds up to three inputs one after another, and may then clamp.
struct SumOfInputs {
  bool matches = true;
  std::size_t inputs[3] = {};
  std::size_t count = 0;
  SimpleEpilogue bounds;

  /// The epilogue, if `result` is one of the two inputs that are added first.
  std::optional<SimpleEpilogue> around(std::size_t result) const {
    if (!matches || (count == 3 && inputs[2] == result)) return std::nullopt;
    SimpleEpilogue epilogue = bounds;
    for (std::size_t place = 0; place < count; ++place) {
      if (inputs[place] != result) epilogue.addends[epilogue.addend_count++] = inputs[place];
    }
    return epilogue;
  }
};

template <class T, class Term>
SumOfInputs match_sum(const Term& /*term*/) {
  return {std::same_as<Term, InputTerm<T>>, {0}, 1, {}};
}

template <class T, class A, class B>
SumOfInputs match_sum(const OperatorTermOf<Add, std::index_sequence<0, 1>, A, B>& /*term*/) {
  using Input = InputTerm<T>;
  using Pair = OperatorTerm<Add, Input, Input>;
  constexpr bool pair_first = std::same_as<A, Pair> && std::same_as<B, Input>;
  if constexpr (std::same_as<A, Input> && std::same_as<B, Pair>) return {true, {1, 2, 0}, 3, {}};
  return {pair_first || (std::same_as<A, Input> && std::same_as<B, Input>), {0, 1, 2}, pair_first ? 3U : 2U, {}};
}

template <class Term, class Op, class T, std::size_t... Bounds>
concept BoundedBy = std::same_as<typename Term::Operation, Op> && requires(const Term& term) {
  requires(std::same_as<decltype(slot<Bounds>(term)), const ScalarTerm<T>&> && ...);
};

template <class T, class Term>
SumOfInputs match_simple_epilogue(const Term& term) {
  const auto bounded = [](const auto& sum, double low, double high) {
    SumOfInputs match = match_sum<T>(sum);
    match.matches &= std::floating_point<T> && low <= high;  // false for a NaN bound
    match.bounds = {{}, 0, true, low, high};
    return match;
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if constexpr (BoundedBy<Term, Relu, T>) {
    return bounded(slot<0>(term), 0, infinity);
  } else if constexpr (BoundedBy<Term, Maximum, T, 1>) {
    return bounded(slot<0>(term), static_cast<double>(slot<1>(term).value), infinity);
  } else if constexpr (BoundedBy<Term, Minimum, T, 1>) {
    return bounded(slot<0>(term), -infinity, static_cast<double>(slot<1>(term).value));
  } else if constexpr (BoundedBy<Term, Clamp, T, 1, 2>) {
    return bounded(slot<0>(term), static_cast<double>(slot<1>(term).value), static_cast<double>(slot<2>(term).value));
  } else {
    return match_sum<T>(term);
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// The decisions of one assignment that do not depend on its tree's type, and so are compiled once: what runs where,
// what is shared, and what aliasing forces into a temporary. All work passes through `loop`, `reduce` and
// `run_apart`, which run it, record it for row fusion, or only tell an observer.

namespace weft::detail::inline WEFT_ISA {

class Schedule;

/// What the schedule knows of one type of subtree that is computed apart from the fused loop.
struct ProducerType {
  void (*run)(Schedule& schedule, const void* node, const Target& target);
  bool (*same)(const void* a, const void* b);
  Target (*target_of)(const Array& out);
  DType type;
  bool takes_epilogue;
  bool prefers_channels_moved_last;
  bool follows_rows;
};

struct Producer {
  const ProducerType* type = nullptr;
  const void* node = nullptr;
  Dims shape;
};

/// A formula's inputs while they are collected.
struct Inputs {
  Array* arrays;
  const Dims& shape;  ///< at which the formula is computed
  bool may_fuse;      ///< whether a producer of that shape may be left to run last, into the formula
  std::size_t count = 0;
  Producer last = {};
  std::size_t last_input = 0;
  Dims last_order = {};  ///< how that producer is permuted on its way into the formula; empty if it is not

  void add(const Array& array) { new (arrays + count++) Array(array); }
};

class Schedule {
 public:
  /// Temporaries live until the assignment ends.
  Scratch scratch;
  Observer* const observer;
  /// While it is set, loops and reductions become its steps.
  RowProgram* rows = nullptr;

  explicit Schedule(const void* root, Observer* listener = nullptr) : observer(listener), node_(root) {}

  /// Uninitialised, with the axes lying in memory in `order`. It is for the values of `node`, if that is not null.
  WEFT_NOINLINE Array temporary(const void* node, DType type, const Dims& shape, const Dims& order = {}) {
    const Dims stored = order.size() == 0 ? shape : permuted(shape, order);
    Array array = observer != nullptr || rows != nullptr ? unbacked_.take(type, stored)
                                                         : detail::temporary(scratch, type, stored);
    if (order.size() != 0) array = array.permute(inverse_order(order));
    if (observer != nullptr) observer->temporary(node, array, rows != nullptr);
    return array;
  }

  /// A copy that lasts until the assignment ends.
  template <class Term>
  WEFT_INLINE const Term& kept(const Term& term) {
    return *new (scratch.take<Term>(1)) Term(term);
  }

  /// The term, or a copy that lasts until the recorded steps have run.
  template <class Term>
  WEFT_INLINE const Term& lasting(const Term& term) {
    return rows == nullptr ? term : kept(term);
  }

  /// Records one occurrence of a producer. False if an equal one has occurred before.
  bool note(const Producer& producer) {
    if (Occurrence* earlier = find(producer)) {
      earlier->repeated = true;
      return false;
    }
    occurrences_ = new (scratch.take<Occurrence>(1)) Occurrence{producer, {}, false, occurrences_};
    return true;
  }

  bool is_repeated(const Producer& producer) const {
    const Occurrence* occurrence = find(producer);
    return occurrence != nullptr && occurrence->repeated;
  }

  /// The producer's values in a temporary. One that is repeated runs only the first time.
  WEFT_NOINLINE Array compute(const Producer& producer) {
    Occurrence* occurrence = find(producer);
    if (occurrence != nullptr && occurrence->result.type != DType::invalid) {
      if (observer != nullptr) observer->reuses(producer.node, occurrence->result);
      return occurrence->result;
    }
    // What does not follow the rows runs whole, and now.
    const bool in_blocks = rows != nullptr && producer.type->follows_rows && rows->blocks.cover(producer.shape);
    RowProgram* const outer_rows = std::exchange(rows, in_blocks ? rows : nullptr);
    const void* const outer_node = std::exchange(node_, producer.node);
    const std::size_t rank = producer.shape.size();
    const bool moved =
        !in_blocks && producer.type->prefers_channels_moved_last && producer.shape[1] >= simd::lanes<float>;
    const Array result =
        temporary(producer.node, producer.type->type, producer.shape, moved ? moving_axis(rank, 1, rank - 1) : Dims{});
    producer.type->run(*this, producer.node, producer.type->target_of(result));
    rows = outer_rows;
    node_ = outer_node;
    if (occurrence != nullptr) occurrence->result = result;
    return result;
  }

  /// The values of `node`, a formula of one input, in a temporary.
  WEFT_NOINLINE Array hoisted(const void* node, const Formula& formula, const Array& input) {
    RowProgram* const outer_rows = std::exchange(rows, nullptr);
    const void* const outer_node = std::exchange(node_, node);
    if (observer != nullptr) observer->hoists(node);
    const Array result = temporary(node, input.type, input.shape());
    loop(result, {formula, {&input, 1}, input.type});
    rows = outer_rows;
    node_ = outer_node;
    return result;
  }

  /// Makes the producer the next input. The last one that can take the formula as its epilogue is held back.
  WEFT_NOINLINE void add(Inputs& inputs, const Producer& producer) {
    const bool held_back = inputs.may_fuse && rows == nullptr && producer.shape == inputs.shape &&
                           !is_repeated(producer) && (producer.type->takes_epilogue || inputs.last.type == nullptr);
    if (!held_back) return inputs.add(compute(producer));
    if (inputs.last.type != nullptr) compute_held_back(inputs);
    inputs.last = producer;
    inputs.last_input = inputs.count;
    inputs.add({nullptr, producer.type->type, {}, nullptr});
  }

  /// Appends the inputs of a formula that is transposed. They follow those of `inputs` already, and `below` has them.
  WEFT_NOINLINE void add_permuted(Inputs& inputs, const Inputs& below, const Dims& order) {
    const std::span<Array> arrays(below.arrays, below.count);
    permute_inputs(arrays, order);
    if (below.last.type != nullptr) {
      const Dims net = below.last_order.size() == 0 ? order : composed_order(below.last_order, order);
      inputs.last = below.last;
      inputs.last_input = inputs.count + below.last_input;
      inputs.last_order = is_natural_order(net) ? Dims{} : net;
    }
    inputs.count += below.count;
    if (observer != nullptr) observer->transposes(arrays, below.last.type != nullptr && inputs.last_order.size() != 0);
  }

  /// Makes the positions along one axis the next input.
  WEFT_NOINLINE void add_coordinates(Inputs& inputs, Index given_axis) {
    const std::size_t axis = checked_axis("index", given_axis, inputs.shape.size());
    Dims shape = Dims::filled(inputs.shape.size() - axis, 1);
    shape[0] = inputs.shape[axis];
    const Array positions = detail::temporary(scratch, DType::int64, shape);
    if (observer != nullptr) observer->temporary(nullptr, positions, false);
    auto next = simd::lane_numbers<Index>();
    for (Index at = 0; at < shape[0]; at += simd::lanes<Index>, next = next + simd::splat(simd::lanes<Index>)) {
      simd::store(positions.as<Index>() + at, next);  // scratch comes in whole cache lines
    }
    inputs.add(positions);
  }

  /// Writes the formula to `out`, as if all inputs were read first.
  WEFT_NOINLINE void write(const Array& out, const Formula& formula, Inputs& inputs, const SumOfInputs& sum) {
    const std::span<Array> arrays(inputs.arrays, inputs.count);
    if (rows != nullptr) return loop(out, {formula, arrays, out.type});
    const bool fuses = inputs.last.type != nullptr && (inputs.last.type->takes_epilogue || formula.run == nullptr);
    if (inputs.last.type != nullptr && !fuses) compute_held_back(inputs);
    if (inputs.last_order.size() != 0) {
      // The kernel keeps its epilogue if the destination and the other inputs are permuted instead.
      const Dims back = inverse_order(std::exchange(inputs.last_order, {}));
      permute_inputs(arrays, back);
      return write(out.permute(back), formula, inputs, sum);
    }

    // Either the inputs that would be overwritten too early are saved, or the result is, whichever is less.
    Index endangered = 0;
    for (const Array& input : arrays) endangered += is_endangered(input, out) ? input.count() : 0;
    if (endangered > out.count()) {
      const Array staged = temporary(nullptr, out.type, out.shape());
      write(staged, formula, inputs, sum);
      return copy_with(formula, out, staged);
    }
    for (Array& input : arrays) {
      if (endangered == 0 || !is_endangered(input, out)) continue;
      const Array saved = temporary(nullptr, input.type, input.shape());
      copy_with(formula, saved, input);
      input = saved;
    }

    const Source source = {formula, arrays, out.type};
    if (fuses) {
      const std::optional<SimpleEpilogue> simple = sum.around(inputs.last_input);
      inputs.last.type->run(*this, inputs.last.node, {out, source, inputs.last_input, simple ? &*simple : nullptr});
    } else {
      loop(out, source);
    }
  }

  WEFT_NOINLINE void loop(const Array& out, const Source& source) {
    if (observer != nullptr) return observer->loop(node_, out, source.inputs);
    if (rows != nullptr) return rows->add(scratch, {out, out.shape(), source});
    map(out, source);
  }

  /// `step` is the reduction of `node`.
  WEFT_NOINLINE void reduce(const void* node, const RowStep& step, const Copiers& copiers) {
    if (observer != nullptr) return observer->kernel(node, node_, step.out, false);
    if (rows != nullptr) return rows->add(scratch, step);
    if (!overwrites(step.out, step.source.inputs, false))
      return step.reduction->run(step.op, step.out, step.shape, step.source);
    const Array staged = temporary(nullptr, step.out.type, step.out.shape());
    step.reduction->run(step.op, staged, step.shape, step.source);
    copy_with({nullptr, nullptr, &copiers, step.source.formula.cycles}, step.out, staged);
  }

  /// Calls `kernel(target)`, by way of a temporary if it would overwrite one of `operands` while reading them.
  template <class T, class Kernel>
  void run_apart(const void* node, const Target& target, std::span<const Array> operands, bool works_in_place,
                 const Kernel& kernel) {
    if (observer != nullptr) return observer->kernel(node, node_, target.out, target.epilogue.formula.run != nullptr);
    if (!overwrites(target.out, operands, works_in_place)) return kernel(target);
    const Array staged = temporary(nullptr, dtype_v<T>, target.out.shape());
    kernel(target_of<T>(staged));
    deliver(target, staged);
  }

 private:
  struct Occurrence {
    Producer producer;
    Array result;
    bool repeated;
    Occurrence* earlier;
  };

  Occurrence* find(const Producer& producer) const {
    Occurrence* occurrence = occurrences_;
    while (occurrence != nullptr && !(occurrence->producer.type == producer.type &&
                                      producer.type->same(occurrence->producer.node, producer.node))) {
      occurrence = occurrence->earlier;
    }
    return occurrence;
  }

  WEFT_NOINLINE void compute_held_back(Inputs& inputs) {
    const Array result = compute(std::exchange(inputs.last, {}));
    const Dims order = std::exchange(inputs.last_order, {});
    inputs.arrays[inputs.last_input] = order.size() == 0 ? result : result.permute(order);
  }

  /// It passes over the placeholder of a producer that is held back.
  WEFT_NOINLINE static void permute_inputs(std::span<Array> inputs, const Dims& order) {
    for (Array& input : inputs) {
      if (input.rank() > 0) input = with_rank(input, order.size()).permute(order);
    }
  }

  static bool is_endangered(const Array& input, const Array& out) {
    return input.data != nullptr && may_overlap(out, input) && !same_elements(out, input);
  }

  WEFT_NOINLINE static bool overwrites(const Array& out, std::span<const Array> operands, bool works_in_place) {
    bool overlap = false;
    for (const Array& operand : operands)
      overlap |= works_in_place ? is_endangered(operand, out) : may_overlap(out, operand);
    return overlap;
  }

  void copy_with(const Formula& formula, const Array& to, const Array& from) {
    loop(to, {{nullptr, nullptr, formula.copiers, formula.cycles}, {&from, 1}, from.type});
  }

  Occurrence* occurrences_ = nullptr;
  const void* node_;  ///< whose values are being written
  UnbackedArrays unbacked_;
};

}  // namespace weft::detail::inline WEFT_ISA

// Walks a tree's type and hands the schedule its formulas, inputs and producers.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr std::size_t kernel_count = count_nodes<E, OpKind::tiled, OpKind::reduction, OpKind::whole>;

template <class E>
concept IsKernel = NodeOf<E, OpKind::tiled> || NodeOf<E, OpKind::reduction> || NodeOf<E, OpKind::whole>;

template <class E>
concept ConvertedLeaf = std::same_as<typename E::Operation, Cast<value_t<E>>> &&
    IsStrided<decltype(slot<0>(std::declval<const E&>().operands))>;

/// Whether the tree's values come, element for element, from a kernel that would rather write channels last.
template <class E>
inline constexpr bool prefers_channels_moved_last = false;
template <class Op, class... Operands>
inline constexpr bool prefers_channels_moved_last<Node<Op, Operands...>> = requires {
  requires Op::prefers_channels_moved_last;
}
|| (Op::kind == OpKind::elementwise &&
    ((prefers_channels_moved_last<Operands> && rank_v<Operands> == rank_v<Node<Op, Operands...>>) || ...));

/// Room for a formula's inputs, left uninitialised.
template <class Term>
union InputRoom {
  Array arrays[Term::inputs + 1];
  InputRoom() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
};

struct Lowering {
  template <class E>
  static void run_producer(Schedule& schedule, const void* node, const Target& target) {
    run(schedule, *static_cast<const E*>(node), target);
  }

  template <class E>
  static bool same_producer(const void* a, const void* b) {
    return same_tree(*static_cast<const E*>(a), *static_cast<const E*>(b));
  }

  template <class E>
  static constexpr ProducerType producer_type = {run_producer<E>,          same_producer<E>,
                                                 target_of<value_t<E>>,    dtype_v<value_t<E>>,
                                                 NodeOf<E, OpKind::tiled>, prefers_channels_moved_last<E>,
                                                 follows_rows<E>};

  template <class E>
  WEFT_INLINE static Producer producer(const E& e) {
    return {&producer_type<E>, &e, e.shape()};
  }

  /// Tells the schedule of every kernel and shared formula in the tree, so that it knows which are repeated before it
  /// runs any.
  template <class E>
  static void note_kernels(Schedule& schedule, const E& e) {
    if constexpr (kernel_count<E> != 0 || follows_rows<E>) {
      if constexpr (IsKernel<E> || is_node<E, Separate<true>>) {
        if (!schedule.note(producer(e))) return;
      }
      e.operands.apply([&](const auto&... operands) { (note_kernels(schedule, operands), ...); });
    }
  }

  /// E's values in memory.
  template <class E>
  WEFT_INLINE static Array array(Schedule& schedule, const E& e) {
    if constexpr (!IsNode<E>) {
      return array_of(e);
    } else if constexpr (NodeOf<E, OpKind::view>) {
      const auto& operand = slot<0>(e.operands);
      if constexpr (is_permutation<E> || !NodeOf<decltype(operand), OpKind::elementwise>) {
        const Array whole = array(schedule, operand);
        return whole.with(e.op.view(whole.layout));
      } else {  // compute only the part that is wanted
        return schedule.compute(producer(e));
      }
    } else {
      if constexpr (ConvertedLeaf<E>) {
        if (const std::optional<Array> kept = converted_constant(e)) return *kept;
      }
      return schedule.compute(producer(e));
    }
  }

  /// A constant is converted once, and the result is a constant too, so that a kernel can keep its packed form.
  template <class E, class T = value_t<E>>
  static std::optional<Array> converted_constant(const E& e) {
    const Array source = array_of(slot<0>(e.operands));
    const T* values = cached_form<T>(source, "cast", static_cast<Index>(dtype_v<T>), source.count(), [&](T* form) {
      Schedule own(&e);
      write<T>(own, array_of(form, source.shape()), e);
    });
    if (values == nullptr) return std::nullopt;
    return array_of(values, source.shape(), row_major_strides(source.shape()), source.cache);
  }

  /// Appends the inputs of `term_of(e)`.
  template <class E, class Parent = E>
  WEFT_INLINE static void collect(Schedule& schedule, const E& e, Inputs& inputs) {
    if constexpr (InvariantIn<E, Parent>) {
      if (schedule.observer != nullptr) schedule.observer->hoists(&e);
      inputs.add(schedule.compute(producer(e)));
    } else if constexpr (NodeOf<E, OpKind::elementwise>) {
      e.operands.apply([&]<class... Operands>(const Operands&... operands)
                           WEFT_INLINE_LAMBDA { (collect<Operands, E>(schedule, operands, inputs), ...); });
    } else if constexpr (is_permutation<E>) {
      const auto& operand = slot<0>(e.operands);
      const Dims shape = operand.shape();
      const bool may_fuse = inputs.may_fuse && inputs.last.type == nullptr && Dims(e.shape()) == inputs.shape;
      Inputs below{inputs.arrays + inputs.count, shape, may_fuse};
      collect(schedule, operand, below);
      schedule.add_permuted(inputs, below, e.op.order);
    } else if constexpr (NodeOf<E, OpKind::view>) {
      const auto& operand = slot<0>(e.operands);
      const Dims shape = operand.shape();
      Inputs below{inputs.arrays + inputs.count, shape, false};
      collect(schedule, operand, below);
      for (Array& input : std::span(below.arrays, below.count))
        input = input.with(e.op.view(input.layout.broadcast(shape)));
      inputs.count += below.count;
    } else if constexpr (IsNode<E>) {
      if constexpr (NodeOf<E, OpKind::reshape>) {
        if constexpr (InMemory<decltype(slot<0>(e.operands))>) {
          const Array operand = array_of(slot<0>(e.operands));
          if (const auto layout = operand.layout.reshape(e.shape())) return inputs.add(operand.with(*layout));
        }
      }
      schedule.add(inputs, producer(e));
    } else if constexpr (InMemory<E>) {
      inputs.add(array_of(e));
    } else if constexpr (TakesAnyShape<E>) {
      schedule.add_coordinates(inputs, E::axis);
    }
  }

  /// Writes E, which broadcasts, to `out`, whose elements are T.
  template <class T, class E>
  static void write(Schedule& schedule, const Array& out, const E& e) {
    if constexpr (IsKernel<E> && std::same_as<T, value_t<E>>) {
      if (out.shape() == Dims(e.shape()) && !schedule.is_repeated(producer(e)))
        return run(schedule, e, target_of<T>(out));
      schedule.loop(out, source_of<T>(schedule.compute(producer(e))));
    } else {
      const auto own_term = term_of(e);
      const auto& term = schedule.lasting(own_term);
      InputRoom<decltype(own_term)> room;
      Inputs inputs{room.arrays, out.shape(), true};
      collect(schedule, e, inputs);
      const Formula formula = formula_for<T>(schedule, e, term, inputs);
      if constexpr (count_nodes < E, OpKind::tiled >> 0) {
        schedule.write(out, formula, inputs, match_simple_epilogue<T>(term));
      } else {
        schedule.write(out, formula, inputs, {false, {}, 0, {}});
      }
    }
  }

 private:
  template <class T>
  static constexpr T unread = {};

  /// The formula of E's term, or another if the shapes show an invariant, which then replaces its input.
  template <class T, class E, class Term>
  WEFT_INLINE static Formula formula_for(Schedule& schedule, const E& e, const Term& term, Inputs& inputs) {
    if constexpr (HasLateInvariant<E>) {
      bool found = false;
      Array* next = inputs.arrays;
      const auto switched = switched_term_of(e, e, next, [&](const void* node, const Formula& formula, Array& input) {
        input = schedule.hoisted(node, formula, input);
        found = true;
      });
      if (found) return plain_formula_of<T>(schedule.kept(switched));
    }
    return formula_of<T>(term);
  }

  /// Only a tiled operator is ever given a target with an epilogue.
  template <class E, class T = value_t<E>>
  static void run(Schedule& schedule, const E& e, const Target& target) {
    const auto& operand = slot<0>(e.operands);
    if constexpr (NodeOf<E, OpKind::tiled> || NodeOf<E, OpKind::whole>) {
      e.operands.apply([&](const auto&... operands) {
        run_kernel(schedule, e, target, std::index_sequence_for<decltype(operands)...>{},
                   {array(schedule, operands)...});
      });
    } else if constexpr (NodeOf<E, OpKind::reduction>) {
      using Input = value_t<decltype(operand)>;
      const auto term = term_of(operand);
      InputRoom<decltype(term)> room;
      const Dims shape = operand.shape();
      Inputs inputs{room.arrays, shape, false};
      collect(schedule, operand, inputs);
      // A reduction takes its order from an input, and a formula that was folded to a number has none.
      if constexpr (decltype(term)::inputs == 0) inputs.add(array_of(&unread<Input>, {}));
      const auto& lasting = schedule.lasting(term);
      Source source = {
          formula_for<Input>(schedule, operand, lasting, inputs), {inputs.arrays, inputs.count}, dtype_v<Input>};
      using Op = typename E::Operation;
      using Term = std::remove_const_t<decltype(term)>;
      if constexpr (Op::folds_values && !std::same_as<Term, InputTerm<Input>> && !has_seam<Term>) {
        if (source.formula.state == &lasting)
          source.fold_each_row = FusedLoop<Input, Term>::template fold_each_row<typename Op::Fold>;
      }
      schedule.reduce(&e, {target.out, shape, source, &ReductionOf<Op, Input>::calls, &e.op}, copiers_for<sizeof(T)>);
    } else if constexpr (NodeOf<E, OpKind::reshape>) {
      [[maybe_unused]] const std::conditional_t<has_side_effects<E>, SingleThreaded, None> in_order{};
      const auto layout = target.out.layout.reshape(operand.shape());
      const Array result = layout ? target.out.with(*layout) : schedule.temporary(nullptr, dtype_v<T>, operand.shape());
      write<T>(schedule, result, operand);
      if (!layout) schedule.loop(target.out, source_of<T>(array_of(result.as<T>(), e.shape())));
    } else {
      write<T>(schedule, target.out, e);
    }
  }

  template <class E, std::size_t... Position, class T = value_t<E>>
  static void run_kernel(Schedule& schedule, const E& e, const Target& target,
                         std::index_sequence<Position...> /*positions*/, const Array (&operands)[sizeof...(Position)]) {
    schedule.run_apart<T>(&e, target, operands, E::Operation::works_in_place, [&](const Target& used) {
      if constexpr (NodeOf<E, OpKind::tiled>) {
        e.op.template run<T>(used, operands[Position]...);
      } else {
        e.op.template run<T>(used.out, operands[Position]...);
      }
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/row_loop.hpp

#include <cstddef>
#include <cstdint>


// A loop for the last step of row fusion, which keeps each row's statistics in registers.

namespace weft::detail::inline WEFT_ISA {

/// Bit `i` is set if input `i` of E's formula is made of reductions, and so is likely one value for each row.
template <class E, class Parent = E>
constexpr std::uint64_t inputs_per_row() {
  if constexpr (NodeOf<E, OpKind::elementwise> && !InvariantIn<E, Parent>) {
    return []<class Op, class... Operands>(const Node<Op, Operands...>* /*node*/) {
      std::uint64_t bits = 0;
      std::size_t place = 0;
      ((bits |= inputs_per_row<Operands, E>() << place, place += TermOf<Operands, E>::inputs), ...);
      return bits;
    }(static_cast<const E*>(nullptr));
  } else {
    return IsNode<E> && !NodeOf<E, OpKind::view> && is_reduced_in_place<E> ? 1 : 0;
  }
}

template <class T, class Term, std::uint64_t Repeated>
struct RowLoop {
  using Fused = FusedLoop<T, Term>;

  WEFT_ALWAYS_OPTIMISED static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes,
                                        Index rows, Index cols) {
    Stream known[Term::inputs + 1];
    bool matches = true;
    WEFT_UNROLL
    for (std::size_t input = 0; input != Term::inputs; ++input) {
      known[input] = {inputs[input].data, inputs[input].row_bytes, ((Repeated >> input) & 1U) != 0};
      matches &= inputs[input].repeated == known[input].repeated;
    }
    if (!matches) return Fused::run(state, inputs, out, out_row_bytes, rows, cols);
    const Term term = *static_cast<const Term*>(state);
    for (Index row = 0; row < rows; ++row) {
      Fused::run_row(term, known, row, reinterpret_cast<T*>(out + row * out_row_bytes), cols);
    }
  }
};

/// Null if E is no formula, if it is light and so has such a loop already, if it is so long that a second loop would
/// cost more to compile than it gains, or if it may run in another form.
template <class T, class E>
constexpr Formula::Run row_loop_of() {
  if constexpr (NodeOf<E, OpKind::elementwise> && !is_reduced_in_place<E> && !HasLateInvariant<E>) {
    if constexpr (!FusedLoop<T, TermOf<E>>::is_light && !has_seam<TermOf<E>> && TermOf<E>::inputs < 16)
      return RowLoop<T, TermOf<E>, inputs_per_row<E>()>::run;
  }
  return nullptr;
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/eval/small.hpp

#include <bit>
#include <cstddef>
#include <utility>


// Trees in which every shape is small and static become straight-line code. Nodes hold copies of small tensors, so
// there is no aliasing to check, and the compiler keeps the intermediate arrays in registers.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool has_small_shape = is_small(extents_v<E>, sizeof(value_t<E>)) && extents_v<E>.product() > 0;

template <class E>
inline constexpr bool is_small_tree = IsScalar<E> || (SmallTensor<E> && has_small_shape<E>);

template <class Op, class... Operands>
constexpr bool runs_small() {
  using E = Node<Op, Operands...>;
  if constexpr (!has_small_shape<E> || !(is_small_tree<Operands> && ...)) {
    return false;
  } else {
    return Op::kind == OpKind::elementwise || is_permutation<E> ||
           requires(value_t<E> * out, const value_t<Operands>*... operands) {
      Op::template run_small<Operands::extents...>(out, operands...);
    };
  }
}

template <class Op, class... Operands>
inline constexpr bool is_small_tree<Node<Op, Operands...>> = runs_small<Op, Operands...>();

/// For the elements of a dense array of shape `Sizes` from `First` on, their offsets under `Strides`.
template <Dims Sizes, Dims Strides, std::size_t First>
struct StridedOffsets {
  static constexpr std::size_t of(std::size_t lane) {
    const Dims position = position_at(Sizes, static_cast<Index>(First + lane));
    Index offset = 0;
    for (std::size_t axis = 0; axis < Sizes.size(); ++axis) offset += position[axis] * Strides[axis];
    return static_cast<std::size_t>(offset);
  }
};

constexpr Dims broadcast_strides(const Dims& from, const Dims& to) {
  Dims strides = to;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    strides[axis] = Layout::unchecked(from, row_major_strides(from)).broadcast_stride(axis, to.size());
  }
  return strides;
}

/// N elements of X from `First` on, when X is read at `Strides` over the shape `Sizes`.
template <Dims Sizes, std::size_t First, std::size_t N, class X, Dims Strides = broadcast_strides(extents_v<X>, Sizes)>
WEFT_INLINE auto small_lanes(const X& x) {
  using T = value_t<X>;
  if constexpr (IsScalar<X>) {
    return ScalarTerm<T>{x.value}.template next<N>(simd::Whole{});
  } else {
    const auto* stored = reinterpret_cast<const simd::Stored<T>*>(x.data());
    return simd::from_stored<T>(simd::pick<N, StridedOffsets<Sizes, Strides, First>, extents_v<X>.product()>(stored));
  }
}

/// Stores `lanes.operator()<First, N>()`, of type From, over the `Count` elements of `out`.
template <std::size_t Count, class From, std::size_t WidestLane = 1, class T, class Lanes>
WEFT_INLINE void store_small(T* out, const Lanes& lanes) {
  constexpr std::size_t widest = simd::vector_bytes / std::bit_floor(WidestLane | simd::conversion_bytes<T, From>);
  simd::for_each_piece<Count, widest>([&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
    simd::store_elements(out + First, simd::convert<T, From>(lanes.template operator()<First, N>()));
  });
}

template <class E, class... Values>
WEFT_INLINE void run_small(const E& e, value_t<E>* out, const Values&... values) {
  using Op = typename E::Operation;
  if constexpr (Op::kind == OpKind::elementwise) {
    using Call = Signature<Op, value_t<Values>...>;
    store_small<E::extents.product(), value_t<E>, Call::widest_lane>(
        out, [&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
          return Call::apply(e.op, std::index_sequence_for<Values...>{}, N,
                             small_lanes<E::extents, First, N>(values)...);
        });
  } else if constexpr (Op::kind == OpKind::view) {
    store_small<E::extents.product(), value_t<E>>(out, [&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      return small_lanes<E::extents, First, N, Values..., Op::extents(row_major_strides(Values::extents))...>(
          values...);
    });
  } else {
    Op::template run_small<Values::extents...>(out, values.data()...);
  }
}

template <class E>
WEFT_INLINE decltype(auto) small_value(const E& e) {
  if constexpr (IsNode<E>) {
    TensorOf<E> result(Uninitialized{}, E::extents.template fixed<rank_v<E>>());
    e.operands.apply([&](const auto&... operands)
                         WEFT_INLINE_LAMBDA { run_small(e, result.data(), small_value(operands)...); });
    return result;
  } else {
    return e;
  }
}

/// Writes E, which broadcasts, to a small tensor.
template <class Destination, class E>
WEFT_INLINE void assign_small(Destination& destination, const E& e) {
  const auto& value = small_value(e);
  store_small<Destination::extents.product(), value_t<E>>(
      destination.data(), [&]<std::size_t First, std::size_t N>()
                              WEFT_INLINE_LAMBDA { return small_lanes<Destination::extents, First, N>(value); });
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/rewrite/expand.hpp

#include <string>


namespace weft::detail::inline WEFT_ISA {

/// Replaces a composite operator by the operators that it stands for.
struct ExpandComposites {
  template <class E>
  static constexpr bool matches = NodeOf<E, OpKind::composite>;

  template <class E, class Listener>
  static auto apply(const E& e, Listener listener) {
    if constexpr (is_observed<Listener>) listener->rewrote(std::string(E::Operation::name) + " is expanded");
    return e.operands.apply([&](const auto&... operands) { return e.op.expand(at_own_shape(operands)...); });
  }

 private:
  /// Otherwise an `index<axis>()` in it would count along the formula around the composite.
  template <class X>
  static decltype(auto) at_own_shape(const X& x) {
    if constexpr (TakesAnyShape<X>) {
      return make_node(Separate<false>{}, x);
    } else {
      return x;
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/rewrite/fold_literals.hpp

#include <cstddef>
#include <type_traits>
#include <utility>


namespace weft::detail {

// Arithmetic between literals is C++'s own, and gives a literal, so that `lit<2> * lit<4>` still has a sign.
#define WEFT_FOLD(op)                                                        \
  template <LiteralValue A, LiteralValue B>                                  \
  WEFT_INLINE constexpr auto operator op(Literal<A> /*a*/, Literal<B> /*b*/) \
      ->Literal<LiteralValue(Literal<A>::value op Literal<B>::value)> {      \
    return {};                                                               \
  }
WEFT_FOLD(+)
WEFT_FOLD(-)
WEFT_FOLD(*)
WEFT_FOLD(/)
#undef WEFT_FOLD

template <LiteralValue X>
WEFT_INLINE constexpr auto operator-(Literal<X> /*x*/) -> Literal<LiteralValue(-Literal<X>::value)> {
  return {};
}

inline namespace WEFT_ISA {

template <class T, auto Value>
WEFT_INLINE LiteralScalar<T, Literal<LiteralValue(Value)>> literal_scalar() {
  return {{static_cast<decltype(Scalar<T>::value)>(Value)}};
}

/// The Literal that every element of E is, or void.
template <class E>
struct LiteralIn {
  using Type = void;
};
template <class T, class L>
struct LiteralIn<LiteralScalar<T, L>> {
  using Type = L;
};
template <class T, class StaticExtents, std::size_t Rank, class X>
struct LiteralIn<Node<Stretch<T, StaticExtents, Rank>, X>> : LiteralIn<X> {};

/// A number that a node of constants gave, with that node's signs.
template <class T, Sign Known, bool SignBitClear>
struct FoldedScalar : Scalar<T> {
  static constexpr Signs signs = {Known, SignBitClear};
};

/// Whether all elements of E are one number.
template <class E>
inline constexpr bool is_uniform = IsScalar<E>;
template <class T, class StaticExtents, std::size_t Rank, class X>
inline constexpr bool is_uniform<Node<Stretch<T, StaticExtents, Rank>, X>> = is_uniform<X>;

/// A user's function is left alone: it may want whole batches, or have side effects.
template <class E>
inline constexpr bool is_foldable = false;
template <class Op, class... Operands>
  requires(is_uniform<Operands>&&...)
inline constexpr bool is_foldable<Node<Op, Operands...>> =
    Op::kind == OpKind::elementwise && Op::name != "intrinsic" && !is_stretch<Node<Op, Operands...>>;

/// Evaluates once an elementwise node whose operands other rules have turned into numbers.
struct FoldLiterals {
  template <class E>
  static constexpr bool matches = is_foldable<E>;

  template <class Op, class... Operands, class Listener>
  static auto apply(const Node<Op, Operands...>& e, Listener listener) {
    using E = Node<Op, Operands...>;
    using T = value_t<E>;
    tell_rewrite(listener, "a node of constants is folded");
    constexpr bool literal = (!std::is_void_v<typename LiteralIn<Operands>::Type> && ...);
    // Logic stays in the type, so that a `where` above it can still choose its branch.
    if constexpr (literal && std::is_same_v<Op, LogicalNot>) {
      return stretched_like(e, literal_scalar<T, (!LiteralIn<Operands>::Type::value && ...)>());
    } else if constexpr (literal && std::is_same_v<Op, LogicalAnd>) {
      return stretched_like(e, literal_scalar<T, (LiteralIn<Operands>::Type::value && ...)>());
    } else if constexpr (literal && std::is_same_v<Op, LogicalOr>) {
      return stretched_like(e, literal_scalar<T, (LiteralIn<Operands>::Type::value || ...)>());
    } else {
      FoldedScalar<T, E::signs.sign, E::signs.sign_bit_clear> folded{};
      simd::store_elements(&folded.value, simd::plain(one_lane(e)));
      return stretched_like(e, folded);
    }
  }

 private:
  template <class E>
  static auto one_lane(const E& e) {
    if constexpr (IsScalar<E>) {
      return simd::load_elements<decltype(e.value), 1>(&e.value);
    } else {
      return e.operands.apply([&]<class... Operands>(const Operands&... operands) {
        return Signature<typename E::Operation, value_t<Operands>...>::apply(
            e.op, std::index_sequence_for<Operands...>{}, 1, one_lane(operands)...);
      });
    }
  }
};

}  // namespace WEFT_ISA
}  // namespace weft::detail

// ---- weft/rewrite/recognize_batch_norm.hpp

#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>


// ---- weft/rewrite/rules/channel_axis.hpp

#include <bit>
#include <cstddef>
#include <initializer_list>
#include <optional>


// Whether the mean, variance, gamma and beta of a spelled-out batch norm each hold one value for each channel of x.

namespace weft::detail::inline WEFT_ISA {

/// The axes of `x` along which, and along no other, every parameter lies. With `hopeful`, an extent that is `dyn`
/// counts as whatever would match; otherwise it matches nothing.
constexpr AxisSet channel_axes(const Dims& x, std::initializer_list<Dims> parameters, bool hopeful) {
  AxisSet axes = x.size() < 2 ? 0 : every_axis(x.size());
  for (const Dims& parameter : parameters) {
    if (parameter.size() == 0 || parameter.size() > x.size()) return 0;
    const Dims aligned = aligned_shape(parameter, x.size());
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      const Index extent = aligned[axis];
      if (extent != 1 && !(hopeful && extent == dyn)) axes &= 1U << axis;
      if (hopeful ? !may_equal(extent, x[axis]) : extent != x[axis] || extent == dyn) axes &= ~(1U << axis);
    }
  }
  return axes;
}

/// The channel axis, if the parameters share one. With a single channel several may fit, and axis 1 goes first.
constexpr std::optional<std::size_t> batch_norm_axis(const Dims& x, std::initializer_list<Dims> parameters) {
  const AxisSet axes = channel_axes(x, parameters, false);
  if (axes == 0) return std::nullopt;
  return holds(axes, 1) ? 1 : static_cast<std::size_t>(std::bit_width(axes)) - 1;
}

}  // namespace weft::detail::inline WEFT_ISA

// Finds `(x - mean) / sqrt(variance + eps) * gamma + beta`, also as a product with `rsqrt` or `1 / sqrt`, and with the
// operands of + and * in either order. The type picks the candidates, and `batch_norms_hold` confirms them.

namespace weft::detail::inline WEFT_ISA {

// Each part of the pattern is a struct: `is<E>` tells whether E is that part.

/// A node of Op with the part Main on one side and Other on the other.
template <class Op, class Main, class Other>
struct EitherOrder {
  template <class E>
  static constexpr int side() {
    if constexpr (is_node<E, Op>) {
      if constexpr (Main::template is<OperandOf<0, E>> && Other::template is<OperandOf<1, E>>) return 0;
      if constexpr (Main::template is<OperandOf<1, E>> && Other::template is<OperandOf<0, E>>) return 1;
    }
    return -1;
  }
  template <class E>
  static constexpr bool is = side<E>() >= 0;

  template <class E>
  static const auto& main(const E& e) {
    return slot<side<E>()>(e.operands);
  }
  template <class E>
  static const auto& other(const E& e) {
    return slot<1 - side<E>()>(e.operands);
  }
};

template <class Op, class... Parts>
struct InOrder {
  template <class... Operands>
    requires(Parts::template is<Operands>&&...)
  static std::true_type test(const Node<Op, Operands...>* node);
  static std::false_type test(const void* node);

  template <class E>
  static constexpr bool is = decltype(test(static_cast<const E*>(nullptr)))::value;
};

template <class A, class B>
struct OneOf {
  template <class E>
  static constexpr bool is = A::template is<E> || B::template is<E>;
};

namespace batch_norm_parts {

struct Number {
  template <class E>
  static constexpr bool is = IsScalar<E>;
};
struct Data {
  template <class E>
  static constexpr bool is = rank_v<E> >= 2 && !TakesAnyShape<E>;
};
/// A formula with reductions here is a layer norm, or the like, and is left to row fusion.
struct Parameter {
  template <class E>
  static constexpr bool is = rank_v<E> >= 1 && !TakesAnyShape<E> && count_nodes<E, OpKind::reduction> == 0;
};

using Centred = InOrder<Sub, Data, Parameter>;
using Padded = EitherOrder<Add, Parameter, Number>;
using Root = InOrder<Sqrt, Padded>;
using InverseRoot = OneOf<InOrder<Rsqrt, Padded>, InOrder<Div, Number, Root>>;
using Product = EitherOrder<Mul, Centred, InverseRoot>;
using Scaled = EitherOrder<Mul, OneOf<InOrder<Div, Centred, Root>, Product>, Parameter>;
using Whole = EitherOrder<Add, Scaled, Parameter>;

}  // namespace batch_norm_parts

template <class X, class Mean, class Variance, class Gamma, class Beta>
struct BatchNormParts {
  const X& x;
  const Mean& mean;
  const Variance& variance;
  const Gamma& gamma;
  const Beta& beta;
  double eps;
  bool numerator_is_one;

  /// A small tree is straight-line code as it stands.
  static constexpr bool may_hold =
      is_floating(dtype_v<value_t<X>>) && !is_small(extents_v<X>, sizeof(value_t<X>)) &&
      std::is_same_v<value_t<X>, value_t<Mean>> && std::is_same_v<value_t<X>, value_t<Variance>> &&
      std::is_same_v<value_t<X>, value_t<Gamma>> && std::is_same_v<value_t<X>, value_t<Beta>> &&
      channel_axes(extents_v<X>, {extents_v<Mean>, extents_v<Variance>, extents_v<Gamma>, extents_v<Beta>}, true) != 0;

  std::optional<std::size_t> axis() const {
    if (!numerator_is_one) return std::nullopt;
    return batch_norm_axis(x.shape(), {mean.shape(), variance.shape(), gamma.shape(), beta.shape()});
  }
};

template <class E>
auto parts_of_batch_norm(const E& e) {
  namespace parts = batch_norm_parts;
  const auto& scaled = parts::Whole::main(e);
  const auto& standard = parts::Scaled::main(scaled);
  const auto from = [&](const auto& centred, const auto& root, bool numerator_is_one) {
    const auto& padded = slot<0>(root.operands);
    const auto join = [&]<class... Operands>(const Operands&... operands) {
      return BatchNormParts<Operands...>{operands..., parts::Padded::other(padded).value, numerator_is_one};
    };
    return join(slot<0>(centred.operands), slot<1>(centred.operands), parts::Padded::main(padded),
                parts::Scaled::other(scaled), parts::Whole::other(e));
  };
  if constexpr (is_node<std::remove_cvref_t<decltype(standard)>, Div>) {
    return from(slot<0>(standard.operands), slot<1>(standard.operands), true);
  } else if constexpr (const auto& inverse = parts::Product::other(standard);
                       is_node<std::remove_cvref_t<decltype(inverse)>, Div>) {
    return from(parts::Product::main(standard), slot<1>(inverse.operands), slot<0>(inverse.operands).value == 1);
  } else {
    return from(parts::Product::main(standard), inverse, true);
  }
}

template <class E>
inline constexpr bool may_be_batch_norm = false;
/// The first test is only to make the common case quick to compile.
template <class A, class B>
  requires((is_node<A, Mul> || is_node<B, Mul>)&&batch_norm_parts::Whole::is<Node<Add, A, B>>)
inline constexpr bool may_be_batch_norm<Node<Add, A, B>> =
    decltype(parts_of_batch_norm(std::declval<const Node<Add, A, B>&>()))::may_hold;

struct RecognizeBatchNorm {
  template <class E>
  static constexpr bool matches = may_be_batch_norm<E>;

  /// The same operations as `batch_norm` expands to, and so the same bits.
  template <class E, class Listener>
  static auto apply(const E& e, Listener listener) {
    const auto parts = parts_of_batch_norm(e);
    if constexpr (is_observed<Listener>) {
      listener->rewrote("batch_norm is recognised along axis " + std::to_string(parts.axis().value_or(0)));
    }
    constexpr DType type = dtype_v<value_t<E>>;
    constexpr DType real = computed_in(type);
    auto scale = make_node(Separate<false>{},
                           as_type<real>(parts.gamma) / weft::sqrt(as_type<real>(parts.variance) + parts.eps));
    auto result = (as_type<real>(parts.x) - as_type<real>(parts.mean)) * std::move(scale) + as_type<real>(parts.beta);
    return hold(as_type<type>(std::move(result)));
  }
};

/// Whether the shapes and numbers confirm every candidate in the tree.
template <class E>
bool batch_norms_hold(const E& e) {
  if constexpr (!matches_somewhere<E, RecognizeBatchNorm>) {
    return true;
  } else {
    if constexpr (may_be_batch_norm<E>) {
      if (!parts_of_batch_norm(e).axis()) return false;
    }
    return e.operands.apply([](const auto&... operands) { return (batch_norms_hold(operands) && ...); });
  }
}

}  // namespace weft::detail::inline WEFT_ISA

// ---- weft/rewrite/use_signs.hpp

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>


// ---- weft/rewrite/rules/sign_rules.hpp

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>


// The simplifications that signs allow. Each is exact, apart from a NaN's sign and payload.

namespace weft::detail::inline WEFT_ISA {

/// What is known of an operand once it is converted to the type in which the operands meet.
struct OperandFacts {
  Signs signs;
  bool constant = false;     ///< all its elements are one known value, which is not NaN
  std::int64_t integer = 0;  ///< that value, if it is an integer or a bool
};

enum class Becomes : std::uint8_t {
  itself,
  operand,       ///< `operand`
  constant,      ///< `number`
  unary,         ///< `name` applied to operand 0
  binary,        ///< `name` applied to both operands
  with_constant  ///< `name` applied to operand 0 and `number`
};

/// What a node becomes. The caller keeps the node's type and shape, and drops no operand that has side effects.
struct Simplification {
  Becomes becomes = Becomes::itself;
  std::string_view text = {};  ///< the rule in words
  std::size_t operand = 0;
  std::string_view name = {};
  std::int64_t number = 0;
};

constexpr bool is_at_least_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::negative); }
constexpr bool is_at_most_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::positive); }
constexpr bool is_never_zero(const OperandFacts& x) { return !may_be(x.signs.sign, Sign::zero); }

/// A float whose sign is zero may still be NaN.
constexpr bool is_exactly_zero(DType type, const OperandFacts& x) {
  return x.signs.sign == Sign::zero && (x.constant || !is_floating(type));
}

constexpr Simplification simplify_abs(DType type, const OperandFacts& x) {
  if (x.signs.sign_bit_clear) return {Becomes::operand, "abs(x) is x"};
  if (is_at_most_zero(x) && (is_integer(type) || is_never_zero(x)))
    return {Becomes::unary, "abs(x) is -x", 0, "negate"};
  return {};
}

constexpr Simplification simplify_relu(DType type, const OperandFacts& x) {
  if (is_at_least_zero(x)) return {Becomes::operand, "relu(x) is x"};
  if (is_integer(type) && is_at_most_zero(x)) return {Becomes::constant, "relu(x) is 0"};
  return {};
}

constexpr Simplification simplify_extreme(bool maximum, DType type, const OperandFacts& a, const OperandFacts& b) {
  for (std::size_t kept = 0; kept < 2; ++kept) {
    const OperandFacts& high = (kept == 0) == maximum ? a : b;
    const OperandFacts& low = (kept == 0) == maximum ? b : a;
    const bool exact = is_integer(type) || ((kept == 0 ? b : a).constant && (is_never_zero(a) || is_never_zero(b)));
    if (exact && is_at_least_zero(high) && is_at_most_zero(low)) {
      return {Becomes::operand, maximum ? "maximum is one operand" : "minimum is one operand", kept};
    }
  }
  return {};
}

/// For `high < low`, or with `negated` for `high >= low`.
constexpr Simplification simplify_order(bool negated, DType type, const OperandFacts& high, const OperandFacts& low) {
  if (!is_at_least_zero(high) || !is_at_most_zero(low)) return {};
  if (!negated) return {Becomes::constant, "x < 0 is false"};
  return is_floating(type) ? Simplification{} : Simplification{Becomes::constant, "x >= 0 is true", 0, {}, 1};
}

constexpr Simplification simplify_division(bool quotient, bool floors, const OperandFacts& a, const OperandFacts& b) {
  const auto divisor = static_cast<std::uint64_t>(b.integer);
  if (b.constant && is_at_least_zero(b) && std::has_single_bit(divisor) && (floors || is_at_least_zero(a))) {
    if (quotient) return {Becomes::with_constant, "a division is a shift", 0, "right_shift", std::countr_zero(divisor)};
    return {Becomes::with_constant, "a remainder is a mask", 0, "bitwise_and", static_cast<std::int64_t>(divisor - 1)};
  }
  if (!floors || !is_at_least_zero(a) || !is_at_least_zero(b)) return {};
  return {Becomes::binary, quotient ? "floor_div is trunc_div" : "mod is rem", 0, quotient ? "trunc_div" : "rem"};
}

constexpr Simplification simplify_sum(DType type, const OperandFacts& a, const OperandFacts& b) {
  for (std::size_t kept = 0; kept < 2; ++kept) {
    const OperandFacts& x = kept == 0 ? a : b;
    if (is_exactly_zero(type, kept == 0 ? b : a) &&
        (!is_floating(type) || x.signs.sign_bit_clear || is_never_zero(x))) {
      return {Becomes::operand, "x + 0 is x", kept};
    }
  }
  return {};
}

/// For the elementwise operator with this name in `ops/`, whose operands meet in `type`. `a` and `b` are its first two.
constexpr Simplification simplification_of(std::string_view name, DType type, const OperandFacts& a,
                                           const OperandFacts& b = {}) {
  if (name == "add") return simplify_sum(type, a, b);
  if (name == "multiply") {
    const bool vanishes = is_integer(type) && (is_exactly_zero(type, a) || is_exactly_zero(type, b));
    return vanishes ? Simplification{Becomes::constant, "x * 0 is 0"} : Simplification{};
  }
  if (name == "abs") return simplify_abs(type, a);
  if (name == "relu") return simplify_relu(type, a);
  if (name == "maximum" || name == "minimum") return simplify_extreme(name == "maximum", type, a, b);
  if (name == "less" || name == "greater_equal") return simplify_order(name != "less", type, a, b);
  if (name == "greater" || name == "less_equal") return simplify_order(name != "greater", type, b, a);
  if (name == "where" && a.constant) return {Becomes::operand, "where is one branch", a.integer != 0 ? 1U : 2U};
  if (!is_integer(type)) return {};
  if (name == "floor_div" || name == "mod") return simplify_division(name != "mod", true, a, b);
  if (name == "trunc_div" || name == "rem") return simplify_division(name != "rem", false, a, b);
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ISA {

template <DType From, DType To, Sign Known, bool SignBitClear, class L>
constexpr OperandFacts facts_of() {
  OperandFacts facts = {cast_signs(From, To, {Known, SignBitClear})};
  if constexpr (!std::is_void_v<L>) {
    facts.constant = Known != Sign::never;
    if constexpr (!is_floating(L::type)) facts.integer = static_cast<std::int64_t>(L::value);
  }
  return facts;
}

/// All that the rules need of an operand. Few such types exist, so a rule is evaluated once for many nodes.
template <DType From, Sign Known, bool SignBitClear, class L>
struct OperandKind {
  static constexpr DType type = From;
  template <DType To>
  static constexpr OperandFacts facts = facts_of<From, To, Known, SignBitClear, L>();
};

template <class Op, class... Kinds>
constexpr Simplification simplification_for() {
  constexpr DType type = Op::template input_type<Op>(Kinds::type...);
  const OperandFacts facts[] = {Kinds::template facts<type>..., {}};
  return simplification_of(Op::name, type, facts[0], facts[1]);
}

template <class Op, class... Kinds>
inline constexpr Simplification simplification_of_kinds = simplification_for<Op, Kinds...>();

template <class E>
inline constexpr Simplification simplification = {};
template <class Op, class... Operands>
  requires(Op::kind == OpKind::elementwise)
inline constexpr Simplification simplification<Node<Op, Operands...>> =
    simplification_of_kinds<Op, OperandKind<dtype_v<value_t<Operands>>, signs_of<Operands>.sign,
                                            signs_of<Operands>.sign_bit_clear, typename LiteralIn<Operands>::Type>...>;

template <class E>
concept Simplifies = simplification<E>
.becomes != Becomes::itself && !has_side_effects<E>;

/// The simplifications of `rules/sign_rules.hpp`.
struct UseSigns {
  template <class E>
  static constexpr bool matches = Simplifies<E>;

  template <class Op, class... Operands, class Listener>
  static auto apply(const Node<Op, Operands...>& e, Listener listener) {
    using E = Node<Op, Operands...>;
    constexpr Simplification rule = simplification<E>;
    tell_rewrite(listener, rule.text);
    if constexpr (rule.becomes == Becomes::constant) {
      return stretched_like(e, literal_scalar<value_t<E>, rule.number>());
    } else {
      auto rest = remainder_of(e);
      using Rest = decltype(rest);
      // With one operand that has axes, the node had that operand's shape.
      constexpr bool same_shape = rank_v<Rest> == rank_v<E> && ((rank_v<Operands> != 0 ? 1 : 0) + ...) <= 1;
      if constexpr (same_shape && std::is_same_v<value_t<Rest>, value_t<E>> && (IsNode<Rest> || InMemory<Rest>)) {
        return rest;
      } else {
        return stretched_like(e, std::move(rest));
      }
    }
  }

 private:
  template <class E>
  static auto remainder_of(const E& e) {
    constexpr Simplification rule = simplification<E>;
    const auto replace_by = [&]<class Op>(Op /*op*/, auto... others) {
      return node_of_held(WithSign<Op, E::signs.sign>{}, OperandOf<0, E>(slot<0>(e.operands)), std::move(others)...);
    };
    if constexpr (rule.becomes == Becomes::operand) {
      return slot<rule.operand>(e.operands);
    } else if constexpr (rule.becomes == Becomes::unary) {
      return replace_by(Negate{});
    } else if constexpr (rule.becomes == Becomes::binary) {
      return replace_by(std::conditional_t<rule.name == Rem::name, Rem, TruncDiv>{}, slot<1>(e.operands));
    } else {
      return replace_by(std::conditional_t<rule.name == BitAnd::name, BitAnd, ShiftRight>{},
                        literal_scalar<value_t<E>, rule.number>());
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

namespace weft {
namespace detail::inline WEFT_ISA {

template <class T, bool MayFuseRows, class E>
WEFT_NOINLINE void assign_planned(const Array& out, const E& e, Observer* observer) {
  if (out.count() == 0 && !has_side_effects<E>) return;
  Schedule schedule(&e, observer);
  if constexpr (kernel_count<E> >= 2 || MayFuseRows) Lowering::note_kernels(schedule, e);
  if constexpr (!MayFuseRows) {
    Lowering::write<T>(schedule, out, e);
  } else {
    std::optional<RowProgram> rows = row_program_for(out, e);
    if (rows) schedule.rows = &*rows;
    if (rows && observer != nullptr) observer->fuses_rows(rows->blocks.shape);
    Lowering::write<T>(schedule, out, e);
    if (!rows || observer != nullptr) return;
    constexpr Formula::Run last_loop = row_loop_of<T, E>();
    if (!rows->overwrites_input()) return rows->run(out, last_loop);
    const Array staged = temporary(schedule.scratch, out.type, out.shape());
    rows->run(staged, last_loop);
    copy<T>(out, staged);
  }
}

/// Picks the way in which a tree runs, once no rule changes it any more.
template <bool MayFuseRows, class Destination, class E, class Listener>
WEFT_INLINE void assign_final(Destination& destination, const E& e, [[maybe_unused]] Listener listener) {
  constexpr bool runs = !is_observed<Listener>;
  Observer* observer = nullptr;
  if constexpr (!runs) {
    listener->runs(e);
    observer = listener;
  }
  if constexpr (SmallTensor<Destination> && is_small_tree<E>) {
    if constexpr (runs) {
      assign_small(destination, e);
    } else {
      listener->short_cut("straight-line code");
    }
  } else {
    if constexpr (kernel_count<E> + count_nodes<E, OpKind::view, OpKind::reshape> == 0 &&
                  (!TakesAnyShape<E> || rank_v<Destination> == 1) && !has_invariant<E> &&
                  operator_count<E> < 2 * most_inlined_operators) {
      if (assign_flat<runs>(destination, e) || assign_channels<runs>(destination, e)) {
        if constexpr (!runs) listener->short_cut("loop");
        return;
      }
    }
    // Only running it tells whether a small kernel accepts, and that has no effect beyond the destination.
    if (assign_dense(destination, e)) {
      if constexpr (!runs && IsNode<E>) listener->kernel(&e, &e, array_of(destination), false);
      if constexpr (!runs && !IsNode<E>) listener->short_cut("loop");
      return;
    }
    assign_planned<value_t<Destination>, MayFuseRows>(array_of(destination), e, observer);
  }
}

template <class Destination, class E, class Listener>
WEFT_INLINE void assign_sharing(Destination& destination, const E& e, Listener listener) {
  if constexpr (!may_fuse_rows<E>() || (SmallTensor<Destination> && is_small_tree<E>)) {
    assign_final<false>(destination, e, listener);
  } else if constexpr (SharingIn<E>::somewhere) {
    assign_final<true>(destination, with_sharing<SharingIn<E>>(e), listener);
  } else {
    assign_final<true>(destination, e, listener);
  }
}

/// Rewrites the tree and runs it. With a listener it takes the same decisions, and tells them instead.
template <class Destination, class E, class Listener = Unobserved>
WEFT_INLINE void assign_checked(Destination& destination, const E& e, Listener listener = {}) {
  if constexpr (matches_somewhere<E, ExpandComposites, UseSigns, FoldLiterals, ReduceTransposes>) {
    assign_checked(destination, rewritten<ExpandComposites, UseSigns, FoldLiterals, ReduceTransposes>(e, listener),
                   listener);
  } else if constexpr (SmallTensor<Destination> && SmallSlice<E> && all_static(extents_v<E>)) {
    assign_checked(destination, hold(e), listener);
  } else {
    if constexpr (matches_somewhere<E, RecognizeBatchNorm>) {
      if (batch_norms_hold(e)) return assign_sharing(destination, rewritten<RecognizeBatchNorm>(e, listener), listener);
    }
    assign_sharing(destination, e, listener);
  }
}

template <class Destination, class E>
WEFT_INLINE void check_destination(const Destination& destination, const E& e) {
  constexpr std::size_t extra_axes = rank_v<Destination> - rank_v<E>;
  bool fits = true;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != rank_v<E>; ++axis) {
    fits &= e.shape()[axis] == destination.shape()[extra_axes + axis] || e.shape()[axis] == 1;
  }
  if (!fits)
    fail("assign", "shape ", Dims(e.shape()), " does not broadcast to the destination's ", Dims(destination.shape()));
  if (!destination.is_contiguous() && repeats_elements(destination.layout())) {
    fail("assign", "the destination's layout ", destination.layout(), " reaches some elements more than once");
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Writes `value`, which broadcasts, to the destination's elements, as if all of it were read first.
template <detail::InMemory Destination, Operand E>
WEFT_INLINE_OR_OPTIMISED void assign(Destination&& destination, const E& value) {
  using T = value_t<Destination>;
  if constexpr (!detail::Writable<Destination&>) {
    static_assert(detail::never<E>,
                  "weft: the destination is read-only, as a Constant, a const tensor, a broadcast and their slices "
                  "are; write to a copy from weft::eval");
  } else if constexpr (!detail::check_assigned_type<T, E>()) {
    return;
  } else if constexpr (Number<E>) {
    detail::check_destination(destination, detail::Scalar<T>{});
    detail::assign_checked(destination, detail::hold_operand<T>("assign", value));
  } else if constexpr (!detail::may_stretch(extents_v<E>, extents_v<Destination>)) {
    static_assert(
        detail::never<E>,
        "weft: the value has more axes than the destination, or other static extents; slice, reduce or reshape it");
  } else {
    detail::check_destination(destination, value);
    detail::assign_checked(destination, value);
  }
}

/// Evaluates an expression into a new tensor, which keeps its static extents.
template <Expr E>
WEFT_INLINE auto eval(const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return Invalid{};
  } else if constexpr (detail::is_traced<E>) {
    return e.evaluated();
  } else {
    return detail::TensorOf<E>(e);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/eval/explain.hpp

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <vector>


namespace weft {
namespace detail::inline WEFT_ISA {

/// Puts an assignment's decisions into words. It is a template only so that a file without `explain` skips it.
template <class Text = std::string>
class Explainer final : public Observer {
 public:
  /// Takes the tree that is left after the rewrites.
  template <class E>
  void runs(const E& e) {
    outline(e);
  }

  Text text() const { return rewrites_ + steps_; }

  void rewrote(std::string_view what) override { rewrites_ += "rewrite: " + Text(what) + "\n"; }

  void short_cut(std::string_view how) override { steps_ += Text(how) + ": result = " + formula(0) + "\n"; }

  void fuses_rows(const Dims& block) override { rewrote("rows are fused, in blocks of " + to_string(block)); }

  void temporary(const void* node, const Array& array, bool in_blocks) override {
    const Text name = "t" + std::to_string(temporaries_.size());
    temporaries_.push_back(array.data);
    if (node != nullptr) part_at(node).temporary = name;
    steps_ += (in_blocks ? "block: " : "temporary: ") + name + " is " + (in_blocks ? "a few rows of " : "") +
              type_of(array.type, array.shape()) + "\n";
  }

  void reuses(const void* node, const Array& array) override {
    part_at(node).temporary = name_of(array);
    rewrote(name_of(array) + " is used again, not computed again");
  }

  void hoists(const void* node) override { rewrote("an invariant is computed once: " + formula(number_of(node))); }

  void transposes(std::span<const Array> arrays, bool destination) override {
    bool cancels = !destination;
    for (const Array& array : arrays) cancels &= lies_in_order(array);
    rewrote(cancels ? "transposes cancel"
                    : (destination ? "a transpose moves onto the destination" : "a transpose moves onto the inputs"));
  }

  void loop(const void* node, const Array& out, std::span<const Array> inputs) override {
    for (const Array& input : inputs) {
      if (input.rank() == 0 || input.rank() >= out.rank()) continue;
      rewrote(to_string(input.shape()) + " is aligned as " + to_string(aligned_shape(input.shape(), out.rank())));
    }
    steps_ += "loop: " + name_of(out) + " = " + formula(number_of(node)) + "\n";
  }

  void kernel(const void* own_node, const void* node, const Array& out, bool has_epilogue) override {
    steps_ += "kernel " + part_at(own_node).name + (has_epilogue ? " with epilogue: " : ": ") + name_of(out) + " = " +
              formula(number_of(node)) + "\n";
  }

 private:
  /// A node or a leaf. A marker has no name.
  struct Part {
    const void* node;
    Text name;
    std::vector<std::size_t> operands;
    Text temporary;
  };

  static Text type_of(DType type, const Dims& shape) { return Text(to_string(type)) + to_string(shape); }

  /// Whether the axes along which it moves lie in memory from first to last.
  static bool lies_in_order(const Array& array) {
    Index previous = 0;
    for (std::size_t axis = array.rank(); axis-- > 0;) {
      const Index step = magnitude(array.layout.broadcast_stride(axis, array.rank()));
      if (step != 0 && step < previous) return false;
      previous = greater(previous, step);
    }
    return true;
  }

  template <class E>
  std::size_t outline(const E& e) {
    const std::size_t number = parts_.size();
    parts_.push_back({IsNode<E> ? &e : nullptr, name_of_part(e), {}, {}});
    if constexpr (IsNode<E>) {
      e.operands.apply([&](const auto&... operands) {
        for (const std::size_t operand : {outline(operands)...}) parts_[number].operands.push_back(operand);
      });
    }
    return number;
  }

  template <class E>
  static Text name_of_part(const E& e) {
    if constexpr (IsNode<E>) {
      return is_stretch<E> || E::Operation::name == Separate<true>::name ? Text() : Text(E::Operation::name);
    } else if constexpr (InMemory<E>) {
      return type_of(dtype_v<value_t<E>>, e.shape());
    } else if constexpr (!IsScalar<E>) {
      return "index<" + std::to_string(E::axis) + ">";
    } else if constexpr (is_floating(dtype_v<value_t<E>>)) {
      char digits[32];
      std::snprintf(digits, sizeof(digits), "%g", static_cast<double>(e.value));
      return digits;
    } else {
      return std::to_string(e.value);
    }
  }

  /// The root, for a tree that is one leaf.
  std::size_t number_of(const void* node) const {
    for (std::size_t number = 0; number < parts_.size(); ++number) {
      if (parts_[number].node == node) return number;
    }
    return 0;
  }
  Part& part_at(const void* node) { return parts_[number_of(node)]; }

  Text name_of(const Array& array) const {
    for (std::size_t number = 0; number < temporaries_.size(); ++number) {
      if (temporaries_[number] == array.data) return "t" + std::to_string(number);
    }
    return "result";
  }

  Text formula(std::size_t number) const {
    const Part& part = parts_[number];
    Text operands;
    for (const std::size_t operand : part.operands) {
      const Text& temporary = parts_[operand].temporary;
      operands += (operands.empty() ? "" : ", ") + (temporary.empty() ? formula(operand) : temporary);
    }
    return part.name.empty() || part.operands.empty() ? part.name + operands : part.name + "(" + operands + ")";
  }

  std::vector<Part> parts_;
  std::vector<const std::byte*> temporaries_;
  Text rewrites_;
  Text steps_;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// What `eval(e)` would do, one fact a line: the rewrites, then the temporaries, loops and kernels in their order.
template <Expr E>
std::string explain(const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return {};
  } else {
    // Its pages are never touched, so it costs only addresses.
    detail::TensorOf<E> result(detail::Uninitialized{}, e.shape());
    detail::Explainer<> explainer;
    detail::assign_checked(result, e, &explainer);
    return explainer.text();
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/rewrite/validate.hpp

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>


// ---- weft/rewrite/rules/validation.hpp

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>


// ---- weft/rewrite/rules/target.hpp

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>


// The device that a model is meant for, in TOSA's terms. Inside `weft::detail` write `weft::Target`, since a plain
// `Target` there is where a kernel's result goes.

namespace weft {

enum class TargetVersion : std::uint8_t { v1_0, v1_1_draft };
enum class TargetLevel : std::uint8_t { eight_k, none };

/// A set; join members with `|`.
enum class Profile : std::uint8_t { none = 0, pro_int = 1, pro_fp = 2, both = 3 };

/// A set; join members with `|`.
enum class Extension : std::uint16_t {
  none = 0,
  int16 = 1U << 0U,
  int4 = 1U << 1U,
  doubleround = 1U << 2U,
  inexactround = 1U << 3U,
  bf16 = 1U << 4U,
  fp8e4m3 = 1U << 5U,
  fp8e5m2 = 1U << 6U,
  fft = 1U << 7U,
  variable = 1U << 8U,
  controlflow = 1U << 9U,
  dynamic = 1U << 10U,
  int64 = 1U << 11U,
};

/// It can be a template argument.
struct Target {
  TargetVersion version = TargetVersion::v1_0;
  TargetLevel level = TargetLevel::eight_k;
  Profile profiles = Profile::both;
  Extension extensions = Extension::none;

  WEFT_INLINE friend constexpr bool operator==(const Target&, const Target&) = default;
};

inline namespace WEFT_ISA {

constexpr Profile operator|(Profile a, Profile b) {
  return static_cast<Profile>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Extension operator|(Extension a, Extension b) {
  return static_cast<Extension>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

// Each is in the order of its enumeration's values, or of its bits.
inline constexpr std::string_view version_names[] = {"1.0", "1.1.draft"};
inline constexpr std::string_view level_names[] = {"8k", "none"};
inline constexpr std::string_view profile_names[] = {"pro_int", "pro_fp"};
inline constexpr std::string_view extension_names[] = {"int16",    "int4",        "doubleround", "inexactround",
                                                       "bf16",     "fp8e4m3",     "fp8e5m2",     "fft",
                                                       "variable", "controlflow", "dynamic",     "int64"};

template <class Set>
constexpr bool has_any(Set set, Set members) {
  return (static_cast<unsigned>(set) & static_cast<unsigned>(members)) != 0;
}

/// Calls `visit(name)` for each member of a set of profiles or extensions.
template <class Set, class Visit>
constexpr void for_each_name(Set set, std::span<const std::string_view> names, const Visit& visit) {
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if (has_any(set, static_cast<Set>(1U << bit))) visit(names[bit]);
  }
}

constexpr unsigned place_of_name(std::string_view kind, std::string_view name,
                                 std::span<const std::string_view> names) {
  unsigned place = 0;
  while (place < names.size() && names[place] != name) ++place;
  if (place == names.size()) fail("target", "unknown ", kind, " \"", name, "\"");
  return place;
}

constexpr unsigned set_of_names(std::string_view kind, std::string_view list, std::span<const std::string_view> names) {
  unsigned set = 0;
  for (bool more = !list.empty(); more;) {
    const std::size_t comma = list.find(',');
    set |= 1U << place_of_name(kind, list.substr(0, comma), names);
    more = comma != std::string_view::npos;
    list.remove_prefix(more ? comma + 1 : 0);
  }
  return set;
}

// These throw on an unknown name. Lists are separated by commas, and may be empty.

constexpr TargetVersion parse_version(std::string_view name) {
  if (name == "1.1") return TargetVersion::v1_1_draft;
  return static_cast<TargetVersion>(place_of_name("version", name, version_names));
}
constexpr TargetLevel parse_level(std::string_view name) {
  return static_cast<TargetLevel>(place_of_name("level", name, level_names));
}
constexpr Profile parse_profiles(std::string_view list) {
  return static_cast<Profile>(set_of_names("profile", list, profile_names));
}
constexpr Extension parse_extensions(std::string_view list) {
  return static_cast<Extension>(set_of_names("extension", list, extension_names));
}

/// The profiles of which an extension needs one.
constexpr Profile profiles_for(Extension extension) {
  if (extension <= Extension::inexactround) return Profile::pro_int;
  return extension <= Extension::fft ? Profile::pro_fp : Profile::both;
}

/// An extension and what the target lacks for it. Both are empty for a valid target.
struct UnmetNeed {
  std::string_view extension, need;
};

constexpr UnmetNeed unmet_need(const weft::Target& target) {
  constexpr std::string_view needs[] = {"", "the profile pro_int", "the profile pro_fp", "a profile"};
  for (std::size_t bit = 0; bit < std::size(extension_names); ++bit) {
    const auto extension = static_cast<Extension>(1U << bit);
    if (!has_any(target.extensions, extension)) continue;
    const Profile profiles = profiles_for(extension);
    if (!has_any(target.profiles, profiles)) return {extension_names[bit], needs[static_cast<std::size_t>(profiles)]};
    if (extension == Extension::int64 && target.version == TargetVersion::v1_0) return {"int64", "version 1.1.draft"};
  }
  return {};
}

/// Refuses an extension without its profile or version.
constexpr weft::Target checked_target(const weft::Target& target) {
  const UnmetNeed unmet = unmet_need(target);
  if (!unmet.need.empty()) fail("target", "the extension ", unmet.extension, " needs ", unmet.need);
  return target;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

constexpr std::string_view to_string(TargetVersion version) {
  return detail::version_names[static_cast<std::size_t>(version)];
}
constexpr std::string_view to_string(TargetLevel level) { return detail::level_names[static_cast<std::size_t>(level)]; }

/// As in `parse_target("1.0", "8k", "pro_int,pro_fp", "bf16")`. It refuses an unknown name, and an extension without
/// its profile or version.
constexpr Target parse_target(std::string_view version, std::string_view level, std::string_view profiles,
                              std::string_view extensions) {
  return detail::checked_target({detail::parse_version(version), detail::parse_level(level),
                                 detail::parse_profiles(profiles), detail::parse_extensions(extensions)});
}

}  // namespace WEFT_ISA
}  // namespace weft

// ---- weft/rewrite/rules/type_support.hpp

#include <span>
#include <string_view>


// Which profile or extension lists an operator's combination of types. An operator that TOSA lacks but can compose,
// such as softmax, counts as its parts do.

namespace weft::detail::inline WEFT_ISA {

struct TensorFacts {
  DType type;
  Dims shape;
};

/// What a combination of types needs: one of the profiles, and all the extensions. With no profile, none lists it.
struct Support {
  Profile profiles = Profile::none;
  Extension extensions = Extension::none;
};

/// Operators that take the same types. `narrow` is what they need for int8, and with `for_int16` for int16.
struct OperatorFamily {
  std::string_view names;
  Profile boolean, narrow, int32;
  bool floats;
  Extension for_int16 = Extension::none;
};

inline constexpr OperatorFamily operator_families[] = {
    {"const input output copy unbound assume", Profile::both, Profile::both, Profile::both, true},
    {"where pad reshape flip slice tile permute broadcast squeeze unsqueeze tril triu", Profile::both, Profile::pro_int,
     Profile::pro_int, true},
    {"concat stack", Profile::both, Profile::pro_int, Profile::pro_int, true, Extension::int16},
    {"add subtract multiply square", Profile::none, Profile::none, Profile::both, true},
    {"maximum minimum abs sign sum equal not_equal less less_equal greater greater_equal", Profile::none, Profile::none,
     Profile::pro_int, true},
    {"negate max min gather embedding take_along_axis", Profile::none, Profile::pro_int, Profile::pro_int, true},
    {"clamp relu max_pool avg_pool adaptive_avg_pool argmax argmin upsample_nearest upsample_bilinear", Profile::none,
     Profile::pro_int, Profile::none, true, Extension::int16},
    {"trunc_div", Profile::none, Profile::none, Profile::both, false},
    {"floor_div ceil_div mod rem", Profile::none, Profile::none, Profile::pro_int, false},
    {"bitwise_and bitwise_or bitwise_xor bitwise_not right_shift", Profile::none, Profile::pro_int, Profile::pro_int,
     false},
    {"left_shift", Profile::none, Profile::both, Profile::both, false},
    {"logical_and logical_or logical_not any all", Profile::both, Profile::none, Profile::none, false},
    {"divide pow sqrt rsqrt exp log tanh erf sigmoid sin cos floor ceil fabs prod mean var stddev logsumexp softmax "
     "log_softmax gelu silu elu leaky_relu prelu softplus hardswish hardsigmoid batch_norm layer_norm rms_norm "
     "group_norm attention matmul conv conv_transpose sum_pool",
     Profile::none, Profile::none, Profile::none, true},
};

/// Whether `word` is one of the words, which are separated by spaces.
constexpr bool is_among(std::string_view word, std::string_view words) {
  for (std::size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

constexpr Support support_in(const OperatorFamily& family, DType type) {
  if (is_floating(type)) {
    if (!family.floats || type == DType::float64) return {};
    return {Profile::pro_fp, type == DType::bfloat16 ? Extension::bf16 : Extension::none};
  }
  if (type == DType::boolean) return {family.boolean};
  if (size_of(type) <= 2) return {family.narrow, size_of(type) == 2 ? family.for_int16 : Extension::none};
  if (size_of(type) == 4 || family.int32 == Profile::none) return {family.int32};
  return {Profile::both, Extension::int64};
}

constexpr Support support_of_cast(DType from, DType to) {
  const auto either = [=](DType type) { return from == type || to == type; };
  if (from == to) return support_in(operator_families[0], to);
  if (either(DType::float64) || (is_short_float(from) && is_short_float(to))) return {};
  if (size_of(from) == 8 || size_of(to) == 8) {
    return either(DType::int32) ? Support{Profile::both, Extension::int64} : Support{};
  }
  if (!is_floating(from) && !is_floating(to)) return {Profile::pro_int};
  if (either(DType::boolean)) return {};
  return {Profile::pro_fp, either(DType::bfloat16) ? Extension::bf16 : Extension::none};
}

/// Targets know integers only by their width.
constexpr DType signless(DType type) { return is_unsigned(type) ? integer_type(true, size_of(type)) : type; }

/// For the operator with this name in `ops/`. Operands that the operator would convert count as the type they meet in.
constexpr Support support_of(std::string_view name, std::span<const TensorFacts> operands, DType given_result) {
  const DType result = signless(given_result);
  const DType first = operands.empty() ? result : signless(operands[0].type);
  if (name == "cast") return support_of_cast(first, result);
  if (is_among(name, "matmul conv conv_transpose") && is_integer(first)) {
    const bool bytes = first == DType::int8 && operands.size() > 1 && size_of(operands[1].type) == 1;
    return {bytes && result == DType::int32 ? Profile::pro_int : Profile::none};
  }
  const bool finds_positions = is_among(name, "argmax argmin");
  const bool takes_positions = is_among(name, "gather embedding take_along_axis");
  DType type = finds_positions ? first : result;
  bool wide_positions = finds_positions && result == DType::int64;
  for (const TensorFacts& operand : operands) {
    if (result == DType::boolean) type = promote(type, signless(operand.type));
    wide_positions |= takes_positions && &operand != operands.data() && signless(operand.type) == DType::int64;
  }
  if (finds_positions && wide_positions && is_integer(type)) return {Profile::both, Extension::int64};
  if (takes_positions && type == DType::int64)
    return wide_positions ? Support{Profile::pro_int, Extension::int64} : Support{};
  for (const OperatorFamily& family : operator_families) {
    if (!is_among(name, family.names)) continue;
    const Support support = support_in(family, type);
    return {support.profiles, support.extensions | (wide_positions ? Extension::int64 : Extension::none)};
  }
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA

// How one operator violates a target.

namespace weft {

struct ValidationOptions {
  /// Also require the profile or extension that each operator needs, no unsigned type, and TOSA's own conditions.
  bool strict_op_spec_alignment = false;
  /// Accept operators and combinations of types that no profile or extension lists.
  bool allow_invalid_op_datatype_combinations = false;
};

namespace detail::inline WEFT_ISA {

struct OperatorFacts {
  std::string_view name;  ///< as in `ops/`; a tensor by itself is "input" or "const"
  std::span<const TensorFacts> operands;
  TensorFacts result;
  bool elementwise = false;
  bool quantization = false;         ///< it may use unsigned types, and its combination of types is not looked up
  bool variable_parameters = false;  ///< a zero point or pad value is not a constant
  bool negative_padding = false;
  bool extents_come_later = false;  ///< `dyn` means not known yet, as in a type, and so violates nothing
  Window window = {};
  double resize_scale = 0;  ///< the largest ratio of an output extent to its input's
  int nesting = 0;
};

enum class Violation : std::uint8_t {
  double_type,
  unsigned_type,
  unlisted_types,
  variable_parameter,
  dynamic_shape,
  rank,
  window,
  padding,
  stride,
  resize_scale,
  tensor_bytes,
  operand_count,
  nesting,
  missing_profile,
  missing_extension,
  unequal_ranks,
  zero_extent,
  negative_padding,
};

inline constexpr std::string_view violation_texts[] = {
    "double is not a legal element type",
    "an unsigned type is legal only at quantization nodes, and under strict alignment nowhere",
    "no profile or extension lists this operator with these types",
    "a zero point or pad value must be a constant without the extension dynamic",
    "level 8k needs static shapes",
    "level 8k allows at most 6 axes",
    "level 8k allows a window times its dilation of at most 8192",
    "level 8k allows a padding of at most 8192",
    "level 8k allows a stride of at most 8192",
    "level 8k allows a resize scale of at most 256",
    "level 8k needs tensors of less than 2^31 bytes",
    "level 8k allows at most 64 operands",
    "level 8k needs a nesting depth under 6",
    "the target lacks the profile that these types need",
    "the target lacks the extension that these types need",
    "the operands of an elementwise operator need equal ranks",
    "no extent may be 0",
    "no padding may be negative",
};

constexpr std::string_view to_string(Violation violation) {
  return violation_texts[static_cast<std::size_t>(violation)];
}

struct Violations {
  std::uint32_t bits = 0;
  Support needed;

  constexpr void add(Violation violation, bool violated) {
    bits |= violated ? 1U << static_cast<unsigned>(violation) : 0;
  }
  constexpr bool has(Violation violation) const { return ((bits >> static_cast<unsigned>(violation)) & 1U) != 0; }
  constexpr bool empty() const { return bits == 0; }

  /// Calls `visit(text)` with a sentence for each.
  template <class Visit>
  void describe(const Visit& visit) const {
    for (std::size_t number = 0; number < std::size(violation_texts); ++number) {
      const auto violation = static_cast<Violation>(number);
      if (!has(violation)) continue;
      std::string text(to_string(violation));
      std::string_view separator = ": ";
      const auto add_name = [&](std::string_view name) { text.append(std::exchange(separator, ", ")).append(name); };
      if (violation == Violation::missing_profile) for_each_name(needed.profiles, profile_names, add_name);
      if (violation == Violation::missing_extension) for_each_name(needed.extensions, extension_names, add_name);
      visit(text);
    }
  }
};

constexpr void check_level_8k(Violations& found, const TensorFacts& tensor, bool extents_come_later) {
  auto bytes = static_cast<double>(size_of(tensor.type));
  bool known = true;
  for (const Index extent : tensor.shape) {
    known &= extent != dyn;
    bytes *= static_cast<double>(extent);
  }
  found.add(Violation::dynamic_shape, !known && !extents_come_later);
  found.add(Violation::rank, tensor.shape.size() > 6);
  found.add(Violation::tensor_bytes, known && bytes >= 0x1p31);
}

constexpr void check_level_8k(Violations& found, const OperatorFacts& op) {
  constexpr Index limit = 8192;
  check_level_8k(found, op.result, op.extents_come_later);
  for (const TensorFacts& operand : op.operands) check_level_8k(found, operand, op.extents_come_later);
  for (const WindowAxis& axis : op.window) {
    found.add(Violation::window, axis.taps > limit || axis.taps * axis.dilation > limit);
    found.add(Violation::padding, greater(axis.before, axis.after) > limit);
    found.add(Violation::stride, axis.stride > limit);
  }
  found.add(Violation::resize_scale, op.resize_scale > 256);
  found.add(Violation::operand_count, op.operands.size() > 64);
  found.add(Violation::nesting, op.nesting >= 6);
}

constexpr Violations violations_of(const OperatorFacts& op, const weft::Target& target, ValidationOptions options) {
  const bool strict = options.strict_op_spec_alignment;
  Violations found;
  const auto check_tensor = [&](const TensorFacts& tensor) {
    found.add(Violation::double_type, tensor.type == DType::float64);
    found.add(Violation::unsigned_type, is_unsigned(tensor.type) && (strict || !op.quantization));
    found.add(Violation::unequal_ranks, strict && op.elementwise && tensor.shape.size() != op.result.shape.size());
    for (const Index extent : tensor.shape) found.add(Violation::zero_extent, strict && extent == 0);
  };
  check_tensor(op.result);
  for (const TensorFacts& operand : op.operands) check_tensor(operand);

  if (!op.quantization && !found.has(Violation::double_type)) {
    found.needed = support_of(op.name, op.operands, op.result.type);
    const bool listed = found.needed.profiles != Profile::none;
    found.add(Violation::unlisted_types, !listed && !options.allow_invalid_op_datatype_combinations);
    found.add(Violation::missing_profile, strict && listed && !has_any(target.profiles, found.needed.profiles));
    found.add(Violation::missing_extension,
              strict && listed && (target.extensions | found.needed.extensions) != target.extensions);
  }
  found.add(Violation::variable_parameter, op.variable_parameters && !has_any(target.extensions, Extension::dynamic));
  found.add(Violation::negative_padding, strict && op.negative_padding);
  if (target.level == TargetLevel::eight_k) check_level_8k(found, op);
  return found;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

// Checks a tree, as written and with its ranks aligned, against a target.

namespace weft {
namespace detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_cast = false;
template <class T, class X>
inline constexpr bool is_cast<Node<Cast<T>, X>> = true;

/// weft runs some kernels on converted operands, as it does a float16 convolution in float. A target does not see that.
/// These are the types that it sees of kernel K, whose result its user takes as `Result`.
template <class K, class Result = value_t<K>>
struct Seen;
template <class Op, class... Operands, class Result>
struct Seen<Node<Op, Operands...>, Result> {
  using K = Node<Op, Operands...>;

  template <class X>
  static constexpr bool is_converted() {
    if constexpr (is_cast<X> && Op::kind != OpKind::elementwise) {
      using From = value_t<OperandOf<0, X>>;
      return std::is_same_v<From, Result> || (Op::name == "matmul" && is_integer(dtype_v<value_t<X>>));
    }
    return false;
  }

  template <class X>
  static const auto& given(const X& x) {
    if constexpr (is_converted<X>()) {
      return slot<0>(x.operands);
    } else {
      return x;
    }
  }
  template <class X>
  using Given = std::remove_cvref_t<decltype(given(std::declval<const X&>()))>;

  /// `op` has what only a node's value can tell.
  static constexpr Violations violations(const weft::Target& target, ValidationOptions options, OperatorFacts op,
                                         const Dims& shape, const std::conditional_t<true, Dims, Operands>&... shapes) {
    op.name = Op::name;
    op.elementwise = Op::kind == OpKind::elementwise;
    const TensorFacts operands[] = {
        {dtype_v<value_t<Given<Operands>>>, op.elementwise ? aligned_shape(shapes, shape.size()) : shapes}...};
    op.operands = operands;
    op.result = {dtype_v<Result>, shape};
    op.extents_come_later = true;
    return violations_of(op, target, options);
  }
};

/// Whether E only converts a kernel's result back to the type that the kernel's input had.
template <class E>
inline constexpr bool converts_back = false;
template <class T, class Op, class U, class X, class... Rest>
inline constexpr bool converts_back<Node<Cast<T>, Node<Op, Node<Cast<U>, X>, Rest...>>> =
    Op::kind != OpKind::elementwise&& std::is_same_v<T, value_t<X>>;

constexpr Violations input_violations(const weft::Target& target, ValidationOptions options, const TensorFacts& input) {
  return violations_of({.name = "input", .operands = {}, .result = input, .extents_come_later = true}, target, options);
}

/// The violations that the type of a tree shows, as bits.
template <class E, class Result = value_t<E>>
constexpr std::uint32_t static_violations(const weft::Target& target, ValidationOptions options) {
  if constexpr (converts_back<E>) {
    return static_violations<OperandOf<0, E>, Result>(target, options);
  } else if constexpr (IsNode<E>) {
    using Kernel = Seen<E, Result>;
    return [&]<class Op, class... Operands>(const Node<Op, Operands...>* /*node*/) {
      return (Kernel::violations(target, options, {}, E::extents, Operands::extents...).bits | ... |
              static_violations<typename Kernel::template Given<Operands>>(target, options));
    }(static_cast<const E*>(nullptr));
  } else {
    return InMemory<E> ? input_violations(target, options, {dtype_v<Result>, E::extents}).bits : 0;
  }
}

template <class E, class... Rest>
OperatorFacts facts_in_attributes(const E& e, const Dims& x, const Rest&... rest) {
  OperatorFacts facts = {};
  const Dims shapes[] = {x, rest..., x};
  if constexpr (requires { e.op.window(x); }) {
    facts.window = e.op.window(x);
  } else if constexpr (requires { e.op.window(x, x); }) {
    facts.window = e.op.window(x, shapes[1]);
  } else if constexpr (E::Operation::name == "pad") {
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      facts.negative_padding |= lesser(e.op.before[axis], e.op.after[axis]) < 0;
    }
  } else if constexpr (E::Operation::name.starts_with("upsample")) {
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      const double scale = static_cast<double>(e.shape()[axis]) / static_cast<double>(greater(x[axis], 1));
      facts.resize_scale = scale > facts.resize_scale ? scale : facts.resize_scale;
    }
  }
  return facts;
}

inline void append_violations(std::string& text, std::string_view name, const TensorFacts& result,
                              const Violations& found) {
  found.describe([&](const std::string& violation) {
    text.append(name).append(" ").append(to_string(result.type)).append(to_string(result.shape));
    text.append(": ").append(violation).append("\n");
  });
}

template <class E, class Result = value_t<E>>
void list_violations(std::string& text, const E& e, const weft::Target& target, ValidationOptions options) {
  const TensorFacts result = {dtype_v<Result>, e.shape()};
  if constexpr (converts_back<E>) {
    list_violations<OperandOf<0, E>, Result>(text, slot<0>(e.operands), target, options);
  } else if constexpr (IsNode<E>) {
    using Kernel = Seen<E, Result>;
    e.operands.apply([&](const auto&... operands) {
      (list_violations(text, Kernel::given(operands), target, options), ...);
      append_violations(text, E::Operation::name, result,
                        Kernel::violations(target, options, facts_in_attributes(e, Dims(operands.shape())...),
                                           e.shape(), operands.shape()...));
    });
  } else if constexpr (InMemory<E>) {
    append_violations(text, "input", result, input_violations(target, options, result));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// False if the type of a tree shows that it violates the target.
template <Expr E, Target Device = Target{}, ValidationOptions Options = ValidationOptions{}>
inline constexpr bool may_conform_v = detail::static_violations<std::remove_cvref_t<E>>(Device, Options) == 0;

/// Every violation of the target, one a line, each after its operator. It is empty if there is none.
template <Expr E>
std::string violations(const E& e, const Target& target = {}, ValidationOptions options = {}) {
  std::string text;
  if constexpr (!detail::AnyInvalid<E>) detail::list_violations(text, e, detail::checked_target(target), options);
  return text;
}

/// Refuses a tree that violates the target: at compile time if its type shows that, and otherwise by throwing.
template <Target Device = Target{}, ValidationOptions Options = ValidationOptions{}, Expr E>
void validate(const E& e) {
  using detail::Violation;
  constexpr detail::Violations found = {detail::static_violations<E>(Device, Options), {}};
  constexpr bool wrong_type = found.has(Violation::double_type) || found.has(Violation::unsigned_type);
  constexpr bool not_enabled = found.has(Violation::missing_profile) || found.has(Violation::missing_extension);
  if constexpr (!detail::unmet_need(Device).need.empty()) {
    static_assert(detail::never<E>,
                  "weft::validate: an extension lacks its profile or version; add that to the target");
  } else if constexpr (wrong_type) {
    static_assert(detail::never<E>,
                  "weft::validate: a target has no double or unsigned type; convert with weft::cast<T>");
  } else if constexpr (found.has(Violation::unlisted_types)) {
    static_assert(detail::never<E>,
                  "weft::validate: no profile lists an operator with these types; weft::violations(e) names it");
  } else if constexpr (not_enabled) {
    static_assert(
        detail::never<E>,
        "weft::validate: the target lacks a profile or extension; weft::violations(e, target, options) names it");
  } else if constexpr (!found.empty()) {
    static_assert(detail::never<E>,
                  "weft::validate: a rank, size or extent is past the target's limits; weft::violations(e, target, "
                  "options) names it");
  } else if (const std::string text = weft::violations(e, Device, Options); !text.empty()) {
    detail::fail("validate", "the expression violates the target:\n", text);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
// clang-format on

#pragma pop_macro("max")
#pragma pop_macro("min")
