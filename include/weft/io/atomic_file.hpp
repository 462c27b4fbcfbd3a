#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/io/file.hpp"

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

/// A new file beside a destination. It is removed again unless it `replace`s that.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view where, const std::filesystem::path& folder, mode_t mode) : where_(where) {
    for (unsigned attempt = 0; file_.number < 0; ++attempt) {
      path_ = folder / (".weft-" + std::to_string(::getpid()) + "-" + std::to_string(attempt) + ".tmp");
      file_.number = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (file_.number < 0 && errno != EEXIST) fail_with_errno(where_, "create a file in its folder");
    }
  }
  ~TemporaryFile() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  void copy_permissions(const struct stat& original) const {
    // Only root may give a file away, but a member of its group may keep that.
    [[maybe_unused]] const bool kept = ::fchown(file_.number, original.st_uid, original.st_gid) == 0 ||
                                       ::fchown(file_.number, static_cast<uid_t>(-1), original.st_gid) == 0;
    if (::fchmod(file_.number, original.st_mode & 07777U) != 0) fail_with_errno(where_, "keep the permissions");
  }

  void write(std::string_view bytes) const {
    constexpr std::size_t most_at_once = std::size_t{1} << 30U;  // some systems refuse 2 GiB
    while (!bytes.empty()) {
      const ssize_t written = ::write(file_.number, bytes.data(), bytes.substr(0, most_at_once).size());
      if (written < 0 && errno != EINTR) fail_with_errno(where_, "write");
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void replace(const std::filesystem::path& destination) {
    // Unless the data reaches the disk before the name does, a crash can leave an empty file.
    if (::fsync(file_.number) != 0 || ::close(std::exchange(file_.number, -1)) != 0) fail_with_errno(where_, "write");
    if (::rename(path_.c_str(), destination.c_str()) != 0) fail_with_errno(where_, "replace the file");
    path_.clear();
  }

 private:
  std::string_view where_;
  std::filesystem::path path_;
  Descriptor file_{-1};
};

/// Makes `parts`, joined, the contents of a file, or leaves it as it was. Mappings of the old file keep the old bytes.
inline void write_atomically(std::string_view where, const std::filesystem::path& path,
                             std::span<const std::string_view> parts) {
  const std::filesystem::path destination = follow_links(where, path);
  struct stat original = {};
  const bool exists = ::stat(destination.c_str(), &original) == 0;
  if (exists && !S_ISREG(original.st_mode)) fail(where, "not a regular file");
  // Renaming asks only for the folder's permission, and would replace a write-protected file.
  if (exists && ::faccessat(AT_FDCWD, destination.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno(where, "write");

  TemporaryFile file(where, destination.parent_path(), exists ? 0600 : 0666);
  for (const std::string_view part : parts) file.write(part);
  if (exists) file.copy_permissions(original);
  file.replace(destination);
}

}  // namespace weft::detail::inline WEFT_ISA
