#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "weft/ops/special.hpp"
#include "weft/tensor/constant.hpp"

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
