#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <utility>

#include "weft/core/dims.hpp"
#include "weft/core/error.hpp"
#include "weft/core/memory.hpp"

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

#if defined(__MINGW32__) && !defined(__clang__)

// g++ for Windows discards a thread's variables before it runs their destructors, so the address is noted on the heap.
inline constinit thread_local std::byte** arena_note = nullptr;
int at_thread_exit(void (*function)(void*), void* argument, void* module) asm("__cxa_thread_atexit");

WEFT_TAGGED inline void free_when_thread_ends(std::byte* memory) noexcept {
  if (arena_note == nullptr) {
    arena_note = new (std::nothrow) std::byte*;
    if (arena_note == nullptr) return;
    const auto free_noted = [](void* note) {
      deallocate(*static_cast<std::byte**>(note));
      delete static_cast<std::byte**>(note);
      arena_note = nullptr;
      thread_arena = {};
    };
    at_thread_exit(free_noted, arena_note, nullptr);
  }
  *arena_note = memory;
}

#else

/// Frees the arena when its thread ends. It stands apart so that using the arena needs no initialisation check.
struct ArenaOwner {
  WEFT_TAGGED ~ArenaOwner() { thread_arena.release(); }
};

WEFT_TAGGED inline void free_when_thread_ends(std::byte* memory) noexcept {
  if (memory == nullptr) return;
  static thread_local ArenaOwner owner;
}

#endif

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
    if constexpr (sizeof(std::size_t) < sizeof(Index)) checked_bytes("scratch", {count}, sizeof(T));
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
    arena_.release();
    arena_.memory = allocate(peak, std::nothrow);
    arena_.capacity = arena_.memory == nullptr ? 0 : peak;
    free_when_thread_ends(arena_.memory);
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
  detail::free_when_thread_ends(nullptr);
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
