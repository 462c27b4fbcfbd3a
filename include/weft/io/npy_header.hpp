#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"
#include "weft/io/file.hpp"

// What precedes the elements in an npy file: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html

namespace weft::detail::inline WEFT_ISA {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::size_t npy_header_limit = std::size_t{1} << 20U;

/// In the order of DType. NumPy has no bfloat16.
inline constexpr std::string_view npy_types[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                 "u4", "u8", "f2", "",   "f4", "f8"};

struct NpyHeader {
  DType type = DType::invalid;
  bool big_endian = false;
  bool fortran_order = false;
  Dims shape;
};

/// Reads a header's Python dictionary. Only a structured type would nest, and that is refused where it begins.
class NpyDictionary {
 public:
  NpyDictionary(std::string_view where, std::string_view text) : where_(where), rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = read_string();
      expect(":");
      if (key == "descr" && header.type == DType::invalid) {
        read_type(header);
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        header.fortran_order = accept("True");
        if (!header.fortran_order && !accept("False")) fail_expecting("True or False");
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        expect("(");
        read_items(")", [&] { read_extent(header.shape); });
      } else {
        fail(where_, "the header has an unknown or repeated key '", excerpt(key), "'");
      }
    });
    skip_space();
    if (!rest_.empty()) fail_expecting("nothing more");
    if (header.type == DType::invalid) fail(where_, "the header has no 'descr'");
    if (!has_order) fail(where_, "the header has no 'fortran_order'");
    if (!has_shape) fail(where_, "the header has no 'shape'");
    return header;
  }

 private:
  void skip_space() { rest_.remove_prefix(rest_.substr(0, rest_.find_first_not_of(" \t\r\n")).size()); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting("'" + std::string(token) + "'");
  }

  [[noreturn]] void fail_expecting(const std::string& wanted) const {
    const std::string_view found = rest_.substr(0, 20);
    fail(where_, "damaged header: expected ", wanted, found.empty() ? " at its end" : " before ", excerpt(found));
  }

  /// Items between commas, of which the last is optional.
  template <class ReadItem>
  void read_items(std::string_view closing, ReadItem read_item) {
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view read_string() {
    accept("u");  // Python 2
    const bool single = accept("'");
    if (!single && !accept("\"")) fail_expecting("a string");
    const std::string_view text = rest_.substr(0, rest_.find(single ? '\'' : '"'));
    if (text.size() == rest_.size()) fail_expecting("a closing quote");
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  void read_extent(Dims& shape) {
    skip_space();
    Index extent = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (error != std::errc{} || extent < 0) fail_expecting("an extent from 0 to 2^63 - 1");
    if (shape.size() == max_rank) fail(where_, "the rank is over the limit of ", max_rank);
    shape.push_back(extent);
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2
  }

  void read_type(NpyHeader& header) {
    if (accept("[") || accept("(")) fail(where_, "structured arrays are not supported");
    const std::string_view descr = read_string();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    header.big_endian = descr.starts_with('>');
    for (std::size_t index = 0; index < std::size(npy_types) && !code.empty(); ++index) {
      if (npy_types[index] == code) header.type = static_cast<DType>(index);
    }
    if (header.type == DType::invalid) fail(where_, kind_of(code), " are not supported ('", excerpt(descr), "')");
  }

  static const char* kind_of(std::string_view code) {
    if (code.starts_with('O')) return "object arrays";
    if (code.starts_with('c')) return "complex arrays";
    if (code.starts_with('V')) return "structured and void arrays";
    if (code.find_first_of("SU") == 0) return "string arrays";
    if (code.find_first_of("Mm") == 0) return "date and time arrays";
    return code == "f12" || code == "f16" ? "long double arrays" : "arrays of this type";
  }

  std::string_view where_;
  std::string_view rest_;
};

/// Reads the header, and removes it from the front of `file`.
inline NpyHeader take_npy_header(std::string_view where, std::string_view& file) {
  const auto take = [&](std::size_t count) {
    if (count > file.size()) fail(where, "truncated: the file ends inside its header");
    const std::string_view taken = file.substr(0, count);
    file.remove_prefix(count);
    return taken;
  };
  if (file.starts_with("PK")) fail(where, "not an npy file but a zip archive, such as npz");
  if (!npy_magic.starts_with(file.substr(0, npy_magic.size())))
    fail(where, "not an npy file: no \\x93NUMPY at its start");
  take(npy_magic.size());
  const auto major = static_cast<unsigned char>(take(1)[0]);
  const auto minor = static_cast<unsigned char>(take(1)[0]);
  if (major < 1 || major > 3 || minor != 0) fail(where, "npy version ", major, ".", minor, " is not 1.0, 2.0 or 3.0");

  const std::string_view length_bytes = take(major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > npy_header_limit) fail(where, "the header has ", length, " bytes, and the limit is ", npy_header_limit);
  return NpyDictionary(where, take(length)).parse();
}

/// Version 1.0, which holds any shape of weft's, padded so that the elements start at a multiple of 64.
inline std::string npy_header_bytes(std::string_view where, DType type, const Dims& shape) {
  const std::string_view code = npy_types[static_cast<std::size_t>(type)];
  if (code.empty()) fail(where, "npy has no ", type, "; cast to float, or use safetensors");
  const std::string listed = to_string(shape);
  std::string text = size_of(type) == 1 ? "{'descr': '|" : "{'descr': '<";
  text.append(code).append("', 'fortran_order': False, 'shape': (");
  text.append(listed, 1, listed.size() - 2).append(shape.size() == 1 ? ",), }" : "), }");

  constexpr Index preamble = std::ssize(npy_magic) + 4;
  const Index length = round_up(preamble + std::ssize(text) + 1, 64) - preamble;
  text.resize(static_cast<std::size_t>(length - 1), ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  return std::string(npy_magic) + version_and_length + text + "\n";
}

}  // namespace weft::detail::inline WEFT_ISA
