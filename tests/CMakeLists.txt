find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(abic_tests ${test_sources})
target_include_directories(abic_tests PRIVATE .)
target_link_libraries(abic_tests PRIVATE abic_library GTest::gtest_main GTest::gmock rapidcheck)
# The tests spend their time in the library, so they need no more than this, and compile faster.
target_compile_options(abic_tests PRIVATE -O0)
set_source_files_properties(io/nuclear_files_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS ABIC_JOBS="${PROJECT_SOURCE_DIR}/jobs")
add_test(NAME unit COMMAND abic_tests)
