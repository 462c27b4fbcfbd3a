#pragma once

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/named_tensor.hpp"
#include "weft/io/npy_array.hpp"
#include "weft/io/text.hpp"
#include "weft/io/zip.hpp"
#include "weft/weft.hpp"

namespace weft {

struct NpzOptions {
  /// Deflates the arrays, as `numpy.savez_compressed` does.
  bool compressed = false;
};

struct NpzLimits {
  /// An array that unpacks to over 100 times its packed size may have this many bytes.
  std::uint64_t most_inflated_bytes = std::uint64_t{1} << 30U;
};

namespace detail::inline WEFT_ISA {

inline constexpr std::string_view npy_suffix = ".npy";
inline constexpr std::size_t npz_name_limit = 65535 - npy_suffix.size();
/// Arrays of measured values seldom pack to under a tenth, and a zip bomb packs to a thousandth.
inline constexpr std::uint64_t npz_usual_ratio_limit = 100;

inline AnyTensor unpack_array(std::string_view where, ZipReader& zip, unsigned member, const NpzLimits& limits) {
  const ZipReader::Sizes sizes = zip.sizes(where, member);
  if (sizes.unpacked > limits.most_inflated_bytes && sizes.unpacked / npz_usual_ratio_limit > sizes.packed) {
    fail(where, sizes.packed, " bytes would unpack to ", sizes.unpacked, ", and the limit is ",
         limits.most_inflated_bytes, "; raise most_inflated_bytes, or save it without compression");
  }
  // A large array's header is judged before the rest is unpacked.
  if (sizes.unpacked > 16 * npy_header_limit) {
    const std::string head = zip.head(member, npy_header_limit + 64);
    std::string_view rest = head;
    const NpyHeader header = take_npy_header(where, rest);
    npy_element_bytes(where, header, sizes.unpacked - (head.size() - rest.size()));
  }
  const Buffer buffer = zip.extract(where, member, sizes);
  return parse_npy(where, {reinterpret_cast<const char*>(buffer.data()), static_cast<std::size_t>(sizes.unpacked)},
                   &buffer);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The arrays of a mapped npz file. As in NumPy, each is unpacked when it is asked for. Copies share the file.
class Npz {
 public:
  /// For weft's own use.
  Npz(std::string where, detail::MappedFile file, const NpzLimits& limits) : where_(std::move(where)), limits_(limits) {
    if (file.contents.starts_with(detail::npy_magic)) detail::fail(where_, "not an npz file but an npy file");
    zip_ = std::make_shared<detail::ZipReader>(where_, std::move(file));
    for (unsigned member = 0; member < zip_->size(); ++member) {
      std::string name = zip_->name(member);
      // The Finder adds a file of attributes for each one that it zips.
      if (!name.ends_with(detail::npy_suffix) || name.starts_with("__MACOSX/")) continue;
      name.resize(name.size() - detail::npy_suffix.size());
      if (!members_.emplace(name, member).second) {
        detail::fail(where_, "the name \"", detail::excerpt(name), "\" occurs twice");
      }
      names_.push_back(std::move(name));
    }
  }

  /// Throws if the array is missing, damaged or of a type that weft lacks.
  AnyTensor at(std::string_view name) const {
    const auto found = members_.find(name);
    if (found == members_.end()) detail::fail(where_, "no array is named \"", detail::excerpt(name), "\"");
    const std::string where = where_ + ": array \"" + detail::excerpt(name) + "\"";
    return detail::unpack_array(where, *zip_, found->second, limits_);
  }

  bool contains(std::string_view name) const { return members_.contains(name); }
  /// In the order of the file.
  const std::vector<std::string>& names() const& { return names_; }
  std::vector<std::string> names() && { return names_; }
  std::size_t size() const { return names_.size(); }

 private:
  std::string where_;
  NpzLimits limits_;
  std::shared_ptr<detail::ZipReader> zip_;
  std::vector<std::string> names_;
  std::map<std::string, unsigned, std::less<>> members_;
};

inline Npz load_npz(const std::filesystem::path& path, const NpzLimits& limits = {}) {
  const std::string where = detail::file_context("load_npz", path);
  return {where, detail::map_file(where, path), limits};
}

/// Replaces the file atomically: `save_npz(path, {{"x", x}, {"y", y}})`. Unlike NumPy, it adds no ".npz" to the path.
inline void save_npz(const std::filesystem::path& path, const std::vector<NamedTensor>& arrays,
                     const NpzOptions& options = {}) {
  const std::string where = detail::file_context("save_npz", path);
  if (arrays.size() > detail::zip_member_limit) {
    detail::fail(where, "there are ", arrays.size(), " arrays, and the limit is ", detail::zip_member_limit);
  }
  std::set<std::string_view> names;
  std::vector<std::string> headers;
  std::size_t bytes = 0;
  for (const auto& [name, elements] : arrays) {
    const std::string array = where + ": array \"" + detail::printable(detail::excerpt(name)) + "\"";
    if (!names.insert(name).second) detail::fail(array, "the name occurs twice");
    if (name.size() > detail::npz_name_limit)
      detail::fail(array, "the name is over ", detail::npz_name_limit, " bytes");
    if (!detail::is_utf8(name) || name.find('\0') != std::string::npos) {
      detail::fail(array, "the name is not UTF-8 text, so NumPy could not read it");
    }
    headers.push_back(detail::npy_header_bytes(array, elements.type, elements.shape));
    bytes += 2 * name.size() + elements.byte_count();
  }
  // Plain zip counts bytes in 32 bits and members in 16.
  detail::ZipWriter zip(where, path, bytes >= std::size_t{1} << 31U || arrays.size() >= 65535);
  for (std::size_t place = 0; place < arrays.size(); ++place) {
    zip.add(arrays[place].name + std::string(detail::npy_suffix), headers[place],
            detail::raw_bytes(arrays[place].elements), options.compressed);
  }
  zip.commit();
}

/// From a map, or a vector of pairs of name and tensor.
template <detail::NamedPairs Pairs>
void save_npz(const std::filesystem::path& path, const Pairs& pairs, const NpzOptions& options = {}) {
  if constexpr (requires { pairs.unsupported(); }) {
    for (const auto& [name, reason] : pairs.unsupported()) {
      detail::fail(detail::file_context("save_npz", path), "entry \"", name, "\" would be lost: it ", reason);
    }
  }
  save_npz(path, detail::named_tensors(pairs), options);
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
