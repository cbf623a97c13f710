# ck_gen_add_library(NAME [ARCH gpu...] [OPTIONS argument...])
#
# Runs `ck-gen generate` with these options and defines NAME::instances. A build runs it again when
# anything that it read has changed. That goes through CMake's own rerun, since a change can alter
# the list of sources. Paths are relative to the folder of the calling CMakeLists.txt.
function(ck_gen_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "ARCH;OPTIONS")
  if(the_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ck_gen_add_library: put ${the_UNPARSED_ARGUMENTS} after OPTIONS")
  endif()
  if("ARCH" IN_LIST the_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "ck_gen_add_library: ARCH names no GPU")
  endif()
  find_program(CK_GEN_PROGRAM ck-gen REQUIRED)
  list(TRANSFORM the_ARCH PREPEND --arch=)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/ck-gen/${name}")
  execute_process(
    COMMAND "${CK_GEN_PROGRAM}" generate --name "${name}" -o "${folder}/source" ${the_ARCH} ${the_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "ck-gen couldn't generate ${name}")
  endif()
  add_subdirectory("${folder}/source" "${folder}/build")
  get_directory_property(inputs DIRECTORY "${folder}/source" DEFINITION CK_GEN_INPUTS)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CK_GEN_PROGRAM}" "${inputs}")
endfunction()
