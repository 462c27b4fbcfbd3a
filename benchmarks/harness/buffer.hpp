// The peers' memory: aligned to a cache line, zeroed, and shared between copies.
#pragma once

#include <algorithm>
#include <memory>
#include <new>

#include "harness/problem.hpp"

namespace bench {

template <class T = float>
class Buffer {
 public:
  explicit Buffer(const Shape& shape)
      : size_(element_count(shape)),
        data_(static_cast<T*>(::operator new(static_cast<std::size_t>(size_) * sizeof(T), line)),
              [](T* pointer) { ::operator delete(pointer, line); }) {
    std::fill_n(data(), size_, T{});
  }

  explicit Buffer(const Array& array) : Buffer(array.shape) {
    std::transform(array.values.begin(), array.values.end(), data(), [](float value) { return static_cast<T>(value); });
  }

  T* data() const { return data_.get(); }
  Index size() const { return size_; }
  T& operator[](Index i) const { return data()[i]; }

 private:
  static constexpr std::align_val_t line{64};

  Index size_;
  std::shared_ptr<T> data_;
};

}  // namespace bench
