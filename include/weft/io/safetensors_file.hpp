#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/atomic_file.hpp"
#include "weft/io/mapped_file.hpp"
#include "weft/io/named_tensor.hpp"
#include "weft/io/raw_elements.hpp"
#include "weft/io/safetensors_header.hpp"
#include "weft/tensor/any_tensor.hpp"

namespace weft {

/// The entries of a mapped safetensors file. Each keeps the mapping alive by itself.
class Safetensors {
 public:
  using Entries = std::map<std::string, AnyConstant, std::less<>>;
  using Texts = std::map<std::string, std::string>;

  WEFT_INLINE Safetensors() = default;
  /// For weft's own use.
  WEFT_INLINE Safetensors(std::string path, Entries entries, Texts unsupported, Texts metadata)
      : path_(std::move(path)),
        entries_(std::move(entries)),
        unsupported_(std::move(unsupported)),
        metadata_(std::move(metadata)) {}

  WEFT_INLINE Safetensors(const Safetensors&) = default;
  WEFT_INLINE Safetensors(Safetensors&&) noexcept = default;
  WEFT_INLINE Safetensors& operator=(const Safetensors&) = default;
  WEFT_INLINE Safetensors& operator=(Safetensors&&) noexcept = default;
  WEFT_INLINE ~Safetensors() = default;

  /// Throws if the entry is missing or unsupported.
  WEFT_TAGGED AnyConstant at(std::string_view name) const {
    if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
    const auto reason = unsupported_.find(std::string(name));
    if (reason == unsupported_.end()) detail::fail("Safetensors::at", path_, ": no entry is named \"", name, "\"");
    detail::fail("Safetensors::at", path_, ": entry \"", name, "\" ", reason->second);
  }

  /// True for an unsupported entry too, so that an optional weight is never skipped silently.
  WEFT_TAGGED bool contains(std::string_view name) const {
    return entries_.contains(name) || unsupported_.contains(std::string(name));
  }

  /// The supported entries, as pairs of name and AnyConstant in the order of their names.
  WEFT_INLINE Entries::const_iterator begin() const { return entries_.begin(); }
  WEFT_INLINE Entries::const_iterator end() const { return entries_.end(); }
  WEFT_INLINE std::size_t size() const { return entries_.size(); }

  /// The names of the entries whose type or rank weft lacks, each with the reason.
  WEFT_INLINE const Texts& unsupported() const { return unsupported_; }
  WEFT_INLINE const Texts& metadata() const { return metadata_; }

 private:
  std::string path_;
  Entries entries_;
  Texts unsupported_;
  Texts metadata_;
};

namespace detail::inline WEFT_ISA {

/// A file's header text, and the data after it.
inline std::pair<std::string_view, std::string_view> split_safetensors(std::string_view where, std::string_view file) {
  std::uint64_t length = 0;
  if (file.size() < sizeof length) fail(where, "truncated: the file ends inside the header's length");
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  if (length > safetensors_header_limit) {
    fail(where, "not a safetensors file: its header would have ", length, " bytes, and the limit is ",
         safetensors_header_limit);
  }
  if (length > file.size()) fail(where, "truncated: the header needs ", length, " bytes, but ", file.size(), " remain");
  const auto header_bytes = static_cast<std::size_t>(length);
  return {file.substr(0, header_bytes), file.substr(header_bytes)};
}

/// Why weft cannot hold an entry, or nothing.
inline std::string why_unsupported(const SafetensorsEntry& entry) {
  if (entry.type() == DType::invalid) return "has type " + excerpt(entry.type_name) + ", which weft lacks";
  if (entry.shape.length <= max_rank) return {};
  return "has rank " + std::to_string(entry.shape.length) + ", and the limit is " + std::to_string(max_rank);
}

inline void check_entry(std::string_view file, const SafetensorsEntry& entry) {
  const std::string where = std::string(file) + ": entry \"" + excerpt(entry.name) + "\"";
  if (entry.end() < entry.begin()) fail(where, "data_offsets ", entry.offsets.first, " end before they begin");
  if (!why_unsupported(entry).empty()) return;
  const std::size_t needed = checked_bytes(where, entry.shape.first, size_of(entry.type()));
  if (std::cmp_not_equal(needed, entry.end() - entry.begin())) {
    fail(where, entry.type_name, " of shape ", entry.shape.first, " needs ", needed, " bytes, but data_offsets are ",
         entry.offsets.first);
  }
}

/// The entries must cover the data exactly, with no hole and no overlap.
inline void check_coverage(std::string_view where, std::vector<SafetensorsEntry>& entries, std::size_t data_size) {
  std::sort(entries.begin(), entries.end(), [](const SafetensorsEntry& a, const SafetensorsEntry& b) {
    return std::pair(a.begin(), a.end()) < std::pair(b.begin(), b.end());
  });
  Index covered = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.begin() != covered) {
      fail(where, "entry \"", excerpt(entry.name),
           entry.begin() < covered ? "\" overlaps another" : "\" follows a hole", ": it begins at ", entry.begin(),
           ", not at ", covered);
    }
    covered = entry.end();
    if (std::cmp_greater(covered, data_size)) {
      fail(where, "truncated: entry \"", excerpt(entry.name), "\" ends at ", covered, ", but the data at ", data_size);
    }
  }
  if (std::cmp_less(covered, data_size)) fail(where, "the data ends at ", data_size, ", but its entries at ", covered);
}

inline AnyConstant mapped_entry(const Buffer& mapping, std::string_view data, const SafetensorsEntry& entry) {
  const std::string_view bytes =
      data.substr(static_cast<std::size_t>(entry.begin()), static_cast<std::size_t>(entry.end() - entry.begin()));
  const DType type = entry.type();
  const bool usable =
      type == DType::boolean ? are_bools(bytes) : reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(type) == 0;
  if (!usable) return AnyConstant(elements_from_raw(bytes, type, entry.shape.first));
  // A buffer of its own gives each entry its own cache of packed forms.
  return AnyConstant(AnyElements(Buffer::keeping(mapping), bytes.data(), type, entry.shape.first));
}

inline std::string json_string(std::string_view where, const std::string& text) {
  using Handler = nlohmann::json::error_handler_t;
  const nlohmann::json value = text;
  std::string quoted = value.dump(-1, ' ', false, Handler::replace);
  if (quoted != value.dump(-1, ' ', false, Handler::ignore)) fail(where, excerpt(quoted), " is not valid UTF-8");
  return quoted;
}

/// The header for entries that lie in this order, padded so that the data starts at a multiple of 8.
inline std::string safetensors_header_text(std::string_view where, const std::vector<NamedTensor>& entries,
                                           const Safetensors::Texts& metadata) {
  const auto add_member = [where](std::string& members, const std::string& key, const std::string& value) {
    members += (members.empty() ? "" : ",") + json_string(where, key) + ":" + value;
  };
  std::string texts;
  for (const auto& [key, value] : metadata) add_member(texts, key, json_string(where, value));
  std::string members;
  if (!metadata.empty()) add_member(members, std::string(safetensors_metadata_key), "{" + texts + "}");

  std::set<std::string_view> names;
  Index offset = 0;
  for (const auto& [name, elements] : entries) {
    if (name == safetensors_metadata_key) fail(where, "the name \"", name, "\" is reserved");
    if (!names.insert(name).second) fail(where, "the name \"", name, "\" occurs twice");
    const Dims offsets = {offset, offset + static_cast<Index>(elements.byte_count())};
    add_member(members, name,
               R"({"dtype":")" + std::string(safetensors_types[static_cast<std::size_t>(elements.type)]) +
                   R"(","shape":)" + to_string(elements.shape) + R"(,"data_offsets":)" + to_string(offsets) + "}");
    offset = offsets[1];
  }
  std::string header = "{" + members + "}";
  header.resize(static_cast<std::size_t>(round_up(std::ssize(header), 8)), ' ');
  if (header.size() > safetensors_header_limit) {
    fail(where, "the header would have ", header.size(), " bytes, and the limit is ", safetensors_header_limit);
  }
  check_json_limits(where, "the header", header, safetensors_json_limits);
  return header;
}

/// Puts the entries in the order in which they are stored, and returns all that precedes their elements.
inline std::string arrange_safetensors(std::string_view where, std::vector<NamedTensor>& entries,
                                       const Safetensors::Texts& metadata) {
  // The format allows no padding, so only putting the widest types first keeps every entry aligned.
  std::sort(entries.begin(), entries.end(), [](const NamedTensor& a, const NamedTensor& b) {
    const std::size_t a_size = size_of(a.elements.type);
    const std::size_t b_size = size_of(b.elements.type);
    return a_size != b_size ? a_size > b_size : a.name < b.name;
  });
  const std::string header = safetensors_header_text(where, entries, metadata);
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Maps a file and checks its header. Only misaligned entries, and bools other than 0 and 1, are copied.
inline Safetensors load_safetensors(const std::filesystem::path& path) {
  const std::string where = detail::file_context("load_safetensors", path);
  const detail::MappedFile file = detail::map_file(where, path);
  const auto [text, data] = detail::split_safetensors(where, file.contents);
  auto header = detail::read_safetensors_header(where, text);
  for (const detail::SafetensorsEntry& entry : header.entries) detail::check_entry(where, entry);
  detail::check_coverage(where, header.entries, data.size());

  Safetensors::Entries entries;
  Safetensors::Texts unsupported;
  for (const detail::SafetensorsEntry& entry : header.entries) {
    if (std::string reason = detail::why_unsupported(entry); !reason.empty()) {
      unsupported.emplace(entry.name, std::move(reason));
    } else {
      entries.emplace(entry.name, detail::mapped_entry(file.owner, data, entry));
    }
  }
  return {path.string(), std::move(entries), std::move(unsupported), std::move(header.metadata)};
}

/// Replaces the file atomically: `save_safetensors(path, {{"weight", w}, {"bias", b}})`.
inline void save_safetensors(const std::filesystem::path& path, std::vector<NamedTensor> entries,
                             const Safetensors::Texts& metadata = {}) {
  const std::string where = detail::file_context("save_safetensors", path);
  const std::string prefix = detail::arrange_safetensors(where, entries, metadata);
  std::vector<std::string_view> parts = {prefix};
  for (const NamedTensor& entry : entries) parts.push_back(detail::raw_bytes(entry.elements));
  detail::write_atomically(where, path, parts);
}

/// From a map, a vector of pairs of name and tensor, or a loaded file.
template <detail::NamedPairs Pairs>
void save_safetensors(const std::filesystem::path& path, const Pairs& pairs, const Safetensors::Texts& metadata = {}) {
  if constexpr (std::same_as<Pairs, Safetensors>) {
    if (!pairs.unsupported().empty()) {
      const auto& [name, reason] = *pairs.unsupported().begin();
      detail::fail(detail::file_context("save_safetensors", path), "entry \"", name, "\" would be lost: it ", reason);
    }
  }
  save_safetensors(path, detail::named_tensors(pairs), metadata);
}

}  // namespace WEFT_ISA
}  // namespace weft
