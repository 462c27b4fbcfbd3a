# Passes if the copies of the kernels in LIBRARY define no global function, and have no COMDAT group or initialiser.

cmake_minimum_required(VERSION 3.21)

execute_process(COMMAND "${NM}" -A --defined-only --extern-only "${LIBRARY}" OUTPUT_VARIABLE table
                COMMAND_ERROR_IS_FATAL ANY)
set(copy "weft_(kernels|steps|dots)_[a-z0-9_]+")
string(REGEX MATCHALL ":${copy}[^\n]*" symbols "${table}")
if(NOT symbols)
  message(FATAL_ERROR "${LIBRARY} has no copy of the kernels")
endif()
list(FILTER symbols EXCLUDE REGEX " [DR] ${copy}$| _ZT[IS]N4weft5ErrorE$|(thread_arena|threading|inside_task)E$")
if(symbols)
  list(JOIN symbols "\n" symbols)
  message(FATAL_ERROR "These are not local:\n${symbols}")
endif()

execute_process(COMMAND "${READELF}" --wide --section-headers "${LIBRARY}" OUTPUT_VARIABLE sections
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\\(${copy}| GROUP | \\.init_array |\nFile: " marks "${sections}")
foreach(mark IN LISTS marks)
  if(mark MATCHES "File: |${copy}")
    set(member "${CMAKE_MATCH_0}")
  elseif(member MATCHES "${copy}")
    message(FATAL_ERROR "${member} has a section${mark}")
  endif()
endforeach()
