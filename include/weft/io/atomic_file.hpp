#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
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

  void write_at(std::size_t offset, std::string_view bytes) const {
    constexpr std::size_t most_at_once = std::size_t{1} << 30U;  // some systems refuse 2 GiB
    for (std::size_t done = 0; done < bytes.size();) {
      const std::string_view part = bytes.substr(done, most_at_once);
      const ssize_t written = ::pwrite(file_.number, part.data(), part.size(), static_cast<off_t>(offset + done));
      if (written < 0 && errno != EINTR) fail_with_errno(where_, "write");
      if (written > 0) done += static_cast<std::size_t>(written);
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

/// The next contents of a file, which stays as it was until `commit`. Mappings of the old file keep the old bytes.
class AtomicFile {
 public:
  AtomicFile(std::string_view where, const std::filesystem::path& path)
      : destination_(follow_links(where, path)),
        original_(writable_status(where, destination_)),
        file_(where, destination_.parent_path(), original_ ? 0600 : 0666) {}

  /// A new file in the folder of `other`, with the permissions that `other` will have.
  AtomicFile(std::string_view where, const AtomicFile& other, const std::string& name)
      : destination_(other.destination_.parent_path() / name),
        original_(other.original_),
        file_(where, destination_.parent_path(), original_ ? 0600 : 0666) {}

  const std::filesystem::path& destination() const { return destination_; }

  void write_at(std::size_t offset, std::string_view bytes) const { file_.write_at(offset, bytes); }
  void append(std::string_view bytes) { file_.write_at(std::exchange(appended_, appended_ + bytes.size()), bytes); }

  void commit() {
    if (original_) file_.copy_permissions(*original_);
    file_.replace(destination_);
  }

 private:
  /// Nothing if there is no such file.
  static std::optional<struct stat> writable_status(std::string_view where, const std::filesystem::path& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    if (!S_ISREG(status.st_mode)) fail(where, "not a regular file");
    // Renaming asks only for the folder's permission, and would replace a write-protected file.
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno(where, "write");
    return status;
  }

  std::filesystem::path destination_;
  std::optional<struct stat> original_;
  TemporaryFile file_;
  std::size_t appended_ = 0;
};

/// Makes `parts`, joined, the contents of a file, or leaves it as it was.
inline void write_atomically(std::string_view where, const std::filesystem::path& path,
                             std::span<const std::string_view> parts) {
  AtomicFile file(where, path);
  for (const std::string_view part : parts) file.append(part);
  file.commit();
}

}  // namespace weft::detail::inline WEFT_ISA
