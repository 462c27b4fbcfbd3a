#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <new>

namespace support {

/// Memory that touches an unreadable page. Unlike AddressSanitizer, this also catches masked loads and stores.
class Guarded {
 public:
  enum class Side { before, after };

  /// Every byte starts as this, which is a NaN in each floating type.
  static constexpr unsigned char poison = 0xff;

  Guarded(std::size_t bytes, Side guard) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t usable = (bytes / page + 1) * page;
    mapped_bytes_ = usable + 2 * page;
    mapping_ = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    std::byte* first = static_cast<std::byte*>(mapping_) + page;
    if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    data_ = guard == Side::before ? first : first + usable - bytes;
    std::memset(data_, poison, bytes);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(mapping_, mapped_bytes_); }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  void* mapping_;
  std::size_t mapped_bytes_;
  std::byte* data_;
};

}  // namespace support
