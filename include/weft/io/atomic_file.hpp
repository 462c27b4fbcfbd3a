#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/io/file.hpp"
#include "weft/io/posix.hpp"
#include "weft/io/windows.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The file that writing to `path` reaches. Unlike with std::filesystem::canonical, it need not exist.
inline std::filesystem::path follow_links(std::string_view where, std::filesystem::path path) {
  constexpr int most_links = 40;
  for (int followed = 0; followed < most_links; ++followed) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
  fail(where, "too many levels of symbolic links");
}

inline std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// The next contents of a file, which stays as it was until `commit`. Mappings of the old file keep the old bytes.
class AtomicFile {
 public:
  AtomicFile(std::string_view where, const std::filesystem::path& path)
      : destination_(follow_links(where, path)),
        original_(permissions_to_keep(where, destination_)),
        file_(where, folder_of(destination_), original_ ? 0600 : 0666) {}

  /// A new file in the folder of `other`, with the permissions that `other` will have.
  AtomicFile(std::string_view where, const AtomicFile& other, const std::string& name)
      : destination_(other.destination_.parent_path() / name),
        original_(other.original_),
        file_(where, folder_of(destination_), original_ ? 0600 : 0666) {}

  const std::filesystem::path& destination() const { return destination_; }

  void write_at(std::uint64_t offset, std::string_view bytes) const { file_.write_at(offset, bytes); }
  void append(std::string_view bytes) { file_.write_at(std::exchange(appended_, appended_ + bytes.size()), bytes); }

  /// Does the slow part of `commit` ahead of it.
  void flush() const { file_.flush(); }

  void commit() {
    if (original_) file_.copy_permissions(*original_);
    file_.replace(destination_);
  }

 private:
  std::filesystem::path destination_;
  std::optional<Permissions> original_;
  TemporaryFile file_;
  std::uint64_t appended_ = 0;
};

/// Makes `parts`, joined, the contents of a file, or leaves it as it was.
inline void write_atomically(std::string_view where, const std::filesystem::path& path,
                             std::span<const std::string_view> parts) {
  AtomicFile file(where, path);
  for (const std::string_view part : parts) file.append(part);
  file.commit();
}

}  // namespace weft::detail::inline WEFT_ISA
