# Passes if SOURCE, whose first line is "// error: TEXT", fails to compile as docs/errors.md promises: with one
# static_assert that holds TEXT, in a short report that names the line of SOURCE.
# FLAGS must include the precompiled header HEADER.

set(most_lines 15)

file(READ "${SOURCE}" code)
if(NOT code MATCHES "^// error: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE} must start with \"// error: TEXT\"")
endif()
set(expected "${CMAKE_MATCH_1}")

set(ENV{LC_ALL} C)
execute_process(COMMAND "${COMPILER}" ${FLAGS} -include "${HEADER}" -Winvalid-pch -fsyntax-only "${SOURCE}"
                ERROR_VARIABLE output)

function(refuse reason)
  message("${output}")
  message(FATAL_ERROR "The report above ${reason}")
endfunction()

string(REGEX MATCHALL ": (fatal )?error: " errors "${output}")
list(LENGTH errors error_count)
if(NOT error_count EQUAL 1)
  refuse("has ${error_count} errors, not one")
endif()

# As g++ and later clang word it, or clang 14.
if(NOT output MATCHES ": error: static(_assert| assertion) failed[^\n]*(: |\")(weft(::[A-Za-z0-9_]+)?: [^\n]+)")
  refuse("has no static_assert that starts with \"weft\"")
endif()
set(sentence "${CMAKE_MATCH_3}")
string(FIND "${sentence}" "${expected}" position)
if(position EQUAL -1)
  refuse("does not say \"${expected}\"")
endif()
if(NOT sentence MATCHES "; [a-z]")
  refuse("does not say what to do, after a semicolon")
endif()

cmake_path(GET SOURCE FILENAME source_name)
if(NOT output MATCHES "${source_name}:[0-9]+:[0-9]+: ")
  refuse("does not point into ${source_name}")
endif()

# In the trail of includes g++ names HEADER in place of SOURCE, but clang names both.
cmake_path(GET HEADER FILENAME header_name)
string(REGEX REPLACE "\nIn file included from [^\n]*${header_name}:1:" "" as_users_see_it "${output}")
# g++ 16 adds this line to every failed assertion, so it says nothing of weft's depth.
string(REGEX REPLACE "\n +[^ \n]+ '[^\n]*' evaluates to false" "" as_users_see_it "${as_users_see_it}")
string(REGEX MATCHALL "\n" lines "${as_users_see_it}")
list(LENGTH lines line_count)
if(line_count GREATER most_lines)
  refuse("has ${line_count} lines, more than ${most_lines}")
endif()
