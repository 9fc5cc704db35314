#include "abic/io/store/sample_log.h"

#include "support/helpers.h"

namespace abic::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Blocks of two samples. Each has a pair, a single number, and nothing, as a fixed model's θ.
class Log : public testing::Test {
 protected:
  SampleLog log() const { return {path, {{"a/pair", 2}, {"single", {}}, {"none", 0}}, 2}; }

  // The mark of two whole blocks, which a partial one follows.
  LogMark fill(SampleLog& samples) const {
    samples.start();
    samples.append(std::vector<double>{10, 11, 20, 21, 1, 2});
    samples.append(std::vector<double>{30, 31, 40, 41, 3, 4});
    samples.append(std::vector<double>{-1, -1, -1});
    samples.commit();
    return samples.mark();
  }

  void expect_to_go_on(SampleLog& samples) const {
    samples.append(std::vector<double>{50, 51, 5});
    const Hdf5File file = Hdf5File::create(folder / "copy.h5", "copy.h5");
    samples.move_to(file);
    const Vector pairs = file.dataset("a/pair").read_vector();
    const Vector singles = file.dataset("single").read_vector();
    EXPECT_THAT(std::vector(pairs.begin(), pairs.end()),
                ElementsAre(10, 11, 20, 21, 30, 31, 40, 41, 50, 51));
    EXPECT_THAT(std::vector(singles.begin(), singles.end()), ElementsAre(1, 2, 3, 4, 5));
    EXPECT_THAT(file.dataset("none").shape(), ElementsAre(5, 0));
  }

  void damage() const { std::fstream(path, std::ios::in | std::ios::out).seekp(50).put('x'); }

  ScratchFolder folder;
  std::filesystem::path path = folder / "log";
  SampleLog first = log();
  LogMark mark = fill(first);
  SampleLog second = log();
};

TEST_F(Log, ResumesFromItsMarkAndIgnoresWhatFollows) {
  EXPECT_EQ(mark.samples, 4);
  second.resume(mark);
  expect_to_go_on(second);
}

TEST_F(Log, RestoresFromFinishedResultsUnlessTheyHaveChanged) {
  const Hdf5File results = Hdf5File::create(folder / "results.h5", "results.h5");
  first.move_to(results);
  second.restore(results, mark);
  expect_to_go_on(second);
  const double other = 7;
  results.dataset("single").write_rows(1, 1, &other);
  EXPECT_THAT(refusal_of([&] { log().restore(results, mark); }), HasSubstr("damaged"));
}

TEST_F(Log, RefusesADamagedShortOrMissingFile) {
  damage();
  EXPECT_THAT(refusal_of([&] { log().resume(mark); }), HasSubstr("damaged"));
  fill(second);
  std::filesystem::resize_file(path, 95);
  EXPECT_THAT(refusal_of([&] { log().resume(mark); }), HasSubstr("damaged"));
  std::filesystem::remove(path);
  EXPECT_THAT(refusal_of([&] { log().resume(mark); }), HasSubstr("No such file"));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Log, KeepsWhatWasCommittedWhileItsMegabytesMove) {
  constexpr Index BLOCK = 100'000, BLOCKS = 60;
  const auto long_log = [&] { return SampleLog(path, {{"single", {}}}, BLOCK); };
  const Vector values = Vector::LinSpaced(BLOCK * BLOCKS, 1, BLOCK * BLOCKS);
  SampleLog samples = long_log();
  samples.start();
  for (Index block = 0; block < BLOCKS; ++block) {
    samples.append(std::span(&values[block * BLOCK], BLOCK));
    if (block != 2) continue;
    samples.commit();
    mark = samples.mark();
  }
  const Hdf5File file = Hdf5File::create(folder / "copy.h5", "copy.h5");
  samples.move_to(file);
  EXPECT_TRUE(file.dataset("single").read_vector() == values);
  EXPECT_NO_THROW(long_log().resume(mark));
}

TEST_F(Log, NoticesDamageDuringTheRun) {
  damage();
  EXPECT_THROW(first.move_to(Hdf5File::create(folder / "copy.h5", "copy.h5")), RunError);
}

}  // namespace
}  // namespace abic::io
