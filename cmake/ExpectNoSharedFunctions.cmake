# Passes if the objects WIDE and NARROW define no common weak function in namespace weft. The linker would keep one
# copy of it, and might hand AVX2 code to the baseline caller.

cmake_minimum_required(VERSION 3.21)

function(list_weak_weft_functions object result)
  execute_process(COMMAND "${NM}" --defined-only --format=sysv "${object}" OUTPUT_VARIABLE table
                  COMMAND_ERROR_IS_FATAL ANY)
  # W is weak. Each extra Z opens a local scope, as of a lambda; r, V, K, R and O qualify a member function.
  string(REGEX MATCHALL "\n_Z+N[rVKRO]*4weft[^|]*\\|[0-9a-f]+\\| +W +\\| +FUNC" symbols "${table}")
  list(TRANSFORM symbols REPLACE "^\n([^| ]+).*" "\\1")
  # A virtual function must have one name. This one only calls the standard library.
  list(FILTER symbols EXCLUDE REGEX "^_ZN4weft5ErrorD[012]Ev$")
  if(NOT symbols)
    message(FATAL_ERROR "${object} defines no weak function of weft, so this test would prove nothing")
  endif()
  set(${result} ${symbols} PARENT_SCOPE)
endfunction()

list_weak_weft_functions("${WIDE}" wide)
list_weak_weft_functions("${NARROW}" narrow)

set(shared "")
foreach(symbol IN LISTS wide)
  if(symbol IN_LIST narrow)
    list(APPEND shared ${symbol})
  endif()
endforeach()
if(shared)
  execute_process(COMMAND c++filt ${shared})
  message(FATAL_ERROR "Both objects define the functions above. Each needs the instruction set's namespace or tag.")
endif()
