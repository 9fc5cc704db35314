find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The tests spend their time in the library, so they need no more than this, and compile faster.
add_compile_options(-O0)

add_library(abic_test_support OBJECT support/environment.cpp)
target_include_directories(abic_test_support PUBLIC .)
target_compile_definitions(abic_test_support PUBLIC ABIC_JOBS="${PROJECT_SOURCE_DIR}/jobs")
target_link_libraries(abic_test_support PUBLIC abic_core GTest::gtest_main GTest::gmock rapidcheck)

# A folder's tests link only the part that they test, so the science's link without HDF5 and TOML.
function(abic_tests folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(abic_${folder}_tests ${sources})
  target_link_libraries(abic_${folder}_tests PRIVATE ${library} abic_test_support)
  add_test(NAME ${folder} COMMAND abic_${folder}_tests --gtest_brief=1)
endfunction()

foreach(part core runner covariance study adjust nuclear average)
  abic_tests(${part} abic_${part})
endforeach()
target_link_libraries(abic_runner_tests PRIVATE MPI::MPI_CXX)
abic_tests(io abic_io_results)
target_link_libraries(abic_io_tests PRIVATE nlohmann_json::nlohmann_json)
abic_tests(api abic_api)
target_link_libraries(abic_io_tests PRIVATE HDF5::HDF5)
