#pragma once

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

// Replaces the global allocator, so only one file of a program may include it.

namespace expect {

inline std::atomic<long> allocations = 0;
inline std::atomic<long> live_blocks = 0;

template <class Work>
long allocations_in(const Work& work) {
  const long before = allocations;
  work();
  return allocations - before;
}

}  // namespace expect

// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline.
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++expect::allocations;
  ++expect::live_blocks;
  return std::malloc(bytes > 0 ? bytes : 1);
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept {
  if (block != nullptr) --expect::live_blocks;
  std::free(block);
}
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }
// NOLINTEND(misc-definitions-in-headers)
