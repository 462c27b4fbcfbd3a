# Passes if SOURCE, whose first line is "// error: TEXT", fails to compile with one error and TEXT in the output.

file(READ "${SOURCE}" code)
if(NOT code MATCHES "^// error: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE} must start with \"// error: TEXT\"")
endif()
set(expected "${CMAKE_MATCH_1}")

list(TRANSFORM INCLUDE_DIRS PREPEND -I)
set(ENV{LC_ALL} C)
execute_process(COMMAND "${COMPILER}" -std=c++20 -fsyntax-only ${INCLUDE_DIRS} "${SOURCE}" ERROR_VARIABLE output)

string(REGEX MATCHALL ": (fatal )?error: " errors "${output}")
list(LENGTH errors error_count)
string(FIND "${output}" "${expected}" position)
if(NOT error_count EQUAL 1 OR position EQUAL -1)
  message("${output}")
  message(FATAL_ERROR "Expected one error that says \"${expected}\"; the compiler gave the ${error_count} above")
endif()
