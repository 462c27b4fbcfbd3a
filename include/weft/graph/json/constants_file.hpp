#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/graph/json/values.hpp"
#include "weft/io/safetensors_file.hpp"

// No rename replaces two files at once. So the constants go to a new file, named after their contents, and replacing
// the JSON that names it is the one step that switches from the old pair to the new.

namespace weft::detail::graph_json {

namespace fs = std::filesystem;

inline constexpr const char* id_key = "weft_constants_id";
inline constexpr std::size_t id_length = 16;
inline constexpr std::string_view constants_suffix = ".safetensors";

inline std::string constants_prefix(const fs::path& json) {
  std::string stem = json.stem().string();
  if (stem.size() > 200) stem = "model";  // file systems allow 255 bytes
  return stem + ".";
}

/// Enough of a file to hold the id of its constants, or if it is the constants, their own.
inline std::string head_of(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) return {};
  std::string head(4096, '\0');
  std::ifstream stream(file, std::ios::binary);
  head.resize(static_cast<std::size_t>(stream.read(head.data(), std::ssize(head)).gcount()));
  return head;
}

/// The file for a graph's constants, which is removed again unless it is kept or was there before.
class NewConstants {
 public:
  NewConstants(std::string_view where, const AtomicFile& json, std::vector<NamedTensor> entries) {
    const fs::path folder = folder_of(json.destination());
    const std::hash<std::string_view> hash;
    std::string hashes = arrange_safetensors(where, entries, {});
    std::vector<std::string_view> parts(1);
    for (const NamedTensor& entry : entries) {
      hashes += hex_digits(hash(parts.emplace_back(raw_bytes(entry.elements))));
    }
    // A file of that name with other contents is left alone, whoever made it.
    for (std::uint64_t number = hash(hashes);; ++number) {
      id = hex_digits(number);
      name = constants_prefix(json.destination()) + id + std::string(constants_suffix);
      const std::string prefix = arrange_safetensors(where, entries, {{id_key, id}});
      parts[0] = prefix;
      std::error_code unreadable;
      if (!fs::exists(fs::symlink_status(folder / name, unreadable))) {
        file_.emplace(where, json, name);
        for (const std::string_view part : parts) file_->append(part);
        return;
      }
      if (holds(where, folder / name, parts)) return;
    }
  }
  NewConstants(const NewConstants&) = delete;
  NewConstants& operator=(const NewConstants&) = delete;
  ~NewConstants() {
    std::error_code ignored;
    if (!created_.empty()) fs::remove(created_, ignored);
  }

  /// Gives the file its name.
  void commit() {
    if (!file_) return;
    file_->commit();
    created_ = file_->destination();
    flush_folder(folder_of(created_));
  }

  void keep() { created_.clear(); }

  std::string name, id;

 private:
  static bool holds(std::string_view where, const fs::path& path, const std::vector<std::string_view>& parts) {
    if (fs::is_symlink(path) || head_of(path).empty()) return false;
    const MappedFile file = map_file(where, path);
    std::string_view rest = file.contents;
    for (const std::string_view part : parts) {
      if (!rest.starts_with(part)) return false;
      rest.remove_prefix(part.size());
    }
    return rest.empty();
  }

  std::optional<AtomicFile> file_;
  fs::path created_;
};

/// Removes the constants that `save_json` wrote for the JSON that began with `old_head`. They stay if any file of the
/// folder still names them, as the new JSON or a copy of the old one may.
inline void remove_superseded_constants(const fs::path& json, const std::string& old_head) {
  if (old_head.empty()) return;
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder_of(json), error); !error && entry != end(entry); entry.increment(error)) {
    files.push_back(entry->path());
  }
  if (error) return;
  const std::string prefix = constants_prefix(json);
  for (const fs::path& file : files) {
    const std::string name = file.filename().string();
    if (name.size() != prefix.size() + id_length + constants_suffix.size() || !name.starts_with(prefix) ||
        !name.ends_with(constants_suffix)) {
      continue;
    }
    const std::string id = '"' + name.substr(prefix.size(), id_length) + '"';
    const std::string mark = std::string(id_key) + "\":" + id;
    if (old_head.find(id) == std::string::npos || head_of(file).find(mark) == std::string::npos) continue;
    // Another graph may have the same constants under its own name.
    const std::string mentions[] = {encoded(name).dump(),
                                    is_utf8(name) ? Json(name).dump(-1, ' ', true) : to_hex(name)};
    const auto names_it = [&](const fs::path& other) {
      const std::string head = head_of(other);
      return head.find(mentions[0]) != std::string::npos || head.find(mentions[1]) != std::string::npos;
    };
    if (std::none_of(files.begin(), files.end(), names_it)) fs::remove(file, error);
  }
}

/// Maps the constants that a JSON file names. Nothing if there is no such file.
inline std::optional<Safetensors> open_constants(std::string_view where, const fs::path& json, const std::string& name,
                                                 const std::string& id) {
  const auto refuse = [&](const char* fault) { fail(where, "the constants file \"", excerpt(name), "\" ", fault); };
  if (name.empty() || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    refuse("must be a plain name in the JSON's folder");
  }
  std::error_code missing;
  const fs::path real_json = fs::canonical(json, missing);
  fs::path path = fs::canonical(folder_of(real_json) / name, missing);
  // A download cache may keep both files under other names, and link to each.
  if (missing) path = fs::canonical(folder_of(json) / name, missing);
  if (missing) return std::nullopt;
  if (path.parent_path() != real_json.parent_path()) refuse("leads out of the JSON's folder");
  Safetensors file = load_safetensors(path);
  const auto found = file.metadata().find(id_key);
  if (found == file.metadata().end() || found->second != id) refuse("was not saved with this graph: their ids differ");
  return file;
}

}  // namespace weft::detail::graph_json
