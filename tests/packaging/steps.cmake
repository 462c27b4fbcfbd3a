# What the scripts of this folder share. They work in `scratch`, outside the checkout, which stays if they fail.

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
message(STATUS "Working in ${scratch}")

# Sets `output` to what the command prints.
function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${scratch}" COMMAND_ECHO STDOUT OUTPUT_VARIABLE output
                  ECHO_OUTPUT_VARIABLE OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(configure source build)
  run("${CMAKE_COMMAND}" -S "${source}" -B ${build} -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}"
      --no-warn-unused-cli ${ARGN})
endfunction()

# Installs a build as prefix/. The package must not depend on where it was installed.
function(install_and_move build)
  run("${CMAKE_COMMAND}" --install "${build}" --prefix "${scratch}/staging")
  file(RENAME "${scratch}/staging" "${scratch}/prefix")
endfunction()

# Builds `source` with no flags but those of `package`, and runs it on that package's version. pkg-config sees prefix/,
# and any further prefixes.
function(use_pkg_config package source)
  set(prefixes "${scratch}/prefix" ${ARGN})
  list(TRANSFORM prefixes APPEND /*/pkgconfig)
  file(GLOB folders ${prefixes} "${scratch}/prefix/lib/*/pkgconfig")
  list(JOIN folders : folders)
  set(ENV{PKG_CONFIG_LIBDIR} "${folders}")
  unset(ENV{PKG_CONFIG_PATH})
  run(pkg-config --cflags --libs ${package})
  separate_arguments(flags UNIX_COMMAND "${output}")
  run("${COMPILER}" -std=c++20 "${source}" ${flags} -o by_pkg_config)
  run(pkg-config --modversion ${package})
  run(./by_pkg_config ${output})
endfunction()
