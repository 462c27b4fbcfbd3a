#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"
#include "weft/io/file.hpp"
#include "weft/io/json_limits.hpp"

// The JSON header of a safetensors file: https://github.com/huggingface/safetensors#format

namespace weft::detail::inline WEFT_ISA {

inline constexpr std::size_t safetensors_header_limit = 100'000'000;  // the reference implementation's
inline constexpr JsonLimits safetensors_json_limits = {.nesting = 64, .items = 250'000};
inline constexpr std::string_view safetensors_metadata_key = "__metadata__";

/// In the order of DType.
inline constexpr std::string_view safetensors_types[] = {"BOOL", "I8",  "I16", "I32",  "I64", "U8", "U16",
                                                         "U32",  "U64", "F16", "BF16", "F32", "F64"};

/// A JSON array of sizes, of any length, in constant memory.
struct SizeList {
  Dims first;  ///< up to `max_rank` of them
  std::size_t length = 0;

  void push_back(Index size) {
    if (length++ < max_rank) first.push_back(size);
  }
};

struct SafetensorsEntry {
  std::string name;
  std::string type_name;
  SizeList shape;
  SizeList offsets;

  Index begin() const { return offsets.first[0]; }
  Index end() const { return offsets.first[1]; }

  /// Invalid if weft lacks it.
  DType type() const {
    std::size_t index = 0;
    while (index < std::size(safetensors_types) && safetensors_types[index] != type_name) ++index;
    return static_cast<DType>(index);
  }
};

/// Takes nlohmann/json's events. A document tree would hide repeated keys, and can be many times the size of its text.
class SafetensorsHeader {
 public:
  std::vector<SafetensorsEntry> entries;
  std::map<std::string, std::string> metadata;

  explicit SafetensorsHeader(std::string_view where) : where_(where) {}

  bool key(std::string& text) {
    if (depth_ == 1) {
      if (!names_.insert(text).second) fail(where_, "the name \"", excerpt(text), "\" occurs twice");
      name_ = text;
      fields_.clear();
    } else if (depth_ == 2) {
      if (!fields_.insert(text).second) fail_in_entry("has \"" + excerpt(text) + "\" twice");
      field_ = text;
    }
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    if (depth_ > 1) check_ignored();
    if (depth_ == 1 && !in_metadata()) entries.push_back({name_, {}, {}, {}});
    return descend();
  }
  bool end_object() {
    if (--depth_ != 1 || in_metadata()) return true;
    for (const char* field : {"dtype", "shape", "data_offsets"}) {
      if (!fields_.contains(field)) fail_in_entry(std::string("has no ") + field);
    }
    if (entries.back().offsets.length != 2) fail_in_entry("needs two data_offsets");
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (depth_ != 2 || size_list() == nullptr) check_ignored();
    return descend();
  }
  bool end_array() {
    --depth_;
    return true;
  }

  bool string(std::string& text) {
    if (depth_ == 2 && in_metadata()) {
      metadata.emplace(field_, std::move(text));
    } else if (depth_ == 2 && field_ == "dtype") {
      entries.back().type_name = std::move(text);
    } else {
      check_ignored();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    SizeList* list = depth_ == 3 ? size_list() : nullptr;
    if (list == nullptr || !std::in_range<Index>(number)) return check_ignored();
    list->push_back(static_cast<Index>(number));
    return true;
  }

  bool null() const { return (depth_ == 1 && in_metadata()) || check_ignored(); }
  bool boolean(bool /*value*/) const { return check_ignored(); }
  bool number_integer(std::int64_t /*negative*/) const { return check_ignored(); }
  bool number_float(double /*value*/, const std::string& /*text*/) const { return check_ignored(); }
  bool binary(nlohmann::json::binary_t& /*value*/) const { return check_ignored(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) const {
    fail(where_, "the header is not valid JSON: ", excerpt(error.what()));
  }

 private:
  bool in_metadata() const { return name_ == safetensors_metadata_key; }

  SizeList* size_list() {
    if (in_metadata()) return nullptr;
    if (field_ == "shape") return &entries.back().shape;
    return field_ == "data_offsets" ? &entries.back().offsets : nullptr;
  }

  bool descend() {
    ++depth_;
    return true;
  }

  /// For a value that the format does not expect here. Only a field that it does not define may hold anything.
  bool check_ignored() const {
    if (depth_ == 0) fail(where_, "the header is not a JSON object");
    if (depth_ == 1) fail_in_entry("is not a JSON object");
    if (in_metadata()) fail_in_entry("has a value for \"" + excerpt(field_) + "\" that is not a string");
    if (field_ == "dtype") fail_in_entry("has a dtype that is not a string");
    if (field_ == "shape" || field_ == "data_offsets") {
      fail_in_entry("needs a list of integers from 0 to 2^63 - 1 as its " + field_);
    }
    return true;
  }

  [[noreturn]] void fail_in_entry(const std::string& fault) const {
    fail(where_, "entry \"", excerpt(name_), "\" ", fault);
  }

  std::string_view where_;
  std::size_t depth_ = 0;
  std::string name_;
  std::string field_;
  std::set<std::string> names_;
  std::set<std::string> fields_;
};

/// Static, so that its handler's type is local. The compiler then drops sax_parse's binary formats, 50 KB of code.
static inline auto read_safetensors_header(std::string_view where, std::string_view text) {
  struct Handler : SafetensorsHeader {
    using SafetensorsHeader::SafetensorsHeader;
  } handler(where);
  check_json_limits(where, "the header", text, safetensors_json_limits);
  nlohmann::json::sax_parse(text.begin(), text.end(), &handler);
  return handler;
}

}  // namespace weft::detail::inline WEFT_ISA
