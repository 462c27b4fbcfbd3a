#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>
#include <span>
#include <string_view>

#include "weft/core/layout.hpp"
#include "weft/core/memory.hpp"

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
    map_pages(form, bytes);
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
