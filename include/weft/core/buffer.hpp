#pragma once

#include <cstddef>
#include <new>
#include <utility>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "weft/core/memory.hpp"
#include "weft/core/pack_cache.hpp"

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
  WEFT_INLINE bool owns_nothing() const { return header_ == nullptr; }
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
