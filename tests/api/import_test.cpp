#include "abic/api/import.h"

#include "abic/api/adjust.h"
#include "abic/core/interruption.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/jobs/covariance_job.h"
#include "support/helpers.h"

namespace abic::api {
namespace {

using io::JobValue;

JobValue example_job() {
  return JobValue::read(std::filesystem::path(ABIC_JOBS) / "criticality/import.toml");
}

std::string adjustment_of(JobValue::Content problem) {
  const auto source = std::make_shared<JobValue::Source>(JobValue::Source{"problem"});
  const JobValue job = JobValue().with("problem", JobValue(std::move(problem), source));
  return io::json_text(adjust(job, {}, {}).document);
}

TEST(Import, TheProblemInMemoryAdjustsAsItsFileDoes) {
  const ScratchFolder folder;
  const ImportedProblem imported = import_problem(example_job());
  save(imported, {folder / "p.h5"});
  EXPECT_EQ(adjustment_of(JobValue::Object{io::SharedProblem(imported.results.problem)}),
            adjustment_of((folder / "p.h5").string()));
}

TEST(Import, AStopLeavesNoFile) {
  const ScratchFolder folder;
  const Context stopped{.should_stop = [] { return true; }};
  EXPECT_THROW(import_problem(example_job(), Output{folder / "p.h5"}, stopped), Interrupted);
  EXPECT_FALSE(std::filesystem::exists(folder / "p.h5"));
}

}  // namespace
}  // namespace abic::api
