# Each dependency is an installed package if there is one, or else the headers of a pinned release.
# tools/weft_dev/deps.py pins the same versions.

include(FetchContent)

set(WEFT_XSIMD_MINIMUM 13)

# Downloads a library and sets `source_dir`. SOURCE_SUBDIR names no folder, so that the library's own CMakeLists.txt
# does not add targets, options and install rules to the user's build.
function(weft_fetch_headers name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY "https://github.com/${repository}.git" GIT_TAG ${tag} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  string(TOLOWER ${name} name)
  set(source_dir "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

function(weft_import_headers target include_dir)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${include_dir}")
endfunction()

function(weft_find_or_fetch name repository tag include_subdir)
  if(NOT TARGET ${name}::${name})
    find_package(${name} CONFIG QUIET)
  endif()
  if(NOT TARGET ${name}::${name})
    weft_fetch_headers(${name} ${repository} ${tag})
    weft_import_headers(${name}::${name} "${source_dir}/${include_subdir}")
  endif()
endfunction()

# Defines the target NAME::NAME in the calling directory.
function(weft_require name)
  if(name STREQUAL "nlohmann_json")
    weft_find_or_fetch(nlohmann_json nlohmann/json v3.12.0 include)
  elseif(name STREQUAL "doctest")
    weft_find_or_fetch(doctest doctest/doctest v2.5.2 .)
  elseif(name STREQUAL "CLI11")
    weft_find_or_fetch(CLI11 CLIUtils/CLI11 v2.6.2 include)
  elseif(name STREQUAL "stb")
    find_path(WEFT_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
    set(source_dir "${WEFT_STB_INCLUDE_DIR}")
    if(NOT source_dir)
      weft_fetch_headers(stb nothings/stb f58f558c120e9b32c217290b80bad1a0729fbb2c)
    endif()
    weft_import_headers(stb::stb "${source_dir}")
  else()
    message(FATAL_ERROR "weft_require: unknown dependency ${name}")
  endif()
endfunction()

# Gives `target` xsimd's headers, and sets WEFT_FETCHED_XSIMD to their folder if they had to be downloaded.
function(weft_link_xsimd target)
  if(NOT TARGET xsimd)
    # No version is asked for, because xsimd's package would take 13 to exclude 14.
    find_package(xsimd CONFIG QUIET)
  endif()
  if(TARGET xsimd AND NOT (xsimd_FOUND AND xsimd_VERSION VERSION_LESS WEFT_XSIMD_MINIMUM))
    target_link_libraries(${target} INTERFACE xsimd)
  else()
    weft_fetch_headers(xsimd xtensor-stack/xsimd 14.2.0)
    target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${source_dir}/include>")
    set(WEFT_FETCHED_XSIMD "${source_dir}/include/xsimd" PARENT_SCOPE)
  endif()
endfunction()
