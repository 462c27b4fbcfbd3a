#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "weft/core/config.hpp"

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

/// Maps the pages of new memory that is about to be filled, in one call in place of a fault for each.
inline void map_pages([[maybe_unused]] std::byte* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr std::size_t page = 4096;
  if (bytes >= 16 * page) ::madvise(align_up(memory, page), bytes - page, MADV_POPULATE_WRITE);
#endif
}

inline void deallocate(void* memory) noexcept {
  if (memory == nullptr) return;
  void* block = nullptr;
  __builtin_memcpy(&block, static_cast<std::byte*>(memory) - sizeof(void*), sizeof(void*));
  ::operator delete(block);
}

}  // namespace weft::detail::inline WEFT_ISA
