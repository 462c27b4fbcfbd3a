#pragma once

#include <cstring>
#include <optional>
#include <weft/tensor/any_tensor.hpp>

#include "harness.hpp"

/// What `load()` gives, or nothing if it refuses in the one way that it may.
template <class Load>
auto unless_refused(const Load& load) -> std::optional<decltype(load())> {
  try {
    return load();
  } catch (const weft::Error&) {
    return std::nullopt;
  }
}

template <class Any>
void read_every_element(const Any& x) {
  const auto bytes = x.bytes();
  touch(bytes.data(), bytes.size());
  if (x.dtype() != weft::DType::boolean) return;
  for (const std::byte byte : bytes) require(byte <= std::byte{1}, "a bool is 0 or 1");
}

template <class Any>
void require_same(const Any& a, const Any& b) {
  require(a.dtype() == b.dtype() && a.shape() == b.shape() &&
              (a.size() == 0 || std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0),
          "a saved tensor loads as it was");
}
