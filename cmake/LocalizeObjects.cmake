# Joins OBJECTS into OUTPUT, in which every symbol is local but ENTRY and the state that a program must have only once.
# Otherwise the linker, which keeps one copy of each inline function, could hand AVX code to an SSE2 caller.

cmake_minimum_required(VERSION 3.21)

set(kept
    ${ENTRY}
    _ZN4weft6detail12thread_arenaE
    _ZN4weft6detail9threadingE
    _ZN4weft6detail11inside_taskE
    _ZTIN4weft5ErrorE
    _ZTSN4weft5ErrorE)
list(TRANSFORM kept PREPEND --keep-global-symbol=)

# The linker drops a repeated COMDAT group by its name, even if its symbols are local. So the groups are dissolved.
execute_process(COMMAND "${LINKER}" -r --force-group-allocation -o "${OUTPUT}.joined" ${OBJECTS}
                COMMAND_ERROR_IS_FATAL ANY)

execute_process(COMMAND "${NM}" "${OUTPUT}.joined" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
# Sanitizers and profilers add initialisers of their own, with a priority in the name.
string(REGEX MATCH " _GLOBAL__sub_I_[^0\n][^\n]*" initialiser "${symbols}")
if(initialiser)
  message(FATAL_ERROR "${ENTRY} has the static initialiser${initialiser}, which would run on any processor. "
                      "Make the variable constinit or local to a function, and do not include <iostream>.")
endif()

execute_process(COMMAND "${OBJCOPY}" ${kept} "${OUTPUT}.joined" "${OUTPUT}" COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}.joined")
