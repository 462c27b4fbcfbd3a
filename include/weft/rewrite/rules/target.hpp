#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "weft/core/error.hpp"

// The device that a model is meant for, in TOSA's terms. Inside `weft::detail` write `weft::Target`, since a plain
// `Target` there is where a kernel's result goes.

namespace weft {

enum class TargetVersion : std::uint8_t { v1_0, v1_1_draft };
WEFT_SCOPED_NAMES_BEGIN
enum class TargetLevel : std::uint8_t { eight_k, none };

/// A set; join members with `|`.
enum class Profile : std::uint8_t { none = 0, pro_int = 1, pro_fp = 2, both = 3 };

/// A set; join members with `|`.
enum class Extension : std::uint16_t {
  none = 0,
  int16 = 1U << 0U,
  int4 = 1U << 1U,
  doubleround = 1U << 2U,
  inexactround = 1U << 3U,
  bf16 = 1U << 4U,
  fp8e4m3 = 1U << 5U,
  fp8e5m2 = 1U << 6U,
  fft = 1U << 7U,
  variable = 1U << 8U,
  controlflow = 1U << 9U,
  dynamic = 1U << 10U,
  int64 = 1U << 11U,
};
WEFT_SCOPED_NAMES_END

/// It can be a template argument.
struct Target {
  TargetVersion version = TargetVersion::v1_0;
  TargetLevel level = TargetLevel::eight_k;
  Profile profiles = Profile::both;
  Extension extensions = Extension::none;

  WEFT_INLINE friend constexpr bool operator==(const Target&, const Target&) = default;
};

inline namespace WEFT_ISA {

constexpr Profile operator|(Profile a, Profile b) {
  return static_cast<Profile>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Extension operator|(Extension a, Extension b) {
  return static_cast<Extension>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

// Each is in the order of its enumeration's values, or of its bits.
inline constexpr std::string_view version_names[] = {"1.0", "1.1.draft"};
inline constexpr std::string_view level_names[] = {"8k", "none"};
inline constexpr std::string_view profile_names[] = {"pro_int", "pro_fp"};
inline constexpr std::string_view extension_names[] = {"int16",    "int4",        "doubleround", "inexactround",
                                                       "bf16",     "fp8e4m3",     "fp8e5m2",     "fft",
                                                       "variable", "controlflow", "dynamic",     "int64"};

template <class Set>
constexpr bool has_any(Set set, Set members) {
  return (static_cast<unsigned>(set) & static_cast<unsigned>(members)) != 0;
}

/// Calls `visit(name)` for each member of a set of profiles or extensions.
template <class Set, class Visit>
constexpr void for_each_name(Set set, std::span<const std::string_view> names, const Visit& visit) {
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if (has_any(set, static_cast<Set>(1U << bit))) visit(names[bit]);
  }
}

constexpr unsigned place_of_name(std::string_view kind, std::string_view name,
                                 std::span<const std::string_view> names) {
  unsigned place = 0;
  while (place < names.size() && names[place] != name) ++place;
  if (place == names.size()) fail("target", "unknown ", kind, " \"", name, "\"");
  return place;
}

constexpr unsigned set_of_names(std::string_view kind, std::string_view list, std::span<const std::string_view> names) {
  unsigned set = 0;
  for (bool more = !list.empty(); more;) {
    const std::size_t comma = list.find(',');
    set |= 1U << place_of_name(kind, list.substr(0, comma), names);
    more = comma != std::string_view::npos;
    list.remove_prefix(more ? comma + 1 : 0);
  }
  return set;
}

// These throw on an unknown name. Lists are separated by commas, and may be empty.

constexpr TargetVersion parse_version(std::string_view name) {
  if (name == "1.1") return TargetVersion::v1_1_draft;
  return static_cast<TargetVersion>(place_of_name("version", name, version_names));
}
constexpr TargetLevel parse_level(std::string_view name) {
  return static_cast<TargetLevel>(place_of_name("level", name, level_names));
}
constexpr Profile parse_profiles(std::string_view list) {
  return static_cast<Profile>(set_of_names("profile", list, profile_names));
}
constexpr Extension parse_extensions(std::string_view list) {
  return static_cast<Extension>(set_of_names("extension", list, extension_names));
}

/// The profiles of which an extension needs one.
constexpr Profile profiles_for(Extension extension) {
  if (extension <= Extension::inexactround) return Profile::pro_int;
  return extension <= Extension::fft ? Profile::pro_fp : Profile::both;
}

/// An extension and what the target lacks for it. Both are empty for a valid target.
struct UnmetNeed {
  std::string_view extension, need;
};

constexpr UnmetNeed unmet_need(const weft::Target& target) {
  constexpr std::string_view needs[] = {"", "the profile pro_int", "the profile pro_fp", "a profile"};
  for (std::size_t bit = 0; bit < std::size(extension_names); ++bit) {
    const auto extension = static_cast<Extension>(1U << bit);
    if (!has_any(target.extensions, extension)) continue;
    const Profile profiles = profiles_for(extension);
    if (!has_any(target.profiles, profiles)) return {extension_names[bit], needs[static_cast<std::size_t>(profiles)]};
    if (extension == Extension::int64 && target.version == TargetVersion::v1_0) return {"int64", "version 1.1.draft"};
  }
  return {};
}

/// Refuses an extension without its profile or version.
constexpr weft::Target checked_target(const weft::Target& target) {
  const UnmetNeed unmet = unmet_need(target);
  if (!unmet.need.empty()) fail("target", "the extension ", unmet.extension, " needs ", unmet.need);
  return target;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

constexpr std::string_view to_string(TargetVersion version) {
  return detail::version_names[static_cast<std::size_t>(version)];
}
constexpr std::string_view to_string(TargetLevel level) { return detail::level_names[static_cast<std::size_t>(level)]; }

/// As in `parse_target("1.0", "8k", "pro_int,pro_fp", "bf16")`. It refuses an unknown name, and an extension without
/// its profile or version.
constexpr Target parse_target(std::string_view version, std::string_view level, std::string_view profiles,
                              std::string_view extensions) {
  return detail::checked_target({detail::parse_version(version), detail::parse_level(level),
                                 detail::parse_profiles(profiles), detail::parse_extensions(extensions)});
}

}  // namespace WEFT_ISA
}  // namespace weft
