#include "abic/api/average.h"

#include <fstream>

#include "abic/io/base/document_forms.h"
#include "abic/io/results/average_summary.h"
#include "support/helpers.h"

namespace abic::api {
namespace {

using testing::HasSubstr;
using testing::Not;

class AverageOfMeans : public testing::Test {
 protected:
  AverageOfMeans() {
    folder.write("points.csv", "x,mean,sd\n1,4,1\n2,1,1\n3,2,1\n4,3,1\n");
    folder.write("job.toml", R"(
      data.points = "points.csv"
      observables.level = "a"
      model = [{ name = "level", formula = "a", priors.a = [0, 1e8], x_min = [1, 2] }])");
    job = io::JobValue::read(folder / "job.toml");
  }

  std::string contents(const char* name) const {
    std::ifstream file(folder / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  ScratchFolder folder;
  io::JobValue job;
};

TEST_F(AverageOfMeans, SavedLaterIsTheFileThatAnOutputGives) {
  average(job, Output{folder / "at once.h5"}, {}, SavedLater::never);
  const AverageResult result = average(job);
  save(result, {folder / "later.h5"});
  EXPECT_FALSE(contents("later.h5").empty());
  EXPECT_TRUE(contents("later.h5") == contents("at once.h5"));
  EXPECT_THAT(refusal_of([&] {
                save(result, {folder / "points.csv", true});
              }),
              HasSubstr("is an input"));
}

TEST_F(AverageOfMeans, TheDefaultGridIsInNeitherTheJsonNorTheSummary) {
  const io::Document whole = average(job).document;
  const io::Document printed = average(job, {}, {}, SavedLater::never).document;
  EXPECT_EQ(io::View(whole)["functions"][0]["x"].size(), 101);
  EXPECT_THAT(io::json_text(whole), Not(HasSubstr("functions")));
  EXPECT_EQ(io::json_text(whole), io::json_text(printed));
  EXPECT_EQ(io::average_summary(whole), io::average_summary(printed));
}

TEST_F(AverageOfMeans, EveryNoteReachesTheCaller) {
  std::vector<std::string> heard;
  const Context context = {.on_note = [&](const std::string& note) { heard.push_back(note); }};
  const io::Document results = average(job, {}, context).document;
  EXPECT_THAT(heard, testing::ElementsAre(HasSubstr("PPIC is absent")));
  EXPECT_EQ(io::View(results)["notes"].texts(), heard);
}

}  // namespace
}  // namespace abic::api
