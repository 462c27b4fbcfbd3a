#pragma once

// Names the instruction set that the compiler flags allow. One program may hold files built with different flags, so
// no two of them may define a function under the same symbol: free functions live in the inline namespace WEFT_ISA,
// and the members of types that cross files are WEFT_INLINE or WEFT_TAGGED.

// WebAssembly comes first, because Emscripten can imitate the macros of x86.
#if defined(__wasm_simd128__)
#define WEFT_ISA_NAME wasm_simd128
#elif defined(__wasm__)
#define WEFT_ISA_NAME wasm_scalar
#elif defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define WEFT_ISA_NAME avx512
#define WEFT_VECTOR_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_ISA_NAME avx2
#define WEFT_VECTOR_BYTES 32
#elif defined(__AVX2__)
#define WEFT_ISA_NAME avx2_without_fma
#define WEFT_VECTOR_BYTES 32
#elif defined(__AVX__)
#define WEFT_ISA_NAME avx
#elif defined(__SSE4_1__)
#define WEFT_ISA_NAME sse4
#elif defined(__SSE2__)
#define WEFT_ISA_NAME sse2
#elif defined(__aarch64__)
#define WEFT_ISA_NAME neon
#else
#error "weft needs x86 with SSE2, AArch64 or WebAssembly"
#endif

// A file without -ffast-math must not get a copy that was compiled to ignore NaN either.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || __FINITE_MATH_ONLY__
#define WEFT_FAST_MATH
#define WEFT_PASTE(first, second) first##second
#define WEFT_JOIN(first, second) WEFT_PASTE(first, second)
#define WEFT_ISA WEFT_JOIN(WEFT_ISA_NAME, _fast_math)
#else
#define WEFT_ISA WEFT_ISA_NAME
#endif

#ifndef WEFT_VECTOR_BYTES
#define WEFT_VECTOR_BYTES 16
#endif

#define WEFT_QUOTE(text) #text
#define WEFT_STRING(macro) WEFT_QUOTE(macro)
#define WEFT_PRAGMA(text) _Pragma(#text)

// g++ 12 reports a scoped enumerator as shadowing any name of its namespace. These go around such an enumeration.
#define WEFT_SCOPED_NAMES_BEGIN WEFT_PRAGMA(GCC diagnostic push) WEFT_PRAGMA(GCC diagnostic ignored "-Wshadow")
#define WEFT_SCOPED_NAMES_END WEFT_PRAGMA(GCC diagnostic pop)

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
inline constexpr const char* instruction_set = WEFT_STRING(WEFT_ISA_NAME);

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
