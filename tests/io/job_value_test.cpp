#include "abic/io/base/job_value.h"

#include "support/helpers.h"

namespace abic::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Job : public testing::Test {
 protected:
  JobValue read(const std::string& text) const {
    std::ofstream(folder / "job.toml") << text;
    return JobValue::read(folder / "job.toml");
  }

  ScratchFolder folder;
  JobValue job = read(
      "Seed = 1\nproblem = 'p.h5'\n[[model]]\nname = 'a.b'\nz = 1\ny = 2\n[[model]]\nname = 'c'\n");
};

TEST_F(Job, SettingsReachAnyKey) {
  const JobValue changed = job.with_setting("seed=1e3")
                               .with_setting("model.\"a.b\".z = [1, 2]")
                               .with_setting("model.1.kind=scale")
                               .with_setting("adjust.adopt=all.average");
  EXPECT_EQ(changed.at("seed").integer(0, 9999), 1000);
  EXPECT_EQ(changed.items("model")[0].items("z").size(), 2);
  EXPECT_EQ(changed.items("model")[1].at("kind").text(), "scale");
  EXPECT_EQ(changed.at("adjust").at("adopt").text(), "all.average");
  EXPECT_EQ(job.at("seed").number(), 1);
  EXPECT_FALSE(job.with("seed", std::nullopt).find("seed"));
}

TEST_F(Job, ASettingsPathIsRelativeToTheWorkingFolder) {
  EXPECT_EQ(job.with_setting("seed=2").at("problem").path(), folder / "p.h5");
  EXPECT_EQ(job.with_setting("problem=q.h5").at("problem").path(), "q.h5");
}

TEST_F(Job, ABadSettingIsBlamedAndNotTheFile) {
  EXPECT_EQ(refusal_of([&] { job.with_setting("seed=x").at("seed").number(); }),
            "--set seed: \"Seed\" must be a number, without quotes");
  EXPECT_THAT(refusal_of([&] { job.with_setting("model.2.z=1"); }), HasSubstr("no item \"2\""));
  EXPECT_THAT(refusal_of([&] { job.with_setting("seed.z=1"); }), HasSubstr("must be a table"));
  EXPECT_THAT(refusal_of([&] { job.with_setting("seed"); }), HasSubstr("key=value"));
  EXPECT_THAT(refusal_of([&] { job.with_setting("=1"); }), HasSubstr("is not a key"));
}

TEST_F(Job, AChangedJobsTextIsThatJob) {
  const JobValue again = read(job.with_setting("model.c.name=\"θ \\\"x\\\"\\n\"").source_text());
  EXPECT_EQ(again.items("model")[1].at("name").text(), "θ \"x\"\n");
  EXPECT_EQ(again.items("model")[0].entries()[1].first, "z") << "keys keep their order";
}

TEST_F(Job, ListsAndArraysStandForEachOther) {
  const JobValue lists = read("a = [[1, 2, 3], [4, 5, 6.5]]\nb = [[1, 2], [3]]\nc = [1, 'x']");
  const auto array = lists.at("a").array();
  EXPECT_THAT(array->shape, ElementsAre(2, 3));
  const JobValue held(array, std::make_shared<JobValue::Source>());
  EXPECT_EQ(held.items()[1].items()[2].number(), 6.5);
  EXPECT_THAT(refusal_of([&] { lists.at("b").array(); }),
              HasSubstr(":2: \"b\" has rows of unequal"));
  EXPECT_THAT(refusal_of([&] { lists.at("c").array(); }), HasSubstr("must hold numbers"));
}

}  // namespace
}  // namespace abic::io
