#include "abic/io/store/run_file.h"

#include "abic/io/base/text_file.h"
#include "runner/toy_workload.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class StoredRun : public testing::Test {
 protected:
  RunFile open(std::int64_t samples) const { return {{path, "toy", false, {}}, layout, samples}; }

  // Goes on to this many samples, and saves them.
  void run_to(std::int64_t samples, bool finished) const {
    RunFile file = open(1000);
    file.begin(file.layout());
    runner::ToyWorkload workload;
    runner::RunState state = file.stored_state();
    runner::Witness witness;
    runner::run_blocks(runner::Ranks::alone(), workload, {samples}, state, witness);
    for (std::span<const double> rest = witness.records; !layout.fields.empty() && !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(rest.size(), runner::ToyWorkload::BLOCK);
      file.keep(rest.first(count));
      rest = rest.subspan(count);
    }
    if (finished) return file.save_finished(state, {});
    if (file.gains_from(state)) file.save_checkpoint(state, {});
  }

  std::string bytes() const { return read_text_file(path, 1e6); }
  bool has_side_file() const { return std::filesystem::exists(folder / "run.h5.samples"); }

  ScratchFolder folder;
  std::filesystem::path path = folder / "run.h5";
  RunLayout layout = {
      .identity = {Document().add("seed", 1), {{"projection", Matrix::Identity(2, 2)}}},
      .tally_size = 2,
      .block_size = runner::ToyWorkload::BLOCK,
      .histogram_ranges = {-6, 6},
      .job_text = "the job",
      .vector_target = "AVX-512"};
};

TEST_F(StoredRun, GivesBackTheStateWithItsPartialBlock) {
  run_to(80, true);
  const RunFile file = open(80);
  EXPECT_TRUE(file.is_finished());
  EXPECT_EQ(file.stored_state().samples, 80);
  EXPECT_EQ(file.stored_state().tree.subtrees(), runner::straight_run({80}).tree.subtrees());
  EXPECT_EQ(file.stored_state().partial, runner::straight_run({80}).partial);
}

TEST_F(StoredRun, KeepsItsBlocksAndHistogramsWhateverALaterBuildWouldChoose) {
  run_to(80, true);
  layout.block_size = 8;
  layout.histogram_ranges = {-12, 12};
  const RunFile file = open(80);
  EXPECT_EQ(file.layout().block_size, runner::ToyWorkload::BLOCK);
  EXPECT_THAT(file.layout().histogram_ranges, ElementsAre(-6, 6));
}

TEST_F(StoredRun, AnotherTextOfTheSameJobGoesOnButMustBeWrittenAgain) {
  run_to(80, true);
  layout.job_text = "the job, with a scan";
  const RunFile file = open(80);
  EXPECT_EQ(file.stored_state().samples, 80);
  EXPECT_FALSE(file.is_finished());
}

TEST_F(StoredRun, RefusesAnotherRunAndSaysWhatDiffers) {
  run_to(80, true);
  const std::string before = bytes();
  const auto refusal = [&](std::int64_t samples) { return refusal_of([&] { open(samples); }); };
  EXPECT_THAT(refusal(79), HasSubstr("holds 80 samples, more than the 79"));
  layout.tally_size = 3;
  EXPECT_THAT(refusal(80), HasSubstr("other blocks or sums"));
  layout.identity.covariances["projection"](0, 1) = 1e-14;
  EXPECT_THAT(refusal(80), HasSubstr("other blocks or sums")) << "rounding is no difference";
  layout.identity.covariances["projection"](0, 1) = 1e-9;
  EXPECT_THAT(refusal(80), HasSubstr("another problem"));
  layout.identity.values = Document().add("seed", 2);
  EXPECT_THAT(refusal(80), HasSubstr("another seed"));
  layout.identity.values = Document();
  EXPECT_THAT(refusal(80), HasSubstr("another seed")) << "a value that only the file has";
  EXPECT_EQ(bytes(), before);
}

TEST_F(StoredRun, KeptSamplesPassThroughCheckpointsAndFinishedFiles) {
  layout.fields = {{"number", {}}};
  run_to(100, true);
  const std::string straight = bytes();
  std::filesystem::remove(path);
  for (const auto& [samples, finished] :
       {std::pair(14, false), {30, true}, {70, false}, {100, true}}) {
    run_to(samples, finished);
    EXPECT_EQ(has_side_file(), !finished);
    EXPECT_TRUE(RunFile::keeps_samples(path));
  }
  EXPECT_EQ(bytes(), straight);
  layout.fields.clear();
  EXPECT_THAT(refusal_of([&] { open(200); }), HasSubstr("holds kept samples"));
}

TEST_F(StoredRun, StartingAgainToKeepSamplesNeverLeavesFewerInTheFile) {
  run_to(80, true);
  const std::string before = bytes();
  layout.fields = {{"number", {}}};
  run_to(70, false);
  EXPECT_EQ(bytes(), before);
  EXPECT_FALSE(has_side_file());
  run_to(80, true);
  EXPECT_THAT(Hdf5File::open(path).dataset("number").shape(), ElementsAre(80));
}

TEST_F(StoredRun, RemembersEveryVectorTarget) {
  run_to(14, false);
  layout.vector_target = "AVX2";
  EXPECT_EQ(open(80).layout().vector_target, "AVX-512, AVX2");
  run_to(28, false);
  run_to(80, true);
  EXPECT_EQ(Hdf5File::open(path).text_attribute("vector_target"), "AVX-512, AVX2");
}

}  // namespace
}  // namespace abic::io
