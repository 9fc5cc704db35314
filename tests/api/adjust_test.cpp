#include "abic/api/adjust.h"

#include "abic/io/base/document_forms.h"
#include "abic/io/base/output_file.h"
#include "abic/io/jobs/covariance_job.h"
#include "abic/io/store/problem_file.h"
#include "support/problems.h"

namespace abic::api {
namespace {

using io::JobValue;
using testing::HasSubstr;

JobValue job_with(JobValue::Content problem) {
  const auto source = std::make_shared<JobValue::Source>(JobValue::Source{"problem"});
  return JobValue().with("problem", JobValue(std::move(problem), source));
}

std::string bytes_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Its M is one block of several tiles, so it stays in its file, and its sds come only on request.
class LargeAdjustment : public testing::Test {
 protected:
  static constexpr Index PARAMETERS = 980;

  LargeAdjustment() {
    const Matrix prior = dense_prior(*problem.prior, PARAMETERS);
    problem.prior = std::make_shared<covariance::PriorInMemory>(
        std::vector<covariance::PriorBlock>{{0, 0, prior}});
    problem.responses.experiment_groups.clear();
    write_problem_file(false);
  }

  void write_problem_file(bool is_dense) const {
    io::OutputFile({path, "synth", true, {}}).write([&](const io::Hdf5Group& file) {
      io::write_problem(file, problem, is_dense);
    });
  }

  const ScratchFolder folder;
  const std::filesystem::path path = folder / "p.h5";
  covariance::Problem problem = covariance::make_synthetic_problem({80, PARAMETERS, 2, 1});
  const JobValue job = job_with(path.string());
};

TEST_F(LargeAdjustment, AProblemInMemoryGivesTheBitsOfItsFile) {
  const io::SharedProblem shared = std::make_shared<covariance::Problem>(problem);
  EXPECT_EQ(io::json_text(adjust(job_with(JobValue::Object{shared}), {}, {}).document),
            io::json_text(adjust(job, {}, {}).document));
}

TEST_F(LargeAdjustment, SavingLaterGivesTheFileThatTheCallWrites) {
  adjust(job, {Output{folder / "at-once.h5"}}, {});
  AdjustResult result = adjust(job, {}, {});
  ASSERT_EQ(result.results.parameters.sd.size(), 0);
  save(result, {Output{folder / "later.h5"}});
  EXPECT_TRUE(bytes_of(folder / "later.h5") == bytes_of(folder / "at-once.h5"));
  EXPECT_THAT(refusal_of([&] { save(result, {Output{path, true}}); }), HasSubstr("is an input"));
}

TEST_F(LargeAdjustment, SavingRefusesAProblemFileThatHasChanged) {
  // The repair would keep an M of this size in memory.
  AdjustResult result = adjust(job.with_setting("repair=false"), {}, {});
  write_problem_file(true);
  EXPECT_THAT(refusal_of([&] { save(result, {Output{folder / "r.h5"}}); }),
              HasSubstr("p.h5: was changed or removed"));
  EXPECT_FALSE(std::filesystem::exists(folder / "r.h5"));
}

}  // namespace
}  // namespace abic::api
