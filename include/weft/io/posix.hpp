#pragma once

// What mapped_file.hpp and atomic_file.hpp need of the system. windows.hpp defines the same names.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weft/io/file.hpp"

#ifndef _WIN32

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

namespace weft::detail::inline WEFT_ISA {

inline int open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

inline std::int64_t size_of_regular_file(std::string_view where, const Descriptor& file) {
  struct stat status = {};
  if (::fstat(file.number, &status) != 0) fail_with_errno(where, "open");
  if (!S_ISREG(status.st_mode)) fail(where, "not a regular file");
  return status.st_size;
}

inline void* map_bytes(std::string_view where, const Descriptor& file, std::size_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) fail_with_errno(where, "map");
  return address;
}

inline void unmap_bytes(void* address, std::size_t size) { ::munmap(address, size); }

/// Takes mapped bytes that have been copied out of the process's resident memory. They can still be read.
inline void release_pages([[maybe_unused]] std::string_view mapped) {
#ifdef __linux__
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t before = reinterpret_cast<std::uintptr_t>(mapped.data()) % page;
  if (mapped.size() >= 16 * page) {  // a fault maps that many at once
    ::madvise(const_cast<char*>(mapped.data()) - before, before + mapped.size(), MADV_DONTNEED);
  }
#endif
}

/// Orders a rename before whatever follows, should the power fail. Not every file system can.
inline void flush_folder(const std::filesystem::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (opened.number >= 0) ::fsync(opened.number);
}

inline constexpr const char* access_list_name = "system.posix_acl_access";

struct Permissions {
  uid_t owner;
  gid_t group;
  mode_t mode;
  std::string access_list;  ///< what setfacl made, on Linux
};

/// Those of a file that is about to be replaced. Nothing if there is no such file.
inline std::optional<Permissions> permissions_to_keep(std::string_view where, const std::filesystem::path& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) fail(where, "not a regular file");
  // Renaming asks only for the folder's permission, and would replace a write-protected file.
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno(where, "write");
  std::string list;
#ifdef __linux__
  list.resize(65536);  // the most that an attribute holds
  const ssize_t length = ::getxattr(path.c_str(), access_list_name, list.data(), list.size());
  list.resize(length > 0 ? static_cast<std::size_t>(length) : 0);
#endif
  return Permissions{status.st_uid, status.st_gid, static_cast<mode_t>(status.st_mode & 07777U), std::move(list)};
}

/// A new file beside a destination. It is removed again unless it `replace`s that. Where the system allows, it has no
/// name until then, so that not even a process that is killed leaves it behind.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view where, std::filesystem::path folder, mode_t mode,
                [[maybe_unused]] bool may_be_nameless = true)
      : where_(where), folder_(std::move(folder)) {
#ifdef O_TMPFILE
    if (may_be_nameless && ::access(open_files, X_OK) == 0) {
      file_.number = ::open(folder_.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    }
#endif
    if (file_.number >= 0) return;
    take_name(
        [&](const char* name) { return file_.number = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode); });
  }
  ~TemporaryFile() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  void copy_permissions(const Permissions& original) const {
    // Only root may give a file away, but a member of its group may keep that.
    const bool kept_group = ::fchown(file_.number, original.owner, original.group) == 0 ||
                            ::fchown(file_.number, static_cast<uid_t>(-1), original.group) == 0;
    const std::string& list = original.access_list;
#ifdef __linux__
    // The folder may have given the new file a list that the old one lacks.
    if (list.empty()) {
      ::fremovexattr(file_.number, access_list_name);
    } else if (::fsetxattr(file_.number, access_list_name, list.data(), list.size(), 0) != 0) {
      fail_with_errno(where_, "keep the permissions");
    }
#endif
    // Another group gets no more than everyone had.
    const mode_t withheld = kept_group || !list.empty() ? 0 : 070U & ~(original.mode << 3U);
    if (::fchmod(file_.number, original.mode & ~withheld) != 0) fail_with_errno(where_, "keep the permissions");
  }

  void write_at(std::uint64_t offset, std::string_view bytes) const {
    constexpr std::size_t most_at_once = std::size_t{1} << 30U;  // some systems refuse 2 GiB
    for (std::size_t done = 0; done < bytes.size();) {
      const std::string_view part = bytes.substr(done, most_at_once);
      const ssize_t written = ::pwrite(file_.number, part.data(), part.size(), static_cast<off_t>(offset + done));
      if (written < 0 && errno != EINTR) fail_with_errno(where_, "write");
      if (written > 0) done += static_cast<std::size_t>(written);
    }
  }

  void flush() const {
    if (::fsync(file_.number) != 0) fail_with_errno(where_, "write");
  }

  void replace(const std::filesystem::path& destination) {
    // Unless the data reaches the disk before the name does, a crash can leave an empty file.
    flush();
    if (path_.empty()) {
      const std::string self = open_files + std::to_string(file_.number);
      take_name([&](const char* name) { return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW); });
    }
    if (::close(std::exchange(file_.number, -1)) != 0) fail_with_errno(where_, "write");
    if (::rename(path_.c_str(), destination.c_str()) != 0) fail_with_errno(where_, "replace the file");
    path_.clear();
  }

 private:
  static constexpr const char* open_files = "/proc/self/fd/";

  /// Takes the first name that is free. `create(name)` is negative if it fails.
  template <class Create>
  void take_name(const Create& create) {
    for (unsigned attempt = 0;; ++attempt) {
      std::filesystem::path name =
          folder_ / (".weft-" + std::to_string(::getpid()) + "-" + std::to_string(attempt) + ".tmp");
      if (create(name.c_str()) >= 0) return path_.swap(name);
      if (errno != EEXIST) fail_with_errno(where_, "create a file in its folder");
    }
  }

  std::string_view where_;
  std::filesystem::path folder_, path_;
  Descriptor file_{-1};
};

}  // namespace weft::detail::inline WEFT_ISA

#endif
