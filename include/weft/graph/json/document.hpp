#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/file.hpp"
#include "weft/io/json_limits.hpp"

namespace weft::detail::graph_json {

using Json = nlohmann::json;

inline constexpr std::string_view format_name = "weft";
inline constexpr int format_version = 1;
inline constexpr std::string_view code_prefix = "ml::";
inline constexpr std::string_view input_code = "ml::Input", constant_code = "ml::Const";

inline constexpr std::size_t size_limit = std::size_t{256} << 20U;
inline constexpr JsonLimits json_limits = {.nesting = 16, .items = 2'000'000};

inline void check_limits(std::string_view where, std::string_view text) {
  if (text.size() > size_limit) fail(where, "the JSON has ", text.size(), " bytes, and the limit is ", size_limit);
  check_json_limits(where, "the file", text, json_limits);
}

/// Takes nlohmann/json's events. Its own tree builder would hide repeated keys.
class Document {
 public:
  Json root;

  Document(std::string_view where, std::string_view text) : where_(where) {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) fail(where, "it is UTF-16; save it as UTF-8");
    check_limits(where, text);
    Json::sax_parse(text.begin(), text.end(), this);
  }

  bool key(std::string& name) {
    if (open_.back()->contains(name)) fail(where_, "an object has the field \"", excerpt(name), "\" twice");
    member_ = &(*open_.back())[name];
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool null() { return add(nullptr); }
  bool boolean(bool flag) { return add(flag); }
  bool string(std::string& text) { return add(std::move(text)); }
  bool number_unsigned(std::uint64_t number) { return add(number); }
  /// Only a negative number comes here, so 0 was written "-0".
  bool number_integer(std::int64_t number) { return number == 0 ? add(-0.0) : add(number); }
  bool number_float(double number, const std::string& /*text*/) { return add(number); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) const {
    const std::string_view reason = error.what();
    fail(where_, "not valid JSON: ", excerpt(reason.substr(reason.find(' ') + 1)));
  }

 private:
  Json& next() { return open_.empty() || open_.back()->is_object() ? *member_ : open_.back()->emplace_back(); }

  bool add(Json value) {
    next() = std::move(value);
    return true;
  }

  bool open(Json empty) {
    open_.push_back(&(next() = std::move(empty)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view where_;
  std::vector<Json*> open_;
  Json* member_ = &root;
};

}  // namespace weft::detail::graph_json
