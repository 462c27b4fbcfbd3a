#include "weft/io/atomic_file.hpp"

#include <doctest/doctest.h>
#include <sys/xattr.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "files.hpp"

namespace {

namespace fs = std::filesystem;
using namespace weft::test;

void save(const std::string& path, std::string_view contents) {
  weft::detail::write_atomically(path, path, {&contents, 1});
}

TEST_CASE("a new file gets the usual permissions, and an existing one keeps its own") {
  const Folder folder;
  const std::string old = folder.file("old");
  save(folder / "new", "new");
  CHECK(fs::status(folder / "new").permissions() == fs::status(old).permissions());
  fs::permissions(old, fs::perms{0640});
  save(old, "replaced");
  CHECK(contents_of(old) == "replaced");
  CHECK(fs::status(old).permissions() == fs::perms{0640});
  CHECK(folder.file_count() == 2);
}

TEST_CASE("symbolic links are written through, even to a file that does not exist yet") {
  const Folder folder;
  fs::create_symlink("target", folder / "inner");
  fs::create_symlink(folder / "inner", folder / "outer");
  for (const char* contents : {"first", "second"}) {
    save(folder / "outer", contents);
    CHECK(contents_of(folder / "target") == contents);
    CHECK(fs::is_symlink(folder / "outer"));
    CHECK(fs::is_symlink(folder / "inner"));
  }
}

TEST_CASE("an access list is kept, and none is gained from the folder") {
  const Folder folder;
  const std::string listed = folder.file("old", "listed"), plain = folder.file("old", "plain");
  // The owner and one other user may write; the group may do nothing.
  const auto list_for = [](std::uint32_t user) {
    return bytes_of<std::uint32_t>({2, 0x60001, ~0U, 0x60002, user, 0x04, ~0U, 0x60010, ~0U, 0x20, ~0U});
  };
  const auto list_of = [](const std::string& path) {
    std::string list(100, ' ');
    const ssize_t length = ::getxattr(path.c_str(), "system.posix_acl_access", list.data(), list.size());
    return length < 0 ? "none" : list.substr(0, static_cast<std::size_t>(length));
  };
  const std::string list = list_for(1234), inherited = list_for(4321);
  if (::setxattr(listed.c_str(), "system.posix_acl_access", list.data(), list.size(), 0) != 0) {
    MESSAGE("this file system has no access lists");
    return;
  }
  REQUIRE(::setxattr((folder / "").c_str(), "system.posix_acl_default", inherited.data(), inherited.size(), 0) == 0);
  save(listed, "new");
  save(plain, "new");
  CHECK(list_of(listed) == list);
  CHECK(list_of(plain) == "none");
}

TEST_CASE("where a file cannot be nameless, it has a name until it replaces another or is given up") {
  using weft::detail::TemporaryFile;
  const Folder folder;
  const std::string path = folder.file("old");
  {
    TemporaryFile kept("save", folder / "", 0600, false), dropped("save", folder / "", 0600, false);
    kept.write_at(0, "new");
    dropped.write_at(0, "other");
    CHECK(folder.file_count() == 3);
    kept.replace(path);
  }
  CHECK(contents_of(path) == "new");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a write-protected file is not replaced" * doctest::skip(::geteuid() == 0)) {
  const Folder folder;
  const std::string path = folder.file("old");
  fs::permissions(path, fs::perms::owner_read);
  check_refused(path, "cannot write", [&] { save(path, "new"); });
  CHECK(contents_of(path) == "old");
}

TEST_CASE("destinations that cannot be files are refused") {
  const Folder folder;
  fs::create_directory(folder / "folder");
  fs::create_symlink("loop", folder / "loop");
  const auto check = [](const std::string& path, const char* cause) {
    check_refused(path, cause, [&] { save(path, "new"); });
  };
  check(folder / "folder", "not a regular file");
  check(folder / "loop", "symbolic links");
  check(folder / "missing/file", "cannot create");
  CHECK(folder.file_count() == 2);
}

}  // namespace
