#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "weft/core/error.hpp"

namespace weft::detail {

/// Gives out ranges of one block of memory as values are born and die. Each goes into the smallest gap that holds it.
class ArenaLayout {
 public:
  /// The offset of a new range.
  std::size_t take(std::size_t bytes) {
    if (bytes == 0) return 0;
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove_gap(gaps_.find(offset));
      if (size > bytes) add_gap(offset + bytes, size - bytes);
      return offset;
    }
    std::size_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      remove_gap(std::prev(gaps_.end()));
    }
    size_ = offset + bytes;
    if (size_ > PTRDIFF_MAX / 2) fail("Executor", "the model's values need more memory than can be addressed");
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    if (bytes == 0) return;
    if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
      bytes += after->second;
      remove_gap(after);
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += before->second;
        remove_gap(before);
      }
    }
    add_gap(offset, bytes);
  }

  std::size_t size() const { return size_; }

 private:
  using Gaps = std::map<std::size_t, std::size_t>;

  void add_gap(std::size_t offset, std::size_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove_gap(Gaps::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    gaps_.erase(gap);
  }

  Gaps gaps_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
