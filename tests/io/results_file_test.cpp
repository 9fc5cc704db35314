#include "abic/io/store/results_file.h"

#include <nlohmann/json.hpp>

#include "abic/io/base/document_forms.h"
#include "abic/io/base/text_file.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

// Each .json there is what release 1.0.0 printed as it wrote the .h5 of that name.
const std::filesystem::path FORMAT_1 = ABIC_JOBS "/../tests/format_1";

class ResultsOfFormat1 : public testing::TestWithParam<std::string> {};

TEST_P(ResultsOfFormat1, GiveTheJsonThatWasPrinted) {
  const StoredResults stored = read_results(FORMAT_1 / (GetParam() + ".h5"));
  const std::string printed = read_text_file(FORMAT_1 / (GetParam() + ".json"), 1 << 20);
  const nlohmann::json read = nlohmann::json::parse(json_text(stored.document));
  nlohmann::json expected = nlohmann::json::parse(printed);
  expected.erase("resumed_from");
  expected.erase("seconds");
  expected.emplace("notes", nlohmann::json::array());
  EXPECT_EQ(nlohmann::json::diff(expected, read).dump(), "[]");
}

INSTANTIATE_TEST_SUITE_P(EachCommand, ResultsOfFormat1,
                         testing::Values("rich-study", "rich-closure", "adjust", "average"));

}  // namespace
}  // namespace abic::io
